//! Running one replicate: simulating a data set, and refitting every model to it.

use srkit_core::linalg::dot;
use srkit_core::memory::check_available_memory;
use srkit_core::message::format_count;
use srkit_core::random::{Rng, SeedableRng, SeededRng};
use srkit_core::{Error, ErrorKind, Result, TaskContext};

use super::plan::RecoveryPlan;
use super::replicate::{
    CoefficientRecovery, ModelScore, ParameterRecovery, ReplicateJob, ReplicateResult,
    SubjectRecovery,
};
use crate::estimate::{Coefficient, Estimates, FitOptions, estimate_replicate};
use crate::model::{Covariates, Model};
use crate::population::Member;

struct SimulatedSubject {
    member: Member,
    /// The generating parameters, on their constrained scales.
    parameters: Vec<f64>,
    responses: Vec<Option<f64>>,
}

impl RecoveryPlan {
    /// Simulates the model of `job`, and fits every model to the responses from a cold start. A fit
    /// that fails is recorded in the result.
    ///
    /// # Errors
    ///
    /// `job` belongs to another plan, the data set does not fit in memory, the model cannot be
    /// simulated, or the task is cancelled.
    pub fn run_job(&self, job: ReplicateJob, context: &TaskContext) -> Result<ReplicateResult> {
        let mut rng = self.create_job_rng(job);
        let mut result = ReplicateResult { job, scores: Vec::new(), recovery: None, failure: None };
        // One extreme draw of a posterior can overflow, while the others are valid.
        let has_posterior = (self.design.entries.get(job.model_index))
            .is_some_and(|entry| !entry.population().posterior.is_empty());
        let subjects = match self.simulate_subjects(job, &mut rng, context) {
            Err(error) if has_posterior && error.kind() == ErrorKind::Data => {
                let scores = vec![None; self.design.entries.len()];
                return Ok(ReplicateResult { scores, failure: Some(error.to_string()), ..result });
            }
            subjects => subjects?,
        };
        let history = self.design.select_history();
        for (model_index, entry) in self.design.entries.iter().enumerate() {
            let observed_model = entry.model();
            let model = observed_model.with_subjects(subjects.iter().map(|simulated_subject| {
                let subject = &observed_model.subjects[simulated_subject.member.subject_index];
                observed_model.replace_responses(subject, &simulated_subject.responses, history)
            }));
            let options = FitOptions { seed: Some(rng.next_u64()), ..entry.options.clone() };
            let estimates = match estimate_replicate(&model, &options, context) {
                Ok(estimates) => estimates,
                Err(error) if error.kind() == ErrorKind::Data => {
                    result.failure.get_or_insert_with(|| error.to_string());
                    result.scores.push(None);
                    continue;
                }
                Err(error) => return Err(error),
            };
            result.scores.push(Some(ModelScore::new(&model, &estimates)));
            // A sample without some level of a covariate has other slopes than the plan's.
            if model_index == job.model_index
                && let Ok(covariates) =
                    model.build_covariates(&Vec::from_iter(0..job.subject_count))
                && covariates.names == self.metadata.models[model_index].term_names
            {
                let refit = Refit { observed_model, model: &model, estimates, covariates };
                result.recovery = Some(refit.compare_with_true_values(&subjects));
            }
        }
        Ok(result)
    }

    fn create_job_rng(&self, job: ReplicateJob) -> SeededRng {
        let ReplicateJob { model_index, subject_count, replicate } = job;
        let words =
            [self.metadata.seed, model_index as u64, subject_count as u64, replicate as u64];
        let bytes = words.map(u64::to_le_bytes);
        SeededRng::from_seed(std::array::from_fn(|index| bytes[index / 8][index % 8]))
    }

    fn simulate_subjects(
        &self,
        job: ReplicateJob,
        rng: &mut SeededRng,
        context: &TaskContext,
    ) -> Result<Vec<SimulatedSubject>> {
        let entries = &self.design.entries;
        let Some(entry) = entries.get(job.model_index) else {
            return Err(Error::data("the job belongs to another plan"));
        };
        let (model, population) = (entry.model(), entry.population());
        let row_count = model.spec().table.row_count() as f64 * job.subject_count as f64
            / model.subjects.len() as f64;
        let max_regressor_count =
            entries.iter().map(|entry| entry.model().regressors.len()).max().unwrap_or(0);
        // Each thread may hold a data set at the same time.
        let bytes =
            row_count * (100 + 24 * max_regressor_count) as f64 * context.thread_count() as f64;
        check_available_memory(bytes, || {
            format!("simulating {}", format_count(job.subject_count, "subject"))
        })?;
        let history = self.design.select_history();
        let mut subjects = Vec::with_capacity(job.subject_count);
        let covariates = population.build_covariates(model)?;
        let population = population.sample_population(&covariates, rng);
        for member in population.sample_subjects(&covariates, job.subject_count, rng) {
            let parameters = model.layout().constrain(&population.sample_parameters(member, rng));
            let subject = &model.subjects[member.subject_index];
            let responses = model.sample_responses(subject, &parameters, history, rng, context)?;
            subjects.push(SimulatedSubject { member: member.clone(), parameters, responses });
        }
        Ok(subjects)
    }
}

/// The fit of the simulated model to its own responses.
struct Refit<'a> {
    /// The model with the observed subjects and responses.
    observed_model: &'a Model,
    /// The model with the simulated ones.
    model: &'a Model,
    estimates: Estimates,
    covariates: Covariates,
}

impl Refit<'_> {
    fn compare_with_true_values(&self, subjects: &[SimulatedSubject]) -> ParameterRecovery {
        let mut recovery = ParameterRecovery {
            coefficients: Vec::new(),
            subject_indices: subjects.iter().map(|subject| subject.member.subject_index).collect(),
            subject_values: Vec::new(),
        };
        for (index, rows) in self.estimates.coefficients_by_parameter().enumerate() {
            let scale = self.model.parameters()[index].scale;
            let mut true_values: Vec<f64> =
                subjects.iter().map(|subject| subject.parameters[index]).collect();
            let is_shift = self.model.find_shift_index() == Some(index);
            if is_shift {
                // A shift is a fraction of the smallest response, which the simulation changed.
                for (row, value) in true_values.iter_mut().enumerate() {
                    let source = &self.observed_model.subjects[subjects[row].member.subject_index];
                    *value *= source.observed_responses.find_min_response()
                        / self.model.subjects[row].observed_responses.find_min_response();
                }
            }
            let unconstrained_values: Vec<f64> =
                true_values.iter().map(|&value| scale.unconstrain_clamped(value)).collect();
            let expected_values: Vec<f64> = if is_shift {
                unconstrained_values.clone()
            } else {
                subjects.iter().map(|subject| subject.member.means[index]).collect()
            };
            let max_magnitude = unconstrained_values
                .iter()
                .chain(&expected_values)
                .fold(0.0, |max, value| value.abs().max(max));
            recovery.coefficients.push(self.compare_coefficients(
                index,
                rows,
                &expected_values,
                max_magnitude,
            ));
            recovery.subject_values.push(self.compare_subject_values(index, true_values));
        }
        recovery
    }

    /// Pairs the group `rows` of the parameter at `parameter_index` with the regression of the
    /// subjects' `expected_values` on the covariates. `max_magnitude` is the scale of its values.
    fn compare_coefficients(
        &self,
        parameter_index: usize,
        rows: &[Coefficient],
        expected_values: &[f64],
        max_magnitude: f64,
    ) -> Vec<CoefficientRecovery> {
        let observations = (expected_values.iter().copied().enumerate())
            .filter(|&(row, _)| self.estimates.subjects[row].is_in_group_table(parameter_index));
        let regression = self.covariates.fit_regression(observations);
        let compare_row = |(term_index, row): (usize, &Coefficient)| {
            let true_value = regression.as_ref().map(|regression| {
                let value = regression.coefficients[term_index];
                let is_rounding_error =
                    (value * self.covariates.scales[term_index]).abs() < 1e-12 * max_magnitude;
                if is_rounding_error { 0.0 } else { value }
            });
            CoefficientRecovery {
                true_value,
                estimate: row.estimate,
                standard_error: row.se,
                p_value: row.p,
                confidence_interval: row.interval,
            }
        };
        rows.iter().enumerate().map(compare_row).collect()
    }

    /// Correlates the subjects' estimates at `parameter_index` with their `true_values`.
    fn compare_subject_values(
        &self,
        parameter_index: usize,
        true_values: Vec<f64>,
    ) -> SubjectRecovery {
        let estimates: Vec<Option<f64>> =
            self.estimates.subjects.iter().map(|fit| fit.estimate(parameter_index)).collect();
        let row_indices: Vec<usize> =
            (0..estimates.len()).filter(|&row| estimates[row].is_some()).collect();
        let paired_true_values: Vec<f64> =
            row_indices.iter().map(|&row| true_values[row]).collect();
        let paired_estimates: Vec<f64> = estimates.iter().flatten().copied().collect();
        let correlation = correlate_residuals(&paired_true_values, &paired_estimates, |values| {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            Some(values.iter().map(|value| value - mean).collect())
        });
        let partial_correlation =
            correlate_residuals(&paired_true_values, &paired_estimates, |values| {
                let observations = row_indices.iter().copied().zip(values.iter().copied());
                Some(self.covariates.fit_regression(observations)?.residuals)
            });
        SubjectRecovery { true_values, estimates, correlation, partial_correlation }
    }
}

/// Returns the correlation of the residuals of `left` and `right`, or `None` if either has no
/// variance beyond rounding error.
fn correlate_residuals(
    left: &[f64],
    right: &[f64],
    compute_residuals: impl Fn(&[f64]) -> Option<Vec<f64>>,
) -> Option<f64> {
    let compute_nonzero_residuals = |values: &[f64]| {
        compute_residuals(values)
            .filter(|residuals| dot(residuals, residuals) > 1e-24 * dot(values, values))
    };
    let (left, right) = (compute_nonzero_residuals(left)?, compute_nonzero_residuals(right)?);
    let correlation = dot(&left, &right) / dot(&left, &left).sqrt() / dot(&right, &right).sqrt();
    correlation.is_finite().then_some(correlation)
}
