//! `sr-q` and `sr-sarsa`: an SR of state-action pairs, which bootstraps from the greedy next action
//! or from the action taken.

use serde::{Deserialize, Serialize};
use srkit_core::Result;
use srkit_core::linalg::add_scaled;

use super::interface::{Agent, Context, PredictionErrors, Transition};
use super::kind::AgentKind;
use super::policy::select_greedy_pair;
use super::spec::AgentOption::{Epsilon, RewardAlpha};
use super::spec::{AgentSpec, BuildContext, BuiltInAgent, SuccessorShape};
use crate::StateActionSpace;
use crate::learner::StateActionSuccessor;

#[derive(Serialize, Deserialize)]
pub struct SrQ {
    #[serde(rename = "occupancy")]
    successor: StateActionSuccessor,
    is_greedy: bool,
    gamma: f64,
}

impl BuiltInAgent for SrQ {
    const SPEC: AgentSpec = AgentSpec {
        options: &[Epsilon, RewardAlpha],
        uses_reward_features: true,
        successor_shape: Some(SuccessorShape::PairsByStates),
        ..AgentSpec::DEFAULT
    };

    fn build(context: &BuildContext) -> Result<Self> {
        Ok(Self {
            successor: StateActionSuccessor::new(
                context.space(),
                context.settings.get_model_rates(),
                context.simd_level,
            )?,
            is_greedy: context.kind == AgentKind::SrQ,
            gamma: context.settings.gamma,
        })
    }
}

impl Agent for SrQ {
    #[inline(always)]
    fn write_action_values(&self, state: usize, space: &StateActionSpace, values: &mut [f64]) {
        self.successor.predictor.write_values(space.get_pairs(state).start, values);
    }

    #[inline(always)]
    fn learn_step(&mut self, step: &Transition, context: &mut Context) -> PredictionErrors {
        let next_row = match step.next_pair {
            Some(pair) if self.is_greedy => {
                let first_pair = context.space.get_pairs(step.next).start;
                Some(select_greedy_pair(first_pair, pair, step.next_values, &mut context.rng))
            }
            next_pair => next_pair,
        };
        let state_error = context.measure_state_error(|| {
            self.successor.predictor.compute_prediction_error_norm(
                step.pair,
                next_row,
                step.reward_feature,
            )
        });
        self.successor.learn_step(step.pair, step.reward_feature, next_row);
        let reward_error = self.successor.learn_reward(step.reward_feature, step.reward);
        PredictionErrors { state: state_error, reward: reward_error }
    }

    fn observe_terminal_reward(&mut self, state: usize, reward: f64, context: &mut Context) {
        for feature in context.reward_features.list_features(state) {
            self.successor.learn_reward(feature, reward);
        }
    }

    fn reserve_reward_features(&mut self, feature_count: usize) -> Result<()> {
        self.successor.predictor.reserve_columns(feature_count)
    }

    fn compute_successor_row(
        &self,
        state: usize,
        action_probabilities: &[f64],
        space: &StateActionSpace,
    ) -> Option<Vec<f64>> {
        let predictor = &self.successor.predictor;
        let mut visits: Vec<f64> =
            (0..predictor.column_count()).map(|column| f64::from(column == state)).collect();
        for (pair, probability) in space.get_pairs(state).zip(action_probabilities) {
            add_scaled(&mut visits, self.gamma * probability, predictor.row(pair));
        }
        Some(visits)
    }
}
