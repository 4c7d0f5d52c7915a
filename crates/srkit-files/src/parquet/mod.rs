//! Reading and writing Parquet.

mod arrow_schema;
mod error;
mod reader;
mod values;
mod writer;

pub use reader::ParquetFile;
pub use writer::write_parquet;
