//! Linear successor features: ψ(s) = Mφ(s) is the expected discounted sum of the features φ from s
//! on.
//!
//! The stored matrix is W = Mᵀ, whose rows are indexed by the current feature. With one-hot
//! features it is the tabular SR.

mod arena;
mod basis;
mod block;
mod config;
mod lstd;
mod place_cells;
mod ridge;
mod samples;
mod steps;
mod strip;
mod subspace;
mod td;
mod trajectory;

pub use arena::{Arena, Extent};
pub use basis::{Basis, BasisName};
pub use config::FeatureTdConfig;
pub use lstd::{fit_least_squares_weights, fit_lstd};
pub use ridge::{RidgeFit, RidgeOptions, fit_ridge_lstd, fit_ridge_weights};
pub use samples::Samples;
pub use steps::{SampleTimes, Step, Steps};
pub use td::{fit_delta_rule_weights, fit_td};
pub use trajectory::{Motion, simulate_trajectory};
