//! In-memory tables: the common form of input files, data frames and results.

mod categorical;
mod column;
mod label;
mod locations;
mod lookup;
mod source;
pub(crate) mod states;
mod stored;
pub mod temporal;

pub use categorical::{Categorical, Encoder, MISSING};
pub use column::{Column, ColumnType};
pub use label::Label;
pub use locations::RowLocations;
pub use lookup::{find_column, find_columns_by_name};
pub use source::{ColumnRequest, Source};

use crate::message::quote_text;
use crate::{Error, Result};

/// Named columns of one length.
#[derive(Clone, Debug, Default)]
pub struct Table {
    columns: Vec<(String, Column)>,
    /// For each column, the original text of its cells, if formatting its values would not restore
    /// that.
    spellings: Vec<Option<Categorical>>,
    /// The location of each row in the input.
    pub row_locations: RowLocations,
}

impl Table {
    /// Appends `column` on the right.
    ///
    /// # Errors
    ///
    /// Fails if its row count differs from the table's.
    pub fn push(&mut self, name: impl Into<String>, column: Column) -> Result<()> {
        let name = name.into();
        if !self.columns.is_empty() && column.row_count() != self.row_count() {
            let (name, first_name) = (quote_text(name), quote_text(&self.columns[0].0));
            return Err(Error::data(format!(
                "column {name} has {} rows, but {first_name} has {}",
                column.row_count(),
                self.row_count()
            )));
        }
        self.columns.push((name, column));
        self.spellings.push(None);
        Ok(())
    }

    /// Sets the text that is written for the column at `column_index`, such as `2.50` for the
    /// number 2.5.
    ///
    /// # Errors
    ///
    /// Fails if there is no such column, or if `spelling` has another row count.
    pub fn set_spelling(&mut self, column_index: usize, spelling: Categorical) -> Result<()> {
        if column_index >= self.columns.len() || spelling.codes().len() != self.row_count() {
            return Err(Error::data("the spelling of a column does not match the table's shape"));
        }
        self.spellings[column_index] = Some(spelling);
        Ok(())
    }

    /// Returns what [`Table::set_spelling`] set for the column at `column_index`.
    pub fn get_spelling(&self, column_index: usize) -> Option<&Categorical> {
        self.spellings.get(column_index)?.as_ref()
    }

    /// Replaces the column called exactly `name`, or else appends `column` on the right.
    ///
    /// # Errors
    ///
    /// Fails if its row count differs from the table's.
    pub fn set(&mut self, name: &str, column: Column) -> Result<()> {
        self.push(name, column)?;
        if let Some(existing_index) = self.columns[..self.columns.len() - 1]
            .iter()
            .position(|(existing_name, _)| existing_name == name)
        {
            self.columns.swap_remove(existing_index);
            self.spellings.swap_remove(existing_index);
        }
        Ok(())
    }

    /// Concatenates the rows of `parts`. Columns match by name, and have missing values for a part
    /// without them.
    pub fn concatenate(mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let mut names = Vec::new();
        for name in parts.iter().flat_map(Self::names) {
            if find_columns_by_name(&names, &name).is_empty() {
                names.push(name);
            }
        }
        let mut concatenated_table = Self::default();
        for name in names {
            let indices: Vec<_> = parts
                .iter()
                .map(|part| find_columns_by_name(&part.names(), &name).first().copied())
                .collect();
            let get_column = |(part, index): (&Self, &Option<usize>)| match index {
                Some(index) => part.columns[*index].1.clone(),
                None => Column::Numbers(vec![f64::NAN; part.row_count()]),
            };
            let columns: Vec<_> = parts.iter().zip(&indices).map(get_column).collect();
            let spellings: Vec<_> = parts
                .iter()
                .zip(&indices)
                .map(|(part, &index)| part.get_spelling(index?))
                .collect();
            let has_spelling = spellings.iter().any(Option::is_some);
            concatenated_table
                .spellings
                .push(has_spelling.then(|| concatenate_spellings(&columns, &spellings)));
            concatenated_table.columns.push((name, Column::concatenate(columns)));
        }
        let mut row_count = 0;
        for part in parts {
            let part_row_count = part.row_count();
            concatenated_table.row_locations.append(row_count, part.row_locations);
            row_count += part_row_count;
        }
        concatenated_table
    }

    /// Returns the rows at `row_indices`, which must all be in range.
    #[must_use]
    pub fn select_rows(&self, row_indices: &[usize]) -> Self {
        let select_spelling =
            |spelling: &Option<Categorical>| Some(spelling.as_ref()?.select_rows(row_indices));
        Self {
            columns: self
                .columns
                .iter()
                .map(|(name, column)| (name.clone(), column.select_rows(row_indices)))
                .collect(),
            spellings: self.spellings.iter().map(select_spelling).collect(),
            row_locations: self.row_locations.select_rows(row_indices),
        }
    }

    /// Removes the columns from `column_index` on, and returns them.
    #[must_use]
    pub fn split_off(&mut self, column_index: usize) -> Self {
        let (columns, spellings) =
            (self.columns.split_off(column_index), self.spellings.split_off(column_index));
        Self { columns, spellings, row_locations: self.row_locations.clone() }
    }

    /// Returns the number of rows.
    pub fn row_count(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.row_count())
    }

    /// Returns the columns with their names, from left to right.
    pub fn columns(&self) -> &[(String, Column)] {
        &self.columns
    }

    /// Returns the names of the columns.
    pub fn names(&self) -> Vec<String> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Returns the first column called exactly `name`.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns
            .iter()
            .find(|(existing_name, _)| existing_name == name)
            .map(|(_, column)| column)
    }

    /// Returns the rows in `row_range`, with the levels unchanged.
    pub fn slice(&self, row_range: std::ops::Range<usize>) -> Self {
        let slice_codes = |categorical: &Categorical| {
            Categorical::from_levels(
                categorical.levels().clone(),
                categorical.codes()[row_range.clone()].to_vec(),
            )
        };
        let slice_column = |column: &Column| match column {
            Column::Labels(categorical) => Column::Labels(slice_codes(categorical)),
            Column::Numbers(numbers) => Column::Numbers(numbers[row_range.clone()].to_vec()),
        };
        Self {
            columns: self
                .columns
                .iter()
                .map(|(name, column)| (name.clone(), slice_column(column)))
                .collect(),
            spellings: self
                .spellings
                .iter()
                .map(|spelling| spelling.as_ref().map(slice_codes))
                .collect(),
            row_locations: RowLocations::default(),
        }
    }

    /// Returns the named columns and the row locations.
    pub fn into_parts(self) -> (Vec<(String, Column)>, RowLocations) {
        (self.columns, self.row_locations)
    }
}

/// Concatenates the `spellings` of `columns`. A column without one contributes its formatted
/// values.
fn concatenate_spellings(columns: &[Column], spellings: &[Option<&Categorical>]) -> Categorical {
    let convert_to_text = |(column, spelling): (&Column, &Option<&Categorical>)| {
        let categorical = spelling.cloned().unwrap_or_else(|| column.clone().into_labels());
        categorical.map_levels(|level| Some(level.to_string().into()))
    };
    Categorical::concatenate(columns.iter().zip(spellings).map(convert_to_text).collect())
}
