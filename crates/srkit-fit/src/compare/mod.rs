//! Comparing fits to the same rows.

mod comparability;
mod cross_validation;
mod leave_one_out;
mod options;
mod random_effects;
mod scores;
mod tables;

pub(crate) use comparability::check_same_rows;
pub use options::CompareOptions;
pub(crate) use scores::FitScores;
use srkit_core::message::{format_count, quote_text};
use srkit_core::table::Table;
use srkit_core::{Error, Result, Runner};
use tables::ScoredFit;

use crate::fit::Fit;

/// The result of [`compare_fits`].
#[derive(Clone, Debug)]
pub struct Comparison {
    /// One row for each fit, or for each subject of each fit.
    pub table: Table,
    /// Clauses that explain each infinite, missing or unreliable cross-validated value.
    pub notes: Vec<String>,
}

/// Compares named `fits` in a table, in the order given.
///
/// Hierarchical fits get `log_evidence` (the log marginal likelihood) and `ibic`, and others `nll`,
/// `aic` and `bic`. `difference` is the last of these criteria minus the lowest, and `se` is its
/// standard error over subjects. `frequency` is the estimated fraction of subjects who follow the
/// model, and `pxp` is the protected exceedance probability. With `folds`, `held_out` is the
/// cross-validated log-likelihood, followed by its difference from the best. It is −∞ for a model
/// that gives a held-out row zero likelihood. If all fits are Bayesian, `elpd` is the
/// leave-one-subject-out log predictive density, followed by its standard error, its difference
/// from the best with a standard error, and the worst Pareto k.
///
/// # Errors
///
/// There are fewer than two fits, they scored different responses, only some are hierarchical, or
/// the data do not allow the requested number of `folds`.
pub fn compare_fits(
    fits: &[(String, &Fit)],
    options: CompareOptions,
    runner: &Runner,
) -> Result<Comparison> {
    let [(first_name, first_fit), _, ..] = fits else {
        return Err(Error::usage("comparing takes at least two fits"));
    };
    for (name, fit) in fits {
        fit.estimates().check_uses_data().map_err(|error| error.with_location(name))?;
    }
    for (name, fit) in fits {
        check_comparable(first_fit, fit).map_err(|error| {
            let (first_name, name) = (quote_text(first_name), quote_text(name));
            error.with_location(format!("{first_name} and {name} cannot be compared"))
        })?;
    }
    let (mut scored_fits, mut notes) = (Vec::new(), Vec::new());
    let has_all_draws = leave_one_out::check_draws(fits, &mut notes);
    for (name, fit) in fits {
        let scores = FitScores::new(fit.model(), fit.estimates());
        let mut held_out = None;
        if let Some(fold_count) = options.folds {
            let log_likelihoods =
                cross_validation::cross_validate(fit, &scores.subject_indices, fold_count, runner)
                    .map_err(|error| error.with_location(name))?;
            notes.extend(explain_non_finite_values(name, &log_likelihoods));
            held_out = Some(log_likelihoods);
        }
        let mut leave_one_out = None;
        if has_all_draws {
            let results = leave_one_out::predict_subjects(fit, &scores.subject_indices, runner)?;
            notes.extend(leave_one_out::explain_heavy_tails(name, &results));
            leave_one_out = Some(results);
        }
        scored_fits.push(ScoredFit { name, scores, held_out, leave_one_out });
    }
    let criterion = first_fit.estimates().method.criterion();
    let table = if options.by_subject {
        tables::build_subject_table(
            &scored_fits,
            criterion,
            &first_fit.model().build_subject_table()?,
        )?
    } else {
        tables::build_fit_table(&scored_fits, criterion)?
    };
    Ok(Comparison { table, notes })
}

fn check_comparable(left: &Fit, right: &Fit) -> Result<()> {
    if left.estimates().method.criterion() != right.estimates().method.criterion() {
        return Err(Error::usage("only one is hierarchical; fit both by the same `--method`"));
    }
    check_same_rows([left, right].map(|fit| (&**fit.model(), Some(fit.estimates()))))
}

/// Returns a clause for the infinite, and one for the missing, held-out `log_likelihoods` of the
/// fit called `name`.
fn explain_non_finite_values(name: &str, log_likelihoods: &[f64]) -> Vec<String> {
    let mut notes = Vec::new();
    let infinite_count = log_likelihoods.iter().filter(|value| value.is_infinite()).count();
    if infinite_count > 0 {
        let subject_count_text = format_count(infinite_count, "subject");
        notes
            .push(format!("{name} gives zero likelihood to held-out rows of {subject_count_text}"));
    }
    let missing_count = log_likelihoods.iter().filter(|value| value.is_nan()).count();
    if missing_count > 0 {
        let subject_count_text = format_count(missing_count, "subject");
        notes.push(format!(
            "held_out omits {subject_count_text} with too little data in a fold to refit {name}"
        ));
    }
    notes
}
