//! Learned and solved SRs.

use numpy::{IxDyn, PyArray1, PyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use srkit::{States, Successor};

use crate::call::{call_detached, to_exception};
use crate::convert::{Vector, extract_label, labels_to_list, matrix_to_shaped_array};
use crate::input::{extract_data, extract_graph, extract_rewards};
use crate::options::{PyKeywords, parse_options};
use crate::report::{Report, TypedResult, unpickle_result, wrap_result};

#[pyfunction]
pub fn learn<'py>(
    py: Python<'py>,
    data: &Bound<PyAny>,
    options: Bound<PyDict>,
) -> PyResult<Bound<'py, Sweep>> {
    let (options, thread_count) = parse_options(options)?;
    let data = extract_data(data)?;
    let sweep = call_detached(py, thread_count, |runner| srkit::learn(data, options, runner))?;
    wrap_result(py, sweep, thread_count, Sweep)
}

#[pyfunction]
pub fn solve<'py>(
    py: Python<'py>,
    graph: &Bound<PyAny>,
    options: Bound<PyDict>,
) -> PyResult<Bound<'py, Sweep>> {
    let (options, thread_count) = parse_options(options)?;
    let graph = extract_graph(graph)?;
    let sweep = call_detached(py, thread_count, |runner| srkit::solve(graph, options, runner))?;
    wrap_result(py, sweep, thread_count, Sweep)
}

/// One or more SRs. A method that concerns a single SR uses the first. Pickles store the class
/// name, `Results`.
#[pyclass(frozen, extends = Report, name = "Results", module = "srkit._native")]
pub struct Sweep(pub TypedResult<srkit::Sweep>);

impl Sweep {
    fn get_first_member(&self) -> &Successor {
        &self.0.result[0]
    }
}

#[pymethods]
impl Sweep {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<PyClassInitializer<Self>> {
        unpickle_result(py, Self, |_| srkit::Sweep::from_bytes(bytes))
    }

    fn __len__(&self) -> usize {
        self.0.result.len()
    }

    fn select_members<'py>(
        &self,
        py: Python<'py>,
        indices: Vec<usize>,
    ) -> PyResult<Bound<'py, Self>> {
        let sweep = self.0.result.subset(&indices).map_err(to_exception)?;
        wrap_result(py, sweep, self.0.thread_count, Self)
    }

    /// Selects the rows, the columns, the values or the full matrices for tables and figures.
    fn select_view<'py>(
        &self,
        py: Python<'py>,
        options: Bound<PyDict>,
    ) -> PyResult<Bound<'py, Self>> {
        let mut keywords = PyKeywords::new(options)?;
        let selects_full_matrices: bool = keywords.take_value("whole")?;
        let selection = keywords.parse()?;
        let sweep = self.0.call_detached(py, |sweep, runner| {
            let sweep = if selects_full_matrices {
                sweep.clone().with_full_matrices()
            } else {
                sweep.clone()
            };
            sweep.select(selection, runner)
        })?;
        wrap_result(py, sweep, self.0.thread_count, Self)
    }

    fn with_probability<'py>(
        &self,
        py: Python<'py>,
        is_probability: bool,
    ) -> PyResult<Bound<'py, Self>> {
        let sweep = self.0.result.with_probability(is_probability).map_err(to_exception)?;
        wrap_result(py, sweep, self.0.thread_count, Self)
    }

    fn states<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        labels_to_list(py, self.get_first_member().states().labels())
    }

    fn actions<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyList>>> {
        let actions = self.get_first_member().actions();
        actions.map(|actions| labels_to_list(py, actions.labels())).transpose()
    }

    /// The numbers of states, of actions if there are any, and of columns.
    fn shape(&self) -> Vec<usize> {
        let member = self.get_first_member();
        let axes = [Some(member.states()), member.actions(), Some(member.columns())];
        axes.into_iter().flatten().map(States::len).collect()
    }

    fn alpha(&self) -> Option<f64> {
        self.get_first_member().alpha()
    }

    fn gamma(&self) -> f64 {
        self.get_first_member().gamma()
    }

    fn trace_decay(&self) -> Option<f64> {
        self.get_first_member().lambda()
    }

    fn count(&self) -> String {
        self.get_first_member().count().to_string()
    }

    /// The names of the grouping columns, and the group's value in each.
    fn group<'py>(&self, py: Python<'py>) -> PyResult<(Vec<String>, Bound<'py, PyList>)> {
        let member = self.get_first_member();
        Ok((member.by().to_vec(), labels_to_list(py, member.group())?))
    }

    fn rewards<'py>(&self, py: Python<'py>) -> Option<Vector<'py>> {
        self.get_first_member().rewards().map(|rewards| PyArray1::from_slice(py, rewards))
    }

    fn compute_matrix<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
        let matrix = self.0.call_detached(py, |sweep, runner| sweep[0].matrix(runner))?;
        matrix_to_shaped_array(py, matrix, IxDyn(&self.shape()))
    }

    fn compute_row<'py>(&self, py: Python<'py>, state: &Bound<PyAny>) -> PyResult<Vector<'py>> {
        let state = extract_label(state)?;
        let row = self.0.call_detached(py, |sweep, runner| sweep[0].row(&state, runner))?;
        Ok(PyArray1::from_vec(py, row))
    }

    fn compute_column<'py>(&self, py: Python<'py>, state: &Bound<PyAny>) -> PyResult<Vector<'py>> {
        let state = extract_label(state)?;
        let column = self.0.call_detached(py, |sweep, runner| sweep[0].column(&state, runner))?;
        Ok(PyArray1::from_vec(py, column))
    }

    fn compute_values<'py>(
        &self,
        py: Python<'py>,
        reward: Option<&Bound<PyAny>>,
    ) -> PyResult<Vector<'py>> {
        let rewards = reward.map(extract_rewards).transpose()?;
        let values = self.0.call_detached(py, |sweep, runner| sweep[0].values(rewards, runner))?;
        Ok(PyArray1::from_vec(py, values))
    }

    fn format_caption(&self) -> String {
        self.get_first_member().to_string()
    }
}
