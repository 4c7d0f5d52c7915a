//! A sequence of linear layers with ReLU between them.

use burn::tensor::Device;
use burn::tensor::activation::relu;
use srkit_core::Result;
use srkit_core::random::{SeededRng, sample_uniform};

use super::tensor::{Matrix, load_matrix, save_matrix, tensor_from_rows};
use crate::archive::{ArchiveReader, ArchiveWriter};

#[derive(Clone, Copy, Debug)]
pub struct LayerShape {
    pub input_count: usize,
    pub output_count: usize,
}

impl LayerShape {
    pub fn new(input_count: usize, output_count: usize) -> Self {
        Self { input_count, output_count }
    }

    /// Samples the weight and the bias of `copy_count` layers, stacked by row. Each element is
    /// uniform on ±1/√`input_count`.
    pub(super) fn sample_parameters(
        self,
        copy_count: usize,
        rng: &mut SeededRng,
        device: &Device,
    ) -> [Matrix; 2] {
        let Self { input_count, output_count } = self;
        [copy_count * input_count, copy_count].map(|row_count| {
            let values = (0..row_count * output_count)
                .map(|_| ((2.0 * sample_uniform(rng) - 1.0) / (input_count as f64).sqrt()) as f32);
            tensor_from_rows(values.collect(), output_count, device)
        })
    }
}

#[derive(Clone, Debug)]
pub struct Layers {
    /// The weight and then the bias of each layer.
    pub parameters: Vec<Matrix>,
}

impl Layers {
    /// Creates randomly initialised layers.
    pub fn new(shapes: &[LayerShape], rng: &mut SeededRng, device: &Device) -> Self {
        let parameters = shapes.iter().flat_map(|shape| shape.sample_parameters(1, rng, device));
        Self { parameters: parameters.collect() }
    }

    pub fn get_weight(&self, layer_index: usize) -> Matrix {
        self.parameters[2 * layer_index].clone()
    }

    pub fn get_bias(&self, layer_index: usize) -> Matrix {
        self.parameters[2 * layer_index + 1].clone()
    }

    /// Applies the layers to each row of `inputs`. A layer with fewer inputs than a row has
    /// elements is applied to each chunk of the row, which is a non-overlapping convolution.
    pub fn forward(&self, inputs: Matrix) -> Matrix {
        let row_count = inputs.dims()[0] as i64;
        let mut activations = inputs;
        for (layer_index, [weight, bias]) in self.parameters.as_chunks().0.iter().enumerate() {
            if layer_index > 0 {
                activations = relu(activations);
            }
            let chunks = activations.reshape([-1, weight.dims()[0] as i64]);
            activations = chunks.matmul(weight.clone()) + bias.clone();
        }
        activations.reshape([row_count, -1])
    }

    pub fn device(&self) -> Device {
        self.parameters[0].device()
    }

    pub fn save(&self, name: &str, writer: &mut ArchiveWriter) {
        for (index, parameter) in self.parameters.iter().enumerate() {
            save_matrix(parameter, &format_parameter_name(name, index), writer);
        }
    }

    pub fn load(&mut self, name: &str, reader: &ArchiveReader) -> Result<()> {
        for (index, parameter) in self.parameters.iter_mut().enumerate() {
            load_matrix(parameter, &format_parameter_name(name, index), reader)?;
        }
        Ok(())
    }
}

fn format_parameter_name(prefix: &str, parameter_index: usize) -> String {
    format!("{prefix}.{}.{}", parameter_index / 2, ["weight", "bias"][parameter_index % 2])
}
