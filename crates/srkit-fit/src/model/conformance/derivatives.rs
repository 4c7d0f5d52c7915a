//! Gradients and Hessians against finite differences, and per-row values against their total.

use srkit_core::Runner;
use srkit_core::simd::SimdLevel;

use super::fixture::{assert_close, build_cases};
use crate::model::{Likelihood, Values};

const DIFFERENCE_STEP: f64 = 1e-5;

/// Returns `point` with `step` added to the entry at `index`.
fn perturb_point(point: &[f64], index: usize, step: f64) -> Vec<f64> {
    let mut perturbed_point = point.to_vec();
    perturbed_point[index] += step;
    perturbed_point
}

#[test]
fn gradients_match_central_differences() {
    for case in build_cases() {
        let values = case.create_values();
        let results =
            case.model.gradient(&Values::Listed(values.clone()), &Runner::default()).unwrap();
        for (index, parameter) in case.model.parameters().iter().enumerate() {
            let [upper_values, lower_values] = [DIFFERENCE_STEP, -DIFFERENCE_STEP]
                .map(|step| case.compute_log_likelihoods(&perturb_point(&values, index, step)));
            for (subject_index, (_, gradient)) in results.iter().enumerate() {
                let expected = (upper_values[subject_index] - lower_values[subject_index])
                    / (2.0 * DIFFERENCE_STEP);
                assert_close(
                    gradient[index],
                    expected,
                    1e-5,
                    &format!("{}: {}", case.name, parameter.name),
                );
            }
        }
    }
}

#[test]
fn unconstrained_gradients_and_hessians_match_central_differences() {
    for case in build_cases() {
        let point = case.create_point();
        let mut likelihood =
            Likelihood::new(&case.model, &case.model.subjects[0], SimdLevel::default());
        let hessian = likelihood.compute_hessian(&point).unwrap().into_dense();
        let mut evaluate_point = |point: &[f64]| {
            let mut gradient = vec![f64::NAN; point.len()];
            (likelihood.evaluate_unconstrained(point, &mut gradient).unwrap(), gradient)
        };
        let (_, gradient) = evaluate_point(&point);
        for (column, parameter) in case.model.parameters().iter().enumerate() {
            let description = format!("{}: {}", case.name, parameter.name);
            let [(upper_value, upper_gradient), (lower_value, lower_gradient)] =
                [DIFFERENCE_STEP, -DIFFERENCE_STEP]
                    .map(|step| evaluate_point(&perturb_point(&point, column, step)));
            assert_close(
                gradient[column],
                (upper_value - lower_value) / (2.0 * DIFFERENCE_STEP),
                1e-5,
                &description,
            );
            for row in 0..point.len() {
                let expected =
                    (upper_gradient[row] - lower_gradient[row]) / (2.0 * DIFFERENCE_STEP);
                // Outside the weights the Hessian is a forward difference, with a first-order
                // error.
                assert_close(hessian[(row, column)], expected, 2e-3, &description);
            }
        }
    }
}

#[test]
fn row_log_likelihoods_sum_to_the_total() {
    for case in build_cases() {
        let values = case.create_values();
        let totals = case.compute_log_likelihoods(&values);
        let subject_rows = case
            .model
            .compute_row_log_likelihoods(&Values::Listed(values), &Runner::default())
            .unwrap();
        assert_eq!(
            subject_rows.iter().map(Vec::len).sum::<usize>(),
            case.model.row_counts().scored
        );
        for (rows, total) in subject_rows.iter().zip(totals) {
            assert_close(rows.iter().sum(), total, 1e-12, &case.name);
        }
    }
}

#[test]
fn row_log_likelihood_equals_the_total_when_only_that_row_is_scored() {
    const ROW_INDEX: usize = 37;
    for case in build_cases() {
        let mut values = case.create_values();
        let subject_rows = case
            .model
            .compute_row_log_likelihoods(&Values::Listed(values.clone()), &Runner::default())
            .unwrap();
        let single_row_model = case.model.filter_scored_rows(|index| index == ROW_INDEX);
        let subject = &single_row_model.subjects[0];
        if let Some(index) = case.model.find_shift_index() {
            values[index] *= case.model.subjects[0].observed_responses.find_min_response()
                / subject.observed_responses.find_min_response();
        }
        let expected = -Likelihood::new(&single_row_model, subject, SimdLevel::default())
            .evaluate(&values, None)
            .unwrap();
        assert_close(subject_rows[0][ROW_INDEX], expected, 1e-12, &case.name);
    }
}

#[test]
fn results_do_not_depend_on_the_workspace_of_a_previous_subject() {
    for case in build_cases() {
        let values = case.create_values();
        let results =
            case.model.gradient(&Values::Listed(values.clone()), &Runner::default()).unwrap();
        let mut likelihood =
            Likelihood::new(&case.model, &case.model.subjects[1], SimdLevel::default());
        let mut gradient = vec![f64::NAN; values.len()];
        let log_likelihood = -likelihood.evaluate(&values, Some(&mut gradient)).unwrap();
        let expected = (log_likelihood, gradient.iter().map(|derivative| -derivative).collect());
        assert_eq!(results[1], expected, "{}", case.name);
    }
}
