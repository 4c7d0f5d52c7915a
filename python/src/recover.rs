//! Recovery, in this process or on the workers of an executor.

use std::borrow::Cow;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use srkit::{Candidate, Progress};

use crate::call::{call_detached, to_exception};
use crate::fit::Model;
use crate::options::parse_options;
use crate::report::Report;

/// Converts `source`, which is a fit or a model.
fn extract_candidate(source: &Bound<PyAny>) -> PyResult<Candidate> {
    match Report::extract_result(source) {
        Some(fit) => Ok(Candidate::Fit(fit)),
        None => Ok(Candidate::Model(source.cast::<Model>()?.get().model.clone())),
    }
}

/// A recovery that is planned, and whose replicates are still to be run and collected.
#[pyclass(frozen, module = "srkit._native")]
pub struct RecoverySession {
    session: srkit::Pending,
    thread_count: Option<usize>,
}

#[pymethods]
impl RecoverySession {
    #[new]
    fn new(
        py: Python<'_>,
        candidates: Vec<(String, Bound<PyAny>)>,
        output_directory: Option<PathBuf>,
        options: Bound<PyDict>,
    ) -> PyResult<Self> {
        let candidates = candidates
            .into_iter()
            .map(|(name, source)| Ok((name, extract_candidate(&source)?)))
            .collect::<PyResult<_>>()?;
        let (options, thread_count) = parse_options(options)?;
        let session = call_detached(py, thread_count, |runner| {
            srkit::Pending::new(candidates, options, output_directory.as_deref(), runner)
        })?;
        Ok(Self { session, thread_count })
    }

    fn encode_plan(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        call_detached(py, None, |_| self.session.serialize_plan())
    }

    fn encode_jobs(&self) -> PyResult<Vec<Vec<u8>>> {
        self.session.serialize_jobs().map_err(to_exception)
    }

    /// Records each of the `job_count` encoded `outcomes` as it arrives, and shows progress.
    fn record_outcomes(&self, outcomes: &Bound<PyAny>, job_count: usize) -> PyResult<()> {
        let progress_bar = srkit_cli::TerminalProgress::default();
        let consume_outcomes = || {
            for (outcome, completed_count) in outcomes.try_iter()?.zip(1..) {
                let fraction = f64::from(completed_count) / job_count as f64;
                let _always_continues = progress_bar.report("Recovering", fraction);
                self.session
                    .accept_result(&outcome?.extract::<Cow<[u8]>>()?)
                    .map_err(to_exception)?;
            }
            Ok(())
        };
        let result = consume_outcomes();
        progress_bar.finish();
        result
    }

    /// Runs the remaining jobs in this process.
    fn run_jobs(&self, py: Python<'_>) -> PyResult<()> {
        call_detached(py, self.thread_count, |runner| self.session.run(runner))
    }

    fn finish(&self, py: Python<'_>) -> PyResult<Report> {
        Report::compute_result(py, self.thread_count, |runner| self.session.finish(runner))
    }

    fn close(&self) {
        self.session.close();
    }
}

/// Runs the jobs of an encoded plan, in any process.
#[pyclass(frozen, module = "srkit._native")]
pub struct Worker(srkit::Worker);

#[pymethods]
impl Worker {
    #[new]
    fn new(py: Python<'_>, plan: &[u8]) -> PyResult<Self> {
        call_detached(py, None, |_| srkit::Worker::new(plan)).map(Self)
    }

    fn run_job(&self, py: Python<'_>, job: &[u8]) -> PyResult<Vec<u8>> {
        call_detached(py, None, |_| self.0.run_job(job))
    }
}
