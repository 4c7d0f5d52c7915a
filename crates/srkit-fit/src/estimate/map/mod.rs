//! Maximum a posteriori estimates, for each subject separately.

mod priors;
mod subject;

use priors::SubjectPriors;
use srkit_core::message::{format_count, join_with_and};
use srkit_core::{Result, TaskContext};
use subject::SubjectPosterior;

use super::coefficient::Coefficient;
use super::criterion::Criterion;
use super::description::{describe_aggregation, describe_scales, format_starts};
use super::estimator::{EstimationMode, EstimationProblem, Estimator};
use super::lbfgsb::EvaluatedPoint;
use super::ml::regress_subject_estimates;
use super::results::{Estimates, Status, SubjectFit};
use super::start_points::sample_latin_hypercube;
use crate::model::Model;

/// The estimator of `--method map`.
pub(super) struct MaximumAPosteriori;

impl Estimator for MaximumAPosteriori {
    fn estimate_parameters(
        &self,
        problem: &EstimationProblem,
        estimates: &mut Estimates,
        context: &TaskContext,
    ) -> Result<()> {
        let priors = SubjectPriors::new(problem, context)?;
        let starts = list_starts(problem);
        context.add_total_work(problem.subject_indices.len() * starts.len());
        let results = context.try_map(problem.subject_indices, |&index| {
            let mut posterior = SubjectPosterior::new(&priors, index, context);
            let optimum = posterior.minimize_from_starts(&starts)?;
            Ok((posterior.build_fit(&optimum)?, optimum))
        })?;
        let is_reported = problem.purpose != EstimationMode::Prediction;
        for (&index, (fit, _)) in problem.subject_indices.iter().zip(&results) {
            estimates.subjects[index] = if fit.status == Status::Separated && is_reported {
                SubjectFit { natural: Vec::new(), unidentified: Vec::new(), ..fit.clone() }
            } else {
                fit.clone()
            };
        }
        (estimates.starts, estimates.priors) = (starts.len(), priors.list_priors());
        estimates.converged =
            estimates.subjects.iter().all(|fit| fit.status != Status::NotConverged);
        estimates.group = match &results[..] {
            _ if !is_reported => Vec::new(),
            [(_, optimum)] => {
                summarize_only_subject(problem, &priors, optimum, estimates, context)?
            }
            _ => regress_subject_estimates(problem, estimates, context)?,
        };
        Ok(())
    }

    fn has_group_distribution(&self) -> bool {
        false
    }

    fn criterion(&self) -> Criterion {
        Criterion::Bic
    }

    fn count_shared_parameters(&self, _model: &Model, _estimates: &Estimates) -> usize {
        0
    }

    fn accepts_option(&self, name: &str) -> bool {
        ["starts", "prior"].contains(&name)
    }

    fn format_outcome(&self, _model: &Model, estimates: &Estimates) -> String {
        let starts_clause =
            if estimates.starts > 1 { format_starts(estimates) } else { String::new() };
        let objective: f64 = estimates.subjects.iter().filter_map(|fit| fit.objective).sum();
        format!("{starts_clause}nll {:.2}; objective {objective:.2}", estimates.nll())
    }

    fn describe_estimation(&self, model: &Model, estimates: &Estimates) -> String {
        let priors: Vec<String> = estimates
            .priors
            .iter()
            .map(|(name, density)| format!("{density} for {name}"))
            .collect();
        let centring_clause = if estimates.prior.is_none() && model.has_centred_covariates() {
            " with numeric regressors centred,"
        } else {
            ""
        };
        let scales = describe_scales(model);
        let summary = if estimates.count_fitted_subjects() == 1 {
            "Standard errors are from the curvature of the log posterior".into()
        } else {
            format!("The estimates were then {}", describe_aggregation(model))
        };
        format!(
            "Each subject's parameters were estimated by maximising the posterior density on their \
             natural scales, by L-BFGS-B from {} (seed {}). The priors were{centring_clause} {}. \
             {summary}, with {scales}.",
            format_count(estimates.starts, "start"),
            estimates.seed,
            join_with_and(&priors),
        )
    }
}

/// Returns the unconstrained bounded parameters of each start: the middle of their ranges, and then
/// random ones.
fn list_starts(problem: &EstimationProblem) -> Vec<Vec<f64>> {
    let dimension = problem.model.layout().searched_range().len();
    let start_count = if dimension == 0 {
        1
    } else {
        problem.options.starts.unwrap_or((4 + dimension.pow(2)).min(50))
    };
    let mut starts = vec![vec![0.0; dimension]];
    for point in sample_latin_hypercube(dimension, start_count - 1, problem.seed) {
        starts.push(point.iter().map(|coordinate| 0.7 * coordinate).collect());
    }
    starts
}

/// Returns the group table of a single subject, whose posterior mode is `optimum`.
fn summarize_only_subject(
    problem: &EstimationProblem,
    priors: &SubjectPriors,
    optimum: &EvaluatedPoint,
    estimates: &Estimates,
    context: &TaskContext,
) -> Result<Vec<Coefficient>> {
    let subject_index = problem.subject_indices[0];
    let variances =
        SubjectPosterior::new(priors, subject_index, context).compute_variances(optimum)?;
    let rows = problem.model.parameters().iter().enumerate().map(|(index, parameter)| {
        let value = estimates.subjects[subject_index].estimate(index);
        let estimate = value.map(|value| parameter.scale.unconstrain_clamped(value));
        let standard_error =
            estimate.and(variances.as_ref()).map(|variances| variances[index].sqrt());
        Coefficient::new(parameter, None, estimate, standard_error, f64::INFINITY)
    });
    Ok(rows.collect())
}
