//! Tables that give the features of states.

use srkit_core::markov::States;
use srkit_core::memory::Buffer;
use srkit_core::message::format_count;
use srkit_core::table::{Column, ColumnType, Label, RowLocations, find_columns_by_name};
use srkit_core::{Error, Result, Runner};

use super::TableSource;
use super::header::Header;

/// The feature vectors of a set of states.
pub(crate) struct FeatureTable {
    pub states: States,
    pub names: States,
    /// The feature values, row-major with one row for each state.
    pub values: Buffer,
}

impl FeatureTable {
    /// Reads a table whose states are in the column `key`, or `state`, or else the first column if
    /// that is text. A text column is one-hot encoded.
    pub fn read(source: TableSource, key: Option<&str>, runner: &Runner) -> Result<Self> {
        let mut header = Header::read(source.open()?, &[key.unwrap_or("state")], runner)?;
        let (source, names) = (header.source_name(), header.names().to_vec());
        let find_key_column = |names: &[String]| {
            key.into_iter().chain(["state"]).flat_map(|key| find_columns_by_name(names, key)).next()
        };
        let key_index = find_key_column(&names);
        for index in 0..names.len() {
            header.request_column_by_index(
                index,
                if key_index == Some(index) { ColumnType::Labels } else { ColumnType::Any },
            );
        }
        let (mut columns, row_locations) = header.into_table(runner)?.into_parts();
        // An unnamed numeric column is a row index, and not a feature.
        columns.retain(|(name, column)| !name.is_empty() || has_text(column));
        let names: Vec<_> = columns.iter().map(|(name, _)| name.clone()).collect();
        if names.len() < 2 {
            return Err(Error::data(
                "a table of features needs a column of states, and one for each feature",
            )
            .with_location(source));
        }
        let default_index = has_text(&columns[0].1).then_some(0);
        let Some(state_index) = find_key_column(&names).or(default_index) else {
            return Err(Error::data(
                "no column is known to hold the states, and the first could be a feature",
            )
            .with_hint("call theirs state, or as the data does")
            .with_location(source));
        };
        let (key, states) = columns.remove(state_index);
        let states = States::new(collect_complete_labels(&states, &key, &row_locations)?)
            .map_err(|error| error.with_location(&source))?;

        let (mut names, mut entries) = (Vec::new(), Vec::new());
        for (name, column) in columns {
            collect_complete_labels(&column, &name, &row_locations)?;
            let is_mixed = matches!(&column, Column::Labels(categorical) if categorical.levels().iter().any(|level| level.to_f64().is_some()));
            match column {
                Column::Labels(categorical) if !is_mixed => {
                    names.extend(
                        categorical
                            .levels()
                            .iter()
                            .map(|level| Label::from(format!("{name}={level}"))),
                    );
                    let first_feature = names.len() - categorical.levels().len();
                    for (row, &code) in categorical.codes().iter().enumerate() {
                        entries.push((row, first_feature + code as usize, 1.0));
                    }
                }
                column => {
                    let values = column.into_numbers(&name, &row_locations)?;
                    for (row, value) in values.into_iter().enumerate() {
                        entries.push((row, names.len(), value));
                    }
                    names.push(name.into());
                }
            }
        }
        let describe_allocation = || {
            format!(
                "{} of {}",
                format_count(names.len(), "feature"),
                format_count(states.len(), "state")
            )
        };
        let mut values = Buffer::zeros(&[states.len(), names.len()], describe_allocation)?;
        for (row, column, value) in entries {
            values[row * names.len() + column] = value;
        }
        Ok(Self {
            states,
            names: States::new(names)
                .map_err(|_| Error::data("two features have one name").with_location(source))?,
            values,
        })
    }
}

fn has_text(column: &Column) -> bool {
    matches!(column, Column::Labels(categorical) if categorical.levels().iter().any(Label::is_text))
}

/// Returns the labels in `column`, or an error that locates the first missing one.
fn collect_complete_labels(
    column: &Column,
    name: &str,
    row_locations: &RowLocations,
) -> Result<Vec<Label>> {
    let get_label = |row| {
        column.get(row).ok_or_else(|| {
            Error::data("the cell is missing")
                .with_location(row_locations.format_cell_location(row, name))
        })
    };
    (0..column.row_count()).map(get_label).collect()
}
