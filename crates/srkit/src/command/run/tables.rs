//! The tidy tables of a run.

use std::iter::repeat_n;

use srkit_agents::{Episode, PhaseResult, StepRecord};
use srkit_core::markov::States;
use srkit_core::table::{Column, MISSING, Table};
use srkit_core::{Error, Result};

use super::result::{RunTable, Runs};
use crate::output::{create_label_column, push_state_action_columns};

/// If a state has more actions than this, the table of steps omits the `option` columns.
const MAX_OPTION_COLUMNS: usize = 16;

impl Runs {
    /// Returns the table of `kind`.
    ///
    /// # Errors
    ///
    /// Fails if `kind` is [`RunTable::Steps`] and the steps were not logged.
    pub fn table(&self, kind: RunTable) -> Result<Table> {
        match kind {
            RunTable::Episodes => self.build_episode_table(),
            RunTable::Values => self.build_value_table(),
            RunTable::Successor => self.build_successor_table(),
            RunTable::Steps if self.is_logged => self.build_step_table(),
            RunTable::Steps => Err(Error::usage("the steps are recorded only with `--log`")),
        }
    }

    /// Creates a table of `agent,run,phase`, with `count_rows(outcome)` rows for each outcome.
    fn create_key_table(&self, count_rows: impl Fn(&PhaseResult) -> usize) -> Result<Table> {
        let phase_count = self.phases.len();
        let outcome_indices = self
            .outcomes
            .iter()
            .enumerate()
            .flat_map(|(index, outcome)| repeat_n(index, count_rows(outcome)));
        let agent_indices =
            outcome_indices.clone().map(|index| index / phase_count / self.run_count);
        let run_indices = outcome_indices.clone().map(|index| index / phase_count % self.run_count);
        let phase_indices = outcome_indices.map(|index| index % phase_count);
        let mut table = Table::default();
        table.push("agent", create_label_column(&self.agents[..].into(), agent_indices))?;
        table.push(
            "run",
            create_label_column(States::numbered(1, self.run_count).labels(), run_indices),
        )?;
        table.push("phase", create_label_column(&self.phases[..].into(), phase_indices))?;
        Ok(table)
    }

    /// Returns every episode, with its number within its run.
    fn enumerate_episodes(&self) -> impl Iterator<Item = (usize, &Episode)> {
        self.outcomes
            .chunks(self.phases.len())
            .flat_map(|run| (1..).zip(run.iter().flat_map(|outcome| &outcome.episodes)))
    }

    fn build_episode_table(&self) -> Result<Table> {
        let mut table = self.create_key_table(|outcome| outcome.episodes.len())?;
        let episodes = self.outcomes.iter().flat_map(|outcome| &outcome.episodes);
        let rewards = episodes.clone().map(|episode| episode.reward).collect();
        let end_states = episodes.clone().map(|episode| episode.final_state);
        table.push(
            "episode",
            Column::from_counts(self.enumerate_episodes().map(|(number, _)| number)),
        )?;
        table.push(
            "steps",
            Column::from_counts(episodes.clone().map(|episode| episode.step_count)),
        )?;
        table.push("reward", Column::Numbers(rewards))?;
        table.push("end", create_label_column(self.space.states().labels(), end_states))?;
        table.push(
            "terminated",
            Column::from_counts(episodes.map(|episode| episode.terminated.into())),
        )?;
        Ok(table)
    }

    fn build_value_table(&self) -> Result<Table> {
        let mut table =
            self.create_key_table(|outcome| outcome.values.len() - outcome.masked_pairs.len())?;
        let rows = self.outcomes.iter().flat_map(|outcome| {
            let is_available = |pair: &usize| outcome.masked_pairs.binary_search(pair).is_err();
            (0..self.space.pair_count()).filter(is_available).map(move |pair| (outcome, pair))
        });
        push_state_action_columns(&mut table, &self.space, rows.clone().map(|(_, pair)| pair))?;
        table.push(
            "value",
            Column::Numbers(rows.clone().map(|(outcome, pair)| outcome.values[pair]).collect()),
        )?;
        table.push(
            "probability",
            Column::Numbers(
                rows.map(|(outcome, pair)| outcome.action_probabilities[pair]).collect(),
            ),
        )?;
        Ok(table)
    }

    fn build_successor_table(&self) -> Result<Table> {
        let states = self.space.states();
        let mut row_keys = Vec::new();
        let mut values = Vec::new();
        for (agent_index, phase_index) in self.list_agent_phase_pairs() {
            let means =
                self.average_over_runs(agent_index, phase_index, |outcome| &outcome.successor_rows);
            // The means are empty for an agent without an SR.
            if !means.is_empty() {
                row_keys
                    .extend(self.row_states.iter().map(|&from| (agent_index, phase_index, from)));
                values.extend(means);
            }
        }
        let keys = row_keys.iter().flat_map(|&key| repeat_n(key, states.len()));
        let agent_indices = keys.clone().map(|(agent_index, ..)| agent_index);
        let phase_indices = keys.clone().map(|(_, phase_index, _)| phase_index);
        let to_indices = (0..values.len()).map(|index| index % states.len());
        let mut table = Table::default();
        table.push("agent", create_label_column(&self.agents[..].into(), agent_indices))?;
        table.push("phase", create_label_column(&self.phases[..].into(), phase_indices))?;
        table.push("from", create_label_column(states.labels(), keys.map(|(.., from)| from)))?;
        table.push("to", create_label_column(states.labels(), to_indices))?;
        table.push("successor_value", Column::Numbers(values))?;
        Ok(table)
    }

    fn build_step_table(&self) -> Result<Table> {
        let space = &self.space;
        let mut table = self.create_key_table(|outcome| outcome.step_records.len())?;
        let list_records = || self.outcomes.iter().flat_map(|outcome| &outcome.step_records);
        let build_column = |get_value: fn(&StepRecord) -> f64| {
            Column::Numbers(list_records().map(get_value).collect())
        };
        table.push(
            "episode",
            Column::from_counts(
                self.enumerate_episodes()
                    .flat_map(|(number, episode)| repeat_n(number, episode.step_count)),
            ),
        )?;
        table.push(
            "step",
            Column::from_counts(
                self.enumerate_episodes().flat_map(|(_, episode)| 1..=episode.step_count),
            ),
        )?;
        push_state_action_columns(&mut table, space, list_records().map(|record| record.pair))?;
        table.push(
            "next",
            create_label_column(space.states().labels(), list_records().map(|record| record.next)),
        )?;
        table.push("reward", build_column(|record| record.reward))?;
        table.push("reward_error", build_column(|record| record.errors.reward))?;
        table.push("state_error", build_column(|record| record.errors.state))?;
        let max_action_count = space.max_action_count();
        if max_action_count > MAX_OPTION_COLUMNS {
            return Ok(table);
        }
        for option_index in 0..max_action_count {
            let find_available_pair = |record: &StepRecord| {
                let pairs = (0..).zip(space.get_pairs(space.get_state(record.pair)));
                pairs
                    .filter(|(action_offset, _)| record.masked_actions >> action_offset & 1 == 0)
                    .map(|(_, pair)| pair)
                    .nth(option_index)
            };
            let actions = list_records().map(|record| {
                find_available_pair(record).map_or(MISSING as usize, |pair| space.get_action(pair))
            });
            table.push(
                format!("option{}", option_index + 1),
                create_label_column(space.actions().labels(), actions),
            )?;
        }
        Ok(table)
    }
}
