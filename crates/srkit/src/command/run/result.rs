//! The result of `run`, and its kinds of table and figure.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_agents::{PhaseResult, StateActionSpace, TabularMdp};
use srkit_core::table::Label;
use srkit_core::{Result, impl_from_str};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::format::json;
use crate::format::run::SettingsV1;

/// A kind of table. Runs, episodes and steps are numbered from 1, and episode numbers continue
/// across phases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum RunTable {
    /// `agent,run,phase,episode,steps,reward,end,terminated`
    Episodes,
    /// `agent,run,phase,state,action,value,probability` at the end of each phase, for the actions
    /// that were last available.
    Values,
    /// `agent,phase,from,to,successor_value`: the mean over runs, for the agents that have an SR.
    Successor,
    /// `agent,run,phase,episode,step,state,action,next,reward,reward_error,state_error`, and then
    /// the available actions as `option1` and so on. Requires `log`.
    Steps,
}

impl_from_str!(RunTable, "kind");

/// A kind of figure.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum RunFigure {
    /// Steps and reward by episode, with bands of one standard error over runs.
    #[default]
    Curves,
    /// The values after each phase. A maze also has the most probable action in each cell.
    Values,
    /// Rows of the SR after each phase.
    Successor,
}

impl_from_str!(RunFigure, "kind");

/// The episodes of every run, and each agent's estimates after each phase.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Runs {
    pub(super) space: Arc<StateActionSpace>,
    pub(super) agents: Vec<Label>,
    #[serde(rename = "runs")]
    pub(super) run_count: usize,
    pub(super) phases: Vec<Label>,
    /// Each phase's MDP. Empty if the world has no model.
    #[serde(rename = "tasks")]
    pub(super) mdps: Vec<Arc<TabularMdp>>,
    /// Ordered by agent, run and phase.
    pub(super) outcomes: Vec<PhaseResult>,
    pub(super) is_logged: bool,
    /// The states whose rows of the SR are recorded.
    #[serde(rename = "rows")]
    pub(super) row_states: Vec<usize>,
    pub(super) seed: u64,
    pub(super) summary: String,
    /// The settings of the agents and the phases.
    pub(super) settings: SettingsV1,
    pub(super) warnings: Vec<String>,
    #[serde(rename = "inputs")]
    pub(super) input_paths: Vec<PathBuf>,
    /// The figure that a [`Destination`](crate::Destination) draws.
    pub shown: RunFigure,
}

impl Runs {
    /// The seed, whether provided or generated.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The warnings that qualify the result.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Serialises the result for another process.
    ///
    /// # Errors
    ///
    /// Fails if it cannot be encoded as JSON.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        json::to_bytes(self)
    }

    /// Deserialises the output of [`Runs::to_bytes`].
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        json::from_bytes(bytes)
    }

    /// Returns the outcome of each run of one agent in one phase.
    pub(super) fn list_outcomes(
        &self,
        agent_index: usize,
        phase_index: usize,
    ) -> impl Iterator<Item = &PhaseResult> + Clone {
        let phase_count = self.phases.len();
        self.outcomes[agent_index * self.run_count * phase_count..]
            .iter()
            .skip(phase_index)
            .step_by(phase_count)
            .take(self.run_count)
    }

    /// Returns the elementwise mean of `get_values` over the runs of one agent in one phase.
    pub(super) fn average_over_runs(
        &self,
        agent_index: usize,
        phase_index: usize,
        get_values: fn(&PhaseResult) -> &Vec<f64>,
    ) -> Vec<f64> {
        let mut means = Vec::new();
        for values in self.list_outcomes(agent_index, phase_index).map(get_values) {
            means.resize(values.len(), 0.0);
            srkit_core::linalg::add_scaled(&mut means, 1.0 / self.run_count as f64, values);
        }
        means
    }

    /// Returns every pair of an agent's index and a phase's index.
    pub(super) fn list_agent_phase_pairs(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        let phase_count = self.phases.len();
        (0..self.agents.len()).flat_map(move |agent_index| {
            (0..phase_count).map(move |phase_index| (agent_index, phase_index))
        })
    }
}
