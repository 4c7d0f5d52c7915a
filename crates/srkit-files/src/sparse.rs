//! Reading a matrix from `scipy.sparse.save_npz`.

use std::path::Path;

use foldhash::HashMap;
use srkit_core::markov::Sparse;
use srkit_core::message::quote_text;
use srkit_core::{Error, Result};

use crate::arrays::{has_sparse_matrix, visit_members};
use crate::ndarray::{NdArray, read_arrays};

/// Returns the matrix in the file at `path`, or `None` if the file is not a sparse matrix.
///
/// # Errors
///
/// Fails if the matrix is corrupt, is not square, has a negative entry, or is in the BSR format.
pub fn read_sparse_matrix(path: &Path) -> Result<Option<Sparse>> {
    if crate::get_extension(path) != "npz" || !path.is_file() {
        return Ok(None);
    }
    let bytes = std::fs::read(path)?;
    if !has_sparse_matrix(&bytes) {
        return Ok(None);
    }
    let mut format = String::new();
    visit_members(&bytes, |name, bytes| {
        if name == "format" {
            format = npyz::NpyFile::new(bytes)?.into_vec::<String>()?.concat();
        }
        Ok(())
    })?;
    let arrays: HashMap<_, _> = read_arrays(path)?
        .into_iter()
        .map(|(name, array)| (name, NdArray::into_numbers(array)))
        .collect();
    let create_corrupt_error = || Error::data("the sparse matrix is corrupt");
    let get_array =
        |name: &str| arrays.get(name).map(Vec::as_slice).ok_or_else(create_corrupt_error);
    let &[row_count, column_count] = get_array("shape")? else {
        return Err(create_corrupt_error());
    };
    if row_count != column_count {
        return Err(Error::data(format!(
            "a matrix of weights must be square, not {row_count} by {column_count}"
        )));
    }
    let data = get_array("data")?;
    let (row_indices, column_indices) = match format.as_str() {
        "csr" => {
            (expand_pointers(get_array("indptr")?, data.len()), get_array("indices")?.to_vec())
        }
        "csc" => {
            (get_array("indices")?.to_vec(), expand_pointers(get_array("indptr")?, data.len()))
        }
        "coo" => (get_array("row")?.to_vec(), get_array("col")?.to_vec()),
        "dia" => locate_diagonals(get_array("offsets")?, data.len()),
        _ => {
            return Err(Error::data(format!(
                "the sparse format {} is not supported; use CSR",
                quote_text(format)
            )));
        }
    };
    if row_indices.len() != data.len() || column_indices.len() != data.len() {
        return Err(create_corrupt_error());
    }
    let mut entries = Vec::with_capacity(data.len());
    for ((row, column), &weight) in row_indices.into_iter().zip(column_indices).zip(data) {
        if (0.0..row_count).contains(&row) && (0.0..row_count).contains(&column) {
            entries.push((row as u32, column as u32, weight));
        } else if format != "dia" {
            return Err(create_corrupt_error());
        }
    }
    Sparse::from_edges(row_count as usize, entries).map(Some)
}

/// Returns the row of each of `entry_count` entries in the CSR format.
fn expand_pointers(pointers: &[f64], entry_count: usize) -> Vec<f64> {
    (0..entry_count)
        .map(|entry| pointers.partition_point(|&start| start <= entry as f64) as f64 - 1.0)
        .collect()
}

/// Returns the rows and the columns of `entry_count` entries in the DIA format, including its
/// padding.
fn locate_diagonals(offsets: &[f64], entry_count: usize) -> (Vec<f64>, Vec<f64>) {
    let width = entry_count / offsets.len().max(1);
    offsets
        .iter()
        .flat_map(|offset| (0..width).map(move |column| (column as f64 - offset, column as f64)))
        .unzip()
}
