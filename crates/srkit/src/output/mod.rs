//! Writes results as tables, figures and directories.
//!
//! Every result implements [`Output`]. The front ends hold it as a [`Report`].

mod archive;
mod destination;
pub mod directory;
mod file;
mod kinds;
mod label_columns;
mod lazy_table;
mod listing;
mod matrix;
mod report;
mod result;
mod result_table;
#[cfg(test)]
mod tests;
pub mod text;

pub use archive::{Archive, Array};
pub use destination::Destination;
pub use file::save_figure;
pub use kinds::Kinds;
pub(crate) use kinds::parse_kind;
pub(crate) use label_columns::{create_label_column, push_state_action_columns};
pub use lazy_table::LazyTable;
pub use listing::Listing;
pub use matrix::Matrix;
pub use report::Report;
pub use result::Output;
pub(crate) use result::save_by_path_type;
pub use result_table::ResultTable;
