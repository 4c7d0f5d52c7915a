//! Recovery of a straight line, whose sampling distributions are known.

use srkit_core::{Result, Runner, TaskContext};
use srkit_fit::{
    CandidateModel, FitOptions, Method, RecoveryDesign, RecoveryMode, RecoveryPlan,
    RecoveryResults, SimulationParameters, Values,
};

use crate::fixtures::{
    assert_close, find_mean, fit_formula, read_column, sum_centred_products, sum_squared_residuals,
};

const X: [f64; 8] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
const Y: [f64; 8] = [1.0, 4.0, 0.5, 3.0, 5.0, 1.5, 3.5, 5.5];
const REPLICATE_COUNT: usize = 2000;

fn build_candidate(formula: &str) -> Result<CandidateModel> {
    let fit = fit_formula(formula, &[("x", &X), ("y", &Y)], Method::Ml)?;
    let estimates = Some(fit.estimates().clone());
    Ok(CandidateModel { name: formula.into(), model: fit.model().clone(), estimates })
}

fn run_recovery(mode: RecoveryMode, overrides: &SimulationParameters) -> Result<RecoveryResults> {
    let candidates = vec![build_candidate("y ~ x")?];
    let design = RecoveryDesign::new(candidates, mode, overrides, FitOptions::default())?;
    let plan = RecoveryPlan::new(design, 1, &Runner::default())?;
    let context = TaskContext::single_threaded(Default::default());
    let jobs = plan.list_jobs(REPLICATE_COUNT, &[])?;
    let replicates =
        jobs.into_iter().map(|job| plan.run_job(job, &context)).collect::<Result<_>>()?;
    RecoveryResults::new(plan.metadata().clone(), replicates)
}

/// Returns four Monte Carlo standard errors of an estimate of `probability`.
fn compute_tolerance(probability: f64) -> f64 {
    4.0 * (probability * (1.0 - probability) / REPLICATE_COUNT as f64).sqrt()
}

#[test]
fn recovered_slope_has_the_bias_rmse_and_coverage_of_least_squares() -> Result<()> {
    let parameters = Values::Named(vec![("x".into(), 2.0), ("sigma".into(), 3.0)]);
    let overrides =
        SimulationParameters { parameters: Some(parameters), ..SimulationParameters::default() };
    let table = run_recovery(RecoveryMode::Recovery, &overrides)?.build_table("parameters")?;
    let read_slope = |column| read_column(&table, column)[2];
    let standard_error = 3.0 / sum_centred_products(&X, &X).sqrt();
    let bias_tolerance = 4.0 * standard_error / (REPLICATE_COUNT as f64).sqrt();
    assert_close(read_slope("truth"), 2.0, 1e-12);
    assert_close(read_slope("bias"), 0.0, bias_tolerance);
    assert_close(read_slope("rmse"), standard_error, bias_tolerance / 2f64.sqrt());
    assert_close(read_slope("coverage"), 0.95, compute_tolerance(0.95));
    Ok(())
}

/// The likelihood ratio of a slope is a monotonic function of |t|, so the two tests are equivalent.
#[test]
fn simulated_likelihood_ratio_test_matches_the_t_test() -> Result<()> {
    let mode = RecoveryMode::NullModelTest(Box::new(build_candidate("y ~ 1")?));
    let table = run_recovery(mode, &SimulationParameters::default())?.build_table("test")?;
    let variance_ratio = sum_centred_products(&Y, &Y) / sum_squared_residuals(&X, &Y);
    assert_close(read_column(&table, "statistic")[0], 8.0 * variance_ratio.ln(), 1e-9);
    let line = fit_formula("y ~ x", &[("x", &X), ("y", &Y)], Method::Ml)?;
    let p_value = find_mean(&line, "x").p.expect("a slope has a p-value");
    assert_close(read_column(&table, "p")[0], p_value, compute_tolerance(p_value));
    Ok(())
}
