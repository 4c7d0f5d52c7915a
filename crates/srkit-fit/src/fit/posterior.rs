//! What a fit computes from its draws.

use std::sync::Arc;

use srkit_core::random::create_rng;
use srkit_core::{Result, Runner};

use super::Fit;
use crate::model::ChoiceHistory;
use crate::posterior::{Hierarchy, PosteriorDraws, compute_pointwise_log_likelihoods};

/// The scored responses, and replicates of them from the predictive distribution of a fit's draws.
#[derive(Clone, Debug)]
pub struct PredictiveSample {
    /// For each scored row of each fitted subject, its index in the model's table.
    pub row_indices: Vec<usize>,
    /// The response in each of those rows. A choice is the index of its option column.
    pub observed_responses: Vec<f64>,
    /// For each draw that was used, a simulated response in each of those rows. One that
    /// overflows is infinite.
    pub replicates: Vec<Vec<f64>>,
}

impl Fit {
    /// The draws of a Bayesian fit.
    ///
    /// # Errors
    ///
    /// The method has no draws, or the fit was loaded without them.
    pub fn draws(&self) -> Result<&Arc<PosteriorDraws>> {
        self.estimates.get_draws()
    }

    /// Returns, for each subject who was fitted, the log marginal likelihood of their responses
    /// under each draw of the group distribution. Each is an importance-sampling estimate, made for
    /// leave-one-subject-out cross-validation.
    ///
    /// # Errors
    ///
    /// The fit has no draws from a posterior, or the call is cancelled.
    pub fn compute_pointwise_log_likelihoods(&self, runner: &Runner) -> Result<Vec<Vec<f64>>> {
        let draws = self.draws()?;
        self.estimates.check_uses_data()?;
        runner.run("Cross-validating", f64::INFINITY, |context| {
            let hierarchy =
                Hierarchy::new(&self.model, &self.estimates.list_fitted_indices(), &[], context)?;
            compute_pointwise_log_likelihoods(&hierarchy, draws, self.estimates.seed, context)
        })
    }

    /// Simulates the scored responses under at most `replicate_count` evenly spaced draws. Learners
    /// follow the observed choices, so each response is predicted from the real rows before it.
    ///
    /// # Errors
    ///
    /// The fit has no draws, or the call is cancelled.
    pub fn sample_predictive(
        &self,
        replicate_count: usize,
        runner: &Runner,
    ) -> Result<PredictiveSample> {
        let (model, draws) = (&*self.model, self.draws()?);
        let subjects: Vec<_> =
            self.estimates.iter_estimated_subjects(model).map(|(subject, _)| subject).collect();
        let row_indices: Vec<usize> = (subjects.iter())
            .flat_map(|subject| {
                subject.scored_trials.iter().map(|&index| subject.trials.rows[index])
            })
            .collect();
        let estimated_nanos = 4.0 * replicate_count as f64 * model.estimate_nanos();
        let replicates = runner.run("Simulating", estimated_nanos, |context| {
            context.add_total_work(replicate_count * model.spec().table.row_count());
            context.try_map(draws.iter_thinned(replicate_count).zip(0..), |(draw, stream)| {
                let (mut rng, mut replicate) =
                    (create_rng(!self.estimates.seed, stream), Vec::new());
                for subject in &subjects {
                    let values = draw.get_subject_values(subject.trials.subject_index);
                    let responses = model.sample_unbounded_responses(
                        subject,
                        values,
                        ChoiceHistory::Observed,
                        &mut rng,
                        context,
                    )?;
                    replicate.extend(
                        subject
                            .scored_trials
                            .iter()
                            .map(|&index| responses[index].unwrap_or(f64::NAN)),
                    );
                }
                Ok(replicate)
            })
        })?;
        let observed_responses =
            row_indices.iter().map(|&row| model.responses.values[row]).collect();
        Ok(PredictiveSample { row_indices, observed_responses, replicates })
    }
}
