//! Tests of the analyses against closed forms.

mod reference;

use std::f64::consts::TAU;
use std::sync::Arc;

use reference::{Rows, compute_relative_error, solve_closed_form};
use srkit_core::TaskContext;
use srkit_core::analysis::{
    DefaultRepresentation, Metric, Partition, Similarity, SuccessorRef, compute_spectrum,
    reverse_chain,
};
use srkit_core::exact::Solver;
use srkit_core::markov::{Chain, Graph, Sparse, States};
use srkit_core::memory::Buffer;
use srkit_core::td::Count;

fn create_context() -> TaskContext {
    TaskContext::single_threaded(Default::default())
}

fn create_chain(weights: &Rows) -> Arc<Chain> {
    let state_count = weights.len();
    let edges = Sparse::from_dense(state_count, &weights.concat()).unwrap();
    let graph = Graph::new(States::numbered(0, state_count), edges).unwrap();
    Arc::new(Chain::new(Arc::new(graph), &vec![false; state_count]).unwrap())
}

fn create_solver(weights: &Rows) -> Solver {
    Solver::new(create_chain(weights), 0.9, Count::Current).unwrap()
}

/// Returns the transition matrix of a ring that steps forward with `forward_probability`, and
/// otherwise backward.
fn create_ring(state_count: usize, forward_probability: f64) -> Rows {
    let mut transitions = vec![vec![0.0; state_count]; state_count];
    for state in 0..state_count {
        let next_state = (state + 1) % state_count;
        transitions[state][next_state] = forward_probability;
        transitions[next_state][state] = 1.0 - forward_probability;
    }
    transitions
}

/// Checks the five leading eigenvalues of a ring, p·e^(iθ) + (1 − p)·e^(−iθ) at θ = 2πk/n for
/// k = 0, ±1, ±2.
fn assert_ring_eigenvalues(successor: SuccessorRef, forward_probability: f64) {
    let eigenpairs = compute_spectrum(successor, 5, &create_context()).unwrap();
    assert_eq!(eigenpairs.len(), 5);
    for (eigenpair, frequency) in eigenpairs.iter().zip([0.0, 1.0, 1.0, 2.0, 2.0]) {
        let angle = TAU * frequency / successor.state_count() as f64;
        let expected = [angle.cos(), (2.0 * forward_probability - 1.0) * angle.sin()];
        let actual =
            [eigenpair.to_complex_eigenvalue().re, eigenpair.to_complex_eigenvalue().im.abs()];
        assert!(compute_relative_error(&actual, &expected) < 1e-8, "{actual:?} {expected:?}");
    }
}

/// The smaller ring uses a dense eigendecomposition, and the larger one Arnoldi iteration.
#[test]
fn ring_eigenvalues_match_the_closed_form() {
    for state_count in [20, 300] {
        for forward_probability in [0.5, 0.8] {
            let solver = create_solver(&create_ring(state_count, forward_probability));
            assert_ring_eigenvalues(SuccessorRef::Solved(&solver), forward_probability);
        }
    }
}

#[test]
fn a_dense_sr_gives_the_eigenvalues_of_its_transition_matrix() {
    for count in [Count::Current, Count::Next] {
        let matrix = solve_closed_form(&create_ring(20, 0.8), 0.9, count).concat();
        assert_ring_eigenvalues(SuccessorRef::Learned(&matrix, 0.9, count), 0.8);
    }
}

#[test]
fn first_occupancy_on_a_directed_ring_is_gamma_to_the_distance() {
    let solver = create_solver(&create_ring(6, 1.0));
    let actual =
        SuccessorRef::Solved(&solver).compute_first_occupancy(5, &create_context()).unwrap();
    let expected = [5, 4, 3, 2, 1, 0].map(|distance| 0.9f64.powi(distance));
    assert!(compute_relative_error(&actual, &expected) < 1e-12);
}

#[test]
fn time_reversal_of_a_biased_ring_swaps_its_probabilities() {
    let reversed_chain = reverse_chain(&create_chain(&create_ring(7, 0.8))).unwrap();
    for (state, expected) in create_ring(7, 0.2).iter().enumerate() {
        let mut actual = [0.0; 7];
        for (next_state, probability) in reversed_chain.row(state) {
            actual[next_state] = probability;
        }
        assert!(compute_relative_error(&actual, expected) < 1e-12);
    }
}

#[test]
fn two_cliques_are_cut_at_their_bridge() {
    let is_edge = |from: usize, to: usize| {
        (from != to && from / 4 == to / 4) || matches!((from, to), (3, 4) | (4, 3))
    };
    let weights =
        (0..8).map(|from| (0..8).map(|to| f64::from(is_edge(from, to))).collect()).collect();
    let solver = create_solver(&weights);
    let graph = Some(&**solver.chain().graph());
    let partition =
        Partition::new(SuccessorRef::Solved(&solver), graph, None, &create_context()).unwrap();
    assert_eq!(partition.groups, [0, 0, 0, 0, 1, 1, 1, 1]);
    let [cut_edge] = partition.cut_edges[..] else { panic!("expected one cut edge") };
    assert_eq!(cut_edge.states, [3, 4]);
    // Each side has a volume of 4·3 + 1.
    assert!((cut_edge.normalized_cut - 2.0 / 13.0).abs() < 1e-12);
}

/// On a directed path the only policy is the default one, so the control cost is 0. At the smaller
/// λ, exp(v/λ) underflows and the values are computed in log space.
#[test]
fn linear_rl_values_on_a_directed_path_are_the_summed_rewards() {
    let mut transitions = create_ring(5, 1.0);
    transitions[4].fill(0.0);
    for lambda in [1.0, 1e-3] {
        let representation =
            DefaultRepresentation::new(create_chain(&transitions), vec![-1.0; 5], lambda).unwrap();
        let actual =
            representation.compute_values(&[0.0, 0.0, 0.0, 0.0, 10.0], &create_context()).unwrap();
        assert!(compute_relative_error(&actual, &[6.0, 7.0, 8.0, 9.0, 10.0]) < 1e-12);
    }
}

#[test]
fn euclidean_dissimilarities_and_embedding_preserve_a_right_triangle() {
    let patterns = Buffer::copy_of(&[0.0, 0.0, 3.0, 0.0, 0.0, 4.0]).unwrap();
    let states = States::numbered(0, 3);
    let Similarity { dissimilarities, embedding } =
        Similarity::new(patterns, states.labels(), Metric::Euclidean, &create_context()).unwrap();
    let expected = [0.0, 3.0, 4.0, 3.0, 0.0, 5.0, 4.0, 5.0, 0.0];
    assert!(compute_relative_error(&dissimilarities, &expected) < 1e-12);
    let mut embedded_distances = Vec::new();
    for [x, y] in &embedding {
        embedded_distances.extend(embedding.iter().map(|point| (point[0] - x).hypot(point[1] - y)));
    }
    assert!(compute_relative_error(&embedded_distances, &expected) < 1e-9);
}
