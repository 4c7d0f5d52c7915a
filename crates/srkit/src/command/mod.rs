//! The commands, one module each.

pub mod agent;
pub mod analyze;
pub mod features;
pub mod fit;
pub mod learn;
pub mod open;
pub mod recover;
pub mod reproduce;
pub mod result_type;
pub mod roam;
pub mod run;
pub mod solve;
#[cfg(feature = "deep")]
pub mod train;
pub mod transfer;
pub mod walk;
