//! The predecessor representation: the SR of the time-reversed chain, d\[j\]·M\[j, s\]/d\[s\],
//! where d is the stationary distribution.

use std::sync::Arc;

use faer::MatMut;

use super::krylov::{LinearOperator, create_not_converged_error};
use super::reversible::find_reversible_components;
use super::spectrum::{apply_shifted_matrix, normalize_eigenvector};
use crate::exact::{Orientation, SparseLu};
use crate::markov::{Chain, Sparse, States};
use crate::memory::Buffer;
use crate::message::quote_text;
use crate::{Error, Result, TaskContext};

fn transient_state_error(states: &States, state: usize) -> Error {
    let label = quote_text(&states.labels()[state]);
    Error::data(format!("the state {label} is transient"))
        .with_hint("predecessors need a chain that never terminates, and whose states all recur")
}

/// Returns the time reversal of `chain`.
///
/// # Errors
///
/// Returns an error if a state is transient or a transition terminates the episode, or if the
/// factorisation fails.
pub fn reverse_chain(chain: &Arc<Chain>) -> Result<Arc<Chain>> {
    let (state_count, graph) = (chain.state_count(), chain.graph());
    let (forward_weights, mut is_anchor) = (chain.weights(), vec![false; state_count]);
    if let Some((terminal_state, _)) =
        (0..state_count).flat_map(|from| chain.row(from)).find(|(to, _)| chain.is_terminal(*to))
    {
        return Err(transient_state_error(graph.states(), terminal_state));
    }
    if let Some(state) = (0..state_count).find(|&state| chain.can_terminate_from(state)) {
        return Err(transient_state_error(graph.states(), state));
    }
    if find_reversible_components(chain).is_some() {
        return Ok(chain.clone());
    }
    let symmetric_edges = (0..state_count)
        .flat_map(|from| chain.row(from).flat_map(move |(to, _)| [(from, to), (to, from)]));
    let undirected_graph = Sparse::from_edges(
        state_count,
        symmetric_edges.map(|(from, to)| (from as u32, to as u32, 1.0)).collect(),
    )?;
    // The anchor of each weakly connected component is its first state.
    for component in undirected_graph.find_connected_components() {
        is_anchor[component[0]] = true;
    }
    let unreachable_state =
        forward_weights.transposed().find_trapped_state(|state| is_anchor[state]);
    let find_anchor = |state: usize| {
        undirected_graph
            .find_connected_components()
            .into_iter()
            .find(|component| component.contains(&state))
            .map_or(0, |component| component[0])
    };
    if let Some(state) = forward_weights
        .find_trapped_state(|state| is_anchor[state])
        .map(find_anchor)
        .or(unreachable_state)
    {
        return Err(transient_state_error(graph.states(), state));
    }
    // The stationary probabilities are proportional to the expected visits between two returns to
    // the anchor.
    let mut visits = chain.propagate_distribution(
        &is_anchor.iter().map(|&is_anchor| f64::from(is_anchor)).collect::<Vec<_>>(),
    );
    SparseLu::from_chain(&Chain::new(graph.clone(), &is_anchor)?, 1.0)?
        .solve_in_place(Orientation::Transposed, &mut visits);
    let mut edges = Vec::new();
    for (from, (to, probability)) in
        (0..state_count).flat_map(|from| chain.row(from).map(move |edge| (from, edge)))
    {
        let reverse_probability = visits[from] * probability / visits[to];
        if !(reverse_probability > 0.0 && reverse_probability < 1.001) {
            return Err(transient_state_error(graph.states(), to));
        }
        edges.push((to as u32, from as u32, reverse_probability));
    }
    let reversed_graph = graph.with_edges(Sparse::from_edges(state_count, edges)?);
    Chain::new(Arc::new(reversed_graph), &vec![false; state_count]).map(Arc::new)
}

/// Returns the predecessor representation of the learned SR `matrix`, using its leading left
/// eigenvector as d.
///
/// # Errors
///
/// Returns an error if the eigenvector does not converge or shows a transient state, or if memory
/// is insufficient.
pub fn compute_predecessor_matrix(
    matrix: &[f64],
    states: &States,
    context: &TaskContext,
) -> Result<Buffer> {
    let state_count = states.len();
    let apply_operator = |block: MatMut<f64>| {
        apply_shifted_matrix(matrix, Orientation::Transposed, 1.0, 1.0, block, context)
    };
    let operator = LinearOperator {
        size: state_count,
        is_symmetric: false,
        apply: &apply_operator,
        sort_key: |value| -value.re,
    };
    let mut eigenpair = operator
        .compute_leading_eigenpairs(1, 10_000, context)?
        .ok_or_else(create_not_converged_error)?
        .remove(0);
    normalize_eigenvector(&mut eigenpair);
    if let Some(state) =
        eigenpair.real.iter().position(|&probability| probability.is_nan() || probability < 1e-10)
    {
        return Err(transient_state_error(states, state));
    }
    let mut reversed_matrix =
        Buffer::zeros(&[state_count, state_count], || "the predecessors".into())?;
    for (state, row) in reversed_matrix.chunks_mut(state_count).enumerate() {
        for (predecessor, value) in row.iter_mut().enumerate() {
            *value = eigenpair.real[predecessor] * matrix[predecessor * state_count + state]
                / eigenpair.real[state];
        }
    }
    Ok(reversed_matrix)
}
