//! The hyperparameters of a model and of its training.

use serde::Serialize;
use srkit_core::check::{check_count, check_fraction, check_rate};
use srkit_core::{Error, Result};
use strum::{Display, VariantArray};

use crate::algorithm::Method;

/// Each target update extends the learned values by one step. Training takes this many target
/// updates per step of the horizon 1/(1 − γ), which leaves e⁻⁴ = 2% of a discounted sum uncounted.
const TARGET_UPDATES_PER_HORIZON: f64 = 4.0;
/// The range of the number of gradient updates between target updates.
const MIN_TARGET_INTERVAL: usize = 5;
const MAX_TARGET_INTERVAL: usize = 50;
const DEFAULT_UPDATE_COUNT: usize = 4000;
/// The upper limit of every number of steps or updates.
const MAX_COUNT: usize = 1_000_000_000;

/// The target policy, whose successor features or values are learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "kebab-case")]
pub enum TargetPolicy {
    /// Greedy with respect to Q.
    Greedy,
    /// Uniform over the actions. It is then also the behaviour policy.
    Uniform,
}

srkit_core::impl_from_str!(TargetPolicy, "policy");

/// The hyperparameters of a training run. Each field has the name of its option.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Settings {
    /// The training algorithm.
    pub method: Method,
    /// The length of φ.
    pub features: usize,
    /// The number of units in the hidden layer before ψ.
    pub hidden: usize,
    /// The discount factor.
    pub gamma: f64,
    /// The target policy.
    pub policy: TargetPolicy,
    /// The number of initial steps, with random or expert actions.
    pub explore: usize,
    /// The number of later steps, with the agent's actions.
    pub steps: usize,
    /// The number of steps after which an episode is truncated.
    pub max_steps: usize,
    /// The probability of a random action instead of the agent's or the expert's.
    pub epsilon: f64,
    /// The number of updates at the start of each round: of DSR's encoder, or by imitation.
    pub pretraining: usize,
    /// The number of updates that are interleaved with the agent's steps.
    pub updates: usize,
    /// The number of `updates` between target updates. By default it follows from `gamma` and
    /// `updates`.
    pub target_interval: Option<usize>,
    /// The number of times that pretraining and learning alternate.
    pub rounds: usize,
    /// The number of transitions per update.
    pub batch: usize,
    /// Adam's learning rate, which falls to 0 over the second half of the `updates`.
    pub alpha: f64,
    /// Whether only w of a trained model is learned.
    pub weights_only: bool,
    /// The random seed.
    pub seed: u64,
}

fn count_required_target_updates(gamma: f64) -> usize {
    (TARGET_UPDATES_PER_HORIZON / (1.0 - gamma)).round() as usize
}

impl Settings {
    /// Returns the default settings.
    pub fn new(method: Method, seed: u64) -> Self {
        Self {
            method,
            features: 64,
            hidden: 256,
            gamma: 0.95,
            policy: TargetPolicy::Greedy,
            explore: 5000,
            steps: 10_000,
            max_steps: 500,
            epsilon: 0.2,
            pretraining: 500,
            updates: DEFAULT_UPDATE_COUNT,
            target_interval: None,
            rounds: 1,
            batch: 64,
            alpha: 1e-3,
            weights_only: false,
            seed,
        }
    }

    /// Returns the default `updates` for the discount factor `gamma`. Above the default `gamma` it
    /// grows with the horizon.
    pub fn compute_default_updates(gamma: f64) -> usize {
        count_required_target_updates(gamma)
            .saturating_mul(MAX_TARGET_INTERVAL)
            .clamp(DEFAULT_UPDATE_COUNT, MAX_COUNT)
    }

    /// Returns `target_interval`, or by default the longest interval with which `updates` covers
    /// the horizon.
    pub fn resolve_target_interval(&self) -> usize {
        let interval = self.updates / count_required_target_updates(self.gamma).max(1);
        self.target_interval.unwrap_or(interval.clamp(MIN_TARGET_INTERVAL, MAX_TARGET_INTERVAL))
    }

    /// Checks the range of each setting.
    ///
    /// # Errors
    /// Fails with the name of the first option that is out of range.
    pub fn check_ranges(&self) -> Result<()> {
        check_count("features", self.features, 3..=4096)?;
        check_count("hidden", self.hidden, 2..=16_384)?;
        check_count("explore", self.explore, 0..=MAX_COUNT)?;
        check_count("steps", self.steps, 0..=MAX_COUNT)?;
        check_count("max-steps", self.max_steps, 1..=MAX_COUNT)?;
        check_count("pretraining", self.pretraining, 0..=MAX_COUNT)?;
        check_count("updates", self.updates, 0..=MAX_COUNT)?;
        check_count("target-interval", self.resolve_target_interval(), 1..=MAX_COUNT)?;
        check_count("rounds", self.rounds, 1..=self.updates.max(1))?;
        check_count("batch", self.batch, 1..=16_384)?;
        if !(0.0..1.0).contains(&self.gamma) {
            return Err(Error::usage(format!(
                "`--gamma` must be at least 0 and below 1, not {}",
                self.gamma
            )));
        }
        check_rate("alpha", self.alpha)?;
        check_fraction("epsilon", self.epsilon)
    }
}
