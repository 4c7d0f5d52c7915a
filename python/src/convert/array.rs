//! Shares memory with NumPy arrays.

use numpy::ndarray::{ArrayView, Dimension, Ix1};
use numpy::{Element, PyArray, PyArray1, PyReadonlyArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use srkit::Matrix;

/// A one-dimensional NumPy array of float64.
pub type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// The base object of a NumPy array, which keeps the array's matrix alive.
#[pyclass(frozen, module = "srkit._native")]
struct BufferOwner(Matrix);

/// Returns a read-only, one-dimensional NumPy view of the values of `matrix`.
pub fn matrix_to_array(py: Python<'_>, matrix: Matrix) -> PyResult<Vector<'_>> {
    let shape = Ix1(matrix.len());
    matrix_to_shaped_array(py, matrix, shape)
}

/// Returns a read-only NumPy view of the values of `matrix` with `shape`, without copying them.
#[expect(unsafe_code)]
pub fn matrix_to_shaped_array<Shape: Dimension>(
    py: Python<'_>,
    matrix: Matrix,
    shape: Shape,
) -> PyResult<Bound<'_, PyArray<f64, Shape>>> {
    let owner = Bound::new(py, BufferOwner(matrix))?;
    let view = ArrayView::from_shape(shape, &owner.get().0[..])
        .map_err(|error| PyValueError::new_err(error.to_string()))?;
    // SAFETY: the array keeps `owner` alive, and a `Matrix` never moves or changes its values.
    let array = unsafe { PyArray::borrow_from_array(&view, owner.clone().into_any()) };
    array.getattr(intern!(py, "flags"))?.setattr(intern!(py, "writeable"), false)?;
    Ok(array)
}

/// Calls `callback` with the values of `array`, which `srkit._convert` has made contiguous.
pub fn with_slice<T: Element, R>(
    array: &Bound<PyAny>,
    callback: impl FnOnce(&[T]) -> R,
) -> PyResult<R> {
    Ok(callback(array.extract::<PyReadonlyArrayDyn<T>>()?.as_slice()?))
}

/// Copies the values of the contiguous `array`.
pub fn copy_array<T: Element + Clone>(array: &Bound<PyAny>) -> PyResult<Vec<T>> {
    with_slice(array, <[T]>::to_vec)
}
