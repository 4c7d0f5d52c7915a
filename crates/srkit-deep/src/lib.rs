//! Deep successor features. A [`Trainer`] collects transitions from an [`ArrayEnvironment`], or
//! reads [`RecordedTransitions`], and updates a [`Model`] with the algorithm that a [`Method`]
//! names.
//!
//! From the bottom layer up, the modules are `data` (observations and the replay buffer), `nn`
//! (layers and the optimiser), `algorithm` (one file per method), `model`, `environment`, `trainer`
//! and `checkpoint`.

mod algorithm;
mod archive;
mod checkpoint;
mod data;
mod environment;
mod format;
mod linalg;
mod metadata;
mod model;
mod nn;
mod settings;
mod trainer;

pub use algorithm::{Capabilities, Method, Stage};
pub use data::{
    ActionFactors, EnvironmentSpec, ObservationSpec, ObservationValues, Observations,
    RecordedTransitions,
};
pub use environment::{ArrayEnvironment, Household, PolicyEvaluation, RenderedMdp, View};
pub use metadata::Metrics;
pub use model::{Array, Model, Quantity};
pub use nn::DeviceKind;
pub use settings::{Settings, TargetPolicy};
pub use trainer::Trainer;
