//! TD(λ) on features: W += α·z·δᵀ at each step.

use faer::{Mat, MatRef};

use super::block::for_each_batch;
use super::strip::{Strip, select_strategy};
use super::{FeatureTdConfig, Samples, Step};
use crate::linalg::{add_scaled, dot};
use crate::memory::Buffer;
use crate::message::format_count;
use crate::{Error, Result, TaskContext};

/// Runs TD(λ) over `steps`, and returns W in row-major order.
///
/// # Errors
///
/// Returns an error if learning diverges, if memory is insufficient, or if the task is cancelled.
pub fn fit_td(
    samples: Samples,
    steps: &[Step],
    config: &FeatureTdConfig,
    context: &TaskContext,
) -> Result<Buffer> {
    let feature_count = samples.feature_count();
    let mut matrix = Buffer::zeros(&[feature_count, feature_count], || {
        format!("a matrix of {}", format_count(feature_count, "feature"))
    })?;
    let mut strips = Strip::from_scaled_identity(feature_count, config.starts_as_identity.into())?;
    for_each_batch(samples, steps, config, context, |blocks| {
        let strategies =
            context.map(blocks.iter_mut(), |block| select_strategy(block, config.alpha));
        context.map(&mut strips, |strip| {
            strip.apply_updates(blocks, &strategies, config.alpha, context)
        });
    })?;
    for strip in strips.iter() {
        strip.copy_to_matrix(&mut matrix, feature_count);
    }
    if has_diverged(samples, steps, &matrix, 0.0) {
        Err(divergence_error("alpha"))
    } else {
        Ok(matrix)
    }
}

/// Returns whether `matrix` is not finite, or ψ at any of up to 64 evenly spaced steps is over 10
/// times the largest possible discounted sum of features. That bound uses the largest norm of φ at
/// those steps, or `min_norm` if it is larger.
pub(super) fn has_diverged(
    samples: Samples,
    steps: &[Step],
    matrix: &[f64],
    min_norm: f64,
) -> bool {
    let (feature_count, mut features) =
        (samples.feature_count(), vec![0.0; samples.feature_count()]);
    let mean_discount_complement =
        steps.iter().map(|step| 1.0 - step.discount).sum::<f64>() / steps.len() as f64;
    let (horizon, mut max_norm) =
        (1.0 + mean_discount_complement.recip().min(steps.len() as f64), min_norm);
    let mut probe_features = Mat::zeros(steps.len().min(64), feature_count);
    for index in 0..probe_features.nrows() {
        let step = steps[steps.len() - 1 - index * steps.len() / probe_features.nrows()];
        for row in [step.to, step.from] {
            samples.write_features(row as usize, &mut features);
            max_norm = max_norm.max(dot(&features, &features).sqrt());
        }
        for (value, feature) in probe_features.row_mut(index).iter_mut().zip(&features) {
            *value = *feature;
        }
    }
    let successor_features =
        probe_features * MatRef::from_row_major_slice(matrix, feature_count, feature_count);
    !matrix.iter().all(|value| value.is_finite())
        || successor_features.norm_max() > 10.0 * horizon * max_norm
}

fn divergence_error(option: &str) -> Error {
    Error::data("learning diverged")
        .with_hint(format!("lower `--{option}` or use its default, or use `--method` ridge"))
}

/// Applies the delta rule, w += `learning_rate`·(reward − φ·w)·φ, for each `(row, reward)` of
/// `observations` in order, and returns w.
///
/// # Errors
///
/// Returns an error if learning diverges.
pub fn fit_delta_rule_weights(
    samples: Samples,
    observations: &[(u32, f64)],
    learning_rate: f64,
) -> Result<Vec<f64>> {
    let (mut weights, mut features) =
        (vec![0.0; samples.feature_count()], vec![0.0; samples.feature_count()]);
    let max_reward =
        observations.iter().fold(0.0, |max_reward, (_, reward)| reward.abs().max(max_reward));
    for &(row, reward) in observations {
        samples.write_features(row as usize, &mut features);
        let error = reward - dot(&features, &weights);
        if error.is_nan() || error.abs() > 1e3 * max_reward {
            return Err(divergence_error("reward-alpha"));
        }
        add_scaled(&mut weights, learning_rate * error, &features);
    }
    Ok(weights)
}
