//! A trained network and its output directory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use srkit_core::{Error, Result, Runner};
use srkit_deep::{DeviceKind, Model};
use srkit_plot::{Figure, FigureFormat};

use super::checkpoint::CHECKPOINT_FILE_NAME;
use super::metadata::RunMetadata;
use super::metrics::{build_metrics_table, draw_metrics};
use crate::output::directory::{FileContent, OutputDirectory, ResultKind};
use crate::output::{Kinds, Output, Report, ResultTable};

const MODEL_FILE_NAME: &str = "model.safetensors";
const FILE_NAMES: [&str; 3] = [MODEL_FILE_NAME, "metrics.csv", "metrics.png"];

/// A trained model, with the metadata of its training run. Cloning is cheap.
#[derive(Clone)]
pub struct Network {
    model: Arc<Model>,
    metadata: Arc<RunMetadata>,
    /// The file that it was loaded from, if any.
    input_paths: Vec<PathBuf>,
}

/// Loads a network from its output directory, or from its `model.safetensors`.
///
/// # Errors
/// Fails if the file cannot be read, is truncated or corrupt, or has a later format.
pub fn load_network(path: &Path, device: DeviceKind) -> Result<Network> {
    let model_path = if path.is_dir() { path.join(MODEL_FILE_NAME) } else { path.into() };
    let result = match std::fs::read(&model_path) {
        Ok(bytes) => Network::from_bytes(&bytes, device),
        Err(error) if path.join(CHECKPOINT_FILE_NAME).exists() => Err(Error::from(error)
            .with_hint("its training is unfinished, and the same command resumes it")),
        Err(error) => Err(error.into()),
    };
    let network = result.map_err(|error| error.with_location(model_path.display()))?;
    Ok(Network { input_paths: vec![model_path], ..network })
}

impl Network {
    pub(super) fn new(model: Model) -> Result<Self> {
        let metadata = Arc::new(RunMetadata::from_model(&model)?);
        Ok(Self { model: Arc::new(model), metadata, input_paths: Vec::new() })
    }

    /// Returns the model, which has φ, ψ, Q and w.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Returns a copy whose model has been changed by `edit`, for example to other weights or
    /// another task.
    ///
    /// # Errors
    /// Fails with the error of `edit`.
    pub fn with_edited_model(&self, edit: impl FnOnce(&mut Model) -> Result<()>) -> Result<Self> {
        let mut model = self.model().clone();
        edit(&mut model)?;
        Self::new(model)
    }

    /// Returns the performance at the end of training: the fraction of a maze's states from which
    /// the greedy policy is optimal, or its success rate in the household.
    pub fn score(&self) -> Option<f64> {
        self.metadata.score
    }

    pub(super) fn metadata(&self) -> &RunMetadata {
        &self.metadata
    }

    /// Returns the training metrics, as a table and a figure.
    pub fn report(&self) -> Report {
        Report::new(self.clone())
    }

    /// Checks that a network can be saved at `path` without replacing the file of
    /// `initial_network`.
    pub(super) fn open_directory(
        path: &Path,
        initial_network: Option<&Self>,
    ) -> Result<OutputDirectory> {
        let input_paths = initial_network.map_or(&[][..], |network| &network.input_paths);
        OutputDirectory::new(
            path,
            ResultKind::Network,
            FILE_NAMES.map(Into::into).into(),
            input_paths,
        )
    }

    /// Writes `model.safetensors`, `metrics.csv` and `metrics.png` to `directory`.
    ///
    /// # Errors
    /// Fails if a file cannot be written, or would replace one that srkit did not write.
    pub fn save(&self, directory: &Path, runner: &Runner) -> Result<()> {
        let figure = self.draw_figure("metrics", runner)?.render(FigureFormat::Png)?;
        let contents = [
            FileContent::Bytes(self.model().to_bytes()?),
            FileContent::Table(self.report().table(runner)?),
            FileContent::Bytes(figure),
        ];
        Self::open_directory(directory, None)?.write(contents.map(Some), runner)
    }

    /// Deserialises the result of [`Model::to_bytes`].
    ///
    /// # Errors
    /// Fails if `bytes` are truncated or corrupt, or have a later format.
    pub fn from_bytes(bytes: &[u8], device: DeviceKind) -> Result<Self> {
        Self::new(Model::from_bytes(bytes, device)?)
    }
}

impl Output for Network {
    fn list_kinds(&self) -> Kinds<'_> {
        Kinds::from_names(["metrics"])
    }

    fn input_paths(&self) -> &[PathBuf] {
        &[]
    }

    fn summary(&self) -> String {
        self.metadata.summary.clone()
    }

    fn build_table(&self, _: &str, _: &Runner) -> Result<ResultTable<'_>> {
        Ok(build_metrics_table(self.model().metrics())?.into())
    }

    fn draw_figure(&self, _: &str, _: &Runner) -> Result<Figure> {
        draw_metrics(self.model().metrics())
    }

    fn get_seed(&self) -> Option<u64> {
        Some(self.model().settings().seed)
    }

    fn save_directory(&self, directory: &Path, runner: &Runner) -> Result<()> {
        Network::save(self, directory, runner)
    }

    fn encode(&self, _runner: &Runner) -> Result<Vec<u8>> {
        self.model().to_bytes()
    }
}
