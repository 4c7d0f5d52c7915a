//! Training data: observations, transitions and their storage.

mod observation;
mod recorded;
mod replay;
mod spec;
mod store;

pub use observation::{ObservationSpec, ObservationValues, Observations};
pub use recorded::RecordedTransitions;
pub use replay::{ALL_ACTIONS, ReplayBuffer, Transition};
pub use spec::{ActionFactors, EnvironmentSpec};
pub use store::ObservationStore;
