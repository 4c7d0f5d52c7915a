//! The stored form of srkit's metadata in a model or a checkpoint. `srkit-deep` defines the rest,
//! and the format version.

use serde::{Deserialize, Serialize};
use srkit_core::table::Label;
use srkit_deep::View;

#[derive(Serialize, Deserialize)]
pub struct StoredRunMetadata {
    pub summary: String,
    pub view: StoredView,
    pub pixels: usize,
    #[serde(default)]
    pub terminal: Vec<Label>,
    pub fingerprint: u32,
    pub score: Option<f64>,
    /// Absent in version 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StoredView {
    Top,
    FirstPerson,
}

impl From<View> for StoredView {
    fn from(view: View) -> Self {
        match view {
            View::Top => Self::Top,
            View::FirstPerson => Self::FirstPerson,
        }
    }
}

impl From<StoredView> for View {
    fn from(view: StoredView) -> Self {
        match view {
            StoredView::Top => Self::Top,
            StoredView::FirstPerson => Self::FirstPerson,
        }
    }
}
