//! One replicate of a recovery, and its result.

use serde::{Deserialize, Serialize};

use crate::compare::FitScores;
use crate::estimate::Estimates;
use crate::model::Model;

/// The significance level of every test. Confidence intervals have the level 1 minus this.
pub(super) const SIGNIFICANCE_LEVEL: f64 = 0.05;

/// One replicate. Together with its plan's seed, it determines every random number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ReplicateJob {
    /// The index of the simulated model.
    pub model_index: usize,
    /// The number of simulated subjects.
    pub subject_count: usize,
    /// The replicate's number, from 1.
    pub replicate: usize,
}

/// The result of a [`ReplicateJob`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplicateResult {
    /// The replicate.
    pub job: ReplicateJob,
    /// Each model's score, or `None` if its fit failed.
    pub scores: Vec<Option<ModelScore>>,
    /// The estimates of the simulated model, with their true values.
    pub recovery: Option<ParameterRecovery>,
    /// The error message of the first fit that failed.
    pub failure: Option<String>,
}

impl ReplicateResult {
    /// Returns the index of the model with the lowest criterion, among those that fit the most
    /// subjects. Ties are broken in rotation over replicates.
    pub(super) fn select_best_model(&self) -> Option<usize> {
        let ranks: Vec<_> = (self.scores.iter())
            .map(|score| score.map(|score| (score.fitted_subject_count, -score.criterion)))
            .collect();
        let best_rank = ranks
            .iter()
            .flatten()
            .reduce(|max_rank, rank| if rank > max_rank { rank } else { max_rank })?;
        let tied_indices: Vec<usize> =
            (0..ranks.len()).filter(|&index| ranks[index] == Some(*best_rank)).collect();
        tied_indices.get(self.job.replicate % tied_indices.len().max(1)).copied()
    }
}

/// One model's goodness of fit to one data set.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ModelScore {
    /// The number of subjects that have a likelihood.
    pub fitted_subject_count: usize,
    /// Whether the estimator converged.
    pub converged: bool,
    /// The negative log-likelihood, which is marginal for a hierarchical fit.
    pub nll: f64,
    /// The BIC, or the integrated BIC.
    pub criterion: f64,
}

impl ModelScore {
    pub(super) fn new(model: &Model, estimates: &Estimates) -> Self {
        let scores = FitScores::new(model, estimates);
        Self {
            fitted_subject_count: estimates.count_fitted_subjects(),
            converged: estimates.converged,
            nll: scores.nlls.iter().sum(),
            criterion: scores.criteria.iter().sum(),
        }
    }
}

/// Returns twice the log-likelihood ratio, given the `scores` of a full model and its null. Returns
/// `None` if a fit failed, or if they fitted different numbers of subjects.
pub(super) fn compute_likelihood_ratio(scores: &[Option<ModelScore>]) -> Option<f64> {
    let [Some(full_score), Some(null_score)] = scores else { return None };
    (full_score.fitted_subject_count == null_score.fitted_subject_count)
        .then_some(2.0 * (null_score.nll - full_score.nll))
}

/// The true and the estimated parameters of the simulated model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ParameterRecovery {
    /// For each parameter, its mean and any slopes.
    pub coefficients: Vec<Vec<CoefficientRecovery>>,
    /// For each simulated subject, the index of the observed subject whose rows it has.
    pub subject_indices: Vec<usize>,
    /// For each parameter, the subjects' values.
    pub subject_values: Vec<SubjectRecovery>,
}

/// The true and the estimated value of a mean or a slope, on the unconstrained scale.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoefficientRecovery {
    /// The generating value.
    pub true_value: Option<f64>,
    /// The estimate.
    pub estimate: Option<f64>,
    /// The standard error of `estimate`.
    pub standard_error: Option<f64>,
    /// The p-value against 0, for a weight or a slope.
    pub p_value: Option<f64>,
    /// The lower and upper limits of the 95% confidence interval.
    pub confidence_interval: Option<[f64; 2]>,
}

impl CoefficientRecovery {
    /// Whether the confidence interval contains the true value, if both exist.
    pub(super) fn is_covered(&self) -> Option<bool> {
        let [lower_limit, upper_limit] = self.confidence_interval?;
        Some((lower_limit..=upper_limit).contains(&self.true_value?))
    }

    /// Returns the estimate minus the true value.
    pub(super) fn compute_error(&self) -> Option<f64> {
        Some(self.estimate? - self.true_value?)
    }
}

/// Every subject's true and estimated value of one parameter, on its constrained scale.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SubjectRecovery {
    /// The generating values.
    pub true_values: Vec<f64>,
    /// The estimates.
    pub estimates: Vec<Option<f64>>,
    /// The Pearson correlation of `true_values` and `estimates`.
    pub correlation: Option<f64>,
    /// The correlation of their residuals on the covariates.
    pub partial_correlation: Option<f64>,
}
