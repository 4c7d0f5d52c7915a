//! Tests of the solvers against Gauss–Jordan elimination, at each SIMD level and thread count.

mod reference;

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use reference::{Rows, compute_relative_error, create_seeded_config, run_at_each_simd_level};
use srkit_core::exact::Solver;
use srkit_core::markov::{Chain, Graph, Sparse, States};
use srkit_core::td::Count;

type Edges = Vec<(u32, u32, f64)>;

fn create_chain(state_count: usize, edges: &Edges, terminal_mask: &[bool]) -> Arc<Chain> {
    let graph = Graph::new(
        States::numbered(0, state_count),
        Sparse::from_edges(state_count, edges.clone()).unwrap(),
    )
    .unwrap();
    Arc::new(Chain::new(Arc::new(graph), terminal_mask).unwrap())
}

/// Removes duplicate `edges`, and makes the rest symmetric or unweighted as requested.
fn conform_edges(mut edges: Edges, is_undirected: bool, is_weighted: bool) -> Edges {
    edges.sort_by_key(|&(from, to, _)| (from.min(to), from.max(to)));
    edges.dedup_by_key(|&mut (from, to, _)| (from.min(to), from.max(to)));
    if !is_weighted {
        for (_, _, weight) in &mut edges {
            *weight = 1.0;
        }
    }
    if is_undirected {
        let reversed_edges: Edges =
            edges.iter().map(|&(from, to, weight)| (to, from, weight)).collect();
        edges.extend(reversed_edges.into_iter().filter(|(from, to, _)| from != to));
    }
    edges
}

/// Generates graphs from forests with dead ends, whose factors are sparse, to graphs that are
/// inverted as dense matrices.
fn arbitrary_graph() -> impl Strategy<Value = (Edges, Vec<bool>)> {
    (prop_oneof![4 => 1..30usize, 1 => 30..150usize], 1..12usize, any::<[bool; 2]>()).prop_flat_map(
        |(state_count, degree, [is_undirected, is_weighted])| {
            let edge = (0..state_count as u32, 0..state_count as u32, 0.01..10.0);
            (
                vec(edge, 0..=state_count * degree)
                    .prop_map(move |edges| conform_edges(edges, is_undirected, is_weighted)),
                vec(proptest::bool::weighted(0.05), state_count),
            )
        },
    )
}

fn build_transition_matrix(edges: &Edges, terminal_mask: &[bool]) -> Rows {
    let mut matrix = vec![vec![0.0; terminal_mask.len()]; terminal_mask.len()];
    for &(from, to, weight) in edges.iter().filter(|edge| !terminal_mask[edge.0 as usize]) {
        matrix[from as usize][to as usize] = weight;
    }
    for row in &mut matrix {
        let sum = row.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        for value in row.iter_mut() {
            *value /= sum;
        }
    }
    matrix
}

proptest! {
    #![proptest_config(create_seeded_config())]

    #[test]
    fn matrix_row_column_and_values_match_elimination(
        (edges, terminal) in arbitrary_graph(),
        gamma in prop_oneof![Just(0.0), Just(0.999), 0.0..0.999],
        count in prop_oneof![Just(Count::Current), Just(Count::Next)],
    ) {
        let state_count = terminal.len();
        let transitions = build_transition_matrix(&edges, &terminal);
        let matrix = reference::solve_closed_form(&transitions, gamma, count);
        let rewards: Vec<f64> = (0..state_count).map(|state| (state as f64).cos()).collect();
        let compute_value = |row: &Vec<f64>| {
            row.iter().zip(&rewards).map(|(visits, reward)| visits * reward).sum()
        };
        let expected = [
            matrix.concat(),
            matrix[state_count / 2].clone(),
            matrix.iter().map(|row| row[state_count / 3]).collect(),
            matrix.iter().map(compute_value).collect(),
        ];
        let actual = run_at_each_simd_level(|context| {
            let solver = Solver::new(create_chain(state_count, &edges, &terminal), gamma, count)?;
            let row = solver.solve_row(state_count / 2, context)?;
            let column = solver.solve_column(state_count / 3, context)?;
            let matrix = solver.solve_matrix(context)?.to_vec();
            Ok([matrix, row, column, solver.solve_values(&rewards, context)?].concat())
        });
        for actual in actual {
            prop_assert!(compute_relative_error(&actual, &expected.concat()) < 1e-11);
        }
    }
}

/// Returns Σ (γP)ᵏ·`initial_term`, with Pᵀ if `is_transposed`, summed until γᵏ is below 1e-16.
fn sum_power_series(
    edges: &Edges,
    terminal_mask: &[bool],
    gamma: f64,
    initial_term: Vec<f64>,
    is_transposed: bool,
) -> Vec<f64> {
    let mut out_weights = vec![0.0; initial_term.len()];
    for &(from, _, weight) in edges.iter() {
        out_weights[from as usize] += weight;
    }
    let (mut sum, mut term) = (initial_term.clone(), initial_term);
    for _ in 0..(1e-16f64.ln() / gamma.ln()) as usize {
        let mut next_term = vec![0.0; term.len()];
        for &(from, to, weight) in edges.iter().filter(|edge| !terminal_mask[edge.0 as usize]) {
            let (destination, source) = if is_transposed { (to, from) } else { (from, to) };
            next_term[destination as usize] +=
                gamma * weight / out_weights[from as usize] * term[source as usize];
        }
        for (sum, term) in sum.iter_mut().zip(&next_term) {
            *sum += term;
        }
        term = next_term;
    }
    sum
}

/// A graph of this size is solved iteratively, in several chunks.
#[test]
fn iterative_solves_match_the_power_series() {
    let (state_count, gamma) = (40_001, 0.8);
    let terminal_mask: Vec<bool> = (0..state_count).map(|state| state % 997 == 5).collect();
    let rewards: Vec<f64> = (0..state_count).map(|state| (state as f64).cos()).collect();
    let start_distribution: Vec<f64> =
        (0..state_count).map(|state| f64::from(state == 77)).collect();
    for (is_undirected, is_weighted) in [(false, false), (false, true), (true, false), (true, true)]
    {
        let create_edge = |index: u64| {
            let to = index * index * 31 % state_count as u64;
            ((index / 3) as u32, to as u32, 1.0 + (index % 7) as f64)
        };
        let indices = (0..3 * state_count as u64).filter(|index| index % 11 > 2);
        let edges = conform_edges(indices.map(create_edge).collect(), is_undirected, is_weighted);
        let sum_series = |initial_term: &[f64], is_transposed| {
            sum_power_series(&edges, &terminal_mask, gamma, initial_term.to_vec(), is_transposed)
        };
        let expected =
            [sum_series(&rewards, false), sum_series(&start_distribution, true)].concat();
        let chain = create_chain(state_count, &edges, &terminal_mask);
        let actual = run_at_each_simd_level(|context| {
            let solver = Solver::new(chain.clone(), gamma, Count::Current)?;
            Ok([solver.solve_values(&rewards, context)?, solver.solve_row(77, context)?].concat())
        });
        assert!(
            actual.iter().all(|actual| compute_relative_error(actual, &expected) < 1e-10),
            "is_undirected: {is_undirected}, is_weighted: {is_weighted}"
        );
    }
}
