//! Workers that keep state between requests, for state that cannot move between threads.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::runner::build_thread_pool;
use crate::{Error, ErrorKind, Result, TaskContext};

/// The time after which a worker lets a waiting one run.
const TIME_SLICE: Duration = Duration::from_millis(50);

/// A counting semaphore whose waiters proceed in order of arrival.
struct FairSemaphore {
    /// The next ticket, and the first ticket that must wait.
    tickets: Mutex<(usize, usize)>,
    release_signal: Condvar,
}

impl FairSemaphore {
    fn acquire(&self) -> Permit<'_> {
        let mut tickets = self.tickets.lock().unwrap_or_else(PoisonError::into_inner);
        let ticket = tickets.0;
        tickets.0 += 1;
        drop(self.release_signal.wait_while(tickets, |(_, limit)| ticket >= *limit));
        Permit { semaphore: self, start_time: Instant::now() }
    }
}

struct Permit<'a> {
    semaphore: &'a FairSemaphore,
    start_time: Instant,
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.semaphore.tickets.lock().unwrap_or_else(PoisonError::into_inner).1 += 1;
        self.semaphore.release_signal.notify_all();
    }
}

/// A worker's connection to its coordinator.
pub struct WorkerChannel<'a, Request, Response> {
    requests: Receiver<Request>,
    responses: Sender<Result<Response>>,
    semaphore: &'a FairSemaphore,
    permit: Option<Permit<'a>>,
}

impl<Request, Response> WorkerChannel<'_, Request, Response> {
    /// Waits for a request and for a free thread. Returns `None` once the coordinator has finished.
    pub fn receive(&mut self) -> Option<Request> {
        self.permit = None;
        let request = self.requests.recv().ok()?;
        self.permit = Some(self.semaphore.acquire());
        Some(request)
    }

    /// Sends the response to the last request.
    pub fn send(&self, response: Response) {
        // If the coordinator has finished, the next `receive` ends the worker.
        drop(self.responses.send(Ok(response)));
    }

    /// Lets a waiting worker run if this one has used its time slice. Calling it regularly makes
    /// the workers finish together when they outnumber the threads.
    pub fn yield_thread(&mut self) {
        if self.permit.as_ref().is_some_and(|permit| permit.start_time.elapsed() > TIME_SLICE) {
            self.permit = None;
            self.permit = Some(self.semaphore.acquire());
        }
    }
}

/// A coordinator's connections to its workers.
pub struct Workers<Request, Response> {
    channels: Vec<(Sender<Request>, Receiver<Result<Response>>)>,
}

impl<Request: Clone, Response> Workers<Request, Response> {
    /// Sends `request` to every worker, and returns their responses in order.
    ///
    /// # Errors
    ///
    /// Returns the error of the first worker that failed.
    pub fn broadcast(&self, request: Request) -> Result<Vec<Response>> {
        for (requests, _) in &self.channels {
            // A worker that has ended left its error in the other channel.
            drop(requests.send(request.clone()));
        }
        // A worker that ends without an error has panicked, which its scope propagates.
        let create_error =
            |_| Error::new(ErrorKind::Cancelled, "a worker thread ended without a response");
        self.channels.iter().map(|(_, responses)| responses.recv().map_err(create_error)?).collect()
    }
}

impl TaskContext {
    /// Runs `work` on each of `worker_count` dedicated threads, while this thread runs
    /// `coordinate`. At most `thread_count` threads compute at a time. If there are several for
    /// each worker, the context that `work` receives distributes jobs over that worker's share.
    ///
    /// # Errors
    ///
    /// Fails if a thread cannot start, and otherwise returns the result of `coordinate`.
    pub fn run_workers<Request: Send, Response: Send, T>(
        &self,
        worker_count: usize,
        thread_count: usize,
        work: impl Fn(usize, &TaskContext, &mut WorkerChannel<Request, Response>) -> Result<()> + Sync,
        coordinate: impl FnOnce(&Workers<Request, Response>) -> Result<T>,
    ) -> Result<T> {
        let semaphore =
            FairSemaphore { tickets: (0, thread_count).into(), release_signal: Condvar::new() };
        let threads_per_worker = (thread_count / worker_count).max(1);
        let context = self.create_child_for_pool(threads_per_worker);
        let run_worker = |index, mut channel: WorkerChannel<Request, Response>| {
            let mut run = || work(index, &context, &mut channel);
            let result = if threads_per_worker > 1 {
                build_thread_pool(threads_per_worker).and_then(|pool| pool.install(run))
            } else {
                run()
            };
            if let Err(error) = result {
                drop(channel.responses.send(Err(error)));
            }
        };
        std::thread::scope(|scope| {
            let mut workers = Workers { channels: Vec::new() };
            for index in 0..worker_count {
                let ((request_sender, requests), (responses, response_receiver)) =
                    (channel(), channel());
                workers.channels.push((request_sender, response_receiver));
                let channel =
                    WorkerChannel { requests, responses, semaphore: &semaphore, permit: None };
                std::thread::Builder::new()
                    .spawn_scoped(scope, move || run_worker(index, channel))
                    .map_err(|error| Error::from(error).with_location("starting threads"))?;
            }
            coordinate(&workers)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;
    use crate::simd::SimdLevel;

    #[test]
    fn workers_keep_their_state_and_respect_the_thread_count() -> Result<()> {
        let context = TaskContext::single_threaded(SimdLevel::default());
        for thread_count in [1, 2, 10] {
            let (active_count, max_active_count) = (AtomicUsize::new(0), AtomicUsize::new(0));
            let totals = context.run_workers(
                5,
                thread_count,
                |index, context, channel| {
                    let mut total = Rc::new(index);
                    while let Some(increment) = channel.receive() {
                        max_active_count.fetch_max(active_count.fetch_add(1, SeqCst) + 1, SeqCst);
                        total = Rc::new(*total + context.map([increment], |value: usize| value)[0]);
                        std::thread::sleep(Duration::from_millis(2));
                        active_count.fetch_sub(1, SeqCst);
                        channel.send(*total);
                    }
                    Ok(())
                },
                |workers| workers.broadcast(10).and_then(|_| workers.broadcast(100)),
            )?;
            assert_eq!(totals, [110, 111, 112, 113, 114]);
            assert!(max_active_count.into_inner() <= thread_count);
        }
        Ok(())
    }

    #[test]
    fn the_error_of_a_worker_reaches_the_coordinator() {
        let result = TaskContext::single_threaded(SimdLevel::default()).run_workers(
            3,
            1,
            |index, _, channel| {
                while let Some(()) = channel.receive() {
                    if index == 1 {
                        return Err(Error::data("worker 1 failed"));
                    }
                    channel.send(());
                }
                Ok(())
            },
            |workers| workers.broadcast(()),
        );
        assert_eq!(result.unwrap_err().to_string(), "worker 1 failed");
    }
}
