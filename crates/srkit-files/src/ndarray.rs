//! Reading numeric NumPy arrays with any number of dimensions.

use std::path::Path;

use npyz::{DType, NpyFile, Order, TypeChar};
use srkit_core::Result;
use srkit_core::table::RowLocations;

use crate::arrays::{ArrayLayout, visit_members};

/// An n-dimensional array of numbers.
#[derive(Clone, Debug)]
pub struct NdArray {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The elements, in row-major order.
    pub data: ArrayData,
}

/// The elements of a [`NdArray`].
#[derive(Clone, Debug)]
pub enum ArrayData {
    /// Unsigned bytes, as images are stored.
    Bytes(Vec<u8>),
    /// Any other numeric type, converted to `f64`.
    Numbers(Vec<f64>),
}

impl NdArray {
    /// Returns the elements as `f64`.
    pub fn into_numbers(self) -> Vec<f64> {
        match self.data {
            ArrayData::Bytes(bytes) => bytes.into_iter().map(f64::from).collect(),
            ArrayData::Numbers(numbers) => numbers,
        }
    }
}

/// Returns the numeric arrays of an npz file with their names, or the array of an npy file as `x`.
///
/// # Errors
///
/// Fails if the file cannot be read, is corrupt, or has an infinite element.
pub fn read_arrays(path: &Path) -> Result<Vec<(String, NdArray)>> {
    let bytes = std::fs::read(path)?;
    let mut arrays = Vec::new();
    let mut add_array = |name: &str, bytes: &[u8]| {
        if let Some(array) = parse_array(name, bytes)? {
            arrays.push((name.into(), array));
        }
        Ok(())
    };
    if crate::get_extension(path) == "npy" {
        add_array("x", &bytes)?;
    } else {
        visit_members(&bytes, add_array)?;
    }
    Ok(arrays)
}

/// Parses the `bytes` of an npy file. Returns `None` if the array is not numeric.
fn parse_array(name: &str, bytes: &[u8]) -> Result<Option<NdArray>> {
    let file = NpyFile::new(bytes)?;
    let (shape, order) = (
        file.shape().iter().map(|&axis_length| axis_length as usize).collect::<Vec<_>>(),
        file.order(),
    );
    let layout = ArrayLayout::new(
        [
            shape
                .iter()
                .fold(1, |element_count, &axis_length| element_count.saturating_mul(axis_length)),
            1,
        ],
        order,
        bytes,
    )?;
    let data = match file.dtype() {
        DType::Plain(scalar_type)
            if (scalar_type.type_char(), scalar_type.size_field()) == (TypeChar::Uint, 1) =>
        {
            ArrayData::Bytes(to_row_major(file.into_vec()?, &shape, order))
        }
        DType::Plain(scalar_type)
            if !matches!(scalar_type.type_char(), TypeChar::UnicodeStr | TypeChar::ByteStr) =>
        {
            match layout.read_columns(file)?.pop() {
                Some(column) => ArrayData::Numbers(to_row_major(
                    column.into_numbers(name, &RowLocations::default())?,
                    &shape,
                    order,
                )),
                None => return Ok(None),
            }
        }
        _ => return Ok(None),
    };
    Ok(Some(NdArray { shape, data }))
}

fn to_row_major<T: Copy>(elements: Vec<T>, shape: &[usize], order: Order) -> Vec<T> {
    if order == Order::C {
        return elements;
    }
    let to_column_major_index = |mut remainder: usize| {
        let mut index = 0;
        for axis_length in shape.iter().rev() {
            index = index * axis_length + remainder % axis_length;
            remainder /= axis_length;
        }
        index
    };
    (0..elements.len()).map(|index| elements[to_column_major_index(index)]).collect()
}
