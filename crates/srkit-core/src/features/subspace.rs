//! The subspace that the sampled feature vectors span.

use faer::{Col, Mat, MatRef, Side};

use super::Samples;
use crate::{Error, Result};

/// A direction with less than this fraction of the largest variance is treated as rounding error.
const RANK_TOLERANCE: f64 = 1e-12;
/// The tolerance for a smooth basis, some of whose directions are large only at unvisited
/// positions. Their coefficients would be fitted to noise.
const SMOOTH_BASIS_RANK_TOLERANCE: f64 = 1e-5;
/// If every direction has at least this fraction of the variance, the features are conditioned well
/// enough to be used without an eigendecomposition.
const FULL_RANK_THRESHOLD: f64 = 1e-8;

/// A matrix S whose columns are linear combinations of the features, each with about unit norm over
/// the samples.
pub enum FeatureSubspace {
    /// A diagonal S, given by the scale of each feature.
    FullRank(Col<f64>),
    /// Combinations that are orthonormal over the samples. Computing them costs several times as
    /// much as the rest of the solve.
    Reduced(Mat<f64>),
}

impl FeatureSubspace {
    pub fn from_gram_matrix(samples: Samples, gram: &Mat<f64>) -> Result<Self> {
        let (feature_count, is_smooth_basis) =
            (gram.nrows(), samples.basis.is_some_and(|basis| !basis.is_binary()));
        // User-supplied features may have any units, so they are equilibrated.
        let compute_scale = |index: usize| {
            if is_smooth_basis || gram[(index, index)] <= 0.0 {
                1.0
            } else {
                gram[(index, index)].sqrt().recip()
            }
        };
        let scales = Col::from_fn(feature_count, compute_scale);
        let scaled_gram = Mat::from_fn(feature_count, feature_count, |row, column| {
            scales[row] * gram[(row, column)] * scales[column]
        });
        let tolerance = if is_smooth_basis { SMOOTH_BASIS_RANK_TOLERANCE } else { RANK_TOLERANCE };

        // The norm bounds the largest eigenvalue, so a Cholesky factorisation of the shifted matrix
        // shows that every eigenvalue is above the tolerance.
        let mut shifted_gram = scaled_gram.clone();
        let threshold = scaled_gram.norm_l2() * tolerance.max(FULL_RANK_THRESHOLD);
        for index in 0..feature_count {
            shifted_gram[(index, index)] -= threshold;
        }
        if threshold.is_normal() && shifted_gram.llt(Side::Lower).is_ok() {
            return Ok(Self::FullRank(scales));
        }

        let decomposition = scaled_gram.self_adjoint_eigen(Side::Lower).map_err(|_| {
            Error::data("the features are too large or too small to square; rescale them")
        })?;
        let variances = decomposition.S().column_vector();
        let nullity = variances
            .iter()
            .take_while(|&&variance| variance <= variances[feature_count - 1] * tolerance)
            .count();
        Ok(Self::Reduced(Mat::from_fn(feature_count, feature_count - nullity, |row, column| {
            scales[row] * decomposition.U()[(row, nullity + column)]
                / variances[nullity + column].sqrt()
        })))
    }

    /// Returns Sᵀ·`matrix`.
    pub fn project(&self, matrix: MatRef<f64>) -> Mat<f64> {
        match self {
            Self::FullRank(scales) => scales.as_diagonal() * matrix,
            Self::Reduced(directions) => directions.transpose() * matrix,
        }
    }

    /// Returns S·`matrix`.
    pub fn expand(&self, matrix: MatRef<f64>) -> Mat<f64> {
        match self {
            Self::FullRank(_) => self.project(matrix),
            Self::Reduced(directions) => directions * matrix,
        }
    }
}
