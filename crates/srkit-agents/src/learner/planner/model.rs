//! A planner's estimate of a Markov decision process.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::dual::Dual;

use crate::{Availability, StateActionSpace};

/// One possible outcome of taking an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ModelOutcome {
    /// The state that is entered.
    pub next: usize,
    /// Whether the transition ends the episode, so that the value of `next` does not count.
    pub terminates: bool,
    /// The index of the transition's reward weight: see [`RewardFeatures`](crate::RewardFeatures).
    pub reward_feature: usize,
}

impl From<usize> for ModelOutcome {
    /// A transition that does not terminate, and has the reward of the state `next`.
    fn from(next: usize) -> Self {
        Self { next, terminates: false, reward_feature: next }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model<const PARTS: usize> {
    pub space: Arc<StateActionSpace>,
    pub gamma: Dual<PARTS>,
    /// For each pair, its possible outcomes and their probabilities.
    #[serde(rename = "arrivals")]
    pub outcomes: Vec<Vec<(ModelOutcome, Dual<PARTS>)>>,
    /// For each pair, a fixed reward that is added to the learned one.
    pub bonuses: Vec<f64>,
    /// Indexed by reward feature.
    pub rewards: Vec<Dual<PARTS>>,
    pub is_terminal: Vec<bool>,
    pub availability: Availability,
}

impl<const PARTS: usize> Model<PARTS> {
    /// Returns the available pairs of `state`. A terminal state has none.
    #[inline(always)]
    pub fn list_choices(&self, state: usize) -> impl Iterator<Item = usize> {
        let pairs = if self.is_terminal[state] { 0..0 } else { self.space.get_pairs(state) };
        self.availability.filter_pairs(pairs)
    }

    /// Returns Σ p·(w + γV) for `pair`, where `get_state_value` returns V.
    #[inline(always)]
    pub fn compute_action_value(
        &self,
        pair: usize,
        get_state_value: impl Fn(usize) -> Dual<PARTS>,
    ) -> Dual<PARTS> {
        let mut sum = Dual::from(self.bonuses[pair]);
        for &(outcome, probability) in &self.outcomes[pair] {
            let next_value =
                if outcome.terminates { Dual::ZERO } else { get_state_value(outcome.next) };
            sum = sum
                + probability * (self.rewards[outcome.reward_feature] + self.gamma * next_value);
        }
        sum
    }
}
