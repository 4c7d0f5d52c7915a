//! TD(λ) in O(n) per step instead of O(n²).
//!
//! The standard algorithm increments z\[s\], adds α·z\[i\]·δ to every row i, and multiplies z by
//! γλ. All rows receive the same error δ and all traces decay at the same rate, so the additions
//! can be deferred: the effective row i is `rows[i] + weights[i] * pending_update`, and its trace
//! is `weights[i] * scale`.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::one_step::ColumnPosition;
use super::{Count, TdConfig};
use crate::dual::{Dual, DualVector, mul_add, sub};

/// The weights grow as 1/scale and lose precision by that factor, so the pending update is flushed
/// when the scale falls below this.
const MIN_SCALE: f64 = 1e-4;
/// A trace below this changes a row by less than a rounding error, and is set to zero.
const MIN_TRACE: f64 = 1e-17;

/// Eligibility traces with deferred updates: each row has a weight for the pending update.
#[derive(Debug, Default)]
pub(super) struct DeferredTraces<const PARTS: usize> {
    counts_next_state: bool,
    alpha: Dual<PARTS>,
    gamma: Dual<PARTS>,
    decay: Dual<PARTS>,
    retention: Dual<PARTS>,
    scale: Dual<PARTS>,
    pub weights: Vec<Dual<PARTS>>,
    /// The rows with a nonzero weight, plus one extra slot so that appending a row needs no branch.
    active_rows: Vec<u32>,
    active_count: usize,
    /// A single 1 between two rows of zeros. Every one-hot row is a slice of it.
    one_hot_table: Vec<f64>,
}

/// The mutable state of a [`DeferredTraces`]. It is equal in all the tiles of one matrix.
#[derive(Serialize, Deserialize)]
pub(super) struct TraceState {
    scale: Dual<1>,
    /// The index and the weight of each row with a nonzero weight, in order of activation.
    active_rows: Vec<(u32, Dual<1>)>,
}

impl DeferredTraces<1> {
    pub fn get_state(&self) -> TraceState {
        let active_rows = self.active_rows[..self.active_count]
            .iter()
            .map(|&row| (row, self.weights[row as usize]));
        TraceState { scale: self.scale, active_rows: active_rows.collect() }
    }

    /// Restores `state` into newly created traces.
    pub fn set_state(&mut self, state: &TraceState) {
        (self.scale, self.active_count) = (state.scale, state.active_rows.len());
        for (slot, &(row, weight)) in self.active_rows.iter_mut().zip(&state.active_rows) {
            (*slot, self.weights[row as usize]) = (row, weight);
        }
    }
}

impl<const PARTS: usize> DeferredTraces<PARTS> {
    /// Creates zero traces for rows of `width` elements. `rates` holds alpha, gamma and lambda.
    pub fn new(rates: [Dual<PARTS>; 3], config: &TdConfig, width: usize) -> Self {
        let mut traces = Self::default();
        traces.reset(rates, config, width);
        traces
    }

    /// Restores the state that [`DeferredTraces::new`] creates, reusing the allocations.
    pub fn reset(
        &mut self,
        [alpha, gamma, lambda]: [Dual<PARTS>; 3],
        config: &TdConfig,
        width: usize,
    ) {
        self.counts_next_state = config.count == Count::Next;
        (self.alpha, self.gamma, self.decay) = (alpha, gamma, gamma * lambda);
        self.retention = config.trace.retention_factor(alpha);
        self.scale = 1.0.into();
        self.weights.clear();
        self.weights.resize(config.row_count(), Dual::ZERO);
        self.active_rows.resize(config.row_count() + 1, 0);
        self.active_count = 0;
        self.one_hot_table.clear();
        self.one_hot_table.extend((0..2 * width).map(|index| f64::from(index == width)));
    }

    /// Learns from one transition, or clears the traces if `from` or `to` is out of range.
    ///
    /// Each row of `rows` is as long as `pending_update`, and `column_positions` has one element
    /// per row.
    #[inline(always)]
    pub fn learn_transition<S: Simd>(
        &mut self,
        simd: S,
        rows: &mut [DualVector<S, PARTS>],
        pending_update: &mut [DualVector<S, PARTS>],
        column_positions: &[ColumnPosition],
        (from, to): (usize, usize),
    ) {
        let is_transition = from < column_positions.len() && to < column_positions.len();
        self.scale = if is_transition { self.scale * self.decay } else { Dual::ZERO };
        if self.scale.value() < MIN_SCALE {
            self.flush_pending(simd, rows, pending_update);
        }
        if !is_transition {
            return;
        }
        let (old_weight, next_weight) = (self.weights[from], self.weights[to]);
        let new_weight = self.retention * old_weight + self.scale.recip();
        self.weights[from] = new_weight;
        self.active_rows[self.active_count] = from as u32;
        self.active_count += usize::from(old_weight.l1_norm() == 0.0);

        let (vector_count, ColumnPosition { vector: vector_index, lane }) = (
            pending_update.len(),
            column_positions[if self.counts_next_state { to } else { from }],
        );
        let (width, column) = (
            vector_count * S::F64_LANES,
            usize::from(vector_index) * S::F64_LANES + usize::from(lane),
        );
        let one_hot = &self.one_hot_table
            [if lane < ColumnPosition::ALL_LANES { width - column } else { 0 }..][..width];

        // δ = one_hot + γ·rows[to] − rows[from] + pending_coefficient·pending_update
        let pending_coefficient = (self.gamma * next_weight - old_weight).splat(simd);
        let weight_correction = (old_weight - new_weight).splat(simd);
        let (gamma, step_size) = (self.gamma.splat(simd), (self.alpha * self.scale).splat(simd));
        let rows = std::cell::Cell::from_mut(rows).as_slice_of_cells();
        let (current_row, next_row) = (
            &rows[from * vector_count..][..vector_count],
            &rows[to * vector_count..][..vector_count],
        );
        for (vector_index, pending_vector) in pending_update.iter_mut().enumerate() {
            let mut indicator = Dual::ZERO.splat(simd);
            indicator[0] = bytemuck::pod_read_unaligned(bytemuck::cast_slice(
                &one_hot[vector_index * S::F64_LANES..][..S::F64_LANES],
            ));
            let stored_error = sub(
                simd,
                mul_add(simd, gamma, next_row[vector_index].get(), indicator),
                current_row[vector_index].get(),
            );
            current_row[vector_index].set(mul_add(
                simd,
                weight_correction,
                *pending_vector,
                current_row[vector_index].get(),
            ));
            *pending_vector = mul_add(
                simd,
                step_size,
                mul_add(simd, pending_coefficient, *pending_vector, stored_error),
                *pending_vector,
            );
        }
    }

    /// Adds the pending update to each active row, and absorbs the scale into the weights.
    #[inline(always)]
    fn flush_pending<S: Simd>(
        &mut self,
        simd: S,
        rows: &mut [DualVector<S, PARTS>],
        pending_update: &mut [DualVector<S, PARTS>],
    ) {
        for slot in 0..std::mem::take(&mut self.active_count) {
            let row = self.active_rows[slot] as usize;
            let weight = self.weights[row].splat(simd);
            for (element, &pending_vector) in rows[row * pending_update.len()..]
                [..pending_update.len()]
                .iter_mut()
                .zip(&*pending_update)
            {
                *element = mul_add(simd, weight, pending_vector, *element);
            }
            let trace = self.weights[row] * self.scale;
            let is_active = trace.l1_norm() >= MIN_TRACE;
            self.weights[row] = if is_active { trace } else { Dual::ZERO };
            self.active_rows[self.active_count] = row as u32;
            self.active_count += usize::from(is_active);
        }
        pending_update.fill(Dual::ZERO.splat(simd));
        self.scale = 1.0.into();
    }
}
