//! The scale of each learned weight's group distribution, as a function of that of the rates.
//!
//! The data determine the product of a weight and its regressor's SD, and that SD can change
//! tenfold over the posterior of the rates. The weight's mean, slopes and SD would then form a
//! curved funnel with the rates, so the sampler's coordinates are divided by this scale. It affects
//! only efficiency, never the posterior.

use srkit_core::linalg::{add_scaled, dot_inline};
use srkit_core::simd::SimdLevel;

use super::hierarchy::{GroupValues, Hierarchy};
use crate::model::Likelihood;
use crate::parameter::ParameterLayout;

/// The residuals at which the regressors are evaluated, for three successive rates. Their means,
/// variances and covariances are those of a standard normal vector.
const NODE_RESIDUALS: [[f64; 3]; 4] =
    [[1.0, 1.0, 1.0], [1.0, -1.0, -1.0], [-1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]];

/// The scale of one weight: (p + (1 − p)·V/V₀)^(−1/2), for its regressor's variance V.
pub(super) struct WeightScale {
    pub parameter_index: usize,
    /// p, the prior's fraction of the weight's posterior precision at V₀. It bounds the scale.
    prior_fraction: f64,
    /// V₀.
    reference_variance: f64,
    /// V, and its derivatives by the group distribution.
    variance: f64,
    wrt_group: GroupValues,
}

impl WeightScale {
    /// Returns the logarithm of the scale and its derivative by V, or zeros if V is not finite.
    fn compute_log_scale_and_derivative(&self) -> (f64, f64) {
        let slope = (1.0 - self.prior_fraction) / self.reference_variance;
        let precision = self.prior_fraction + slope * self.variance;
        if precision.is_normal() {
            (-precision.ln() / 2.0, -slope / precision / 2.0)
        } else {
            (0.0, 0.0)
        }
    }

    pub fn compute_log_scale(&self) -> f64 {
        self.compute_log_scale_and_derivative().0
    }

    /// Adds `factor` times the derivatives of the log scale to `wrt_group`.
    pub fn add_gradient(&self, factor: f64, wrt_group: &mut GroupValues) {
        let (_, derivative) = self.compute_log_scale_and_derivative();
        if derivative != 0.0 {
            wrt_group.add_scaled(factor * derivative, &self.wrt_group);
        }
    }
}

/// The scales of several weights, and the subjects on whose trials they are measured.
pub(super) struct WeightScales<'a> {
    layout: &'a ParameterLayout,
    /// One for each of [`NODE_RESIDUALS`].
    likelihoods: Vec<Likelihood<'a>>,
    pub scales: Vec<WeightScale>,
}

impl<'a> WeightScales<'a> {
    /// Creates scales that are 1 at `centre`, for the weights for which `get_prior_fraction`
    /// returns a value, given their parameter's index.
    pub fn new(
        hierarchy: &'a Hierarchy,
        centre: &GroupValues,
        get_prior_fraction: impl Fn(usize) -> Option<f64>,
        simd_level: SimdLevel,
    ) -> Self {
        let (model, members) = (hierarchy.model(), &hierarchy.members);
        let create_scale = |(parameter_index, regressor_index)| {
            let prior_fraction = get_prior_fraction(parameter_index)?;
            model.has_free_rate(regressor_index).then(|| WeightScale {
                parameter_index,
                prior_fraction,
                reference_variance: 0.0,
                variance: 0.0,
                wrt_group: hierarchy.create_zero_group(),
            })
        };
        let scales: Vec<_> =
            model.learned_weight_range().zip(0..).filter_map(create_scale).collect();
        let create_likelihood = |node_index: usize| {
            let member = &members[node_index * members.len() / NODE_RESIDUALS.len()];
            Likelihood::new(model, &model.subjects[member.subject_index], simd_level)
        };
        let node_count = if scales.is_empty() { 0 } else { NODE_RESIDUALS.len() };
        let likelihoods = (0..node_count).map(create_likelihood).collect();
        let mut weight_scales = Self { layout: model.layout(), likelihoods, scales };
        weight_scales.update(centre);
        for scale in &mut weight_scales.scales {
            scale.reference_variance = scale.variance;
        }
        weight_scales
    }

    /// Evaluates the scales at the distribution of the learners' parameters in `group`.
    pub fn update(&mut self, group: &GroupValues) {
        // The covariates are standardised, so a slope adds its square to the variance.
        let compute_total_sd = |index: usize| {
            let slopes = &group.coefficients.column(index)[1..];
            (group.sds[index].powi(2) + dot_inline(slopes, slopes)).sqrt()
        };
        let total_sds: Vec<f64> = self.layout.learner_range().map(compute_total_sd).collect();
        for scale in &mut self.scales {
            scale.variance = 0.0;
            scale.wrt_group.set_zero();
        }
        let mut gradient = vec![0.0; total_sds.len()];
        for (likelihood, residuals) in self.likelihoods.iter_mut().zip(NODE_RESIDUALS) {
            let get_residual = |index: usize| residuals[index % residuals.len()];
            let values: Vec<f64> = (total_sds.iter().enumerate())
                .map(|(index, sd)| group.coefficients[(0, index)] + sd * get_residual(index))
                .collect();
            let constrained_values = self.layout.constrain(&values);
            for scale in &mut self.scales {
                let regressor_index = scale.parameter_index - self.layout.weight_range().start;
                // No subject need have these values, so a learner that fails here is no error.
                let variance = likelihood
                    .compute_regressor_variance(regressor_index, &constrained_values, &mut gradient)
                    .unwrap_or(f64::NAN);
                scale.variance +=
                    self.layout.unconstrain_objective(&values, variance, &mut gradient);
                for (index, derivative) in gradient.iter().enumerate() {
                    let factor = derivative * get_residual(index) / total_sds[index];
                    let wrt_coefficients = scale.wrt_group.coefficients.column_mut(index);
                    wrt_coefficients[0] += derivative;
                    let slopes = &group.coefficients.column(index)[1..];
                    add_scaled(&mut wrt_coefficients[1..], factor, slopes);
                    scale.wrt_group.sds[index] += factor * group.sds[index];
                }
            }
        }
    }
}
