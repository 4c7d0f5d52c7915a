//! The provenance of a model's input.

use std::path::{Path, PathBuf};

use srkit_core::Result;
use srkit_core::table::{Column, Table};

/// The sources of a model, apart from the table that it is bound to.
#[derive(Clone, Debug, Default)]
pub(crate) struct InputRecord {
    /// The name of the table of trials in messages.
    pub source: String,
    /// How the other inputs were interpreted, for the summary.
    pub notes: Vec<String>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// The table as it was read, if the model's own was filtered, sorted or converted.
    pub original_rows: Option<OriginalRows>,
}

/// A table as it was read.
#[derive(Clone, Debug)]
pub(crate) struct OriginalRows {
    pub table: Table,
    /// The index in `table` of each row of the model's table.
    pub row_indices: Vec<usize>,
}

impl InputRecord {
    /// Returns the record of a fit in format 1, whose `source` is the path of its file as it was
    /// typed.
    pub fn from_source_name(source: String) -> Self {
        // That path was relative to the working directory, which was usually the parent of the
        // fit's directory.
        let files = [Some(Path::new("..").join(&source)), std::path::absolute(&source).ok()]
            .into_iter()
            .flatten()
            .collect();
        Self { source, files, ..Self::default() }
    }

    /// Returns the record with its relative paths resolved against `directory`.
    pub fn with_resolved_files(&self, directory: &Path) -> Self {
        let files =
            self.files.iter().filter_map(|path| directory.join(path).canonicalize().ok()).collect();
        Self { files, ..self.clone() }
    }

    /// Returns the files' paths relative to `directory`, so that they neither reveal nor depend on
    /// its absolute path.
    pub fn list_relative_files(&self, directory: &Path) -> Vec<PathBuf> {
        let Ok(directory) = directory.canonicalize() else { return Vec::new() };
        self.files.iter().filter_map(|path| pathdiff::diff_paths(path, &directory)).collect()
    }

    /// Maps `table`, which is the model's table with columns appended and perhaps one replaced, to
    /// the original rows.
    ///
    /// A row that was filtered out has missing values in the new columns, but 0 in the last if none
    /// was replaced.
    pub fn restore_rows(&self, table: Table, replaced_name: Option<&str>) -> Result<Table> {
        let Some(OriginalRows { table: original_table, row_indices }) = &self.original_rows else {
            return Ok(table);
        };
        let mut model_rows = vec![usize::MAX; original_table.row_count()];
        for (model_row, &row) in row_indices.iter().enumerate() {
            model_rows[row] = model_row;
        }
        let mut restored_table = original_table.clone();
        for (index, (name, column)) in table.columns().iter().enumerate() {
            let select_column_rows = || column.select_rows(&model_rows);
            if replaced_name.is_none() && index + 1 == table.columns().len() {
                let scored_column = select_column_rows();
                restored_table.push(
                    name,
                    Column::from_labels(
                        (0..scored_column.row_count())
                            .map(|row| scored_column.get(row).or(Some(0.into()))),
                    ),
                )?;
            } else if index >= original_table.columns().len()
                || Some(name.as_str()) == replaced_name
            {
                restored_table.set(name, select_column_rows())?;
            }
        }
        Ok(restored_table)
    }
}
