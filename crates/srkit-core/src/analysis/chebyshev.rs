//! A Chebyshev polynomial filter, which amplifies the leading eigenvectors of a symmetric matrix.
//!
//! Sparse matrix products are much cheaper than orthogonalising long vectors. Iterating on the
//! polynomial needs more products and fewer orthogonalisations, and is several times faster.

use faer::MatMut;

use crate::TaskContext;

/// The maximum amplification. With more, the least amplified of the requested eigenvectors would
/// lose too much precision.
const MAX_GAIN: f64 = 1e5;
const MAX_DEGREE: usize = 24;
/// The number of interleaved vectors, which share each access to a neighbouring state.
const LANES: usize = 4;
const ROWS_PER_JOB: usize = 1 << 11;

/// I − S in compressed sparse row form, where the eigenvalues of S lie in [−1, 1].
#[derive(Clone, Copy)]
pub struct Laplacian<'a> {
    pub row_offsets: &'a [u32],
    pub columns: &'a [u32],
    pub entries: &'a [f64],
}

/// A Chebyshev polynomial whose magnitude is at most 1 on [−1, cutoff], and which grows steeply
/// above the cutoff.
pub struct ChebyshevFilter<'a> {
    laplacian: Laplacian<'a>,
    /// The polynomial's argument is `identity_coefficient`·I − `laplacian_coefficient`·(I − S).
    identity_coefficient: f64,
    laplacian_coefficient: f64,
    pub degree: usize,
}

impl<'a> ChebyshevFilter<'a> {
    pub fn new(laplacian: Laplacian<'a>, cutoff: f64) -> Self {
        let laplacian_coefficient = 2.0 / (1.0 + cutoff);
        let identity_coefficient = 2.0 * laplacian_coefficient - 1.0;
        let degree =
            ((MAX_GAIN.acosh() / identity_coefficient.acosh()) as usize).clamp(1, MAX_DEGREE);
        Self { laplacian, identity_coefficient, laplacian_coefficient, degree }
    }

    /// Multiplies each column of `block` by the polynomial, in place.
    pub fn apply(&self, mut block: MatMut<f64>, context: &TaskContext) {
        for first_column in (0..block.ncols()).step_by(LANES) {
            let width = LANES.min(block.ncols() - first_column);
            let get_row = |row| {
                std::array::from_fn(|lane| {
                    if lane < width { block[(row, first_column + lane)] } else { 0.0 }
                })
            };
            let mut current_term: Vec<[f64; LANES]> = (0..block.nrows()).map(get_row).collect();
            let mut previous_term = vec![[0.0; LANES]; current_term.len()];
            for step in 0..self.degree {
                let factor = if step == 0 { 1.0 } else { 2.0 };
                context.map(
                    previous_term.chunks_mut(ROWS_PER_JOB).enumerate(),
                    |(job_index, rows)| {
                        self.apply_recurrence(&current_term, job_index * ROWS_PER_JOB, rows, factor)
                    },
                );
                std::mem::swap(&mut current_term, &mut previous_term);
            }
            for lane in 0..width {
                for (row, row_values) in current_term.iter().enumerate() {
                    block[(row, first_column + lane)] = row_values[lane];
                }
            }
        }
    }

    /// Overwrites `previous_term`, the rows of Tₖ₋₁ from index `first_row` on, with Tₖ₊₁ =
    /// `factor`·x·Tₖ − Tₖ₋₁.
    fn apply_recurrence(
        &self,
        current_term: &[[f64; LANES]],
        first_row: usize,
        previous_term: &mut [[f64; LANES]],
        factor: f64,
    ) {
        let Laplacian { row_offsets, columns, entries } = self.laplacian;
        for ((row_values, current_row), span) in previous_term
            .iter_mut()
            .zip(&current_term[first_row..])
            .zip(row_offsets[first_row..].windows(2))
        {
            let span = span[0] as usize..span[1] as usize;
            let mut laplacian_product = [0.0; LANES];
            for (&to, entry) in columns[span.clone()].iter().zip(&entries[span]) {
                for (sum, value) in laplacian_product.iter_mut().zip(current_term[to as usize]) {
                    *sum += entry * value;
                }
            }
            for lane in 0..LANES {
                row_values[lane] = factor
                    * (self.identity_coefficient * current_row[lane]
                        - self.laplacian_coefficient * laplacian_product[lane])
                    - row_values[lane];
            }
        }
    }
}
