//! The result of a transfer experiment.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_agents::{TaskResult, TransferMethod};
use srkit_core::Result;
use srkit_core::markov::States;

use crate::format::json;

/// Each agent's performance on each task. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Transfer(pub(super) Arc<TransferData>);

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct TransferData {
    pub agents: Vec<TransferMethod>,
    pub tasks: States,
    pub features: States,
    /// The last step of each of the intervals over which a task's rewards are summed.
    #[serde(rename = "spells")]
    pub interval_ends: Vec<usize>,
    /// For each run, the weights by task and feature.
    pub weights: Vec<Vec<f64>>,
    /// Ordered by agent, run and task.
    #[serde(rename = "attempts")]
    pub outcomes: Vec<TaskResult>,
    pub seed: u64,
    pub summary: String,
    #[serde(rename = "inputs")]
    pub input_paths: Vec<PathBuf>,
}

impl Transfer {
    /// The kinds of table and figure. The first is the default.
    pub const KINDS: [&str; 3] = ["tasks", "curves", "weights"];

    /// The seed, whether provided or generated.
    pub fn seed(&self) -> u64 {
        self.0.seed
    }

    /// Returns, for each run of `agent`, its total reward in each task.
    pub fn rewards(&self, agent: TransferMethod) -> Vec<Vec<f64>> {
        self.list_runs(agent)
            .map(|run| run.iter().map(|outcome| outcome.rewards.iter().sum()).collect())
            .collect()
    }

    /// Returns each run of `agent`, as one outcome per task. It has none if it did not run.
    pub(super) fn list_runs(&self, agent: TransferMethod) -> impl Iterator<Item = &[TaskResult]> {
        let TransferData { agents, tasks, weights, outcomes, .. } = &*self.0;
        let run_count = weights.len();
        let agent_index = agents.iter().position(|&other| other == agent).unwrap_or(agents.len());
        outcomes.chunks(tasks.len()).skip(agent_index * run_count).take(run_count)
    }

    /// Serialises the result for another process.
    ///
    /// # Errors
    ///
    /// Fails if it cannot be encoded as JSON.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        json::to_bytes(&*self.0)
    }

    /// Deserialises the output of [`Transfer::to_bytes`].
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(Arc::new(json::from_bytes(bytes)?)))
    }
}
