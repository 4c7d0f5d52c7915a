//! The Adam optimiser (Kingma and Ba 2015).

use burn::optim::{AdamConfig, AdamState, AdaptiveMomentumState, Optimizer};
use burn::tensor::{Device, Tensor};
use srkit_core::Result;
use srkit_core::simd::SimdLevel;

use super::layers::Layers;
use super::tensor::{Matrix, load_matrix, save_matrix};
use crate::archive::{ArchiveKind, ArchiveReader, ArchiveWriter};

const BETA_1: f32 = 0.9;
const BETA_2: f32 = 0.999;
const EPSILON: f32 = 1e-8;
/// Smaller moments are set to 0 before they become subnormal, which would slow the arithmetic.
const FLUSH_TO_ZERO_THRESHOLD: f32 = 1e-30;

/// The moving averages of a parameter's gradient and squared gradient.
#[derive(Clone, Debug)]
struct Moments {
    first_moment: Matrix,
    second_moment: Matrix,
}

impl Moments {
    fn zeros_like(parameter: &Matrix) -> Self {
        Self { first_moment: parameter.zeros_like(), second_moment: parameter.zeros_like() }
    }
}

#[derive(Clone, Debug)]
pub struct Adam {
    /// One entry per parameter matrix.
    moments: Vec<Moments>,
    step_count: f32,
}

impl Adam {
    pub fn new<const COUNT: usize>(networks: [&Layers; COUNT]) -> Self {
        let parameters = networks.iter().flat_map(|layers| &layers.parameters);
        Self { moments: parameters.map(Moments::zeros_like).collect(), step_count: 0.0 }
    }

    /// Takes one gradient step on `compute_loss`, and returns the loss before the step.
    ///
    /// `networks` must be those of [`Adam::new`]. They are moved into the argument of
    /// `compute_loss`, with gradient tracking, for the duration of the call.
    pub fn step<const COUNT: usize>(
        &mut self,
        mut networks: [&mut Layers; COUNT],
        learning_rate: f64,
        compute_loss: impl FnOnce(&[Layers; COUNT]) -> Tensor<1>,
    ) -> Tensor<1> {
        let track_gradient = |parameter: Matrix| parameter.autodiff().require_grad();
        let tracked_networks = networks.each_mut().map(|layers| Layers {
            parameters: layers.parameters.drain(..).map(track_gradient).collect(),
        });
        let loss = compute_loss(&tracked_networks);
        let mut gradients = loss.backward();
        let mut old_moments = std::mem::take(&mut self.moments).into_iter();
        self.step_count += 1.0;
        for (layers, tracked_layers) in networks.into_iter().zip(tracked_networks) {
            for (parameter, moments) in tracked_layers.parameters.into_iter().zip(&mut old_moments)
            {
                let gradient = parameter.grad_remove(&mut gradients);
                let parameter = parameter.without_autodiff();
                let gradient = gradient.unwrap_or_else(|| parameter.zeros_like());
                let (parameter, moments) = if parameter.device() == Device::flex() {
                    self.update_fused(parameter, gradient, moments, learning_rate)
                } else {
                    self.update_unfused(parameter, gradient, moments, learning_rate)
                };
                layers.parameters.push(parameter);
                self.moments.push(moments);
            }
        }
        loss.without_autodiff()
    }

    /// Updates one parameter with burn's Adam.
    fn update_unfused(
        &self,
        parameter: Matrix,
        gradient: Matrix,
        moments: Moments,
        learning_rate: f64,
    ) -> (Matrix, Moments) {
        let previous_step_count = self.step_count as usize - 1;
        let momentum = AdaptiveMomentumState::new(
            previous_step_count,
            moments.first_moment,
            moments.second_moment,
        );
        let optimizer =
            AdamConfig::new().with_beta_1(BETA_1).with_beta_2(BETA_2).with_epsilon(EPSILON).build();
        let (parameter, state) =
            optimizer.step(learning_rate, parameter, gradient, Some(AdamState::new(momentum)));
        let moments = match state {
            Some(state) => Moments {
                first_moment: state.momentum.moment_1,
                second_moment: state.momentum.moment_2,
            },
            None => Moments::zeros_like(&parameter),
        };
        (parameter, moments)
    }

    /// Updates one `f32` parameter in one pass over its elements, where burn takes ten. Other float
    /// types use burn's Adam.
    fn update_fused(
        &self,
        parameter: Matrix,
        gradient: Matrix,
        moments: Moments,
        learning_rate: f64,
    ) -> (Matrix, Moments) {
        let first_correction = 1.0 - BETA_1.powi(self.step_count as i32);
        let second_correction = (1.0 - BETA_2.powi(self.step_count as i32)).sqrt();
        let step_size = learning_rate as f32 * second_correction / first_correction;
        let epsilon = EPSILON * second_correction;
        let mut data = [parameter, moments.first_moment, moments.second_moment, gradient]
            .map(Tensor::into_data);
        let create_tensor = |data| Tensor::from_data(data, &Device::flex());
        let [Ok(values), Ok(first_moments), Ok(second_moments), Ok(gradient)] =
            data.each_mut().map(|data| data.as_mut_slice::<f32>())
        else {
            let [parameter, first, second, gradient] = data.map(create_tensor);
            return self.update_unfused(
                parameter,
                gradient,
                Moments { first_moment: first, second_moment: second },
                learning_rate,
            );
        };
        SimdLevel::default().vectorize(
            #[inline(always)]
            || {
                let flush_to_zero =
                    |moment: f32| if moment.abs() < FLUSH_TO_ZERO_THRESHOLD { 0.0 } else { moment };
                for (((value, first_moment), second_moment), &mut gradient) in
                    values.iter_mut().zip(first_moments).zip(second_moments).zip(gradient)
                {
                    *first_moment =
                        flush_to_zero(BETA_1 * *first_moment + (1.0 - BETA_1) * gradient);
                    *second_moment = flush_to_zero(
                        BETA_2 * *second_moment + (1.0 - BETA_2) * gradient * gradient,
                    );
                    *value -= step_size * *first_moment / (second_moment.sqrt() + epsilon);
                }
            },
        );
        let [parameter, first, second, _] = data.map(create_tensor);
        (parameter, Moments { first_moment: first, second_moment: second })
    }

    /// Writes the optimiser's state to a checkpoint. A model omits it.
    pub fn save(&self, name: &str, writer: &mut ArchiveWriter) {
        if writer.kind() != ArchiveKind::Checkpoint {
            return;
        }
        writer.write_floats(&format!("{name}.time"), &[self.step_count], 1);
        let matrices = self
            .moments
            .iter()
            .flat_map(|Moments { first_moment: first, second_moment: second }| [first, second]);
        for (index, matrix) in matrices.enumerate() {
            save_matrix(matrix, &format!("{name}.{index}"), writer);
        }
    }

    /// Reads the optimiser's state from a checkpoint. A model omits it.
    pub fn load(&mut self, name: &str, reader: &ArchiveReader) -> Result<()> {
        if reader.kind() != ArchiveKind::Checkpoint {
            return Ok(());
        }
        self.step_count =
            reader.read_floats_with_shape(&format!("{name}.time"), [1, 1])?[0].max(0.0);
        let matrices = self
            .moments
            .iter_mut()
            .flat_map(|Moments { first_moment: first, second_moment: second }| [first, second]);
        for (index, matrix) in matrices.enumerate() {
            load_matrix(matrix, &format!("{name}.{index}"), reader)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::tensor::{tensor_from_rows, tensor_to_vec};

    fn create_sinusoid(frequency: f32) -> Matrix {
        let values = (0..77).map(|index| (index as f32 * frequency).sin());
        tensor_from_rows(values.collect(), 7, &Device::flex())
    }

    #[test]
    fn fused_update_matches_burn() {
        let [actual, expected] = [Adam::update_fused, Adam::update_unfused].map(|apply_update| {
            let mut parameter = create_sinusoid(1.0);
            let mut moments = Moments::zeros_like(&parameter);
            for step_count in [1.0, 2.0, 3.0, 4.0] {
                let adam = Adam { moments: Vec::new(), step_count };
                let gradient = create_sinusoid(0.3 * step_count);
                (parameter, moments) = apply_update(&adam, parameter, gradient, moments, 0.1);
            }
            tensor_to_vec(parameter)
        });
        assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-6));
        assert_ne!(actual, tensor_to_vec(create_sinusoid(1.0)));
    }
}
