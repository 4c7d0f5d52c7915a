//! Each estimator's results, and the contract that all estimators share.

use std::f64::consts::TAU;

use srkit_core::random::{create_rng, sample_index, sample_normal, sample_uniform};
use srkit_core::{Result, Runner};
use srkit_fit::{Family, Fit, FitOptions, Method, Status, TrialOptions};
use strum::VariantArray;

use crate::fixtures::{
    BalancedDesign, assert_close, build_model, compute_mean, compute_normal_nll, find_mean,
    fit_formula, fit_model, sum_centred_products, sum_squared_residuals,
};

#[test]
fn ml_of_one_subject_matches_ordinary_least_squares() -> Result<()> {
    let (x, y) = ([0.0, 1.0, 2.0, 3.0], [1.0, 2.0, 6.0, 7.0]);
    let fit = fit_formula("y ~ x", &[("x", &x), ("y", &y)], Method::Ml)?;
    // The line is 0.7 + 2.2·x, with a residual sum of squares of 1.8 on 2 degrees of freedom.
    let (slope, slope_error) = (find_mean(&fit, "x"), (0.9f64 / 5.0).sqrt());
    assert_close(find_mean(&fit, "intercept").estimate, 0.7, 1e-10);
    assert_close(slope.estimate, 2.2, 1e-10);
    assert_close(slope.se, slope_error, 1e-6);
    let t_statistic = 2.2 / slope_error;
    assert_close(slope.p, 1.0 - t_statistic / (2.0 + t_statistic.powi(2)).sqrt(), 1e-6);
    assert_close(find_mean(&fit, "sigma").natural, (1.8f64 / 4.0).sqrt(), 1e-10);
    assert_close(fit.estimates().nll(), compute_normal_nll(1.8, 4), 1e-10);
    Ok(())
}

#[test]
fn ml_group_mean_has_the_standard_error_of_the_subject_means() -> Result<()> {
    let fit = BalancedDesign::new().fit_intercept(Method::Ml)?;
    let means = BalancedDesign::SUBJECT_MEANS;
    let variance = sum_centred_products(&means, &means) / 5.0;
    let intercept = find_mean(&fit, "intercept");
    assert_close(intercept.estimate, compute_mean(&means), 1e-10);
    assert_close(intercept.variance, variance, 1e-10);
    assert_close(intercept.se, (variance / 6.0).sqrt(), 1e-10);
    Ok(())
}

fn fit_logistic_regression(x: &[f64], y: &[f64]) -> Result<Fit> {
    let options = TrialOptions { family: Some(Family::Bernoulli), ..TrialOptions::default() };
    fit_model(build_model("y ~ x", &[("x", x), ("y", y)], options)?, Method::Ml)
}

#[test]
fn ml_logistic_slope_is_the_log_odds_ratio_of_a_two_by_two_table() -> Result<()> {
    let x = [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 1.0];
    let fit = fit_logistic_regression(&x, &[1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0])?;
    let slope = find_mean(&fit, "x");
    assert_close(slope.estimate, ((3.0f64 / 2.0) / (1.0 / 3.0)).ln(), 1e-5);
    // Woolf's standard error is the root of the sum of the reciprocal counts.
    assert_close(slope.se, (1.0f64 + 1.0 / 3.0 + 1.0 / 3.0 + 1.0 / 2.0).sqrt(), 1e-5);
    Ok(())
}

#[test]
fn ml_reports_no_estimates_for_separated_responses() -> Result<()> {
    let fit = fit_logistic_regression(&[-2.0, -1.0, 1.0, 2.0], &[0.0, 0.0, 1.0, 1.0])?;
    let subject = &fit.estimates().subjects[0];
    assert_eq!((subject.status, subject.natural.len()), (Status::Separated, 0));
    assert_close(subject.nll, 0.0, 1e-6);
    Ok(())
}

/// Responses that are linear in a recency trace over three states, with a rate for each subject.
struct RecencyDesign {
    subject_ids: Vec<f64>,
    states: Vec<f64>,
    responses: Vec<f64>,
}

impl RecencyDesign {
    const TRIAL_COUNT: usize = 60;
    const RATES: [f64; 2] = [0.3, 0.6];
    const GRID_SIZE: usize = 1000;

    fn simulate() -> Self {
        let mut rng = create_rng(1, 0);
        let mut design =
            Self { subject_ids: Vec::new(), states: Vec::new(), responses: Vec::new() };
        for (index, rate) in Self::RATES.into_iter().enumerate() {
            let states: Vec<f64> =
                (0..Self::TRIAL_COUNT).map(|_| sample_index(3, &mut rng) as f64).collect();
            for trace in compute_recency(&states, rate) {
                design.subject_ids.push(index as f64);
                design.responses.push(2.0 * trace + 0.1 * sample_normal(&mut rng));
            }
            design.states.extend(states);
        }
        design
    }

    fn fit_recency(&self, method: Method) -> Result<Fit> {
        let columns =
            [("id", &self.subject_ids[..]), ("state", &self.states), ("y", &self.responses)];
        fit_formula("y ~ recency(state)", &columns, method)
    }

    /// Returns the rate on a grid that minimises the total negative log-likelihood of the subjects
    /// at `subject_indices`, and that minimum.
    fn search_grid(&self, subject_indices: &[usize]) -> (f64, f64) {
        let compute_nll = |index: usize, rate: f64| {
            let row_range = index * Self::TRIAL_COUNT..(index + 1) * Self::TRIAL_COUNT;
            let traces = compute_recency(&self.states[row_range.clone()], rate);
            // The first row of a sequence is not scored.
            let sum_of_squares =
                sum_squared_residuals(&traces[1..], &self.responses[row_range][1..]);
            compute_normal_nll(sum_of_squares, Self::TRIAL_COUNT - 1)
        };
        (1..Self::GRID_SIZE)
            .map(|step| step as f64 / Self::GRID_SIZE as f64)
            .map(|rate| (rate, subject_indices.iter().map(|&index| compute_nll(index, rate)).sum()))
            .min_by(|(_, left), (_, right)| f64::total_cmp(left, right))
            .expect("the grid has points")
    }
}

/// The reference implementation of `recency(s)` over three states.
fn compute_recency(states: &[f64], rate: f64) -> Vec<f64> {
    let mut traces = [1.0 / 3.0; 3];
    let mut values = Vec::new();
    for &state in states {
        values.push(traces[state as usize]);
        traces = traces.map(|trace| (1.0 - rate) * trace);
        traces[state as usize] += rate;
    }
    values
}

#[test]
fn ml_rate_of_each_subject_matches_a_grid_search() -> Result<()> {
    let design = RecencyDesign::simulate();
    let fit = design.fit_recency(Method::Ml)?;
    for (index, subject) in fit.estimates().subjects.iter().enumerate() {
        let (rate, nll) = design.search_grid(&[index]);
        assert_close(subject.estimate(0), rate, 1e-3);
        assert_close(subject.nll, nll, 1e-3);
    }
    Ok(())
}

#[test]
fn pooled_rate_matches_a_grid_search_over_all_subjects() -> Result<()> {
    let design = RecencyDesign::simulate();
    let fit = design.fit_recency(Method::Pooled)?;
    let (rate, nll) = design.search_grid(&[0, 1]);
    for subject in &fit.estimates().subjects {
        assert_close(subject.estimate(0), rate, 1e-3);
    }
    assert_close(fit.estimates().nll(), nll, 1e-3);
    Ok(())
}

/// The subjects have equal residual variances, so that of log sigma tends to 0. The model is then a
/// linear mixed model at the fitted sigma, for which the Laplace approximation is exact.
#[test]
fn laplace_em_matches_the_closed_form_of_a_balanced_random_intercept() -> Result<()> {
    let fit = BalancedDesign::new().fit_intercept(Method::Hierarchical)?;
    assert!(fit.estimates().converged);
    let (means, residuals) = (BalancedDesign::SUBJECT_MEANS, BalancedDesign::RESIDUALS);
    let (subject_count, row_count) = (means.len() as f64, residuals.len() as f64);
    let noise_variance = find_mean(&fit, "sigma").natural.expect("sigma has a mean").powi(2);
    let total_variance = sum_centred_products(&means, &means) / subject_count;
    let intercept_variance = total_variance - noise_variance / row_count;

    let (intercept, grand_mean) = (find_mean(&fit, "intercept"), compute_mean(&means));
    assert_close(intercept.estimate, grand_mean, 0.01);
    assert_close(intercept.variance, intercept_variance, 0.01 * total_variance);
    assert_close(intercept.se, (total_variance / (subject_count - 1.0)).sqrt(), 0.01);
    let intercept_index = fit.model().parameters().len() - 1;
    for (subject, mean) in fit.estimates().subjects.iter().zip(means) {
        let shrunken_mean = grand_mean + intercept_variance / total_variance * (mean - grand_mean);
        assert_close(subject.estimate(intercept_index), shrunken_mean, 0.01);
    }
    let subject_deviance = row_count * TAU.ln()
        + (row_count - 1.0) * noise_variance.ln()
        + (row_count * total_variance).ln()
        + sum_centred_products(&residuals, &residuals) / noise_variance
        + 1.0;
    assert_close(fit.estimates().log_evidence(), -subject_count * subject_deviance / 2.0, 0.05);
    Ok(())
}

#[test]
fn every_method_returns_results_that_match_its_capabilities() -> Result<()> {
    let runner = Runner::default();
    for &method in Method::VARIANTS {
        assert_eq!(method.to_string().parse::<Method>()?, method);
        let fit = BalancedDesign::new().fit_intercept(method)?;
        let (estimates, has_distribution) = (fit.estimates(), method.has_group_distribution());
        assert_eq!((estimates.method, estimates.count_fitted_subjects()), (method, 6));
        assert_close(find_mean(&fit, "intercept").estimate, 10.0, 0.5);
        for subject in &estimates.subjects {
            assert_eq!(subject.log_evidence.is_some(), has_distribution, "{method}");
        }
        assert_eq!(fit.simulate(true, 1, &runner).is_ok(), has_distribution, "{method}");
        Fit::from_estimates(fit.model().clone(), estimates.clone())?;
    }
    Ok(())
}

#[test]
fn option_of_another_method_is_rejected_with_the_methods_that_accept_it() -> Result<()> {
    let model = build_model("y ~ 1", &[("y", &[1.0, 2.0, 4.0])], TrialOptions::default())?;
    let options = FitOptions { iterations: Some(5), ..FitOptions::default() };
    let error = Fit::new(model, options, &Runner::default()).unwrap_err();
    assert_eq!(error.to_string(), "`--iterations` applies only to `--method` hierarchical");
    Ok(())
}

#[test]
fn ex_gaussian_without_right_skew_is_reported_on_a_bound() -> Result<()> {
    for seed in 0..5 {
        for (skew_sign, expected_status) in [(1.0, Status::Ok), (-1.0, Status::Bound)] {
            let rng = &mut create_rng(seed, 0);
            let responses: Vec<f64> = (0..400)
                .map(|_| sample_normal(rng) - skew_sign * 2.0 * sample_uniform(rng).ln())
                .collect();
            let options = TrialOptions { family: Some(Family::ExGaussian), ..Default::default() };
            let fit = fit_model(build_model("y ~ 1", &[("y", &responses)], options)?, Method::Ml)?;
            let subject = &fit.estimates().subjects[0];
            assert_eq!(subject.status, expected_status, "{:?}", subject.natural);
        }
    }
    Ok(())
}
