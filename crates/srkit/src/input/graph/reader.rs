//! The arguments, results and errors that all readers of graphs share.

use std::path::PathBuf;

use srkit_core::markov::{Graph, Sparse, States};
use srkit_core::table::Label;
use srkit_core::{Error, Result, Runner};

use crate::GraphOptions;

impl GraphOptions {
    pub(super) fn has_edge_list_options(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.weight.is_some() || self.repeats.is_some()
    }
}

pub(super) fn create_edge_list_error() -> Error {
    Error::usage("`--from`, `--to`, `--weight` and `--repeats` apply only to an edge list")
}

/// The purpose for which a graph is read.
#[derive(Clone, Copy)]
pub(crate) enum GraphReadMode<'a> {
    /// Its transition probabilities.
    Transitions,
    /// Its states and layout, for which ambiguous weights do not matter.
    Layout,
    /// Its transition probabilities for each subject, if an edge list has these columns.
    SubjectTransitions(&'a [String]),
}

/// One graph without labels, or each subject's labels and graph. All have the same states.
pub(crate) struct Graphs {
    pub graphs: Vec<(Vec<Label>, Graph)>,
    /// A description of the source, and of how it was interpreted.
    pub source: String,
    pub file: Option<PathBuf>,
}

impl Graphs {
    pub(super) fn from_single(graph: Graph, source: impl Into<String>) -> Self {
        Self { graphs: vec![(Vec::new(), graph)], source: source.into(), file: None }
    }
}

/// The arguments of the functions that read a graph.
pub(super) struct GraphReader<'a> {
    pub(super) options: &'a GraphOptions,
    pub(super) graph_use: GraphReadMode<'a>,
    pub(super) runner: &'a Runner<'a>,
}

pub(super) fn has_weights(graph: &Graph) -> bool {
    graph.edges().parts().2.is_some_and(|weights| weights.iter().any(|&weight| weight != 1.0))
}

pub(super) fn create_direction_error() -> Error {
    Error::usage("`--directed` contradicts the graph, which itself says whether it is")
}

pub(super) fn build_weighted_graph(weights: Sparse, options: &GraphOptions) -> Result<Graph> {
    if options.has_edge_list_options() {
        return Err(create_edge_list_error());
    }
    let states = if options.states.is_empty() {
        States::numbered(0, weights.size())
    } else {
        States::new(options.states.clone())?
    };
    Ok(Graph::new(states, weights)?.directed(options.directed))
}
