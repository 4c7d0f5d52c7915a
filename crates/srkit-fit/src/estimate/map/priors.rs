//! The priors of a maximum a posteriori fit, and the coordinates in which it is optimised.

use srkit_core::message::quote_text;
use srkit_core::{Error, Result, TaskContext};
use statrs::distribution::Beta;

use crate::estimate::estimator::EstimationProblem;
use crate::model::{Centring, Model, PriorScale, WeightTransform};
use crate::parameter::{Density, Parameter, Prior, Scale, UNCONSTRAINED_BOUND};

/// Both shapes of a rate's default beta prior. It is nearly flat, but keeps a rate off its bounds.
const DEFAULT_BETA_SHAPE: f64 = 1.1;
/// The bound on a dispersion's coordinate. Only an exact fit reaches it.
const DISPERSION_BOUND: f64 = 25.0;
/// The distance, in a coordinate, from a limit at which a prior's density is 0.
const SUPPORT_MARGIN: f64 = 1e-7;

/// The prior of each parameter. A coordinate is an unconstrained parameter of [`Self::model`],
/// standardised by its [`PriorScale`].
pub(super) struct SubjectPriors<'a> {
    raw_model: &'a Model,
    /// `None` unless the optimiser works with centred regressors.
    centred_model: Option<Model>,
    /// Maps the parameters of [`Self::model`] to those that are reported.
    pub transform: WeightTransform,
    /// Whether `densities` are of the reported parameters, and not of those of [`Self::model`].
    is_specified: bool,
    /// On the constrained scales. `None` is flat.
    pub densities: Vec<Option<Density>>,
    pub scales: Vec<PriorScale>,
    /// The lower and the upper bound of each coordinate.
    pub bounds: Vec<[f64; 2]>,
}

impl<'a> SubjectPriors<'a> {
    /// Returns the priors of `--prior`, with flat ones for the other parameters, or else the
    /// defaults.
    ///
    /// # Errors
    ///
    /// A prior names no parameter, lies outside its range, or has no finite maximum.
    pub fn new(problem: &EstimationProblem<'a>, context: &TaskContext) -> Result<Self> {
        let (raw_model, priors) = (problem.model, problem.options.parse_priors()?);
        let mut densities = vec![None; raw_model.parameters().len()];
        for prior in &priors {
            densities[find_parameter(raw_model, prior)?] = Some(prior.density);
        }
        // A bound on a weight that centring changes would not be a bound on one coordinate.
        let centring = Centring::new(raw_model);
        let can_centre = densities.iter().enumerate().all(|(index, density)| {
            density.is_none_or(Density::is_unbounded)
                || !centring.transform.changes_parameter(index)
        });
        let centred_model = if can_centre { centring.build_model(raw_model) } else { None };
        let model = centred_model.as_ref().unwrap_or(raw_model);
        let scales = model.compute_prior_scales(problem.subject_indices, context)?;
        let parameters = || model.parameters().iter().zip(&scales);
        if problem.options.prior.is_none() {
            densities = parameters()
                .map(|(parameter, &scale)| create_default_density(parameter, scale))
                .collect();
        }
        let bounds = parameters()
            .zip(&densities)
            .map(|((parameter, &scale), &density)| compute_bounds(parameter, scale, density));
        Ok(Self {
            bounds: bounds.collect(),
            transform: if can_centre { centring.transform } else { WeightTransform::default() },
            is_specified: problem.options.prior.is_some(),
            raw_model,
            centred_model,
            densities,
            scales,
        })
    }

    /// The model whose likelihood is optimised.
    pub fn model(&self) -> &Model {
        self.centred_model.as_ref().unwrap_or(self.raw_model)
    }

    pub fn to_unconstrained(&self, coordinates: &[f64]) -> Vec<f64> {
        coordinates
            .iter()
            .zip(&self.scales)
            .map(|(coordinate, scale)| scale.location + scale.unit * coordinate)
            .collect()
    }

    /// Returns coordinates within the bounds that begin with `searched_values`. A parameter whose
    /// prior excludes its usual centre starts at that prior's median.
    pub fn build_start(&self, searched_values: &[f64]) -> Vec<f64> {
        let select_coordinate = |(index, parameter): (usize, &Parameter)| {
            let ([lower, upper], PriorScale { location, unit }) =
                (self.bounds[index], self.scales[index]);
            let coordinate = searched_values.get(index).copied().unwrap_or(0.0);
            match self.densities[index] {
                Some(density) if coordinate <= lower || coordinate >= upper => {
                    let median = density.compute_quantile(0.5, parameter.scale.get_limits());
                    ((parameter.scale.unconstrain(median) - location) / unit).max(lower).min(upper)
                }
                _ => coordinate,
            }
        };
        self.model().parameters().iter().enumerate().map(select_coordinate).collect()
    }

    /// Returns the log prior density at the `constrained_values` of [`Self::model`], with its
    /// gradient. It has no Jacobian.
    pub fn compute_log_density(&self, constrained_values: &[f64]) -> (f64, Vec<f64>) {
        let identity = WeightTransform::default();
        let transform = if self.is_specified { &self.transform } else { &identity };
        let (mut total, mut gradient) = (0.0, transform.to_raw(constrained_values));
        for (entry, density) in gradient.iter_mut().zip(&self.densities) {
            let (log_density, derivative) = density.map_or((0.0, 0.0), |density| {
                // On a bound, the change of coordinates can round to just outside the support.
                let [min, max] = density.get_support();
                density.compute_log_density(entry.clamp(min, max))
            });
            total += log_density;
            *entry = derivative;
        }
        (total, transform.to_centred_gradient(&gradient))
    }

    /// Lists each parameter's name and prior.
    pub fn list_priors(&self) -> Vec<(String, String)> {
        let format_prior = |density: &Option<Density>| {
            density.map_or("flat".into(), |density| density.to_string())
        };
        let names = self.raw_model.parameters().iter().map(|parameter| parameter.name.clone());
        names.zip(self.densities.iter().map(format_prior)).collect()
    }
}

/// Returns the index of the parameter of `prior`, after checking that it can be maximised.
fn find_parameter(model: &Model, prior: &Prior) -> Result<usize> {
    let target = prior.find_target(model.layout())?;
    if target.is_sd || target.covariate.is_some() {
        let message = format!(
            "{} is a group parameter, and `--method` map fits each subject alone",
            quote_text(&prior.target)
        );
        return Err(prior.locate_error(Error::usage(message).with_hint("use `--method` bayes")));
    }
    model.parameters()[target.parameter_index].check_prior(prior)?;
    if prior.density.has_pole() {
        let message = "a shape below 1 makes the density infinite on a bound, so the posterior has no maximum";
        return Err(prior.locate_error(Error::usage(message)));
    }
    Ok(target.parameter_index)
}

fn create_default_density(
    parameter: &Parameter,
    PriorScale { location, unit }: PriorScale,
) -> Option<Density> {
    match parameter.scale {
        Scale::Fraction | Scale::Discount => {
            Beta::new(DEFAULT_BETA_SHAPE, DEFAULT_BETA_SHAPE).ok().map(Density::Beta)
        }
        Scale::Positive => None,
        Scale::Weight => Density::create_normal(location, unit),
    }
}

fn compute_bounds(
    parameter: &Parameter,
    PriorScale { location, unit }: PriorScale,
    density: Option<Density>,
) -> [f64; 2] {
    let bound = match parameter.scale {
        Scale::Fraction | Scale::Discount => UNCONSTRAINED_BOUND,
        Scale::Positive => DISPERSION_BOUND,
        Scale::Weight => f64::INFINITY,
    };
    let Some(density) = density else { return [-bound, bound] };
    let [min, max] = parameter.scale.get_limits();
    let [lower, upper] = density
        .get_support()
        .map(|limit| (parameter.scale.unconstrain(limit.clamp(min, max)) - location) / unit);
    let margin =
        if matches!(density, Density::Beta(_) | Density::Gamma(_)) { SUPPORT_MARGIN } else { 0.0 };
    let lower = (lower + margin).max(-bound).min(upper);
    [lower, (upper - margin).min(bound).max(lower)]
}
