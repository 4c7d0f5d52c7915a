//! One-step lookahead from state values to action values: Q(s, a) = Σ p(s′ | s, a)·(w + γV(s′)).
//!
//! The transition probabilities are those of the current MDP. The reward weights w are learned.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::td::apply_delta_rule;

use super::interface::{Context, Transition, write_pair_values};
use super::spec::BuildContext;
use crate::TabularMdp;

#[derive(Serialize, Deserialize)]
pub struct LookAhead {
    #[serde(rename = "task")]
    pub mdp: Arc<TabularMdp>,
    /// Indexed by reward feature.
    rewards: Vec<Dual<1>>,
    /// For each pair, the next state and the reward feature of those of its transitions that have a
    /// separate feature. It is empty until there is one.
    transition_features: Vec<Vec<(usize, usize)>>,
    reward_alpha: f64,
    gamma: f64,
}

impl LookAhead {
    /// Creates a lookahead with w = 0.
    ///
    /// # Errors
    /// Fails if the environment has no MDP.
    pub fn new(context: &BuildContext) -> Result<Self> {
        let mdp = context.require_mdp(&format!("{} looks one step ahead, so it", context.kind))?;
        Ok(Self {
            mdp: mdp.clone(),
            rewards: vec![Dual::ZERO; mdp.space().states().len()],
            transition_features: Vec::new(),
            reward_alpha: context.settings.reward_alpha,
            gamma: context.settings.gamma,
        })
    }

    /// Learns the reward of `step`, and returns the prediction error.
    #[inline]
    pub fn learn_reward(&mut self, step: &Transition) -> f64 {
        let &Transition { pair, next, reward, reward_feature, .. } = step;
        if reward_feature != self.get_feature(pair, next) {
            self.transition_features.resize(self.mdp.space().pair_count(), Vec::new());
            self.transition_features[pair].retain(|(state, _)| *state != next);
            self.transition_features[pair].push((next, reward_feature));
            self.rewards.resize(self.rewards.len().max(reward_feature + 1), Dual::ZERO);
        }
        apply_delta_rule(&mut self.rewards[reward_feature], reward.into(), self.reward_alpha.into())
    }

    /// Learns that every transition into `state` gives `reward`.
    pub fn learn_terminal_reward(&mut self, state: usize, reward: f64, context: &Context) {
        for feature in context.reward_features.list_features(state) {
            apply_delta_rule(&mut self.rewards[feature], reward.into(), self.reward_alpha.into());
        }
    }

    /// Whether any transition has had a separate reward feature.
    pub fn has_transition_features(&self) -> bool {
        !self.transition_features.is_empty()
    }

    /// Returns the reward feature that the transition from `pair` to `next_state` had when it was
    /// last taken.
    #[inline]
    pub fn get_feature(&self, pair: usize, next_state: usize) -> usize {
        let Some(features) = self.transition_features.get(pair) else { return next_state };
        features
            .iter()
            .find(|(state, _)| *state == next_state)
            .map_or(next_state, |(_, feature)| *feature)
    }

    /// Returns the value of `pair`, where `get_state_value` returns V.
    #[inline]
    pub fn compute_action_value(&self, pair: usize, get_state_value: impl Fn(usize) -> f64) -> f64 {
        let terms = self.mdp.get_outcomes(pair).iter().map(|outcome| {
            let future_value = if self.mdp.terminates(outcome) {
                0.0
            } else {
                self.gamma * get_state_value(outcome.next)
            };
            outcome.probability
                * (self.rewards[self.get_feature(pair, outcome.next)].value() + future_value)
        });
        terms.sum()
    }

    #[inline]
    pub fn write_action_values(
        &self,
        state: usize,
        values: &mut [f64],
        get_state_value: impl Fn(usize) -> f64,
    ) {
        write_pair_values(state, self.mdp.space(), values, |pair| {
            self.compute_action_value(pair, &get_state_value)
        });
    }
}
