//! The description of a recovery that is saved with its replicates.

use serde::{Deserialize, Serialize};
use srkit_core::table::Table;

use super::replicate::ReplicateJob;
use crate::estimate::Method;
use crate::parameter::Parameter;

/// The information that is needed to interpret a recovery's replicates. It holds no trials.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecoveryMetadata {
    /// The seed of every job.
    pub seed: u64,
    /// The models, in the order in which jobs index them.
    pub models: Vec<ModelSummary>,
    /// The labels of the observed subjects.
    pub subjects: Table,
    /// The hypothesis test, if there is one.
    pub test: Option<HypothesisTest>,
    /// Whether the observed choices updated the learners, instead of the simulated ones.
    pub has_observed_history: bool,
    /// The chains of each refit, such as `1 chain of 300 draws`, if it samples a posterior.
    pub sampler_text: Option<String>,
    /// Warnings about the generating parameters.
    pub warnings: Vec<String>,
}

/// The properties of one model that the tables need.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelSummary {
    /// The model's name in the tables.
    pub name: String,
    /// The estimator of the refits.
    pub method: Method,
    /// The model's parameters.
    pub parameters: Vec<Parameter>,
    /// `mean`, and then the name of each covariate.
    pub term_names: Vec<String>,
    /// The number of observed subjects that can be simulated.
    pub subject_count: usize,
}

impl ModelSummary {
    /// Counts the subjects that a refit needs. A variance or a slope takes one more than there are
    /// coefficients.
    pub(super) fn count_required_subjects(&self) -> usize {
        let term_count = self.term_names.len();
        term_count + usize::from(self.method.has_group_distribution() || term_count > 1)
    }
}

/// A likelihood-ratio test, calibrated by simulating its null model (a parametric bootstrap).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HypothesisTest {
    /// The term or the pair of models that is tested.
    pub name: String,
    /// The statistic of the observed responses, if there are any.
    pub statistic: Option<f64>,
}

impl RecoveryMetadata {
    /// Lists the kinds of table that the results of `jobs` have. The first is the main result.
    pub fn list_table_kinds(
        &self,
        jobs: impl Iterator<Item = ReplicateJob> + Clone,
    ) -> Vec<&'static str> {
        let is_test = self.test.is_some();
        let has_statistic = self.test.as_ref().is_some_and(|test| test.statistic.is_some());
        let simulates_first_model = jobs.clone().any(|job| job.model_index == 0);
        let has_confusion = !is_test && self.models.len() > 1;
        let has_power =
            !has_confusion && simulates_first_model && (is_test || self.varies_subject_count(jobs));
        let has_parameters = simulates_first_model || !is_test;
        let kinds = [
            ("confusion", has_confusion),
            ("power", has_power),
            ("test", has_statistic),
            ("null", is_test),
            ("scores", self.models.len() > 1),
            ("parameters", has_parameters),
            ("replicates", has_parameters),
            ("subjects", has_parameters),
        ];
        kinds.into_iter().filter(|(_, is_available)| *is_available).map(|(kind, _)| kind).collect()
    }

    /// Whether any of the `jobs` simulates a different number of subjects than was observed.
    pub(super) fn varies_subject_count(
        &self,
        mut jobs: impl Iterator<Item = ReplicateJob>,
    ) -> bool {
        jobs.any(|job| job.subject_count != self.models[job.model_index].subject_count)
    }
}
