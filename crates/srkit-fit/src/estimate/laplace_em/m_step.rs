//! The update of the group distribution from the subjects' posteriors.
//!
//! EM regresses the modes on the covariates, and sets each variance to the mean of the squared
//! residual plus the posterior variance. It converges slowly if a subject's rows carry little
//! information. Newton's method for the means, with Fisher scoring for the variances, solves the
//! same equations quickly, but converges only locally. A step interpolates between the two: its
//! `damping` is 1 for EM, and 0 for Newton's method.

use srkit_core::linalg::{DenseMatrix, add_scaled, dot};

use super::information::MatrixSum;
use super::laplace::Posterior;
use super::prior::GroupPrior;
use crate::model::WeightTransform;

/// The largest change in one step of a subject's prior mean of a nonlinear parameter.
const MAX_MEAN_STEP: f64 = 0.5;
/// The standard error of a nonlinear parameter about which the data carry no information.
const MAX_STANDARD_ERROR: f64 = 10.0;
/// The limit on how often a step's regularisation is strengthened to satisfy [`MAX_MEAN_STEP`].
const MAX_REGULARIZATION_ATTEMPTS: usize = 40;
/// The bounds on the relative change of a variance in one step, unless the EM step exceeds them.
const MIN_VARIANCE_CHANGE: f64 = -0.6;
const MAX_VARIANCE_CHANGE: f64 = 2.0;
/// A variance stops decreasing at this fraction of a subject's sampling variance.
const MIN_RELATIVE_VARIANCE: f64 = 1e-5;
const GAUSS_SEIDEL_SWEEPS: usize = 30;

/// A subject who informs the group distribution.
pub(super) struct SubjectPosterior<'a> {
    pub covariates: &'a [f64],
    pub posterior: &'a Posterior,
}

/// The offset of a subject's posterior mean from its mode, in prior standard deviations.
pub(super) struct SubjectSkew<'a> {
    pub covariates: &'a [f64],
    pub skew: Vec<f64>,
}

/// A step toward the solution of the EM equations.
#[derive(Debug)]
pub(super) struct Step {
    pub next_prior: GroupPrior,
    /// The largest change of a coefficient or a variance, in standard errors.
    pub size: f64,
}

/// The derivatives of the log marginal likelihood at one prior, in its standard deviations.
/// Coefficients are in column-major order: every parameter's mean, and then each term's slopes.
pub(super) struct MarginalLikelihood<'a> {
    pub prior: &'a GroupPrior,
    pub subjects: &'a [SubjectPosterior<'a>],
    /// The gradient with respect to the coefficients.
    gradient: Vec<f64>,
    /// The information about the coefficients, with the subjects' parameters integrated out.
    observed_information: DenseMatrix,
    /// The information if the subjects' parameters were known, which an EM step assumes.
    complete_information: DenseMatrix,
    /// The coefficients' covariance.
    covariance: DenseMatrix,
    /// The square roots of the diagonal of `covariance`.
    standard_errors: Vec<f64>,
    /// Twice the expected information about the log variances.
    variance_information: DenseMatrix,
}

impl<'a> MarginalLikelihood<'a> {
    /// Returns `None` if the information is not finite.
    pub fn new(prior: &'a GroupPrior, subjects: &'a [SubjectPosterior<'a>]) -> Option<Self> {
        let (parameter_count, term_count) =
            (prior.parameter_count(), prior.coefficients.column_count());
        let mut blocks = vec![MatrixSum::new(parameter_count); term_count * term_count];
        let mut covariate_products = DenseMatrix::zeros(term_count, term_count);
        let mut gradient = vec![0.0; parameter_count * term_count];
        let mut variance_information = MatrixSum::new(parameter_count);
        for SubjectPosterior { covariates, posterior } in subjects {
            for (term, &covariate) in covariates.iter().enumerate() {
                add_scaled(
                    &mut gradient[term * parameter_count..][..parameter_count],
                    covariate,
                    &posterior.mode,
                );
                add_scaled(covariate_products.column_mut(term), covariate, covariates);
                for other_term in 0..=term {
                    blocks[term * term_count + other_term]
                        .add(covariate * covariates[other_term], &posterior.information);
                }
            }
            variance_information.add_squares(&posterior.information);
        }
        let blocks: Vec<_> = blocks.into_iter().map(MatrixSum::into_matrix).collect();
        // Only the blocks of the lower triangle were summed, and each is symmetric.
        let find_lower_block = |row: usize, column: usize| {
            (row.max(column) / parameter_count, row.min(column) / parameter_count)
        };
        let coefficient_count = parameter_count * term_count;
        let observed_information =
            DenseMatrix::from_fn(coefficient_count, coefficient_count, |row, column| {
                let (block_row, block_column) = find_lower_block(row, column);
                blocks[block_row * term_count + block_column]
                    [(row % parameter_count, column % parameter_count)]
            });
        let complete_information =
            DenseMatrix::from_fn(coefficient_count, coefficient_count, |row, column| {
                let is_same_parameter = row % parameter_count == column % parameter_count;
                if is_same_parameter {
                    covariate_products[find_lower_block(row, column)]
                } else {
                    0.0
                }
            });
        let mut marginal_likelihood = Self {
            prior,
            subjects,
            gradient,
            observed_information,
            complete_information,
            covariance: DenseMatrix::default(),
            standard_errors: Vec::new(),
            variance_information: variance_information.into_matrix(),
        };
        marginal_likelihood.covariance = marginal_likelihood
            .compute_damped_information(0.0, MAX_STANDARD_ERROR)
            .invert_regularized()?;
        marginal_likelihood.standard_errors = marginal_likelihood
            .covariance
            .diagonal()
            .iter()
            .map(|variance| variance.sqrt())
            .collect();
        Some(marginal_likelihood)
    }

    /// Returns the sampling error of each coefficient after the `transform`. As in a regression,
    /// variances are corrected for the coefficients that were fitted to the same subjects.
    pub fn compute_sampling_errors(&self, transform: &WeightTransform) -> DenseMatrix {
        let (parameter_count, term_count) =
            (self.prior.parameter_count(), self.prior.coefficients.column_count());
        let subject_count = self.subjects.len() as f64;
        let correction = subject_count / (subject_count - term_count as f64);
        let mut errors = DenseMatrix::zeros(parameter_count, 0);
        for term in 0..term_count {
            let indices = Vec::from_iter(term * parameter_count..(term + 1) * parameter_count);
            let covariance = self
                .covariance
                .principal_submatrix(&indices)
                .scale_symmetrically(&self.prior.standard_deviations);
            let variances = transform.transform_variances(&covariance);
            let term_errors: Vec<f64> =
                variances.iter().map(|variance| (correction * variance).sqrt()).collect();
            errors.push_column(&term_errors);
        }
        errors
    }

    /// Returns each coefficient minus the value that it would have if each subject's mode were
    /// moved by its entry in `skews`.
    pub fn compute_bias(&self, skews: &[SubjectSkew]) -> DenseMatrix {
        let mut gradient_change = vec![0.0; self.gradient.len()];
        for SubjectSkew { covariates, skew } in skews {
            let term_changes = gradient_change.chunks_mut(self.prior.parameter_count());
            for (term_change, covariate) in term_changes.zip(*covariates) {
                add_scaled(term_change, -covariate, skew);
            }
        }
        self.prior.unstandardize_coefficients(&self.covariance.mul_vector(&gradient_change))
    }

    /// Returns, for each parameter, the mean fraction of its prior variance that a subject's rows
    /// explain.
    pub fn compute_reliabilities(&self) -> Vec<f64> {
        (0..self.prior.parameter_count())
            .map(|index| self.observed_information[(index, index)] / self.subjects.len() as f64)
            .collect()
    }

    /// Returns the most damped step of about `target_size` standard errors, or the EM step if that
    /// is larger.
    pub fn find_step_of_size(&self, target_size: f64) -> Option<Step> {
        let mut damping = 1.0;
        let mut step = self.compute_step(damping)?;
        // The size grows at most in inverse proportion to the damping, so this never overshoots.
        while step.size < 0.9 * target_size && damping > 1e-12 {
            damping *= (step.size / target_size).clamp(0.01, 0.8);
            step = self.compute_step(damping)?;
        }
        Some(step)
    }

    /// Returns the step at this `damping`, or `None` if it is not finite.
    pub fn compute_step(&self, damping: f64) -> Option<Step> {
        let coefficient_changes =
            std::iter::successors(Some(MAX_STANDARD_ERROR), |error| Some(error / 2.0))
                .take(MAX_REGULARIZATION_ATTEMPTS)
                .map(|max_error| self.compute_damped_information(damping, max_error))
                .filter_map(|information| information.solve_regularized(&self.gradient))
                .find(|changes| self.is_within_step_limit(changes))?;
        let mut next_prior = self.prior.clone();
        next_prior
            .coefficients
            .add_scaled(1.0, &self.prior.unstandardize_coefficients(&coefficient_changes));
        let mut size = 0.0;
        for (change, standard_error) in coefficient_changes.iter().zip(&self.standard_errors) {
            size = (change / standard_error).abs().max(size);
        }
        let variance_changes = self.compute_variance_changes(&coefficient_changes, damping);
        for (index, change) in variance_changes.into_iter().enumerate() {
            next_prior.standard_deviations[index] *= (1.0 + change).sqrt();
            let inverse_error = (self.variance_information[(index, index)] / 2.0).sqrt();
            size = (change * inverse_error).abs().max(size);
        }
        Some(Step { next_prior, size })
    }

    /// Whether `coefficient_changes` move no nonlinear parameter by more than [`MAX_MEAN_STEP`].
    fn is_within_step_limit(&self, coefficient_changes: &[f64]) -> bool {
        let changes = self.prior.unstandardize_coefficients(coefficient_changes);
        (0..self.prior.nonlinear_parameter_count).all(|parameter| {
            let magnitudes =
                (0..changes.column_count()).map(|term| changes[(parameter, term)].abs());
            magnitudes.sum::<f64>() <= MAX_MEAN_STEP
        })
    }

    /// Interpolates between the observed and the complete information, and adds a ridge penalty
    /// that limits each nonlinear parameter's coefficients to `max_standard_error`.
    fn compute_damped_information(&self, damping: f64, max_standard_error: f64) -> DenseMatrix {
        let mut information = self.observed_information.clone();
        information.add_scaled(-damping, &self.observed_information);
        information.add_scaled(damping, &self.complete_information);
        for index in 0..information.column_count() {
            let parameter = index % self.prior.parameter_count();
            if parameter < self.prior.nonlinear_parameter_count {
                information[(index, index)] +=
                    (self.prior.standard_deviations[parameter] / max_standard_error).powi(2);
            }
        }
        information
    }

    /// Returns the relative change of each variance, after the `coefficient_changes`.
    fn compute_variance_changes(&self, coefficient_changes: &[f64], damping: f64) -> Vec<f64> {
        let (parameter_count, subject_count) =
            (self.prior.parameter_count(), self.subjects.len() as f64);
        let coefficient_changes = DenseMatrix::from_fn(
            parameter_count,
            coefficient_changes.len() / parameter_count,
            |parameter, term| coefficient_changes[term * parameter_count + parameter],
        );
        let (mut gradient, mut mode) = (vec![0.0; parameter_count], vec![0.0; parameter_count]);
        for SubjectPosterior { covariates, posterior } in self.subjects {
            let mean_change = coefficient_changes.mul_vector(covariates);
            mode.copy_from_slice(&posterior.mode);
            add_scaled(&mut mode, damping - 1.0, &posterior.information.mul_vector(&mean_change));
            add_scaled(&mut mode, -damping, &mean_change);
            for (index, entry) in gradient.iter_mut().enumerate() {
                *entry += mode[index].powi(2) - posterior.information.get_diagonal_entry(index);
            }
        }
        let information = self
            .variance_information
            .scale_symmetrically(&vec![(1.0 - damping).sqrt(); parameter_count])
            .add_to_diagonal(damping * subject_count);
        // Projected Gauss–Seidel keeps each change within its bounds while the others adjust.
        let mut changes = vec![0.0; parameter_count];
        for _ in 0..GAUSS_SEIDEL_SWEEPS {
            for index in (0..parameter_count).filter(|&index| information[(index, index)] > 0.0) {
                let em_change = (gradient[index] / subject_count).max(-0.999);
                let is_at_minimum = self.variance_information[(index, index)]
                    < MIN_RELATIVE_VARIANCE.powi(2) * subject_count;
                let min_change =
                    if is_at_minimum { 0.0 } else { MIN_VARIANCE_CHANGE.min(em_change) };
                let residual = gradient[index] - dot(information.column(index), &changes);
                let unbounded_change = changes[index] + residual / information[(index, index)];
                changes[index] =
                    unbounded_change.max(min_change).min(MAX_VARIANCE_CHANGE.max(em_change));
            }
        }
        changes
    }
}
