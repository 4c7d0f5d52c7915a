//! Maximum-likelihood fits to simulated responses.

use std::sync::Arc;

use srkit_core::Runner;
use srkit_core::random::create_rng;

use super::fixture::{TestCase, assert_close, build_cases};
use crate::family::Family;
use crate::term::TERM_FUNCTIONS;
use crate::{Fit, FitOptions, Method, Values};

/// Selects one fast term with every family, and every term with choices. A fit is too slow to run
/// every combination.
fn is_selected(case: &TestCase) -> bool {
    let is_first_call = TERM_FUNCTIONS.iter().any(|function| function.test_calls[0] == case.call);
    let is_plain_choice = case.model.family() == Family::Choice && !case.model.spec().options.lapse;
    case.call == "recency(state)" || (is_first_call && is_plain_choice)
}

#[test]
fn estimates_are_stationary_and_more_likely_than_the_true_values() {
    let runner = Runner::default();
    for (case_index, case) in build_cases().into_iter().filter(is_selected).enumerate() {
        let (subject, scales) = case.simulate_subject(&mut create_rng(3, case_index as u64));
        let model = Arc::new(case.model.with_subjects([subject].into_iter()));
        let options = FitOptions {
            method: Some(Method::Ml),
            starts: Some(2),
            seed: Some(1),
            ..FitOptions::default()
        };
        let fit = Fit::new(model.clone(), options, &runner).unwrap();
        let subject_fit = &fit.estimates().subjects[0];
        let log_likelihood = -subject_fit.nll.unwrap();
        let true_values = Values::Listed(case.create_scaled_values(&scales));
        assert!(
            log_likelihood > model.log_likelihood(&true_values, &runner).unwrap()[0],
            "{}",
            case.name
        );
        // A lapse can absorb the errors, so that the responses separate and have no estimates.
        if model.spec().options.lapse && subject_fit.natural.is_empty() {
            continue;
        }

        let estimates = Values::Listed(subject_fit.natural.clone());
        let (expected, gradient) = &model.gradient(&estimates, &runner).unwrap()[0];
        assert_close(log_likelihood, *expected, 1e-6, &case.name);
        let searched_count = model.layout().searched_range().len();
        for (parameter, &derivative) in model.parameters().iter().zip(gradient).skip(searched_count)
        {
            assert_close(derivative, 0.0, 1e-3, &format!("{}: {}", case.name, parameter.name));
        }
    }
}
