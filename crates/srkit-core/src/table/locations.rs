//! The location of a table's rows in the user's files.

use std::sync::Arc;

use crate::message::quote_text;

/// Maps a table's row indices to files and lines, for messages.
#[derive(Clone, Debug, Default)]
pub struct RowLocations {
    /// Runs of consecutive lines: the first row index of each, its file, and that row's line.
    runs: Vec<(usize, Arc<str>, usize)>,
    /// If rows were filtered or sorted, the index at which each was read.
    input_indices: Option<Arc<[usize]>>,
    /// The number of blank rows that were skipped.
    pub blank_row_count: usize,
    /// The number of rows that a filter removed.
    pub filtered_row_count: usize,
    /// What the reader skipped or guessed.
    pub warnings: Vec<String>,
}

impl RowLocations {
    /// Records that `row` is on `line` of `file`. Later rows are on consecutive lines until the
    /// next run.
    pub fn start_run(&mut self, row: usize, file: &Arc<str>, line: usize) {
        self.runs.push((row, file.clone(), line));
    }

    /// Appends the locations of `other`, a table whose rows start at `row_offset` in this one.
    pub fn append(&mut self, row_offset: usize, other: Self) {
        self.runs
            .extend(other.runs.into_iter().map(|(row, file, line)| (row_offset + row, file, line)));
        self.blank_row_count += other.blank_row_count;
        self.warnings.extend(other.warnings);
    }

    /// Returns the locations of the rows at `row_indices`.
    #[must_use]
    pub fn select_rows(&self, row_indices: &[usize]) -> Self {
        let input_indices = row_indices.iter().map(|&row| self.get_input_index(row)).collect();
        Self { input_indices: Some(input_indices), ..self.clone() }
    }

    /// Formats the location of `row`. Without a file, rows count from 1.
    pub fn format_row_location(&self, row: usize) -> String {
        let row = self.get_input_index(row);
        match self.runs.iter().rfind(|(first_row, ..)| *first_row <= row) {
            Some((first_row, file, line)) => format!("{file}, row {}", line + row - first_row),
            None => format!("row {}", row + 1),
        }
    }

    /// Formats the location of a cell.
    pub fn format_cell_location(&self, row: usize, column: &str) -> String {
        format!("{}, column {}", self.format_row_location(row), quote_text(column))
    }

    fn get_input_index(&self, row: usize) -> usize {
        self.input_indices.as_ref().map_or(row, |indices| indices[row])
    }
}
