//! The group table of a maximum-likelihood fit.

use srkit_core::linalg::{DenseMatrix, dot};
use srkit_core::{Result, TaskContext};

use super::profile::ProfileLikelihood;
use super::rate_sharing::RateSharing;
use crate::estimate::coefficient::Coefficient;
use crate::estimate::estimator::EstimationProblem;
use crate::estimate::results::{Estimates, SubjectFit};
use crate::model::{Centring, Covariates, Model, SubjectData};
use crate::parameter::UNCONSTRAINED_BOUND;

/// A bounded parameter within this distance of its unconstrained bound is treated as fixed.
const BOUND_MARGIN: f64 = 0.01;

/// Regresses the subjects' estimates on the covariates. A parameter with a single estimate (a
/// pooled rate, or any parameter of the only subject) takes its standard error from the observed
/// information.
pub(super) fn build_group_table(
    problem: &EstimationProblem,
    sharing: RateSharing,
    estimates: &Estimates,
    context: &TaskContext,
) -> Result<Vec<Coefficient>> {
    let (model, subject_indices) = (problem.model, problem.subject_indices);
    let covariates = model.build_covariates(subject_indices)?;
    let fits: Vec<&SubjectFit> =
        subject_indices.iter().map(|&index| &estimates.subjects[index]).collect();
    let parameter_count = model.parameters().len();
    let shared_count =
        if fits.len() == 1 { parameter_count } else { sharing.count_shared_parameters(model) };
    let mut rows = summarize_shared_parameters(problem, estimates, shared_count, context)?;
    for parameter_index in shared_count..parameter_count {
        rows.extend(regress_on_covariates(model, &covariates, &fits, parameter_index));
    }
    // Fitting a term's rates inflates its weight, so a t-test of it would be anticonservative.
    let learned_weights = &model.parameters()[model.learned_weight_range()];
    for (regressor_index, weight) in learned_weights.iter().enumerate() {
        if model.has_free_rate(regressor_index) {
            for row in rows.iter_mut().filter(|row| row.parameter == weight.name) {
                row.p = None;
            }
        }
    }
    Ok(rows)
}

/// Returns the unconstrained estimate at `parameter_index`, if `fit` has one.
fn unconstrain_estimate(model: &Model, fit: &SubjectFit, parameter_index: usize) -> Option<f64> {
    Some(
        model.parameters()[parameter_index]
            .scale
            .unconstrain_clamped(fit.estimate(parameter_index)?),
    )
}

/// Returns the mean and the slopes of the parameter at `parameter_index`, by ordinary least squares
/// over the `fits`, which are in the order of the rows of `covariates`.
fn regress_on_covariates(
    model: &Model,
    covariates: &Covariates,
    fits: &[&SubjectFit],
    parameter_index: usize,
) -> Vec<Coefficient> {
    let observations = fits
        .iter()
        .enumerate()
        .filter(|(_, fit)| fit.is_in_group_table(parameter_index))
        .filter_map(|(row, fit)| Some((row, unconstrain_estimate(model, fit, parameter_index)?)));
    let regression = covariates.fit_regression(observations);
    let (mut degrees_of_freedom, mut variance) = (0.0, None);
    if let Some(regression) = &regression {
        degrees_of_freedom = (regression.residuals.len() - covariates.names.len()) as f64;
        if degrees_of_freedom > 0.0 {
            variance = Some(dot(&regression.residuals, &regression.residuals) / degrees_of_freedom);
        }
    }
    let build_row = |(term_index, name): (usize, &String)| {
        let estimate = regression.as_ref().map(|regression| regression.coefficients[term_index]);
        let standard_error = regression.as_ref().zip(variance).map(|(regression, variance)| {
            variance.sqrt() * regression.unit_standard_errors[term_index]
        });
        let parameter = &model.parameters()[parameter_index];
        let covariate = (term_index > 0).then_some(name.as_str());
        let mut row =
            Coefficient::new(parameter, covariate, estimate, standard_error, degrees_of_freedom);
        row.variance = variance;
        row
    };
    covariates.names.iter().enumerate().map(build_row).collect()
}

/// Returns the rows of the first `shared_count` parameters, whose estimates all subjects share.
fn summarize_shared_parameters(
    problem: &EstimationProblem,
    estimates: &Estimates,
    shared_count: usize,
    context: &TaskContext,
) -> Result<Vec<Coefficient>> {
    if shared_count == 0 {
        return Ok(Vec::new());
    }
    let model = problem.model;
    let mut subject_indices = problem.subject_indices.to_vec();
    subject_indices.retain(|&index| !estimates.subjects[index].natural.is_empty());
    // The Hessian of uncentred regressors is ill-conditioned when a column is far from 0.
    let centring = Centring::new(model);
    let centred_model = centring.build_model(model);
    let centred_model = centred_model.as_ref().unwrap_or(model);
    let subject_informations = context.map(&subject_indices, |&index| {
        let constrained_values = centring.transform.to_centred(&estimates.subjects[index].natural);
        let subject = &centred_model.subjects[index];
        compute_information(centred_model, subject, &constrained_values, shared_count, context)
    });
    let subject_informations = subject_informations.into_iter().collect::<Result<Vec<_>>>()?;

    let variances = invert_total_information(&subject_informations, model.parameters().len())
        .map(|covariance| centring.transform.transform_variances(&covariance));
    // As in a regression, one subject's dispersion is corrected for the fitted weights.
    let (mut degrees_of_freedom, mut correction) = (f64::INFINITY, 1.0);
    if let Some(information) = subject_informations.last()
        && shared_count > model.learner_parameter_count()
        && !model.family().is_discrete()
    {
        let row_count = model.subjects[subject_indices[0]].scored_trials.len() as f64;
        // Dispersion parameters count as free, but take no degree of freedom.
        let dispersion_count = model.layout().dispersion_range().len() as f64;
        degrees_of_freedom = row_count - information.free_parameter_count as f64 + dispersion_count;
        correction = row_count / degrees_of_freedom;
    }
    let first_fit = subject_indices.first().map(|&index| &estimates.subjects[index]);
    let build_row = |index: usize| {
        let estimate = first_fit.and_then(|fit| unconstrain_estimate(model, fit, index));
        let standard_error = estimate
            .and(variances.as_ref())
            .map(|variances| (correction * variances[index]).sqrt());
        let parameter = &model.parameters()[index];
        Coefficient::new(parameter, None, estimate, standard_error, degrees_of_freedom)
    };
    Ok((0..shared_count).map(build_row).collect())
}

/// One subject's observed information about the shared parameters, with the others profiled out.
struct ObservedInformation {
    /// The shared parameters that are neither aliased nor on a bound. They index `matrix`.
    parameter_indices: Vec<usize>,
    matrix: DenseMatrix,
    /// The number of parameters, shared or not, that are neither aliased nor on a bound.
    free_parameter_count: usize,
}

/// Returns the covariance of all `parameter_count` parameters, with 0 for those that `informations`
/// omit. Returns `None` unless the sum of `informations` is positive definite.
fn invert_total_information(
    informations: &[ObservedInformation],
    parameter_count: usize,
) -> Option<DenseMatrix> {
    let parameter_indices = &informations.last()?.parameter_indices;
    let size = informations[0].parameter_indices.len();
    let mut total_information = DenseMatrix::zeros(size, size);
    for information in informations {
        total_information.add_scaled(1.0, &information.matrix);
    }
    let inverse = total_information.cholesky()?.inverse();
    let mut covariance = DenseMatrix::zeros(parameter_count, parameter_count);
    for (column, &column_parameter) in parameter_indices.iter().enumerate() {
        for (row, &row_parameter) in parameter_indices.iter().enumerate() {
            covariance[(row_parameter, column_parameter)] = inverse[(row, column)];
        }
    }
    Some(covariance)
}

/// Computes the information about the first `shared_count` parameters at `constrained_values`, the
/// estimates of `subject`, as the Schur complement of the other parameters in the Hessian.
fn compute_information(
    model: &Model,
    subject: &SubjectData,
    constrained_values: &[f64],
    shared_count: usize,
    context: &TaskContext,
) -> Result<ObservedInformation> {
    let point: Vec<f64> = (model.parameters().iter().zip(constrained_values))
        .map(|(parameter, &value)| parameter.scale.unconstrain_clamped(value))
        .collect();
    let searched_range = model.layout().searched_range();
    let mut profile = ProfileLikelihood::new(model, subject, context.simd_level());
    profile.evaluate_objective(&point[searched_range.clone()])?;
    let hessian = profile.as_mut().compute_hessian(&point)?.into_dense();
    let aliased_weights = profile.find_aliased_weights();
    let is_free = |index: &usize| {
        let is_interior = !searched_range.contains(index)
            || point[*index].abs() < UNCONSTRAINED_BOUND - BOUND_MARGIN;
        is_interior && !aliased_weights.contains(index)
    };
    let (parameter_indices, nuisance_indices): (Vec<usize>, Vec<usize>) =
        (0..point.len()).filter(is_free).partition(|&index| index < shared_count);
    let mut matrix = hessian.principal_submatrix(&parameter_indices);
    if !nuisance_indices.is_empty()
        && let Some(factors) = hessian.principal_submatrix(&nuisance_indices).cholesky()
    {
        let coupling =
            DenseMatrix::from_fn(nuisance_indices.len(), parameter_indices.len(), |row, column| {
                hessian[(nuisance_indices[row], parameter_indices[column])]
            });
        matrix
            .add_scaled(-1.0, &coupling.transpose_mul(&factors.inverse().transpose_mul(&coupling)));
    }
    let free_parameter_count = parameter_indices.len() + nuisance_indices.len();
    Ok(ObservedInformation { parameter_indices, matrix, free_parameter_count })
}
