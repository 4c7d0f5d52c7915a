//! The ranges of numeric options.

use std::ops::RangeInclusive;

use crate::message::format_integer;
use crate::{Error, Result};

/// The values that a numeric option accepts: `1..=1000`, `0.0..=1.0`, [`LearningRate`] or
/// [`Positive`].
pub trait ValueRange {
    /// The option's numeric type.
    type Value: Copy + ToString;

    /// Returns whether `value` is in the range.
    fn contains_value(&self, value: Self::Value) -> bool;

    /// Returns the phrase that follows "must be", such as "from 0 to 1".
    fn describe(&self) -> String;

    /// Formats a rejected `value` for an error message.
    fn format_value(value: Self::Value) -> String {
        value.to_string()
    }

    /// Checks the `values` of the option whose field is called `name`.
    ///
    /// # Errors
    ///
    /// Returns a usage error for the first value that is out of range.
    fn check_all<'a>(
        &'a self,
        name: &str,
        values: impl IntoIterator<Item = &'a Self::Value>,
    ) -> Result<()> {
        match values.into_iter().find(|&&value| !self.contains_value(value)) {
            Some(&value) => Err(Error::usage(format!(
                "`--{}` must be {}, not {}",
                name.replace('_', "-"),
                self.describe(),
                Self::format_value(value)
            ))),
            None => Ok(()),
        }
    }
}

impl ValueRange for RangeInclusive<usize> {
    type Value = usize;

    fn contains_value(&self, value: usize) -> bool {
        self.contains(&value)
    }

    fn describe(&self) -> String {
        format!("from {} to {}", format_integer(*self.start()), format_integer(*self.end()))
    }

    fn format_value(value: usize) -> String {
        format_integer(value)
    }
}

impl ValueRange for RangeInclusive<f64> {
    type Value = f64;

    fn contains_value(&self, value: f64) -> bool {
        self.contains(&value)
    }

    fn describe(&self) -> String {
        format!("from {} to {}", self.start(), self.end())
    }
}

/// The range (0, 1].
#[derive(Clone, Copy, Debug)]
pub struct LearningRate;

impl ValueRange for LearningRate {
    type Value = f64;

    fn contains_value(&self, value: f64) -> bool {
        value > 0.0 && value <= 1.0
    }

    fn describe(&self) -> String {
        "above 0 and at most 1".into()
    }
}

/// The positive, finite, normal floating-point numbers.
#[derive(Clone, Copy, Debug)]
pub struct Positive;

impl ValueRange for Positive {
    type Value = f64;

    fn contains_value(&self, value: f64) -> bool {
        (f64::MIN_POSITIVE..f64::MAX).contains(&value)
    }

    fn describe(&self) -> String {
        "above 0 and finite".into()
    }
}
