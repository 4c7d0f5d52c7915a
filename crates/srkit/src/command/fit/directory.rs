//! Saving and loading the directory that holds a fit's files.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use srkit_core::{Error, Result, Runner};
use srkit_files::{TableFormat, npz};
use srkit_fit::{FitOptions, Method};

use super::model::Model;
use super::result::Fit;
use super::saved::FIT_FILE_NAME;
use crate::format::fit::encode_fit;
use crate::output::directory::{FileContent, OutputDirectory, ResultKind};

const DRAWS_FILE_NAME: &str = "draws.npz";
/// The files that every fit has.
const FILE_NAMES: [&str; 5] =
    [FIT_FILE_NAME, "group.csv", "subjects.csv", "trials.csv", "report.html"];

/// Loads a fit from `path`, which is its directory or its `fit.json`. A Bayesian fit gets the draws
/// of the `draws.npz` in that directory, if there is one.
///
/// # Errors
///
/// `fit.json` is missing, a file is unreadable or corrupt or has a later format version, or
/// `draws.npz` belongs to another fit.
pub fn load_fit(path: &Path) -> Result<Fit> {
    let file_path = if path.is_dir() { path.join(FIT_FILE_NAME) } else { path.into() };
    if path.is_dir() && !file_path.exists() {
        let error =
            Error::data(format!("the directory holds no fit, since it has no {FIT_FILE_NAME}"));
        return Err(error
            .with_hint("the tables of a run or a reproduction are read as any CSV is")
            .with_location(path.display()));
    }
    let mut fit =
        read_fit_file(&file_path).map_err(|error| error.with_location(file_path.display()))?;
    let directory = file_path.parent().unwrap_or(Path::new(""));
    let draws_path = directory.join(DRAWS_FILE_NAME);
    let has_draws_file = fit.estimates().sampler.is_some() && draws_path.is_file();
    if has_draws_file && fit.estimates().draws.is_none() {
        fit = read_draws_file(fit, &draws_path).map_err(|error| {
            error
                .with_hint("restore the fit's own draws.npz, or move this one away to open the fit without draws")
                .with_location(draws_path.display())
        })?;
    }
    let model = &mut fit.model;
    model.record = Arc::new(model.record.with_resolved_files(directory));
    model.input_paths = FILE_NAMES.map(|name| directory.join(name)).into();
    model.input_paths.extend(has_draws_file.then_some(draws_path));
    model.input_paths.extend_from_slice(&model.record.files);
    Ok(fit)
}

fn read_fit_file(path: &Path) -> Result<Fit> {
    if TableFormat::from_extension(&srkit_files::get_extension(path)).is_some() {
        return Err(Error::usage("this is a table, not a fit; give the fit's directory"));
    }
    Fit::from_bytes(&std::fs::read(path)?)
}

fn read_draws_file(fit: Fit, path: &Path) -> Result<Fit> {
    fit.attach_draws(&mut npz::Reader::new(BufReader::new(File::open(path)?))?)
}

impl Model {
    /// Checks the directory at `path`, into which a fit of this model will be written.
    ///
    /// # Errors
    ///
    /// It cannot be written, or that would replace an input or a file that srkit did not write.
    pub fn check_output_directory(&self, path: &Path) -> Result<()> {
        self.open_directory(path, false).map(drop)
    }

    /// Does as [`Self::check_output_directory`], and also checks `draws.npz` if a fit with
    /// `options` will have draws.
    ///
    /// # Errors
    ///
    /// The errors of [`Self::check_output_directory`].
    pub fn check_output_files(&self, path: &Path, options: &FitOptions) -> Result<()> {
        let has_draws =
            options.method.map_or(self.subjects().len() > 1, |method| method == Method::Bayes);
        self.open_directory(path, has_draws).map(drop)
    }

    fn open_directory(&self, path: &Path, has_draws: bool) -> Result<OutputDirectory> {
        // A fit that was loaded from a directory may be saved there again, so only its data files
        // are protected.
        let was_loaded = self.input_paths.first().is_some_and(|path| path.ends_with(FIT_FILE_NAME));
        let protected_paths = if was_loaded { &self.record.files } else { &self.input_paths };
        let names = FILE_NAMES.into_iter().chain(has_draws.then_some(DRAWS_FILE_NAME));
        OutputDirectory::new(
            path,
            ResultKind::Fit,
            names.map(Into::into).collect(),
            protected_paths,
        )
    }
}

impl Fit {
    /// Writes `group.csv`, `subjects.csv`, `trials.csv`, `report.html` and `fit.json` into
    /// `directory`, and `draws.npz` if the fit has draws. Otherwise it removes the `draws.npz` of
    /// the fit that it replaces.
    ///
    /// # Errors
    ///
    /// The errors of [`Model::check_output_directory`], or the call is cancelled.
    pub fn save(&self, directory: &Path, runner: &Runner) -> Result<()> {
        let has_draws = self.estimates().draws.is_some();
        let output_directory = self.model.open_directory(directory, has_draws)?;
        let [group, subjects, trials] =
            [self.group()?, self.subjects()?, self.trials(runner)?].map(FileContent::Table);
        let report = FileContent::Bytes(self.report(runner)?.into_bytes());
        std::fs::create_dir_all(directory)
            .map_err(|error| Error::from(error).with_location(directory.display()))?;
        let record = &self.model.record;
        let relative_paths = record.list_relative_files(directory);
        let json = encode_fit(&self.model, Some(self.estimates()), record, &relative_paths)?;
        let contents = [FileContent::Bytes(json), group, subjects, trials, report];
        let draws = has_draws.then(|| self.encode_draw_archive(None, runner)).transpose()?;
        let contents = contents.into_iter().chain(draws.map(FileContent::Bytes));
        output_directory.write(contents.map(Some), runner)
    }
}
