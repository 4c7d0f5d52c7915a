//! Parameter and model recovery: simulating responses on the real sequences, and refitting them.
//!
//! A [`RecoveryDesign`] becomes a [`RecoveryPlan`], which lists [`ReplicateJob`]s and runs any of
//! them in any process. [`RecoveryResults`] collects their [`ReplicateResult`]s, and builds the
//! tables.

mod candidate;
mod checks;
mod decision_tables;
mod design;
mod metadata;
mod null_distribution;
mod parameter_tables;
mod plan;
mod replicate;
mod report;
mod results;
mod simulation;

pub use candidate::{CandidateModel, DesignEntry, RecoveryMode, RecoveryModel};
pub use design::RecoveryDesign;
pub use metadata::{HypothesisTest, ModelSummary, RecoveryMetadata};
pub use plan::RecoveryPlan;
pub use replicate::{
    CoefficientRecovery, ModelScore, ParameterRecovery, ReplicateJob, ReplicateResult,
    SubjectRecovery,
};
pub use results::RecoveryResults;
