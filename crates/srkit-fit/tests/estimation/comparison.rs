//! Information criteria and cross-validation.

use std::f64::consts::TAU;

use srkit_core::table::Table;
use srkit_core::{Result, Runner};
use srkit_fit::{CompareOptions, Fit, Method, compare_fits};

use crate::fixtures::{
    BalancedDesign, assert_close, compute_mean, compute_normal_nll, fit_formula, read_column,
    sum_centred_products, sum_squared_residuals,
};

const X: [f64; 6] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0];
const Y: [f64; 6] = [1.0, 2.5, 2.0, 4.5, 6.0, 5.0];

fn compare_pair(first_fit: &Fit, second_fit: &Fit, folds: Option<usize>) -> Result<Table> {
    let fits = [("first".into(), first_fit), ("second".into(), second_fit)];
    let options = CompareOptions { folds, ..CompareOptions::default() };
    Ok(compare_fits(&fits, options, &Runner::default())?.table)
}

/// Compares a line, in the first row of the table, with a constant.
fn compare_line_with_constant(fold_count: Option<usize>) -> Result<Table> {
    let line = fit_formula("y ~ x", &[("x", &X), ("y", &Y)], Method::Ml)?;
    compare_pair(&line, &fit_formula("y ~ 1", &[("y", &Y)], Method::Ml)?, fold_count)
}

#[test]
fn aic_and_bic_of_nested_regressions_match_their_closed_forms() -> Result<()> {
    let table = compare_line_with_constant(None)?;
    let models = [(3.0, sum_squared_residuals(&X, &Y)), (2.0, sum_centred_products(&Y, &Y))];
    for (row, (parameter_count, sum_of_squares)) in models.into_iter().enumerate() {
        let deviance = 2.0 * compute_normal_nll(sum_of_squares, Y.len());
        assert_eq!(read_column(&table, "parameters")[row], parameter_count);
        assert_close(read_column(&table, "aic")[row], deviance + 2.0 * parameter_count, 1e-9);
        assert_close(read_column(&table, "bic")[row], deviance + 6f64.ln() * parameter_count, 1e-9);
    }
    let bics = read_column(&table, "bic");
    assert_eq!(read_column(&table, "difference"), [0.0, bics[1] - bics[0]]);
    Ok(())
}

#[test]
fn one_fold_for_each_row_matches_a_leave_one_out_loop() -> Result<()> {
    let mut expected = 0.0;
    for test_index in 0..Y.len() {
        let mut training_responses = Y.to_vec();
        let response = training_responses.remove(test_index);
        let variance = sum_centred_products(&training_responses, &training_responses)
            / training_responses.len() as f64;
        expected -= ((TAU * variance).ln()
            + (response - compute_mean(&training_responses)).powi(2) / variance)
            / 2.0;
    }
    let table = compare_line_with_constant(Some(Y.len()))?;
    assert_close(read_column(&table, "held_out")[1], expected, 1e-9);
    Ok(())
}

#[test]
fn integrated_bic_penalises_each_group_mean_and_variance() -> Result<()> {
    let fit = BalancedDesign::new().fit_intercept(Method::Hierarchical)?;
    let table = compare_pair(&fit, &fit, None)?;
    let expected = -2.0 * fit.estimates().log_evidence() + 4.0 * 48f64.ln();
    assert_close(read_column(&table, "ibic")[0], expected, 1e-9);
    assert_close(read_column(&table, "pxp")[0], 0.5, 1e-9);
    Ok(())
}

#[test]
fn fits_with_different_criteria_or_responses_are_rejected() -> Result<()> {
    let mut design = BalancedDesign::new();
    let ml_fit = design.fit_intercept(Method::Ml)?;
    let error =
        compare_pair(&ml_fit, &design.fit_intercept(Method::Hierarchical)?, None).unwrap_err();
    assert!(error.to_string().contains("only one is hierarchical"), "{error}");
    design.responses[0] += 1.0;
    let error = compare_pair(&ml_fit, &design.fit_intercept(Method::Ml)?, None).unwrap_err();
    assert!(error.to_string().contains("the responses differ"), "{error}");
    Ok(())
}
