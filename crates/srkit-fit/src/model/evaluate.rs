//! The likelihood of every subject, at parameter values that a user provides.

use srkit_core::{Error, Result, Runner};

use super::definition::Model;
use super::likelihood::{Likelihood, SUBJECTS_PER_CHUNK, map_with_shared_workspace};
use super::subject::SubjectData;
use super::values::Values;

impl Model {
    /// Returns each subject's log-likelihood.
    ///
    /// # Errors
    ///
    /// Fails if the table has no responses, if a parameter is missing or out of range, or if a
    /// log-likelihood is not finite.
    pub fn log_likelihood(&self, values: &Values, runner: &Runner) -> Result<Vec<f64>> {
        self.map_likelihoods(values, runner, |likelihood, constrained_values| {
            let log_likelihood = negate(likelihood.evaluate(constrained_values, None)?);
            self.check_finite(likelihood.subject, &[log_likelihood])?;
            Ok(log_likelihood)
        })
    }

    /// Returns each subject's log-likelihood, and its exact derivative by each parameter.
    ///
    /// # Errors
    ///
    /// Fails if the table has no responses, if a parameter is missing or out of range, or if a
    /// log-likelihood or a derivative is not finite.
    pub fn gradient(&self, values: &Values, runner: &Runner) -> Result<Vec<(f64, Vec<f64>)>> {
        self.map_likelihoods(values, runner, |likelihood, constrained_values| {
            let mut gradient = vec![0.0; constrained_values.len()];
            let log_likelihood =
                negate(likelihood.evaluate(constrained_values, Some(&mut gradient))?);
            self.check_finite(likelihood.subject, &[log_likelihood])?;
            self.check_finite(likelihood.subject, &gradient)?;
            Ok((log_likelihood, gradient.into_iter().map(negate).collect()))
        })
    }

    /// Returns, for each subject, the log-likelihood of each of their scored rows, in order.
    ///
    /// # Errors
    ///
    /// Fails if the table has no responses, if a parameter is missing or out of range, or if a
    /// log-likelihood is not finite.
    pub fn compute_row_log_likelihoods(
        &self,
        values: &Values,
        runner: &Runner,
    ) -> Result<Vec<Vec<f64>>> {
        self.map_likelihoods(values, runner, |likelihood, constrained_values| {
            let mut row_log_likelihoods = vec![0.0; likelihood.subject.scored_trials.len()];
            likelihood.write_row_log_likelihoods(constrained_values, &mut row_log_likelihoods)?;
            self.check_finite(likelihood.subject, &row_log_likelihoods)?;
            Ok(row_log_likelihoods)
        })
    }

    /// Applies `operation` to each subject's likelihood and constrained parameters, in parallel.
    fn map_likelihoods<T: Send>(
        &self,
        values: &Values,
        runner: &Runner,
        operation: impl Fn(&mut Likelihood, &[f64]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.check_observed()?;
        let subject_values = self.resolve_values(values)?;
        runner.run("Evaluating", self.estimate_nanos(), |context| {
            let chunks = context.try_map(self.subjects.chunks(SUBJECTS_PER_CHUNK), |subjects| {
                let mut likelihoods: Vec<_> = subjects
                    .iter()
                    .map(|subject| Likelihood::new(self, subject, context.simd_level()))
                    .collect();
                map_with_shared_workspace(&mut likelihoods, |likelihood| {
                    let result = operation(
                        likelihood,
                        &subject_values[likelihood.subject.trials.subject_index],
                    )?;
                    context.check_cancelled()?;
                    Ok(result)
                })
            })?;
            Ok(chunks.into_iter().flatten().collect())
        })
    }

    fn check_finite(&self, subject: &SubjectData, results: &[f64]) -> Result<()> {
        if results.iter().all(|result| result.is_finite()) {
            return Ok(());
        }
        let error = Error::data("the likelihood is too small to represent at these parameters");
        Err(self.add_subject_context(subject, error))
    }
}

/// Returns −`value`, but never a negative zero.
fn negate(value: f64) -> f64 {
    0.0 - value
}
