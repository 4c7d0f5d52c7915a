//! The architecture and the input normalisation of an encoder.

use burn::tensor::Device;
use srkit_core::{Error, Result};

use super::layers::LayerShape;
use super::tensor::{Matrix, tensor_from_rows, tensor_to_vec};
use crate::archive::{ArchiveReader, ArchiveWriter};
use crate::data::{ObservationSpec, ObservationStore};

/// The number of hidden units of an encoder of vectors.
const HIDDEN_UNIT_COUNT: usize = 128;
/// The maximum number of observations from which the normalisation is estimated.
const NORMALIZATION_SAMPLE_SIZE: usize = 2048;
const INFERENCE_BATCH_SIZE: usize = 128;

/// Returns the layers of an encoder with `feature_count` outputs: two non-overlapping convolutions
/// and a linear layer for an image, and two linear layers for a vector.
pub fn compute_encoder_shapes(spec: &ObservationSpec, feature_count: usize) -> Vec<LayerShape> {
    let channel_count = (feature_count / 4).clamp(16, 32);
    match spec.compute_tiling() {
        Some(tiling) => vec![
            LayerShape::new(tiling.count_patch_elements(), channel_count),
            LayerShape::new(tiling.count_block_patches() * channel_count, 2 * channel_count),
            LayerShape::new(tiling.count_blocks() * 2 * channel_count, feature_count),
        ],
        None => vec![
            LayerShape::new(spec.count_elements(), HIDDEN_UNIT_COUNT),
            LayerShape::new(HIDDEN_UNIT_COUNT, feature_count),
        ],
    }
}

/// Converts stored observations to centred and scaled inputs on a device.
#[derive(Clone, Debug)]
pub struct InputNormalizer {
    means: Vec<f32>,
    scales: Vec<f32>,
    pub device: Device,
}

impl InputNormalizer {
    /// Creates the identity normalisation.
    pub fn new(spec: &ObservationSpec, device: Device) -> Self {
        let input_count = spec.count_inputs();
        Self { means: vec![0.0; input_count], scales: vec![1.0; input_count], device }
    }

    /// Estimates the means and the scales from `store`. Each element of a vector gets its own
    /// scale, and all elements of an image get the pooled scale.
    ///
    /// # Errors
    /// Fails if `store` has fewer than two distinct observations.
    pub fn fit(&mut self, store: &ObservationStore, spec: &ObservationSpec) -> Result<()> {
        if store.len() < 2 {
            let message = "every observation so far is the same, so there are no features to learn";
            return Err(Error::data(message).with_hint("`--explore` for longer"));
        }
        let ids = store.sample_ids(NORMALIZATION_SAMPLE_SIZE);
        let identity = Self::new(spec, self.device.clone());
        let mut means = vec![0.0; self.means.len()];
        let mut sums_of_squares = vec![0.0; self.means.len()];
        let mut inputs = Vec::new();
        // Welford's algorithm.
        for (sample_count, &id) in (1..).zip(&ids) {
            inputs.clear();
            store.append_normalized(id, &identity.means, &identity.scales, &mut inputs);
            for ((mean, sum_of_squares), &input) in
                means.iter_mut().zip(&mut sums_of_squares).zip(&inputs)
            {
                let deviation = f64::from(input) - *mean;
                *mean += deviation / f64::from(sample_count);
                *sum_of_squares += deviation * (f64::from(input) - *mean);
            }
        }
        let pooled_sum_of_squares =
            sums_of_squares.iter().sum::<f64>() / sums_of_squares.len() as f64;
        let is_image = spec.is_image();
        let compute_scale = |sum_of_squares: f64| {
            let denominator = if is_image || sum_of_squares == 0.0 {
                pooled_sum_of_squares
            } else {
                sum_of_squares
            };
            (ids.len() as f64 / denominator).sqrt().min(1e15) as f32
        };
        self.means = means.into_iter().map(|mean| mean as f32).collect();
        self.scales = sums_of_squares.into_iter().map(compute_scale).collect();
        Ok(())
    }

    /// Returns a row of inputs for each observation in `ids`.
    pub fn normalize_batch(
        &self,
        store: &ObservationStore,
        ids: impl ExactSizeIterator<Item = u32>,
    ) -> Matrix {
        let mut inputs = Vec::with_capacity(ids.len() * self.means.len());
        for id in ids {
            store.append_normalized(id, &self.means, &self.scales, &mut inputs);
        }
        tensor_from_rows(inputs, self.means.len(), &self.device)
    }

    /// Returns the row-major outputs of `forward_batch` for the observations in `ids`.
    pub fn forward_in_batches(
        &self,
        store: &ObservationStore,
        ids: &[u32],
        forward_batch: impl Fn(Matrix) -> Matrix,
    ) -> Vec<f32> {
        ids.chunks(INFERENCE_BATCH_SIZE)
            .flat_map(|ids| {
                tensor_to_vec(forward_batch(self.normalize_batch(store, ids.iter().copied())))
            })
            .collect()
    }

    pub fn save(&self, writer: &mut ArchiveWriter) {
        writer.write_floats("input.mean", &self.means, 1);
        writer.write_floats("input.scale", &self.scales, 1);
    }

    pub fn load(&mut self, reader: &ArchiveReader) -> Result<()> {
        reader.read_column("input.mean", &mut self.means)?;
        reader.read_column("input.scale", &mut self.scales)
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::activation::relu;
    use burn::tensor::module::conv2d;
    use burn::tensor::ops::ConvOptions;
    use srkit_core::random::create_rng;

    use super::*;
    use crate::nn::layers::Layers;

    #[test]
    fn tiled_layers_match_convolutions_with_channels_first_or_last() {
        let device = Device::flex();
        let channels_first: Vec<f32> = (0..3 * 16 * 24).map(|index| (index as f32).sin()).collect();
        let image = tensor_from_rows(channels_first.clone(), 24, &device).reshape([1, 3, 16, 24]);
        let channels_last = tensor_to_vec(image.clone().permute([0, 2, 3, 1]));
        for (shape, observation) in [([3, 16, 24], channels_first), ([16, 24, 3], channels_last)] {
            let spec = ObservationSpec { shape: shape.into(), is_bytes: false };
            let layers =
                Layers::new(&compute_encoder_shapes(&spec, 8)[..2], &mut create_rng(1, 0), &device);
            let mut store = ObservationStore::new(&spec);
            let ids = [store.intern_observation(&observation).unwrap()];
            let normalizer = InputNormalizer::new(&spec, device.clone());
            let actual =
                normalizer.forward_in_batches(&store, &ids, |inputs| layers.forward(inputs));

            let apply_convolution = |inputs, layer_index: usize, kernel_size: usize| {
                let (weight, bias) = (layers.get_weight(layer_index), layers.get_bias(layer_index));
                let shape = [kernel_size as i64, kernel_size as i64, -1, bias.dims()[1] as i64];
                let kernel = weight.reshape(shape).permute([3, 2, 0, 1]);
                let options = ConvOptions::new([kernel_size; 2], [0; 2], [1; 2], 1);
                conv2d(inputs, kernel, Some(bias.flatten(0, 1)), options)
            };
            let outputs = apply_convolution(relu(apply_convolution(image.clone(), 0, 4)), 1, 2);
            let expected = tensor_to_vec(outputs.permute([0, 2, 3, 1]));
            assert_eq!(actual.len(), expected.len());
            assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5));
        }
    }
}
