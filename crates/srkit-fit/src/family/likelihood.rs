//! The likelihood of one subject's responses, as a function of the linear predictors.

use srkit_core::linalg::DenseMatrix;

use crate::sparsity::Sparsity;

/// One subject's scored responses.
#[derive(Clone, Debug, Default)]
pub(crate) struct ObservedResponses {
    /// One value for each row. A discrete response is its index among the available alternatives.
    pub responses: Vec<f64>,
    /// For discrete responses, the number of predictors in each row: one for each alternative
    /// after the first, whose predictor is 0.
    pub predictor_counts: Vec<u32>,
}

impl ObservedResponses {
    /// Returns the smallest response, or NaN if there is none.
    pub fn find_min_response(&self) -> f64 {
        self.responses.iter().copied().reduce(f64::min).unwrap_or(f64::NAN)
    }
}

/// Buffers for the derivatives of a negative log-likelihood. They keep their capacity between
/// evaluations.
#[derive(Clone, Debug, Default)]
pub(crate) struct Gradients {
    pub wrt_predictors: Vec<f64>,
    pub wrt_family_parameters: Vec<f64>,
}

impl Gradients {
    pub(super) fn clear(&mut self) {
        self.wrt_predictors.clear();
        self.wrt_family_parameters.clear();
    }
}

/// How the maximum-likelihood weights are found, for fixed regressors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WeightSolver {
    /// By least squares on the working responses.
    LeastSquares,
    /// By Newton's method. The solution does not depend on the dispersion.
    Newton,
    /// By Newton's method over the weights and the dispersion together.
    Joint,
}

/// The likelihood of one subject's responses. Every `parameters` argument holds the family's
/// parameters, on the constrained scale.
pub(crate) trait FamilyLikelihood: Send {
    /// Returns the negative log-likelihood, and overwrites `gradients` with its derivatives. If
    /// `row_log_likelihoods` is provided, also writes the log-likelihood of each row.
    ///
    /// It must not allocate once `gradients` has enough capacity.
    fn evaluate(
        &mut self,
        predictors: &[f64],
        parameters: &[f64],
        gradients: &mut Gradients,
        row_log_likelihoods: Option<&mut [f64]>,
    ) -> f64;

    /// Returns `design`ᵀ·H·`directions`, where H is the Hessian of the last evaluation with
    /// respect to the predictors. `sparsity` is that of `design`.
    fn compute_weight_hessian(
        &self,
        design: &DenseMatrix,
        directions: &DenseMatrix,
        sparsity: &Sparsity,
    ) -> DenseMatrix;

    /// Whether the Hessian with respect to the predictors is diagonal.
    fn has_diagonal_hessian(&self) -> bool {
        true
    }

    /// Returns the responses on the scale of the predictors. Their least-squares regression gives
    /// the initial weights.
    fn compute_working_responses(&mut self, parameters: &[f64]) -> Vec<f64>;

    /// Returns the transformed responses if they are normal about the predictors, with the last
    /// of `parameters` as their SD. The weights can then be integrated out.
    fn get_normal_responses(&mut self, _parameters: &[f64]) -> Option<&[f64]> {
        None
    }

    fn weight_solver(&self) -> WeightSolver;

    /// Sets the dispersion parameters to their maximum-likelihood values at `predictors`, or for
    /// [`WeightSolver::Joint`] to initial values. After an exact fit they are 0 or NaN.
    fn fit_dispersion(&mut self, _predictors: &[f64], _parameters: &mut [f64]) {}

    /// Returns the contrasts between rows of `design` that the last evaluation did not predict
    /// with certainty, or `None` if no prediction was certain.
    fn find_non_separated_contrasts(&self, _design: &DenseMatrix) -> Option<DenseMatrix> {
        None
    }
}

/// Returns `design`ᵀ·diag(`second_derivatives`)·`directions`.
pub(super) fn compute_weighted_cross_product(
    design: &DenseMatrix,
    second_derivatives: &[f64],
    directions: &DenseMatrix,
    sparsity: &Sparsity,
) -> DenseMatrix {
    let weighted_directions =
        DenseMatrix::from_fn(directions.row_count(), directions.column_count(), |row, column| {
            second_derivatives[row] * directions[(row, column)]
        });
    sparsity.compute_cross_product(design, &weighted_directions)
}
