//! A result of any type, with a selected kind of table and figure.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use srkit_core::markov::States;
use srkit_core::table::Table;
use srkit_core::{Result, Runner};
use srkit_files::OutputFile;
use srkit_plot::Figure;

use super::archive::{Archive, Array};
use super::kinds::{Kinds, parse_kind};
use super::result::{Output, save_data_file};
use super::result_table::ResultTable;

/// A type-erased [`Output`] whose default kinds are the selected ones. Cloning is cheap.
#[derive(Clone)]
pub struct Report {
    result: Arc<dyn Output>,
    table_kind: Option<String>,
    figure_kind: Option<String>,
}

impl Report {
    /// Wraps `result`, with no kind selected.
    pub fn new(result: impl Output) -> Self {
        Self::from(Arc::new(result))
    }

    /// Returns the result if its type is `T`.
    pub fn downcast_ref<T: Output>(&self) -> Option<&T> {
        (&*self.result as &dyn Any).downcast_ref()
    }

    /// Returns the kinds of table. The first is the default.
    pub fn kinds(&self) -> Vec<&str> {
        self.result.list_kinds().tables
    }

    /// Selects the table of `kind`, and the figure of that kind if there is one. `None` keeps the
    /// selection.
    ///
    /// # Errors
    ///
    /// Fails if `kind` is not among the [`kinds`](Self::kinds).
    pub fn of_kind(&self, kind: Option<&str>) -> Result<Self> {
        let mut report = self.clone();
        if let Some(name) = kind {
            let kinds = self.result.list_kinds();
            let kind = parse_kind(name, &kinds.tables, self.get_kind_requirement(name))?;
            report.table_kind = Some(kind.into());
            if kinds.figures.contains(&kind) {
                report.figure_kind = Some(kind.into());
            }
        }
        Ok(report)
    }

    /// Selects the figure of `kind`. `None` keeps the selection.
    ///
    /// # Errors
    ///
    /// Fails if the result has no figure of `kind`.
    pub fn with_figure_kind(&self, kind: Option<&str>) -> Result<Self> {
        let mut report = self.clone();
        if let Some(name) = kind {
            let figure_kinds = self.result.list_kinds().figures;
            let kind = parse_kind(name, &figure_kinds, self.get_kind_requirement(name))?;
            report.figure_kind = Some(kind.into());
        }
        Ok(report)
    }

    /// Returns the selected table.
    ///
    /// # Errors
    ///
    /// Fails if the table cannot be computed, or would not fit in memory.
    pub fn table(&self, runner: &Runner) -> Result<Table> {
        self.build_table(self.list_kinds().default_table, runner)?.collect()
    }

    /// Draws the selected figure.
    ///
    /// # Errors
    ///
    /// Fails if the result has no figure, or nothing to draw in this one.
    pub fn figure(&self, runner: &Runner) -> Result<Figure> {
        self.draw_figure(self.list_kinds().default_figure, runner)
    }

    /// Returns the arrays that an npz file of the selected kind holds.
    ///
    /// # Errors
    ///
    /// Fails if the result has no arrays, or if they cannot be computed.
    pub fn arrays(&self, runner: &Runner) -> Result<Vec<Array>> {
        Ok(self.build_archive(self.list_kinds().default_table, runner)?.arrays)
    }

    /// Returns the labels of the axes of the [`arrays`](Self::arrays), by axis name.
    ///
    /// # Errors
    ///
    /// Fails if the result has no arrays, or if they cannot be computed.
    pub fn labels(&self, runner: &Runner) -> Result<Vec<(&'static str, States)>> {
        Ok(self.build_archive(self.list_kinds().default_table, runner)?.labels)
    }
}

impl<T: Output> From<Arc<T>> for Report {
    fn from(result: Arc<T>) -> Self {
        Self { result, table_kind: None, figure_kind: None }
    }
}

impl Output for Report {
    fn list_kinds(&self) -> Kinds<'_> {
        let mut kinds = self.result.list_kinds();
        if let Some(kind) = &self.table_kind {
            kinds.default_table = kind;
            kinds.default_file_table = kind;
        }
        if let Some(kind) = &self.figure_kind {
            kinds.default_figure = kind;
        }
        kinds
    }

    /// Writes the selected table to a file, or with no selection saves the result as its type does.
    fn save(&self, path: &Path, runner: &Runner) -> Result<()> {
        match self.table_kind {
            Some(_) => save_data_file(self, path, runner),
            None => self.result.save(path, runner),
        }
    }

    fn summary(&self) -> String {
        self.result.summary()
    }

    fn input_paths(&self) -> &[PathBuf] {
        self.result.input_paths()
    }

    fn build_table(&self, kind: &str, runner: &Runner) -> Result<ResultTable<'_>> {
        self.result.build_table(kind, runner)
    }

    fn get_kind_requirement(&self, kind: &str) -> Option<&'static str> {
        self.result.get_kind_requirement(kind)
    }

    fn list_warnings(&self) -> Vec<String> {
        self.result.list_warnings()
    }

    fn count_critical_warnings(&self) -> usize {
        self.result.count_critical_warnings()
    }

    fn get_seed(&self) -> Option<u64> {
        self.result.get_seed()
    }

    fn draw_figure(&self, kind: &str, runner: &Runner) -> Result<Figure> {
        self.result.draw_figure(kind, runner)
    }

    fn format_preview(&self, kind: &str, runner: &Runner) -> Result<String> {
        self.result.format_preview(kind, runner)
    }

    fn build_archive(&self, kind: &str, runner: &Runner) -> Result<Archive> {
        self.result.build_archive(kind, runner)
    }

    fn write_archive(&self, kind: &str, file: &mut OutputFile, runner: &Runner) -> Result<()> {
        self.result.write_archive(kind, file, runner)
    }

    fn save_directory(&self, directory: &Path, runner: &Runner) -> Result<()> {
        self.result.save_directory(directory, runner)
    }

    fn encode(&self, runner: &Runner) -> Result<Vec<u8>> {
        self.result.encode(runner)
    }
}
