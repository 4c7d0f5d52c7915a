//! The options of the commands that take more than one options struct.

use srkit_agents::AgentOptions;
use srkit_core::declare_options;

use crate::{
    FitOptions, ModelOptions, Parameters, RecoverOptions, RunOptions, TransferOptions, WorldOptions,
};

declare_options! {
    /// The options that every command takes.
    #[derive(Clone, Copy, Debug, Default)]
    pub struct ThreadOptions {
        /// The number of threads.
        #[option(default_help = "all", value_type = NonNegativeInteger, heading = "Execution")]
        pub threads: Option<usize>,
    }
}

declare_options! {
    /// The options of the command `fit`.
    #[derive(Default)]
    pub struct FitCommandOptions {
        /// The model.
        #[option(flatten, heading = "Model")]
        pub model: ModelOptions,
        /// The estimator.
        #[option(flatten, heading = "Estimation")]
        pub fitting: FitOptions,
    }
}

declare_options! {
    /// The options of simulating responses.
    #[derive(Default)]
    pub struct SimulateOptions {
        /// With a formula, the parameter values: by name, or as a table like a fit's subjects.csv.
        #[option(requires = "formula")]
        pub parameters: Option<Parameters>,
        /// With a "bayes" or "hierarchical" fit, draw each subject's parameters from the group
        /// distribution.
        pub new_subjects: bool,
        /// The random seed.
        pub seed: Option<u64>,
    }
}

declare_options! {
    /// The options of the command `simulate`.
    #[derive(Default)]
    pub struct SimulateCommandOptions {
        /// The simulation.
        #[option(flatten)]
        pub simulation: SimulateOptions,
        /// The model, if the command is given a formula.
        #[option(flatten, heading = "With a formula", exclude = ["group"])]
        pub model: ModelOptions,
    }
}

declare_options! {
    /// The options of the command `recover`.
    #[derive(Default)]
    pub struct RecoverCommandOptions {
        /// The recovery.
        #[option(flatten)]
        pub recovery: RecoverOptions,
        /// The model, if the command is given a formula.
        #[option(flatten, heading = "With a formula")]
        pub model: ModelOptions,
    }
}

declare_options! {
    /// The options of the command `run`.
    #[derive(Default)]
    pub struct RunCommandOptions {
        /// The agents and their schedule.
        #[option(flatten)]
        pub run: RunOptions,
        /// The world.
        #[option(flatten, heading = "World")]
        pub world: WorldOptions,
    }
}

declare_options! {
    /// The options of the command `transfer`.
    #[derive(Default)]
    pub struct TransferCommandOptions {
        /// The tasks and the agents.
        #[option(flatten)]
        pub transfer: TransferOptions,
        /// The world, whose own rewards are unused.
        #[option(flatten, heading = "World", exclude = ["step_reward"])]
        pub world: WorldOptions,
    }
}

declare_options! {
    /// The options of creating an [`Agent`](crate::Agent).
    #[derive(Clone, Debug, Default)]
    pub struct AgentConstructorOptions {
        /// The learning rule and the policy.
        #[option(flatten)]
        pub learning: AgentOptions,
        /// The random seed.
        pub seed: Option<u64>,
    }
}
