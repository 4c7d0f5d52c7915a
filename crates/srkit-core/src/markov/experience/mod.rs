//! Observed sequences, validated and encoded for the learning kernels.

mod groups;
mod sequence;

pub use groups::split_groups;
pub use sequence::EncodedSequence;

use super::{NamedColumn, States};
use crate::table::{Categorical, Label, MISSING, RowLocations};
use crate::{Error, Result};
use sequence::SequenceBuilder;

/// The columns of a table that hold states.
#[derive(Debug)]
pub enum StateColumns {
    /// Each row is a visit to one state.
    Visits(NamedColumn<Categorical>),
    /// Each row is a transition, from the first column's state to the second's.
    Transitions(NamedColumn<Categorical>, NamedColumn<Categorical>),
}

/// The input columns for learning, all of one length.
#[derive(Debug)]
pub struct Observations {
    /// The states.
    pub states: StateColumns,
    /// The sequence breaks where any of these changes.
    pub episode: Vec<NamedColumn<Categorical>>,
    /// For rows from several parts, such as files, the part index of each. Each part starts a new
    /// episode.
    pub part_indices: Option<Vec<u32>>,
    /// Rows that agree in all of these form a group, which is learned separately.
    pub by: Vec<NamedColumn<Categorical>>,
    /// The action taken in the row's state, or in its `from`.
    pub action: Option<NamedColumn<Categorical>>,
    /// The reward received in the row's state, or in its `to`.
    pub reward: Option<Vec<f64>>,
    /// The location of each row in the input.
    pub row_locations: RowLocations,
}

/// The numbers of used and omitted observations.
#[derive(Clone, Copy, Debug, Default)]
pub struct ObservationCounts {
    /// Steps from one state to the next.
    pub transition_count: usize,
    /// Unbroken runs of transitions.
    pub sequence_count: usize,
    /// Rows that broke a sequence because their state is missing.
    pub missing_state_count: usize,
    /// Transitions that were omitted because their action is missing.
    pub missing_action_count: usize,
    /// Rows that did not update the reward estimate because their reward is missing.
    pub missing_reward_count: usize,
}

/// Encoded observations, the input of the learning kernels.
#[derive(Debug)]
pub struct Experience {
    /// Each group's labels, in natural order. Without groups there is one, with no labels.
    pub groups: Vec<Vec<Label>>,
    /// Each group's sequence.
    pub sequences: Vec<EncodedSequence>,
    /// The numbers of used and omitted observations.
    pub counts: ObservationCounts,
}

impl Observations {
    /// Creates observations that have only `state_columns`.
    pub fn new(state_columns: StateColumns) -> Self {
        Self {
            states: state_columns,
            episode: Vec::new(),
            part_indices: None,
            by: Vec::new(),
            action: None,
            reward: None,
            row_locations: RowLocations::default(),
        }
    }

    /// Returns the one or two columns of states.
    pub fn state_columns(&self) -> Vec<&NamedColumn<Categorical>> {
        match &self.states {
            StateColumns::Visits(states) => vec![states],
            StateColumns::Transitions(from, to) => vec![from, to],
        }
    }

    /// Returns the distinct states of the state columns, in natural order.
    pub fn list_observed_states(&self) -> States {
        States::union(self.state_columns().into_iter().map(|column| column.values.levels()))
    }

    /// Encodes the rows as one sequence for each group.
    ///
    /// A sequence breaks at a change of episode, at a missing state, after a state flagged in
    /// `is_terminal`, and where a transition does not start from the target of the previous one.
    /// `actions` must contain every observed action.
    ///
    /// # Errors
    ///
    /// Fails on a state that is not in `states`, or a missing value in a `by` or `episode` column.
    pub fn encode(
        self,
        states: &States,
        actions: Option<&States>,
        is_terminal: &[bool],
    ) -> Result<Experience> {
        self.validate(states)?;
        let (from, to) = match self.states {
            StateColumns::Visits(visits) => (None, visits.values.into_positions(states)),
            StateColumns::Transitions(from, to) => {
                (Some(from.values.into_positions(states)), to.values.into_positions(states))
            }
        };
        let episodes: Vec<_> = self
            .episode
            .iter()
            .map(|column| column.values.codes())
            .chain(self.part_indices.as_deref())
            .collect();
        let has_only_states = episodes.is_empty()
            && self.by.is_empty()
            && self.action.is_none()
            && self.reward.is_none();
        if has_only_states && from.is_none() && !is_terminal.contains(&true) {
            let missing_state_count = to.iter().map(|&state| usize::from(state == MISSING)).sum();
            let counts = ObservationCounts { missing_state_count, ..ObservationCounts::default() };
            return Ok(Experience::new(
                vec![Vec::new()],
                vec![EncodedSequence { visits: to, rewards: Vec::new() }],
                counts,
            ));
        }

        let (groups, group_indices) = split_groups(&self.by);
        let action_indices =
            self.action.zip(actions).map(|(column, actions)| column.values.into_positions(actions));
        let mut builders: Vec<_> = groups
            .iter()
            .map(|_| SequenceBuilder::new(is_terminal, action_indices.is_some()))
            .collect();
        let mut last_rows = vec![0; groups.len()];
        let mut counts = ObservationCounts::default();
        for (row, &state) in to.iter().enumerate() {
            let group = group_indices.as_ref().map_or(0, |indices| indices[row] as usize);
            let source_state = from.as_ref().map(|from| from[row]);
            let is_state_missing = state == MISSING || source_state == Some(MISSING);
            counts.missing_state_count += usize::from(is_state_missing);
            let Some(builder) = builders.get_mut(group) else { continue };
            let last_row = std::mem::replace(&mut last_rows[group], row);
            if is_state_missing || episodes.iter().any(|episode| episode[row] != episode[last_row])
            {
                builder.end_run();
            }
            let action =
                action_indices.as_ref().map_or(MISSING, |action_indices| action_indices[row]);
            match source_state {
                _ if is_state_missing => continue,
                None => builder.add_visit(state, action),
                Some(source_state) => builder.add_transition(source_state, action, state),
            }
            match self.reward.as_ref().map(|rewards| rewards[row]) {
                Some(reward) if reward.is_nan() => counts.missing_reward_count += 1,
                Some(reward) => builder.add_reward(state, reward),
                None => {}
            }
        }
        counts.missing_action_count =
            builders.iter().map(SequenceBuilder::missing_action_count).sum();
        let sequences = builders
            .into_iter()
            .map(|builder| builder.into_sequence(actions.map_or(1, States::len)))
            .collect();
        Ok(Experience::new(groups, sequences, counts))
    }

    fn validate(&self, states: &States) -> Result<()> {
        let columns = self.state_columns();
        for column in &columns {
            if std::sync::Arc::ptr_eq(column.values.levels(), states.labels()) {
                continue;
            }
            if let Some((row, label)) =
                column.values.find_invalid_row(|label| states.find(label).is_some())
            {
                return Err(states
                    .create_unknown_state_error(label)
                    .with_location(self.row_locations.format_cell_location(row, &column.name)));
            }
        }
        let has_states = |row: usize| columns.iter().all(|column| column.values.get(row).is_some());
        for (option, key_columns) in [("by", &self.by), ("episode", &self.episode)] {
            for key_column in key_columns {
                let mut codes = key_column.values.codes().iter().enumerate();
                if let Some((row, _)) =
                    codes.find(|&(row, &code)| code == MISSING && has_states(row))
                {
                    let message = format!(
                        "the cell is missing, and every row needs a value for `--{option}`"
                    );
                    return Err(Error::data(message).with_location(
                        self.row_locations.format_cell_location(row, &key_column.name),
                    ));
                }
            }
        }
        Ok(())
    }
}

impl Experience {
    fn new(
        groups: Vec<Vec<Label>>,
        sequences: Vec<EncodedSequence>,
        mut counts: ObservationCounts,
    ) -> Self {
        for sequence in &sequences {
            let (transition_count, run_count) = sequence.count_transitions_and_runs();
            counts.transition_count += transition_count;
            counts.sequence_count += run_count;
        }
        Self { groups, sequences, counts }
    }
}
