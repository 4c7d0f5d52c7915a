//! Running replicates in another process, and the messages that are exchanged with it.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use srkit_core::{Error, Result, TaskContext};
use srkit_fit::RecoveryPlan;

use crate::format::json;

/// A plan, with the version of srkit that made it.
#[derive(Serialize, Deserialize)]
struct PlanMessage<T> {
    version: String,
    plan: T,
}

/// Serialises `plan` as the argument of [`Worker::new`].
pub(super) fn encode_plan(plan: &RecoveryPlan) -> Result<Vec<u8>> {
    json::to_bytes(&PlanMessage { version: crate::VERSION.into(), plan })
}

pub(super) fn parse_message<T: DeserializeOwned>(message: &[u8]) -> Result<T> {
    serde_json::from_slice(message)
        .map_err(|error| Error::data(format!("a recovery's message is corrupt ({error})")))
}

/// Runs the replicates of a [`Pending`](super::Pending) recovery, in any process.
pub struct Worker {
    plan: RecoveryPlan,
}

impl Worker {
    /// Creates a worker from the result of
    /// [`Pending::serialize_plan`](super::Pending::serialize_plan).
    ///
    /// # Errors
    ///
    /// `message` is corrupt, or comes from another version of srkit, whose results may differ.
    pub fn new(message: &[u8]) -> Result<Self> {
        let PlanMessage::<IgnoredAny> { version, .. } = parse_message(message)?;
        if version != crate::VERSION {
            let error = Error::data(format!(
                "srkit {version} planned this recovery, and a worker has {}",
                crate::VERSION
            ));
            return Err(error.with_hint("install the same version everywhere"));
        }
        parse_message(message).map(|PlanMessage { plan, .. }| Self { plan })
    }

    /// Runs one of [`Pending::serialize_jobs`](super::Pending::serialize_jobs) on the current
    /// thread, and returns its serialised result.
    ///
    /// # Errors
    ///
    /// `job` is corrupt or belongs to another plan, or its data set cannot be simulated.
    pub fn run_job(&self, job: &[u8]) -> Result<Vec<u8>> {
        let context = TaskContext::single_threaded(Default::default());
        json::to_bytes(&self.plan.run_job(parse_message(job)?, &context)?)
    }
}
