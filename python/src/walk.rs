//! Simulated random walks.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::call_detached;
use crate::input::extract_graph;
use crate::options::parse_options;
use crate::report::{Report, TypedResult, unpickle_result, wrap_result};

#[pyfunction]
pub fn walk<'py>(
    py: Python<'py>,
    graph: &Bound<PyAny>,
    options: Bound<PyDict>,
) -> PyResult<Bound<'py, Walk>> {
    let (options, thread_count) = parse_options(options)?;
    let graph = extract_graph(graph)?;
    let walk = call_detached(py, thread_count, |runner| srkit::walk(graph, options, runner))?;
    wrap_result(py, walk, thread_count, Walk)
}

#[pyclass(frozen, extends = Report, module = "srkit._native")]
pub struct Walk(TypedResult<srkit::Walk>);

#[pymethods]
impl Walk {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<PyClassInitializer<Self>> {
        unpickle_result(py, Self, |_| srkit::Walk::from_bytes(bytes))
    }

    fn __len__(&self) -> usize {
        self.0.result.steps()
    }
}
