//! The power and the false positive rate of the test of whether rewards depend on the action.

use srkit_agents::{DependenceTest, StateActionSpace};
use srkit_core::markov::States;
use srkit_core::random::{SeededRng, create_rng, sample_index, sample_normal, sample_uniform};

const SOURCE_COUNT: usize = 4;
const GOAL: usize = SOURCE_COUNT;
const REPLICATE_COUNT: u64 = 200;

/// Returns the number of replicates that find the goal's reward action-dependent after `step_count`
/// steps.
///
/// Each source state has one action into the goal. The source is repeated after a reward above 0.5
/// and resampled otherwise, so that it is correlated with time and with past rewards.
/// `sample_reward` takes the source and the step.
fn count_detections(
    step_count: usize,
    mut sample_reward: impl FnMut(usize, usize, &mut SeededRng) -> f64,
) -> usize {
    let space = StateActionSpace::with_all_pairs(
        States::numbered(0, SOURCE_COUNT + 1),
        States::numbered(0, 1),
    )
    .unwrap();
    let is_detected = |&replicate: &u64| {
        let (mut test, mut rng, mut source) =
            (DependenceTest::new(&space), create_rng(1, replicate), 0);
        for step in 0..step_count {
            let reward = sample_reward(source, step, &mut rng);
            test.observe_step(source, GOAL, reward);
            if reward <= 0.5 || sample_uniform(&mut rng) < 0.2 {
                source = sample_index(SOURCE_COUNT, &mut rng);
            }
        }
        test.find_action_dependent_states(&space) == [GOAL]
    };
    (0..REPLICATE_COUNT).filter(is_detected).count()
}

#[test]
fn state_rewards_have_few_false_positives() {
    let mut reward_probability = 0.5;
    let mut sample_drifting = |_, _, rng: &mut SeededRng| {
        reward_probability = (reward_probability + 0.05 * sample_normal(rng)).clamp(0.1, 0.9);
        f64::from(sample_uniform(rng) < reward_probability)
    };
    let counts = [
        count_detections(1000, |_, _, rng| f64::from(sample_uniform(rng) < 0.5)),
        count_detections(1000, |_, _, rng| f64::from(sample_uniform(rng) < 0.02)),
        count_detections(1000, |_, _, rng| sample_normal(rng)),
        count_detections(1000, &mut sample_drifting),
        count_detections(1000, |_, step, _| (step / 40 % 2) as f64),
    ];
    assert!(counts.iter().all(|&count| count <= 2), "{counts:?} of {REPLICATE_COUNT}");
}

#[test]
fn rewards_that_depend_on_the_source_are_detected() {
    let counts = [
        count_detections(40, |source, _, _| (source % 2) as f64),
        count_detections(200, |source, _, rng| {
            f64::from(sample_uniform(rng) < [0.2, 0.8][source % 2])
        }),
        count_detections(300, |source, _, rng| (source % 2) as f64 + sample_normal(rng)),
    ];
    assert!(counts.iter().all(|&count| count >= 190), "{counts:?} of {REPLICATE_COUNT}");
}

#[test]
fn a_new_reward_by_a_new_route_is_a_revaluation() {
    let space =
        StateActionSpace::with_all_pairs(States::numbered(0, 3), States::numbered(0, 1)).unwrap();
    let mut test = DependenceTest::new(&space);
    for (source, reward) in [(0, 1.0); 50].into_iter().chain([(1, 0.0); 50]) {
        test.observe_step(source, 2, reward);
        assert!(!test.is_action_dependent(&space, source, 2));
    }
}
