//! Maximum likelihood, for each subject separately or with pooled rates.
//!
//! The weights and the dispersion are profiled out, so the optimiser covers only the bounded
//! parameters. Many points are screened without gradients, and L-BFGS-B starts from the best.

mod group_table;
mod multistart;
mod newton;
mod pooled_objective;
mod profile;
mod rate_sharing;

pub(crate) use profile::ProfileLikelihood;
use rate_sharing::RateSharing;
use srkit_core::message::format_count;
use srkit_core::{Result, TaskContext};

use super::coefficient::Coefficient;
use super::criterion::Criterion;
use super::description::{describe_aggregation, describe_scales, format_starts};
use super::estimator::{EstimationMode, EstimationProblem, Estimator};
use super::results::Estimates;
use crate::model::Model;

/// The estimator of `--method ml` and `--method pooled`.
pub(super) struct MaximumLikelihood {
    sharing: RateSharing,
}

impl MaximumLikelihood {
    pub const PER_SUBJECT: Self = Self { sharing: RateSharing::PerSubject };
    pub const POOLED: Self = Self { sharing: RateSharing::Pooled };
}

impl Estimator for MaximumLikelihood {
    fn estimate_parameters(
        &self,
        problem: &EstimationProblem,
        estimates: &mut Estimates,
        context: &TaskContext,
    ) -> Result<()> {
        multistart::fit_subjects(problem, self.sharing, estimates, context)?;
        if problem.purpose != EstimationMode::Prediction && estimates.count_fitted_subjects() > 0 {
            estimates.group =
                group_table::build_group_table(problem, self.sharing, estimates, context)?;
        }
        Ok(())
    }

    fn has_group_distribution(&self) -> bool {
        false
    }

    fn criterion(&self) -> Criterion {
        Criterion::Bic
    }

    fn count_shared_parameters(&self, model: &Model, _estimates: &Estimates) -> usize {
        self.sharing.count_shared_parameters(model)
    }

    fn accepts_option(&self, name: &str) -> bool {
        name == "starts"
    }

    fn format_outcome(&self, model: &Model, estimates: &Estimates) -> String {
        let starts_clause =
            if uses_start_points(model) { format_starts(estimates) } else { String::new() };
        format!("{starts_clause}nll {:.2}", estimates.nll())
    }

    fn describe_estimation(&self, model: &Model, estimates: &Estimates) -> String {
        let optimiser_clause = if uses_start_points(model) {
            let (start_count_text, seed) =
                (format_count(estimates.starts, "start"), estimates.seed);
            format!(
                ", by L-BFGS-B from {start_count_text} (seed {seed}) with the weights profiled out"
            )
        } else {
            String::new()
        };
        let (aggregation, scales) = (describe_aggregation(model), describe_scales(model));
        match self.sharing {
            RateSharing::PerSubject if estimates.subjects.len() == 1 => format!(
                "Parameters were estimated by maximum likelihood{optimiser_clause}. Standard errors are \
                 from the observed information, with {scales}."
            ),
            RateSharing::PerSubject => format!(
                "Each subject's parameters were estimated by maximum likelihood{optimiser_clause}. The \
                 estimates were then {aggregation}, with {scales}."
            ),
            RateSharing::Pooled => format!(
                "All subjects shared the learners' rates, and the other parameters were \
                 subject-specific. They were estimated by maximum likelihood{optimiser_clause}. The \
                 subject-specific estimates were then {aggregation}, with {scales}."
            ),
        }
    }
}

/// Returns the group table of `estimates` that were made for each subject separately.
pub(super) fn regress_subject_estimates(
    problem: &EstimationProblem,
    estimates: &Estimates,
    context: &TaskContext,
) -> Result<Vec<Coefficient>> {
    group_table::build_group_table(problem, RateSharing::PerSubject, estimates, context)
}

/// Whether `model` has a parameter that is not profiled out.
fn uses_start_points(model: &Model) -> bool {
    !model.layout().searched_range().is_empty()
}
