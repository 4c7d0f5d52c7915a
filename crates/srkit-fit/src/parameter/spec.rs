//! The specification of one parameter.

use serde::{Deserialize, Serialize};
use srkit_core::message::quote_text;
use srkit_core::{Error, Result};

use super::transform::Scale;

/// A quantity that a fit estimates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    /// The name, such as `sr.gamma` or `block=2`.
    pub name: String,
    /// The transform from the unconstrained scale, on which the parameter is fitted.
    pub scale: Scale,
}

impl Parameter {
    pub(crate) fn new(name: impl Into<String>, scale: Scale) -> Self {
        Self { name: name.into(), scale }
    }

    /// Fails unless the constrained `value` is in the parameter's domain.
    pub(crate) fn check_value(&self, value: f64) -> Result<()> {
        let is_valid = match self.scale {
            Scale::Fraction => (0.0..=1.0).contains(&value),
            Scale::Discount => (0.0..1.0).contains(&value),
            Scale::Positive => value > 0.0 && value.is_finite(),
            Scale::Weight => value.is_finite(),
        };
        if is_valid {
            return Ok(());
        }
        let domain = self.scale.describe_range();
        let actual = if value.is_nan() { "missing".into() } else { value.to_string() };
        Err(Error::usage(format!("{} must be {domain}, not {actual}", quote_text(&self.name))))
    }
}
