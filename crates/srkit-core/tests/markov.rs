//! Graphs, walks and observed sequences, against closed forms and dense references.

use std::sync::Arc;

use srkit_core::TaskContext;
use srkit_core::markov::{
    Chain, Graph, NamedColumn, Observations, Sparse, StateColumns, States, build_built_in_graph,
    sample_random_walk,
};
use srkit_core::simd::SimdLevel;
use srkit_core::table::{Categorical, MISSING};

const WEIGHTS: [f64; 9] = [0.0, 1.0, 3.0, 2.0, 0.0, 2.0, 5.0, 0.0, 0.0];

fn create_integer_column(integers: &[i64]) -> NamedColumn<Categorical> {
    NamedColumn { name: "column".into(), values: Categorical::from_integers(integers) }
}

#[test]
fn built_in_graphs_have_the_expected_state_and_edge_counts() {
    for (name, state_count, edge_count) in [
        ("karate", 34, 78),
        ("community", 15, 30),
        ("path:5", 5, 4),
        ("ring:20", 20, 20),
        ("grid:3x4", 12, 17),
        ("lattice:3x5", 15, 30),
        ("tree:3", 15, 14),
    ] {
        let graph = build_built_in_graph(name, false).unwrap().unwrap();
        assert_eq!(
            (graph.states().len(), graph.distinct_edges().count()),
            (state_count, edge_count),
            "{name}"
        );
    }
}

#[test]
fn unsorted_and_duplicate_edges_equal_the_dense_matrix() {
    let edges = vec![
        (2, 0, 5.0),
        (0, 2, 1.0),
        (1, 2, 2.0),
        (0, 1, 1.0),
        (1, 1, 0.0),
        (1, 0, 2.0),
        (0, 2, 2.0),
    ];
    let matrix = Sparse::from_edges(3, edges).unwrap();
    assert_eq!(matrix, Sparse::from_dense(3, &WEIGHTS).unwrap());
    let transposed_weights: Vec<_> =
        (0..9).map(|index| WEIGHTS[index % 3 * 3 + index / 3]).collect();
    assert_eq!(matrix.transposed(), Sparse::from_dense(3, &transposed_weights).unwrap());
}

#[test]
fn a_walk_follows_edges_in_proportion_to_their_weights() {
    let graph =
        Graph::new(States::numbered(0, 3), Sparse::from_dense(3, &WEIGHTS).unwrap()).unwrap();
    let chain = Chain::new(Arc::new(graph), &[false; 3]).unwrap();
    let context = TaskContext::single_threaded(SimdLevel::default());
    let steps = sample_random_walk(&chain, 30_000, None, 0, &context).unwrap();
    let mut counts = [0.0; 9];
    for (&from, &to) in steps.from.iter().zip(&steps.to) {
        counts[(3 * from + to) as usize] += 1.0;
    }
    for (row_counts, row_weights) in counts.chunks(3).zip(WEIGHTS.chunks(3)) {
        let visit_count: f64 = row_counts.iter().sum();
        for (count, weight) in row_counts.iter().zip(row_weights) {
            let probability = weight / row_weights.iter().sum::<f64>();
            let standard_error = (probability * (1.0 - probability) / visit_count).sqrt();
            assert!((count / visit_count - probability).abs() <= 4.0 * standard_error);
        }
    }
}

#[test]
fn sequences_are_grouped_and_break_at_episodes_and_terminal_states() {
    let mut observations =
        Observations::new(StateColumns::Visits(create_integer_column(&[0, 1, 1, 2, 0, 0, 1, 1])));
    observations.by = vec![create_integer_column(&[7, 7, 3, 7, 3, 7, 7, 3])];
    observations.episode = vec![create_integer_column(&[1, 1, 1, 1, 1, 1, 1, 2])];
    let experience =
        observations.encode(&States::numbered(0, 3), None, &[false, false, true]).unwrap();
    assert_eq!(experience.sequences[0].visits, [1, 0, MISSING, 1]);
    assert_eq!(experience.sequences[1].visits, [0, 1, 2, MISSING, 0, 1]);
    assert_eq!((experience.counts.transition_count, experience.counts.sequence_count), (4, 3));
}
