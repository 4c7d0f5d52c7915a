//! Selects the columns of a table by name.

use srkit_core::message::quote_text;
use srkit_core::table::{
    ColumnRequest, ColumnType, Label, Source, Table, find_column, find_columns_by_name,
};
use srkit_core::{Error, Result, Runner};

use super::columns::SelectedColumns;

/// A source whose header has been read, and the columns requested from it so far.
pub struct Header {
    source: Box<dyn Source>,
    names: Vec<String>,
    requests: Vec<ColumnRequest>,
}

impl Header {
    pub fn read(mut source: Box<dyn Source>, expected: &[&str], runner: &Runner) -> Result<Self> {
        Ok(Self { names: source.read_header(expected, runner)?, source, requests: Vec::new() })
    }

    pub fn source_name(&self) -> String {
        self.source.name()
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether the input names its columns. If not, the names are generated.
    pub fn is_present(&self) -> bool {
        self.source.has_header()
    }

    pub fn count_requests(&self) -> usize {
        self.requests.len()
    }

    pub fn has_column(&self, name: &str) -> bool {
        !find_columns_by_name(&self.names, name).is_empty()
    }

    /// Returns `name`, or `name_0`, `name_1` and so on if a matrix called `name` was read as
    /// several columns.
    pub fn expand_matrix_name(&self, name: &str) -> Vec<String> {
        if self.has_column(name) || !self.has_column(&format!("{name}_0")) {
            return vec![name.into()];
        }
        (0..)
            .map(|column| format!("{name}_{column}"))
            .take_while(|column| self.has_column(column))
            .collect()
    }

    /// Returns the names of the named columns that have not been requested.
    pub fn list_unrequested_names(&self) -> Vec<String> {
        let is_unrequested = |index: &usize| {
            !self.names[*index].is_empty()
                && self.requests.iter().all(|request| request.index != *index)
        };
        (0..self.names.len())
            .filter(is_unrequested)
            .map(|index| self.names[index].clone())
            .collect()
    }

    /// Requests the column called `name`.
    pub fn request_column(&mut self, name: &str, kind: ColumnType) -> Result<()> {
        let index = find_column(&self.names, name).map_err(|error| self.annotate_error(error))?;
        self.request_column_by_index(index, kind);
        Ok(())
    }

    pub fn request_column_by_index(&mut self, index: usize, kind: ColumnType) {
        self.requests.push(ColumnRequest { index, column_type: kind });
    }

    /// Adds the source's name to `error`, and a hint if the first row looks like data.
    pub fn annotate_error(&self, error: Error) -> Error {
        let is_data =
            !self.is_present() || self.names.iter().any(|name| name.parse::<f64>().is_ok());
        if is_data {
            error.with_hint("the first row should be a header that names the columns")
        } else {
            error
        }
        .with_location(self.source.name())
    }

    /// Reads the requested columns, and passes the reader's warnings to `runner`.
    ///
    /// # Errors
    ///
    /// Fails if the source cannot be read, or has no rows.
    pub fn into_table(self, runner: &Runner) -> Result<Table> {
        let name = self.source.name();
        let mut table = self.source.read(&self.requests, runner)?;
        for warning in std::mem::take(&mut table.row_locations.warnings) {
            runner.warn(&warning);
        }
        if table.row_count() == 0 {
            return Err(Error::data("there are no rows below the header").with_location(name));
        }
        Ok(table)
    }

    /// Reads the requested columns, to be taken in the order of the requests.
    pub fn into_columns(self, runner: &Runner) -> Result<SelectedColumns> {
        self.into_table(runner).map(SelectedColumns::from)
    }
}

/// Whether `names` contains `name`, in any letter case.
pub fn contains_name(names: &[String], name: &str) -> bool {
    !find_columns_by_name(names, name).is_empty()
}

/// Warns if two of `labels` are probably two spellings of one label.
pub fn warn_of_similar_labels(labels: &[Label], runner: &Runner) {
    if let Some([first, second]) =
        srkit_files::find_similar_labels(labels).map(|pair| pair.map(quote_text))
    {
        runner.warn(&format!(
            "{first} and {second} differ only in letter case, spaces, punctuation or trailing zeros, and are read as two labels"
        ));
    }
}
