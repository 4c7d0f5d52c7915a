//! A data frame as a source of columns.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use srkit::table::{Column, ColumnRequest, ColumnType, Source, Table};
use srkit::{Result, Runner};

use super::column::extract_column;
use crate::call::cancel_with_exception;

/// A data frame whose columns are converted on demand.
pub struct Frame {
    column_names: Vec<String>,
    /// Returns the column at an index. If its second argument is true, it formats that as text.
    column_callback: Py<PyAny>,
}

impl Frame {
    /// Wraps `pair`, which holds the column names and the callback.
    pub fn new(pair: Bound<PyAny>) -> PyResult<Box<Self>> {
        let column_names = pair.get_item(0)?.extract()?;
        Ok(Box::new(Self { column_names, column_callback: pair.get_item(1)?.unbind() }))
    }

    /// Converts the column at `index`. An unused column or a counter falls back to text if its
    /// type is unsupported.
    fn read_column(&self, py: Python<'_>, index: usize, kind: ColumnType) -> PyResult<Column> {
        let convert_column =
            |as_text: bool| extract_column(&self.column_callback.bind(py).call1((index, as_text))?);
        let allows_text = matches!(kind, ColumnType::Unused | ColumnType::Counter);
        match convert_column(false) {
            Err(error) if allows_text && error.is_instance_of::<PyException>(py) => {
                convert_column(true)
            }
            result => result,
        }
    }
}

impl Source for Frame {
    fn name(&self) -> String {
        "the table".into()
    }

    fn read_header(&mut self, _: &[&str], _: &Runner) -> Result<Vec<String>> {
        Ok(self.column_names.clone())
    }

    fn read(self: Box<Self>, requests: &[ColumnRequest], _: &Runner) -> Result<Table> {
        let mut table = Table::default();
        for &ColumnRequest { index, column_type: kind } in requests {
            let column = Python::attach(|py| self.read_column(py, index, kind));
            let column = column.map_err(cancel_with_exception)?;
            let name = &self.column_names[index];
            table.push(name, column.into_kind(kind, name, &table.row_locations)?)?;
        }
        Ok(table)
    }
}
