//! Reading every column of a table.

use std::path::PathBuf;

use srkit_core::message::format_quoted_list;
use srkit_core::table::{ColumnType, Table};
use srkit_core::{Error, Result, Runner};
use srkit_files::ReadOptions;

use super::Data;
use super::data::describe_sources;
use super::header::{Header, contains_name};
use super::rows::find_file_starts;

/// The named columns of some tables, concatenated.
pub(crate) struct ConcatenatedTable {
    pub table: Table,
    /// The first row of each table but the first.
    pub file_starts: Vec<usize>,
    /// The name of the tables in messages.
    pub source: String,
    pub files: Vec<PathBuf>,
}

impl Data {
    /// Reads each named column as the kind that `get_kind` returns. `expected` names distinguish
    /// the header from a title.
    ///
    /// # Errors
    ///
    /// Fails if a table cannot be read, or if only some tables have a column that is used.
    pub(crate) fn read_all_columns(
        self,
        expected: &[String],
        get_kind: &dyn Fn(&str) -> ColumnType,
        options: &ReadOptions,
        runner: &Runner,
    ) -> Result<ConcatenatedTable> {
        let expected_names: Vec<&str> = expected.iter().map(String::as_str).collect();
        let sources = self.into_sources(options)?;
        let (mut names, mut tables) = (Vec::new(), Vec::new());
        for source in sources.tables {
            let mut header = Header::read(source?, &expected_names, runner)?;
            for (index, name) in
                header.names().to_vec().iter().enumerate().filter(|(_, name)| !name.is_empty())
            {
                header.request_column_by_index(index, get_kind(name));
            }
            names.push(header.source_name());
            tables.push(header.into_table(runner)?);
        }
        let column_names: Vec<_> = tables.iter().map(Table::names).collect();
        let all_column_names = column_names.concat();
        for (name, present_names) in names.iter().zip(&column_names) {
            let is_absent = |column: &&String| {
                !contains_name(present_names, column) && contains_name(&all_column_names, column)
            };
            let absent_names: Vec<_> = expected.iter().filter(is_absent).collect();
            if !absent_names.is_empty() {
                return Err(Error::data(format!(
                    "the other files have {}, but this one does not",
                    format_quoted_list(&absent_names)
                ))
                .with_location(name));
            }
        }
        let file_starts = find_file_starts(tables.iter().map(Table::row_count));
        Ok(ConcatenatedTable {
            table: Table::concatenate(tables),
            file_starts,
            source: describe_sources(&names),
            files: sources.files,
        })
    }
}
