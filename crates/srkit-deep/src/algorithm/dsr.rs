//! Deep successor learning (Kulkarni et al. 2016), in two phases.
//!
//! First an encoder learns φ by reconstruction and reward prediction. Then φ is frozen and
//! whitened, w is fitted by ridge regression, and ψ(s, a) is regressed on φ(s′) + γψ(s′, a*). That
//! TD error must not reach the encoder, which would minimise it by making φ constant.
//!
//! The first feature is the constant 1. The last is the residual feature: it is 0 in every state,
//! and on a transition it is the reward that the other features do not predict. Q is therefore
//! correct even where the reward is not a function of the observation.
//!
//! Training a model again adds a task, and retains the previous ones (Zhang et al. 2017).

use std::collections::BTreeMap;

use burn::tensor::{Device, Tensor};
use srkit_core::random::{SeededRng, sample_index};
use srkit_core::{Error, Result};

use super::interface::{Algorithm, Capabilities};
use super::rounds::{RequiredData, RoundSchedule};
use super::schedule::{BehaviorPolicy, Schedule, Stage};
use super::update::{UpdateContext, compute_mean_loss};
use crate::archive::{ArchiveReader, ArchiveWriter};
use crate::data::{EnvironmentSpec, ObservationStore, ReplayBuffer, Transition};
use crate::linalg::{AffineMap, FeatureMoments, compute_householder_reflection, solve_ridge};
use crate::nn::{
    Adam, Head, HeadShape, InputNormalizer, LayerShape, Layers, Matrix, compute_encoder_shapes,
    load_matrix, save_matrix, tensor_from_rows,
};
use crate::settings::Settings;

/// The multiplier of the error of Q in the loss.
const VALUE_ERROR_WEIGHT: f32 = 4.0;
/// The multiplier of the error of the residual feature in the loss. It prevents that feature from
/// compensating for errors in the others.
const RESIDUAL_ERROR_WEIGHT: f32 = 0.8;
/// The number of next states whose targets are computed in one forward pass.
const TARGET_CHUNK_SIZE: usize = 256;
/// The maximum number of observations per feature from which the whitening is estimated.
const WHITENING_SAMPLES_PER_FEATURE: usize = 64;
/// The maximum number of observations that are retained of a task.
const MAX_ANCHOR_STATES: usize = 512;

#[derive(Clone)]
pub struct Dsr {
    encoder: Layers,
    decoder: Layers,
    /// Predicts the reward from the encoder's output during pretraining.
    reward_head: Layers,
    /// Maps the encoder's output to φ.
    whitening: Layers,
    /// ψ and w of the latest task.
    head: Head,
    encoder_optimizer: Adam,
    head_optimizer: Adam,
    /// φ of each observation in the replay buffer, as of the last time that the encoder was frozen.
    feature_cache: Vec<f32>,
    /// A sample of the packed observations of the last completed task.
    anchor_words: Vec<u32>,
    words_per_observation: usize,
    previous_tasks: Vec<PreviousTask>,
}

impl Algorithm for Dsr {
    fn capabilities() -> Capabilities {
        Capabilities {
            has_successor_features: true,
            has_state_rewards: true,
            ..Capabilities::default()
        }
    }

    fn new(
        settings: &Settings,
        spec: &EnvironmentSpec,
        rng: &mut SeededRng,
        device: &Device,
    ) -> Self {
        let feature_count = settings.features;
        // The constant and the residual feature are not learned.
        let learned_count = feature_count - 2;
        let encoder_shapes = compute_encoder_shapes(&spec.observation_spec, learned_count);
        let decoder_shapes: Vec<LayerShape> = encoder_shapes
            .iter()
            .rev()
            .map(|shape| LayerShape::new(shape.output_count, shape.input_count))
            .collect();
        let encoder = Layers::new(&encoder_shapes, rng, device);
        let decoder = Layers::new(&decoder_shapes, rng, device);
        let reward_head = Layers::new(&[LayerShape::new(learned_count, 1)], rng, device);
        let whitening = Layers::new(&[LayerShape::new(learned_count, feature_count)], rng, device);
        let shape = HeadShape {
            input_count: feature_count,
            hidden_count: settings.hidden,
            action_count: spec.actions.len(),
            output_count: feature_count,
        };
        let head = Head::new(shape, &[0, 1, feature_count - 1], rng, device);
        let placeholder = PreviousTask::new(head.clone(), Vec::new(), Vec::new());
        Self {
            encoder_optimizer: Adam::new([&encoder, &decoder, &reward_head]),
            head_optimizer: Adam::new([&head.layers]),
            encoder,
            decoder,
            reward_head,
            whitening,
            head,
            feature_cache: Vec::new(),
            anchor_words: Vec::new(),
            words_per_observation: spec.observation_spec.count_words(),
            previous_tasks: vec![placeholder; spec.tasks.len() - 1],
        }
    }

    fn create_schedule(&self, settings: &Settings) -> Box<dyn Schedule> {
        let (required_data, pretraining_updates_per_round) = if settings.weights_only {
            (RequiredData::Nothing, 0)
        } else {
            (RequiredData::EveryAction, settings.pretraining)
        };
        Box::new(RoundSchedule {
            settings: *settings,
            exploration_policy: BehaviorPolicy::Random,
            required_data,
            pretraining_updates_per_round,
            bootstraps_in_pretraining: false,
        })
    }

    /// Trains the encoder to reconstruct the next observation and to predict the reward.
    fn pretrain(&mut self, context: &mut UpdateContext) -> Result<f32> {
        let (replay, transitions) = (context.replay, context.replay.transitions());
        let reward_scale = replay.max_abs_reward().max(f32::MIN_POSITIVE);
        // Rewards are sparse, so a fifth of each batch has a reward other than the median.
        let mut rewards: Vec<f32> = transitions.iter().map(|step| step.reward).collect();
        let median_reward =
            *rewards.select_nth_unstable_by(transitions.len() / 2, f32::total_cmp).1;
        let rare_transitions: Vec<&Transition> =
            transitions.iter().filter(|step| step.reward != median_reward).collect();

        let mut losses = Vec::with_capacity(context.update_count);
        for _ in 0..context.update_count {
            let sample_row = |row: usize| {
                if row % 5 == 4 && !rare_transitions.is_empty() {
                    *rare_transitions[sample_index(rare_transitions.len(), &mut context.rng)]
                } else {
                    replay.sample_transition(&mut context.rng)
                }
            };
            let batch: Vec<Transition> = (0..context.settings.batch).map(sample_row).collect();
            let inputs = context.load_inputs(batch.iter().map(|step| step.next_observation_id));
            let rewards = batch.iter().map(|step| step.reward / reward_scale).collect();
            let rewards = tensor_from_rows(rewards, 1, context.device());
            losses.push(self.encoder_optimizer.step(
                [&mut self.encoder, &mut self.decoder, &mut self.reward_head],
                context.learning_rate,
                |[encoder, decoder, reward_head]| {
                    let features = encoder.forward(inputs.clone()).tanh();
                    (decoder.forward(features.clone()) - inputs).square().mean()
                        + (reward_head.forward(features) - rewards).square().mean()
                },
            ));
        }
        compute_mean_loss(losses)
    }

    /// Freezes and whitens φ, and fits w and the feature maps of the previous tasks.
    fn finish_pretraining(&mut self, context: &UpdateContext) -> Result<()> {
        if context.settings.weights_only {
            self.recompute_features_and_weights(context);
            return self.check_state_rewards(context.replay);
        }
        let (store, normalizer) = (&context.replay.observations, context.normalizer);
        let feature_count = self.feature_count();
        let create_matrix = |values| tensor_from_rows(values, feature_count, context.device());

        let ids = store.sample_ids(WHITENING_SAMPLES_PER_FEATURE * feature_count);
        let outputs =
            normalizer.forward_in_batches(store, &ids, |inputs| self.forward_encoder(inputs));
        let AffineMap { weight, bias } =
            FeatureMoments::new(&outputs, feature_count - 2).compute_whitening()?;
        self.whitening.parameters = vec![create_matrix(weight), create_matrix(bias)];
        self.recompute_features_and_weights(context);

        // Align w with the second feature, so that Q depends on few outputs of the head.
        let reflection = create_matrix(compute_householder_reflection(&self.head.reward_weights));
        for parameter in &mut self.whitening.parameters {
            *parameter = parameter.clone().matmul(reflection.clone());
        }
        self.recompute_features_and_weights(context);

        let mut previous_tasks = std::mem::take(&mut self.previous_tasks);
        for task in &mut previous_tasks {
            task.fit_feature_map(store, normalizer, |inputs| self.encode(inputs));
        }
        self.previous_tasks = previous_tasks;
        Ok(())
    }

    /// Refits w if it is due, and then trains ψ unless only w is learned.
    fn update(&mut self, context: &mut UpdateContext) -> Result<f32> {
        let (replay, weights_only) = (context.replay, context.settings.weights_only);
        self.cache_new_features(context);
        // A fit reads every observation, so it is repeated only as the buffer grows by a tenth.
        let compute_size_class =
            |transition_count: usize| (transition_count as f64).log(1.1) as usize;
        let has_grown = compute_size_class(context.new_transitions.end)
            > compute_size_class(context.new_transitions.start);
        let has_new_scale =
            self.head.reward_weights[self.feature_count() - 1] != replay.max_abs_reward();
        if has_grown || has_new_scale || weights_only {
            self.fit_reward_weights(context);
        }
        if weights_only {
            let squared_errors =
                replay.transitions().iter().map(|step| self.compute_residual(step).powi(2));
            return Ok(squared_errors.sum::<f32>() / replay.transitions().len().max(1) as f32);
        }
        self.update_successor_features(context)
    }

    fn is_encoder_frozen(&self, stage: Stage) -> bool {
        stage == Stage::Learn
    }

    fn finish_training(&mut self, replay: &ReplayBuffer) {
        self.feature_cache = Vec::new();
        if self.anchor_words.is_empty() {
            for id in replay.observations.sample_ids(MAX_ANCHOR_STATES) {
                self.anchor_words.extend_from_slice(replay.observations.get_packed(id));
            }
        }
    }

    fn retains_previous_task(&self, settings: &Settings) -> bool {
        !settings.weights_only
    }

    fn prepare_retraining(
        &mut self,
        task_count: usize,
        normalizer: &InputNormalizer,
        empty_store: &ObservationStore,
    ) {
        if task_count > self.previous_tasks.len() + 1 {
            let words = std::mem::take(&mut self.anchor_words);
            let features =
                encode_anchors(&words, empty_store, normalizer, |inputs| self.encode(inputs));
            self.previous_tasks.push(PreviousTask::new(self.head.clone(), words, features));
        }
        self.encoder_optimizer = Adam::new([&self.encoder, &self.decoder, &self.reward_head]);
        self.head_optimizer = Adam::new([&self.head.layers]);
    }

    fn forward_encoder(&self, inputs: Matrix) -> Matrix {
        self.encoder.forward(inputs).tanh()
    }

    fn encode(&self, inputs: Matrix) -> Matrix {
        self.whitening.forward(self.forward_encoder(inputs))
    }

    fn get_cached_embedding(&self, observation_id: u32) -> Option<Matrix> {
        let is_cached = (observation_id as usize) < self.count_cached_observations();
        is_cached
            .then(|| self.gather_features([observation_id].into_iter(), &self.encoder.device()))
    }

    fn compute_features(&self, embeddings: Matrix, task_index: usize) -> Matrix {
        match self.previous_tasks.get(task_index) {
            Some(task) => embeddings.matmul(task.feature_map.clone()),
            None => embeddings,
        }
    }

    fn compute_successor_features(&self, embeddings: Matrix, task_index: usize) -> Option<Matrix> {
        let features = self.compute_features(embeddings, task_index);
        Some(self.get_head(task_index).compute_successor_features(features))
    }

    fn compute_action_values(&self, embeddings: Matrix, task_index: usize) -> Matrix {
        self.get_head(task_index)
            .compute_action_values(self.compute_features(embeddings, task_index))
    }

    fn get_reward_weights(&self, task_index: usize) -> Option<Vec<f32>> {
        Some(self.get_head(task_index).reward_weights.clone())
    }

    fn set_reward_weights(&mut self, task_index: usize, weights: &[f32]) {
        let head = match self.previous_tasks.get_mut(task_index) {
            Some(task) => &mut task.head,
            None => &mut self.head,
        };
        head.reward_weights.copy_from_slice(weights);
    }

    /// Returns w without the residual feature, which belongs to the rewards of training.
    fn get_regression_prior(&self, task_index: usize) -> Option<Vec<f32>> {
        let mut weights = self.get_head(task_index).reward_weights.clone();
        weights[self.feature_count() - 1] = 0.0;
        Some(weights)
    }

    fn reset_feature_maps(&mut self) {
        for task in &mut self.previous_tasks {
            task.feature_map = create_identity_map(&task.head);
        }
    }

    fn save(&self, writer: &mut ArchiveWriter) {
        self.encoder.save("encoder", writer);
        self.decoder.save("decoder", writer);
        self.reward_head.save("reward", writer);
        self.whitening.save("whitening", writer);
        self.head.save("head", writer);
        self.encoder_optimizer.save("adam1", writer);
        self.head_optimizer.save("adam2", writer);
        for (task_number, task) in (1..).zip(&self.previous_tasks) {
            task.save(&format!("task{task_number}"), self.words_per_observation, writer);
        }
        writer.write_floats("codes", &self.feature_cache, self.feature_count());
        writer.write_words("kept", &self.anchor_words, self.words_per_observation);
    }

    fn load(&mut self, reader: &ArchiveReader) -> Result<()> {
        self.encoder.load("encoder", reader)?;
        self.decoder.load("decoder", reader)?;
        self.reward_head.load("reward", reader)?;
        self.whitening.load("whitening", reader)?;
        self.head.load("head", reader)?;
        self.encoder_optimizer.load("adam1", reader)?;
        self.head_optimizer.load("adam2", reader)?;
        for (task_number, task) in (1..).zip(&mut self.previous_tasks) {
            task.load(&format!("task{task_number}"), self.words_per_observation, reader)?;
        }
        self.feature_cache = reader.read_floats("codes", self.feature_count())?;
        self.anchor_words = reader.read_words("kept", self.words_per_observation)?;
        Ok(())
    }
}

impl Dsr {
    /// Takes the gradient steps of one iteration on the TD error of ψ, and returns their mean loss.
    fn update_successor_features(&mut self, context: &mut UpdateContext) -> Result<f32> {
        let batches = context.sample_stratified_batches();
        let (replay, device, gamma) = (context.replay, context.device(), context.settings.gamma);
        let (feature_count, residual_index) = (self.feature_count(), self.feature_count() - 1);
        let reward_scale = replay.max_abs_reward().max(f32::MIN_POSITIVE);

        let encode_observations = |ids: &[u32]| self.gather_features(ids.iter().copied(), device);
        let mut next_psi = context.compute_bootstrap_targets(
            &batches,
            &self.head,
            TARGET_CHUNK_SIZE,
            encode_observations,
        );
        // The first feature of ψ is the discounted number of steps.
        context.check_values(next_psi.values.iter().step_by(feature_count).copied(), 1.0)?;
        let next_values = next_psi
            .values
            .chunks(feature_count)
            .map(|psi| self.head.apply_reward_weights(psi) / reward_scale);
        context.check_values(next_values, 1.0)?;

        let mut weights: Vec<f32> =
            self.head.reward_weights.iter().map(|weight| weight / reward_scale).collect();
        weights[residual_index] = 1.0;

        // Project each target onto the feasible values, moving each feature in proportion to its
        // variance times its weight. The whitened features have variance 1.
        let squared_residuals =
            batches[0].iter().map(|step| (self.compute_residual(step) / reward_scale).powi(2));
        let mut direction = weights.clone();
        direction[residual_index] = squared_residuals.sum::<f32>() / batches[0].len() as f32 + 1e-6;
        let slope: f32 =
            direction.iter().zip(&weights).map(|(component, weight)| component * weight).sum();
        for psi in next_psi.values.chunks_mut(feature_count) {
            let value = self.head.apply_reward_weights(psi);
            let distance =
                (replay.clip_to_return_bounds(value, gamma) - value) / reward_scale / slope;
            for (element, component) in psi.iter_mut().zip(&direction) {
                *element += distance * component;
            }
        }

        // Its two columns give the weighted errors of Q and of the residual feature.
        let error_projection = weights.iter().enumerate().flat_map(|(index, weight)| {
            let residual_weight = if index == residual_index { RESIDUAL_ERROR_WEIGHT } else { 0.0 };
            [VALUE_ERROR_WEIGHT * weight, residual_weight]
        });
        let error_projection = tensor_from_rows(error_projection.collect(), 2, device);
        let row_weights = context.create_row_weights();
        let mut losses = Vec::with_capacity(batches.len());
        for batch in &batches {
            let mut targets = Vec::with_capacity(batch.len() * feature_count);
            for (row, step) in batch.iter().enumerate() {
                let discount = gamma as f32 * step.non_terminal;
                let terms = self
                    .get_cached_features(step.next_observation_id)
                    .iter()
                    .zip(next_psi.get_row(step));
                targets.extend(terms.map(|(phi, psi)| phi + discount * psi));
                targets[row * feature_count + residual_index] +=
                    self.compute_residual(step) / reward_scale;
            }
            let inputs = self.gather_features(batch.iter().map(|step| step.observation_id), device);
            let targets = tensor_from_rows(targets, feature_count, device);
            let networks = [&mut self.head.layers];
            losses.push(self.head_optimizer.step(networks, context.learning_rate, |[head]| {
                let projection = Some(error_projection.clone());
                self.head.connectivity.compute_loss(
                    head,
                    inputs,
                    targets,
                    projection,
                    row_weights.clone(),
                )
            }));
        }
        compute_mean_loss(losses)
    }

    /// Regresses the mean reward for entering each observation on its φ.
    fn fit_reward_weights(&mut self, context: &UpdateContext) {
        if self.feature_cache.is_empty() {
            return;
        }
        let (replay, feature_count) = (context.replay, self.feature_count());
        let mut counts = vec![0.0; replay.observations.len()];
        let mut mean_rewards = vec![0.0; replay.observations.len()];
        for step in replay.transitions() {
            let id = step.next_observation_id as usize;
            counts[id] += 1.0;
            mean_rewards[id] += (step.reward - mean_rewards[id]) / counts[id];
        }
        let (prior, residual_weight) = if context.settings.weights_only {
            (self.head.reward_weights.clone(), 0.0)
        } else {
            (vec![0.0; feature_count], replay.max_abs_reward())
        };
        self.head.reward_weights = solve_ridge(&self.feature_cache, &mean_rewards, &counts, &prior);
        self.head.reward_weights[feature_count - 1] = residual_weight;
    }

    /// Checks that the action explains little of the residual reward, which only ψ could learn.
    fn check_state_rewards(&self, replay: &ReplayBuffer) -> Result<()> {
        #[derive(Default)]
        struct ResidualSums {
            count: f32,
            sum: f32,
            sum_of_squares: f32,
        }

        let mut sums_by_action = BTreeMap::<u32, ResidualSums>::new();
        for step in replay.transitions() {
            let residual = self.compute_residual(step) / replay.max_abs_reward();
            let sums = sums_by_action.entry(step.action).or_default();
            sums.count += 1.0;
            sums.sum += residual;
            sums.sum_of_squares += residual * residual;
        }
        // Without an effect, each action's between-group sum of squares is about its mean squared
        // residual. Only the excess over ten times that counts.
        let excess_sum_of_squares: f32 = sums_by_action
            .values()
            .map(|ResidualSums { count, sum, sum_of_squares }| {
                (sum * sum - 10.0 * sum_of_squares) / count
            })
            .sum();
        if excess_sum_of_squares > 1e-3 * replay.transitions().len() as f32 {
            let error =
                Error::data("the reward depends on the action, so w alone cannot represent it");
            return Err(error.with_hint("train without `--weights-only`"));
        }
        Ok(())
    }

    /// Returns r − φ(s′)·w.
    fn compute_residual(&self, step: &Transition) -> f32 {
        step.reward
            - self.head.apply_reward_weights(self.get_cached_features(step.next_observation_id))
    }

    fn recompute_features_and_weights(&mut self, context: &UpdateContext) {
        self.feature_cache.clear();
        self.cache_new_features(context);
        self.fit_reward_weights(context);
    }

    fn cache_new_features(&mut self, context: &UpdateContext) {
        let store = &context.replay.observations;
        let ids: Vec<u32> = (self.count_cached_observations() as u32..store.len() as u32).collect();
        let features =
            context.normalizer.forward_in_batches(store, &ids, |inputs| self.encode(inputs));
        self.feature_cache.extend(features);
    }

    fn count_cached_observations(&self) -> usize {
        self.feature_cache.len() / self.feature_count()
    }

    fn get_cached_features(&self, observation_id: u32) -> &[f32] {
        &self.feature_cache[observation_id as usize * self.feature_count()..]
            [..self.feature_count()]
    }

    /// Returns a row of cached features for each observation in `ids`.
    fn gather_features(&self, ids: impl ExactSizeIterator<Item = u32>, device: &Device) -> Matrix {
        let mut rows = Vec::with_capacity(ids.len() * self.feature_count());
        for id in ids {
            rows.extend_from_slice(self.get_cached_features(id));
        }
        tensor_from_rows(rows, self.feature_count(), device)
    }

    fn feature_count(&self) -> usize {
        self.head.reward_weights.len()
    }

    fn get_head(&self, task_index: usize) -> &Head {
        self.previous_tasks.get(task_index).map_or(&self.head, |task| &task.head)
    }
}

/// A completed task, whose ψ and w are evaluated through a linear map from the current features.
#[derive(Clone)]
struct PreviousTask {
    head: Head,
    /// The matrix B that minimises ‖φ_old − φ_new·B‖² over the anchor states.
    feature_map: Matrix,
    /// The packed observations of the anchor states.
    anchor_words: Vec<u32>,
    /// φ_old of the anchor states.
    anchor_features: Vec<f32>,
}

impl PreviousTask {
    fn new(head: Head, anchor_words: Vec<u32>, anchor_features: Vec<f32>) -> Self {
        Self { feature_map: create_identity_map(&head), head, anchor_words, anchor_features }
    }

    /// Fits B to the current features, which `encode_inputs` computes.
    fn fit_feature_map(
        &mut self,
        store: &ObservationStore,
        normalizer: &InputNormalizer,
        encode_inputs: impl Fn(Matrix) -> Matrix,
    ) {
        let feature_count = self.head.reward_weights.len();
        let features = encode_anchors(&self.anchor_words, store, normalizer, encode_inputs);
        if !features.is_empty() && features.len() == self.anchor_features.len() {
            let row_weights = vec![1.0; features.len() / feature_count];
            let prior = vec![0.0; feature_count * feature_count];
            let feature_map = solve_ridge(&features, &self.anchor_features, &row_weights, &prior);
            self.feature_map = tensor_from_rows(feature_map, feature_count, &normalizer.device);
        }
    }

    fn save(&self, name: &str, words_per_observation: usize, writer: &mut ArchiveWriter) {
        let feature_count = self.head.reward_weights.len();
        self.head.save(&format!("{name}.head"), writer);
        save_matrix(&self.feature_map, &format!("{name}.map"), writer);
        writer.write_words(&format!("{name}.kept"), &self.anchor_words, words_per_observation);
        writer.write_floats(&format!("{name}.codes"), &self.anchor_features, feature_count);
    }

    fn load(
        &mut self,
        name: &str,
        words_per_observation: usize,
        reader: &ArchiveReader,
    ) -> Result<()> {
        let feature_count = self.head.reward_weights.len();
        self.head.load(&format!("{name}.head"), reader)?;
        load_matrix(&mut self.feature_map, &format!("{name}.map"), reader)?;
        self.anchor_words = reader.read_words(&format!("{name}.kept"), words_per_observation)?;
        self.anchor_features = reader.read_floats(&format!("{name}.codes"), feature_count)?;
        Ok(())
    }
}

fn create_identity_map(head: &Head) -> Matrix {
    Tensor::eye(head.reward_weights.len(), &head.layers.device())
}

/// Returns the result of `encode_inputs` for the observations in `anchor_words`, which are packed
/// as in `store`.
fn encode_anchors(
    anchor_words: &[u32],
    store: &ObservationStore,
    normalizer: &InputNormalizer,
    encode_inputs: impl Fn(Matrix) -> Matrix,
) -> Vec<f32> {
    let anchors = store.with_words(anchor_words);
    normalizer.forward_in_batches(&anchors, &anchors.sample_ids(MAX_ANCHOR_STATES), encode_inputs)
}
