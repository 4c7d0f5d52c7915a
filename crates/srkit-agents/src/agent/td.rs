//! `td`: V\[s\] += α(r + γV\[s′\] − V\[s\]), with one-step lookahead.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::Result;
use srkit_core::dual::Dual;

use super::interface::{Agent, Context, PredictionErrors, Transition};
use super::look_ahead::LookAhead;
use super::spec::AgentOption::{Epsilon, Lambda, RewardAlpha};
use super::spec::{AgentSpec, BuildContext, BuiltInAgent};
use crate::learner::TdValueTable;
use crate::{StateActionSpace, TabularMdp};

#[derive(Serialize, Deserialize)]
pub struct Td {
    look_ahead: LookAhead,
    #[serde(rename = "worths")]
    state_values: TdValueTable,
}

impl BuiltInAgent for Td {
    const SPEC: AgentSpec = AgentSpec {
        options: &[Epsilon, Lambda, RewardAlpha],
        uses_reward_features: true,
        ..AgentSpec::DEFAULT
    };

    fn build(context: &BuildContext) -> Result<Self> {
        let state_values =
            TdValueTable::new(context.space().states().len(), context.settings.get_trace_rates());
        Ok(Self { look_ahead: LookAhead::new(context)?, state_values })
    }
}

impl Agent for Td {
    fn write_action_values(&self, state: usize, _: &StateActionSpace, values: &mut [f64]) {
        self.look_ahead.write_action_values(state, values, |next_state| {
            self.state_values.get_value(next_state).value()
        });
    }

    fn learn_step(&mut self, step: &Transition, _: &mut Context) -> PredictionErrors {
        self.look_ahead.learn_reward(step);
        let next_value =
            step.next_pair.map_or(Dual::ZERO, |_| self.state_values.get_value(step.next));
        PredictionErrors::from_reward_error(self.state_values.learn_step(
            step.state,
            step.reward,
            next_value,
        ))
    }

    fn observe_terminal_reward(&mut self, state: usize, reward: f64, context: &mut Context) {
        self.look_ahead.learn_terminal_reward(state, reward, context);
    }

    fn end_episode(&mut self) {
        self.state_values.clear_traces();
    }

    fn set_mdp(&mut self, mdp: &Arc<TabularMdp>) {
        self.look_ahead.mdp = mdp.clone();
    }

    fn get_state_value(&self, state: usize) -> Option<f64> {
        Some(self.state_values.get_value(state).value())
    }
}
