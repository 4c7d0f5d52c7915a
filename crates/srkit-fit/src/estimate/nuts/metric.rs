//! The diagonal mass matrix, as a change of variables that is adapted during the warm-up.
//!
//! The density's coordinates are already close to standard normal, so this only corrects them.
//! nuts-rs's own adaptation cannot start from the identity, or shrink toward it.

/// The estimates are shrunk toward the identity as if by this many draws.
const PRIOR_DRAW_COUNT: f64 = 20.0;
/// The limit on a group coordinate's scale, in its conditional SDs. A larger one would make the
/// integrator unstable.
const MAX_CONDITIONAL_SDS: f64 = 2.5;

/// The map from the integrator's variables u to the position `offsets` + `scales`·u.
#[derive(Clone)]
pub(super) struct Metric {
    offsets: Vec<f64>,
    scales: Vec<f64>,
    /// The number of updates.
    pub version: i64,
}

impl Metric {
    pub fn create_identity(dimension: usize) -> Self {
        Self { offsets: vec![0.0; dimension], scales: vec![1.0; dimension], version: 0 }
    }

    pub fn write_position(&self, variables: &[f64], position: &mut [f64]) {
        for (index, value) in position.iter_mut().enumerate() {
            *value = self.offsets[index] + self.scales[index] * variables[index];
        }
    }

    pub fn write_variables(&self, position: &[f64], variables: &mut [f64]) {
        for (index, value) in variables.iter_mut().enumerate() {
            *value = (position[index] - self.offsets[index]) / self.scales[index];
        }
    }

    /// Converts `gradient`, by the position, to `wrt_variables`.
    pub fn write_gradient(&self, gradient: &[f64], wrt_variables: &mut [f64]) {
        for (index, derivative) in wrt_variables.iter_mut().enumerate() {
            *derivative = self.scales[index] * gradient[index];
        }
    }

    /// Refits the map to the warm-up's `positions` and their `gradients`.
    ///
    /// A member's scale is the geometric mean of its marginal and conditional SDs, which minimises
    /// the Fisher divergence. The first `group_dimension` coordinates are few and mix slowest, so
    /// each gets its marginal SD.
    pub fn update(&mut self, positions: &[&[f64]], gradients: &[&[f64]], group_dimension: usize) {
        let weight = positions.len() as f64 / (positions.len() as f64 + PRIOR_DRAW_COUNT);
        let (means, variances) = compute_moments(positions, weight);
        let (mean_gradients, precisions) = compute_moments(gradients, weight);
        for index in 0..self.scales.len() {
            let (marginal_sd, conditional_sd) =
                (variances[index].sqrt(), precisions[index].sqrt().recip());
            let mut scale = (marginal_sd * conditional_sd).sqrt();
            let offset = means[index] + scale * scale * mean_gradients[index];
            if index < group_dimension {
                scale = scale.max(marginal_sd).min(MAX_CONDITIONAL_SDS * conditional_sd);
            }
            if scale.is_normal() && offset.is_finite() {
                (self.offsets[index], self.scales[index]) = (offset, scale);
            }
        }
        self.version += 1;
    }
}

/// Returns the means and the variances of the `samples`, each mixed with those of a standard normal
/// variable so that the samples have this `weight`.
fn compute_moments(samples: &[&[f64]], weight: f64) -> (Vec<f64>, Vec<f64>) {
    let (dimension, count) = (samples[0].len(), samples.len() as f64);
    let (mut means, mut variances) = (vec![0.0; dimension], vec![0.0; dimension]);
    for sample in samples {
        for (index, value) in sample.iter().enumerate() {
            means[index] += value / count;
            variances[index] += value * value / count;
        }
    }
    for (mean, variance) in means.iter_mut().zip(&mut variances) {
        *variance = 1.0 + weight * (*variance - *mean * *mean - 1.0);
        *mean *= weight;
    }
    (means, variances)
}
