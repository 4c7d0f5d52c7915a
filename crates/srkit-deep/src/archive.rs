//! The container of models and checkpoints: safetensors, with a JSON header in its metadata.

use std::collections::HashMap;
use std::fmt::Display;

use bytemuck::Pod;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use srkit_core::{Error, Result};

/// The format version that is written, and the latest that can be read.
const FORMAT_VERSION: u32 = 2;
/// The key of the [`Header`] in the safetensors metadata.
const HEADER_KEY: &str = "srkit";

/// What an archive contains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ArchiveKind {
    Model,
    /// A model with its optimiser state and replay buffer.
    Checkpoint,
}

impl ArchiveKind {
    /// Returns the error for an archive of this kind that is invalid because of `cause`.
    pub fn create_corruption_error(self, cause: impl Display) -> Error {
        Error::data(format!("the {self} is truncated or corrupt ({cause})"))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Header<T> {
    pub kind: String,
    pub format_version: u32,
    pub srkit_version: String,
    pub description: T,
}

impl<T> Header<T> {
    pub fn new(kind: ArchiveKind, description: T) -> Self {
        Self {
            kind: kind.to_string(),
            format_version: FORMAT_VERSION,
            srkit_version: env!("CARGO_PKG_VERSION").into(),
            description,
        }
    }
}

struct NamedArray {
    name: String,
    dtype: Dtype,
    shape: [usize; 2],
    bytes: Vec<u8>,
}

/// Collects named row-major matrices.
pub struct ArchiveWriter {
    kind: ArchiveKind,
    arrays: Vec<NamedArray>,
    /// The name of the first array that contained NaN or an infinity.
    non_finite_name: Option<String>,
}

impl ArchiveWriter {
    pub fn new(kind: ArchiveKind) -> Self {
        Self { kind, arrays: Vec::new(), non_finite_name: None }
    }

    pub fn kind(&self) -> ArchiveKind {
        self.kind
    }

    pub fn write_floats(&mut self, name: &str, values: &[f32], column_count: usize) {
        if !are_finite(values) {
            self.non_finite_name.get_or_insert_with(|| name.into());
        }
        self.write_array(name, Dtype::F32, values, column_count);
    }

    pub fn write_words(&mut self, name: &str, words: &[u32], column_count: usize) {
        self.write_array(name, Dtype::U32, words, column_count);
    }

    fn write_array<T: Pod>(&mut self, name: &str, dtype: Dtype, values: &[T], column_count: usize) {
        let shape = [values.len() / column_count, column_count];
        let bytes = bytemuck::cast_slice(values).into();
        self.arrays.push(NamedArray { name: name.into(), dtype, shape, bytes });
    }

    /// Serialises the arrays with `header`.
    ///
    /// # Errors
    /// Fails if a float is not finite, since the archive could not be read back.
    pub fn into_bytes(self, header: &Header<impl Serialize>) -> Result<Vec<u8>> {
        if let Some(name) = self.non_finite_name {
            return Err(self.kind.create_corruption_error(format!("{name} is not finite")));
        }
        let json = serde_json::to_string(header).map_err(std::io::Error::from)?;
        let metadata = HashMap::from([(HEADER_KEY.into(), json)]);
        let mut views = Vec::with_capacity(self.arrays.len());
        for NamedArray { name, dtype, shape, bytes } in &self.arrays {
            let view = TensorView::new(*dtype, shape.to_vec(), bytes);
            views.push((name, view.map_err(std::io::Error::other)?));
        }
        Ok(safetensors::serialize(views, Some(metadata)).map_err(std::io::Error::other)?)
    }
}

/// Reads named row-major matrices. A read fails if the array is missing, has another type or
/// `column_count`, or contains a float that is not finite.
pub struct ArchiveReader<'a> {
    kind: ArchiveKind,
    arrays: SafeTensors<'a>,
}

impl<'a> ArchiveReader<'a> {
    /// Returns a reader of `bytes`, and the description in their header.
    ///
    /// # Errors
    /// Fails if `bytes` are truncated or corrupt, are of another `kind`, or have a later format.
    pub fn open<T: DeserializeOwned>(kind: ArchiveKind, bytes: &'a [u8]) -> Result<(Self, T)> {
        let (_, index) = SafeTensors::read_metadata(bytes)
            .map_err(|error| kind.create_corruption_error(error))?;
        let Some(json) = index.metadata().as_ref().and_then(|metadata| metadata.get(HEADER_KEY))
        else {
            return Err(Error::data("srkit did not write this file"));
        };
        let header: Header<serde_json::Value> =
            serde_json::from_str(json).map_err(|error| kind.create_corruption_error(error))?;
        if header.kind != kind.to_string() {
            return Err(Error::data(format!("this is a {}, not a {kind}", header.kind)));
        }
        if header.format_version > FORMAT_VERSION {
            let version = header.srkit_version;
            let message = format!("the {kind} was saved in a later format, by srkit {version}");
            return Err(Error::data(message).with_hint("upgrade srkit"));
        }
        let arrays =
            SafeTensors::deserialize(bytes).map_err(|error| kind.create_corruption_error(error))?;
        let description = serde_json::from_value(header.description)
            .map_err(|error| kind.create_corruption_error(error))?;
        Ok((Self { kind, arrays }, description))
    }

    pub fn kind(&self) -> ArchiveKind {
        self.kind
    }

    /// Reads a matrix of floats with any number of rows.
    pub fn read_floats(&self, name: &str, column_count: usize) -> Result<Vec<f32>> {
        let values = self.read_array(name, Dtype::F32, column_count)?;
        if !are_finite(&values) {
            return Err(self.kind.create_corruption_error(format!("{name} is not finite")));
        }
        Ok(values)
    }

    /// Reads a matrix of floats that must have this `shape`.
    pub fn read_floats_with_shape(&self, name: &str, shape: [usize; 2]) -> Result<Vec<f32>> {
        let [row_count, column_count] = shape;
        let values = self.read_floats(name, column_count)?;
        if values.len() != row_count * column_count {
            return Err(self.kind.create_corruption_error(format!("{name} has the wrong size")));
        }
        Ok(values)
    }

    /// Overwrites `values` with a column of the same length.
    pub fn read_column(&self, name: &str, values: &mut [f32]) -> Result<()> {
        values.copy_from_slice(&self.read_floats_with_shape(name, [values.len(), 1])?);
        Ok(())
    }

    /// Reads a matrix of 32-bit words with any number of rows.
    pub fn read_words(&self, name: &str, column_count: usize) -> Result<Vec<u32>> {
        self.read_array(name, Dtype::U32, column_count)
    }

    fn read_array<T: Pod>(&self, name: &str, dtype: Dtype, column_count: usize) -> Result<Vec<T>> {
        match self.arrays.tensor(name) {
            Ok(view) if view.dtype() == dtype && view.shape().get(1..) == Some(&[column_count]) => {
                Ok(view.data().chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
            }
            _ => {
                let cause = format!("{name} is missing, or has the wrong shape");
                Err(self.kind.create_corruption_error(cause))
            }
        }
    }
}

fn are_finite(values: &[f32]) -> bool {
    values.iter().all(|value| value.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_model(values: &[f32]) -> Result<Vec<u8>> {
        let mut writer = ArchiveWriter::new(ArchiveKind::Model);
        writer.write_floats("w", values, 2);
        writer.into_bytes(&Header::new(ArchiveKind::Model, 7))
    }

    #[test]
    fn arrays_are_read_only_with_their_kind_name_type_and_shape() {
        let values = [1.0, 2.0, 3.0, 4.0];
        let bytes = write_model(&values).unwrap();
        let (reader, description) = ArchiveReader::open::<u8>(ArchiveKind::Model, &bytes).unwrap();
        assert_eq!(description, 7);
        assert_eq!(reader.read_floats_with_shape("w", [2, 2]).unwrap(), values);
        assert!(reader.read_floats_with_shape("w", [3, 2]).is_err());
        assert!(reader.read_floats("w", 1).is_err());
        assert!(reader.read_floats("v", 2).is_err());
        assert!(reader.read_words("w", 2).is_err());
        assert!(ArchiveReader::open::<u8>(ArchiveKind::Checkpoint, &bytes).is_err());
        assert!(ArchiveReader::open::<u8>(ArchiveKind::Model, &bytes[..bytes.len() - 1]).is_err());
    }

    #[test]
    fn non_finite_values_are_not_written() {
        let error = write_model(&[1.0, f32::NAN]).unwrap_err();
        assert!(error.to_string().contains("w is not finite"));
    }
}
