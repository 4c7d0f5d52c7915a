//! Products with a design matrix that skip the zeros of a category's indicators.

use srkit_core::linalg::{DenseMatrix, add_scaled, dot};

/// A matrix with fewer columns than this is multiplied densely.
const MIN_COLUMNS: usize = 32;
/// A column is sparse if at most one row in this many is not 0.
const MIN_ROWS_PER_NONZERO: usize = 8;

/// The rows at which each sparse column of a matrix is not 0.
///
/// The other columns may change, and columns may be appended, without invalidating it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sparsity {
    /// For each column, its nonzero rows if it is sparse. It is empty if the matrix is multiplied
    /// densely.
    nonzero_rows: Vec<Option<Vec<u32>>>,
    disjoint_columns: Vec<usize>,
}

impl Sparsity {
    /// Examines the `columns`, treating the first `dense_count` as dense whatever they hold.
    pub fn new(columns: &[&[f64]], dense_count: usize) -> Self {
        if columns.len() < MIN_COLUMNS {
            return Self::default();
        }
        Self::examine_columns(columns, dense_count)
    }

    /// Returns the index and the nonzero rows of each of the [disjoint
    /// columns](Self::get_disjoint_columns) of `matrix`, however few columns it has. The first
    /// `dense_count` are treated as dense.
    pub fn list_disjoint_columns(
        matrix: &DenseMatrix,
        dense_count: usize,
    ) -> Vec<(usize, Vec<u32>)> {
        let columns: Vec<_> =
            (0..matrix.column_count()).map(|index| matrix.column(index)).collect();
        let sparsity = Self::examine_columns(&columns, dense_count);
        let list_rows = |&index| (index, sparsity.get_rows(index).unwrap_or_default().to_vec());
        sparsity.disjoint_columns.iter().map(list_rows).collect()
    }

    fn examine_columns(columns: &[&[f64]], dense_count: usize) -> Self {
        let list_rows = |(index, column): (usize, &&[f64])| {
            let nonzero_rows =
                (0..).zip(*column).filter(|(_, value)| **value != 0.0).map(|(row, _)| row);
            let max_count = column.len() / MIN_ROWS_PER_NONZERO;
            let row_indices: Vec<u32> = nonzero_rows.take(max_count + 1).collect();
            (index >= dense_count && row_indices.len() <= max_count).then_some(row_indices)
        };
        let nonzero_rows: Vec<_> = columns.iter().enumerate().map(list_rows).collect();
        if nonzero_rows.iter().all(Option::is_none) {
            return Self::default();
        }
        Self { disjoint_columns: Self::find_disjoint_columns(&nonzero_rows), nonzero_rows }
    }

    /// Examines the columns of `matrix`, treating the first `dense_count` as dense.
    pub fn from_matrix(matrix: &DenseMatrix, dense_count: usize) -> Self {
        Self::new(
            &(0..matrix.column_count()).map(|index| matrix.column(index)).collect::<Vec<_>>(),
            dense_count,
        )
    }

    /// Returns the nonzero rows of a sparse `column`, and `None` for a dense one.
    pub fn get_rows(&self, column: usize) -> Option<&[u32]> {
        self.nonzero_rows.get(column)?.as_deref()
    }

    /// Returns, in ascending order, a maximal set of sparse columns of which no two are nonzero in
    /// the same row.
    pub fn get_disjoint_columns(&self) -> &[usize] {
        &self.disjoint_columns
    }

    fn find_disjoint_columns(nonzero_rows: &[Option<Vec<u32>>]) -> Vec<usize> {
        let mut columns: Vec<_> = nonzero_rows
            .iter()
            .enumerate()
            .filter_map(|(column, row_indices)| Some((column, row_indices.as_ref()?)))
            .collect();
        // The category with the most levels has the fewest rows in each.
        columns.sort_by_key(|(_, row_indices)| row_indices.len());
        let row_count = columns
            .iter()
            .filter_map(|(_, row_indices)| row_indices.last())
            .max()
            .map_or(0, |&row| row as usize + 1);
        let (mut is_occupied, mut disjoint_columns) = (vec![false; row_count], Vec::new());
        for (column, row_indices) in columns {
            if !row_indices.iter().any(|&row| is_occupied[row as usize]) {
                for &row in row_indices {
                    is_occupied[row as usize] = true;
                }
                disjoint_columns.push(column);
            }
        }
        disjoint_columns.sort_unstable();
        disjoint_columns
    }

    /// Returns `matrix`·`weights`.
    pub fn multiply(&self, matrix: &DenseMatrix, weights: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; matrix.row_count()];
        self.multiply_into(matrix, weights, &mut product);
        product
    }

    /// Overwrites `product` with `matrix`·`weights`.
    pub fn multiply_into(&self, matrix: &DenseMatrix, weights: &[f64], product: &mut [f64]) {
        if self.nonzero_rows.is_empty() {
            return matrix.mul_vector_into(weights, product);
        }
        product.fill(0.0);
        for (index, &weight) in weights.iter().enumerate() {
            let column = matrix.column(index);
            match self.get_rows(index) {
                Some(row_indices) => {
                    for &row in row_indices {
                        product[row as usize] += weight * column[row as usize];
                    }
                }
                None => add_scaled(product, weight, column),
            }
        }
    }

    /// Returns `matrix`ᵀ·`vector`.
    pub fn multiply_transposed(&self, matrix: &DenseMatrix, vector: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; matrix.column_count()];
        self.multiply_transposed_into(matrix, vector, &mut product);
        product
    }

    /// Overwrites `product` with `matrix`ᵀ·`vector`.
    pub fn multiply_transposed_into(
        &self,
        matrix: &DenseMatrix,
        vector: &[f64],
        product: &mut [f64],
    ) {
        if self.nonzero_rows.is_empty() {
            return matrix.transpose_mul_vector_into(vector, product);
        }
        for (index, entry) in product.iter_mut().enumerate() {
            let column = matrix.column(index);
            *entry = match self.get_rows(index) {
                Some(row_indices) => {
                    row_indices.iter().map(|&row| column[row as usize] * vector[row as usize]).sum()
                }
                None => dot(column, vector),
            };
        }
    }

    /// Returns `matrix`ᵀ·`other`.
    pub fn compute_cross_product(&self, matrix: &DenseMatrix, other: &DenseMatrix) -> DenseMatrix {
        if self.nonzero_rows.is_empty() {
            return matrix.transpose_mul(other);
        }
        let (mut dense_columns, mut dense_indices, mut nonzeros) =
            (DenseMatrix::zeros(matrix.row_count(), 0), Vec::new(), Vec::new());
        for index in 0..matrix.column_count() {
            let column = matrix.column(index);
            match self.get_rows(index) {
                Some(row_indices) => nonzeros.extend(
                    row_indices.iter().map(|&row| (row as usize, index, column[row as usize])),
                ),
                None => {
                    dense_columns.push_column(column);
                    dense_indices.push(index);
                }
            }
        }
        nonzeros.sort_unstable_by_key(|&(row, index, _)| (row, index));
        let (dense_product, mut product) = (
            dense_columns.transpose_mul(other),
            DenseMatrix::zeros(matrix.column_count(), other.column_count()),
        );
        for column in 0..other.column_count() {
            let (input, output) = (other.column(column), product.column_mut(column));
            for (&index, &value) in dense_indices.iter().zip(dense_product.column(column)) {
                output[index] = value;
            }
            for &(row, index, value) in &nonzeros {
                output[index] += value * input[row];
            }
        }
        product
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_products_match_a_reference_loop() {
        let (row_count, column_count) = (400, 41);
        // Column 0 is dense, and the others are the indicators of one category.
        let matrix = DenseMatrix::from_fn(row_count, column_count, |row, column| {
            if column == 0 { row as f64 } else { f64::from(row % 40 + 1 == column) }
        });
        let sparsity = Sparsity::from_matrix(&matrix, 0);
        assert_eq!(sparsity.get_disjoint_columns(), Vec::from_iter(1..column_count));

        let weights: Vec<f64> = (0..column_count).map(|index| 3.0 - index as f64).collect();
        let product = sparsity.multiply(&matrix, &weights);
        for (row, actual) in product.iter().enumerate() {
            let expected: f64 =
                (0..column_count).map(|column| matrix[(row, column)] * weights[column]).sum();
            assert_eq!(*actual, expected);
        }
        let transposed_product = sparsity.multiply_transposed(&matrix, &product);
        let cross_product = sparsity.compute_cross_product(&matrix, &matrix);
        for column in 0..column_count {
            let multiply_column = |vector: &[f64]| {
                (0..row_count).map(|row| matrix[(row, column)] * vector[row]).sum::<f64>()
            };
            assert_eq!(transposed_product[column], multiply_column(&product));
            assert_eq!(cross_product[(column, 0)], multiply_column(matrix.column(0)));
        }
    }
}
