//! A column of input with its name.

/// A column with its name, for messages.
#[derive(Clone, Debug)]
pub struct NamedColumn<Values> {
    /// The name of the column.
    pub name: String,
    /// The value in each row.
    pub values: Values,
}
