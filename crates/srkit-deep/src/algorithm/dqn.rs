//! A deep Q-network (Mnih et al. 2015): Q(s, a) is regressed on r + γ·max Q(s′, ·), and the TD
//! error also trains the encoder.

use burn::tensor::Device;
use srkit_core::Result;
use srkit_core::random::SeededRng;

use super::interface::{Algorithm, Capabilities};
use super::rounds::{RequiredData, RoundSchedule};
use super::schedule::{BehaviorPolicy, Schedule};
use super::update::{UpdateContext, compute_mean_loss};
use crate::archive::{ArchiveReader, ArchiveWriter};
use crate::data::{EnvironmentSpec, ObservationStore, Transition};
use crate::nn::{
    Adam, Head, HeadShape, InputNormalizer, Layers, Matrix, compute_encoder_shapes,
    tensor_from_rows,
};
use crate::settings::Settings;

/// The number of next states whose targets are computed in one forward pass.
const TARGET_CHUNK_SIZE: usize = 128;

#[derive(Clone)]
pub struct Dqn {
    encoder: Layers,
    /// Its one output is Q divided by the reward scale, which is its one reward weight.
    head: Head,
    optimizer: Adam,
}

impl Algorithm for Dqn {
    fn capabilities() -> Capabilities {
        Capabilities::default()
    }

    fn new(
        settings: &Settings,
        spec: &EnvironmentSpec,
        rng: &mut SeededRng,
        device: &Device,
    ) -> Self {
        let encoder = Layers::new(
            &compute_encoder_shapes(&spec.observation_spec, settings.features),
            rng,
            device,
        );
        let shape = HeadShape {
            input_count: settings.features,
            hidden_count: settings.hidden,
            action_count: spec.actions.len(),
            output_count: 1,
        };
        let head = Head::new(shape, &[0], rng, device);
        Self { optimizer: Adam::new([&encoder, &head.layers]), encoder, head }
    }

    fn create_schedule(&self, settings: &Settings) -> Box<dyn Schedule> {
        Box::new(RoundSchedule {
            settings: *settings,
            exploration_policy: BehaviorPolicy::Random,
            required_data: RequiredData::EveryAction,
            pretraining_updates_per_round: settings.pretraining,
            bootstraps_in_pretraining: true,
        })
    }

    fn update(&mut self, context: &mut UpdateContext) -> Result<f32> {
        let batches = context.sample_stratified_batches();
        let (replay, gamma) = (context.replay, context.settings.gamma);

        // The reward scale follows the largest reward to within a factor of 10.
        let max_reward = replay.max_abs_reward();
        if max_reward > 0.0 && !(0.1..10.0).contains(&(self.head.reward_weights[0] / max_reward)) {
            self.head.reward_weights[0] = max_reward;
        }
        let reward_scale = self.head.reward_weights[0].max(f32::MIN_POSITIVE);

        let encode_observations =
            |ids: &[u32]| self.encode(context.load_inputs(ids.iter().copied()));
        let mut next_values = context.compute_bootstrap_targets(
            &batches,
            &self.head,
            TARGET_CHUNK_SIZE,
            encode_observations,
        );
        context.check_values(
            next_values.values.iter().copied(),
            (max_reward / reward_scale).max(1.0),
        )?;
        for value in &mut next_values.values {
            *value = replay.clip_to_return_bounds(*value * reward_scale, gamma) / reward_scale;
        }
        let compute_target = |step: &Transition| {
            step.reward / reward_scale
                + gamma as f32 * step.non_terminal * next_values.get_row(step)[0]
        };

        let row_weights = context.create_row_weights();
        let mut losses = Vec::with_capacity(batches.len());
        for batch in &batches {
            let inputs = context.load_inputs(batch.iter().map(|step| step.observation_id));
            let targets =
                tensor_from_rows(batch.iter().map(compute_target).collect(), 1, context.device());
            let networks = [&mut self.encoder, &mut self.head.layers];
            losses.push(self.optimizer.step(networks, context.learning_rate, |[encoder, head]| {
                let embeddings = encoder.forward(inputs).tanh();
                self.head.connectivity.compute_loss(
                    head,
                    embeddings,
                    targets,
                    None,
                    row_weights.clone(),
                )
            }));
        }
        compute_mean_loss(losses)
    }

    fn prepare_retraining(&mut self, _: usize, _: &InputNormalizer, _: &ObservationStore) {
        self.optimizer = Adam::new([&self.encoder, &self.head.layers]);
    }

    fn forward_encoder(&self, inputs: Matrix) -> Matrix {
        self.encoder.forward(inputs).tanh()
    }

    fn compute_action_values(&self, embeddings: Matrix, _: usize) -> Matrix {
        self.head.compute_action_values(embeddings)
    }

    fn save(&self, writer: &mut ArchiveWriter) {
        self.encoder.save("encoder", writer);
        self.head.save("head", writer);
        self.optimizer.save("adam", writer);
    }

    fn load(&mut self, reader: &ArchiveReader) -> Result<()> {
        self.encoder.load("encoder", reader)?;
        self.head.load("head", reader)?;
        self.optimizer.load("adam", reader)
    }
}
