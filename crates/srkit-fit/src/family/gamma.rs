//! The gamma family: y has a gamma distribution with mean exp(η) and shape k.

use srkit_core::linalg::DenseMatrix;
use srkit_core::random::{SeededRng, sample_uniform};
use statrs::distribution::ContinuousCDF;
use statrs::function::gamma::{digamma, ln_gamma};

use super::distribution::{ResponseDistribution, ResponseType, RowParameters};
use super::likelihood::{
    FamilyLikelihood, Gradients, ObservedResponses, WeightSolver, compute_weighted_cross_product,
};
use crate::parameter::{Parameter, Scale};
use crate::sparsity::Sparsity;

/// The mean half deviance below which a fit is exact, so that the shape has no finite estimate.
const EXACT_FIT_TOLERANCE: f64 = 1e-12;
const SHAPE_ITERATIONS: usize = 20;

pub(super) struct Gamma;

impl ResponseDistribution for Gamma {
    fn response_type(&self) -> ResponseType {
        ResponseType::Positive
    }

    fn list_parameters(&self, _has_lapse: bool) -> Vec<Parameter> {
        vec![Parameter::new("shape", Scale::Positive)]
    }

    fn describe(&self, response: &str) -> String {
        format!(
            "The response, {response}, had a gamma distribution whose log mean was the weighted \
             sum of the terms."
        )
    }

    fn create_likelihood<'a>(
        &self,
        observed_responses: &'a ObservedResponses,
    ) -> Box<dyn FamilyLikelihood + 'a> {
        let log_responses: Vec<f64> =
            observed_responses.responses.iter().map(|response| response.ln()).collect();
        Box::new(GammaLikelihood {
            log_response_sum: log_responses.iter().sum(),
            log_responses,
            ratios: Vec::new(),
            second_derivatives: Vec::new(),
        })
    }

    /// The variance of log y is about 1/k.
    fn initialize_dispersion(&self, residual_sd: f64, unconstrained_values: &mut [f64]) {
        unconstrained_values[0] = -2.0 * residual_sd.ln();
    }

    fn write_means(&self, row: RowParameters, means: &mut [f64]) {
        means[0] = row.predictors[0].exp();
    }

    fn sample_response(&self, row: RowParameters, rng: &mut SeededRng) -> f64 {
        let shape = row.family_parameters[0];
        let probability = sample_uniform(rng);
        let unit_mean_sample = statrs::distribution::Gamma::new(shape, shape)
            .map_or(f64::NAN, |gamma| gamma.inverse_cdf(probability).max(f64::MIN_POSITIVE));
        row.predictors[0].exp() * unit_mean_sample
    }
}

struct GammaLikelihood {
    log_responses: Vec<f64>,
    log_response_sum: f64,
    /// Each response divided by its mean.
    ratios: Vec<f64>,
    /// The second derivative of the last evaluation with respect to each predictor.
    second_derivatives: Vec<f64>,
}

impl GammaLikelihood {
    /// Updates `ratios`, and returns half the deviance: the sum of ratio − log ratio − 1.
    fn compute_half_deviance(&mut self, predictors: &[f64]) -> f64 {
        let log_ratios = (self.log_responses.iter().zip(predictors))
            .map(|(log_response, predictor)| log_response - predictor);
        self.ratios.clear();
        self.ratios.extend(log_ratios.clone().map(f64::exp));
        self.ratios.iter().zip(log_ratios).map(|(ratio, log_ratio)| ratio - log_ratio - 1.0).sum()
    }
}

impl FamilyLikelihood for GammaLikelihood {
    fn evaluate(
        &mut self,
        predictors: &[f64],
        parameters: &[f64],
        gradients: &mut Gradients,
        row_log_likelihoods: Option<&mut [f64]>,
    ) -> f64 {
        let half_deviance = self.compute_half_deviance(predictors);
        let shape = parameters[0];
        let row_count = predictors.len() as f64;
        let log_normalizer = ln_gamma(shape) + shape - shape * shape.ln();
        self.second_derivatives.clear();
        self.second_derivatives.extend(self.ratios.iter().map(|ratio| shape * ratio));

        gradients.clear();
        gradients
            .wrt_predictors
            .extend(self.second_derivatives.iter().map(|scaled_ratio| shape - scaled_ratio));
        gradients
            .wrt_family_parameters
            .push(half_deviance + row_count * (digamma(shape) - shape.ln()));

        if let Some(row_log_likelihoods) = row_log_likelihoods {
            for (row, log_likelihood) in row_log_likelihoods.iter_mut().enumerate() {
                let log_response = self.log_responses[row];
                let row_half_deviance = self.ratios[row] - (log_response - predictors[row]) - 1.0;
                *log_likelihood = -shape * row_half_deviance - log_normalizer - log_response;
            }
        }
        shape * half_deviance + row_count * log_normalizer + self.log_response_sum
    }

    fn compute_weight_hessian(
        &self,
        design: &DenseMatrix,
        directions: &DenseMatrix,
        sparsity: &Sparsity,
    ) -> DenseMatrix {
        compute_weighted_cross_product(design, &self.second_derivatives, directions, sparsity)
    }

    fn compute_working_responses(&mut self, _parameters: &[f64]) -> Vec<f64> {
        self.log_responses.clone()
    }

    fn weight_solver(&self) -> WeightSolver {
        WeightSolver::Newton
    }

    /// Solves log k − ψ(k) = the mean half deviance. The left side is close to 1/2k, so the
    /// fixed-point iteration converges quickly.
    fn fit_dispersion(&mut self, predictors: &[f64], parameters: &mut [f64]) {
        let target = self.compute_half_deviance(predictors) / predictors.len() as f64;
        let mut shape = f64::NAN;
        if target > EXACT_FIT_TOLERANCE {
            shape = 0.5 / target;
            for _ in 0..SHAPE_ITERATIONS {
                shape = shape * (shape.ln() - digamma(shape)) / target;
            }
        }
        parameters[0] = shape;
    }
}
