//! Draws from a posterior, on the scales that a fit reports.

use srkit_core::{Error, Result};

use crate::model::Model;

/// One draw of every parameter.
#[derive(Clone, Debug, Default)]
pub struct Draw {
    /// For each parameter, its group mean and then its slope per unit of each covariate, on the
    /// unconstrained scale.
    pub coefficients: Vec<f64>,
    /// Each parameter's residual SD between subjects, on the unconstrained scale.
    pub sds: Vec<f64>,
    /// Those SDs with the numeric regressors centred, which is where the random effects are
    /// independent.
    pub centred_sds: Vec<f64>,
    /// For each subject, every parameter on its constrained (natural) scale. They are NaN for a
    /// subject who was not fitted.
    pub subject_values: Vec<f64>,
    /// The number of leapfrog steps since the previous draw.
    pub step_count: u64,
    /// Whether a transition since the previous draw diverged.
    pub is_divergent: bool,
}

impl Draw {
    /// Returns the constrained parameters of the subject at `subject_index`.
    pub fn get_subject_values(&self, subject_index: usize) -> &[f64] {
        &self.subject_values[subject_index * self.sds.len()..][..self.sds.len()]
    }

    /// Returns the group mean and the slopes of the parameter at `parameter_index`.
    pub fn get_coefficients(&self, parameter_index: usize) -> &[f64] {
        let term_count = self.coefficients.len() / self.sds.len();
        &self.coefficients[parameter_index * term_count..][..term_count]
    }
}

/// The draws of several Markov chains of equal length.
#[derive(Clone, Debug)]
pub struct PosteriorDraws {
    /// The number of chains.
    pub chain_count: usize,
    /// The draws of the first chain, then those of the second, and so on.
    pub draws: Vec<Draw>,
}

impl PosteriorDraws {
    /// The number of draws in each chain.
    pub fn draws_per_chain(&self) -> usize {
        self.draws.len() / self.chain_count
    }

    /// Iterates over at most `max_count` evenly spaced draws.
    pub fn iter_thinned(&self, max_count: usize) -> impl Iterator<Item = &Draw> {
        let count = max_count.min(self.draws.len());
        (0..count).map(move |index| &self.draws[index * self.draws.len() / count])
    }

    /// Checks that the draws have the shape of `model` with `coefficient_count` group coefficients,
    /// and values in range for the subjects at `subject_indices`.
    pub(crate) fn check_model(
        &self,
        model: &Model,
        coefficient_count: usize,
        subject_indices: &[usize],
    ) -> Result<()> {
        let parameters = model.parameters();
        let is_valid_draw = |draw: &Draw| {
            let is_valid_subject = |&index: &usize| {
                let mut pairs = parameters.iter().zip(draw.get_subject_values(index));
                pairs.all(|(parameter, &value)| parameter.check_value(value).is_ok())
            };
            draw.coefficients.len() == coefficient_count
                && draw.coefficients.iter().all(|value| value.is_finite())
                && [&draw.sds, &draw.centred_sds].into_iter().all(|sds| {
                    sds.len() == parameters.len()
                        && sds.iter().all(|&sd| sd > 0.0 && sd.is_finite())
                })
                && draw.subject_values.len() == model.subjects.len() * parameters.len()
                && subject_indices.iter().all(is_valid_subject)
        };
        let has_equal_chains =
            !self.draws.is_empty() && self.draws.len().is_multiple_of(self.chain_count);
        if has_equal_chains && !parameters.is_empty() && self.draws.iter().all(is_valid_draw) {
            return Ok(());
        }
        Err(Error::data("the draws have other shapes than the model's, or a value out of range"))
    }
}
