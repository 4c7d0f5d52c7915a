//! The header that every saved result has, in every version of its format.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use srkit_core::{Error, Result};

/// A kind of saved result.
pub struct Format {
    pub kind: &'static str,
    /// The name of the result in messages.
    pub noun: &'static str,
    /// The version that is written, and the latest that can be read.
    pub version: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FormatHeader {
    kind: String,
    format_version: u32,
    srkit_version: String,
}

impl Format {
    pub fn create_header(&self) -> FormatHeader {
        FormatHeader {
            kind: self.kind.into(),
            format_version: self.version,
            srkit_version: crate::VERSION.into(),
        }
    }

    /// Whether `json` has a header of this kind, in any version.
    pub fn is_kind_of(&self, json: &[u8]) -> bool {
        serde_json::from_slice::<FormatHeader>(json).is_ok_and(|header| header.kind == self.kind)
    }

    /// Deserialises `json` after checking its header.
    ///
    /// # Errors
    ///
    /// Fails if `json` is corrupt, is of another kind, or has a later format version.
    pub fn parse<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T> {
        let FormatHeader { kind, format_version, srkit_version } =
            serde_json::from_slice(json).map_err(|error| self.create_corrupt_file_error(error))?;
        if kind != self.kind {
            return Err(Error::data(format!("this is a saved {kind}, and no {}", self.noun)));
        }
        if format_version > self.version {
            return Err(Error::data(format!(
                "srkit {srkit_version} saved this in format {format_version}"
            ))
            .with_hint(format!(
                "this version opens up to format {}, so upgrade srkit",
                self.version
            )));
        }
        serde_json::from_slice(json).map_err(|error| self.create_corrupt_file_error(error))
    }

    pub fn create_corrupt_file_error(&self, cause: impl std::fmt::Display) -> Error {
        Error::data(format!("the saved {} is corrupt ({cause})", self.noun))
    }
}
