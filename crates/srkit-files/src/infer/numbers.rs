//! Points and commas in numbers, which separate decimals in some locales and thousands in others.

use std::borrow::Cow;

use srkit_core::Error;

const MINUS_SIGNS: [char; 2] = ['\u{2212}', '\u{2013}'];

/// How a number is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberFormat {
    /// 15
    Integer,
    /// 150, which suggests that the point of 1.500 in the same column separates thousands.
    Hundreds,
    /// 1.5
    Point,
    /// 1.500
    PointOrThousands,
    /// 1,5
    Comma,
    /// 1,500
    CommaOrThousands,
}

/// Replaces a leading typographic minus sign by a hyphen.
pub fn normalize_minus(cell: &str) -> Cow<'_, str> {
    cell.strip_prefix(MINUS_SIGNS).map_or(cell.into(), |digits| format!("-{digits}").into())
}

/// Parses a finite number with a decimal point or a decimal comma from a trimmed `cell`.
#[inline]
pub fn parse_number(cell: &str) -> Option<(f64, NumberFormat)> {
    let may_be_thousands = |(integer, fraction): (&str, &str)| {
        let digits = integer.trim_start_matches(['-', '+']);
        fraction.len() == 3 && (1..=3).contains(&digits.len()) && !digits.starts_with('0')
    };
    let (value, format) = match (cell.parse::<f64>(), cell.split_once('.')) {
        (Ok(value), Some(parts)) if may_be_thousands(parts) => {
            (value, NumberFormat::PointOrThousands)
        }
        (Ok(value), Some(_)) => (value, NumberFormat::Point),
        (Ok(value), None) if (100.0..1000.0).contains(&value.abs()) => {
            (value, NumberFormat::Hundreds)
        }
        (Ok(value), None) => (value, NumberFormat::Integer),
        (Err(_), _) if cell.starts_with(MINUS_SIGNS) => {
            return parse_number(&normalize_minus(cell));
        }
        (Err(_), _) => {
            let parts @ (integer, fraction) = cell.split_once(',')?;
            let format = if may_be_thousands(parts) {
                NumberFormat::CommaOrThousands
            } else {
                NumberFormat::Comma
            };
            (format!("{integer}.{fraction}").parse().ok()?, format)
        }
    };
    value.is_finite().then_some((value, format))
}

/// Whether [`parse_number`] accepts `cell`.
pub(super) fn is_number(cell: &str) -> bool {
    parse_number(cell).is_some()
}

/// The evidence in a file for each decimal separator.
#[derive(Clone, Copy, Debug, Default)]
pub struct DecimalEvidence {
    /// Whether some number can only have a decimal point.
    pub has_point: bool,
    /// Whether some number can only have a decimal comma.
    pub has_comma: bool,
}

/// For each [`NumberFormat`], the first row of a column that has it.
#[derive(Clone, Copy, Debug, Default)]
pub struct FirstRowByFormat([Option<usize>; 6]);

impl FirstRowByFormat {
    #[inline]
    pub fn record(&mut self, format: NumberFormat, row: usize) {
        self.0[format as usize].get_or_insert(row);
    }

    /// Adds the formats of `other`, whose rows were counted from `row_offset`.
    pub fn append(&mut self, other: Self, row_offset: usize) {
        self.0 = std::array::from_fn(|format| {
            self.0[format].or(other.0[format].map(|row| row_offset + row))
        });
    }

    pub fn get(self, format: NumberFormat) -> Option<usize> {
        self.0[format as usize]
    }

    /// Checks that every point and comma is a decimal separator, in a file with this `separator`
    /// and `evidence`.
    ///
    /// # Errors
    ///
    /// Returns the first ambiguous row with the error.
    pub fn check_decimals(
        self,
        separator: Option<u8>,
        evidence: DecimalEvidence,
    ) -> Result<(), (usize, Error)> {
        use NumberFormat::{Comma, CommaOrThousands, Hundreds, Point, PointOrThousands};
        let create_error = |row, message: &str| {
            Err((row, Error::data(message).with_hint("write numbers like 1234.5")))
        };
        let has_points = self.get(Point).or(self.get(PointOrThousands)).is_some();
        if let Some(row) = self.get(Comma).or(self.get(CommaOrThousands)) {
            if has_points {
                return create_error(
                    row,
                    "this number has a comma, but others in the column have a point",
                );
            }
            if self.get(Comma).is_none()
                && (!evidence.has_comma || evidence.has_point || separator == Some(b','))
            {
                return create_error(
                    row,
                    "the comma in this number may mark decimals or thousands",
                );
            }
        }
        let may_have_decimal_commas =
            separator.is_some_and(|separator| separator != b',') && self.get(Point).is_none();
        let suggests_thousands =
            evidence.has_comma || (!evidence.has_point && self.get(Hundreds).is_some());
        match self.get(PointOrThousands) {
            Some(row) if may_have_decimal_commas && suggests_thousands => {
                create_error(row, "the point in this number may mark decimals or thousands")
            }
            _ => Ok(()),
        }
    }
}
