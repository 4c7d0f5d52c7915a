//! The hyperparameters of agents.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use srkit_core::dual::Dual;
use srkit_core::message::choose;
use srkit_core::{Error, Result};
use strum::{Display, VariantArray};

use super::kind::AgentKind;

/// How an SR agent learns its reward weights w.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray, Serialize, Deserialize)]
#[strum(serialize_all = "kebab-case")]
pub enum RewardRule {
    /// Each weight moves toward the reward that is observed with its feature.
    Delta,
    /// w += α·δ·M\[s\]/‖M\[s\]‖², where δ is the TD error of the value (Russek et al. 2017).
    Td,
}

srkit_core::impl_from_str!(RewardRule, "reward-rule");

/// How transitions are sampled from a replay buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray, Serialize, Deserialize)]
#[strum(serialize_all = "kebab-case")]
pub enum ReplayStrategy {
    /// A uniformly random visited pair, and its n-th most recent transition with a probability
    /// proportional to exp(−5n).
    Recent,
    /// A uniformly random visited pair, and any of its last 256 transitions.
    Uniform,
    /// The latest transition of the pair with the largest gain × need (Mattar and Daw 2018).
    Prioritised,
}

impl FromStr for ReplayStrategy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        choose("replay", &text.replace("ized", "ised"), Self::VARIANTS)
    }
}

/// [`AgentOptions`](crate::AgentOptions) after validation, with the defaults applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each field is the option of its name")]
pub struct Settings {
    pub alpha: f64,
    pub gamma: f64,
    pub reward_alpha: f64,
    pub policy_alpha: f64,
    pub lambda: f64,
    pub epsilon: f64,
    pub beta: Option<f64>,
    pub reward_rule: RewardRule,
    pub replay: ReplayStrategy,
    pub replays: usize,
    pub known_map: bool,
    pub mix: [AgentKind; 2],
    pub weight: f64,
}

impl Settings {
    /// Returns `alpha`, `gamma` and `lambda`, as a value table takes them.
    pub(super) fn get_trace_rates(&self) -> [Dual<1>; 3] {
        [self.alpha, self.gamma, self.lambda].map(Into::into)
    }

    /// Returns `alpha`, `gamma` and `reward_alpha`, as a planner or an SR takes them.
    pub(super) fn get_model_rates(&self) -> [Dual<1>; 3] {
        [self.alpha, self.gamma, self.reward_alpha].map(Into::into)
    }
}
