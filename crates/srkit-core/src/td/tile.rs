//! Tiles: a few columns of one or more matrices, packed for the SIMD kernels.

use std::cell::Cell;
use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::one_step::{self, ColumnPosition, RowUpdate, StepKernel};
use super::traces::{DeferredTraces, TraceState};
use super::{Setting, TdConfig};
use crate::Result;
use crate::dual::{Dual, DualVector};
use crate::memory::Buffer;
use crate::simd::{MAX_LANES, SimdLevel};

/// The maximum width of a tile, in vectors. A wider tile exceeds the cache for little gain.
const MAX_VECTORS: usize = 32;
/// The maximum width with traces, at which the pending update fits in registers.
const MAX_VECTORS_WITH_TRACES: usize = 8;

/// Returns the maximum number of vectors in a row of a tile for `setting`.
pub(super) fn max_vectors_per_row(setting: Setting) -> usize {
    if setting.has_traces() { MAX_VECTORS_WITH_TRACES } else { MAX_VECTORS }
}

/// The elements that a tile holds. A setting is an index into the run's list of settings.
#[derive(Clone, Debug)]
pub(super) enum TileLayout {
    /// The lanes of a vector are adjacent columns of one setting's matrix.
    AlongRow { setting_index: usize, columns: Range<usize> },
    /// The lanes of a vector are different settings, and each vector is one column.
    AcrossSettings { setting_indices: Vec<usize>, columns: Range<usize> },
}

impl TileLayout {
    /// Splits `column_count` columns into `strip_count` ranges of nearly equal width, with
    /// boundaries at multiples of `lane_count`.
    pub fn split_columns(
        column_count: usize,
        lane_count: usize,
        strip_count: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        let vector_count = column_count.div_ceil(lane_count);
        let compute_boundary = move |strip_index: usize| {
            (strip_index * vector_count / strip_count * lane_count).min(column_count)
        };
        (0..strip_count).map(move |strip_index| {
            compute_boundary(strip_index)..compute_boundary(strip_index + 1)
        })
    }

    pub fn setting_indices(&self) -> &[usize] {
        match self {
            Self::AlongRow { setting_index: setting, .. } => std::slice::from_ref(setting),
            Self::AcrossSettings { setting_indices: settings, .. } => settings,
        }
    }

    pub fn columns(&self) -> Range<usize> {
        let (Self::AlongRow { columns, .. } | Self::AcrossSettings { columns, .. }) = self;
        columns.clone()
    }
}

/// The elements of a [`TileLayout`] in row-major order, and the state of their traces.
#[derive(Debug)]
pub(super) struct Tile {
    layout: TileLayout,
    simd_level: SimdLevel,
    lane_count: usize,
    /// The number of elements in a row, padded to a multiple of the lane count.
    width: usize,
    values: Buffer,
    alpha: [f64; MAX_LANES],
    gamma: [f64; MAX_LANES],
    /// The position of the column of each row's state.
    column_positions: Vec<ColumnPosition>,
    traces: Option<TileTraces>,
}

/// The eligibility traces of a tile.
#[derive(Debug)]
struct TileTraces {
    traces: DeferredTraces<1>,
    /// The update that has not been added to the rows. Each row has a weight for it in `traces`.
    pending_update: Vec<f64>,
}

impl Tile {
    pub fn new(
        layout: TileLayout,
        settings: &[Setting],
        config: &TdConfig,
        simd_level: SimdLevel,
    ) -> Result<Self> {
        let lane_count = simd_level.lane_count();
        let setting_indices = layout.setting_indices();
        let get_lane_setting =
            |lane: usize| settings[setting_indices[lane.min(setting_indices.len() - 1)]];
        let width = match &layout {
            TileLayout::AlongRow { columns, .. } => columns.len().next_multiple_of(lane_count),
            TileLayout::AcrossSettings { columns, .. } => columns.len() * lane_count,
        };
        let mut column_positions = vec![ColumnPosition::OUTSIDE_TILE; config.row_count()];
        for (tile_column, state) in
            layout.columns().filter_map(|column| config.get_column_state(column)).enumerate()
        {
            column_positions[state * config.rows_per_state..][..config.rows_per_state].fill(
                match layout {
                    TileLayout::AlongRow { .. } => {
                        ColumnPosition::from_column(tile_column, lane_count)
                    }
                    TileLayout::AcrossSettings { .. } => ColumnPosition {
                        vector: tile_column as u16,
                        lane: ColumnPosition::ALL_LANES,
                    },
                },
            );
        }
        let Setting { alpha, gamma, lambda } = get_lane_setting(0);
        Ok(Self {
            column_positions,
            values: Buffer::workspace(&[config.row_count(), width])?,
            alpha: std::array::from_fn(|lane| get_lane_setting(lane).alpha),
            gamma: std::array::from_fn(|lane| get_lane_setting(lane).gamma),
            traces: get_lane_setting(0).has_traces().then(|| TileTraces {
                traces: DeferredTraces::new([alpha, gamma, lambda].map(Dual::from), config, width),
                pending_update: vec![0.0; width],
            }),
            layout,
            simd_level,
            lane_count,
            width,
        })
    }

    /// Copies the tile's elements from `matrices`, which holds one matrix per setting.
    pub fn load_matrices(&mut self, matrices: &[f64], config: &TdConfig) {
        let (columns, matrix_length) =
            (self.layout.columns(), config.row_count() * config.column_count());
        for (lane, setting_index) in self.layout.setting_indices().iter().enumerate() {
            let rows = matrices[setting_index * matrix_length..][..matrix_length]
                .chunks_exact(config.column_count());
            for (packed_row, row) in self.values.chunks_exact_mut(self.width).zip(rows) {
                let row = &row[columns.clone()];
                match self.layout {
                    TileLayout::AlongRow { .. } => packed_row[..row.len()].copy_from_slice(row),
                    TileLayout::AcrossSettings { .. } => {
                        for (destination, source) in
                            packed_row[lane..].iter_mut().step_by(self.lane_count).zip(row)
                        {
                            *destination = *source;
                        }
                    }
                }
            }
        }
    }

    /// Copies the tile's elements to `matrices`, which holds one matrix per setting.
    pub fn store_matrices(&self, matrices: &mut [f64], config: &TdConfig) {
        let matrix_length = config.row_count() * config.column_count();
        for (lane, setting_index) in self.layout.setting_indices().iter().enumerate() {
            for (index, row) in matrices[setting_index * matrix_length..][..matrix_length]
                .chunks_exact_mut(config.column_count())
                .enumerate()
            {
                self.read_row(index, lane, row);
            }
        }
    }

    /// Copies the tile's columns of the row at `index`, for the setting in `lane`, into the
    /// full-width `row`.
    #[inline]
    pub fn read_row(&self, index: usize, lane: usize, row: &mut [f64]) {
        let (packed_row, row) =
            (&self.values[index * self.width..][..self.width], &mut row[self.layout.columns()]);
        match self.layout {
            TileLayout::AlongRow { .. } => row.copy_from_slice(&packed_row[..row.len()]),
            TileLayout::AcrossSettings { .. } => {
                for (destination, source) in
                    row.iter_mut().zip(packed_row[lane..].iter().step_by(self.lane_count))
                {
                    *destination = *source;
                }
            }
        }
        if let Some(TileTraces { traces, pending_update }) = &self.traces {
            for (value, increment) in row.iter_mut().zip(pending_update) {
                *value += traces.weights[index].value() * increment;
            }
        }
    }

    /// Copies an [`AlongRow`](TileLayout::AlongRow) tile into `matrix` without its pending update,
    /// and that update into the full-width row `pending_update`. Returns the state of the traces,
    /// if there are any.
    pub fn save_state(&self, matrix: &mut [f64], pending_update: &mut [f64]) -> Option<TraceState> {
        let columns = self.layout.columns();
        for (row, packed_row) in
            matrix.chunks_exact_mut(pending_update.len()).zip(self.values.chunks_exact(self.width))
        {
            row[columns.clone()].copy_from_slice(&packed_row[..columns.len()]);
        }
        let TileTraces { traces, pending_update: tile_pending } = self.traces.as_ref()?;
        pending_update[columns.clone()].copy_from_slice(&tile_pending[..columns.len()]);
        Some(traces.get_state())
    }

    /// Restores the traces and `pending_update` from the output of [`Tile::save_state`].
    pub fn restore_traces(&mut self, state: &TraceState, pending_update: &[f64]) {
        if let Some(TileTraces { traces, pending_update: tile_pending }) = &mut self.traces {
            let pending_update = &pending_update[self.layout.columns()];
            tile_pending[..pending_update.len()].copy_from_slice(pending_update);
            traces.set_state(state);
        }
    }

    /// Returns the largest absolute value of an element, or NaN if any is NaN. The traces must have
    /// been cleared.
    pub fn compute_max_abs(&self) -> f64 {
        f64::from_bits(self.values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0))
    }

    /// Learns from each pair of consecutive `visits`. The traces persist until the next call.
    pub fn learn_sequence(&mut self, visits: &[u32], config: &TdConfig) {
        self.simd_level.dispatch(LearnKernel { tile: self, visits, config });
    }
}

struct LearnKernel<'a> {
    tile: &'a mut Tile,
    visits: &'a [u32],
    config: &'a TdConfig,
}

impl WithSimd for LearnKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // Each width is monomorphised, so that a step has no loop and few bounds checks.
        macro_rules! dispatch_width {
            ($($vectors:literal)*) => {
                match self.tile.width / S::F64_LANES {
                    $($vectors => simd.vectorize(FixedWidthKernel::<$vectors>(self)),)*
                    _ => simd.vectorize(FixedWidthKernel::<MAX_VECTORS>(self)),
                }
            };
        }
        dispatch_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    }
}

struct FixedWidthKernel<'a, const VECTORS: usize>(LearnKernel<'a>);

impl<const VECTORS: usize> WithSimd for FixedWidthKernel<'_, VECTORS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let LearnKernel {
            tile: Tile { values, column_positions, traces, alpha, gamma, .. },
            visits,
            config,
        } = self.0;
        let steps = visits.windows(2).map(|step| (step[0] as usize, step[1] as usize));
        if VECTORS <= MAX_VECTORS_WITH_TRACES
            && let Some(TileTraces { traces: saved_traces, pending_update: saved_pending }) = traces
        {
            // Local copies can be held in registers.
            let mut traces = std::mem::take(saved_traces);
            let mut pending_update: [DualVector<S, 1>; VECTORS] =
                bytemuck::pod_read_unaligned(bytemuck::cast_slice(saved_pending));
            let values = bytemuck::cast_slice_mut(values);
            for step in steps {
                traces.learn_transition(simd, values, &mut pending_update, column_positions, step);
            }
            saved_pending.copy_from_slice(bytemuck::cast_slice(&pending_update));
            *saved_traces = traces;
            return;
        }
        let rows: &mut [[DualVector<S, 1>; VECTORS]] = bytemuck::cast_slice_mut(values);
        let rows = &Cell::from_mut(rows).as_slice_of_cells()[..column_positions.len()];
        let rates = [[simd.partial_load_f64s(alpha)], [simd.partial_load_f64s(gamma)]];
        let one_hot_table = one_step::build_one_hot_table(simd, rates[0]);
        let kernel =
            StepKernel::new(RowUpdate::new(simd, rates, &one_hot_table), config, column_positions);
        // A break in the sequence is encoded as an out-of-range row index.
        let steps = steps.filter(|&(from, to)| from < rows.len() && to < rows.len());
        if config.bidirectional {
            for (from, to) in steps {
                kernel.update_bidirectional(
                    [rows[from].as_array_of_cells(), rows[to].as_array_of_cells()],
                    from,
                    to,
                );
            }
        } else {
            for (from, to) in steps {
                kernel.update_forward(
                    [rows[from].as_array_of_cells(), rows[to].as_array_of_cells()],
                    from,
                    to,
                );
            }
        }
    }
}
