//! One table that every term can read, and the models that the registries define over it.
//!
//! A term's `test_calls` may use these columns:
//!
//! | column | content |
//! |---|---|
//! | `state` | One of five states, sometimes missing |
//! | `goal` | One of the same states |
//! | `option` | For choices, two or three of those states |
//! | `next` | The following row's `state`, which is usually the option chosen |
//! | `reward` | A number |
//!
//! A call that is not sequential runs once with a graph and once with experience. One with `learn`
//! runs with the graph.

use srkit_core::markov::{Graph, Sparse, States};
use srkit_core::random::{SeededRng, create_rng, sample_index, sample_normal, sample_permutation};
use srkit_core::simd::SimdLevel;
use srkit_core::table::{Column, Label, Table};
use srkit_core::{Result, Runner, TaskContext};
use strum::VariantArray;

use crate::data::{ModelSpec, TransitionSource, TrialOptions};
use crate::family::{Family, ResponseType};
use crate::formula::Formula;
use crate::model::{ChoiceHistory, Model, SubjectData, Values};
use crate::term::{TERM_FUNCTIONS, Term, find_term_function};

const STATE_COUNT: usize = 5;
const SUBJECT_COUNT: usize = 2;
const TRIALS_PER_SUBJECT: usize = 120;
const TRIALS_PER_EPISODE: usize = 12;
const OPTION_COLUMNS: [&str; 3] = ["left", "middle", "right"];
/// A product of two learned terms, whose gradient needs the product rule.
const PRODUCT_CALL: &str = "sr(state):recency(state)";

/// A model of one call under one family.
pub(super) struct TestCase {
    /// Identifies the case in a failure message.
    pub name: String,
    pub call: &'static str,
    pub model: Model,
}

impl TestCase {
    /// Returns unconstrained parameters that are distinct, moderate and not special.
    pub fn create_point(&self) -> Vec<f64> {
        let mut point = vec![0.0; self.model.parameters().len()];
        self.model.initialize_dispersion(0.4, &mut point);
        for (index, x) in point.iter_mut().enumerate() {
            *x += 0.6 * (2.0 * index as f64 - 1.0).sin();
        }
        point
    }

    /// Returns the constrained values of [`Self::create_point`].
    pub fn create_values(&self) -> Vec<f64> {
        self.model.layout().constrain(&self.create_point())
    }

    /// Simulates the first subject at [`Self::create_values`]. Returns the simulated subject, and
    /// the factor that converts each of those values to the simulated data: a shift is relative to
    /// the smallest response, which the simulation changes.
    pub fn simulate_subject(&self, rng: &mut SeededRng) -> (SubjectData, Vec<f64>) {
        let (model, subject) = (&self.model, &self.model.subjects[0]);
        let history = if model.terms.iter().any(Term::learns_from_outcomes) {
            ChoiceHistory::Observed
        } else {
            ChoiceHistory::Simulated
        };
        let context = TaskContext::single_threaded(SimdLevel::default());
        let responses =
            model.sample_responses(subject, &self.create_values(), history, rng, &context).unwrap();
        let simulated_subject = model.replace_responses(subject, &responses, history);
        let mut scales = vec![1.0; model.parameters().len()];
        if let Some(index) = model.find_shift_index() {
            scales[index] = subject.observed_responses.find_min_response()
                / simulated_subject.observed_responses.find_min_response();
        }
        (simulated_subject, scales)
    }

    /// Returns [`Self::create_values`] multiplied by `scales`.
    pub fn create_scaled_values(&self, scales: &[f64]) -> Vec<f64> {
        self.create_values().iter().zip(scales).map(|(value, scale)| value * scale).collect()
    }

    /// Returns each subject's log-likelihood at the constrained `values`.
    pub fn compute_log_likelihoods(&self, values: &[f64]) -> Vec<f64> {
        self.model.log_likelihood(&Values::Listed(values.to_vec()), &Runner::default()).unwrap()
    }
}

/// Builds a case for each test call of each term, with each family. A discrete family is used with
/// and without a lapse. A call that needs options must be rejected by the other families.
pub(super) fn build_cases() -> Vec<TestCase> {
    let mut calls = vec![PRODUCT_CALL];
    for function in TERM_FUNCTIONS {
        assert!(!function.test_calls.is_empty(), "{} has no test calls", function.name);
        calls.extend(function.test_calls);
    }
    let table = build_table().unwrap();
    let mut cases = Vec::new();
    for &family in Family::VARIANTS {
        let lapse_settings: &[bool] = if family.is_discrete() { &[false, true] } else { &[false] };
        for &has_lapse in lapse_settings {
            for &call in &calls {
                for (source_name, source) in list_transition_sources(call) {
                    let name = format!("{call}{source_name}, {family}, lapse={has_lapse}");
                    match Model::new(build_study(&table, call, family, has_lapse, source)) {
                        Ok(model) => {
                            assert!(!model.terms.is_empty(), "{name}: the term was omitted");
                            cases.push(TestCase { name, call, model });
                        }
                        Err(error) => {
                            let is_choice = family.response_type() == ResponseType::Choice;
                            assert!(
                                !is_choice && error.to_string().contains("`--options`"),
                                "{name}: {error}"
                            );
                        }
                    }
                }
            }
        }
    }
    cases
}

/// Asserts that `actual` is within `tolerance`·(1 + |`expected`|) of `expected`.
#[track_caller]
pub(super) fn assert_close(actual: f64, expected: f64, tolerance: f64, description: &str) {
    let is_close = (actual - expected).abs() <= tolerance * (1.0 + expected.abs());
    assert!(is_close, "{description}: {actual} differs from {expected}");
}

fn build_study(
    table: &Table,
    call: &str,
    family: Family,
    has_lapse: bool,
    source: Option<TransitionSource>,
) -> ModelSpec {
    let (formula, option_columns) = match family.response_type() {
        ResponseType::Real | ResponseType::Positive => (format!("time ~ {call}*x"), &[][..]),
        ResponseType::Boolean => (format!("correct ~ {call}*x"), &[][..]),
        ResponseType::Choice => (format!("choice ~ {call}*numeric(option)"), &OPTION_COLUMNS[..]),
    };
    let options = TrialOptions {
        family: Some(family),
        subject: vec!["id".into()],
        score: Some("valid".into()),
        episode: vec!["episode".into()],
        reset: vec!["session".into()],
        options: option_columns.iter().map(ToString::to_string).collect(),
        lapse: has_lapse,
        ..TrialOptions::default()
    };
    ModelSpec {
        formula,
        options,
        file_start_rows: Vec::new(),
        transition_source: source,
        world: None,
        table: table.clone(),
    }
}

/// Returns each transition source that `call` is tested with, and a suffix for the case's name.
fn list_transition_sources(call: &str) -> Vec<(&'static str, Option<TransitionSource>)> {
    let factor = &Formula::parse(&format!("y ~ {call}")).unwrap().factors[0];
    let is_sequential = (find_term_function(&factor.name.text).unwrap().is_sequential)(factor);
    if is_sequential && factor.get_setting("learn").is_none() {
        return vec![("", None)];
    }
    let states = States::numbered(0, STATE_COUNT);
    let mut edges = Vec::new();
    for from_state in 0..STATE_COUNT as u32 {
        edges.push((from_state, (from_state + 1) % STATE_COUNT as u32, 1.0));
        edges.push((
            from_state,
            (from_state + 3) % STATE_COUNT as u32,
            0.5 + f64::from(from_state),
        ));
    }
    let graph =
        Graph::new(states.clone(), Sparse::from_edges(STATE_COUNT, edges).unwrap()).unwrap();
    let mut rng = create_rng(1, 1);
    let sample_sequence = |subject_index: usize| {
        let visits = (0..60).map(|_| sample_index(STATE_COUNT, &mut rng) as u32).collect();
        (vec![Label::Int(subject_index as i64)], visits)
    };
    let sequences = (0..SUBJECT_COUNT).map(sample_sequence).collect();
    let mut sources = vec![
        (" on a graph", Some(TransitionSource::from_graph(&graph))),
        (
            " from experience",
            Some(TransitionSource::Experience { states: states.labels().clone(), sequences }),
        ),
    ];
    sources.truncate(if is_sequential { 1 } else { 2 });
    sources
}

fn build_table() -> Result<Table> {
    let row_count = SUBJECT_COUNT * TRIALS_PER_SUBJECT;
    let mut rng = create_rng(1, 0);
    let (mut choice_sets, mut choices, mut next_states) = (Vec::new(), Vec::new(), Vec::new());
    for row in 0..row_count {
        let mut options = sample_permutation(STATE_COUNT, &mut rng);
        options.truncate(if row % 5 == 0 { 2 } else { 3 });
        let choice = options[sample_index(options.len(), &mut rng)];
        let is_slip = sample_index(3, &mut rng) == 0;
        choices.push(choice);
        next_states.push(if is_slip { sample_index(STATE_COUNT, &mut rng) } else { choice });
        choice_sets.push(options);
    }
    let mut table = Table::default();
    let mut add_labels = |name: &str, get_label: &mut dyn FnMut(usize) -> Option<usize>| {
        table
            .push(name, Column::from_labels((0..row_count).map(|row| Some(get_label(row)? as i64))))
    };
    add_labels("id", &mut |row| Some(row / TRIALS_PER_SUBJECT))?;
    add_labels("episode", &mut |row| Some(row / TRIALS_PER_EPISODE))?;
    add_labels("session", &mut |row| Some(row / (7 * TRIALS_PER_EPISODE)))?;
    add_labels("valid", &mut |row| Some(usize::from(row % 17 != 3)))?;
    add_labels("state", &mut |row| (row % 41 != 7).then(|| next_states[row.saturating_sub(1)]))?;
    add_labels("next", &mut |row| Some(next_states[row]))?;
    add_labels("choice", &mut |row| (row % 29 != 5).then(|| choices[row]))?;
    add_labels("goal", &mut |_| Some(sample_index(STATE_COUNT, &mut rng)))?;
    add_labels("correct", &mut |row| (row % 29 != 5).then(|| sample_index(2, &mut rng)))?;
    for (option, name) in OPTION_COLUMNS.iter().enumerate() {
        add_labels(name, &mut |row| choice_sets[row].get(option).copied())?;
    }
    let mut sample_column = |transform: fn(f64) -> f64| {
        Column::Numbers((0..row_count).map(|_| transform(sample_normal(&mut rng))).collect())
    };
    table.push("x", sample_column(|z| z / 2.0))?;
    table.push("reward", sample_column(|z| 1.0 + z))?;
    table.push("time", sample_column(|z| 0.3 + (0.3 * z).exp()))?;
    Ok(table)
}
