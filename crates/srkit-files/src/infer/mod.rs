//! Inference of a table's structure: its header, trailer, column types and decimal separator.
//! Libraries detect the encoding and the field separator.

mod cells;
mod column_types;
mod header;
mod numbers;
mod separator;
mod single_column;
mod trailer;

pub use cells::{clean_cell, contains_all, find_similar_labels, is_formula, to_column_name};
pub use column_types::{ColumnTyper, find_spellings};
pub use header::{Header, SAMPLE_ROWS, Sample};
pub use numbers::{FirstRowByFormat, parse_number};
pub use separator::{is_decimal_comma_column, is_space_separated};
pub use trailer::find_trailer;
