//! A rendered figure.

use std::path::PathBuf;

use pyo3::prelude::*;
use srkit::FigureFormat;

use crate::call::call_detached;

#[pyclass(frozen, module = "srkit._native")]
pub struct Figure(pub srkit::Figure);

#[pymethods]
impl Figure {
    fn svg(&self) -> &str {
        self.0.svg()
    }

    fn render_png(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        call_detached(py, None, |_| self.0.render(FigureFormat::Png))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        call_detached(py, None, |_| srkit::save_figure(&self.0, &path))
    }
}

/// Restores a pickled figure from its `svg`.
#[pyfunction]
pub fn restore_figure(svg: String) -> Figure {
    Figure(srkit::Figure::new(svg))
}
