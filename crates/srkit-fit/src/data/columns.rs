//! Looking up the columns of a table, and inferring their types.

use srkit_core::markov::NamedColumn;
use srkit_core::message::quote_text;
use srkit_core::table::{Categorical, Column, Label, Table, find_column};
use srkit_core::{Error, Result};

use super::options::TrialOptions;

/// Joins a subject's labels in the `--subject` columns into one name.
pub(crate) fn format_subject_name(labels: &[Label]) -> String {
    labels.iter().map(Label::to_string).collect::<Vec<_>>().join(", ")
}

/// Finds the column called `name`. An error names the command's `option`, such as `subject`.
pub(crate) fn find_option_column<'a>(
    table: &'a Table,
    option: &str,
    name: &str,
) -> Result<&'a (String, Column)> {
    let index = find_column(&table.names(), name)
        .map_err(|error| error.with_location(format!("`--{option}`")))?;
    Ok(&table.columns()[index])
}

/// Copies a named column, with its values as labels.
pub(crate) fn to_label_column((name, column): &(String, Column)) -> NamedColumn<Categorical> {
    NamedColumn { name: name.clone(), values: column.clone().into_labels() }
}

/// Returns the column name in a `--group` entry of the form `C(name)`.
pub(crate) fn parse_category_call(covariate: &str) -> Option<&str> {
    covariate.strip_prefix("C(")?.strip_suffix(')')
}

/// Whether a column of `table` is categorical. Fails if it is numeric apart from a few text values.
pub(crate) fn is_categorical(
    (name, column): &(String, Column),
    table: &Table,
    options: &TrialOptions,
) -> Result<bool> {
    if options.get_declared_levels(name).is_some() {
        return Ok(true);
    }
    let Column::Labels(categorical_column) = column else { return Ok(false) };
    let levels = categorical_column.levels();
    let is_number = |label: &Label| label.to_f64().is_some_and(f64::is_finite);
    let Some((row, non_number)) = categorical_column.find_invalid_row(is_number) else {
        return Ok(levels.iter().any(Label::is_text));
    };
    let number_count = levels.iter().filter(|level| is_number(level)).count();
    let is_number_or_placeholder = |label: &Label| {
        label.to_f64().is_some() || !label.to_string().contains(char::is_alphanumeric)
    };
    let has_only_placeholders = number_count > 1 && levels.iter().all(is_number_or_placeholder);
    let is_mostly_numeric = number_count > 2 * (levels.len() - number_count);
    if has_only_placeholders || is_mostly_numeric {
        let message =
            format!("{} is not a number, as most of the column is", quote_text(non_number));
        return Err(Error::data(message)
            .with_hint("leave a missing cell empty, or use C() for categories")
            .with_location(table.row_locations.format_cell_location(row, name)));
    }
    Ok(true)
}

/// Whether every value of `column` is true or false.
pub(crate) fn is_boolean(column: &Column) -> bool {
    let Column::Labels(categorical_column) = column else { return false };
    let levels = categorical_column.levels();
    !levels.is_empty() && levels.iter().all(|level| matches!(level, Label::Bool(_)))
}
