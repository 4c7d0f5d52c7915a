//! A formula bound to its data: its design, likelihood, predictions and simulation.

mod bind;
mod centring;
mod collapsed;
mod column_roles;
#[cfg(test)]
mod conformance;
mod constrain;
mod covariates;
mod definition;
mod derived;
mod design;
mod evaluate;
mod factor;
mod hessian;
mod likelihood;
mod numeric_calls;
mod predict;
mod prior_scale;
mod redundancy;
mod regressor;
mod simulate;
mod subject;
mod term_outputs;
mod values;
mod weight_transform;

pub(crate) use centring::Centring;
pub(crate) use collapsed::{CollapsedLikelihoods, CollapsedSubject};
pub use column_roles::ColumnRoles;
pub(crate) use covariates::Covariates;
pub use definition::Model;
pub(crate) use likelihood::{Likelihood, SUBJECTS_PER_CHUNK, map_with_shared_workspace};
pub(crate) use prior_scale::PriorScale;
pub(crate) use regressor::Regressor;
pub(crate) use simulate::ChoiceHistory;
pub(crate) use subject::SubjectData;
pub use values::Values;
pub(crate) use weight_transform::WeightTransform;
