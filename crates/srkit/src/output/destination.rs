//! Validated output paths for the table and the figure of a result.

use std::path::{Path, PathBuf};

use srkit_core::{Result, Runner};
use srkit_files::OutputFile;

use super::file::{
    DataFile, FigureFile, create_no_archive_error, is_archive_path, is_directory_path,
};
use super::result::{Output, stage_data_file};

/// The files to which the table and the figure of a result will be written.
#[derive(Clone, Debug)]
pub struct Destination {
    data_file: Option<DataFile>,
    figure_file: Option<FigureFile>,
}

impl Destination {
    /// Validates `table_path` and `figure_path` before the result is computed.
    ///
    /// # Errors
    ///
    /// Fails if a path has an unsupported extension, or cannot be written.
    pub fn new(table_path: Option<PathBuf>, figure_path: Option<PathBuf>) -> Result<Self> {
        Ok(Self {
            data_file: table_path.map(DataFile::new).transpose()?,
            figure_file: figure_path.map(FigureFile::new).transpose()?,
        })
    }

    /// Validates the `path` for a result that has no arrays, before the result is computed.
    ///
    /// # Errors
    ///
    /// Fails if `path` ends in `.npz`.
    pub fn check_not_archive(path: &Path) -> Result<()> {
        if is_archive_path(path) { Err(create_no_archive_error()) } else { Ok(()) }
    }

    /// Whether `path` denotes a directory: it is one, ends in a separator, or has no extension.
    pub fn is_directory_path(path: &Path) -> bool {
        is_directory_path(path)
    }

    /// Writes the default table and figure of `result`. Neither file replaces an existing one until
    /// both are complete.
    ///
    /// # Errors
    ///
    /// Fails if a path is an input of `result` or cannot be written, or if `result` has no such
    /// output.
    pub fn write(&self, result: &(impl Output + ?Sized), runner: &Runner) -> Result<()> {
        let mut staged_files = Vec::new();
        if let Some(figure_file) = &self.figure_file {
            let mut file = OutputFile::create(&figure_file.path, result.input_paths())?;
            let figure = result.draw_figure(result.list_kinds().default_figure, runner)?;
            figure_file.write_figure(&figure, &mut file)?;
            staged_files.push(file);
        }
        if let Some(data_file) = &self.data_file {
            staged_files.push(stage_data_file(result, data_file, runner)?);
        }
        for file in staged_files {
            file.commit()?;
        }
        Ok(())
    }
}
