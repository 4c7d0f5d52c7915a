//! Maximising one subject's posterior density.

use srkit_core::linalg::{DenseMatrix, dot};
use srkit_core::{Result, TaskContext};

use super::priors::SubjectPriors;
use crate::basis::Basis;
use crate::estimate::lbfgsb::{EvaluatedPoint, minimize_lbfgsb};
use crate::estimate::results::{Status, SubjectFit};
use crate::family::FamilyLikelihood;
use crate::model::Likelihood;
use crate::sparsity::Sparsity;

const COARSE_GRADIENT_TOLERANCE: f64 = 1e-2;
const FINE_GRADIENT_TOLERANCE: f64 = 1e-6;
const MAX_NEWTON_STEPS: usize = 20;
const MAX_BACKTRACKING_STEPS: usize = 10;
/// Newton's method stops after a step whose squared decrement is below this.
const DECREMENT_TOLERANCE: f64 = 1e-10;
/// The relative increase of the objective that counts as a rounding error.
const ROUNDING_TOLERANCE: f64 = 1e-14;
/// An optimum whose projected gradient has a larger entry has not converged.
const MAX_CONVERGED_GRADIENT: f64 = 0.05;
/// Beyond this magnitude, an unconstrained rate is within 3e-5 of a bound.
const MAX_INTERIOR_PROBIT: f64 = 4.0;
/// Under separation, a Newton step changes some log odds by about 1. At an optimum it changes none.
const MIN_SEPARATED_STEP: f64 = 0.2;
/// The step in a coordinate by which the gradient is differenced.
const DIFFERENCE_STEP: f64 = 1e-6;

/// One subject's negative log posterior, as a function of the priors' coordinates.
pub(super) struct SubjectPosterior<'a> {
    priors: &'a SubjectPriors<'a>,
    likelihood: Likelihood<'a>,
    context: &'a TaskContext,
}

impl<'a> SubjectPosterior<'a> {
    pub fn new(priors: &'a SubjectPriors, subject_index: usize, context: &'a TaskContext) -> Self {
        let model = priors.model();
        Self {
            priors,
            context,
            likelihood: Likelihood::new(
                model,
                &model.subjects[subject_index],
                context.simd_level(),
            ),
        }
    }

    /// Returns the objective at `coordinates`, or infinity, and overwrites `gradient`.
    fn evaluate(&mut self, coordinates: &[f64], gradient: &mut [f64]) -> Result<f64> {
        self.context.check_cancelled()?;
        let (layout, point) =
            (self.likelihood.model.layout(), self.priors.to_unconstrained(coordinates));
        let constrained_values = layout.constrain(&point);
        let nll = self.likelihood.evaluate(&constrained_values, Some(gradient))?;
        let (log_prior, prior_gradient) = self.priors.compute_log_density(&constrained_values);
        for (index, derivative) in gradient.iter_mut().enumerate() {
            *derivative = (*derivative - prior_gradient[index]) * self.priors.scales[index].unit;
        }
        Ok(layout.unconstrain_objective(&point, nll - log_prior, gradient))
    }

    fn minimize_locally(
        &mut self,
        start: Vec<f64>,
        gradient_tolerance: f64,
    ) -> Result<EvaluatedPoint> {
        minimize_lbfgsb(start, &self.priors.bounds, gradient_tolerance, |point, gradient| {
            self.evaluate(point, gradient)
        })
    }

    /// Returns the best optimum from the `starts`, each of which has the bounded parameters.
    pub fn minimize_from_starts(&mut self, starts: &[Vec<f64>]) -> Result<EvaluatedPoint> {
        let mut optima = Vec::new();
        for start in starts {
            optima.push(
                self.minimize_locally(self.priors.build_start(start), COARSE_GRADIENT_TOLERANCE)?,
            );
            self.context.add_progress(1)?;
        }
        let best_optimum =
            optima.into_iter().min_by(|left, right| left.objective.total_cmp(&right.objective));
        let start = best_optimum.expect("there is a start").point;
        let mut optimum = self.minimize_locally(start, FINE_GRADIENT_TOLERANCE)?;
        for _ in 0..MAX_NEWTON_STEPS {
            if !(optimum.objective.is_finite() && self.take_newton_step(&mut optimum)?) {
                break;
            }
        }
        Ok(optimum)
    }

    /// Moves `optimum` by a projected Newton step, which is exact along the flat directions on which
    /// L-BFGS-B stops early. Returns whether another step could improve it.
    fn take_newton_step(&mut self, optimum: &mut EvaluatedPoint) -> Result<bool> {
        let bounds = &self.priors.bounds;
        let is_free = |&index: &usize| {
            let blocking_bound = bounds[index][usize::from(optimum.gradient[index] < 0.0)];
            optimum.point[index] != blocking_bound
        };
        let free_indices: Vec<usize> = (0..bounds.len()).filter(is_free).collect();
        let gradient: Vec<f64> =
            free_indices.iter().map(|&index| optimum.gradient[index]).collect();
        if gradient.is_empty() {
            return Ok(false);
        }
        let hessian = self.compute_hessian(optimum)?.principal_submatrix(&free_indices);
        let Some(step) = hessian.solve_regularized(&gradient) else { return Ok(false) };
        // The step is shortened to the first bound that it crosses.
        let mut step_length = 1.0f64;
        for (&index, change) in free_indices.iter().zip(&step) {
            let distance = optimum.point[index] - bounds[index][usize::from(*change < 0.0)];
            if distance != 0.0 {
                step_length = step_length.min((1.0 + 1e-9) * (distance / change).abs());
            }
        }
        let mut candidate = optimum.clone();
        for _ in 0..MAX_BACKTRACKING_STEPS {
            for (&index, change) in free_indices.iter().zip(&step) {
                let [lower, upper] = bounds[index];
                candidate.point[index] =
                    (optimum.point[index] - step_length * change).max(lower).min(upper);
            }
            candidate.objective = self.evaluate(&candidate.point, &mut candidate.gradient)?;
            let rounding_error = ROUNDING_TOLERANCE * optimum.objective.abs();
            if candidate.objective <= optimum.objective + rounding_error {
                *optimum = candidate;
                return Ok(dot(&gradient, &step) > DECREMENT_TOLERANCE);
            }
            step_length /= 3.0;
        }
        Ok(false)
    }

    /// Returns the Hessian at `optimum`, by differencing the gradient toward the farther bound.
    fn compute_hessian(&mut self, optimum: &EvaluatedPoint) -> Result<DenseMatrix> {
        let size = optimum.point.len();
        let mut differences = DenseMatrix::zeros(size, size);
        for (index, &[lower, upper]) in self.priors.bounds.iter().enumerate() {
            let mut point = optimum.point.clone();
            let step = if upper - point[index] < point[index] - lower {
                -DIFFERENCE_STEP
            } else {
                DIFFERENCE_STEP
            };
            point[index] += step;
            let column = differences.column_mut(index);
            self.evaluate(&point, column)?;
            for (entry, derivative) in column.iter_mut().zip(&optimum.gradient) {
                *entry = (*entry - derivative) / step;
            }
        }
        Ok(DenseMatrix::from_fn(size, size, |row, column| {
            differences[(row, column)].midpoint(differences[(column, row)])
        }))
    }

    /// Returns the subject's result at `optimum`. If it is separated, it still has the weights at
    /// which the optimiser stopped.
    pub fn build_fit(&mut self, optimum: &EvaluatedPoint) -> Result<SubjectFit> {
        let (layout, priors) = (self.likelihood.model.layout(), self.priors);
        let is_on_bound = |index: usize| priors.bounds[index].contains(&optimum.point[index]);
        let is_exact_fit = layout
            .dispersion_range()
            .any(|index| is_on_bound(index) && priors.densities[index].is_none());
        if !optimum.objective.is_finite() || is_exact_fit {
            return Ok(SubjectFit::without_estimates(Status::Failed));
        }
        let constrained_values = layout.constrain(&priors.to_unconstrained(&optimum.point));
        let nll = self.likelihood.evaluate(&constrained_values, None)?;

        let flat_indices: Vec<usize> =
            layout.weight_range().filter(|&index| priors.densities[index].is_none()).collect();
        let flat_columns = select_weight_columns(
            &self.likelihood.design,
            &flat_indices,
            layout.weight_range().start,
        );
        let basis = Basis::from_matrix(&flat_columns);
        let is_converged = |index: usize| {
            is_on_bound(index) || optimum.gradient[index].abs() < MAX_CONVERGED_GRADIENT
        };
        let is_near_bound = |index: usize| {
            is_on_bound(index)
                || (layout.searched_range().contains(&index)
                    && optimum.point[index].abs() > MAX_INTERIOR_PROBIT)
        };
        let status = if self.is_separated(&basis, &flat_indices) {
            Status::Separated
        } else if !(0..optimum.point.len()).all(is_converged) {
            Status::NotConverged
        } else if (0..optimum.point.len()).any(is_near_bound) {
            Status::Bound
        } else {
            Status::Ok
        };
        let flags = flat_indices.iter().zip(basis.find_identifiable_columns());
        Ok(SubjectFit {
            nll: Some(nll),
            objective: Some(optimum.objective),
            natural: priors.transform.to_raw(&constrained_values),
            unidentified: flags
                .filter(|(_, is_identified)| !is_identified)
                .map(|(&index, _)| index)
                .collect(),
            ..SubjectFit::without_estimates(status)
        })
    }

    /// Whether, at the last evaluation, the weights at `flat_indices` can grow without limit.
    /// `basis` is that of their columns.
    fn is_separated(&self, basis: &Basis, flat_indices: &[usize]) -> bool {
        let Likelihood { model, family, design, gradients, .. } = &self.likelihood;
        if !model.family().is_discrete() || basis.rank() == 0 {
            return false;
        }
        let has_certain_direction =
            family.find_non_separated_contrasts(design).is_some_and(|contrasts| {
                let first_weight = model.layout().weight_range().start;
                Basis::from_matrix(&select_weight_columns(&contrasts, flat_indices, first_weight))
                    .rank()
                    < basis.rank()
            });
        let columns = &basis.orthonormal_columns;
        let hessian = family.compute_weight_hessian(columns, columns, &Sparsity::default());
        let step =
            hessian.solve_regularized(&columns.transpose_mul_vector(&gradients.wrt_predictors));
        has_certain_direction
            || step.is_some_and(|step| {
                columns.mul_vector(&step).iter().any(|change| change.abs() > MIN_SEPARATED_STEP)
            })
    }

    /// Returns the variance of each reported, unconstrained parameter, from the curvature of the
    /// objective at `optimum`. Returns `None` unless that is positive definite.
    pub fn compute_variances(&mut self, optimum: &EvaluatedPoint) -> Result<Option<Vec<f64>>> {
        let hessian = self.compute_hessian(optimum)?;
        let units: Vec<f64> = self.priors.scales.iter().map(|scale| scale.unit).collect();
        let covariance =
            hessian.cholesky().map(|cholesky| cholesky.inverse().scale_symmetrically(&units));
        Ok(covariance.map(|covariance| self.priors.transform.transform_variances(&covariance)))
    }
}

/// Returns the columns of `matrix`, which has one for each weight, of the parameters at `indices`.
fn select_weight_columns(
    matrix: &DenseMatrix,
    indices: &[usize],
    first_weight: usize,
) -> DenseMatrix {
    DenseMatrix::from_fn(matrix.row_count(), indices.len(), |row, column| {
        matrix[(row, indices[column] - first_weight)]
    })
}
