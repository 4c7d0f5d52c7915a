//! A recovery in three steps: plan, run each replicate, and collect. A cluster can run the second.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use srkit_core::check::check_count;
use srkit_core::memory::check_available_memory;
use srkit_core::message::format_count;
use srkit_core::random::resolve_seed;
use srkit_core::{Result, Runner};
use srkit_fit::{RecoveryDesign, RecoveryPlan, ReplicateJob, ReplicateResult};

use super::candidate::Candidate;
use super::journal::{Journal, check_version, create_mismatch_error};
use super::options::RecoverOptions;
use super::request::RecoveryRequest;
use super::result::{Recovery, get_kind_requirement, open_output_directory};
use super::worker::{encode_plan, parse_message};
use crate::format::json;
use crate::format::recovery::{JournalHeader, compute_fingerprint};
use crate::output::parse_kind;

const MAX_REPLICATES: usize = 1_000_000;

/// A recovery that has been planned. [`recover`](crate::recover) runs its replicates in this
/// process. To run them in others, send the result of [`serialize_plan`](Self::serialize_plan) and
/// each of the [`serialize_jobs`](Self::serialize_jobs) to a [`Worker`](crate::Worker), and pass
/// each result to [`accept_result`](Self::accept_result). Both give identical results.
pub struct Pending {
    plan: RecoveryPlan,
    header: JournalHeader,
    /// The requested jobs that no previous run has finished.
    remaining_jobs: Vec<ReplicateJob>,
    table_kinds: Vec<&'static str>,
    completed_replicates: Mutex<CompletedReplicates>,
    /// The number of requested replicates that a previous run had finished.
    resumed_count: usize,
    output_directory: Option<PathBuf>,
    input_paths: Vec<PathBuf>,
}

struct CompletedReplicates {
    requested_replicates: Vec<ReplicateResult>,
    /// The journal's replicates that this run did not request. The directory's tables include them.
    unrequested_replicates: Vec<ReplicateResult>,
    journal: Option<Journal>,
}

impl Pending {
    /// Plans the replicates that [`recover`](crate::recover) would run with these arguments.
    ///
    /// # Errors
    ///
    /// An option is invalid, the candidates scored different rows, the results would not fit in
    /// memory, or `output_directory` cannot be written or holds another recovery.
    pub fn new(
        candidates: Vec<(String, Candidate)>,
        options: RecoverOptions,
        output_directory: Option<&Path>,
        runner: &Runner,
    ) -> Result<Self> {
        let replicate_count = options.replicates.unwrap_or(RecoverOptions::REPLICATES);
        check_count("replicates", replicate_count, 1..=MAX_REPLICATES)?;
        let (seed, subject_counts) = (options.fitting.seed, options.sizes.clone());
        let request = RecoveryRequest::new(candidates, options, runner)?;
        let design = request.build_design(None)?;

        let (mut journal, mut replicates) = (None, Vec::new());
        if let Some(directory) = output_directory {
            open_output_directory(directory, &request.input_paths)?;
        }
        let (plan, header) = if let Some(directory) = output_directory
            && let Some((existing_journal, content)) = Journal::open_existing(directory)?
        {
            let design = resume_design(&request, design, seed, directory, &content.header)?;
            let plan = RecoveryPlan::new(design, content.header.metadata.seed, runner)?;
            let header = JournalHeader { metadata: plan.metadata().clone(), ..content.header };
            (journal, replicates) = (Some(existing_journal), content.replicates);
            (plan, header)
        } else {
            let fingerprint = compute_fingerprint(&design)?;
            let plan = RecoveryPlan::new(design, resolve_seed(seed)?, runner)?;
            let header = JournalHeader::new(fingerprint, plan.metadata().clone());
            (plan, header)
        };

        let mut jobs = plan.list_jobs(replicate_count, &subject_counts)?;
        let result_bytes = jobs.iter().map(|&job| plan.estimate_result_bytes(job)).sum();
        check_available_memory(result_bytes, || format_count(jobs.len(), "replicate"))?;
        if let Some(directory) = output_directory
            && journal.is_none()
        {
            journal = Some(Journal::create(directory, &header)?);
        }
        let table_kinds = header.metadata.list_table_kinds(jobs.iter().copied());
        let mut missing_jobs: BTreeSet<ReplicateJob> = jobs.iter().copied().collect();
        let (requested_replicates, unrequested_replicates): (Vec<_>, Vec<_>) =
            replicates.into_iter().partition(|replicate| missing_jobs.remove(&replicate.job));
        jobs.retain(|job| missing_jobs.contains(job));
        Ok(Self {
            plan,
            header,
            remaining_jobs: jobs,
            table_kinds,
            resumed_count: requested_replicates.len(),
            completed_replicates: Mutex::new(CompletedReplicates {
                requested_replicates,
                unrequested_replicates,
                journal,
            }),
            output_directory: output_directory.map(Into::into),
            input_paths: request.input_paths,
        })
    }

    /// Checks, before any replicate is run, that the result will have a table of this `kind`.
    ///
    /// # Errors
    ///
    /// `kind` is unknown, or needs other options.
    pub fn check_kind(&self, kind: Option<&str>) -> Result<()> {
        if let Some(kind) = kind {
            parse_kind(kind, &self.table_kinds, get_kind_requirement(kind))?;
        }
        Ok(())
    }

    /// Serialises the plan, which includes the data, for [`Worker::new`](crate::Worker::new).
    ///
    /// # Errors
    ///
    /// The JSON serialiser fails.
    pub fn serialize_plan(&self) -> Result<Vec<u8>> {
        encode_plan(&self.plan)
    }

    /// Serialises each replicate that remains to be run.
    ///
    /// # Errors
    ///
    /// The JSON serialiser fails.
    pub fn serialize_jobs(&self) -> Result<Vec<Vec<u8>>> {
        self.remaining_jobs.iter().map(json::to_bytes).collect()
    }

    /// Records a `result` of [`Worker::run_job`](crate::Worker::run_job).
    ///
    /// # Errors
    ///
    /// `result` is corrupt, or the journal cannot be written.
    pub fn accept_result(&self, result: &[u8]) -> Result<()> {
        self.record_replicate(parse_message(result)?)
    }

    /// Runs the remaining replicates in this process.
    ///
    /// # Errors
    ///
    /// A data set cannot be simulated, the journal cannot be written, or the call is cancelled.
    pub fn run(&self, runner: &Runner) -> Result<()> {
        runner.run("Recovering", f64::INFINITY, |context| {
            context.add_total_work(self.remaining_jobs.len());
            context.run_queue(&self.remaining_jobs, |&job| {
                self.record_replicate(self.plan.run_job(job, &context.create_child())?)?;
                context.add_progress(1)
            })
        })
    }

    /// Collects the replicates, and writes the tables and figures if there is an output directory.
    ///
    /// # Errors
    ///
    /// No replicate has finished, every fit failed, or a file cannot be written.
    pub fn finish(&self, runner: &Runner) -> Result<Recovery> {
        let CompletedReplicates {
            requested_replicates: requested,
            unrequested_replicates: unrequested,
            journal,
        } = &mut *self.lock_completed();
        let build_recovery = |replicates| {
            Recovery::new(
                self.header.clone(),
                replicates,
                self.resumed_count,
                self.input_paths.clone(),
            )
        };
        let mut journal_recovery = None;
        if !unrequested.is_empty() {
            journal_recovery = Some(build_recovery([&requested[..], unrequested].concat())?);
        }
        let recovery = build_recovery(std::mem::take(requested))?;
        if let Some(directory) = &self.output_directory {
            journal_recovery.as_ref().unwrap_or(&recovery).write_tables(directory, runner)?;
        }
        *journal = None;
        Ok(recovery)
    }

    /// Releases the lock on the journal, so that another run can use the output directory before
    /// this value is dropped.
    pub fn close(&self) {
        self.lock_completed().journal = None;
    }

    fn record_replicate(&self, replicate: ReplicateResult) -> Result<()> {
        let mut completed_replicates = self.lock_completed();
        if let Some(journal) = &mut completed_replicates.journal {
            journal.append_replicate(&replicate)?;
        }
        completed_replicates.requested_replicates.push(replicate);
        Ok(())
    }

    fn lock_completed(&self) -> MutexGuard<'_, CompletedReplicates> {
        self.completed_replicates.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns the design that continues the journal in `directory`, which has this `header`, unless it
/// differs from the `design` of `request` or from the requested `seed`.
fn resume_design(
    request: &RecoveryRequest,
    design: RecoveryDesign,
    seed: Option<u64>,
    directory: &Path,
    header: &JournalHeader,
) -> Result<RecoveryDesign> {
    check_version(directory, header)?;
    let Some(design) = request.match_journal(design, header)? else {
        return Err(create_mismatch_error(directory, "of other fits, or with other options"));
    };
    let journal_seed = header.metadata.seed;
    if seed.is_some_and(|seed| seed != journal_seed) {
        return Err(create_mismatch_error(directory, &format!("with the seed {journal_seed}")));
    }
    Ok(design)
}
