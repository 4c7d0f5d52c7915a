//! A symmetric matrix in which the levels of one category form a diagonal block.

use srkit_core::linalg::DenseMatrix;

/// A symmetric matrix that is diagonal outside the rows and columns of its border. The border may
/// be the entire matrix.
#[derive(Clone, Debug)]
pub(crate) struct Arrowhead {
    /// The indices of the border's rows and columns, in ascending order.
    pub border_indices: Vec<usize>,
    /// The full columns at `border_indices`.
    pub border: DenseMatrix,
    /// The index and the diagonal entry of each other column.
    pub block: Vec<(usize, f64)>,
}

impl Arrowhead {
    /// Returns D·A·D + I, where D has `scales` on its diagonal.
    pub fn scale_and_add_identity(&self, scales: &[f64]) -> Self {
        let border = DenseMatrix::from_fn(
            self.border.row_count(),
            self.border.column_count(),
            |row, border_column| {
                let column = self.border_indices[border_column];
                scales[row] * self.border[(row, border_column)] * scales[column]
                    + f64::from(row == column)
            },
        );
        let block = self
            .block
            .iter()
            .map(|&(index, value)| (index, value * scales[index].powi(2) + 1.0))
            .collect();
        Self { border_indices: self.border_indices.clone(), border, block }
    }

    pub fn into_dense(self) -> DenseMatrix {
        if self.block.is_empty() {
            return self.border;
        }
        let mut dense_matrix = DenseMatrix::zeros(self.border.row_count(), self.border.row_count());
        for (border_column, &column) in self.border_indices.iter().enumerate() {
            dense_matrix.column_mut(column).copy_from_slice(self.border.column(border_column));
            for &(row, _) in &self.block {
                dense_matrix[(column, row)] = self.border[(row, border_column)];
            }
        }
        for &(index, value) in &self.block {
            dense_matrix[(index, index)] = value;
        }
        dense_matrix
    }
}
