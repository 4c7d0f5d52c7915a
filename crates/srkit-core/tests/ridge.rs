//! Tests of ridge LSTD(λ) against its defining equations and against closed forms.

mod reference;

use faer::Mat;
use faer::linalg::solvers::Solve;
use proptest::prelude::*;
use reference::{compute_relative_error, create_seeded_config, run_at_each_simd_level};
use srkit_core::TaskContext;
use srkit_core::features::{RidgeOptions, Samples, Step, fit_ridge_lstd, fit_ridge_weights};
use srkit_core::random::{create_rng, sample_index, sample_normal, sample_uniform};
use srkit_core::td::Count;

const DEFAULTS: RidgeOptions =
    RidgeOptions { count: Count::Current, lambda: None, starts_as_identity: true };

fn create_path(step_count: usize, discount: f64) -> Vec<Step> {
    let create_step =
        |from| Step { from, to: from + 1, discount, is_first: from == 0, is_terminal: false };
    (0..step_count as u32).map(create_step).collect()
}

fn create_context() -> TaskContext {
    TaskContext::single_threaded(Default::default())
}

/// Solves the penalised equations with eligibility traces, one step at a time, and returns W in
/// row-major order.
fn solve_reference(
    rows: &[&[f64]],
    steps: &[Step],
    options: RidgeOptions,
    lambda: f64,
    penalty: f64,
) -> Vec<f64> {
    let feature_count = rows[0].len();
    let scales = Mat::from_fn(feature_count, feature_count, |row, column| {
        f64::from(row == column) / rows.iter().fold(0.0, |max, values| values[row].abs().max(max))
    });
    let get_features =
        |row: u32| Mat::from_fn(feature_count, 1, |index, _| rows[row as usize][index]);
    let (mut system, mut target, mut gram) = (
        Mat::zeros(feature_count, feature_count),
        Mat::zeros(feature_count, feature_count),
        Mat::zeros(feature_count, feature_count),
    );
    let (mut trace, mut sum, mut trace_length, mut penalty_unit) =
        (Mat::zeros(feature_count, 1), Mat::zeros(feature_count, 1), 0.0, 0.0);
    for step in steps {
        let (current_features, next_features) = (get_features(step.from), get_features(step.to));
        let discount = if step.is_terminal { 0.0 } else { step.discount };
        let cumulant = match options.count {
            Count::Current => &current_features + &next_features * (step.discount - discount),
            Count::Next => next_features.clone(),
        };
        trace = &trace * f64::from(!step.is_first) + &current_features;
        trace_length = trace_length * f64::from(!step.is_first) + 1.0;
        system += &trace * (&current_features - &next_features * discount).transpose();
        target += &trace * cumulant.transpose();
        gram += &current_features * current_features.transpose();
        sum += &current_features;
        penalty_unit += trace_length * (1.0 - discount) / steps.len() as f64;
        (trace, trace_length) = (trace * (discount * lambda), trace_length * discount * lambda);
    }
    let identity = Mat::<f64>::identity(feature_count, feature_count);
    let (gram, initial_matrix) =
        (&scales * gram * &scales, &identity * f64::from(options.starts_as_identity));
    let mean_square = gram.diagonal().column_vector().sum() / feature_count as f64;
    let intercept =
        (gram + &identity * (1e-10 * mean_square)).partial_piv_lu().solve(&scales * sum);
    let projection = &intercept * intercept.transpose() / intercept.squared_norm_l2();
    let penalties =
        (identity * penalty - projection * (penalty - 1e-10)) * (mean_square * penalty_unit);
    let delta = (&scales * &system * &scales + penalties)
        .partial_piv_lu()
        .solve(&scales * (target - system * &initial_matrix));
    let matrix = initial_matrix + scales * delta;
    (0..feature_count * feature_count)
        .map(|index| matrix[(index / feature_count, index % feature_count)])
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..create_seeded_config() })]

    #[test]
    fn matrix_solves_the_equations_at_the_selected_lambda_and_penalty(
        feature_count in prop_oneof![5 => 1..20usize, 1 => 105..135usize],
        density in prop_oneof![Just(1.0), Just(0.05)],
        count in prop_oneof![Just(Count::Current), Just(Count::Next)],
        lambda in prop_oneof![Just(None), (0.0..1.0).prop_map(Some)],
        (starts_as_identity, seed) in any::<(bool, u64)>(),
    ) {
        let (rng, step_count) = (&mut create_rng(seed, 0), 600 + 4 * feature_count);
        let values: Vec<f64> = (0..feature_count * (step_count + 1))
            .map(|_| f64::from(sample_uniform(rng) < density) * sample_uniform(rng))
            .collect();
        let (mut steps, mut has_ended) = (create_path(step_count, 0.0), true);
        for step in &mut steps {
            step.discount = 0.7 + 0.3 * sample_uniform(rng);
            step.is_terminal = sample_uniform(rng) < 0.03;
            step.is_first = has_ended || sample_uniform(rng) < 0.03;
            has_ended = step.is_terminal;
        }
        let samples = Samples { values: &values, input_count: feature_count, basis: None };
        let options = RidgeOptions { count, lambda, starts_as_identity };
        let fit = fit_ridge_lstd(samples, &steps, options, &create_context()).unwrap();
        prop_assert!(lambda.is_none_or(|lambda| lambda == fit.lambda));
        let rows: Vec<_> = values.chunks(feature_count).collect();
        let expected = solve_reference(&rows, &steps, options, fit.lambda, fit.penalty);
        prop_assert!(compute_relative_error(&fit.matrix, &expected) < 1e-8);
    }
}

/// Returns independent AR(1) series with unit innovations, in row-major order.
fn simulate_autoregression(row_count: usize, width: usize, coefficient: f64) -> Vec<f64> {
    let (rng, mut values) = (&mut create_rng(1, 0), vec![0.0; row_count * width]);
    for index in width..values.len() {
        values[index] = coefficient * values[index - width] + sample_normal(rng);
    }
    values
}

#[test]
fn autoregression_has_its_closed_form_sums_and_r_squared() {
    let (coefficient, gamma) = (0.8, 0.9);
    let values = simulate_autoregression(100_001, 2, coefficient);
    let samples = Samples { values: &values, input_count: 2, basis: None };
    let fit =
        fit_ridge_lstd(samples, &create_path(100_000, gamma), DEFAULTS, &create_context()).unwrap();
    let gain = 1.0 / (1.0 - gamma * coefficient);
    assert!(compute_relative_error(&fit.matrix, &[gain, 0.0, 0.0, gain]) < 0.03);
    // A return is gain·(x + Σ γᵏ·εₖ), over the innovations from k = 1.
    let (explained_variance, unexplained_variance) =
        (1.0 / (1.0 - coefficient * coefficient), gamma * gamma / (1.0 - gamma * gamma));
    assert!(
        (fit.held_out_r_squared.unwrap()
            - explained_variance / (explained_variance + unexplained_variance))
            .abs()
            < 0.02
    );
}

#[test]
fn thread_count_and_simd_level_do_not_change_the_result() {
    let values = simulate_autoregression(1001, 110, 0.5);
    let (samples, steps) =
        (Samples { values: &values, input_count: 110, basis: None }, create_path(1000, 0.8));
    let matrices = run_at_each_simd_level(|context| {
        Ok(fit_ridge_lstd(samples, &steps, DEFAULTS, context)?.matrix.to_vec())
    });
    assert!(matrices.iter().all(|matrix| compute_relative_error(matrix, &matrices[0]) < 1e-12));
}

#[test]
fn rows_of_a_one_hot_matrix_sum_to_the_horizon_with_one_held_out_fold() {
    let (feature_count, rng) = (600, &mut create_rng(2, 0));
    let values: Vec<f64> = (0..feature_count * feature_count)
        .map(|index| f64::from(index / feature_count == index % feature_count))
        .collect();
    let (mut steps, mut state) = (create_path(12_000, 0.9), 0);
    for step in &mut steps {
        step.from = state;
        state = sample_index(feature_count, rng) as u32;
        step.to = state;
    }
    let fit = fit_ridge_lstd(
        Samples { values: &values, input_count: feature_count, basis: None },
        &steps,
        DEFAULTS,
        &create_context(),
    )
    .unwrap();
    let row_sums: Vec<f64> = fit.matrix.chunks(feature_count).map(|row| row.iter().sum()).collect();
    assert!(compute_relative_error(&row_sums, &vec![10.0; feature_count]) < 1e-6);
    // The states are independent, so only the current one is predictable: R² = 1 − γ².
    assert!((fit.held_out_r_squared.unwrap() - 0.19).abs() < 0.03);
}

#[test]
fn a_linear_reward_is_recovered_in_any_units() {
    let (expected, units) = ([2.0, -1.0, 0.5], [1e-9, 1.0, 1e9]);
    let unscaled_values = simulate_autoregression(500, 3, 0.5);
    let compute_reward =
        |row: &[f64]| row.iter().zip(expected).map(|(value, weight)| value * weight).sum::<f64>();
    let rewards: Vec<(u32, f64)> =
        (0..).zip(unscaled_values.chunks(3).map(compute_reward)).collect();
    let values: Vec<f64> = unscaled_values
        .iter()
        .zip(units.iter().cycle())
        .map(|(value, unit)| value * unit)
        .collect();
    let weights = fit_ridge_weights(
        Samples { values: &values, input_count: 3, basis: None },
        &rewards,
        &create_context(),
    )
    .unwrap();
    let actual: Vec<f64> = weights.iter().zip(units).map(|(weight, unit)| weight * unit).collect();
    assert!(compute_relative_error(&actual, &expected) < 1e-7);
}
