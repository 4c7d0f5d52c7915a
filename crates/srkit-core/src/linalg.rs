//! Small dense matrices and their Cholesky factorisations, for regressions and Hessians.

use std::ops::{Index, IndexMut};

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::{DenseSolveCore, Llt, Solve};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, MatMut, MatRef, Par, Side};

pub use crate::inverse_cholesky::{InverseCholesky, LogProduct};

/// A column-major matrix, indexed by `(row, column)`.
///
/// Products and factorisations are delegated to faer through views. The storage is a plain `Vec`
/// and not a `faer::Mat`, which pads every column for alignment: without padding, an elementwise
/// operation is one loop over one slice, and a column is appended in amortised constant time per
/// element.
#[derive(Clone, Debug, Default)]
pub struct DenseMatrix {
    row_count: usize,
    column_count: usize,
    values: Vec<f64>,
}

impl DenseMatrix {
    /// Returns a matrix of zeros.
    pub fn zeros(row_count: usize, column_count: usize) -> Self {
        Self { row_count, column_count, values: vec![0.0; row_count * column_count] }
    }

    /// Returns the matrix whose elements are `get_element(row, column)`.
    pub fn from_fn(
        row_count: usize,
        column_count: usize,
        mut get_element: impl FnMut(usize, usize) -> f64,
    ) -> Self {
        let mut values = Vec::with_capacity(row_count * column_count);
        for column in 0..column_count {
            values.extend((0..row_count).map(|row| get_element(row, column)));
        }
        Self { row_count, column_count, values }
    }

    /// Returns the number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Returns the number of columns.
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// Returns the column at `index`.
    #[inline]
    pub fn column(&self, index: usize) -> &[f64] {
        &self.values[index * self.row_count..][..self.row_count]
    }

    /// Returns the column at `index` as a mutable slice.
    #[inline]
    pub fn column_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.values[index * self.row_count..][..self.row_count]
    }

    /// Appends `column`, whose length must equal the row count.
    pub fn push_column(&mut self, column: &[f64]) {
        assert_eq!(column.len(), self.row_count);
        self.values.extend_from_slice(column);
        self.column_count += 1;
    }

    /// Changes the shape and keeps the buffer. The values are then arbitrary.
    #[inline]
    pub fn reshape(&mut self, row_count: usize, column_count: usize) {
        (self.row_count, self.column_count) = (row_count, column_count);
        self.values.resize(row_count * column_count, 0.0);
    }

    /// Removes the columns from index `column_count` on.
    pub fn truncate(&mut self, column_count: usize) {
        self.column_count = self.column_count.min(column_count);
        self.values.truncate(self.column_count * self.row_count);
    }

    /// Adds `factor` times `other`, which must have the same shape.
    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        add_scaled(&mut self.values, factor, &other.values);
    }

    /// Returns a copy of the main diagonal.
    pub fn diagonal(&self) -> Vec<f64> {
        (0..self.column_count).map(|index| self[(index, index)]).collect()
    }

    /// Returns D·A·D, where D = diag(`scales`).
    pub fn scale_symmetrically(&self, scales: &[f64]) -> Self {
        Self::from_fn(self.row_count, self.column_count, |row, column| {
            scales[row] * self[(row, column)] * scales[column]
        })
    }

    /// Returns A + `shift`·I.
    #[must_use]
    pub fn add_to_diagonal(mut self, shift: f64) -> Self {
        for index in 0..self.column_count {
            self[(index, index)] += shift;
        }
        self
    }

    /// Returns the square submatrix whose rows and columns are both `indices`.
    pub fn principal_submatrix(&self, indices: &[usize]) -> Self {
        Self::from_fn(indices.len(), indices.len(), |row, column| {
            self[(indices[row], indices[column])]
        })
    }

    /// Returns A·`vector`.
    pub fn mul_vector(&self, vector: &[f64]) -> Vec<f64> {
        multiply(self.as_mat_ref(), as_column(vector)).values
    }

    /// Returns Aᵀ·`vector`.
    pub fn transpose_mul_vector(&self, vector: &[f64]) -> Vec<f64> {
        multiply(self.as_mat_ref().transpose(), as_column(vector)).values
    }

    /// Overwrites `product` with A·`vector`, without allocating.
    pub fn mul_vector_into(&self, vector: &[f64], product: &mut [f64]) {
        multiply_into(self.as_mat_ref(), as_column(vector), product);
    }

    /// Overwrites `product` with Aᵀ·`vector`, without allocating.
    pub fn transpose_mul_vector_into(&self, vector: &[f64], product: &mut [f64]) {
        multiply_into(self.as_mat_ref().transpose(), as_column(vector), product);
    }

    /// Returns Aᵀ·`other`.
    pub fn transpose_mul(&self, other: &Self) -> Self {
        multiply(self.as_mat_ref().transpose(), other.as_mat_ref())
    }

    /// Returns the Cholesky factorisation of a symmetric matrix, or `None` if it is not positive
    /// definite.
    pub fn cholesky(&self) -> Option<Cholesky> {
        self.as_mat_ref().llt(Side::Lower).ok().map(Cholesky)
    }

    /// Returns the Cholesky factorisation of a symmetric matrix after replacing each eigenvalue λ
    /// by max(|λ|, `min_eigenvalue`), so that a Newton step is a descent direction. Returns `None`
    /// if an element is not finite.
    pub fn regularized_cholesky(&self, min_eigenvalue: f64) -> Option<Cholesky> {
        if !self.values.iter().all(|value| value.is_finite()) {
            return None;
        }
        if self.clone().add_to_diagonal(-min_eigenvalue).cholesky().is_some() {
            return self.cholesky();
        }
        self.map_eigenvalues(|eigenvalue, max_magnitude| {
            eigenvalue.abs().max(min_eigenvalue).max(1e-14 * max_magnitude)
        })?
        .cholesky()
    }

    /// Returns the nearest positive semidefinite matrix to a symmetric one, or `None` if an element
    /// is not finite.
    pub fn clip_negative_eigenvalues(&self) -> Option<Self> {
        if self.values.iter().all(|value| value.is_finite()) && self.cholesky().is_some() {
            return Some(self.clone());
        }
        self.map_eigenvalues(|eigenvalue, _| eigenvalue.max(0.0))
    }

    /// Replaces each eigenvalue of a symmetric matrix by the non-negative result of `transform`,
    /// which also takes the largest magnitude of an eigenvalue. Returns `None` if an element is
    /// not finite.
    pub fn map_eigenvalues(&self, transform: impl Fn(f64, f64) -> f64) -> Option<Self> {
        if !self.values.iter().all(|value| value.is_finite()) {
            return None;
        }
        let decomposition = self.as_mat_ref().self_adjoint_eigen(Side::Lower).ok()?;
        let eigenvalues = decomposition.S().column_vector();
        let max_magnitude = eigenvalues.norm_max();
        let square_root = Self::from_fn(self.column_count, self.column_count, |row, column| {
            transform(eigenvalues[row], max_magnitude).sqrt() * decomposition.U()[(column, row)]
        });
        Some(square_root.transpose_mul(&square_root))
    }

    /// Solves A·x = `rhs` for a symmetric A that is first equilibrated and then regularised as in
    /// [`DenseMatrix::regularized_cholesky`], so that the result does not depend on the units of x.
    pub fn solve_regularized(&self, rhs: &[f64]) -> Option<Vec<f64>> {
        let (cholesky, scales) = self.equilibrated_cholesky()?;
        let apply_scales = |vector: &[f64]| {
            vector.iter().zip(&scales).map(|(value, scale)| value * scale).collect::<Vec<_>>()
        };
        Some(apply_scales(&cholesky.solve(&apply_scales(rhs))))
    }

    /// Returns the inverse of the matrix that [`DenseMatrix::solve_regularized`] solves with.
    pub fn invert_regularized(&self) -> Option<Self> {
        self.equilibrated_cholesky()
            .map(|(cholesky, scales)| cholesky.inverse().scale_symmetrically(&scales))
    }

    /// Returns the regularised factorisation of D·A·D and the diagonal of D, which scales the
    /// magnitude of A's diagonal to 1.
    fn equilibrated_cholesky(&self) -> Option<(Cholesky, Vec<f64>)> {
        let compute_scale =
            |value: &f64| if value.is_normal() { value.abs().sqrt().recip() } else { 1.0 };
        let scales: Vec<f64> = self.diagonal().iter().map(compute_scale).collect();
        Some((self.scale_symmetrically(&scales).regularized_cholesky(1e-13)?, scales))
    }

    fn as_mat_ref(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.values, self.row_count, self.column_count)
    }
}

fn as_column(vector: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(vector, vector.len(), 1)
}

fn multiply(left: MatRef<f64>, right: MatRef<f64>) -> DenseMatrix {
    let mut product = DenseMatrix::zeros(left.nrows(), right.ncols());
    multiply_into(left, right, &mut product.values);
    product
}

/// Overwrites the column-major `product` with `left`·`right`.
fn multiply_into(left: MatRef<f64>, right: MatRef<f64>, product: &mut [f64]) {
    let product = MatMut::from_column_major_slice_mut(product, left.nrows(), right.ncols());
    matmul(product, Accum::Replace, left, right, 1.0, Par::Seq);
}

/// Returns the inner product of `left` and `right`.
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    as_column(left).col(0).transpose() * as_column(right).col(0)
}

/// Returns the inner product of `left` and `right` without the dispatch of [`dot`], for loops that
/// are compiled under [`SimdLevel::vectorize`](crate::simd::SimdLevel::vectorize).
#[inline(always)]
pub fn dot_inline(left: &[f64], right: &[f64]) -> f64 {
    let mut sum = 0.0f64;
    for (left, right) in left.iter().zip(right) {
        sum = sum.algebraic_add(left.algebraic_mul(*right));
    }
    sum
}

/// Computes `sum` += `factor`·`addend` (BLAS axpy).
#[inline(always)]
pub fn add_scaled(sum: &mut [f64], factor: f64, addend: &[f64]) {
    for (sum, addend) in sum.iter_mut().zip(addend) {
        *sum += factor * addend;
    }
}

impl Index<(usize, usize)> for DenseMatrix {
    type Output = f64;

    #[inline]
    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.values[column * self.row_count + row]
    }
}

impl IndexMut<(usize, usize)> for DenseMatrix {
    #[inline]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.values[column * self.row_count + row]
    }
}

/// The Cholesky factorisation A = L·Lᵀ of a positive definite matrix.
#[derive(Clone, Debug)]
pub struct Cholesky(Llt<f64>);

impl Cholesky {
    /// Returns A⁻¹·`rhs`.
    pub fn solve(&self, rhs: &[f64]) -> Vec<f64> {
        let mut solution = rhs.to_vec();
        self.0.solve_in_place(MatMut::from_column_major_slice_mut(&mut solution, rhs.len(), 1));
        solution
    }

    /// Returns A⁻¹.
    pub fn inverse(&self) -> DenseMatrix {
        let inverse = self.0.inverse();
        DenseMatrix::from_fn(inverse.nrows(), inverse.ncols(), |row, column| inverse[(row, column)])
    }

    /// Returns X = L⁻¹·B for B = `matrix`, so that XᵀX = BᵀA⁻¹B.
    pub fn solve_lower(&self, mut matrix: DenseMatrix) -> DenseMatrix {
        let view = MatMut::from_column_major_slice_mut(
            &mut matrix.values,
            matrix.row_count,
            matrix.column_count,
        );
        solve_lower_triangular_in_place(self.0.L(), view, Par::Seq);
        matrix
    }

    /// Returns ln det A.
    pub fn log_determinant(&self) -> f64 {
        2.0 * self.0.L().diagonal().column_vector().iter().map(|pivot| pivot.ln()).sum::<f64>()
    }
}
