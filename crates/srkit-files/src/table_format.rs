//! The formats in which tables are written.

use std::io::Write;

use srkit_core::{Result, TaskContext};

use crate::{Batches, parquet, text_writer};

/// The file format of an output table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    /// Comma-separated text.
    Csv,
    /// Tab-separated text.
    Tsv,
    /// Apache Parquet.
    Parquet,
}

impl TableFormat {
    /// Returns the format with the lower-case `extension`.
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension {
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }

    /// Writes `batches` to `sink` in this format.
    ///
    /// # Errors
    ///
    /// Fails if building a batch or writing fails, or on cancellation.
    pub fn write(
        self,
        sink: impl Write + Send,
        batches: &dyn Batches,
        context: &TaskContext,
    ) -> Result<()> {
        context.add_total_work(batches.batch_count());
        match self {
            Self::Csv => text_writer::write_delimited_text(sink, b',', batches, context),
            Self::Tsv => text_writer::write_delimited_text(sink, b'\t', batches, context),
            Self::Parquet => parquet::write_parquet(sink, batches, context),
        }
    }
}
