//! The policy library, which copies ψ lazily, against a reference implementation of the rule of
//! Barreto et al. (2017).

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use srkit_agents::{Choice, Library, Policy};
use srkit_core::random::{SeededRng, create_rng, sample_index, sample_uniform};

const STATE_COUNT: usize = 6;
const ACTION_COUNT: usize = 3;
const ALPHA: f64 = 0.4;
const GAMMA: f64 = 0.8;

#[derive(Clone)]
struct ReferenceTask {
    /// ψ by state, action and feature.
    psi: Vec<Vec<Vec<f64>>>,
    weights: Vec<f64>,
}

/// Returns the task and the action with the maximum ψ·`weights`, or the last of those that are
/// tied.
fn find_best_choice(tasks: &[ReferenceTask], state: usize, weights: &[f64]) -> Choice {
    let compute_value = |choice: &Choice| -> f64 {
        tasks[choice.task].psi[state][choice.action].iter().zip(weights).map(|(a, b)| a * b).sum()
    };
    let choices = (0..tasks.len())
        .flat_map(|task| (0..ACTION_COUNT).map(move |action| Choice { task, action }));
    choices.max_by(|a, b| compute_value(a).total_cmp(&compute_value(b))).unwrap()
}

fn compare_with_reference(feature_count: usize, step_count: usize, rng: &mut SeededRng) {
    let sample_vector = |rng: &mut SeededRng| -> Vec<f64> {
        (0..feature_count).map(|_| 2.0 * sample_uniform(rng) - 1.0).collect()
    };
    let mut library = Library::new(feature_count);
    let psi = vec![vec![Vec::new(); ACTION_COUNT]; STATE_COUNT];
    let mut tasks = vec![ReferenceTask { psi, weights: sample_vector(rng) }];
    library.add_task(&tasks[0].weights);
    // Random initial values ensure that no two actions are tied.
    for state_psi in &mut tasks[0].psi {
        let state = library.add_state(ACTION_COUNT);
        for (action, psi) in state_psi.iter_mut().enumerate() {
            *psi = sample_vector(rng);
            library.learn_step((state, Choice { action, task: 0 }), (psi, None), [1.0, 0.0], rng);
        }
    }
    for current_task in 1..5 {
        let weights = sample_vector(rng);
        tasks.push(ReferenceTask { weights: weights.clone(), ..tasks[current_task - 1].clone() });
        library.add_task(&weights);
        for _ in 0..step_count {
            let (state, next_state) =
                (sample_index(STATE_COUNT, rng), sample_index(STATE_COUNT, rng));
            let features = sample_vector(rng);
            let Choice { task, action } = find_best_choice(&tasks, state, &weights);
            let choice = library.select_action(state, Policy::Greedy(0.0), rng);
            assert_eq!((choice.task, choice.action), (task, action));
            library.learn_step((state, choice), (&features, Some(next_state)), [ALPHA, GAMMA], rng);

            let mut updates =
                vec![(current_task, find_best_choice(&tasks, next_state, &weights).action)];
            if task < current_task {
                let next_choice =
                    find_best_choice(&tasks[task..=task], next_state, &tasks[task].weights);
                updates.push((task, next_choice.action));
            }
            for (task, next_action) in updates {
                let psi = &mut tasks[task].psi;
                for (index, feature) in features.iter().enumerate() {
                    let target = feature + GAMMA * psi[next_state][next_action][index];
                    psi[state][action][index] += ALPHA * (target - psi[state][action][index]);
                }
            }
        }
    }
    for (task, expected) in tasks.iter().enumerate() {
        for (state, psi) in expected.psi.iter().enumerate() {
            assert_eq!(library.get_successor_features(task, state), psi.concat());
        }
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn library_matches_reference_implementation(
        feature_count in 1..7usize,
        step_count in 1..40usize,
        seed in any::<u64>(),
    ) {
        compare_with_reference(feature_count, step_count, &mut create_rng(seed, 0));
    }
}
