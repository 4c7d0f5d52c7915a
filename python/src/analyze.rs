//! Analyses of an SR.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use srkit::table::Label;
use srkit::{MapSource, Rewards};

use crate::call::call_detached;
use crate::input::extract_graph;
use crate::options::{PyKeywords, parse_options};
use crate::report::{Report, TypedResult, unpickle_result, wrap_result};

/// Runs the analysis called `name` on `source`, which is a sweep or a graph.
#[pyfunction]
pub fn analyze<'py>(
    py: Python<'py>,
    name: &str,
    source: &Bound<PyAny>,
    options: Bound<PyDict>,
) -> PyResult<Bound<'py, Analysis>> {
    let (options, thread_count) = parse_options(options)?;
    let source = match Report::extract_result(source) {
        Some(sweep) => MapSource::Sweep(sweep),
        None => MapSource::Graph(extract_graph(source)?),
    };
    let analysis = call_detached(py, thread_count, |runner| {
        srkit::analyze(name.parse()?, source, options, runner)
    })?;
    wrap_result(py, analysis, thread_count, Analysis)
}

#[pyclass(frozen, extends = Report, module = "srkit._native")]
pub struct Analysis(TypedResult<srkit::Analysis>);

#[pymethods]
impl Analysis {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<PyClassInitializer<Self>> {
        unpickle_result(py, Self, |runner| srkit::Analysis::from_bytes(bytes, runner))
    }

    fn replan<'py>(&self, py: Python<'py>, options: Bound<PyDict>) -> PyResult<Bound<'py, Self>> {
        let mut keywords = PyKeywords::new(options)?;
        let reward: Option<Rewards> = keywords.take_value("reward")?;
        let barriers: Option<Vec<[Label; 2]>> = keywords.take_value("barriers")?;
        keywords.check_consumed()?;
        let analysis = self.0.call_detached(py, |analysis, runner| {
            analysis.replan(reward, barriers.as_deref(), runner)
        })?;
        wrap_result(py, analysis, self.0.thread_count, Self)
    }
}
