//! The part of the prior variance that a subject's rows explain, and its sums over subjects.

use srkit_core::linalg::{DenseMatrix, add_scaled, dot};

/// Above this rank, squaring a factor costs more than squaring the dense matrix.
const MAX_RANK: usize = 12;

/// The identity minus a posterior's covariance, in the prior's standard deviations.
#[derive(Debug)]
pub(super) enum Information {
    Dense(DenseMatrix),
    /// diag(`diagonal`) − `factor`ᵀ·`factor`, whose size is linear in the levels of a category.
    LowRank {
        diagonal: Vec<f64>,
        factor: DenseMatrix,
    },
}

impl Information {
    /// Returns diag(`diagonal`) − `factor`ᵀ·`factor`, in the cheaper form.
    pub fn from_factor(diagonal: Vec<f64>, factor: DenseMatrix) -> Self {
        let is_low_rank = factor.row_count() <= MAX_RANK;
        let information = Self::LowRank { diagonal, factor };
        if is_low_rank { information } else { Self::Dense(information.to_dense()) }
    }

    pub fn to_dense(&self) -> DenseMatrix {
        let mut sum = MatrixSum::new(self.get_size());
        sum.add(1.0, self);
        sum.into_matrix()
    }

    fn get_size(&self) -> usize {
        match self {
            Self::Dense(matrix) | Self::LowRank { factor: matrix, .. } => matrix.column_count(),
        }
    }

    pub fn get_diagonal_entry(&self, index: usize) -> f64 {
        match self {
            Self::Dense(matrix) => matrix[(index, index)],
            Self::LowRank { diagonal, factor } => {
                diagonal[index] - dot(factor.column(index), factor.column(index))
            }
        }
    }

    /// Returns the matrix times `vector`.
    pub fn mul_vector(&self, vector: &[f64]) -> Vec<f64> {
        match self {
            Self::Dense(matrix) => matrix.mul_vector(vector),
            Self::LowRank { diagonal, factor } => {
                let mut product: Vec<f64> =
                    diagonal.iter().zip(vector).map(|(entry, value)| entry * value).collect();
                add_scaled(
                    &mut product,
                    -1.0,
                    &factor.transpose_mul_vector(&factor.mul_vector(vector)),
                );
                product
            }
        }
    }
}

/// A sum of symmetric matrices. Its terms of rank 1 are deferred to one matrix product.
#[derive(Clone)]
pub(super) struct MatrixSum {
    dense_sum: DenseMatrix,
    /// A column v for each deferred term w·v·vᵀ.
    vectors: DenseMatrix,
    weights: Vec<f64>,
}

impl MatrixSum {
    pub fn new(size: usize) -> Self {
        Self {
            dense_sum: DenseMatrix::zeros(size, size),
            vectors: DenseMatrix::zeros(size, 0),
            weights: Vec::new(),
        }
    }

    /// Adds `weight` times `information`.
    pub fn add(&mut self, weight: f64, information: &Information) {
        match information {
            Information::Dense(matrix) => self.dense_sum.add_scaled(weight, matrix),
            Information::LowRank { diagonal, factor } => {
                for (index, entry) in diagonal.iter().enumerate() {
                    self.dense_sum[(index, index)] += weight * entry;
                }
                for row in 0..factor.row_count() {
                    self.add_outer_product(-weight, |index| factor[(row, index)]);
                }
            }
        }
    }

    /// Adds the square of each entry of `information`.
    pub fn add_squares(&mut self, information: &Information) {
        match information {
            Information::Dense(matrix) => {
                for index in 0..matrix.column_count() {
                    let sums = self.dense_sum.column_mut(index).iter_mut();
                    for (sum, entry) in sums.zip(matrix.column(index)) {
                        *sum += entry * entry;
                    }
                }
            }
            Information::LowRank { diagonal, factor } => {
                for (index, entry) in diagonal.iter().enumerate() {
                    self.dense_sum[(index, index)] +=
                        entry * (2.0 * information.get_diagonal_entry(index) - entry);
                }
                for row in 0..factor.row_count() {
                    for other_row in 0..=row {
                        let weight = if row == other_row { 1.0 } else { 2.0 };
                        self.add_outer_product(weight, |index| {
                            factor[(row, index)] * factor[(other_row, index)]
                        });
                    }
                }
            }
        }
    }

    fn add_outer_product(&mut self, weight: f64, get_entry: impl Fn(usize) -> f64) {
        self.vectors
            .push_column(&(0..self.dense_sum.column_count()).map(get_entry).collect::<Vec<_>>());
        self.weights.push(weight);
    }

    pub fn into_matrix(mut self) -> DenseMatrix {
        if !self.weights.is_empty() {
            let (term_count, size) = (self.weights.len(), self.dense_sum.column_count());
            let rows =
                DenseMatrix::from_fn(term_count, size, |term, index| self.vectors[(index, term)]);
            let weighted_rows = DenseMatrix::from_fn(term_count, size, |term, index| {
                self.weights[term] * rows[(term, index)]
            });
            self.dense_sum.add_scaled(1.0, &rows.transpose_mul(&weighted_rows));
        }
        self.dense_sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn low_rank_sums_and_products_match_the_dense_matrix() {
        let (size, rank) = (5, 3);
        let factor = DenseMatrix::from_fn(rank, size, |row, column| {
            ((row + 1) as f64 * (column as f64 + 0.5)).sin()
        });
        let diagonal = vec![1.0, 0.5, 0.25, 1.0, 0.75];
        let expected = DenseMatrix::from_fn(size, size, |row, column| {
            let product: f64 =
                (0..rank).map(|term| factor[(term, row)] * factor[(term, column)]).sum();
            f64::from(row == column) * diagonal[row] - product
        });
        let information = Information::from_factor(diagonal, factor);
        let mut sum = MatrixSum::new(size);
        sum.add(-3.0, &information);
        sum.add_squares(&information);
        let sum = sum.into_matrix();
        for column in 0..size {
            let product = information
                .mul_vector(&Vec::from_iter((0..size).map(|row| f64::from(row == column))));
            for (row, entry) in expected.column(column).iter().enumerate() {
                assert!((product[row] - entry).abs() < 1e-12);
                assert!((sum[(row, column)] - (entry * entry - 3.0 * entry)).abs() < 1e-12);
            }
        }
    }
}
