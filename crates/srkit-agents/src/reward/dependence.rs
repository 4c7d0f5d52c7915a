//! Infers from observed steps whether the reward for entering a state depends on the action.

use serde::{Deserialize, Serialize};

use crate::StateActionSpace;

/// The learning rates of the predictors by state. They track rewards that are constant, drift or
/// change abruptly, so that variation over time is not attributed to the action. A rate of 0 gives
/// the running mean.
const STATE_RATES: [f64; 4] = [0.0, 0.1, 0.3, 1.0];
/// The learning rates of the predictors by transition.
const TRANSITION_RATES: [f64; 2] = [0.0, 0.3];
/// The log-likelihood ratio at which predicting by transition is accepted.
const LOG_RATIO_THRESHOLD: f64 = 8.0;
/// Bounds the effective sample size by this multiple of the squared error, in units of the squared
/// range of the rewards. Without it, two rare rewards after the same action would be decisive.
const MAX_SAMPLES_PER_ERROR: f64 = 30.0;
/// The number of observations after which a pair with one outcome counts as deterministic.
const MIN_DETERMINISTIC_COUNT: usize = 4;

/// A sequential test of whether rewards depend on more than the state entered.
///
/// A state whose rewards have differed is action-dependent if any of these holds:
///
/// 1. For this or another state, prediction by transition is decisively better than by state.
/// 2. Every transition has had a constant reward, and one into this state has repeated its reward
///    after another transition gave a different one, which a change over time does not explain.
/// 3. Several actions of one state lead only to this state, so that only their rewards can
///    distinguish them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DependenceTest {
    states: Vec<StateStatistics>,
    /// For each pair, one entry for each state that it has led to.
    transitions: Vec<Vec<TransitionStatistics>>,
    has_exceeded_threshold: bool,
    /// Whether any one transition has given two different rewards.
    has_variable_transition: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct StateStatistics {
    count: usize,
    min_reward: f64,
    max_reward: f64,
    predictions: [f64; STATE_RATES.len()],
    /// The number of repeated transitions whose reward differed from the state's last reward or
    /// from the transition's mean.
    scored_count: usize,
    state_squared_errors: [f64; STATE_RATES.len()],
    transition_squared_errors: [f64; TRANSITION_RATES.len()],
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct TransitionStatistics {
    next: usize,
    count: usize,
    predictions: [f64; TRANSITION_RATES.len()],
}

impl DependenceTest {
    /// Creates a test that has observed nothing.
    pub fn new(space: &StateActionSpace) -> Self {
        Self {
            states: vec![StateStatistics::default(); space.states().len()],
            transitions: vec![Vec::new(); space.pair_count()],
            has_exceeded_threshold: false,
            has_variable_transition: false,
        }
    }

    /// Records that `pair` led to the state `next` and gave `reward`.
    pub fn observe_step(&mut self, pair: usize, next: usize, reward: f64) {
        let (state, transitions) = (&mut self.states[next], &mut self.transitions[pair]);
        let index = transitions
            .iter()
            .position(|transition| transition.next == next)
            .unwrap_or_else(|| {
                transitions.push(TransitionStatistics { next, ..TransitionStatistics::default() });
                transitions.len() - 1
            });
        let transition = &mut transitions[index];
        if state.count == 0 {
            (state.min_reward, state.max_reward) = (reward, reward);
        }
        let ([.., last_reward], [transition_mean, ..]) =
            (state.predictions, transition.predictions);
        (state.min_reward, state.max_reward) =
            (state.min_reward.min(reward), state.max_reward.max(reward));
        if transition.count > 0 && (reward != last_reward || reward != transition_mean) {
            state.scored_count += 1;
            add_squared_errors(&mut state.state_squared_errors, &state.predictions, reward);
            add_squared_errors(
                &mut state.transition_squared_errors,
                &transition.predictions,
                reward,
            );
            self.has_variable_transition |= reward != transition_mean;
            self.has_exceeded_threshold |= state.compute_log_ratio() >= LOG_RATIO_THRESHOLD;
        }
        update_predictions(&mut state.predictions, &STATE_RATES, &mut state.count, reward);
        update_predictions(
            &mut transition.predictions,
            &TRANSITION_RATES,
            &mut transition.count,
            reward,
        );
    }

    /// Whether the observed steps show that the transition from `pair` to `next_state` needs a
    /// separate reward weight.
    pub fn is_action_dependent(
        &self,
        space: &StateActionSpace,
        pair: usize,
        next_state: usize,
    ) -> bool {
        let state = &self.states[next_state];
        if state.min_reward == state.max_reward {
            return false;
        }
        let has_consistent_difference = !self.has_variable_transition && state.scored_count > 0;
        self.has_exceeded_threshold
            || has_consistent_difference
            || self.has_parallel_actions(space, pair, next_state)
    }

    /// Returns the states whose reward depends on the action, given all the observed steps.
    pub fn find_action_dependent_states(&self, space: &StateActionSpace) -> Vec<usize> {
        let mut is_dependent = vec![false; self.states.len()];
        for (pair, transitions) in self.transitions.iter().enumerate() {
            for &TransitionStatistics { next, .. } in transitions {
                is_dependent[next] =
                    is_dependent[next] || self.is_action_dependent(space, pair, next);
            }
        }
        (0..is_dependent.len()).filter(|&state| is_dependent[state]).collect()
    }

    /// Whether several actions in the state of `pair` lead only to `next_state`.
    fn has_parallel_actions(
        &self,
        space: &StateActionSpace,
        pair: usize,
        next_state: usize,
    ) -> bool {
        let source = space.get_state(pair);
        let (mut tried_count, mut parallel_count, mut deterministic_count) = (0, 0, 0);
        for transitions in &self.transitions[space.get_pairs(source)] {
            tried_count += usize::from(!transitions.is_empty());
            if let [transition] = &transitions[..]
                && transition.next == next_state
            {
                parallel_count += 1;
                deterministic_count += usize::from(transition.count >= MIN_DETERMINISTIC_COUNT);
            }
        }
        // Two blocked moves in the corner of a maze are parallel, but are no evidence about
        // rewards.
        (parallel_count >= 2 && parallel_count == tried_count)
            || (deterministic_count >= 2 && next_state != source)
    }
}

impl StateStatistics {
    /// Returns the Gaussian log-likelihood ratio of the best one-step-ahead predictor by transition
    /// to the best by state.
    ///
    /// Each gets a prior error equal to the range of the rewards, so that a few exact predictions
    /// are not decisive.
    fn compute_log_ratio(&self) -> f64 {
        let squared_range = (self.max_reward - self.min_reward).powi(2);
        let get_min_error =
            |errors: &[f64]| errors.iter().copied().fold(f64::INFINITY, f64::min) / squared_range;
        let (state_error, transition_error) = (
            get_min_error(&self.state_squared_errors),
            get_min_error(&self.transition_squared_errors),
        );
        let sample_size = (self.scored_count as f64).min(MAX_SAMPLES_PER_ERROR * state_error);
        sample_size / 2.0 * ((1.0 + state_error) / (1.0 + transition_error)).ln()
    }
}

fn add_squared_errors(sums: &mut [f64], predictions: &[f64], reward: f64) {
    for (sum, prediction) in sums.iter_mut().zip(predictions) {
        *sum += (reward - prediction).powi(2);
    }
}

/// Applies the delta rule at each of `rates`, or at 1/`count` while that is larger.
fn update_predictions(predictions: &mut [f64], rates: &[f64], count: &mut usize, reward: f64) {
    *count += 1;
    for (prediction, rate) in predictions.iter_mut().zip(rates) {
        let rate = rate.max(1.0 / *count as f64);
        // At a rate of 1 the sum could differ from `reward` by rounding, and predictions are
        // compared exactly.
        *prediction =
            if rate == 1.0 { reward } else { *prediction + rate * (reward - *prediction) };
    }
}
