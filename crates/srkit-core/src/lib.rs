//! The mathematics of the successor representation. This crate performs no file or terminal I/O.
//!
//! A matrix is a row-major slice of `f64`, with a row for each source state and a column for each
//! target state.

pub mod analysis;
pub mod check;
pub mod dual;
mod error;
pub mod exact;
pub mod features;
mod inverse_cholesky;
pub mod linalg;
pub mod markov;
pub mod memory;
pub mod message;
pub mod options;
pub mod random;
mod runner;
pub mod simd;
pub mod table;
pub mod td;
mod workers;

pub use error::{Error, ErrorKind, Result};
pub use runner::{Progress, Runner, TaskContext};
pub use workers::{WorkerChannel, Workers};
