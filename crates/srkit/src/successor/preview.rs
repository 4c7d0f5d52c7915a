//! Formats the first values of a sweep for a terminal.

use srkit_core::message::format_count;
use srkit_core::{Result, Runner};

use super::selected_values::SelectedValues;
use super::sweep::Sweep;
use crate::output::text::align_columns;

const MAX_MEMBER_COUNT: usize = 3;
const MAX_ROW_COUNT: usize = 8;
const MAX_COLUMN_COUNT: usize = 8;
const MAX_CELL_WIDTH: usize = 16;

/// Formats the top left block of each of the first members of `sweep`.
pub(super) fn format_sweep_preview(sweep: &Sweep, runner: &Runner) -> Result<String> {
    let member_indices: Vec<_> = (0..sweep.len().min(MAX_MEMBER_COUNT)).collect();
    let selected_values = sweep.subset(&member_indices)?.evaluate_view(runner)?;
    let mut blocks = Vec::new();
    for index in member_indices {
        blocks.push(format!("{}\n{}", sweep[index], format_block(&selected_values, index)));
    }
    if sweep.len() > MAX_MEMBER_COUNT {
        blocks.push(format!("… and {}", format_count(sweep.len() - MAX_MEMBER_COUNT, "more SR")));
    }
    Ok(blocks.join("\n\n"))
}

/// Formats the top left block of the matrix at `member_index`, with its labels.
fn format_block(selected_values: &SelectedValues, member_index: usize) -> String {
    let row_labels = selected_values.list_row_labels();
    let column_labels = selected_values.list_column_labels();
    let mut lines = vec![build_line(String::new(), column_labels.iter().map(ToString::to_string))];
    let rows = selected_values.matrices[member_index].chunks(column_labels.len());
    let is_truncated = rows.len() > MAX_ROW_COUNT;
    for (row_index, row) in rows.take(MAX_ROW_COUNT).enumerate() {
        let label = match &selected_values.sweep.metadata().actions {
            Some(actions) => {
                let state = &row_labels[row_index / actions.len()];
                format!("{state}, {}", actions.labels()[row_index % actions.len()])
            }
            None => row_labels[row_index].to_string(),
        };
        lines.push(build_line(label, row.iter().copied().map(format_value)));
    }
    if is_truncated {
        lines.push(vec!["…".into()]);
    }
    align_columns(&lines, MAX_CELL_WIDTH)
}

/// Returns `label`, the first `values`, and an ellipsis if any are omitted.
fn build_line(label: String, values: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let is_truncated = values.len() > MAX_COLUMN_COUNT;
    let mut line = vec![label];
    line.extend(values.take(MAX_COLUMN_COUNT));
    if is_truncated {
        line.push("…".into());
    }
    line
}

fn format_value(value: f64) -> String {
    if value.abs() < 1e6 { format!("{value:.4}") } else { format!("{value:.3e}") }
}
