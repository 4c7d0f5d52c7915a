//! A pass of TD learning over one sequence with dual numbers, in which an observer reads the matrix
//! before each step. Behavioural models compute their regressors with it.

use std::cell::Cell;

use pulp::{Simd, WithSimd};

use super::config::{InitialValues, Start, TdConfig};
use super::one_step::{self, ColumnPosition, RowUpdate, StepKernel};
use super::traces::DeferredTraces;
use crate::Result;
use crate::dual::{Dual, DualVector};
use crate::memory::Buffer;
use crate::simd::SimdLevel;

/// A read-only view of the current matrix, including the derivatives of its elements.
#[derive(Clone, Copy)]
pub struct MatrixView<'a, const PARTS: usize> {
    values: &'a [f64],
    pending_update: &'a [f64],
    /// Each row's weight for `pending`. Empty without traces.
    weights: &'a [Dual<PARTS>],
    /// The number of SIMD lanes, which is a power of two.
    lane_count: usize,
}

impl<const PARTS: usize> MatrixView<'_, PARTS> {
    /// Returns the element at `row` and `column`.
    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> Dual<PARTS> {
        let lane = column & (self.lane_count - 1);
        let offset = (column - lane) * PARTS + lane;
        let stored_element =
            self.gather_parts(&self.values[row * self.pending_update.len() + offset..]);
        if self.weights.is_empty() {
            stored_element
        } else {
            stored_element + self.weights[row] * self.gather_parts(&self.pending_update[offset..])
        }
    }

    /// Returns the dual number whose value is `values[0]` and whose derivatives follow at intervals
    /// of one vector.
    #[inline(always)]
    fn gather_parts(&self, values: &[f64]) -> Dual<PARTS> {
        let mut element = Dual::ZERO;
        for (part, component) in element.0.iter_mut().enumerate() {
            *component = values[part * self.lane_count];
        }
        element
    }
}

/// Reads the matrix during learning. Implementations should mark both methods `#[inline(always)]`,
/// so that they are compiled for the SIMD level.
pub trait StepObserver<const PARTS: usize> {
    /// Called before the update for the transition into `visits[visit_index]`.
    fn before_update(&mut self, _visit_index: usize, _matrix: MatrixView<PARTS>) {}

    /// Called after the last update.
    fn after_last_update(&mut self, _matrix: MatrixView<PARTS>) {}
}

/// The configuration of one learner, and the sequence that it learns from.
pub struct SequencePass<'a, const PARTS: usize> {
    /// The configuration, which must include every column and have no terminal state.
    pub config: &'a TdConfig,
    /// The initialisation of the matrix.
    pub initialization: Start,
    /// Alpha, gamma and lambda. Gamma must be below 1.
    pub rates: [Dual<PARTS>; 3],
    /// The visited row indices, with [`MISSING`](crate::table::MISSING) at each break.
    pub visits: &'a [u32],
}

/// The buffers of a [`SequencePass`], which can be reused by passes of any size.
#[derive(Debug, Default)]
pub struct SequenceWorkspace<const PARTS: usize> {
    values: Option<Buffer>,
    column_positions: Vec<ColumnPosition>,
    traces: DeferredTraces<PARTS>,
}

impl<const PARTS: usize> SequencePass<'_, PARTS> {
    /// Learns from the sequence with the updates of [`learn`](super::learn), and calls `observer`
    /// before each one.
    ///
    /// # Errors
    ///
    /// Returns an error if the matrix does not fit in memory.
    pub fn run(self, simd_level: SimdLevel, observer: &mut impl StepObserver<PARTS>) -> Result<()> {
        self.run_in(&mut SequenceWorkspace::default(), simd_level, observer)
    }

    /// Runs the pass as [`SequencePass::run`] does, but allocates only if `workspace` is too small.
    ///
    /// # Errors
    ///
    /// Returns an error if the matrix does not fit in memory.
    pub fn run_in(
        self,
        workspace: &mut SequenceWorkspace<PARTS>,
        simd_level: SimdLevel,
        observer: &mut impl StepObserver<PARTS>,
    ) -> Result<()> {
        let SequenceWorkspace { values, column_positions, traces } = workspace;
        let lane_count = simd_level.lane_count();
        let shape = [
            self.config.row_count() + 1,
            self.config.state_count().next_multiple_of(lane_count),
            PARTS,
        ];
        let length = shape.into_iter().fold(1, usize::saturating_mul);
        let values = match values {
            Some(buffer) if buffer.len() >= length => buffer,
            _ => values.insert(Buffer::workspace(&shape)?),
        };
        column_positions.clear();
        column_positions.extend(
            (0..self.config.row_count()).map(|row| {
                ColumnPosition::from_column(row / self.config.rows_per_state, lane_count)
            }),
        );
        let values = &mut values[..length];
        simd_level.dispatch(PassKernel { pass: self, values, column_positions, traces, observer });
        Ok(())
    }
}

struct PassKernel<'a, Observer, const PARTS: usize> {
    pass: SequencePass<'a, PARTS>,
    /// The pending update, followed by the rows. The initial contents are ignored.
    values: &'a mut [f64],
    column_positions: &'a [ColumnPosition],
    traces: &'a mut DeferredTraces<PARTS>,
    observer: &'a mut Observer,
}

impl<Observer: StepObserver<PARTS>, const PARTS: usize> WithSimd
    for PassKernel<'_, Observer, PARTS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { pass, values, column_positions, traces: saved_traces, observer } = self;
        let SequencePass { config, initialization, rates, visits } = pass;
        let [alpha, gamma, lambda] = rates;
        let (lane_count, vector_count) =
            (S::F64_LANES, config.state_count().div_ceil(S::F64_LANES));
        let (pending_update, values) =
            bytemuck::cast_slice_mut::<_, DualVector<S, PARTS>>(values).split_at_mut(vector_count);
        pending_update.fill(Dual::ZERO.splat(simd));
        let InitialValues { baseline, diagonal } = initialization.compute_values(config, gamma);
        values.fill(baseline.splat(simd));
        for (row, position) in values.chunks_mut(vector_count).zip(column_positions) {
            bytemuck::cast_slice_mut::<_, f64>(&mut row[usize::from(position.vector)])
                [usize::from(position.lane)] += diagonal;
        }

        let one_hot_table = one_step::build_one_hot_table(simd, alpha.splat(simd));
        let step_kernel = StepKernel::new(
            RowUpdate::new(simd, [alpha.splat(simd), gamma.splat(simd)], &one_hot_table),
            config,
            column_positions,
        );
        // A local copy can be held in registers.
        let mut traces = None;
        if (gamma * lambda).l1_norm() > 0.0 {
            saved_traces.reset(rates, config, vector_count * lane_count);
            traces = Some(std::mem::take(saved_traces));
        }
        for (visit_index, step) in (1..).zip(visits.windows(2)) {
            let (from, to) = (step[0] as usize, step[1] as usize);
            let is_transition = from < column_positions.len() && to < column_positions.len();
            if is_transition {
                observer.before_update(
                    visit_index,
                    create_view::<S, PARTS>(values, pending_update, traces.as_ref()),
                );
            }
            if let Some(traces) = &mut traces {
                traces.learn_transition(simd, values, pending_update, column_positions, (from, to));
            } else if is_transition {
                let values = Cell::from_mut(values).as_slice_of_cells();
                let rows = [
                    &values[from * vector_count..][..vector_count],
                    &values[to * vector_count..][..vector_count],
                ];
                if config.bidirectional {
                    step_kernel.update_bidirectional(rows, from, to)
                } else {
                    step_kernel.update_forward(rows, from, to)
                }
            }
        }
        observer.after_last_update(create_view::<S, PARTS>(
            values,
            pending_update,
            traces.as_ref(),
        ));
        if let Some(traces) = traces {
            *saved_traces = traces;
        }
    }
}

#[inline(always)]
fn create_view<'a, S: Simd, const PARTS: usize>(
    values: &'a [DualVector<S, PARTS>],
    pending_update: &'a [DualVector<S, PARTS>],
    traces: Option<&'a DeferredTraces<PARTS>>,
) -> MatrixView<'a, PARTS> {
    let weights = traces.map_or(&[][..], |traces| &traces.weights);
    MatrixView {
        values: bytemuck::cast_slice(values),
        pending_update: bytemuck::cast_slice(pending_update),
        weights,
        lane_count: S::F64_LANES,
    }
}
