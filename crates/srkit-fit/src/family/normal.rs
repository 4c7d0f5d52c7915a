//! The normal family: y ~ N(η, σ²).

use srkit_core::random::SeededRng;

use super::distribution::{ResponseDistribution, ResponseType, RowParameters};
use super::gaussian::{GaussianLikelihood, ResponseTransform, sample_normal_by_inversion};
use super::likelihood::{FamilyLikelihood, ObservedResponses};
use crate::parameter::{Parameter, Scale};

pub(super) struct Normal;

impl ResponseDistribution for Normal {
    fn response_type(&self) -> ResponseType {
        ResponseType::Real
    }

    fn list_parameters(&self, _has_lapse: bool) -> Vec<Parameter> {
        vec![Parameter::new("sigma", Scale::Positive)]
    }

    fn describe(&self, response: &str) -> String {
        format!("The response, {response}, was normal about the weighted sum of the terms.")
    }

    fn create_likelihood<'a>(
        &self,
        observed_responses: &'a ObservedResponses,
    ) -> Box<dyn FamilyLikelihood + 'a> {
        Box::new(GaussianLikelihood::new(observed_responses, ResponseTransform::Identity))
    }

    fn write_means(&self, row: RowParameters, means: &mut [f64]) {
        means[0] = row.predictors[0];
    }

    fn sample_response(&self, row: RowParameters, rng: &mut SeededRng) -> f64 {
        sample_normal_by_inversion(row.predictors[0], row.family_parameters[0], rng)
    }
}
