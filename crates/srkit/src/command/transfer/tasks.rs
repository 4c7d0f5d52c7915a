//! The tasks of a transfer experiment.

use srkit_core::markov::States;
use srkit_core::memory::check_available_memory;
use srkit_core::message::format_count;
use srkit_core::random::{create_rng, sample_uniform};
use srkit_core::{Error, Result, Runner};

use super::features::WorldFeatures;
use crate::input::{TableSource, WeightTable};

/// The reward weights of the features in each task.
pub enum Tasks {
    /// This number of tasks, with each weight sampled uniformly from −1 to 1. In a maze that has
    /// letters, a digit's weight is its value.
    Drawn(usize),
    /// A table of `task,feature,weight`. An omitted feature has a weight of 0.
    Table(TableSource),
}

impl From<&str> for Tasks {
    /// Parses a number of tasks. Any other text is a path.
    fn from(text: &str) -> Self {
        match text.parse() {
            Ok(task_count) => Self::Drawn(task_count),
            Err(_) => Self::Table(TableSource::File(text.into())),
        }
    }
}

impl Tasks {
    /// Returns the names of the tasks, and each run's weights by task and feature.
    pub(super) fn resolve(
        self,
        features: &WorldFeatures,
        run_count: usize,
        seed: u64,
        runner: &Runner,
    ) -> Result<(States, Vec<Vec<f64>>)> {
        let feature_count = features.names.len();
        let check_memory = |task_count: usize| {
            check_available_memory(
                (1000 + 8 * feature_count) as f64 * task_count as f64 * run_count as f64,
                || {
                    format!(
                        "{} of {}",
                        format_count(run_count, "run"),
                        format_count(task_count, "task")
                    )
                },
            )
        };
        match self {
            Self::Drawn(0) => Err(Error::usage("`--tasks` must be at least 1")),
            Self::Drawn(task_count) => {
                let sample_weights = |run_index: usize| {
                    let mut rng = create_rng(seed, 3 * run_index as u64);
                    let sample_weight = |fixed_weight: &Option<f64>| {
                        fixed_weight.unwrap_or_else(|| 2.0 * sample_uniform(&mut rng) - 1.0)
                    };
                    features
                        .fixed_weights
                        .iter()
                        .cycle()
                        .take(task_count * feature_count)
                        .map(sample_weight)
                        .collect()
                };
                check_memory(task_count)?;
                Ok((States::numbered(1, task_count), (0..run_count).map(sample_weights).collect()))
            }
            Self::Table(source) => {
                let WeightTable { contexts, values: weights } =
                    WeightTable::read(source, "task", &features.names, runner)?;
                check_memory(weights.len() / feature_count)?;
                Ok((contexts.unwrap_or_else(|| States::numbered(1, 1)), vec![weights; run_count]))
            }
        }
    }
}
