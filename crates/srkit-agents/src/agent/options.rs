//! The agents' options: their defaults, their ranges and their valid combinations.

use srkit_core::options::{LearningRate, Options};
use srkit_core::{Error, Result, declare_options};

use super::kind::AgentKind;
use super::settings::{ReplayStrategy, RewardRule, Settings};
use super::spec::AgentOption;

const DEFAULT_MIX: [AgentKind; 2] = [AgentKind::SrQ, AgentKind::ModelBased];

declare_options! {
    /// How agents learn and choose actions.
    #[derive(Clone, Debug, Default)]
    pub struct AgentOptions {
        /// The learning rate of values, the SR or the transition model.
        #[option(default = 0.1, range = LearningRate)]
        pub alpha: Option<f64>,
        /// The discount factor.
        #[option(default = 0.9, range = 0.0..=1.0)]
        pub gamma: Option<f64>,
        /// The learning rate of rewards.
        #[option(default_help = "alpha", range = LearningRate)]
        pub reward_alpha: Option<f64>,
        /// The learning rate of an actor or a cached policy.
        #[option(default = 0.1, range = LearningRate)]
        pub policy_alpha: Option<f64>,
        /// The decay rate of a model-free agent's eligibility traces.
        #[option(default = 0.0, range = 0.0..=1.0)]
        pub lambda: Option<f64>,
        /// The probability of a random action.
        #[option(default = 0.1, range = 0.0..=1.0)]
        pub epsilon: Option<f64>,
        /// Instead of `epsilon`, choose actions by a softmax with this inverse temperature.
        pub beta: Option<f64>,
        /// The learning rule of an SR agent's reward weights.
        #[option(default = RewardRule::Delta)]
        pub reward_rule: Option<RewardRule>,
        /// How transitions are sampled from the replay buffer.
        #[option(default = ReplayStrategy::Recent)]
        pub replay: Option<ReplayStrategy>,
        /// The number of replay updates after each step.
        #[option(default = 10, range = 0..=10_000)]
        pub replays: Option<usize>,
        /// Initialise a model-based agent with the possible outcomes of each action.
        ///
        /// The term `mb_value` assumes this.
        pub known_map: bool,
        /// The two agents in a hybrid.
        #[option(default_help = describe_default_mix(), value_name = "AGENTS")]
        pub mix: Vec<AgentKind>,
        /// The mixing weight of a hybrid's first agent.
        #[option(default = 0.5, range = 0.0..=1.0)]
        pub weight: Option<f64>,
    }
}

fn describe_default_mix() -> String {
    DEFAULT_MIX.map(|kind| kind.to_string()).join(",")
}

impl Default for Settings {
    fn default() -> Self {
        AgentOptions::default().apply_defaults(DEFAULT_MIX)
    }
}

impl AgentOptions {
    /// Validates the options, and returns the settings for a run of `agents`.
    ///
    /// # Errors
    /// Fails if an option is out of range, conflicts with another, or applies to none of `agents`.
    pub fn resolve_settings(&self, agents: &[AgentKind]) -> Result<Settings> {
        let has_nested_hybrid = self.mix.iter().any(|kind| kind.uses_option(AgentOption::Mix));
        let mix = match self.mix[..] {
            [] => DEFAULT_MIX,
            [first, second] if !has_nested_hybrid => [first, second],
            _ => return Err(Error::usage("`--mix` takes two agents, and neither can be a hybrid")),
        };
        let settings = self.apply_defaults(mix);
        let mut kinds = agents.to_vec();
        kinds.extend(agents.iter().flat_map(|kind| settings.list_learners(kind)));
        self.check_ranges()?;
        self.check_combinations(&settings, &kinds)?;
        self.check_applicability(&kinds)?;
        Ok(settings)
    }

    fn apply_defaults(&self, mix: [AgentKind; 2]) -> Settings {
        Settings {
            alpha: self.alpha(),
            gamma: self.gamma(),
            reward_alpha: self.reward_alpha.unwrap_or(self.alpha()),
            policy_alpha: self.policy_alpha(),
            lambda: self.lambda(),
            epsilon: self.epsilon(),
            beta: self.beta,
            reward_rule: self.reward_rule(),
            replay: self.replay(),
            replays: self.replays(),
            known_map: self.known_map,
            mix,
            weight: self.weight(),
        }
    }

    fn check_combinations(&self, settings: &Settings, kinds: &[AgentKind]) -> Result<()> {
        if let Some(beta) = self.beta {
            if self.epsilon.is_some() {
                return Err(Error::usage("give `--epsilon` or `--beta`, not both"));
            }
            if !(0.0..1e100).contains(&beta) {
                return Err(Error::usage(format!(
                    "`--beta` must be from 0 to 1e100, not {beta:?}"
                )));
            }
        }
        if settings.gamma > 0.9999
            && let Some(kind) = kinds.iter().find(|kind| kind.get_spec().solves_model)
        {
            return Err(Error::usage(format!(
                "{kind} solves its own model, in which an episode may never end, so `--gamma` must \
                 be at most 0.9999"
            )));
        }
        let replays_without_sr = |kind: &&AgentKind| {
            kind.has_replay_buffer() && kind.get_spec().successor_shape.is_none()
        };
        if settings.replay == ReplayStrategy::Prioritised
            && let Some(kind) = kinds.iter().find(replays_without_sr)
        {
            return Err(Error::usage(format!(
                "`--replay` prioritised takes its need from an SR, which {kind} lacks"
            )));
        }
        Ok(())
    }

    /// Checks that each option that is set applies to at least one of `kinds`.
    fn check_applicability(&self, kinds: &[AgentKind]) -> Result<()> {
        for (option, is_set) in [
            (AgentOption::RewardAlpha, self.reward_alpha.is_some()),
            (AgentOption::PolicyAlpha, self.policy_alpha.is_some()),
            (AgentOption::Lambda, self.lambda.is_some()),
            (AgentOption::Epsilon, self.epsilon.is_some()),
            (AgentOption::RewardRule, self.reward_rule.is_some()),
            (AgentOption::Replay, self.replay.is_some()),
            (AgentOption::Replays, self.replays.is_some()),
            (AgentOption::KnownMap, self.known_map),
            (AgentOption::Mix, !self.mix.is_empty()),
            (AgentOption::Weight, self.weight.is_some()),
        ] {
            if is_set && !kinds.iter().any(|kind| kind.uses_option(option)) {
                let names = AgentKind::format_names(|kind| kind.uses_option(option));
                return Err(Error::usage(format!("`--{option}` applies only to {names}")));
            }
        }
        Ok(())
    }
}
