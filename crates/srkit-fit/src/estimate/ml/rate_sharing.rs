//! The choice between per-subject and pooled learner parameters.

use crate::model::Model;

/// How the learners' rates are shared between subjects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RateSharing {
    /// Each subject has separate rates.
    PerSubject,
    /// All subjects have the same rates.
    Pooled,
}

impl RateSharing {
    /// Counts the parameters of `model` that have one value for all subjects.
    pub fn count_shared_parameters(self, model: &Model) -> usize {
        match self {
            Self::PerSubject => 0,
            Self::Pooled => model.learner_parameter_count(),
        }
    }
}
