//! An SR of states that is learned by TD, with the values V = M·w.

use serde::{Deserialize, Serialize};
use srkit_core::Result;
use srkit_core::td::LinearSuccessorModel;

use super::interface::{Context, PredictionErrors, Transition};
use super::settings::RewardRule;
use super::spec::BuildContext;

/// Under the delta rule a weight is the reward for entering a state, so visits are counted from the
/// next state, by reward feature. Under the TD rule they are counted from the current state, and a
/// terminal state contributes nothing.
#[derive(Serialize, Deserialize)]
pub struct StateSuccessor {
    predictor: LinearSuccessorModel,
    rule: RewardRule,
    reward_alpha: f64,
    gamma: f64,
}

impl StateSuccessor {
    pub fn new(context: &BuildContext) -> Result<Self> {
        let (settings, state_count) = (context.settings, context.space().states().len());
        let [alpha, gamma, _] = settings.get_model_rates();
        let mut predictor =
            LinearSuccessorModel::new([state_count; 2], [alpha, gamma], context.simd_level)?;
        if settings.reward_rule == RewardRule::Td {
            predictor = predictor.with_identity();
        }
        Ok(Self {
            predictor,
            rule: settings.reward_rule,
            reward_alpha: settings.reward_alpha,
            gamma: settings.gamma,
        })
    }

    #[inline]
    pub fn get_state_value(&self, state: usize) -> f64 {
        self.predictor.value(state).value()
    }

    /// Returns r + γV(s′).
    pub fn compute_td_target(&self, step: &Transition) -> f64 {
        step.reward + step.next_pair.map_or(0.0, |_| self.gamma * self.get_state_value(step.next))
    }

    /// Updates M, and then w with the new M.
    pub fn learn_step(&mut self, step: &Transition, context: &Context) -> PredictionErrors {
        let next_row = step.next_pair.map(|_| step.next);
        let column = if self.rule == RewardRule::Td { step.state } else { step.reward_feature };
        let state_error = context.measure_state_error(|| {
            self.predictor.compute_prediction_error_norm(step.state, next_row, column)
        });
        self.predictor.learn(step.state, next_row, column);
        let reward_error = match self.rule {
            RewardRule::Delta => {
                self.predictor.learn_weight(column, step.reward, self.reward_alpha.into())
            }
            RewardRule::Td => {
                let td_error = self.compute_td_target(step) - self.get_state_value(step.state);
                self.predictor.shift_value(step.state, self.reward_alpha * td_error);
                td_error
            }
        };
        PredictionErrors { state: state_error, reward: reward_error }
    }

    pub fn learn_terminal_reward(&mut self, state: usize, reward: f64, context: &Context) {
        if self.rule == RewardRule::Delta {
            for feature in context.reward_features.list_features(state) {
                self.predictor.learn_weight(feature, reward, self.reward_alpha.into());
            }
        }
    }

    pub fn reserve_reward_features(&mut self, feature_count: usize) -> Result<()> {
        match self.rule {
            RewardRule::Delta => self.predictor.reserve_columns(feature_count),
            RewardRule::Td => Ok(()),
        }
    }

    /// Returns the row of M for `state`, with visits counted from the current state.
    pub fn compute_successor_row(&self, state: usize) -> Vec<f64> {
        let row = self.predictor.row(state);
        match self.rule {
            RewardRule::Td => row.to_vec(),
            RewardRule::Delta => (0..row.len())
                .map(|column| f64::from(column == state) + self.gamma * row[column])
                .collect(),
        }
    }
}
