//! Python's values as keyword arguments.

use std::path::PathBuf;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyFloat, PyString};
use srkit::options::{Argument, Keywords, Options};
use srkit::table::Label;
use srkit::{Data, GraphSource, Init, Parameters, Rewards, Start, TableSource};

use crate::call::to_exception;
use crate::convert::{copy_array, extract_label};
use crate::input::{
    extract_data, extract_graph, extract_parameters, extract_rewards, extract_table,
};
use crate::report::Report;

pub type PyKeywords<'py> = Keywords<PyArgument<'py>>;

/// Converts `keywords` to the options `T` and the number of threads.
pub fn parse_options<T: Options>(keywords: Bound<PyDict>) -> PyResult<(T, Option<usize>)> {
    let keywords = PyKeywords::new(keywords)?;
    let thread_count = keywords.threads();
    Ok((keywords.parse()?, thread_count))
}

/// A Python object as the value of a keyword argument.
pub struct PyArgument<'py>(pub Bound<'py, PyAny>);

impl<'py> From<Bound<'py, PyDict>> for PyArgument<'py> {
    fn from(keywords: Bound<'py, PyDict>) -> Self {
        Self(keywords.into_any())
    }
}

impl Argument for PyArgument<'_> {
    type Error = PyErr;
    type Text = PyBackedStr;

    const BOOLEAN_LITERALS: &'static str = "True or False";
    const MAPPING_NAME: &'static str = "a dict";

    fn convert_error(error: srkit::Error) -> PyErr {
        to_exception(error)
    }

    fn format_source(&self) -> String {
        self.0.repr().map(|repr| repr.to_string()).unwrap_or_default()
    }

    fn is_null(&self) -> bool {
        self.0.is_none()
    }

    fn as_f64(&self) -> Option<f64> {
        self.0.extract().ok()
    }

    fn as_u64(&self) -> Option<u64> {
        self.0.extract().ok()
    }

    fn as_bool(&self) -> Option<bool> {
        self.0.extract().ok()
    }

    fn as_text(&self) -> Option<PyBackedStr> {
        self.0.cast::<PyString>().ok()?.clone().try_into().ok()
    }

    fn as_path(&self) -> Option<PathBuf> {
        self.0.extract().ok()
    }

    fn to_items(&self) -> PyResult<Vec<Self>> {
        let is_scalar = self.0.is_instance_of::<PyFloat>() || self.0.is_instance_of::<PyString>();
        if !is_scalar && let Ok(items) = self.0.try_iter() {
            return items.map(|item| item.map(Self)).collect();
        }
        Ok(vec![Self(self.0.clone())])
    }

    fn as_entries(&self) -> Option<Vec<(Self, Self)>> {
        Some(
            self.0
                .cast::<PyDict>()
                .ok()?
                .iter()
                .map(|(key, value)| (Self(key), Self(value)))
                .collect(),
        )
    }

    fn to_label(&self) -> PyResult<Label> {
        extract_label(&self.0)
    }

    fn to_data(&self) -> PyResult<Data> {
        extract_data(&self.0)
    }

    fn to_table(&self) -> PyResult<TableSource> {
        extract_table(&self.0)
    }

    fn to_graph(&self) -> PyResult<GraphSource> {
        extract_graph(&self.0)
    }

    fn to_rewards(&self) -> PyResult<Rewards> {
        extract_rewards(&self.0)
    }

    fn to_parameters(&self) -> PyResult<Parameters> {
        extract_parameters(&self.0)
    }

    fn to_init(&self) -> PyResult<Init> {
        if let Some(sweep) = Report::extract_result(&self.0) {
            return Ok(Init::Saved(sweep));
        }
        if let Ok(number) = self.0.cast::<PyFloat>() {
            return Ok(Init::Start(Start::Constant(number.value())));
        }
        if let Some(text) = self.as_text() {
            return Ok((*text).into());
        }
        match self.as_path() {
            Some(path) => Ok(Init::File(path)),
            None => copy_array(&self.0).map(Init::Matrix),
        }
    }

    fn to_network(&self) -> PyResult<srkit::Network> {
        Report::extract_result(&self.0).ok_or_else(|| PyTypeError::new_err("expected a network"))
    }

    fn to_named_fit(&self) -> PyResult<(String, srkit::Fit)> {
        let (name, fit): (String, Bound<PyAny>) = self.0.extract()?;
        let fit =
            Report::extract_result(&fit).ok_or_else(|| PyTypeError::new_err("expected a fit"))?;
        Ok((name, fit))
    }
}
