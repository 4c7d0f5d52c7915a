//! The part of a model that is not arrays.

use crate::algorithm::Stage;
use crate::data::EnvironmentSpec;
use crate::settings::Settings;

/// Statistics of the training iterations since the previous row of metrics.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metrics {
    /// The stage of the last iteration.
    pub stage: Stage,
    /// The number of transitions since the start of the run.
    pub steps: usize,
    /// The number of gradient steps since the start of the run.
    pub updates: usize,
    /// The mean undiscounted return of the episodes.
    pub reward: Option<f64>,
    /// The mean loss.
    pub loss: Option<f64>,
    /// The standard deviation of the encoder's outputs over distinct observations, before any
    /// whitening.
    pub spread: Option<f64>,
    /// The effective rank of the encoder's outputs.
    pub rank: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct ModelMetadata {
    pub settings: Settings,
    pub spec: EnvironmentSpec,
    /// The index in `spec.tasks` of the task that predictions are for.
    pub task_index: usize,
    pub metrics: Vec<Metrics>,
    pub user_metadata: serde_json::Value,
}
