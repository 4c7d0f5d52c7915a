//! Parameters: their transforms, and their layout in a model's parameter vector.

mod constraints;
mod density;
mod layout;
mod prior;
mod spec;
mod transform;

pub(crate) use constraints::{Constraint, Constraints};
pub(crate) use density::Density;
pub(crate) use layout::{ParameterLayout, ParameterRole};
pub(crate) use prior::Prior;
pub use spec::Parameter;
pub use transform::Scale;
pub(crate) use transform::{MAX_DISCOUNT, UNCONSTRAINED_BOUND, compute_normal_quantile};
