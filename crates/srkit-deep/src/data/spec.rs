//! The observation space, the actions and the tasks of an environment.

use srkit_core::markov::States;
use srkit_core::message::{format_count, format_quoted_list};
use srkit_core::table::Label;
use srkit_core::{Error, Result};

use super::observation::ObservationSpec;

/// An action as a verb and its argument, such as "open" and "fridge". Actions that have a factor in
/// common can generalise to each other.
#[derive(Clone, Copy, Debug)]
pub struct ActionFactors {
    /// The index of the action's type.
    pub verb: u32,
    /// The index of the object that it applies to.
    pub argument: u32,
}

/// The observation space, the actions and the tasks of an environment.
#[derive(Clone, Debug)]
pub struct EnvironmentSpec {
    /// The shape and the element type of an observation.
    pub observation_spec: ObservationSpec,
    /// The labels of the actions.
    pub actions: States,
    /// The factors of each action.
    pub action_factors: Vec<ActionFactors>,
    /// The labels of the tasks that an episode can have.
    pub tasks: States,
    /// For one-hot observations, the state that each element stands for.
    pub states: Option<States>,
}

impl EnvironmentSpec {
    /// Creates a specification with one task, and with a different verb for each of `actions`.
    pub fn new(observation_spec: ObservationSpec, actions: States) -> Self {
        let verbs = 0..actions.len() as u32;
        Self {
            observation_spec,
            action_factors: verbs.map(|verb| ActionFactors { verb, argument: 0 }).collect(),
            actions,
            tasks: States::numbered(1, 1),
            states: None,
        }
    }

    /// Checks the size limits, and that `task_index` is the index of a task.
    pub(crate) fn check_ranges(&self, task_index: usize) -> Result<()> {
        if !(1..100_000_000).contains(&self.observation_spec.count_elements())
            || !(1..=10_000).contains(&self.actions.len())
        {
            return Err(Error::data(
                "an observation must have from 1 to 100 million elements, and there must be from 1 \
                 to 10,000 actions",
            ));
        }
        let has_valid_factors = self.action_factors.len() == self.actions.len()
            && self.action_factors.iter().all(|action| action.verb.max(action.argument) < 10_000);
        if !has_valid_factors || task_index >= self.tasks.len() {
            return Err(Error::data("the action factors or the task index are out of range"));
        }
        Ok(())
    }

    /// Checks that a model with this specification can act in `environment`.
    ///
    /// # Errors
    /// Fails if the observation spaces or the numbers of actions differ, or if both specifications
    /// name their states or actions and the names differ.
    pub fn check_compatible(&self, environment: &Self) -> Result<()> {
        let (expected, actual) = (self.describe_spaces(), environment.describe_spaces());
        if expected != actual {
            return Err(Error::data(format!(
                "the model has observations of {expected}, but here there are {actual}"
            )));
        }
        if let (Some(expected), Some(actual)) = (&self.states, &environment.states) {
            check_equal_labels("states", expected, actual)?;
        }
        // The actions of recorded transitions are only indices, so they match any names.
        if self.has_named_actions() && environment.has_named_actions() {
            check_equal_labels("actions", &self.actions, &environment.actions)?;
        }
        Ok(())
    }

    fn describe_spaces(&self) -> String {
        let shape = ObservationSpec::format_shape(&self.observation_spec.shape);
        let element_type = if self.observation_spec.is_bytes { "bytes" } else { "floats" };
        format!("{shape} {element_type} and {}", format_count(self.actions.len(), "action"))
    }

    fn has_named_actions(&self) -> bool {
        self.actions.labels().iter().any(Label::is_text)
    }
}

fn check_equal_labels(noun: &str, expected: &States, actual: &States) -> Result<()> {
    if expected.labels() == actual.labels() {
        return Ok(());
    }
    Err(Error::data(format!(
        "the model's {noun} are {}, but here they are {}",
        format_quoted_list(expected.labels()),
        format_quoted_list(actual.labels())
    )))
}
