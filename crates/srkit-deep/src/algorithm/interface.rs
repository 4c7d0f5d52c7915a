//! The trait that every method implements.

use burn::tensor::Device;
use srkit_core::Result;
use srkit_core::random::SeededRng;

use super::schedule::{Schedule, Stage};
use super::update::UpdateContext;
use crate::archive::{ArchiveReader, ArchiveWriter};
use crate::data::{EnvironmentSpec, ObservationStore, ReplayBuffer};
use crate::nn::{InputNormalizer, Matrix};
use crate::settings::Settings;

/// What the models of a method can do. Callers test these, never which method they have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// Whether Q = ψ·w, so that ψ and w can be read and w can be trained alone.
    pub has_successor_features: bool,
    /// Whether φ depends on the action as well as the state.
    pub has_action_features: bool,
    /// Whether the reward is modelled as φ(s′)·w, so that w can be fitted to observations.
    pub has_state_rewards: bool,
    /// Whether it trains on several tasks at once, under the environment's names for them.
    /// Otherwise each training run has one task, and the tasks are numbered from 1.
    pub is_multi_task: bool,
}

/// A method's networks, optimisers, schedule and update rule.
///
/// `inputs` are normalised observations, and `embeddings` the result of [`Algorithm::encode`] for
/// them. Both have one row per observation.
pub trait Algorithm: CloneAlgorithm + Send + Sync {
    fn capabilities() -> Capabilities
    where
        Self: Sized;

    /// Creates randomly initialised networks for the observations, actions and tasks of `spec`.
    fn new(
        settings: &Settings,
        spec: &EnvironmentSpec,
        rng: &mut SeededRng,
        device: &Device,
    ) -> Self
    where
        Self: Sized;

    // Training.

    /// Returns the schedule that decides when the trainer acts, how it acts, and when it calls
    /// [`Algorithm::pretrain`] and [`Algorithm::update`].
    fn create_schedule(&self, settings: &Settings) -> Box<dyn Schedule>;

    /// Takes the gradient steps of one iteration of [`Stage::Pretrain`], and returns their mean
    /// loss.
    fn pretrain(&mut self, context: &mut UpdateContext) -> Result<f32> {
        self.update(context)
    }

    /// Runs after the last iteration of each round's pretraining.
    fn finish_pretraining(&mut self, _context: &UpdateContext) -> Result<()> {
        Ok(())
    }

    /// Takes the gradient steps of one iteration of [`Stage::Learn`], and returns their mean loss.
    fn update(&mut self, context: &mut UpdateContext) -> Result<f32>;

    /// Whether the updates of `stage` leave the encoder unchanged.
    fn is_encoder_frozen(&self, _stage: Stage) -> bool {
        false
    }

    /// Drops the state that only training needs.
    fn finish_training(&mut self, _replay: &ReplayBuffer) {}

    /// Whether a trained model that is trained again with `settings` gains a numbered task, and
    /// does not overwrite its last one.
    fn retains_previous_task(&self, _settings: &Settings) -> bool {
        false
    }

    /// Prepares a trained model for a new training run, after which it has `task_count` tasks.
    /// `empty_store` has the model's observation specification.
    fn prepare_retraining(
        &mut self,
        task_count: usize,
        normalizer: &InputNormalizer,
        empty_store: &ObservationStore,
    );

    // Inference.

    /// Returns the encoder's output, which the metrics monitor for collapse.
    fn forward_encoder(&self, inputs: Matrix) -> Matrix;

    /// Returns the representation from which φ, ψ and Q are computed.
    fn encode(&self, inputs: Matrix) -> Matrix {
        self.forward_encoder(inputs)
    }

    /// Returns the embedding of an observation in the replay buffer, if it is cached.
    fn get_cached_embedding(&self, _observation_id: u32) -> Option<Matrix> {
        None
    }

    /// Returns φ by row and feature, or by row, action and feature if it depends on the action.
    fn compute_features(&self, embeddings: Matrix, _task_index: usize) -> Matrix {
        embeddings
    }

    /// Returns ψ by row, action and feature, or `None` if the method has no successor features.
    fn compute_successor_features(
        &self,
        _embeddings: Matrix,
        _task_index: usize,
    ) -> Option<Matrix> {
        None
    }

    /// Returns Q by row and action.
    fn compute_action_values(&self, embeddings: Matrix, task_index: usize) -> Matrix;

    /// Returns w, or `None` if the method has no successor features.
    fn get_reward_weights(&self, _task_index: usize) -> Option<Vec<f32>> {
        None
    }

    /// Replaces w. The trainer and the model call this only if the method has successor features.
    fn set_reward_weights(&mut self, _task_index: usize, _weights: &[f32]) {}

    /// Returns the weights toward which a regression of rewards on φ is regularised, or `None` if
    /// the method does not have [`Capabilities::has_state_rewards`].
    fn get_regression_prior(&self, _task_index: usize) -> Option<Vec<f32>> {
        None
    }

    /// Replaces the maps from the current features to those of previous tasks by the identity.
    fn reset_feature_maps(&mut self) {}

    // Persistence. The arrays' names are part of the file format.

    fn save(&self, writer: &mut ArchiveWriter);

    /// Reads what [`Algorithm::save`] wrote, into the result of [`Algorithm::new`].
    fn load(&mut self, reader: &ArchiveReader) -> Result<()>;
}

/// Clones a trait object. Every [`Algorithm`] that derives `Clone` implements it.
pub trait CloneAlgorithm {
    fn clone_box(&self) -> Box<dyn Algorithm>;
}

impl<T: Algorithm + Clone + 'static> CloneAlgorithm for T {
    fn clone_box(&self) -> Box<dyn Algorithm> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn Algorithm> {
    fn clone(&self) -> Self {
        (**self).clone_box()
    }
}
