//! An orthonormal basis of regressors, which makes a regression independent of their units and
//! correlations.

use srkit_core::linalg::{DenseMatrix, add_scaled, dot};

use crate::sparsity::Sparsity;

/// A column is linearly dependent if its residual has less than this fraction of its norm.
const DEPENDENCE_TOLERANCE: f64 = 1e-11;
/// A residual with at most this fraction of its column's norm is orthogonalised a second time, to
/// remove the rounding errors of the first pass.
const REORTHOGONALIZATION_THRESHOLD: f64 = 0.05;
const MAX_PASSES: usize = 2;
/// A contribution to a dependent column is a rounding error below this fraction of its norm.
const MIN_RELATIVE_CONTRIBUTION: f64 = 1e-7;

/// One of the original columns, in terms of the basis.
#[derive(Clone, Debug, Default)]
struct FactoredColumn {
    /// The coefficients of the orthonormal columns, up to and including any that it added.
    coordinates: Vec<f64>,
    norm: f64,
    is_independent: bool,
}

/// A rank-revealing QR factorisation by Gram–Schmidt, built one column at a time.
#[derive(Clone, Debug)]
pub(crate) struct Basis {
    pub orthonormal_columns: DenseMatrix,
    columns: Vec<FactoredColumn>,
    /// For each orthonormal column, the index of the original column that added it.
    pivots: Vec<usize>,
}

impl Basis {
    /// Orthogonalises the `columns` from left to right, so that of collinear columns the last is
    /// the dependent one.
    pub fn from_ordered<'a>(
        row_count: usize,
        columns: impl IntoIterator<Item = &'a [f64]>,
    ) -> Self {
        let mut basis = Self {
            orthonormal_columns: DenseMatrix::zeros(row_count, 0),
            columns: Vec::new(),
            pivots: Vec::new(),
        };
        for column in columns {
            basis.push(column);
        }
        basis
    }

    /// Orthogonalises the `columns` in time linear in the levels of the largest category, by taking
    /// its indicators first: they are already orthogonal.
    pub fn from_columns<'a>(
        row_count: usize,
        columns: impl IntoIterator<Item = &'a [f64]>,
    ) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        let mut disjoint_indices = Sparsity::new(&columns, 0).get_disjoint_columns().to_vec();
        // If the reference level is absent, the last indicator is the redundant column, and not the
        // intercept.
        let is_nonzero = |&index: &usize| columns[index].iter().any(|&value| value != 0.0);
        if let Some(last) = disjoint_indices.iter().rposition(is_nonzero) {
            disjoint_indices.remove(last);
        }
        let mut basis = Self::from_ordered(row_count, []);
        basis.columns.resize(columns.len(), FactoredColumn::default());
        for &index in &disjoint_indices {
            basis.factor_column(index, columns[index], 0);
        }
        for index in
            (0..columns.len()).filter(|index| disjoint_indices.binary_search(index).is_err())
        {
            basis.factor_column(index, columns[index], MAX_PASSES);
        }
        basis
    }

    /// Orthogonalises the columns of `matrix`.
    pub fn from_matrix(matrix: &DenseMatrix) -> Self {
        Self::from_columns(
            matrix.row_count(),
            (0..matrix.column_count()).map(|index| matrix.column(index)),
        )
    }

    pub fn push(&mut self, column: &[f64]) {
        self.columns.push(FactoredColumn::default());
        self.factor_column(self.columns.len() - 1, column, MAX_PASSES);
    }

    /// Projects the orthonormal columns out of `column` up to `max_passes` times, and appends any
    /// residual to them.
    fn factor_column(&mut self, index: usize, column: &[f64], max_passes: usize) {
        let norm = dot(column, column).sqrt();
        let (mut residual, mut residual_norm) = (column.to_vec(), norm);
        let mut coordinates = vec![0.0; self.rank()];
        let pass_count = if self.rank() == 0 { 0 } else { max_passes };
        for _ in 0..pass_count {
            let projections = self.orthonormal_columns.transpose_mul_vector(&residual);
            add_scaled(&mut residual, -1.0, &self.orthonormal_columns.mul_vector(&projections));
            add_scaled(&mut coordinates, 1.0, &projections);
            residual_norm = dot(&residual, &residual).sqrt();
            if residual_norm > REORTHOGONALIZATION_THRESHOLD * norm {
                break;
            }
        }
        let is_independent = residual_norm > DEPENDENCE_TOLERANCE * norm;
        if is_independent {
            for value in &mut residual {
                *value *= residual_norm.recip();
            }
            self.orthonormal_columns.push_column(&residual);
            self.pivots.push(index);
            coordinates.push(residual_norm);
        }
        self.columns[index] = FactoredColumn { coordinates, norm, is_independent };
    }

    /// Keeps only the first `column_count` columns. The others must have been added by
    /// [`Self::push`].
    pub fn truncate(&mut self, column_count: usize) {
        self.columns.truncate(column_count);
        self.pivots.retain(|&index| index < column_count);
        self.orthonormal_columns.truncate(self.pivots.len());
    }

    pub fn rank(&self) -> usize {
        self.orthonormal_columns.column_count()
    }

    /// Whether the column at `index` is linearly independent of those that were factored before it.
    pub fn is_independent(&self, index: usize) -> bool {
        self.columns[index].is_independent
    }

    /// Iterates over the coordinates of the column at `index` in the orthonormal columns.
    pub fn get_coordinates(&self, index: usize) -> impl Iterator<Item = f64> {
        let coordinates = self.columns[index].coordinates.iter().copied();
        coordinates.chain(std::iter::repeat(0.0)).take(self.rank())
    }

    /// Returns the weights of the original columns whose sum has these `coordinates`, by back
    /// substitution. A dependent column has the weight 0.
    pub fn solve_weights(&self, coordinates: &[f64]) -> Vec<f64> {
        let mut remainder = coordinates.to_vec();
        let mut weights = vec![0.0; self.columns.len()];
        for (pivot, &index) in self.pivots.iter().enumerate().rev() {
            let coordinates = &self.columns[index].coordinates;
            weights[index] = remainder[pivot] / coordinates[pivot];
            add_scaled(&mut remainder, -weights[index], coordinates);
        }
        weights
    }

    /// Returns the residual of the independent column at `index`, regressed on all the others.
    pub fn compute_partial_residual(&self, index: usize) -> Vec<f64> {
        // Forward substitution finds the vector whose product with that column is 1, and with every
        // other independent column 0.
        let mut dual_vector = Vec::with_capacity(self.rank());
        for (pivot, &other_index) in self.pivots.iter().enumerate() {
            let coordinates = &self.columns[other_index].coordinates;
            let remainder =
                f64::from(other_index == index) - dot(&coordinates[..pivot], &dual_vector);
            dual_vector.push(remainder / coordinates[pivot]);
        }
        let squared_norm = dot(&dual_vector, &dual_vector);
        self.orthonormal_columns
            .mul_vector(&dual_vector.iter().map(|value| value / squared_norm).collect::<Vec<_>>())
    }

    /// Returns the indices of the independent columns of which the dependent column at `index` is a
    /// linear combination.
    pub fn find_dependencies(&self, index: usize) -> Vec<usize> {
        let weights = self.solve_weights(&self.get_coordinates(index).collect::<Vec<_>>());
        let min_contribution = MIN_RELATIVE_CONTRIBUTION * self.columns[index].norm;
        (0..self.columns.len())
            .filter(|&other| weights[other].abs() * self.columns[other].norm > min_contribution)
            .collect()
    }

    /// Returns, for each column, whether its weight is identifiable: no linear dependence involves
    /// it.
    pub fn find_identifiable_columns(&self) -> Vec<bool> {
        let mut is_identified: Vec<bool> =
            self.columns.iter().map(|column| column.is_independent).collect();
        for (index, column) in self.columns.iter().enumerate() {
            if !column.is_independent && column.norm > 0.0 {
                for dependency in self.find_dependencies(index) {
                    is_identified[dependency] = false;
                }
            }
        }
        is_identified
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_columns_in_a_linear_dependence_are_unidentified() {
        let columns: [&[f64]; 5] = [
            &[1.0; 4],
            &[1e9, 1e9 + 1.0, 1e9, 1e9 + 3.0],
            &[1.0, 1.0, 0.0, 0.0],
            &[0.0, 0.0, 2.0, 2.0],
            &[0.0; 4],
        ];
        let basis = Basis::from_columns(4, columns);
        assert_eq!(
            (basis.rank(), basis.find_identifiable_columns()),
            (3, vec![false, true, false, false, false])
        );
    }
}
