//! One subject's profile likelihood: the maximum over the weights and the dispersion, as a function
//! of the rates, shift and lapse.

use srkit_core::Result;
use srkit_core::linalg::{add_scaled, dot};
use srkit_core::simd::SimdLevel;

use super::newton::optimize_weights;
use crate::basis::Basis;
use crate::family::{FamilyLikelihood, WeightSolver};
use crate::model::{Likelihood, Model, SubjectData};
use crate::sparsity::Sparsity;

/// Beyond these log odds, the objective is too flat for Newton's method to start from.
const EXTREME_LOG_ODDS: f64 = 15.0;
/// An increase of the objective that is indistinguishable from 0.
const NEGLIGIBLE_INCREASE: f64 = 1e-5;

/// One subject's likelihood with the weights and the dispersion profiled out.
pub(crate) struct ProfileLikelihood<'a> {
    likelihood: Likelihood<'a>,
    /// The fixed regressors, followed by those that hold a learned term.
    basis: Basis,
    /// The sparsity of the basis's orthonormal columns.
    sparsity: Sparsity,
    /// Every parameter at the last evaluation, on its constrained scale.
    solution: Vec<f64>,
    /// The gradient of the last evaluation, or empty if none was requested.
    gradient: Vec<f64>,
    /// The predictors of the last evaluation, from which Newton's method starts the next. It is
    /// empty if any exceeded [`EXTREME_LOG_ODDS`].
    warm_start: Vec<f64>,
}

impl<'a> AsMut<Likelihood<'a>> for ProfileLikelihood<'a> {
    fn as_mut(&mut self) -> &mut Likelihood<'a> {
        &mut self.likelihood
    }
}

impl<'a> ProfileLikelihood<'a> {
    pub fn new(model: &'a Model, subject: &'a SubjectData, simd_level: SimdLevel) -> Self {
        let design = &subject.design;
        let fixed_columns = (model.learned_weight_range().len()..design.column_count())
            .map(|index| design.column(index));
        let basis = Basis::from_columns(design.row_count(), fixed_columns);
        Self {
            likelihood: Likelihood::new(model, subject, simd_level),
            sparsity: Sparsity::from_matrix(&basis.orthonormal_columns, 0),
            basis,
            solution: Vec::new(),
            gradient: Vec::new(),
            warm_start: Vec::new(),
        }
    }

    /// Every parameter at the last evaluation, on its constrained scale.
    pub fn solution(&self) -> &[f64] {
        &self.solution
    }

    /// The gradient of the last [`Self::evaluate_with_gradient`] with respect to its point.
    pub fn gradient(&self) -> &[f64] {
        &self.gradient
    }

    /// Returns the lowest negative log-likelihood at `point`, which holds the unconstrained values
    /// of the parameters that are not profiled out. It is infinite if a learner diverges.
    ///
    /// # Errors
    ///
    /// A term cannot be evaluated.
    pub fn evaluate_objective(&mut self, point: &[f64]) -> Result<f64> {
        self.maximize_over_weights(point, false)
    }

    /// Returns [`Self::evaluate_objective`] at `point`, and stores its [gradient](Self::gradient).
    ///
    /// # Errors
    ///
    /// A term cannot be evaluated.
    pub fn evaluate_with_gradient(&mut self, point: &[f64]) -> Result<f64> {
        self.maximize_over_weights(point, true)
    }

    fn maximize_over_weights(&mut self, point: &[f64], needs_gradient: bool) -> Result<f64> {
        let Self { likelihood, basis, sparsity, solution, gradient, warm_start } = self;
        let layout = likelihood.model.layout();
        let learned_count = layout.learned_weight_range().len();
        layout.constrain_into(point, solution);
        solution.resize(layout.nonlinear_range().end, 1.0);
        likelihood.update_regressors(solution, needs_gradient)?;
        basis.truncate(likelihood.design.column_count() - learned_count);
        for index in 0..learned_count {
            basis.push(likelihood.design.column(index));
        }

        let (design, family_parameters) =
            (&basis.orthonormal_columns, &mut solution[layout.family_range()]);
        let uses_newton = likelihood.family.weight_solver() == WeightSolver::Newton;
        // Only the optimiser requests gradients, and only its successive points are close.
        let mut coordinates = if needs_gradient && !warm_start.is_empty() {
            sparsity.multiply_transposed(design, warm_start)
        } else {
            let responses = likelihood.family.compute_working_responses(family_parameters);
            sparsity.multiply_transposed(design, &responses)
        };
        if uses_newton {
            optimize_weights(likelihood, design, sparsity, family_parameters, &mut coordinates);
        }
        let predictors =
            likelihood.fit_dispersion(design, sparsity, &mut coordinates, family_parameters);
        let Likelihood { family, gradients, .. } = likelihood;
        let objective = family.evaluate(&predictors, family_parameters, gradients, None);
        if uses_newton && predictors.iter().all(|predictor| predictor.abs() < EXTREME_LOG_ODDS) {
            *warm_start = predictors;
        } else {
            warm_start.clear();
        }

        let mut weights = basis.solve_weights(&coordinates);
        weights.rotate_right(learned_count);
        gradient.clear();
        if needs_gradient {
            // The objective is stationary in the optimal weights, so they add no derivative.
            gradient.resize(layout.nonlinear_range().end, 0.0);
            likelihood.write_nonlinear_gradient(&weights, gradient);
            gradient.truncate(point.len());
        }
        solution.extend(weights);
        let has_finite_regressors = (0..learned_count)
            .map(|index| likelihood.design.column(index))
            .all(|column| dot(column, column).is_finite());
        let objective = if has_finite_regressors { objective } else { f64::INFINITY };
        Ok(layout.unconstrain_objective(point, objective, gradient))
    }

    /// Returns the parameter indices of the weights that the last evaluation does not identify.
    pub fn find_unidentified_weights(&self) -> Vec<usize> {
        self.find_unflagged_weights(self.basis.find_identifiable_columns())
    }

    /// Returns the parameter indices of the weights that the last evaluation set to 0, because
    /// their regressors are linear combinations of others.
    pub fn find_aliased_weights(&self) -> Vec<usize> {
        let column_count = self.likelihood.design.column_count();
        self.find_unflagged_weights(
            (0..column_count).map(|index| self.basis.is_independent(index)).collect(),
        )
    }

    /// Returns the parameter index of each false entry of `flags`, which is in the basis's order.
    fn find_unflagged_weights(&self, mut flags: Vec<bool>) -> Vec<usize> {
        let layout = self.likelihood.model.layout();
        flags.rotate_right(layout.learned_weight_range().len());
        layout.weight_range().zip(flags).filter(|(_, flag)| !flag).map(|(index, _)| index).collect()
    }

    /// Whether, at the last evaluation, a weight can grow without limit at no loss of likelihood.
    pub fn is_separated(&mut self) -> bool {
        let Likelihood { family, design, gradients, model, .. } = &mut self.likelihood;
        let Some(contrasts) = family.find_non_separated_contrasts(design) else { return false };
        if Basis::from_matrix(&contrasts).rank() < self.basis.rank() {
            return true;
        }
        // A rate can be fitted so that the rows that contradict a term become ties, to within
        // rounding error. Doubling the term's weight then does not increase the objective.
        let layout = model.layout();
        let family_parameters = &self.solution[layout.family_range()];
        let weights = &self.solution[layout.weight_range()];
        let predictors = design.mul_vector(weights);
        let objective = family.evaluate(&predictors, family_parameters, gradients, None);
        (0..layout.learned_weight_range().len()).any(|index| {
            let (column, weight) = (design.column(index), weights[index]);
            if !column.iter().any(|value| (weight * value).abs() > EXTREME_LOG_ODDS) {
                return false;
            }
            let mut doubled_predictors = predictors.clone();
            add_scaled(&mut doubled_predictors, weight, column);
            family.evaluate(&doubled_predictors, family_parameters, gradients, None)
                < objective + NEGLIGIBLE_INCREASE
        })
    }
}
