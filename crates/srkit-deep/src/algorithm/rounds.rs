//! A schedule for algorithms that learn from a replay buffer: exploration, and then rounds of
//! pretraining and learning.

use srkit_core::message::quote_text;
use srkit_core::{Error, Result};

use super::schedule::{
    BehaviorPolicy, Iteration, Progress, Rollout, Schedule, Stage, TrainerState, Updates,
};
use crate::data::ReplayBuffer;
use crate::settings::{Settings, TargetPolicy};

const EXPLORATION_STEPS_PER_ITERATION: usize = 1000;
const PRETRAINING_UPDATES_PER_ITERATION: usize = 50;

/// The data that an algorithm needs before its first update, however few steps are requested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequiredData {
    Nothing,
    AnyTransition,
    /// A transition with each action. This is waived under action masks, since a mask may exclude
    /// an action in every state.
    EveryAction,
}

#[derive(Clone, Copy, Debug)]
pub struct RoundSchedule {
    pub settings: Settings,
    pub exploration_policy: BehaviorPolicy,
    pub required_data: RequiredData,
    pub pretraining_updates_per_round: usize,
    /// Whether pretraining bootstraps, and so propagates rewards.
    pub bootstraps_in_pretraining: bool,
}

impl RoundSchedule {
    /// Returns the number of learning updates in the first `round_count` rounds.
    fn count_learning_updates(&self, round_count: usize) -> usize {
        (self.settings.updates as u128 * round_count as u128 / self.settings.rounds as u128)
            as usize
    }

    /// Returns a required action that has no transition in `replay`.
    fn find_missing_action(&self, replay: &ReplayBuffer) -> Option<usize> {
        let has_masks = replay.action_masks().len() > 1;
        if self.required_data != RequiredData::EveryAction || has_masks {
            return None;
        }
        replay.find_untried_action()
    }

    fn create_rollout(&self, min_step_count: usize, policy: BehaviorPolicy) -> Rollout {
        let epsilon = match self.settings.policy {
            TargetPolicy::Greedy => self.settings.epsilon,
            TargetPolicy::Uniform => 1.0,
        };
        Rollout { min_step_count, policy, epsilon }
    }

    /// Returns an iteration of exploration, or `None` if exploration is complete.
    fn plan_exploration(&self, state: &TrainerState) -> Option<Iteration> {
        let (settings, TrainerState { progress, replay, .. }) = (&self.settings, state);
        // While Q would not guide the agent, its steps are taken as exploration, so that the
        // encoder is trained on more observations.
        let is_q_uninformative =
            !replay.has_learning_signal() || settings.policy == TargetPolicy::Uniform;
        let mut total_step_count = settings.explore;
        if is_q_uninformative && !progress.is_normalizer_fitted {
            total_step_count += settings.steps;
        }
        let remaining_step_count = total_step_count.saturating_sub(progress.exploration_step_count);
        let needs_data = self.find_missing_action(replay).is_some()
            || (self.required_data == RequiredData::AnyTransition
                && replay.transitions().is_empty());
        if remaining_step_count == 0 && !needs_data {
            return None;
        }
        let step_count = remaining_step_count.clamp(1, EXPLORATION_STEPS_PER_ITERATION);
        let rollout = self.create_rollout(step_count, self.exploration_policy);
        Some(Iteration { stage: Stage::Explore, rollout: Some(rollout), updates: None })
    }

    fn plan_pretraining(&self, progress: &Progress) -> Iteration {
        let round_end = self.pretraining_updates_per_round * (progress.pretrained_round_count + 1);
        let remaining_count = round_end - progress.pretraining_update_count;
        let count = remaining_count.min(PRETRAINING_UPDATES_PER_ITERATION);
        let updates = Updates {
            count,
            learning_rate: self.settings.alpha,
            ends_stage: count == remaining_count,
        };
        Iteration { stage: Stage::Pretrain, rollout: None, updates: Some(updates) }
    }

    /// Returns the updates up to the next target update, with the steps that keep acting in
    /// proportion to them.
    fn plan_learning(&self, progress: &Progress) -> Iteration {
        let (settings, completed_count) = (&self.settings, progress.learning_update_count);
        let remaining_count =
            self.count_learning_updates(progress.pretrained_round_count) - completed_count;
        let count = remaining_count.min(settings.resolve_target_interval());

        let due_step_count = (settings.steps as u128 * (completed_count + count) as u128)
            .div_ceil(settings.updates as u128) as usize;
        let extra_exploration = progress.exploration_step_count.saturating_sub(settings.explore);
        let step_count =
            due_step_count.saturating_sub(progress.learning_step_count + extra_exploration);

        // The learning rate falls linearly to 0 over the second half of the updates.
        let midpoint = completed_count as f64 + count as f64 / 2.0;
        let remaining_fraction = 1.0 - midpoint / settings.updates as f64;
        let learning_rate = settings.alpha * (2.0 * remaining_fraction).min(1.0);
        Iteration {
            stage: Stage::Learn,
            rollout: Some(self.create_rollout(step_count, BehaviorPolicy::Greedy)),
            updates: Some(Updates { count, learning_rate, ends_stage: count == remaining_count }),
        }
    }
}

impl Schedule for RoundSchedule {
    fn plan_iteration(&self, state: &TrainerState) -> Result<Option<Iteration>> {
        if state.has_environment {
            if let Some(iteration) = self.plan_exploration(state) {
                return Ok(Some(iteration));
            }
        } else if let Some(action) = self.find_missing_action(state.replay) {
            let action = quote_text(&state.spec.actions.labels()[action]);
            let message =
                format!("the action {action} is never taken, so its value cannot be learned");
            return Err(Error::data(message).with_hint("number the actions from 0"));
        }
        let Progress { pretrained_round_count, learning_update_count, .. } = *state.progress;
        let is_pretraining = pretrained_round_count < self.settings.rounds
            && learning_update_count >= self.count_learning_updates(pretrained_round_count);
        Ok(if is_pretraining {
            Some(self.plan_pretraining(state.progress))
        } else if learning_update_count < self.settings.updates {
            Some(self.plan_learning(state.progress))
        } else {
            None
        })
    }

    fn count_updates(&self) -> usize {
        self.pretraining_updates_per_round * self.settings.rounds + self.settings.updates
    }

    fn count_target_updates(&self) -> usize {
        let mut count = self.settings.updates.div_ceil(self.settings.resolve_target_interval());
        if self.bootstraps_in_pretraining {
            let iterations_per_round =
                self.pretraining_updates_per_round.div_ceil(PRETRAINING_UPDATES_PER_ITERATION);
            count += self.settings.rounds * iterations_per_round;
        }
        count
    }
}
