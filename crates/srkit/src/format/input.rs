//! The stored form of an [`InputRecord`], which is the key `input` of `fit.json`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use srkit_core::table::{Column, Table};
use srkit_core::{Error, Result};

use super::model_spec::StoredTable;
use crate::input::{InputRecord, OriginalRows};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredInput {
    notes: Vec<String>,
    files: Vec<String>,
    original_rows: Option<StoredOriginalRows>,
    /// The original spelling of each column that has one, under a name that is that column's index.
    spellings: StoredTable,
}

#[derive(Serialize, Deserialize)]
struct StoredOriginalRows {
    table: StoredTable,
    row_indices: Vec<usize>,
}

impl StoredInput {
    /// Stores `record`, with `files` replacing its paths. `model_table` is the table that the model
    /// was bound to.
    pub fn new(record: &InputRecord, files: &[PathBuf], model_table: &Table) -> Self {
        let table = record.original_rows.as_ref().map_or(model_table, |rows| &rows.table);
        let mut spellings = Table::default();
        for index in 0..table.columns().len() {
            if let Some(spelling) = table.get_spelling(index) {
                // This cannot fail: names are distinct, and all columns have the same length.
                let _ = spellings.push(index.to_string(), Column::Labels(spelling.clone()));
            }
        }
        Self {
            notes: record.notes.clone(),
            files: files.iter().map(|path| path.to_string_lossy().into()).collect(),
            original_rows: record.original_rows.as_ref().map(|rows| StoredOriginalRows {
                table: (&rows.table).into(),
                row_indices: rows.row_indices.clone(),
            }),
            spellings: (&spellings).into(),
        }
    }

    /// Returns the record, and sets the spellings on its original table, or else on `model_table`.
    pub fn restore(self, source: String, model_table: &mut Table) -> Result<InputRecord> {
        let mut original_rows = None;
        if let Some(StoredOriginalRows { table, row_indices }) = self.original_rows {
            let table = Table::try_from(table)?;
            let is_consistent = table.names() == model_table.names()
                && row_indices.len() == model_table.row_count()
                && row_indices.iter().all(|&row| row < table.row_count());
            is_consistent.ok_or_else(|| Error::data("its original rows do not match its table"))?;
            original_rows = Some(OriginalRows { table, row_indices });
        }
        let table = original_rows.as_mut().map_or(model_table, |rows| &mut rows.table);
        for (index, spelling) in Table::try_from(self.spellings)?.into_parts().0 {
            table.set_spelling(index.parse().unwrap_or(usize::MAX), spelling.into_labels())?;
        }
        Ok(InputRecord {
            source,
            notes: self.notes,
            files: self.files.into_iter().map(Into::into).collect(),
            original_rows,
        })
    }
}
