//! A sweep as an [`Output`].

use std::path::PathBuf;

use srkit_core::table::Table;
use srkit_core::{Result, Runner};
use srkit_files::OutputFile;
use srkit_plot::Figure;

use super::preview::format_sweep_preview;
use super::representation::{Counts, Successor};
use super::sweep::Sweep;
use crate::output::{Output, ResultTable};

/// The summary reports row sums that are below this fraction of their fixed point.
const MAX_REPORTED_FRACTION: f64 = 0.95;

impl Sweep {
    /// Returns the long-format table: any groups, then `from,to,successor_value` or `state,value`,
    /// then the rates.
    ///
    /// # Errors
    ///
    /// Fails if the selected part cannot be solved, or if the table would not fit in memory.
    pub fn table(&self, runner: &Runner) -> Result<Table> {
        self.evaluate_view(runner)?.build_table().collect()
    }

    /// Draws the matrices as heatmaps. Rows, columns and values are drawn on the maze or the graph,
    /// if there is one.
    ///
    /// # Errors
    ///
    /// Fails if the selected part cannot be solved, or is too large to draw.
    pub fn figure(&self, runner: &Runner) -> Result<Figure> {
        self.evaluate_view(runner)?.draw_figure()
    }

    /// Describes how far TD learning is from its fixed point, at which each row sums to
    /// 1/(1 − gamma).
    fn describe_row_sums(&self) -> Option<String> {
        let metadata = self.metadata();
        if !metadata.terminal.is_empty() || metadata.columns.is_some() {
            return None;
        }
        let row_count = (metadata.states.len() * metadata.rows_per_state()) as f64;
        let compute_fraction = |member: &Successor| match &member.counts {
            Counts::Learned(counts) if member.gamma() < 1.0 => {
                Some(counts.iter().sum::<f64>() / row_count * (1.0 - member.gamma()))
            }
            _ => None,
        };
        let fraction = self
            .iter()
            .filter_map(compute_fraction)
            .reduce(f64::min)
            .filter(|&fraction| fraction < MAX_REPORTED_FRACTION)?;
        let qualifier = if self.len() > 1 { " in the least converged SR" } else { "" };
        Some(format!("rows sum to {:.0}% of 1/(1 − γ) on average{qualifier}", 100.0 * fraction))
    }
}

impl Output for Sweep {
    fn summary(&self) -> String {
        let summary = self.metadata().format_summary();
        match self.describe_row_sums() {
            Some(row_sums) => format!("{summary}; {row_sums}"),
            None => summary,
        }
    }

    fn input_paths(&self) -> &[PathBuf] {
        &self.metadata().input_paths
    }

    fn build_table(&self, _kind: &str, runner: &Runner) -> Result<ResultTable<'_>> {
        Ok(self.evaluate_view(runner)?.build_table().into())
    }

    fn draw_figure(&self, _kind: &str, runner: &Runner) -> Result<Figure> {
        self.figure(runner)
    }

    fn format_preview(&self, _kind: &str, runner: &Runner) -> Result<String> {
        format_sweep_preview(self, runner)
    }

    fn write_archive(&self, _kind: &str, file: &mut OutputFile, runner: &Runner) -> Result<()> {
        let selected_values = self.evaluate_view(runner)?;
        runner.run("Writing", 3.0 * selected_values.count_values() as f64, |context| {
            file.write(|sink| self.write_npz(sink, Some(&selected_values), context))
        })
    }

    fn encode(&self, runner: &Runner) -> Result<Vec<u8>> {
        self.to_bytes(runner)
    }
}
