//! `dyna-q`: Q-learning with experience replay (Sutton 1990).

use serde::{Deserialize, Serialize};
use srkit_core::Result;
use srkit_core::dual::Dual;

use super::interface::{Agent, Context, PredictionErrors, Transition};
use super::q::Q;
use super::replay::ReplayBuffer;
use super::spec::AgentOption::{Epsilon, Lambda, Replay, Replays};
use super::spec::{AgentSpec, BuildContext, BuiltInAgent};
use crate::StateActionSpace;

#[derive(Serialize, Deserialize)]
pub struct DynaQ {
    q: Q,
    #[serde(rename = "memory")]
    buffer: ReplayBuffer,
    #[serde(rename = "replays")]
    replays_per_step: usize,
}

impl BuiltInAgent for DynaQ {
    const SPEC: AgentSpec =
        AgentSpec { options: &[Epsilon, Lambda, Replay, Replays], ..AgentSpec::DEFAULT };

    fn build(context: &BuildContext) -> Result<Self> {
        Ok(Self {
            q: Q::new(true, context),
            buffer: ReplayBuffer::new(context.space().pair_count(), context.settings.replay),
            replays_per_step: context.settings.replays,
        })
    }
}

impl Agent for DynaQ {
    fn write_action_values(&self, state: usize, space: &StateActionSpace, values: &mut [f64]) {
        self.q.write_action_values(state, space, values);
    }

    fn learn_step(&mut self, step: &Transition, context: &mut Context) -> PredictionErrors {
        let errors = self.q.learn_step(step, context);
        self.buffer.push(step);
        self.replay_transitions(self.replays_per_step, context);
        errors
    }

    fn observe_terminal_reward(&mut self, state: usize, reward: f64, context: &mut Context) {
        self.buffer.set_entry_reward(state, reward);
        self.replay_transitions(self.replays_per_step, context);
    }

    fn replay_transitions(&mut self, count: usize, context: &mut Context) {
        for _ in 0..count {
            let Some((pair, sample)) = self.buffer.sample_transition(&mut context.rng) else {
                return;
            };
            let next_value = sample
                .next_pair
                .map_or(Dual::ZERO, |_| self.q.find_best_value(sample.next, context));
            self.q.values.back_up(pair, sample.reward, next_value);
        }
    }

    fn end_episode(&mut self) {
        self.q.end_episode();
    }
}
