//! The stored formats. Each has its own versioned structs, with explicit conversions from and to
//! the live types, so that a change to a live type never changes a file.

pub mod draws;
pub mod features;
pub mod fit;
pub mod header;
mod input;
pub mod json;
pub mod manifest;
mod model_spec;
#[cfg(feature = "deep")]
pub mod network;
pub mod recovery;
pub mod run;
pub mod snapshot;
pub mod successor;
