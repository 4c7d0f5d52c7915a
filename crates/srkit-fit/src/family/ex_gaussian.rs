//! The ex-Gaussian family: y is a normal variable with standard deviation σ, plus an independent
//! exponential variable with mean τ. The linear predictor η is the mean of y, so the normal
//! component has the mean μ = η − τ.
//!
//! With z = (y − μ)/σ, k = σ/τ and u = k − z, the density is exp(k²/2 − kz)·Φ(−u)/τ.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use srkit_core::linalg::DenseMatrix;
use srkit_core::random::{SeededRng, sample_uniform};

use super::distribution::{ResponseDistribution, ResponseType, RowParameters};
use super::gaussian::{compute_residual_sd, sample_normal_by_inversion};
use super::likelihood::{
    FamilyLikelihood, Gradients, ObservedResponses, WeightSolver, compute_weighted_cross_product,
};
use crate::parameter::{Parameter, Scale};
use crate::sparsity::Sparsity;

/// The value of u above which the density is computed from the normal hazard function. Further
/// out the exponential factor would overflow, and Φ(−u) underflow.
const TAIL_THRESHOLD: f64 = 8.0;
/// The depth at which the continued fraction has converged to rounding error for every u above
/// [`TAIL_THRESHOLD`].
const CONTINUED_FRACTION_DEPTH: u32 = 20;

pub(super) struct ExGaussian;

impl ResponseDistribution for ExGaussian {
    fn response_type(&self) -> ResponseType {
        ResponseType::Real
    }

    fn list_parameters(&self, _has_lapse: bool) -> Vec<Parameter> {
        vec![Parameter::new("sigma", Scale::Positive), Parameter::new("tau", Scale::Positive)]
    }

    fn describe(&self, response: &str) -> String {
        format!(
            "The response, {response}, had an ex-Gaussian distribution (a normal plus an \
             exponential variable) whose mean was the weighted sum of the terms."
        )
    }

    fn create_likelihood<'a>(
        &self,
        observed_responses: &'a ObservedResponses,
    ) -> Box<dyn FamilyLikelihood + 'a> {
        Box::new(ExGaussianLikelihood {
            responses: &observed_responses.responses,
            second_derivatives: Vec::new(),
        })
    }

    /// The variance is σ² + τ², and is split equally.
    fn initialize_dispersion(&self, residual_sd: f64, unconstrained_values: &mut [f64]) {
        unconstrained_values.fill((FRAC_1_SQRT_2 * residual_sd).ln());
    }

    fn write_means(&self, row: RowParameters, means: &mut [f64]) {
        means[0] = row.predictors[0];
    }

    fn sample_response(&self, row: RowParameters, rng: &mut SeededRng) -> f64 {
        let (sigma, tau) = (row.family_parameters[0], row.family_parameters[1]);
        let normal_component = sample_normal_by_inversion(row.predictors[0] - tau, sigma, rng);
        normal_component - tau * sample_uniform(rng).ln()
    }
}

/// The function g = log(τ·density) of z and k, with its derivatives.
struct LogKernel {
    value: f64,
    wrt_z: f64,
    wrt_k: f64,
    /// −∂²g/∂z², which is between 0 and 1.
    curvature: f64,
}

impl LogKernel {
    /// The derivatives follow from the normal hazard h = φ(u)/Φ(−u), and its excess h − u.
    fn evaluate(z: f64, k: f64) -> Self {
        let u = k - z;
        if u < TAIL_THRESHOLD {
            let survival = libm::erfc(u * FRAC_1_SQRT_2) / 2.0;
            let hazard = (-u * u / 2.0).exp() / (TAU.sqrt() * survival);
            return Self {
                value: k * (k / 2.0 - z) + survival.ln(),
                wrt_z: hazard - k,
                wrt_k: u - hazard,
                curvature: hazard * (hazard - u),
            };
        }
        // The continued fraction h − u = 1/(u + 2/(u + 3/(u + …))) has no cancellation.
        let mut excess = 0.0;
        for numerator in (1..=CONTINUED_FRACTION_DEPTH).rev() {
            excess = f64::from(numerator) / (u + excess);
        }
        let hazard = u + excess;
        Self {
            value: -z * z / 2.0 - (TAU.sqrt() * hazard).ln(),
            wrt_z: excess - z,
            wrt_k: -excess,
            curvature: hazard * excess,
        }
    }
}

struct ExGaussianLikelihood<'a> {
    responses: &'a [f64],
    /// The second derivative of the last evaluation with respect to each predictor.
    second_derivatives: Vec<f64>,
}

impl FamilyLikelihood for ExGaussianLikelihood<'_> {
    fn evaluate(
        &mut self,
        predictors: &[f64],
        parameters: &[f64],
        gradients: &mut Gradients,
        mut row_log_likelihoods: Option<&mut [f64]>,
    ) -> f64 {
        let (sigma, tau) = (parameters[0], parameters[1]);
        let (k, log_tau) = (sigma / tau, tau.ln());
        let (mut total_nll, mut wrt_sigma, mut wrt_tau) = (0.0, 0.0, 0.0);
        gradients.clear();
        self.second_derivatives.clear();
        for (row, (response, predictor)) in self.responses.iter().zip(predictors).enumerate() {
            let z = (response - predictor + tau) / sigma;
            let kernel = LogKernel::evaluate(z, k);
            let log_likelihood = kernel.value - log_tau;
            if let Some(row_log_likelihoods) = &mut row_log_likelihoods {
                row_log_likelihoods[row] = log_likelihood;
            }
            total_nll -= log_likelihood;
            wrt_sigma += (kernel.wrt_z * z - kernel.wrt_k * k) / sigma;
            wrt_tau += (1.0 + kernel.wrt_k * k) / tau - kernel.wrt_z / sigma;
            gradients.wrt_predictors.push(kernel.wrt_z / sigma);
            self.second_derivatives.push(kernel.curvature / (sigma * sigma));
        }
        gradients.wrt_family_parameters.extend([wrt_sigma, wrt_tau]);
        total_nll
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
        self.responses.to_vec()
    }

    fn weight_solver(&self) -> WeightSolver {
        WeightSolver::Joint
    }

    fn fit_dispersion(&mut self, predictors: &[f64], parameters: &mut [f64]) {
        let pairs = self.responses.iter().zip(predictors);
        let residuals: Vec<f64> = pairs.map(|(response, predictor)| response - predictor).collect();
        parameters.fill(FRAC_1_SQRT_2 * compute_residual_sd(&residuals, predictors));
    }
}

#[cfg(test)]
mod tests {
    use srkit_core::random::create_rng;

    use super::*;

    /// Returns the log density of `response` at the mean 0, and its derivatives by the mean, σ and
    /// τ.
    fn evaluate_density(response: f64, sigma: f64, tau: f64) -> (f64, [f64; 3]) {
        let mut likelihood =
            ExGaussianLikelihood { responses: &[response], second_derivatives: Vec::new() };
        let mut gradients = Gradients::default();
        let value = likelihood.evaluate(&[0.0], &[sigma, tau], &mut gradients, None);
        let Gradients { wrt_predictors, wrt_family_parameters } = gradients;
        (-value, [-wrt_predictors[0], -wrt_family_parameters[0], -wrt_family_parameters[1]])
    }

    /// Returns the logarithm of the convolution of the two components, by Simpson's rule.
    fn integrate_convolution(response: f64, sigma: f64, tau: f64) -> f64 {
        const INTERVAL_COUNT: usize = 200_000;
        let offset = response + tau;
        let compute_exponent = |delay: f64| -delay / tau - ((offset - delay) / sigma).powi(2) / 2.0;
        let mode = (offset - sigma * sigma / tau).max(0.0);
        let start = (mode - 12.0 * sigma).max(0.0);
        let step = (mode + 12.0 * sigma - start) / INTERVAL_COUNT as f64;
        let mut sum = 0.0;
        for index in 0..=INTERVAL_COUNT {
            let is_endpoint = index == 0 || index == INTERVAL_COUNT;
            let weight = if is_endpoint { 1.0 } else { [2.0, 4.0][index % 2] };
            sum += weight
                * (compute_exponent(start + index as f64 * step) - compute_exponent(mode)).exp();
        }
        compute_exponent(mode) + (sum * step / 3.0 / (TAU.sqrt() * sigma * tau)).ln()
    }

    #[test]
    fn density_matches_numerical_convolution_in_both_tails() {
        for (sigma, tau) in [(1.0, 1.0), (0.5, 4.0), (2.0, 0.1)] {
            for response in [-60.0, -8.01, -7.99, -2.0, 0.0, 3.0, 40.0, 5000.0] {
                let (actual, _) = evaluate_density(response, sigma, tau);
                let expected = integrate_convolution(response, sigma, tau);
                assert!(
                    (actual - expected).abs() < 1e-9 * (1.0 + expected.abs()),
                    "{actual} differs from {expected} at y = {response}, σ = {sigma}, τ = {tau}"
                );
            }
        }
    }

    #[test]
    fn derivatives_match_central_differences_in_both_tails() {
        const STEP: f64 = 1e-6;
        let (sigma, tau) = (0.7, 1.3);
        for response in [-300.0, -9.0, -5.0, 0.2, 300.0] {
            let compute_difference = |[mean_step, sigma_step, tau_step]: [f64; 3]| {
                let (upper_value, _) =
                    evaluate_density(response - mean_step, sigma + sigma_step, tau + tau_step);
                let (lower_value, _) =
                    evaluate_density(response + mean_step, sigma - sigma_step, tau - tau_step);
                (upper_value - lower_value) / (2.0 * STEP)
            };
            let differences =
                [[STEP, 0.0, 0.0], [0.0, STEP, 0.0], [0.0, 0.0, STEP]].map(compute_difference);
            let (_, gradient) = evaluate_density(response, sigma, tau);
            for (actual, expected) in gradient.into_iter().zip(differences) {
                let tolerance = 1e-6 * (1.0 + response.abs() + expected.abs());
                assert!(
                    (actual - expected).abs() < tolerance,
                    "{actual} differs from {expected} at y = {response}"
                );
            }
        }
    }

    #[test]
    fn density_tends_to_that_of_each_component_in_its_limit() {
        let (nearly_normal, _) = evaluate_density(3.0, 2.0, 1e-12);
        assert!((nearly_normal - (-9.0 / 8.0 - (TAU.sqrt() * 2.0).ln())).abs() < 1e-10);
        let (nearly_exponential, _) = evaluate_density(3.0, 1e-12, 2.0);
        assert!((nearly_exponential - (-5.0 / 2.0 - 2f64.ln())).abs() < 1e-10);
    }

    #[test]
    fn samples_have_the_closed_form_moments() {
        const SAMPLE_COUNT: usize = 200_000;
        let (mean, sigma, tau) = (5.0, 0.5, 2.0f64);
        let row = RowParameters {
            predictors: &[mean],
            family_parameters: &[sigma, tau],
            min_response: f64::NAN,
        };
        let mut rng = create_rng(1, 0);
        let samples: Vec<f64> =
            (0..SAMPLE_COUNT).map(|_| ExGaussian.sample_response(row, &mut rng)).collect();
        let compute_moment = |order| {
            samples.iter().map(|sample| (sample - mean).powi(order)).sum::<f64>()
                / SAMPLE_COUNT as f64
        };
        for (order, expected) in [(1, 0.0), (2, sigma * sigma + tau * tau), (3, 2.0 * tau.powi(3))]
        {
            let standard_error =
                ((compute_moment(2 * order) - expected * expected) / SAMPLE_COUNT as f64).sqrt();
            assert!(
                (compute_moment(order) - expected).abs() < 4.0 * standard_error,
                "central moment {order}"
            );
        }
    }
}
