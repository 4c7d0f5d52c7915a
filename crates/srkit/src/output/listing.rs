//! A result that is a single table in memory.

use std::path::PathBuf;

use srkit_core::table::Table;
use srkit_core::{Result, Runner};

use super::result::Output;
use super::result_table::ResultTable;

/// A table with a one-line summary.
#[derive(Clone, Debug)]
pub struct Listing {
    /// The table.
    pub table: Table,
    pub(crate) summary: String,
    pub(crate) inputs: Vec<PathBuf>,
}

impl Output for Listing {
    fn summary(&self) -> String {
        self.summary.clone()
    }

    fn input_paths(&self) -> &[PathBuf] {
        &self.inputs
    }

    fn build_table(&self, _kind: &str, _runner: &Runner) -> Result<ResultTable<'_>> {
        Ok((&self.table).into())
    }
}
