//! The state-action pairs of a tabular environment.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use srkit_core::markov::States;
use srkit_core::message::{format_quoted_list, quote_text};
use srkit_core::table::Label;
use srkit_core::{Error, Result};

/// States, actions, and the valid pairs of a state and an action. A state's pairs have consecutive
/// indices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateActionSpace {
    states: States,
    actions: States,
    /// For each state its first pair, and then the number of pairs.
    first_pairs: Vec<u32>,
    /// Each pair's state and action.
    pairs: Vec<[u32; 2]>,
}

impl StateActionSpace {
    /// Creates a space from the state index and the action index of each pair. `pairs` may be
    /// unsorted and contain duplicates.
    pub fn new(states: States, actions: States, mut pairs: Vec<[u32; 2]>) -> Self {
        pairs.sort_unstable();
        pairs.dedup();
        let find_first_pair =
            |state: usize| pairs.partition_point(|pair| (pair[0] as usize) < state) as u32;
        Self {
            first_pairs: (0..=states.len()).map(find_first_pair).collect(),
            states,
            actions,
            pairs,
        }
    }

    /// Creates a space in which every state has every action.
    ///
    /// # Errors
    /// Fails if there are no pairs, or 100 million or more.
    pub fn with_all_pairs(states: States, actions: States) -> Result<Self> {
        let (state_count, action_count) = (states.len() as u32, actions.len() as u32);
        if !(1.0..1e8).contains(&(states.len() as f64 * actions.len() as f64)) {
            return Err(Error::data(
                "a world needs from one to a hundred million pairs of a state and an action",
            ));
        }
        let pairs = (0..state_count)
            .flat_map(|state| (0..action_count).map(move |action| [state, action]))
            .collect();
        Ok(Self::new(states, actions, pairs))
    }

    /// Returns the labels of the states.
    pub fn states(&self) -> &States {
        &self.states
    }

    /// Returns the labels of the actions of all states.
    pub fn actions(&self) -> &States {
        &self.actions
    }

    /// Returns the number of pairs.
    pub fn pair_count(&self) -> usize {
        self.pairs.len()
    }

    /// Returns the maximum number of actions of any state.
    pub fn max_action_count(&self) -> usize {
        (0..self.states.len()).map(|state| self.get_pairs(state).len()).max().unwrap_or(0)
    }

    /// Returns the indices of the pairs of `state`.
    #[inline]
    pub fn get_pairs(&self, state: usize) -> Range<usize> {
        self.first_pairs[state] as usize..self.first_pairs[state + 1] as usize
    }

    /// Returns the state of `pair`.
    #[inline]
    pub fn get_state(&self, pair: usize) -> usize {
        self.pairs[pair][0] as usize
    }

    /// Returns the action of `pair`.
    #[inline]
    pub fn get_action(&self, pair: usize) -> usize {
        self.pairs[pair][1] as usize
    }

    /// Returns the index of the pair of `state` and `action`, or `None` if the state does not have
    /// that action.
    #[inline]
    pub fn find_pair(&self, state: usize, action: usize) -> Option<usize> {
        let pairs = self.get_pairs(state);
        if pairs.len() == self.actions.len() {
            return (action < pairs.len()).then_some(pairs.start + action);
        }
        let offset = self.pairs[pairs.clone()]
            .binary_search_by_key(&action, |pair| pair[1] as usize)
            .ok()?;
        Some(pairs.start + offset)
    }

    /// Returns the index of the pair of `state` and the action with the label `action`.
    ///
    /// # Errors
    /// Fails if the state does not have that action. The message lists those that it has.
    pub fn find_pair_by_label(&self, state: usize, action: &Label) -> Result<usize> {
        self.actions.find(action).and_then(|action| self.find_pair(state, action)).ok_or_else(
            || {
                let valid_actions: Vec<_> = self
                    .get_pairs(state)
                    .map(|pair| &self.actions.labels()[self.get_action(pair)])
                    .collect();
                let valid_actions = if valid_actions.is_empty() {
                    "none".into()
                } else {
                    format_quoted_list(&valid_actions)
                };
                let (state, action) =
                    (quote_text(&self.states.labels()[state]), quote_text(action));
                Error::data(format!(
                    "the state {state} has no action {action}; it has {valid_actions}"
                ))
            },
        )
    }
}

impl PartialEq for StateActionSpace {
    fn eq(&self, other: &Self) -> bool {
        self.states.labels() == other.states.labels()
            && self.actions.labels() == other.actions.labels()
            && self.pairs == other.pairs
    }
}
