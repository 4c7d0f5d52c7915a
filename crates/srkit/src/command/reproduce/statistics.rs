//! Summaries of runs, which the papers share.

use srkit_core::Result;
use srkit_core::table::{Column, Label, Table};

/// Builds a table from `rows`. A column is numeric if all its values are floats.
pub fn build_table<const WIDTH: usize>(
    names: [&str; WIDTH],
    rows: &[[Label; WIDTH]],
) -> Result<Table> {
    let mut table = Table::default();
    for (index, name) in names.into_iter().enumerate() {
        let values = rows.iter().map(|row| &row[index]);
        let column = if values.clone().all(|value| matches!(value, Label::Float(_))) {
            Column::from_numbers(values.map(Label::to_f64))
        } else {
            Column::from_labels(values.cloned().map(Some))
        };
        table.push(name, column)?;
    }
    Ok(table)
}

/// Returns the mean of `values` and its standard error.
pub fn compute_mean_and_error(values: impl Iterator<Item = f64> + Clone) -> [f64; 2] {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    [mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count / (count - 1.0)).sqrt()]
}
