//! The file from which an interrupted run resumes.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use srkit_core::{Error, ErrorKind, Result};
use srkit_deep::{DeviceKind, Settings, Trainer};
use srkit_files::OutputFile;

use super::metadata::RunMetadata;

pub const CHECKPOINT_FILE_NAME: &str = "checkpoint.safetensors";
/// The minimum time between checkpoints.
const MIN_INTERVAL: Duration = Duration::from_secs(1);
/// The time between checkpoints is also at least this multiple of the time to write one.
const MIN_INTERVAL_PER_WRITE_TIME: u32 = 50;

pub struct CheckpointFile {
    path: PathBuf,
    next_save_time: Instant,
}

impl CheckpointFile {
    pub fn new(directory: &Path) -> Self {
        Self { path: directory.join(CHECKPOINT_FILE_NAME), next_save_time: Instant::now() }
    }

    fn add_location(&self, error: impl Into<Error>) -> Error {
        error.into().with_location(self.path.display())
    }

    /// Returns the trainer in the file, or `None` if the file does not exist.
    pub fn load(&self, device: DeviceKind) -> Result<Option<Trainer>> {
        if !self.path.exists() {
            return Ok(None);
        }
        let read_trainer = || Trainer::from_bytes(&std::fs::read(&self.path)?, device);
        match read_trainer() {
            Ok(trainer) => Ok(Some(trainer)),
            Err(error) if error.kind() == ErrorKind::Data => {
                Err(self.add_location(error.with_hint("delete it to start again")))
            }
            Err(error) => Err(self.add_location(error)),
        }
    }

    /// Checks that the checkpoint's `trainer` has the same `settings` and `metadata` as this run,
    /// which may then resume and replace it.
    pub fn check_same_run(
        &self,
        trainer: &Trainer,
        settings: &Settings,
        metadata: &RunMetadata,
    ) -> Result<()> {
        let stored_settings = serde_json::json!(trainer.model().settings());
        let current_settings = serde_json::json!(settings);
        for (name, value) in stored_settings.as_object().into_iter().flatten() {
            if current_settings[name] != *value {
                let option = name.replace('_', "-");
                return Err(self.create_mismatch_error(&format!("had `--{option}` {value}")));
            }
        }
        let mut stored_metadata =
            RunMetadata::from_model(trainer.model()).map_err(|error| self.add_location(error))?;
        if let Some(identifier) = &stored_metadata.environment
            && stored_metadata.environment != metadata.environment
        {
            let difference = format!("had another world: the environment {identifier}");
            return Err(self.create_mismatch_error(&difference));
        }
        // A checkpoint without an identifier matches any.
        stored_metadata.environment.clone_from(&metadata.environment);
        if stored_metadata != *metadata {
            return Err(self.create_mismatch_error("had another world, view or `--init`"));
        }
        Ok(())
    }

    pub fn create_mismatch_error(&self, difference: &str) -> Error {
        let hint = "repeat its options to resume it, give another directory, or delete it";
        self.add_location(Error::usage(format!("this unfinished run {difference}")).with_hint(hint))
    }

    pub fn save_if_due(&mut self, trainer: &Trainer) -> Result<()> {
        let start_time = Instant::now();
        if start_time < self.next_save_time {
            return Ok(());
        }
        if let Some(directory) = self.path.parent() {
            std::fs::create_dir_all(directory).map_err(|error| self.add_location(error))?;
        }
        let mut file = OutputFile::create(&self.path, &[])?;
        let bytes = trainer.to_bytes()?;
        file.write(|sink| Ok(sink.write_all(&bytes)?))?;
        file.commit()?;
        let interval = MIN_INTERVAL.max(start_time.elapsed() * MIN_INTERVAL_PER_WRITE_TIME);
        self.next_save_time = Instant::now() + interval;
        Ok(())
    }

    pub fn remove(self) -> Result<()> {
        if self.path.exists() {
            std::fs::remove_file(&self.path).map_err(|error| self.add_location(error))?;
        }
        Ok(())
    }
}
