//! An agent that is stepped from Python.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};
use srkit::agents::Step;
use srkit::options::AgentConstructorOptions;

use crate::call::{call_detached, to_exception};
use crate::convert::{
    Columns, Vector, extract_label, extract_optional_label, label_to_object, labels_to_list,
    table_to_columns,
};
use crate::environment::{Environment, decode_mask};
use crate::options::parse_options;
use crate::world::World;

#[pyclass(module = "srkit._native")]
pub struct Agent(srkit::Agent);

#[pymethods]
impl Agent {
    #[new]
    fn new(
        py: Python<'_>,
        kind: &str,
        world: &Bound<PyAny>,
        options: Bound<PyDict>,
    ) -> PyResult<Self> {
        let world_info = match world.cast::<World>() {
            Ok(world) => world.get().0.task().clone().into(),
            Err(_) => Environment::new(world)?.1,
        };
        let (AgentConstructorOptions { learning, seed }, _) = parse_options(options)?;
        call_detached(py, None, |runner| {
            srkit::Agent::new(kind.parse()?, world_info, &learning, seed, runner)
        })
        .map(Self)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        call_detached(py, None, |_| srkit::Agent::from_bytes(bytes)).map(Self)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &call_detached(py, None, |_| self.0.to_bytes())?))
    }

    /// Sets the available actions of `state` from `mask`, which has one byte for each action.
    fn set_action_mask(&mut self, state: &Bound<PyAny>, mask: &[u8]) -> PyResult<bool> {
        self.0.set_action_mask(&extract_label(state)?, &decode_mask(mask)).map_err(to_exception)
    }

    fn seed(&self) -> u64 {
        self.0.seed()
    }

    fn states<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        labels_to_list(py, self.0.space().states().labels())
    }

    fn select_action<'py>(&mut self, state: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        label_to_object(state.py(), self.0.act(&extract_label(state)?).map_err(to_exception)?)
    }

    /// Updates the agent, and returns the reward and state prediction errors. `labels` are the
    /// state, the action, the next state, and the next action or `None`.
    fn learn(
        &mut self,
        labels: [Bound<PyAny>; 4],
        reward: f64,
        terminated: bool,
        truncated: bool,
    ) -> PyResult<(f64, f64)> {
        let [state, action, next_state, next_action] = &labels;
        let step = Step { observation: &extract_label(next_state)?, reward, terminated, truncated };
        let errors = self.0.learn(
            &extract_label(state)?,
            &extract_label(action)?,
            step,
            extract_optional_label(next_action)?.as_ref(),
        );
        errors.map(|errors| (errors.reward, errors.state)).map_err(to_exception)
    }

    fn observe_reward(&mut self, state: &Bound<PyAny>, reward: f64) -> PyResult<()> {
        self.0.observe_terminal_reward(&extract_label(state)?, reward).map_err(to_exception)
    }

    fn enter_world(&mut self, world: &World) -> PyResult<()> {
        self.0.set_world(&world.0).map_err(to_exception)
    }

    fn compute_values<'py>(&self, state: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
        let py = state.py();
        let values = PyDict::new(py);
        for (action, value) in self.0.values(&extract_label(state)?).map_err(to_exception)? {
            values.set_item(label_to_object(py, action)?, value)?;
        }
        Ok(values)
    }

    fn build_table<'py>(&self, py: Python<'py>) -> PyResult<Columns<'py>> {
        table_to_columns(py, self.0.table().map_err(to_exception)?)
    }

    fn compute_successor<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(PyArray1::from_vec(py, self.0.successor().map_err(to_exception)?))
    }
}
