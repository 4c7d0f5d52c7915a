//! The text that describes a posterior: the end of the summary line, and the methods paragraph.

use srkit_core::message::{format_count, format_integer};

use crate::estimate::coefficient::Coefficient;
use crate::estimate::description::{
    CENTRING_SENTENCE, describe_random_effects, describe_specified_priors,
};
use crate::estimate::results::{Estimates, SamplerSummary};
use crate::model::Model;

pub(super) fn format_outcome(estimates: &Estimates) -> String {
    let log_evidence = format!("log evidence {:.2}", estimates.log_evidence());
    let Some(sampler) = &estimates.sampler else { return log_evidence };
    let (seed, draws) = (estimates.seed, format_count(sampler.transition_count, "draw"));
    if sampler.is_prior_only {
        let draws = format_count(sampler.chain_count * sampler.transition_count, "draw");
        return format!("{draws} from the prior alone, with seed {seed}");
    }
    let mut outcome =
        String::from(if estimates.converged { "converged" } else { "did not converge" });
    if sampler.divergence_count > 0 {
        outcome += &format!(", with {},", format_count(sampler.divergence_count, "divergence"));
    }
    format!(
        "{outcome} in {} of {draws} with seed {seed}; {log_evidence}",
        format_count(sampler.chain_count, "chain")
    )
}

pub(super) fn describe_estimation(model: &Model, estimates: &Estimates) -> String {
    let Some(sampler) = &estimates.sampler else {
        return "The model had no free parameter.".into();
    };
    let mut sentences = vec![describe_random_effects(model), describe_priors(model, estimates)];
    if model.has_centred_covariates() {
        sentences.push(CENTRING_SENTENCE.into());
        sentences.push("The priors applied to the weights of the centred regressors.".into());
    }
    if sampler.is_prior_only {
        sentences.push("The draws are from these priors alone, and not from a posterior.".into());
        return sentences.join(" ");
    }
    sentences.push(describe_sampler(sampler, estimates));
    sentences.push(
        "We report posterior means and central 95% credible intervals, and p is twice the smaller \
         posterior tail probability about 0."
            .into(),
    );
    sentences.join(" ")
}

fn describe_priors(model: &Model, estimates: &Estimates) -> String {
    let slope_clause = if model.spec().options.group.is_empty() {
        ""
    } else {
        ", its slope per SD of a covariate normal(0, u/2),"
    };
    let (response_sd, dispersion_clause) = if model.family().is_discrete() {
        ("2.5 on the logit scale", "")
    } else {
        (
            "the SD of the response on its link scale",
            " A log dispersion was centred on the value that gives a residual SD of s, with u the change \
             that multiplies that by e.",
        )
    };
    let mut description = format!(
        "Default priors were scaled by a unit u for each parameter: its group mean was normal with \
         SD u{slope_clause} and its SD between subjects half-normal(u). A rate was centred on 0 \
         with u = 1. A weight was centred on 0 with u = s divided by the SD of its regressor, \
         where s is {response_sd}, and any intercept on the mean response with u of at least \
         2.5s (without an intercept, root mean squares replace SDs).{dispersion_clause}"
    );
    if let Some(priors) = describe_specified_priors(estimates) {
        description += &format!(
            " These priors replaced the defaults: {priors}. A normal or t prior of a mean was on \
             its unconstrained scale, and any other on its natural scale."
        );
    }
    description
}

fn describe_sampler(sampler: &SamplerSummary, estimates: &Estimates) -> String {
    let rows = || estimates.group.iter().chain(&estimates.group_sds);
    let get_rhat = |row: &Coefficient| row.rhat.unwrap_or(f64::INFINITY);
    let max_rhat = rows().map(get_rhat).fold(0.0, f64::max);
    let min_ess = rows().filter_map(|row| row.ess).fold(f64::INFINITY, f64::min);
    let thinning_clause = match sampler.thinning_interval {
        1 => String::new(),
        interval => format!(", of which one in {interval} was kept"),
    };
    let convergence_clause = if estimates.converged { "" } else { "The chains did not converge. " };
    format!(
        "We sampled the posterior with the No-U-Turn Sampler (Hoffman and Gelman, 2014) of nuts-rs, \
         in {} of {} warm-up and {} sampling iterations{thinning_clause} (seed {}). \
         {convergence_clause}Over the group parameters, the largest rank-normalised R-hat (Vehtari \
         et al., 2021) was {max_rhat:.3} and the smallest bulk effective sample size was {}, with {}.",
        format_count(sampler.chain_count, "chain"),
        format_integer(sampler.warmup_count),
        format_integer(sampler.transition_count),
        estimates.seed,
        format_integer(min_ess as usize),
        format_count(sampler.divergence_count, "divergent transition"),
    )
}
