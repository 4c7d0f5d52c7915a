//! `model-based`: learns the transition probabilities and the rewards, and plans after every step.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::Result;

use super::interface::{Agent, Context, PredictionErrors, Transition, write_pair_values};
use super::spec::AgentOption::{Epsilon, KnownMap, RewardAlpha};
use super::spec::{AgentSpec, BuildContext, BuiltInAgent};
use crate::learner::{ModelOutcome, Planner};
use crate::{StateActionSpace, TabularMdp};

#[derive(Serialize, Deserialize)]
pub struct ModelBased {
    planner: Planner,
    /// Whether the environment's MDP shows that termination depends only on the state entered. If
    /// not, it is learned for each transition.
    terminates_by_state: bool,
}

impl ModelBased {
    /// Sets the prior of each pair to be uniform over its possible outcomes in `mdp`.
    fn set_uniform_prior(&mut self, mdp: &TabularMdp) {
        for pair in mdp.list_non_terminal_pairs() {
            let outcomes = mdp.get_outcomes(pair).iter().map(|outcome| ModelOutcome {
                terminates: !self.terminates_by_state && mdp.terminates(outcome),
                ..outcome.next.into()
            });
            let outcomes: BTreeSet<ModelOutcome> = outcomes.collect();
            let probability = 1.0 / outcomes.len() as f64;
            self.planner.set_prior_transitions(
                pair,
                outcomes.iter().map(|&outcome| (outcome, probability)),
                0.0,
            );
        }
    }

    fn update_values(&mut self) {
        // Value iteration converges at every gamma that the options allow.
        let _ = self.planner.plan(|| Ok(()));
    }
}

impl BuiltInAgent for ModelBased {
    const SPEC: AgentSpec = AgentSpec {
        options: &[Epsilon, KnownMap, RewardAlpha],
        uses_reward_features: true,
        solves_model: true,
        ..AgentSpec::DEFAULT
    };

    fn build(context: &BuildContext) -> Result<Self> {
        let BuildContext { settings, environment, .. } = context;
        let mut agent = Self {
            planner: Planner::new(environment.space.clone(), settings.get_model_rates()),
            terminates_by_state: environment
                .mdp
                .as_ref()
                .is_some_and(|mdp| mdp.terminates_by_state()),
        };
        if settings.known_map {
            agent.set_uniform_prior(context.require_mdp("`--known-map`")?);
        }
        Ok(agent)
    }
}

impl Agent for ModelBased {
    fn write_action_values(&self, state: usize, space: &StateActionSpace, values: &mut [f64]) {
        write_pair_values(state, space, values, |pair| self.planner.get_value(pair).value());
    }

    fn learn_step(&mut self, step: &Transition, _: &mut Context) -> PredictionErrors {
        let &Transition { pair, next, reward, reward_feature, .. } = step;
        let is_terminated = step.next_pair.is_none();
        let terminates = is_terminated && !self.terminates_by_state;
        let state_error =
            self.planner.learn_step(pair, ModelOutcome { next, terminates, reward_feature });
        self.planner.set_terminal(next, is_terminated && self.terminates_by_state);
        let reward_error = self.planner.learn_reward(reward_feature, reward);
        self.update_values();
        PredictionErrors { state: state_error, reward: reward_error }
    }

    fn observe_terminal_reward(&mut self, state: usize, reward: f64, context: &mut Context) {
        self.planner.set_terminal(state, true);
        for feature in context.reward_features.list_features(state) {
            self.planner.learn_reward(feature, reward);
        }
        self.update_values();
    }

    fn observe_action_mask(&mut self, state: usize, context: &Context) {
        self.planner.set_available_pairs(state, |pair| context.availability.is_available(pair));
        self.update_values();
    }

    fn set_mdp(&mut self, mdp: &Arc<TabularMdp>) {
        self.terminates_by_state &= mdp.terminates_by_state();
    }
}
