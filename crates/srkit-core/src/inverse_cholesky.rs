//! The inverse Cholesky factor of a matrix of a few rows, for inner loops.
//!
//! At these sizes, faer's dispatch and allocation take longer than the arithmetic.

/// The logarithm of a product of positive factors, with one `ln` for many of them.
#[derive(Clone, Copy, Debug)]
pub struct LogProduct {
    log_sum: f64,
    product: f64,
}

impl Default for LogProduct {
    fn default() -> Self {
        Self { log_sum: 0.0, product: 1.0 }
    }
}

impl LogProduct {
    /// Multiplies the product by `factor`, which must be from 1e-200 to 1e200.
    #[inline(always)]
    pub fn multiply(&mut self, factor: f64) {
        self.product *= factor;
        if !(1e-100..1e100).contains(&self.product) {
            *self = Self { log_sum: self.ln(), product: 1.0 };
        }
    }

    /// Returns the logarithm of the product.
    #[inline(always)]
    pub fn ln(self) -> f64 {
        self.log_sum + self.product.ln()
    }
}

/// W = L⁻¹ for a positive definite A = L·Lᵀ, so that A⁻¹ = WᵀW. It keeps its buffer when it is
/// reused.
#[derive(Clone, Debug, Default)]
pub struct InverseCholesky {
    size: usize,
    /// Row-major. Only the lower triangle is used.
    values: Vec<f64>,
}

impl InverseCholesky {
    /// Returns a row-major buffer of `size` rows, in which to write the lower triangle of A before
    /// calling [`Self::factorise`].
    #[inline(always)]
    pub fn reset(&mut self, size: usize) -> &mut [f64] {
        self.size = size;
        self.values.resize(size * size, 0.0);
        &mut self.values
    }

    /// Replaces A by W, and returns ln det A. It is not finite unless A is positive definite.
    #[inline(always)]
    pub fn factorise(&mut self) -> f64 {
        let (size, mut determinant) = (self.size, LogProduct::default());
        for index in 0..size {
            let (previous_rows, row) = self.values.split_at_mut(index * size);
            let previous_factor = |row: usize| &previous_rows[row * size..][..=row];
            let (row, diagonal) = row[..=index].split_at_mut(index);
            // With the leading block's factor W, this row of L is l = W·a, and that of the
            // inverse is −Wᵀ·l divided by the pivot.
            multiply_lower(previous_factor, row);
            let squared_pivot = diagonal[0] - row.iter().map(|value| value * value).sum::<f64>();
            determinant.multiply(squared_pivot);
            diagonal[0] = squared_pivot.sqrt().recip();
            multiply_lower_transposed(previous_factor, row);
            for value in row {
                *value *= -diagonal[0];
            }
        }
        determinant.ln()
    }

    /// The number of rows.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Returns the row of W at `index`, up to its diagonal.
    #[inline(always)]
    pub fn get_row(&self, index: usize) -> &[f64] {
        &self.values[index * self.size..][..=index]
    }

    /// Overwrites `vector` with W·`vector`.
    #[inline(always)]
    pub fn multiply(&self, vector: &mut [f64]) {
        multiply_lower(|index| self.get_row(index), vector);
    }

    /// Overwrites `vector` with Wᵀ·`vector`.
    #[inline(always)]
    pub fn multiply_transposed(&self, vector: &mut [f64]) {
        multiply_lower_transposed(|index| self.get_row(index), vector);
    }

    /// Overwrites `vector` with W⁻¹·`vector`, which is L·`vector`.
    pub fn solve(&self, vector: &mut [f64]) {
        for index in 0..self.size {
            let row = self.get_row(index);
            vector[index] = (vector[index] - sum_products(&row[..index], vector)) / row[index];
        }
    }

    /// Overwrites `vector` with W⁻ᵀ·`vector`, which is Lᵀ·`vector`.
    pub fn solve_transposed(&self, vector: &mut [f64]) {
        for index in (0..self.size).rev() {
            let row = self.get_row(index);
            let solution = vector[index] / row[index];
            for (value, element) in vector.iter_mut().zip(row) {
                *value -= solution * element;
            }
            vector[index] = solution;
        }
    }

    /// Returns the diagonal element of A⁻¹ at `index`.
    #[inline(always)]
    pub fn compute_variance(&self, index: usize) -> f64 {
        (index..self.size).map(|row| self.values[row * self.size + index].powi(2)).sum()
    }

    /// Returns `vector`ᵀ·A⁻¹·`vector`.
    #[inline(always)]
    pub fn compute_quadratic_form(&self, vector: &[f64]) -> f64 {
        (0..self.size).map(|index| sum_products(self.get_row(index), vector).powi(2)).sum()
    }
}

#[inline(always)]
fn sum_products(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

/// Multiplies `vector` by the lower-triangular matrix whose rows `get_row` returns.
#[inline(always)]
fn multiply_lower<'a>(get_row: impl Fn(usize) -> &'a [f64], vector: &mut [f64]) {
    for index in (0..vector.len()).rev() {
        vector[index] = sum_products(get_row(index), vector);
    }
}

/// Multiplies `vector` by the transpose of the lower-triangular matrix whose rows `get_row`
/// returns.
#[inline(always)]
fn multiply_lower_transposed<'a>(get_row: impl Fn(usize) -> &'a [f64], vector: &mut [f64]) {
    for index in 0..vector.len() {
        let factor = std::mem::take(&mut vector[index]);
        for (value, element) in vector.iter_mut().zip(get_row(index)) {
            *value += factor * element;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::{DenseMatrix, dot};
    use crate::random::{create_rng, sample_normal};

    #[test]
    fn results_match_faer() {
        let (mut rng, mut factor) = (create_rng(1, 0), InverseCholesky::default());
        for size in [7, 1, 3, 12] {
            let root = DenseMatrix::from_fn(size + 2, size, |_, _| sample_normal(&mut rng));
            let matrix = root.transpose_mul(&root);
            let cholesky = matrix.cholesky().unwrap();
            for (index, value) in factor.reset(size).iter_mut().enumerate() {
                *value = matrix[(index / size, index % size)];
            }
            let assert_close = |actual: f64, expected: f64| {
                assert!((actual - expected).abs() < 1e-9, "{actual} is not {expected}");
            };
            assert_close(factor.factorise(), cholesky.log_determinant());
            let vector: Vec<f64> = (0..size).map(|_| sample_normal(&mut rng)).collect();
            let expected_solution = cholesky.solve(&vector);
            assert_close(factor.compute_quadratic_form(&vector), dot(&vector, &expected_solution));
            let mut solution = vector.clone();
            factor.multiply(&mut solution);
            factor.multiply_transposed(&mut solution);
            let mut restored_vector = solution.clone();
            factor.solve_transposed(&mut restored_vector);
            factor.solve(&mut restored_vector);
            for index in 0..size {
                assert_close(solution[index], expected_solution[index]);
                assert_close(restored_vector[index], vector[index]);
                assert_close(factor.compute_variance(index), cholesky.inverse()[(index, index)]);
            }
        }
    }
}
