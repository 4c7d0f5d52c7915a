//! The prior from which EM starts.

use srkit_core::linalg::{DenseMatrix, dot};
use srkit_core::{Result, TaskContext};

use super::prior::GroupPrior;
use crate::estimate::estimator::EstimationProblem;
use crate::family::FamilyLikelihood;
use crate::model::Likelihood;

/// The initial unconstrained shift or lapse, which is the small fraction Φ(−1).
const INITIAL_FAMILY_PARAMETER: f64 = -1.0;
/// A weight's initial SD is its standard error from this many rows, which is diffuse in any units.
const PRIOR_ROW_COUNT: f64 = 10.0;
/// The SD of log odds that replaces the residual SD for a discrete response.
const LOGISTIC_RESIDUAL_SD: f64 = 2.0;

/// Returns the initial prior, with `term_count` coefficients for each parameter, or `None` if the
/// regressors are not finite.
///
/// The means of the weights and the dispersion come from one regression over all rows, at the
/// unconstrained `rates`. Every parameter that is not a weight has an SD of 1.
pub(super) fn initialize_prior(
    problem: &EstimationProblem,
    rates: Vec<f64>,
    term_count: usize,
    context: &TaskContext,
) -> Result<Option<GroupPrior>> {
    let (family, layout) = (problem.model.family(), problem.model.layout());
    let (nonlinear_parameter_count, weight_count) =
        (layout.nonlinear_range().len(), layout.weight_range().len());
    let mut means = rates;
    means.resize(nonlinear_parameter_count, INITIAL_FAMILY_PARAMETER);
    let (products, row_count) = sum_cross_products(problem, &layout.constrain(&means), context)?;
    if row_count == 0.0 {
        return Ok(None);
    }
    let mut gram_matrix = products.principal_submatrix(&Vec::from_iter(0..weight_count));
    for index in 0..weight_count {
        if gram_matrix[(index, index)] == 0.0 {
            gram_matrix[(index, index)] = 1.0;
        }
    }
    let Some(inverse) = gram_matrix.invert_regularized() else { return Ok(None) };
    let response_products = &products.column(weight_count)[..weight_count];
    let weights = inverse.mul_vector(response_products);
    let residual_sd = if family.is_discrete() {
        LOGISTIC_RESIDUAL_SD
    } else {
        let total_squares = products[(weight_count, weight_count)];
        let residual_squares = total_squares - dot(&weights, response_products);
        (residual_squares.max(1e-12 * total_squares) / row_count).sqrt()
    };
    problem.model.initialize_dispersion(residual_sd, &mut means);
    means.extend(weights);

    let coefficients = DenseMatrix::from_fn(means.len(), term_count, |parameter, term| {
        if term == 0 { means[parameter] } else { 0.0 }
    });
    let mut standard_deviations = vec![1.0; nonlinear_parameter_count];
    for variance in inverse.diagonal() {
        standard_deviations.push(residual_sd * (variance * row_count / PRIOR_ROW_COUNT).sqrt());
    }
    Ok(Some(GroupPrior { coefficients, standard_deviations, nonlinear_parameter_count }))
}

/// Returns [X y]ᵀ·[X y] and its number of rows, where X holds the regressors at
/// `constrained_values` and y the working responses. It omits subjects that are held out or not
/// finite.
fn sum_cross_products(
    problem: &EstimationProblem,
    constrained_values: &[f64],
    context: &TaskContext,
) -> Result<(DenseMatrix, f64)> {
    let EstimationProblem { model, subject_indices, held_out_indices, .. } = *problem;
    let training_indices = subject_indices.iter().filter(|index| !held_out_indices.contains(index));
    let subject_products = context.map(training_indices, |&index| {
        let subject = &model.subjects[index];
        let mut likelihood = Likelihood::new(model, subject, context.simd_level());
        likelihood.update_regressors(constrained_values, false)?;
        let Likelihood { design, family, .. } = &mut likelihood;
        design.push_column(
            &family.compute_working_responses(&constrained_values[model.layout().family_range()]),
        );
        Ok((subject.sparsity.compute_cross_product(design, design), design.row_count()))
    });
    let size = model.layout().weight_range().len() + 1;
    let (mut total_products, mut total_row_count) = (DenseMatrix::zeros(size, size), 0.0);
    for (products, row_count) in subject_products.into_iter().collect::<Result<Vec<_>>>()? {
        if products.diagonal().iter().all(|square| square.is_finite()) {
            total_products.add_scaled(1.0, &products);
            total_row_count += row_count as f64;
        }
    }
    Ok((total_products, total_row_count))
}
