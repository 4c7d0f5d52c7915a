//! A tabular Markov decision process (MDP).

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use srkit_core::markov::GridLayout;

use crate::StateActionSpace;

/// The exclusive upper limit of a reward's magnitude.
pub(super) const MAX_REWARD: f64 = 1e100;

/// One possible outcome of a state-action pair.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TransitionOutcome {
    /// The state that is entered.
    pub next: usize,
    /// The probability of this outcome.
    pub probability: f64,
    /// The reward.
    pub reward: f64,
    /// Whether this transition terminates the episode even if `next` is not terminal. See
    /// [`TabularMdp::terminates`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub terminates: bool,
}

/// The positions of a maze's states.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MazeLayout {
    /// The grid, and the cell of each state.
    #[serde(rename = "cells")]
    pub grid: GridLayout,
    /// Whether each state is a wall in this phase. Such a state is floor in another phase.
    #[serde(rename = "walled")]
    pub is_wall: Vec<bool>,
}

/// A tabular Markov decision process: the outcomes of each state-action pair, with their
/// probabilities and rewards.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TabularMdp {
    pub(super) space: Arc<StateActionSpace>,
    /// For each pair the index of its first outcome, and then the number of outcomes.
    #[serde(rename = "first_branches")]
    pub(super) outcome_offsets: Vec<u32>,
    #[serde(rename = "branches")]
    pub(super) outcomes: Vec<TransitionOutcome>,
    pub(super) terminal: Vec<bool>,
    pub(super) starts: Vec<usize>,
    /// The mean reward for entering each state. An episode that starts in a terminal state observes
    /// it.
    #[serde(rename = "shown")]
    pub(super) entry_rewards: Vec<f64>,
    /// The states whose reward is 1 or 0, with a probability that drifts between episodes.
    #[serde(rename = "drifting")]
    pub(super) drifting_states: Vec<usize>,
    #[serde(rename = "board")]
    pub(super) maze_layout: Option<MazeLayout>,
    /// Computed on first use, and cleared when the MDP is edited.
    #[serde(skip)]
    pub(super) dependence: OnceLock<TransitionDependence>,
}

/// What depends on the transition, and not only on the state entered.
#[derive(Clone, Debug)]
pub(super) struct TransitionDependence {
    /// The states whose expected reward differs between the transitions that enter them.
    reward_states: Vec<usize>,
    has_terminating_outcome: bool,
}

impl TabularMdp {
    /// Returns the states and their actions.
    pub fn space(&self) -> &Arc<StateActionSpace> {
        &self.space
    }

    /// Returns the possible outcomes of `pair`.
    #[inline]
    pub fn get_outcomes(&self, pair: usize) -> &[TransitionOutcome] {
        &self.outcomes[self.outcome_offsets[pair] as usize..self.outcome_offsets[pair + 1] as usize]
    }

    /// Whether entering `state` terminates the episode.
    #[inline]
    pub fn is_terminal(&self, state: usize) -> bool {
        self.terminal[state]
    }

    /// Returns the mean reward for entering `state`.
    pub fn get_entry_reward(&self, state: usize) -> f64 {
        self.entry_rewards[state]
    }

    /// Returns the start states, which are equally probable.
    pub fn starts(&self) -> &[usize] {
        &self.starts
    }

    /// Returns the positions of the states, if the MDP is a maze.
    pub fn maze_layout(&self) -> Option<&MazeLayout> {
        self.maze_layout.as_ref()
    }

    /// Whether `outcome` terminates the episode, by itself or by entering a terminal state.
    #[inline]
    pub fn terminates(&self, outcome: &TransitionOutcome) -> bool {
        outcome.terminates || self.terminal[outcome.next]
    }

    /// Whether `outcome` terminates the episode in a non-terminal state.
    #[inline]
    pub fn terminates_in_non_terminal_state(&self, outcome: &TransitionOutcome) -> bool {
        outcome.terminates && !self.terminal[outcome.next]
    }

    /// Whether episodes terminate only by entering terminal states.
    pub fn terminates_by_state(&self) -> bool {
        !self.get_dependence().has_terminating_outcome
    }

    /// Returns the states whose expected reward differs between the transitions that enter them.
    pub fn get_action_dependent_states(&self) -> &[usize] {
        &self.get_dependence().reward_states
    }

    fn get_dependence(&self) -> &TransitionDependence {
        self.dependence.get_or_init(|| {
            let (mut first_means, mut reward_states) =
                (vec![None; self.terminal.len()], Vec::new());
            for transition in self
                .list_non_terminal_pairs()
                .flat_map(|pair| self.get_outcomes(pair).chunk_by(|a, b| a.next == b.next))
            {
                let (next_state, mean_reward) =
                    (transition[0].next, compute_mean_reward(transition));
                let magnitude =
                    transition.iter().fold(0.0, |max, outcome| outcome.reward.abs().max(max));
                if (mean_reward - *first_means[next_state].get_or_insert(mean_reward)).abs()
                    > 1e-9 * magnitude
                {
                    reward_states.push(next_state);
                }
            }
            reward_states.sort_unstable();
            reward_states.dedup();
            let mut outcomes =
                self.list_non_terminal_pairs().flat_map(|pair| self.get_outcomes(pair));
            let has_terminating_outcome =
                outcomes.any(|outcome| self.terminates_in_non_terminal_state(outcome));
            TransitionDependence { reward_states, has_terminating_outcome }
        })
    }
}

fn compute_mean_reward(outcomes: &[TransitionOutcome]) -> f64 {
    let sum_terms =
        |get_term: fn(&TransitionOutcome) -> f64| outcomes.iter().map(get_term).sum::<f64>();
    sum_terms(|outcome| outcome.probability * outcome.reward)
        / sum_terms(|outcome| outcome.probability)
}
