//! The observations that `learn` reads.

use std::path::PathBuf;

use srkit_core::markov::{NamedColumn, ObservationCounts, Observations, StateColumns};
use srkit_core::message::{format_count, format_quoted_list};
use srkit_core::table::{Categorical, ColumnType, Source};
use srkit_core::{Error, Result, Runner};
use srkit_files::ReadOptions;

use super::header::Header;
use super::options::InputOptions;
use super::rows::RowSelector;
use super::summary::InputSummary;
use crate::ColumnNames;

/// The default names of a column of visits.
pub(super) const STATE_COLUMNS: [&str; 2] = ["state", "node"];
/// Parts of the names of columns that usually separate sequences.
const GROUPING_WORDS: [&str; 11] = [
    "sub",
    "participant",
    "animal",
    "episode",
    "block",
    "run",
    "session",
    "day",
    "bout",
    "condition",
    "id",
];

/// Observed states.
pub enum Data {
    /// Tables in files, each of which starts a new episode. `-` is standard input.
    Files(Vec<PathBuf>),
    /// A table in memory.
    Table(Box<dyn Source>),
    /// One state after another. A missing one breaks the sequence.
    Sequence(Categorical),
    /// Episodes end to end, and the length of each.
    Episodes(Categorical, Vec<usize>),
}

/// The tables of some [`Data`], which are opened one at a time.
pub(crate) struct TableSources<'a> {
    pub tables: Box<dyn Iterator<Item = Result<Box<dyn Source>>> + 'a>,
    pub files: Vec<PathBuf>,
}

/// Returns the name that messages use for the tables called `names`.
pub(crate) fn describe_sources(names: &[String]) -> String {
    if let [name] = names { name.clone() } else { format_count(names.len(), "file") }
}

impl Data {
    /// Returns an iterator that opens each table with `options`.
    ///
    /// # Errors
    ///
    /// Fails if the data is a plain sequence, or an empty list of files.
    pub(crate) fn into_sources(self, options: &ReadOptions) -> Result<TableSources<'_>> {
        match self {
            Self::Table(source) => Ok(TableSources {
                tables: Box::new([options.apply_to(source)].into_iter()),
                files: Vec::new(),
            }),
            Self::Files(files) if files.is_empty() => Err(Error::usage("no file was given")),
            Self::Files(files) => {
                let tables =
                    files.clone().into_iter().map(|path| Ok(options.open(&path)?.into_source()));
                Ok(TableSources { tables: Box::new(tables), files })
            }
            Self::Sequence(_) | Self::Episodes(..) => {
                Err(Error::usage("this needs a table with named columns, not a plain sequence"))
            }
        }
    }

    /// Reads the columns that `names` selects. Rows are sorted and checked within each group of the
    /// columns called `group_names`.
    pub(crate) fn read_observations(
        self,
        names: &ColumnNames,
        group_names: &[String],
        options: &InputOptions,
        runner: &Runner,
    ) -> Result<(Observations, InputSummary)> {
        let (states, lengths) = match self {
            Self::Sequence(states) => (states, None),
            Self::Episodes(states, lengths) => (states, Some(lengths)),
            tables => {
                let selector = RowSelector::new(options, group_names, &names.episode)?;
                return names.read_observations(
                    tables.into_sources(&options.file)?,
                    &selector,
                    runner,
                );
            }
        };
        if *names != ColumnNames::default() || *options != InputOptions::default() {
            return Err(Error::usage(
                "options that name columns, such as `--by`, need a table and not a plain sequence",
            ));
        }
        let row_count = states.codes().len();
        let mut observations = Observations::new(StateColumns::Visits(NamedColumn {
            name: String::new(),
            values: states,
        }));
        if let Some(lengths) = lengths {
            if lengths.iter().sum::<usize>() != row_count {
                return Err(Error::data(
                    "the episodes' lengths do not add up to the number of states given",
                ));
            }
            observations.part_indices =
                assign_part_indices(&super::rows::find_file_starts(lengths), row_count);
        }
        Ok((observations, InputSummary::default()))
    }
}

/// Returns the part index of each of `row_count` rows, given the first row of each part after the
/// first. Returns `None` if there is only one part.
pub(super) fn assign_part_indices(start_rows: &[usize], row_count: usize) -> Option<Vec<u32>> {
    if start_rows.is_empty() {
        return None;
    }
    let mut part_indices = Vec::with_capacity(row_count);
    for (part_index, &end) in (0..).zip(start_rows.iter().chain([&row_count])) {
        part_indices.resize(end, part_index);
    }
    Some(part_indices)
}

impl ColumnNames {
    fn read_observations(
        &self,
        sources: TableSources,
        selector: &RowSelector,
        runner: &Runner,
    ) -> Result<(Observations, InputSummary)> {
        if self.state.is_some() && (self.from.is_some() || self.to.is_some()) {
            return Err(Error::usage("give `--state`, or `--from` and `--to`, not both"));
        }
        let (mut source_names, mut first_column_count) = (Vec::new(), None);
        let headers = sources.tables.map(|source| {
            let header = self.request_columns(source?, selector, runner)?;
            source_names.push(header.source_name());
            if *first_column_count.get_or_insert(header.count_requests()) != header.count_requests()
            {
                let location = format!("{} and {}", source_names[0], header.source_name());
                return Err(Error::data(
                    "one lists visits and the other transitions; they must be alike",
                )
                .with_location(location));
            }
            Ok(header)
        });
        let (mut columns, file_starts) = selector.read_columns(headers, runner)?;
        let observations = Observations {
            episode: self.episode.iter().map(|_| columns.take_labels()).collect(),
            by: self.by.iter().map(|_| columns.take_labels()).collect(),
            action: self.action.as_ref().map(|_| columns.take_labels()),
            reward: self
                .reward
                .as_ref()
                .map(|_| columns.take_numbers())
                .transpose()?
                .map(|column| column.values),
            states: if columns.count_remaining() == 1 {
                StateColumns::Visits(columns.take_labels())
            } else {
                StateColumns::Transitions(columns.take_labels(), columns.take_labels())
            },
            part_indices: assign_part_indices(&file_starts, columns.row_count),
            row_locations: columns.row_locations,
        };
        let summary = InputSummary {
            files: sources.files,
            source: describe_sources(&source_names),
            state_columns: observations
                .state_columns()
                .iter()
                .map(|column| column.name.clone())
                .collect(),
            blank_row_count: observations.row_locations.blank_row_count,
            filtered_row_count: observations.row_locations.filtered_row_count,
            counts: ObservationCounts::default(),
        };
        Ok((observations, summary))
    }

    /// Requests the columns in the order in which [`Self::read_observations`] takes them.
    fn request_columns(
        &self,
        source: Box<dyn Source>,
        selector: &RowSelector,
        runner: &Runner,
    ) -> Result<Header> {
        let endpoint_names =
            [self.from.as_deref().unwrap_or("from"), self.to.as_deref().unwrap_or("to")];
        let label_names = self.episode.iter().chain(&self.by).chain(&self.action);
        let mut expected: Vec<&str> =
            label_names.clone().chain(&self.reward).map(String::as_str).collect();
        expected.extend(self.state.as_deref().map_or(endpoint_names.to_vec(), |state| vec![state]));

        let mut header = Header::read(source, &expected, runner)?;
        for name in label_names {
            header.request_column(name, ColumnType::Labels)?;
        }
        if let Some(name) = &self.reward {
            header.request_column(name, ColumnType::Numbers)?;
        }
        if let Some(state) = &self.state {
            header.request_column(state, ColumnType::Labels)?;
        } else if self.from.is_some()
            || self.to.is_some()
            || endpoint_names.iter().any(|name| header.has_column(name))
        {
            for name in endpoint_names {
                header.request_column(name, ColumnType::Labels)?;
            }
        } else {
            let state = find_state_column(header.list_unrequested_names(), selector)
                .map_err(|error| header.annotate_error(error))?;
            header.request_column(&state, ColumnType::Labels)?;
        }
        Ok(header)
    }
}

/// Returns the only one of `candidates` that can hold the states.
///
/// If there is a grouping column such as `subject`, even `state` must be named explicitly, since
/// the user may need `--by` too.
fn find_state_column(mut candidates: Vec<String>, selector: &RowSelector) -> Result<String> {
    let is_state = |name: &&String| STATE_COLUMNS.contains(&name.to_lowercase().as_str());
    let is_grouping = |name: &String| {
        let name = name.to_lowercase();
        GROUPING_WORDS.iter().any(|word| name.starts_with(word) || name.ends_with(word))
    };
    let all_names = format_quoted_list(&candidates);
    if candidates.len() > 1 {
        candidates.retain(|name| is_state(&name) || !selector.uses_column(name));
    }
    let state_names: Vec<_> = candidates.iter().filter(is_state).collect();
    match (&candidates[..], &state_names[..]) {
        ([name], _) => Ok(name.clone()),
        (_, &[name]) if !candidates.iter().any(is_grouping) => Ok(name.clone()),
        _ if all_names.is_empty() => Err(Error::data("no column is left to hold the states")),
        _ => Err(Error::usage(format!("the states could be in any of the columns {all_names}"))
            .with_hint("name one with `--state`, or two with `--from` and `--to`")),
    }
}
