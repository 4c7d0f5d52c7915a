//! The analyses whose result is a state-by-state matrix, or some of its rows or columns.

use srkit_core::analysis::SuccessorRef;
use srkit_core::memory::Buffer;
use srkit_core::message::{format_count, quote_text};
use srkit_core::{Error, Result, Runner, TaskContext};
use srkit_plot::Figure;

use super::options::ResolvedAnalyzeOptions;
use super::result::{AnalysisResult, MatrixIndices, map_members};
use crate::output::{Array, LazyTable, Matrix};
use crate::successor::{
    AxisLabels, ResolvedSelection, SelectedValues, Sweep, sample_spaced_indices,
};

const DEFAULT_FIELD_COUNT: usize = 12;

/// One matrix for each SR of a sweep.
pub struct StateMatrices {
    summary: String,
    values: SelectedValues,
}

pub(super) fn compute_place_fields(
    sweep: &Sweep,
    options: &ResolvedAnalyzeOptions,
    runner: &Runner,
) -> Result<StateMatrices> {
    let columns = if options.columns.is_empty() {
        sample_spaced_indices(DEFAULT_FIELD_COUNT, sweep[0].states().len())
    } else {
        options.columns.clone()
    };
    let summary = format!("found {}", format_count(columns.len(), "place field"));
    let values = sweep.with_view(ResolvedSelection::Columns(columns)).evaluate_view(runner)?;
    Ok(StateMatrices { summary, values })
}

pub(super) fn compute_predecessors(
    sweep: &Sweep,
    options: &ResolvedAnalyzeOptions,
    runner: &Runner,
) -> Result<StateMatrices> {
    let axis_labels = AxisLabels {
        state_column_names: ["state", "earlier"],
        axis_titles: ["State", "Earlier state"],
        panel_prefixes: ["Before", "After"],
        value_column_name: "predecessor_value",
        quantity: if sweep[0].is_probability() {
            "Predecessor probability"
        } else {
            "Discounted earlier visits"
        },
    };
    let values =
        sweep.reverse_time(runner)?.with_view(select_view(options)?).evaluate_view(runner)?;
    Ok(StateMatrices {
        summary: "computed the predecessor representation".into(),
        values: SelectedValues { axis_labels, ..values },
    })
}

pub(super) fn compute_first_occupancy(
    sweep: &Sweep,
    options: &ResolvedAnalyzeOptions,
    runner: &Runner,
) -> Result<StateMatrices> {
    let states = sweep[0].states();
    let view = select_view(options)?;
    let [row_indices, column_indices] = options.list_row_and_column_indices(states.len());
    let matrices = map_members(sweep, runner, |successor, context| {
        let mut values = Buffer::zeros(&[row_indices.len(), column_indices.len()], || {
            format!("the first occupancy of {}", format_count(row_indices.len(), "state"))
        })
        .map_err(|error| error.with_hint("request only some `--columns`"))?;
        // Each column is divided by its diagonal entry. If all are needed, solving for the full
        // matrix is fastest.
        let full_matrix;
        let successor = match successor {
            SuccessorRef::Solved(solver) if options.columns.is_empty() => {
                full_matrix = solver.solve_matrix(context).map_err(add_memory_hint)?;
                let (gamma, count) = successor.get_gamma_and_count();
                SuccessorRef::Learned(&full_matrix, gamma, count)
            }
            _ => successor,
        };
        for (offset, &target) in column_indices.iter().enumerate() {
            let column = compute_first_occupancy_column(successor, target, context)
                .map_err(|error| error.with_location(quote_text(&states.labels()[target])))?;
            let output_column = values[offset..].iter_mut().step_by(column_indices.len());
            for (value, &state) in output_column.zip(&row_indices) {
                *value = column[state];
            }
        }
        Ok(Matrix::from(values))
    })?;
    let axis_labels = AxisLabels {
        value_column_name: "first_occupancy",
        quantity: "Discount at first arrival",
        ..sweep.get_axis_labels()
    };
    Ok(StateMatrices {
        summary: "found first occupancies".into(),
        values: SelectedValues {
            sweep: sweep.with_view(view),
            row_indices,
            column_indices,
            matrices,
            axis_labels,
        },
    })
}

fn compute_first_occupancy_column(
    successor: SuccessorRef,
    target: usize,
    context: &TaskContext,
) -> Result<Vec<f64>> {
    context.check_cancelled()?;
    successor.compute_first_occupancy(target, context)
}

fn add_memory_hint(error: Error) -> Error {
    if error.kind() == srkit_core::ErrorKind::Memory {
        error.with_hint("a row of first occupancies needs every column")
    } else {
        error
    }
}

fn select_view(options: &ResolvedAnalyzeOptions) -> Result<ResolvedSelection> {
    match (&options.rows[..], &options.columns[..]) {
        ([], []) => Ok(ResolvedSelection::Matrix),
        (rows, []) => Ok(ResolvedSelection::Rows(rows.into())),
        ([], columns) => Ok(ResolvedSelection::Columns(columns.into())),
        _ => Err(Error::usage("give `--rows` or `--columns`, not both")),
    }
}

impl AnalysisResult for StateMatrices {
    fn format_summary(&self) -> String {
        self.summary.clone()
    }

    fn build_table(&self, _: &str, _: &Sweep, _: &Runner) -> Result<LazyTable> {
        Ok(self.values.build_table())
    }

    fn draw_figure(&self, _: &str, _: &Sweep, _: &Runner) -> Result<Figure> {
        self.values.draw_figure()
    }

    fn build_arrays(&self, _: &str, _: &Sweep, _: &Runner) -> Result<Vec<Array>> {
        Ok(vec![self.values.to_array()])
    }

    fn get_matrix_indices(&self) -> Option<MatrixIndices<'_>> {
        Some(MatrixIndices::from(&self.values))
    }
}
