//! With one graph for each subject, `sr(a, b)` is solved on that subject's graph.

use srkit_core::markov::{Graph, Sparse, States};
use srkit_core::table::{Column, Label, Table};
use srkit_core::{Result, Runner};
use srkit_fit::{Model, ModelSpec, TransitionSource, TrialOptions, Values};

/// Builds a graph of two states in which a step changes state with `switch_probability`.
fn build_graph(switch_probability: f64) -> Result<Graph> {
    let stay_probability = 1.0 - switch_probability;
    let edges = vec![
        (0, 0, stay_probability),
        (0, 1, switch_probability),
        (1, 0, switch_probability),
        (1, 1, stay_probability),
    ];
    Graph::new(States::numbered(0, 2), Sparse::from_edges(2, edges)?)
}

/// Builds a model in which subjects 1 and 2 each respond 0 to the pair of states (0, 1).
fn build_model(graphs: &[(Vec<Label>, Graph)]) -> Result<Model> {
    let mut table = Table::default();
    table.push("id", Column::from_counts([1, 2]))?;
    table.push("a", Column::from_counts([0, 0]))?;
    table.push("b", Column::from_counts([1, 1]))?;
    table.push("y", Column::Numbers(vec![0.0, 0.0]))?;
    Model::new(ModelSpec {
        formula: "y ~ 0 + sr(a, b, gamma=0.5)".into(),
        options: TrialOptions { subject: vec!["id".into()], ..TrialOptions::default() },
        file_start_rows: Vec::new(),
        transition_source: Some(TransitionSource::from_subject_graphs(graphs)),
        world: None,
        table,
    })
}

#[test]
fn each_likelihood_matches_the_closed_form_of_its_graph() -> Result<()> {
    let graphs =
        [(vec![Label::from("2")], build_graph(0.9)?), (vec![Label::Int(1)], build_graph(0.2)?)];
    let actual = build_model(&graphs)?
        .log_likelihood(&Values::Listed(vec![1.0, 1.0]), &Runner::default())?;
    for (actual, switch_probability) in actual.into_iter().zip([0.2, 0.9]) {
        let (gamma, eigenvalue) = (0.5, 1.0 - 2.0 * switch_probability);
        let mean: f64 = (1.0 - (1.0 - gamma) * eigenvalue / (1.0 - gamma * eigenvalue)) / 2.0;
        let expected = -(std::f64::consts::TAU.ln() + mean.powi(2)) / 2.0;
        assert!((actual - expected).abs() < 1e-10, "{actual} differs from {expected}");
    }
    Ok(())
}

#[test]
fn subject_without_a_graph_is_rejected() -> Result<()> {
    let error = build_model(&[(vec![Label::Int(1)], build_graph(0.2)?)]).unwrap_err();
    assert_eq!(error.to_string(), "`--graph` has no rows for the subject \"2\"");
    Ok(())
}
