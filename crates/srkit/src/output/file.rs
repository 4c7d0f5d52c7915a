//! Output paths, and the formats that their extensions select.

use std::io::Write;
use std::path::{Path, PathBuf};

use srkit_core::{Error, Result};
use srkit_files::{OutputFile, TableFormat, get_extension};
use srkit_plot::{Figure, FigureFormat};

/// A writable path for a table or an npz archive.
#[derive(Clone, Debug)]
pub(super) struct DataFile {
    pub path: PathBuf,
    pub format: DataFormat,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum DataFormat {
    Table(TableFormat),
    Archive,
}

impl DataFile {
    /// Checks that `path` has a supported extension, and is writable.
    pub fn new(path: PathBuf) -> Result<Self> {
        let format = match TableFormat::from_extension(&get_extension(&path)) {
            Some(format) => DataFormat::Table(format),
            None if is_archive_path(&path) => DataFormat::Archive,
            None => {
                let error = Error::usage("the name must end in .csv, .tsv, .parquet or .npz");
                return Err(error.with_location(path.display()));
            }
        };
        OutputFile::create(&path, &[])?;
        Ok(Self { path, format })
    }
}

/// A writable path for a figure.
#[derive(Clone, Debug)]
pub(super) struct FigureFile {
    pub path: PathBuf,
    format: FigureFormat,
}

impl FigureFile {
    /// Checks that `path` has a supported extension, and is writable.
    pub fn new(path: PathBuf) -> Result<Self> {
        let Some(format) = FigureFormat::named(&get_extension(&path)) else {
            let error = Error::usage("a figure's name must end in .png, .svg or .pdf");
            return Err(error.with_location(path.display()));
        };
        OutputFile::create(&path, &[])?;
        Ok(Self { path, format })
    }

    /// Renders `figure` into `file`, and leaves that uncommitted.
    pub fn write_figure(&self, figure: &Figure, file: &mut OutputFile) -> Result<()> {
        file.write(|sink| Ok(sink.write_all(&figure.render(self.format)?)?))
    }
}

/// Writes `figure` in the format of the extension of `path`: png, svg or pdf.
///
/// # Errors
///
/// Fails if the extension is none of these, or if the file cannot be written.
pub fn save_figure(figure: &Figure, path: &Path) -> Result<()> {
    let figure_file = FigureFile::new(path.into())?;
    let mut file = OutputFile::create(path, &[])?;
    figure_file.write_figure(figure, &mut file)?;
    file.commit()
}

/// Whether `path` denotes a directory: it is one, ends in a separator, or has no extension.
pub(super) fn is_directory_path(path: &Path) -> bool {
    let ends_in_separator = path.to_string_lossy().ends_with(std::path::is_separator);
    path != "-" && (path.is_dir() || ends_in_separator || path.extension().is_none())
}

pub(super) fn is_archive_path(path: &Path) -> bool {
    get_extension(path) == "npz"
}

pub(super) fn create_no_archive_error() -> Error {
    Error::usage("this result is only a table, so it cannot be saved as .npz")
        .with_hint("use .csv, .tsv or .parquet")
}
