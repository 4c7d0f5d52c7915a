//! Transforms between the unconstrained (fitting) scale and the constrained (natural) scale.

use std::f64::consts::{SQRT_2, TAU};

use serde::{Deserialize, Serialize};

/// The upper bound of a fitted discount factor. The data rarely distinguish a horizon of 100 steps
/// from a longer one.
pub(crate) const MAX_DISCOUNT: f64 = 0.99;

/// The magnitude of the unconstrained values at which a search stops. Φ(±6) is within 1e-9 of 0
/// and 1.
pub(crate) const UNCONSTRAINED_BOUND: f64 = 6.0;

/// The transform from an unconstrained value x to a parameter's constrained value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    /// Φ(x), where Φ is the standard normal distribution function.
    Fraction,
    /// 0.99·Φ(x).
    Discount,
    /// exp(x).
    Positive,
    /// x.
    Weight,
}

impl Scale {
    /// Returns the constrained value at `x`.
    pub fn constrain(self, x: f64) -> f64 {
        match self {
            Self::Fraction => libm::erfc(-x / SQRT_2) / 2.0,
            Self::Discount => MAX_DISCOUNT * Self::Fraction.constrain(x),
            Self::Positive => x.exp(),
            Self::Weight => x,
        }
    }

    /// Returns the unconstrained value that maps to `constrained_value`.
    pub(crate) fn unconstrain(self, constrained_value: f64) -> f64 {
        match self {
            Self::Fraction => compute_normal_quantile(constrained_value),
            Self::Discount => compute_normal_quantile(constrained_value / MAX_DISCOUNT),
            Self::Positive => constrained_value.ln(),
            Self::Weight => constrained_value,
        }
    }

    /// Returns the unconstrained value that maps to `constrained_value`. For a bounded parameter it
    /// is clamped to ±[`UNCONSTRAINED_BOUND`], so that a value on a bound gives a finite result.
    pub(crate) fn unconstrain_clamped(self, constrained_value: f64) -> f64 {
        let x = self.unconstrain(constrained_value);
        if self.is_bounded() { x.clamp(-UNCONSTRAINED_BOUND, UNCONSTRAINED_BOUND) } else { x }
    }

    /// Returns the derivative of the constrained value with respect to `x`.
    pub(crate) fn compute_derivative(self, x: f64) -> f64 {
        match self {
            Self::Fraction => (-x * x / 2.0).exp() / TAU.sqrt(),
            Self::Discount => MAX_DISCOUNT * Self::Fraction.compute_derivative(x),
            Self::Positive => x.exp(),
            Self::Weight => 1.0,
        }
    }

    /// The lower and the upper limit of the constrained value, which may be infinite.
    pub(crate) fn get_limits(self) -> [f64; 2] {
        [f64::NEG_INFINITY, f64::INFINITY].map(|x| self.constrain(x))
    }

    /// Returns the phrase that completes "the parameter must be".
    pub(crate) fn describe_range(self) -> &'static str {
        match self {
            Self::Fraction => "from 0 to 1",
            Self::Discount => "at least 0 and below 1",
            Self::Positive => "above 0",
            Self::Weight => "a finite number",
        }
    }

    /// Whether the constrained value has both a lower and an upper bound.
    pub fn is_bounded(self) -> bool {
        matches!(self, Self::Fraction | Self::Discount)
    }
}

/// Returns Φ⁻¹(`probability`).
pub(crate) fn compute_normal_quantile(probability: f64) -> f64 {
    -SQRT_2 * statrs::function::erf::erfc_inv(2.0 * probability)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transforms_invert_and_match_their_finite_differences() {
        for scale in [Scale::Fraction, Scale::Discount, Scale::Positive, Scale::Weight] {
            for x in [-3.0, -0.2, 0.0, 1.5] {
                assert!(
                    (scale.unconstrain(scale.constrain(x)) - x).abs() < 1e-9,
                    "{scale:?} at {x}"
                );
                let expected = (scale.constrain(x + 1e-6) - scale.constrain(x - 1e-6)) / 2e-6;
                assert!((scale.compute_derivative(x) - expected).abs() < 1e-8, "{scale:?} at {x}");
            }
        }
    }

    #[test]
    fn values_on_a_bound_are_clamped() {
        assert_eq!(Scale::Fraction.unconstrain_clamped(0.0), -UNCONSTRAINED_BOUND);
        assert_eq!(Scale::Discount.unconstrain_clamped(MAX_DISCOUNT), UNCONSTRAINED_BOUND);
    }
}
