//! A recovery's tables by kind, its summary line and its warnings.

use std::collections::BTreeSet;

use srkit_core::message::{
    format_count, format_integer, format_quoted_list, join_with_and, quote_text,
};
use srkit_core::table::Table;
use srkit_core::{Error, Result};

use super::metadata::RecoveryMetadata;
use super::replicate::SIGNIFICANCE_LEVEL;
use super::results::RecoveryResults;
use super::{decision_tables, parameter_tables};

impl RecoveryResults {
    /// Builds the table of this `kind`, which is one of [`Self::list_table_kinds`].
    ///
    /// # Errors
    ///
    /// `kind` is not the name of a recovery's table.
    pub fn build_table(&self, kind: &str) -> Result<Table> {
        match kind {
            "confusion" => decision_tables::build_confusion_table(self),
            "power" => decision_tables::build_power_table(self),
            "test" => decision_tables::build_test_table(self),
            "null" => decision_tables::build_null_table(self),
            "scores" => decision_tables::build_score_table(self),
            "parameters" => parameter_tables::build_parameter_table(self),
            "replicates" => parameter_tables::build_replicate_table(self),
            "subjects" => parameter_tables::build_subject_table(self),
            _ => Err(Error::usage(format!("a recovery has no table {}", quote_text(kind)))),
        }
    }

    /// Formats one line that says what was simulated and fitted.
    pub fn format_summary(&self) -> String {
        let RecoveryMetadata { seed, models, test, has_observed_history, .. } = &self.metadata;
        let mut subject_counts: BTreeSet<usize> =
            self.iter_conditions().map(|condition| condition[0].job.subject_count).collect();
        let largest_size_text =
            subject_counts.pop_last().map(|count| format_count(count, "subject"));
        let sizes: Vec<String> =
            subject_counts.into_iter().map(format_integer).chain(largest_size_text).collect();
        let mut summary = format!(
            "Simulated {} of {} with seed {seed}, and fitted {} to each ({})",
            format_count(self.replicates.len(), "data set"),
            join_with_and(&sizes),
            format_count(models.len(), "model"),
            models[0].method
        );
        if let Some(sampler_text) = &self.metadata.sampler_text {
            summary += &format!("; each refit is a short run, with {sampler_text}");
        }
        if *has_observed_history {
            summary += "; the learners followed the real choices and their outcomes";
        }
        if let Some(test) = test
            && let Some(p_value) = decision_tables::compute_observed_p_value(self)
        {
            let p_value = format!("{p_value:.4}");
            let p_value = p_value.trim_end_matches('0').trim_end_matches('.');
            summary += &format!("; {} has p = {p_value}", test.name);
        }
        summary
    }

    /// Returns the warnings about the generating parameters, the refits and their intervals.
    pub fn collect_warnings(&self) -> Vec<String> {
        let mut warnings = self.metadata.warnings.clone();
        let scores = self.replicates.iter().flat_map(|replicate| &replicate.scores);
        let all_fits = format_count(scores.clone().count(), "fit");
        if let Some(cause) = self.replicates.iter().find_map(|replicate| replicate.failure.as_ref())
        {
            let failed_count =
                format_integer(scores.clone().filter(|score| score.is_none()).count());
            warnings.push(format!(
                "{failed_count} of {all_fits} failed ({cause}). They win no comparison and find no \
                 effect, and are left out of bias and coverage."
            ));
        }
        let unconverged_count = scores.flatten().filter(|score| !score.converged).count();
        if unconverged_count > 0 {
            warnings.push(format!(
                "{} of {all_fits} did not converge, and their last estimates are used.",
                format_integer(unconverged_count)
            ));
        }
        let min_replicate_count = self.iter_conditions().map(<[_]>::len).min().unwrap_or(0);
        let min_p_value = 1.0 / (min_replicate_count + 1) as f64;
        if self.metadata.test.is_some() && min_p_value > SIGNIFICANCE_LEVEL {
            let replicate_count_text = format_count(min_replicate_count, "replicate");
            warnings.push(format!(
                "With {replicate_count_text}, no test can reach p = {SIGNIFICANCE_LEVEL}."
            ));
        }
        let undercovered_names = parameter_tables::list_undercovered_coefficients(self);
        if !undercovered_names.is_empty() {
            warnings.push(format!(
                "The 95% confidence intervals have too low a coverage for {}. Do not trust their \
                 standard errors or p-values.",
                format_quoted_list(&undercovered_names)
            ));
        }
        warnings
    }
}
