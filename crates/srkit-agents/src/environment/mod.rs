//! Tabular environments.

mod builder;
mod builtin;
mod edit;
mod exact;
mod maze;
mod mdp;
mod simulation;
mod table;

use std::sync::Arc;

pub use builder::MdpBuilder;
pub use builtin::BUILT_IN_WORLDS;
pub use edit::MdpEdit;
pub use maze::{MOVES, MazeDynamics};
pub use mdp::{MazeLayout, TabularMdp, TransitionOutcome};
pub use simulation::Simulation;
use srkit_core::Result;
pub use table::{PROBABILITY_TOLERANCE, TransitionTable};

use crate::StateActionSpace;

/// The result of a reset or a step of an environment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step<Observation> {
    /// The observation of the new state.
    pub observation: Observation,
    /// The reward.
    pub reward: f64,
    /// Whether the episode has terminated, so that there are no future rewards.
    pub terminated: bool,
    /// Whether the episode was truncated, so that values still bootstrap from the new state.
    pub truncated: bool,
}

/// An environment that an agent acts in.
pub trait Environment {
    /// The type of an observation. For tabular agents it is the index of a state.
    type Observation;

    /// Restarts the environment's random numbers at the `stream` of `seed`.
    fn seed(&mut self, seed: u64, stream: u64);

    /// Starts an episode. One that starts in a terminal state has that state's reward, and no
    /// steps.
    ///
    /// # Errors
    /// Fails if the environment cannot start an episode.
    fn reset(&mut self) -> Result<Step<Self::Observation>>;

    /// Takes `action`, which is an index among the actions of all states.
    ///
    /// # Errors
    /// Fails if the environment cannot take the step.
    fn step(&mut self, action: usize) -> Result<Step<Self::Observation>>;

    /// Returns whether each action is available after the last reset or step, if the environment
    /// reports that.
    fn action_mask(&self) -> Option<&[bool]> {
        None
    }
}

/// The information about an environment that an agent is constructed with.
#[derive(Clone, Debug)]
pub struct EnvironmentSpec {
    /// The states and their actions.
    pub space: Arc<StateActionSpace>,
    /// The MDP, for agents with one-step lookahead.
    pub mdp: Option<Arc<TabularMdp>>,
}

impl From<Arc<TabularMdp>> for EnvironmentSpec {
    fn from(mdp: Arc<TabularMdp>) -> Self {
        Self { space: mdp.space().clone(), mdp: Some(mdp) }
    }
}
