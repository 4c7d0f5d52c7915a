//! A fit as tables, figures and files.

use std::path::{Path, PathBuf};

use srkit_core::{Error, Result, Runner};
use srkit_files::OutputFile;
use srkit_plot::Figure;
use strum::VariantArray;

use super::figure::FitFigure;
use super::result::Fit;
use crate::output::text::format_head;
use crate::output::{Archive, Kinds, Output, ResultTable};

const PREVIEW_ROW_COUNT: usize = 20;

impl Output for Fit {
    fn summary(&self) -> String {
        Fit::summary(self)
    }

    fn input_paths(&self) -> &[PathBuf] {
        &self.model.input_paths
    }

    fn list_kinds(&self) -> Kinds<'_> {
        let sampler = self.estimates().sampler.as_ref();
        let figures = (FitFigure::VARIANTS.iter())
            .filter(|kind| sampler.is_some() || !kind.needs_draws())
            .map(Into::into)
            .collect();
        let mut tables = vec!["group", "subjects", "trials", "priors"];
        if let Some(sampler) = sampler {
            tables.push("draws");
            if !sampler.is_prior_only {
                tables.push("log_likelihood");
            }
        }
        Kinds::new(tables, figures)
    }

    fn get_kind_requirement(&self, kind: &str) -> Option<&'static str> {
        match kind {
            "draws" | "predictive" | "trace" => Some("a fit with `--method` bayes"),
            "log_likelihood" => Some("a fit with `--method` bayes, and without `--prior-only`"),
            _ => None,
        }
    }

    fn list_warnings(&self) -> Vec<String> {
        self.estimates().warnings.clone()
    }

    fn count_critical_warnings(&self) -> usize {
        self.estimates().critical_warning_count
    }

    fn get_seed(&self) -> Option<u64> {
        Some(self.estimates().seed)
    }

    fn build_table(&self, kind: &str, runner: &Runner) -> Result<ResultTable<'_>> {
        let table = match kind {
            "subjects" => self.subjects()?,
            "trials" => self.trials(runner)?,
            "priors" => self.build_prior_table()?,
            "draws" => self.build_draw_table()?,
            "log_likelihood" => self.build_log_likelihood_table(runner)?,
            _ => self.group()?,
        };
        Ok(table.into())
    }

    fn draw_figure(&self, kind: &str, runner: &Runner) -> Result<Figure> {
        self.figure(kind.parse()?, runner)
    }

    /// Formats every row of the table of `kind`, unless it has rows for each draw.
    fn format_preview(&self, kind: &str, runner: &Runner) -> Result<String> {
        let max_row_count = match kind {
            "group" => return Fit::preview(self),
            "draws" | "log_likelihood" => PREVIEW_ROW_COUNT,
            _ => usize::MAX,
        };
        Ok(format_head(&self.build_table(kind, runner)?.collect()?, max_row_count))
    }

    fn build_archive(&self, kind: &str, runner: &Runner) -> Result<Archive> {
        match kind {
            "draws" => self.build_draw_archive(),
            "log_likelihood" => self.build_log_likelihood_archive(runner),
            _ => Err(Error::usage("a fit has arrays only for `--kind` draws or log_likelihood")),
        }
    }

    fn write_archive(&self, kind: &str, file: &mut OutputFile, runner: &Runner) -> Result<()> {
        if kind == "draws" {
            return file.write(|sink| self.write_draw_archive(sink, None, runner));
        }
        self.build_archive(kind, runner)?.write_file(file, runner)
    }

    fn save_directory(&self, directory: &Path, runner: &Runner) -> Result<()> {
        Fit::save(self, directory, runner)
    }

    /// Saves the fit as a directory, whatever the form of `path`.
    fn save(&self, path: &Path, runner: &Runner) -> Result<()> {
        self.save_directory(path, runner)
    }

    fn encode(&self, runner: &Runner) -> Result<Vec<u8>> {
        self.encode_with_draws(runner)
    }
}
