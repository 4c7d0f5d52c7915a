//! Random combinations of `--fix` and `--tie`, against the model that has neither.

use srkit_core::Runner;
use srkit_core::random::{SeededRng, create_rng, sample_index};
use srkit_core::simd::SimdLevel;

use super::fixture::{TestCase, assert_close, build_cases};
use super::posterior::check_joint_gradient;
use crate::model::{Model, Values};

/// A model with constraints, and its relation to the parameters of the one without.
struct ConstrainedCase {
    model: Model,
    /// Values of the unconstrained model that satisfy the constraints.
    full_values: Vec<f64>,
    /// For each of those, the name of the parameter that gives it.
    root_names: Vec<String>,
}

/// Fixes or ties about half of the parameters of `case`, but never the last.
fn sample_constraints(case: &TestCase, rng: &mut SeededRng) -> ConstrainedCase {
    let (layout, mut spec) = (case.model.layout(), case.model.spec().clone());
    let (parameters, mut full_values) = (layout.parameters(), case.create_values());
    let mut root_names: Vec<String> =
        parameters.iter().map(|parameter| parameter.name.clone()).collect();
    for range in [layout.learner_range(), layout.family_range(), layout.weight_range()] {
        for index in range.clone().rev().filter(|index| index + 1 < parameters.len()) {
            let (scale, name) = (parameters[index].scale, parameters[index].name.clone());
            let targets: Vec<usize> = (index + 1..range.end)
                .filter(|&other| {
                    let other_scale = parameters[other].scale;
                    other_scale == scale || (other_scale.is_bounded() && scale.is_bounded())
                })
                .collect();
            match sample_index(4, rng) {
                0 => spec.options.fix.push((name, full_values[index])),
                1 if !targets.is_empty() => {
                    let target = targets[sample_index(targets.len(), rng)];
                    spec.options.tie.push((name, parameters[target].name.clone()));
                    (full_values[index], root_names[index]) =
                        (full_values[target], root_names[target].clone());
                }
                _ => {}
            }
        }
    }
    ConstrainedCase { model: Model::new(spec).unwrap(), full_values, root_names }
}

#[test]
fn constrained_likelihoods_gradients_and_predictions_follow_from_the_unconstrained_ones() {
    let (mut rng, runner) = (create_rng(6, 0), Runner::default());
    for (case_index, case) in build_cases().iter().enumerate() {
        let ConstrainedCase { model, full_values, root_names } = sample_constraints(case, &mut rng);
        let options = &model.spec().options;
        let description = format!("{}, fix {:?}, tie {:?}", case.name, options.fix, options.tie);
        let constraint_count = options.fix.len() + options.tie.len();
        assert_eq!(model.parameters().len() + constraint_count, full_values.len(), "{description}");
        let values: Vec<f64> = (model.parameters().iter())
            .map(|parameter| full_values[case.model.layout().find_index(&parameter.name).unwrap()])
            .collect();

        let [(actual, gradient), (expected, full_gradient)] =
            [(&model, &values), (&case.model, &full_values)].map(|(model, values)| {
                model.gradient(&Values::Listed(values.clone()), &runner).unwrap().remove(0)
            });
        assert_close(actual, expected, 1e-12, &description);
        for (parameter, actual) in model.parameters().iter().zip(gradient) {
            let derivatives =
                root_names.iter().zip(&full_gradient).filter(|(name, _)| **name == parameter.name);
            assert_close(
                actual,
                derivatives.map(|(_, derivative)| derivative).sum(),
                1e-10,
                &description,
            );
        }

        let [actual_means, expected_means] =
            [(&model, &values), (&case.model, &full_values)].map(|(model, values)| {
                let subject = &model.subjects[0];
                let mut prediction =
                    model.predict_subject(subject, values, true, SimdLevel::default()).unwrap();
                Vec::from_iter(prediction.compute_means(subject.scored_trials[30]))
            });
        for (actual, expected) in actual_means.iter().zip(&expected_means) {
            assert_close(actual.1, expected.1, 1e-12, &description);
        }
        if case_index % 5 == 0 {
            check_joint_gradient(&model, "", &description);
        }
    }
}
