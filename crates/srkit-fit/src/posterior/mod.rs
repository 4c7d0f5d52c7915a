//! The joint posterior of a hierarchical model: its density, its draws and their diagnostics.
//!
//! On the unconstrained scale, each subject's parameter is normal about a group mean that is linear
//! in the covariates. A subject's *residuals* are those parameters standardised by that
//! distribution.

mod approximation;
mod chunk;
mod conditional;
mod convergence;
mod coordinates;
mod density;
mod draws;
mod gibbs;
mod hierarchy;
mod hyperprior;
mod likelihood;
mod marginal;
mod pareto;
mod weight_scales;
mod whitening;

pub(crate) use convergence::{Convergence, compute_mean_and_sd, compute_quantiles};
pub(crate) use density::JointDensity;
pub use draws::{Draw, PosteriorDraws};
pub(crate) use hierarchy::{GroupValues, Hierarchy};
pub(crate) use hyperprior::Hyperpriors;
pub(crate) use marginal::{
    MarginalLikelihood, compute_log_marginal_likelihoods, compute_pointwise_log_likelihoods,
};
pub(crate) use pareto::{LeaveOneOut, log_sum_exp};
