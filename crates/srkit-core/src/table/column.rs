//! A column of labels or numbers, and conversions between the two.

use super::temporal::TemporalLevels;
use super::{Categorical, Label, RowLocations};
use crate::message::quote_text;
use crate::{Error, Result};

/// The type that a column is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    /// [`Column::Labels`], with levels that are distinct, all used, and in natural order.
    Labels,
    /// [`Column::Numbers`].
    Numbers,
    /// [`Column::Numbers`], with dates and times as the seconds since the earliest.
    Time,
    /// [`Column::Numbers`], with NaN for a cell that is not a number.
    Counter,
    /// The source's own type. In a text file, a column of numbers has numeric labels.
    Any,
    /// Like [`ColumnType::Any`], for a column that only passes through. No content causes an error,
    /// and a source may omit it.
    Unused,
}

/// The values of one column.
#[derive(Clone, Debug)]
pub enum Column {
    /// Categorical values, with each distinct label stored once.
    Labels(Categorical),
    /// Quantities, with NaN for a missing one.
    Numbers(Vec<f64>),
}

impl Column {
    /// Creates a column of `labels`, in which `None` is a missing value.
    pub fn from_labels<T: Into<Label>>(labels: impl IntoIterator<Item = Option<T>>) -> Self {
        Self::Labels(Categorical::from_labels(
            labels.into_iter().map(|label| label.map(Into::into)),
        ))
    }

    /// Creates a column of integer labels from `counts`.
    pub fn from_counts(counts: impl IntoIterator<Item = usize>) -> Self {
        Self::Labels(Categorical::from_integers(
            &counts.into_iter().map(|count| count as i64).collect::<Vec<_>>(),
        ))
    }

    /// Creates a column of `numbers`, in which `None` is a missing value.
    pub fn from_numbers(numbers: impl IntoIterator<Item = Option<f64>>) -> Self {
        Self::Numbers(numbers.into_iter().map(|number| number.unwrap_or(f64::NAN)).collect())
    }

    /// Returns the number of rows.
    pub fn row_count(&self) -> usize {
        match self {
            Self::Labels(categorical) => categorical.codes().len(),
            Self::Numbers(numbers) => numbers.len(),
        }
    }

    /// Returns the value in `row`, unless it is missing.
    pub fn get(&self, row: usize) -> Option<Label> {
        match self {
            Self::Labels(categorical) => categorical.get(row).cloned(),
            Self::Numbers(numbers) => Label::from_f64(numbers[row]),
        }
    }

    /// Returns the rows at `row_indices`. An out-of-range index yields a missing value.
    ///
    /// If only the removed rows made the column text, the result holds numbers or Booleans.
    #[must_use]
    pub fn select_rows(&self, row_indices: &[usize]) -> Self {
        let parse_level = |level: &Label| match level {
            Label::Text(text) => Label::parse_number(text).or_else(|| Label::parse_bool(text)),
            _ => None,
        };
        let is_parsable = |categorical: &Categorical| {
            categorical.levels().iter().all(|level| parse_level(level).is_some())
        };
        match self {
            Self::Labels(categorical) => {
                let selected_column = categorical.select_rows(row_indices);
                if categorical.get_categories().is_some()
                    || is_parsable(categorical)
                    || !is_parsable(&selected_column)
                {
                    return Self::Labels(selected_column);
                }
                let parsed_column = selected_column.clone().map_levels(parse_level);
                Self::Labels(if parsed_column.levels().len() == selected_column.levels().len() {
                    parsed_column
                } else {
                    selected_column
                })
            }
            Self::Numbers(numbers) => {
                Self::from_numbers(row_indices.iter().map(|&row| numbers.get(row).copied()))
            }
        }
    }

    /// Concatenates `parts`. The result holds numbers only if every part does.
    pub fn concatenate(parts: Vec<Self>) -> Self {
        if parts.iter().any(|part| matches!(part, Self::Labels(_))) {
            return Self::Labels(Categorical::concatenate(
                parts.into_iter().map(Self::into_labels).collect(),
            ));
        }
        let mut concatenated_values = Vec::new();
        for part in parts {
            match part {
                Self::Numbers(numbers) if concatenated_values.is_empty() => {
                    concatenated_values = numbers
                }
                Self::Numbers(numbers) => concatenated_values.extend(numbers),
                Self::Labels(_) => {}
            }
        }
        Self::Numbers(concatenated_values)
    }

    /// Converts the column to `column_type`. Empty text is missing, as it is in a text file.
    ///
    /// # Errors
    ///
    /// Fails if `column_type` is numeric and a value is not a number. `name` and `locations` locate
    /// the value in the message.
    pub fn into_kind(
        self,
        column_type: ColumnType,
        name: &str,
        locations: &RowLocations,
    ) -> Result<Self> {
        let is_empty = |level: &Label| matches!(level, Label::Text(text) if text.is_empty());
        let column = match self {
            Self::Labels(categorical) if categorical.levels().iter().any(is_empty) => Self::Labels(
                categorical.map_levels(|level| (!is_empty(level)).then(|| level.clone())),
            ),
            column => column,
        };
        match (column_type, &column) {
            (ColumnType::Labels, _) => return Ok(Self::Labels(column.into_labels())),
            (ColumnType::Any | ColumnType::Unused, _) | (ColumnType::Counter, Self::Numbers(_)) => {
                return Ok(column);
            }
            (ColumnType::Counter, Self::Labels(categorical)) => {
                return Ok(Self::Numbers(to_numbers_or_nan(categorical)));
            }
            (ColumnType::Time, Self::Labels(categorical))
                if let Some(levels) = TemporalLevels::parse(categorical.levels()) =>
            {
                return Ok(Self::Numbers(categorical.expand_values(&levels.to_elapsed_seconds())));
            }
            (ColumnType::Numbers, Self::Labels(categorical))
                if TemporalLevels::parse(categorical.levels())
                    .is_some_and(|levels| levels.has_dates) =>
            {
                return Err(Error::data(format!(
                    "the column {} holds dates, not numbers",
                    quote_text(name)
                )));
            }
            (ColumnType::Numbers | ColumnType::Time, _) => {}
        }
        column.into_numbers(name, locations).map(Self::Numbers)
    }

    /// Returns the values as labels.
    pub fn into_labels(self) -> Categorical {
        match self {
            Self::Labels(categorical) => categorical,
            Self::Numbers(numbers) => Categorical::from_floats(&numbers),
        }
    }

    /// Returns the cells as numbers. Dates are days since 1970-01-01, and anything with a time of
    /// day is seconds.
    ///
    /// # Errors
    ///
    /// Fails at a cell that is neither a finite number nor missing.
    pub fn into_numbers(self, name: &str, locations: &RowLocations) -> Result<Vec<f64>> {
        let create_error = |row, quoted_value| {
            Error::data(format!("{quoted_value} is not a finite number"))
                .with_location(locations.format_cell_location(row, name))
        };
        let numbers = match self {
            Self::Numbers(numbers) => numbers,
            Self::Labels(categorical)
                if let Some(levels) = TemporalLevels::parse(categorical.levels()) =>
            {
                categorical.expand_values(&levels.to_numbers())
            }
            Self::Labels(categorical) => {
                if let Some((row, label)) =
                    categorical.find_invalid_row(|label| label.to_f64().is_some())
                {
                    return Err(create_error(row, quote_text(label)));
                }
                to_numbers_or_nan(&categorical)
            }
        };
        match numbers.iter().position(|number| number.is_infinite()) {
            Some(row) => Err(create_error(row, quote_text(numbers[row]))),
            None => Ok(numbers),
        }
    }
}

fn to_numbers_or_nan(categorical: &Categorical) -> Vec<f64> {
    let level_values: Vec<_> =
        categorical.levels().iter().map(|level| level.to_f64().unwrap_or(f64::NAN)).collect();
    categorical.expand_values(&level_values)
}
