//! The options of the estimators.

use serde::{Deserialize, Serialize};
use srkit_core::{Result, declare_options};

use super::method::Method;
use crate::model::Model;
use crate::parameter::Prior;

declare_options! {
    /// How a model is fitted.
    #[derive(Clone, Debug, Default, Serialize, Deserialize)]
    pub struct FitOptions {
        /// The estimator. "bayes" samples the posterior of a hierarchical model, and
        /// "hierarchical" approximates that model quickly by Laplace EM. "ml" and "map" fit each
        /// subject separately, and "pooled" shares the learner parameters.
        #[option(default_help = "bayes, or ml for one subject")]
        pub method: Option<Method>,
        /// The number of starting points of the optimiser. It does not apply to "bayes".
        #[option(
            default_help = "1 for hierarchical, and otherwise more with more free rates",
            range = 1..=1000,
        )]
        pub starts: Option<usize>,
        /// For "hierarchical", the maximum number of EM iterations.
        #[option(default = Self::ITERATIONS)]
        pub iterations: Option<usize>,
        /// The random seed.
        pub seed: Option<u64>,
        /// Priors, such as "sr.gamma=normal(0.5,0.3),sd(sr)=half-normal(0.2)". For "bayes" they are
        /// of group means, SDs and slopes ("sr~age"), and a normal one is on the unconstrained
        /// scale. An intercept's applies with the numeric regressors centred. For "map"
        /// they are of each subject's natural values, and any other is flat.
        #[option(default_help = "weakly informative, and scaled to the data", value_name = "PRIORS")]
        pub prior: Option<String>,
        /// For "bayes", the number of Markov chains.
        #[option(default = 4, range = 1..=64)]
        pub chains: Option<usize>,
        /// For "bayes", the number of draws in each chain.
        #[option(default_help = "until the chains converge, up to 4,000", range = 10..=1_000_000)]
        pub draws: Option<usize>,
        /// For "bayes", the number of warm-up iterations in each chain.
        #[option(default = 200, range = 10..=100_000)]
        pub warmup: Option<usize>,
        /// For "bayes", draw from the priors alone, for a prior predictive check.
        pub prior_only: bool,
    }
}

impl FitOptions {
    /// The default limit on a hierarchical fit's iterations.
    pub const ITERATIONS: usize = 300;

    /// The limit on the draws of each chain, unless [`Self::draws`] is given.
    pub const MAX_DRAWS: usize = 4000;

    /// Iterates over the names of the options that are given, of those that only some methods read.
    pub(super) fn list_specific_options(&self) -> impl Iterator<Item = &'static str> {
        let options = [
            ("starts", self.starts.is_some()),
            ("iterations", self.iterations.is_some()),
            ("prior", self.prior.is_some()),
            ("chains", self.chains.is_some()),
            ("draws", self.draws.is_some()),
            ("warmup", self.warmup.is_some()),
            ("prior-only", self.prior_only),
        ];
        options.into_iter().filter(|(_, is_given)| *is_given).map(|(name, _)| name)
    }

    pub(super) fn parse_priors(&self) -> Result<Vec<Prior>> {
        Prior::parse_list(self.prior.as_deref().unwrap_or_default())
    }

    /// Fails unless each prior names a parameter of one of the `models`.
    pub(crate) fn check_prior_targets<'a>(
        &self,
        models: impl Iterator<Item = &'a Model> + Clone,
    ) -> Result<()> {
        for prior in self.parse_priors()? {
            let results = models.clone().map(|model| prior.find_target(model.layout()).map(drop));
            results
                .reduce(|first, second| first.or_else(|error| second.map_err(|_| error)))
                .transpose()?;
        }
        Ok(())
    }

    /// Returns these options without the priors of parameters that `model` does not have.
    pub(crate) fn restrict_priors(&self, model: &Model) -> Result<Self> {
        let priors = self
            .parse_priors()?
            .into_iter()
            .filter(|prior| prior.find_target(model.layout()).is_ok());
        let entries: Vec<String> = priors.map(|prior| prior.text).collect();
        Ok(Self { prior: self.prior.as_ref().map(|_| entries.join(",")), ..self.clone() })
    }
}
