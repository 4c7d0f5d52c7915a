//! Scalar reference implementations of the learning rules, against which every kernel is tested.
#![allow(dead_code, clippy::needless_range_loop)]

use proptest::test_runner::{Config, RngSeed};
use srkit_core::simd::SimdLevel;
use srkit_core::table::MISSING;
use srkit_core::td::{Count, Setting, TdConfig, Trace};
use srkit_core::{Result, Runner, TaskContext};

pub type Rows = Vec<Vec<f64>>;

/// Returns a configuration that generates identical cases on every run. `PROPTEST_CASES` sets their
/// number.
pub fn create_seeded_config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Returns the result of `task` at each SIMD level, and asserts that it is identical on 1, 2 and 5
/// threads.
pub fn run_at_each_simd_level(
    task: impl Fn(&TaskContext) -> Result<Vec<f64>> + Sync,
) -> Vec<Vec<f64>> {
    let run_at_level = |simd_level| {
        let [single_threaded, multi_threaded @ ..] = [1, 2, 5].map(|thread_count| {
            Runner { threads: Some(thread_count), level: simd_level, progress: None }
                .run("Testing", f64::INFINITY, &task)
                .unwrap()
        });
        assert!(
            multi_threaded.iter().all(|result| *result == single_threaded),
            "the number of threads changed the result"
        );
        single_threaded
    };
    SimdLevel::all().into_iter().map(run_at_level).collect()
}

/// Returns the largest absolute difference, divided by the largest magnitude in `expected` or by 1
/// if that is larger. It is NaN if any value is NaN.
pub fn compute_relative_error(actual: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(actual.len(), expected.len());
    let scale = expected.iter().fold(1.0, |scale, value| value.abs().max(scale));
    actual
        .iter()
        .zip(expected)
        .map(|(actual, expected)| (actual - expected).abs() / scale)
        .max_by(f64::total_cmp)
        .unwrap_or(0.0)
}

pub fn compute_td_error(
    matrix: &Rows,
    from: usize,
    to: usize,
    gamma: f64,
    config: &TdConfig,
) -> Vec<f64> {
    let counted_state =
        if config.count == Count::Current { from } else { to } / config.rows_per_state;
    (0..config.state_count())
        .map(|j| f64::from(j == counted_state) + gamma * matrix[to][j] - matrix[from][j])
        .collect()
}

/// Runs TD(λ) with an update of every row, in O(n²) per step.
pub fn run_td(
    mut matrix: Rows,
    visits: &[u32],
    Setting { alpha, gamma, lambda }: Setting,
    config: &TdConfig,
) -> Rows {
    let mut traces = vec![0.0; matrix.len()];
    for step in visits.windows(2) {
        if step.contains(&MISSING) {
            traces.fill(0.0);
            continue;
        }
        let (from, to) = (step[0] as usize, step[1] as usize);
        let (error, reverse_error) = (
            compute_td_error(&matrix, from, to, gamma, config),
            compute_td_error(&matrix, to, from, gamma, config),
        );
        traces[from] = match config.trace {
            Trace::Accumulating => traces[from] + 1.0,
            Trace::Replacing => 1.0,
            Trace::Dutch => (1.0 - alpha) * traces[from] + 1.0,
        };
        for i in 0..matrix.len() {
            for j in 0..config.state_count() {
                matrix[i][j] += alpha * traces[i] * error[j];
            }
            traces[i] *= gamma * lambda;
        }
        if config.bidirectional && from != to && !config.terminal[to] {
            for j in 0..config.state_count() {
                matrix[to][j] += alpha * reverse_error[j];
            }
        }
    }
    matrix
}

/// Returns (I − γP)⁻¹, or P(I − γP)⁻¹ under `Count::Next`, by Gauss–Jordan elimination. The matrix
/// is diagonally dominant, so no pivoting is needed.
pub fn solve_closed_form(transitions: &Rows, gamma: f64, count: Count) -> Rows {
    let state_count = transitions.len();
    let get_identity_element = |i: usize, j: usize| f64::from(i == j);
    let get_rhs = |i: usize, j: usize| {
        if count == Count::Current { get_identity_element(i, j) } else { transitions[i][j] }
    };
    let create_row = |i| {
        (0..state_count)
            .map(|j| get_identity_element(i, j) - gamma * transitions[i][j])
            .chain((0..state_count).map(|j| get_rhs(i, j)))
            .collect()
    };
    let mut augmented_matrix: Rows = (0..state_count).map(create_row).collect();
    for k in 0..state_count {
        let pivot: Vec<f64> =
            augmented_matrix[k].iter().map(|value| value / augmented_matrix[k][k]).collect();
        for row in &mut augmented_matrix {
            let factor = row[k];
            for (value, pivot) in row.iter_mut().zip(&pivot) {
                *value -= factor * pivot;
            }
        }
        augmented_matrix[k] = pivot;
    }
    augmented_matrix.into_iter().map(|row| row[state_count..].to_vec()).collect()
}

/// Returns the derivative of each output of `compute_outputs` with respect to `rates[index]`, by
/// central differences.
pub fn compute_central_differences(
    compute_outputs: impl Fn([f64; 3]) -> Vec<f64>,
    rates: [f64; 3],
    index: usize,
) -> Vec<f64> {
    let [upper_outputs, lower_outputs] = [1e-6, -1e-6].map(|step| {
        let mut perturbed_rates = rates;
        perturbed_rates[index] += step;
        compute_outputs(perturbed_rates)
    });
    upper_outputs.iter().zip(lower_outputs).map(|(upper, lower)| (upper - lower) / 2e-6).collect()
}
