//! Converts between Python's arrays or lists and table columns.

use foldhash::HashMap;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use srkit::table::{Categorical, Column, Encoder, Label, MISSING, Table};

use super::array::{copy_array, with_slice};
use super::label::{extract_optional_label, labels_to_list};

/// Each column of a table by name: an array of numbers, or a pair of codes and levels.
pub type Columns<'py> = Vec<(String, Bound<'py, PyAny>)>;

/// The capacity of the cache from object address to code. A list with more distinct objects than
/// this has too few repeats to benefit.
const MAX_CACHED_OBJECTS: usize = 1 << 14;

/// Converts `values`: a list, a tuple of codes and levels, or an array of int64, of float64 or of
/// rows of code points. If the tuple has a third item, the levels are declared categories.
pub fn extract_column(values: &Bound<PyAny>) -> PyResult<Column> {
    if let Ok(list) = values.cast::<PyList>() {
        return encode_list(list).map(Column::Labels);
    }
    if let Ok(tuple) = values.cast::<PyTuple>() {
        return extract_categorical(tuple).map(Column::Labels);
    }
    if let Ok(integers) = values.cast::<PyArray1<i64>>() {
        return Ok(Column::Labels(Categorical::from_integers(
            integers.try_readonly()?.as_slice()?,
        )));
    }
    match values.cast::<PyArray2<u32>>() {
        Ok(strings) => with_slice(values, |code_points| {
            Column::Labels(encode_padded_strings(code_points, strings.shape()[1]))
        }),
        Err(_) => copy_array(values).map(Column::Numbers),
    }
}

fn extract_categorical(tuple: &Bound<PyTuple>) -> PyResult<Categorical> {
    let levels = tuple.get_item(1)?.try_iter()?.map(|level| extract_optional_label(&level?));
    let levels = levels.collect::<PyResult<Vec<_>>>()?;
    let codes = copy_array(&tuple.get_item(0)?)?;
    if tuple.len() > 2 {
        Ok(Categorical::new(levels.clone(), codes).with_categories(levels.into_iter().flatten()))
    } else {
        Ok(Categorical::new(levels, codes))
    }
}

/// Encodes NumPy strings, which are each `width` of the `code_points`, padded with zeros.
fn encode_padded_strings(code_points: &[u32], width: usize) -> Categorical {
    let mut encoder = Encoder::<Vec<u32>>::default();
    let codes = code_points.chunks(width).map(|string| encoder.encode(string)).collect();
    let decode_string = |string: Vec<u32>| {
        let decode_character = |code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        let text: String = string.into_iter().map(decode_character).collect();
        Some(text.trim_end_matches('\0').into())
    };
    Categorical::new(encoder.into_keys().into_iter().map(decode_string).collect(), codes)
}

fn encode_list(list: &Bound<PyList>) -> PyResult<Categorical> {
    let mut encoder = Encoder::<Label>::default();
    // The cache holds each object, so that its address is not reused.
    let mut codes_by_address = HashMap::default();
    let mut codes = Vec::with_capacity(list.len());
    for item in list {
        if let Some((code, _)) = codes_by_address.get(&item.as_ptr()) {
            codes.push(*code);
            continue;
        }
        let code = extract_optional_label(&item)?.map_or(MISSING, |label| encoder.encode(&label));
        codes.push(code);
        if codes_by_address.len() < MAX_CACHED_OBJECTS {
            codes_by_address.insert(item.as_ptr(), (code, item));
        }
    }
    Ok(Categorical::new(encoder.into_keys().into_iter().map(Some).collect(), codes))
}

/// Converts the columns of `table`, from which `srkit._frames` builds a data frame.
pub fn table_to_columns(py: Python<'_>, table: Table) -> PyResult<Columns<'_>> {
    let convert_column = |(name, column)| match column {
        Column::Numbers(numbers) => Ok((name, PyArray1::from_vec(py, numbers).into_any())),
        Column::Labels(labels) => {
            let codes = PyArray1::from_slice(py, labels.codes());
            Ok((name, (codes, labels_to_list(py, labels.levels())?).into_bound_py_any(py)?))
        }
    };
    table.into_parts().0.into_iter().map(convert_column).collect()
}
