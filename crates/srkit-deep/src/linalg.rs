//! Linear algebra on features. Arguments and results are row-major `f32`; the arithmetic is `f64`.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, MatRef, Side};
use srkit_core::{Error, Result};

/// Whitening adds this fraction of the largest eigenvalue to every eigenvalue, so that it does not
/// amplify rounding errors.
const WHITENING_REGULARIZATION: f64 = 1e-3;
/// The weight of the squared distance from the prior, relative to one squared residual.
const RIDGE_PENALTY: f64 = 1e-3;
/// The number of rows that ridge regression converts to `f64` at a time.
const ROWS_PER_CHUNK: usize = 1024;

fn to_f64_matrix(values: &[f32], column_count: usize) -> Mat<f64> {
    Mat::from_fn(values.len() / column_count, column_count, |row, column| {
        values[row * column_count + column].into()
    })
}

fn to_f32_rows(matrix: MatRef<f64>) -> Vec<f32> {
    matrix.row_iter().flat_map(|row| row.iter().map(|&value| value as f32)).collect()
}

/// The map x ↦ x·`weight` + `bias`.
pub struct AffineMap {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
}

/// The mean and the covariance of a sample of feature vectors.
pub struct FeatureMoments {
    mean: Col<f64>,
    covariance: Mat<f64>,
}

impl FeatureMoments {
    pub fn new(features: &[f32], feature_count: usize) -> Self {
        let mut rows = to_f64_matrix(features, feature_count);
        let row_count = rows.nrows() as f64;
        let mean = Col::from_fn(feature_count, |column| rows.col(column).sum() / row_count);
        for mut row in rows.row_iter_mut() {
            row -= mean.transpose();
        }
        Self { covariance: rows.transpose() * &rows / row_count, mean }
    }

    fn compute_total_variance(&self) -> f64 {
        self.covariance.diagonal().column_vector().sum()
    }

    /// Returns the square root of the features' mean variance.
    pub fn compute_standard_deviation(&self) -> f64 {
        (self.compute_total_variance() / self.mean.nrows() as f64).sqrt()
    }

    /// Returns the participation ratio (Σλ)²/Σλ² of the covariance's eigenvalues λ.
    pub fn compute_effective_rank(&self) -> f64 {
        self.compute_total_variance().powi(2)
            / self.covariance.squared_norm_l2().max(f64::MIN_POSITIVE)
    }

    /// Returns the ZCA whitening transform, with a constant 1 prepended to its output and a
    /// constant 0 appended.
    ///
    /// # Errors
    /// Fails if the features are not finite.
    pub fn compute_whitening(&self) -> Result<AffineMap> {
        let decomposition = self
            .covariance
            .self_adjoint_eigen(Side::Lower)
            .map_err(|_| Error::data("the features are not finite"))?;
        let (variances, feature_count) = (decomposition.S().column_vector(), self.mean.nrows());
        let scales = Col::from_fn(feature_count, |index| {
            let regularization = WHITENING_REGULARIZATION * variances[feature_count - 1];
            (variances[index] + regularization + 1e-12).sqrt().recip()
        });
        let mut weight = Mat::zeros(feature_count, feature_count + 2);
        weight
            .subcols_mut(1, feature_count)
            .copy_from(decomposition.U() * scales.as_diagonal() * decomposition.U().transpose());
        let mut bias = -(self.mean.transpose() * &weight);
        bias[0] = 1.0;
        Ok(AffineMap { weight: to_f32_rows(weight.as_ref()), bias: to_f32_rows(bias.as_mat()) })
    }
}

/// Returns the matrix B that minimises Σ weight·‖input·B − target‖² + [`RIDGE_PENALTY`]·‖B −
/// `prior`‖².
pub fn solve_ridge(
    inputs: &[f32],
    targets: &[f32],
    row_weights: &[f32],
    prior: &[f32],
) -> Vec<f32> {
    let input_count = inputs.len() / row_weights.len();
    let output_count = targets.len() / row_weights.len();
    let mut gram = Mat::<f64>::identity(input_count, input_count) * RIDGE_PENALTY;
    let mut rhs = to_f64_matrix(prior, output_count) * RIDGE_PENALTY;
    let chunks = inputs
        .chunks(ROWS_PER_CHUNK * input_count)
        .zip(targets.chunks(ROWS_PER_CHUNK * output_count))
        .zip(row_weights.chunks(ROWS_PER_CHUNK));
    for ((inputs, targets), row_weights) in chunks {
        let inputs = to_f64_matrix(inputs, input_count);
        let weighted_inputs =
            inputs.transpose() * to_f64_matrix(row_weights, 1).col(0).as_diagonal();
        gram += &weighted_inputs * inputs;
        rhs += weighted_inputs * to_f64_matrix(targets, output_count);
    }
    to_f32_rows(gram.partial_piv_lu().solve(rhs).as_ref())
}

/// Returns the Householder reflection that maps the inner elements of `vector` onto the second
/// axis. It does not change the first and the last coordinate.
pub fn compute_householder_reflection(vector: &[f32]) -> Vec<f32> {
    let length = vector.len();
    let mut normal = Col::from_fn(length, |index| {
        if index == 0 || index == length - 1 { 0.0 } else { f64::from(vector[index]) }
    });
    normal[1] += normal.norm_l2().copysign(normal[1]);
    let scale = 2.0 / normal.squared_norm_l2().max(f64::MIN_POSITIVE * 4.0);
    let rank_one_term = &normal * normal.transpose() * scale;
    to_f32_rows((Mat::<f64>::identity(length, length) - rank_one_term).as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
        assert_eq!(actual.len(), expected.len());
        let is_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance);
        assert!(is_close, "{actual:?} != {expected:?}");
    }

    #[test]
    fn ridge_fits_the_weighted_mean_and_keeps_the_prior_of_an_unused_input() {
        let weights = solve_ridge(&[1.0, 0.0, 1.0, 0.0], &[2.0, 6.0], &[3.0, 1.0], &[0.0, 5.0]);
        assert_close(&weights, &[12.0 / 4.001, 5.0], 1e-6);
    }

    #[test]
    fn reflection_maps_the_inner_elements_onto_the_second_axis() {
        let vector = [7.0, 3.0, 4.0, 9.0];
        let reflection = to_f64_matrix(&compute_householder_reflection(&vector), 4);
        let reflected_vector = to_f64_matrix(&vector, 4) * reflection;
        assert_close(&to_f32_rows(reflected_vector.as_ref()), &[7.0, -5.0, 0.0, 9.0], 1e-5);
    }

    #[test]
    fn moments_of_uncorrelated_features_match_closed_forms() {
        // The means are 1 and 0, and the variances 1 and 4.
        let moments = FeatureMoments::new(&[0.0, 2.0, 0.0, -2.0, 2.0, 2.0, 2.0, -2.0], 2);
        assert!((moments.compute_standard_deviation() - 2.5f64.sqrt()).abs() < 1e-12);
        assert!((moments.compute_effective_rank() - 25.0 / 17.0).abs() < 1e-12);
        let [first_scale, second_scale] = [1.004f32, 4.004].map(|variance| variance.sqrt().recip());
        let AffineMap { weight, bias } = moments.compute_whitening().unwrap();
        assert_close(&weight, &[0.0, first_scale, 0.0, 0.0, 0.0, 0.0, second_scale, 0.0], 1e-6);
        assert_close(&bias, &[1.0, -first_scale, 0.0, 0.0], 1e-6);
    }
}
