//! The interface to files and data frames, from which only the requested columns are read.

use super::{Column, ColumnType, Table};
use crate::{Result, Runner};

/// A request for one column of a [`Source`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnRequest {
    /// The index of the column in the header.
    pub index: usize,
    /// The type to read it as.
    pub column_type: ColumnType,
}

/// A file or a data frame. Only the columns that a job needs are ever converted.
pub trait Source: Send {
    /// Returns the name of the source in messages.
    fn name(&self) -> String;

    /// Returns the names of the columns. The `expected` names distinguish the header from a title
    /// above it.
    ///
    /// # Errors
    ///
    /// Fails if the input cannot be read, or its header is ambiguous.
    fn read_header(&mut self, expected: &[&str], runner: &Runner) -> Result<Vec<String>>;

    /// Whether the input names its columns. If not, [`Source::read_header`] has returned generated
    /// names.
    fn has_header(&self) -> bool {
        true
    }

    /// Reads the columns in the order of `requests`. Call [`Source::read_header`] first.
    ///
    /// # Errors
    ///
    /// Fails if the input is malformed, or a column cannot be converted to its requested type.
    fn read(self: Box<Self>, requests: &[ColumnRequest], runner: &Runner) -> Result<Table>;
}

impl Source for Table {
    fn name(&self) -> String {
        "the table".into()
    }

    fn read_header(&mut self, _: &[&str], _: &Runner) -> Result<Vec<String>> {
        Ok(self.names())
    }

    fn read(self: Box<Self>, requests: &[ColumnRequest], _: &Runner) -> Result<Table> {
        let mut table = Table::default();
        for request in requests {
            let (name, column) = &self.columns[request.index];
            let column = match column {
                Column::Labels(categorical) => {
                    Column::Labels(categorical.clone().map_levels(|level| Some(level.clone())))
                }
                numbers => numbers.clone(),
            };
            table.push(name, column.into_kind(request.column_type, name, &self.row_locations)?)?;
        }
        table.row_locations = self.row_locations;
        Ok(table)
    }
}
