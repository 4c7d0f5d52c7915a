//! Calls `srkit` with R's progress callback, and returns errors as values.
//!
//! R raises an error with `longjmp`, which would skip Rust's destructors, so nothing here raises
//! one.

use std::cell::RefCell;
use std::ops::ControlFlow;

use extendr_api::prelude::*;
use srkit::{ErrorKind, Progress, Runner};

/// Forwards progress to R, and collects warnings until the call returns.
struct ProgressReporter {
    /// Takes the task and the completed fraction, and returns whether to continue.
    callback: Function,
    warnings: RefCell<Vec<String>>,
}

impl Progress for ProgressReporter {
    fn report(&self, task: &str, fraction: f64) -> ControlFlow<()> {
        match self.callback.call(pairlist!(task, fraction)).ok().and_then(|value| value.as_bool()) {
            Some(true) => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        }
    }

    fn warn(&self, message: &str) {
        self.warnings.borrow_mut().push(format_message(message));
    }
}

/// Runs `operation` on `thread_count` threads, and reports its progress to `callback`. Returns
/// `list(value =, warnings =)`, or `list(error =, kind =)`.
pub fn call_with_progress(
    callback: Function,
    thread_count: Option<usize>,
    operation: impl FnOnce(&Runner) -> srkit::Result<Robj>,
) -> List {
    let reporter = ProgressReporter { callback, warnings: RefCell::default() };
    match operation(&Runner {
        threads: thread_count,
        progress: Some(&reporter),
        ..Runner::default()
    }) {
        Ok(value) => {
            list!(value = value, warnings = Strings::from_values(reporter.warnings.take()))
        }
        Err(error) => {
            let kind = match error.kind() {
                ErrorKind::Usage => "usage",
                ErrorKind::Data => "data",
                ErrorKind::Io(_) => "io",
                ErrorKind::Memory => "memory",
                ErrorKind::Cancelled => "cancelled",
            };
            list!(error = format_message(&error.to_string()), kind = kind)
        }
    }
}

/// Returns `message` as an R string, with each `` `--some-option` `` as `` `some_option` ``.
pub fn format_message(message: &str) -> String {
    to_r_string(&srkit::respell_options(message, |option| {
        format!("`{}`", option.replace('-', "_"))
    }))
}

/// Replaces each zero byte in `text`, which an R string cannot hold.
pub fn to_r_string(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
