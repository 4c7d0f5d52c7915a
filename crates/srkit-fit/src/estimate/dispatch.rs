//! The capabilities of a [`Method`] and of its [`Estimates`], which delegate to its estimator.

use srkit_core::options::Options;
use srkit_core::{Error, Result};
use strum::VariantArray;

use super::coefficient::Coefficient;
use super::criterion::Criterion;
use super::estimator::Estimator;
use super::method::Method;
use super::options::FitOptions;
use super::results::Estimates;
use crate::model::Model;
use crate::revision::Revision;

macro_rules! implement_estimator_lookup {
    ($($(#[$attribute:meta])* $variant:ident => $($segment:ident)::+,)+) => {
        impl Method {
            pub(super) fn estimator(self) -> &'static dyn Estimator {
                match self {
                    $(Self::$variant => &super::$($segment)::+,)+
                }
            }
        }
    };
}
list_estimators!(implement_estimator_lookup);

impl Method {
    /// Whether the method treats parameters as random effects, so that its results have a group
    /// distribution and a marginal likelihood.
    pub fn has_group_distribution(self) -> bool {
        self.estimator().has_group_distribution()
    }

    /// The criterion by which the method's results are compared.
    pub(crate) fn criterion(self) -> Criterion {
        self.estimator().criterion()
    }

    /// Checks that the method accepts the option `name`, which only some methods read.
    fn check_option(self, name: &str) -> Result<()> {
        if self.estimator().accepts_option(name) {
            return Ok(());
        }
        let accepting_methods: Vec<String> = Self::VARIANTS
            .iter()
            .filter(|method| method.estimator().accepts_option(name))
            .map(Self::to_string)
            .collect();
        let method_list = accepting_methods.join(" or ");
        Err(Error::usage(format!("`--{name}` applies only to `--method` {method_list}")))
    }
}

impl FitOptions {
    /// Returns the requested method, or the default one for `model`.
    ///
    /// # Errors
    ///
    /// An option is out of range, or does not apply to the method.
    pub(crate) fn resolve_method(&self, model: &Model) -> Result<Method> {
        let method = self.method.unwrap_or_else(|| self.select_default_method(model));
        for name in self.list_specific_options() {
            method.check_option(name)?;
        }
        if self.iterations == Some(0) {
            return Err(Error::usage("`--iterations` must be at least 1"));
        }
        self.check_ranges()?;
        self.parse_priors()?;
        Ok(method)
    }

    /// Estimates the time in nanoseconds of a fit of `model`.
    ///
    /// # Errors
    ///
    /// The errors of [`Self::resolve_method`].
    pub(crate) fn estimate_nanos(&self, model: &Model) -> Result<f64> {
        Ok(self.resolve_method(model)?.estimator().estimate_evaluation_count()
            * model.estimate_nanos())
    }

    /// Returns the preferred method for `model` among those that accept these options.
    fn select_default_method(&self, model: &Model) -> Method {
        let preferred_methods: &[Method] = match (model.subjects.len(), model.revision()) {
            (..=1, _) => &[Method::Ml, Method::Map],
            (_, Revision::V1) => &[Method::Hierarchical],
            _ => &[Method::Bayes, Method::Hierarchical],
        };
        let accepts_options = |method: &Method| {
            self.list_specific_options().all(|name| method.estimator().accepts_option(name))
        };
        preferred_methods.iter().copied().find(accepts_options).unwrap_or(preferred_methods[0])
    }

    /// Returns the options of each fit of `model` in a recovery. These options take precedence over
    /// those that `estimates` were made with.
    ///
    /// # Errors
    ///
    /// An option is out of range, or does not apply to the method.
    pub(crate) fn build_replicate_options(
        &self,
        model: &Model,
        estimates: Option<&Estimates>,
    ) -> Result<Self> {
        if self.prior_only {
            return Err(Error::usage("`--prior-only` does not apply to the refits of a recovery"));
        }
        let inherited_options = estimates.map(Estimates::build_refit_options).unwrap_or_default();
        let method = Self { method: self.method.or(inherited_options.method), ..self.clone() }
            .resolve_method(model)?;
        let defaults = method.estimator().build_replicate_options(inherited_options);
        Ok(Self {
            method: Some(method),
            starts: self.starts.or(defaults.starts),
            iterations: self.iterations.or(defaults.iterations),
            seed: None,
            prior: self.prior.clone().or(defaults.prior),
            chains: self.chains.or(defaults.chains),
            draws: self.draws.or(defaults.draws),
            warmup: self.warmup.or(defaults.warmup),
            prior_only: false,
        })
    }
}

/// The normal distribution of one parameter across subjects, on its unconstrained scale.
pub(crate) struct RandomEffect<'a> {
    /// The mean, followed by the slope on each covariate.
    pub coefficients: &'a [Coefficient],
    /// The residual variance, with the numeric regressors centred.
    pub variance: f64,
}

impl Estimates {
    /// Returns each parameter's random effect, or `None` if the method has no group distribution.
    pub(crate) fn group_distribution(&self) -> Option<Vec<RandomEffect<'_>>> {
        if !self.method.has_group_distribution() {
            return None;
        }
        let effects = self.coefficients_by_parameter().enumerate().map(|(index, coefficients)| {
            // A fit in format 1 is not centred, so its group table holds the variances.
            let variance = self.centred_variances.get(index).copied().or(coefficients[0].variance);
            RandomEffect { coefficients, variance: variance.unwrap_or(0.0) }
        });
        Some(effects.collect())
    }

    /// Counts the parameters that the criterion penalises once for all subjects.
    pub(crate) fn count_shared_parameters(&self, model: &Model) -> usize {
        self.method.estimator().count_shared_parameters(model, self)
    }

    /// Returns the options with which to refit the model to other responses.
    pub(crate) fn build_refit_options(&self) -> FitOptions {
        self.method.estimator().build_refit_options(self)
    }

    /// Formats the starts, the convergence and the objective of this fit of `model`.
    pub(crate) fn format_outcome(&self, model: &Model) -> String {
        self.method.estimator().format_outcome(model, self)
    }

    /// Describes how `model` was estimated, for a paper's methods section.
    pub(crate) fn describe_estimation(&self, model: &Model) -> String {
        self.method.estimator().describe_estimation(model, self)
    }
}
