//! Parsers and defaults of the options that take several values.

use srkit_core::check::{check_gamma, find_duplicate};
use srkit_core::message::{format_integer, quote_text};
use srkit_core::table::Label;
use srkit_core::td::Setting;
use srkit_core::{Error, Result};

const MAX_RANGE_LENGTH: usize = 1_000_000;

/// Parses comma-separated numbers and `start:stop:step` ranges. A range includes its stop.
///
/// ```
/// assert_eq!(srkit::parse_numbers("0:0.3:0.1,0.99")?, [0.0, 0.1, 0.2, 0.3, 0.99]);
/// assert!(srkit::parse_numbers("0:1").is_err());
/// # Ok::<(), srkit::Error>(())
/// ```
///
/// # Errors
///
/// Fails if an item is neither a finite number nor a range, or a range is empty or too long.
pub fn parse_numbers(text: &str) -> Result<Vec<f64>> {
    let parse_finite =
        |part: &str| part.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    let mut numbers = Vec::new();
    for item in text.split(',') {
        let parts: Option<Vec<f64>> = item.split(':').map(parse_finite).collect();
        match parts.as_deref() {
            Some(&[number]) => numbers.push(number),
            Some(&[start, stop, step]) => numbers.extend(
                expand_range(start, stop, step)
                    .map_err(|error| error.with_location(quote_text(item)))?,
            ),
            _ => {
                return Err(Error::usage(format!(
                    "{} is neither a number nor a range like 0:0.9:0.1",
                    quote_text(item)
                )));
            }
        }
    }
    Ok(numbers)
}

fn expand_range(start: f64, stop: f64, step: f64) -> Result<impl Iterator<Item = f64>> {
    let step_count = ((stop - start) / step + 1e-9).floor();
    if !(0.0..MAX_RANGE_LENGTH as f64).contains(&step_count) {
        return Err(Error::usage(format!(
            "a range must step from its start to its stop in under {} steps",
            format_integer(MAX_RANGE_LENGTH)
        )));
    }
    // Rounding to the precision of the input makes three steps of 0.1 equal to 0.3.
    let precision = count_decimals(start).max(count_decimals(step));
    let values = (0..=step_count as usize).map(move |index| start + index as f64 * step);
    Ok(values.map(move |value| format!("{value:.precision$}").parse().unwrap_or(value) + 0.0))
}

fn count_decimals(number: f64) -> usize {
    number.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len())
}

/// Parses the lower and upper bound of each axis, as in `0:1,-2:2`.
///
/// # Errors
///
/// Fails if an item is not two numbers separated by a colon.
pub fn parse_extent(text: &str) -> Result<Vec<[f64; 2]>> {
    let parse_bounds = |axis: &str| {
        let (lower_bound, upper_bound) = axis.split_once(':')?;
        Some([lower_bound.trim().parse().ok()?, upper_bound.trim().parse().ok()?])
    };
    text.split(',').map(parse_bounds).collect::<Option<_>>().ok_or_else(|| {
        Error::usage(format!("{} is not a range for each axis, like 0:1,0:1", quote_text(text)))
    })
}

/// Parses state names: as numbers if all of them are numeric, where `1:34` is an inclusive range,
/// and otherwise as text.
pub fn parse_states(names: &[String]) -> Vec<Label> {
    match names.iter().map(|name| parse_numeric_states(name)).collect::<Option<Vec<_>>>() {
        Some(numbers) => numbers.concat(),
        None => names.iter().map(|name| name.as_str().into()).collect(),
    }
}

fn parse_numeric_states(name: &str) -> Option<Vec<Label>> {
    let Some((first, last)) = name.split_once(':') else {
        let number = Label::parse_number(name).filter(|number| number.to_string() == name)?;
        return Some(vec![number]);
    };
    let (first, last): (i64, i64) = (first.parse().ok()?, last.parse().ok()?);
    let is_valid_range = first < last && first.abs_diff(last) < MAX_RANGE_LENGTH as u64;
    is_valid_range.then(|| (first..=last).map(Label::Int).collect())
}

/// Returns the discount factors from `gamma` or `horizon`, or else from `get_fallback`, or else the
/// default.
///
/// # Errors
///
/// Fails if both `gamma` and `horizon` have values, or a value is out of range.
pub(crate) fn resolve_discount_factors(
    gamma: Vec<f64>,
    horizon: &[f64],
    get_fallback: impl FnOnce() -> Vec<f64>,
) -> Result<Vec<f64>> {
    if !gamma.is_empty() && !horizon.is_empty() {
        return Err(Error::usage("give `--gamma` or `--horizon`, not both"));
    }
    if let Some(invalid_horizon) = horizon.iter().find(|horizon| !(1.0..).contains(*horizon)) {
        return Err(Error::usage(format!("`--horizon` must be at least 1, not {invalid_horizon}")));
    }
    let provided_gammas = if gamma.is_empty() {
        horizon.iter().map(|horizon| 1.0 - 1.0 / horizon).collect()
    } else {
        gamma
    };
    let gammas = resolve_values(provided_gammas, get_fallback, Setting::default().gamma);
    for &gamma in &gammas {
        check_gamma(gamma)?;
    }
    Ok(gammas)
}

/// Returns `provided_values` unless it is empty, then the fallback unless that is empty, then
/// `default`.
pub(crate) fn resolve_values(
    provided_values: Vec<f64>,
    get_fallback: impl FnOnce() -> Vec<f64>,
    default: f64,
) -> Vec<f64> {
    let values = if provided_values.is_empty() { get_fallback() } else { provided_values };
    if values.is_empty() { vec![default] } else { values }
}

/// Parses name-value pairs such as `sr=-0.5,block=2=0.1`. A name may itself contain `=`.
///
/// # Errors
///
/// Fails if an item does not end in `=` and a number, or a name is repeated.
pub fn parse_pairs(text: &str) -> Result<Vec<(String, f64)>> {
    let parse_pair = |item: &str| {
        let (name, value) = item.rsplit_once('=')?;
        Some((name.trim().to_owned(), value.trim().parse().ok()?))
    };
    let mut pairs = Vec::new();
    for item in split_outside_brackets(text) {
        pairs.push(parse_pair(item).ok_or_else(|| {
            Error::usage(format!("{} is not a pair like sigma=0.2", quote_text(item)))
        })?);
    }
    match find_duplicate(pairs.iter().map(|(name, _)| name)) {
        Some(name) => Err(Error::usage(format!("{} is given twice", quote_text(name)))),
        None => Ok(pairs),
    }
}

/// Parses pairs of names such as `a=b,c=d`. If a name contains `=`, the one between the names needs
/// a space on each side.
///
/// # Errors
///
/// An item is not a pair, or is ambiguous.
pub fn parse_name_pairs(text: &str) -> Result<Vec<(String, String)>> {
    let parse_pair = |item: &str| {
        let separator = if item.contains(" = ") { " = " } else { "=" };
        match item.split(separator).map(str::trim).collect::<Vec<_>>()[..] {
            [name, other_name] => Ok((name.to_owned(), other_name.to_owned())),
            [_] => Err(Error::usage(format!("{} is not a pair like a=b", quote_text(item)))),
            _ => Err(Error::usage(format!("{} has several equals signs", quote_text(item)))
                .with_hint("put a space on each side of the one between the two names")),
        }
    };
    split_outside_brackets(text).map(parse_pair).collect()
}

/// Splits `text` at each comma that is not inside brackets, as one in `poly(x, 2)1` is.
fn split_outside_brackets(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0usize;
    text.split(move |character| {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    })
}
