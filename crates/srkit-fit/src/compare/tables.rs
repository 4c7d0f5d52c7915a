//! The tables of a comparison.

use srkit_core::table::{Column, Table, find_columns_by_name};
use srkit_core::{Error, Result};

use super::random_effects::estimate_model_frequencies;
use super::scores::FitScores;
use crate::estimate::Criterion;
use crate::posterior::{LeaveOneOut, compute_mean_and_sd};

/// A fit in a comparison. All fits have the same subjects, in the same order.
pub(super) struct ScoredFit<'a> {
    pub name: &'a str,
    pub scores: FitScores,
    /// Each subject's cross-validated log-likelihood, if folds were requested.
    pub held_out: Option<Vec<f64>>,
    /// Each subject's prediction from the others, if all fits have draws.
    pub leave_one_out: Option<Vec<LeaveOneOut>>,
}

/// The column that reports the likelihood on which a criterion is based.
struct LikelihoodColumn {
    name: &'static str,
    /// The factor of the negative log-likelihood.
    sign: f64,
}

impl From<Criterion> for LikelihoodColumn {
    fn from(criterion: Criterion) -> Self {
        match criterion {
            Criterion::Bic => Self { name: "nll", sign: 1.0 },
            Criterion::IntegratedBic => Self { name: "log_evidence", sign: -1.0 },
        }
    }
}

/// The three columns that compare each fit's total over subjects with the best total.
struct DifferenceColumns {
    total_name: &'static str,
    difference_name: &'static str,
    error_name: &'static str,
    is_lower_better: bool,
}

const HELD_OUT_COLUMNS: DifferenceColumns = DifferenceColumns {
    total_name: "held_out",
    difference_name: "held_out_difference",
    error_name: "held_out_se",
    is_lower_better: false,
};

const ELPD_COLUMNS: DifferenceColumns = DifferenceColumns {
    total_name: "elpd",
    difference_name: "elpd_difference",
    error_name: "elpd_difference_se",
    is_lower_better: false,
};

impl DifferenceColumns {
    /// Adds the columns to `table`. `values` has a list for each fit, with an entry for each
    /// subject.
    fn append_to_table(&self, table: &mut Table, values: &[Vec<f64>]) -> Result<()> {
        let totals: Vec<f64> = values.iter().map(|values| values.iter().sum()).collect();
        let sign = if self.is_lower_better { 1.0 } else { -1.0 };
        let best_index = (0..totals.len())
            .min_by(|&left, &right| (sign * totals[left]).total_cmp(&(sign * totals[right])))
            .unwrap_or(0);
        let differences: Vec<f64> = totals.iter().map(|total| total - totals[best_index]).collect();
        let subject_count = values[best_index].len() as f64;
        let compute_standard_error = |fit_index: usize| {
            let mean_difference = differences[fit_index] / subject_count;
            let pairs = values[fit_index].iter().zip(&values[best_index]);
            let sum_of_squares: f64 = pairs
                .map(|(value, best_value)| (value - best_value - mean_difference).powi(2))
                .sum();
            (subject_count > 1.0)
                .then(|| (sum_of_squares * subject_count / (subject_count - 1.0)).sqrt())
        };
        let standard_errors = Column::from_numbers((0..totals.len()).map(compute_standard_error));
        table.push(self.total_name, Column::Numbers(totals))?;
        table.push(self.difference_name, Column::Numbers(differences))?;
        table.push(self.error_name, standard_errors)
    }
}

/// Builds the table with one row for each of the `fits`.
pub(super) fn build_fit_table(fits: &[ScoredFit], criterion: Criterion) -> Result<Table> {
    let criteria: Vec<Vec<f64>> = fits.iter().map(|fit| fit.scores.criteria.clone()).collect();
    let subject_count = criteria[0].len();
    let log_evidences: Vec<Vec<f64>> = (0..subject_count)
        .map(|subject| criteria.iter().map(|criteria| -criteria[subject] / 2.0).collect())
        .collect();
    let model_frequencies = estimate_model_frequencies(&log_evidences);

    let mut table = Table::default();
    table.push("model", Column::from_labels(fits.iter().map(|fit| Some(fit.name))))?;
    let parameter_counts = fits.iter().map(|fit| Some(fit.scores.parameter_count as i64));
    table.push("parameters", Column::from_labels(parameter_counts))?;
    let sum_nlls = |fit: &ScoredFit| fit.scores.nlls.iter().sum::<f64>();
    let LikelihoodColumn { name, sign } = criterion.into();
    table.push(name, Column::Numbers(fits.iter().map(|fit| sign * sum_nlls(fit)).collect()))?;
    if criterion == Criterion::Bic {
        let compute_aic = |fit| 2.0 * (sum_nlls(fit) + fit.scores.parameter_count as f64);
        table.push("aic", Column::Numbers(fits.iter().map(compute_aic).collect()))?;
    }
    let criterion_columns = DifferenceColumns {
        total_name: criterion.column_name(),
        difference_name: "difference",
        error_name: "se",
        is_lower_better: true,
    };
    criterion_columns.append_to_table(&mut table, &criteria)?;
    table.push("frequency", Column::Numbers(model_frequencies.frequencies))?;
    table.push("pxp", Column::Numbers(model_frequencies.protected_exceedance_probabilities))?;
    if let Some(results) =
        fits.iter().map(|fit| fit.leave_one_out.as_deref()).collect::<Option<Vec<_>>>()
    {
        append_elpd_columns(&mut table, &results)?;
    }
    if let Some(held_out) = collect_held_out(fits) {
        append_held_out_columns(&mut table, &held_out)?;
    }
    Ok(table)
}

/// Adds the leave-one-out columns. `results` has a list for each fit, with an entry for each subject.
fn append_elpd_columns(table: &mut Table, results: &[&[LeaveOneOut]]) -> Result<()> {
    let elpds: Vec<Vec<f64>> =
        results.iter().map(|results| results.iter().map(|result| result.elpd).collect()).collect();
    ELPD_COLUMNS.append_to_table(table, &elpds)?;
    let standard_errors =
        elpds.iter().map(|values| compute_mean_and_sd(values).1 * (values.len() as f64).sqrt());
    table.push("elpd_se", Column::Numbers(standard_errors.collect()))?;
    let max_shapes =
        results.iter().map(|results| results.iter().map(|result| result.pareto_k).reduce(f64::max));
    table.push("pareto_k", Column::from_numbers(max_shapes))
}

fn collect_held_out<'a>(fits: &'a [ScoredFit]) -> Option<Vec<&'a [f64]>> {
    fits.iter().map(|fit| fit.held_out.as_deref()).collect()
}

/// Adds the cross-validation columns, over the subjects that every fit has a value for.
fn append_held_out_columns(table: &mut Table, held_out: &[&[f64]]) -> Result<()> {
    let complete_subjects: Vec<usize> = (0..held_out[0].len())
        .filter(|&subject| held_out.iter().all(|values| !values[subject].is_nan()))
        .collect();
    if complete_subjects.is_empty() {
        return Err(Error::data("no subject's held-out rows could be predicted by every model")
            .with_hint("give more `--folds`"));
    }
    let complete_values: Vec<Vec<f64>> = held_out
        .iter()
        .map(|values| complete_subjects.iter().map(|&subject| values[subject]).collect())
        .collect();
    HELD_OUT_COLUMNS.append_to_table(table, &complete_values)?;
    let subject_counts = held_out.iter().map(|_| Some(complete_subjects.len() as i64));
    table.push("held_out_subjects", Column::from_labels(subject_counts))
}

/// Builds the table with one row for each subject of each of the `fits`. `subject_table` has the
/// labels of the first fit's subjects, whose order the rows follow.
pub(super) fn build_subject_table(
    fits: &[ScoredFit],
    criterion: Criterion,
    subject_table: &Table,
) -> Result<Table> {
    let subject_indices = &fits[0].scores.subject_indices;
    let mut score_order = Vec::from_iter(0..subject_indices.len());
    score_order.sort_by_key(|&score_index| subject_indices[score_index]);
    let rows = fits.iter().flat_map(|fit| score_order.iter().map(move |&index| (fit, index)));
    let LikelihoodColumn { name: likelihood_name, sign } = criterion.into();

    let mut table = Table::default();
    table.push("model", Column::from_labels(rows.clone().map(|(fit, _)| Some(fit.name))))?;
    let reserved_names =
        ["model", likelihood_name, criterion.column_name(), "elpd", "pareto_k", "held_out"]
            .map(String::from);
    for (name, labels) in subject_table.columns() {
        let is_reserved = !find_columns_by_name(&reserved_names, name).is_empty();
        let name = if is_reserved { format!("subject.{name}") } else { name.clone() };
        let labels = rows.clone().map(|(_, index)| labels.get(subject_indices[index]));
        table.push(name, Column::from_labels(labels))?;
    }
    let likelihoods = rows.clone().map(|(fit, index)| sign * fit.scores.nlls[index]);
    table.push(likelihood_name, Column::Numbers(likelihoods.collect()))?;
    let criteria = rows.clone().map(|(fit, index)| fit.scores.criteria[index]);
    table.push(criterion.column_name(), Column::Numbers(criteria.collect()))?;
    let results = rows.clone().map(|(fit, index)| Some(fit.leave_one_out.as_ref()?[index]));
    if let Some(results) = results.collect::<Option<Vec<_>>>() {
        table.push("elpd", Column::Numbers(results.iter().map(|result| result.elpd).collect()))?;
        table.push(
            "pareto_k",
            Column::Numbers(results.iter().map(|result| result.pareto_k).collect()),
        )?;
    }
    let held_out = rows.map(|(fit, index)| Some(fit.held_out.as_ref()?[index]));
    if let Some(held_out) = held_out.collect() {
        table.push("held_out", Column::Numbers(held_out))?;
    }
    Ok(table)
}
