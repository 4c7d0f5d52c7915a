//! Communities of states and the bottleneck edges between them, by recursive normalised cuts (Shi
//! and Malik 2000).

use std::sync::Arc;

use super::SuccessorRef;
use super::spectrum::compute_chain_eigenpairs;
use crate::markov::{Chain, Graph, Sparse, States};
use crate::message::{format_count, format_integer};
use crate::{Error, Result, TaskContext};

/// The maximum number of cuts if the number of groups is not specified.
const MAX_DEFAULT_CUTS: usize = 15;

/// An edge between two groups.
#[derive(Clone, Copy, Debug)]
pub struct CutEdge {
    /// The two endpoints.
    pub states: [usize; 2],
    /// The 1-based index of the cut that removed the edge.
    pub cut_index: usize,
    /// The cost of that cut: cut(A, B)/vol(A) + cut(A, B)/vol(B).
    pub normalized_cut: f64,
}

/// A partition of the states into groups.
#[derive(Clone, Debug)]
pub struct Partition {
    /// Each state's group. Groups are numbered from 0, in the order of their first states.
    pub groups: Vec<u32>,
    /// The edges that were cut, in the order of the cuts.
    pub cut_edges: Vec<CutEdge>,
}

/// A bipartition of a set of states, and its normalised cut.
struct Cut {
    cost: f64,
    sides: [Vec<usize>; 2],
}

/// A bipartition into a prefix of an ordering of the states, and the remainder.
#[derive(Default)]
struct SweepCut {
    cost: f64,
    order: Vec<usize>,
    prefix_length: usize,
}

impl Partition {
    /// Repeatedly makes the lowest-cost cut in any group until there are `group_count` groups. The
    /// initial groups are the connected components.
    ///
    /// By default, `group_count` is the number of eigenvalues before the largest relative gap in 1
    /// − λ. A learned SR is cut as the graph with weights M + Mᵀ. The cut edges are those of
    /// `graph`, or without one the heaviest edge across each cut.
    ///
    /// # Errors
    ///
    /// Returns an error if `group_count` is below the number of components or above the number of
    /// states, or if the eigenvectors do not converge.
    pub fn new(
        successor: SuccessorRef,
        graph: Option<&Graph>,
        group_count: Option<usize>,
        context: &TaskContext,
    ) -> Result<Self> {
        let affinities = compute_affinities(successor)?;
        let (state_count, mut parts) = (affinities.size(), affinities.find_connected_components());
        let group_count = match group_count {
            Some(group_count) => group_count,
            None => estimate_group_count(&affinities, &parts, context)?,
        };
        if !(parts.len()..=state_count).contains(&group_count) {
            let range = format!(
                "from {} to {}, not {group_count}",
                format_integer(parts.len()),
                format_integer(state_count)
            );
            let hint = format!(
                "there are {} in {}",
                format_count(state_count, "state"),
                format_count(parts.len(), "connected component")
            );
            return Err(Error::usage(format!("`--groups` must be {range}")).with_hint(hint));
        }
        let (mut cuts, mut cut_edges) = (Vec::new(), Vec::new());
        for cut_number in 1..=group_count - parts.len() {
            for cut in
                context.map(&parts[cuts.len()..], |part| find_best_cut(&affinities, part, context))
            {
                cuts.push(cut?);
            }
            let best_index = (0..cuts.len())
                .min_by(|&left, &right| cuts[left].cost.total_cmp(&cuts[right].cost))
                .unwrap_or(0);
            let Cut { cost, sides } = cuts.remove(best_index);
            let create_edge =
                |states| CutEdge { states, cut_index: cut_number, normalized_cut: cost };
            cut_edges
                .extend(find_cut_edges(&affinities, graph, &sides).into_iter().map(create_edge));
            parts.remove(best_index);
            parts.extend(sides);
        }
        parts.sort();
        let mut groups = vec![0; state_count];
        for (group, part) in (0..).zip(parts) {
            for state in part.into_iter() {
                groups[state] = group;
            }
        }
        Ok(Self { groups, cut_edges })
    }
}

/// Returns symmetric edge weights: those of an undirected graph, P + Pᵀ, or the off-diagonal part
/// of M + Mᵀ.
fn compute_affinities(successor: SuccessorRef) -> Result<Sparse> {
    let state_count = successor.state_count();
    match successor {
        SuccessorRef::Solved(solver) if solver.chain().transposed_weights().is_none() => {
            Ok(solver.chain().weights().clone())
        }
        SuccessorRef::Solved(solver) => {
            let edges = (0..state_count).flat_map(|from| {
                solver
                    .chain()
                    .row(from)
                    .map(move |(to, probability)| (from as u32, to as u32, probability))
            });
            Sparse::from_edges(
                state_count,
                edges
                    .flat_map(|(from, to, probability)| {
                        [(from, to, probability), (to, from, probability)]
                    })
                    .collect(),
            )
        }
        SuccessorRef::Learned(matrix, ..) => {
            Sparse::check_available_memory(state_count as f64, 4.0 * matrix.len() as f64)?;
            let get_affinity = |from: usize, to: usize| {
                f64::from(from != to)
                    * (matrix[from * state_count + to] + matrix[to * state_count + from])
            };
            let weights = (0..matrix.len())
                .map(|index| get_affinity(index / state_count, index % state_count))
                .map(|affinity| if affinity > 1e-12 { affinity } else { 0.0 });
            Sparse::from_dense(state_count, &weights.collect::<Vec<_>>())
        }
    }
}

fn create_random_walk(affinities: Sparse) -> Result<Chain> {
    let state_count = affinities.size();
    Chain::new(
        Arc::new(Graph::new(States::numbered(0, state_count), affinities)?),
        &vec![false; state_count],
    )
}

fn estimate_group_count(
    affinities: &Sparse,
    components: &[Vec<usize>],
    context: &TaskContext,
) -> Result<usize> {
    let mut gaps = Vec::new();
    for component in components.iter().filter(|component| component.len() > 1) {
        let eigenpairs = compute_chain_eigenpairs(
            &create_random_walk(affinities.induce_subgraph(component)?)?,
            component.len().min(MAX_DEFAULT_CUTS + 2),
            context,
        )?;
        gaps.extend(
            eigenpairs[1..].iter().map(|eigenpair| (1.0 - eigenpair.eigenvalue[0]).max(1e-15)),
        );
    }
    gaps.sort_by(f64::total_cmp);
    // A disconnected graph is cut further only if two consecutive gaps have a ratio above 2.
    let (mut best_cut_count, mut best_ratio) =
        if components.len() > 1 { (0, 2.0) } else { (gaps.len().min(1), 0.0) };
    for (cut_count, pair) in (1..=MAX_DEFAULT_CUTS).zip(gaps.windows(2)) {
        let ratio = pair[1] / pair[0];
        if ratio > best_ratio * (1.0 + 1e-6) {
            (best_cut_count, best_ratio) = (cut_count, ratio);
        }
    }
    Ok(components.len() + best_cut_count)
}

fn find_best_cut(affinities: &Sparse, states: &[usize], context: &TaskContext) -> Result<Cut> {
    context.check_cancelled()?;
    let subgraph = affinities.induce_subgraph(states)?;
    let (components, state_count) = (subgraph.find_connected_components(), states.len());
    let SweepCut { cost, order, prefix_length } = if state_count == 1 {
        SweepCut { cost: f64::INFINITY, order: vec![0], prefix_length: 0 }
    } else if components.len() > 1 {
        SweepCut { cost: 0.0, order: components.concat(), prefix_length: components[0].len() }
    } else {
        let chain = create_random_walk(subgraph)?;
        let mut eigenpairs = compute_chain_eigenpairs(&chain, state_count.min(3), context)?;
        for eigenpair in &mut eigenpairs {
            super::spectrum::normalize_eigenvector(eigenpair);
        }
        // If the second eigenvalue is repeated, either eigenvector may give the better cut.
        eigenpairs[1..]
            .iter()
            .filter(|eigenpair| eigenpair.eigenvalue == eigenpairs[1].eigenvalue)
            .map(|eigenpair| find_sweep_cut(chain.weights(), &eigenpair.real))
            .min_by(|left, right| left.cost.total_cmp(&right.cost))
            .unwrap_or_default()
    };
    let sides = <[_; 2]>::from(order.split_at(prefix_length)).map(|side| {
        let mut side: Vec<usize> = side.iter().map(|&local_index| states[local_index]).collect();
        side.sort_unstable();
        side
    });
    Ok(Cut { cost, sides })
}

/// Returns the minimum normalised cut over all thresholds of `eigenvector`.
fn find_sweep_cut(affinities: &Sparse, eigenvector: &[f64]) -> SweepCut {
    let mut order: Vec<usize> = (0..eigenvector.len()).collect();
    order.sort_by(|&left, &right| eigenvector[left].total_cmp(&eigenvector[right]));
    let total_volume: f64 =
        order.iter().flat_map(|&state| affinities.row(state)).map(|(_, weight)| weight).sum();
    let mut is_below = vec![false; order.len()];
    let (mut cut_weight, mut volume) = (0.0, 0.0);
    let (mut best_cost, mut best_length) = (f64::INFINITY, 1);
    for (prefix_length, &state) in (1..order.len()).zip(&order) {
        for (neighbor, weight) in affinities.row(state) {
            volume += weight;
            cut_weight +=
                if is_below[neighbor] { -weight } else { f64::from(neighbor != state) * weight };
        }
        is_below[state] = true;
        let cost = f64::max(cut_weight, 0.0) * (1.0 / volume + 1.0 / (total_volume - volume));
        if cost < best_cost && volume < total_volume {
            (best_cost, best_length) = (cost, prefix_length);
        }
    }
    SweepCut { cost: best_cost, order, prefix_length: best_length }
}

/// Returns the edges between the two `sides`, each with its smaller state index first.
fn find_cut_edges(
    affinities: &Sparse,
    graph: Option<&Graph>,
    sides: &[Vec<usize>; 2],
) -> Vec<[usize; 2]> {
    let list_crossing_edges = |edges: &Sparse, source_side: usize| -> Vec<([usize; 2], f64)> {
        let edges = sides[source_side]
            .iter()
            .flat_map(|&from| edges.row(from).map(move |(to, weight)| (from, to, weight)));
        let crossing_edges =
            edges.filter(|(_, to, _)| sides[1 - source_side].binary_search(to).is_ok());
        crossing_edges.map(|(from, to, weight)| ([from.min(to), from.max(to)], weight)).collect()
    };
    let cut_edges = match graph {
        Some(graph) => {
            [list_crossing_edges(graph.edges(), 0), list_crossing_edges(graph.edges(), 1)].concat()
        }
        None => {
            let heaviest_edge = list_crossing_edges(affinities, 0)
                .into_iter()
                .max_by(|(_, left), (_, right)| left.total_cmp(right));
            Vec::from_iter(heaviest_edge)
        }
    };
    let mut pairs: Vec<[usize; 2]> = cut_edges.into_iter().map(|(pair, _)| pair).collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}
