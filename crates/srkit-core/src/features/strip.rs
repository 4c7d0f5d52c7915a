//! Three exact methods of applying the TD updates of a block of steps to a strip of W's columns.
//!
//! The TD errors of a block satisfy Δ = C + XW + LΔ, where L is the strictly lower triangle of
//! αXZᵀ. The block therefore adds α((I − L)⁻ᵀZ)ᵀ(C + XW) to W, which needs only matrix products.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_upper_triangular_in_place;
use faer::{Accum, Mat, MatMut, Par};
use pulp::{Simd, WithSimd};

use super::block::{FUSED_STRIP_WIDTH, STEPS_PER_BLOCK, StepBlock};
use crate::linalg::add_scaled;
use crate::memory::Buffer;
use crate::{Result, TaskContext};

/// Columns are independent, so W is partitioned into strips of about this width, which stay in
/// cache.
const TARGET_STRIP_WIDTH: usize = 104;
/// Up to this many features, the setup of the matrix products costs more than they save.
const MAX_FEATURES_FOR_FUSED: usize = 80;

/// The method that applies a block's updates.
pub enum UpdateStrategy {
    Sparse(SparseEntries),
    Fused,
    MatrixProducts,
}

/// The nonzero elements of x and then of αz, for each step in order.
#[derive(Default)]
pub struct SparseEntries {
    /// The index and the value of each element.
    nonzeros: Vec<(usize, f64)>,
    /// The end offsets in `nonzeros` of each step's x and αz.
    end_offsets: Vec<usize>,
}

/// Selects the fastest strategy for `block`. For [`UpdateStrategy::MatrixProducts`], it also
/// multiplies the traces by (I − L)⁻ᵀ.
pub fn select_strategy(block: &mut StepBlock, alpha: f64) -> UpdateStrategy {
    let (step_count, feature_count) = (block.step_count, block.feature_count);
    let is_sparse = |values: &[f64]| {
        values[..step_count * feature_count].iter().filter(|&&value| value != 0.0).count()
            < step_count * feature_count / 4
    };
    if feature_count > FUSED_STRIP_WIDTH
        && is_sparse(&block.differences)
        && is_sparse(&block.traces)
    {
        let mut entries = SparseEntries::default();
        for (difference, trace) in block
            .differences
            .chunks(feature_count)
            .zip(block.traces.chunks(feature_count))
            .take(step_count)
        {
            for (row, factor) in [(difference, 1.0), (trace, alpha)] {
                entries.nonzeros.extend(
                    (0..)
                        .zip(row)
                        .filter(|(_, value)| **value != 0.0)
                        .map(|(index, value)| (index, factor * value)),
                );
                entries.end_offsets.push(entries.nonzeros.len());
            }
        }
        return UpdateStrategy::Sparse(entries);
    }
    if feature_count <= MAX_FEATURES_FOR_FUSED {
        return UpdateStrategy::Fused;
    }
    let ((differences, traces), mut coupling) =
        (block.changes_and_traces(), Mat::zeros(step_count, step_count));
    matmul(
        &mut coupling,
        Accum::Replace,
        traces.as_ref(),
        differences.transpose(),
        -alpha,
        Par::Seq,
    );
    solve_unit_upper_triangular_in_place(coupling.as_ref(), traces, Par::Seq);
    UpdateStrategy::MatrixProducts
}

/// Adjacent columns of W, in row-major order. The last strip of width [`FUSED_STRIP_WIDTH`] may end
/// in padding columns.
pub struct Strip {
    first_column: usize,
    width: usize,
    values: Buffer,
}

impl Strip {
    /// Returns the strips of `diagonal`·I, of dimension `feature_count`.
    pub fn from_scaled_identity(feature_count: usize, diagonal: f64) -> Result<Vec<Self>> {
        let strip_width = if feature_count <= MAX_FEATURES_FOR_FUSED {
            FUSED_STRIP_WIDTH
        } else {
            feature_count
                .div_ceil(feature_count.div_ceil(2 * TARGET_STRIP_WIDTH) * 2)
                .next_multiple_of(4)
        };
        let create_strip = |first_column: usize| {
            let width = if feature_count <= MAX_FEATURES_FOR_FUSED {
                FUSED_STRIP_WIDTH
            } else {
                strip_width.min(feature_count - first_column)
            };
            let mut values = Buffer::workspace(&[feature_count, width])?;
            for value in values[first_column * width..].iter_mut().step_by(width + 1).take(width) {
                *value = diagonal;
            }
            Ok(Self { first_column, width, values })
        };
        (0..feature_count).step_by(strip_width).map(create_strip).collect()
    }

    /// Applies the updates of each of `blocks`, with the corresponding strategy.
    pub fn apply_updates(
        &mut self,
        blocks: &[StepBlock],
        strategies: &[UpdateStrategy],
        alpha: f64,
        context: &TaskContext,
    ) {
        let (width, mut errors) = (self.width, vec![0.0; STEPS_PER_BLOCK * self.width]);
        for (block, strategy) in blocks.iter().zip(strategies) {
            match strategy {
                UpdateStrategy::Sparse(entries) => {
                    self.update_sparse(block, entries, &mut errors[..width], context)
                }
                UpdateStrategy::Fused => {
                    context.simd_level().dispatch(FusedKernel { strip: self, block, alpha })
                }
                UpdateStrategy::MatrixProducts => {
                    self.update_by_products(block, alpha, &mut errors)
                }
            }
        }
    }

    /// Copies the strip into its columns of the row-major `matrix`.
    pub fn copy_to_matrix(&self, matrix: &mut [f64], feature_count: usize) {
        for (row, strip_row) in matrix.chunks_mut(feature_count).zip(self.values.chunks(self.width))
        {
            for (element, value) in row[self.first_column..].iter_mut().zip(strip_row) {
                *element = *value;
            }
        }
    }

    fn update_by_products(&mut self, block: &StepBlock, alpha: f64, errors: &mut [f64]) {
        let mut errors = MatMut::from_row_major_slice_mut(
            &mut errors[..block.step_count * self.width],
            block.step_count,
            self.width,
        );
        errors.copy_from(block.as_matrix(&block.cumulants).subcols(self.first_column, self.width));
        let values =
            MatMut::from_row_major_slice_mut(&mut self.values, block.feature_count, self.width);
        matmul(
            &mut errors,
            Accum::Add,
            block.as_matrix(&block.differences),
            &values,
            1.0,
            Par::Seq,
        );
        matmul(
            values,
            Accum::Add,
            block.as_matrix(&block.traces).transpose(),
            &errors,
            alpha,
            Par::Seq,
        );
    }

    fn update_sparse(
        &mut self,
        block: &StepBlock,
        entries: &SparseEntries,
        error: &mut [f64],
        context: &TaskContext,
    ) {
        let (first_column, width, values, mut start) =
            (self.first_column, self.width, &mut *self.values, 0);
        context.simd_level().vectorize(
            #[inline(always)]
            || {
                for (step, &[trace_start, end]) in
                    entries.end_offsets.as_chunks().0.iter().enumerate()
                {
                    error.copy_from_slice(
                        &block.cumulants[step * block.feature_count + first_column..][..width],
                    );
                    for &(row, difference) in &entries.nonzeros[start..trace_start] {
                        add_scaled(error, difference, &values[row * width..][..width]);
                    }
                    for &(row, trace) in &entries.nonzeros[trace_start..end] {
                        add_scaled(&mut values[row * width..][..width], trace, error);
                    }
                    start = end;
                }
            },
        );
    }
}

/// Applies one step's update and computes the next step's TD error in a single pass over the rows
/// of a strip, with both errors in registers.
struct FusedKernel<'a> {
    strip: &'a mut Strip,
    block: &'a StepBlock,
    alpha: f64,
}

impl WithSimd for FusedKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (Self { strip, block, alpha }, vector_count) = (self, FUSED_STRIP_WIDTH / S::F64_LANES);
        let (feature_count, values) =
            (block.feature_count, S::as_mut_simd_f64s(&mut strip.values).0);
        let (mut scaled_error, mut traces) =
            ([simd.splat_f64s(0.0); FUSED_STRIP_WIDTH], &block.traces[..feature_count]);
        for start in (0..block.step_count * feature_count).step_by(feature_count) {
            let mut error = scaled_error;
            error[..vector_count].copy_from_slice(
                S::as_simd_f64s(
                    &block.cumulants[start + strip.first_column..][..FUSED_STRIP_WIDTH],
                )
                .0,
            );
            for ((row, &trace), &difference) in
                values.chunks_exact_mut(vector_count).zip(traces).zip(&block.differences[start..])
            {
                for index in 0..vector_count {
                    row[index] = simd.mul_add_e_f64s(
                        simd.splat_f64s(trace),
                        scaled_error[index],
                        row[index],
                    );
                    error[index] =
                        simd.mul_add_e_f64s(simd.splat_f64s(difference), row[index], error[index]);
                }
            }
            for index in 0..vector_count {
                scaled_error[index] = simd.mul_f64s(simd.splat_f64s(alpha), error[index]);
            }
            traces = &block.traces[start..][..feature_count];
        }
        let last_error = &bytemuck::cast_slice(&scaled_error)[..FUSED_STRIP_WIDTH];
        for (row, &trace) in strip.values.chunks_mut(FUSED_STRIP_WIDTH).zip(traces) {
            add_scaled(row, trace, last_error);
        }
    }
}
