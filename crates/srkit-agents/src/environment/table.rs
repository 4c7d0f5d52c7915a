//! Builds an MDP from a table of `state,action,next,probability,reward`.

use std::sync::Arc;

use srkit_core::markov::{NamedColumn, States};
use srkit_core::message::quote_text;
use srkit_core::table::{Categorical, Label, RowLocations};
use srkit_core::{Error, Result};

use super::mdp::{MAX_REWARD, TabularMdp, TransitionOutcome};
use crate::StateActionSpace;

/// The tolerance for probabilities that should sum to 1, so that thirds can be written as 0.333.
pub const PROBABILITY_TOLERANCE: f64 = 1.5e-3;

/// A table with one row per outcome of each state-action pair. A state without rows is terminal.
#[derive(Debug)]
pub struct TransitionTable {
    /// The state, the action and the next state.
    pub labels: [NamedColumn<Categorical>; 3],
    /// The probability of each row. NaN is read as 1.
    pub probability: Vec<f64>,
    /// The reward of each row. NaN is read as 0.
    pub reward: Vec<f64>,
    /// The location of each row, for error messages.
    pub row_locations: RowLocations,
}

impl TransitionTable {
    /// Creates a table from each row's labels (state, action and next state), probability and
    /// reward.
    pub fn from_rows<T: Clone + Into<Label>>(rows: &[([T; 3], f64, f64)]) -> Self {
        let create_column = |index: usize| NamedColumn {
            name: ["state", "action", "next"][index].into(),
            values: Categorical::from_labels(
                rows.iter().map(|row| Some(row.0[index].clone().into())),
            ),
        };
        let (probability, reward) = rows.iter().map(|row| (row.1, row.2)).unzip();
        Self {
            labels: [0, 1, 2].map(create_column),
            probability,
            reward,
            row_locations: RowLocations::default(),
        }
    }

    /// Builds the MDP, whose episodes start at the first row's state.
    ///
    /// # Errors
    /// Fails, with the row, at a missing label, or unless each action's probabilities sum to 1.
    pub fn into_mdp(self) -> Result<TabularMdp> {
        self.into_mdp_with_terminations(&[])
    }

    /// Builds the MDP as [`TransitionTable::into_mdp`] does. A row for which `termination_mask`
    /// is true terminates the episode, even if its next state has actions.
    ///
    /// # Errors
    /// Fails, with the row, at a missing label, or unless each action's probabilities sum to 1.
    pub fn into_mdp_with_terminations(self, termination_mask: &[bool]) -> Result<TabularMdp> {
        let Self { labels, probability: probabilities, reward: rewards, row_locations } = self;
        if let Some((row, name)) =
            labels.iter().find_map(|column| Some((column.values.find_missing_row()?, &column.name)))
        {
            return Err(Error::data("the cell is missing")
                .with_location(row_locations.format_cell_location(row, name)));
        }
        let [sources, actions, targets] = labels.map(|column| column.values);
        let state_labels = States::union([sources.levels(), targets.levels()]);
        let action_labels = States::union([actions.levels()]);
        let sources = sources.into_positions(&state_labels);
        let actions = actions.into_positions(&action_labels);
        let targets = targets.into_positions(&state_labels);
        let start_state =
            *sources.first().ok_or_else(|| Error::data("the task has no rows"))? as usize;
        let get_pair = |row: usize| [sources[row], actions[row]];
        let space = StateActionSpace::new(
            state_labels,
            action_labels,
            (0..sources.len()).map(get_pair).collect(),
        );

        let create_row_error = |row: usize, message: String| {
            Error::data(message).with_location(row_locations.format_row_location(row))
        };
        let read_outcome = |row: usize| {
            let probability = if probabilities[row].is_nan() { 1.0 } else { probabilities[row] };
            let reward = if rewards[row].is_nan() { 0.0 } else { rewards[row] };
            if !(0.0..=1.0 + PROBABILITY_TOLERANCE).contains(&probability) {
                let message = format!("a probability must be from 0 to 1, not {probability}");
                return Err(create_row_error(row, message));
            }
            if reward.abs() >= MAX_REWARD {
                let message = format!("the reward {reward:e} is too large: the limit is 1e100");
                return Err(create_row_error(row, message));
            }
            let terminates = termination_mask.get(row) == Some(&true);
            Ok(TransitionOutcome { next: targets[row] as usize, probability, reward, terminates })
        };
        let mut sorted_rows: Vec<usize> = (0..sources.len()).collect();
        sorted_rows.sort_by_key(|&row| (get_pair(row), targets[row]));
        let (mut outcome_offsets, mut outcomes) = (vec![0], Vec::with_capacity(sorted_rows.len()));
        for row_indices in sorted_rows.chunk_by(|&a, &b| get_pair(a) == get_pair(b)) {
            let pair_outcomes =
                row_indices.iter().map(|&row| read_outcome(row)).collect::<Result<Vec<_>>>()?;
            let sum: f64 = pair_outcomes.iter().map(|outcome| outcome.probability).sum();
            if (sum - 1.0).abs() > PROBABILITY_TOLERANCE {
                let row = row_indices.iter().copied().min().unwrap_or(0);
                let state = quote_text(&space.states().labels()[sources[row] as usize]);
                let action = quote_text(&space.actions().labels()[actions[row] as usize]);
                let sum = (sum * 1e6).round() / 1e6;
                let message = format!(
                    "the probabilities of the action {action} in the state {state} sum to {sum}, \
                     not 1"
                );
                return Err(create_row_error(row, message));
            }
            for outcome in pair_outcomes {
                if outcome.probability > 0.0 {
                    outcomes.push(TransitionOutcome {
                        probability: outcome.probability / sum,
                        ..outcome
                    });
                }
            }
            outcome_offsets.push(outcomes.len() as u32);
        }
        Ok(TabularMdp {
            terminal: (0..space.states().len())
                .map(|state| space.get_pairs(state).is_empty())
                .collect(),
            entry_rewards: compute_entry_rewards(&outcomes, space.states().len()),
            space: Arc::new(space),
            outcome_offsets,
            outcomes,
            starts: vec![start_state],
            drifting_states: Vec::new(),
            dependence: Default::default(),
            maze_layout: None,
        })
    }
}

/// Returns the mean reward of the `outcomes` that enter each state, weighted by probability.
fn compute_entry_rewards(outcomes: &[TransitionOutcome], state_count: usize) -> Vec<f64> {
    let (mut means, mut weights) = (vec![0.0; state_count], vec![0.0; state_count]);
    for TransitionOutcome { next, probability, reward, .. } in outcomes {
        weights[*next] += probability;
        means[*next] += (reward - means[*next]) * (probability / weights[*next]);
    }
    means
}
