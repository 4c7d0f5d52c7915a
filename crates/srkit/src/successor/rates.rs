//! The learning rate, discount factor and trace decay of an SR.

use serde::{Deserialize, Serialize};
use srkit_core::{Error, Result};

/// The rates of one SR.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Rates {
    /// The learning rate. It is `None` for a solved SR.
    pub alpha: Option<f64>,
    /// The discount factor.
    pub gamma: f64,
    /// The decay of eligibility traces, if it was given.
    pub lambda: Option<f64>,
}

/// A rate, with its name in tables and its symbol in figures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct NamedRate {
    pub name: &'static str,
    pub symbol: char,
    pub value: f64,
}

impl Rates {
    /// Returns the factor by which discounted counts are multiplied: 1 − gamma if
    /// `is_probability`, and otherwise 1.
    pub fn compute_scale_factor(self, is_probability: bool) -> f64 {
        if is_probability { 1.0 - self.gamma } else { 1.0 }
    }

    /// Iterates over those of alpha, gamma and lambda that are present.
    pub(super) fn iter_named(self) -> impl Iterator<Item = NamedRate> {
        [("alpha", 'α', self.alpha), ("gamma", 'γ', Some(self.gamma)), ("lambda", 'λ', self.lambda)]
            .into_iter()
            .filter_map(|(name, symbol, value)| Some(NamedRate { name, symbol, value: value? }))
    }

    /// Returns the value at `index` in [`iter_named`](Self::iter_named).
    pub(super) fn get_value(self, index: usize) -> Option<f64> {
        self.iter_named().nth(index).map(|rate| rate.value)
    }
}

/// Checks that counts with discount factor `gamma` can be scaled to probabilities, if
/// `is_probability`.
pub(crate) fn check_probability(is_probability: bool, gamma: f64) -> Result<()> {
    if is_probability && gamma == 1.0 {
        return Err(Error::usage(
            "`--probability` multiplies by 1 − gamma, so it needs a gamma below 1",
        ));
    }
    Ok(())
}
