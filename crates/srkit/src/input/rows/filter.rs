//! The conditions of `--filter`.

use std::cmp::Ordering;
use std::str::FromStr;

use srkit_core::markov::States;
use srkit_core::message::{alternatives, quote_text};
use srkit_core::table::{Label, Table, find_column};
use srkit_core::{Error, Result, Runner};

/// Each operator precedes those that are a prefix of it.
const OPERATORS: [&str; 7] = ["!=", "==", "<=", ">=", "=", "<", ">"];

/// A test of one column.
#[derive(Clone, Debug)]
pub struct Condition {
    pub column: String,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    /// The value is one of `values`, or if `is_negated` none of them. A value like `NA` matches a
    /// missing value.
    Membership { values: Vec<String>, is_negated: bool },
    /// The value is a number whose comparison with `threshold` gives `ordering`.
    Comparison { threshold: f64, ordering: Ordering, is_inclusive: bool },
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let create_error = || {
            Error::usage(format!("{} is not a condition", quote_text(text)))
                .with_hint("write one like type=picture, key!=space,enter or block>0")
        };
        let start = text.find(['!', '=', '<', '>']).ok_or_else(create_error)?;
        let operator = OPERATORS
            .into_iter()
            .find(|operator| text[start..].starts_with(operator))
            .ok_or_else(create_error)?;
        let (column, operand) = (text[..start].trim(), text[start + operator.len()..].trim());
        let test = if operator.starts_with(['<', '>']) {
            let threshold = operand.parse().map_err(|_| create_error())?;
            let ordering =
                if operator.starts_with('<') { Ordering::Less } else { Ordering::Greater };
            Test::Comparison { threshold, ordering, is_inclusive: operator.ends_with('=') }
        } else {
            let values = match strip_quotes(operand) {
                Some(value) => vec![value.into()],
                None => operand
                    .split(',')
                    .map(str::trim)
                    .map(|value| strip_quotes(value).unwrap_or(value).into())
                    .collect(),
            };
            Test::Membership { values, is_negated: operator == "!=" }
        };
        Ok(Self { column: strip_quotes(column).unwrap_or(column).into(), test })
    }
}

/// Returns the content of `text`, if it is one quoted string.
fn strip_quotes(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|first_character| "\"'`".contains(*first_character))?;
    text[1..].strip_suffix(quote).filter(|content| !content.contains(quote))
}

impl Condition {
    /// Whether the condition reads its column as numbers, and not as labels.
    pub fn is_comparison(&self) -> bool {
        matches!(self.test, Test::Comparison { .. })
    }

    /// Returns for each row of `table` whether it meets the condition.
    fn evaluate(&self, table: &Table, runner: &Runner) -> Result<Vec<bool>> {
        let (name, column) = table.columns()[find_column(&table.names(), &self.column)?].clone();
        match &self.test {
            Test::Comparison { threshold, ordering, is_inclusive } => {
                let is_met = |number: f64| {
                    number.partial_cmp(threshold) == Some(*ordering)
                        || (*is_inclusive && number == *threshold)
                };
                Ok(column
                    .into_numbers(&name, &table.row_locations)?
                    .into_iter()
                    .map(is_met)
                    .collect())
            }
            Test::Membership { values, is_negated } => {
                let categorical = column.into_labels();
                let levels = States::new(categorical.levels().clone())?;
                let (mut is_level_listed, mut is_missing_listed) =
                    (vec![false; levels.len()], false);
                for value in values {
                    match levels.find(&Label::from(value.as_str())) {
                        Some(index) => is_level_listed[index] = true,
                        None if srkit_files::is_missing_by_default(value) => {
                            is_missing_listed = true
                        }
                        None => {
                            let message = format!(
                                "no row has {} in the column {}",
                                quote_text(value),
                                quote_text(&name)
                            );
                            let error = Error::data(message).with_hint(alternatives(
                                value,
                                "values",
                                levels.labels(),
                            ));
                            if !is_negated {
                                return Err(error);
                            }
                            runner.warn(&error.with_location("`--filter`").to_string());
                        }
                    }
                }
                let is_listed = |code: u32| {
                    is_level_listed.get(code as usize).copied().unwrap_or(is_missing_listed)
                };
                Ok(categorical.codes().iter().map(|&code| is_listed(code) != *is_negated).collect())
            }
        }
    }
}

/// Returns the indices of the rows of `table` that meet all `conditions`.
///
/// # Errors
///
/// Fails if a condition cannot be evaluated, or if no row remains.
pub fn filter_rows(table: &Table, conditions: &[Condition], runner: &Runner) -> Result<Vec<usize>> {
    let mut row_indices: Vec<_> = (0..table.row_count()).collect();
    for condition in conditions {
        let is_met =
            condition.evaluate(table, runner).map_err(|error| error.with_location("`--filter`"))?;
        row_indices.retain(|&row| is_met[row]);
    }
    if row_indices.is_empty() {
        return Err(Error::data("no row meets all the conditions of `--filter`"));
    }
    Ok(row_indices)
}
