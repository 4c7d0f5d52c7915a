//! Dual numbers, for forward-mode automatic differentiation of the learning rules.
//!
//! `Dual<1>` is an `f64` with no overhead, so each rule is written once for both learning and
//! fitting. A matrix of dual numbers stores each part in separate SIMD vectors.

use std::ops::{Add, Mul, Sub};

use pulp::Simd;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A value, followed by its partial derivatives with respect to `PARTS - 1` variables.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dual<const PARTS: usize>(pub [f64; PARTS]);

impl<const PARTS: usize> Dual<PARTS> {
    /// The constant 0.
    pub const ZERO: Self = Self([0.0; PARTS]);

    /// Returns the independent variable whose derivative is stored at index `part_index`, or a
    /// constant if `part_index >= PARTS`.
    pub fn variable(value: f64, part_index: usize) -> Self {
        Self(std::array::from_fn(
            |index| if index == 0 { value } else { f64::from(index == part_index) },
        ))
    }

    /// Returns the value without its derivatives.
    #[inline(always)]
    pub fn value(self) -> f64 {
        self.0[0]
    }

    /// Returns f(`self`), given the `value` and the `derivative` of f at `self.value()`.
    #[inline(always)]
    pub fn apply_chain_rule(self, value: f64, derivative: f64) -> Self {
        let mut result = self * derivative;
        result.0[0] = value;
        result
    }

    /// Returns the reciprocal.
    #[inline(always)]
    pub fn recip(self) -> Self {
        let inverse = self.value().recip();
        self.apply_chain_rule(inverse, -inverse * inverse)
    }

    /// Returns the sum of the absolute values of all parts.
    #[inline(always)]
    pub fn l1_norm(self) -> f64 {
        self.0[1..].iter().fold(self.value().abs(), |sum, part| sum + part.abs())
    }

    #[inline(always)]
    fn zip_with(mut self, other: Self, combine_parts: impl Fn(f64, f64) -> f64) -> Self {
        for (left, right) in self.0.iter_mut().zip(other.0) {
            *left = combine_parts(*left, right);
        }
        self
    }

    #[inline(always)]
    pub(crate) fn splat<S: Simd>(self, simd: S) -> DualVector<S, PARTS> {
        let mut vector = [simd.splat_f64s(0.0); PARTS];
        for (vector, part) in vector.iter_mut().zip(self.0) {
            *vector = simd.splat_f64s(part);
        }
        vector
    }
}

impl<const PARTS: usize> Default for Dual<PARTS> {
    fn default() -> Self {
        Self::ZERO
    }
}

impl<const PARTS: usize> From<f64> for Dual<PARTS> {
    #[inline(always)]
    fn from(constant: f64) -> Self {
        Self::ZERO.apply_chain_rule(constant, 0.0)
    }
}

impl<const PARTS: usize> Add for Dual<PARTS> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip_with(other, f64::add)
    }
}

impl<const PARTS: usize> Sub for Dual<PARTS> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip_with(other, f64::sub)
    }
}

impl<const PARTS: usize> Mul<f64> for Dual<PARTS> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        self.zip_with(self, |part, _| part * factor)
    }
}

impl<const PARTS: usize> Mul for Dual<PARTS> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        (self * other.value() + other * self.value())
            .apply_chain_rule(self.value() * other.value(), 1.0)
    }
}

/// A dual number is serialised as the sequence of its parts.
impl<const PARTS: usize> Serialize for Dual<PARTS> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0[..].serialize(serializer)
    }
}

impl<'de, const PARTS: usize> Deserialize<'de> for Dual<PARTS> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <[f64; PARTS]>::try_from(Vec::deserialize(deserializer)?)
            .map(Self)
            .map_err(|parts| D::Error::invalid_length(parts.len(), &"one number for each part"))
    }
}

/// One dual number per SIMD lane, stored as one vector per part.
pub(crate) type DualVector<S, const PARTS: usize> = [<S as Simd>::f64s; PARTS];

/// Returns a·b in each lane.
#[inline(always)]
pub(crate) fn mul<S: Simd, const PARTS: usize>(
    simd: S,
    a: DualVector<S, PARTS>,
    b: DualVector<S, PARTS>,
) -> DualVector<S, PARTS> {
    let mut product = [simd.mul_f64s(a[0], b[0]); PARTS];
    for part in 1..PARTS {
        product[part] = simd.mul_add_e_f64s(a[0], b[part], simd.mul_f64s(a[part], b[0]));
    }
    product
}

/// Returns a·b + `sum` in each lane.
#[inline(always)]
pub(crate) fn mul_add<S: Simd, const PARTS: usize>(
    simd: S,
    a: DualVector<S, PARTS>,
    b: DualVector<S, PARTS>,
    mut sum: DualVector<S, PARTS>,
) -> DualVector<S, PARTS> {
    sum[0] = simd.mul_add_e_f64s(a[0], b[0], sum[0]);
    for part in 1..PARTS {
        sum[part] =
            simd.mul_add_e_f64s(a[0], b[part], simd.mul_add_e_f64s(a[part], b[0], sum[part]));
    }
    sum
}

/// Returns a − b in each lane.
#[inline(always)]
pub(crate) fn sub<S: Simd, const PARTS: usize>(
    simd: S,
    mut a: DualVector<S, PARTS>,
    b: DualVector<S, PARTS>,
) -> DualVector<S, PARTS> {
    for part in 0..PARTS {
        a[part] = simd.sub_f64s(a[part], b[part]);
    }
    a
}

/// Returns a + b in each lane.
#[inline(always)]
pub(crate) fn add<S: Simd, const PARTS: usize>(
    simd: S,
    mut a: DualVector<S, PARTS>,
    b: DualVector<S, PARTS>,
) -> DualVector<S, PARTS> {
    for part in 0..PARTS {
        a[part] = simd.add_f64s(a[part], b[part]);
    }
    a
}
