//! Computes the rows of training metrics, and detects collapsed features.

use srkit_core::{Error, Result};

use crate::algorithm::{Stage, create_divergence_error};
use crate::data::{ObservationStore, ReplayBuffer};
use crate::linalg::FeatureMoments;
use crate::metadata::Metrics;
use crate::model::Model;

/// The encoder's outputs, which lie in ±1, have collapsed if their standard deviation is smaller.
const COLLAPSE_THRESHOLD: f64 = 1e-4;
/// The maximum number of observations from which the encoder's statistics are estimated.
const SAMPLE_SIZE: usize = 256;

#[derive(Clone, Copy, Debug, Default)]
pub struct RunningMean {
    pub sum: f64,
    pub count: f64,
}

impl RunningMean {
    pub fn add_sample(&mut self, value: f64) {
        self.sum += value;
        self.count += 1.0;
    }

    fn compute_mean(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

/// The samples since the last row of metrics.
#[derive(Clone, Copy, Debug, Default)]
pub struct MetricsAccumulator {
    pub episode_return: RunningMean,
    pub loss: RunningMean,
}

impl MetricsAccumulator {
    /// Returns the next row of metrics, and resets the accumulator.
    ///
    /// # Errors
    /// Fails if the encoder's outputs are NaN or have collapsed.
    pub fn take_row(
        &mut self,
        model: &Model,
        replay: &ReplayBuffer,
        stage: Stage,
        update_count: usize,
    ) -> Result<Metrics> {
        let (standard_deviation, rank) = if stage == Stage::Explore || replay.observations.len() < 2
        {
            (None, None)
        } else if let Some(last_row) = model.metrics().last()
            && model.algorithm.is_encoder_frozen(stage)
        {
            (last_row.spread, last_row.rank)
        } else {
            let moments = compute_encoder_moments(model, &replay.observations);
            (Some(moments.compute_standard_deviation()), Some(moments.compute_effective_rank()))
        };
        if let Some(standard_deviation) = standard_deviation {
            check_collapse(standard_deviation)?;
        }
        let Self { episode_return, loss } = std::mem::take(self);
        Ok(Metrics {
            stage,
            steps: replay.transitions().len(),
            updates: update_count,
            reward: episode_return.compute_mean(),
            loss: loss.compute_mean(),
            spread: standard_deviation,
            rank,
        })
    }
}

fn compute_encoder_moments(model: &Model, store: &ObservationStore) -> FeatureMoments {
    let ids = store.sample_ids(SAMPLE_SIZE);
    let outputs = model
        .normalizer
        .forward_in_batches(store, &ids, |inputs| model.algorithm.forward_encoder(inputs));
    FeatureMoments::new(&outputs, outputs.len() / ids.len())
}

fn check_collapse(standard_deviation: f64) -> Result<()> {
    if standard_deviation.is_nan() {
        return Err(create_divergence_error());
    }
    if standard_deviation < COLLAPSE_THRESHOLD {
        let message =
            "the features collapsed: the encoder has the same output for every observation";
        return Err(Error::data(message).with_hint("lower `--alpha`"));
    }
    Ok(())
}
