//! Small data sets, and the reference solutions that several tests share.

use std::f64::consts::TAU;
use std::sync::Arc;

use srkit_core::table::{Column, Table};
use srkit_core::{Result, Runner};
use srkit_fit::{Coefficient, Fit, FitOptions, Method, Model, ModelSpec, TrialOptions};

/// Binds `formula` to numeric `columns`. A column called `id` identifies the subjects.
pub fn build_model(
    formula: &str,
    columns: &[(&str, &[f64])],
    mut options: TrialOptions,
) -> Result<Arc<Model>> {
    let mut table = Table::default();
    for &(name, values) in columns {
        table.push(name, Column::Numbers(values.to_vec()))?;
        if name == "id" {
            options.subject.push(name.into());
        }
    }
    let spec = ModelSpec {
        formula: formula.into(),
        options,
        file_start_rows: Vec::new(),
        transition_source: None,
        world: None,
        table,
    };
    Model::new(spec).map(Arc::new)
}

pub fn fit_model(model: Arc<Model>, method: Method) -> Result<Fit> {
    let options = FitOptions { method: Some(method), seed: Some(1), ..FitOptions::default() };
    Fit::new(model, options, &Runner::default())
}

/// Fits `formula` to `columns` with a normal response.
pub fn fit_formula(formula: &str, columns: &[(&str, &[f64])], method: Method) -> Result<Fit> {
    fit_model(build_model(formula, columns, TrialOptions::default())?, method)
}

/// Returns the row of the group table that holds the mean of `parameter`.
pub fn find_mean<'a>(fit: &'a Fit, parameter: &str) -> &'a Coefficient {
    fit.estimates().means().find(|row| row.parameter == parameter).expect("the parameter exists")
}

/// Reads the numeric column `name` of `table`.
pub fn read_column(table: &Table, name: &str) -> Vec<f64> {
    let column = table.column(name).expect("the column exists");
    let read_value = |row| column.get(row).and_then(|label| label.to_f64()).unwrap_or(f64::NAN);
    (0..table.row_count()).map(read_value).collect()
}

#[track_caller]
pub fn assert_close(actual: impl Into<Option<f64>>, expected: f64, tolerance: f64) {
    let actual = actual.into().expect("the value exists");
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected} ± {tolerance}");
}

pub fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Returns the sum of the products of the deviations of `left` and `right` from their means.
pub fn sum_centred_products(left: &[f64], right: &[f64]) -> f64 {
    let (left_mean, right_mean) = (compute_mean(left), compute_mean(right));
    left.iter().zip(right).map(|(left, right)| (left - left_mean) * (right - right_mean)).sum()
}

/// Returns the residual sum of squares of the least-squares line of `y` on `x`.
pub fn sum_squared_residuals(x: &[f64], y: &[f64]) -> f64 {
    sum_centred_products(y, y) - sum_centred_products(x, y).powi(2) / sum_centred_products(x, x)
}

/// Returns the minimum negative log-likelihood of a normal model whose residual sum of squares over
/// `row_count` rows is `sum_of_squares`.
pub fn compute_normal_nll(sum_of_squares: f64, row_count: usize) -> f64 {
    let row_count = row_count as f64;
    row_count / 2.0 * ((TAU * sum_of_squares / row_count).ln() + 1.0)
}

/// A balanced one-way design in which all subjects have the same residuals about their means.
pub struct BalancedDesign {
    pub subject_ids: Vec<f64>,
    pub responses: Vec<f64>,
}

impl BalancedDesign {
    pub const SUBJECT_MEANS: [f64; 6] = [7.0, 8.5, 9.5, 10.5, 11.5, 13.0];
    pub const RESIDUALS: [f64; 8] = [-3.0, 0.5, 2.0, -1.0, 3.0, -0.5, 1.0, -2.0];

    pub fn new() -> Self {
        let mut design = Self { subject_ids: Vec::new(), responses: Vec::new() };
        for (index, mean) in Self::SUBJECT_MEANS.iter().enumerate() {
            design.subject_ids.extend(Self::RESIDUALS.map(|_| index as f64));
            design.responses.extend(Self::RESIDUALS.map(|residual| mean + residual));
        }
        design
    }

    pub fn fit_intercept(&self, method: Method) -> Result<Fit> {
        fit_formula("y ~ 1", &[("id", &self.subject_ids), ("y", &self.responses)], method)
    }
}
