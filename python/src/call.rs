//! Calls `srkit` with the interpreter released, and converts its errors to exceptions.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use srkit::{Error, ErrorKind, Progress, Runner};
use srkit_cli::TerminalProgress;

thread_local! {
    /// The exception that cancelled the call on this thread, which is re-raised unchanged.
    static PENDING_EXCEPTION: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Stores `exception` for [`to_exception`], and returns an error that cancels the call.
pub fn cancel_with_exception(exception: PyErr) -> Error {
    PENDING_EXCEPTION.set(Some(exception));
    Error::new(ErrorKind::Cancelled, "Python raised an exception")
}

/// Shows progress, checks for signals, and collects warnings until the call returns.
#[derive(Default)]
struct ProgressReporter {
    progress_bar: TerminalProgress,
    warnings: RefCell<Vec<String>>,
}

impl Progress for ProgressReporter {
    fn report(&self, task: &str, fraction: f64) -> ControlFlow<()> {
        match Python::attach(|py| py.check_signals()).map_err(cancel_with_exception) {
            Ok(()) => self.progress_bar.report(task, fraction),
            Err(_) => ControlFlow::Break(()),
        }
    }

    fn warn(&self, message: &str) {
        self.warnings.borrow_mut().push(respell_as_keywords(message));
    }

    fn finish(&self) {
        self.progress_bar.finish();
    }
}

/// Runs `operation` on `thread_count` threads with the interpreter released, and then issues its
/// warnings. Ctrl-C cancels it.
pub fn call_detached<T: Send>(
    py: Python<'_>,
    thread_count: Option<usize>,
    operation: impl FnOnce(&Runner) -> srkit::Result<T> + Send,
) -> PyResult<T> {
    let (result, warnings) = py.detach(|| {
        let reporter = ProgressReporter::default();
        let result = operation(&Runner {
            threads: thread_count,
            progress: Some(&reporter),
            ..Runner::default()
        });
        (result, reporter.warnings.take())
    });
    let result = result.map_err(to_exception)?;
    for warning in warnings {
        py.import("srkit._warnings")?.call_method1("warn_of_input", (warning,))?;
    }
    Ok(result)
}

/// Converts `error` to the Python exception of its kind.
pub fn to_exception(error: Error) -> PyErr {
    let message = respell_as_keywords(&error.to_string());
    match error.kind() {
        ErrorKind::Usage | ErrorKind::Data => PyValueError::new_err(message),
        ErrorKind::Io(kind) => std::io::Error::new(kind, message).into(),
        ErrorKind::Memory => PyMemoryError::new_err(message),
        ErrorKind::Cancelled => {
            PENDING_EXCEPTION.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(message))
        }
    }
}

/// Rewrites each `` `--some-option` `` in `message` as `` `some_option` ``.
pub fn respell_as_keywords(message: &str) -> String {
    srkit::respell_options(message, |option| match option {
        "lambda" | "from" => format!("`{option}_`"),
        _ => format!("`{}`", option.replace('-', "_")),
    })
}
