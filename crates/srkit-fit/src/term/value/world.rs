//! The transitions that `--world` gives a planner, and their agreement with the rows.

use std::collections::BTreeMap;

use srkit_agents::StateActionSpace;
use srkit_core::markov::States;
use srkit_core::message::quote_text;
use srkit_core::table::{Categorical, Table};
use srkit_core::{Error, Result};

use super::input::{PriorOutcome, PriorTransitions, Transition};

/// A pair's observed transitions contradict the world if, for each of its outcomes, their own
/// frequencies raise the log-likelihood by this much. By chance that has a probability below 1e-6.
const MAX_GAIN_PER_OUTCOME: f64 = 7.0;

/// The columns of a world's table.
pub(super) struct WorldColumns {
    pub states: Categorical,
    pub actions: Categorical,
    pub next_states: Categorical,
    outcomes: Vec<PriorOutcome>,
}

impl WorldColumns {
    /// # Errors
    ///
    /// `table` lacks a column or a label, or has a probability outside 0 to 1.
    pub fn read(table: &Table) -> Result<Self> {
        let create_error = |name| Error::data(format!("`--world` has no complete column {name}"));
        let read_labels = |name| {
            let labels = table.column(name).map(|column| column.clone().into_labels());
            labels
                .filter(|labels| labels.find_missing_row().is_none())
                .ok_or_else(|| create_error(name))
        };
        let get_number = |name, row| table.column(name)?.get(row)?.to_f64();
        let read_outcome = |row| match get_number("probability", row) {
            Some(probability @ 0.0..=1.0) => Ok(PriorOutcome {
                probability,
                terminates: get_number("terminated", row) == Some(1.0),
            }),
            _ => Err(create_error("probability")),
        };
        Ok(Self {
            states: read_labels("state")?,
            actions: read_labels("action")?,
            next_states: read_labels("next")?,
            outcomes: (0..table.row_count()).map(read_outcome).collect::<Result<_>>()?,
        })
    }

    /// Returns each row's indices into `states` and `actions`, which include the world's.
    pub fn encode_pairs(&self, states: &States, actions: &States) -> Vec<[u32; 2]> {
        let state_codes = self.states.clone().into_positions(states);
        let action_codes = self.actions.clone().into_positions(actions);
        state_codes.into_iter().zip(action_codes).map(Into::into).collect()
    }

    /// Returns the transitions in `space`, which includes the world's pairs. Rows that differ only
    /// in their reward are merged, and must agree on termination.
    pub fn encode_transitions(&self, space: &StateActionSpace) -> Result<PriorTransitions> {
        let pairs = self.encode_pairs(space.states(), space.actions());
        let next_states = self.next_states.clone().into_positions(space.states());
        let mut transitions = PriorTransitions::new();
        for (([state, action], next_state), outcome) in
            pairs.into_iter().zip(next_states).zip(&self.outcomes)
        {
            if let Some(pair) = space.find_pair(state as usize, action as usize)
                && outcome.probability > 0.0
            {
                let transition = Transition { pair, next_state: next_state as usize };
                let sum = transitions
                    .entry(transition)
                    .or_insert(PriorOutcome { probability: 0.0, ..*outcome });
                if sum.terminates != outcome.terminates {
                    return Err(Error::data(format!(
                        "in `--world`, {} has two rows with one next state, of which only one is terminated",
                        format_pair(space, pair)
                    )));
                }
                sum.probability += outcome.probability;
            }
        }
        Ok(transitions)
    }
}

/// Returns the world's outcomes of `pair`.
pub(super) fn list_outcomes(
    world: &PriorTransitions,
    pair: usize,
) -> impl Iterator<Item = (&Transition, &PriorOutcome)> {
    world.range(Transition { pair, next_state: 0 }..Transition { pair: pair + 1, next_state: 0 })
}

pub(super) fn format_pair(space: &StateActionSpace, pair: usize) -> String {
    let state = quote_text(&space.states().labels()[space.get_state(pair)]);
    let action = quote_text(&space.actions().labels()[space.get_action(pair)]);
    format!("the action {action} in the state {state}")
}

/// Returns a warning if the `observed_transitions` of a pair are too improbable in `world`, by a
/// likelihood-ratio test.
pub(super) fn warn_of_frequencies(
    world: &PriorTransitions,
    space: &StateActionSpace,
    observed_transitions: impl Iterator<Item = Transition>,
) -> Option<String> {
    let mut counts: BTreeMap<Transition, f64> = BTreeMap::new();
    for transition in observed_transitions {
        *counts.entry(transition).or_default() += 1.0;
    }
    (0..space.pair_count()).find_map(|pair| {
        let get_count = |transition| counts.get(transition).copied().unwrap_or(0.0);
        let total: f64 =
            list_outcomes(world, pair).map(|(transition, _)| get_count(transition)).sum();
        let gains: Vec<_> = list_outcomes(world, pair)
            .map(|(transition, outcome)| {
                let (count, expected) = (get_count(transition), total * outcome.probability);
                let gain = if count > 0.0 { count * (count / expected).ln() } else { 0.0 };
                (gain, transition, outcome.probability)
            })
            .collect();
        if gains.iter().map(|(gain, ..)| gain).sum::<f64>()
            <= MAX_GAIN_PER_OUTCOME * gains.len() as f64
        {
            return None;
        }
        let (_, transition, probability) =
            gains.into_iter().max_by(|left, right| left.0.total_cmp(&right.0))?;
        Some(format!(
            "The rows contradict `--world`: {} led to {} on {:.0}% of {total} rows, but its \
             probability there is {probability:.2}. Are two labels exchanged?",
            format_pair(space, pair),
            quote_text(&space.states().labels()[transition.next_state]),
            100.0 * get_count(transition) / total
        ))
    })
}
