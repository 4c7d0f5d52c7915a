//! The linear map under which the group's coordinates are about independent and standard.

use srkit_core::linalg::{Cholesky, DenseMatrix};

/// The floor on a curvature in the group's coordinates, in which a prior's is about 1.
const MIN_CURVATURE: f64 = 0.05;

/// A symmetric positive definite matrix that multiplies the leading entries of a vector. The
/// default is the identity.
#[derive(Default)]
pub(super) struct Whitening(Option<(DenseMatrix, Cholesky)>);

impl Whitening {
    /// Takes the inverse square root of the symmetric `information`, or the identity if that is not
    /// finite.
    pub fn new(information: &DenseMatrix) -> Self {
        let compute_sd = |curvature: f64, _| curvature.abs().max(MIN_CURVATURE).sqrt().recip();
        let matrix = information.map_eigenvalues(compute_sd);
        Self(matrix.and_then(|matrix| matrix.cholesky().map(|cholesky| (matrix, cholesky))))
    }

    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = vector.to_vec();
        if let Some((matrix, _)) = &self.0 {
            let size = matrix.row_count();
            matrix.mul_vector_into(&vector[..size], &mut product[..size]);
        }
        product
    }

    /// Returns the vector that [`Self::apply`] maps to `product`.
    pub fn invert(&self, product: &[f64]) -> Vec<f64> {
        let Some((matrix, cholesky)) = &self.0 else { return product.to_vec() };
        let (head, tail) = product.split_at(matrix.row_count());
        [&cholesky.solve(head), tail].concat()
    }
}
