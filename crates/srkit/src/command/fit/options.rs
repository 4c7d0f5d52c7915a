//! The options of a model.

use srkit_core::declare_options;
use srkit_core::markov::Repeats;
use srkit_fit::TrialOptions;

use crate::input::{Data, GraphSource, InputOptions, WorldSource};

declare_options! {
    /// The options of a [`Model`](crate::Model).
    #[derive(Default)]
    pub struct ModelOptions {
        /// The role of each column in the table of trials.
        #[option(flatten)]
        pub trials: TrialOptions,
        /// The graph on which `sr(a, b)` is solved: any that `solve` takes. If its edge list has
        /// the `subject` columns, each subject has their own graph.
        pub graph: Option<GraphSource>,
        /// Treat the edges of `graph` as directed.
        pub directed: bool,
        /// The column or edge attribute of weights in `graph`, or "none".
        #[option(
            value_type = Column,
            default_help = "weight, probability, count or edge, if there is one",
        )]
        pub weight: Option<String>,
        /// Whether the weights of duplicate edges in `graph` are summed, or counted once.
        #[option(default_help = "an error, if the choice matters")]
        pub repeats: Option<Repeats>,
        /// The transitions or visits from which `sr(a, b)` is learned: any that `learn` takes. If
        /// they have the `subject` columns, each subject learns from their own rows.
        pub experience: Option<Data>,
        /// The task whose transitions `mb_value` starts from: any that `run` takes.
        #[option(value_name = "WORLD")]
        pub world: Option<WorldSource>,
        /// How the table of trials is read, filtered and sorted.
        #[option(flatten)]
        pub input: InputOptions,
    }
}
