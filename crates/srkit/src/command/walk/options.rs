//! The options of `walk`.

use srkit_core::declare_options;
use srkit_core::table::Label;

use crate::input::GraphOptions;

declare_options! {
    /// The options of [`walk`](crate::walk).
    #[derive(Clone, Debug, Default)]
    pub struct WalkOptions {
        /// The number of transitions. With `shuffle_edges`, the default is whole passes.
        #[option(default_help = Self::STEPS)]
        pub steps: Option<usize>,
        /// The state in which each episode starts.
        #[option(default_help = "a maze's S, or a random state")]
        pub start: Option<Label>,
        /// Instead of walking, make this many passes over all edges, each in a random order.
        #[option(value_type = Repetitions, value_name = "PASSES")]
        pub shuffle_edges: usize,
        /// The random seed.
        pub seed: Option<u64>,
        /// How the graph is read.
        #[option(flatten, heading = "Graph")]
        pub graph: GraphOptions,
        /// The states that end an episode.
        pub terminal: Vec<Label>,
    }
}

impl WalkOptions {
    /// The default length of a walk.
    pub const STEPS: usize = 1000;
}
