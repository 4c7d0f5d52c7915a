//! The group distribution, which is the prior of each subject's parameters.

use srkit_core::linalg::DenseMatrix;

/// Independent normal distributions of the unconstrained parameters, with means that are linear in
/// a subject's covariates.
#[derive(Clone, Debug)]
pub(super) struct GroupPrior {
    /// One row for each parameter. The columns are its mean and its slopes.
    pub coefficients: DenseMatrix,
    pub standard_deviations: Vec<f64>,
    /// The number of leading parameters that are not weights.
    pub nonlinear_parameter_count: usize,
}

impl GroupPrior {
    pub fn parameter_count(&self) -> usize {
        self.standard_deviations.len()
    }

    /// Returns the prior of a subject with this row of `covariates`.
    pub fn to_subject_prior(&self, covariates: &[f64]) -> SubjectPrior<'_> {
        SubjectPrior {
            means: self.coefficients.mul_vector(covariates),
            standard_deviations: &self.standard_deviations,
        }
    }

    /// Converts column-major coefficients from prior standard deviations to the parameters' units.
    pub fn unstandardize_coefficients(&self, standardized_values: &[f64]) -> DenseMatrix {
        let parameter_count = self.parameter_count();
        DenseMatrix::from_fn(
            parameter_count,
            self.coefficients.column_count(),
            |parameter, term| {
                standardized_values[term * parameter_count + parameter]
                    * self.standard_deviations[parameter]
            },
        )
    }
}

/// One subject's normal prior.
pub(super) struct SubjectPrior<'a> {
    pub means: Vec<f64>,
    pub standard_deviations: &'a [f64],
}

impl SubjectPrior<'_> {
    /// Returns the z-score of each coordinate of `point`.
    pub fn standardize_point(&self, point: &[f64]) -> impl Iterator<Item = f64> {
        let offsets = point.iter().zip(&self.means).map(|(value, mean)| value - mean);
        offsets.zip(self.standard_deviations).map(|(offset, deviation)| offset / deviation)
    }

    /// Returns the negative log density at `point`, without its normalising constant.
    pub fn compute_penalty(&self, point: &[f64]) -> f64 {
        self.standardize_point(point).map(|z_score| z_score * z_score).sum::<f64>() / 2.0
    }
}
