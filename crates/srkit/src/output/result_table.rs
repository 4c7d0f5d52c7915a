//! A table of a result, which can be written in batches of rows.

use std::borrow::Cow;
use std::ops::Range;

use srkit_core::Result;
use srkit_core::table::Table;
use srkit_files::Batches;

use super::lazy_table::LazyTable;

/// The number of rows that are formatted together.
const BATCH_ROW_COUNT: usize = 1 << 16;

/// A table that is either in memory or generated on demand. It converts from a [`Table`], a
/// reference to one, or a [`LazyTable`].
pub struct ResultTable<'a> {
    row_count: usize,
    source: RowSource<'a>,
}

enum RowSource<'a> {
    Materialized(Cow<'a, Table>),
    Lazy(LazyTable),
    Callback(Box<dyn Fn(Range<usize>) -> Result<Table> + Sync + 'a>),
}

impl<'a> ResultTable<'a> {
    /// Creates a table of `row_count` rows, of which `read_rows` generates any range.
    pub fn from_fn(
        row_count: usize,
        read_rows: impl Fn(Range<usize>) -> Result<Table> + Sync + 'a,
    ) -> Self {
        Self { row_count, source: RowSource::Callback(Box::new(read_rows)) }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Returns all rows.
    ///
    /// # Errors
    ///
    /// Fails if the table would not fit in memory.
    pub fn collect(self) -> Result<Table> {
        match self.source {
            RowSource::Materialized(table) => Ok(table.into_owned()),
            RowSource::Lazy(table) => table.collect(),
            RowSource::Callback(read_rows) => read_rows(0..self.row_count),
        }
    }

    /// Returns at most `max_row_count` rows, starting at index `start_row`.
    pub(super) fn read_rows(&self, start_row: usize, max_row_count: usize) -> Result<Table> {
        let row_range = start_row..self.row_count.min(start_row + max_row_count);
        match &self.source {
            RowSource::Materialized(table) => Ok(table.slice(row_range)),
            RowSource::Lazy(table) => table.read_rows(row_range),
            RowSource::Callback(read_rows) => read_rows(row_range),
        }
    }
}

impl From<Table> for ResultTable<'_> {
    fn from(table: Table) -> Self {
        Self { row_count: table.row_count(), source: RowSource::Materialized(Cow::Owned(table)) }
    }
}

impl<'a> From<&'a Table> for ResultTable<'a> {
    fn from(table: &'a Table) -> Self {
        Self { row_count: table.row_count(), source: RowSource::Materialized(Cow::Borrowed(table)) }
    }
}

impl From<LazyTable> for ResultTable<'_> {
    fn from(table: LazyTable) -> Self {
        Self { row_count: table.row_count(), source: RowSource::Lazy(table) }
    }
}

impl Batches for ResultTable<'_> {
    fn batch_count(&self) -> usize {
        self.row_count.div_ceil(BATCH_ROW_COUNT).max(1)
    }

    fn build_batch(&self, index: usize) -> Result<Table> {
        self.read_rows(index * BATCH_ROW_COUNT, BATCH_ROW_COUNT)
    }
}
