//! Finding a column by its name.

use crate::message::{alternatives, quote_text};
use crate::{Error, Result};

/// Returns the indices of the `names` that equal `name`, or if none does, of those that equal it
/// ignoring letter case and outer spaces.
pub fn find_columns_by_name(names: &[String], name: &str) -> Vec<usize> {
    let exact_matches: Vec<_> = (0..names.len()).filter(|&index| names[index] == name).collect();
    if !exact_matches.is_empty() {
        return exact_matches;
    }
    let folded_name = name.trim().to_lowercase();
    (0..names.len()).filter(|&index| names[index].trim().to_lowercase() == folded_name).collect()
}

/// Returns the index of the column called `name`.
///
/// # Errors
///
/// Fails if several columns match, or, suggesting the closest name, if none does.
pub fn find_column(names: &[String], name: &str) -> Result<usize> {
    match find_columns_by_name(names, name)[..] {
        [index] => Ok(index),
        [] => {
            let non_empty_names: Vec<_> = names.iter().filter(|name| !name.is_empty()).collect();
            Err(Error::data(format!("there is no column {}", quote_text(name)))
                .with_hint(alternatives(name, "columns", &non_empty_names)))
        }
        _ => Err(Error::data(format!("several columns are called {}", quote_text(name)))),
    }
}
