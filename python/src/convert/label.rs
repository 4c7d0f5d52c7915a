//! Converts between Python objects and labels.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString, PyTuple};
use srkit::States;
use srkit::table::Label;

use crate::call::to_exception;

/// The maximum depth of a tuple that is a label.
const MAX_LABEL_DEPTH: usize = 16;

/// Returns `value` as a label, or `None` if it is a missing value.
pub fn extract_optional_label(value: &Bound<PyAny>) -> PyResult<Option<Label>> {
    extract_nested_label(value, 0)
}

/// Returns `value` as a label. A missing value is an error.
pub fn extract_label(value: &Bound<PyAny>) -> PyResult<Label> {
    extract_optional_label(value)?.ok_or_else(|| create_missing_error(value))
}

/// Returns the items of `iterable` as distinct states.
pub fn extract_states(iterable: &Bound<PyAny>) -> PyResult<States> {
    let labels = iterable.try_iter()?.map(|item| extract_label(&item?));
    States::new(labels.collect::<PyResult<Vec<_>>>()?).map_err(to_exception)
}

fn extract_nested_label(value: &Bound<PyAny>, depth: usize) -> PyResult<Option<Label>> {
    if depth > MAX_LABEL_DEPTH {
        return Err(PyValueError::new_err(format!(
            "a label is nested past the limit of {MAX_LABEL_DEPTH} levels"
        )));
    }
    Ok(Some(if let Ok(string) = value.cast::<PyString>() {
        (*string.to_string_lossy()).into()
    } else if let Ok(boolean) = value.cast::<PyBool>() {
        Label::Bool(boolean.is_true())
    } else if value.is_instance_of::<PyInt>() {
        match value.extract() {
            Ok(integer) => Label::Int(integer),
            Err(_) => (*value.str()?.to_string_lossy()).into(),
        }
    } else if let Ok(number) = value.cast::<PyFloat>() {
        return Ok(Label::from_f64(number.value()));
    } else if let Ok(tuple) = value.cast::<PyTuple>() {
        let extract_item = |item| {
            extract_nested_label(&item, depth + 1)?.ok_or_else(|| create_missing_error(&item))
        };
        Label::Tuple(tuple.iter().map(extract_item).collect::<PyResult<_>>()?)
    } else if value.is_none() {
        return Ok(None);
    } else {
        return extract_nested_label(&convert_to_builtin(value)?, depth + 1);
    }))
}

/// Converts `value` to a built-in type. `srkit._labels` handles all but NumPy's numeric scalars.
fn convert_to_builtin<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let type_name = value.get_type().name()?;
    let is_numpy_scalar = value.get_type().module()? == "numpy"
        && ["int", "uint", "float", "bool"]
            .iter()
            .any(|prefix| type_name.to_string_lossy().starts_with(prefix));
    if is_numpy_scalar {
        value.call_method0("item")
    } else {
        value.py().import("srkit._labels")?.call_method1("to_builtin", (value,))
    }
}

fn create_missing_error(value: &Bound<PyAny>) -> PyErr {
    PyValueError::new_err(format!("{value} is a missing value, so it cannot name a state"))
}

/// Converts `label` to a bool, an int, a float, a str or a tuple.
pub fn label_to_object<'py>(py: Python<'py>, label: &Label) -> PyResult<Bound<'py, PyAny>> {
    match label {
        Label::Bool(boolean) => boolean.into_bound_py_any(py),
        Label::Int(integer) => integer.into_bound_py_any(py),
        Label::Float(number) => number.into_bound_py_any(py),
        Label::Text(text) => text.into_bound_py_any(py),
        Label::Tuple(items) => Ok(labels_to_list(py, items)?.to_tuple().into_any()),
    }
}

/// Converts `labels` to a list.
pub fn labels_to_list<'py>(py: Python<'py>, labels: &[Label]) -> PyResult<Bound<'py, PyList>> {
    let objects = labels.iter().map(|label| label_to_object(py, label));
    PyList::new(py, objects.collect::<PyResult<Vec<_>>>()?)
}
