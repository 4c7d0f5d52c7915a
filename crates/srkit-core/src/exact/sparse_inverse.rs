//! The full inverse from sparse LU factors, one block of columns at a time.

use faer::MatMut;
use faer::reborrow::ReborrowMut;
use faer::sparse::SparseColMatRef;
use pulp::{Simd, WithSimd};

use super::sparse_lu::SparseLu;
use crate::memory::Buffer;
use crate::{Result, TaskContext};

/// The width of a block, which gives enough independent accumulators to hide the latency of the
/// fused multiply-add.
const VECTORS_PER_BLOCK: usize = 4;

/// Writes (I − γP)⁻¹ to `matrix` in row-major order.
pub(super) fn invert(
    factorization: &SparseLu,
    matrix: &mut [f64],
    context: &TaskContext,
) -> Result<()> {
    let state_count = factorization.lu.nrows();
    // The factors are of the transpose, so their columns are the rows of Uᵀ and Lᵀ.
    let (lower_factor, upper_factor) = (
        TriangularMatrix::new(factorization.lu.u_factor_unsorted()),
        TriangularMatrix::new(factorization.lu.l_factor_unsorted()),
    );
    // Touch each page in parallel, because the operating system zeroes a page at its first access.
    context.map(matrix.chunks_mut(1 << 18), |pages| {
        for value in pages.iter_mut().step_by(512) {
            *value = 0.0;
        }
    });

    let width = VECTORS_PER_BLOCK * context.simd_level().lane_count();
    let band_width = state_count.div_ceil(4 * context.thread_count()).next_multiple_of(width);
    let (mut remaining_columns, mut bands) =
        (MatMut::from_row_major_slice_mut(matrix, state_count, state_count), Vec::new());
    for start in (0..state_count).step_by(band_width) {
        let (columns, right_columns) =
            remaining_columns.split_at_col_mut(band_width.min(state_count - start));
        bands.push((start, columns));
        remaining_columns = right_columns;
    }
    context.add_total_work(state_count);
    context.try_for_each(bands, |(band_start, mut band)| {
        let (mut block, mut is_nonzero) =
            (Buffer::workspace(&[state_count, width])?, vec![false; state_count]);
        for offset in (0..band.ncols()).step_by(width) {
            let column_count = width.min(band.ncols() - offset);
            let output = band.rb_mut().subcols_mut(offset, column_count);
            let start = band_start + offset;
            context.simd_level().dispatch(BlockSolveKernel {
                factorization,
                lower_factor: &lower_factor,
                upper_factor: &upper_factor,
                start,
                block: &mut block,
                is_nonzero: &mut is_nonzero,
                output,
            });
            context.add_progress(column_count)?;
        }
        Ok(())
    })
}

/// A triangular matrix: its negated off-diagonal elements in compressed sparse row form, and the
/// reciprocals of its diagonal.
struct TriangularMatrix {
    row_offsets: Vec<usize>,
    entries: Vec<(u32, f64)>,
    inverse_diagonal: Vec<f64>,
}

impl TriangularMatrix {
    fn new(transpose: SparseColMatRef<'_, usize, f64>) -> Self {
        let mut triangle = Self {
            row_offsets: vec![0],
            entries: Vec::new(),
            inverse_diagonal: vec![1.0; transpose.ncols()],
        };
        for row in 0..transpose.ncols() {
            for (column, &value) in transpose.row_idx_of_col(row).zip(transpose.val_of_col(row)) {
                if column == row {
                    triangle.inverse_diagonal[row] = 1.0 / value;
                } else {
                    triangle.entries.push((column as u32, -value));
                }
            }
            triangle.row_offsets.push(triangle.entries.len());
        }
        triangle
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[(u32, f64)] {
        &self.entries[self.row_offsets[row]..self.row_offsets[row + 1]]
    }
}

/// Solves for the columns of the identity from index `start` on, with one column per SIMD lane.
struct BlockSolveKernel<'a> {
    factorization: &'a SparseLu,
    lower_factor: &'a TriangularMatrix,
    upper_factor: &'a TriangularMatrix,
    start: usize,
    block: &'a mut [f64],
    /// Whether each row is nonzero after forward substitution. Few are, because the right-hand
    /// sides are one-hot.
    is_nonzero: &'a mut [bool],
    output: MatMut<'a, f64>,
}

impl WithSimd for BlockSolveKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let rows: &mut [[S::f64s; VECTORS_PER_BLOCK]] = bytemuck::cast_slice_mut(self.block);
        let zeros = [simd.splat_f64s(0.0); VECTORS_PER_BLOCK];
        let column_count = self.output.ncols();

        for (row, &state) in self.factorization.column_permutation.arrays().0.iter().enumerate() {
            let lane = state.wrapping_sub(self.start);
            self.is_nonzero[row] = lane < column_count
                || self.lower_factor.row(row).iter().any(|entry| self.is_nonzero[entry.0 as usize]);
            if !self.is_nonzero[row] {
                continue;
            }
            let mut sum = zeros;
            if lane < column_count {
                bytemuck::cast_slice_mut::<_, f64>(&mut sum)[lane] = 1.0;
            }
            for &(column, value) in
                self.lower_factor.row(row).iter().filter(|entry| self.is_nonzero[entry.0 as usize])
            {
                add_scaled_row(simd, &mut sum, value, &rows[column as usize]);
            }
            rows[row] = zeros;
            add_scaled_row(simd, &mut rows[row], self.lower_factor.inverse_diagonal[row], &sum);
        }

        for (row, &state) in self.factorization.row_permutation.arrays().0.iter().enumerate().rev()
        {
            let mut sum = if self.is_nonzero[row] { rows[row] } else { zeros };
            for &(column, value) in self.upper_factor.row(row) {
                add_scaled_row(simd, &mut sum, value, &rows[column as usize]);
            }
            rows[row] = sum;
            if let Some(output) = self.output.rb_mut().row_mut(state).try_as_row_major_mut() {
                output
                    .as_slice_mut()
                    .copy_from_slice(&bytemuck::cast_slice(&rows[row])[..column_count]);
            }
        }
    }
}

#[inline(always)]
fn add_scaled_row<S: Simd>(
    simd: S,
    sum: &mut [S::f64s; VECTORS_PER_BLOCK],
    factor: f64,
    row: &[S::f64s; VECTORS_PER_BLOCK],
) {
    for (sum, &value) in sum.iter_mut().zip(row) {
        *sum = simd.mul_add_e_f64s(simd.splat_f64s(factor), value, *sum);
    }
}
