//! The steps of estimation that all methods share: validation, and the selection of subjects.

use srkit_core::message::format_count;
use srkit_core::random::resolve_seed;
use srkit_core::{Error, Result, TaskContext};

use super::estimator::{EstimationMode, EstimationProblem};
use super::options::FitOptions;
use super::results::{Estimates, Status, SubjectFit};
use crate::model::{Likelihood, Model, SubjectData};

/// Estimates the parameters of `model`.
///
/// # Errors
///
/// An option does not apply, a covariate is invalid, no subject can be fitted, or the task is
/// cancelled.
pub(crate) fn estimate_parameters(
    model: &Model,
    options: &FitOptions,
    context: &TaskContext,
) -> Result<Estimates> {
    run_estimator(model, options, EstimationMode::Inference, &[], context)
}

/// Estimates the parameters of a recovery's `model`.
///
/// # Errors
///
/// The errors of [`estimate_parameters`].
pub(crate) fn estimate_replicate(
    model: &Model,
    options: &FitOptions,
    context: &TaskContext,
) -> Result<Estimates> {
    run_estimator(model, options, EstimationMode::Replicate, &[], context)
}

/// Estimates one fold of a cross-validation. The subjects at `held_out_indices` are excluded from
/// the estimation of the group distribution.
///
/// # Errors
///
/// The errors of [`estimate_parameters`].
pub(crate) fn estimate_fold(
    model: &Model,
    options: &FitOptions,
    held_out_indices: &[usize],
    context: &TaskContext,
) -> Result<Estimates> {
    run_estimator(model, options, EstimationMode::Prediction, held_out_indices, context)
}

fn run_estimator(
    model: &Model,
    options: &FitOptions,
    purpose: EstimationMode,
    held_out_indices: &[usize],
    context: &TaskContext,
) -> Result<Estimates> {
    let method = options.resolve_method(model)?;
    let exclusions: Vec<Option<Status>> =
        model.subjects.iter().map(|subject| find_exclusion_status(model, subject)).collect();
    let subject_indices: Vec<usize> =
        (0..exclusions.len()).filter(|&index| exclusions[index].is_none()).collect();
    if subject_indices.is_empty() {
        return Err(Error::data("no subject's scored responses vary, so there is nothing to fit"));
    }
    if method.has_group_distribution() && subject_indices.len() < 2 {
        let usable_count = format_count(subject_indices.len(), "usable one");
        let message = format!("a hierarchical fit needs several subjects, and has {usable_count}");
        return Err(
            Error::data(message).with_hint("name them with `--subject`, or use `--method` ml")
        );
    }
    // Invalid covariates are rejected before the estimator runs.
    model.build_covariates(&subject_indices)?;

    let problem = EstimationProblem {
        model,
        subject_indices: &subject_indices,
        held_out_indices,
        purpose,
        options,
        seed: resolve_seed(options.seed)?,
    };
    let statuses = exclusions.iter().map(|exclusion| exclusion.unwrap_or(Status::Failed));
    let mut estimates = Estimates::new(method, problem.seed, statuses);
    estimates.max_iterations = options.iterations;
    estimates.prior.clone_from(&options.prior);
    if model.parameters().is_empty() {
        options.check_prior_targets(std::iter::once(model))?;
        evaluate_constant_model(&problem, &mut estimates, context)?;
    } else {
        method.estimator().estimate_parameters(&problem, &mut estimates, context)?;
    }
    if estimates.count_fitted_subjects() == 0 {
        return Err(Error::data("no subject's likelihood has a finite maximum").with_hint(
            "each needs more scored rows than parameters, and responses that the terms do not fit \
             exactly",
        ));
    }
    Ok(estimates)
}

/// Evaluates a model with no parameters.
fn evaluate_constant_model(
    problem: &EstimationProblem,
    estimates: &mut Estimates,
    context: &TaskContext,
) -> Result<()> {
    for &subject_index in problem.subject_indices {
        let subject = &problem.model.subjects[subject_index];
        let nll =
            Likelihood::new(problem.model, subject, context.simd_level()).evaluate(&[], None)?;
        estimates.subjects[subject_index] = SubjectFit {
            nll: Some(nll),
            log_evidence: estimates.method.has_group_distribution().then_some(-nll),
            ..SubjectFit::without_estimates(Status::Ok)
        };
    }
    estimates.converged = true;
    Ok(())
}

/// Returns the reason why no method can fit `subject`, if there is one.
fn find_exclusion_status(model: &Model, subject: &SubjectData) -> Option<Status> {
    if subject.scored_trials.is_empty() {
        Some(Status::NoRows)
    } else if subject.has_constant_response(model.family()) {
        Some(Status::Constant)
    } else {
        None
    }
}
