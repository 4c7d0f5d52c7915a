//! Snapshots of objects that callers step one transition at a time, for Python's pickle and copy.
//!
//! They hold the live structs, so a change to the fields of one must raise its version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use srkit_core::Result;

use crate::format::header::{Format, FormatHeader};
use crate::format::json;

pub const AGENT: Snapshot = Snapshot(Format { kind: "agent", noun: "agent", version: 1 });
pub const LEARNER: Snapshot = Snapshot(Format { kind: "learner", noun: "learner", version: 1 });
pub const SIMULATION: Snapshot =
    Snapshot(Format { kind: "simulation", noun: "simulation", version: 1 });

/// A kind of snapshot.
pub struct Snapshot(Format);

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    #[serde(skip_deserializing, flatten)]
    header: Option<FormatHeader>,
    state: T,
}

impl Snapshot {
    pub fn serialize_state(&self, state: &impl Serialize) -> Result<Vec<u8>> {
        json::to_bytes(&Envelope { header: Some(self.0.create_header()), state })
    }

    pub fn deserialize_state<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        self.0.parse(bytes).map(|envelope: Envelope<T>| envelope.state)
    }
}
