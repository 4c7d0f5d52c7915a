//! A recovery design with its seed, and the replicates that it consists of.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use srkit_core::message::format_count;
use srkit_core::{Error, Result, Runner};

use super::candidate::DesignEntry;
use super::design::RecoveryDesign;
use super::metadata::{HypothesisTest, ModelSummary, RecoveryMetadata};
use super::replicate::{ModelScore, ReplicateJob, compute_likelihood_ratio};
use crate::estimate::{FitOptions, estimate_replicate};
use crate::model::ChoiceHistory;
use crate::population::Population;

const MAX_SUBJECTS: usize = 100_000;

/// A design that is ready to run. It can be sent to another process.
#[derive(Debug, Serialize, Deserialize)]
pub struct RecoveryPlan {
    pub(super) design: RecoveryDesign,
    pub(super) metadata: RecoveryMetadata,
}

impl RecoveryPlan {
    /// Combines `design` with `seed`. For a test of the observed responses, it fits each model that
    /// has no fit with the options of the refits.
    ///
    /// # Errors
    ///
    /// Such a fit fails, the two fits of a test have different subjects, or the call is cancelled.
    pub fn new(mut design: RecoveryDesign, seed: u64, runner: &Runner) -> Result<Self> {
        let mut statistic = None;
        if design.tests_observed_data {
            statistic = Some(compute_observed_statistic(&mut design, seed, runner)?);
        }
        let metadata = RecoveryMetadata {
            seed,
            models: design.entries.iter().map(summarize_model).collect::<Result<_>>()?,
            subjects: design.entries[0].model().build_subject_table()?,
            test: design.test_name.clone().map(|name| HypothesisTest { name, statistic }),
            sampler_text: describe_sampler(&design.entries[0].options),
            warnings: design.warnings.clone(),
            has_observed_history: design.select_history() == ChoiceHistory::Observed,
        };
        Ok(Self { design, metadata })
    }

    /// The information that is needed to interpret the results of the jobs.
    pub fn metadata(&self) -> &RecoveryMetadata {
        &self.metadata
    }

    /// Estimates the memory that the result of `job` takes, with its rows of the tables.
    pub fn estimate_result_bytes(&self, job: ReplicateJob) -> f64 {
        100.0 * (job.subject_count * self.metadata.models[job.model_index].parameters.len()) as f64
    }

    /// Lists the jobs of `replicate_count` replicates at each of the `subject_counts`, or at the
    /// observed number of subjects if that is empty. They are ordered by replicate, so that an
    /// interrupted run is balanced across models and sizes.
    ///
    /// # Errors
    ///
    /// An entry of `subject_counts` is too small to fit a model's group coefficients, or exceeds
    /// 100,000.
    pub fn list_jobs(
        &self,
        replicate_count: usize,
        subject_counts: &[usize],
    ) -> Result<Vec<ReplicateJob>> {
        let models = &self.metadata.models;
        let min_count = models.iter().map(ModelSummary::count_required_subjects).max().unwrap_or(1);
        if let Some(count) =
            subject_counts.iter().find(|count| !(min_count..=MAX_SUBJECTS).contains(count))
        {
            return Err(Error::usage(format!(
                "`--sizes` must be from {min_count} to 100,000 subjects, not {count}"
            )));
        }
        let RecoveryDesign { tests_observed_data, has_overrides, .. } = self.design;
        let defaults_to_observed_count =
            subject_counts.is_empty() && (has_overrides || !tests_observed_data);
        let mut conditions = BTreeSet::new();
        for (model_index, model) in models.iter().enumerate() {
            conditions.extend(subject_counts.iter().map(|&count| (model_index, count)));
            let is_null_of_observed_test = tests_observed_data && model_index > 0;
            if defaults_to_observed_count || is_null_of_observed_test {
                conditions.insert((model_index, model.subject_count));
            }
        }
        let mut jobs = Vec::new();
        for replicate in 1..=replicate_count {
            for &(model_index, subject_count) in &conditions {
                jobs.push(ReplicateJob { model_index, subject_count, replicate });
            }
        }
        Ok(jobs)
    }
}

/// Returns the likelihood-ratio statistic of the observed responses, and sets the population of a
/// null model that has none from its fit to them.
fn compute_observed_statistic(
    design: &mut RecoveryDesign,
    seed: u64,
    runner: &Runner,
) -> Result<f64> {
    let mut scores = Vec::new();
    for (entry, observed_fit) in design.entries.iter_mut().zip(&mut design.observed_fits) {
        let model = &*entry.source.model;
        let estimates = match observed_fit.take() {
            Some(estimates) => estimates,
            None => {
                let options = FitOptions { seed: Some(seed), ..entry.options.clone() };
                runner
                    .run("Fitting", options.estimate_nanos(model)?, |context| {
                        estimate_replicate(model, &options, context)
                    })
                    .map_err(|error| error.with_location(&entry.name))?
            }
        };
        if !estimates.converged {
            design.warnings.push(format!(
                "The fit of {} to the observed responses did not converge, so the statistic and its \
                 p-value are unreliable.",
                entry.name
            ));
        }
        if entry.population.is_none() {
            entry.population = Some(Population::from_estimates(model, &estimates)?);
        }
        scores.push(Some(ModelScore::new(model, &estimates)));
    }
    compute_likelihood_ratio(&scores).ok_or_else(|| {
        Error::data("the model and its null could not be fitted to the same subjects")
            .with_hint("leave out with `--score` those whose status is not ok")
    })
}

fn describe_sampler(options: &FitOptions) -> Option<String> {
    let (chain_count, draw_count) = options.chains.zip(options.draws)?;
    Some(format!("{} of {}", format_count(chain_count, "chain"), format_count(draw_count, "draw")))
}

fn summarize_model(entry: &DesignEntry) -> Result<ModelSummary> {
    Ok(ModelSummary {
        name: entry.name.clone(),
        method: entry.options.resolve_method(entry.model())?,
        parameters: entry.model().parameters().to_vec(),
        term_names: entry.population().build_covariates(entry.model())?.names,
        subject_count: entry.population().members.len(),
    })
}
