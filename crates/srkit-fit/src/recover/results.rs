//! The collected replicates of a recovery.

use srkit_core::table::{Column, Table};
use srkit_core::{Error, Result};

use super::metadata::RecoveryMetadata;
use super::replicate::{ParameterRecovery, ReplicateJob, ReplicateResult};

/// The replicates of a recovery, with their metadata.
#[derive(Clone, Debug)]
pub struct RecoveryResults {
    pub(super) metadata: RecoveryMetadata,
    /// Sorted by job. There is at least one.
    pub(super) replicates: Vec<ReplicateResult>,
}

impl RecoveryResults {
    /// Collects `replicates`, which may be in any order and may repeat.
    ///
    /// # Errors
    ///
    /// There is no replicate, every fit failed, or a replicate does not match `metadata`.
    pub fn new(metadata: RecoveryMetadata, mut replicates: Vec<ReplicateResult>) -> Result<Self> {
        replicates.sort_by_key(|replicate| replicate.job);
        replicates.dedup_by_key(|replicate| replicate.job);
        let Some(first_replicate) = replicates.first() else {
            return Err(Error::data("no replicate has finished"));
        };
        if let Some(cause) = &first_replicate.failure
            && replicates.iter().flat_map(|replicate| &replicate.scores).all(Option::is_none)
        {
            return Err(Error::data(format!("every fit failed: {cause}")));
        }
        let has_valid_model_count = metadata.test.is_none() || metadata.models.len() == 2;
        if !has_valid_model_count
            || !replicates.iter().all(|replicate| is_consistent(replicate, &metadata))
        {
            return Err(Error::data("a replicate does not match the models"));
        }
        Ok(Self { metadata, replicates })
    }

    /// The information that is needed to interpret the replicates.
    pub fn metadata(&self) -> &RecoveryMetadata {
        &self.metadata
    }

    /// The replicates, sorted by job.
    pub fn replicates(&self) -> &[ReplicateResult] {
        &self.replicates
    }

    /// Lists the kinds of table. The first is the main result.
    pub fn list_table_kinds(&self) -> Vec<&'static str> {
        self.metadata.list_table_kinds(self.iter_conditions().map(|condition| condition[0].job))
    }

    /// Iterates over the replicates of each condition: one simulated model at one sample size.
    pub(super) fn iter_conditions(&self) -> impl Iterator<Item = &[ReplicateResult]> + Clone {
        self.replicates.chunk_by(|left, right| {
            left.job.model_index == right.job.model_index
                && left.job.subject_count == right.job.subject_count
        })
    }

    /// Whether any condition has a different number of subjects than was observed.
    pub(super) fn varies_subject_count(&self) -> bool {
        self.metadata.varies_subject_count(self.iter_conditions().map(|condition| condition[0].job))
    }

    /// Creates a table with one row for each of the `jobs`, and the columns that identify its
    /// condition: `model_column` if that is given and there are several models, and `size` if the
    /// number of subjects varies.
    pub(super) fn create_condition_table(
        &self,
        model_column: Option<&str>,
        jobs: impl Iterator<Item = ReplicateJob> + Clone,
    ) -> Result<Table> {
        let models = &self.metadata.models;
        let mut table = Table::default();
        if let Some(column_name) = model_column
            && models.len() > 1
        {
            let model_names = jobs.clone().map(|job| Some(&*models[job.model_index].name));
            table.push(column_name, Column::from_labels(model_names))?;
        }
        if self.varies_subject_count() {
            table.push("size", Column::from_counts(jobs.map(|job| job.subject_count)))?;
        }
        Ok(table)
    }
}

/// Whether every length and index in `replicate` is valid for `metadata`.
fn is_consistent(replicate: &ReplicateResult, metadata: &RecoveryMetadata) -> bool {
    let Some(model) = metadata.models.get(replicate.job.model_index) else { return false };
    let is_valid_recovery = |recovery: &ParameterRecovery| {
        let ParameterRecovery { coefficients, subject_indices, subject_values } = recovery;
        coefficients.len() == model.parameters.len()
            && coefficients.iter().all(|terms| (1..=model.term_names.len()).contains(&terms.len()))
            && subject_values.len() == model.parameters.len()
            && subject_values.iter().all(|values| {
                values.true_values.len() == subject_indices.len()
                    && values.estimates.len() == subject_indices.len()
            })
            && subject_indices.iter().all(|&index| index < metadata.subjects.row_count().max(1))
    };
    replicate.scores.len() == metadata.models.len()
        && replicate.recovery.as_ref().is_none_or(is_valid_recovery)
}
