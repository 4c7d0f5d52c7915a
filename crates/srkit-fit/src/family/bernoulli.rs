//! The Bernoulli family: a softmax over false, whose predictor is 0, and true.

use srkit_core::random::SeededRng;

use super::distribution::{ResponseDistribution, ResponseType, RowParameters};
use super::likelihood::{FamilyLikelihood, ObservedResponses};
use super::softmax::{SoftmaxDistribution, SoftmaxLikelihood, list_lapse_parameter};
use crate::parameter::Parameter;

pub(super) struct Bernoulli;

impl ResponseDistribution for Bernoulli {
    fn response_type(&self) -> ResponseType {
        ResponseType::Boolean
    }

    fn list_parameters(&self, has_lapse: bool) -> Vec<Parameter> {
        list_lapse_parameter(has_lapse)
    }

    fn describe(&self, response: &str) -> String {
        format!("The log odds of {response} were the weighted sum of the terms.")
    }

    fn create_likelihood<'a>(
        &self,
        observed_responses: &'a ObservedResponses,
    ) -> Box<dyn FamilyLikelihood + 'a> {
        Box::new(SoftmaxLikelihood::new(observed_responses))
    }

    fn write_means(&self, row: RowParameters, means: &mut [f64]) {
        let logits = [0.0, row.predictors[0]];
        means[0] = SoftmaxDistribution::new(&logits, row.family_parameters).compute_probability(1);
    }

    fn sample_response(&self, row: RowParameters, rng: &mut SeededRng) -> f64 {
        let logits = [0.0, row.predictors[0]];
        SoftmaxDistribution::new(&logits, row.family_parameters).sample_alternative(rng)
    }
}
