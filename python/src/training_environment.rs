//! A Gymnasium environment that a network trains in.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use srkit::Result;
use srkit::agents::{Environment, Step};
use srkit::deep::{ArrayEnvironment, EnvironmentSpec, ObservationSpec};

use crate::call::cancel_with_exception;
use crate::convert::extract_states;
use crate::environment::decode_mask;

/// Wraps a `srkit._training_environment.TrainingAdapter`, whose exceptions propagate unchanged.
pub struct TrainingEnvironment {
    adapter: Py<PyAny>,
    spec: EnvironmentSpec,
    identifier: String,
    /// The action mask of the last reset or step, if that returned one.
    action_mask: Option<Vec<bool>>,
    /// The seed and the stream of the next reset.
    seed: Option<(u64, u64)>,
}

impl TrainingEnvironment {
    pub fn new(adapter: &Bound<PyAny>) -> PyResult<Self> {
        let actions = extract_states(&adapter.getattr("actions")?)?;
        let observation_spec = ObservationSpec {
            shape: adapter.getattr("shape")?.extract()?,
            is_bytes: adapter.getattr("is_bytes")?.extract()?,
        };
        Ok(Self {
            adapter: adapter.clone().unbind(),
            spec: EnvironmentSpec::new(observation_spec, actions),
            identifier: adapter.getattr("identifier")?.extract()?,
            action_mask: None,
            seed: None,
        })
    }

    fn call_adapter(
        &mut self,
        call_method: impl for<'py> FnOnce(&Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
    ) -> Result<Step<Vec<f32>>> {
        let step = Python::attach(|py| {
            let (observation, reward, terminated, truncated, mask): (
                PyReadonlyArray1<f32>,
                _,
                _,
                _,
                Option<Bound<PyBytes>>,
            ) = call_method(self.adapter.bind(py))?.extract()?;
            self.action_mask = mask.map(|mask| decode_mask(mask.as_bytes()));
            Ok(Step { observation: observation.as_slice()?.into(), reward, terminated, truncated })
        });
        step.map_err(cancel_with_exception)
    }
}

impl Environment for TrainingEnvironment {
    type Observation = Vec<f32>;

    fn seed(&mut self, seed: u64, stream: u64) {
        self.seed = Some((seed, stream));
    }

    fn reset(&mut self) -> Result<Step<Vec<f32>>> {
        let seed = self.seed.take();
        self.call_adapter(|adapter| adapter.call_method1("reset", (seed,)))
    }

    fn step(&mut self, action: usize) -> Result<Step<Vec<f32>>> {
        self.call_adapter(|adapter| adapter.call_method1("step", (action,)))
    }

    fn action_mask(&self) -> Option<&[bool]> {
        self.action_mask.as_deref()
    }
}

impl ArrayEnvironment for TrainingEnvironment {
    fn spec(&self) -> &EnvironmentSpec {
        &self.spec
    }

    fn get_identifier(&self) -> Option<String> {
        Some(self.identifier.clone())
    }
}
