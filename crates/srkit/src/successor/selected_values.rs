//! Computes the part of a sweep that its view selects.

use srkit_core::markov::States;
use srkit_core::memory::{Buffer, check_available_memory};
use srkit_core::message::format_count;
use srkit_core::table::Label;
use srkit_core::{Result, Runner, TaskContext};

use super::representation::Successor;
use super::sweep::Sweep;
use super::view::ResolvedSelection;
use crate::output::{Array, Matrix};

/// The selected part of a sweep: for each member, a matrix of `row_indices` by `column_indices`.
pub(crate) struct SelectedValues {
    pub sweep: Sweep,
    /// The indices of the rows' states. With actions, each state has several rows.
    pub row_indices: Vec<usize>,
    /// The indices of the columns. Values have a single placeholder column.
    pub column_indices: Vec<usize>,
    pub matrices: Vec<Matrix>,
    pub axis_labels: AxisLabels,
}

/// The names of a matrix's axes and values in tables and figures. Each pair is for the rows and
/// then for the columns.
#[derive(Clone, Copy)]
pub(crate) struct AxisLabels {
    /// The names of a table's columns of states.
    pub state_column_names: [&'static str; 2],
    /// The name of a table's column of values.
    pub value_column_name: &'static str,
    /// The titles of a heatmap's axes.
    pub axis_titles: [&'static str; 2],
    /// The title of the colour bar.
    pub quantity: &'static str,
    /// The text before the state's label in the title of a row's or a column's panel.
    pub panel_prefixes: [&'static str; 2],
}

impl SelectedValues {
    /// Stacks the matrices as the array `matrix`.
    pub fn to_array(&self) -> Array {
        let shape = [self.row_indices.len(), self.column_indices.len()];
        Array::from_parts("matrix", &shape, self.matrices.clone())
    }

    /// Returns the total number of values in the matrices.
    pub fn count_values(&self) -> usize {
        self.matrices.len() * self.matrices[0].len()
    }

    /// Returns the labels of the rows' states, without actions.
    pub(super) fn list_row_labels(&self) -> Vec<Label> {
        self.sweep.metadata().states.select(&self.row_indices)
    }

    /// Returns the labels of the columns.
    pub(super) fn list_column_labels(&self) -> Vec<Label> {
        match self.sweep.view {
            ResolvedSelection::Values => vec!["value".into()],
            _ => self.sweep.metadata().column_states().select(&self.column_indices),
        }
    }
}

impl Sweep {
    /// Returns the axis labels for the current view.
    pub(crate) fn get_axis_labels(&self) -> AxisLabels {
        let quantity =
            if self[0].is_probability { "Successor probability" } else { "Discounted visits" };
        let matrix_labels = AxisLabels {
            state_column_names: ["from", "to"],
            value_column_name: "successor_value",
            axis_titles: ["From", "To"],
            quantity,
            panel_prefixes: ["From", "To"],
        };
        match self.view {
            ResolvedSelection::Values => AxisLabels {
                state_column_names: ["state", ""],
                value_column_name: "value",
                quantity: "Value",
                ..matrix_labels
            },
            _ => matrix_labels,
        }
    }

    /// Computes the part of each member that the view selects.
    ///
    /// # Errors
    ///
    /// Fails if that would not fit in memory, if a solver fails, or if the call is cancelled.
    pub(crate) fn evaluate_view(&self, runner: &Runner) -> Result<SelectedValues> {
        let metadata = self.metadata();
        let list_indices = |states: &States| (0..states.len()).collect::<Vec<_>>();
        let row_indices = match &self.view {
            ResolvedSelection::Rows(indices) => indices.clone(),
            _ => list_indices(&metadata.states),
        };
        let column_indices = match &self.view {
            ResolvedSelection::Columns(indices) => indices.clone(),
            ResolvedSelection::Values => vec![0],
            _ => list_indices(metadata.column_states()),
        };
        let vector_count = match &self.view {
            ResolvedSelection::Matrix => None,
            ResolvedSelection::Rows(indices) | ResolvedSelection::Columns(indices) => {
                Some(indices.len())
            }
            ResolvedSelection::Values => Some(1),
        };
        let shape = [row_indices.len() * metadata.rows_per_state(), column_indices.len()];
        self.check_view_memory(shape)?;
        let estimated_nanos = self.iter().map(|member| member.estimate_nanos(vector_count)).sum();
        let matrices = runner.run("Solving", estimated_nanos, |context| {
            self.iter()
                .map(|member| compute_submatrix(member, &self.view, shape, context))
                .collect()
        })?;
        let axis_labels = self.get_axis_labels();
        Ok(SelectedValues {
            sweep: self.clone(),
            row_indices,
            column_indices,
            matrices,
            axis_labels,
        })
    }

    /// Checks that the matrices of `shape` that the view must allocate fit in memory together.
    fn check_view_memory(&self, shape: [usize; 2]) -> Result<()> {
        let needs_allocation = |member: &&Successor| {
            self.view != ResolvedSelection::Matrix || !member.is_materialized()
        };
        let matrix_count = self.iter().filter(needs_allocation).count();
        // A single matrix is checked when it is allocated.
        if matrix_count <= 1 {
            return Ok(());
        }
        let byte_count = 8.0 * matrix_count as f64 * shape[0] as f64 * shape[1] as f64;
        let describe_allocation = || {
            let state_count_text = format_count(self.metadata().states.len(), "state");
            format!("{} of {state_count_text}", format_count(matrix_count, "SR"))
        };
        check_available_memory(byte_count, describe_allocation).map_err(|error| {
            error.with_hint(
                "ask for fewer at once, or for only some `--rows`, `--columns` or a `--reward`",
            )
        })
    }
}

/// Computes the part of `member` that `view` selects, which has `shape` rows and columns.
fn compute_submatrix(
    member: &Successor,
    view: &ResolvedSelection,
    shape: [usize; 2],
    context: &TaskContext,
) -> Result<Matrix> {
    let [row_count, column_count] = shape;
    let allocate_values = || Buffer::zeros(&shape, || "the chosen part of the SR".into());
    match view {
        ResolvedSelection::Matrix => member.compute_matrix(context),
        ResolvedSelection::Values => {
            let rewards = member.rewards().unwrap_or_default();
            Matrix::from_slice(&member.compute_values(rewards, context)?)
        }
        ResolvedSelection::Rows(state_indices) => {
            let mut values = allocate_values()?;
            let blocks = values.chunks_mut(row_count / state_indices.len() * column_count);
            for (&state_index, block) in state_indices.iter().zip(blocks) {
                block.copy_from_slice(&member.compute_row(state_index, context)?);
            }
            Ok(values.into())
        }
        ResolvedSelection::Columns(column_indices) => {
            let mut values = allocate_values()?;
            for (offset, &column_index) in column_indices.iter().enumerate() {
                let column = member.compute_column(column_index, context)?;
                let elements = values[offset..].iter_mut().step_by(column_count);
                for (element, value) in elements.zip(column) {
                    *element = value;
                }
            }
            Ok(values.into())
        }
    }
}
