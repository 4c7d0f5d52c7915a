//! The traits that every term implements.

use std::any::Any;
use std::fmt::Debug;

use srkit_core::Result;
use srkit_core::linalg::DenseMatrix;
use srkit_core::simd::SimdLevel;

use super::output::OutputWriter;
use super::parameters::{DualParameters, TermParameter};
use crate::data::{SubjectTrials, TermAvailability, Trial};

/// What a term learns from, which decides how it is simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TrainingSignal {
    /// Columns that do not depend on the responses.
    Columns,
    /// The subject's choices. In a simulation it learns from the simulated ones.
    Choices,
    /// The choices, with the states and rewards that followed. A table holds those only for the
    /// observed choices.
    Outcomes,
    /// The `--graph` or the `--experience`, and not the trials.
    TransitionSource,
}

/// One subject's trials, encoded for one term. It does not depend on the parameters.
pub(crate) trait TermInput: Any + Debug + Send + Sync {
    /// Returns whether the term has a value in `slot`.
    fn get_availability(&self, slot: usize) -> TermAvailability;

    /// The number of states in the subject's learner.
    fn state_count(&self) -> usize;
}

/// The facts that a term's sentence in a methods section is written from.
pub(super) struct DescriptionContext<'a> {
    pub name: &'a str,
    /// The number of states, such as `15` or `the subject's 12 to 15`.
    pub state_count: &'a str,
    pub parameters: &'a [TermParameter],
}

/// One subject's normalised SR, (1 − γ)·M.
pub(crate) struct SubjectMatrix {
    /// For each row and column, the index of its state in the term's states.
    pub states: Vec<u32>,
    pub values: DenseMatrix,
}

/// The properties of a term that do not involve its learning rule.
pub(super) trait TermDefinition: Debug + Send + Sync + 'static {
    type Input: TermInput;

    /// Encodes one subject's `trials`.
    fn build_input(&self, trials: &SubjectTrials) -> Self::Input;

    fn training_signal(&self) -> TrainingSignal;

    /// Whether the term reads `--graph` or `--experience`.
    fn uses_transition_source(&self) -> bool {
        self.training_signal() == TrainingSignal::TransitionSource
    }

    /// Whether the term reads `--world`.
    fn uses_world(&self) -> bool {
        false
    }

    /// Whether the value differs between the options of a trial.
    fn varies_by_option(&self) -> bool;

    /// Returns a sentence for a methods section.
    fn describe(&self, context: &DescriptionContext) -> String;

    /// Fails if the learner of a subject with `state_count` states does not fit in memory.
    fn check_memory(&self, _state_count: usize) -> Result<()> {
        Ok(())
    }

    /// Fails if the term called `name` cannot learn from the subjects' `inputs`. Returns a warning
    /// if they look inconsistent.
    fn check_inputs(&self, _name: &str, _inputs: &[&Self::Input]) -> Result<Option<String>> {
        Ok(None)
    }
}

/// A term that evaluates all of a subject's trials in one call. Every
/// [`OnlineTerm`](super::online::OnlineTerm) is one. Implement it directly only for a kernel that
/// is faster than a loop over trials.
pub(super) trait BatchTerm: TermDefinition {
    /// Buffers and caches that persist between calls, which may be for different subjects.
    type Workspace<const PARTS: usize>: Default + Send + 'static;

    /// Writes the term's value in each slot of `trials` that has one.
    fn evaluate<const PARTS: usize>(
        &self,
        trials: &SubjectTrials,
        input: &Self::Input,
        parameters: DualParameters<PARTS>,
        workspace: &mut Self::Workspace<PARTS>,
        simd_level: SimdLevel,
        output: OutputWriter,
    ) -> Result<()>;

    /// Creates a learner that is stepped through simulated choices. It is called only for
    /// [`TrainingSignal::Choices`], and other terms may return `None`.
    fn create_simulator<'a>(
        &'a self,
        input: &'a Self::Input,
        parameters: DualParameters<1>,
        simd_level: SimdLevel,
    ) -> Result<Option<Box<dyn TermSimulator + 'a>>>;

    /// Returns the subject's SR after their last trial, if the term has one.
    fn compute_matrix(
        &self,
        _input: &Self::Input,
        _parameters: DualParameters<1>,
        _simd_level: SimdLevel,
    ) -> Result<Option<SubjectMatrix>> {
        Ok(None)
    }
}

/// A term's learner during the simulation of one subject.
pub(crate) trait TermSimulator {
    /// Writes the value of each option of `trial`, or NaN for an option that has none.
    fn predict_options(&mut self, trial: Trial, values: &mut [f64]) -> Result<()>;

    /// Learns from the simulated choice in `trial`, which is `None` if there was no response.
    fn update(&mut self, trial: Trial, chosen_option: Option<usize>) -> Result<()>;
}
