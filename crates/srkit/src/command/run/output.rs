//! The output directory and the terminal preview of a run.

use std::path::{Path, PathBuf};

use srkit_agents::Episode;
use srkit_core::table::{Column, Table};
use srkit_core::{Result, Runner};
use srkit_plot::{Figure, FigureFormat};
use strum::VariantArray;

use super::result::{RunFigure, RunTable, Runs};
use crate::format::run::RunV1;
use crate::output::directory::{FileContent, OutputDirectory, ResultKind};
use crate::output::text::format_head;
use crate::output::{Kinds, Output, ResultTable, save_by_path_type};

const FILE_NAMES: [&str; 8] = [
    "run.json",
    "episodes.csv",
    "values.csv",
    "successor.csv",
    "steps.csv",
    "curves.png",
    "values.png",
    "successor.png",
];
/// Maps with more panels than this are omitted from the output directory.
const MAX_SAVED_PANELS: usize = 100;
const PREVIEW_ROW_COUNT: usize = 40;

impl Runs {
    /// Checks that a run can be saved in the directory `path`.
    ///
    /// # Errors
    ///
    /// Fails if `path` cannot be written, or if saving would replace a file that srkit did not
    /// write.
    pub fn check_output_directory(path: &Path) -> Result<()> {
        OutputDirectory::new(path, ResultKind::Run, FILE_NAMES.map(Into::into).into(), &[])
            .map(drop)
    }

    /// Writes each table as CSV, each figure as PNG, and the settings as `run.json`.
    fn write_directory(&self, path: &Path, runner: &Runner) -> Result<()> {
        let output_directory = OutputDirectory::new(
            path,
            ResultKind::Run,
            FILE_NAMES.map(Into::into).into(),
            &self.input_paths,
        )?;
        let record =
            RunV1::new(&self.summary, &self.agents, self.run_count, self.seed, &self.settings);
        let has_sr = self.outcomes.iter().any(|outcome| !outcome.successor_rows.is_empty());
        let has_maps =
            self.agents.len() * self.phases.len() * self.row_states.len() <= MAX_SAVED_PANELS;
        let export_table = |kind| self.table(kind).map(FileContent::Table);
        let export_figure =
            |kind| self.figure(kind)?.render(FigureFormat::Png).map(FileContent::Bytes);
        let contents = [
            Some(FileContent::Bytes(record.to_bytes()?)),
            Some(export_table(RunTable::Episodes)?),
            Some(export_table(RunTable::Values)?),
            if has_sr { Some(export_table(RunTable::Successor)?) } else { None },
            if self.is_logged { Some(export_table(RunTable::Steps)?) } else { None },
            Some(export_figure(RunFigure::Curves)?),
            if has_maps { Some(export_figure(RunFigure::Values)?) } else { None },
            if has_sr && has_maps { Some(export_figure(RunFigure::Successor)?) } else { None },
        ];
        output_directory.write(contents, runner)
    }

    /// Returns, for each agent and phase, the mean steps and reward in the first and the last tenth
    /// of the episodes.
    fn build_overview_table(&self) -> Result<Table> {
        let mut table = Table::default();
        table.push(
            "agent",
            Column::from_labels(
                self.list_agent_phase_pairs()
                    .map(|(agent_index, _)| Some(self.agents[agent_index].clone())),
            ),
        )?;
        table.push(
            "phase",
            Column::from_labels(
                self.list_agent_phase_pairs()
                    .map(|(_, phase_index)| Some(self.phases[phase_index].clone())),
            ),
        )?;
        let get_steps: fn(&Episode) -> f64 = |episode| episode.step_count as f64;
        for (name, get_metric) in [("steps", get_steps), ("reward", |episode| episode.reward)] {
            for period in ["early", "late"] {
                let compute_mean = |(agent_index, phase_index)| {
                    let episodes =
                        self.list_outcomes(agent_index, phase_index).flat_map(|outcome| {
                            let count = outcome.episodes.len().div_ceil(10);
                            let start =
                                if period == "early" { 0 } else { outcome.episodes.len() - count };
                            &outcome.episodes[start..][..count]
                        });
                    episodes.clone().map(get_metric).sum::<f64>() / episodes.count() as f64
                };
                let means = self.list_agent_phase_pairs().map(compute_mean).collect();
                table.push(format!("{period} {name}"), Column::Numbers(means))?;
            }
        }
        Ok(table)
    }
}

impl Output for Runs {
    fn summary(&self) -> String {
        self.summary.clone()
    }

    fn input_paths(&self) -> &[PathBuf] {
        &self.input_paths
    }

    /// The default table of a file is the steps if they were logged, and otherwise the episodes.
    fn list_kinds(&self) -> Kinds<'_> {
        let tables = RunTable::VARIANTS.iter().map(Into::into).collect();
        let figures = RunFigure::VARIANTS.iter().map(Into::into).collect();
        let file_table = if self.is_logged { RunTable::Steps } else { RunTable::Episodes };
        Kinds {
            default_file_table: file_table.into(),
            default_figure: self.shown.into(),
            ..Kinds::new(tables, figures)
        }
    }

    fn list_warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    fn build_table(&self, kind: &str, _runner: &Runner) -> Result<ResultTable<'_>> {
        self.table(kind.parse()?).map(Into::into)
    }

    fn draw_figure(&self, kind: &str, _runner: &Runner) -> Result<Figure> {
        self.figure(kind.parse()?)
    }

    fn format_preview(&self, _kind: &str, _runner: &Runner) -> Result<String> {
        Ok(format_head(&self.build_overview_table()?, PREVIEW_ROW_COUNT))
    }

    fn save_directory(&self, directory: &Path, runner: &Runner) -> Result<()> {
        self.write_directory(directory, runner)
    }

    /// Saves every table and figure if `path` denotes a directory, and otherwise one table.
    fn save(&self, path: &Path, runner: &Runner) -> Result<()> {
        save_by_path_type(self, path, runner)
    }

    fn get_seed(&self) -> Option<u64> {
        Some(self.seed)
    }

    fn encode(&self, _runner: &Runner) -> Result<Vec<u8>> {
        self.to_bytes()
    }
}
