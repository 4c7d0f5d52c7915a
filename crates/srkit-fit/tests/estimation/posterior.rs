//! Posteriors and posterior modes, against closed forms.

use std::f64::consts::TAU;

use srkit_core::{Result, Runner};
use srkit_fit::{CompareOptions, Fit, FitOptions, Method, TrialOptions, compare_fits};

use crate::fixtures::{
    BalancedDesign, assert_close, build_model, compute_mean, find_mean, read_column,
};

/// These priors fix σ at 2 for every subject and the SD of the intercepts at 1.5, so that the
/// posterior of the group's intercept is normal.
const CONJUGATE_PRIORS: &str = "intercept=normal(8,1),sd(intercept)=uniform(1.499,1.501),\
                                sigma=uniform(1.999,2.001),sd(sigma)=half-normal(0.0001)";
const PRIOR_MEAN: f64 = 8.0;
/// The variance of a subject's mean response about the group's intercept.
const SUBJECT_VARIANCE: f64 = 1.5 * 1.5 + 4.0 / 8.0;

fn fit_intercept(method: Method, prior: &str, threads: usize) -> Result<Fit> {
    let design = BalancedDesign::new();
    let columns = [("id", &design.subject_ids[..]), ("y", &design.responses)];
    let draws = (method == Method::Bayes).then_some(2000);
    let options = FitOptions {
        method: Some(method),
        prior: Some(prior.into()),
        seed: Some(1),
        draws,
        ..FitOptions::default()
    };
    let runner = Runner { threads: Some(threads), ..Runner::default() };
    Fit::new(build_model("y ~ 1", &columns, TrialOptions::default())?, options, &runner)
}

/// Returns the posterior mean and variance of the group's intercept, given these `subject_means`.
fn compute_group_posterior(subject_means: &[f64]) -> (f64, f64) {
    let variance = (1.0 + subject_means.len() as f64 / SUBJECT_VARIANCE).recip();
    (variance * (PRIOR_MEAN + subject_means.iter().sum::<f64>() / SUBJECT_VARIANCE), variance)
}

/// Returns the log density of a subject's rows if their mean has this `deviation` and `variance`.
fn compute_log_marginal_likelihood(deviation: f64, variance: f64) -> f64 {
    let sum_of_squares: f64 = BalancedDesign::RESIDUALS.iter().map(|value| value * value).sum();
    let within_subject = sum_of_squares / 4.0 + 7.0 * (TAU * 4.0).ln() + 8f64.ln();
    -(within_subject + deviation * deviation / variance + (TAU * variance).ln()) / 2.0
}

#[test]
fn a_conjugate_posterior_and_its_evidence_match_their_closed_forms() -> Result<()> {
    let fit = fit_intercept(Method::Bayes, CONJUGATE_PRIORS, 2)?;
    let (mean, variance) = compute_group_posterior(&BalancedDesign::SUBJECT_MEANS);
    let (row, sd) = (find_mean(&fit, "intercept"), variance.sqrt());
    assert!(fit.estimates().converged);
    // With 2,000 effective draws, these are four Monte Carlo standard errors.
    assert_close(row.estimate, mean, 0.09 * sd);
    assert_close(row.se, sd, 0.07 * sd);
    assert_close(row.interval.map(|[lower, _]| lower), mean - 1.96 * sd, 0.25 * sd);
    for (subject, subject_mean) in
        fit.estimates().subjects.iter().zip(BalancedDesign::SUBJECT_MEANS)
    {
        let shrinkage = 0.5 / SUBJECT_VARIANCE;
        assert_close(subject.natural[1], subject_mean + shrinkage * (mean - subject_mean), 0.06);
        let deviation = subject_mean - row.estimate.unwrap_or(f64::NAN);
        assert_close(
            subject.log_evidence,
            compute_log_marginal_likelihood(deviation, SUBJECT_VARIANCE),
            0.03,
        );
    }
    Ok(())
}

#[test]
fn elpd_is_the_predictive_density_of_each_subject_given_the_others() -> Result<()> {
    let fit = fit_intercept(Method::Bayes, CONJUGATE_PRIORS, 2)?;
    let fits = [("first".to_string(), &fit), ("second".to_string(), &fit)];
    let options = CompareOptions { by_subject: true, folds: Some(6) };
    let table = compare_fits(&fits, options, &Runner::default())?.table;
    for (index, subject_mean) in BalancedDesign::SUBJECT_MEANS.into_iter().enumerate() {
        let mut other_means = BalancedDesign::SUBJECT_MEANS.to_vec();
        other_means.remove(index);
        let (mean, variance) = compute_group_posterior(&other_means);
        let expected =
            compute_log_marginal_likelihood(subject_mean - mean, SUBJECT_VARIANCE + variance);
        assert_close(read_column(&table, "elpd")[index], expected, 0.1);
        assert_close(read_column(&table, "held_out")[index], expected, 0.15);
    }
    Ok(())
}

#[test]
fn draws_do_not_depend_on_the_number_of_threads() -> Result<()> {
    let [serial_fit, parallel_fit] =
        [1, 3].map(|threads| fit_intercept(Method::Bayes, "", threads));
    let (serial_fit, parallel_fit) = (serial_fit?, parallel_fit?);
    for (left, right) in serial_fit.draws()?.draws.iter().zip(&parallel_fit.draws()?.draws) {
        assert_eq!(left.subject_values, right.subject_values);
    }
    Ok(())
}

#[test]
fn map_with_a_known_sigma_is_the_precision_weighted_mean() -> Result<()> {
    let fit = fit_intercept(Method::Map, "intercept=normal(8,1),sigma=uniform(2,2.0000001)", 1)?;
    let expected = BalancedDesign::SUBJECT_MEANS.map(|mean| (PRIOR_MEAN + 2.0 * mean) / 3.0);
    for (subject, expected) in fit.estimates().subjects.iter().zip(expected) {
        assert_close(subject.natural[1], expected, 1e-6);
    }
    assert_close(find_mean(&fit, "intercept").estimate, compute_mean(&expected), 1e-6);
    Ok(())
}
