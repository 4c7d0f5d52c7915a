//! Tests of sweeps against the closed-form SR of a directed ring.

use srkit_core::table::{Label, Table};
use srkit_core::{Result, Runner};

use super::{Selection, Sweep, sample_spaced_indices};
use crate::input::Rewards;
use crate::output::{Output, Report};
use crate::{GraphOptions, ResultType, SolveOptions, solve};

const STATE_COUNT: usize = 4;
const GAMMAS: [f64; 2] = [0.5, 0.9];

fn solve_directed_ring() -> Result<Sweep> {
    let graph = GraphOptions { directed: true, ..GraphOptions::default() };
    let options = SolveOptions { gamma: GAMMAS.into(), graph, ..SolveOptions::default() };
    solve(format!("ring:{STATE_COUNT}").as_str().into(), options, &Runner::default())
}

/// Returns γ^d / (1 − γ^n), where d is the number of steps from `from` to `to`.
fn compute_expected_visits(gamma: f64, from: usize, to: usize) -> f64 {
    let distance = (to + STATE_COUNT - from) % STATE_COUNT;
    gamma.powi(distance as i32) / (1.0 - gamma.powi(STATE_COUNT as i32))
}

fn read_number(table: &Table, name: &str, row: usize) -> f64 {
    table.column(name).unwrap().get(row).unwrap().to_f64().unwrap()
}

/// Checks each row of the long-format table of `sweep` against `compute_expected(gamma, from, to)`.
fn check_table(
    sweep: &Sweep,
    expected_row_count: usize,
    compute_expected: impl Fn(f64, usize, usize) -> f64,
) -> Result<()> {
    let table = sweep.table(&Runner::default())?;
    assert_eq!(table.row_count(), expected_row_count);
    for row in 0..table.row_count() {
        let [from, to] = ["from", "to"].map(|name| read_number(&table, name, row) as usize);
        let expected = compute_expected(read_number(&table, "gamma", row), from, to);
        assert!((read_number(&table, "successor_value", row) - expected).abs() < 1e-9);
    }
    Ok(())
}

#[test]
fn matrices_rows_and_columns_match_the_closed_form() -> Result<()> {
    let runner = Runner::default();
    let sweep = solve_directed_ring()?;
    check_table(&sweep, 32, compute_expected_visits)?;

    let row_selection =
        Selection { rows: vec![Label::Int(3), Label::Int(1)], ..Selection::default() };
    check_table(&sweep.clone().select(row_selection, &runner)?, 16, compute_expected_visits)?;
    let column_selection =
        Selection { columns: vec![Label::Int(4), Label::Int(2)], ..Selection::default() };
    check_table(&sweep.select(column_selection, &runner)?, 16, compute_expected_visits)
}

#[test]
fn probabilities_are_counts_times_one_minus_gamma() -> Result<()> {
    let probabilities = solve_directed_ring()?.with_probability(true)?;
    check_table(&probabilities, 32, |gamma, from, to| {
        (1.0 - gamma) * compute_expected_visits(gamma, from, to)
    })?;
    check_table(&probabilities.with_probability(false)?, 32, compute_expected_visits)
}

#[test]
fn time_reversal_transposes_the_matrix() -> Result<()> {
    let reversed_sweep = solve_directed_ring()?.reverse_time(&Runner::default())?;
    check_table(&reversed_sweep, 32, |gamma, from, to| compute_expected_visits(gamma, to, from))
}

#[test]
fn values_are_the_column_of_the_rewarded_state() -> Result<()> {
    let rewards = Rewards::Vector(vec![0.0, 0.0, 2.0, 0.0]);
    let values = solve_directed_ring()?[1].values(Some(rewards), &Runner::default())?;
    assert_eq!(values.len(), STATE_COUNT);
    for (state, value) in values.into_iter().enumerate() {
        assert!((value - 2.0 * compute_expected_visits(GAMMAS[1], state, 2)).abs() < 1e-9);
    }
    Ok(())
}

#[test]
fn serialisation_keeps_the_selection() -> Result<()> {
    let runner = Runner::default();
    let selection = Selection { rows: vec![Label::Int(2)], ..Selection::default() };
    let report = Report::new(solve_directed_ring()?.select(selection, &runner)?);
    assert_eq!(ResultType::from_report(&report).map(ResultType::name), Some("successor"));

    let result_type = ResultType::from_name("successor").unwrap();
    let decoded_report = result_type.decode(&report.encode(&runner)?, &runner)?;
    assert_eq!(decoded_report.summary(), report.summary());
    check_table(decoded_report.downcast_ref().unwrap(), 8, compute_expected_visits)
}

#[test]
fn invalid_selections_are_rejected() -> Result<()> {
    let sweep = solve_directed_ring()?;
    assert!(sweep.subset(&[]).is_err());
    assert!(sweep.subset(&[GAMMAS.len()]).is_err());
    assert!(Report::new(sweep.clone()).of_kind(Some("matrix")).is_err());
    let selection =
        Selection { rows: vec![Label::Int(1)], columns: vec![Label::Int(1)], reward: None };
    assert!(sweep.select(selection, &Runner::default()).is_err());
    Ok(())
}

#[test]
fn spaced_indices_take_one_index_from_each_stratum() {
    let strata: Vec<_> = sample_spaced_indices(5, 50).iter().map(|index| index / 10).collect();
    assert_eq!(strata, [0, 1, 2, 3, 4]);
    assert_eq!(sample_spaced_indices(12, 3), [0, 1, 2]);
}
