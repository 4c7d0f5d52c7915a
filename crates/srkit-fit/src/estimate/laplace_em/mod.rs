//! Laplace EM (Huys et al. 2011): each parameter is a normal random effect, whose mean is linear in
//! the covariates. EM runs on the model with centred regressors, and its results are transformed
//! back.

mod em;
mod information;
mod initialization;
mod laplace;
mod m_step;
mod precision;
mod prior;
mod summary;

use std::cmp::Ordering;

use srkit_core::message::format_count;
use srkit_core::{Error, Result, TaskContext};

use super::criterion::Criterion;
use super::description::{CENTRING_SENTENCE, describe_random_effects, format_starts};
use super::estimator::{EstimationProblem, Estimator};
use super::options::FitOptions;
use super::results::Estimates;
use super::start_points::sample_latin_hypercube;
use crate::model::{Centring, Model};

/// Two optima whose log marginal likelihoods differ by less than this are equivalent.
const LOG_EVIDENCE_TOLERANCE: f64 = 1.0;

/// The estimator of `--method hierarchical`.
pub(super) struct LaplaceEm;

impl Estimator for LaplaceEm {
    /// Runs EM from each start, and keeps the result with the highest marginal likelihood.
    fn estimate_parameters(
        &self,
        problem: &EstimationProblem,
        estimates: &mut Estimates,
        context: &TaskContext,
    ) -> Result<()> {
        let centring = Centring::new(problem.model);
        let centred_model = centring.build_model(problem.model);
        let model = centred_model.as_ref().unwrap_or(problem.model);
        let problem = EstimationProblem { model, ..*problem };
        let covariates = model.build_covariates(problem.subject_indices)?;
        let start_points = sample_initial_rates(&problem);
        context.add_total_work(start_points.len() * em::TYPICAL_ITERATIONS);
        estimates.starts = start_points.len();
        let solver = em::EmSolver {
            problem,
            covariates: &covariates,
            transform: &centring.transform,
            context,
        };
        let mut start_results = Vec::new();
        for rates in start_points {
            let term_count = covariates.names.len();
            if let Some(prior) =
                initialization::initialize_prior(&problem, rates, term_count, context)?
                && let Some(result) = solver.run_from_prior(prior, estimates.clone())?
            {
                start_results.push(result);
            }
        }
        *estimates = select_best_result(start_results, problem.held_out_indices)?;
        Ok(())
    }

    fn has_group_distribution(&self) -> bool {
        true
    }

    fn criterion(&self) -> Criterion {
        Criterion::IntegratedBic
    }

    /// Counts each parameter's mean, slopes and variance.
    fn count_shared_parameters(&self, model: &Model, estimates: &Estimates) -> usize {
        estimates.group.len() + model.parameters().len()
    }

    fn accepts_option(&self, name: &str) -> bool {
        ["starts", "iterations"].contains(&name)
    }

    fn build_refit_options(&self, estimates: &Estimates) -> FitOptions {
        // A refit may need more iterations than a fit that converged near its limit.
        let doubled_limit =
            Some(2 * estimates.iterations).filter(|&limit| limit > FitOptions::ITERATIONS);
        let iterations = if estimates.converged {
            estimates.max_iterations.max(doubled_limit)
        } else {
            estimates.max_iterations.or(doubled_limit)
        };
        FitOptions { iterations, ..estimates.to_options() }
    }

    fn format_outcome(&self, _model: &Model, estimates: &Estimates) -> String {
        let starts_clause =
            if estimates.starts > 1 { format_starts(estimates) } else { String::new() };
        let convergence = describe_convergence(estimates);
        format!("{starts_clause}{convergence}; log evidence {:.2}", estimates.log_evidence())
    }

    fn describe_estimation(&self, model: &Model, estimates: &Estimates) -> String {
        let starts_clause = if estimates.starts > 1 {
            format!(" from the best of {} starts (seed {})", estimates.starts, estimates.seed)
        } else {
            String::new()
        };
        let convergence = describe_convergence(estimates);
        let mut description = format!(
            "{} The group distribution was estimated by \
             expectation–maximisation with a Laplace approximation to each subject's marginal \
             likelihood (Huys et al., 2011), which {convergence}{starts_clause}. Standard errors include \
             the uncertainty of the subjects' estimates and the estimated bias of that \
             approximation, and p-values are from Student's t distribution.",
            describe_random_effects(model)
        );
        if model.has_centred_covariates() {
            description = format!("{description} {CENTRING_SENTENCE}");
        }
        description
    }
}

/// Returns the unconstrained rates of each start: the middle of their ranges, and then random ones.
fn sample_initial_rates(problem: &EstimationProblem) -> Vec<Vec<f64>> {
    let rate_count = problem.model.learner_parameter_count();
    let random_count = if rate_count == 0 { 0 } else { problem.options.starts.unwrap_or(1) - 1 };
    let mut start_points = vec![vec![0.0; rate_count]];
    for point in sample_latin_hypercube(rate_count, random_count, problem.seed) {
        start_points.push(point.iter().map(|coordinate| coordinate / 2.0).collect());
    }
    start_points
}

/// Returns the result that fits the most subjects, and among those has the highest marginal
/// likelihood without the subjects at `held_out_indices`.
fn select_best_result(
    mut start_results: Vec<Estimates>,
    held_out_indices: &[usize],
) -> Result<Estimates> {
    let compute_rank = |result: &Estimates| {
        let held_out_log_evidence: f64 =
            held_out_indices.iter().filter_map(|&index| result.subjects[index].log_evidence).sum();
        (result.count_fitted_subjects(), result.log_evidence() - held_out_log_evidence)
    };
    start_results.sort_by(|left, right| {
        compute_rank(right).partial_cmp(&compute_rank(left)).unwrap_or(Ordering::Equal)
    });
    let Some(worst_log_evidence) = start_results.last().map(Estimates::log_evidence) else {
        return Err(Error::data(
            "too few subjects have a finite likelihood for a hierarchical fit",
        )
        .with_hint("the terms may fit the responses exactly, or a learner may diverge"));
    };
    let mut best_estimates = start_results.swap_remove(0);
    let log_evidence_range = best_estimates.log_evidence() - worst_log_evidence;
    if log_evidence_range > LOG_EVIDENCE_TOLERANCE {
        best_estimates.warnings.push(format!(
            "Starts disagree: their log marginal likelihoods lie up to {log_evidence_range:.1} below the best, \
             which was kept."
        ));
    }
    Ok(best_estimates)
}

fn describe_convergence(estimates: &Estimates) -> String {
    let outcome = if estimates.converged { "converged" } else { "did not converge" };
    format!("{outcome} in {}", format_count(estimates.iterations, "iteration"))
}
