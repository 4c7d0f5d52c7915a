//! The penalised LSTD equations, and the cross-validated choice of λ and the penalty.

use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::{Col, Mat, MatRef};

use super::folds::Folds;
use super::statistics::{CrossProducts, RidgeStatistics, get_continuation};
use crate::analysis::split_row_bands;
use crate::features::{Samples, Step};
use crate::{Result, TaskContext};

/// The candidate penalties, relative to the mean diagonal element of the Gram matrix.
const PENALTIES: [f64; 10] = [1e-10, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2];
/// With a smaller penalty, a smooth basis extrapolates to large values next to the path.
const MIN_PENALTY_FOR_SMOOTH_BASIS: f64 = 1e-4;
/// With more features, the search skips to the smallest penalty once a smaller penalty has
/// increased the error.
const MAX_FEATURES_FOR_FULL_SEARCH: usize = 256;
/// The maximum number of times that the held-out targets are bootstrapped from the best candidate
/// so far.
const MAX_SELECTION_ROUNDS: usize = 4;
/// Relative differences of the held-out error below this are rounding errors.
const TIE_TOLERANCE: f64 = 1e-12;
/// The number of right-hand sides in one job.
const COLUMNS_PER_JOB: usize = 104;

/// A value of λ and a penalty.
#[derive(Clone, Copy, PartialEq)]
pub struct Candidate {
    /// The index into [`RidgeStatistics::statistics_by_lambda`].
    pub lambda_index: usize,
    pub penalty: f64,
}

/// The candidates that cross-validation compares.
#[derive(Clone, Copy)]
pub struct Search {
    /// The number of leading elements of [`RidgeStatistics::statistics_by_lambda`] that are candidates.
    pub lambda_count: usize,
    pub max_penalty: f64,
    /// The progress that each fit reports.
    pub work_per_fit: usize,
}

/// The held-out returns y, completed by a bootstrap estimate.
struct CompletedReturns {
    bootstrap: Mat<f64>,
    /// Σ φ·yᵀ in each held-out fold.
    cross_products: Vec<Mat<f64>>,
}

struct CandidateFit {
    candidate: Candidate,
    /// For each held-out fold: the coefficients W from the other folds, and Σ |Wᵀφ|² in the fold.
    fits_by_fold: Vec<(Mat<f64>, f64)>,
}

impl CandidateFit {
    /// Returns Σ |y − Wᵀφ|² − Σ |y|² over the held-out folds.
    fn compute_error_offset(&self, returns: &CompletedReturns) -> f64 {
        let folds = self.fits_by_fold.iter().zip(&returns.cross_products);
        folds
            .map(|((coefficients, sum_of_squares), products)| {
                sum_of_squares - 2.0 * compute_inner_product(coefficients, products)
            })
            .sum()
    }
}

/// The result of cross-validation.
pub struct Selection {
    pub candidate: Candidate,
    /// The held-out sum of squared errors, minus the sum of squared targets.
    pub error_offset: f64,
    /// The coefficients that completed the held-out returns at the end of each sequence, with one
    /// row per feature.
    pub bootstrap: Mat<f64>,
}

/// Solves in coordinates where each feature is multiplied by its scale, and features that are
/// always 0 are omitted.
pub struct Solver<'a> {
    statistics: &'a RidgeStatistics,
    steps: &'a [Step],
    scales: &'a [f64],
    active_features: Vec<usize>,
    /// The mean diagonal element of the Gram matrix.
    mean_square: f64,
    min_penalty: f64,
    /// The penalty of the first bootstrap estimate.
    initial_penalty: f64,
    /// The unit vector of coefficients whose prediction is closest to constant. Like an intercept
    /// it is not penalised, so the penalty shrinks predictions toward their mean and not toward
    /// zero.
    intercept: Col<f64>,
}

impl<'a> Solver<'a> {
    /// Creates a solver. `feature_sums` is Σ φ over `steps`.
    pub fn new(
        samples: Samples,
        steps: &'a [Step],
        statistics: &'a RidgeStatistics,
        scales: &'a [f64],
        feature_sums: &[f64],
    ) -> Self {
        let feature_count = scales.len();
        let get_square = |index: usize| {
            statistics
                .gram
                .matrices_by_fold
                .iter()
                .map(|gram| gram[index * (feature_count + 1)])
                .sum::<f64>()
        };
        let active_features: Vec<usize> =
            (0..feature_count).filter(|&index| get_square(index) > 0.0).collect();
        let trace: f64 =
            active_features.iter().map(|&index| get_square(index) * scales[index].powi(2)).sum();
        let is_smooth_basis = samples.basis.is_some_and(|basis| !basis.is_binary());
        let mean_square = trace / active_features.len().max(1) as f64;
        let min_penalty = if is_smooth_basis { MIN_PENALTY_FOR_SMOOTH_BASIS } else { PENALTIES[0] };
        // Continuous features can extrapolate without bound at the end of a sequence. The penalty
        // of one sample prevents that, and is negligible in long data.
        let initial_penalty = if samples.is_binary() {
            min_penalty
        } else {
            mean_square.recip().clamp(min_penalty, 1.0)
        };
        let mut solver = Self {
            statistics,
            steps,
            scales,
            mean_square,
            min_penalty,
            initial_penalty,
            intercept: Col::zeros(active_features.len()),
            active_features,
        };
        let mut gram = solver.sum_square_folds(&statistics.gram, |_| true);
        for index in 0..gram.nrows() {
            gram[(index, index)] += min_penalty * mean_square;
        }
        let sums = Col::from_iter(
            solver.active_features.iter().map(|&index| scales[index] * feature_sums[index]),
        );
        let intercept = gram.partial_piv_lu().solve(sums);
        if intercept.norm_l2().is_normal() {
            solver.intercept = &intercept / intercept.norm_l2();
        }
        solver
    }

    /// Sums the active rows of `products` over the folds that `includes_fold` accepts. Each of
    /// `columns` is an index and a scale.
    fn sum_folds(
        &self,
        products: &CrossProducts,
        columns: &[(usize, f64)],
        includes_fold: impl Fn(usize) -> bool,
    ) -> Mat<f64> {
        let mut sum = Mat::zeros(self.active_features.len(), columns.len());
        for (_, values) in
            products.matrices_by_fold.iter().enumerate().filter(|(fold, _)| includes_fold(*fold))
        {
            for (row, &feature) in self.active_features.iter().enumerate() {
                let values = &values[feature * products.width..];
                for (element, &(column, scale)) in sum.row_mut(row).iter_mut().zip(columns) {
                    *element += self.scales[feature] * values[column] * scale;
                }
            }
        }
        sum
    }

    fn sum_square_folds(
        &self,
        products: &CrossProducts,
        includes_fold: impl Fn(usize) -> bool,
    ) -> Mat<f64> {
        let columns: Vec<_> =
            self.active_features.iter().map(|&index| (index, self.scales[index])).collect();
        self.sum_folds(products, &columns, includes_fold)
    }

    fn sum_target_folds(
        &self,
        products: &CrossProducts,
        includes_fold: impl Fn(usize) -> bool,
    ) -> Mat<f64> {
        let columns: Vec<_> = (0..products.width).map(|index| (index, 1.0)).collect();
        self.sum_folds(products, &columns, includes_fold)
    }

    /// Returns the unit of the penalty at `lambda`. For a constant feature, the LSTD matrix is
    /// smaller than the Gram matrix by about (1 − γ)/(1 − γλ), and the unit includes that factor.
    fn compute_penalty_unit(&self, lambda: f64) -> f64 {
        let (mut sum, mut total) = (0.0, 0.0);
        for (index, step) in self.steps.iter().enumerate().rev() {
            let discount = if step.is_terminal { 0.0 } else { step.discount };
            sum = 1.0 - discount + lambda * get_continuation(self.steps, index) * sum;
            total += sum;
        }
        self.mean_square * total / self.steps.len() as f64
    }

    /// Factorises the penalised LSTD matrix, given the unpenalised one with its sign reversed.
    fn factorize(
        &self,
        differences: MatRef<f64>,
        penalty: f64,
        penalty_unit: f64,
    ) -> PartialPivLu<f64> {
        // The intercept keeps the smallest penalty, so that the matrix is invertible on any
        // training folds.
        let exemption = (penalty - PENALTIES[0]) * penalty_unit;
        let get_element = |row: usize, column: usize| {
            let diagonal = if row == column { penalty * penalty_unit } else { 0.0 };
            diagonal
                - exemption * self.intercept[row] * self.intercept[column]
                - differences[(row, column)]
        };
        Mat::from_fn(differences.nrows(), differences.ncols(), get_element).partial_piv_lu()
    }

    /// Solves for the `targets` on all folds, in scaled coordinates.
    fn solve_scaled(
        &self,
        candidate: Candidate,
        targets: &CrossProducts,
        context: &TaskContext,
    ) -> Mat<f64> {
        let statistics = &self.statistics.statistics_by_lambda[candidate.lambda_index];
        let (penalty, penalty_unit) =
            (candidate.penalty, self.compute_penalty_unit(statistics.lambda));
        let factors = self.factorize(
            self.sum_square_folds(&statistics.differences, |_| true).as_ref(),
            penalty,
            penalty_unit,
        );
        let mut solution = self.sum_target_folds(targets, |_| true);
        context.map(
            split_row_bands(solution.as_mut().transpose_mut(), COLUMNS_PER_JOB),
            |(_, band)| {
                factors.solve_in_place(band.transpose_mut());
            },
        );
        solution
    }

    fn unscale_coefficients(&self, scaled_coefficients: MatRef<f64>) -> Mat<f64> {
        let mut coefficients = Mat::zeros(self.scales.len(), scaled_coefficients.ncols());
        for (row, &feature) in self.active_features.iter().enumerate() {
            coefficients
                .row_mut(feature)
                .copy_from(scaled_coefficients.row(row) * self.scales[feature]);
        }
        coefficients
    }

    /// Returns the coefficients for the `targets` on all folds, with one row per feature.
    pub fn solve(
        &self,
        candidate: Candidate,
        targets: &CrossProducts,
        context: &TaskContext,
    ) -> Mat<f64> {
        self.unscale_coefficients(self.solve_scaled(candidate, targets, context).as_ref())
    }

    /// Returns the maximum number of fits in [`Self::select_candidate`].
    pub fn count_fits(lambda_count: usize, folds: &Folds) -> usize {
        lambda_count * folds.held_out_count * PENALTIES.len()
    }

    /// Selects the candidate with the least squared error of the held-out returns. The last λ of
    /// the statistics must be 1.
    ///
    /// A return that the end of a sequence truncates is completed by one bootstrap estimate, shared
    /// by all candidates. Completing it with each candidate's own estimate would favour smooth
    /// candidates, however long the data.
    pub fn select_candidate(
        &self,
        search: Search,
        folds: &Folds,
        context: &TaskContext,
    ) -> Result<Selection> {
        let RidgeStatistics { gram, statistics_by_lambda: by_lambda } = self.statistics;
        let grams = context.map(0..folds.held_out_count, |fold| {
            self.sum_square_folds(gram, |other| other == fold)
        });
        let mut candidate =
            Candidate { lambda_index: by_lambda.len() - 1, penalty: self.initial_penalty };
        let mut returns = self.complete_returns(candidate, &grams, context);
        let fits = context.try_map(0..search.lambda_count, |lambda_index| {
            self.fit_penalties(lambda_index, search, &grams, &returns, context)
        })?;
        // Of tied candidates, the one with the smallest penalty and then the smallest λ is
        // selected.
        let mut fits: Vec<CandidateFit> = fits.into_iter().flatten().collect();
        fits.sort_by(|left, right| left.candidate.penalty.total_cmp(&right.candidate.penalty));

        let mut round = 1;
        loop {
            let (mut best_candidate, mut best_error) = (fits[0].candidate, f64::INFINITY);
            for fit in &fits {
                let error = fit.compute_error_offset(&returns);
                if error + TIE_TOLERANCE * error.abs() < best_error {
                    (best_candidate, best_error) = (fit.candidate, error);
                }
            }
            if best_candidate == candidate || round == MAX_SELECTION_ROUNDS {
                let bootstrap = self.unscale_coefficients(returns.bootstrap.as_ref());
                return Ok(Selection {
                    candidate: best_candidate,
                    error_offset: best_error,
                    bootstrap,
                });
            }
            context.check_cancelled()?;
            (candidate, returns, round) =
                (best_candidate, self.complete_returns(best_candidate, &grams, context), round + 1);
        }
    }

    /// Completes the returns in each held-out fold with the fit of a `candidate` to all folds.
    fn complete_returns(
        &self,
        candidate: Candidate,
        grams: &[Mat<f64>],
        context: &TaskContext,
    ) -> CompletedReturns {
        let statistics_by_lambda = &self.statistics.statistics_by_lambda;
        let monte_carlo = &statistics_by_lambda[statistics_by_lambda.len() - 1];
        let bootstrap = self.solve_scaled(
            candidate,
            &statistics_by_lambda[candidate.lambda_index].targets,
            context,
        );
        let cross_products = context.map(grams.iter().enumerate(), |(fold, gram)| {
            // At λ = 1, φ plus the discounted feature differences is the discounted φ at the end of
            // the sequence.
            let tails =
                gram + self.sum_square_folds(&monte_carlo.differences, |other| other == fold);
            self.sum_target_folds(&monte_carlo.targets, |other| other == fold) + tails * &bootstrap
        });
        CompletedReturns { bootstrap, cross_products }
    }

    /// Fits one λ with each penalty, from the largest to the smallest, without each held-out fold
    /// in turn.
    fn fit_penalties(
        &self,
        lambda_index: usize,
        search: Search,
        grams: &[Mat<f64>],
        returns: &CompletedReturns,
        context: &TaskContext,
    ) -> Result<Vec<CandidateFit>> {
        let statistics = &self.statistics.statistics_by_lambda[lambda_index];
        let penalty_unit = self.compute_penalty_unit(statistics.lambda);
        let training_sets = context.map(0..grams.len(), |fold| {
            let differences = self.sum_square_folds(&statistics.differences, |other| other != fold);
            (differences, self.sum_target_folds(&statistics.targets, |other| other != fold))
        });
        let (mut fits, mut previous_error, mut is_past_minimum) =
            (Vec::new(), f64::INFINITY, false);
        for penalty in PENALTIES
            .into_iter()
            .rev()
            .filter(|penalty| (self.min_penalty..=search.max_penalty).contains(penalty))
        {
            if is_past_minimum && penalty > self.min_penalty {
                continue;
            }
            let fits_by_fold = context.try_map(
                training_sets.iter().zip(grams),
                |((differences, targets), gram)| {
                    let coefficients =
                        self.factorize(differences.as_ref(), penalty, penalty_unit).solve(targets);
                    let sum_of_squares =
                        compute_inner_product(&coefficients, &(gram * &coefficients));
                    context
                        .add_progress(search.work_per_fit)
                        .map(|()| (coefficients, sum_of_squares))
                },
            )?;
            let fit = CandidateFit { candidate: Candidate { lambda_index, penalty }, fits_by_fold };
            let error = fit.compute_error_offset(returns);
            is_past_minimum =
                self.active_features.len() > MAX_FEATURES_FOR_FULL_SEARCH && error > previous_error;
            previous_error = error;
            fits.push(fit);
        }
        Ok(fits)
    }
}

/// Returns the Frobenius inner product.
fn compute_inner_product(left: &Mat<f64>, right: &Mat<f64>) -> f64 {
    left.col_iter().zip(right.col_iter()).map(|(left, right)| left.transpose() * right).sum()
}
