//! The shifted lognormal family: log(y − shift·min y) ~ N(η, σ²), where min y is the subject's
//! smallest scored response.

use srkit_core::random::SeededRng;

use super::distribution::{ResponseDistribution, ResponseType, RowParameters};
use super::gaussian::{
    GaussianLikelihood, ResponseTransform, compute_lognormal_mean, compute_offset,
    sample_normal_by_inversion,
};
use super::likelihood::{FamilyLikelihood, ObservedResponses};
use crate::parameter::{Parameter, Scale};

const SHIFT_INDEX: usize = 0;
const SIGMA_INDEX: usize = 1;

pub(super) struct ShiftedLognormal;

impl ResponseDistribution for ShiftedLognormal {
    fn response_type(&self) -> ResponseType {
        ResponseType::Positive
    }

    fn list_parameters(&self, _has_lapse: bool) -> Vec<Parameter> {
        vec![Parameter::new("shift", Scale::Fraction), Parameter::new("sigma", Scale::Positive)]
    }

    fn shift_index(&self) -> Option<usize> {
        Some(SHIFT_INDEX)
    }

    fn describe(&self, response: &str) -> String {
        format!(
            "The logarithm of {response} minus a shift was normal about the weighted sum of the \
             terms. The shift was a fitted fraction of the subject's smallest scored response."
        )
    }

    fn create_likelihood<'a>(
        &self,
        observed_responses: &'a ObservedResponses,
    ) -> Box<dyn FamilyLikelihood + 'a> {
        Box::new(GaussianLikelihood::new(observed_responses, ResponseTransform::ShiftedLog))
    }

    fn write_means(&self, row: RowParameters, means: &mut [f64]) {
        let offset = compute_offset(row.family_parameters[SHIFT_INDEX], row.min_response);
        means[0] =
            offset + compute_lognormal_mean(row.predictors[0], row.family_parameters[SIGMA_INDEX]);
    }

    fn sample_response(&self, row: RowParameters, rng: &mut SeededRng) -> f64 {
        let offset = compute_offset(row.family_parameters[SHIFT_INDEX], row.min_response);
        offset
            + sample_normal_by_inversion(row.predictors[0], row.family_parameters[SIGMA_INDEX], rng)
                .exp()
    }
}
