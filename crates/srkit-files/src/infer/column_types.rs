//! The type of a column of text cells.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use srkit_core::Error;
use srkit_core::message::quote_text;
use srkit_core::table::{ColumnType, Label, temporal};

use super::cells::unescape_formula;
use super::header::Header;
use super::numbers::{
    DecimalEvidence, FirstRowByFormat, NumberFormat, normalize_minus, parse_number,
};
use crate::missing::MissingValues;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const GROUP_SEPARATORS: [char; 6] = [',', '.', '\'', ' ', '\u{a0}', '\u{202f}'];

/// An error, with the index of the cell or row that caused it.
type IndexedError = (usize, Error);

/// Converts the distinct cells of a file's columns to labels.
pub struct ColumnTyper<'a> {
    separator: Option<u8>,
    missing_values: &'a MissingValues,
    evidence: DecimalEvidence,
    /// Whether the label `0,5` is a number, and not a pair of coordinates.
    has_decimal_comma_labels: bool,
}

impl<'a> ColumnTyper<'a> {
    /// `label_columns` are the distinct cells of each column that is read as labels.
    pub fn new<'b>(
        header: &Header,
        separator: Option<u8>,
        missing_values: &'a MissingValues,
        label_columns: impl Iterator<Item = &'b Vec<String>>,
    ) -> Self {
        let has_format = |format| {
            header
                .sample_rows
                .iter()
                .flatten()
                .any(|cell| parse_number(cell).is_some_and(|number| number.1 == format))
        };
        // BIDS allows only a decimal point.
        let is_bids = header.names.starts_with(&["onset".into(), "duration".into()]);
        let evidence = DecimalEvidence {
            has_point: is_bids || has_format(NumberFormat::Point),
            has_comma: !is_bids && has_format(NumberFormat::Comma),
        };
        let has_decimal_comma_labels = separator.is_some_and(|separator| separator != b',')
            && label_columns.flatten().filter(|cell| cell.contains(',')).all(|cell| {
                parse_number(cell).is_none()
                    || !Label::has_significant_spelling(&to_decimal_point(cell))
            });
        Self { separator, missing_values, evidence, has_decimal_comma_labels }
    }

    /// Checks that the points and commas in a column with these `formats` are decimal separators.
    pub fn check_formats(&self, formats: FirstRowByFormat) -> Result<(), IndexedError> {
        formats.check_decimals(self.separator, self.evidence)
    }

    /// Returns a label for each of a column's distinct `cells`, or `None` for a missing one.
    ///
    /// # Errors
    ///
    /// Fails if `column_type` is numeric and a number may have a thousands separator.
    pub fn infer_levels(
        &self,
        cells: &[String],
        column_type: ColumnType,
    ) -> Result<Vec<Option<Label>>, IndexedError> {
        if let Some(booleans) = self.parse_all(cells, Label::parse_bool) {
            return Ok(booleans);
        }
        let levels = match column_type {
            ColumnType::Labels => self.parse_numeric_labels(cells),
            ColumnType::Unused => self.parse_quantities(cells, column_type).unwrap_or_default(),
            ColumnType::Any | ColumnType::Numbers | ColumnType::Time | ColumnType::Counter => {
                self.parse_quantities(cells, column_type)?
            }
        };
        if column_type == ColumnType::Any && levels.is_none() {
            self.check_dates(cells)?;
            self.check_digit_groups(cells)?;
        }
        // In a column that also has text, a number with a decimal comma must still parse as a
        // number.
        let has_decimal_commas = column_type == ColumnType::Any
            && self.evidence.has_comma
            && self.separator != Some(b',');
        let texts: HashSet<&str> =
            cells.iter().filter(|_| levels.is_none()).map(String::as_str).collect();
        let to_text = |cell: &String| match cell {
            _ if self.missing_values.contains(cell) => None,
            _ if texts.contains(strip_zero_fraction(cell))
                && Label::parse_number(cell).is_some() =>
            {
                Some(strip_zero_fraction(cell).into())
            }
            _ if has_decimal_commas && parse_number(cell).is_some() => {
                Some(to_decimal_point(cell).into())
            }
            _ => Some(unescape_formula(cell).into()),
        };
        Ok(levels.unwrap_or_else(|| cells.iter().map(to_text).collect()))
    }

    /// Fails if all `cells` are dates in a form other than ISO 8601, such as `13/03/2026` or `Mar
    /// 13, 2026`.
    fn check_dates(&self, cells: &[String]) -> Result<(), IndexedError> {
        let is_local_date = |cell: &str| {
            let parts: Vec<_> = cell
                .split(['/', '.', '-', ' ', ','])
                .filter(|part| !part.is_empty())
                .take(3)
                .collect();
            let has_digits = |part: &str, lengths: &[usize]| {
                lengths.contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
            };
            let is_month =
                |part: &str| MONTHS.iter().any(|month| part.to_lowercase().starts_with(month));
            let year_count = parts.iter().filter(|part| has_digits(part, &[4])).count();
            let has_short_year = year_count == 0
                && cell.matches('/').count() == 2
                && parts.last().is_some_and(|part| part.len() == 2);
            parts.len() == 3
                && (year_count == 1 || has_short_year)
                && parts.iter().filter(|part| has_digits(part, &[1, 2]) || is_month(part)).count()
                    == 3 - year_count
        };
        let iter_present_cells =
            || cells.iter().enumerate().filter(|(_, cell)| !self.missing_values.contains(cell));
        match iter_present_cells().find(|(_, cell)| !temporal::is_temporal(cell)) {
            Some((index, cell)) if iter_present_cells().all(|(_, cell)| is_local_date(cell)) => {
                let hint = "write dates like 2026-03-13, or use C() for categories";
                Err((
                    index,
                    Error::data(format!("{} is a date that is not in ISO 8601", quote_text(cell)))
                        .with_hint(hint),
                ))
            }
            _ => Ok(()),
        }
    }

    /// Fails if all `cells` are numbers, but some have digit groups or accountants' signs, like
    /// `1,234.5` or `(2.5)`.
    fn check_digit_groups(&self, cells: &[String]) -> Result<(), IndexedError> {
        let is_formatted_number = |cell: &str| {
            let digits = cell.trim_matches(['(', ')', '-']);
            let has_group = digits.split(GROUP_SEPARATORS).skip(1).any(|group| group.len() == 3);
            let is_signed_once =
                parse_number(digits).is_some() && !(cell.starts_with('(') && cell.contains(','));
            is_signed_once
                || (has_group && digits.replace(GROUP_SEPARATORS, "").parse::<u64>().is_ok())
        };
        let mut non_numeric_cells = cells.iter().enumerate().filter(|(_, cell)| {
            !self.missing_values.contains(cell) && parse_number(cell).is_none()
        });
        match non_numeric_cells.clone().next() {
            Some((index, cell)) if non_numeric_cells.all(|(_, cell)| is_formatted_number(cell)) => {
                let hint = "write numbers like -1234.5, or use C() for categories";
                Err((
                    index,
                    Error::data(format!("{} is not a plain number", quote_text(cell)))
                        .with_hint(hint),
                ))
            }
            _ => Ok(()),
        }
    }

    /// Applies `parse_cell` to each cell that is not missing. Returns `None` if it rejects one.
    fn parse_all(
        &self,
        cells: &[String],
        parse_cell: impl Fn(&str) -> Option<Label>,
    ) -> Option<Vec<Option<Label>>> {
        cells
            .iter()
            .map(|cell| {
                if self.missing_values.contains(cell) {
                    Some(None)
                } else {
                    parse_cell(cell).map(Some)
                }
            })
            .collect()
    }

    /// Returns numbers if all `cells` are. If one has a significant spelling, such as `1.10`, they
    /// stay text.
    fn parse_numeric_labels(&self, cells: &[String]) -> Option<Vec<Option<Label>>> {
        let normalize_cell = |cell: &str| {
            if self.has_decimal_comma_labels {
                to_decimal_point(cell)
            } else {
                normalize_minus(cell).into_owned()
            }
        };
        let numbers = self.parse_all(cells, |cell| Label::parse_number(&normalize_cell(cell)))?;
        let is_significant = |(cell, number): (&String, &Option<Label>)| {
            number.is_some() && Label::has_significant_spelling(&normalize_cell(cell))
        };
        let present_cells =
            cells.iter().filter(|cell| !self.missing_values.contains(cell)).map(String::as_str);
        if !cells.iter().zip(&numbers).any(is_significant) || has_fixed_precision(present_cells) {
            return Some(numbers);
        }
        self.parse_all(cells, |cell| Some(strip_zero_fraction(cell).into()))
    }

    /// Returns numbers if all `cells` are, unless they look like identifiers.
    fn parse_quantities(
        &self,
        cells: &[String],
        column_type: ColumnType,
    ) -> Result<Option<Vec<Option<Label>>>, IndexedError> {
        let parse_cell = |cell: &str| {
            let is_zero_padded =
                matches!(cell.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..]);
            // Only an integer, which may be an identifier, must be exact.
            let parse_large_number = || {
                parse_number(cell)
                    .filter(|_| cell.contains(['.', 'e', 'E']))
                    .map(|number| Label::Float(number.0))
            };
            Label::parse_number(&to_decimal_point(cell))
                .or_else(parse_large_number)
                .filter(|_| !is_zero_padded)
        };
        let Some(numbers) = self.parse_all(cells, parse_cell) else { return Ok(None) };
        let mut formats = FirstRowByFormat::default();
        for (index, cell) in cells.iter().enumerate().filter(|(index, _)| numbers[*index].is_some())
        {
            if let Some((_, format)) = parse_number(cell) {
                formats.record(format, index);
            }
        }
        let may_be_coordinates =
            self.separator == Some(b',') && formats.get(NumberFormat::Comma).is_some();
        if (column_type == ColumnType::Unused || may_be_coordinates)
            && has_merged_fractions(cells, &numbers)
        {
            return Ok(None);
        }
        self.check_formats(formats)?;
        Ok(Some(numbers))
    }
}

/// Returns `1` for `1.0`, which is the same label.
fn strip_zero_fraction(cell: &str) -> &str {
    let parts =
        cell.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
    parts.map_or(cell, |(integer, _)| integer)
}

/// Whether `cells` were formatted as by `%.2f`: all have as many decimals, and one cannot be an
/// identifier like `1.10`.
fn has_fixed_precision<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let Some(parts) = cells.map(|cell| cell.split_once('.')).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let is_quantity = |(integer, fraction): &(&str, &str)| {
        *integer == "0"
            || integer.starts_with('-')
            || fraction.starts_with('0')
            || fraction.len() > 2
    };
    let is_zero_padded = |integer: &str| integer.len() > 1 && integer.starts_with('0');
    parts
        .iter()
        .all(|(integer, fraction)| fraction.len() == parts[0].1.len() && !is_zero_padded(integer))
        && parts.iter().any(is_quantity)
}

fn to_decimal_point(cell: &str) -> String {
    normalize_minus(cell).replacen(',', ".", 1)
}

/// Whether two different `cells`, such as `1.1` and `1.10`, are one fractional number.
fn has_merged_fractions(cells: &[String], numbers: &[Option<Label>]) -> bool {
    let mut spellings = HashMap::default();
    cells.iter().zip(numbers).any(|(cell, number)| match number {
        Some(Label::Float(value)) => *spellings.entry(value.to_bits()).or_insert(cell) != cell,
        _ => false,
    })
}

/// Returns the text to write for each of `cells`, unless formatting their `levels` restores it.
///
/// A decimal comma becomes a point, as in every table that srkit writes.
pub fn find_spellings(cells: &[String], levels: &[Option<Label>]) -> Option<Arc<[Label]>> {
    fn format_cell<'a>(cell: &'a str, level: &Option<Label>) -> Cow<'a, str> {
        match level {
            Some(Label::Int(_) | Label::Float(_)) => to_decimal_point(cell).into(),
            _ => unescape_formula(cell).into(),
        }
    }
    let is_restored = |(cell, level): (&String, &Option<Label>)| match level {
        Some(Label::Text(text)) => **text == format_cell(cell, level),
        Some(label) => label.to_string() == format_cell(cell, level),
        None => cell.is_empty(),
    };
    let iter_pairs = || cells.iter().zip(levels);
    (!iter_pairs().all(is_restored))
        .then(|| iter_pairs().map(|(cell, level)| (*format_cell(cell, level)).into()).collect())
}
