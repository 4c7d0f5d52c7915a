//! Collects transitions from an environment.

use foldhash::HashMap;
use srkit_agents::Policy;
use srkit_core::random::{SeededRng, sample_index, sample_uniform};
use srkit_core::table::MISSING;
use srkit_core::{Error, Result};

use crate::algorithm::{BehaviorPolicy, Rollout};
use crate::data::{ALL_ACTIONS, ObservationStore, ReplayBuffer, Transition};
use crate::environment::ArrayEnvironment;
use crate::model::Model;
use crate::nn::tensor_to_vec;

/// Runs one [`Rollout`], and appends its transitions to `replay`.
pub struct RolloutCollector<'a> {
    pub model: &'a Model,
    pub replay: &'a mut ReplayBuffer,
    /// The model's task index for each of the environment's tasks.
    pub task_indices: &'a [u32],
    pub ignores_masks: bool,
    pub rollout: Rollout,
    pub rng: &'a mut SeededRng,
    /// Q by observation ID and task index. The model does not change during a rollout.
    pub value_cache: HashMap<(u32, u32), Vec<f32>>,
}

impl RolloutCollector<'_> {
    /// Runs complete episodes until the rollout has enough steps, and returns their undiscounted
    /// returns.
    pub fn collect_episodes(
        mut self,
        environment: &mut dyn ArrayEnvironment,
        poll_cancellation: &dyn Fn() -> Result<()>,
    ) -> Result<Vec<f64>> {
        let target_transition_count = self.replay.transitions().len() + self.rollout.min_step_count;
        let mut returns = Vec::new();
        while self.replay.transitions().len() < target_transition_count {
            returns.push(self.run_episode(environment, poll_cancellation)?);
        }
        Ok(returns)
    }

    fn run_episode(
        &mut self,
        environment: &mut dyn ArrayEnvironment,
        poll_cancellation: &dyn Fn() -> Result<()>,
    ) -> Result<f64> {
        let initial_step = environment.reset()?;
        if initial_step.terminated {
            return Err(Error::data("an episode cannot start in a terminal state"));
        }
        let mut observation_id =
            self.replay.observations.intern_observation(&initial_step.observation)?;
        let task_index = self.task_indices[environment.get_task_index()];
        let mut mask = self.read_action_mask(environment)?;
        let mut episode_return = 0.0;
        for _ in 0..self.model.settings().max_steps {
            let Some(mask_index) = mask else {
                return Err(Error::data(
                    "the `action_mask` allows no action, but the episode has not ended",
                ));
            };
            let expert_action = match self.rollout.policy {
                BehaviorPolicy::Expert => environment.get_expert_action(),
                BehaviorPolicy::Random | BehaviorPolicy::Greedy => None,
            };
            let action = self.select_action(observation_id, task_index, mask_index, expert_action);
            poll_cancellation()?;
            let step = environment.step(action)?;
            let next_observation_id =
                self.replay.observations.intern_observation(&step.observation)?;
            mask = if step.terminated { None } else { self.read_action_mask(environment)? };
            self.replay.push(Transition {
                observation_id,
                next_observation_id,
                action: action as u32,
                reward: step.reward as f32,
                non_terminal: f32::from(!step.terminated),
                task_index,
                expert_action: expert_action.map_or(MISSING, |action| action as u32),
                next_mask: mask.unwrap_or(ALL_ACTIONS),
            })?;
            observation_id = next_observation_id;
            episode_return += step.reward;
            if step.terminated || step.truncated {
                break;
            }
        }
        Ok(episode_return)
    }

    fn select_action(
        &mut self,
        observation_id: u32,
        task_index: u32,
        mask_index: u32,
        expert_action: Option<usize>,
    ) -> usize {
        let allowed_actions = self.replay.get_allowed_actions(mask_index);
        let follows_policy = sample_uniform(self.rng) >= self.rollout.epsilon;
        if follows_policy && let Some(action) = expert_action {
            return action;
        }
        let index = if follows_policy && self.rollout.policy == BehaviorPolicy::Greedy {
            let values =
                self.value_cache.entry((observation_id, task_index)).or_insert_with(|| {
                    compute_action_values(
                        self.model,
                        &self.replay.observations,
                        observation_id,
                        task_index,
                    )
                });
            let allowed_values: Vec<f64> =
                allowed_actions.iter().map(|&action| values[action as usize].into()).collect();
            Policy::Greedy(0.0).sample_action(&allowed_values, self.rng)
        } else {
            sample_index(allowed_actions.len(), self.rng)
        };
        allowed_actions[index] as usize
    }

    /// Returns the index of the environment's current action mask, or `None` if the mask allows no
    /// action.
    fn read_action_mask(&mut self, environment: &dyn ArrayEnvironment) -> Result<Option<u32>> {
        let mask = match environment.action_mask() {
            Some(mask) if !self.ignores_masks => mask,
            _ => return Ok(Some(ALL_ACTIONS)),
        };
        let (length, action_count) = (mask.len(), self.model.environment_spec().actions.len());
        if length != action_count {
            return Err(Error::data(format!(
                "the `action_mask` has {length} elements for {action_count} actions"
            )));
        }
        let allowed_actions: Vec<u32> =
            (0..length as u32).filter(|&action| mask[action as usize]).collect();
        if allowed_actions.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.replay.intern_action_mask(allowed_actions)))
    }
}

fn compute_action_values(
    model: &Model,
    store: &ObservationStore,
    observation_id: u32,
    task_index: u32,
) -> Vec<f32> {
    let Model { algorithm, normalizer, .. } = model;
    let embedding = algorithm.get_cached_embedding(observation_id).unwrap_or_else(|| {
        algorithm.encode(normalizer.normalize_batch(store, [observation_id].into_iter()))
    });
    tensor_to_vec(algorithm.compute_action_values(embedding, task_index as usize))
}
