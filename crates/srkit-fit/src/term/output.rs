//! The buffer that receives a term's values and derivatives.

use srkit_core::dual::Dual;

/// A term's value in each of a subject's slots, which is 0 where it has none, and optionally its
/// Jacobian. It keeps its capacity between evaluations.
#[derive(Debug, Default)]
pub(crate) struct TermOutput {
    values: Vec<f64>,
    /// The derivatives of `values` with respect to each free parameter, concatenated.
    jacobian: Vec<f64>,
    floored_slots: Vec<usize>,
}

impl TermOutput {
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn into_values(self) -> Vec<f64> {
        self.values
    }

    /// Returns the derivative in each slot with respect to the free parameter at `free_index`.
    pub fn get_derivatives(&self, free_index: usize) -> &[f64] {
        &self.jacobian[free_index * self.values.len()..][..self.values.len()]
    }

    /// The slots in which a probability was clamped to its floor, in ascending order.
    pub fn floored_slots(&self) -> &[usize] {
        &self.floored_slots
    }

    /// Sets `slot_count` values, each with `derivative_count` derivatives, to 0.
    pub(super) fn reset(&mut self, slot_count: usize, derivative_count: usize) {
        self.values.clear();
        self.values.resize(slot_count, 0.0);
        self.jacobian.clear();
        self.jacobian.resize(slot_count * derivative_count, 0.0);
    }

    /// Returns the writer of a pass whose first derivative is by the free parameter at
    /// `first_variable`.
    pub(super) fn start_pass(&mut self, first_variable: usize) -> OutputWriter<'_> {
        self.floored_slots.clear();
        OutputWriter {
            derivatives: &mut self.jacobian[first_variable * self.values.len()..],
            values: &mut self.values,
            floored_slots: &mut self.floored_slots,
        }
    }
}

/// The part of a [`TermOutput`] that one pass writes.
pub(super) struct OutputWriter<'a> {
    values: &'a mut [f64],
    derivatives: &'a mut [f64],
    floored_slots: &'a mut Vec<usize>,
}

impl OutputWriter<'_> {
    #[inline(always)]
    pub fn set_value<const PARTS: usize>(&mut self, slot: usize, value: Dual<PARTS>) {
        self.values[slot] = value.value();
        for part in 1..PARTS {
            self.derivatives[(part - 1) * self.values.len() + slot] = value.0[part];
        }
    }

    /// Records that a probability in `slot` was clamped to its floor.
    #[inline(always)]
    pub fn mark_floored(&mut self, slot: usize) {
        self.floored_slots.push(slot);
    }
}
