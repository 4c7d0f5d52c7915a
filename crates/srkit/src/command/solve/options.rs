//! The options of `solve`.

use srkit_core::declare_options;
use srkit_core::table::Label;
use srkit_core::td::{Count, Setting};

use crate::input::{GraphOptions, PolicySource};
use crate::successor::Selection;

declare_options! {
    /// The options of [`solve`](crate::solve).
    #[derive(Default)]
    pub struct SolveOptions {
        /// The discount factor.
        #[option(default_help = Setting::default().gamma, range = 0.0..=1.0)]
        pub gamma: Vec<f64>,
        /// Instead of `gamma`, the effective horizon in steps, at least 1: gamma = 1 - 1/horizon.
        pub horizon: Vec<f64>,
        /// The state from which visits are counted.
        #[option(default_help = Count::default())]
        pub count: Option<Count>,
        /// Multiply by 1 - gamma, so that rows sum to 1 if no state is terminal.
        pub probability: bool,
        /// How the graph is read.
        #[option(flatten, heading = "Graph")]
        pub graph: GraphOptions,
        /// The states at which the walk stops.
        pub terminal: Vec<Label>,
        /// The part of the SR that tables and figures show.
        #[option(flatten, heading = "Output")]
        pub selection: Selection,
        /// Read the graph as a world, as `run` does, and follow this policy: "uniform", "optimal",
        /// or a table of state, action and probability.
        ///
        /// A world's default policy is uniform.
        #[option(heading = "World")]
        pub policy: Option<PolicySource>,
        /// In a maze under a policy, the probability that a move goes in one of the three other
        /// directions.
        #[option(default_help = "0", value_name = "PROBABILITY")]
        pub slip: Option<f64>,
        /// In a maze under a policy, the reward for each step.
        #[option(default_help = "0")]
        pub step_reward: Option<f64>,
        /// Show each state's value under the policy and the world's own rewards.
        pub values: bool,
    }
}
