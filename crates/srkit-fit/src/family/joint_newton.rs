//! Newton's method over weights and dispersion parameters together, for families whose
//! maximum-likelihood weights depend on the dispersion.

use std::ops::Range;

use srkit_core::linalg::{DenseMatrix, dot};

use super::likelihood::{FamilyLikelihood, Gradients};
use crate::sparsity::Sparsity;

const MAX_ITERATIONS: usize = 200;
const MAX_STEP_HALVINGS: usize = 40;
/// The squared Newton decrement at which the iteration has converged.
const DECREMENT_TOLERANCE: f64 = 1e-12;
/// The step in a log dispersion by which the gradient is differenced.
const DIFFERENCE_STEP: f64 = 1e-5;
/// The largest change of a log dispersion in one iteration.
const MAX_LOG_STEP: f64 = 1.0;
/// How far a log dispersion may fall below its initial value. The supremum of the likelihood can
/// be at a dispersion of 0, where the density is not defined.
const MAX_LOG_DECREASE: f64 = 7.0;

/// The negative log-likelihood at a point that holds the weights and then the log dispersions.
struct JointObjective<'a> {
    family: &'a mut dyn FamilyLikelihood,
    design: &'a DenseMatrix,
    sparsity: &'a Sparsity,
    parameters: &'a mut [f64],
    /// The indices of the dispersions in `parameters`.
    dispersion_range: Range<usize>,
    gradients: Gradients,
}

impl JointObjective<'_> {
    /// Returns the objective and its gradient, and sets the dispersions in `self.parameters`.
    fn evaluate(&mut self, point: &[f64]) -> (f64, Vec<f64>) {
        let (weights, log_dispersions) = point.split_at(self.design.column_count());
        for (index, log_dispersion) in self.dispersion_range.clone().zip(log_dispersions) {
            self.parameters[index] = log_dispersion.exp();
        }
        let predictors = self.sparsity.multiply(self.design, weights);
        let value = self.family.evaluate(&predictors, self.parameters, &mut self.gradients, None);
        let mut gradient =
            self.sparsity.multiply_transposed(self.design, &self.gradients.wrt_predictors);
        for index in self.dispersion_range.clone() {
            gradient.push(self.parameters[index] * self.gradients.wrt_family_parameters[index]);
        }
        (value, gradient)
    }

    /// Returns the Hessian at `point`, which must be the last point evaluated. It is exact among
    /// the weights, and otherwise a forward difference from `gradient`.
    fn compute_hessian(&mut self, point: &[f64], gradient: &[f64]) -> DenseMatrix {
        let weight_count = self.design.column_count();
        let weight_hessian =
            self.family.compute_weight_hessian(self.design, self.design, self.sparsity);
        let mut perturbed_gradients = Vec::new();
        for index in weight_count..point.len() {
            let mut perturbed_point = point.to_vec();
            perturbed_point[index] += DIFFERENCE_STEP;
            perturbed_gradients.push(self.evaluate(&perturbed_point).1);
        }
        DenseMatrix::from_fn(point.len(), point.len(), |row, column| {
            let (min_index, max_index) = (row.min(column), row.max(column));
            match max_index.checked_sub(weight_count) {
                Some(index) => {
                    (perturbed_gradients[index][min_index] - gradient[min_index]) / DIFFERENCE_STEP
                }
                None => weight_hessian[(row, column)],
            }
        })
    }
}

/// Minimises the negative log-likelihood over the `weights` of `design` and the entries of
/// `parameters` in `dispersion_range`. Both hold initial values on entry, and are unchanged if the
/// likelihood is not finite there.
pub(crate) fn minimize_jointly(
    family: &mut dyn FamilyLikelihood,
    design: &DenseMatrix,
    sparsity: &Sparsity,
    weights: &mut [f64],
    parameters: &mut [f64],
    dispersion_range: Range<usize>,
) {
    let weight_count = weights.len();
    let mut point = weights.to_vec();
    let mut lower_bounds = vec![f64::NEG_INFINITY; weight_count];
    for dispersion in &parameters[dispersion_range.clone()] {
        point.push(dispersion.ln());
        lower_bounds.push(dispersion.ln() - MAX_LOG_DECREASE);
    }
    let gradients = Gradients::default();
    let mut objective =
        JointObjective { family, design, sparsity, parameters, dispersion_range, gradients };
    let (mut value, mut gradient) = objective.evaluate(&point);
    if !value.is_finite() {
        return;
    }

    'newton: for _ in 0..MAX_ITERATIONS {
        let is_free = |&index: &usize| point[index] > lower_bounds[index] || gradient[index] < 0.0;
        let free_indices: Vec<usize> = (0..point.len()).filter(is_free).collect();
        let free_gradient: Vec<f64> = free_indices.iter().map(|&index| gradient[index]).collect();
        let hessian =
            objective.compute_hessian(&point, &gradient).principal_submatrix(&free_indices);
        let Some(direction) = hessian.solve_regularized(&free_gradient) else { break };
        let decrement = dot(&free_gradient, &direction);
        if decrement.is_nan() || decrement < DECREMENT_TOLERANCE {
            break;
        }
        let largest_log_step =
            direction[weight_count..].iter().fold(MAX_LOG_STEP, |max, step| step.abs().max(max));
        let mut step_length = MAX_LOG_STEP / largest_log_step;
        for _ in 0..MAX_STEP_HALVINGS {
            let mut candidate = point.clone();
            for (&index, step) in free_indices.iter().zip(&direction) {
                candidate[index] = (point[index] - step_length * step).max(lower_bounds[index]);
            }
            let (candidate_value, candidate_gradient) = objective.evaluate(&candidate);
            if candidate_value < value {
                (point, value, gradient) = (candidate, candidate_value, candidate_gradient);
                continue 'newton;
            }
            step_length /= 2.0;
        }
        break;
    }
    objective.evaluate(&point);
    weights.copy_from_slice(&point[..weight_count]);
}
