//! The warnings about a sampler's draws.

use srkit_core::message::{format_count, format_float, format_integer, join_with_and, quote_text};

use super::diagnostics::{Diagnostics, MAX_RHAT, MIN_ESS, SeparatedModes};
use crate::estimate::results::SamplerSummary;
use crate::parameter::Scale;
use crate::posterior::{Hierarchy, MarginalLikelihood};

/// With fewer subjects than this, the SDs between them depend mostly on their priors.
const MIN_SUBJECT_COUNT: usize = 5;

/// With fewer effective samples, a log marginal likelihood has an error of over 0.2.
const MIN_IMPORTANCE_ESS: f64 = 25.0;

/// Returns the warnings that the draws may not represent the posterior, most serious first.
pub(super) fn warn_of_sampling(
    hierarchy: &Hierarchy,
    diagnostics: &Diagnostics,
    summary: &SamplerSummary,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(modes) = diagnostics.find_separated_modes() {
        warnings.push(warn_of_modes(hierarchy, modes));
    } else if !diagnostics.has_converged() {
        warnings.push(warn_of_nonconvergence(hierarchy, diagnostics, summary));
    }
    if summary.divergence_count > 0 {
        warnings.push(format!(
            "{} of {} diverged, so the draws may miss part of the posterior. Free fewer rates, or \
             give narrower priors with `--prior`.",
            format_integer(summary.divergence_count),
            format_count(summary.chain_count * summary.transition_count, "transition")
        ));
    }
    warnings
}

pub(super) fn warn_of_marginal_likelihoods(results: &[MarginalLikelihood]) -> Option<String> {
    let count = results.iter().filter(|result| result.ess < MIN_IMPORTANCE_ESS).count();
    (count > 0).then(|| {
        format!(
            "The log evidence is imprecise, and probably too low, for {}: importance sampling had \
             fewer than {MIN_IMPORTANCE_ESS} effective samples. That affects compare, but not the estimates.",
            format_count(count, "subject")
        )
    })
}

pub(super) fn warn_of_small_group(subject_count: usize) -> Option<String> {
    (subject_count < MIN_SUBJECT_COUNT).then(|| {
        format!(
            "With {}, the SDs between subjects, and so the intervals of the group means, depend \
             strongly on their priors.",
            format_count(subject_count, "subject")
        )
    })
}

/// Returns the description of the trace at `trace_index`, and the scale on which to report it.
fn describe_trace(hierarchy: &Hierarchy, trace_index: usize) -> (String, Scale) {
    let block_length = hierarchy.term_count() + 1;
    let parameter = &hierarchy.model().parameters()[trace_index / block_length];
    let name = quote_text(&parameter.name);
    match (trace_index % block_length, hierarchy.covariates.names.get(trace_index % block_length)) {
        (0, _) => (format!("the mean of {name}"), parameter.scale),
        (_, Some(covariate)) => {
            (format!("the slope of {name} on {}", quote_text(covariate)), Scale::Weight)
        }
        (_, None) => (format!("the SD of {name}"), Scale::Weight),
    }
}

fn warn_of_modes(
    hierarchy: &Hierarchy,
    SeparatedModes { trace_index, modes }: SeparatedModes,
) -> String {
    let (description, scale) = describe_trace(hierarchy, trace_index);
    let [lower_mode, upper_mode] = modes.map(|(chain_indices, median)| {
        let numbers: Vec<String> =
            chain_indices.iter().map(|index| (index + 1).to_string()).collect();
        let noun = if numbers.len() == 1 { "chain" } else { "chains" };
        format!("{} in {noun} {}", format_float(scale.constrain(median)), join_with_and(&numbers))
    });
    format!(
        "The chains are in different modes, so the fit did not converge: {description} is about \
         {lower_mode}, but {upper_mode}. The estimates mix the modes arbitrarily. Exclude one with \
         `--prior`, or fix a rate, and compare the fits."
    )
}

fn warn_of_nonconvergence(
    hierarchy: &Hierarchy,
    diagnostics: &Diagnostics,
    summary: &SamplerSummary,
) -> String {
    let ((rhat_index, rhat), (ess_index, ess)) =
        (diagnostics.find_max_rhat(), diagnostics.find_min_ess());
    let mut clauses = Vec::new();
    if rhat >= MAX_RHAT {
        let (description, _) = describe_trace(hierarchy, rhat_index);
        clauses
            .push(format!("R-hat is {rhat:.3} for {description}, and should be below {MAX_RHAT}"));
    }
    if ess < MIN_ESS {
        let (description, _) = describe_trace(hierarchy, ess_index);
        clauses.push(format!(
            "the effective sample size is {} for {description}, and should be {MIN_ESS}",
            ess.floor()
        ));
    }
    format!(
        "The chains did not converge in {} each: {}. Allow more `--draws` or `--warmup`, or free fewer rates.",
        format_count(summary.transition_count, "draw"),
        clauses.join("; ")
    )
}
