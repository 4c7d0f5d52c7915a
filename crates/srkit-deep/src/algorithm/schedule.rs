//! The interface through which an algorithm specifies each of the trainer's iterations.

use srkit_core::Result;
use strum::Display;

use crate::data::{EnvironmentSpec, ReplayBuffer};

/// The phase of training that an iteration belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    /// Collects transitions with random or expert actions, without updates.
    Explore,
    /// Updates from the replay buffer, without acting: DSR trains its encoder, and VSP imitates.
    Pretrain,
    /// Alternates acting and updates.
    Learn,
}

/// The counters that the trainer advances and a checkpoint stores.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub iteration_count: u64,
    pub exploration_step_count: usize,
    pub learning_step_count: usize,
    pub pretraining_update_count: usize,
    pub learning_update_count: usize,
    /// The number of rounds whose pretraining has finished.
    pub pretrained_round_count: usize,
    pub is_normalizer_fitted: bool,
}

impl Progress {
    pub fn count_updates(&self) -> usize {
        self.pretraining_update_count + self.learning_update_count
    }
}

/// What a [`Schedule`] can read.
pub struct TrainerState<'a> {
    pub progress: &'a Progress,
    pub replay: &'a ReplayBuffer,
    pub spec: &'a EnvironmentSpec,
    /// False if the transitions are recorded, in which case the trainer skips every [`Rollout`].
    pub has_environment: bool,
}

/// The source of the actions that are not exploratory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BehaviorPolicy {
    /// Uniform over the allowed actions.
    Random,
    /// The environment's expert, or [`BehaviorPolicy::Random`] if it has none. Each transition
    /// records the expert's action.
    Expert,
    /// The allowed action with the highest Q.
    Greedy,
}

/// The acting in one iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rollout {
    /// Complete episodes are run until they have at least this many steps in total.
    pub min_step_count: usize,
    pub policy: BehaviorPolicy,
    /// The probability of a random action instead of that of `policy`.
    pub epsilon: f64,
}

/// The gradient steps in one iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Updates {
    pub count: usize,
    pub learning_rate: f64,
    /// Whether they are the last of their stage in this round.
    pub ends_stage: bool,
}

/// One iteration: a rollout, and then updates. Training can be checkpointed after any iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Iteration {
    pub stage: Stage,
    pub rollout: Option<Rollout>,
    pub updates: Option<Updates>,
}

/// The sequence of iterations in a training run. It has no state of its own, so a run resumes from
/// its [`TrainerState`].
pub trait Schedule {
    /// Returns the next iteration, or `None` if training is complete.
    ///
    /// # Errors
    /// Fails if the recorded transitions are insufficient for the algorithm.
    fn plan_iteration(&self, state: &TrainerState) -> Result<Option<Iteration>>;

    /// Returns the number of gradient steps in the run.
    fn count_updates(&self) -> usize;

    /// Returns the number of times that bootstrap targets are recomputed, which is the number of
    /// steps by which the run can propagate a reward.
    fn count_target_updates(&self) -> usize;
}
