//! The registry of the result types that can be serialised, for Python's `pickle` and R's
//! `saveRDS`.

use srkit_core::{Result, Runner};

use super::analyze::Analysis;
use super::features::Features;
use super::fit::Fit;
use super::open::Saved;
use super::recover::Recovery;
use super::reproduce::Reproduction;
use super::roam::Trajectory;
use super::run::Runs;
#[cfg(feature = "deep")]
use super::train::Network;
use super::transfer::Transfer;
use super::walk::Walk;
use crate::output::Report;
use crate::successor::Sweep;

/// Creates the entry for the result type `$type`, which `$decode` reads from `$bytes`.
macro_rules! register {
    ($name:literal, $type:ty, |$bytes:ident, $runner:pat_param| $decode:expr) => {
        ResultType {
            name: $name,
            is_type_of: |report| report.downcast_ref::<$type>().is_some(),
            decoder: |$bytes, $runner| $decode.map(|result: $type| Report::new(result)),
        }
    };
}

/// Serialised results store these names, so a name must not change.
const RESULT_TYPES: &[ResultType] = &[
    register!("analysis", Analysis, |bytes, runner| Analysis::from_bytes(bytes, runner)),
    register!("features", Features, |bytes, _| Features::from_bytes(bytes)),
    register!("fit", Fit, |bytes, _| Fit::from_bytes(bytes)),
    #[cfg(feature = "deep")]
    register!("network", Network, |bytes, _| Network::from_bytes(bytes, Default::default())),
    register!("recovery", Recovery, |bytes, _| Recovery::from_bytes(bytes)),
    register!("reproduction", Reproduction, |bytes, _| Reproduction::from_bytes(bytes)),
    register!("runs", Runs, |bytes, _| Runs::from_bytes(bytes)),
    register!("successor", Sweep, |bytes, _| Sweep::from_bytes(bytes)),
    register!("trajectory", Trajectory, |bytes, runner| Trajectory::from_bytes(bytes, runner)),
    register!("transfer", Transfer, |bytes, _| Transfer::from_bytes(bytes)),
    register!("walk", Walk, |bytes, _| Walk::from_bytes(bytes)),
];

/// A type of result that can be decoded from the bytes of
/// [`Output::encode`](crate::Output::encode).
#[derive(Debug)]
pub struct ResultType {
    name: &'static str,
    is_type_of: fn(&Report) -> bool,
    decoder: fn(&[u8], &Runner) -> Result<Report>,
}

impl ResultType {
    /// Returns the type called `name`, or `None` if this version of srkit has no such type.
    pub fn from_name(name: &str) -> Option<&'static Self> {
        RESULT_TYPES.iter().find(|result_type| result_type.name == name)
    }

    /// Returns the type of the result in `report`, or `None` if that type is not registered.
    pub fn from_report(report: &Report) -> Option<&'static Self> {
        RESULT_TYPES.iter().find(|result_type| (result_type.is_type_of)(report))
    }

    /// The name that is stored with a serialised result.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Decodes a result of this type from `bytes`.
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt, hold another type, or have a later format version.
    pub fn decode(&self, bytes: &[u8], runner: &Runner) -> Result<Report> {
        (self.decoder)(bytes, runner)
    }
}

impl From<Saved> for Report {
    fn from(saved: Saved) -> Self {
        match saved {
            Saved::Sweep(sweep) => Self::new(sweep),
            Saved::Features(features) => Self::new(features),
            Saved::Fit(fit) => Self::new(*fit),
            Saved::Recovery(recovery) => Self::new(recovery),
        }
    }
}
