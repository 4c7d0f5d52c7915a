//! A network from a state's features to ψ for each action, with Q = ψ·w.

use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use srkit_core::Result;
use srkit_core::random::SeededRng;

use super::layers::{LayerShape, Layers};
use super::tensor::{Matrix, tensor_from_rows, tensor_to_vec};
use crate::archive::{ArchiveReader, ArchiveWriter};
use crate::settings::TargetPolicy;

#[derive(Clone, Copy, Debug)]
pub struct HeadShape {
    pub input_count: usize,
    pub hidden_count: usize,
    pub action_count: usize,
    /// The length of ψ.
    pub output_count: usize,
}

#[derive(Clone, Debug)]
pub struct Head {
    /// A hidden layer, and the output layers of all actions stacked by row.
    pub layers: Layers,
    pub reward_weights: Vec<f32>,
    pub connectivity: ConnectivityMask,
}

/// For each action, which hidden units connect to which outputs. `None` is fully connected.
#[derive(Clone, Debug)]
pub struct ConnectivityMask(Option<Tensor<3>>);

impl ConnectivityMask {
    /// Returns ψ by action, row and feature. `group_count` is either 1, to evaluate every action on
    /// every row, or the number of actions, to evaluate each on its own group of consecutive rows.
    fn forward(&self, layers: &Layers, inputs: Matrix, group_count: usize) -> Tensor<3> {
        let row_count = inputs.dims()[0];
        let [_, hidden_count] = layers.get_bias(0).dims();
        let [action_count, output_count] = layers.get_bias(1).dims();
        let hidden_activations = relu(inputs.matmul(layers.get_weight(0)) + layers.get_bias(0))
            .reshape([group_count, row_count / group_count, hidden_count]);
        let mut weight = layers.get_weight(1).reshape([action_count, hidden_count, output_count]);
        if let Some(mask) = &self.0 {
            weight = weight * mask.clone();
        }
        hidden_activations.matmul(weight)
            + layers.get_bias(1).reshape([action_count, 1, output_count])
    }

    /// Returns mean(δ²) + mean((δ·`error_projection`)²), where δ is the error of each row of
    /// `inputs` times its element of `row_weights`. The rows must be grouped by action.
    pub fn compute_loss(
        &self,
        layers: &Layers,
        inputs: Matrix,
        targets: Matrix,
        error_projection: Option<Matrix>,
        row_weights: Option<Matrix>,
    ) -> Tensor<1> {
        let [action_count, _] = layers.get_bias(1).dims();
        let mut errors =
            self.forward(layers, inputs, action_count).reshape(targets.dims()) - targets;
        if let Some(row_weights) = row_weights {
            errors = errors * row_weights;
        }
        let loss = errors.clone().square().mean();
        match error_projection {
            Some(projection) => loss + errors.matmul(projection).square().mean(),
            None => loss,
        }
    }
}

impl Head {
    /// Creates a head with w = 0. The outputs in `value_outputs` determine Q, and get half of the
    /// hidden units to themselves: Q must be far more accurate than the other outputs, whose
    /// targets are discontinuous wherever two actions are tied.
    pub fn new(
        shape: HeadShape,
        value_outputs: &[usize],
        rng: &mut SeededRng,
        device: &Device,
    ) -> Self {
        let HeadShape { input_count, hidden_count, action_count, output_count } = shape;
        let parameters = [
            LayerShape::new(input_count, hidden_count).sample_parameters(1, rng, device),
            LayerShape::new(hidden_count, output_count).sample_parameters(
                action_count,
                rng,
                device,
            ),
        ];
        let create_mask = || {
            let is_connected = |index: usize| {
                let (unit, output) = (index / output_count, index % output_count);
                value_outputs.contains(&output) == unit.is_multiple_of(2)
            };
            let mask: Vec<f32> =
                (0..hidden_count * output_count).map(is_connected).map(f32::from).collect();
            tensor_from_rows(mask.repeat(action_count), output_count, device).reshape([
                action_count,
                hidden_count,
                output_count,
            ])
        };
        Self {
            layers: Layers { parameters: parameters.concat() },
            reward_weights: vec![0.0; output_count],
            connectivity: ConnectivityMask((value_outputs.len() < output_count).then(create_mask)),
        }
    }

    /// Returns ψ by row, action and feature.
    pub fn compute_successor_features(&self, inputs: Matrix) -> Matrix {
        self.connectivity.forward(&self.layers, inputs, 1).swap_dims(0, 1).flatten(1, 2)
    }

    /// Returns Q by row and action.
    pub fn compute_action_values(&self, inputs: Matrix) -> Matrix {
        let (row_count, output_count) = (inputs.dims()[0], self.reward_weights.len());
        let psi =
            self.connectivity.forward(&self.layers, inputs, 1).reshape([-1, output_count as i64]);
        let weights = tensor_from_rows(self.reward_weights.clone(), 1, &self.layers.device());
        psi.matmul(weights).reshape([-1, row_count as i64]).transpose()
    }

    /// Returns the dot product of `features` and w.
    pub fn apply_reward_weights(&self, features: &[f32]) -> f32 {
        features.iter().zip(&self.reward_weights).map(|(feature, weight)| feature * weight).sum()
    }

    /// Returns ψ for each row of `inputs`, under `policy` among that row's `allowed_actions`. The
    /// greedy action maximises ψ·w, not each feature separately.
    pub fn bootstrap_successor_features(
        &self,
        inputs: Matrix,
        policy: TargetPolicy,
        allowed_actions: &[&[u32]],
    ) -> Vec<f32> {
        let psi = self.connectivity.forward(&self.layers, inputs, 1);
        let [action_count, row_count, output_count] = psi.dims();
        let is_unmasked = allowed_actions.iter().all(|actions| actions.len() == action_count);
        if policy == TargetPolicy::Uniform && is_unmasked {
            return tensor_to_vec(psi.mean_dim(0));
        }
        let psi = tensor_to_vec(psi);
        let mut result = Vec::with_capacity(row_count * output_count);
        for (row, actions) in allowed_actions.iter().enumerate() {
            let candidates = actions.iter().map(|&action| {
                &psi[(action as usize * row_count + row) * output_count..][..output_count]
            });
            match policy {
                TargetPolicy::Greedy => {
                    let scored_candidates =
                        candidates.map(|psi| (self.apply_reward_weights(psi), psi));
                    if let Some((_, best_psi)) =
                        scored_candidates.max_by(|a, b| a.0.total_cmp(&b.0))
                    {
                        result.extend_from_slice(best_psi);
                    }
                }
                TargetPolicy::Uniform => {
                    for output in 0..output_count {
                        let sum: f32 = candidates.clone().map(|psi| psi[output]).sum();
                        result.push(sum / actions.len() as f32);
                    }
                }
            }
        }
        result
    }

    pub fn save(&self, name: &str, writer: &mut ArchiveWriter) {
        self.layers.save(name, writer);
        writer.write_floats(&format!("{name}.w"), &self.reward_weights, 1);
    }

    pub fn load(&mut self, name: &str, reader: &ArchiveReader) -> Result<()> {
        self.layers.load(name, reader)?;
        reader.read_column(&format!("{name}.w"), &mut self.reward_weights)
    }
}
