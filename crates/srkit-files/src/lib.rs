//! Reading and writing files as [`Table`](srkit_core::table::Table)s and arrays, with one module
//! for each format.

mod arrays;
mod batches;
mod encoding;
mod graphml;
mod infer;
mod input;
mod limits;
mod missing;
mod ndarray;
pub mod npz;
mod options;
mod output;
mod parquet;
mod paths;
mod records;
mod sparse;
mod table_builder;
mod table_format;
mod text;
mod text_writer;
mod workbook;

pub use batches::Batches;
pub use graphml::parse_graphml;
pub use infer::find_similar_labels;
pub use input::{Input, open};
pub use missing::is_missing_by_default;
pub use ndarray::{ArrayData, NdArray, read_arrays};
pub use options::ReadOptions;
pub use output::OutputFile;
pub use paths::{format_path, get_extension};
pub use sparse::read_sparse_matrix;
pub use table_format::TableFormat;
pub use text::TextFile;
