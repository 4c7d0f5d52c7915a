//! `srkit-manifest.json`: the files that srkit wrote into an output directory.

use serde::{Deserialize, Serialize};
use srkit_core::Result;

use crate::format::header::{Format, FormatHeader};

const FORMAT: Format = Format { kind: "manifest", noun: "manifest", version: 1 };

#[derive(Serialize, Deserialize)]
struct StoredManifest {
    #[serde(flatten)]
    header: FormatHeader,
    files: Vec<ManifestEntry>,
}

/// One file that srkit wrote. Its keys are part of the format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ManifestEntry {
    /// The kind of result that the file belongs to, such as `fit`.
    pub result: String,
    pub name: String,
    pub crc32: u32,
}

pub fn encode(files: Vec<ManifestEntry>) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec_pretty(&StoredManifest { header: FORMAT.create_header(), files })
        .map_err(std::io::Error::from)?)
}

/// Returns the entries of a manifest.
///
/// # Errors
///
/// Fails if `bytes` are corrupt, or have a later format version.
pub fn decode(bytes: &[u8]) -> Result<Vec<ManifestEntry>> {
    FORMAT.parse(bytes).map(|manifest: StoredManifest| manifest.files)
}
