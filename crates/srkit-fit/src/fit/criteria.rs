//! The likelihood by which a fit is compared with others.

use srkit_core::Result;

use super::Fit;
use crate::compare::FitScores;

/// A fit's log-likelihood, with the counts and the criterion that penalise it.
#[derive(Clone, Copy, Debug)]
pub struct FitCriteria {
    /// The log marginal likelihood if the method has a group distribution, and otherwise the
    /// log-likelihood at the subjects' estimates.
    pub log_likelihood: f64,
    /// The number of parameters that are not integrated out.
    pub parameter_count: usize,
    /// The number of scored rows of the subjects who were fitted.
    pub row_count: usize,
    /// The `bic` or the `ibic` of [`compare_fits`](crate::compare_fits).
    pub bic: f64,
}

impl Fit {
    /// Returns the log-likelihood and the information criterion.
    ///
    /// # Errors
    ///
    /// The fit sampled only its priors.
    pub fn compute_criteria(&self) -> Result<FitCriteria> {
        self.estimates.check_uses_data()?;
        let scores = FitScores::new(&self.model, &self.estimates);
        let subjects = scores.subject_indices.iter().map(|&index| &self.model.subjects[index]);
        Ok(FitCriteria {
            log_likelihood: -scores.nlls.iter().sum::<f64>(),
            parameter_count: scores.parameter_count,
            row_count: subjects.map(|subject| subject.scored_trials.len()).sum(),
            bic: scores.criteria.iter().sum(),
        })
    }
}
