//! The sampler's unconstrained coordinates for the group distribution.

use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;

use super::hierarchy::{GroupValues, Hierarchy};
use super::hyperprior::{Hyperprior, Hyperpriors};
use super::weight_scales::WeightScales;
use crate::parameter::Scale;

/// A value with its derivatives by its own coordinate, by that of its parameter's SD, and by its
/// parameter's log scale.
type Value = Dual<4>;
const COEFFICIENT_PART: usize = 1;
const SD_PART: usize = 2;
const SCALE_PART: usize = 3;

/// The smallest distance of a centre from a limit, as a fraction of the prior's width.
const MIN_MARGIN: f64 = 1e-6;

/// The argument of a ramp at r = 0. Its slope there is 84% of its limit.
const RAMP_OFFSET: f64 = 1.0;

/// The map from a coordinate r to a value within its prior's limits. It takes 0 to a centre.
#[derive(Clone, Copy, Debug)]
enum Transform {
    /// `centre` + r times the approximate posterior SD of a coefficient, given the group's SD.
    /// Without that factor, a small group would have a funnel.
    Linear { centre: f64, prior_precision: f64 },
    /// `limit` + `scale`·g([`RAMP_OFFSET`] + r), where g is the integral of Φ. It is linear far from the
    /// limit, and a posterior that is flat near the limit gets a normal tail. Under an exponential,
    /// a weakly identified SD would have one steep tail and one heavy tail.
    Ramp { limit: f64, scale: f64 },
    /// `lower` + `width`/(1 + exp(−`offset` − r)).
    Logistic { lower: f64, width: f64, offset: f64 },
}

impl Transform {
    fn new(prior: &Hyperprior, centre: f64) -> Self {
        let ([lower, upper], unit) = (prior.compute_limits(), prior.compute_scale().unit);
        let create_ramp = |limit: f64, sign: f64| {
            let distance = (sign * (centre - limit)).max(MIN_MARGIN * unit);
            Self::Ramp { limit, scale: sign * distance / compute_ramp(RAMP_OFFSET) }
        };
        match (lower.is_finite(), upper.is_finite()) {
            (false, false) => Self::Linear { centre, prior_precision: unit.powi(-2) },
            (true, false) => create_ramp(lower, 1.0),
            (false, true) => create_ramp(upper, -1.0),
            (true, true) => {
                let fraction = ((centre - lower) / (upper - lower)).clamp(0.01, 0.99);
                Self::Logistic {
                    lower,
                    width: upper - lower,
                    offset: (fraction / (1.0 - fraction)).ln(),
                }
            }
        }
    }

    /// Returns the value at `r`, and the log Jacobian up to a constant. `data_precision` is that of
    /// a coefficient from the subjects alone.
    fn apply(self, r: Value, data_precision: Value) -> (Value, Value) {
        let compute_softplus = |x: Value| {
            let value = x.value().max(0.0) + (-x.value().abs()).exp().ln_1p();
            x.apply_chain_rule(value, (x.value() - value).exp())
        };
        match self {
            Self::Linear { centre, prior_precision } => {
                let precision = data_precision + prior_precision.into();
                let (inverse, sd) = (precision.value().recip(), precision.value().sqrt().recip());
                let value = r * precision.apply_chain_rule(sd, -sd * inverse / 2.0) + centre.into();
                (value, precision.apply_chain_rule(sd.ln(), -inverse / 2.0))
            }
            Self::Ramp { limit, scale } => {
                let x = r.value() + RAMP_OFFSET;
                let (slope, curvature) =
                    (Scale::Fraction.constrain(x), Scale::Fraction.compute_derivative(x));
                let value = r.apply_chain_rule(compute_ramp(x), slope) * scale + limit.into();
                (value, r.apply_chain_rule(slope.ln(), curvature / slope))
            }
            Self::Logistic { lower, width, offset } => {
                let x = r + offset.into();
                let log_fraction = x - compute_softplus(x);
                let fraction = log_fraction.value().exp();
                let value =
                    log_fraction.apply_chain_rule(fraction, fraction) * width + lower.into();
                (value, log_fraction * 2.0 - x)
            }
        }
    }
}

/// Returns the integral of Φ up to `x`.
fn compute_ramp(x: f64) -> f64 {
    x * Scale::Fraction.constrain(x) + Scale::Fraction.compute_derivative(x)
}

/// For each parameter, the coordinates of its mean, its slopes and then its SD.
pub(super) struct GroupCoordinates<'a> {
    hyperpriors: &'a Hyperpriors,
    subject_count: f64,
    /// For each parameter, the sampling variance of a typical subject's estimate.
    sampling_variances: Vec<f64>,
    transforms: Vec<Transform>,
    /// The value at each coordinate, from the last [`Self::evaluate`].
    values: Vec<Value>,
    weight_scales: WeightScales<'a>,
    /// For each parameter, the logarithm of the factor that multiplies its values.
    log_scales: Vec<f64>,
    /// The derivatives by `log_scales` of the last log prior density.
    wrt_log_scales: Vec<f64>,
}

impl<'a> GroupCoordinates<'a> {
    /// Creates coordinates whose origin is near `centre`.
    pub fn new(
        hierarchy: &'a Hierarchy,
        hyperpriors: &'a Hyperpriors,
        centre: &GroupValues,
        sampling_variances: Vec<f64>,
        simd_level: SimdLevel,
    ) -> Self {
        let mut transforms = Vec::new();
        for (index, priors) in hyperpriors.parameters.iter().enumerate() {
            let coefficients = priors.coefficients.iter().zip(centre.coefficients.column(index));
            transforms.extend(coefficients.map(|(prior, &value)| Transform::new(prior, value)));
            transforms.push(Transform::new(&priors.sd, centre.sds[index]));
        }
        let subject_count = hierarchy.members.len() as f64;
        // A weight that is sampled for each subject needs no scale, because the members'
        // approximations hold its correlation with the rates.
        let get_prior_fraction = |index: usize| {
            let priors = &hyperpriors.parameters[index];
            let variance = (centre.sds[index].powi(2) + sampling_variances[index]) / subject_count;
            (hierarchy.is_collapsed() && priors.has_scale_invariant_support())
                .then(|| variance / (variance + priors.sd.compute_scale().unit.powi(2)))
        };
        Self {
            hyperpriors,
            subject_count,
            weight_scales: WeightScales::new(hierarchy, centre, get_prior_fraction, simd_level),
            sampling_variances,
            values: vec![Value::ZERO; transforms.len()],
            transforms,
            log_scales: vec![0.0; centre.sds.len()],
            wrt_log_scales: vec![0.0; centre.sds.len()],
        }
    }

    pub fn dimension(&self) -> usize {
        self.transforms.len()
    }

    /// Overwrites `group` with the values at `position`. Returns the log prior density of
    /// `position`, and overwrites `gradient` with its derivatives, which [`Self::add_gradient`]
    /// completes.
    pub fn evaluate(
        &mut self,
        position: &[f64],
        group: &mut GroupValues,
        gradient: &mut [f64],
    ) -> f64 {
        let block_length = group.coefficients.row_count() + 1;
        let blocks =
            position.chunks(block_length).zip(gradient.chunks_mut(block_length)).enumerate();
        let mut total = 0.0;
        for (index, (block, gradient)) in blocks {
            // The scales depend on the learners' parameters, which precede the weights.
            if self.weight_scales.scales.first().is_some_and(|scale| scale.parameter_index == index)
            {
                self.weight_scales.update(group);
                for scale in &self.weight_scales.scales {
                    self.log_scales[scale.parameter_index] = scale.compute_log_scale();
                }
            }
            total += self.evaluate_parameter(index, block, group, gradient);
        }
        total
    }

    /// Does what [`Self::evaluate`] does for the parameter at `index`, whose coordinates are `block`.
    pub fn evaluate_parameter(
        &mut self,
        index: usize,
        block: &[f64],
        group: &mut GroupValues,
        gradient: &mut [f64],
    ) -> f64 {
        let (priors, sd_index) = (&self.hyperpriors.parameters[index], block.len() - 1);
        let transforms = &self.transforms[index * block.len()..][..block.len()];
        let values = &mut self.values[index * block.len()..][..block.len()];
        let (sd, log_jacobian) =
            transforms[sd_index].apply(Value::variable(block[sd_index], SD_PART), Value::ZERO);
        let data_precision =
            (sd * sd + self.sampling_variances[index].into()).recip() * self.subject_count;
        let log_scale = Value::variable(self.log_scales[index], SCALE_PART);
        let scale = log_scale.value().exp();
        let scale = log_scale.apply_chain_rule(scale, scale);
        let sd = sd * scale;
        let mut total =
            priors.sd.compute_log_density(sd) + log_jacobian + log_scale * block.len() as f64;
        (values[sd_index], group.sds[index]) = (sd, sd.value());
        for (term, prior) in priors.coefficients.iter().enumerate() {
            let (value, log_jacobian) = transforms[term]
                .apply(Value::variable(block[term], COEFFICIENT_PART), data_precision);
            let value = value * scale;
            let log_density = prior.compute_log_density(value) + log_jacobian;
            (values[term], group.coefficients[(term, index)]) = (value, value.value());
            gradient[term] = log_density.0[COEFFICIENT_PART];
            total = total + log_density;
        }
        (gradient[sd_index], self.wrt_log_scales[index]) = (total.0[SD_PART], total.0[SCALE_PART]);
        total.value()
    }

    /// Adds to `gradient` the derivatives of a function whose derivatives by the last evaluated
    /// group are `wrt_group`.
    pub fn add_gradient(&self, mut wrt_group: GroupValues, gradient: &mut [f64]) {
        let term_count = wrt_group.coefficients.row_count();
        for scale in &self.weight_scales.scales {
            let index = scale.parameter_index;
            let derivatives =
                wrt_group.coefficients.column(index).iter().chain([&wrt_group.sds[index]]);
            let wrt_log_scale: f64 = (derivatives.zip(&self.values[index * (term_count + 1)..]))
                .map(|(derivative, value)| derivative * value.0[SCALE_PART])
                .sum();
            scale.add_gradient(self.wrt_log_scales[index] + wrt_log_scale, &mut wrt_group);
        }
        let blocks = self.values.chunks(term_count + 1).zip(gradient.chunks_mut(term_count + 1));
        for (index, (values, gradient)) in blocks.enumerate() {
            gradient[term_count] += wrt_group.sds[index] * values[term_count].0[SD_PART];
            for (term, derivative) in wrt_group.coefficients.column(index).iter().enumerate() {
                gradient[term] += derivative * values[term].0[COEFFICIENT_PART];
                gradient[term_count] += derivative * values[term].0[SD_PART];
            }
        }
    }
}
