//! The trait of the environments that a network trains in.

use srkit_agents::Environment;

use crate::data::EnvironmentSpec;

/// An environment whose observations are row-major arrays.
pub trait ArrayEnvironment: Environment<Observation = Vec<f32>> {
    /// Returns the observation space, the actions and the tasks.
    fn spec(&self) -> &EnvironmentSpec;

    /// Returns the index of the current episode's task.
    fn get_task_index(&self) -> usize {
        0
    }

    /// Returns the action that an expert takes in the current state, for imitation learning.
    fn get_expert_action(&self) -> Option<usize> {
        None
    }

    /// Returns a name and parameters that are equal for equivalent environments. A checkpoint
    /// resumes only in an environment with the identifier that it stored.
    fn get_identifier(&self) -> Option<String> {
        None
    }

    /// Returns an upper bound on the number of distinct observations.
    fn count_distinct_observations(&self) -> usize {
        usize::MAX
    }
}
