//! Linear successor features.

use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use srkit::{FeatureData, FeatureSelection};

use crate::call::call_detached;
use crate::convert::{Vector, matrix_to_array};
use crate::input::{extract_data, split_tagged};
use crate::options::parse_options;
use crate::report::{Report, TypedResult, unpickle_result, wrap_result};

/// Calls `callback` with the data in `tagged_value`. A matrix, which is paired with the length of
/// each episode, is borrowed and not copied.
fn with_feature_data<T>(
    tagged_value: &Bound<PyAny>,
    callback: impl FnOnce(FeatureData) -> PyResult<T>,
) -> PyResult<T> {
    let (tag, payload) = split_tagged(tagged_value)?;
    if tag != "matrix" {
        return callback(FeatureData::Data(extract_data(tagged_value)?));
    }
    let (matrix, episode_lengths): (PyReadonlyArray2<f64>, _) = payload.extract()?;
    callback(FeatureData::Episodes(matrix.as_slice()?, matrix.shape()[1], episode_lengths))
}

#[pyfunction]
pub fn learn_features<'py>(
    py: Python<'py>,
    data: &Bound<PyAny>,
    options: Bound<PyDict>,
) -> PyResult<Bound<'py, Features>> {
    let (options, thread_count) = parse_options(options)?;
    let features = with_feature_data(data, |data| {
        call_detached(py, thread_count, |runner| srkit::features(data, options, runner))
    })?;
    wrap_result(py, features, thread_count, Features)
}

#[pyclass(frozen, extends = Report, module = "srkit._native")]
pub struct Features(pub TypedResult<srkit::Features>);

#[pymethods]
impl Features {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<PyClassInitializer<Self>> {
        unpickle_result(py, Self, |_| srkit::Features::from_bytes(bytes))
    }

    /// Selects the `query_points` at which ψ is evaluated, and the weights and columns in
    /// `options`.
    fn select_view<'py>(
        &self,
        py: Python<'py>,
        query_points: Option<&Bound<PyAny>>,
        options: Bound<PyDict>,
    ) -> PyResult<Bound<'py, Self>> {
        let (selection, _): (FeatureSelection, _) = parse_options(options)?;
        let select_points = |points: Option<FeatureData>| {
            let selection = FeatureSelection { at: points, ..selection };
            self.0.call_detached(py, |features, runner| features.select(selection, runner))
        };
        let features = match query_points {
            Some(tagged_value) => {
                with_feature_data(tagged_value, |points| select_points(Some(points)))?
            }
            None => select_points(None)?,
        };
        wrap_result(py, features, self.0.thread_count, Self)
    }

    fn input_count(&self) -> usize {
        self.0.result.input_count()
    }

    fn compute_phi<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        matrix_to_array(py, self.0.call_detached(py, srkit::Features::phi)?)
    }

    fn compute_psi<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        matrix_to_array(py, self.0.call_detached(py, srkit::Features::psi)?)
    }

    fn compute_values<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        matrix_to_array(py, self.0.call_detached(py, srkit::Features::values)?)
    }

    fn count_rows(&self, py: Python<'_>) -> PyResult<usize> {
        let query_points =
            self.0.call_detached(py, |features, _| features.list_evaluation_points())?;
        Ok(query_points.len() / self.input_count())
    }
}
