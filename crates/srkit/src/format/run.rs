//! `run.json`: the settings of a run. srkit writes it for users, and never reads it.

use serde::{Deserialize, Serialize};
use srkit_agents::{Experiment, Phase, ReplayStrategy, RewardRule};
use srkit_core::Result;
use srkit_core::table::Label;

use crate::format::header::{Format, FormatHeader};

const FORMAT: Format = Format { kind: "run", noun: "run", version: 1 };

#[derive(Serialize)]
pub struct RunV1<'a> {
    #[serde(flatten)]
    stamp: FormatHeader,
    summary: &'a str,
    agents: &'a [Label],
    runs: usize,
    seed: u64,
    settings: &'a SettingsV1,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SettingsV1 {
    alpha: f64,
    gamma: f64,
    reward_alpha: f64,
    policy_alpha: f64,
    lambda: f64,
    /// Null if `beta` is given.
    epsilon: Option<f64>,
    beta: Option<f64>,
    reward_rule: String,
    replay: String,
    replays: usize,
    known_map: bool,
    mix: [String; 2],
    weight: f64,
    phases: Vec<PhaseV1>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct PhaseV1 {
    name: Label,
    /// Null if unlimited.
    episodes: Option<usize>,
    /// Null if unlimited.
    steps: Option<usize>,
    max_steps: usize,
    epsilon: Option<f64>,
    learn: bool,
    rest: usize,
}

impl<'a> RunV1<'a> {
    pub fn new(
        summary: &'a str,
        agents: &'a [Label],
        runs: usize,
        seed: u64,
        settings: &'a SettingsV1,
    ) -> Self {
        Self { stamp: FORMAT.create_header(), summary, agents, runs, seed, settings }
    }

    /// Returns the file's content: indented JSON.
    ///
    /// # Errors
    /// Fails if serialisation fails.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let json = serde_json::to_value(self).map_err(std::io::Error::from)?;
        Ok(format!("{json:#}\n").into_bytes())
    }
}

impl SettingsV1 {
    pub fn new(experiment: &Experiment, phase_names: &[Label]) -> Self {
        let settings = &experiment.settings;
        let reward_rule = match settings.reward_rule {
            RewardRule::Delta => "delta",
            RewardRule::Td => "td",
        };
        let replay = match settings.replay {
            ReplayStrategy::Recent => "recent",
            ReplayStrategy::Uniform => "uniform",
            ReplayStrategy::Prioritised => "prioritised",
        };
        Self {
            alpha: settings.alpha,
            gamma: settings.gamma,
            reward_alpha: settings.reward_alpha,
            policy_alpha: settings.policy_alpha,
            lambda: settings.lambda,
            epsilon: settings.beta.is_none().then_some(settings.epsilon),
            beta: settings.beta,
            reward_rule: reward_rule.into(),
            replay: replay.into(),
            replays: settings.replays,
            known_map: settings.known_map,
            mix: settings.mix.map(|kind| kind.to_string()),
            weight: settings.weight,
            phases: phase_names
                .iter()
                .zip(&experiment.phases)
                .map(|(name, phase)| PhaseV1::new(name, phase))
                .collect(),
        }
    }
}

impl PhaseV1 {
    fn new(name: &Label, Phase { schedule, .. }: &Phase) -> Self {
        let get_limit = |limit: usize| (limit < usize::MAX).then_some(limit);
        Self {
            name: name.clone(),
            episodes: get_limit(schedule.max_episodes),
            steps: get_limit(schedule.max_total_steps),
            max_steps: schedule.max_steps,
            epsilon: schedule.epsilon,
            learn: schedule.is_learning,
            rest: schedule.offline_replay_count,
        }
    }
}
