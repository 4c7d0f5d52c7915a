//! Opens a saved result of any kind.

use std::path::Path;

use srkit_core::Result;

use crate::command::fit;
use crate::command::recover::load_recovery;
use crate::{Features, Fit, Recovery, Sweep, load, load_features, load_fit};

/// The result that a file or a directory holds.
pub enum Saved {
    /// An npz of one SR or several.
    Sweep(Sweep),
    /// An npz of successor features.
    Features(Features),
    /// A fit's directory, or its `fit.json`.
    Fit(Box<Fit>),
    /// A recovery's directory, or its `recovery.jsonl`.
    Recovery(Recovery),
}

impl Saved {
    /// Opens the result at `path`, and detects its kind.
    ///
    /// # Errors
    ///
    /// Fails if `path` holds none of these kinds, is corrupt, or is in a later format.
    pub fn open(path: &Path) -> Result<Self> {
        if !path.join(fit::FIT_FILE_NAME).exists()
            && let Some(recovery) = load_recovery(path)?
        {
            Ok(Self::Recovery(recovery))
        } else if path.is_dir() || srkit_files::get_extension(path) == "json" {
            load_fit(path).map(Box::new).map(Self::Fit)
        } else if Features::is_saved(path) {
            load_features(path).map(Self::Features)
        } else {
            load(path).map(Self::Sweep)
        }
    }
}
