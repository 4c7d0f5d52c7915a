//! `sr-mb`: M = (I − γP)⁻¹, where P follows from a model and a cached policy (Russek et al. 2017).
//!
//! In each state that it visits, the agent reads the outcomes of the actions from the MDP, and
//! excludes the actions that have no effect.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::linalg::dot;
use srkit_core::td::{LinearSuccessorModel, apply_delta_rule};

use super::interface::{Agent, Context, PredictionErrors, Transition};
use super::look_ahead::LookAhead;
use super::settings::{RewardRule, Settings};
use super::spec::{AgentOption, AgentSpec, BuildContext, BuiltInAgent, SuccessorShape};
use crate::{StateActionSpace, TabularMdp};

/// Is added to the cached policy. It matters only after a long run of excluded actions.
const MIN_POLICY_WEIGHT: f64 = 1e-200;

#[derive(Serialize, Deserialize)]
pub struct SrMb {
    look_ahead: LookAhead,
    predictor: LinearSuccessorModel,
    /// The moving average of each pair's frequency among the choices in its state.
    policy: Vec<Dual<1>>,
    /// Each state's row of P at its last visit, as next states and probabilities.
    #[serde(rename = "rows")]
    transition_rows: Vec<Vec<(usize, f64)>>,
    /// Each pair's probability in its state's row of P.
    action_probabilities: Vec<f64>,
    /// Under the delta rule, each state's expected reward for its next step. It exists only if
    /// rewards or termination depend on the transition, so that M's columns cannot carry w.
    expected_rewards: Option<Vec<f64>>,
    /// Scratch space for the change in a row of P.
    #[serde(rename = "changes")]
    row_changes: Vec<(usize, f64)>,
    settings: Settings,
}

impl BuiltInAgent for SrMb {
    const SPEC: AgentSpec = AgentSpec {
        options: &[
            AgentOption::Epsilon,
            AgentOption::PolicyAlpha,
            AgentOption::RewardAlpha,
            AgentOption::RewardRule,
        ],
        uses_reward_features: true,
        successor_shape: Some(SuccessorShape::StatesByStates),
        solves_model: true,
        ..AgentSpec::DEFAULT
    };

    fn build(context: &BuildContext) -> Result<Self> {
        let look_ahead = LookAhead::new(context)?;
        let (settings, state_count) = (context.settings, context.space().states().len());
        let [alpha, gamma, _] = settings.get_model_rates();
        Ok(Self {
            predictor: LinearSuccessorModel::new(
                [state_count; 2],
                [alpha, gamma],
                context.simd_level,
            )?
            .with_identity(),
            policy: look_ahead.mdp.create_uniform_policy().into_iter().map(Dual::from).collect(),
            transition_rows: vec![Vec::new(); state_count],
            action_probabilities: vec![0.0; context.space().pair_count()],
            expected_rewards: None,
            row_changes: Vec::new(),
            settings: settings.clone(),
            look_ahead,
        })
    }
}

impl SrMb {
    /// Recomputes the row of P for `state`, and updates M to match.
    fn update_transition_row(&mut self, state: usize, is_terminal: bool, context: &Context) {
        let Self { look_ahead, policy, transition_rows, action_probabilities, row_changes, .. } =
            self;
        let (mdp, row) = (&look_ahead.mdp, &mut transition_rows[state]);
        // An action that stays in the state has an effect if it terminates or has a separate
        // reward.
        let has_effect = |&pair: &usize| {
            look_ahead.get_feature(pair, state) != state
                || mdp
                    .get_outcomes(pair)
                    .iter()
                    .any(|outcome| outcome.next != state || outcome.terminates)
        };
        let available_pairs = context.availability.filter_pairs(mdp.space().get_pairs(state));
        let is_absorbing = !available_pairs.clone().any(|pair| has_effect(&pair));
        let included_pairs =
            available_pairs.filter(|pair| !is_terminal && (is_absorbing || has_effect(pair)));
        let get_weight = |pair: usize| policy[pair].value() + MIN_POLICY_WEIGHT;
        let total_weight: f64 = included_pairs.clone().map(get_weight).sum();
        row_changes.clear();
        row_changes
            .extend(row.drain(..).map(|(next_state, probability)| (next_state, -probability)));
        action_probabilities[mdp.space().get_pairs(state)].fill(0.0);
        for pair in included_pairs {
            action_probabilities[pair] = get_weight(pair) / total_weight;
            for outcome in mdp.get_outcomes(pair) {
                if !mdp.terminates_in_non_terminal_state(outcome) {
                    row.push((outcome.next, action_probabilities[pair] * outcome.probability));
                }
            }
        }
        row_changes.extend(&*row);
        if !row_changes.is_empty() {
            self.predictor.apply_rank_one_update(state, row_changes);
        }
    }

    fn update_expected_rewards(&mut self, space: &StateActionSpace) {
        if self.look_ahead.has_transition_features() || !self.look_ahead.mdp.terminates_by_state() {
            let expected_rewards = self.expected_rewards.get_or_insert_default();
            expected_rewards.clear();
            expected_rewards.resize(space.states().len(), 0.0);
            for (pair, probability) in self.action_probabilities.iter().enumerate() {
                expected_rewards[space.get_state(pair)] +=
                    probability * self.look_ahead.compute_action_value(pair, |_| 0.0);
            }
        }
    }

    /// Returns V(`state`). Under the delta rule a weight is the reward for entering a state, so the
    /// state's weight is not part of its value.
    fn compute_state_value(&self, state: usize) -> f64 {
        match (self.settings.reward_rule, &self.expected_rewards) {
            (RewardRule::Td, _) => self.predictor.value(state).value(),
            (RewardRule::Delta, Some(expected_rewards)) => {
                dot(self.predictor.row(state), expected_rewards)
            }
            (RewardRule::Delta, None) => self.transition_rows[state]
                .iter()
                .map(|&(next_state, probability)| {
                    probability * self.predictor.value(next_state).value()
                })
                .sum(),
        }
    }
}

impl Agent for SrMb {
    fn write_action_values(&self, state: usize, _: &StateActionSpace, values: &mut [f64]) {
        self.look_ahead
            .write_action_values(state, values, |next_state| self.compute_state_value(next_state));
    }

    fn learn_step(&mut self, step: &Transition, context: &mut Context) -> PredictionErrors {
        let Settings { gamma, reward_alpha, policy_alpha, reward_rule, .. } = self.settings;
        let matching_entries = self.transition_rows[step.state]
            .iter()
            .filter(|(next_state, _)| *next_state == step.next);
        let state_error = 1.0 - matching_entries.map(|(_, probability)| probability).sum::<f64>();
        for pair in context.space.get_pairs(step.state) {
            apply_delta_rule(
                &mut self.policy[pair],
                f64::from(pair == step.pair).into(),
                policy_alpha.into(),
            );
        }
        let reward_error = self.look_ahead.learn_reward(step);
        self.update_transition_row(step.state, false, context);
        let mdp = &self.look_ahead.mdp;
        if step.next_pair.is_none() && (mdp.terminates_by_state() || mdp.is_terminal(step.next)) {
            self.update_transition_row(step.next, true, context);
        }
        if reward_rule == RewardRule::Delta {
            self.predictor.learn_weight(step.next, step.reward, reward_alpha.into());
            self.update_expected_rewards(&context.space);
            return PredictionErrors { state: state_error, reward: reward_error };
        }
        let future_value =
            step.next_pair.map_or(0.0, |_| gamma * self.compute_state_value(step.next));
        let td_error = step.reward + future_value - self.compute_state_value(step.state);
        self.predictor.shift_value(step.state, reward_alpha * td_error);
        PredictionErrors { state: state_error, reward: td_error }
    }

    fn observe_terminal_reward(&mut self, state: usize, reward: f64, context: &mut Context) {
        self.look_ahead.learn_terminal_reward(state, reward, context);
        if self.settings.reward_rule == RewardRule::Delta {
            self.predictor.learn_weight(state, reward, self.settings.reward_alpha.into());
            self.update_expected_rewards(&context.space);
        }
    }

    fn set_mdp(&mut self, mdp: &Arc<TabularMdp>) {
        self.look_ahead.mdp = mdp.clone();
    }

    fn get_state_value(&self, state: usize) -> Option<f64> {
        Some(self.compute_state_value(state))
    }

    fn compute_successor_row(
        &self,
        state: usize,
        _: &[f64],
        _: &StateActionSpace,
    ) -> Option<Vec<f64>> {
        Some(self.predictor.row(state).to_vec())
    }
}
