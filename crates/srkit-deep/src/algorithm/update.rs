//! The inputs of an algorithm's update, and the steps that several algorithms have in common.

use std::ops::Range;

use burn::tensor::{Device, Tensor};
use srkit_core::random::SeededRng;
use srkit_core::{Error, Result};

use crate::data::{ReplayBuffer, Transition};
use crate::nn::{Head, InputNormalizer, Matrix, tensor_from_rows, tensor_to_vec};
use crate::settings::Settings;

/// Training has diverged if a value exceeds the largest possible return by this factor.
const DIVERGENCE_FACTOR: f32 = 20.0;

/// The inputs of one iteration's gradient steps.
///
/// An algorithm computes all of the iteration's bootstrap targets before its first step, which is
/// equivalent to a target network that is updated once per iteration.
pub struct UpdateContext<'a> {
    pub settings: &'a Settings,
    pub replay: &'a ReplayBuffer,
    pub normalizer: &'a InputNormalizer,
    pub rng: SeededRng,
    pub update_count: usize,
    pub learning_rate: f64,
    /// The indices in `replay` of the transitions of this iteration's rollout.
    pub new_transitions: Range<usize>,
    /// Whether the run began in checkpoint format 1, whose loss functions it keeps.
    pub is_format_1: bool,
}

impl<'a> UpdateContext<'a> {
    pub fn device(&self) -> &'a Device {
        &self.normalizer.device
    }

    /// Returns a row of network inputs for each observation in `ids`.
    pub fn load_inputs(&self, ids: impl ExactSizeIterator<Item = u32>) -> Matrix {
        self.normalizer.normalize_batch(&self.replay.observations, ids)
    }

    /// Samples one batch uniformly from the replay buffer.
    pub fn sample_batch(&mut self) -> Vec<Transition> {
        (0..self.settings.batch).map(|_| self.replay.sample_transition(&mut self.rng)).collect()
    }

    /// Samples a batch for each update, with its rows grouped by action.
    pub fn sample_stratified_batches(&mut self) -> Vec<Vec<Transition>> {
        (0..self.update_count)
            .map(|_| self.replay.sample_stratified_batch(self.settings.batch, &mut self.rng))
            .collect()
    }

    /// Returns a column that is 0 in the rows of a stratified batch that are padding, or `None` if
    /// there are none.
    pub fn create_row_weights(&self) -> Option<Matrix> {
        let weights = self.replay.compute_row_weights(self.settings.batch)?;
        Some(tensor_from_rows(weights, 1, self.device()))
    }

    /// Returns the output of `head` under the target policy in each next state of `batches`.
    /// `encode_observations` returns the inputs of `head` for up to `chunk_size` observation IDs.
    pub fn compute_bootstrap_targets(
        &self,
        batches: &[Vec<Transition>],
        head: &Head,
        chunk_size: usize,
        encode_observations: impl Fn(&[u32]) -> Matrix,
    ) -> TargetTable<NextState> {
        let compute_chunk = |states: &[NextState]| {
            let (ids, allowed_actions): (Vec<_>, Vec<_>) = states
                .iter()
                .map(|state| {
                    (state.observation_id, self.replay.get_allowed_actions(state.mask_index))
                })
                .unzip();
            head.bootstrap_successor_features(
                encode_observations(&ids),
                self.settings.policy,
                &allowed_actions,
            )
        };
        TargetTable::new(batches.iter().flatten(), chunk_size, compute_chunk)
    }

    /// Checks that `values` are plausible returns for rewards of magnitude up to `reward_scale`.
    pub fn check_values(
        &self,
        mut values: impl Iterator<Item = f32>,
        reward_scale: f32,
    ) -> Result<()> {
        let bound = DIVERGENCE_FACTOR * reward_scale / (1.0 - self.settings.gamma as f32);
        if values.all(|value| value.abs() <= bound) {
            Ok(())
        } else {
            Err(create_divergence_error())
        }
    }
}

pub fn create_divergence_error() -> Error {
    Error::data("training diverged").with_hint("lower `--alpha` or `--gamma`")
}

/// Returns the mean of `losses`. They are read from the device once, since each read stalls a GPU.
///
/// # Errors
/// Fails if the mean is not finite.
pub fn compute_mean_loss(losses: Vec<Tensor<1>>) -> Result<f32> {
    match tensor_to_vec(Tensor::cat(losses, 0).mean())[..] {
        [mean] if mean.is_finite() => Ok(mean),
        _ => Err(create_divergence_error()),
    }
}

/// The part of a transition that determines a single-task bootstrap target.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NextState {
    observation_id: u32,
    mask_index: u32,
}

impl From<&Transition> for NextState {
    fn from(transition: &Transition) -> Self {
        Self { observation_id: transition.next_observation_id, mask_index: transition.next_mask }
    }
}

/// A row of bootstrap targets for each distinct `Key` of a set of transitions.
pub struct TargetTable<Key> {
    /// Sorted and distinct.
    keys: Vec<Key>,
    /// Row-major, in the order of `keys`.
    pub values: Vec<f32>,
}

impl<Key: Ord + for<'a> From<&'a Transition>> TargetTable<Key> {
    /// Creates the table for `transitions`. `compute_rows` is called with up to `chunk_size` keys.
    pub fn new<'a>(
        transitions: impl Iterator<Item = &'a Transition>,
        chunk_size: usize,
        compute_rows: impl Fn(&[Key]) -> Vec<f32>,
    ) -> Self {
        let mut keys: Vec<Key> = transitions.map(Key::from).collect();
        keys.sort_unstable();
        keys.dedup();
        Self { values: keys.chunks(chunk_size).flat_map(compute_rows).collect(), keys }
    }

    /// Returns the row of `transition`, which must be one of those given to [`TargetTable::new`].
    pub fn get_row(&self, transition: &Transition) -> &[f32] {
        let (key, column_count) = (Key::from(transition), self.values.len() / self.keys.len());
        let row = self.keys.partition_point(|candidate| *candidate < key);
        &self.values[row * column_count..][..column_count]
    }
}
