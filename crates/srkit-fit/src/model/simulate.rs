//! Simulating responses from a model.

use srkit_core::random::{SeededRng, create_rng};
use srkit_core::table::{Column, Table};
use srkit_core::{Error, Result, Runner, TaskContext};

use super::definition::Model;
use super::subject::SubjectData;
use super::values::Values;
use crate::family::ResponseType;

/// The choices that the learners are trained on during a simulation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChoiceHistory {
    /// The simulated choices.
    Simulated,
    /// The choices in the table, which are the only ones whose next states and rewards are known.
    Observed,
}

impl Model {
    /// Returns the table with every response simulated. A response that was missing, or that
    /// cannot be predicted, is missing.
    ///
    /// Each subject has a random stream, so `seed` gives the same table on any number of threads.
    ///
    /// # Errors
    ///
    /// Fails if a parameter is missing or out of range, if a term needs the outcomes of unobserved
    /// choices, if the family has a shift and the table no responses, or if a response overflows.
    pub fn simulate(&self, values: &Values, seed: u64, runner: &Runner) -> Result<Table> {
        self.simulate_subjects(&self.resolve_optional_values(values)?, seed, runner)
    }

    /// Simulates the table from each subject's constrained parameters. A subject without
    /// parameters gets no responses.
    pub(crate) fn simulate_subjects(
        &self,
        subject_values: &[Option<Vec<f64>>],
        seed: u64,
        runner: &Runner,
    ) -> Result<Table> {
        self.check_can_simulate()?;
        if let Some(term) = self.terms.iter().find(|term| term.learns_from_outcomes()) {
            let message = format!(
                "under {} another choice leads to other states and rewards, which the \
                 table cannot give",
                term.name
            );
            return Err(Error::usage(message)
                .with_hint("simulate an agent in the task with run, `--beta` and `--log`"));
        }
        let subject_responses =
            runner.run("Simulating", 4.0 * self.estimate_nanos(), |context| {
                context.add_total_work(self.spec.table.row_count());
                let is_complete = |constrained_values: &[f64]| {
                    !constrained_values[self.layout.nonlinear_range()]
                        .iter()
                        .any(|value| value.is_nan())
                };
                context.try_map(
                    self.subjects.iter().zip(subject_values),
                    |(subject, constrained_values)| match constrained_values {
                        Some(constrained_values) if is_complete(constrained_values) => {
                            let mut rng = create_rng(seed, subject.trials.subject_index as u64);
                            self.sample_responses(
                                subject,
                                constrained_values,
                                ChoiceHistory::Simulated,
                                &mut rng,
                                context,
                            )
                        }
                        _ => Ok(Vec::new()),
                    },
                )
            })?;
        let mut responses = vec![None; self.spec.table.row_count()];
        for (subject, simulated_responses) in self.subjects.iter().zip(subject_responses) {
            for (&row, response) in subject.trials.rows.iter().zip(simulated_responses) {
                responses[row] = response;
            }
        }
        let column = match self.family.response_type() {
            ResponseType::Choice => {
                Column::from_labels((responses.iter().enumerate()).map(|(row, &option)| {
                    self.responses.get_option_label(row, option? as usize).cloned()
                }))
            }
            ResponseType::Boolean => {
                Column::from_labels(responses.iter().map(|&response| Some(response? as i64)))
            }
            ResponseType::Real | ResponseType::Positive if self.responses.is_logarithm => {
                Column::from_numbers(responses.iter().map(|response| response.map(f64::exp)))
            }
            ResponseType::Real | ResponseType::Positive => Column::from_numbers(responses),
        };
        let mut table = self.spec.table.clone();
        table.set(&self.responses.name, column)?;
        Ok(table)
    }

    /// Fails if simulation needs observed responses, and the table has none.
    pub(crate) fn check_can_simulate(&self) -> Result<()> {
        if self.family.distribution().shift_index().is_some()
            && self.responses.missing_response_error.is_some()
        {
            return Err(Error::data(
                "a shift is a fraction of the subject's smallest response, and the table has none",
            )
            .with_hint("fill the column of responses with the time that a shift of 1 stands for"));
        }
        Ok(())
    }

    /// Simulates a response for each trial of `subject`, at `constrained_values`. Fails if one
    /// overflows.
    pub(crate) fn sample_responses(
        &self,
        subject: &SubjectData,
        constrained_values: &[f64],
        history: ChoiceHistory,
        rng: &mut SeededRng,
        context: &TaskContext,
    ) -> Result<Vec<Option<f64>>> {
        let responses =
            self.sample_unbounded_responses(subject, constrained_values, history, rng, context)?;
        let is_infinite = |response: &f64| {
            response.is_infinite() || (self.responses.is_logarithm && response.exp().is_infinite())
        };
        if responses.iter().flatten().any(is_infinite) {
            let error = Error::data("a response is too large to represent at these parameters");
            return Err(self.add_subject_context(subject, error));
        }
        Ok(responses)
    }

    /// Simulates responses as [`Self::sample_responses`] does, but one that overflows is infinite.
    pub(crate) fn sample_unbounded_responses(
        &self,
        subject: &SubjectData,
        constrained_values: &[f64],
        history: ChoiceHistory,
        rng: &mut SeededRng,
        context: &TaskContext,
    ) -> Result<Vec<Option<f64>>> {
        let trials = &subject.trials;
        let mut simulators = Vec::new();
        if history == ChoiceHistory::Simulated {
            for (term_index, (term, input)) in
                self.terms.iter().zip(&subject.term_inputs).enumerate()
            {
                let free_values =
                    &Vec::from_iter(self.layout.select_term_values(term_index, constrained_values));
                if let Some(simulator) =
                    term.create_simulator(trials, &**input, free_values, context.simd_level())?
                {
                    simulators.push((term_index, simulator));
                }
            }
        }
        let mut prediction =
            self.predict_subject(subject, constrained_values, true, context.simd_level())?;
        let mut responses = Vec::with_capacity(trials.rows.len());
        for (trial, &row) in trials.iter().zip(&trials.rows) {
            for (term_index, simulator) in &mut simulators {
                let values = &mut prediction.term_values[*term_index][trial.first_slot..]
                    [..trials.options_per_trial];
                simulator.predict_options(trial, values)?;
            }
            let is_missing = self.responses.values[row].is_nan();
            let response =
                if is_missing { None } else { prediction.sample_response(trial.index, rng) };
            for (_, simulator) in &mut simulators {
                simulator.update(trial, response.map(|option| option as usize))?;
            }
            responses.push(response);
        }
        context.add_progress(responses.len())?;
        Ok(responses)
    }
}
