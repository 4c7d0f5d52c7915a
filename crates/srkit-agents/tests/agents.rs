//! Planning and action selection against reference implementations, and the determinism of runs.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use srkit_agents::learner::{ModelOutcome, Planner, TdValueTable};
use srkit_agents::{
    AgentKind, BUILT_IN_WORLDS, Experiment, MazeDynamics, MdpBuilder, Phase, Policy, Schedule,
    Settings, StateActionSpace,
};
use srkit_core::Runner;
use srkit_core::markov::States;
use srkit_core::random::create_rng;

const STATE_COUNT: usize = 6;
const ACTION_COUNT: usize = 2;
const PAIR_COUNT: usize = STATE_COUNT * ACTION_COUNT;

/// Returns Q by synchronous value iteration, with far more sweeps than convergence needs.
fn compute_reference_values(p: &[Vec<f64>], w: &[f64], gamma: f64) -> Vec<f64> {
    let mut q = vec![0.0; p.len()];
    for _ in 0..500 {
        let state_values: Vec<f64> = q
            .chunks(ACTION_COUNT)
            .map(|values| values.iter().copied().fold(f64::MIN, f64::max))
            .collect();
        q = p
            .iter()
            .map(|row| {
                (0..STATE_COUNT)
                    .map(|next_state| {
                        row[next_state] * (w[next_state] + gamma * state_values[next_state])
                    })
                    .sum()
            })
            .collect();
    }
    q
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn incremental_planning_matches_full_value_iteration(
        steps in vec((0..PAIR_COUNT, 0..STATE_COUNT, prop_oneof![Just(0.0), -1.0..1.0]), 0..60),
        [alpha, gamma, reward_alpha] in [0.01..=1.0, 0.0..=0.9, 0.01..=1.0],
    ) {
        let [states, actions] = [STATE_COUNT, ACTION_COUNT].map(|count| States::numbered(0, count));
        let space = Arc::new(StateActionSpace::with_all_pairs(states, actions).unwrap());
        let mut planner = Planner::<1>::new(space, [alpha, gamma, reward_alpha].map(Into::into));
        let (mut p, mut w) = (vec![vec![0.0; STATE_COUNT]; PAIR_COUNT], [0.0; STATE_COUNT]);
        for (pair, next, reward) in steps {
            let learning_rate = if p[pair].iter().sum::<f64>() == 0.0 { 1.0 } else { alpha };
            for (state, probability) in p[pair].iter_mut().enumerate() {
                *probability += learning_rate * (f64::from(state == next) - *probability);
            }
            w[next] += reward_alpha * (reward - w[next]);
            planner.learn_step(pair, next);
            planner.learn_reward(next, reward);
            planner.plan(|| Ok(())).unwrap();
        }
        for (pair, expected) in compute_reference_values(&p, &w, gamma).into_iter().enumerate() {
            prop_assert!((planner.get_value(pair).value() - expected).abs() < 1e-9);
        }
    }
}

#[test]
fn action_frequencies_match_closed_forms() {
    let (values, sample_count) = ([1.0, -1.0, 1.0, 0.5], 200_000);
    let total: f64 = values.iter().map(|value: &f64| (2.0 * value).exp()).sum();
    let softmax = values.map(|value| (2.0 * value).exp() / total);
    for (policy, expected) in
        [(Policy::Greedy(0.2), [0.45, 0.05, 0.45, 0.05]), (Policy::Softmax(2.0), softmax)]
    {
        let (mut frequencies, mut probabilities, mut rng) = ([0.0; 4], values, create_rng(1, 0));
        for _ in 0..sample_count {
            frequencies[policy.sample_action(&values, &mut rng)] += 1.0 / f64::from(sample_count);
        }
        policy.convert_to_probabilities(&mut probabilities);
        for action in 0..4 {
            assert!((probabilities[action] - expected[action]).abs() < 1e-15);
            assert!(
                (frequencies[action] - expected[action]).abs() < 0.005,
                "{policy:?} gave {frequencies:?}"
            );
        }
    }
}

#[test]
fn runs_depend_on_the_seed_and_not_on_the_thread_count() {
    for name in BUILT_IN_WORLDS {
        let builder = MdpBuilder::from_name(name, MazeDynamics { slip: 0.1, step_reward: 0.0 })
            .unwrap()
            .unwrap();
        let mdp = builder.build().unwrap();
        let schedule = Schedule {
            max_episodes: 30,
            max_total_steps: 300,
            max_steps: 100,
            epsilon: None,
            is_learning: true,
            offline_replay_count: 5,
        };
        let run_experiment = |seed, thread_count| {
            let experiment = Experiment {
                space: mdp.space().clone(),
                agents: AgentKind::ALL.into(),
                settings: Settings::default(),
                phases: vec![Phase { mdp: Some(mdp.clone()), schedule }],
                run_count: 2,
                seed,
                logs_steps: true,
                successor_states: mdp.starts().into(),
            };
            format!(
                "{:?}",
                experiment
                    .simulate(&Runner { threads: Some(thread_count), ..Runner::default() })
                    .unwrap()
            )
        };
        assert!(run_experiment(1, 1) == run_experiment(1, 3), "the threads changed {name}");
        assert!(run_experiment(1, 1) != run_experiment(2, 1), "the seed did not change {name}");
    }
}

#[test]
fn reset_learners_equal_new_ones() {
    let create_space = |state_count| {
        Arc::new(
            StateActionSpace::with_all_pairs(
                States::numbered(0, state_count),
                States::numbered(0, 2),
            )
            .unwrap(),
        )
    };
    let (old_rates, new_rates) = ([0.1, 0.2, 0.3].map(Into::into), [0.4, 0.5, 0.6].map(Into::into));
    for state_count in [2, 5] {
        let mut planner = Planner::<1>::new(create_space(3), old_rates);
        planner.set_prior_transitions(0, std::iter::once((1, 1.0)), 2.0);
        planner.learn_step(1, ModelOutcome { next: 0, terminates: false, reward_feature: 3 });
        planner.learn_reward(1, 1.0);
        planner.plan(|| Ok(())).unwrap();
        planner.set_available_pairs(0, |pair| pair == 0);
        planner.reset(create_space(state_count), new_rates);
        let expected = Planner::<1>::new(create_space(state_count), new_rates);
        assert_eq!(serde_json::json!(planner), serde_json::json!(expected));

        let mut table = TdValueTable::<1>::new(3, old_rates);
        table.learn_step(1, 1.0, 0.0.into());
        table.reset(state_count, new_rates);
        assert_eq!(
            serde_json::json!(table),
            serde_json::json!(TdValueTable::<1>::new(state_count, new_rates))
        );
    }
}
