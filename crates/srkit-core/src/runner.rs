//! Threads, progress and cancellation for long calls.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rayon::ThreadPool;
use rayon::prelude::*;

use crate::check::check_count;
use crate::simd::SimdLevel;
use crate::{Error, ErrorKind, Result};

/// Tasks shorter than this finish before sleeping threads would wake.
const MIN_PARALLEL_NANOS: f64 = 300_000.0;
const REPORT_INTERVAL: Duration = Duration::from_millis(40);

/// Receives the progress of a long call. Its methods run only on the calling thread.
pub trait Progress {
    /// Receives the completed `fraction` of `task`, from 0 to 1. Returning `Break` cancels the
    /// task.
    fn report(&self, task: &str, fraction: f64) -> ControlFlow<()>;

    /// Is called when the task ends, whether it succeeded or failed.
    fn finish(&self) {}

    /// Receives a `message` about input that was skipped or guessed.
    fn warn(&self, _message: &str) {}
}

/// The execution settings of a call. They do not change its result, except that [`SimdLevel`]s
/// round differently.
#[derive(Clone, Copy, Default)]
pub struct Runner<'a> {
    /// The number of threads, or `None` for all available ones.
    pub threads: Option<usize>,
    /// The receiver of progress reports, which may cancel the call.
    pub progress: Option<&'a dyn Progress>,
    /// The SIMD instruction set.
    pub level: SimdLevel,
}

impl Runner<'_> {
    /// Passes `message` to [`Progress::warn`].
    pub fn warn(&self, message: &str) {
        if let Some(progress) = self.progress {
            progress.warn(message);
        }
    }

    /// Runs `work` on the thread pool while this thread reports its progress. If `estimated_nanos`,
    /// a rough duration on one core, is short, `work` runs on this thread.
    ///
    /// # Errors
    ///
    /// Fails if `threads` is out of range, the pool cannot start, the call is cancelled, or `work`
    /// fails.
    pub fn run<T: Send>(
        &self,
        task: &str,
        estimated_nanos: f64,
        work: impl FnOnce(&TaskContext) -> Result<T> + Send,
    ) -> Result<T> {
        if let Some(thread_count) = self.threads {
            check_count("threads", thread_count, 1..=1024)?;
        }
        if estimated_nanos < MIN_PARALLEL_NANOS {
            return work(&TaskContext::new(None, self.level));
        }
        let pool = get_thread_pool(self.threads.unwrap_or_else(get_available_thread_count))?;
        let context = &TaskContext::new(Some(pool.current_num_threads()), self.level);
        let Some(progress) = self.progress else {
            return pool.install(|| work(context));
        };
        let (sender, receiver) = mpsc::channel();
        let result = pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(context))));
            loop {
                match receiver.recv_timeout(REPORT_INTERVAL) {
                    Ok(result) => return context.check_cancelled().and(result),
                    // `work` panicked, and leaving the scope propagates the panic.
                    Err(mpsc::RecvTimeoutError::Disconnected) => {
                        return Err(create_cancelled_error());
                    }
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                }
                if context.check_cancelled().is_ok()
                    && progress.report(task, context.get_completed_fraction()).is_break()
                {
                    context.is_cancelled.store(true, Relaxed);
                }
            }
        });
        progress.finish();
        result
    }

    /// Runs `work`, which need not be `Send`, on this thread. `work` must periodically call its
    /// second argument, which reports progress and fails if the call is cancelled.
    ///
    /// # Errors
    ///
    /// Returns the error of `work`.
    pub fn run_on_current_thread<T>(
        &self,
        task: &str,
        work: impl FnOnce(&TaskContext, &dyn Fn() -> Result<()>) -> Result<T>,
    ) -> Result<T> {
        let context = TaskContext::single_threaded(self.level);
        let last_report_time = Cell::new(Instant::now());
        let poll_cancellation = || {
            if let Some(progress) = self.progress
                && last_report_time.get().elapsed() > REPORT_INTERVAL
            {
                last_report_time.set(Instant::now());
                if progress.report(task, context.get_completed_fraction()).is_break() {
                    return Err(create_cancelled_error());
                }
            }
            Ok(())
        };
        let result = work(&context, &poll_cancellation);
        if let Some(progress) = self.progress {
            progress.finish();
        }
        result
    }
}

fn get_available_thread_count() -> usize {
    static THREAD_COUNT: OnceLock<usize> = OnceLock::new();
    *THREAD_COUNT.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// Returns the cached pool, or a new one if `thread_count` or the process has changed.
///
/// Rayon's global pool hangs in a forked child, such as a worker of Python's `multiprocessing`: the
/// child inherits the pool, but none of its threads.
fn get_thread_pool(thread_count: usize) -> Result<Arc<ThreadPool>> {
    static CACHED_POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut cached_pool = CACHED_POOL.lock().unwrap_or_else(PoisonError::into_inner);
    let process_id = std::process::id();
    let pool = match cached_pool.take() {
        Some((owner_id, pool))
            if owner_id == process_id && pool.current_num_threads() == thread_count =>
        {
            pool
        }
        stale_pool => {
            std::mem::forget(stale_pool.filter(|(owner_id, _)| *owner_id != process_id));
            Arc::new(build_thread_pool(thread_count)?)
        }
    };
    *cached_pool = Some((process_id, pool.clone()));
    Ok(pool)
}

pub(crate) fn build_thread_pool(thread_count: usize) -> Result<ThreadPool> {
    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().map_err(|error| {
        Error::from(std::io::Error::other(error)).with_location("starting threads")
    })
}

fn create_cancelled_error() -> Error {
    Error::new(ErrorKind::Cancelled, "cancelled")
}

/// The context of a task that a [`Runner`] runs: it distributes jobs over the threads, counts
/// progress and signals cancellation.
pub struct TaskContext {
    pool_thread_count: Option<usize>,
    simd_level: SimdLevel,
    completed_work: AtomicU64,
    total_work: AtomicU64,
    is_cancelled: Arc<AtomicBool>,
}

impl TaskContext {
    fn new(pool_thread_count: Option<usize>, simd_level: SimdLevel) -> Self {
        Self {
            pool_thread_count,
            simd_level,
            completed_work: 0.into(),
            total_work: 0.into(),
            is_cancelled: Arc::default(),
        }
    }

    /// Creates a context for short work within one job. It has one thread, and its progress is not
    /// reported.
    pub fn single_threaded(simd_level: SimdLevel) -> Self {
        Self::new(None, simd_level)
    }

    /// Creates a context for a long subtask. It has the threads and the cancellation flag of this
    /// one, and its progress is not reported.
    pub fn create_child(&self) -> Self {
        Self {
            is_cancelled: self.is_cancelled.clone(),
            ..Self::new(self.pool_thread_count, self.simd_level)
        }
    }

    /// Creates the context of a subtask that runs in its own pool of `thread_count` threads.
    pub(crate) fn create_child_for_pool(&self, thread_count: usize) -> Self {
        Self { pool_thread_count: Some(thread_count), ..self.create_child() }
    }

    /// Runs `work` on `jobs` in approximately their order, with at most one job in progress per
    /// thread. A job may run parallel work of its own without being blocked by another job nested
    /// on its thread.
    ///
    /// # Errors
    ///
    /// Returns an error of `work`, after which no further job starts.
    pub fn run_queue<Job: Sync>(
        &self,
        jobs: &[Job],
        work: impl Fn(&Job) -> Result<()> + Sync,
    ) -> Result<()> {
        let next_index = AtomicUsize::new(0);
        self.try_for_each(0..self.thread_count(), |_| {
            let mut claimed_jobs =
                std::iter::from_fn(|| jobs.get(next_index.fetch_add(1, Relaxed)));
            claimed_jobs.try_for_each(&work).inspect_err(|_| next_index.store(jobs.len(), Relaxed))
        })
    }

    /// Returns the number of jobs that run concurrently.
    pub fn thread_count(&self) -> usize {
        self.pool_thread_count.unwrap_or(1)
    }

    /// Returns the SIMD instruction set.
    pub fn simd_level(&self) -> SimdLevel {
        self.simd_level
    }

    /// Adds `work_units`, in any unit, to the total work.
    pub fn add_total_work(&self, work_units: usize) {
        self.total_work.fetch_add(work_units as u64, Relaxed);
    }

    /// Adds `work_units` to the completed work.
    ///
    /// # Errors
    ///
    /// Fails if the call has been cancelled.
    pub fn add_progress(&self, work_units: usize) -> Result<()> {
        self.completed_work.fetch_add(work_units as u64, Relaxed);
        self.check_cancelled()
    }

    /// Checks for cancellation without adding progress.
    ///
    /// # Errors
    ///
    /// Fails if the call has been cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled.load(Relaxed) { Err(create_cancelled_error()) } else { Ok(()) }
    }

    /// Runs `work` on every job. The results keep the order of the jobs.
    pub fn map<Job: Send, T: Send>(
        &self,
        jobs: impl IntoIterator<Item = Job>,
        work: impl Fn(Job) -> T + Sync,
    ) -> Vec<T> {
        if self.thread_count() == 1 {
            return jobs.into_iter().map(work).collect();
        }
        jobs.into_iter().collect::<Vec<_>>().into_par_iter().map(&work).collect()
    }

    /// Runs the fallible `work` on every job, and returns the results in the order of `jobs`.
    ///
    /// # Errors
    ///
    /// Returns the error of the first failing job in `jobs`.
    pub fn try_map<Job: Send, T: Send>(
        &self,
        jobs: impl IntoIterator<Item = Job>,
        work: impl Fn(Job) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.map(jobs, work).into_iter().collect()
    }

    /// Runs `work` on every job.
    ///
    /// # Errors
    ///
    /// Returns the error of the first failing job in `jobs`.
    pub fn try_for_each<Job: Send>(
        &self,
        jobs: impl IntoIterator<Item = Job>,
        work: impl Fn(Job) -> Result<()> + Sync,
    ) -> Result<()> {
        if self.thread_count() == 1 {
            return jobs.into_iter().try_for_each(work);
        }
        let jobs: Vec<_> = jobs.into_iter().collect();
        jobs.into_par_iter().find_map_first(|job| work(job).err()).map_or(Ok(()), Err)
    }

    fn get_completed_fraction(&self) -> f64 {
        (self.completed_work.load(Relaxed) as f64 / self.total_work.load(Relaxed).max(1) as f64)
            .min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct CancelImmediately;

    impl Progress for CancelImmediately {
        fn report(&self, _: &str, _: f64) -> ControlFlow<()> {
            ControlFlow::Break(())
        }
    }

    #[test]
    fn an_infinite_loop_is_cancelled() {
        let runner = Runner { progress: Some(&CancelImmediately), ..Runner::default() };
        let result = runner.run("spinning", f64::INFINITY, |context| {
            context.try_for_each(0..4, |_| {
                loop {
                    context.add_progress(1)?
                }
            })
        });
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    }

    #[test]
    fn the_first_failing_job_determines_the_error() {
        let runner = Runner { threads: Some(4), ..Runner::default() };
        let result = runner.run("failing", f64::INFINITY, |context| {
            context.try_for_each(0..100, |job| {
                if job < 40 { Ok(()) } else { Err(Error::data(job.to_string())) }
            })
        });
        assert_eq!(result.unwrap_err().to_string(), "40");
    }
}
