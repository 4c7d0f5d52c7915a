//! `sr-dyna`: an SR H from pairs to pairs, with Q = H·w. Replay updates it toward the greedy policy
//! (Russek et al. 2017).

use serde::{Deserialize, Serialize};
use srkit_core::Result;
use srkit_core::td::LinearSuccessorModel;

use super::interface::{Agent, Context, PredictionErrors, Transition};
use super::policy::{find_max, select_greedy_pair};
use super::replay::{ReplayBuffer, Sample};
use super::settings::{ReplayStrategy, RewardRule, Settings};
use super::spec::{AgentOption, AgentSpec, BuildContext, BuiltInAgent, SuccessorShape};
use crate::StateActionSpace;

/// The minimum need of a state. Without it, a state that has not yet followed the current pair
/// would never be replayed.
const MIN_NEED: f64 = 1e-10;

#[derive(Serialize, Deserialize)]
pub struct SrDyna {
    predictor: LinearSuccessorModel,
    #[serde(rename = "memory")]
    buffer: ReplayBuffer,
    settings: Settings,
    /// The first pair of the current episode.
    first_pair: Option<usize>,
    /// The pair whose row of H defines need: the next one, or after termination the episode's
    /// first.
    #[serde(rename = "upcoming")]
    need_row: usize,
    /// Scratch space for the action values of one state.
    #[serde(skip)]
    values: Vec<f64>,
}

impl BuiltInAgent for SrDyna {
    const SPEC: AgentSpec = AgentSpec {
        options: &[
            AgentOption::Epsilon,
            AgentOption::Replay,
            AgentOption::Replays,
            AgentOption::RewardAlpha,
            AgentOption::RewardRule,
        ],
        successor_shape: Some(SuccessorShape::PairsByPairs),
        ..AgentSpec::DEFAULT
    };

    fn build(context: &BuildContext) -> Result<Self> {
        let (settings, pair_count) = (context.settings, context.space().pair_count());
        let [alpha, gamma, _] = settings.get_model_rates();
        Ok(Self {
            predictor: LinearSuccessorModel::new(
                [pair_count; 2],
                [alpha, gamma],
                context.simd_level,
            )?
            .with_identity(),
            buffer: ReplayBuffer::new(pair_count, settings.replay),
            settings: settings.clone(),
            first_pair: None,
            need_row: 0,
            values: Vec::new(),
        })
    }
}

impl SrDyna {
    #[inline]
    fn get_action_value(&self, pair: usize) -> f64 {
        self.predictor.value(pair).value()
    }

    /// Updates w, and returns the reward prediction error.
    fn learn_reward(&mut self, pair: usize, reward: f64, next_pair: Option<usize>) -> f64 {
        let Settings { gamma, reward_alpha, reward_rule, .. } = self.settings;
        if reward_rule == RewardRule::Delta {
            return self.predictor.learn_weight(pair, reward, reward_alpha.into());
        }
        let future_value =
            next_pair.map_or(0.0, |next_pair| gamma * self.get_action_value(next_pair));
        let td_error = reward + future_value - self.get_action_value(pair);
        self.predictor.shift_value(pair, reward_alpha * td_error);
        td_error
    }

    /// Updates H, but not w, toward the greedy next action. The sample's next action wins a tie.
    #[inline]
    fn back_up(&mut self, pair: usize, sample: Sample, context: &mut Context) {
        let next_row = sample.next_pair.map(|stored_pair| {
            let pairs = context.space.get_pairs(sample.next);
            self.values.resize(pairs.len(), 0.0);
            self.predictor.write_values(pairs.start, &mut self.values);
            context.mask_values(sample.next, &mut self.values);
            select_greedy_pair(pairs.start, stored_pair, &self.values, &mut context.rng)
        });
        self.predictor.learn(pair, next_row, pair);
    }

    /// Replays `count` transitions, each time the one with the largest gain × need.
    fn replay_by_priority(&mut self, count: usize, context: &mut Context) {
        let space = context.space.clone();
        let mut values: Vec<f64> =
            (0..space.pair_count()).map(|pair| self.get_action_value(pair)).collect();
        context.availability.mask_values(0, &mut values);
        let mut gains: Vec<f64> = self
            .buffer
            .visited_pairs
            .iter()
            .map(|&pair| self.compute_gain(pair, &values, context))
            .collect();
        for _ in 0..count {
            let compute_need = |pair| {
                let visits =
                    &self.predictor.row(self.need_row)[space.get_pairs(space.get_state(pair))];
                MIN_NEED + visits.iter().sum::<f64>()
            };
            let priorities = self
                .buffer
                .visited_pairs
                .iter()
                .zip(&gains)
                .filter(|(_, gain)| **gain > 0.0)
                .map(|(&pair, gain)| (pair, gain * compute_need(pair)));
            let selected_transition = match priorities.max_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((pair, _)) => Some((pair, self.buffer.get_latest(pair))),
                // If no transition has a positive gain, a random one still improves H.
                None => self.buffer.sample_transition(&mut context.rng),
            };
            let Some((pair, sample)) = selected_transition else { return };
            self.back_up(pair, sample, context);
            values[pair] = self.get_action_value(pair);
            context.availability.mask_values(pair, &mut values[pair..=pair]);
            let updated_state = space.get_state(pair);
            for (&candidate, gain) in self.buffer.visited_pairs.iter().zip(&mut gains) {
                if [space.get_state(candidate), self.buffer.get_latest(candidate).next]
                    .contains(&updated_state)
                {
                    *gain = self.compute_gain(candidate, &values, context);
                }
            }
        }
    }

    /// Returns the gain of replaying `pair`: the increase in its state's value from the old policy
    /// to the new one, both evaluated with the new action values.
    fn compute_gain(&self, pair: usize, values: &[f64], context: &Context) -> f64 {
        let Settings { alpha, gamma, .. } = self.settings;
        let sample = self.buffer.get_latest(pair);
        let next_value = sample
            .next_pair
            .map_or(0.0, |_| find_max(&values[context.space.get_pairs(sample.next)]));
        let change =
            alpha * (self.predictor.weight(pair).value() + gamma * next_value - values[pair]);
        if change == 0.0 || !context.availability.is_available(pair) {
            return 0.0;
        }
        let pairs = context.space.get_pairs(context.space.get_state(pair));
        let mut old_policy = values[pairs.clone()].to_vec();
        let mut new_values = old_policy.clone();
        new_values[pair - pairs.start] += change;
        let mut new_policy = new_values.clone();
        context.policy.convert_to_probabilities(&mut old_policy);
        context.policy.convert_to_probabilities(&mut new_policy);
        let indices =
            context.availability.filter_pairs(pairs.clone()).map(|pair| pair - pairs.start);
        indices.map(|index| new_values[index] * (new_policy[index] - old_policy[index])).sum()
    }
}

impl Agent for SrDyna {
    fn write_action_values(&self, state: usize, space: &StateActionSpace, values: &mut [f64]) {
        self.predictor.write_values(space.get_pairs(state).start, values);
    }

    fn learn_step(&mut self, step: &Transition, context: &mut Context) -> PredictionErrors {
        let state_error = context.measure_state_error(|| {
            self.predictor.compute_prediction_error_norm(step.pair, step.next_pair, step.pair)
        });
        self.predictor.learn(step.pair, step.next_pair, step.pair);
        let reward_error = self.learn_reward(step.pair, step.reward, step.next_pair);
        let first_pair = *self.first_pair.get_or_insert(step.pair);
        self.need_row = step.next_pair.unwrap_or(first_pair);
        self.buffer.push(step);
        self.replay_transitions(self.settings.replays, context);
        PredictionErrors { reward: reward_error, state: state_error }
    }

    fn observe_terminal_reward(&mut self, state: usize, reward: f64, context: &mut Context) {
        for pair in self.buffer.set_entry_reward(state, reward) {
            self.learn_reward(pair, reward, None);
        }
        self.replay_transitions(self.settings.replays, context);
    }

    fn replay_transitions(&mut self, count: usize, context: &mut Context) {
        if self.settings.replay == ReplayStrategy::Prioritised {
            return self.replay_by_priority(count, context);
        }
        for _ in 0..count {
            let Some((pair, sample)) = self.buffer.sample_transition(&mut context.rng) else {
                return;
            };
            self.back_up(pair, sample, context);
        }
    }

    fn end_episode(&mut self) {
        self.first_pair = None;
    }

    /// H has no column for a terminal state, so its visits are estimated from the replay buffer.
    fn compute_successor_row(
        &self,
        state: usize,
        action_probabilities: &[f64],
        space: &StateActionSpace,
    ) -> Option<Vec<f64>> {
        let mut visits = vec![0.0; space.states().len()];
        visits[state] = f64::from(action_probabilities.is_empty());
        for (pair, probability) in space.get_pairs(state).zip(action_probabilities) {
            for (future_pair, &occupancy) in self.predictor.row(pair).iter().enumerate() {
                if occupancy == 0.0 {
                    continue;
                }
                visits[space.get_state(future_pair)] += probability * occupancy;
                for (final_state, fraction) in self.buffer.list_terminations(future_pair) {
                    visits[final_state] += self.settings.gamma * probability * occupancy * fraction;
                }
            }
        }
        Some(visits)
    }
}
