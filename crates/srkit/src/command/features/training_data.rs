//! Converts observed states or a time series to steps and rewards.

use std::path::PathBuf;

use srkit_core::features::{SampleTimes, Steps};
use srkit_core::markov::{NamedColumn, States};
use srkit_core::message::{format_count, format_quoted_list};
use srkit_core::table::{Categorical, MISSING, RowLocations};
use srkit_core::{Error, Result, Runner};

use super::options::{FeatureColumns, FeatureData, FeatureLearning};
use super::time_series::TimeSeries;
use crate::input::{ColumnNames, FeatureTable, TableSource};

/// The rewards that the weights are learned from.
pub struct ObservedRewards {
    pub contexts: Option<States>,
    /// For each context, the sample index and the value of each reward.
    pub by_context: Vec<Vec<(u32, f64)>>,
    /// The number of rows without a reward.
    pub missing_count: usize,
}

impl ObservedRewards {
    /// Groups `rewards` by `context`. `get_sample_index` returns `None` for a missing sample.
    fn new(
        rewards: &[f64],
        context: Option<&NamedColumn<Categorical>>,
        get_sample_index: impl Fn(usize) -> Option<u32>,
        row_locations: &RowLocations,
    ) -> Result<Self> {
        let mut rewards_by_context =
            vec![Vec::new(); context.map_or(1, |context| context.values.levels().len())];
        for (row, &reward) in rewards.iter().enumerate().filter(|(_, reward)| !reward.is_nan()) {
            let Some(sample_index) = get_sample_index(row) else { continue };
            match context.map_or((0, ""), |context| (context.values.codes()[row], &context.name)) {
                (MISSING, name) => {
                    return Err(Error::data(
                        "the cell is missing, and every reward needs its context",
                    )
                    .with_location(row_locations.format_cell_location(row, name)));
                }
                (code, _) => rewards_by_context[code as usize].push((sample_index, reward)),
            }
        }
        if rewards_by_context.iter().all(Vec::is_empty) {
            return Err(Error::data("every `--reward` is missing"));
        }
        Ok(Self {
            contexts: context
                .map(|context| States::new(context.values.levels().clone()))
                .transpose()?,
            by_context: rewards_by_context,
            missing_count: rewards.iter().filter(|reward| reward.is_nan()).count(),
        })
    }
}

/// The transitions and rewards that successor features are learned from.
pub struct TrainingData {
    pub steps: Steps,
    pub rewards: Option<ObservedRewards>,
    pub input_paths: Vec<PathBuf>,
    /// What was read, and how it was interpreted.
    pub summary: String,
}

impl TrainingData {
    /// Reads observed states from `data`, and the table of their features from `source`.
    pub fn from_states(
        data: FeatureData,
        source: TableSource,
        options: &FeatureLearning,
        gamma: f64,
        runner: &Runner,
    ) -> Result<(Self, FeatureTable)> {
        let FeatureData::Data(data) = data else {
            return Err(Error::usage("`--features` describe states, and this data is a matrix"));
        };
        let FeatureColumns { state, from, to, episode, reward, context, .. } =
            options.columns.clone();
        let column_names = ColumnNames {
            state,
            from,
            to,
            episode,
            reward,
            by: context.into_iter().collect(),
            action: None,
        };
        let (mut observations, mut input_summary) =
            data.read_observations(&column_names, &[], &options.input, runner)?;
        input_summary.files.extend(source.path().map(Into::into));
        let state_column_name =
            observations.state_columns().first().map(|column| column.name.clone());
        let source =
            TableSource::Table(source.open_with(&options.input.file.for_secondary_input())?);
        let table = FeatureTable::read(source, state_column_name.as_deref(), runner)?;
        let (rewards, context) = (observations.reward.take(), observations.by.pop());
        let entered_states = observations
            .state_columns()
            .last()
            .map(|column| column.values.clone().into_positions(&table.states));
        let get_sample_index = |row: usize| {
            entered_states
                .as_ref()
                .map(|entered_states| entered_states[row])
                .filter(|&state| state != MISSING)
        };
        let is_terminal = table
            .states
            .create_mask(&options.terminal)
            .map_err(|error| error.with_location("`--terminal`"))?;
        let row_locations = observations.row_locations.clone();
        let experience = observations
            .encode(&table.states, None, &is_terminal)
            .map_err(|error| error.with_hint("every state needs a row in `--features`"))?;
        input_summary.counts = experience.counts;
        let training_data = Self {
            steps: Steps::from_sequence(&experience.sequences[0], gamma, &is_terminal),
            rewards: rewards
                .map(|rewards| {
                    ObservedRewards::new(
                        &rewards,
                        context.as_ref(),
                        get_sample_index,
                        &row_locations,
                    )
                })
                .transpose()?,
            summary: input_summary.to_string(),
            input_paths: input_summary.files,
        };
        Ok((training_data, table))
    }

    /// Splits `series` into steps. A sample is missing if its entry in `squared_norms` is NaN.
    pub fn from_time_series(
        series: &TimeSeries,
        squared_norms: &[f64],
        options: &FeatureLearning,
        gamma: f64,
    ) -> Result<Self> {
        let row_locations = &series.row_locations;
        let is_missing = |row: usize| squared_norms[row].is_nan();
        let mut starts_episode = vec![false; squared_norms.len()];
        for &row in &series.start_rows {
            starts_episode[row] = true;
        }
        for NamedColumn { name, values: column } in &series.episodes {
            let mut previous_code = MISSING;
            for (row, &code) in column.codes().iter().enumerate() {
                // A missing sample may also lack its episode, and then does not end one.
                if code == MISSING && is_missing(row) {
                    continue;
                }
                if code == MISSING {
                    return Err(Error::data(
                        "the cell is missing, and every row needs a value for `--episode`",
                    )
                    .with_location(row_locations.format_cell_location(row, name)));
                }
                starts_episode[row] |= std::mem::replace(&mut previous_code, code) != code;
            }
        }
        let sample_times = series.times.as_deref().map(|times| SampleTimes {
            times,
            tau: options.tau,
            max_interval: options.gap,
        });
        let steps = Steps::from_rows(
            squared_norms.len(),
            is_missing,
            |row| starts_episode[row],
            (gamma, sample_times),
            row_locations,
        )?;
        let get_sample_index = |row: usize| (!is_missing(row)).then_some(row as u32);
        let rewards = series.rewards.as_ref().map(|rewards| {
            ObservedRewards::new(rewards, series.context.as_ref(), get_sample_index, row_locations)
        });

        let mut summary = format!(
            "Read {} in {} from {}",
            format_count(steps.list.len(), "step"),
            format_count(steps.count_sequences(), "sequence"),
            series.source_description
        );
        if !series.column_names.is_empty() {
            summary += &format!(" (columns {})", format_quoted_list(&series.column_names));
        }
        if steps.missing_count > 0 {
            summary +=
                &format!("; {} left out", format_count(steps.missing_count, "missing sample"));
        }
        if steps.gap_count > 0 {
            summary += &format!("; {} not crossed", format_count(steps.gap_count, "long gap"));
        }
        Ok(Self {
            steps,
            rewards: rewards.transpose()?,
            input_paths: series.input_paths.clone(),
            summary,
        })
    }
}
