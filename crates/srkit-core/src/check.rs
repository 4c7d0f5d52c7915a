//! Range checks that several options use.

use std::ops::RangeInclusive;

use crate::message::format_integer;
use crate::{Error, Result};

/// Checks the learning `rate` of `option`.
///
/// # Errors
///
/// Fails unless `rate` is in (0, 1].
pub fn check_rate(option: &str, rate: f64) -> Result<()> {
    if rate > 0.0 && rate <= 1.0 {
        return Ok(());
    }
    Err(Error::usage(format!("`--{option}` must be above 0 and at most 1, not {rate}")))
}

/// Checks the discount factor.
///
/// # Errors
///
/// Fails unless `gamma` is in [0, 1].
pub fn check_gamma(gamma: f64) -> Result<()> {
    check_fraction("gamma", gamma)
}

/// Checks the `value` of an `option` that is a fraction.
///
/// # Errors
///
/// Fails unless `value` is in [0, 1].
pub fn check_fraction(option: &str, value: f64) -> Result<()> {
    if (0.0..=1.0).contains(&value) {
        return Ok(());
    }
    Err(Error::usage(format!("`--{option}` must be from 0 to 1, not {value}")))
}

/// Checks the `count` of `option`.
///
/// # Errors
///
/// Fails unless `allowed_range` contains `count`.
pub fn check_count(option: &str, count: usize, allowed_range: RangeInclusive<usize>) -> Result<()> {
    allowed_range.contains(&count).ok_or_else(|| {
        let [min_count, max_count, count] =
            [*allowed_range.start(), *allowed_range.end(), count].map(format_integer);
        Error::usage(format!("`--{option}` must be from {min_count} to {max_count}, not {count}"))
    })
}

/// Checks `reward`, and returns it.
///
/// # Errors
///
/// Fails if `reward` is NaN, or so large that sums of it could overflow.
pub fn check_reward(reward: f64) -> Result<f64> {
    if reward.abs() < 1e100 {
        return Ok(reward);
    }
    Err(Error::data(format!("a reward must be a finite number under 1e100, not {reward:e}")))
}

/// Returns the first of `items` that equals a previous one.
pub fn find_duplicate<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut previous_items = Vec::new();
    for item in items {
        if previous_items.contains(&item) {
            return Some(item);
        }
        previous_items.push(item);
    }
    None
}
