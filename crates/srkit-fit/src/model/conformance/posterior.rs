//! The joint posterior density and the collapsed likelihood, against direct computations.

use std::f64::consts::TAU;

use srkit_core::TaskContext;
use srkit_core::linalg::{DenseMatrix, add_scaled, dot};
use srkit_core::random::{create_rng, sample_index, sample_normal, sample_uniform};
use srkit_core::simd::SimdLevel;
use srkit_core::table::{Column, Table};

use super::fixture::{assert_close, build_cases};
use crate::model::{CollapsedLikelihoods, CollapsedSubject, Likelihood};
use crate::parameter::Prior;
use crate::posterior::{Hierarchy, Hyperpriors, JointDensity};
use crate::{Family, Model, ModelSpec, TrialOptions};

/// A smaller step magnifies the rounding errors of a log density in the thousands.
const DIFFERENCE_STEP: f64 = 1e-5;
const CATEGORY_FORMULA: &str =
    "y ~ recency(state) * x + recency(state, alpha=0.3, name=fast) + C(item)";

/// Builds a model of ten subjects with a covariate, and a category of more levels than a subject's
/// dense block.
fn build_category_model(family: Family) -> Model {
    let (mut rng, mut table) = (create_rng(2, 0), Table::default());
    let rows = || 0..600i64;
    let mut sample_levels =
        |count| Column::from_labels(rows().map(|_| Some(sample_index(count, &mut rng) as i64)));
    table.push("state", sample_levels(4)).unwrap();
    table.push("item", sample_levels(18)).unwrap();
    table.push("id", Column::from_labels(rows().map(|row| Some(row / 60)))).unwrap();
    table
        .push("age", Column::Numbers(rows().map(|row| (row / 60).pow(2) as f64).collect()))
        .unwrap();
    table
        .push("x", Column::Numbers(rows().map(|_| 3.0 + sample_normal(&mut rng)).collect()))
        .unwrap();
    let sample_response = |_| match sample_uniform(&mut rng) {
        value if family.is_discrete() => value.round(),
        value => 1.0 + value,
    };
    table.push("y", Column::Numbers(rows().map(sample_response).collect())).unwrap();
    let (subject, group) = (vec!["id".into()], vec!["age".into()]);
    let options = TrialOptions { family: Some(family), subject, group, ..TrialOptions::default() };
    let formula = CATEGORY_FORMULA.into();
    Model::new(ModelSpec {
        formula,
        options,
        file_start_rows: Vec::new(),
        transition_source: None,
        world: None,
        table,
    })
    .unwrap()
}

/// Checks the gradient of the joint density of `model` under `priors`, in random directions.
pub(super) fn check_joint_gradient(model: &Model, priors: &str, description: &str) {
    let (context, mut rng) = (TaskContext::single_threaded(SimdLevel::default()), create_rng(4, 0));
    let subject_indices = Vec::from_iter(0..model.subjects.len());
    let hierarchy = Hierarchy::new(model, &subject_indices, &[], &context).unwrap();
    let hyperpriors =
        Hyperpriors::new(&hierarchy, &Prior::parse_list(priors).unwrap(), &context).unwrap();
    let start = hyperpriors.compute_quantiles(|_, _| 0.5);
    let mut density =
        JointDensity::from_start(&hierarchy, &hyperpriors, start, &mut rng, &context).unwrap();
    let dimension = density.dimension();
    let mut sample_vector =
        || -> Vec<f64> { (0..dimension).map(|_| 0.7 * sample_normal(&mut rng)).collect() };
    let (position, mut gradient) = (sample_vector(), vec![f64::NAN; dimension]);
    assert!(
        density.compute_log_density(&position, &mut gradient).unwrap().is_finite(),
        "{description}"
    );
    for _ in 0..3 {
        let direction = sample_vector();
        let [upper_value, lower_value] = [DIFFERENCE_STEP, -DIFFERENCE_STEP].map(|step| {
            let mut point = position.clone();
            add_scaled(&mut point, step, &direction);
            density.compute_log_density(&point, &mut vec![0.0; dimension]).unwrap()
        });
        let expected = (upper_value - lower_value) / (2.0 * DIFFERENCE_STEP);
        assert_close(dot(&gradient, &direction), expected, 1e-5, description);
    }
}

#[test]
fn joint_gradients_match_central_differences() {
    for case in build_cases() {
        check_joint_gradient(&case.model, "", &case.name);
    }
}

#[test]
fn joint_gradients_with_categories_and_bounded_priors_match_central_differences() {
    let priors = "recency.alpha=beta(2,3),x=uniform(-1,2),fast=gamma(2,rate=3),\
                  sd(x)=uniform(0,1),sd(fast)=student-t(3,0,1),x~age=half-normal(0.1)";
    for family in [Family::ShiftedLognormal, Family::Bernoulli] {
        check_joint_gradient(&build_category_model(family), priors, &family.to_string());
    }
}

/// With weights w ~ N(m, S²), the responses are N(Xm, XS²Xᵀ + σ²I).
#[test]
fn collapsed_likelihood_and_weights_are_those_of_the_multivariate_normal() {
    const SIGMA: f64 = 0.4;
    const SAMPLE_COUNT: usize = 20_000;
    let (model, mut rng) = (build_category_model(Family::Normal), create_rng(5, 0));
    let (subject, values, size) = (&model.subjects[3], [0.2, SIGMA], model.regressors.len());
    let means: Vec<f64> = (0..size).map(|_| 0.3 * sample_normal(&mut rng)).collect();
    let sds: Vec<f64> = (0..size).map(|_| 0.05 + sample_uniform(&mut rng)).collect();

    let mut likelihood = Likelihood::new(&model, subject, SimdLevel::default());
    likelihood.update_regressors(&values, false).unwrap();
    let design = &likelihood.design;
    let loadings = DenseMatrix::from_fn(size, design.row_count(), |weight, row| {
        sds[weight] * design[(row, weight)]
    });
    let cholesky =
        loadings.transpose_mul(&loadings).add_to_diagonal(SIGMA * SIGMA).cholesky().unwrap();
    let mut deviations = subject.observed_responses.responses.clone();
    add_scaled(&mut deviations, -1.0, &design.mul_vector(&means));
    let solution = cholesky.solve(&deviations);
    let expected_nll = (dot(&deviations, &solution)
        + cholesky.log_determinant()
        + deviations.len() as f64 * TAU.ln())
        / 2.0;
    let expected_means = loadings.mul_vector(&solution);
    let projections =
        cholesky.solve_lower(DenseMatrix::from_fn(design.row_count(), size, |row, weight| {
            loadings[(weight, row)]
        }));
    let explained_covariance = projections.transpose_mul(&projections);

    for simd_level in SimdLevel::all() {
        let collapsed_subject =
            CollapsedSubject::new(&model, subject, simd_level).unwrap().unwrap();
        let mut likelihoods = CollapsedLikelihoods::new(&model, &[&collapsed_subject], simd_level);
        let nll = likelihoods.evaluate(0, &values, [&means, &sds], Some(&mut [0.0; 2])).unwrap();
        assert_close(nll, expected_nll, 1e-10, "nll");
        for (index, mean, variance) in likelihoods.iter_weight_moments() {
            assert_close(mean, expected_means[index], 1e-9, "mean");
            assert_close(variance, 1.0 - explained_covariance[(index, index)], 1e-9, "variance");
        }
        let mut samples = DenseMatrix::zeros(size, SAMPLE_COUNT);
        for index in 0..SAMPLE_COUNT {
            likelihoods.sample_weights(&mut rng, samples.column_mut(index));
            add_scaled(samples.column_mut(index), -1.0, &expected_means);
        }
        let samples =
            DenseMatrix::from_fn(SAMPLE_COUNT, size, |row, column| samples[(column, row)]);
        let products = samples.transpose_mul(&samples);
        for (row, column) in (0..size).flat_map(|row| (0..size).map(move |column| (row, column))) {
            let expected = f64::from(row == column) - explained_covariance[(row, column)];
            // Five standard errors, if both variances have their maximum of 1.
            assert!((products[(row, column)] / SAMPLE_COUNT as f64 - expected).abs() < 0.05);
        }
    }
}
