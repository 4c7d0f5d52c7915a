//! JSON serialisation with srkit's error type.

use serde::Serialize;
use serde::de::DeserializeOwned;
use srkit_core::Result;

pub fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(value).map_err(std::io::Error::from)?)
}

pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Ok(serde_json::from_slice(bytes).map_err(std::io::Error::from)?)
}
