//! Reads tables and matrices as numeric samples over time.

use std::borrow::Cow;
use std::path::PathBuf;

use srkit_core::features::Samples;
use srkit_core::markov::NamedColumn;
use srkit_core::memory::check_available_memory;
use srkit_core::table::{Categorical, ColumnType, RowLocations};
use srkit_core::{Error, Result, Runner};

use super::options::{FeatureColumns, FeatureData};
use crate::input::{
    Data, Header, InputOptions, RowSelector, SelectedColumns, contains_name, describe_sources,
};

/// A row of numbers for each sample, with its episode, time, reward and context.
#[derive(Default)]
pub struct TimeSeries<'a> {
    /// The samples, in row-major order.
    pub values: Cow<'a, [f64]>,
    /// The names of the source columns. Empty for a matrix.
    pub column_names: Vec<String>,
    pub column_count: usize,
    pub row_locations: RowLocations,
    pub input_paths: Vec<PathBuf>,
    pub source_description: String,
    /// The first row of each file, or of each episode of a matrix.
    pub start_rows: Vec<usize>,
    pub episodes: Vec<NamedColumn<Categorical>>,
    pub times: Option<Vec<f64>>,
    pub rewards: Option<Vec<f64>>,
    pub context: Option<NamedColumn<Categorical>>,
}

impl<'a> TimeSeries<'a> {
    /// Reads the numeric columns `requested_names`. If that is empty, reads every column that has
    /// no other role.
    pub fn read(
        data: FeatureData<'a>,
        requested_names: &[String],
        columns: &FeatureColumns,
        options: &InputOptions,
        runner: &Runner,
    ) -> Result<Self> {
        let sources = match data {
            FeatureData::Episodes(..) if *options != InputOptions::default() => {
                return Err(Error::usage(
                    "options such as `--order` need a table and not a plain matrix",
                ));
            }
            FeatureData::Episodes(values, column_count, episode_lengths) => {
                return Self::from_matrix(values, column_count, &episode_lengths, columns);
            }
            FeatureData::Data(Data::Sequence(_) | Data::Episodes(..)) => {
                return Err(Error::usage(
                    "a sequence of states needs a table of their `--features`",
                ));
            }
            FeatureData::Data(tables) => tables.into_sources(&options.file)?,
        };
        let selector = RowSelector::new(options, &[], &columns.episode)?;
        let (mut names, mut source_names) = (requested_names.to_vec(), Vec::new());
        let headers = sources.tables.map(|source| {
            let label_requests = columns
                .episode
                .iter()
                .chain(&columns.context)
                .map(|name| (name, ColumnType::Labels));
            let time_request = columns.time.iter().map(|name| (name, ColumnType::Time));
            let requests: Vec<_> = label_requests
                .chain(time_request)
                .chain(columns.reward.iter().map(|name| (name, ColumnType::Numbers)))
                .collect();
            let expected_names: Vec<_> = requests
                .iter()
                .map(|request| request.0)
                .chain(&names)
                .map(String::as_str)
                .collect();
            let mut header = Header::read(source?, &expected_names, runner)?;
            for (name, column_type) in requests {
                header.request_column(name, column_type)?;
            }
            names = if names.is_empty() {
                header
                    .list_unrequested_names()
                    .into_iter()
                    .filter(|name| !contains_name(&selector.list_columns(), name))
                    .collect()
            } else {
                names.iter().flat_map(|name| header.expand_matrix_name(name)).collect()
            };
            if names.is_empty() {
                return Err(
                    header.annotate_error(Error::data("no column is left to hold the features"))
                );
            }
            for name in &names {
                header.request_column(name, ColumnType::Numbers)?;
            }
            source_names.push(header.source_name());
            Ok(header)
        });
        let result = selector.read_columns(headers, runner);
        let (selected_columns, file_start_rows) =
            result.map_err(|error| match requested_names {
                [] if !source_names.is_empty() => error.with_hint(
                    "name the features with `--inputs`, a `--position`, or give a table \
                     of `--features`",
                ),
                _ => error,
            })?;
        let series = Self {
            column_names: names,
            input_paths: sources.files,
            source_description: describe_sources(&source_names),
            start_rows: [&[0], &file_start_rows[..]].concat(),
            ..Self::default()
        };
        series.with_columns(selected_columns, columns)
    }

    /// Reorders the columns to match `names`, if they have exactly those names.
    pub fn reorder_columns(&mut self, names: &[String]) {
        let find_column = |name| self.column_names.iter().position(|other| other == name);
        let order: Option<Vec<usize>> = names.iter().map(find_column).collect();
        if let Some(order) = order
            && order.len() == self.column_count
        {
            self.values = self
                .values
                .chunks(self.column_count)
                .flat_map(|row| order.iter().map(|&column| row[column]))
                .collect();
            self.column_names = names.into();
        }
    }

    fn from_matrix(
        values: &'a [f64],
        column_count: usize,
        episode_lengths: &[usize],
        columns: &FeatureColumns,
    ) -> Result<Self> {
        if *columns != FeatureColumns::default() {
            return Err(Error::usage(
                "options that name columns, such as `--time`, need a table and not a plain matrix",
            ));
        }
        if values.is_empty() || episode_lengths.iter().sum::<usize>() * column_count != values.len()
        {
            return Err(Error::data("the matrix is empty, or its rows differ in length"));
        }
        let start_rows = episode_lengths
            .iter()
            .filter(|&&length| length > 0)
            .scan(0, |row, length| Some(std::mem::replace(row, *row + length)));
        Ok(Self {
            values: values.into(),
            column_count,
            start_rows: start_rows.collect(),
            source_description: "a matrix".into(),
            ..Self::default()
        })
    }

    /// Moves the data out of `selected_columns`, in the order in which `read` requests the columns.
    fn with_columns(
        mut self,
        mut selected_columns: SelectedColumns,
        columns: &FeatureColumns,
    ) -> Result<Self> {
        self.episodes = columns.episode.iter().map(|_| selected_columns.take_labels()).collect();
        if columns.context.is_some() {
            self.context = Some(selected_columns.take_labels());
        }
        if columns.time.is_some() {
            self.times = Some(selected_columns.take_numbers()?.values);
        }
        if columns.reward.is_some() {
            self.rewards = Some(selected_columns.take_numbers()?.values);
        }
        self.column_count = self.column_names.len();
        check_available_memory(
            8.0 * (selected_columns.row_count * self.column_count) as f64,
            || format!("the columns of {}", self.source_description),
        )?;
        let mut values = vec![0.0; selected_columns.row_count * self.column_count];
        for column_index in 0..self.column_count {
            let output_column = values[column_index..].iter_mut().step_by(self.column_count);
            for (output, value) in output_column.zip(selected_columns.take_numbers()?.values) {
                *output = value;
            }
        }
        Ok(Self { values: values.into(), row_locations: selected_columns.row_locations, ..self })
    }
}

/// Returns each sample's φ·φ, or NaN for a missing sample.
pub fn compute_squared_norms(
    samples: Samples,
    row_locations: &RowLocations,
    runner: &Runner,
) -> Result<Vec<f64>> {
    let squared_norms = runner.run(
        "Reading",
        2.0 * (samples.row_count() * samples.feature_count()) as f64,
        |context| Ok(samples.compute_squared_norms(context)),
    )?;
    match squared_norms.iter().position(|&squared_norm| squared_norm > 1e200) {
        Some(row) => Err(Error::data("the features are infinite, or over 1e100")
            .with_location(row_locations.format_row_location(row))),
        None => Ok(squared_norms),
    }
}
