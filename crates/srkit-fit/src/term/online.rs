//! Terms that learn one trial at a time. One rule serves the likelihood, its gradient and
//! simulation.

use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;

use super::definition::{BatchTerm, TermDefinition, TermInput, TermSimulator};
use super::output::OutputWriter;
use super::parameters::DualParameters;
use crate::data::{SubjectTrials, TermAvailability, Trial};

/// A learning rule over dual numbers. Each trial calls `start_trial`, then `predict` for each
/// option that has a value, and then `update`. All calls are statically dispatched.
pub(super) trait OnlineTerm: TermDefinition {
    /// What the learner holds between trials, including its parameters.
    type State<const PARTS: usize>: Send + 'static;

    /// Whether `start_trial` resets the state in each episode, so that `--reset` need not create one.
    const RESETS_EACH_EPISODE: bool = false;

    /// Returns the state before the first trial, or after a reset. `recycled_state` is the final state of a previous
    /// pass, possibly of another subject: reusing its buffers keeps a gradient free of allocations.
    fn create_state<const PARTS: usize>(
        &self,
        input: &Self::Input,
        parameters: DualParameters<PARTS>,
        recycled_state: Option<Self::State<PARTS>>,
        simd_level: SimdLevel,
    ) -> Result<Self::State<PARTS>>;

    /// Prepares `state` for the predictions of `trial`, for example at the start of an episode.
    fn start_trial<const PARTS: usize>(
        &self,
        _state: &mut Self::State<PARTS>,
        _input: &Self::Input,
        _trial: Trial,
    ) -> Result<()> {
        Ok(())
    }

    /// Returns the value of `option` in `trial`. If the response is not a choice, `option` is 0.
    fn predict<const PARTS: usize>(
        &self,
        state: &Self::State<PARTS>,
        input: &Self::Input,
        trial: Trial,
        option: usize,
    ) -> Dual<PARTS>;

    /// Learns from `trial`, whether or not it is scored. `chosen_option` is the observed or the
    /// simulated choice, or `None` if there is none.
    fn update<const PARTS: usize>(
        &self,
        state: &mut Self::State<PARTS>,
        input: &Self::Input,
        trial: Trial,
        chosen_option: Option<usize>,
    );
}

impl<T: OnlineTerm> BatchTerm for T {
    type Workspace<const PARTS: usize> = Option<T::State<PARTS>>;

    fn evaluate<const PARTS: usize>(
        &self,
        trials: &SubjectTrials,
        input: &Self::Input,
        parameters: DualParameters<PARTS>,
        workspace: &mut Self::Workspace<PARTS>,
        simd_level: SimdLevel,
        mut output: OutputWriter,
    ) -> Result<()> {
        for segment in trials.iter_segments() {
            let mut state = match workspace.take() {
                Some(state) if Self::RESETS_EACH_EPISODE && segment.start > 0 => state,
                recycled_state => {
                    self.create_state(input, parameters, recycled_state, simd_level)?
                }
            };
            for trial in trials.iter_range(segment) {
                self.start_trial(&mut state, input, trial)?;
                for option in 0..trials.options_per_trial {
                    let slot = trial.first_slot + option;
                    if input.get_availability(slot) != TermAvailability::MissingState {
                        output.set_value(slot, self.predict(&state, input, trial, option));
                    }
                }
                self.update(&mut state, input, trial, trials.get_chosen_option(trial));
            }
            *workspace = Some(state);
        }
        Ok(())
    }

    fn create_simulator<'a>(
        &'a self,
        input: &'a Self::Input,
        parameters: DualParameters<1>,
        simd_level: SimdLevel,
    ) -> Result<Option<Box<dyn TermSimulator + 'a>>> {
        let state = self.create_state(input, parameters, None, simd_level)?;
        Ok(Some(Box::new(OnlineSimulator { term: self, input, state })))
    }
}

struct OnlineSimulator<'a, T: OnlineTerm> {
    term: &'a T,
    input: &'a T::Input,
    state: T::State<1>,
}

impl<T: OnlineTerm> TermSimulator for OnlineSimulator<'_, T> {
    fn predict_options(&mut self, trial: Trial, values: &mut [f64]) -> Result<()> {
        self.term.start_trial(&mut self.state, self.input, trial)?;
        for (option, value) in values.iter_mut().enumerate() {
            *value = if self.input.get_availability(trial.first_slot + option)
                == TermAvailability::MissingState
            {
                f64::NAN
            } else {
                self.term.predict(&self.state, self.input, trial, option).value()
            };
        }
        Ok(())
    }

    fn update(&mut self, trial: Trial, chosen_option: Option<usize>) -> Result<()> {
        self.term.update(&mut self.state, self.input, trial, chosen_option);
        Ok(())
    }
}
