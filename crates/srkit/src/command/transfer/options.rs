//! The options of `transfer`.

use srkit_agents::TransferMethod;
use srkit_core::declare_options;
use srkit_core::options::LearningRate;

use crate::Tasks;
use crate::command::run::RunOptions;
use crate::input::TableSource;

declare_options! {
    /// The options of [`transfer`](crate::transfer).
    #[derive(Default)]
    pub struct TransferOptions {
        /// A table of states by features.
        #[option(
            default_help = "a maze's letters and digits, or a table's terminal states",
            python_help = "Accepts any form that `features` does.",
        )]
        pub features: Option<TableSource>,
        /// Treat a state's features as an object that is consumed for the rest of the episode.
        pub collect: bool,
        /// The number of tasks to sample, or a table of task, feature and weight.
        #[option(
            default_help = Self::TASKS,
            python_help = "Also accepts a list or a mapping of weights by feature.",
        )]
        pub tasks: Option<Tasks>,
        /// The number of steps in a task.
        #[option(default = Self::STEPS, range = 1..=1_000_000_000)]
        pub steps: Option<usize>,
        /// The number of steps after which an episode is truncated.
        #[option(default = Self::MAX_STEPS, range = 1..=1_000_000_000)]
        pub max_steps: Option<usize>,
        /// The number of independent runs of each agent.
        #[option(default = Self::RUNS, range = 1..=RunOptions::MAX_RUNS)]
        pub runs: Option<usize>,
        /// The random seed.
        pub seed: Option<u64>,
        /// The agents, which get the same tasks.
        #[option(default_help = "all", value_name = "AGENTS", heading = "Agents")]
        pub agent: Vec<TransferMethod>,
        /// The learning rate of successor features, or of action values.
        #[option(default = Self::ALPHA, range = LearningRate)]
        pub alpha: Option<f64>,
        /// The learning rate of the reward weights, which is divided by the largest squared norm of
        /// the features.
        #[option(default_help = "alpha", range = LearningRate)]
        pub reward_alpha: Option<f64>,
        /// Provide each task's reward weights to the agents with successor features, so that they
        /// need not learn them.
        pub known_weights: bool,
        /// The discount factor.
        #[option(default = Self::GAMMA, range = 0.0..=1.0)]
        pub gamma: Option<f64>,
        /// The probability of a random action.
        #[option(default = Self::EPSILON, range = 0.0..=1.0)]
        pub epsilon: Option<f64>,
    }
}

#[expect(missing_docs, reason = "each is the default of the option with its name")]
impl TransferOptions {
    pub const TASKS: usize = 20;
    pub const STEPS: usize = 20_000;
    pub const MAX_STEPS: usize = 200;
    pub const RUNS: usize = 20;
    pub const ALPHA: f64 = 0.5;
    pub const GAMMA: f64 = 0.95;
    pub const EPSILON: f64 = 0.15;
}
