//! An unbounded replay buffer.

use foldhash::HashMap;
use srkit_core::random::{SeededRng, sample_index};
use srkit_core::{Error, Result};

use super::store::ObservationStore;

/// The index of the action mask that allows every action.
pub const ALL_ACTIONS: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    pub observation_id: u32,
    pub next_observation_id: u32,
    pub action: u32,
    pub reward: f32,
    /// 0 if the episode terminated, and otherwise 1, even if it was truncated.
    pub non_terminal: f32,
    pub task_index: u32,
    /// The expert's action, or [`MISSING`](srkit_core::table::MISSING).
    pub expert_action: u32,
    /// The index of the next state's action mask.
    pub next_mask: u32,
}

/// The smallest interval that contains 0 and a set of rewards.
#[derive(Clone, Copy, Debug, Default)]
struct RewardRange {
    min: f32,
    max: f32,
}

#[derive(Clone, Debug)]
pub struct ReplayBuffer {
    pub observations: ObservationStore,
    transitions: Vec<Transition>,
    /// For each action, the indices of its transitions.
    indices_by_action: Vec<Vec<u32>>,
    /// The allowed actions of each distinct action mask.
    action_masks: Vec<Vec<u32>>,
    mask_indices: HashMap<Vec<u32>, u32>,
    max_abs_reward: f32,
    terminal_rewards: RewardRange,
    non_terminal_rewards: RewardRange,
    has_learning_signal: bool,
}

impl ReplayBuffer {
    pub fn new(observations: ObservationStore, action_count: usize) -> Self {
        let all_actions: Vec<u32> = (0..action_count as u32).collect();
        Self {
            observations,
            transitions: Vec::new(),
            indices_by_action: vec![Vec::new(); action_count],
            action_masks: vec![all_actions.clone()],
            mask_indices: HashMap::from_iter([(all_actions, ALL_ACTIONS)]),
            max_abs_reward: 0.0,
            terminal_rewards: RewardRange::default(),
            non_terminal_rewards: RewardRange::default(),
            has_learning_signal: false,
        }
    }

    pub fn transitions(&self) -> &[Transition] {
        &self.transitions
    }

    pub fn action_masks(&self) -> &[Vec<u32>] {
        &self.action_masks
    }

    pub fn max_abs_reward(&self) -> f32 {
        self.max_abs_reward
    }

    /// Whether any transition is terminal, or has a different reward from the first.
    pub fn has_learning_signal(&self) -> bool {
        self.has_learning_signal
    }

    pub fn get_allowed_actions(&self, mask_index: u32) -> &[u32] {
        &self.action_masks[mask_index as usize]
    }

    /// Returns the index of the mask with these `allowed_actions`, and adds the mask if it is new.
    pub fn intern_action_mask(&mut self, allowed_actions: Vec<u32>) -> u32 {
        *self.mask_indices.entry(allowed_actions).or_insert_with_key(|allowed_actions| {
            self.action_masks.push(allowed_actions.clone());
            self.action_masks.len() as u32 - 1
        })
    }

    /// Returns whether the observations, transitions and action masks of `prefix` are the first of
    /// this buffer.
    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.transitions.starts_with(&prefix.transitions)
            && self.observations.words().starts_with(prefix.observations.words())
            && self.action_masks.starts_with(&prefix.action_masks)
    }

    /// Appends `transition`.
    ///
    /// # Errors
    /// Fails if its reward is NaN, or has a magnitude of 1e15 or more.
    pub fn push(&mut self, transition: Transition) -> Result<()> {
        let Transition { action, reward, non_terminal, .. } = transition;
        if !(0.0..1e15).contains(&reward.abs()) {
            return Err(Error::data("a reward is missing, infinite or over 1e15"));
        }
        self.indices_by_action[action as usize].push(self.transitions.len() as u32);
        self.max_abs_reward = self.max_abs_reward.max(reward.abs());
        let range = if non_terminal > 0.0 {
            &mut self.non_terminal_rewards
        } else {
            &mut self.terminal_rewards
        };
        *range = RewardRange { min: range.min.min(reward), max: range.max.max(reward) };
        self.transitions.push(transition);
        self.has_learning_signal |= non_terminal == 0.0 || reward != self.transitions[0].reward;
        Ok(())
    }

    /// Clips `value` to the discounted returns that the observed rewards can sum to. The maximum of
    /// noisy values is biased upward, and bootstrapping compounds that bias.
    pub fn clip_to_return_bounds(&self, value: f32, gamma: f64) -> f32 {
        let inverse_horizon = (1.0 - gamma) as f32;
        value.clamp(
            self.terminal_rewards.min + self.non_terminal_rewards.min / inverse_horizon,
            self.terminal_rewards.max + self.non_terminal_rewards.max / inverse_horizon,
        )
    }

    /// Returns the first action that has no transition.
    pub fn find_untried_action(&self) -> Option<usize> {
        self.indices_by_action.iter().position(Vec::is_empty)
    }

    pub fn sample_transition(&self, rng: &mut SeededRng) -> Transition {
        self.transitions[sample_index(self.transitions.len(), rng)]
    }

    /// Samples about `batch_size` transitions, grouped by action with an equal number in each
    /// group, so that a head computes only the outputs of the action taken.
    ///
    /// The rows of an action that was never taken are padding.
    pub fn sample_stratified_batch(
        &self,
        batch_size: usize,
        rng: &mut SeededRng,
    ) -> Vec<Transition> {
        let sample_row = |indices: &Vec<u32>| {
            let index =
                if indices.is_empty() { 0 } else { indices[sample_index(indices.len(), rng)] };
            self.transitions[index as usize]
        };
        self.list_row_strata(batch_size).map(sample_row).collect()
    }

    /// Returns 0 for each row of [`Self::sample_stratified_batch`] that is padding and 1 for the
    /// others, or `None` if there is no padding.
    pub fn compute_row_weights(&self, batch_size: usize) -> Option<Vec<f32>> {
        self.find_untried_action()?;
        Some(
            self.list_row_strata(batch_size)
                .map(|indices| f32::from(!indices.is_empty()))
                .collect(),
        )
    }

    /// Returns, for each row of a stratified batch, the indices of the transitions with that row's
    /// action.
    fn list_row_strata(&self, batch_size: usize) -> impl Iterator<Item = &Vec<u32>> {
        let rows_per_action = batch_size.div_ceil(self.indices_by_action.len());
        self.indices_by_action
            .iter()
            .flat_map(move |indices| std::iter::repeat_n(indices, rows_per_action))
    }
}
