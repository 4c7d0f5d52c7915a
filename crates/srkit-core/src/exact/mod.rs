//! The closed form: M = (I − γP)⁻¹, or N = P·M when counting from the next state.
//!
//! A row, a column or M·r takes one linear solve, which does not form the matrix.

mod chunks;
mod dense_inverse;
mod iterative;
mod precision;
mod solver;
mod sparse_inverse;
mod sparse_lu;

pub(crate) use iterative::Orientation;
pub use solver::Solver;
pub(crate) use sparse_lu::SparseLu;
