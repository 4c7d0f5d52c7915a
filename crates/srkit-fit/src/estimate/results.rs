//! The results of an estimator.

use std::sync::Arc;

use srkit_core::{Error, Result};
use strum::Display;

use super::coefficient::Coefficient;
use super::method::Method;
use super::options::FitOptions;
use crate::model::{Model, SubjectData};
use crate::posterior::PosteriorDraws;

/// The outcome of one subject's fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// The optimiser converged to an interior optimum.
    Ok,
    /// A rate, shift or lapse is on a bound of its range.
    Bound,
    /// The optimiser stopped before it reached an optimum.
    #[strum(to_string = "not converged")]
    NotConverged,
    /// The responses are perfectly separated, so the maximum-likelihood weights are infinite. There
    /// is a likelihood, but no estimate.
    Separated,
    /// No row is scored.
    #[strum(to_string = "no rows")]
    NoRows,
    /// All scored responses are equal, so the dispersion would be 0.
    Constant,
    /// There are fewer scored rows than parameters.
    #[strum(to_string = "too few rows")]
    TooFewRows,
    /// The likelihood was not finite at any evaluated point.
    Failed,
}

/// One subject's result.
#[derive(Clone, Debug)]
pub struct SubjectFit {
    /// The outcome of the fit.
    pub status: Status,
    /// The negative log-likelihood at the estimates.
    pub nll: Option<f64>,
    /// The log marginal likelihood, if the method has a group distribution to integrate over.
    pub log_evidence: Option<f64>,
    /// For a MAP fit, `nll` minus the log prior density.
    pub objective: Option<f64>,
    /// Every parameter on its constrained (natural) scale. It is empty if there are no estimates.
    pub natural: Vec<f64>,
    /// For a posterior, the 95% credible interval of each of `natural`. Otherwise it is empty.
    pub intervals: Vec<[f64; 2]>,
    /// The indices in `natural` of the weights that this subject's rows do not identify. Their
    /// values are one of many solutions.
    pub unidentified: Vec<usize>,
    /// The indices of the weights that grow without limit as a rate approaches its bound. The group
    /// table omits them, because their magnitude depends only on where the optimiser stopped.
    pub divergent_weights: Vec<usize>,
}

impl SubjectFit {
    pub(super) fn without_estimates(status: Status) -> Self {
        Self {
            status,
            nll: None,
            log_evidence: None,
            objective: None,
            natural: Vec::new(),
            intervals: Vec::new(),
            unidentified: Vec::new(),
            divergent_weights: Vec::new(),
        }
    }

    /// Whether the estimate at `parameter_index` enters the group table.
    pub(crate) fn is_in_group_table(&self, parameter_index: usize) -> bool {
        !self.unidentified.contains(&parameter_index)
            && !self.divergent_weights.contains(&parameter_index)
    }

    /// Returns the constrained estimate at `parameter_index`, unless it is missing or unidentified.
    pub fn estimate(&self, parameter_index: usize) -> Option<f64> {
        if self.unidentified.contains(&parameter_index) {
            return None;
        }
        self.natural.get(parameter_index).copied()
    }
}

/// How a posterior was sampled.
#[derive(Clone, Debug)]
pub struct SamplerSummary {
    /// The number of chains.
    pub chain_count: usize,
    /// The number of warm-up iterations in each chain.
    pub warmup_count: usize,
    /// The number of iterations after the warm-up in each chain.
    pub transition_count: usize,
    /// The number of iterations for each draw that was kept.
    pub thinning_interval: usize,
    /// The number of iterations after the warm-up that diverged, in all chains.
    pub divergence_count: usize,
    /// Whether the draws are from the priors, and ignore the responses.
    pub is_prior_only: bool,
}

impl SamplerSummary {
    /// Returns the summary of a sampler with `options` before its first draw.
    pub(super) fn new(options: &FitOptions) -> Self {
        Self {
            chain_count: options.chains(),
            warmup_count: options.warmup(),
            transition_count: 0,
            thinning_interval: 1,
            divergence_count: 0,
            is_prior_only: options.prior_only,
        }
    }
}

/// The results of a fit.
#[derive(Clone, Debug)]
pub struct Estimates {
    /// The estimator.
    pub method: Method,
    /// The seed of the start points. The first start of a hierarchical fit is not random.
    pub seed: u64,
    /// Whether the estimator converged.
    pub converged: bool,
    /// The number of start points.
    pub starts: usize,
    /// The number of iterations of a hierarchical fit, from its best start.
    pub iterations: usize,
    /// The iteration limit, if [`FitOptions::iterations`] set one.
    pub max_iterations: Option<usize>,
    /// Warnings about the results.
    pub warnings: Vec<String>,
    /// The number of leading `warnings` that make the estimates unreliable, such as a failure to
    /// converge. They are shown before the estimates.
    pub critical_warning_count: usize,
    /// The group table: for each parameter, its mean and then its slopes.
    pub group: Vec<Coefficient>,
    /// For a posterior, each parameter's residual SD between subjects. Otherwise it is empty.
    pub group_sds: Vec<Coefficient>,
    /// In a hierarchical fit, each parameter's variance between subjects with the numeric
    /// regressors centred, which is where the random effects are independent. It is empty in a fit
    /// from format 1.
    pub centred_variances: Vec<f64>,
    /// Each subject's result, in the order of the model's subjects.
    pub subjects: Vec<SubjectFit>,
    /// The text of [`FitOptions::prior`].
    pub prior: Option<String>,
    /// The target and the density of every prior that the method used, including the defaults.
    pub priors: Vec<(String, String)>,
    /// How the posterior was sampled, if it was.
    pub sampler: Option<SamplerSummary>,
    /// The draws. They may be absent from a saved fit that has a `sampler`.
    pub draws: Option<Arc<PosteriorDraws>>,
}

impl Estimates {
    pub(super) fn new(method: Method, seed: u64, statuses: impl Iterator<Item = Status>) -> Self {
        Self {
            method,
            seed,
            converged: false,
            starts: 1,
            iterations: 0,
            max_iterations: None,
            warnings: Vec::new(),
            critical_warning_count: 0,
            group: Vec::new(),
            group_sds: Vec::new(),
            prior: None,
            priors: Vec::new(),
            sampler: None,
            draws: None,
            centred_variances: Vec::new(),
            subjects: statuses.map(SubjectFit::without_estimates).collect(),
        }
    }

    /// Counts the subjects that have a likelihood.
    pub fn count_fitted_subjects(&self) -> usize {
        self.subjects.iter().filter(|subject| subject.nll.is_some()).count()
    }

    /// Returns the indices of the subjects that have a likelihood.
    pub fn list_fitted_indices(&self) -> Vec<usize> {
        (0..self.subjects.len()).filter(|&index| self.subjects[index].nll.is_some()).collect()
    }

    /// Whether the estimates summarise the priors, and ignore the responses.
    pub fn is_prior_only(&self) -> bool {
        self.sampler.as_ref().is_some_and(|sampler| sampler.is_prior_only)
    }

    /// Returns the draws, or an error that says why there are none.
    pub(crate) fn get_draws(&self) -> Result<&Arc<PosteriorDraws>> {
        self.draws.as_ref().ok_or_else(|| match self.sampler {
            Some(_) => Error::data("the fit was loaded without its draws")
                .with_hint("keep draws.npz beside fit.json"),
            None => {
                Error::usage("the fit has no draws, because only `--method` bayes samples them")
            }
        })
    }

    /// Fails if the estimates ignore the responses.
    pub(crate) fn check_uses_data(&self) -> Result<()> {
        if self.is_prior_only() {
            return Err(Error::usage("a fit with `--prior-only` has no likelihood to compare"));
        }
        Ok(())
    }

    /// The sum of the subjects' negative log-likelihoods.
    pub fn nll(&self) -> f64 {
        self.subjects.iter().filter_map(|subject| subject.nll).sum()
    }

    /// The sum of the subjects' log marginal likelihoods. It is 0 unless the method
    /// [has a group distribution](Method::has_group_distribution).
    pub fn log_evidence(&self) -> f64 {
        self.subjects.iter().filter_map(|subject| subject.log_evidence).sum()
    }

    /// The rows of the group table that hold means, in the order of the parameters.
    pub fn means(&self) -> impl Iterator<Item = &Coefficient> {
        self.coefficients_by_parameter().map(|coefficients| &coefficients[0])
    }

    /// The rows of the group table for each parameter: its mean, and then its slopes.
    pub(crate) fn coefficients_by_parameter(&self) -> impl Iterator<Item = &[Coefficient]> {
        self.group.chunk_by(|left, right| left.parameter == right.parameter)
    }

    /// Iterates over the subjects of `model` that have estimates, each with its result.
    pub(crate) fn iter_estimated_subjects<'a>(
        &'a self,
        model: &'a Model,
    ) -> impl Iterator<Item = (&'a SubjectData, &'a SubjectFit)> {
        model.subjects.iter().zip(&self.subjects).filter(|(_, fit)| !fit.natural.is_empty())
    }

    /// Returns the method, the starts, the seed and the priors of this fit, as options.
    pub(super) fn to_options(&self) -> FitOptions {
        FitOptions {
            method: Some(self.method),
            starts: Some(self.starts),
            seed: Some(self.seed),
            prior: self.prior.clone(),
            ..FitOptions::default()
        }
    }
}
