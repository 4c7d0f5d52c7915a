//! Statistical models of behaviour. A model has three independent parts: terms read a subject's
//! rows in order and produce regressors, a [`Family`] links their weighted sum to the response, and
//! a [`Method`] estimates the parameters.

mod arrowhead;
mod basis;
mod compare;
mod data;
mod diagnose;
mod estimate;
mod family;
mod fit;
mod formula;
mod model;
mod parameter;
mod population;
mod posterior;
mod recover;
mod revision;
mod sparsity;
mod term;

pub use compare::{CompareOptions, Comparison, compare_fits};
pub use data::{ModelSpec, RowCounts, TransitionSource, TrialOptions, list_required_columns};
pub use estimate::{
    Coefficient, Estimates, FitOptions, Method, SamplerSummary, Status, SubjectFit,
};
pub use family::{Family, ResponseType};
pub use fit::{
    FirstOption, Fit, FitCriteria, LikelihoodSurface, PredictionLevel, PredictiveSample,
    TrialPredictions,
};
pub use model::{ColumnRoles, Model, Values};
pub use parameter::{Parameter, Scale};
pub use population::{GroupDeviation, Member, Population, SimulationParameters};
pub use posterior::{Draw, PosteriorDraws};
pub use recover::{
    CandidateModel, CoefficientRecovery, DesignEntry, HypothesisTest, ModelScore, ModelSummary,
    ParameterRecovery, RecoveryDesign, RecoveryMetadata, RecoveryMode, RecoveryModel, RecoveryPlan,
    RecoveryResults, ReplicateJob, ReplicateResult, SubjectRecovery,
};
pub use revision::Revision;
pub use term::{TermUsage, list_term_usages};
