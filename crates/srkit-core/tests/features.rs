//! Tests of TD and LSTD on features, against a step-by-step reference and a closed form.

mod reference;

use proptest::prelude::*;
use reference::{compute_relative_error, create_seeded_config, run_at_each_simd_level};
use srkit_core::features::{FeatureTdConfig, Samples, Step, fit_lstd, fit_td};
use srkit_core::random::{create_rng, sample_uniform};
use srkit_core::td::{Count, Trace};

/// Runs TD(λ) one step at a time, and returns W = Mᵀ in row-major order.
fn run_reference_td(rows: &[&[f64]], steps: &[Step], config: &FeatureTdConfig) -> Vec<f64> {
    let feature_count = rows[0].len();
    let mut matrix: Vec<f64> = (0..feature_count * feature_count)
        .map(|index| {
            f64::from(config.starts_as_identity && index / feature_count == index % feature_count)
        })
        .collect();
    let mut traces = vec![0.0; feature_count];
    for step in steps {
        let (current_features, next_features) = (rows[step.from as usize], rows[step.to as usize]);
        let compute_psi = |phi: &[f64], j: usize| {
            (0..feature_count).map(|i| phi[i] * matrix[i * feature_count + j]).sum::<f64>()
        };
        let compute_error = |j: usize| match (config.count, step.is_terminal) {
            (Count::Current, false) => {
                current_features[j] + step.discount * compute_psi(next_features, j)
                    - compute_psi(current_features, j)
            }
            (Count::Current, true) => {
                current_features[j] + step.discount * next_features[j]
                    - compute_psi(current_features, j)
            }
            (Count::Next, false) => {
                next_features[j] + step.discount * compute_psi(next_features, j)
                    - compute_psi(current_features, j)
            }
            (Count::Next, true) => next_features[j] - compute_psi(current_features, j),
        };
        let errors: Vec<f64> = (0..feature_count).map(compute_error).collect();
        if step.is_first {
            traces.fill(0.0);
        }
        let trace_dot_features: f64 =
            traces.iter().zip(current_features).map(|(traces, phi)| traces * phi).sum();
        for i in 0..feature_count {
            traces[i] = match config.trace {
                Trace::Accumulating => traces[i] + current_features[i],
                Trace::Replacing => traces[i].max(current_features[i]),
                Trace::Dutch => {
                    traces[i] + current_features[i]
                        - config.alpha * trace_dot_features * current_features[i]
                }
            };
            for j in 0..feature_count {
                matrix[i * feature_count + j] += config.alpha * traces[i] * errors[j];
            }
            traces[i] *= step.discount * config.lambda;
        }
    }
    matrix
}

proptest! {
    #![proptest_config(create_seeded_config())]

    #[test]
    fn blocked_td_matches_the_reference(
        feature_count in prop_oneof![4 => 1..70usize, 1 => 70..130usize],
        step_count in 1..260u32,
        density in prop_oneof![Just(1.0), 0.02..0.3],
        count in prop_oneof![Just(Count::Current), Just(Count::Next)],
        trace in prop_oneof![
            Just(Trace::Dutch),
            Just(Trace::Accumulating),
            Just(Trace::Replacing),
        ],
        lambda in prop_oneof![Just(0.0), 0.0..0.9],
        (starts_as_identity, seed) in any::<(bool, u64)>(),
    ) {
        let rng = &mut create_rng(seed, 0);
        let sample_feature = |_| {
            let is_nonzero = sample_uniform(rng) < density;
            if is_nonzero && trace == Trace::Replacing {
                f64::from(sample_uniform(rng) < 0.7)
            } else {
                f64::from(is_nonzero) * (2.0 * sample_uniform(rng) - 1.0)
            }
        };
        let value_count = feature_count * (step_count as usize + 1);
        let values: Vec<f64> = (0..value_count).map(sample_feature).collect();
        let mut has_ended = true;
        let sample_step = |from| {
            let is_terminal = sample_uniform(rng) < 0.03;
            let is_first = has_ended || sample_uniform(rng) < 0.03;
            has_ended = is_terminal;
            Step { from, to: from + 1, discount: sample_uniform(rng), is_first, is_terminal }
        };
        let steps: Vec<Step> = (0..step_count).map(sample_step).collect();
        let alpha = 0.3 / feature_count as f64;
        let config = FeatureTdConfig { count, alpha, lambda, trace, starts_as_identity };
        let rows: Vec<_> = values.chunks(feature_count).collect();
        let expected = run_reference_td(&rows, &steps, &config);
        let samples = Samples { values: &values, input_count: feature_count, basis: None };
        let results =
            run_at_each_simd_level(|context| Ok(fit_td(samples, &steps, &config, context)?.to_vec()));
        for actual in results {
            prop_assert!(compute_relative_error(&actual, &expected) < 1e-13);
        }
    }
}

#[test]
fn lstd_with_one_hot_features_gives_the_sr_of_a_cycle() {
    let (state_count, gamma) = (5, 0.9);
    let values: Vec<f64> = (0..state_count * state_count)
        .map(|index| f64::from(index / state_count == index % state_count))
        .collect();
    let samples = Samples { values: &values, input_count: state_count, basis: None };
    let mut transitions = vec![vec![0.0; state_count]; state_count];
    let mut steps = Vec::new();
    for (from, row) in transitions.iter_mut().enumerate() {
        let to = (from + 1) % state_count;
        row[to] = 1.0;
        let (from, to) = (from as u32, to as u32);
        steps.push(Step { from, to, discount: gamma, is_first: from == 0, is_terminal: false });
    }
    for (count, lambda) in [(Count::Current, 0.0), (Count::Next, 0.5)] {
        let config = FeatureTdConfig {
            count,
            alpha: 0.0,
            lambda,
            trace: Trace::Accumulating,
            starts_as_identity: true,
        };
        let expected = reference::solve_closed_form(&transitions, gamma, count).concat();
        for actual in run_at_each_simd_level(|context| {
            Ok(fit_lstd(samples, &steps, &config, context)?.0.to_vec())
        }) {
            assert!(compute_relative_error(&actual, &expected) < 1e-12);
        }
    }
}
