//! The columns that were read from a table.

use srkit_core::Result;
use srkit_core::markov::NamedColumn;
use srkit_core::table::{Categorical, Column, RowLocations, Table};

/// The columns that were read, to be taken in the order in which they were requested.
#[derive(Default)]
pub struct SelectedColumns {
    columns: Vec<(String, Column)>,
    pub row_count: usize,
    pub row_locations: RowLocations,
}

impl From<Table> for SelectedColumns {
    fn from(table: Table) -> Self {
        let row_count = table.row_count();
        let (mut columns, row_locations) = table.into_parts();
        columns.reverse();
        Self { columns, row_count, row_locations }
    }
}

impl SelectedColumns {
    /// Concatenates tables with the same columns, under the names of the first.
    pub fn concatenate(mut parts: Vec<Self>) -> Self {
        let mut concatenation = Self::default();
        for index in (0..parts.first().map_or(0, |first_part| first_part.columns.len())).rev() {
            let name = parts[0].columns[index].0.clone();
            let columns = parts
                .iter_mut()
                .filter_map(|part| part.columns.pop())
                .map(|(_, column)| column)
                .collect();
            concatenation.columns.insert(0, (name, Column::concatenate(columns)));
        }
        for part in parts {
            concatenation.row_locations.append(concatenation.row_count, part.row_locations);
            concatenation.row_count += part.row_count;
        }
        concatenation
    }

    /// Returns the rows at `row_indices`.
    pub fn select_rows(&self, row_indices: &[usize]) -> Self {
        let columns = self
            .columns
            .iter()
            .map(|(name, column)| (name.clone(), column.select_rows(row_indices)))
            .collect();
        let mut row_locations = self.row_locations.select_rows(row_indices);
        row_locations.filtered_row_count = self.row_count - row_indices.len();
        Self { columns, row_count: row_indices.len(), row_locations }
    }

    /// Returns the number of columns that have not been taken.
    pub fn count_remaining(&self) -> usize {
        self.columns.len()
    }

    pub fn take_labels(&mut self) -> NamedColumn<Categorical> {
        let (name, column) = self.take_column();
        NamedColumn { name, values: column.into_labels() }
    }

    pub fn take_numbers(&mut self) -> Result<NamedColumn<Vec<f64>>> {
        let (name, column) = self.take_column();
        Ok(NamedColumn { values: column.into_numbers(&name, &self.row_locations)?, name })
    }

    pub fn take_column(&mut self) -> (String, Column) {
        self.columns.pop().expect("no more columns are taken than were requested")
    }
}
