//! `sr-actor-critic`: a softmax actor, trained by the TD error of a critic whose values come from
//! an SR.

use serde::{Deserialize, Serialize};
use srkit_core::Result;

use super::interface::{Agent, Context, PredictionErrors, Transition, write_pair_values};
use super::spec::AgentOption::{PolicyAlpha, RewardAlpha, RewardRule};
use super::spec::{AgentSpec, BuildContext, BuiltInAgent, SuccessorShape};
use super::state_successor::StateSuccessor;
use crate::StateActionSpace;
use crate::learner::TdValueTable;

/// Action preferences h, learned by h\[s, b\] += α·δ·(1\[b = a\] − π(b | s)).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    preferences: Vec<f64>,
    alpha: f64,
    /// Scratch space for π(· | s).
    #[serde(rename = "chances")]
    probabilities: Vec<f64>,
}

impl Actor {
    /// Creates an actor with h = 0 and the learning rate `alpha`.
    pub fn new(space: &StateActionSpace, alpha: f64) -> Self {
        Self { preferences: vec![0.0; space.pair_count()], alpha, probabilities: Vec::new() }
    }

    /// Returns the preference of each pair.
    pub fn preferences(&self) -> &[f64] {
        &self.preferences
    }

    /// Updates the preferences in the state of `step` with the critic's `td_error`.
    pub fn update_preferences(&mut self, step: &Transition, td_error: f64, context: &Context) {
        let pairs = context.space.get_pairs(step.state);
        self.preferences[pairs.clone()].clone_into(&mut self.probabilities);
        context.mask_values(step.state, &mut self.probabilities);
        context.policy.convert_to_probabilities(&mut self.probabilities);
        for (pair, probability) in pairs.zip(&self.probabilities) {
            self.preferences[pair] +=
                self.alpha * td_error * (f64::from(pair == step.pair) - probability);
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct SrActorCritic {
    actor: Actor,
    critic: StateSuccessor,
    /// The moving average of each pair's TD target. It is reported, and mixed in a hybrid, but the
    /// actor never reads it.
    values: TdValueTable,
}

impl BuiltInAgent for SrActorCritic {
    const SPEC: AgentSpec = AgentSpec {
        options: &[PolicyAlpha, RewardAlpha, RewardRule],
        uses_reward_features: true,
        successor_shape: Some(SuccessorShape::StatesByStates),
        default_beta: Some(1.0),
        ..AgentSpec::DEFAULT
    };

    fn build(context: &BuildContext) -> Result<Self> {
        let (settings, space) = (context.settings, context.space());
        Ok(Self {
            actor: Actor::new(space, settings.policy_alpha),
            critic: StateSuccessor::new(context)?,
            values: TdValueTable::new(
                space.pair_count(),
                [settings.alpha, 0.0, 0.0].map(Into::into),
            ),
        })
    }
}

impl Agent for SrActorCritic {
    fn write_action_values(&self, state: usize, space: &StateActionSpace, values: &mut [f64]) {
        write_pair_values(state, space, values, |pair| self.values.get_value(pair).value());
    }

    fn learn_step(&mut self, step: &Transition, context: &mut Context) -> PredictionErrors {
        let target = self.critic.compute_td_target(step);
        let td_error = target - self.critic.get_state_value(step.state);
        self.actor.update_preferences(step, td_error, context);
        self.values.back_up(step.pair, target, 0.0.into());
        PredictionErrors { reward: td_error, ..self.critic.learn_step(step, context) }
    }

    fn preferences(&self) -> Option<&[f64]> {
        Some(self.actor.preferences())
    }

    fn observe_terminal_reward(&mut self, state: usize, reward: f64, context: &mut Context) {
        self.critic.learn_terminal_reward(state, reward, context);
    }

    fn reserve_reward_features(&mut self, feature_count: usize) -> Result<()> {
        self.critic.reserve_reward_features(feature_count)
    }

    fn get_state_value(&self, state: usize) -> Option<f64> {
        Some(self.critic.get_state_value(state))
    }

    fn compute_successor_row(
        &self,
        state: usize,
        _: &[f64],
        _: &StateActionSpace,
    ) -> Option<Vec<f64>> {
        Some(self.critic.compute_successor_row(state))
    }
}
