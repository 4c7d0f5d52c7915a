//! The likelihood of responses that are normal after a transform z = f(y). It includes the
//! Jacobian, so it is always the likelihood of y.

use std::f64::consts::TAU;

use srkit_core::linalg::{DenseMatrix, dot};
use srkit_core::random::{SeededRng, sample_uniform};

use super::likelihood::{FamilyLikelihood, Gradients, ObservedResponses, WeightSolver};
use crate::parameter::compute_normal_quantile;
use crate::sparsity::Sparsity;

/// The largest effective shift. At a shift of 1 the smallest response would have no logarithm.
const MAX_SHIFT: f64 = 1.0 - 1e-9;
/// The residual sum of squares, relative to that of the predictors, below which the residuals are
/// rounding errors.
const EXACT_FIT_TOLERANCE: f64 = 1e-26;

/// The transform from the response y to the normal variable z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ResponseTransform {
    /// z = y, with the parameter `sigma`.
    Identity,
    /// z = log y, with the parameter `sigma`.
    Log,
    /// z = log(y − shift·min y), with the parameters `shift` and `sigma`.
    ShiftedLog,
}

/// Returns the amount that is subtracted from each response before its logarithm is taken.
pub(super) fn compute_offset(shift: f64, min_response: f64) -> f64 {
    shift.min(MAX_SHIFT) * min_response
}

/// Samples a normal variable by inversion, from one uniform variate.
pub(super) fn sample_normal_by_inversion(mean: f64, sigma: f64, rng: &mut SeededRng) -> f64 {
    mean + sigma * compute_normal_quantile(sample_uniform(rng))
}

/// Returns the mean of exp(z), where z is normal with mean `predictor`.
pub(super) fn compute_lognormal_mean(predictor: f64, sigma: f64) -> f64 {
    (predictor + sigma.powi(2) / 2.0).exp()
}

/// Returns the root mean square of `residuals`, or 0 if they are only the rounding errors of an
/// exact fit, which has no finite likelihood.
pub(super) fn compute_residual_sd(residuals: &[f64], predictors: &[f64]) -> f64 {
    let sum_of_squares = dot(residuals, residuals);
    let is_exact_fit = sum_of_squares < EXACT_FIT_TOLERANCE * dot(predictors, predictors);
    if is_exact_fit { 0.0 } else { (sum_of_squares / residuals.len() as f64).sqrt() }
}

pub(super) struct GaussianLikelihood<'a> {
    responses: &'a [f64],
    transform: ResponseTransform,
    min_response: f64,
    /// The offset at which `transformed_responses` and `log_jacobian` were computed.
    offset: f64,
    transformed_responses: Vec<f64>,
    /// The sum of log(dy/dz).
    log_jacobian: f64,
    residuals: Vec<f64>,
    /// 1/σ² at the last evaluation.
    precision: f64,
}

impl<'a> GaussianLikelihood<'a> {
    pub fn new(observed_responses: &'a ObservedResponses, transform: ResponseTransform) -> Self {
        Self {
            responses: &observed_responses.responses,
            transform,
            min_response: observed_responses.find_min_response(),
            offset: f64::NAN,
            transformed_responses: observed_responses.responses.clone(),
            log_jacobian: 0.0,
            residuals: Vec::new(),
            precision: f64::NAN,
        }
    }

    /// Recomputes the transformed responses if `parameters` changes the offset.
    fn transform_responses(&mut self, parameters: &[f64]) {
        let offset = match self.transform {
            ResponseTransform::Identity => return,
            ResponseTransform::Log => 0.0,
            ResponseTransform::ShiftedLog => compute_offset(parameters[0], self.min_response),
        };
        if offset != self.offset {
            for (transformed_response, response) in
                self.transformed_responses.iter_mut().zip(self.responses)
            {
                *transformed_response = (response - offset).ln();
            }
            self.offset = offset;
            self.log_jacobian = self.transformed_responses.iter().sum();
        }
    }

    fn update_residuals(&mut self, predictors: &[f64], parameters: &[f64]) {
        self.transform_responses(parameters);
        let pairs = self.transformed_responses.iter().zip(predictors);
        self.residuals.clear();
        self.residuals.extend(
            pairs.map(|(transformed_response, predictor)| transformed_response - predictor),
        );
    }
}

impl FamilyLikelihood for GaussianLikelihood<'_> {
    fn evaluate(
        &mut self,
        predictors: &[f64],
        parameters: &[f64],
        gradients: &mut Gradients,
        row_log_likelihoods: Option<&mut [f64]>,
    ) -> f64 {
        self.update_residuals(predictors, parameters);
        let row_count = self.responses.len() as f64;
        let sigma = parameters[parameters.len() - 1];
        let precision = sigma.powi(-2);
        self.precision = precision;
        let chi_square = precision * dot(&self.residuals, &self.residuals);
        let log_normalizer = (TAU.sqrt() * sigma).ln();

        gradients.clear();
        gradients
            .wrt_predictors
            .extend(self.residuals.iter().map(|residual| -precision * residual));
        if self.transform == ResponseTransform::ShiftedLog {
            let wrt_offset: f64 = (self.responses.iter().zip(&gradients.wrt_predictors))
                .map(|(response, derivative)| (derivative - 1.0) / (response - self.offset))
                .sum();
            gradients.wrt_family_parameters.push(self.min_response * wrt_offset);
        }
        gradients.wrt_family_parameters.push((row_count - chi_square) / sigma);

        if let Some(row_log_likelihoods) = row_log_likelihoods {
            let is_transformed = self.transform != ResponseTransform::Identity;
            for (row, log_likelihood) in row_log_likelihoods.iter_mut().enumerate() {
                let log_jacobian =
                    if is_transformed { self.transformed_responses[row] } else { 0.0 };
                *log_likelihood =
                    -log_normalizer - precision * self.residuals[row].powi(2) / 2.0 - log_jacobian;
            }
        }
        row_count * log_normalizer + chi_square / 2.0 + self.log_jacobian
    }

    fn compute_weight_hessian(
        &self,
        design: &DenseMatrix,
        directions: &DenseMatrix,
        sparsity: &Sparsity,
    ) -> DenseMatrix {
        let scales = vec![self.precision.sqrt(); design.column_count()];
        sparsity.compute_cross_product(design, directions).scale_symmetrically(&scales)
    }

    fn compute_working_responses(&mut self, parameters: &[f64]) -> Vec<f64> {
        self.transform_responses(parameters);
        self.transformed_responses.clone()
    }

    fn get_normal_responses(&mut self, parameters: &[f64]) -> Option<&[f64]> {
        self.transform_responses(parameters);
        Some(&self.transformed_responses)
    }

    fn weight_solver(&self) -> WeightSolver {
        WeightSolver::LeastSquares
    }

    fn fit_dispersion(&mut self, predictors: &[f64], parameters: &mut [f64]) {
        self.update_residuals(predictors, parameters);
        parameters[parameters.len() - 1] = compute_residual_sd(&self.residuals, predictors);
    }
}
