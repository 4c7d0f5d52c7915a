//! The parameters of a term, and their values as dual numbers.

use std::fmt;

use srkit_core::dual::Dual;

use crate::parameter::Scale;

/// A parameter of a term, which a setting in the formula can fix or free.
#[derive(Clone, Copy, Debug)]
pub(super) struct TermParameter {
    /// The key of the setting.
    pub name: &'static str,
    /// The symbol in a methods section.
    pub symbol: &'static str,
    pub scale: Scale,
    /// `None` if the parameter is estimated.
    pub fixed_value: Option<f64>,
}

pub(super) const ALPHA: TermParameter = TermParameter::new("alpha", "α", Scale::Fraction);
pub(super) const GAMMA: TermParameter = TermParameter::new("gamma", "γ", Scale::Discount);
pub(super) const LAMBDA: TermParameter =
    TermParameter::new("lambda", "λ", Scale::Fraction).with_fixed_value(0.0);

impl TermParameter {
    /// Creates a free parameter.
    pub const fn new(name: &'static str, symbol: &'static str, scale: Scale) -> Self {
        Self { name, symbol, scale, fixed_value: None }
    }

    pub const fn with_fixed_value(self, value: f64) -> Self {
        Self { fixed_value: Some(value), ..self }
    }

    pub fn is_free(&self) -> bool {
        self.fixed_value.is_none()
    }

    pub fn is_fixed_at_zero(&self) -> bool {
        self.fixed_value == Some(0.0)
    }
}

impl fmt::Display for TermParameter {
    /// Formats the parameter for a methods section, as `α free` or `γ = 0.5`.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fixed_value {
            Some(value) => write!(formatter, "{} = {value}", self.symbol),
            None => write!(formatter, "{} free", self.symbol),
        }
    }
}

/// The values of a term's parameters in one pass, which differentiates with respect to
/// `PARTS - 1` consecutive free parameters and holds the others constant.
#[derive(Clone, Copy, Debug)]
pub(super) struct DualParameters<'a, const PARTS: usize> {
    pub parameters: &'a [TermParameter],
    /// The constrained value of each free parameter.
    pub free_values: &'a [f64],
    /// The index in `free_values` of the first parameter that the pass differentiates by.
    pub first_variable: usize,
}

impl<const PARTS: usize> DualParameters<'_, PARTS> {
    /// Returns all `COUNT` parameters, fixed and free, in the order of their declaration.
    pub fn to_array<const COUNT: usize>(self) -> [Dual<PARTS>; COUNT] {
        assert_eq!(self.parameters.len(), COUNT, "COUNT must be the term's number of parameters");
        let mut free_index = 0;
        std::array::from_fn(|index| {
            if let Some(value) = self.parameters[index].fixed_value {
                return value.into();
            }
            let value = self.free_values[free_index];
            let offset = free_index.checked_sub(self.first_variable);
            free_index += 1;
            // `Dual::variable` creates a constant if the part is out of range.
            Dual::variable(value, offset.map_or(PARTS, |offset| offset + 1))
        })
    }
}
