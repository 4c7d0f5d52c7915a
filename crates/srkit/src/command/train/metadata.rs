//! The description of a training run that is saved with its model and its checkpoints.

use serde::Deserialize;
use srkit_core::table::Label;
use srkit_core::{Error, Result};
use srkit_deep::{Model, View};

use crate::format::network::StoredRunMetadata;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunMetadata {
    pub summary: String,
    pub view: View,
    /// The image size of a world, or 0 for any other source.
    pub pixels: usize,
    /// The states that the options made terminal.
    pub terminal: Vec<Label>,
    /// A hash of the source and of the initial model.
    pub fingerprint: u32,
    pub score: Option<f64>,
    /// The identifier of a custom environment, if it has one.
    pub environment: Option<String>,
}

impl RunMetadata {
    pub fn from_model(model: &Model) -> Result<Self> {
        let StoredRunMetadata { summary, view, pixels, terminal, fingerprint, score, environment } =
            StoredRunMetadata::deserialize(model.user_metadata())
                .map_err(|error| Error::data(format!("the model is corrupt ({error})")))?;
        Ok(Self { summary, view: view.into(), pixels, terminal, fingerprint, score, environment })
    }

    pub fn to_json(&self) -> serde_json::Value {
        let Self { summary, view, pixels, terminal, fingerprint, score, environment } =
            self.clone();
        let view = view.into();
        let stored_metadata =
            StoredRunMetadata { summary, view, pixels, terminal, fingerprint, score, environment };
        serde_json::json!(stored_metadata)
    }
}
