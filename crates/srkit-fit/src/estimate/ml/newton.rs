//! Newton's method for the weights of a generalised linear model.

use srkit_core::linalg::{DenseMatrix, add_scaled, dot};

use crate::family::FamilyLikelihood;
use crate::model::Likelihood;
use crate::sparsity::Sparsity;

const MAX_ITERATIONS: usize = 100;
/// The iteration stops when the squared Newton decrement is below this.
const DECREMENT_TOLERANCE: f64 = 1e-12;
const MAX_STEP_HALVINGS: usize = 60;
const MAX_STEP_LENGTH: f64 = 1e100;

/// One evaluation of a line search.
#[derive(Clone, Copy)]
struct LineSearchPoint {
    step_length: f64,
    objective: f64,
    /// The negative derivative of the objective with respect to `step_length`.
    descent_rate: f64,
}

/// Minimises the negative log-likelihood over the `weights` of the columns of `design`, in place.
pub(super) fn optimize_weights(
    likelihood: &mut Likelihood,
    design: &DenseMatrix,
    sparsity: &Sparsity,
    family_parameters: &[f64],
    weights: &mut [f64],
) {
    let Likelihood { family, gradients, .. } = likelihood;
    let mut predictors = sparsity.multiply(design, weights);
    let mut objective = family.evaluate(&predictors, family_parameters, gradients, None);
    let mut gradient = vec![0.0; weights.len()];
    let mut initial_predictors = vec![0.0; predictors.len()];
    let mut predictor_direction = vec![0.0; predictors.len()];
    for _ in 0..MAX_ITERATIONS {
        sparsity.multiply_transposed_into(design, &gradients.wrt_predictors, &mut gradient);
        let hessian = family.compute_weight_hessian(design, design, sparsity);
        let Some(newton_direction) = hessian.solve_regularized(&gradient) else { break };
        let decrement = dot(&gradient, &newton_direction);
        if decrement.is_nan() || decrement < DECREMENT_TOLERANCE {
            break;
        }
        sparsity.multiply_into(design, weights, &mut initial_predictors);
        sparsity.multiply_into(design, &newton_direction, &mut predictor_direction);
        let mut evaluate_step = |step_length: f64| {
            predictors.copy_from_slice(&initial_predictors);
            add_scaled(&mut predictors, -step_length, &predictor_direction);
            let objective = family.evaluate(&predictors, family_parameters, gradients, None);
            let descent_rate = dot(&gradients.wrt_predictors, &predictor_direction);
            LineSearchPoint { step_length, objective, descent_rate }
        };
        let Some(mut accepted_step) = std::iter::successors(Some(1.0), |length| Some(length / 2.0))
            .take(MAX_STEP_HALVINGS)
            .map(&mut evaluate_step)
            .find(|candidate| candidate.objective <= objective)
        else {
            break;
        };
        let has_stalled = accepted_step.objective == objective;
        // If responses are nearly separated, each Newton step reduces the objective only by a
        // factor of e. The step is doubled while that helps, because the rows that are not
        // separated may have far smaller regressors.
        if accepted_step.step_length == 1.0 && accepted_step.descent_rate > 0.3 * decrement {
            while accepted_step.descent_rate > 0.0 && accepted_step.step_length < MAX_STEP_LENGTH {
                let doubled_step = evaluate_step(2.0 * accepted_step.step_length);
                if doubled_step.objective.is_nan()
                    || doubled_step.objective > accepted_step.objective
                {
                    // The next iteration reads the family's derivatives at the accepted step.
                    evaluate_step(accepted_step.step_length);
                    break;
                }
                accepted_step = doubled_step;
            }
        }
        objective = accepted_step.objective;
        add_scaled(weights, -accepted_step.step_length, &newton_direction);
        if has_stalled {
            break;
        }
    }
}
