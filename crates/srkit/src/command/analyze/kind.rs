//! The kinds of analysis.

use serde::{Deserialize, Serialize};
use srkit_core::message::{alternatives, choose, quote_text};
use srkit_core::{Error, Result};
use std::str::FromStr;
use strum::{Display, VariantArray};

/// The kind of analysis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Question {
    /// Place fields: columns of the SR.
    Fields,
    /// The leading eigenvalues and their eigenvectors: grid fields.
    Spectrum,
    /// Communities, and the edges between them.
    Subgoals,
    /// The representational dissimilarity matrix of the SR's rows, and its two-dimensional
    /// embedding.
    Similarity,
    /// The discount at the first arrival: F\[s, j\] = M\[s, j\]/M\[j, j\].
    FirstOccupancy,
    /// The predecessor representation: the discounted visits that precede a state.
    Predecessors,
    /// The default representation, and the policy that it implies for given rewards.
    Default,
}

impl Question {
    /// Returns the kinds of table and figure that this analysis can produce. The first is the
    /// default.
    pub fn kinds(self) -> &'static [&'static str] {
        match self {
            Self::Fields => &["fields"],
            Self::Spectrum => &["vectors", "eigenvalues"],
            Self::Subgoals => &["groups", "doors"],
            Self::Similarity => &["pairs", "square", "embedding"],
            Self::FirstOccupancy | Self::Predecessors => &["matrix"],
            Self::Default => &["values", "policy", "matrix"],
        }
    }
}

impl FromStr for Question {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        choose("analysis", text, Self::VARIANTS).map_err(|_| {
            Error::usage(format!("there is no analysis {}", quote_text(text)))
                .with_hint(alternatives(text, "analyses", Self::VARIANTS))
        })
    }
}
