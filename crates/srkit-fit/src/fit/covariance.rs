//! The covariance of the group coefficients.

use srkit_core::linalg::DenseMatrix;
use srkit_core::{Error, Result, Runner, TaskContext};

use super::Fit;
use crate::model::{Centring, Covariates, Likelihood, WeightTransform};

impl Fit {
    /// Returns the covariance of the means and slopes in [`Estimates::group`](crate::Estimates), on
    /// the unconstrained scale. Its diagonal is the squared standard errors, and a coefficient
    /// without one has NaN. The correlations are those of the draws, of the observed information,
    /// or of the estimates of subjects who were fitted separately.
    ///
    /// # Errors
    ///
    /// The rates are pooled, the fit is the posterior mode of one subject, a posterior was loaded without its draws, the information is singular,
    /// or the call is cancelled.
    pub fn compute_covariance(&self, runner: &Runner) -> Result<DenseMatrix> {
        let estimates = &self.estimates;
        let indices = estimates.list_fitted_indices();
        let covariates = self.model.build_covariates(&indices)?;
        let covariance = if estimates.sampler.is_some() {
            let draws = &self.draws()?.draws;
            let deviations =
                DenseMatrix::from_fn(draws.len(), estimates.group.len(), |draw, row| {
                    draws[draw].coefficients[row] - estimates.group[row].estimate.unwrap_or(0.0)
                });
            deviations.transpose_mul(&deviations)
        } else if indices.len() == 1 && !estimates.priors.is_empty() {
            return Err(Error::usage(
                "one subject's posterior mode has standard errors, but no covariance matrix",
            ));
        } else if estimates.method.has_group_distribution() || indices.len() == 1 {
            runner.run("Differentiating", 10.0 * self.model.estimate_nanos(), |context| {
                self.invert_information(&indices, &covariates, context)
            })?
        } else if estimates.count_shared_parameters(&self.model) == 0 {
            self.compute_regression_covariance(&indices, &covariates)
        } else {
            return Err(Error::usage(
                "a fit with pooled rates has standard errors, but no joint covariance of its rates \
                 and weights",
            )
            .with_hint("fit by `--method` bayes or hierarchical"));
        };
        let errors: Vec<_> = estimates.group.iter().map(|row| row.se.unwrap_or(f64::NAN)).collect();
        Ok(scale_correlations(&covariance, &errors))
    }

    /// Returns the inverse of the information about the standardised coefficients, with the random
    /// effects of the subjects at `subject_indices` integrated out by Laplace's approximation.
    fn invert_information(
        &self,
        subject_indices: &[usize],
        covariates: &Covariates,
        context: &TaskContext,
    ) -> Result<DenseMatrix> {
        let create_error = || Error::data("the information matrix is singular at the estimates");
        let centring = Centring::new(&self.model);
        let centred_model = centring.build_model(&self.model);
        let model = centred_model.as_ref().unwrap_or(&self.model);
        let (parameter_count, term_count) = (model.parameters().len(), covariates.names.len());
        let sds: Vec<f64> = match self.estimates.group_distribution() {
            Some(effects) => effects.iter().map(|effect| effect.variance.sqrt()).collect(),
            None => vec![0.0; parameter_count],
        };
        let size = parameter_count * term_count;
        let mut total_information = DenseMatrix::zeros(size, size);
        for (member, &index) in subject_indices.iter().enumerate() {
            context.check_cancelled()?;
            let natural = &self.estimates.subjects[index].natural;
            if natural.is_empty() {
                continue;
            }
            let point: Vec<f64> =
                (model.parameters().iter().zip(centring.transform.to_centred(natural)))
                    .map(|(parameter, value)| parameter.scale.unconstrain_clamped(value))
                    .collect();
            let mut likelihood =
                Likelihood::new(model, &model.subjects[index], context.simd_level());
            let hessian = likelihood.compute_hessian(&point)?.into_dense();
            let information = integrate_random_effects(&hessian, &sds).ok_or_else(create_error)?;
            let term = DenseMatrix::from_fn(size, size, |row, column| {
                information[(row / term_count, column / term_count)]
                    * covariates.design[(member, row % term_count)]
                    * covariates.design[(member, column % term_count)]
            });
            total_information.add_scaled(1.0, &term);
        }
        // A coefficient without a standard error is on a bound or aliased, and is held fixed.
        let is_free = |index: usize| self.estimates.group[index].se.is_some();
        let free_information = DenseMatrix::from_fn(size, size, |row, column| {
            if is_free(row) && is_free(column) {
                total_information[(row, column)]
            } else {
                f64::from(row == column)
            }
        });
        let mut covariance = free_information.invert_regularized().ok_or_else(create_error)?;
        for index in (0..size).filter(|&index| !is_free(index)) {
            covariance[(index, index)] = 0.0;
        }
        Ok(transform_covariance(&covariance, &centring.transform, parameter_count))
    }

    /// Returns the sandwich covariance of the regressions of the estimates of the subjects at
    /// `subject_indices` on the `covariates`.
    fn compute_regression_covariance(
        &self,
        subject_indices: &[usize],
        covariates: &Covariates,
    ) -> DenseMatrix {
        let term_count = covariates.names.len();
        let mut influences = DenseMatrix::zeros(subject_indices.len(), self.estimates.group.len());
        for (index, parameter) in self.model.parameters().iter().enumerate() {
            let mut observations = Vec::new();
            for (member, &subject_index) in subject_indices.iter().enumerate() {
                let fit = &self.estimates.subjects[subject_index];
                if let Some(value) = fit.estimate(index).filter(|_| fit.is_in_group_table(index)) {
                    observations.push((member, parameter.scale.unconstrain_clamped(value)));
                }
            }
            let design = DenseMatrix::from_fn(observations.len(), term_count, |row, column| {
                covariates.design[(observations[row].0, column)]
            });
            let regression = covariates.fit_regression(observations.iter().copied());
            let Some((regression, factors)) =
                regression.zip(design.transpose_mul(&design).cholesky())
            else {
                continue;
            };
            for (&(member, _), residual) in observations.iter().zip(regression.residuals) {
                let scores: Vec<f64> = (0..term_count)
                    .map(|term| residual * covariates.design[(member, term)])
                    .collect();
                for (term, influence) in factors.solve(&scores).into_iter().enumerate() {
                    influences[(member, index * term_count + term)] = influence;
                }
            }
        }
        influences.transpose_mul(&influences)
    }
}

/// Returns H − H·D·(I + D·H·D)⁻¹·D·H for the `hessian` H and the diagonal matrix D of `sds`. That is
/// (H⁻¹ + D²)⁻¹, in a form that allows either to be singular.
fn integrate_random_effects(hessian: &DenseMatrix, sds: &[f64]) -> Option<DenseMatrix> {
    let scaled_rows =
        DenseMatrix::from_fn(sds.len(), sds.len(), |row, column| sds[row] * hessian[(row, column)]);
    let inverse = hessian.scale_symmetrically(sds).add_to_diagonal(1.0).invert_regularized()?;
    let mut information = hessian.clone();
    information.add_scaled(-1.0, &scaled_rows.transpose_mul(&inverse.transpose_mul(&scaled_rows)));
    Some(information)
}

/// Applies `transform` to both sides of a `covariance`, in which each of `parameter_count`
/// parameters has an equal number of adjacent rows.
pub(super) fn transform_covariance(
    covariance: &DenseMatrix,
    transform: &WeightTransform,
    parameter_count: usize,
) -> DenseMatrix {
    let size = covariance.row_count();
    let term_count = size / parameter_count;
    let identity = DenseMatrix::zeros(parameter_count, parameter_count).add_to_diagonal(1.0);
    let jacobian = transform.transform_columns(&identity);
    let transposed_jacobian = DenseMatrix::from_fn(size, size, |row, column| {
        f64::from(row % term_count == column % term_count)
            * jacobian[(column / term_count, row / term_count)]
    });
    transposed_jacobian.transpose_mul(&covariance.transpose_mul(&transposed_jacobian))
}

/// Returns the matrix with the correlations of `covariance` and the standard deviations `sds`.
pub(super) fn scale_correlations(covariance: &DenseMatrix, sds: &[f64]) -> DenseMatrix {
    DenseMatrix::from_fn(sds.len(), sds.len(), |row, column| {
        let (row, column) = (row.min(column), row.max(column));
        let scale = covariance[(row, row)].sqrt() * covariance[(column, column)].sqrt();
        let correlation = if row != column && scale > 0.0 {
            covariance[(row, column)] / scale
        } else {
            f64::from(row == column)
        };
        correlation * sds[row] * sds[column]
    })
}
