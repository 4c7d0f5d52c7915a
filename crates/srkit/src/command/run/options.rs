//! The options of `run`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};
use srkit_agents::{AgentKind, AgentOptions};
use srkit_core::declare_options;
use srkit_core::table::Label;

use crate::input::WorldSource;

declare_options! {
    /// The options of [`run`](crate::run).
    #[derive(Default)]
    pub struct RunOptions {
        /// The agents, which run on the same seeds.
        #[option(default_help = Self::AGENT, value_name = "AGENTS")]
        pub agent: Vec<AgentKind>,
        /// The number of episodes in a phase. The default does not apply with `steps`.
        #[option(default_help = Self::EPISODES)]
        pub episodes: Option<usize>,
        /// The maximum number of steps in a phase.
        pub steps: Option<usize>,
        /// The number of steps after which an episode is truncated.
        #[option(default = Self::MAX_STEPS)]
        pub max_steps: Option<usize>,
        /// The number of independent runs of each agent.
        #[option(default = Self::RUNS, range = 1..=Self::MAX_RUNS)]
        pub runs: Option<usize>,
        /// A TOML file of phases, which change rewards, walls or start states.
        pub phases: Phases,
        /// The random seed.
        pub seed: Option<u64>,
        /// How the agents learn and choose actions.
        #[option(flatten, heading = "Agents")]
        pub learning: AgentOptions,
        /// Record every step, with its prediction errors and its available actions.
        #[option(heading = "Output", python_help = "They are in `Runs.steps`.")]
        pub log: bool,
        /// The states whose rows of the SR are recorded.
        #[option(value_type = LabelSubset, default_help = "the first start state")]
        pub rows: Vec<Label>,
    }
}

declare_options! {
    /// One phase. A change to the world persists into later phases, and the other fields apply only
    /// to this one.
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct PhaseOptions {
        /// The phase's name in tables. By default, its number.
        pub name: Option<Label>,
        /// The maximum number of episodes. With neither this nor `steps`, the run's limits apply.
        pub episodes: Option<usize>,
        /// The maximum total number of steps.
        pub steps: Option<usize>,
        /// The number of steps after which an episode is truncated.
        #[serde(alias = "max-steps")]
        pub max_steps: Option<usize>,
        /// If set, every agent is ε-greedy with this ε.
        pub epsilon: Option<f64>,
        /// Whether agents learn. By default they do.
        pub learn: Option<bool>,
        /// The number of offline replay updates after the phase.
        #[option(value_type = NonNegativeInteger)]
        pub rest: usize,
        /// A replacement world with the first one's states, to which the changes below then apply.
        #[serde(deserialize_with = "deserialize_world")]
        pub world: Option<WorldSource>,
        /// The reward for entering each of these states.
        #[serde(deserialize_with = "deserialize_rewards")]
        pub rewards: Vec<(Label, f64)>,
        /// The states in which episodes start.
        #[serde(deserialize_with = "deserialize_labels")]
        pub start: Option<Vec<Label>>,
        /// All states that end an episode.
        #[serde(deserialize_with = "deserialize_labels")]
        pub terminal: Option<Vec<Label>>,
        /// The maze cells that become walls.
        #[serde(deserialize_with = "deserialize_labels")]
        pub walls: Option<Vec<Label>>,
        /// The maze cells that become open.
        #[serde(deserialize_with = "deserialize_labels")]
        pub open: Option<Vec<Label>>,
    }
}

fn deserialize_world<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<WorldSource>, D::Error> {
    Ok(Some(String::deserialize(deserializer)?.as_str().into()))
}

fn deserialize_rewards<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<(Label, f64)>, D::Error> {
    let rewards = BTreeMap::<String, f64>::deserialize(deserializer)?;
    Ok(rewards.into_iter().map(|(state, reward)| (state.into(), reward)).collect())
}

/// Accepts one label or a list of them.
fn deserialize_labels<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<Label>>, D::Error> {
    Ok(Some(match Label::deserialize(deserializer)? {
        Label::Tuple(labels) => labels.into(),
        label => vec![label],
    }))
}

/// The phases of a run.
pub enum Phases {
    /// A TOML file with one `[[phase]]` table per phase.
    File(PathBuf),
    /// The phases in memory. An empty list means one phase without changes.
    List(Vec<PhaseOptions>),
}

impl Default for Phases {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl RunOptions {
    pub(crate) const MAX_RUNS: usize = 100_000_000;
    /// The default agent.
    pub const AGENT: AgentKind = AgentKind::SrQ;
    /// The default number of episodes.
    pub const EPISODES: usize = 200;
    /// The default length at which an episode is truncated.
    pub const MAX_STEPS: usize = 1000;
    /// The default number of runs.
    pub const RUNS: usize = 20;
}
