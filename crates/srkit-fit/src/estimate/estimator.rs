//! The interface that every estimator implements.

use srkit_core::{Result, TaskContext};

use super::criterion::Criterion;
use super::options::FitOptions;
use super::results::Estimates;
use crate::model::Model;

/// The use of a set of estimates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EstimationMode {
    /// Reporting parameters.
    Inference,
    /// One of the many fits of a recovery, which run in parallel.
    Replicate,
    /// Evaluating held-out data. A separated subject keeps the weights at which the optimiser
    /// stopped, and an estimator may omit the group table.
    Prediction,
}

/// The validated input of an estimator.
#[derive(Clone, Copy)]
pub(super) struct EstimationProblem<'a> {
    /// It has at least one parameter.
    pub model: &'a Model,
    /// The indices of the subjects that can be fitted. There is at least one, or two if the
    /// estimator has a group distribution.
    pub subject_indices: &'a [usize],
    /// The members of `subject_indices` that are evaluated under the group distribution, but are
    /// excluded from its estimation.
    pub held_out_indices: &'a [usize],
    pub purpose: EstimationMode,
    pub options: &'a FitOptions,
    /// `options.seed`, or a random seed if that is `None`.
    pub seed: u64,
}

/// A method of estimating a model's parameters, with the properties of its results.
pub(super) trait Estimator: Sync {
    /// Writes the results for `problem` into `estimates`, which holds the method, the seed, and
    /// [`Status::Failed`](super::Status::Failed) for each subject that is to be fitted.
    ///
    /// # Errors
    ///
    /// Returns a data error if the model cannot be fitted, which a recovery records as a failed
    /// replicate. Also fails if the task is cancelled.
    fn estimate_parameters(
        &self,
        problem: &EstimationProblem,
        estimates: &mut Estimates,
        context: &TaskContext,
    ) -> Result<()>;

    /// Whether parameters are random effects with a group distribution. If so, the results hold
    /// `centred_variances` and each subject's `log_evidence`, new subjects can be simulated, and
    /// cross-validation holds out subjects instead of rows.
    fn has_group_distribution(&self) -> bool;

    /// The typical number of evaluations of each subject's likelihood.
    fn estimate_evaluation_count(&self) -> f64 {
        200.0
    }

    /// The criterion by which results are compared.
    fn criterion(&self) -> Criterion;

    /// Counts the parameters that the criterion penalises once for all subjects.
    fn count_shared_parameters(&self, model: &Model, estimates: &Estimates) -> usize;

    /// Whether the estimator reads the option `name`, which is one that only some estimators read.
    fn accepts_option(&self, name: &str) -> bool;

    /// Returns the options with which to refit the model of `estimates` to other responses.
    fn build_refit_options(&self, estimates: &Estimates) -> FitOptions {
        estimates.to_options()
    }

    /// Returns the options of each fit in a recovery, which may be cheaper than the
    /// `inherited_options` of a refit.
    fn build_replicate_options(&self, inherited_options: FitOptions) -> FitOptions {
        inherited_options
    }

    /// Formats the end of a fit's summary line: the starts, the convergence and the objective.
    fn format_outcome(&self, model: &Model, estimates: &Estimates) -> String;

    /// Returns the sentences on estimation for a paper's methods section.
    fn describe_estimation(&self, model: &Model, estimates: &Estimates) -> String;
}
