//! Simulated trajectories through an arena.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::call_detached;
use crate::convert::{Vector, matrix_to_array};
use crate::options::parse_options;
use crate::report::{Report, TypedResult, unpickle_result, wrap_result};

#[pyfunction]
pub fn roam<'py>(py: Python<'py>, options: Bound<PyDict>) -> PyResult<Bound<'py, Trajectory>> {
    let (options, thread_count) = parse_options(options)?;
    let trajectory = call_detached(py, thread_count, |runner| srkit::roam(options, runner))?;
    wrap_result(py, trajectory, thread_count, Trajectory)
}

#[pyclass(frozen, extends = Report, module = "srkit._native")]
pub struct Trajectory(TypedResult<srkit::Trajectory>);

#[pymethods]
impl Trajectory {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<PyClassInitializer<Self>> {
        unpickle_result(py, Self, |runner| srkit::Trajectory::from_bytes(bytes, runner))
    }

    fn positions<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        matrix_to_array(py, self.0.result.positions().clone())
    }
}
