//! Phrases that the estimators' descriptions and warnings share.

use srkit_core::message::{format_count, format_quoted_list, join_with_and};

use super::results::Estimates;
use crate::model::Model;
use crate::parameter::{Prior, Scale};

/// Describes the unconstrained scale of each kind of parameter of `model`.
pub(super) fn describe_scales(model: &Model) -> String {
    let has_discount =
        model.parameters().iter().any(|parameter| parameter.scale == Scale::Discount);
    let range = if has_discount { " (the discount factor from 0 to 0.99)" } else { "" };
    format!("rates, shifts and lapses on a probit scale{range}, and the dispersion on a log scale")
}

/// Formats the number of starts and their seed, as a prefix of the summary line's outcome.
pub(super) fn format_starts(estimates: &Estimates) -> String {
    format!("{}, with seed {}; ", format_count(estimates.starts, "start"), estimates.seed)
}

/// Applies to a hierarchical fit that centres a regressor.
pub(super) const CENTRING_SENTENCE: &str = "Random effects were independent with numeric regressors \
     centred on their grand means, and weights are reported for the uncentred regressors.";

/// Returns the sentence about the group distribution of `model`.
pub(super) fn describe_random_effects(model: &Model) -> String {
    let covariates = model.spec().options.group.join(", ");
    let mean_structure = if covariates.is_empty() {
        String::new()
    } else {
        format!(", with a mean that was linear in {covariates} (centred)")
    };
    let scales = describe_scales(model);
    format!(
        "Each parameter was a normally distributed random effect across subjects{mean_structure}, \
         with {scales}."
    )
}

/// Returns the participle that says how separate estimates of the subjects of `model` were combined.
pub(super) fn describe_aggregation(model: &Model) -> String {
    let covariates = model.spec().options.group.join(", ");
    if covariates.is_empty() {
        "averaged".into()
    } else {
        format!("regressed on {covariates} (centred)")
    }
}

/// Lists the priors that `--prior` gave, if any.
pub(super) fn describe_specified_priors(estimates: &Estimates) -> Option<String> {
    let priors = Prior::parse_list(estimates.prior.as_ref()?).ok()?;
    let clauses: Vec<String> =
        priors.iter().map(|prior| format!("{} for {}", prior.density, prior.target)).collect();
    (!clauses.is_empty()).then(|| join_with_and(&clauses))
}

/// Returns a warning that names the parameters whose `reliabilities` are too low for estimates of
/// individual subjects.
pub(super) fn warn_of_low_reliability(model: &Model, reliabilities: &[f64]) -> Option<String> {
    let names = list_parameter_names(model, |index| reliabilities[index] < MIN_RELIABILITY)?;
    Some(format!(
        "Not identified for individuals: {names}. A subject's posterior is about as wide as the \
         group distribution, so the estimates shrink almost to the group mean. Do not correlate \
         them with other measures; test a covariate with `--group`."
    ))
}

/// Formats the names of the parameters whose index satisfies `predicate`, if there are any.
pub(super) fn list_parameter_names(
    model: &Model,
    predicate: impl Fn(usize) -> bool,
) -> Option<String> {
    let indices = (0..model.parameters().len()).filter(|&index| predicate(index));
    let names: Vec<_> = indices.map(|index| &model.parameters()[index].name).collect();
    (!names.is_empty()).then(|| format_quoted_list(&names))
}

/// Below this reliability, a subject's posterior SD exceeds 0.9 of the group's SD.
const MIN_RELIABILITY: f64 = 0.19;
