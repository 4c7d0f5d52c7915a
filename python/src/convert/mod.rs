//! Converts labels, arrays, columns and tables between Python and `srkit`.

mod array;
mod column;
mod frame;
mod label;

pub use array::{Vector, copy_array, matrix_to_array, matrix_to_shaped_array, with_slice};
pub use column::{Columns, extract_column, table_to_columns};
pub use frame::Frame;
pub use label::{
    extract_label, extract_optional_label, extract_states, label_to_object, labels_to_list,
};
