//! Deep successor learning.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use srkit::deep::{DeviceKind, ObservationValues, Observations, Quantity, RecordedTransitions};
use srkit::{PredictSource, TrainSource};

use crate::call::{call_detached, to_exception};
use crate::convert::{extract_label, labels_to_list};
use crate::input::{extract_world_source, split_tagged};
use crate::options::parse_options;
use crate::report::{Report, TypedResult, unpickle_result, wrap_result};
use crate::training_environment::TrainingEnvironment;
use crate::world::World;

/// The estimated time of a forward pass over one observation.
const NANOS_PER_OBSERVATION: f64 = 1e4;

/// The shape and the flat values of an array.
type Array<'py> = (Vec<usize>, Bound<'py, PyArray1<f32>>);

/// A batch of observations in a contiguous NumPy array.
#[derive(FromPyObject)]
enum BorrowedObservations<'py> {
    Bytes(PyReadonlyArrayDyn<'py, u8>),
    Floats(PyReadonlyArrayDyn<'py, f32>),
}

impl BorrowedObservations<'_> {
    fn as_observations(&self) -> PyResult<Observations<'_>> {
        let (shape, numbers) = match self {
            Self::Bytes(array) => {
                (array.shape(), ObservationValues::Bytes(array.as_slice()?.into()))
            }
            Self::Floats(array) => {
                (array.shape(), ObservationValues::Floats(array.as_slice()?.into()))
            }
        };
        Ok(Observations { shape: shape.into(), values: numbers })
    }
}

#[pyfunction]
pub fn train<'py>(
    py: Python<'py>,
    method: &str,
    source: &Bound<PyAny>,
    output_directory: Option<PathBuf>,
    options: Bound<PyDict>,
) -> PyResult<Bound<'py, Network>> {
    let (options, thread_count) = parse_options(options)?;
    let train_network = |source: TrainSource| {
        call_detached(py, thread_count, |runner| {
            srkit::train(method.parse()?, source, output_directory, options, runner)
        })
    };
    let (tag, payload) = split_tagged(source)?;
    let network = match tag.as_str() {
        "environment" => {
            train_network(TrainSource::Environment(&mut TrainingEnvironment::new(&payload)?))
        }
        "recorded" => {
            let (batch, next_batch, actions, rewards, terminated) =
                payload.extract::<(BorrowedObservations, BorrowedObservations, _, _, _)>()?;
            train_network(TrainSource::Recorded(Box::new(RecordedTransitions {
                observations: batch.as_observations()?,
                next_observations: next_batch.as_observations()?,
                actions,
                rewards,
                terminated,
            })))
        }
        _ => train_network(TrainSource::World(extract_world_source(source)?)),
    };
    wrap_result(py, network?, None, Network)
}

#[pyfunction]
pub fn load_network(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, Network>> {
    let network = call_detached(py, None, |_| srkit::load_network(&path, DeviceKind::Cpu))?;
    wrap_result(py, network, None, Network)
}

#[pyclass(frozen, extends = Report, module = "srkit._native")]
pub struct Network(TypedResult<srkit::Network>);

#[pymethods]
impl Network {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<PyClassInitializer<Self>> {
        unpickle_result(py, Self, |_| srkit::Network::from_bytes(bytes, DeviceKind::Cpu))
    }

    fn score(&self) -> Option<f64> {
        self.0.result.score()
    }

    fn observation_shape(&self) -> Vec<usize> {
        self.0.result.model().environment_spec().observation_spec.shape.clone()
    }

    fn actions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        labels_to_list(py, self.0.result.model().environment_spec().actions.labels())
    }

    fn tasks<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        labels_to_list(py, self.0.result.model().environment_spec().tasks.labels())
    }

    fn weights(&self) -> PyResult<Vec<f32>> {
        self.0.result.model().weights().map_err(to_exception)
    }

    /// Computes `output_name`, which is phi, psi or q, for each observation in `batch`.
    fn compute_output<'py>(
        &self,
        py: Python<'py>,
        output_name: &str,
        batch: BorrowedObservations<'py>,
    ) -> PyResult<Array<'py>> {
        let quantity = match output_name {
            "phi" => Quantity::Phi,
            "psi" => Quantity::Psi,
            _ => Quantity::Q,
        };
        let observations = batch.as_observations()?;
        let estimated_nanos = NANOS_PER_OBSERVATION * observations.row_count() as f64;
        let array = self.0.call_detached(py, |network, runner| {
            runner.run("Predicting", estimated_nanos, |context| {
                network.model().predict(quantity, &observations, context)
            })
        })?;
        Ok((array.shape, PyArray1::from_vec(py, array.values)))
    }

    /// Returns the states of `world`, and the network's observation of each.
    fn observe_states<'py>(
        &self,
        py: Python<'py>,
        world: &World,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyAny>)> {
        let (observations, task) =
            self.0.call_detached(py, |network, _| network.observe(&world.0))?;
        let values = match observations.values {
            ObservationValues::Bytes(bytes) => {
                PyArray1::from_vec(py, bytes.into_owned()).into_any()
            }
            ObservationValues::Floats(floats) => {
                PyArray1::from_vec(py, floats.into_owned()).into_any()
            }
        };
        let states = labels_to_list(py, task.space().states().labels())?;
        Ok((states, values.call_method1("reshape", (observations.shape,))?))
    }

    fn with_task<'py>(&self, task: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        let label = extract_label(task)?;
        let network = self.0.result.with_edited_model(|model| model.select_task(&label));
        wrap_result(task.py(), network.map_err(to_exception)?, self.0.thread_count, Self)
    }

    fn with_weights<'py>(&self, py: Python<'py>, weights: Vec<f32>) -> PyResult<Bound<'py, Self>> {
        let network = self.0.result.with_edited_model(|model| model.set_weights(&weights));
        wrap_result(py, network.map_err(to_exception)?, self.0.thread_count, Self)
    }

    /// Returns a copy whose reward weights are fitted to the `rewards` of `batch`.
    fn refit_weights<'py>(
        &self,
        py: Python<'py>,
        batch: BorrowedObservations<'_>,
        rewards: Vec<f32>,
    ) -> PyResult<Bound<'py, Self>> {
        let observations = batch.as_observations()?;
        let network = self.0.call_detached(py, |network, runner| {
            runner.run("Fitting", NANOS_PER_OBSERVATION * rewards.len() as f64, |context| {
                network.with_edited_model(|model| {
                    model.refit_weights(&observations, &rewards, context)
                })
            })
        })?;
        wrap_result(py, network, self.0.thread_count, Self)
    }

    /// Evaluates the network on `source`, which is an array of observations or a world.
    fn predict(
        &self,
        py: Python<'_>,
        source: &Bound<PyAny>,
        options: Bound<PyDict>,
    ) -> PyResult<Report> {
        let source = match source.extract::<BorrowedObservations>() {
            Ok(batch) => PredictSource::Observations(batch.as_observations()?.into_owned()),
            Err(_) => PredictSource::World(extract_world_source(source)?),
        };
        let (options, thread_count) = parse_options(options)?;
        let prediction = call_detached(py, thread_count, |runner| {
            srkit::predict(&self.0.result, source, options, runner)
        })?;
        Ok(Report::from_report(prediction, thread_count))
    }
}
