//! A Gymnasium environment with discrete spaces, as a world for tabular agents.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use srkit::Result;
use srkit::agents::{self, EnvironmentSpec, StateActionSpace, Step};

use crate::call::{cancel_with_exception, to_exception};
use crate::convert::extract_states;
use crate::world::World;

const MAX_REWARD_MAGNITUDE: f64 = 1e100;

/// Wraps a `srkit._environment.TabularAdapter`, whose exceptions propagate unchanged.
pub struct Environment {
    adapter: Py<PyAny>,
    state_count: usize,
    /// The action mask of the last reset or step, if that returned one.
    action_mask: Option<Vec<bool>>,
    /// The seed and the stream of the next reset.
    seed: Option<(u64, u64)>,
}

impl Environment {
    /// Wraps `adapter`. Also returns its states and actions, and its transition model if it has
    /// one.
    pub fn new(adapter: &Bound<PyAny>) -> PyResult<(Self, EnvironmentSpec)> {
        let world_info: EnvironmentSpec = if let Ok(model) =
            adapter.getattr("model")?.cast::<World>()
        {
            model.get().0.task().clone().into()
        } else {
            let states = extract_states(&adapter.getattr("states")?)?;
            let actions = extract_states(&adapter.getattr("actions")?)?;
            let space = StateActionSpace::with_all_pairs(states, actions).map_err(to_exception)?;
            EnvironmentSpec { space: Arc::new(space), mdp: None }
        };
        let environment = Self {
            adapter: adapter.clone().unbind(),
            state_count: world_info.space.states().len(),
            action_mask: None,
            seed: None,
        };
        Ok((environment, world_info))
    }

    fn call_adapter(
        &mut self,
        call_method: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
    ) -> Result<Step<usize>> {
        let step = Python::attach(|py| {
            let (observation, reward, terminated, truncated, mask) =
                call_method(self.adapter.bind(py))?
                    .extract::<(usize, f64, _, _, Option<Bound<PyBytes>>)>()?;
            self.action_mask = mask.map(|mask| decode_mask(mask.as_bytes()));
            if observation < self.state_count && reward.abs() < MAX_REWARD_MAGNITUDE {
                Ok(Step { observation, reward, terminated, truncated })
            } else {
                Err(PyValueError::new_err(format!("the environment gave the reward {reward}")))
            }
        });
        step.map_err(cancel_with_exception)
    }
}

/// Converts an action mask from one byte for each action.
pub fn decode_mask(bytes: &[u8]) -> Vec<bool> {
    bytes.iter().map(|&byte| byte != 0).collect()
}

impl agents::Environment for Environment {
    type Observation = usize;

    fn action_mask(&self) -> Option<&[bool]> {
        self.action_mask.as_deref()
    }

    fn seed(&mut self, seed: u64, stream: u64) {
        self.seed = Some((seed, stream));
    }

    fn reset(&mut self) -> Result<Step<usize>> {
        let seed = self.seed.take();
        self.call_adapter(|adapter| adapter.call_method1("reset", (seed,)))
    }

    fn step(&mut self, action: usize) -> Result<Step<usize>> {
        self.call_adapter(|adapter| adapter.call_method1("step", (action,)))
    }
}
