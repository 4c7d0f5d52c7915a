//! The errors and warnings of a recovery that precede any simulation.

use srkit_core::message::{format_count, format_quoted_list, quote_text};
use srkit_core::{Error, Result};

use super::candidate::{CandidateModel, DesignEntry};
use crate::compare::check_same_rows;
use crate::data::format_subject_name;
use crate::estimate::{Estimates, Method, Status};
use crate::model::{Model, SubjectData, Values};
use crate::parameter::Parameter;
use crate::population::SimulationParameters;
use crate::revision::Revision;

/// Returns a warning if `model` is simulated and refitted under an earlier [`Revision`].
pub(super) fn warn_of_revision(name: &str, model: &Model) -> Option<String> {
    (model.revision() == Revision::V1).then(|| {
        format!(
            "The fit or the recovery of {name} was saved in format 1, so every replicate uses that \
             format's model and estimator: covariates are not centred, and subjects share one \
             state set. To evaluate the current ones, fit again and recover into a new directory."
        )
    })
}

/// Returns a warning if some of several subjects have [`Status::Bound`]. Such a subject often has a
/// very large weight on a nearly constant term.
pub(super) fn warn_of_outlier_subjects(
    name: &str,
    model: &Model,
    estimates: &Estimates,
) -> Option<String> {
    let subject_names: Vec<String> = (model.subjects().zip(&estimates.subjects))
        .filter(|(_, fit)| fit.status == Status::Bound)
        .map(|(labels, _)| format_subject_name(labels))
        .collect();
    if subject_names.is_empty() || model.subjects.len() == 1 {
        return None;
    }
    Some(format!(
        "In {name}, the estimates of {} lie on a bound, and may be outliers. They are simulated \
         unchanged; a hierarchical fit gives more plausible generating values.",
        format_quoted_list(&subject_names)
    ))
}

/// Checks that `null_entry` has no more parameters than `full_entry`.
pub(super) fn check_null_size(full_entry: &DesignEntry, null_entry: &DesignEntry) -> Result<()> {
    let measure_size = |model: &Model| (model.parameters().len(), model.spec().options.group.len());
    if measure_size(null_entry.model()) > measure_size(full_entry.model()) {
        let message =
            format!("the null, {}, has more parameters than {}", null_entry.name, full_entry.name);
        return Err(Error::usage(message).with_hint("swap them"));
    }
    Ok(())
}

/// Returns a warning if `overrides` set the mean of a tested parameter but not its SD, because the
/// test also detects the variance that remains from the fit.
pub(super) fn warn_of_inherited_variance(
    full_entry: &DesignEntry,
    null_entry: &DesignEntry,
    overrides: &SimulationParameters,
) -> Result<Option<String>> {
    let Some(Values::Named(means)) = &overrides.parameters else { return Ok(None) };
    let covariates = full_entry.population().build_covariates(full_entry.model())?;
    for (index, Parameter { name, .. }) in full_entry.model().parameters().iter().enumerate() {
        let is_listed_in = |pairs: &[(String, f64)]| pairs.iter().any(|(key, _)| key == name);
        let is_tested =
            null_entry.model().parameters().iter().all(|parameter| parameter.name != *name);
        if !is_tested || !is_listed_in(means) || is_listed_in(&overrides.spread) {
            continue;
        }
        let standard_deviation = full_entry.population().compute_residual_sd(&covariates, index);
        if standard_deviation > 1e-9 {
            return Ok(Some(format!(
                "Subjects still differ in {} by the fit's standard deviation of \
                 {standard_deviation:.2}, which the test detects even at a mean of 0. State the \
                 `--spread` as well.",
                quote_text(name)
            )));
        }
    }
    Ok(None)
}

/// Checks that all `candidates` can be compared on the same simulated rows. `method` is the
/// estimator that was requested for the refits.
pub(super) fn check_candidates(
    candidates: &[CandidateModel],
    method: Option<Method>,
) -> Result<()> {
    let Some((first_candidate, other_candidates)) = candidates.split_first() else { return Ok(()) };
    for other_candidate in other_candidates {
        check_candidate_pair(first_candidate, other_candidate, method).map_err(|error| {
            let (first_name, other_name) =
                (quote_text(&first_candidate.name), quote_text(&other_candidate.name));
            error.with_location(format!("{first_name} and {other_name} cannot be compared"))
        })?;
    }
    Ok(())
}

fn check_candidate_pair(
    left: &CandidateModel,
    right: &CandidateModel,
    method: Option<Method>,
) -> Result<()> {
    if method.is_none()
        && let (Some(left_fit), Some(right_fit)) = (&left.estimates, &right.estimates)
        && left_fit.method.criterion() != right_fit.method.criterion()
    {
        return Err(Error::usage("only one is hierarchical; give one `--method` for both"));
    }
    let (left, right) = (&*left.model, &*right.model);
    check_same_rows([(left, None), (right, None)])?;
    let has_same_trials = |(left, right): (&SubjectData, &SubjectData)| {
        left.labels == right.labels
            && left.trials.rows.len() == right.trials.rows.len()
            && left.scored_trials == right.scored_trials
    };
    if left.subjects.len() == right.subjects.len()
        && left.subjects.iter().zip(&right.subjects).all(has_same_trials)
    {
        return Ok(());
    }
    let [left_rows, right_rows] =
        [left, right].map(|model| format_count(model.spec().table.row_count(), "row"));
    let message = format!(
        "their tables, of {left_rows} and {right_rows}, differ in the rows that are not scored"
    );
    Err(Error::data(message).with_hint("fit both to one table"))
}
