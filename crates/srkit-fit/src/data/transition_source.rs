//! The graph or the pre-training sequences from which `sr(a, b)` is computed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::markov::{Chain, Graph, Sparse, States};
use srkit_core::message::quote_text;
use srkit_core::table::{Label, MISSING};
use srkit_core::{Error, Result};

use super::columns::format_subject_name;

/// A directed edge: the source's index, the target's index and the weight.
type Edge = (u32, u32, f64);

/// The transitions from which `sr(a, b)` is computed. Edges and visits hold indices into `states`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TransitionSource {
    /// A graph whose SR is solved exactly.
    Graph {
        /// The labels of the states.
        states: Arc<[Label]>,
        /// The directed edges, with their weights.
        edges: Vec<Edge>,
    },
    /// One graph for each subject, over the same states.
    SubjectGraphs {
        /// The labels of the states.
        states: Arc<[Label]>,
        /// Each subject's labels and directed edges.
        graphs: Vec<(Vec<Label>, Vec<Edge>)>,
    },
    /// Sequences from which an SR is learned.
    Experience {
        /// The labels of the states.
        states: Arc<[Label]>,
        /// Each subject's labels and visits, or one sequence without labels for all subjects.
        /// [`MISSING`] separates episodes.
        sequences: Vec<(Vec<Label>, Vec<u32>)>,
    },
}

/// A [`TransitionSource`] that has been validated, with its entries in the order of the model's
/// subjects.
#[derive(Debug)]
pub(crate) enum ResolvedTransitionSource {
    SharedGraph(Arc<Chain>),
    SubjectGraphs(Vec<Arc<Chain>>),
    SharedSequence(Vec<u32>),
    SubjectSequences(Vec<Vec<u32>>),
}

impl TransitionSource {
    /// Creates a source in which all subjects have the same `graph`.
    pub fn from_graph(graph: &Graph) -> Self {
        Self::Graph { states: graph.states().labels().clone(), edges: list_edges(graph) }
    }

    /// Creates a source from one graph for each subject, paired with that subject's labels in the
    /// `subject` columns.
    ///
    /// Every graph must have the same states, in the same order.
    pub fn from_subject_graphs(graphs: &[(Vec<Label>, Graph)]) -> Self {
        let states =
            graphs.first().map(|(_, graph)| graph.states().labels().clone()).unwrap_or_default();
        debug_assert!(graphs.iter().all(|(_, graph)| *graph.states().labels() == states));
        let graphs =
            graphs.iter().map(|(labels, graph)| (labels.clone(), list_edges(graph))).collect();
        Self::SubjectGraphs { states, graphs }
    }

    /// Whether the SR is solved on a graph, as opposed to learned from sequences.
    pub(crate) fn is_solved(&self) -> bool {
        !matches!(self, Self::Experience { .. })
    }

    /// Indexes the state labels. Fails if one is repeated.
    pub(crate) fn build_states(&self) -> Result<States> {
        let (Self::Graph { states, .. }
        | Self::SubjectGraphs { states, .. }
        | Self::Experience { states, .. }) = self;
        States::new(states.clone())
    }

    /// Validates the source, and selects the entry of each subject in `subject_labels`.
    pub(crate) fn resolve_subjects(
        &self,
        subject_labels: &[Vec<Label>],
    ) -> Result<ResolvedTransitionSource> {
        let states = self.build_states()?;
        match self {
            Self::Graph { edges, .. } => {
                build_chain(&states, edges).map(ResolvedTransitionSource::SharedGraph)
            }
            Self::SubjectGraphs { graphs, .. } => {
                let graphs =
                    match_subjects(graphs, subject_labels, "`--graph`", |edges| !edges.is_empty())?;
                let chains = graphs.into_iter().map(|edges| build_chain(&states, edges));
                chains.collect::<Result<_>>().map(ResolvedTransitionSource::SubjectGraphs)
            }
            Self::Experience { sequences, .. } => {
                if let [(labels, visits)] = &sequences[..]
                    && labels.is_empty()
                {
                    return Ok(ResolvedTransitionSource::SharedSequence(visits.clone()));
                }
                let has_visits = |visits: &Vec<u32>| visits.iter().any(|&visit| visit != MISSING);
                let sequences =
                    match_subjects(sequences, subject_labels, "`--experience`", has_visits)?;
                Ok(ResolvedTransitionSource::SubjectSequences(
                    sequences.into_iter().cloned().collect(),
                ))
            }
        }
    }
}

fn list_edges(graph: &Graph) -> Vec<Edge> {
    let mut edges = Vec::new();
    for from_state in 0..graph.states().len() {
        edges.extend(
            graph
                .edges()
                .row(from_state)
                .map(|(to_state, weight)| (from_state as u32, to_state as u32, weight)),
        );
    }
    edges
}

fn build_chain(states: &States, edges: &[Edge]) -> Result<Arc<Chain>> {
    if edges
        .iter()
        .any(|&(from_state, to_state, _)| from_state.max(to_state) as usize >= states.len())
    {
        return Err(Error::data("an edge of the graph joins states that it does not have"));
    }
    let graph = Graph::new(states.clone(), Sparse::from_edges(states.len(), edges.to_vec())?)?;
    Ok(Arc::new(Chain::new(Arc::new(graph), &vec![false; states.len()])?))
}

/// Returns the entry of each subject in `subject_labels`, or an error that names `option` and a
/// subject who has no rows.
fn match_subjects<'a, T>(
    entries: &'a [(Vec<Label>, T)],
    subject_labels: &[Vec<Label>],
    option: &str,
    has_rows: impl Fn(&T) -> bool,
) -> Result<Vec<&'a T>> {
    let names: Vec<Label> =
        entries.iter().map(|(labels, _)| format_subject_name(labels).into()).collect();
    let names = States::new(names)?;
    let find_entry = |labels: &Vec<Label>| {
        let name = format_subject_name(labels);
        match names.find(&name.as_str().into()) {
            Some(index) if has_rows(&entries[index].1) => Ok(&entries[index].1),
            _ => Err(Error::data(format!(
                "{option} has no rows for the subject {}",
                quote_text(name)
            ))),
        }
    };
    subject_labels.iter().map(find_entry).collect()
}
