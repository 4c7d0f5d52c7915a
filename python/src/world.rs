//! The built-in worlds.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use srkit::Result;
use srkit::agents::{self, Environment as _, Step};

use crate::call::to_exception;
use crate::convert::{Columns, labels_to_list, table_to_columns};

/// The probability, the next state and the reward of a transition, and whether it terminates.
type Transition = (f64, usize, f64, bool);

/// A tabular world. Its methods take and return states and actions as indices.
#[pyclass(frozen, module = "srkit._native")]
pub struct World(pub srkit::World);

#[pymethods]
impl World {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        srkit::World::from_bytes(bytes).map(Self).map_err(to_exception)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &self.0.to_bytes().map_err(to_exception)?),))
    }

    fn states<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        labels_to_list(py, self.0.task().space().states().labels())
    }

    fn actions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        labels_to_list(py, self.0.task().space().actions().labels())
    }

    fn start_states(&self) -> &[usize] {
        self.0.task().starts()
    }

    fn is_terminal(&self, state: usize) -> bool {
        state < self.0.task().space().states().len() && self.0.task().is_terminal(state)
    }

    /// Returns each action that is available in `state`, with its possible transitions.
    fn list_transitions(&self, state: usize) -> Vec<(usize, Vec<Transition>)> {
        let task = self.0.task();
        let space = task.space();
        if state >= space.states().len() {
            return Vec::new();
        }
        let convert_outcome = |outcome: &agents::TransitionOutcome| {
            (outcome.probability, outcome.next, outcome.reward, task.terminates(outcome))
        };
        let describe_action = |pair| {
            (space.get_action(pair), task.get_outcomes(pair).iter().map(convert_outcome).collect())
        };
        space.get_pairs(state).map(describe_action).collect()
    }

    fn build_table<'py>(&self, py: Python<'py>) -> PyResult<Columns<'py>> {
        table_to_columns(py, self.0.table().map_err(to_exception)?)
    }

    fn get_summary(&self) -> String {
        self.0.summary()
    }

    fn create_simulation(&self) -> Simulation {
        Simulation(agents::Simulation::new(self.0.task().clone()))
    }
}

/// A world that is stepped from Python. States and actions are indices.
#[pyclass(module = "srkit._native")]
pub struct Simulation(agents::Simulation);

/// Returns the state and the reward of `step`, and whether it terminated the episode.
fn convert_step(step: Result<Step<usize>>) -> PyResult<(usize, f64, bool)> {
    step.map(|step| (step.observation, step.reward, step.terminated)).map_err(to_exception)
}

#[pymethods]
impl Simulation {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        srkit::World::deserialize_simulation(bytes).map(Self).map_err(to_exception)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &srkit::World::serialize_simulation(&self.0).map_err(to_exception)?),))
    }

    fn set_seed(&mut self, seed: u64) {
        self.0.seed(seed, 1);
    }

    fn reset(&mut self) -> PyResult<(usize, f64, bool)> {
        convert_step(self.0.reset())
    }

    fn step(&mut self, action: usize) -> PyResult<(usize, f64, bool)> {
        convert_step(self.0.step(action))
    }
}
