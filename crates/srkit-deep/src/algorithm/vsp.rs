//! Visual semantic planning (Zhu et al. 2017). A state and an action are fused into φ(s, a) and
//! ψ(s, a), which are common to all tasks. Each task has its own w, with r = φ·w and Q = ψ·w.
//!
//! The loss is the sum of the squared errors of r, Q and ψ, and of a large-margin imitation loss on
//! the transitions that have an expert action.

use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use srkit_core::random::SeededRng;
use srkit_core::table::MISSING;
use srkit_core::{Error, Result};

use super::interface::{Algorithm, Capabilities};
use super::rounds::{RequiredData, RoundSchedule};
use super::schedule::{BehaviorPolicy, Schedule};
use super::update::{TargetTable, UpdateContext, compute_mean_loss};
use crate::archive::{ArchiveReader, ArchiveWriter};
use crate::data::{ActionFactors, EnvironmentSpec, ObservationStore, Transition};
use crate::nn::{
    Adam, InputNormalizer, LayerShape, Layers, Matrix, compute_encoder_shapes, encode_one_hot,
    tensor_from_rows, tensor_to_vec,
};
use crate::settings::Settings;

/// The amount by which Q of the expert's action should exceed that of every other action.
const IMITATION_MARGIN: f32 = 0.1;
/// The multiplier of the learning rate when only w is trained, which is a convex problem.
const WEIGHTS_ONLY_RATE_FACTOR: f64 = 30.0;
/// Only φ·w constrains φ, and ψ sums φ over the horizon. Beyond this horizon their feedback
/// saturates the encoder, so the loss gains a penalty on φ² that grows with the horizon.
const MAX_UNPENALIZED_HORIZON: f64 = 20.0;
/// The number of hidden units of the action network.
const ACTION_HIDDEN_COUNT: usize = 32;
/// The number of next states whose targets are computed in one forward pass.
const TARGET_CHUNK_SIZE: usize = 128;

#[derive(Clone)]
pub struct Vsp {
    networks: Networks,
    /// One row per action: its one-hot verb, and then its one-hot argument.
    action_inputs: Matrix,
    optimizer: Adam,
    weights_optimizer: Adam,
    /// The largest reward magnitude at the first update that had a reward, and 0 before that. The
    /// networks predict rewards divided by it.
    reward_scale: f32,
}

#[derive(Clone)]
struct Networks {
    encoder: Layers,
    state: Layers,
    action: Layers,
    phi: Layers,
    psi: Layers,
    /// Its only parameter has w of each task in a row.
    task_weights: Layers,
}

impl Networks {
    /// The stored names, in the order of [`Networks::as_array`].
    const NAMES: [&str; 6] = ["encoder", "state", "action", "phi", "psi", "w"];

    fn as_array(&self) -> [&Layers; 6] {
        let Self { encoder, state, action, phi, psi, task_weights } = self;
        [encoder, state, action, phi, psi, task_weights]
    }

    fn as_mut_array(&mut self) -> [&mut Layers; 6] {
        let Self { encoder, state, action, phi, psi, task_weights } = self;
        [encoder, state, action, phi, psi, task_weights]
    }
}

impl Algorithm for Vsp {
    fn capabilities() -> Capabilities {
        Capabilities {
            has_successor_features: true,
            has_action_features: true,
            is_multi_task: true,
            ..Capabilities::default()
        }
    }

    fn new(
        settings: &Settings,
        spec: &EnvironmentSpec,
        rng: &mut SeededRng,
        device: &Device,
    ) -> Self {
        let (feature_count, hidden_count) = (settings.features, settings.hidden);
        let encode_factor = |get_index: fn(&ActionFactors) -> u32| {
            let indices = spec.action_factors.iter().map(get_index);
            encode_one_hot(indices.clone(), indices.max().unwrap_or(0) as usize + 1, device)
        };
        let factors =
            vec![encode_factor(|action| action.verb), encode_factor(|action| action.argument)];
        let action_inputs = Tensor::cat(factors, 1);

        let mut create_layers = |shapes: &[LayerShape]| Layers::new(shapes, rng, device);
        let mut networks = Networks {
            encoder: create_layers(&compute_encoder_shapes(&spec.observation_spec, feature_count)),
            state: create_layers(&[LayerShape::new(feature_count, hidden_count)]),
            action: create_layers(&[
                LayerShape::new(action_inputs.dims()[1], ACTION_HIDDEN_COUNT),
                LayerShape::new(ACTION_HIDDEN_COUNT, hidden_count),
            ]),
            phi: create_layers(&[LayerShape::new(hidden_count, feature_count)]),
            psi: create_layers(&[LayerShape::new(hidden_count, feature_count)]),
            task_weights: create_layers(&[LayerShape::new(feature_count, spec.tasks.len())]),
        };
        networks.task_weights.parameters = vec![networks.task_weights.get_weight(0).transpose()];
        Self {
            optimizer: Adam::new(networks.as_array()),
            weights_optimizer: Adam::new([&networks.task_weights]),
            networks,
            action_inputs,
            reward_scale: 0.0,
        }
    }

    fn create_schedule(&self, settings: &Settings) -> Box<dyn Schedule> {
        Box::new(RoundSchedule {
            settings: *settings,
            exploration_policy: BehaviorPolicy::Expert,
            required_data: RequiredData::AnyTransition,
            pretraining_updates_per_round: settings.pretraining,
            bootstraps_in_pretraining: true,
        })
    }

    fn update(&mut self, context: &mut UpdateContext) -> Result<f32> {
        if context.settings.weights_only {
            self.update_task_weights(context)
        } else {
            self.update_networks(context)
        }
    }

    /// Initialises w of each new task to the mean of the existing ones.
    fn prepare_retraining(&mut self, task_count: usize, _: &InputNormalizer, _: &ObservationStore) {
        let existing_weights = self.get_weight_matrix();
        let mut rows = vec![existing_weights.clone()];
        rows.extend(std::iter::repeat_n(
            existing_weights.mean_dim(0),
            task_count - self.task_count(),
        ));
        self.networks.task_weights.parameters[0] = Tensor::cat(rows, 0);
        self.optimizer = Adam::new(self.networks.as_array());
        self.weights_optimizer = Adam::new([&self.networks.task_weights]);
    }

    fn forward_encoder(&self, inputs: Matrix) -> Matrix {
        self.networks.encoder.forward(inputs).tanh()
    }

    fn compute_features(&self, embeddings: Matrix, _: usize) -> Matrix {
        self.create_fusion(embeddings).forward_all_pairs(&self.networks.phi)
    }

    fn compute_successor_features(&self, embeddings: Matrix, _: usize) -> Option<Matrix> {
        Some(self.create_fusion(embeddings).forward_all_pairs(&self.networks.psi))
    }

    fn compute_action_values(&self, embeddings: Matrix, task_index: usize) -> Matrix {
        self.create_fusion(embeddings)
            .compute_action_values(&self.networks.psi, self.compute_scaled_weights(task_index))
    }

    fn get_reward_weights(&self, task_index: usize) -> Option<Vec<f32>> {
        Some(tensor_to_vec(self.compute_scaled_weights(task_index)))
    }

    fn set_reward_weights(&mut self, task_index: usize, weights: &[f32]) {
        let matrix = self.get_weight_matrix();
        let row = tensor_from_rows(weights.into(), weights.len(), &matrix.device())
            / self.resolve_reward_scale();
        self.networks.task_weights.parameters[0] =
            matrix.slice_assign(task_index..task_index + 1, row);
    }

    fn save(&self, writer: &mut ArchiveWriter) {
        writer.write_floats("unit", &[self.reward_scale], 1);
        for (name, layers) in Networks::NAMES.iter().zip(self.networks.as_array()) {
            layers.save(name, writer);
        }
        self.optimizer.save("adam1", writer);
        self.weights_optimizer.save("adam2", writer);
    }

    fn load(&mut self, reader: &ArchiveReader) -> Result<()> {
        reader.read_column("unit", std::slice::from_mut(&mut self.reward_scale))?;
        for (name, layers) in Networks::NAMES.iter().zip(self.networks.as_mut_array()) {
            layers.load(name, reader)?;
        }
        self.optimizer.load("adam1", reader)?;
        self.weights_optimizer.load("adam2", reader)
    }
}

impl Vsp {
    /// Takes the gradient steps of one iteration on every network, and returns their mean loss.
    fn update_networks(&mut self, context: &mut UpdateContext) -> Result<f32> {
        let (settings, device) = (context.settings, context.device());
        let (feature_count, action_count, task_count) =
            (settings.features, self.action_count(), self.task_count());
        let max_reward = context.replay.max_abs_reward();
        if self.reward_scale == 0.0 {
            self.reward_scale = max_reward;
        }
        let reward_scale = self.resolve_reward_scale();
        let mut steps: Vec<Transition> =
            (0..context.update_count).flat_map(|_| context.sample_batch()).collect();
        for step in &mut steps {
            step.reward /= reward_scale;
        }

        let next_psi = TargetTable::new(steps.iter(), TARGET_CHUNK_SIZE, |states| {
            self.bootstrap_successor_features(context, states)
        });
        let discount_next_psi = |step: &Transition| {
            let discount = settings.gamma as f32 * step.non_terminal;
            next_psi.get_row(step).iter().map(move |psi| discount * psi)
        };
        let target_weights = tensor_to_vec(self.get_weight_matrix());
        let compute_value_target = |step: &Transition| {
            let weights = &target_weights[step.task_index as usize * feature_count..];
            step.reward
                + discount_next_psi(step)
                    .zip(weights)
                    .map(|(psi, weight)| psi * weight)
                    .sum::<f32>()
        };
        context.check_values(
            steps.iter().map(compute_value_target),
            (max_reward / reward_scale).max(1.0),
        )?;

        let phi_penalty = ((1.0 - settings.gamma).recip() / MAX_UNPENALIZED_HORIZON - 1.0) as f32;
        let penalizes_phi = phi_penalty > 0.0 && !context.is_format_1;
        let mut losses = Vec::with_capacity(context.update_count);
        for batch in steps.chunks(settings.batch) {
            let inputs = context.load_inputs(batch.iter().map(|step| step.observation_id));
            let tasks =
                encode_one_hot(batch.iter().map(|step| step.task_index), task_count, device);
            let actions =
                encode_one_hot(batch.iter().map(|step| step.action), action_count, device);
            let rewards =
                tensor_from_rows(batch.iter().map(|step| step.reward).collect(), 1, device);
            let value_targets =
                tensor_from_rows(batch.iter().map(compute_value_target).collect(), 1, device);
            let discounted_psi = tensor_from_rows(
                batch.iter().flat_map(discount_next_psi).collect(),
                feature_count,
                device,
            );

            let compute_loss = |networks: &[Layers; 6]| {
                let [encoder, state_layers, action_layers, phi_layers, psi_layers, task_weights] =
                    networks;
                let embeddings = encoder.forward(inputs).tanh();
                let fusion = StateActionActivations::new(
                    state_layers,
                    action_layers,
                    embeddings,
                    &self.action_inputs,
                );
                let weights = tasks.matmul(task_weights.get_weight(0));
                let pairs = fusion.fuse_pairs(actions);
                let (phi, psi) = (phi_layers.forward(pairs.clone()), psi_layers.forward(pairs));
                let compute_error = |features: Matrix, targets: Matrix| {
                    ((features * weights.clone()).sum_dim(1) - targets).square().mean()
                };
                let psi_targets = phi.clone().detach() + discounted_psi;
                let mut loss = compute_error(phi.clone(), rewards)
                    + compute_error(psi.clone(), value_targets)
                    + (psi - psi_targets).square().mean();
                if penalizes_phi {
                    loss = loss + phi.square().mean() * phi_penalty;
                }
                if has_expert_action(batch) {
                    let expert_actions = encode_expert_actions(batch, action_count, device);
                    loss =
                        loss + fusion.compute_imitation_loss(psi_layers, weights, expert_actions);
                }
                loss
            };
            let networks = self.networks.as_mut_array();
            losses.push(self.optimizer.step(networks, context.learning_rate, compute_loss));
        }
        compute_mean_loss(losses)
    }

    /// Takes the gradient steps of one iteration on w alone, by imitation, and returns their mean
    /// loss.
    fn update_task_weights(&mut self, context: &mut UpdateContext) -> Result<f32> {
        if !has_expert_action(context.replay.transitions()) {
            return Err(Error::usage(
                "vsp fits w alone by imitation, and this source has no expert actions",
            ));
        }
        let learning_rate = WEIGHTS_ONLY_RATE_FACTOR * context.learning_rate;
        let mut losses = Vec::with_capacity(context.update_count);
        for _ in 0..context.update_count {
            let (batch, device) = (context.sample_batch(), context.device());
            let inputs = context.load_inputs(batch.iter().map(|step| step.observation_id));
            let fusion = self.create_fusion(self.encode(inputs));
            let tasks =
                encode_one_hot(batch.iter().map(|step| step.task_index), self.task_count(), device);
            let expert_actions = encode_expert_actions(&batch, self.action_count(), device);
            let networks = [&mut self.networks.task_weights];
            losses.push(self.weights_optimizer.step(networks, learning_rate, |[task_weights]| {
                let weights = tasks.matmul(task_weights.get_weight(0));
                fusion.compute_imitation_loss(&self.networks.psi, weights, expert_actions)
            }));
        }
        compute_mean_loss(losses)
    }

    /// Returns ψ of the greedy allowed action in each of `states`.
    fn bootstrap_successor_features(
        &self,
        context: &UpdateContext,
        states: &[NextTaskState],
    ) -> Vec<f32> {
        let (device, action_count) = (context.device(), self.action_count());
        let inputs = context.load_inputs(states.iter().map(|state| state.observation_id));
        let fusion = self.create_fusion(self.encode(inputs));
        let tasks =
            encode_one_hot(states.iter().map(|state| state.task_index), self.task_count(), device);
        let values = fusion
            .compute_action_values(&self.networks.psi, tasks.matmul(self.get_weight_matrix()));
        let mut mask_offsets = vec![f32::MIN; states.len() * action_count];
        for (offsets, state) in mask_offsets.chunks_mut(action_count).zip(states) {
            for &action in context.replay.get_allowed_actions(state.mask_index) {
                offsets[action as usize] = 0.0;
            }
        }
        let values = values + tensor_from_rows(mask_offsets, action_count, device);
        let greedy_activations =
            fusion.action_activations.select(0, values.argmax(1).squeeze_dim(1));
        tensor_to_vec(self.networks.psi.forward(fusion.state_activations * greedy_activations))
    }

    fn create_fusion(&self, embeddings: Matrix) -> StateActionActivations {
        StateActionActivations::new(
            &self.networks.state,
            &self.networks.action,
            embeddings,
            &self.action_inputs,
        )
    }

    fn resolve_reward_scale(&self) -> f32 {
        if self.reward_scale > 0.0 { self.reward_scale } else { 1.0 }
    }

    /// Returns w of each task in a row, in units of the reward scale.
    fn get_weight_matrix(&self) -> Matrix {
        self.networks.task_weights.get_weight(0)
    }

    /// Returns w of one task as a row, in the units of the environment's rewards.
    fn compute_scaled_weights(&self, task_index: usize) -> Matrix {
        self.get_weight_matrix().narrow(0, task_index, 1) * self.resolve_reward_scale()
    }

    fn task_count(&self) -> usize {
        self.get_weight_matrix().dims()[0]
    }

    fn action_count(&self) -> usize {
        self.action_inputs.dims()[0]
    }
}

/// The part of a transition that determines its bootstrap target.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct NextTaskState {
    observation_id: u32,
    task_index: u32,
    mask_index: u32,
}

impl From<&Transition> for NextTaskState {
    fn from(step: &Transition) -> Self {
        Self {
            observation_id: step.next_observation_id,
            task_index: step.task_index,
            mask_index: step.next_mask,
        }
    }
}

/// The hidden activations of a batch of states and of every action. Those of a state-action pair
/// are their elementwise product.
struct StateActionActivations {
    state_activations: Matrix,
    action_activations: Matrix,
}

impl StateActionActivations {
    fn new(
        state_layers: &Layers,
        action_layers: &Layers,
        embeddings: Matrix,
        action_inputs: &Matrix,
    ) -> Self {
        Self {
            state_activations: relu(state_layers.forward(embeddings)),
            action_activations: action_layers.forward(action_inputs.clone()) + 1.0,
        }
    }

    /// Returns Q by state and action, without forming ψ. `weights` has one row, or one per state.
    fn compute_action_values(&self, psi_layers: &Layers, weights: Matrix) -> Matrix {
        let weight = weights.clone().matmul(psi_layers.get_weight(0).transpose());
        let bias = weights.matmul(psi_layers.get_bias(0).transpose());
        (self.state_activations.clone() * weight)
            .matmul(self.action_activations.clone().transpose())
            + bias
    }

    /// Returns the activations of each state with its one-hot row of `actions`.
    fn fuse_pairs(&self, actions: Matrix) -> Matrix {
        self.state_activations.clone() * actions.matmul(self.action_activations.clone())
    }

    /// Returns the output of `layers` by state, action and feature.
    fn forward_all_pairs(&self, layers: &Layers) -> Matrix {
        let pairs = self.state_activations.clone().unsqueeze_dim::<3>(1)
            * self.action_activations.clone().unsqueeze_dim(0);
        layers.forward(pairs.flatten(1, 2))
    }

    /// Returns the large-margin loss. `expert_actions` has a one-hot row for each state, or zeros
    /// for a state without an expert action.
    fn compute_imitation_loss(
        &self,
        psi_layers: &Layers,
        weights: Matrix,
        expert_actions: Matrix,
    ) -> Tensor<1> {
        let values = self.compute_action_values(psi_layers, weights);
        let has_expert = expert_actions.clone().sum_dim(1);
        let max_with_margin =
            (values.clone() + (expert_actions.clone().neg() + 1.0) * IMITATION_MARGIN).max_dim(1);
        (max_with_margin * has_expert - (values * expert_actions).sum_dim(1)).mean()
    }
}

fn has_expert_action(steps: &[Transition]) -> bool {
    steps.iter().any(|step| step.expert_action != MISSING)
}

fn encode_expert_actions(steps: &[Transition], action_count: usize, device: &Device) -> Matrix {
    encode_one_hot(steps.iter().map(|step| step.expert_action), action_count, device)
}
