//! Simulation against the likelihood.

use srkit_core::random::create_rng;
use srkit_core::simd::SimdLevel;

use super::fixture::{assert_close, build_cases};
use crate::family::ResponseType;
use crate::model::Likelihood;

const REPLICATE_COUNT: usize = 40;
/// The limit on a mean, in standard errors. Student's t with 39 degrees of freedom exceeds it in
/// under 1% of runs of 2,000 comparisons, which is about what the suite makes.
const MAX_Z_SCORE: f64 = 5.5;

#[track_caller]
fn assert_zero_mean(samples: &[f64], description: &str) {
    let sample_count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / sample_count;
    let variance =
        samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (sample_count - 1.0);
    let z_score = mean / (variance / sample_count).sqrt();
    assert!(
        z_score.abs() < MAX_Z_SCORE,
        "{description}: the mean is {z_score} standard errors from 0"
    );
}

/// The score identity: at the true parameters, the gradient of the log-likelihood has mean 0.
#[test]
fn score_of_simulated_responses_has_mean_zero() {
    for (case_index, case) in build_cases().iter().enumerate() {
        let model = &case.model;
        let mut rng = create_rng(1, case_index as u64);
        let mut scores = vec![Vec::new(); model.parameters().len()];
        for _ in 0..REPLICATE_COUNT {
            let (subject, scales) = case.simulate_subject(&mut rng);
            let mut gradient = vec![f64::NAN; scales.len()];
            let mut likelihood = Likelihood::new(model, &subject, SimdLevel::default());
            likelihood.evaluate(&case.create_scaled_values(&scales), Some(&mut gradient)).unwrap();
            for (index, samples) in scores.iter_mut().enumerate() {
                samples.push(gradient[index] * scales[index]);
            }
        }
        for (samples, parameter) in scores.iter().zip(model.parameters()) {
            assert_zero_mean(samples, &format!("{}: {}", case.name, parameter.name));
        }
    }
}

#[test]
fn sampled_responses_have_the_predicted_mean() {
    for (case_index, case) in build_cases().iter().enumerate() {
        let (model, subject) = (&case.model, &case.model.subjects[0]);
        let values = case.create_values();
        let is_choice = model.family().response_type() == ResponseType::Choice;
        let mut prediction =
            model.predict_subject(subject, &values, false, SimdLevel::default()).unwrap();
        let mut rng = create_rng(2, case_index as u64);
        let mut residuals = Vec::new();
        for &trial_index in
            subject.scored_trials.iter().cycle().take(20 * subject.scored_trials.len())
        {
            let (option, mean) = prediction.compute_means(trial_index).last().unwrap();
            let response = prediction.sample_response(trial_index, &mut rng).unwrap();
            residuals.push(
                if is_choice { f64::from(response == option as f64) } else { response } - mean,
            );
        }
        assert_zero_mean(&residuals, &case.name);
    }
}

#[test]
fn simulators_reproduce_the_likelihoods_values_from_the_observed_choices() {
    let mut simulator_count = 0;
    for case in build_cases() {
        let (model, subject) = (&case.model, &case.model.subjects[0]);
        let (values, trials) = (case.create_values(), &subject.trials);
        let prediction =
            model.predict_subject(subject, &values, true, SimdLevel::default()).unwrap();
        for (term_index, term) in model.terms.iter().enumerate() {
            let (input, free_values) = (
                &*subject.term_inputs[term_index],
                &Vec::from_iter(model.layout().select_term_values(term_index, &values)),
            );
            let Some(mut simulator) =
                term.create_simulator(trials, input, free_values, SimdLevel::default()).unwrap()
            else {
                assert!(
                    !term.learns_from_choices() || term.learns_from_outcomes(),
                    "{}: no simulator",
                    case.name
                );
                continue;
            };
            simulator_count += 1;
            let mut option_values = vec![0.0; trials.options_per_trial];
            for trial in trials.iter() {
                simulator.predict_options(trial, &mut option_values).unwrap();
                let chosen_option = trials.get_chosen_option(trial);
                simulator.update(trial, chosen_option).unwrap();
                for (&actual, &expected) in option_values
                    .iter()
                    .zip(&prediction.term_values[term_index][trial.first_slot..])
                {
                    if !(actual.is_nan() && expected.is_nan()) {
                        assert_close(actual, expected, 1e-10, &case.name);
                    }
                }
            }
        }
    }
    assert!(simulator_count > 0);
}
