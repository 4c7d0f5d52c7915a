//! Temporal-difference learning of the successor representation.
//!
//! The columns of a matrix are updated independently, and so are the matrices of different
//! settings. The work is therefore partitioned into tiles, a few SIMD vectors wide and as tall as
//! the matrix, which stay in cache during a pass over the sequence.

mod batch;
mod config;
mod learner;
mod linear_model;
mod one_step;
mod reward;
mod sequence_pass;
mod tile;
mod traces;

pub(crate) use batch::create_non_terminating_error;
pub use batch::{check_episodic, estimate_nanos, learn};
pub use config::{Count, Setting, Start, TdConfig, Trace};
pub use learner::Learner;
pub use linear_model::LinearSuccessorModel;
pub use reward::{apply_delta_rule, learn_rewards};
pub use sequence_pass::{MatrixView, SequencePass, SequenceWorkspace, StepObserver};
