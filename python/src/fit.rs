//! Models of behaviour, and their fits.

use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};
use srkit::options::SimulateOptions;
use srkit::{Listing, Output};

use crate::call::{call_detached, respell_as_keywords};
use crate::convert::{Columns, Vector, labels_to_list, table_to_columns};
use crate::input::{extract_data, extract_parameters};
use crate::options::parse_options;
use crate::report::{
    Array, Axis, Report, TypedResult, convert_arrays, convert_axes, unpickle_result, wrap_result,
};

/// The summary and the table of simulated trials.
type Simulation<'py> = (String, Columns<'py>);

fn convert_simulation(py: Python<'_>, listing: Listing) -> PyResult<Simulation<'_>> {
    Ok((listing.summary(), table_to_columns(py, listing.table)?))
}

#[pyfunction]
pub fn create_model(
    py: Python<'_>,
    data: &Bound<PyAny>,
    formula: &str,
    options: Bound<PyDict>,
) -> PyResult<Model> {
    let (options, thread_count) = parse_options(options)?;
    let data = extract_data(data)?;
    let model = call_detached(py, thread_count, |runner| {
        srkit::Model::new(data, formula, options, runner)
    })?;
    Ok(Model { model, thread_count })
}

#[pyfunction]
pub fn load_fit(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, Fit>> {
    wrap_result(py, call_detached(py, None, |_| srkit::load_fit(&path))?, None, Fit)
}

/// Returns the summary and the table of the comparison.
#[pyfunction]
pub fn compare<'py>(
    py: Python<'py>,
    fits: Vec<(String, Bound<Fit>)>,
    options: Bound<PyDict>,
) -> PyResult<(String, Columns<'py>)> {
    let (options, thread_count) = parse_options(options)?;
    let fits: Vec<_> = fits
        .into_iter()
        .map(|(name, fit)| (name, srkit::Fit::clone(&fit.get().0.result)))
        .collect();
    let comparison =
        call_detached(py, thread_count, |runner| srkit::compare(&fits, options, runner))?;
    Ok((respell_as_keywords(&comparison.summary()), table_to_columns(py, comparison.table)?))
}

#[pyclass(frozen, module = "srkit._native")]
pub struct Model {
    pub model: srkit::Model,
    thread_count: Option<usize>,
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        let model = call_detached(py, None, |_| srkit::Model::from_bytes(bytes))?;
        Ok(Self { model, thread_count: None })
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &call_detached(py, None, |_| self.model.to_bytes())?),))
    }

    fn formula(&self) -> &str {
        &self.model.spec().formula
    }

    fn response(&self) -> &str {
        self.model.response()
    }

    fn get_summary(&self) -> String {
        respell_as_keywords(&self.model.summary())
    }

    fn list_parameter_names(&self) -> Vec<&str> {
        self.model.parameters().iter().map(|parameter| &*parameter.name).collect()
    }

    fn list_subjects<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyList>>> {
        self.model.subjects().map(|labels| labels_to_list(py, labels)).collect()
    }

    /// Returns each subject's log-likelihood at `parameters`.
    fn compute_log_likelihood<'py>(
        &self,
        py: Python<'py>,
        parameters: &Bound<PyAny>,
    ) -> PyResult<Vector<'py>> {
        let parameters = extract_parameters(parameters)?;
        let log_likelihoods = call_detached(py, self.thread_count, |runner| {
            let (values, _) = parameters.read(&self.model, runner)?;
            self.model.log_likelihood(&values, runner)
        })?;
        Ok(PyArray1::from_vec(py, log_likelihoods))
    }

    /// Returns each subject's log-likelihood at `parameters`, and the concatenated gradients.
    fn compute_gradient<'py>(
        &self,
        py: Python<'py>,
        parameters: &Bound<PyAny>,
    ) -> PyResult<(Vector<'py>, Vector<'py>)> {
        let parameters = extract_parameters(parameters)?;
        let subject_results = call_detached(py, self.thread_count, |runner| {
            let (values, _) = parameters.read(&self.model, runner)?;
            self.model.gradient(&values, runner)
        })?;
        let (log_likelihoods, gradients): (Vec<f64>, Vec<Vec<f64>>) =
            subject_results.into_iter().unzip();
        Ok((PyArray1::from_vec(py, log_likelihoods), PyArray1::from_vec(py, gradients.concat())))
    }

    fn fit<'py>(&self, py: Python<'py>, options: Bound<PyDict>) -> PyResult<Bound<'py, Fit>> {
        let (options, _) = parse_options(options)?;
        let fit = call_detached(py, self.thread_count, |runner| self.model.fit(options, runner))?;
        wrap_result(py, fit, self.thread_count, Fit)
    }

    fn simulate<'py>(
        &self,
        py: Python<'py>,
        parameters: &Bound<PyAny>,
        options: Bound<PyDict>,
    ) -> PyResult<Simulation<'py>> {
        let parameters = extract_parameters(parameters)?;
        let (SimulateOptions { seed, .. }, _) = parse_options(options)?;
        let listing = call_detached(py, self.thread_count, |runner| {
            self.model.simulate(parameters, seed, runner)
        })?;
        convert_simulation(py, listing)
    }
}

#[pyclass(frozen, extends = Report, module = "srkit._native")]
pub struct Fit(pub TypedResult<srkit::Fit>);

#[pymethods]
impl Fit {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<PyClassInitializer<Self>> {
        unpickle_result(py, Self, |_| srkit::Fit::from_bytes(bytes))
    }

    fn __str__(&self) -> String {
        respell_as_keywords(&self.0.result.to_string())
    }

    fn model(&self) -> Model {
        Model { model: self.0.result.model().clone(), thread_count: self.0.thread_count }
    }

    fn method(&self) -> String {
        self.0.result.estimates().method.to_string()
    }

    fn is_converged(&self) -> bool {
        self.0.result.estimates().converged
    }

    fn is_prior_only(&self) -> bool {
        self.0.result.estimates().is_prior_only()
    }

    /// Returns the arrays of `kind` and the labels of their axes, from one computation.
    fn build_archive<'py>(
        &self,
        py: Python<'py>,
        kind: &str,
    ) -> PyResult<(Vec<Array<'py>>, Vec<Axis<'py>>)> {
        let archive = self.0.call_detached(py, |fit, runner| fit.build_archive(kind, runner))?;
        Ok((convert_arrays(py, archive.arrays)?, convert_axes(py, archive.labels)?))
    }

    fn render_group_table(&self) -> String {
        self.0.result.render_group_table()
    }

    fn describe_methods(&self) -> String {
        self.0.result.methods()
    }

    fn simulate<'py>(&self, py: Python<'py>, options: Bound<PyDict>) -> PyResult<Simulation<'py>> {
        let (SimulateOptions { new_subjects, seed, .. }, thread_count) = parse_options(options)?;
        let listing = call_detached(py, thread_count.or(self.0.thread_count), |runner| {
            self.0.result.simulate(new_subjects, seed, runner)
        })?;
        convert_simulation(py, listing)
    }
}
