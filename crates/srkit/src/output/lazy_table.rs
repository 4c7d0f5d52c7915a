//! Long-format tables whose rows are generated on demand.

use std::ops::Range;

use srkit_core::Result;
use srkit_core::markov::States;
use srkit_core::memory::check_available_memory;
use srkit_core::message::format_count;
use srkit_core::table::{Categorical, Column, Table};

use super::matrix::Matrix;

/// A table that stores a rule for each column, and generates any range of rows from the rules.
pub struct LazyTable {
    row_count: usize,
    columns: Vec<(String, LazyColumn)>,
}

enum LazyColumn {
    /// Each of `values` fills `run_length` consecutive rows, and the sequence repeats.
    Repeated { values: Column, run_length: usize },
    /// Every `stride`th value, starting at `offset`, of each of the equally sized `matrices`.
    Strided { matrices: Vec<Matrix>, offset: usize, stride: usize },
}

impl LazyTable {
    /// Creates a table of `row_count` rows and no columns.
    pub fn new(row_count: usize) -> Self {
        Self { row_count, columns: Vec::new() }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Whether a column is called `name`.
    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|(column_name, _)| column_name == name)
    }

    /// Appends a column that cycles through `values`, each for `run_length` consecutive rows.
    pub fn with_repeated_column(
        mut self,
        name: impl Into<String>,
        run_length: usize,
        values: Column,
    ) -> Self {
        self.columns.push((name.into(), LazyColumn::Repeated { values, run_length }));
        self
    }

    /// Appends a column that cycles through the `states` at `state_indices`, each for `run_length`
    /// consecutive rows.
    pub fn with_states(
        self,
        name: &str,
        run_length: usize,
        states: &States,
        state_indices: impl IntoIterator<Item = usize>,
    ) -> Self {
        let codes = state_indices.into_iter().map(|index| index as u32).collect();
        let labels = Categorical::from_levels(states.labels().clone(), codes);
        self.with_repeated_column(name, run_length, Column::Labels(labels))
    }

    /// Appends a column that cycles through all `states`, each for `run_length` consecutive rows.
    pub fn with_all_states(self, name: &str, run_length: usize, states: &States) -> Self {
        self.with_states(name, run_length, states, 0..states.len())
    }

    /// Appends a column of all the values of the equally sized `matrices`, in order.
    pub fn with_values(self, name: &str, matrices: Vec<Matrix>) -> Self {
        self.with_matrix_column(name, matrices, 0, 1)
    }

    /// Appends column `column_index` of the `matrices`, which each have `column_count` columns.
    pub fn with_matrix_column(
        mut self,
        name: impl Into<String>,
        matrices: Vec<Matrix>,
        column_index: usize,
        column_count: usize,
    ) -> Self {
        let column = LazyColumn::Strided { matrices, offset: column_index, stride: column_count };
        self.columns.push((name.into(), column));
        self
    }

    /// Appends the columns of `right`, which must have the same number of rows.
    pub fn hstack(mut self, right: Self) -> Self {
        self.columns.extend(right.columns);
        self
    }

    /// Generates all rows.
    ///
    /// # Errors
    ///
    /// Fails if the table would not fit in memory, or if two columns have the same name.
    pub fn collect(&self) -> Result<Table> {
        // A data frame will copy the table, and expand label codes to labels.
        let byte_count = 16.0 * self.row_count as f64 * self.columns.len() as f64;
        check_available_memory(byte_count, || {
            format!("a table of {}", format_count(self.row_count, "row"))
        })
        .map_err(|error| error.with_hint("save it to a file, which takes little memory"))?;
        self.read_rows(0..self.row_count)
    }

    /// Generates the rows in `row_range`.
    ///
    /// # Errors
    ///
    /// Fails if two columns have the same name.
    pub fn read_rows(&self, row_range: Range<usize>) -> Result<Table> {
        let mut table = Table::default();
        for (name, column) in &self.columns {
            table.push(name, column.read_rows(&row_range))?;
        }
        Ok(table)
    }
}

impl LazyColumn {
    fn read_rows(&self, row_range: &Range<usize>) -> Column {
        match self {
            Self::Repeated { values: Column::Numbers(numbers), run_length } => {
                Column::Numbers(read_repeated_values(numbers, *run_length, row_range))
            }
            Self::Repeated { values: Column::Labels(labels), run_length } => {
                let codes = read_repeated_values(labels.codes(), *run_length, row_range);
                Column::Labels(Categorical::from_levels(labels.levels().clone(), codes))
            }
            Self::Strided { matrices, offset, stride } => {
                Column::Numbers(read_strided_values(matrices, *offset, *stride, row_range))
            }
        }
    }
}

/// Returns `row_range` of the sequence that cycles through `items`, each repeated `run_length`
/// times.
fn read_repeated_values<T: Copy>(
    items: &[T],
    run_length: usize,
    row_range: &Range<usize>,
) -> Vec<T> {
    let mut values = Vec::with_capacity(row_range.len());
    let mut item_index = row_range.start / run_length % items.len().max(1);
    let mut repeat_count = run_length - row_range.start % run_length;
    while values.len() < row_range.len() {
        let remaining_count = row_range.len() - values.len();
        values.extend(std::iter::repeat_n(items[item_index], repeat_count.min(remaining_count)));
        item_index = if item_index + 1 == items.len() { 0 } else { item_index + 1 };
        repeat_count = run_length;
    }
    values
}

/// Returns `row_range` of column `offset` of the vertically stacked `matrices` of `stride` columns.
fn read_strided_values(
    matrices: &[Matrix],
    offset: usize,
    stride: usize,
    row_range: &Range<usize>,
) -> Vec<f64> {
    let rows_per_matrix = (matrices[0].len() / stride).max(1);
    let overlapping_matrices = matrices
        .iter()
        .enumerate()
        .take(row_range.end.div_ceil(rows_per_matrix))
        .skip(row_range.start / rows_per_matrix);
    let mut values = Vec::with_capacity(row_range.len());
    for (matrix_index, matrix) in overlapping_matrices {
        let row_offset = matrix_index * rows_per_matrix;
        let start_row = row_range.start.saturating_sub(row_offset);
        let end_row = rows_per_matrix.min(row_range.end - row_offset);
        let block = &matrix[start_row * stride..end_row * stride];
        values.extend(block.chunks_exact(stride).map(|row| row[offset]));
    }
    values
}

impl From<Table> for LazyTable {
    fn from(table: Table) -> Self {
        let mut lazy_table = Self::new(table.row_count());
        for (name, values) in table.into_parts().0 {
            lazy_table = lazy_table.with_repeated_column(name, 1, values);
        }
        lazy_table
    }
}
