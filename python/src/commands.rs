//! The functions whose results need no class of their own.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use srkit::Saved;

use crate::call::{call_detached, to_exception};
use crate::convert::{Columns, table_to_columns};
use crate::environment::Environment;
use crate::features::Features;
use crate::fit::Fit;
use crate::input::extract_world_source;
use crate::options::parse_options;
use crate::report::{Report, wrap_result};
use crate::sweep::Sweep;
use crate::world::World;

#[pyfunction]
pub fn create_world(
    py: Python<'_>,
    source: &Bound<PyAny>,
    options: Bound<PyDict>,
) -> PyResult<World> {
    let (options, _) = parse_options(options)?;
    let source = extract_world_source(source)?;
    call_detached(py, None, |runner| srkit::World::new(source, options, runner)).map(World)
}

/// Runs agents in `world`, which is a [`World`] or the adapter of a Gymnasium environment.
#[pyfunction]
pub fn run(py: Python<'_>, world: &Bound<PyAny>, options: Bound<PyDict>) -> PyResult<Report> {
    let (options, thread_count) = parse_options(options)?;
    if let Ok(world) = world.cast::<World>().map(Bound::get) {
        return Report::compute_result(py, thread_count, |runner| {
            srkit::run(&world.0, options, runner)
        });
    }
    let (mut environment, world_info) = Environment::new(world)?;
    Report::compute_result(py, thread_count, |runner| {
        srkit::run_in(&mut environment, world_info, options, runner)
    })
}

#[pyfunction]
pub fn transfer(py: Python<'_>, world: &World, options: Bound<PyDict>) -> PyResult<Report> {
    let (options, thread_count) = parse_options(options)?;
    Report::compute_result(py, thread_count, |runner| srkit::transfer(&world.0, options, runner))
}

#[pyfunction]
pub fn reproduce(py: Python<'_>, name: &str, options: Bound<PyDict>) -> PyResult<Report> {
    let (options, thread_count) = parse_options(options)?;
    Report::compute_result(py, thread_count, |runner| srkit::reproduce(name, options, runner))
}

#[pyfunction]
pub fn list_papers(py: Python<'_>) -> PyResult<Columns<'_>> {
    table_to_columns(py, srkit::papers().map_err(to_exception)?.table)
}

/// Opens the saved result at `path`, as a [`Report`] or as the subclass for its type.
#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<Py<PyAny>> {
    match call_detached(py, None, |_| Saved::open(&path))? {
        Saved::Sweep(sweep) => wrap_result(py, sweep, None, Sweep)?.into_py_any(py),
        Saved::Features(features) => wrap_result(py, features, None, Features)?.into_py_any(py),
        Saved::Fit(fit) => wrap_result(py, *fit, None, Fit)?.into_py_any(py),
        saved => Report::from_report(saved.into(), None).into_py_any(py),
    }
}

/// Runs the `srkit` command with `arguments`, and returns its exit code.
#[pyfunction]
pub fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| srkit_cli::run(arguments))
}
