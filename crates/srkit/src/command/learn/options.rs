//! The options of `learn`.

use std::path::PathBuf;

use srkit_core::declare_options;
use srkit_core::options::LearningRate;
use srkit_core::table::Label;
use srkit_core::td::{Count, Setting, Start, Trace};

use crate::input::{ColumnNames, GraphOptions, GraphSource, InputOptions};
use crate::successor::Sweep;

declare_options! {
    /// The options of [`learn`](crate::learn) and of a [`Learner`](crate::Learner).
    ///
    /// An option that is empty or `None` takes its value from a saved SR given as `init`, if there
    /// is one, and otherwise its default.
    #[derive(Default)]
    pub struct LearnOptions {
        /// The learning rate.
        #[option(default_help = Setting::default().alpha, range = LearningRate)]
        pub alpha: Vec<f64>,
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
        /// The decay rate of eligibility traces.
        #[option(default_help = Setting::default().lambda, range = 0.0..=1.0)]
        pub lambda: Vec<f64>,
        /// The kind of eligibility trace.
        #[option(default_help = Trace::default())]
        pub trace: Option<Trace>,
        /// The initial matrix: "identity", "zero", "uniform", a number, or a saved .npz to resume
        /// with its settings.
        #[option(default_help = "identity, or zero when counting from the next state")]
        pub init: Option<Init>,
        /// Also learn each transition in reverse. Requires a `lambda` of 0.
        pub bidirectional: bool,
        /// The learning rate of rewards.
        #[option(default_help = "alpha", range = LearningRate)]
        pub reward_alpha: Option<f64>,
        /// The role of each column.
        #[option(flatten, heading = "Table")]
        pub table: ColumnNames,
        /// How the table is read, filtered and sorted.
        #[option(flatten)]
        pub input: InputOptions,
        /// The states that end an episode. Their rows are fixed.
        #[option(heading = "States")]
        pub terminal: Vec<Label>,
        /// All states, in order.
        #[option(
            value_type = StateOrder,
            default_help = "a categorical column's levels, or else the observed states",
        )]
        pub states: Vec<Label>,
        /// The graph or maze that the states belong to. It supplies the states, and figures are
        /// drawn on it.
        pub graph: Option<GraphSource>,
        /// Treat the edges of `graph` as directed.
        #[option(requires = "graph")]
        pub directed: bool,
        /// Show only these states' rows in tables and figures.
        #[option(value_type = LabelSubset, heading = "Output")]
        pub rows: Vec<Label>,
        /// Learn only these states' columns, which saves the time and memory of the others.
        #[option(value_type = LabelSubset)]
        pub columns: Vec<Label>,
    }
}

impl LearnOptions {
    pub(super) fn to_graph_options(&self) -> GraphOptions {
        let file = self.input.file.for_secondary_input();
        GraphOptions {
            directed: self.directed,
            states: self.states.clone(),
            file,
            ..GraphOptions::default()
        }
    }
}

/// The initial matrix.
#[derive(Clone, Debug)]
pub enum Init {
    /// One of the standard initial matrices.
    Start(Start),
    /// A row-major matrix of counts, in the order of the states.
    Matrix(Vec<f64>),
    /// An earlier result to resume. New states and groups get the default initial values.
    Saved(Sweep),
    /// A file that holds an earlier result.
    File(PathBuf),
}

impl From<&str> for Init {
    /// Parses `identity`, `zero`, `uniform` or a number. Any other text is a path.
    fn from(text: &str) -> Self {
        Start::named(text).map_or_else(|| Self::File(text.into()), Self::Start)
    }
}
