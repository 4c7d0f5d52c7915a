//! What a built-in agent declares about itself, and how it is constructed.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use srkit_core::simd::SimdLevel;
use srkit_core::{Error, Result};

use super::interface::Agent;
use super::kind::AgentKind;
use super::settings::Settings;
use crate::{EnvironmentSpec, StateActionSpace, TabularMdp};

/// An agent type in the registry.
pub trait BuiltInAgent: Agent + Serialize + DeserializeOwned {
    const SPEC: AgentSpec;

    /// Creates an untrained agent.
    fn build(context: &BuildContext) -> Result<Self>;
}

/// An option that only some agents use. Every agent uses `alpha`, `gamma` and `beta`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum AgentOption {
    RewardAlpha,
    PolicyAlpha,
    Lambda,
    Epsilon,
    RewardRule,
    Replay,
    Replays,
    KnownMap,
    Mix,
    Weight,
}

/// What the rows and the columns of an agent's SR stand for.
#[derive(Clone, Copy, Debug)]
pub enum SuccessorShape {
    StatesByStates,
    PairsByStates,
    PairsByPairs,
}

impl SuccessorShape {
    /// Returns the number of elements of the SR in `space`, as a float so that it cannot overflow.
    pub fn count_elements(self, space: &StateActionSpace) -> f64 {
        let (state_count, pair_count) = (space.states().len() as f64, space.pair_count() as f64);
        match self {
            Self::StatesByStates => state_count * state_count,
            Self::PairsByStates => pair_count * state_count,
            Self::PairsByPairs => pair_count * pair_count,
        }
    }
}

/// The properties of an agent type. Callers test these, never which agent they have.
#[derive(Clone, Copy, Debug)]
pub struct AgentSpec {
    /// The options that it uses. Giving an option that no agent of a run uses is an error.
    pub options: &'static [AgentOption],
    /// Whether it learns a weight for each [reward feature](crate::RewardFeatures).
    pub uses_reward_features: bool,
    /// The shape of its SR, if it has one, for the memory check.
    pub successor_shape: Option<SuccessorShape>,
    /// Whether it solves a model in which an episode may never terminate, which limits `gamma`.
    pub solves_model: bool,
    /// The inverse temperature of its softmax if `beta` is not given, or `None` for ε-greedy.
    pub default_beta: Option<f64>,
}

impl AgentSpec {
    /// An ε-greedy agent without an SR, a model or reward features.
    pub const DEFAULT: Self = Self {
        options: &[AgentOption::Epsilon],
        uses_reward_features: false,
        successor_shape: None,
        solves_model: false,
        default_beta: None,
    };
}

/// The arguments of [`BuiltInAgent::build`].
pub struct BuildContext<'a> {
    pub kind: AgentKind,
    pub settings: &'a Settings,
    pub environment: &'a EnvironmentSpec,
    pub simd_level: SimdLevel,
}

impl BuildContext<'_> {
    pub fn space(&self) -> &StateActionSpace {
        &self.environment.space
    }

    /// Returns the environment's MDP.
    ///
    /// # Errors
    /// Fails if the environment has none. `requester` is the subject of the message.
    pub fn require_mdp(&self, requester: &str) -> Result<&Arc<TabularMdp>> {
        let create_error =
            || Error::usage(format!("{requester} needs a world that gives its model"));
        self.environment.mdp.as_ref().ok_or_else(create_error)
    }
}
