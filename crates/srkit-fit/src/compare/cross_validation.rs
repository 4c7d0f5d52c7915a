//! K-fold cross-validation of a fit.

use srkit_core::message::format_count;
use srkit_core::random::{create_rng, sample_permutation};
use srkit_core::{Error, Result, Runner, TaskContext};

use crate::estimate::{Status, estimate_fold};
use crate::fit::Fit;
use crate::model::Likelihood;

/// Returns the held-out log-likelihood of each subject in `subject_indices`. It is −∞ if a held-out
/// row has zero likelihood, and NaN if some fold leaves too little data to fit the subject.
///
/// A fit with a group distribution holds out whole subjects, and predicts them from the
/// distribution of the others. Any other fit holds out some rows of each subject.
pub(super) fn cross_validate(
    fit: &Fit,
    subject_indices: &[usize],
    fold_count: usize,
    runner: &Runner,
) -> Result<Vec<f64>> {
    let model = fit.model();
    let holds_out_subjects = fit.estimates().method.has_group_distribution();
    let (max_fold_count, unit) = if holds_out_subjects {
        (subject_indices.len(), "subject")
    } else {
        let row_counts =
            subject_indices.iter().map(|&index| model.subjects[index].scored_trials.len());
        (row_counts.max().unwrap_or(0), "scored row")
    };
    if !(2..=max_fold_count).contains(&fold_count) {
        return Err(Error::usage(format!(
            "with {}, `--folds` must be from 2 to that, not {fold_count}",
            format_count(max_fold_count, unit)
        )));
    }
    let mut sorted_indices = subject_indices.to_vec();
    sorted_indices.sort_unstable();
    let mut totals = vec![0.0; model.subjects.len()];
    runner.run("Cross-validating", f64::INFINITY, |context| {
        context.add_total_work(fold_count);
        for index in 0..fold_count {
            let (fold, fold_context) = (Fold { index, fold_count }, context.create_child());
            if holds_out_subjects {
                evaluate_held_out_subjects(fit, &sorted_indices, fold, &mut totals, &fold_context)?;
            } else {
                evaluate_held_out_rows(fit, &sorted_indices, fold, &mut totals, &fold_context)?;
            }
            context.add_progress(1)?;
        }
        Ok(())
    })?;
    Ok(subject_indices.iter().map(|&index| totals[index]).collect())
}

/// One fold of a cross-validation.
#[derive(Clone, Copy)]
struct Fold {
    index: usize,
    fold_count: usize,
}

impl Fold {
    /// Returns, for each of `item_count` items, whether this fold holds it out.
    ///
    /// Each block of `fold_count` consecutive items has one in every fold, so that every fold spans
    /// the experiment. The order in a block is random, or it could be confounded with a condition,
    /// and its seed is fixed, so that all models share the folds.
    fn build_test_mask(self, item_count: usize) -> Vec<bool> {
        let mut rng = create_rng(0, 0);
        (0..item_count.div_ceil(self.fold_count))
            .flat_map(|_| sample_permutation(self.fold_count, &mut rng))
            .map(|fold_index| fold_index == self.index)
            .take(item_count)
            .collect()
    }
}

/// Writes into `totals` the log marginal likelihood of each subject that `fold` holds out.
fn evaluate_held_out_subjects(
    fit: &Fit,
    subject_indices: &[usize],
    fold: Fold,
    totals: &mut [f64],
    context: &TaskContext,
) -> Result<()> {
    let model = fit.model();
    let (mut test_indices, mut train_indices) = (Vec::new(), Vec::new());
    for (&index, is_test) in subject_indices.iter().zip(fold.build_test_mask(subject_indices.len()))
    {
        if is_test {
            test_indices.push(index);
        } else {
            train_indices.push(index);
        }
    }
    let term_names = model.build_covariates(subject_indices)?.names;
    if !model
        .build_covariates(&train_indices)
        .is_ok_and(|covariates| covariates.names == term_names)
    {
        let message = "without one fold, too few subjects are left to give each slope of `--group`";
        return Err(Error::data(message).with_hint("give more `--folds`"));
    }
    let options = fit.estimates().build_refit_options();
    let estimates = estimate_fold(model, &options, &test_indices, context)?;
    if fit.estimates().converged && !estimates.converged {
        return Err(Error::data("without one fold, the fit does not converge")
            .with_hint("give more `--folds`"));
    }
    for index in test_indices {
        totals[index] = estimates.subjects[index].log_evidence.unwrap_or(f64::NEG_INFINITY);
    }
    Ok(())
}

/// Adds to `totals` the log-likelihood of each subject's rows that `fold` holds out. All rows
/// update the learners, including the held-out ones.
fn evaluate_held_out_rows(
    fit: &Fit,
    subject_indices: &[usize],
    fold: Fold,
    totals: &mut [f64],
    context: &TaskContext,
) -> Result<()> {
    let model = fit.model();
    model.check_shift_is_transferable("`--folds`")?;
    let max_row_count = model.subjects.iter().map(|subject| subject.scored_trials.len()).max();
    let test_mask = fold.build_test_mask(max_row_count.unwrap_or(0));
    let train_model = model.filter_scored_rows(|scored_index| !test_mask[scored_index]);
    let test_model = model.filter_scored_rows(|scored_index| test_mask[scored_index]);
    let options = fit.estimates().build_refit_options();
    let estimates = estimate_fold(&train_model, &options, &[], context)?;
    for &index in subject_indices {
        let (test_subject, subject_fit) = (&test_model.subjects[index], &estimates.subjects[index]);
        if test_subject.scored_trials.is_empty() {
            continue;
        }
        if subject_fit.natural.is_empty() {
            // A failed refit has no residual variance or a divergent learner, so it gives new rows
            // zero likelihood.
            let has_failed = subject_fit.status == Status::Failed;
            totals[index] += if has_failed { f64::NEG_INFINITY } else { f64::NAN };
            continue;
        }
        let mut parameters = subject_fit.natural.clone();
        let mut is_in_support = true;
        if let Some(shift_index) = model.find_shift_index() {
            // The shift is a fraction of the smallest scored response. A response below the shift
            // has zero likelihood.
            parameters[shift_index] *=
                train_model.subjects[index].observed_responses.find_min_response()
                    / test_subject.observed_responses.find_min_response();
            is_in_support = parameters[shift_index] <= 1.0;
        }
        let nll = if is_in_support {
            Likelihood::new(&test_model, test_subject, context.simd_level())
                .evaluate(&parameters, None)?
        } else {
            f64::INFINITY
        };
        totals[index] -= if nll.is_finite() { nll } else { f64::INFINITY };
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_item_is_held_out_once_and_each_block_spans_all_folds() {
        let masks = [0, 1, 2].map(|index| Fold { index, fold_count: 3 }.build_test_mask(10));
        for item in 0..10 {
            assert_eq!(masks.iter().filter(|mask| mask[item]).count(), 1);
        }
        for block in masks.iter().flat_map(|mask| mask[..9].chunks(3)) {
            assert_eq!(block.iter().filter(|&&is_test| is_test).count(), 1);
        }
    }
}
