//! Analyses of a learned or a solved SR. The matrix of a solved SR is never formed.

mod chebyshev;
mod default_representation;
mod krylov;
mod predecessors;
mod reversible;
mod similarity;
mod spectrum;
mod subgoals;
mod successor_ref;
mod tall_skinny;

pub use default_representation::{DefaultRepresentation, compute_optimal_policy};
pub use faer::c64 as Complex;
pub use krylov::Eigenpair;
pub use predecessors::{compute_predecessor_matrix, reverse_chain};
pub use similarity::{Metric, Similarity};
pub use spectrum::compute_spectrum;
pub use subgoals::{CutEdge, Partition};
pub use successor_ref::SuccessorRef;
pub(crate) use tall_skinny::split_row_bands;
