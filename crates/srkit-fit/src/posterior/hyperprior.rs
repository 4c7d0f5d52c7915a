//! The priors of the group means, slopes and SDs.

use srkit_core::dual::Dual;
use srkit_core::message::{alternatives, quote_text};
use srkit_core::random::{SeededRng, sample_uniform};
use srkit_core::{Error, Result, TaskContext};

use super::hierarchy::{GroupValues, Hierarchy};
use crate::model::PriorScale;
use crate::parameter::{Density, Parameter, Prior, Scale};

/// The SD of a slope's default prior, per SD of its covariate, in its parameter's units.
const SLOPE_SD: f64 = 0.5;
/// Beyond this magnitude, an unconstrained rate is within 0.0003 of a bound.
const MAX_PROBIT: f64 = 3.5;
const POSITIVE_LIMITS: [f64; 2] = [0.0, f64::INFINITY];
const REAL_LIMITS: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// The prior of one value x of a [`GroupValues`].
#[derive(Clone, Debug)]
pub(super) struct Hyperprior {
    /// The density of `scale.constrain(x) / divisor`, truncated to `density_limits`.
    density: Density,
    scale: Scale,
    divisor: f64,
    density_limits: [f64; 2],
    /// Whether `--prior` set it.
    is_specified: bool,
}

impl Hyperprior {
    fn new(density: Density, [lower, upper]: [f64; 2]) -> Self {
        let [min, max] = density.get_support();
        let density_limits = [lower.max(min), upper.min(max)];
        Self { density, scale: Scale::Weight, divisor: 1.0, density_limits, is_specified: false }
    }

    /// Creates the `prior` of the group mean of `parameter`. An unbounded density is of the
    /// unconstrained mean, and any other is of the constrained one.
    fn from_mean_prior(prior: &Prior, parameter: &Parameter) -> Result<Self> {
        if !prior.density.is_unbounded() {
            parameter.check_prior(prior)?;
            let limits = parameter.scale.get_limits();
            return Ok(Self { scale: parameter.scale, ..Self::new(prior.density, limits) });
        }
        if parameter.scale.is_bounded() {
            let range_text = format!("about −{MAX_PROBIT} to {MAX_PROBIT} on the probit scale");
            prior.check_range([-MAX_PROBIT, MAX_PROBIT], &range_text)?;
        }
        Ok(Self::new(prior.density, REAL_LIMITS))
    }

    /// Returns the limits of x, which may be infinite.
    pub fn compute_limits(&self) -> [f64; 2] {
        self.density_limits.map(|limit| self.scale.unconstrain(limit * self.divisor))
    }

    pub fn compute_quantile(&self, probability: f64) -> f64 {
        let quantile = self.density.compute_quantile(probability, self.density_limits);
        self.scale.unconstrain_clamped(quantile * self.divisor)
    }

    /// Returns the median of x, and half the width of its central 68% interval.
    pub fn compute_scale(&self) -> PriorScale {
        let [lower, location, upper] = [0.16, 0.5, 0.84].map(|level| self.compute_quantile(level));
        PriorScale { location, unit: (upper - lower) / 2.0 }
    }

    /// Returns the log density of `x`, up to a constant.
    pub fn compute_log_density<const PARTS: usize>(&self, x: Dual<PARTS>) -> Dual<PARTS> {
        let value = x.value();
        let (log_density, derivative) =
            self.density.compute_log_density(self.scale.constrain(value) / self.divisor);
        let (log_jacobian, jacobian_derivative) = match self.scale {
            Scale::Fraction | Scale::Discount => (-value * value / 2.0, -value),
            Scale::Positive => (value, 1.0),
            Scale::Weight => (0.0, 0.0),
        };
        x.apply_chain_rule(
            log_density + log_jacobian,
            derivative * self.scale.compute_derivative(value) / self.divisor + jacobian_derivative,
        )
    }
}

/// The priors of one parameter's group distribution.
#[derive(Clone, Debug)]
pub(super) struct ParameterHyperpriors {
    /// Those of the mean and the slopes.
    pub coefficients: Vec<Hyperprior>,
    pub sd: Hyperprior,
    /// The unit of the default priors.
    pub unit: f64,
}

impl ParameterHyperpriors {
    /// Whether the mean, the slopes and the SD stay within their limits under any positive factor.
    pub fn has_scale_invariant_support(&self) -> bool {
        let mut limits =
            self.coefficients.iter().chain([&self.sd]).flat_map(Hyperprior::compute_limits);
        limits.all(|limit| limit == 0.0 || limit.is_infinite())
    }
}

/// The priors of every parameter's group distribution.
pub(crate) struct Hyperpriors {
    pub(super) parameters: Vec<ParameterHyperpriors>,
}

impl Hyperpriors {
    /// Returns the default priors of `hierarchy`, with `priors` in place of those that they name.
    ///
    /// # Errors
    ///
    /// A prior names no parameter or lies outside its range, or the data have no finite scale.
    pub fn new(hierarchy: &Hierarchy, priors: &[Prior], context: &TaskContext) -> Result<Self> {
        let subject_indices: Vec<_> =
            hierarchy.members.iter().map(|member| member.subject_index).collect();
        let scales = hierarchy.model().compute_prior_scales(&subject_indices, context)?;
        let mut hyperpriors = Self { parameters: Vec::new() };
        for (parameter, PriorScale { location, unit }) in
            hierarchy.model().parameters().iter().zip(scales)
        {
            let create_prior = |density: Option<Density>, limits| {
                let message =
                    || format!("{} has no finite scale for its prior", quote_text(&parameter.name));
                Ok::<_, Error>(Hyperprior::new(
                    density.ok_or_else(|| Error::data(message()))?,
                    limits,
                ))
            };
            let slope_prior =
                create_prior(Density::create_normal(0.0, SLOPE_SD * unit), REAL_LIMITS)?;
            let mut coefficients = vec![slope_prior; hierarchy.term_count()];
            coefficients[0] = create_prior(Density::create_normal(location, unit), REAL_LIMITS)?;
            let sd = create_prior(Density::create_half_normal(unit), POSITIVE_LIMITS)?;
            hyperpriors.parameters.push(ParameterHyperpriors { coefficients, sd, unit });
        }
        for prior in priors {
            hyperpriors.replace_prior(hierarchy, prior)?;
        }
        Ok(hyperpriors)
    }

    fn replace_prior(&mut self, hierarchy: &Hierarchy, prior: &Prior) -> Result<()> {
        let (model, covariates) = (hierarchy.model(), &hierarchy.covariates);
        let target = prior.find_target(model.layout())?;
        let priors = &mut self.parameters[target.parameter_index];
        let (slot, hyperprior) = if target.is_sd {
            prior.check_range(POSITIVE_LIMITS, "above 0")?;
            (&mut priors.sd, Hyperprior::new(prior.density, POSITIVE_LIMITS))
        } else if let Some(name) = target.covariate {
            let names = &covariates.names[1..];
            let Some(index) = names.iter().position(|candidate| candidate == name) else {
                let error =
                    Error::usage(format!("{} is not a covariate of `--group`", quote_text(name)));
                let hint = (!names.is_empty()).then(|| alternatives(name, "covariates", names));
                return Err(prior.locate_error(hint.into_iter().fold(error, Error::with_hint)));
            };
            let divisor = covariates.scales[1 + index];
            let hyperprior = Hyperprior { divisor, ..Hyperprior::new(prior.density, REAL_LIMITS) };
            (&mut priors.coefficients[1 + index], hyperprior)
        } else {
            let parameter = &model.parameters()[target.parameter_index];
            (&mut priors.coefficients[0], Hyperprior::from_mean_prior(prior, parameter)?)
        };
        *slot = Hyperprior { is_specified: true, ..hyperprior };
        Ok(())
    }

    /// Returns the log prior density of `group`, up to a constant.
    pub fn compute_log_density(&self, group: &GroupValues) -> f64 {
        let mut total = 0.0;
        for (index, priors) in self.parameters.iter().enumerate() {
            let coefficients = priors.coefficients.iter().zip(group.coefficients.column(index));
            for (prior, &value) in coefficients.chain([(&priors.sd, &group.sds[index])]) {
                total += prior.compute_log_density(Dual::<1>::from(value)).value();
            }
        }
        total
    }

    /// Samples a group distribution from the priors.
    pub fn sample_group(&self, rng: &mut SeededRng) -> GroupValues {
        self.compute_quantiles(|_, _| sample_uniform(rng))
    }

    /// Returns the quantile of each prior at the result of `get_probability`, which takes the
    /// parameter's index, and that of the term or `None` for the SD.
    pub fn compute_quantiles(
        &self,
        mut get_probability: impl FnMut(usize, Option<usize>) -> f64,
    ) -> GroupValues {
        let mut group =
            GroupValues::zeros(self.parameters[0].coefficients.len(), self.parameters.len());
        for (index, priors) in self.parameters.iter().enumerate() {
            for (term, prior) in priors.coefficients.iter().enumerate() {
                group.coefficients[(term, index)] =
                    prior.compute_quantile(get_probability(index, Some(term)));
            }
            group.sds[index] =
                priors.sd.compute_quantile(get_probability(index, None)).max(f64::MIN_POSITIVE);
        }
        group
    }

    /// Lists each prior's target and density, as `--prior` takes them.
    pub fn list_priors(&self, hierarchy: &Hierarchy) -> Vec<(String, String)> {
        let mut entries = Vec::new();
        for (Parameter { name, .. }, priors) in
            hierarchy.model().parameters().iter().zip(&self.parameters)
        {
            entries.push((name.clone(), priors.coefficients[0].density.to_string()));
            for (term, prior) in priors.coefficients.iter().enumerate().skip(1) {
                // A default prior is of the slope per SD of the covariate.
                let sd_per_unit = SLOPE_SD * priors.unit / hierarchy.covariates.scales[term];
                let default_density =
                    Density::create_normal(0.0, sd_per_unit).filter(|_| !prior.is_specified);
                let density = default_density.unwrap_or(prior.density);
                entries.push((
                    format!("{name}~{}", hierarchy.covariates.names[term]),
                    density.to_string(),
                ));
            }
            entries.push((format!("sd({name})"), priors.sd.density.to_string()));
        }
        entries
    }
}
