//! The name of a state, an action or a group.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// A typed identifier.
///
/// `1` and `1.0` are equal. The order is natural: 2 before 10, and `"s2"` before `"s10"`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Label {
    /// True or false.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// Any finite number.
    Float(f64),
    /// Text.
    Text(Box<str>),
    /// Several labels as one, such as the coordinates of a cell.
    Tuple(Box<[Label]>),
}

impl Label {
    /// Parses `text` as a number. Returns `None` if it is not one, or if parsing would lose digits.
    pub fn parse_number(text: &str) -> Option<Self> {
        const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;
        if let Ok(integer) = text.parse() {
            return Some(Self::Int(integer));
        }
        let number: f64 =
            text.parse().ok().filter(|number: &f64| number.abs() < MAX_EXACT_INTEGER)?;
        Some(Self::Float(number).to_integer().map_or(Self::Float(number), Self::Int))
    }

    /// Parses `true` or `false`, in any letter case.
    pub fn parse_bool(text: &str) -> Option<Self> {
        let is_true = text.eq_ignore_ascii_case("true");
        (is_true || text.eq_ignore_ascii_case("false")).then_some(Self::Bool(is_true))
    }

    /// Whether `text` is a number with digits that matter in an identifier and are lost in parsing:
    /// `007`, `1.10` or `2e5`.
    pub fn has_significant_spelling(text: &str) -> bool {
        let is_zero_padded =
            matches!(text.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..]);
        let has_trailing_zero =
            matches!(Self::parse_number(text), Some(Self::Float(_))) && text.ends_with('0');
        match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => {
                !mantissa.contains('.') && !exponent.starts_with(['+', '-'])
            }
            None => is_zero_padded || has_trailing_zero,
        }
    }

    /// Converts `integer` to a label. One above `i64::MAX` becomes text, as it would in a file.
    pub fn from_u64(integer: u64) -> Self {
        integer.try_into().map_or_else(|_| integer.to_string().into(), Self::Int)
    }

    /// Converts `number` to a label. NaN is missing, and an infinity becomes text, since no saved
    /// file could store it.
    pub fn from_f64(number: f64) -> Option<Self> {
        if number.is_nan() {
            return None;
        }
        Some(if number.is_finite() { Self::Float(number) } else { number.to_string().into() })
    }

    /// Returns the numeric value of a number, a Boolean, or text that parses as a number.
    pub fn to_f64(&self) -> Option<f64> {
        match self {
            Self::Bool(value) => Some(f64::from(*value)),
            Self::Int(integer) => Some(*integer as f64),
            Self::Float(number) => Some(*number),
            Self::Text(text) => text.trim().replace('\u{2212}', "-").parse().ok(),
            Self::Tuple(_) => None,
        }
    }

    /// Whether this is [`Label::Text`].
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    fn to_integer(&self) -> Option<i64> {
        match *self {
            Self::Int(integer) => Some(integer),
            Self::Float(number) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => {
                Some(number as i64)
            }
            _ => None,
        }
    }

    fn get_type_rank(&self) -> u8 {
        match self {
            Self::Bool(_) => 0,
            Self::Int(_) | Self::Float(_) => 1,
            Self::Text(_) => 2,
            Self::Tuple(_) => 3,
        }
    }
}

/// Splits `text` into runs of digits, which compare by value, and runs of other characters.
fn to_natural_sort_key(text: &str) -> impl Iterator<Item = (bool, usize, &[u8])> {
    text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|run| {
        if !run[0].is_ascii_digit() {
            return (true, 0, run);
        }
        let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
        (false, digits.len(), digits)
    })
}

impl Ord for Label {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => {
                to_natural_sort_key(a).cmp(to_natural_sort_key(b)).then_with(|| a.cmp(b))
            }
            (Self::Tuple(a), Self::Tuple(b)) => a.cmp(b),
            _ if self.get_type_rank() != other.get_type_rank() => {
                self.get_type_rank().cmp(&other.get_type_rank())
            }
            _ => {
                // Adding zero turns -0 into 0.
                let convert_to_float = |label: &Self| label.to_f64().unwrap_or_default() + 0.0;
                let convert_to_i128 = |label: &Self| {
                    label.to_integer().map_or(convert_to_float(label) as i128, i128::from)
                };
                convert_to_float(self)
                    .total_cmp(&convert_to_float(other))
                    .then_with(|| convert_to_i128(self).cmp(&convert_to_i128(other)))
            }
        }
    }
}

impl PartialOrd for Label {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a == b,
            _ => self.cmp(other).is_eq(),
        }
    }
}

impl Eq for Label {}

impl Hash for Label {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self {
            Self::Text(text) => text.hash(hasher),
            Self::Tuple(parts) => parts.hash(hasher),
            number => number.to_f64().map(|value| (value + 0.0).to_bits()).hash(hasher),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(formatter),
            Self::Int(integer) => integer.fmt(formatter),
            Self::Float(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
            Self::Tuple(parts) => {
                write!(
                    formatter,
                    "({})",
                    parts.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}

impl From<bool> for Label {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Label {
    fn from(integer: i64) -> Self {
        Self::Int(integer)
    }
}

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Label {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_sorts_naturally() {
        let mut labels = ["s10", "s2", "s02", "10", "2", "r1c10", "r1c9"].map(Label::from);
        labels.sort();
        assert_eq!(
            labels.map(|label| label.to_string()),
            ["2", "10", "r1c9", "r1c10", "s02", "s2", "s10"]
        );
    }

    #[test]
    fn numbers_are_equal_by_value() {
        assert_eq!(Label::Int(1), Label::Float(1.0));
        assert_eq!(Label::Int(0), Label::Float(-0.0));
        assert_ne!(Label::Int(1 << 60), Label::Int((1 << 60) + 1));
        assert_ne!(Label::Int(1), Label::from("1"));
    }

    #[test]
    fn identifiers_too_long_for_a_number_are_not_numbers() {
        assert_eq!(Label::parse_number("1.50"), Some(Label::Float(1.5)));
        assert_eq!(Label::parse_number("123456789012345678901"), None);
        assert_eq!(Label::parse_number("inf"), None);
    }
}
