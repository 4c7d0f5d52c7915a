//! An immutable matrix that several results can share.

use std::ops::{Deref, Range};
use std::sync::Arc;

use srkit_core::Result;
use srkit_core::memory::Buffer;

/// The values of a matrix, in row-major order. Cloning is cheap, and the values never move or
/// change.
#[derive(Clone, Debug)]
pub struct Matrix {
    buffer: Arc<Buffer>,
    range: Range<usize>,
}

impl Matrix {
    /// Splits `buffer` into `matrix_count` matrices of equal size, without copying.
    pub(crate) fn split_buffer(buffer: Buffer, matrix_count: usize) -> impl Iterator<Item = Self> {
        let matrix_length = buffer.len() / matrix_count;
        let buffer = Arc::new(buffer);
        (0..matrix_count).map(move |index| Self {
            buffer: buffer.clone(),
            range: index * matrix_length..(index + 1) * matrix_length,
        })
    }

    /// Copies `values`.
    pub(crate) fn from_slice(values: &[f64]) -> Result<Self> {
        Buffer::copy_of(values).map(Self::from)
    }

    /// Returns the transpose of this square matrix, which has `row_count` rows.
    pub(crate) fn transpose(&self, row_count: usize) -> Result<Self> {
        let mut values = Buffer::copy_of(self)?;
        for row in 0..row_count {
            for column in 0..row {
                values.swap(row * row_count + column, column * row_count + row);
            }
        }
        Ok(values.into())
    }

    /// Returns a copy with `transform_value` applied to each value.
    pub(crate) fn map_values(&self, transform_value: impl Fn(f64) -> f64) -> Result<Self> {
        let mut values = Buffer::copy_of(self)?;
        for value in values.iter_mut() {
            *value = transform_value(*value);
        }
        Ok(values.into())
    }
}

impl From<Buffer> for Matrix {
    fn from(buffer: Buffer) -> Self {
        Self { range: 0..buffer.len(), buffer: Arc::new(buffer) }
    }
}

impl Deref for Matrix {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.buffer[self.range.clone()]
    }
}
