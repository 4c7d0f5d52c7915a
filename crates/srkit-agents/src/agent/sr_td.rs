//! `sr-td`: TD learning of an SR of states, with one-step lookahead (Dayan 1993).

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::Result;

use super::interface::{Agent, Context, PredictionErrors, Transition};
use super::look_ahead::LookAhead;
use super::spec::AgentOption::{Epsilon, RewardAlpha, RewardRule};
use super::spec::{AgentSpec, BuildContext, BuiltInAgent, SuccessorShape};
use super::state_successor::StateSuccessor;
use crate::{StateActionSpace, TabularMdp};

#[derive(Serialize, Deserialize)]
pub struct SrTd {
    look_ahead: LookAhead,
    successor: StateSuccessor,
}

impl BuiltInAgent for SrTd {
    const SPEC: AgentSpec = AgentSpec {
        options: &[Epsilon, RewardAlpha, RewardRule],
        uses_reward_features: true,
        successor_shape: Some(SuccessorShape::StatesByStates),
        ..AgentSpec::DEFAULT
    };

    fn build(context: &BuildContext) -> Result<Self> {
        Ok(Self { look_ahead: LookAhead::new(context)?, successor: StateSuccessor::new(context)? })
    }
}

impl Agent for SrTd {
    fn write_action_values(&self, state: usize, _: &StateActionSpace, values: &mut [f64]) {
        self.look_ahead.write_action_values(state, values, |next_state| {
            self.successor.get_state_value(next_state)
        });
    }

    fn learn_step(&mut self, step: &Transition, context: &mut Context) -> PredictionErrors {
        self.look_ahead.learn_reward(step);
        self.successor.learn_step(step, context)
    }

    fn observe_terminal_reward(&mut self, state: usize, reward: f64, context: &mut Context) {
        self.look_ahead.learn_terminal_reward(state, reward, context);
        self.successor.learn_terminal_reward(state, reward, context);
    }

    fn reserve_reward_features(&mut self, feature_count: usize) -> Result<()> {
        self.successor.reserve_reward_features(feature_count)
    }

    fn set_mdp(&mut self, mdp: &Arc<TabularMdp>) {
        self.look_ahead.mdp = mdp.clone();
    }

    fn get_state_value(&self, state: usize) -> Option<f64> {
        Some(self.successor.get_state_value(state))
    }

    fn compute_successor_row(
        &self,
        state: usize,
        _: &[f64],
        _: &StateActionSpace,
    ) -> Option<Vec<f64>> {
        Some(self.successor.compute_successor_row(state))
    }
}
