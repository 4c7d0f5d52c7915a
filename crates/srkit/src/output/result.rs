//! The trait that every result implements.

use std::any::Any;
use std::io::Write;
use std::path::{Path, PathBuf};

use srkit_core::{Error, Result, Runner};
use srkit_files::{OutputFile, TableFormat};
use srkit_plot::Figure;

use super::archive::Archive;
use super::file::{DataFile, DataFormat, create_no_archive_error, is_directory_path};
use super::kinds::Kinds;
use super::result_table::ResultTable;
use super::text::format_head;

const PREVIEW_ROW_COUNT: usize = 20;
/// The estimated time to write one row of a table.
const NANOS_PER_ROW: f64 = 50.0;

/// The result of a command: its summary, tables, figures and files.
///
/// The command line, Python and R use only this trait to show and save a result. An implementation
/// needs [`summary`](Self::summary), [`input_paths`](Self::input_paths) and
/// [`build_table`](Self::build_table). Each `kind` parameter is one that
/// [`list_kinds`](Self::list_kinds) returns: a [`Report`](crate::Report) validates the user's.
///
/// ```
/// use srkit::table::{Column, Table};
/// use srkit::{Output, Report, Result, ResultTable, Runner};
///
/// struct Squares(usize);
///
/// impl Output for Squares {
///     fn summary(&self) -> String {
///         format!("Squared {} numbers", self.0)
///     }
///
///     fn input_paths(&self) -> &[std::path::PathBuf] {
///         &[]
///     }
///
///     fn build_table(&self, _kind: &str, _runner: &Runner) -> Result<ResultTable<'_>> {
///         let mut table = Table::default();
///         table.push("square", Column::from_counts((1..=self.0).map(|number| number * number)))?;
///         Ok(table.into())
///     }
/// }
///
/// let mut csv = Vec::new();
/// Report::new(Squares(3)).write_csv(&mut csv, &Runner::default())?;
/// assert_eq!(csv, b"square\n1\n4\n9\n");
/// # Ok::<(), srkit::Error>(())
/// ```
pub trait Output: Any + Send + Sync {
    /// Returns one line that says what was read, how it was interpreted, and what was computed.
    fn summary(&self) -> String;

    /// The files that the result was computed from, which no output may replace.
    fn input_paths(&self) -> &[PathBuf];

    /// Returns the table of `kind`.
    ///
    /// # Errors
    ///
    /// Fails if the table cannot be computed, or if the call is cancelled.
    fn build_table(&self, kind: &str, runner: &Runner) -> Result<ResultTable<'_>>;

    /// Returns the kinds of table and figure. By default there is a single, unnamed kind.
    fn list_kinds(&self) -> Kinds<'_> {
        Kinds::default()
    }

    /// Returns what the result would need in order to have `kind`, for an error message.
    fn get_kind_requirement(&self, _kind: &str) -> Option<&'static str> {
        None
    }

    /// Returns the warnings that qualify the result.
    fn list_warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Returns the number of leading warnings that make the result unreliable. Front ends show them
    /// before its tables.
    fn count_critical_warnings(&self) -> usize {
        0
    }

    /// Returns the seed, whether given or drawn, if the result depends on one.
    fn get_seed(&self) -> Option<u64> {
        None
    }

    /// Draws the figure of `kind`.
    ///
    /// # Errors
    ///
    /// Fails if the result has no such figure, or if the call is cancelled.
    fn draw_figure(&self, _kind: &str, _runner: &Runner) -> Result<Figure> {
        Err(Error::usage("this result has no figure"))
    }

    /// Formats a few lines for a terminal. By default they are the first rows of table `kind`.
    ///
    /// # Errors
    ///
    /// Fails if the table cannot be computed.
    fn format_preview(&self, kind: &str, runner: &Runner) -> Result<String> {
        // One extra row makes `format_head` mark the table as truncated.
        let head = self.build_table(kind, runner)?.read_rows(0, PREVIEW_ROW_COUNT + 1)?;
        Ok(format_head(&head, PREVIEW_ROW_COUNT))
    }

    /// Returns the arrays of `kind`, with the labels of their axes.
    ///
    /// # Errors
    ///
    /// Fails if the result has no arrays, or if they cannot be computed.
    fn build_archive(&self, _kind: &str, _runner: &Runner) -> Result<Archive> {
        Err(create_no_archive_error())
    }

    /// Writes an npz archive to `file`: by default, that of [`build_archive`](Self::build_archive).
    ///
    /// # Errors
    ///
    /// Fails if the result has no arrays, or if `file` cannot be written.
    fn write_archive(&self, kind: &str, file: &mut OutputFile, runner: &Runner) -> Result<()> {
        self.build_archive(kind, runner)?.write_file(file, runner)
    }

    /// Writes all the files of the result into `directory`.
    ///
    /// # Errors
    ///
    /// Fails if the result is a single file, if `directory` cannot be written, or if that would
    /// replace an input or a file that srkit did not write.
    fn save_directory(&self, directory: &Path, _runner: &Runner) -> Result<()> {
        Err(Error::usage("this result is a single file, so it cannot be saved as a directory")
            .with_location(directory.display()))
    }

    /// Serialises the result for another process. Its [`ResultType`](crate::ResultType) decodes it.
    ///
    /// # Errors
    ///
    /// Fails if the result has no serialised form.
    fn encode(&self, _runner: &Runner) -> Result<Vec<u8>> {
        Err(Error::usage("this result cannot be serialised"))
    }

    /// Writes the result to `path`. By default that is one file in the format of its extension:
    /// csv, tsv, parquet or npz.
    ///
    /// # Errors
    ///
    /// Fails if the extension is not supported, or if `path` is an input or cannot be written.
    fn save(&self, path: &Path, runner: &Runner) -> Result<()> {
        save_data_file(self, path, runner)
    }

    /// Formats a few lines of the default kind for a terminal.
    ///
    /// # Errors
    ///
    /// Fails if the table cannot be computed.
    fn preview(&self, runner: &Runner) -> Result<String> {
        self.format_preview(self.list_kinds().default_file_table, runner)
    }

    /// Writes the default table to `sink` as CSV.
    ///
    /// # Errors
    ///
    /// Fails if the table cannot be computed, or if `sink` cannot be written.
    fn write_csv(&self, sink: &mut (dyn Write + Send), runner: &Runner) -> Result<()> {
        let table = self.build_table(self.list_kinds().default_file_table, runner)?;
        runner.run("Writing", NANOS_PER_ROW * table.row_count() as f64, |context| {
            TableFormat::Csv.write(sink, &table, context)
        })
    }
}

/// Saves `result` as a directory if `path` denotes one, and otherwise as a single file.
pub(crate) fn save_by_path_type(result: &impl Output, path: &Path, runner: &Runner) -> Result<()> {
    if is_directory_path(path) {
        result.save_directory(path, runner)
    } else {
        save_data_file(result, path, runner)
    }
}

/// Saves the default table of `result`, or its archive, to the file at `path`.
pub(super) fn save_data_file(
    result: &(impl Output + ?Sized),
    path: &Path,
    runner: &Runner,
) -> Result<()> {
    stage_data_file(result, &DataFile::new(path.into())?, runner)?.commit()
}

/// Writes the default table of `result`, or its archive, and returns the uncommitted file.
pub(super) fn stage_data_file(
    result: &(impl Output + ?Sized),
    data_file: &DataFile,
    runner: &Runner,
) -> Result<OutputFile> {
    let mut file = OutputFile::create(&data_file.path, result.input_paths())?;
    let kind = result.list_kinds().default_file_table;
    match data_file.format {
        DataFormat::Table(format) => {
            let table = result.build_table(kind, runner)?;
            runner.run("Writing", NANOS_PER_ROW * table.row_count() as f64, |context| {
                file.write(|sink| format.write(sink, &table, context))
            })?;
        }
        DataFormat::Archive => result.write_archive(kind, &mut file, runner)?,
    }
    Ok(file)
}
