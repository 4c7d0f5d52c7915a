//! The options for reading input.

use srkit_core::declare_options;
use srkit_core::markov::Repeats;
use srkit_core::table::Label;
use srkit_files::ReadOptions;

declare_options! {
    /// The role of each column in a table of observations. Names are case-insensitive.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub struct ColumnNames {
        /// The column of states, where each row is a visit.
        #[option(value_type = Column, default_help = "the only column, or state")]
        pub state: Option<String>,
        /// The column of source states, where each row is a transition.
        #[option(value_type = Column, default_help = "from")]
        pub from: Option<String>,
        /// The column of target states, where each row is a transition.
        #[option(value_type = Column, default_help = "to")]
        pub to: Option<String>,
        /// The columns that identify an episode. No transition or eligibility trace crosses a
        /// change in them.
        pub episode: Vec<String>,
        /// Learn one SR for each combination of values in these columns.
        #[option(r_help = "A grouped data frame's grouping columns are added.")]
        pub by: Vec<String>,
        /// Learn a state-action SR, with the actions in this column.
        ///
        /// An action is taken in the row's state, or in its `from`.
        #[option(value_type = Column)]
        pub action: Option<String>,
        /// Also learn each state's reward from this column, and report values.
        ///
        /// A reward is received in the row's state, or in its `to`.
        #[option(value_type = Column)]
        pub reward: Option<String>,
    }
}

declare_options! {
    /// How a graph is read.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct GraphOptions {
        /// Treat the edges of an edge list, a path, a ring or a tree as directed.
        pub directed: bool,
        /// The column of each edge's source.
        #[option(value_type = Column, default_help = "from")]
        pub from: Option<String>,
        /// The column of each edge's target.
        #[option(value_type = Column, default_help = "to")]
        pub to: Option<String>,
        /// The column or edge attribute of weights, or "none". If there is no default one, any
        /// other numeric column is an error.
        #[option(
            value_type = Column,
            default_help = "weight, probability, count or edge, if there is one",
        )]
        pub weight: Option<String>,
        /// Whether the weights of duplicate edges are summed, or counted once.
        #[option(default_help = "an error, if the choice matters")]
        pub repeats: Option<Repeats>,
        /// All states, in order.
        #[option(
            value_type = StateOrder,
            default_help = "the graph's own",
            python_help = "They label the rows of a NumPy or SciPy matrix.",
            r_help = "They label the rows of a matrix that has no names.",
        )]
        pub states: Vec<Label>,
        /// How the file is decoded.
        #[option(flatten)]
        pub file: ReadOptions,
    }
}

declare_options! {
    /// How a table of observations is read, filtered and sorted.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub struct InputOptions {
        /// Sort each subject's or group's rows by these columns. Without it, rows keep their order
        /// and a decreasing trial counter is an error, which "none" suppresses.
        pub order: Vec<String>,
        /// Keep only the rows that meet every condition, like "type=picture", "key!=space,enter" or
        /// "block>0". Removing the other rows does not break the sequence.
        #[option(value_type = Texts, value_name = "CONDITION")]
        pub filter: Vec<String>,
        /// How the file is decoded.
        #[option(flatten)]
        pub file: ReadOptions,
    }
}

declare_options! {
    /// How a world is read.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct WorldOptions {
        /// In a maze, the probability that a move goes in one of the three other directions.
        #[option(default_help = "0", value_name = "PROBABILITY")]
        pub slip: Option<f64>,
        /// In a maze, the reward for each step.
        #[option(default_help = "0")]
        pub step_reward: Option<f64>,
        /// The states in which episodes start.
        #[option(default_help = "a maze's S, or a table's first state")]
        pub start: Vec<Label>,
        /// The states that end an episode. A table's states without actions always do.
        #[option(default_help = "a maze's digits")]
        pub terminal: Vec<Label>,
        /// How the file is decoded.
        #[option(flatten)]
        pub file: ReadOptions,
    }
}
