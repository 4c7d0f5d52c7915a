//! The online learner.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use crate::call::{call_detached, to_exception};
use crate::convert::{Vector, extract_label, labels_to_list};
use crate::options::parse_options;
use crate::report::wrap_result;
use crate::sweep::Sweep;

#[pyclass(module = "srkit._native")]
pub struct Learner(srkit::Learner);

#[pymethods]
impl Learner {
    #[new]
    fn new(py: Python<'_>, options: Bound<PyDict>) -> PyResult<Self> {
        let (options, _) = parse_options(options)?;
        call_detached(py, None, |runner| srkit::Learner::new(options, runner)).map(Self)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        call_detached(py, None, |_| srkit::Learner::from_bytes(bytes)).map(Self)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &call_detached(py, None, |_| self.0.to_bytes())?))
    }

    /// Updates the SR with one transition, and returns the TD error.
    fn step<'py>(
        &mut self,
        from_: &Bound<'py, PyAny>,
        to: &Bound<PyAny>,
        reward: Option<f64>,
    ) -> PyResult<Vector<'py>> {
        let td_error = self
            .0
            .step(&extract_label(from_)?, &extract_label(to)?, reward)
            .map_err(to_exception)?;
        Ok(PyArray1::from_slice(from_.py(), td_error))
    }

    fn end_episode(&mut self) {
        self.0.end_episode();
    }

    fn states<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        labels_to_list(py, self.0.states().labels())
    }

    fn get_row<'py>(&self, state: &Bound<'py, PyAny>) -> PyResult<Vector<'py>> {
        Ok(PyArray1::from_vec(
            state.py(),
            self.0.row(&extract_label(state)?).map_err(to_exception)?,
        ))
    }

    fn create_snapshot<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Sweep>> {
        wrap_result(py, self.0.snapshot().map_err(to_exception)?, None, Sweep)
    }
}
