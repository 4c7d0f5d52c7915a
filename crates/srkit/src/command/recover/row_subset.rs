//! Grouping and reading the rows of a recovery's tables, for its figures.

use srkit_core::table::{Label, Table};

/// Some rows of a table.
#[derive(Clone)]
pub(super) struct RowSubset<'a> {
    table: &'a Table,
    row_indices: Vec<usize>,
}

impl<'a> RowSubset<'a> {
    /// Returns all rows of `table`.
    pub fn from_table(table: &'a Table) -> Self {
        Self { table, row_indices: (0..table.row_count()).collect() }
    }

    fn iter_labels(&self, column_name: &str) -> impl Iterator<Item = Option<Label>> {
        let column = self.table.column(column_name);
        self.row_indices.iter().map(move |&row| column?.get(row))
    }

    /// Returns the values of a column, with NaN for each missing one.
    pub fn read_numbers(&self, column_name: &str) -> Vec<f64> {
        let labels = self.iter_labels(column_name);
        labels.map(|label| label.and_then(|label| label.to_f64()).unwrap_or(f64::NAN)).collect()
    }

    /// Returns the first row's value of a column, unless the column or the value is missing.
    pub fn get_first_label(&self, column_name: &str) -> Option<Label> {
        self.iter_labels(column_name).next().flatten()
    }

    /// Groups the rows by the values of a column, in order of first occurrence. If the table has no
    /// such column, there is one group.
    pub fn group_by_column(&self, column_name: &str) -> Vec<Self> {
        let mut groups: Vec<(Option<Label>, Self)> = Vec::new();
        for (label, &row) in self.iter_labels(column_name).zip(&self.row_indices) {
            match groups.iter_mut().rfind(|(key, _)| *key == label) {
                Some((_, group)) => group.row_indices.push(row),
                None => groups.push((label, Self { table: self.table, row_indices: vec![row] })),
            }
        }
        groups.into_iter().map(|(_, group)| group).collect()
    }
}
