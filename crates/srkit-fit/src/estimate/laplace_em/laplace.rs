//! The Laplace approximation to one subject's posterior under the group distribution.
//!
//! Each parameter is standardised by its prior mean and SD, so nothing here depends on its units.

use srkit_core::Result;
use srkit_core::linalg::{DenseMatrix, add_scaled, dot};

use super::information::Information;
use super::precision::Precision;
use super::prior::{GroupPrior, SubjectPrior};
use crate::arrowhead::Arrowhead;
use crate::model::Likelihood;
use crate::term::Term;

const MAX_ITERATIONS: usize = 200;
/// The search stops when the squared Newton decrement is below this.
const DECREMENT_TOLERANCE: f64 = 1e-5;
/// A search that stops with a larger squared Newton decrement has not converged.
const MAX_CONVERGED_DECREMENT: f64 = 0.01;
const MAX_BACKTRACKING_STEPS: usize = 15;
/// The floor on the eigenvalues of the posterior precision, relative to the prior's. A flatter
/// posterior is far from normal, so its width is capped.
const MIN_PRECISION: f64 = 0.1;
/// The finite-difference step of the third derivatives, in posterior standard deviations.
const DIFFERENCE_STEP: f64 = 0.1;
/// A skew that changes by this fraction when the step is doubled comes from a kink.
const MAX_SMOOTH_CHANGE: f64 = 0.2;

/// The negative log-likelihood to second order about one point. A change of prior leaves it valid.
#[derive(Clone, Debug)]
pub(super) struct QuadraticApproximation {
    /// The unconstrained parameters.
    pub point: Vec<f64>,
    pub nll: f64,
    gradient: Vec<f64>,
    hessian: Arrowhead,
}

/// The normal approximation to a subject's posterior, in prior standard deviations.
#[derive(Debug)]
pub(super) struct Posterior {
    /// The z-scores of the mode.
    pub mode: Vec<f64>,
    /// The identity minus the covariance: the part of the prior variance that the rows explain.
    pub information: Information,
    pub log_marginal_likelihood: f64,
    pub has_converged: bool,
}

/// The buffers of a line search.
struct TrialPoint {
    point: Vec<f64>,
    gradient: Vec<f64>,
}

impl QuadraticApproximation {
    /// Returns `None` if the likelihood is not finite at `point`.
    pub fn new(likelihood: &mut Likelihood, point: Vec<f64>) -> Result<Option<Self>> {
        let mut gradient = vec![0.0; point.len()];
        let nll = likelihood.evaluate_unconstrained(&point, &mut gradient)?;
        if !nll.is_finite() {
            return Ok(None);
        }
        Ok(Some(Self { hessian: likelihood.compute_hessian(&point)?, point, nll, gradient }))
    }

    /// Moves to the posterior mode by Newton's method, reusing a Hessian while its steps make good
    /// progress. Returns `None` if a Hessian is not finite.
    pub fn find_mode(
        &mut self,
        likelihood: &mut Likelihood,
        prior: &SubjectPrior,
    ) -> Result<Option<Posterior>> {
        let Some(mut precision) = self.factorise_precision(prior) else { return Ok(None) };
        let parameter_count = self.point.len();
        let mut posterior_gradient = vec![0.0; parameter_count];
        let mut candidate =
            TrialPoint { point: vec![0.0; parameter_count], gradient: vec![0.0; parameter_count] };
        let (mut is_hessian_current, mut has_stalled) = (true, false);
        let mut previous_decrement = f64::INFINITY;
        for remaining_iterations in (0..MAX_ITERATIONS).rev() {
            for (index, z_score) in prior.standardize_point(&self.point).enumerate() {
                posterior_gradient[index] =
                    self.gradient[index] * prior.standard_deviations[index] + z_score;
            }
            let mut newton_direction = precision.solve(&posterior_gradient);
            let decrement = dot(&posterior_gradient, &newton_direction);
            let is_finished =
                decrement < DECREMENT_TOLERANCE || has_stalled || remaining_iterations < 2;
            if !is_hessian_current && (is_finished || decrement > previous_decrement / 3.0) {
                self.hessian = likelihood.compute_hessian(&self.point)?;
                let Some(updated_precision) = self.factorise_precision(prior) else {
                    return Ok(None);
                };
                precision = updated_precision;
                (is_hessian_current, has_stalled) = (true, false);
                previous_decrement = f64::INFINITY;
                continue;
            }
            if is_finished {
                let has_converged = decrement < MAX_CONVERGED_DECREMENT;
                let mut mode: Vec<f64> = prior.standardize_point(&self.point).collect();
                add_scaled(&mut mode, -f64::from(has_converged), &newton_direction);
                return Ok(Some(Posterior {
                    mode,
                    information: precision.compute_information(),
                    log_marginal_likelihood: -self.nll
                        - prior.compute_penalty(&self.point)
                        - precision.compute_log_determinant() / 2.0,
                    has_converged,
                }));
            }
            for (entry, deviation) in newton_direction.iter_mut().zip(prior.standard_deviations) {
                *entry = -*entry * deviation;
            }
            has_stalled =
                !self.search_line(likelihood, prior, &newton_direction, &mut candidate)?;
            is_hessian_current &= has_stalled;
            previous_decrement = decrement;
        }
        Ok(None)
    }

    fn factorise_precision(&self, prior: &SubjectPrior) -> Option<Precision> {
        let precision = self.hessian.scale_and_add_identity(prior.standard_deviations);
        Precision::factorise(precision, MIN_PRECISION)
    }

    /// Backtracks along `step` until the negative log posterior decreases, and moves there. Returns
    /// whether it did. No nonlinear parameter moves by more than 1.
    fn search_line(
        &mut self,
        likelihood: &mut Likelihood,
        prior: &SubjectPrior,
        step: &[f64],
        candidate: &mut TrialPoint,
    ) -> Result<bool> {
        let initial_objective = self.nll + prior.compute_penalty(&self.point);
        let nonlinear_step = &step[likelihood.model.layout().nonlinear_range()];
        let max_change = nonlinear_step.iter().fold(1.0, |max, change| change.abs().max(max));
        let mut step_length = max_change.recip();
        for _ in 0..MAX_BACKTRACKING_STEPS {
            candidate.point.copy_from_slice(&self.point);
            add_scaled(&mut candidate.point, step_length, step);
            let nll =
                likelihood.evaluate_unconstrained(&candidate.point, &mut candidate.gradient)?;
            if nll + prior.compute_penalty(&candidate.point) < initial_objective {
                std::mem::swap(&mut self.point, &mut candidate.point);
                std::mem::swap(&mut self.gradient, &mut candidate.gradient);
                self.nll = nll;
                return Ok(true);
            }
            step_length /= 3.0;
        }
        Ok(false)
    }

    /// Returns the posterior mean minus the mode, by the next term of the Laplace expansion
    /// (Tierney and Kadane 1986): −½ Σ ∇tr(ΣH), where Σ is the posterior covariance and H the
    /// Hessian.
    pub fn compute_skew(
        &self,
        likelihood: &mut Likelihood,
        prior: &GroupPrior,
        posterior: &Posterior,
    ) -> Result<Vec<f64>> {
        let has_value_term = likelihood.model.terms.iter().any(Term::learns_from_outcomes);
        let mut estimate_skew = |step| self.difference_skew(likelihood, prior, posterior, step);
        let (mut skew, mut norm) = estimate_skew(DIFFERENCE_STEP)?;
        // A value term's maximum over actions makes the gradient jump, and a short step magnifies a
        // jump near the mode. The gradient is then averaged over the posterior's cubature points
        // instead, which with n parameters are √n standard deviations from the mode.
        if has_value_term {
            let (mut change, _) = estimate_skew(2.0 * DIFFERENCE_STEP)?;
            add_scaled(&mut change, -1.0, &skew);
            if dot(&change, &change) > MAX_SMOOTH_CHANGE.powi(2) * dot(&skew, &skew) {
                (skew, norm) = estimate_skew((skew.len() as f64).sqrt())?;
            }
        }
        if !norm.is_finite() {
            return Ok(vec![0.0; skew.len()]);
        }
        // The expansion is inaccurate beyond one posterior standard deviation.
        Ok(skew.iter().map(|entry| entry / norm.max(1.0)).collect())
    }

    /// Returns the skew from differences of the gradient over `step_length`, and its norm. The
    /// step and the norm are in posterior standard deviations.
    fn difference_skew(
        &self,
        likelihood: &mut Likelihood,
        prior: &GroupPrior,
        posterior: &Posterior,
        step_length: f64,
    ) -> Result<(Vec<f64>, f64)> {
        let (parameter_count, deviations) = (self.point.len(), &prior.standard_deviations);
        let mut covariance =
            DenseMatrix::zeros(parameter_count, parameter_count).add_to_diagonal(1.0);
        covariance.add_scaled(-1.0, &posterior.information.to_dense());
        let mut schur_complement = covariance.clone();
        // Accumulates −½ ∇tr(ΣH).
        let mut trace_gradient = vec![0.0; parameter_count];
        let mut axis = vec![0.0; parameter_count];
        let mut candidate =
            TrialPoint { point: vec![0.0; parameter_count], gradient: vec![0.0; parameter_count] };
        // The axes are the columns of the Cholesky factor. Only the leading ones change a rate, so
        // the others reuse the cached learned terms.
        for pivot in 0..parameter_count {
            let pivot_sd = schur_complement[(pivot, pivot)].sqrt();
            for (row, entry) in axis.iter_mut().enumerate() {
                *entry = if row < pivot { 0.0 } else { schur_complement[(row, pivot)] / pivot_sd };
            }
            for column in pivot..parameter_count {
                add_scaled(schur_complement.column_mut(column), -axis[column], &axis);
            }
            if pivot_sd.is_nan() || pivot_sd == 0.0 {
                continue;
            }
            for step in [-step_length, step_length] {
                for (index, coordinate) in candidate.point.iter_mut().enumerate() {
                    *coordinate = self.point[index] + step * axis[index] * deviations[index];
                }
                likelihood.evaluate_unconstrained(&candidate.point, &mut candidate.gradient)?;
                for (index, entry) in trace_gradient.iter_mut().enumerate() {
                    let difference = candidate.gradient[index] - self.gradient[index];
                    *entry -= difference * deviations[index] / step_length.powi(2) / 2.0;
                }
            }
        }
        let skew = covariance.mul_vector(&trace_gradient);
        let norm = dot(&skew, &trace_gradient).sqrt();
        Ok((skew, norm))
    }
}
