//! The leading eigenpairs of a linear operator, by block Arnoldi iteration with thick restarts.
//!
//! A single-vector Krylov subspace contains only one vector of each eigenspace, so it misses
//! repeated eigenvalues. A block size of b finds multiplicities up to b, and is doubled whenever an
//! eigenvalue is found b times.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Side, c64};

use super::tall_skinny::{multiply, multiply_in_place, transpose_multiply};
use crate::memory::{Buffer, check_available_memory};
use crate::message::format_count;
use crate::random::{SeededRng, create_rng, sample_uniform};
use crate::{Error, Result, TaskContext};

/// The residual at which a Ritz pair has converged, relative to its eigenvalue.
const TOLERANCE: f64 = 1e-10;
/// Eigenvalues with a smaller relative difference are treated as one repeated eigenvalue.
const CLUSTER_TOLERANCE: f64 = 1e-6;
const MIN_BLOCK_SIZE: usize = 4;

/// An eigenvalue and its eigenvector.
#[derive(Clone, Debug)]
pub struct Eigenpair {
    /// The real and the imaginary part of the eigenvalue.
    pub eigenvalue: [f64; 2],
    /// The real part of the eigenvector.
    pub real: Vec<f64>,
    /// The imaginary part of the eigenvector, which is empty if the eigenvalue is real.
    pub imaginary: Vec<f64>,
}

impl Eigenpair {
    /// Returns the eigenvalue as a complex number.
    pub fn to_complex_eigenvalue(&self) -> c64 {
        c64::new(self.eigenvalue[0], self.eigenvalue[1])
    }

    /// Returns the element of the eigenvector at `index`.
    pub fn get_element(&self, index: usize) -> c64 {
        c64::new(self.real[index], self.imaginary.get(index).copied().unwrap_or(0.0))
    }
}

/// A square matrix that is defined by its product with a block of vectors.
#[derive(Clone, Copy)]
pub(super) struct LinearOperator<'a> {
    pub size: usize,
    pub is_symmetric: bool,
    /// Multiplies each column of a block by the matrix, in place.
    pub apply: &'a dyn Fn(MatMut<f64>),
    /// The leading eigenvalues are those with the smallest keys.
    pub sort_key: fn(c64) -> f64,
}

/// Returns whether a dense eigendecomposition is used for `eigenpair_count` eigenpairs of an
/// operator of dimension `size`.
pub(super) fn is_small(size: usize, eigenpair_count: usize) -> bool {
    size <= 2 * max_basis_size(eigenpair_count, MIN_BLOCK_SIZE)
}

/// Returns the number of basis vectors at which the iteration restarts.
fn max_basis_size(eigenpair_count: usize, block_size: usize) -> usize {
    3 * eigenpair_count + 12 * block_size
}

pub(super) fn create_not_converged_error() -> Error {
    Error::data("the eigenvectors did not converge").with_hint(
        "directed chains, and weights of very different magnitudes, can amplify rounding errors",
    )
}

impl<'a> LinearOperator<'a> {
    /// Creates a symmetric operator whose leading eigenvalues are the largest.
    pub fn symmetric(size: usize, apply_operator: &'a dyn Fn(MatMut<f64>)) -> Self {
        Self { size, is_symmetric: true, apply: apply_operator, sort_key: |value| -value.re }
    }

    /// Returns the `eigenpair_count` leading eigenpairs and any that tie with the last, or `None`
    /// if they do not converge within `max_products` matrix-vector products.
    pub fn compute_leading_eigenpairs(
        self,
        eigenpair_count: usize,
        max_products: usize,
        context: &TaskContext,
    ) -> Result<Option<Vec<Eigenpair>>> {
        let mut block_size = MIN_BLOCK_SIZE.max(eigenpair_count / 16);
        while self.size > 2 * max_basis_size(eigenpair_count, block_size) {
            let Some(eigenpairs) = Arnoldi::new(self, eigenpair_count, block_size, context)?
                .iterate_to_convergence(max_products)?
            else {
                return Ok(None);
            };
            let is_close = |left: &Eigenpair, right: &Eigenpair| {
                (left.to_complex_eigenvalue() - right.to_complex_eigenvalue()).norm()
                    <= CLUSTER_TOLERANCE * left.to_complex_eigenvalue().norm()
            };
            let count_multiplicity =
                |eigenpair| eigenpairs.iter().filter(|other| is_close(eigenpair, other)).count();
            // Any further multiplicity of the last eigenvalue lies beyond the `eigenpair_count`
            // requested.
            if eigenpairs.iter().all(|eigenpair| {
                count_multiplicity(eigenpair) < block_size
                    || is_close(eigenpair, &eigenpairs[eigenpair_count - 1])
            }) {
                return Ok(Some(eigenpairs));
            }
            block_size *= 2;
        }
        check_available_memory(64.0 * (self.size as f64).powi(2), || {
            format!(
                "{} of {}",
                format_count(eigenpair_count, "eigenvector"),
                format_count(self.size, "state")
            )
        })?;
        let mut matrix = Mat::identity(self.size, self.size);
        (self.apply)(matrix.as_mut());
        let (values, vectors) = self.decompose_dense(matrix.as_ref())?;
        let selected_count = self.count_with_ties(&values, eigenpair_count);
        let real_basis = to_real_basis(&values[..selected_count], vectors.as_ref());
        Ok(Some(assemble_eigenpairs(&values[..selected_count], real_basis.as_ref())))
    }

    /// Returns a lower bound on the `eigenvalue_count` largest eigenvalues. The operator must be
    /// symmetric, and [`is_small`] must be false for it.
    pub fn compute_eigenvalue_lower_bound(
        self,
        eigenvalue_count: usize,
        context: &TaskContext,
    ) -> Result<f64> {
        let mut arnoldi = Arnoldi::new(self, eigenvalue_count, MIN_BLOCK_SIZE, context)?;
        while arnoldi.multiplied_count + MIN_BLOCK_SIZE
            <= max_basis_size(eigenvalue_count, MIN_BLOCK_SIZE)
        {
            arnoldi.extend_basis();
            context.check_cancelled()?;
        }
        // By Cauchy's interlacing theorem, the kth Ritz value is at most the kth eigenvalue.
        let dimension = arnoldi.multiplied_count;
        let (ritz_values, _) =
            self.decompose_dense(arnoldi.projected_matrix.submatrix(0, 0, dimension, dimension))?;
        Ok(ritz_values[eigenvalue_count - 1].re)
    }

    /// Returns all the eigenvalues of a small dense `matrix` in sorted order, and their unit
    /// eigenvectors.
    fn decompose_dense(self, matrix: MatRef<f64>) -> Result<(Vec<c64>, Mat<c64>)> {
        let size = matrix.nrows();
        let (values, vectors): (Vec<c64>, Mat<c64>) = if self.is_symmetric {
            let decomposition =
                matrix.self_adjoint_eigen(Side::Upper).map_err(|_| create_not_converged_error())?;
            let values = decomposition.S().column_vector().iter().map(c64::from).collect();
            (
                values,
                Mat::from_fn(size, size, |row, column| decomposition.U()[(row, column)].into()),
            )
        } else {
            let decomposition = matrix.eigen().map_err(|_| create_not_converged_error())?;
            (
                decomposition.S().column_vector().iter().copied().collect(),
                decomposition.U().to_owned(),
            )
        };
        // The second of a conjugate pair follows the first, and has a copy of the first one's
        // vector.
        let mut order: Vec<usize> = (0..size).filter(|&index| values[index].im >= 0.0).collect();
        order.sort_by(|&left, &right| {
            (self.sort_key)(values[left]).total_cmp(&(self.sort_key)(values[right]))
        });
        let mut sorted_eigenvalues = Vec::with_capacity(size);
        for index in order {
            sorted_eigenvalues.push((index, values[index]));
            if values[index].im > 0.0 {
                sorted_eigenvalues.push((index, values[index].conj()));
            }
        }
        let (order, values): (Vec<usize>, Vec<c64>) = sorted_eigenvalues.into_iter().unzip();
        if order.len() != size {
            return Err(create_not_converged_error());
        }
        let norms: Vec<f64> = order.iter().map(|&index| vectors.col(index).norm_l2()).collect();
        Ok((
            values,
            Mat::from_fn(size, size, |row, column| vectors[(row, order[column])] / norms[column]),
        ))
    }

    /// Returns `requested_count` plus the number of later `values` that tie with
    /// `values[requested_count - 1]`.
    fn count_with_ties(self, values: &[c64], requested_count: usize) -> usize {
        let last_key = (self.sort_key)(values[requested_count - 1]);
        requested_count
            + values[requested_count..]
                .iter()
                .take_while(|&&value| (self.sort_key)(value) - last_key <= 1e-9 * last_key.abs())
                .count()
    }
}

/// Returns real vectors with the same span as `vectors`. A conjugate pair is replaced by its real
/// and imaginary parts.
fn to_real_basis(values: &[c64], vectors: MatRef<c64>) -> Mat<f64> {
    let get_element = |row, column: usize| {
        let entry: c64 = vectors[(row, column)];
        if values[column].im < 0.0 { entry.im } else { entry.re }
    };
    Mat::from_fn(vectors.nrows(), values.len(), get_element)
}

/// Builds eigenpairs from the output of [`to_real_basis`]. A conjugate pair whose imaginary part is
/// a rounding error becomes a repeated real eigenvalue.
fn assemble_eigenpairs(values: &[c64], real_basis: MatRef<f64>) -> Vec<Eigenpair> {
    let get_column = |column: usize, sign: f64| {
        real_basis.col(column).iter().map(|entry| sign * entry).collect()
    };
    let create_eigenpair = |(index, value): (usize, &c64)| match value.im {
        im if im.abs() <= 1e-9 * value.re.abs() => Eigenpair {
            eigenvalue: [value.re, 0.0],
            real: get_column(index, 1.0),
            imaginary: Vec::new(),
        },
        im @ 0.0.. => Eigenpair {
            eigenvalue: [value.re, im],
            real: get_column(index, 1.0),
            imaginary: get_column(index + 1, 1.0),
        },
        im => Eigenpair {
            eigenvalue: [value.re, im],
            real: get_column(index - 1, 1.0),
            imaginary: get_column(index, -1.0),
        },
    };
    values.iter().enumerate().map(create_eigenpair).collect()
}

/// An Arnoldi factorisation A·V\[..m\] = V\[..m + b\]·H with orthonormal V, where m is
/// `multiplied_count` and b is `block_size`.
struct Arnoldi<'a> {
    operator: LinearOperator<'a>,
    eigenpair_count: usize,
    block_size: usize,
    multiplied_count: usize,
    /// The number of vectors that the last restart retained.
    retained_count: usize,
    basis: Buffer,
    projected_matrix: Mat<f64>,
    rng: SeededRng,
    context: &'a TaskContext,
}

impl<'a> Arnoldi<'a> {
    fn new(
        operator: LinearOperator<'a>,
        eigenpair_count: usize,
        block_size: usize,
        context: &'a TaskContext,
    ) -> Result<Self> {
        let column_count = max_basis_size(eigenpair_count, block_size) + block_size;
        let basis = Buffer::zeros(&[operator.size, column_count], || {
            format!(
                "{} of {}",
                format_count(eigenpair_count, "eigenvector"),
                format_count(operator.size, "state")
            )
        })?;
        let (projected_matrix, rng) =
            (Mat::zeros(column_count, column_count), create_rng(block_size as u64, 0));
        let mut arnoldi = Self {
            operator,
            eigenpair_count,
            block_size,
            multiplied_count: 0,
            retained_count: 0,
            basis,
            projected_matrix,
            rng,
            context,
        };
        arnoldi.orthonormalize_block(0);
        Ok(arnoldi)
    }

    fn basis_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(
            &mut self.basis,
            self.operator.size,
            self.projected_matrix.ncols(),
        )
    }

    fn iterate_to_convergence(mut self, max_products: usize) -> Result<Option<Vec<Eigenpair>>> {
        let (operator, eigenpair_count, block_size, context) =
            (self.operator, self.eigenpair_count, self.block_size, self.context);
        let mut last_checked_count = eigenpair_count;
        context.add_total_work(max_basis_size(eigenpair_count, block_size));
        for _ in (0..max_products).step_by(block_size) {
            self.extend_basis();
            context.add_progress(block_size)?;
            let (multiplied_count, is_full) = (
                self.multiplied_count,
                self.multiplied_count + block_size > max_basis_size(eigenpair_count, block_size),
            );
            if !is_full && multiplied_count < last_checked_count + last_checked_count / 16 + 1 {
                continue;
            }
            last_checked_count = multiplied_count;
            let (values, vectors) = operator.decompose_dense(self.projected_matrix.submatrix(
                0,
                0,
                multiplied_count,
                multiplied_count,
            ))?;
            let residual_block =
                self.projected_matrix.submatrix(multiplied_count, 0, block_size, multiplied_count);
            let has_converged = |index: usize| {
                let compute_residual = |row| {
                    (0..multiplied_count)
                        .map(|column| residual_block[(row, column)] * vectors[(column, index)])
                        .sum::<c64>()
                };
                (0..block_size)
                    .all(|row| compute_residual(row).norm() <= TOLERANCE * values[index].norm())
            };
            let selected_count = operator.count_with_ties(&values, eigenpair_count);
            if (0..selected_count).all(has_converged) {
                let real_basis = to_real_basis(&values[..selected_count], vectors.as_ref());
                multiply_in_place(
                    self.basis_mut().subcols_mut(0, multiplied_count),
                    real_basis.as_ref(),
                    context,
                );
                let ritz_vectors = self.basis_mut().subcols_mut(0, selected_count);
                return Ok(Some(assemble_eigenpairs(&values[..selected_count], ritz_vectors.rb())));
            }
            if is_full {
                let retained_count = eigenpair_count + eigenpair_count / 2 + 2 * block_size;
                let retained_count = retained_count + usize::from(values[retained_count].im < 0.0);
                self.restart(
                    to_real_basis(&values[..retained_count], vectors.as_ref())
                        .qr()
                        .compute_thin_Q(),
                );
                context.add_total_work(multiplied_count - retained_count);
                last_checked_count = retained_count;
            }
        }
        Ok(None)
    }

    /// Extends the basis by one block, computed from the operator's product with the last block.
    fn extend_basis(&mut self) {
        let (multiplied_count, block_size, apply_operator) =
            (self.multiplied_count, self.block_size, self.operator.apply);
        let (existing_columns, unused_columns) =
            self.basis_mut().split_at_col_mut(multiplied_count + block_size);
        let mut next_block = unused_columns.subcols_mut(0, block_size);
        next_block.copy_from(existing_columns.rb().subcols(multiplied_count, block_size));
        apply_operator(next_block);
        let coefficients = self.orthonormalize_block(multiplied_count + block_size);
        self.projected_matrix
            .submatrix_mut(0, multiplied_count, multiplied_count + 2 * block_size, block_size)
            .copy_from(coefficients);
        self.multiplied_count += block_size;
    }

    /// Orthonormalises the block at column `start` against the preceding columns, and returns the
    /// coefficients of the original block in the resulting basis. A zero vector is replaced by a
    /// random one.
    fn orthonormalize_block(&mut self, start: usize) -> Mat<f64> {
        let (size, block_size, context) = (self.operator.size, self.block_size, self.context);
        // For a symmetric operator, only the last two blocks have projections above rounding error,
        // except directly after a restart.
        let mut first_column =
            if self.operator.is_symmetric && self.multiplied_count > self.retained_count {
                start - 2 * block_size
            } else {
                0
            };
        let mut coefficients = Mat::from_fn(start + block_size, block_size, |row, column| {
            f64::from(row == start + column)
        });
        let vectors = MatMut::from_column_major_slice_mut(
            &mut self.basis[..size * (start + block_size)],
            size,
            start + block_size,
        );
        let (existing_columns, mut new_block) = vectors.split_at_col_mut(start);
        for pass in 0..8 {
            let projection_basis =
                existing_columns.rb().subcols(first_column, start - first_column);
            let projections = transpose_multiply(projection_basis, new_block.rb(), context);
            multiply(
                new_block.rb_mut(),
                Accum::Add,
                projection_basis,
                projections.as_ref(),
                -1.0,
                context,
            );
            let r_factor = apply_gram_schmidt(new_block.rb_mut(), &mut self.rng);
            let (mut existing_coefficients, mut block_coefficients) = coefficients
                .subrows_mut(first_column, start + block_size - first_column)
                .split_at_row_mut(start - first_column);
            existing_coefficients += &projections * block_coefficients.rb();
            block_coefficients.copy_from(&r_factor * block_coefficients.rb());
            if pass > 0 && (0..block_size).all(|index| r_factor[(index, index)] > 0.7) {
                break;
            }
            first_column = 0;
        }
        coefficients
    }

    /// Reduces the basis to the linear combinations in the columns of `retained_coefficients`, and
    /// the last block.
    fn restart(&mut self, retained_coefficients: Mat<f64>) {
        let (multiplied_count, block_size, retained_count, context) =
            (self.multiplied_count, self.block_size, retained_coefficients.ncols(), self.context);
        let product =
            self.projected_matrix.submatrix(0, 0, multiplied_count + block_size, multiplied_count)
                * &retained_coefficients;
        self.projected_matrix.fill(0.0);
        self.projected_matrix
            .submatrix_mut(0, 0, retained_count, retained_count)
            .copy_from(retained_coefficients.transpose() * product.subrows(0, multiplied_count));
        self.projected_matrix
            .submatrix_mut(retained_count, 0, block_size, retained_count)
            .copy_from(product.subrows(multiplied_count, block_size));
        multiply_in_place(
            self.basis_mut().subcols_mut(0, multiplied_count),
            retained_coefficients.as_ref(),
            context,
        );
        let size = self.operator.size;
        self.basis.copy_within(
            multiplied_count * size..(multiplied_count + block_size) * size,
            retained_count * size,
        );
        (self.multiplied_count, self.retained_count) = (retained_count, retained_count);
    }
}

/// Replaces `columns` by Q of its QR factorisation, by modified Gram–Schmidt, and returns R.
fn apply_gram_schmidt(mut columns: MatMut<f64>, rng: &mut SeededRng) -> Mat<f64> {
    let mut r_factor = Mat::zeros(columns.ncols(), columns.ncols());
    for index in 0..columns.ncols() {
        let (previous_columns, remaining_columns) = columns.rb_mut().split_at_col_mut(index);
        let mut column = remaining_columns.col_mut(0);
        for (row, previous_column) in previous_columns.rb().col_iter().enumerate() {
            let projection = previous_column.transpose() * column.rb();
            faer::zip!(&mut column, &previous_column).for_each(
                |faer::unzip!(entry, previous_column)| *entry -= projection * *previous_column,
            );
            r_factor[(row, index)] = projection;
        }
        r_factor[(index, index)] = column.norm_l2();
        if r_factor[(index, index)] < 1e-200 {
            for entry in column.rb_mut().iter_mut() {
                *entry = sample_uniform(rng) - 0.5;
            }
            column /= column.norm_l2();
        } else {
            column *= r_factor[(index, index)].recip();
        }
    }
    r_factor
}
