//! The choice family: a softmax over a row's available options.

use srkit_core::random::SeededRng;

use super::distribution::{ResponseDistribution, ResponseType, RowParameters};
use super::likelihood::{FamilyLikelihood, ObservedResponses};
use super::softmax::{SoftmaxDistribution, SoftmaxLikelihood, list_lapse_parameter};
use crate::parameter::Parameter;

pub(super) struct Choice;

impl ResponseDistribution for Choice {
    fn response_type(&self) -> ResponseType {
        ResponseType::Choice
    }

    fn list_parameters(&self, has_lapse: bool) -> Vec<Parameter> {
        list_lapse_parameter(has_lapse)
    }

    fn describe(&self, _response: &str) -> String {
        "Choices followed a softmax over each option's weighted sum of the terms.".into()
    }

    fn create_likelihood<'a>(
        &self,
        observed_responses: &'a ObservedResponses,
    ) -> Box<dyn FamilyLikelihood + 'a> {
        Box::new(SoftmaxLikelihood::new(observed_responses))
    }

    fn write_means(&self, row: RowParameters, means: &mut [f64]) {
        let distribution = SoftmaxDistribution::new(row.predictors, row.family_parameters);
        for (option, mean) in means.iter_mut().enumerate() {
            *mean = distribution.compute_probability(option);
        }
    }

    fn sample_response(&self, row: RowParameters, rng: &mut SeededRng) -> f64 {
        SoftmaxDistribution::new(row.predictors, row.family_parameters).sample_alternative(rng)
    }
}
