//! The trait that each kind of analysis implements.

use std::sync::Arc;

use srkit_core::analysis::SuccessorRef;
use srkit_core::{Error, Result, Runner, TaskContext};
use srkit_plot::Figure;

use super::options::ResolvedAnalyzeOptions;
use crate::output::{Array, LazyTable};
use crate::successor::{SelectedValues, Successor, Sweep};

/// The result of one kind of analysis, for each SR of a sweep.
pub(super) trait AnalysisResult: Send + Sync {
    /// Returns whether the result has `kind`, which is one of the kinds of its analysis.
    fn has_kind(&self, _kind: &str) -> bool {
        true
    }

    /// Returns the clause that is appended to the sweep's summary.
    fn format_summary(&self) -> String;

    fn build_table(&self, kind: &str, sweep: &Sweep, runner: &Runner) -> Result<LazyTable>;

    fn draw_figure(&self, kind: &str, sweep: &Sweep, runner: &Runner) -> Result<Figure>;

    fn build_arrays(&self, kind: &str, sweep: &Sweep, runner: &Runner) -> Result<Vec<Array>>;

    /// Returns the states along the axes of the result's matrix, if it has one.
    fn get_matrix_indices(&self) -> Option<MatrixIndices<'_>> {
        None
    }

    /// Plans again with other rewards or barriers.
    fn replan(
        &self,
        _: &Sweep,
        _: &ResolvedAnalyzeOptions,
        _: &Runner,
    ) -> Result<Arc<dyn AnalysisResult>> {
        Err(Error::usage("only a default representation can be replanned"))
    }
}

/// The state indices of a matrix's rows and columns.
pub(super) struct MatrixIndices<'a> {
    pub rows: &'a [usize],
    pub columns: &'a [usize],
}

impl<'a> From<&'a SelectedValues> for MatrixIndices<'a> {
    fn from(values: &'a SelectedValues) -> Self {
        Self { rows: &values.row_indices, columns: &values.column_indices }
    }
}

/// Applies `operation` to each SR of `sweep`. An error names the SR's group.
pub(super) fn map_members<T: Send>(
    sweep: &Sweep,
    runner: &Runner,
    operation: impl Fn(SuccessorRef, &TaskContext) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let estimated_nanos = 3e3 * (sweep.len() * sweep[0].states().len()) as f64;
    runner.run("Analysing", estimated_nanos, |context| {
        let analyze_member = |member: &Successor| {
            operation(member.as_successor_ref(), context)
                .map_err(|error| member.add_group_context(error))
        };
        sweep.iter().map(analyze_member).collect()
    })
}
