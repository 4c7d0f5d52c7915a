//! The one-hot features of a reward model.

use serde::{Deserialize, Serialize};

use crate::StateActionSpace;

/// Maps each transition to the index of its reward weight, which is also its column in an SR.
///
/// The first features are the states: all transitions into a state use its weight. Where the reward
/// for entering a state depends on the action, each transition into it gets a separate feature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RewardFeatures {
    /// For each state, whether the reward for entering it is known to depend on the action.
    is_action_dependent: Vec<bool>,
    /// The state entered by each transition feature.
    next_states: Vec<usize>,
    /// For each pair, the next state and the feature of those of its transitions that have one.
    transition_features: Vec<Vec<(usize, usize)>>,
}

impl RewardFeatures {
    /// Creates one feature for each state of `space`.
    pub fn new(space: &StateActionSpace) -> Self {
        let is_action_dependent = vec![false; space.states().len()];
        Self { is_action_dependent, next_states: Vec::new(), transition_features: Vec::new() }
    }

    /// Returns the current number of features.
    pub fn feature_count(&self) -> usize {
        self.state_count() + self.next_states.len()
    }

    /// Records that the reward for entering each of `states` depends on the action.
    pub fn mark_action_dependent(&mut self, states: &[usize]) {
        for &state in states {
            self.is_action_dependent[state] = true;
        }
    }

    /// Whether the reward for entering `state` has been marked as depending on the action.
    #[inline(always)]
    pub fn is_action_dependent(&self, state: usize) -> bool {
        self.is_action_dependent[state]
    }

    /// Returns the feature of the transition from `pair` to `next_state`, and creates it if it
    /// is new.
    pub fn resolve_feature(&mut self, pair: usize, next_state: usize) -> usize {
        if self.is_action_dependent[next_state] {
            self.resolve_transition_feature(pair, next_state)
        } else {
            next_state
        }
    }

    /// Returns a feature that only the transition from `pair` to `next_state` has, and creates it
    /// if it is new.
    pub(crate) fn resolve_transition_feature(&mut self, pair: usize, next_state: usize) -> usize {
        if self.transition_features.len() <= pair {
            self.transition_features.resize(pair + 1, Vec::new());
        }
        if let Some(&(_, feature)) =
            self.transition_features[pair].iter().find(|(state, _)| *state == next_state)
        {
            return feature;
        }
        let feature = self.feature_count();
        self.transition_features[pair].push((next_state, feature));
        self.next_states.push(next_state);
        feature
    }

    /// Returns every feature of the transitions that enter `state`, starting with the state's
    /// feature.
    pub fn list_features(&self, state: usize) -> impl Iterator<Item = usize> {
        let transitions = (self.state_count()..)
            .zip(&self.next_states)
            .filter(move |(_, next_state)| **next_state == state);
        std::iter::once(state).chain(transitions.map(|(feature, _)| feature))
    }

    /// Converts `visits` by feature to visits by the state entered.
    pub(crate) fn sum_by_state(&self, mut visits: Vec<f64>) -> Vec<f64> {
        let transition_visits = visits.split_off(self.state_count().min(visits.len()));
        for (&next_state, visit_count) in self.next_states.iter().zip(transition_visits) {
            visits[next_state] += visit_count;
        }
        visits
    }

    fn state_count(&self) -> usize {
        self.is_action_dependent.len()
    }
}
