//! The detection of weights that depend on a few influential rows.

use std::ops::AddAssign;

use srkit_core::message::{format_count, format_integer, quote_text};

use crate::basis::Basis;
use crate::family::FamilyLikelihood;
use crate::model::{Likelihood, Regressor};

/// One row in this many of a subject's counts as an outlier of a regressor.
const ROWS_PER_OUTLIER: usize = 100;
/// Rows are influential only if they contribute more than this to the log-likelihood.
const MIN_INFLUENTIAL_GAIN: f64 = 5.0;
/// Rows are influential only if their mean contribution is this many times that of all rows.
const MIN_INFLUENCE_RATIO: f64 = 10.0;

/// The log-likelihood that some rows gain from a regressor's residual on the other regressors.
#[derive(Clone, Copy, Default)]
struct Gain {
    row_count: usize,
    log_likelihood: f64,
}

impl AddAssign for Gain {
    fn add_assign(&mut self, other: Self) {
        self.row_count += other.row_count;
        self.log_likelihood += other.log_likelihood;
    }
}

/// One regressor's contribution to the log-likelihood on three sets of rows.
#[derive(Clone, Copy, Default)]
pub(super) struct RegressorInfluence {
    all_rows: Gain,
    /// The first row of each episode.
    first_rows: Gain,
    /// The rows on which the regressor's residual is largest.
    outlier_rows: Gain,
}

impl AddAssign for RegressorInfluence {
    fn add_assign(&mut self, other: Self) {
        self.all_rows += other.all_rows;
        self.first_rows += other.first_rows;
        self.outlier_rows += other.outlier_rows;
    }
}

impl RegressorInfluence {
    /// Returns a warning if the first rows or the outliers dominate the contribution of
    /// `regressor`.
    pub fn warn_of_influential_rows(&self, regressor: &Regressor) -> Option<String> {
        let name = quote_text(&regressor.name);
        if !regressor.term_indices.is_empty() && self.is_dominated_by(self.first_rows, 0.1) {
            Some(format!(
                "The first rows dominate the weight of {name}: {} of {} give {:.0}% of what it \
                 adds to the likelihood, though no state precedes them. Fit again without \
                 `--score-first`.",
                format_count(self.first_rows.row_count, "first row"),
                format_integer(self.all_rows.row_count),
                self.compute_percentage(self.first_rows)
            ))
        } else if self.is_dominated_by(self.outlier_rows, 0.5) {
            Some(format!(
                "A few influential rows dominate the weight of {name}: the {} where it is most \
                 extreme give {:.0}% of what it adds to the likelihood.",
                format_count(self.outlier_rows.row_count, "row"),
                self.compute_percentage(self.outlier_rows)
            ))
        } else {
            None
        }
    }

    /// Whether the rows of `subset` are influential, and give over `min_fraction` of the total
    /// gain.
    fn is_dominated_by(&self, subset: Gain, min_fraction: f64) -> bool {
        let disproportionate_fraction =
            MIN_INFLUENCE_RATIO * subset.row_count as f64 / self.all_rows.row_count as f64;
        let threshold = self.all_rows.log_likelihood * min_fraction.max(disproportionate_fraction);
        subset.log_likelihood > MIN_INFLUENTIAL_GAIN && subset.log_likelihood > threshold
    }

    fn compute_percentage(&self, subset: Gain) -> f64 {
        100.0 * subset.log_likelihood / self.all_rows.log_likelihood.max(subset.log_likelihood)
    }
}

/// Returns the influence of each regressor. `likelihood` must have been evaluated last at the
/// constrained `parameters`, with the result `nll`.
pub(super) fn compute_influences(
    likelihood: &mut Likelihood,
    parameters: &[f64],
    nll: f64,
) -> Vec<RegressorInfluence> {
    let Likelihood { model, subject, design, family, gradients, .. } = likelihood;
    let family_parameters = &parameters[model.layout().family_range()];
    let weights = &parameters[model.layout().weight_range()];
    let basis = Basis::from_matrix(design);
    let predictors = design.mul_vector(weights);
    let first_rows: Vec<usize> =
        (0..predictors.len()).filter(|&row| subject.is_episode_start(row)).collect();
    let outlier_count = (predictors.len() + ROWS_PER_OUTLIER / 2) / ROWS_PER_OUTLIER;
    let mut reduced_predictors = predictors.clone();
    let mut influences = vec![RegressorInfluence::default(); model.regressors.len()];
    for (index, regressor) in model.regressors.iter().enumerate() {
        if regressor.is_indicator() || !basis.is_independent(index) {
            continue;
        }
        let residuals = basis.compute_partial_residual(index);
        let mut ranked_rows = Vec::from_iter(0..residuals.len());
        ranked_rows.sort_unstable_by(|&left, &right| {
            residuals[right].abs().total_cmp(&residuals[left].abs())
        });
        let mut compute_gain = |row_indices: &[usize]| {
            reduced_predictors.copy_from_slice(&predictors);
            for &row in row_indices {
                reduced_predictors[row] -= weights[index] * residuals[row];
            }
            let reduced_nll =
                family.evaluate(&reduced_predictors, family_parameters, gradients, None);
            Gain { row_count: row_indices.len(), log_likelihood: reduced_nll - nll }
        };
        influences[index] = RegressorInfluence {
            all_rows: compute_gain(&ranked_rows),
            first_rows: compute_gain(&first_rows),
            outlier_rows: compute_gain(&ranked_rows[..outlier_count]),
        };
    }
    influences
}
