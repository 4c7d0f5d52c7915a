//! The full posterior of a hierarchical model, by the No-U-Turn Sampler.

mod adapter;
mod chain;
mod description;
mod diagnostics;
mod metric;
mod sampling;
mod starts;
mod summary;
mod warnings;

use std::sync::Arc;

use diagnostics::Diagnostics;
use sampling::Sampler;
use srkit_core::random::{create_rng, sample_normal};
use srkit_core::{Error, Result, TaskContext};

use super::criterion::Criterion;
use super::description::warn_of_low_reliability;
use super::estimator::{EstimationMode, EstimationProblem, Estimator};
use super::options::FitOptions;
use super::results::{Estimates, SamplerSummary, Status, SubjectFit};
use crate::model::Model;
use crate::posterior::{
    GroupValues, Hierarchy, Hyperpriors, PosteriorDraws, compute_log_marginal_likelihoods,
};

/// The draws of each chain under `--prior-only`, unless `--draws` is given.
const PRIOR_DRAW_COUNT: usize = 250;
/// The warm-up and the draws of the one short chain of a recovery's replicate.
const REPLICATE_WARMUP_COUNT: usize = 200;
const REPLICATE_DRAW_COUNT: usize = 300;
/// A short chain has converged if every split R-hat is below this.
const MAX_REPLICATE_RHAT: f64 = 1.2;

/// The estimator of `--method bayes`.
pub(super) struct Nuts;

impl Estimator for Nuts {
    fn estimate_parameters(
        &self,
        problem: &EstimationProblem,
        estimates: &mut Estimates,
        context: &TaskContext,
    ) -> Result<()> {
        let hierarchy = &Hierarchy::new(
            problem.model,
            problem.subject_indices,
            problem.held_out_indices,
            context,
        )?;
        let hyperpriors = &Hyperpriors::new(hierarchy, &problem.options.parse_priors()?, context)?;
        let sampler = Sampler { problem, hierarchy, hyperpriors, context };
        let (draws, summary) = if problem.options.prior_only {
            sample_prior(&sampler)?
        } else {
            sampler.run_chains()?
        };
        let diagnostics = Diagnostics::new(draws.draws.iter(), draws.chain_count, context)?;
        let groups: Vec<_> = draws.draws.iter().map(|draw| hierarchy.restore_group(draw)).collect();
        summary::write_group_table(
            hierarchy,
            &diagnostics,
            &GroupValues::compute_mean(&groups),
            estimates,
        );
        write_subject_fits(&sampler, &draws, &groups, estimates)?;
        estimates.converged = match problem.purpose {
            _ if summary.is_prior_only => true,
            EstimationMode::Replicate => diagnostics.find_max_rhat().1 < MAX_REPLICATE_RHAT,
            EstimationMode::Inference | EstimationMode::Prediction => diagnostics.has_converged(),
        };
        if problem.purpose == EstimationMode::Inference && !summary.is_prior_only {
            let critical_warnings = warnings::warn_of_sampling(hierarchy, &diagnostics, &summary);
            estimates.critical_warning_count = critical_warnings.len();
            estimates.warnings.splice(..0, critical_warnings);
            estimates.warnings.extend(warnings::warn_of_small_group(hierarchy.members.len()));
            let reliabilities = summary::compute_reliabilities(hierarchy, &draws);
            estimates.warnings.extend(warn_of_low_reliability(problem.model, &reliabilities));
        }
        estimates.priors = hyperpriors.list_priors(hierarchy);
        (estimates.sampler, estimates.draws) = (Some(summary), Some(Arc::new(draws)));
        Ok(())
    }

    fn has_group_distribution(&self) -> bool {
        true
    }

    fn estimate_evaluation_count(&self) -> f64 {
        50_000.0
    }

    fn criterion(&self) -> Criterion {
        Criterion::IntegratedBic
    }

    /// Counts each parameter's mean, slopes and SD.
    fn count_shared_parameters(&self, model: &Model, estimates: &Estimates) -> usize {
        estimates.group.len() + model.parameters().len()
    }

    fn accepts_option(&self, name: &str) -> bool {
        ["prior", "chains", "draws", "warmup", "prior-only"].contains(&name)
    }

    fn build_refit_options(&self, estimates: &Estimates) -> FitOptions {
        let sampler = estimates.sampler.as_ref();
        FitOptions {
            starts: None,
            chains: sampler.map(|sampler| sampler.chain_count),
            warmup: sampler.map(|sampler| sampler.warmup_count),
            draws: sampler
                .map(|sampler| sampler.transition_count)
                .filter(|&count| count > FitOptions::MAX_DRAWS),
            ..estimates.to_options()
        }
    }

    fn build_replicate_options(&self, inherited_options: FitOptions) -> FitOptions {
        let (warmup, draws) = (Some(REPLICATE_WARMUP_COUNT), Some(REPLICATE_DRAW_COUNT));
        FitOptions { chains: Some(1), warmup, draws, ..inherited_options }
    }

    fn format_outcome(&self, _model: &Model, estimates: &Estimates) -> String {
        description::format_outcome(estimates)
    }

    fn describe_estimation(&self, model: &Model, estimates: &Estimates) -> String {
        description::describe_estimation(model, estimates)
    }
}

/// Samples independent draws of the group distribution, and of each subject, from the priors.
fn sample_prior(sampler: &Sampler) -> Result<(PosteriorDraws, SamplerSummary)> {
    let Sampler { problem, hierarchy, hyperpriors, context } = *sampler;
    let mut summary = SamplerSummary::new(problem.options);
    (summary.warmup_count, summary.transition_count) =
        (0, problem.options.draws.unwrap_or(PRIOR_DRAW_COUNT));
    sampler.check_memory(summary.transition_count)?;
    let draws = context.try_map(0..summary.chain_count * summary.transition_count, |index| {
        context.check_cancelled()?;
        let mut rng = create_rng(problem.seed, index as u64);
        let group = hyperpriors.sample_group(&mut rng);
        let residual_count = hierarchy.members.len() * hierarchy.parameter_count();
        let residuals: Vec<f64> = (0..residual_count).map(|_| sample_normal(&mut rng)).collect();
        Ok(hierarchy.build_draw(&group, &residuals))
    })?;
    let draws = PosteriorDraws { chain_count: summary.chain_count, draws };
    let coefficient_count = hierarchy.term_count() * hierarchy.parameter_count();
    draws.check_model(problem.model, coefficient_count, problem.subject_indices).map_err(|_| {
        Error::usage("`--prior` is so wide that its draws overflow")
            .with_hint("give narrower priors")
    })?;
    Ok((draws, summary))
}

/// Writes each subject's result. The marginal likelihood is under the posterior mean of the
/// `groups`, or for a held-out subject is averaged over them.
fn write_subject_fits(
    sampler: &Sampler,
    draws: &PosteriorDraws,
    groups: &[GroupValues],
    estimates: &mut Estimates,
) -> Result<()> {
    let Sampler {
        problem: &EstimationProblem { model, seed, options, .. },
        hierarchy,
        context,
        ..
    } = *sampler;
    let subject_indices = hierarchy.members.iter().map(|member| member.subject_index);
    let fits = context.try_map(subject_indices.clone(), |index| {
        summary::summarize_subject(model, draws, index, context)
    })?;
    for (index, fit) in subject_indices.zip(fits) {
        estimates.subjects[index] = fit;
    }
    if options.prior_only {
        return Ok(());
    }
    for member in &hierarchy.held_out_members {
        estimates.subjects[member.subject_index] = SubjectFit::without_estimates(Status::Ok);
    }
    let mean_group = [GroupValues::compute_mean(groups)];
    for (members, groups) in
        [(&hierarchy.members, &mean_group[..]), (&hierarchy.held_out_members, groups)]
    {
        let results = compute_log_marginal_likelihoods(hierarchy, members, groups, seed, context)?;
        estimates.warnings.extend(warnings::warn_of_marginal_likelihoods(&results));
        for (member, result) in members.iter().zip(results) {
            estimates.subjects[member.subject_index].log_evidence = Some(result.log_value);
        }
    }
    Ok(())
}
