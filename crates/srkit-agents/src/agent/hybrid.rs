//! `hybrid`: two agents learn from the same steps, and actions are selected by a weighted mean of
//! their values.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::Result;

use super::interface::{Agent, Context, PredictionErrors, Transition};
use super::spec::AgentOption::{Epsilon, Mix, Weight};
use super::spec::{AgentSpec, BuildContext, BuiltInAgent};
use crate::{StateActionSpace, TabularMdp};

#[derive(Serialize, Deserialize)]
pub struct Hybrid {
    agents: [Box<dyn Agent>; 2],
    /// The weight of the first agent.
    weight: f64,
}

impl Hybrid {
    /// Returns the weighted mean of two prediction errors, or the one that is not NaN.
    fn combine_errors(&self, first_error: f64, second_error: f64) -> f64 {
        let mean = self.weight * first_error + (1.0 - self.weight) * second_error;
        if mean.is_nan() { first_error.max(second_error) } else { mean }
    }
}

impl BuiltInAgent for Hybrid {
    const SPEC: AgentSpec = AgentSpec { options: &[Epsilon, Mix, Weight], ..AgentSpec::DEFAULT };

    fn build(context: &BuildContext) -> Result<Self> {
        let BuildContext { settings, environment, simd_level, .. } = *context;
        let [first_agent, second_agent] =
            settings.mix.map(|kind| kind.build(settings, environment, simd_level));
        Ok(Self { agents: [first_agent?, second_agent?], weight: settings.weight })
    }
}

impl Agent for Hybrid {
    fn write_action_values(&self, state: usize, space: &StateActionSpace, values: &mut [f64]) {
        let mut second_values = vec![0.0; values.len()];
        self.agents[0].write_action_values(state, space, values);
        self.agents[1].write_action_values(state, space, &mut second_values);
        for (value, second_value) in values.iter_mut().zip(second_values) {
            *value = self.weight * *value + (1.0 - self.weight) * second_value;
        }
    }

    fn learn_step(&mut self, step: &Transition, context: &mut Context) -> PredictionErrors {
        let mut next_values = vec![0.0; step.next_values.len()];
        let [first_errors, second_errors] = self.agents.each_mut().map(|agent| {
            agent.write_action_values(step.next, &context.space, &mut next_values);
            context.mask_values(step.next, &mut next_values);
            agent.learn_step(&Transition { next_values: &next_values, ..*step }, context)
        });
        PredictionErrors {
            reward: self.combine_errors(first_errors.reward, second_errors.reward),
            state: self.combine_errors(first_errors.state, second_errors.state),
        }
    }

    fn observe_terminal_reward(&mut self, state: usize, reward: f64, context: &mut Context) {
        for agent in &mut self.agents {
            agent.observe_terminal_reward(state, reward, context);
        }
    }

    fn reserve_reward_features(&mut self, feature_count: usize) -> Result<()> {
        for agent in &mut self.agents {
            agent.reserve_reward_features(feature_count)?;
        }
        Ok(())
    }

    fn observe_action_mask(&mut self, state: usize, context: &Context) {
        for agent in &mut self.agents {
            agent.observe_action_mask(state, context);
        }
    }

    fn replay_transitions(&mut self, count: usize, context: &mut Context) {
        for agent in &mut self.agents {
            agent.replay_transitions(count, context);
        }
    }

    fn end_episode(&mut self) {
        for agent in &mut self.agents {
            agent.end_episode();
        }
    }

    fn set_mdp(&mut self, mdp: &Arc<TabularMdp>) {
        for agent in &mut self.agents {
            agent.set_mdp(mdp);
        }
    }

    fn compute_successor_row(
        &self,
        state: usize,
        action_probabilities: &[f64],
        space: &StateActionSpace,
    ) -> Option<Vec<f64>> {
        self.agents
            .iter()
            .find_map(|agent| agent.compute_successor_row(state, action_probabilities, space))
    }
}
