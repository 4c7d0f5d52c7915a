//! The group table and the warnings of a hierarchical fit.

use srkit_core::linalg::DenseMatrix;
use srkit_core::message::format_count;

use super::prior::GroupPrior;
use crate::estimate::coefficient::Coefficient;
use crate::estimate::description::list_parameter_names;
use crate::model::{Covariates, Model, WeightTransform};

/// The errors of the group coefficients, with one row for each parameter and one column for each
/// term. SE = √(`sampling_errors`² + `bias`²).
pub(super) struct CoefficientErrors {
    pub sampling_errors: DenseMatrix,
    /// The bias from approximating each subject's posterior mean by its mode.
    pub bias: DenseMatrix,
    pub degrees_of_freedom: f64,
}

/// Returns each parameter's mean and slopes under `prior`, for the uncentred regressors.
pub(super) fn build_group_table(
    model: &Model,
    covariates: &Covariates,
    transform: &WeightTransform,
    prior: &GroupPrior,
    errors: &CoefficientErrors,
) -> Vec<Coefficient> {
    let coefficients = transform.transform_columns(&prior.coefficients);
    let variances = transform.transform_independent_variances(&prior.standard_deviations);
    let mut rows = Vec::new();
    for (index, parameter) in model.parameters().iter().enumerate() {
        for (term, (name, unit)) in covariates.names.iter().zip(&covariates.scales).enumerate() {
            let standard_error =
                errors.sampling_errors[(index, term)].hypot(errors.bias[(index, term)]);
            let mut row = Coefficient::new(
                parameter,
                (term > 0).then_some(name),
                Some(coefficients[(index, term)] / unit),
                Some(standard_error / unit),
                errors.degrees_of_freedom,
            );
            row.variance = Some(variances[index]);
            rows.push(row);
        }
    }
    rows
}

/// Formats the warning for a fit whose Newton step is still `distance` standard errors.
pub(super) fn warn_of_nonconvergence(iteration_count: usize, distance: f64) -> String {
    format!(
        "The fit did not converge in {}: an estimate would still move by {distance:.2} standard \
         errors. Allow more `--iterations`, or free fewer parameters.",
        format_count(iteration_count, "iteration")
    )
}

/// Returns a warning that names the group means whose bias exceeds their sampling error.
pub(super) fn warn_of_bias(model: &Model, errors: &CoefficientErrors) -> Option<String> {
    let mut clauses = Vec::new();
    for (sign, direction) in [(-1.0, "low"), (1.0, "high")] {
        let is_biased = |index| sign * errors.bias[(index, 0)] > errors.sampling_errors[(index, 0)];
        if let Some(names) = list_parameter_names(model, is_biased) {
            clauses.push(format!("too {direction} for {names}"));
        }
    }
    if clauses.is_empty() {
        return None;
    }
    Some(format!(
        "Subjects' posteriors are skewed, so the group means are probably {}. The standard errors \
         include this bias; recover measures it.",
        clauses.join(", and ")
    ))
}
