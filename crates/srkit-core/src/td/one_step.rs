//! TD(0): M\[s\] += α(e + γM\[s′\] − M\[s\]), where e is the one-hot vector of the counted state.

use std::cell::Cell;

use pulp::Simd;

use super::{Count, TdConfig};
use crate::dual::{Dual, DualVector, add, mul, mul_add, sub};
use crate::simd::MAX_LANES;

/// The position of a column in a packed row.
#[derive(Clone, Copy, Debug)]
pub(super) struct ColumnPosition {
    pub vector: u16,
    /// The lane index, [`ColumnPosition::ALL_LANES`], or the next value for a column outside the
    /// tile.
    pub lane: u8,
}

impl ColumnPosition {
    pub const ALL_LANES: u8 = MAX_LANES as u8;
    /// The position of a column in another tile. Adding a zero vector for it is faster than an
    /// unpredictable branch.
    pub const OUTSIDE_TILE: Self = Self { vector: 0, lane: Self::ALL_LANES + 1 };

    #[inline(always)]
    pub fn from_column(column: usize, lane_count: usize) -> Self {
        Self { vector: (column / lane_count) as u16, lane: (column % lane_count) as u8 }
    }

    #[inline(always)]
    fn table_index(self) -> usize {
        (usize::from(self.lane) + 1) * MAX_NARROW_VECTORS
    }
}

/// Up to this many vectors per row, adding a full one-hot row is faster than storing one vector
/// twice.
const MAX_NARROW_VECTORS: usize = 6;

/// A row with interior mutability, because the two rows of a self-transition alias.
type SharedRow<S, const PARTS: usize> = [Cell<DualVector<S, PARTS>>];

/// For each value of [`ColumnPosition::lane`], a vector with α in that lane. The vectors are
/// separated by zeros, so that the αe of a narrow row is a contiguous slice of the table.
pub(super) type OneHotTable<S, const PARTS: usize> = [DualVector<S, PARTS>; ONE_HOT_TABLE_LENGTH];
pub(super) const ONE_HOT_TABLE_LENGTH: usize = (MAX_LANES + 3) * MAX_NARROW_VECTORS;

#[inline(always)]
pub(super) fn build_one_hot_table<S: Simd, const PARTS: usize>(
    simd: S,
    alpha: DualVector<S, PARTS>,
) -> OneHotTable<S, PARTS> {
    let lane_indices = simd.partial_load_f64s(&[0., 1., 2., 3., 4., 5., 6., 7.]);
    let mut table = [Dual::ZERO.splat(simd); ONE_HOT_TABLE_LENGTH];
    for lane in 0..S::F64_LANES {
        let is_lane = simd.equal_f64s(lane_indices, simd.splat_f64s(lane as f64));
        for (part, alpha) in table[(lane + 1) * MAX_NARROW_VECTORS].iter_mut().zip(alpha) {
            *part = simd.select_f64s(is_lane, alpha, *part);
        }
    }
    table[(usize::from(ColumnPosition::ALL_LANES) + 1) * MAX_NARROW_VECTORS] = alpha;
    table
}

/// The TD(0) update of one row at fixed α and γ.
pub(super) struct RowUpdate<'a, S: Simd, const PARTS: usize> {
    simd: S,
    /// 1 − α.
    retention: DualVector<S, PARTS>,
    /// αγ.
    bootstrap_weight: DualVector<S, PARTS>,
    one_hot_table: &'a OneHotTable<S, PARTS>,
}

impl<'a, S: Simd, const PARTS: usize> RowUpdate<'a, S, PARTS> {
    #[inline(always)]
    pub fn new(
        simd: S,
        [alpha, gamma]: [DualVector<S, PARTS>; 2],
        one_hot_table: &'a OneHotTable<S, PARTS>,
    ) -> Self {
        let (retention, bootstrap_weight) =
            (sub(simd, Dual::from(1.0).splat(simd), alpha), mul(simd, alpha, gamma));
        Self { simd, retention, bootstrap_weight, one_hot_table }
    }

    #[inline(always)]
    pub fn apply(
        &self,
        [current_row, next_row]: [&SharedRow<S, PARTS>; 2],
        position: ColumnPosition,
    ) {
        if current_row.len() <= MAX_NARROW_VECTORS {
            let one_hot = &self.one_hot_table
                [position.table_index() - usize::from(position.vector)..][..current_row.len()];
            for ((current_row, next_row), &one_hot) in current_row.iter().zip(next_row).zip(one_hot)
            {
                current_row.set(add(
                    self.simd,
                    self.blend_rows(current_row.get(), next_row.get()),
                    one_hot,
                ));
            }
            return;
        }
        for (current_row, next_row) in current_row.iter().zip(next_row) {
            current_row.set(self.blend_rows(current_row.get(), next_row.get()));
        }
        self.add_one_hot(current_row, position);
    }

    #[inline(always)]
    fn blend_rows(
        &self,
        current_vector: DualVector<S, PARTS>,
        next_vector: DualVector<S, PARTS>,
    ) -> DualVector<S, PARTS> {
        mul_add(
            self.simd,
            self.retention,
            current_vector,
            mul(self.simd, self.bootstrap_weight, next_vector),
        )
    }

    /// Adds αe as a full vector, because a scalar store would stall store-to-load forwarding on the
    /// next load of the row.
    #[inline(always)]
    fn add_one_hot(&self, row: &SharedRow<S, PARTS>, position: ColumnPosition) {
        let vector = &row[usize::from(position.vector)];
        vector.set(add(self.simd, vector.get(), self.one_hot_table[position.table_index()]));
    }
}

/// The TD(0) update for a transition between two rows, under a [`TdConfig`].
pub(super) struct StepKernel<'a, S: Simd, const PARTS: usize> {
    update: RowUpdate<'a, S, PARTS>,
    counts_next_state: bool,
    terminal_mask: &'a [bool],
    /// The position of the column of each row's state.
    column_positions: &'a [ColumnPosition],
}

impl<'a, S: Simd, const PARTS: usize> StepKernel<'a, S, PARTS> {
    #[inline(always)]
    pub fn new(
        update: RowUpdate<'a, S, PARTS>,
        config: &'a TdConfig,
        column_positions: &'a [ColumnPosition],
    ) -> Self {
        Self {
            update,
            counts_next_state: config.count == Count::Next,
            terminal_mask: &config.terminal,
            column_positions,
        }
    }

    #[inline(always)]
    pub fn update_forward(&self, rows: [&SharedRow<S, PARTS>; 2], from: usize, to: usize) {
        self.update.apply(rows, self.get_counted_position(from, to));
    }

    /// Updates each of the two rows from the values that both had before the step.
    #[inline(always)]
    pub fn update_bidirectional(
        &self,
        [current_row, next_row]: [&SharedRow<S, PARTS>; 2],
        from: usize,
        to: usize,
    ) {
        if from == to || self.terminal_mask[to] {
            return self.update_forward([current_row, next_row], from, to);
        }
        for (current_row, next_row) in current_row.iter().zip(next_row) {
            let (current_value, next_value) = (current_row.get(), next_row.get());
            current_row.set(self.update.blend_rows(current_value, next_value));
            next_row.set(self.update.blend_rows(next_value, current_value));
        }
        self.update.add_one_hot(current_row, self.get_counted_position(from, to));
        self.update.add_one_hot(next_row, self.get_counted_position(to, from));
    }

    #[inline(always)]
    fn get_counted_position(&self, from: usize, to: usize) -> ColumnPosition {
        self.column_positions[if self.counts_next_state { to } else { from }]
    }
}
