//! Leave-one-subject-out cross-validation of Bayesian fits.

use srkit_core::message::format_count;
use srkit_core::{Result, Runner};

use crate::fit::Fit;
use crate::posterior::LeaveOneOut;

/// Above this Pareto k, importance sampling is unreliable.
const MAX_PARETO_K: f64 = 0.7;

/// Whether all `fits` have draws. If only some do, it adds the reason to `notes`.
pub(super) fn check_draws(fits: &[(String, &Fit)], notes: &mut Vec<String>) -> bool {
    let Some((name, _)) = fits.iter().find(|(_, fit)| fit.estimates().draws.is_none()) else {
        return true;
    };
    if fits.iter().any(|(_, fit)| fit.estimates().sampler.is_some()) {
        notes.push(format!("there is no elpd, because {name} has no draws"));
    }
    false
}

/// Predicts each of the fitted subjects, in the order of `subject_indices`, from the others.
pub(super) fn predict_subjects(
    fit: &Fit,
    subject_indices: &[usize],
    runner: &Runner,
) -> Result<Vec<LeaveOneOut>> {
    let log_likelihoods = fit.compute_pointwise_log_likelihoods(runner)?;
    let fitted_indices = fit.estimates().list_fitted_indices();
    let predict_subject = |index| {
        LeaveOneOut::new(&log_likelihoods[fitted_indices.partition_point(|other| other < index)])
    };
    Ok(subject_indices.iter().map(predict_subject).collect())
}

/// Returns a clause that counts the unreliable `results` of the fit called `name`, if any is.
pub(super) fn explain_heavy_tails(name: &str, results: &[LeaveOneOut]) -> Option<String> {
    let count = results.iter().filter(|result| result.pareto_k > MAX_PARETO_K).count();
    (count > 0).then(|| {
        format!(
            "Pareto k exceeds {MAX_PARETO_K} for {} in {name} (see `--by-subject`), so check its elpd with `--folds`",
            format_count(count, "subject")
        )
    })
}
