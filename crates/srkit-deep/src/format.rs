//! The stored form of models and checkpoints: the description in their JSON header, and the rows of
//! a replay buffer.
//!
//! Version 2 adds `target_interval` to the settings, and action masks to a checkpoint. Version 1
//! updated its targets every 50 updates, ignored action masks, and had no penalty on VSP's φ.

use serde::{Deserialize, Serialize};
use srkit_core::markov::States;
use srkit_core::{Error, Result};

use crate::algorithm::{Method, Stage};
use crate::archive::Header;
use crate::data::{ALL_ACTIONS, ActionFactors, EnvironmentSpec, ObservationSpec, Transition};
use crate::metadata::{Metrics, ModelMetadata};
use crate::settings::{Settings, TargetPolicy};

const VERSION_1_TARGET_INTERVAL: usize = 50;

impl Header<StoredModel> {
    /// Converts to the encoding that a model's fingerprint hashes. Checkpoints store the
    /// fingerprint of their initial model, so this encoding is fixed: it is version 1, as srkit
    /// 0.1.0 wrote it.
    pub fn into_canonical(mut self) -> Self {
        self.description.settings.target_interval = None;
        Self { format_version: 1, srkit_version: "0.1.0".into(), ..self }
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredModel {
    settings: StoredSettings,
    #[serde(rename = "senses")]
    spec: StoredEnvironmentSpec,
    #[serde(rename = "task")]
    task_index: usize,
    metrics: Vec<StoredMetrics>,
    #[serde(rename = "notes")]
    user_metadata: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
struct StoredSettings {
    method: StoredMethod,
    features: usize,
    hidden: usize,
    gamma: f64,
    policy: StoredPolicy,
    explore: usize,
    steps: usize,
    max_steps: usize,
    epsilon: f64,
    pretraining: usize,
    updates: usize,
    rounds: usize,
    batch: usize,
    alpha: f64,
    weights_only: bool,
    seed: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_interval: Option<usize>,
}

/// A method, stored under its name in the registry.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct StoredMethod(Method);

impl From<StoredMethod> for String {
    fn from(stored_method: StoredMethod) -> Self {
        stored_method.0.to_string()
    }
}

impl TryFrom<String> for StoredMethod {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse().map(Self)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredPolicy {
    Greedy,
    Uniform,
}

#[derive(Serialize, Deserialize)]
struct StoredEnvironmentSpec {
    #[serde(rename = "layout")]
    observation_spec: StoredObservationSpec,
    actions: States,
    /// The verb and the argument of each action.
    #[serde(rename = "grammar")]
    action_factors: Vec<[u32; 2]>,
    tasks: States,
    states: Option<States>,
}

#[derive(Serialize, Deserialize)]
struct StoredObservationSpec {
    shape: Vec<usize>,
    is_bytes: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredMetrics {
    stage: StoredStage,
    steps: usize,
    updates: usize,
    reward: Option<f64>,
    loss: Option<f64>,
    spread: Option<f64>,
    rank: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredStage {
    Explore,
    Pretrain,
    Learn,
}

/// The second element of a checkpoint's description, after its [`StoredModel`].
#[derive(Serialize, Deserialize)]
pub struct StoredProgress {
    #[serde(rename = "spells")]
    pub iteration_count: u64,
    /// The steps of exploration, and those of learning.
    #[serde(rename = "steps")]
    pub step_counts: [usize; 2],
    #[serde(rename = "pretrained")]
    pub pretraining_update_count: usize,
    #[serde(rename = "updates")]
    pub learning_update_count: usize,
    #[serde(rename = "settled")]
    pub pretrained_round_count: usize,
    #[serde(rename = "is_adjusted")]
    pub is_normalizer_fitted: bool,
    #[serde(rename = "tasks")]
    pub task_indices: Vec<u32>,
    /// The sum and the count of the episodes' returns, and those of the losses.
    #[serde(rename = "tallies")]
    pub running_means: [[f64; 2]; 2],
    /// The allowed actions of each distinct mask, or `None` for a run that ignores masks. If
    /// present, the array `next_masks` has an index into it for each transition.
    pub action_masks: Option<Vec<Vec<u32>>>,
}

/// One row of the array `transitions`.
pub type StoredTransition = [u32; 7];

impl From<&Transition> for StoredTransition {
    fn from(step: &Transition) -> Self {
        [
            step.observation_id,
            step.next_observation_id,
            step.action,
            step.reward.to_bits(),
            step.non_terminal.to_bits(),
            step.task_index,
            step.expert_action,
        ]
    }
}

impl From<StoredTransition> for Transition {
    fn from(row: StoredTransition) -> Self {
        Self {
            observation_id: row[0],
            next_observation_id: row[1],
            action: row[2],
            reward: f32::from_bits(row[3]),
            non_terminal: f32::from_bits(row[4]),
            task_index: row[5],
            expert_action: row[6],
            next_mask: ALL_ACTIONS,
        }
    }
}

impl From<&ModelMetadata> for StoredModel {
    fn from(metadata: &ModelMetadata) -> Self {
        let ModelMetadata { settings, spec, task_index, metrics, user_metadata } = metadata.clone();
        let metrics = metrics.into_iter().map(Into::into).collect();
        Self { settings: settings.into(), spec: spec.into(), task_index, metrics, user_metadata }
    }
}

impl From<StoredModel> for ModelMetadata {
    fn from(stored_model: StoredModel) -> Self {
        let StoredModel { settings, spec, task_index, metrics, user_metadata } = stored_model;
        let metrics = metrics.into_iter().map(Into::into).collect();
        Self { settings: settings.into(), spec: spec.into(), task_index, metrics, user_metadata }
    }
}

impl From<EnvironmentSpec> for StoredEnvironmentSpec {
    fn from(spec: EnvironmentSpec) -> Self {
        let ObservationSpec { shape, is_bytes } = spec.observation_spec;
        let action_factors =
            spec.action_factors.iter().map(|action| [action.verb, action.argument]);
        Self {
            observation_spec: StoredObservationSpec { shape, is_bytes },
            actions: spec.actions,
            action_factors: action_factors.collect(),
            tasks: spec.tasks,
            states: spec.states,
        }
    }
}

impl From<StoredEnvironmentSpec> for EnvironmentSpec {
    fn from(stored_spec: StoredEnvironmentSpec) -> Self {
        let StoredObservationSpec { shape, is_bytes } = stored_spec.observation_spec;
        let action_factors = stored_spec
            .action_factors
            .iter()
            .map(|&[verb, argument]| ActionFactors { verb, argument });
        Self {
            observation_spec: ObservationSpec { shape, is_bytes },
            actions: stored_spec.actions,
            action_factors: action_factors.collect(),
            tasks: stored_spec.tasks,
            states: stored_spec.states,
        }
    }
}

impl From<Settings> for StoredSettings {
    fn from(settings: Settings) -> Self {
        Self {
            method: StoredMethod(settings.method),
            features: settings.features,
            hidden: settings.hidden,
            gamma: settings.gamma,
            policy: match settings.policy {
                TargetPolicy::Greedy => StoredPolicy::Greedy,
                TargetPolicy::Uniform => StoredPolicy::Uniform,
            },
            explore: settings.explore,
            steps: settings.steps,
            max_steps: settings.max_steps,
            epsilon: settings.epsilon,
            pretraining: settings.pretraining,
            updates: settings.updates,
            rounds: settings.rounds,
            batch: settings.batch,
            alpha: settings.alpha,
            weights_only: settings.weights_only,
            seed: settings.seed,
            target_interval: Some(settings.resolve_target_interval()),
        }
    }
}

impl From<StoredSettings> for Settings {
    fn from(stored_settings: StoredSettings) -> Self {
        Self {
            method: stored_settings.method.0,
            features: stored_settings.features,
            hidden: stored_settings.hidden,
            gamma: stored_settings.gamma,
            policy: match stored_settings.policy {
                StoredPolicy::Greedy => TargetPolicy::Greedy,
                StoredPolicy::Uniform => TargetPolicy::Uniform,
            },
            explore: stored_settings.explore,
            steps: stored_settings.steps,
            max_steps: stored_settings.max_steps,
            epsilon: stored_settings.epsilon,
            pretraining: stored_settings.pretraining,
            updates: stored_settings.updates,
            rounds: stored_settings.rounds,
            batch: stored_settings.batch,
            alpha: stored_settings.alpha,
            weights_only: stored_settings.weights_only,
            seed: stored_settings.seed,
            target_interval: Some(
                stored_settings.target_interval.unwrap_or(VERSION_1_TARGET_INTERVAL),
            ),
        }
    }
}

impl From<Metrics> for StoredMetrics {
    fn from(Metrics { stage, steps, updates, reward, loss, spread, rank }: Metrics) -> Self {
        let stage = match stage {
            Stage::Explore => StoredStage::Explore,
            Stage::Pretrain => StoredStage::Pretrain,
            Stage::Learn => StoredStage::Learn,
        };
        Self { stage, steps, updates, reward, loss, spread, rank }
    }
}

impl From<StoredMetrics> for Metrics {
    fn from(
        StoredMetrics { stage, steps, updates, reward, loss, spread, rank }: StoredMetrics,
    ) -> Self {
        let stage = match stage {
            StoredStage::Explore => Stage::Explore,
            StoredStage::Pretrain => Stage::Pretrain,
            StoredStage::Learn => Stage::Learn,
        };
        Self { stage, steps, updates, reward, loss, spread, rank }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_method_names_are_stable() {
        for (method, json) in
            [(Method::Dsr, "\"dsr\""), (Method::Dqn, "\"dqn\""), (Method::Vsp, "\"vsp\"")]
        {
            assert_eq!(serde_json::to_string(&StoredMethod(method)).unwrap(), json);
            assert_eq!(serde_json::from_str::<StoredMethod>(json).unwrap().0, method);
        }
    }
}
