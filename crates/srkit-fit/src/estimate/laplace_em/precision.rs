//! The factorisation of a posterior's precision matrix, in which the levels of one category form a
//! diagonal block.

use srkit_core::linalg::{Cholesky, DenseMatrix, add_scaled};

use super::information::Information;
use crate::arrowhead::Arrowhead;

/// A positive definite matrix, factorised.
pub(super) enum Precision {
    Dense(Cholesky),
    /// For the matrix [[D, B], [Bᵀ, C]] with a diagonal D, whose inverse is diag(D⁻¹, 0) + VᵀS⁻¹V.
    Arrowhead {
        /// The diagonal of D⁻¹, with 0 for each row outside the block.
        inverse_diagonal: Vec<f64>,
        /// V = [−BᵀD⁻¹, I].
        elimination: DenseMatrix,
        /// The Schur complement S = C − BᵀD⁻¹B.
        schur_complement: Cholesky,
    },
}

impl Precision {
    /// Factorises `matrix` after making its eigenvalues at least `floor`. Returns `None` if it is
    /// not finite.
    pub fn factorise(matrix: Arrowhead, floor: f64) -> Option<Self> {
        if !matrix.block.is_empty() && Self::eliminate_block(&matrix, floor).is_some() {
            return Self::eliminate_block(&matrix, 0.0);
        }
        matrix.into_dense().regularized_cholesky(floor).map(Self::Dense)
    }

    /// Factorises `matrix` − `shift`·I, unless it is not positive definite.
    fn eliminate_block(matrix: &Arrowhead, shift: f64) -> Option<Self> {
        let Arrowhead { border_indices, border, block } = matrix;
        let (size, border_size) = (border.row_count(), border.column_count());
        let corner = DenseMatrix::from_fn(border_size, border_size, |row, column| {
            border[(border_indices[row], column)]
        });
        let (mut inverse_diagonal, mut schur_complement) =
            (vec![0.0; size], corner.add_to_diagonal(-shift));
        let mut elimination = DenseMatrix::from_fn(border_size, size, |row, column| {
            f64::from(border_indices[row] == column)
        });
        for &(index, entry) in block {
            let pivot = Some(entry - shift).filter(|pivot| *pivot > 0.0 && pivot.is_finite())?;
            let coupling: Vec<f64> =
                (0..border_size).map(|column| border[(index, column)]).collect();
            inverse_diagonal[index] = pivot.recip();
            add_scaled(elimination.column_mut(index), -pivot.recip(), &coupling);
            for (column, value) in coupling.iter().enumerate() {
                add_scaled(schur_complement.column_mut(column), -value / pivot, &coupling);
            }
        }
        let is_usable =
            border_size > 0 && schur_complement.diagonal().iter().all(|value| value.is_finite());
        let schur_complement = is_usable.then(|| schur_complement.cholesky())??;
        Some(Self::Arrowhead { inverse_diagonal, elimination, schur_complement })
    }

    /// Returns the inverse times `vector`.
    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        match self {
            Self::Dense(factors) => factors.solve(vector),
            Self::Arrowhead { inverse_diagonal, elimination, schur_complement } => {
                let mut solution = elimination
                    .transpose_mul_vector(&schur_complement.solve(&elimination.mul_vector(vector)));
                for ((entry, inverse), value) in
                    solution.iter_mut().zip(inverse_diagonal).zip(vector)
                {
                    *entry += inverse * value;
                }
                solution
            }
        }
    }

    /// Returns the identity minus the inverse.
    pub fn compute_information(&self) -> Information {
        match self {
            Self::Dense(factors) => {
                let inverse = factors.inverse();
                let get_entry = |row, column| f64::from(row == column) - inverse[(row, column)];
                Information::Dense(DenseMatrix::from_fn(
                    inverse.row_count(),
                    inverse.column_count(),
                    get_entry,
                ))
            }
            Self::Arrowhead { inverse_diagonal, elimination, schur_complement } => {
                Information::from_factor(
                    inverse_diagonal.iter().map(|inverse| 1.0 - inverse).collect(),
                    schur_complement.solve_lower(elimination.clone()),
                )
            }
        }
    }

    pub fn compute_log_determinant(&self) -> f64 {
        match self {
            Self::Dense(factors) => factors.log_determinant(),
            Self::Arrowhead { inverse_diagonal, schur_complement, .. } => {
                let block = inverse_diagonal.iter().filter(|&&value| value > 0.0);
                schur_complement.log_determinant() - block.map(|value| value.ln()).sum::<f64>()
            }
        }
    }
}
