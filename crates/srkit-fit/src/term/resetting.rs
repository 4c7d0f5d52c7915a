//! A simulated learner that is reinitialised at each `--reset`.

use srkit_core::Result;

use super::definition::TermSimulator;
use crate::data::Trial;

type OptionalSimulator<'a> = Option<Box<dyn TermSimulator + 'a>>;

pub(super) struct ResettingSimulator<'a, F> {
    /// The indices of the later trials before which the learner is reset, in ascending order.
    reset_indices: &'a [usize],
    create_simulator: F,
    simulator: Box<dyn TermSimulator + 'a>,
}

impl<'a, F: Fn() -> Result<OptionalSimulator<'a>> + 'a> ResettingSimulator<'a, F> {
    /// Returns `None` if `create_simulator` does.
    pub fn create(
        reset_indices: &'a [usize],
        create_simulator: F,
    ) -> Result<OptionalSimulator<'a>> {
        let Some(simulator) = create_simulator()? else { return Ok(None) };
        Ok(Some(Box::new(Self { reset_indices, create_simulator, simulator })))
    }
}

impl<'a, F: Fn() -> Result<OptionalSimulator<'a>>> TermSimulator for ResettingSimulator<'a, F> {
    fn predict_options(&mut self, trial: Trial, values: &mut [f64]) -> Result<()> {
        if let Some(later_indices) = self.reset_indices.strip_prefix(&[trial.index])
            && let Some(simulator) = (self.create_simulator)()?
        {
            (self.reset_indices, self.simulator) = (later_indices, simulator);
        }
        self.simulator.predict_options(trial, values)
    }

    fn update(&mut self, trial: Trial, chosen_option: Option<usize>) -> Result<()> {
        self.simulator.update(trial, chosen_option)
    }
}
