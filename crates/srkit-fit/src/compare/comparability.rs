//! The check that two models have likelihoods of the same data.

use std::collections::BTreeMap;

use srkit_core::message::{format_count, quote_text};
use srkit_core::{Error, Result};

use crate::data::format_subject_name;
use crate::estimate::Estimates;
use crate::model::Model;

const RELATIVE_TOLERANCE: f64 = 1e-12;

/// Checks that two `models` score the same responses. For a model with estimates, only the fitted
/// subjects count.
///
/// # Errors
///
/// Only one model has a discrete response, or a subject's scored responses differ.
pub(crate) fn check_same_rows(models: [(&Model, Option<&Estimates>); 2]) -> Result<()> {
    let [(left_model, _), (right_model, _)] = models;
    if left_model.family().is_discrete() != right_model.family().is_discrete() {
        return Err(Error::data("one gives probabilities, and the other densities"));
    }
    if left_model.responses.is_logarithm != right_model.responses.is_logarithm {
        return Err(Error::data("only one is a likelihood of the response's logarithm")
            .with_hint("in place of log(), use `--family` lognormal"));
    }
    let responses = models.map(|(model, estimates)| collect_responses(model, estimates));
    for name in responses.iter().flat_map(BTreeMap::keys) {
        let [left, right] =
            responses.each_ref().map(|responses| responses.get(name).copied().unwrap_or_default());
        let is_close =
            |(left, right): (&f64, &f64)| (left - right).abs() <= RELATIVE_TOLERANCE * left.abs();
        if left.len() == right.len() && left.iter().zip(right).all(is_close) {
            continue;
        }
        let subject_clause = if name.is_empty() {
            String::new()
        } else {
            format!(" for the subject {}", quote_text(name))
        };
        let difference = if left.len() == right.len() {
            "the responses differ".into()
        } else {
            format!("{} and {}", format_count(left.len(), "row"), right.len())
        };
        let error = Error::data(format!(
            "they were fitted to different rows: {difference}{subject_clause}"
        ));
        let omits_first_rows = |model: &Model| model.row_counts().sequence_start > 0;
        if left.len() != right.len()
            && omits_first_rows(left_model) != omits_first_rows(right_model)
        {
            return Err(error.with_hint(
                "only one leaves out first rows, so fit the other to its table of trials, with \
                 `--score` scored",
            ));
        }
        return Err(error);
    }
    Ok(())
}

/// Returns the scored responses by subject name, without the subjects that `estimates` did not fit.
fn collect_responses<'a>(
    model: &'a Model,
    estimates: Option<&Estimates>,
) -> BTreeMap<String, &'a [f64]> {
    let mut responses = BTreeMap::new();
    for (index, subject) in model.subjects.iter().enumerate() {
        if estimates.is_none_or(|estimates| estimates.subjects[index].nll.is_some()) {
            responses.insert(
                format_subject_name(&subject.labels),
                &subject.observed_responses.responses[..],
            );
        }
    }
    responses
}
