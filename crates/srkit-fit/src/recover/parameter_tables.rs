//! The tables of parameter recovery.

use srkit_core::Result;
use srkit_core::table::{Column, Table, find_columns_by_name};
use statrs::distribution::{Binomial, DiscreteCDF};

use super::metadata::ModelSummary;
use super::replicate::{
    CoefficientRecovery, ParameterRecovery, ReplicateJob, ReplicateResult, SIGNIFICANCE_LEVEL,
    SubjectRecovery,
};
use super::results::RecoveryResults;

/// Intervals get a warning if their coverage is significantly below this.
const MIN_COVERAGE: f64 = 0.88;
/// The level of the one-sided binomial test of coverage.
const COVERAGE_TEST_LEVEL: f64 = 0.01;

/// The estimates of one mean or slope in some replicates of one condition.
#[derive(Clone, Copy)]
pub(super) struct CoefficientSample<'a> {
    pub replicates: &'a [ReplicateResult],
    model: &'a ModelSummary,
    parameter_index: usize,
    /// 0 for the mean, and otherwise the covariate's column of the group-level design.
    term_index: usize,
}

impl<'a> CoefficientSample<'a> {
    /// The job of the first replicate.
    pub fn job(self) -> ReplicateJob {
        self.replicates[0].job
    }

    fn parameter_name(self) -> &'a str {
        &self.model.parameters[self.parameter_index].name
    }

    fn term_name(self) -> &'a str {
        &self.model.term_names[self.term_index]
    }

    /// Formats a mean as its parameter, and a slope as `parameter~covariate`.
    pub fn format_name(self) -> String {
        if self.term_index == 0 {
            self.parameter_name().into()
        } else {
            format!("{}~{}", self.parameter_name(), self.term_name())
        }
    }

    fn iter_coefficients(self) -> impl Iterator<Item = &'a CoefficientRecovery> {
        iter_recoveries(self.replicates).filter_map(move |recovery| {
            recovery.coefficients[self.parameter_index].get(self.term_index)
        })
    }

    fn average_coefficients(
        self,
        get_value: fn(&CoefficientRecovery) -> Option<f64>,
    ) -> Option<f64> {
        compute_mean(self.iter_coefficients().filter_map(get_value))
    }

    /// Averages a correlation of the subjects' values over replicates. A slope has none.
    fn average_correlations(self, get_value: fn(&SubjectRecovery) -> Option<f64>) -> Option<f64> {
        if self.term_index > 0 {
            return None;
        }
        let recoveries = iter_recoveries(self.replicates);
        compute_mean(
            recoveries
                .filter_map(|recovery| get_value(&recovery.subject_values[self.parameter_index])),
        )
    }

    /// Returns the fraction of replicates with a significant p-value, or `None` if none has a
    /// p-value. A replicate without one counts as not significant.
    pub fn compute_power(self) -> Option<f64> {
        let mut p_values =
            self.iter_coefficients().filter_map(|coefficient| coefficient.p_value).peekable();
        p_values.peek()?;
        let significant_count = p_values.filter(|&p_value| p_value <= SIGNIFICANCE_LEVEL).count();
        Some(significant_count as f64 / self.replicates.len() as f64)
    }
}

fn iter_recoveries(
    replicates: &[ReplicateResult],
) -> impl Iterator<Item = &ParameterRecovery> + Clone {
    replicates.iter().filter_map(|replicate| replicate.recovery.as_ref())
}

fn compute_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let values: Vec<f64> = values.collect();
    // Summing differences from the first value keeps the mean of equal values exact.
    let origin = values.first()?;
    Some(origin + values.iter().map(|value| value - origin).sum::<f64>() / values.len() as f64)
}

/// Lists every coefficient of each of the `replicate_groups`, except those of a test's null model.
pub(super) fn list_coefficient_samples<'a>(
    results: &'a RecoveryResults,
    replicate_groups: impl Iterator<Item = &'a [ReplicateResult]>,
) -> Vec<CoefficientSample<'a>> {
    let mut samples = Vec::new();
    for replicates in replicate_groups {
        let model_index = replicates[0].job.model_index;
        if results.metadata.test.is_some() && model_index > 0 {
            continue;
        }
        let Some(recovery) = iter_recoveries(replicates).next() else { continue };
        let model = &results.metadata.models[model_index];
        for (parameter_index, coefficients) in recovery.coefficients.iter().enumerate() {
            for term_index in 0..coefficients.len() {
                samples.push(CoefficientSample { replicates, model, parameter_index, term_index });
            }
        }
    }
    samples
}

/// Creates a table with the condition of each of the `jobs`. A test has no `model` column.
fn create_table(
    results: &RecoveryResults,
    jobs: impl Iterator<Item = ReplicateJob> + Clone,
) -> Result<Table> {
    results.create_condition_table(results.metadata.test.is_none().then_some("model"), jobs)
}

fn append_name_columns(table: &mut Table, samples: &[CoefficientSample]) -> Result<()> {
    table.push(
        "parameter",
        Column::from_labels(samples.iter().map(|sample| Some(sample.parameter_name()))),
    )?;
    table.push("term", Column::from_labels(samples.iter().map(|sample| Some(sample.term_name()))))
}

/// Builds the table of each coefficient's bias, RMSE, coverage and power in each condition.
pub(super) fn build_parameter_table(results: &RecoveryResults) -> Result<Table> {
    let samples = list_coefficient_samples(results, results.iter_conditions());
    let mut table = create_table(results, samples.iter().map(|sample| sample.job()))?;
    append_name_columns(&mut table, &samples)?;
    let mut add_column = |name, compute_value: fn(CoefficientSample) -> Option<f64>| {
        table.push(name, Column::from_numbers(samples.iter().copied().map(compute_value)))
    };
    add_column("truth", |sample| {
        sample.average_coefficients(|coefficient| coefficient.true_value)
    })?;
    add_column("bias", |sample| sample.average_coefficients(CoefficientRecovery::compute_error))?;
    add_column("rmse", |sample| {
        let mean_square =
            sample.average_coefficients(|coefficient| Some(coefficient.compute_error()?.powi(2)));
        mean_square.map(f64::sqrt)
    })?;
    add_column("coverage", |sample| {
        sample.average_coefficients(|coefficient| coefficient.is_covered().map(f64::from))
    })?;
    add_column("power", |sample| sample.compute_power())?;
    add_column("correlation", |sample| sample.average_correlations(|values| values.correlation))?;
    if results.metadata.models.iter().any(|model| model.term_names.len() > 1) {
        add_column("partial_correlation", |sample| {
            sample.average_correlations(|values| values.partial_correlation)
        })?;
    }
    Ok(table)
}

/// Builds the table of each coefficient's estimate and confidence interval in each replicate.
pub(super) fn build_replicate_table(results: &RecoveryResults) -> Result<Table> {
    let samples = list_coefficient_samples(results, results.replicates.chunks(1));
    let jobs = samples.iter().map(|sample| sample.job());
    let mut table = create_table(results, jobs.clone())?;
    table.push("replicate", Column::from_counts(jobs.map(|job| job.replicate)))?;
    append_name_columns(&mut table, &samples)?;
    let mut add_column = |name, get_value: fn(&CoefficientRecovery) -> Option<f64>| {
        let values = samples.iter().map(|sample| sample.average_coefficients(get_value));
        table.push(name, Column::from_numbers(values))
    };
    add_column("truth", |coefficient| coefficient.true_value)?;
    add_column("estimate", |coefficient| coefficient.estimate)?;
    add_column("se", |coefficient| coefficient.standard_error)?;
    add_column("p", |coefficient| coefficient.p_value)?;
    add_column("low", |coefficient| coefficient.confidence_interval.map(|[lower, _]| lower))?;
    add_column("high", |coefficient| coefficient.confidence_interval.map(|[_, upper]| upper))?;
    let coverage_flags =
        samples.iter().map(|sample| sample.iter_coefficients().next()?.is_covered().map(i64::from));
    table.push("covers", Column::from_labels(coverage_flags))?;
    Ok(table)
}

/// One simulated subject's value of one parameter.
struct SubjectRow<'a> {
    job: ReplicateJob,
    /// The index of the observed subject whose rows were simulated.
    subject_index: usize,
    parameter_name: &'a str,
    true_value: f64,
    estimate: Option<f64>,
}

/// Builds the table of each subject's true and estimated parameters in each replicate.
pub(super) fn build_subject_table(results: &RecoveryResults) -> Result<Table> {
    let samples = list_coefficient_samples(results, results.replicates.chunks(1));
    let rows = samples.iter().filter(|sample| sample.term_index == 0).flat_map(|&sample| {
        iter_recoveries(sample.replicates).flat_map(move |recovery| {
            let values = &recovery.subject_values[sample.parameter_index];
            recovery.subject_indices.iter().enumerate().map(move |(index, &subject_index)| {
                SubjectRow {
                    job: sample.job(),
                    subject_index,
                    parameter_name: sample.parameter_name(),
                    true_value: values.true_values[index],
                    estimate: values.estimates[index],
                }
            })
        })
    });
    let mut table = create_table(results, rows.clone().map(|row| row.job))?;
    table.push("replicate", Column::from_counts(rows.clone().map(|row| row.job.replicate)))?;
    let reserved_names =
        ["model", "size", "replicate", "parameter", "truth", "estimate"].map(String::from);
    for (name, labels) in results.metadata.subjects.columns() {
        let is_reserved = !find_columns_by_name(&reserved_names, name).is_empty();
        let name = if is_reserved { format!("subject.{name}") } else { name.clone() };
        table.push(
            name,
            Column::from_labels(rows.clone().map(|row| labels.get(row.subject_index))),
        )?;
    }
    table
        .push("parameter", Column::from_labels(rows.clone().map(|row| Some(row.parameter_name))))?;
    table.push("truth", Column::Numbers(rows.clone().map(|row| row.true_value).collect()))?;
    table.push("estimate", Column::from_numbers(rows.map(|row| row.estimate)))?;
    Ok(table)
}

/// Lists the means and slopes whose coverage is significantly below [`MIN_COVERAGE`] in some
/// condition.
pub(super) fn list_undercovered_coefficients(results: &RecoveryResults) -> Vec<String> {
    let mut names = Vec::new();
    for sample in list_coefficient_samples(results, results.iter_conditions()) {
        let (mut interval_count, mut covered_count) = (0, 0);
        for is_covered in sample.iter_coefficients().filter_map(CoefficientRecovery::is_covered) {
            interval_count += 1;
            covered_count += u64::from(is_covered);
        }
        let is_undercovered = Binomial::new(MIN_COVERAGE, interval_count)
            .is_ok_and(|binomial| binomial.cdf(covered_count) < COVERAGE_TEST_LEVEL);
        let name = sample.format_name();
        if is_undercovered && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}
