//! The revision of the model definition and estimators under which a fit was made.

use serde::{Deserialize, Serialize};

/// Selects how a formula is interpreted and estimated. A saved fit keeps its revision, so its
/// likelihood, its tables and the refits that validate it (cross-validation and recovery) remain
/// those of the model that was fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Revision {
    /// The revision of files in format 1. Subjects share one state set, covariates are not centred,
    /// a boolean or a numeric `option` is a number, and `ml` averages every subject's weights.
    V1,
    /// The revision that the manual describes.
    V2,
}

impl Revision {
    /// The revision of every new model.
    pub const CURRENT: Self = Self::V2;
}
