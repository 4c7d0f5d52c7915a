//! The trait that a family implements.

use srkit_core::random::SeededRng;

use super::likelihood::{FamilyLikelihood, ObservedResponses};
use crate::parameter::Parameter;

/// The values that a response can take. It decides how the response column is read and checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResponseType {
    /// Any finite number.
    Real,
    /// A number above 0.
    Positive,
    /// True or false.
    Boolean,
    /// One of the row's options.
    Choice,
}

/// The arguments of one row's response distribution.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowParameters<'a> {
    /// The linear predictor, or for a choice that of each available option.
    pub predictors: &'a [f64],
    /// The family's parameters, on the constrained scale.
    pub family_parameters: &'a [f64],
    /// The subject's smallest scored response.
    pub min_response: f64,
}

/// A family of response distributions.
pub(crate) trait ResponseDistribution: Sync {
    fn response_type(&self) -> ResponseType;

    /// Returns the family's parameters: first the bounded ones, then the dispersion parameters,
    /// which are positive. `has_lapse` is set only for a discrete response.
    fn list_parameters(&self, has_lapse: bool) -> Vec<Parameter>;

    /// The index of the parameter that is a fraction of the subject's smallest scored response.
    fn shift_index(&self) -> Option<usize> {
        None
    }

    /// Returns a sentence for a methods section, about the column called `response`.
    fn describe(&self, response: &str) -> String;

    /// Creates the likelihood of one subject's `observed_responses`.
    fn create_likelihood<'a>(
        &self,
        observed_responses: &'a ObservedResponses,
    ) -> Box<dyn FamilyLikelihood + 'a>;

    /// Writes the unconstrained dispersion parameters at which the working responses have about
    /// the standard deviation `residual_sd`.
    fn initialize_dispersion(&self, residual_sd: f64, unconstrained_values: &mut [f64]) {
        unconstrained_values.fill(residual_sd.ln());
    }

    /// Writes one mean for each predictor: that of the response, or for a choice the probability
    /// of each available option.
    fn write_means(&self, row: RowParameters, means: &mut [f64]);

    /// Samples a response, which is NaN if a predictor is. A choice is an index into the row's
    /// predictors.
    fn sample_response(&self, row: RowParameters, rng: &mut SeededRng) -> f64;
}
