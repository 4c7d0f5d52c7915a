//! Planning by policy iteration, against value iteration: values and derivatives after every step.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use srkit_agents::StateActionSpace;
use srkit_agents::learner::{AdaptivePlanner, ModelOutcome, Planner};
use srkit_core::dual::Dual;
use srkit_core::markov::States;
use srkit_core::simd::SimdLevel;

const STATE_COUNT: usize = 7;
const ACTION_COUNT: usize = 3;
const PAIR_COUNT: usize = STATE_COUNT * ACTION_COUNT;

proptest! {
    #![proptest_config(Config {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    /// At these discounts, the first cycle in the model exhausts value iteration's budget.
    #[test]
    fn policy_iteration_matches_value_iteration(
        steps in vec(
            (0..PAIR_COUNT, 0..STATE_COUNT, -1.0..1.0, prop::bool::weighted(0.1), 1..8u8),
            1..120,
        ),
        [alpha, gamma, reward_alpha] in [0.05..=0.95, 0.8..=0.99, 0.05..=0.95],
    ) {
        let [states, actions] = [STATE_COUNT, ACTION_COUNT].map(|count| States::numbered(0, count));
        let space = Arc::new(StateActionSpace::with_all_pairs(states, actions).unwrap());
        let rates = [(alpha, 1), (gamma, 2), (reward_alpha, 3)]
            .map(|(value, index)| Dual::<4>::variable(value, index));
        let mut reference = Planner::new(space.clone(), rates);
        let mut adaptive = AdaptivePlanner::new(reference.clone(), SimdLevel::default());
        for (pair, next, reward, terminates, mask_bits) in steps {
            // Transitions into state 0 have separate reward features.
            let reward_feature = if next == 0 { STATE_COUNT + pair } else { next };
            for planner in [&mut reference, &mut adaptive.planner] {
                planner.learn_step(pair, ModelOutcome { next, terminates, reward_feature });
                planner.learn_reward(reward_feature, reward);
                let is_available = |pair| mask_bits >> (pair % ACTION_COUNT) & 1 == 1;
                planner.set_available_pairs(next, is_available);
            }
            reference.plan(|| Ok(())).unwrap();
            adaptive.plan_for_state(next).unwrap();
            for pair in space.get_pairs(next) {
                let (actual, expected) = (adaptive.planner.get_value(pair), reference.get_value(pair));
                let tolerance = 1e-8 * (1.0 + expected.l1_norm());
                prop_assert!((actual - expected).l1_norm() <= tolerance, "{actual:?} {expected:?}");
            }
        }
    }
}
