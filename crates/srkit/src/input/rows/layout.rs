//! The group and the file of each row of a table.

use srkit_core::table::Table;

/// A table, with the group and the file of each row.
pub struct RowLayout<'a> {
    pub table: &'a Table,
    pub group_count: usize,
    pub group_indices: Option<&'a [u32]>,
    pub file_starts: &'a [usize],
}

impl RowLayout<'_> {
    /// Returns the group of `row`, or `group_count` if its labels are missing.
    pub fn get_group(&self, row: usize) -> usize {
        self.group_indices.map_or(0, |indices| (indices[row] as usize).min(self.group_count))
    }

    pub fn get_file(&self, row: usize) -> usize {
        self.file_starts.partition_point(|&start| start <= row)
    }
}
