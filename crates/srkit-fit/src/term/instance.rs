//! A term in a model. It erases the type of its definition, so each subject's evaluation costs one
//! dynamic call for each pass.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use srkit_core::Result;
use srkit_core::markov::States;
use srkit_core::simd::SimdLevel;

use super::definition::{
    BatchTerm, DescriptionContext, SubjectMatrix, TermDefinition, TermInput, TermSimulator,
    TrainingSignal,
};
use super::output::TermOutput;
use super::parameters::{DualParameters, TermParameter};
use super::resetting::ResettingSimulator;
use crate::data::SubjectTrials;
use crate::parameter::Parameter;

/// The number of derivatives that a dual number carries in registers. A term with more free
/// parameters takes several passes.
const MAX_DERIVATIVES_PER_PASS: usize = 3;

/// The buffers and caches of one term, which may be passed from one subject to the next.
#[derive(Default)]
pub(crate) struct TermWorkspace {
    /// The term's [`BatchTerm::Workspace`] for each number of derivatives.
    workspaces_by_derivative_count: [Option<Box<dyn Any + Send>>; MAX_DERIVATIVES_PER_PASS + 1],
}

/// A learned term, bound to a table.
#[derive(Debug)]
pub(crate) struct Term {
    pub name: String,
    /// The states of all subjects together.
    pub states: States,
    parameters: Vec<TermParameter>,
    definition: Box<dyn ErasedTerm>,
}

impl Term {
    pub(super) fn new(
        name: String,
        states: States,
        parameters: &[TermParameter],
        definition: impl BatchTerm,
    ) -> Self {
        Self { name, states, parameters: parameters.to_vec(), definition: Box::new(definition) }
    }

    /// Iterates over the parameters, with names such as `sr.alpha`, and the value of each that is
    /// fixed.
    pub fn list_parameters(&self) -> impl Iterator<Item = (Parameter, Option<f64>)> {
        self.parameters.iter().map(|parameter| {
            let name = format!("{}.{}", self.name, parameter.name);
            (Parameter::new(name, parameter.scale), parameter.fixed_value)
        })
    }

    pub fn list_free_parameters(&self) -> impl Iterator<Item = Parameter> {
        self.list_parameters().filter(|(_, value)| value.is_none()).map(|(parameter, _)| parameter)
    }

    /// Whether the value differs between the options of a trial.
    pub fn varies_by_option(&self) -> bool {
        self.definition.varies_by_option()
    }

    /// Whether the term's values depend on the responses.
    pub fn learns_from_choices(&self) -> bool {
        match self.definition.training_signal() {
            TrainingSignal::Choices | TrainingSignal::Outcomes => true,
            TrainingSignal::Columns | TrainingSignal::TransitionSource => false,
        }
    }

    /// Whether the term learns from outcomes, which the table has only for the observed choices.
    pub fn learns_from_outcomes(&self) -> bool {
        self.definition.training_signal() == TrainingSignal::Outcomes
    }

    /// Whether the term is computed from `--graph` or `--experience`.
    pub fn uses_transition_source(&self) -> bool {
        self.definition.uses_transition_source()
    }

    pub fn uses_world(&self) -> bool {
        self.definition.uses_world()
    }

    /// Encodes one subject's `trials`. Every `input` argument below must come from this method.
    pub fn build_input(&self, trials: &SubjectTrials) -> Arc<dyn TermInput> {
        self.definition.build_input(trials)
    }

    /// Fails if the largest of the subjects' learners does not fit in memory.
    pub fn check_memory(&self, inputs: &[&dyn TermInput]) -> Result<()> {
        self.definition
            .check_memory(inputs.iter().map(|input| input.state_count()).max().unwrap_or(0))
    }

    /// Fails if the term cannot learn from the subjects' `inputs`. Returns a warning if they look
    /// inconsistent.
    pub fn check_inputs(&self, inputs: &[&dyn TermInput]) -> Result<Option<String>> {
        self.definition
            .check_inputs(&self.name, inputs)
            .map_err(|error| error.with_location(&self.name))
    }

    /// Returns a sentence for a methods section, given every subject's input.
    pub fn describe(&self, inputs: &[&dyn TermInput]) -> String {
        let state_counts = inputs.iter().map(|input| input.state_count());
        let state_count = match (state_counts.clone().min(), state_counts.max()) {
            (Some(min), Some(max)) if min < max => format!("the subject's {min} to {max}"),
            (count, _) => count.unwrap_or(self.states.len()).to_string(),
        };
        let context = DescriptionContext {
            name: &self.name,
            state_count: &state_count,
            parameters: &self.parameters,
        };
        self.definition.describe(&context)
    }

    /// Overwrites `output` with one subject's values at the constrained `free_values`, and if
    /// `needs_gradient` with their derivatives by each free parameter.
    #[expect(clippy::too_many_arguments)]
    pub fn evaluate(
        &self,
        trials: &SubjectTrials,
        input: &dyn TermInput,
        free_values: &[f64],
        needs_gradient: bool,
        workspace: &mut TermWorkspace,
        simd_level: SimdLevel,
        output: &mut TermOutput,
    ) -> Result<()> {
        let total_derivatives = if needs_gradient { free_values.len() } else { 0 };
        output.reset(trials.slot_count(), total_derivatives);
        for first_variable in (0..total_derivatives.max(1)).step_by(MAX_DERIVATIVES_PER_PASS) {
            self.definition.run_pass(Pass {
                trials,
                input,
                parameters: &self.parameters,
                free_values,
                first_variable,
                derivative_count: (total_derivatives - first_variable)
                    .min(MAX_DERIVATIVES_PER_PASS),
                workspace,
                simd_level,
                output,
            })?;
        }
        Ok(())
    }

    /// Creates the term's learner for a simulation at the constrained `free_values`. Returns `None`
    /// unless choices are all that the term learns from.
    pub fn create_simulator<'a>(
        &'a self,
        trials: &'a SubjectTrials,
        input: &'a dyn TermInput,
        free_values: &[f64],
        simd_level: SimdLevel,
    ) -> Result<Option<Box<dyn TermSimulator + 'a>>> {
        if self.definition.training_signal() != TrainingSignal::Choices {
            return Ok(None);
        }
        let free_values = free_values.to_vec();
        ResettingSimulator::create(&trials.reset_indices, move || {
            let parameters = DualParameters {
                parameters: &self.parameters,
                free_values: &free_values,
                first_variable: 0,
            };
            self.definition.create_simulator(input, parameters, simd_level)
        })
    }

    /// Returns the subject's SR after their last trial, if the term has one.
    pub fn compute_matrix(
        &self,
        input: &dyn TermInput,
        free_values: &[f64],
        simd_level: SimdLevel,
    ) -> Result<Option<SubjectMatrix>> {
        let parameters =
            DualParameters { parameters: &self.parameters, free_values, first_variable: 0 };
        self.definition.compute_matrix(input, parameters, simd_level)
    }
}

/// One pass over a subject's trials.
struct Pass<'a> {
    trials: &'a SubjectTrials,
    input: &'a dyn TermInput,
    parameters: &'a [TermParameter],
    free_values: &'a [f64],
    /// The index in `free_values` of the first parameter that the pass differentiates by.
    first_variable: usize,
    derivative_count: usize,
    workspace: &'a mut TermWorkspace,
    simd_level: SimdLevel,
    output: &'a mut TermOutput,
}

impl Pass<'_> {
    fn run<T: BatchTerm, const PARTS: usize>(self, term: &T) -> Result<()> {
        let Self { parameters, free_values, first_variable, .. } = self;
        let workspace = self.workspace.workspaces_by_derivative_count[PARTS - 1]
            .get_or_insert_with(|| Box::new(T::Workspace::<PARTS>::default()))
            .downcast_mut()
            .expect("a workspace is used by only one term");
        term.evaluate::<PARTS>(
            self.trials,
            downcast_input(self.input),
            DualParameters { parameters, free_values, first_variable },
            workspace,
            self.simd_level,
            self.output.start_pass(first_variable),
        )
    }
}

fn downcast_input<Input: TermInput>(input: &dyn TermInput) -> &Input {
    (input as &dyn Any).downcast_ref().expect("an input is used only by the term that built it")
}

/// The dyn-compatible form of [`BatchTerm`].
trait ErasedTerm: Debug + Send + Sync {
    fn build_input(&self, trials: &SubjectTrials) -> Arc<dyn TermInput>;
    fn training_signal(&self) -> TrainingSignal;
    fn uses_transition_source(&self) -> bool;
    fn uses_world(&self) -> bool;
    fn varies_by_option(&self) -> bool;
    fn describe(&self, context: &DescriptionContext) -> String;
    fn check_memory(&self, state_count: usize) -> Result<()>;
    fn check_inputs(&self, name: &str, inputs: &[&dyn TermInput]) -> Result<Option<String>>;
    fn run_pass(&self, pass: Pass) -> Result<()>;
    fn create_simulator<'a>(
        &'a self,
        input: &'a dyn TermInput,
        parameters: DualParameters<1>,
        simd_level: SimdLevel,
    ) -> Result<Option<Box<dyn TermSimulator + 'a>>>;
    fn compute_matrix(
        &self,
        input: &dyn TermInput,
        parameters: DualParameters<1>,
        simd_level: SimdLevel,
    ) -> Result<Option<SubjectMatrix>>;
}

impl<T: BatchTerm> ErasedTerm for T {
    fn build_input(&self, trials: &SubjectTrials) -> Arc<dyn TermInput> {
        Arc::new(TermDefinition::build_input(self, trials))
    }

    fn training_signal(&self) -> TrainingSignal {
        TermDefinition::training_signal(self)
    }

    fn uses_transition_source(&self) -> bool {
        TermDefinition::uses_transition_source(self)
    }

    fn uses_world(&self) -> bool {
        TermDefinition::uses_world(self)
    }

    fn varies_by_option(&self) -> bool {
        TermDefinition::varies_by_option(self)
    }

    fn describe(&self, context: &DescriptionContext) -> String {
        TermDefinition::describe(self, context)
    }

    fn check_memory(&self, state_count: usize) -> Result<()> {
        TermDefinition::check_memory(self, state_count)
    }

    fn check_inputs(&self, name: &str, inputs: &[&dyn TermInput]) -> Result<Option<String>> {
        let inputs: Vec<_> = inputs.iter().map(|input| downcast_input(*input)).collect();
        TermDefinition::check_inputs(self, name, &inputs)
    }

    fn run_pass(&self, pass: Pass) -> Result<()> {
        match pass.derivative_count {
            0 => pass.run::<T, 1>(self),
            1 => pass.run::<T, 2>(self),
            2 => pass.run::<T, 3>(self),
            _ => pass.run::<T, { MAX_DERIVATIVES_PER_PASS + 1 }>(self),
        }
    }

    fn create_simulator<'a>(
        &'a self,
        input: &'a dyn TermInput,
        parameters: DualParameters<1>,
        simd_level: SimdLevel,
    ) -> Result<Option<Box<dyn TermSimulator + 'a>>> {
        BatchTerm::create_simulator(self, downcast_input(input), parameters, simd_level)
    }

    fn compute_matrix(
        &self,
        input: &dyn TermInput,
        parameters: DualParameters<1>,
        simd_level: SimdLevel,
    ) -> Result<Option<SubjectMatrix>> {
        BatchTerm::compute_matrix(self, downcast_input(input), parameters, simd_level)
    }
}
