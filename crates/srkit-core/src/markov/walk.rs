//! Simulated experience: random walks and shuffled edges.

use serde::{Deserialize, Serialize};

use super::{Chain, Graph};
use crate::memory::check_available_memory;
use crate::message::{format_count, quote_text};
use crate::random::{create_rng, sample_index, sample_uniform};
use crate::{Error, Result, TaskContext};

const STEPS_BETWEEN_REPORTS: usize = 1 << 16;

/// Simulated transitions, as state indices of a graph.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SampledTransitions {
    /// The source state of each transition.
    pub from: Vec<u32>,
    /// The target state of each transition.
    pub to: Vec<u32>,
    /// The index of each transition's episode in a walk, or of its pass through the edges.
    #[serde(rename = "round")]
    pub episode_indices: Vec<u32>,
}

impl SampledTransitions {
    fn with_capacity(step_count: usize) -> Result<Self> {
        check_available_memory(step_count as f64 * 24.0, || format_count(step_count, "step"))?;
        Ok(Self {
            from: Vec::with_capacity(step_count),
            to: Vec::with_capacity(step_count),
            episode_indices: Vec::with_capacity(step_count),
        })
    }

    fn push(&mut self, from: u32, to: u32, round: u32, context: &TaskContext) -> Result<()> {
        self.from.push(from);
        self.to.push(to);
        self.episode_indices.push(round);
        if self.from.len().is_multiple_of(STEPS_BETWEEN_REPORTS) {
            context.add_progress(STEPS_BETWEEN_REPORTS)
        } else {
            Ok(())
        }
    }
}

/// Samples exactly `step_count` transitions, selecting each edge in proportion to its weight.
///
/// A terminal state starts a new episode. Episodes start at `start`, else at a maze's `S`, else at
/// a uniformly sampled non-terminal state.
///
/// # Errors
///
/// Fails if the start state or every state is terminal, if the walk does not fit in memory, or on
/// cancellation.
pub fn sample_random_walk(
    chain: &Chain,
    step_count: usize,
    start: Option<usize>,
    seed: u64,
    context: &TaskContext,
) -> Result<SampledTransitions> {
    let start_states: Vec<usize> = match start.or(chain.graph().start_state) {
        Some(start) if chain.is_terminal(start) => {
            let state = quote_text(&chain.graph().states().labels()[start]);
            return Err(Error::data(format!(
                "a walk cannot start at {state}, which is terminal or has no outgoing edge"
            )));
        }
        Some(start) => vec![start],
        None => (0..chain.state_count()).filter(|&state| !chain.is_terminal(state)).collect(),
    };
    if start_states.is_empty() {
        return Err(create_no_edges_error());
    }
    let edges = chain.weights();
    let cumulative_weights: Option<Vec<f64>> = edges.parts().2.map(|_| {
        let iter_cumulative_weights = |from| {
            edges.row(from).scan(0.0, |sum, (_, weight)| {
                *sum += weight;
                Some(*sum)
            })
        };
        (0..chain.state_count()).flat_map(iter_cumulative_weights).collect()
    });

    let (mut walk, mut rng) = (SampledTransitions::with_capacity(step_count)?, create_rng(seed, 0));
    let (mut current_state, mut episode) =
        (start_states[sample_index(start_states.len(), &mut rng)], 0);
    context.add_total_work(step_count);
    for _ in 0..step_count {
        if chain.is_terminal(current_state) {
            (current_state, episode) =
                (start_states[sample_index(start_states.len(), &mut rng)], episode + 1);
        }
        let targets = edges.targets(current_state);
        let edge_index = match &cumulative_weights {
            None => sample_index(targets.len(), &mut rng),
            Some(cumulative_weights) => {
                let (sums, last_index) =
                    (&cumulative_weights[edges.get_row_range(current_state)], targets.len() - 1);
                let threshold = sample_uniform(&mut rng) * sums[last_index];
                sums[..last_index].partition_point(|&sum| sum <= threshold)
            }
        };
        walk.push(current_state as u32, targets[edge_index], episode, context)?;
        current_state = targets[edge_index] as usize;
    }
    Ok(walk)
}

/// Samples `step_count` transitions by passes through the edges, each pass in a new random order.
///
/// A pass contains every edge once, whatever its weight. An undirected edge has a random direction.
///
/// # Errors
///
/// Fails if the graph has no edges, if the result does not fit in memory, or on cancellation.
pub fn sample_shuffled_edges(
    graph: &Graph,
    step_count: usize,
    seed: u64,
    context: &TaskContext,
) -> Result<SampledTransitions> {
    let (mut edges, is_directed): (Vec<_>, _) =
        (graph.distinct_edges().collect(), graph.is_directed());
    if edges.is_empty() {
        return Err(create_no_edges_error());
    }
    let (mut transitions, mut rng) =
        (SampledTransitions::with_capacity(step_count)?, create_rng(seed, 0));
    context.add_total_work(step_count);
    for step in 0..step_count {
        let (pass, index) = (step / edges.len(), step % edges.len());
        let sampled_index = index + sample_index(edges.len() - index, &mut rng);
        edges.swap(index, sampled_index);
        let (first_state, second_state) = edges[index];
        let (from, to) = if is_directed || sample_index(2, &mut rng) == 0 {
            (first_state, second_state)
        } else {
            (second_state, first_state)
        };
        transitions.push(from, to, pass as u32, context)?;
    }
    Ok(transitions)
}

fn create_no_edges_error() -> Error {
    Error::data("the graph has no edge to walk along")
}
