//! The tables of model selection, hypothesis tests and power.

use srkit_core::Result;
use srkit_core::table::{Column, Table};

use super::null_distribution::NullDistribution;
use super::parameter_tables::list_coefficient_samples;
use super::replicate::{ReplicateResult, compute_likelihood_ratio};
use super::results::RecoveryResults;

/// The indices of the two models of a test.
const FULL_MODEL: usize = 0;
const NULL_MODEL: usize = 1;

fn build_null_distribution(results: &RecoveryResults, subject_count: usize) -> NullDistribution {
    let null_replicates = results.replicates.iter().filter(|ReplicateResult { job, .. }| {
        job.model_index == NULL_MODEL && job.subject_count == subject_count
    });
    let statistics =
        null_replicates.filter_map(|replicate| compute_likelihood_ratio(&replicate.scores));
    NullDistribution::new(statistics.collect())
}

/// Returns the p-value of the observed responses, if they were tested.
pub(super) fn compute_observed_p_value(results: &RecoveryResults) -> Option<f64> {
    let statistic = results.metadata.test.as_ref()?.statistic?;
    let subject_count = results.metadata.models[NULL_MODEL].subject_count;
    Some(build_null_distribution(results, subject_count).compute_p_value(statistic))
}

/// Builds the one-row table of the likelihood-ratio test of the observed responses.
pub(super) fn build_test_table(results: &RecoveryResults) -> Result<Table> {
    let test = results.metadata.test.as_ref();
    let subject_count = results.metadata.models[NULL_MODEL].subject_count;
    let null_distribution = build_null_distribution(results, subject_count);
    let mut table = Table::default();
    table.push("test", Column::from_labels([test.map(|test| &*test.name)]))?;
    table.push("statistic", Column::from_numbers([test.and_then(|test| test.statistic)]))?;
    table.push("critical", Column::from_numbers([null_distribution.find_critical_value()]))?;
    table.push("p", Column::from_numbers([compute_observed_p_value(results)]))?;
    table.push("size", Column::from_counts([subject_count]))?;
    table.push("replicates", Column::from_counts([null_distribution.sample_size()]))?;
    Ok(table)
}

/// Builds the table of the statistic of each replicate of the null model.
pub(super) fn build_null_table(results: &RecoveryResults) -> Result<Table> {
    let replicates =
        results.replicates.iter().filter(|replicate| replicate.job.model_index == NULL_MODEL);
    let jobs = replicates.clone().map(|replicate| replicate.job);
    let mut table = results.create_condition_table(None, jobs.clone())?;
    table.push("replicate", Column::from_counts(jobs.map(|job| job.replicate)))?;
    let statistics = replicates.map(|replicate| compute_likelihood_ratio(&replicate.scores));
    table.push("statistic", Column::from_numbers(statistics))?;
    Ok(table)
}

struct PowerEstimate {
    subject_count: usize,
    test_name: String,
    power: f64,
    standard_error: f64,
}

/// Builds the table of the test's power at each sample size. Without a test, it has the power for
/// each weight and each slope.
pub(super) fn build_power_table(results: &RecoveryResults) -> Result<Table> {
    let rows = match &results.metadata.test {
        Some(test) => estimate_test_power(results, &test.name),
        None => estimate_coefficient_power(results),
    };
    let mut table = Table::default();
    table.push("size", Column::from_counts(rows.iter().map(|row| row.subject_count)))?;
    table.push("test", Column::from_labels(rows.iter().map(|row| Some(&*row.test_name))))?;
    table.push("power", Column::Numbers(rows.iter().map(|row| row.power).collect()))?;
    table.push("se", Column::Numbers(rows.iter().map(|row| row.standard_error).collect()))?;
    Ok(table)
}

fn estimate_test_power(results: &RecoveryResults, test_name: &str) -> Vec<PowerEstimate> {
    let estimate_power = |condition: &[ReplicateResult]| {
        let subject_count = condition[0].job.subject_count;
        let null_distribution = build_null_distribution(results, subject_count);
        let statistics: Vec<f64> = condition
            .iter()
            .filter_map(|replicate| compute_likelihood_ratio(&replicate.scores))
            .collect();
        let compute_rejection_rate = |critical_value: f64| {
            let rejection_count =
                statistics.iter().filter(|&&statistic| statistic > critical_value).count();
            rejection_count as f64 / condition.len() as f64
        };
        let power = null_distribution.find_critical_value().map_or(0.0, compute_rejection_rate);
        let standard_error = compute_binomial_error(power, condition.len())
            .hypot(null_distribution.compute_bootstrap_error(compute_rejection_rate));
        PowerEstimate { subject_count, test_name: test_name.into(), power, standard_error }
    };
    let conditions =
        results.iter_conditions().filter(|condition| condition[0].job.model_index == FULL_MODEL);
    conditions.map(estimate_power).collect()
}

fn estimate_coefficient_power(results: &RecoveryResults) -> Vec<PowerEstimate> {
    let mut rows = Vec::new();
    for sample in list_coefficient_samples(results, results.iter_conditions()) {
        if let Some(power) = sample.compute_power() {
            rows.push(PowerEstimate {
                subject_count: sample.job().subject_count,
                test_name: sample.format_name(),
                power,
                standard_error: compute_binomial_error(power, sample.replicates.len()),
            });
        }
    }
    rows
}

/// Returns the standard error of a `proportion` of `sample_size` independent trials.
fn compute_binomial_error(proportion: f64, sample_size: usize) -> f64 {
    (proportion * (1.0 - proportion) / sample_size as f64).sqrt()
}

/// Builds the confusion matrix, P(selected | simulated), and its inversion, P(simulated |
/// selected).
pub(super) fn build_confusion_table(results: &RecoveryResults) -> Result<Table> {
    let (models, varies_subject_count) = (&results.metadata.models, results.varies_subject_count());
    let rows = results
        .iter_conditions()
        .flat_map(|condition| (0..models.len()).map(move |model_index| (condition, model_index)));
    let (mut selection_rates, mut inversions) = (Vec::new(), Vec::new());
    for (condition, model_index) in rows.clone() {
        let has_same_size = |other: &&[ReplicateResult]| {
            !varies_subject_count || other[0].job.subject_count == condition[0].job.subject_count
        };
        let peer_conditions = results.iter_conditions().filter(has_same_size);
        let total: f64 =
            peer_conditions.map(|other| compute_selection_rate(other, model_index)).sum();
        let selection_rate = compute_selection_rate(condition, model_index);
        selection_rates.push(selection_rate);
        inversions.push(selection_rate / total);
    }
    let jobs = rows.clone().map(|(condition, _)| condition[0].job);
    let mut table = results.create_condition_table(Some("simulated"), jobs)?;
    table.push("fitted", Column::from_labels(rows.map(|(_, index)| Some(&*models[index].name))))?;
    table.push("share", Column::Numbers(selection_rates))?;
    table.push("inversion", Column::Numbers(inversions))?;
    Ok(table)
}

/// Returns the fraction of `replicates` in which the model at `model_index` is the best.
fn compute_selection_rate(replicates: &[ReplicateResult], model_index: usize) -> f64 {
    let is_selected =
        |replicate: &&ReplicateResult| replicate.select_best_model() == Some(model_index);
    replicates.iter().filter(is_selected).count() as f64 / replicates.len() as f64
}

/// Builds the table of each model's criterion in each replicate.
pub(super) fn build_score_table(results: &RecoveryResults) -> Result<Table> {
    let models = &results.metadata.models;
    let jobs = (results.replicates.iter())
        .flat_map(|replicate| std::iter::repeat_n(replicate.job, models.len()));
    let model_names =
        results.replicates.iter().flat_map(|_| models).map(|model| Some(&*model.name));
    let scores = results.replicates.iter().flat_map(|replicate| &replicate.scores);
    let mut table = results.create_condition_table(Some("simulated"), jobs.clone())?;
    table.push("replicate", Column::from_counts(jobs.map(|job| job.replicate)))?;
    table.push("fitted", Column::from_labels(model_names))?;
    let criteria = scores.clone().map(|score| score.map(|score| score.criterion));
    table.push(models[0].method.criterion().column_name(), Column::from_numbers(criteria))?;
    let convergence_flags = scores.map(|score| score.map(|score| i64::from(score.converged)));
    table.push("converged", Column::from_labels(convergence_flags))?;
    Ok(table)
}
