//! Conversions between tensors, vectors and archives.

use burn::tensor::{Device, Tensor, TensorData};
use srkit_core::Result;

use crate::archive::{ArchiveReader, ArchiveWriter};

pub type Matrix = Tensor<2>;

/// Creates a matrix from row-major `values`.
pub fn tensor_from_rows(values: Vec<f32>, column_count: usize, device: &Device) -> Matrix {
    let shape = [values.len() / column_count, column_count];
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// Copies `tensor` as `f32`. A program that links this crate can configure burn's devices to use
/// another float type.
pub fn tensor_to_vec<const RANK: usize>(tensor: Tensor<RANK>) -> Vec<f32> {
    let data = tensor.into_data();
    match data.as_slice::<f32>() {
        Ok(values) => values.to_vec(),
        Err(_) => data.iter::<f32>().collect(),
    }
}

/// Returns a one-hot row for each of `indices`. An index of `class_count` or more gives a row of
/// zeros.
pub fn encode_one_hot(
    indices: impl Iterator<Item = u32>,
    class_count: usize,
    device: &Device,
) -> Matrix {
    let encode_row = |index| (0..class_count as u32).map(move |class| f32::from(class == index));
    tensor_from_rows(indices.flat_map(encode_row).collect(), class_count, device)
}

pub fn save_matrix(matrix: &Matrix, name: &str, writer: &mut ArchiveWriter) {
    writer.write_floats(name, &tensor_to_vec(matrix.clone()), matrix.dims()[1]);
}

/// Replaces `matrix` by the array `name`, which must have the same shape.
pub fn load_matrix(matrix: &mut Matrix, name: &str, reader: &ArchiveReader) -> Result<()> {
    let values = reader.read_floats_with_shape(name, matrix.dims())?;
    *matrix = tensor_from_rows(values, matrix.dims()[1], &matrix.device());
    Ok(())
}
