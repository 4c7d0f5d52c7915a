//! The binding of [`srkit::Output`], which serves every result.
//!
//! A result type needs a subclass of [`Report`] only for methods beyond that trait.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::PyClass;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};
use srkit::{Output, ResultType, Runner, States};

use crate::call::{call_detached, respell_as_keywords};
use crate::convert::{Columns, Vector, labels_to_list, matrix_to_array, table_to_columns};
use crate::figure::Figure;

/// The name, the shape and the flat parts of an array.
pub type Array<'py> = (&'static str, Vec<usize>, Vec<Vector<'py>>);
/// The name and the labels of an axis.
pub type Axis<'py> = (&'static str, Bound<'py, PyList>);

/// Returns NumPy views of `arrays`.
pub fn convert_arrays(py: Python<'_>, arrays: Vec<srkit::Array>) -> PyResult<Vec<Array<'_>>> {
    let convert_array = |srkit::Array { name, shape, parts }| {
        let parts = parts.into_iter().map(|part| matrix_to_array(py, part));
        Ok((name, shape, parts.collect::<PyResult<_>>()?))
    };
    arrays.into_iter().map(convert_array).collect()
}

/// Returns the labels of `axes` as lists.
pub fn convert_axes<'py>(
    py: Python<'py>,
    axes: Vec<(&'static str, States)>,
) -> PyResult<Vec<Axis<'py>>> {
    axes.into_iter().map(|(name, axis)| Ok((name, labels_to_list(py, axis.labels())?))).collect()
}

/// A result of any type. In each method, a `kind` of `None` selects the default.
#[pyclass(frozen, subclass, module = "srkit._native")]
pub struct Report {
    report: srkit::Report,
    thread_count: Option<usize>,
}

impl Report {
    /// Wraps `report`, whose later calls use `thread_count` threads.
    pub fn from_report(report: srkit::Report, thread_count: Option<usize>) -> Self {
        Self { report, thread_count }
    }

    /// Runs `operation` on `thread_count` threads, and wraps its result.
    pub fn compute_result<T: Output>(
        py: Python<'_>,
        thread_count: Option<usize>,
        operation: impl FnOnce(&Runner) -> srkit::Result<T> + Send,
    ) -> PyResult<Self> {
        let result = call_detached(py, thread_count, operation)?;
        Ok(Self::from_report(srkit::Report::new(result), thread_count))
    }

    /// Returns a copy of the result in `object`, if that is a report of a `T`.
    pub fn extract_result<T: Output + Clone>(object: &Bound<PyAny>) -> Option<T> {
        object.cast::<Self>().ok()?.get().report.downcast_ref().cloned()
    }
}

#[pymethods]
impl Report {
    /// Unpickles a result from the values that `__getnewargs__` returned.
    #[new]
    fn new(py: Python<'_>, bytes: &[u8], type_name: &str) -> PyResult<Self> {
        let result_type = ResultType::from_name(type_name).ok_or_else(|| {
            PyValueError::new_err(format!("a later srkit pickled this {type_name}; upgrade srkit"))
        })?;
        let report = call_detached(py, None, |runner| result_type.decode(bytes, runner))?;
        Ok(Self::from_report(report, None))
    }

    /// Returns the serialised result, followed by its type name unless a subclass implies that.
    fn __getnewargs__<'py>(instance: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        let py = instance.py();
        let report = &instance.get().report;
        let bytes = call_detached(py, instance.get().thread_count, |runner| report.encode(runner))?;
        let bytes = PyBytes::new(py, &bytes);
        if instance.is_exact_instance_of::<Self>() {
            (bytes, instance.get().get_type_name()).into_pyobject(py)
        } else {
            (bytes,).into_pyobject(py)
        }
    }

    fn get_type_name(&self) -> Option<&'static str> {
        ResultType::from_report(&self.report).map(ResultType::name)
    }

    fn get_summary(&self) -> String {
        respell_as_keywords(&self.report.summary())
    }

    fn get_seed(&self) -> PyResult<u64> {
        self.report.get_seed().ok_or_else(|| PyValueError::new_err("this result has no seed"))
    }

    fn list_warnings(&self) -> Vec<String> {
        self.report.list_warnings().iter().map(|warning| respell_as_keywords(warning)).collect()
    }

    fn count_critical_warnings(&self) -> usize {
        self.report.count_critical_warnings()
    }

    fn list_table_kinds(&self) -> Vec<&str> {
        self.report.list_kinds().tables
    }

    fn list_figure_kinds(&self) -> Vec<&str> {
        self.report.list_kinds().figures
    }

    fn format_preview(&self, py: Python<'_>) -> PyResult<String> {
        call_detached(py, self.thread_count, |runner| self.report.preview(runner))
    }

    #[pyo3(signature = (kind = None))]
    fn build_table<'py>(&self, py: Python<'py>, kind: Option<&str>) -> PyResult<Columns<'py>> {
        let build_table = |runner: &Runner| self.report.of_kind(kind)?.table(runner);
        table_to_columns(py, call_detached(py, self.thread_count, build_table)?)
    }

    #[pyo3(signature = (kind = None))]
    fn draw_figure(&self, py: Python<'_>, kind: Option<&str>) -> PyResult<Figure> {
        let draw_figure = |runner: &Runner| self.report.with_figure_kind(kind)?.figure(runner);
        call_detached(py, self.thread_count, draw_figure).map(Figure)
    }

    #[pyo3(signature = (kind = None))]
    fn build_arrays<'py>(&self, py: Python<'py>, kind: Option<&str>) -> PyResult<Vec<Array<'py>>> {
        let build_arrays = |runner: &Runner| self.report.of_kind(kind)?.arrays(runner);
        convert_arrays(py, call_detached(py, self.thread_count, build_arrays)?)
    }

    /// Returns the labels of the arrays' axes, by axis name.
    #[pyo3(signature = (kind = None))]
    fn list_axis_labels<'py>(
        &self,
        py: Python<'py>,
        kind: Option<&str>,
    ) -> PyResult<Vec<Axis<'py>>> {
        let axes = call_detached(py, self.thread_count, |runner| {
            self.report.of_kind(kind)?.labels(runner)
        })?;
        convert_axes(py, axes)
    }

    #[pyo3(signature = (path, kind = None))]
    fn save(&self, py: Python<'_>, path: PathBuf, kind: Option<&str>) -> PyResult<()> {
        call_detached(py, self.thread_count, |runner| {
            self.report.of_kind(kind)?.save(&path, runner)
        })
    }

    fn save_directory(&self, py: Python<'_>, directory: PathBuf) -> PyResult<()> {
        call_detached(py, self.thread_count, |runner| {
            self.report.save_directory(&directory, runner)
        })
    }
}

/// The state of a subclass of [`Report`]: the result that its base holds, with its concrete type.
pub struct TypedResult<T> {
    pub result: Arc<T>,
    pub thread_count: Option<usize>,
}

impl<T: Output> TypedResult<T> {
    /// Calls `operation` on the result, with the interpreter released.
    pub fn call_detached<R: Send>(
        &self,
        py: Python<'_>,
        operation: impl FnOnce(&T, &Runner) -> srkit::Result<R> + Send,
    ) -> PyResult<R> {
        call_detached(py, self.thread_count, |runner| operation(&self.result, runner))
    }
}

/// Wraps `result` in the subclass that `create_subclass` creates. Later calls use `thread_count`
/// threads.
pub fn wrap_result<T: Output, Subclass: PyClass<BaseType = Report>>(
    py: Python<'_>,
    result: T,
    thread_count: Option<usize>,
    create_subclass: fn(TypedResult<T>) -> Subclass,
) -> PyResult<Bound<'_, Subclass>> {
    Bound::new(py, create_initializer(result, thread_count, create_subclass))
}

/// Unpickles an instance of the subclass that `create_subclass` creates, by calling
/// `decode_result`.
pub fn unpickle_result<T: Output, Subclass: PyClass<BaseType = Report>>(
    py: Python<'_>,
    create_subclass: fn(TypedResult<T>) -> Subclass,
    decode_result: impl FnOnce(&Runner) -> srkit::Result<T> + Send,
) -> PyResult<PyClassInitializer<Subclass>> {
    Ok(create_initializer(call_detached(py, None, decode_result)?, None, create_subclass))
}

fn create_initializer<T: Output, Subclass: PyClass<BaseType = Report>>(
    result: T,
    thread_count: Option<usize>,
    create_subclass: fn(TypedResult<T>) -> Subclass,
) -> PyClassInitializer<Subclass> {
    let result = Arc::new(result);
    let base = Report::from_report(Arc::clone(&result).into(), thread_count);
    PyClassInitializer::from(base)
        .add_subclass(create_subclass(TypedResult { result, thread_count }))
}
