//! The trait that every agent implements, and its arguments.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use srkit_core::Result;
use srkit_core::random::SeededRng;

use super::policy::Policy;
use crate::{Availability, RewardFeatures, StateActionSpace, TabularMdp};

/// One step, with the action that will be taken next.
#[derive(Clone, Copy, Debug)]
pub struct Transition<'a> {
    /// The state in which the action was taken.
    pub state: usize,
    /// The index of the state-action pair.
    pub pair: usize,
    /// The reward.
    pub reward: f64,
    /// The state that was entered.
    pub next: usize,
    /// The index of this transition's reward weight: `next`, unless the reward depends on the
    /// action.
    pub reward_feature: usize,
    /// The pair that is taken in `next`. It is `None` after termination, but not after truncation.
    pub next_pair: Option<usize>,
    /// The agent's action values in `next`, before it learns this step. A masked action has NaN.
    pub next_values: &'a [f64],
}

/// The state that is common to all agents.
#[derive(Debug, Serialize, Deserialize)]
pub struct Context {
    /// The states and their actions.
    pub space: Arc<StateActionSpace>,
    /// The policy that selects actions.
    pub policy: Policy,
    /// The agent's random number generator.
    #[serde(rename = "random", with = "crate::rng_state")]
    pub rng: SeededRng,
    /// The latest action mask of each state.
    pub availability: Availability,
    /// The features by which rewards are learned.
    pub reward_features: RewardFeatures,
    /// Whether the agent learns from its steps.
    #[serde(rename = "learns")]
    pub is_learning: bool,
    /// Whether the state prediction error is computed. It can cost more than learning does.
    #[serde(rename = "measures_surprise")]
    pub computes_state_error: bool,
}

impl Context {
    /// Replaces by NaN those of the action `values` of `state` that are masked.
    #[inline(always)]
    pub(crate) fn mask_values(&self, state: usize, values: &mut [f64]) {
        if self.availability.is_restricted() {
            self.availability.mask_values(self.space.get_pairs(state).start, values);
        }
    }

    /// Returns the result of `compute_error` if state prediction errors are requested, and
    /// otherwise NaN.
    #[inline]
    pub(super) fn measure_state_error(&self, compute_error: impl FnOnce() -> f64) -> f64 {
        if self.computes_state_error { compute_error() } else { f64::NAN }
    }
}

/// The prediction errors of one step. An error that the agent does not have is NaN.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PredictionErrors {
    /// The reward prediction error.
    #[serde(deserialize_with = "deserialize_null_as_nan")]
    pub reward: f64,
    /// The norm of an SR's TD error, or 1 minus a model's probability of the next state.
    #[serde(deserialize_with = "deserialize_null_as_nan")]
    pub state: f64,
}

impl PredictionErrors {
    pub(super) fn from_reward_error(reward: f64) -> Self {
        Self { reward, state: f64::NAN }
    }
}

fn deserialize_null_as_nan<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(f64::NAN))
}

/// A learner of action values. States and pairs are indices in a [`StateActionSpace`].
pub trait Agent: Any + Send + Sync {
    /// Writes the value of each action of `state` to `values`.
    fn write_action_values(&self, state: usize, space: &StateActionSpace, values: &mut [f64]);

    /// Learns from one step.
    fn learn_step(&mut self, step: &Transition, context: &mut Context) -> PredictionErrors;

    /// Samples a pair of `state`, given its action `values`. A masked action has NaN.
    #[inline(always)]
    fn select_pair(&self, state: usize, values: &[f64], context: &mut Context) -> usize {
        let pairs = context.space.get_pairs(state);
        let Some(preferences) = self.preferences() else {
            return pairs.start + context.policy.sample_action(values, &mut context.rng);
        };
        let mut preferences = Cow::Borrowed(&preferences[pairs.start..][..values.len()]);
        if context.availability.is_restricted() {
            context.availability.mask_values(pairs.start, preferences.to_mut());
        }
        pairs.start + context.policy.sample_action(&preferences, &mut context.rng)
    }

    /// Selects the pair that follows `step`, unless `step` has one, and then learns the step if
    /// `context` enables learning. Returns that pair and the prediction errors. `values` is scratch
    /// space with one element per next action, so it is empty after termination.
    ///
    /// This is monomorphised for each agent, so that a step costs one dynamic call and not three.
    fn process_step(
        &mut self,
        step: Transition,
        values: &mut [f64],
        context: &mut Context,
    ) -> (Option<usize>, PredictionErrors) {
        // With a maze's four actions as a constant, the loops unroll and the values stay in
        // registers.
        if values.len() == 4 {
            select_and_learn(self, step, &mut [0.0; 4], context)
        } else {
            select_and_learn(self, step, values, context)
        }
    }

    /// Returns the preference of each pair, if the agent selects actions by preferences and not by
    /// values.
    fn preferences(&self) -> Option<&[f64]> {
        None
    }

    /// Learns the reward of a terminal state, without an action that leads there.
    fn observe_terminal_reward(&mut self, _state: usize, _reward: f64, _context: &mut Context) {}

    /// Allocates `feature_count` reward features, before a step has the last of them.
    ///
    /// # Errors
    /// Fails if they do not fit in memory.
    fn reserve_reward_features(&mut self, _feature_count: usize) -> Result<()> {
        Ok(())
    }

    /// Is called when the action mask of `state` has changed in `context`.
    fn observe_action_mask(&mut self, _state: usize, _context: &Context) {}

    /// Applies `count` replay updates, if the agent has a replay buffer.
    fn replay_transitions(&mut self, _count: usize, _context: &mut Context) {}

    /// Is called when the next step does not follow from the previous one.
    fn end_episode(&mut self) {}

    /// Is called when the environment's MDP changes. Only an agent with lookahead may read its
    /// transitions.
    fn set_mdp(&mut self, _mdp: &Arc<TabularMdp>) {}

    /// Returns the value of `state`, if the agent has state values.
    fn get_state_value(&self, _state: usize) -> Option<f64> {
        None
    }

    /// Returns the expected discounted visits from `state` to each state, if the agent has an SR.
    /// The first action is sampled from `action_probabilities`.
    ///
    /// The visits may be by reward feature, in which case the [`AgentRunner`](crate::AgentRunner)
    /// sums them by state.
    fn compute_successor_row(
        &self,
        _state: usize,
        _action_probabilities: &[f64],
        _space: &StateActionSpace,
    ) -> Option<Vec<f64>> {
        None
    }
}

#[inline(always)]
fn select_and_learn(
    agent: &mut (impl Agent + ?Sized),
    step: Transition,
    values: &mut [f64],
    context: &mut Context,
) -> (Option<usize>, PredictionErrors) {
    agent.write_action_values(step.next, &context.space, values);
    context.mask_values(step.next, values);
    let next_pair = match step.next_pair {
        _ if values.is_empty() => None,
        None => Some(agent.select_pair(step.next, values, context)),
        Some(pair) => Some(pair),
    };
    let step = Transition { next_pair, next_values: values, ..step };
    let errors = if context.is_learning {
        agent.learn_step(&step, context)
    } else {
        PredictionErrors::from_reward_error(f64::NAN)
    };
    (next_pair, errors)
}

/// Writes `get_value(pair)` to `values`, for each pair of `state`.
#[inline]
pub fn write_pair_values(
    state: usize,
    space: &StateActionSpace,
    values: &mut [f64],
    get_value: impl Fn(usize) -> f64,
) {
    for (value, pair) in values.iter_mut().zip(space.get_pairs(state).start..) {
        *value = get_value(pair);
    }
}
