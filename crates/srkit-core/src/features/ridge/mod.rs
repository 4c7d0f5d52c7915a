//! Ridge-penalised LSTD(λ), with λ and the penalty chosen by blocked cross-validation.
//!
//! The unknown is the difference from the initial W, so the targets are the TD errors of the
//! initial W. A first pass over the steps collects the statistics of every candidate, and a second
//! the right-hand side of the selected one. Memory does not grow with the number of steps.

mod folds;
mod solver;
mod statistics;

use faer::{ColMut, ColRef, Mat, MatMut};

use super::td::has_diverged;
use super::{Samples, Step};
use crate::linalg::add_scaled;
use crate::memory::{Buffer, check_available_memory};
use crate::message::format_count;
use crate::random::{create_rng, sample_index};
use crate::td::Count;
use crate::{Error, Result, TaskContext};
use folds::Folds;
use solver::{Search, Solver};
use statistics::{
    Batch, CrossProducts, DiscountedSums, RidgeStatistics, for_each_batch_reversed,
    get_continuation,
};

/// With more features, candidates are scored on a random projection of ψ to this many dimensions.
const MAX_SCORED_OUTPUTS: usize = 128;
/// In addition to 0 and 1, the candidate values of λ make the λ-return cover these powers of the
/// horizon.
const HORIZON_EXPONENTS: [f64; 2] = [0.5, 0.75];
/// If a reward occurs in only one block, no other fold predicts it, so cross-validation would
/// select a penalty that shrinks it to zero. This bound preserves such a reward at its location.
const MAX_REWARD_PENALTY: f64 = 1e-2;

/// The options of [`fit_ridge_lstd`].
#[derive(Clone, Copy, Debug)]
pub struct RidgeOptions {
    /// Whether ψ includes the current step's features.
    pub count: Count,
    /// A fixed λ, or `None` to cross-validate it.
    pub lambda: Option<f64>,
    /// Whether the penalty shrinks W toward the identity instead of zero.
    pub starts_as_identity: bool,
}

/// The result of [`fit_ridge_lstd`].
pub struct RidgeFit {
    /// W in row-major order.
    pub matrix: Buffer,
    /// The selected λ.
    pub lambda: f64,
    /// The selected penalty, relative to a feature's mean sum of squares.
    pub penalty: f64,
    /// R² of the discounted sums in held-out blocks, pooled over features, or `None` if the sums
    /// are constant.
    pub held_out_r_squared: Option<f64>,
    /// The mean weight that a discounted sum puts on steps after the end of its sequence.
    pub truncated_fraction: f64,
}

/// Estimates the discounted sums of the features by ridge-penalised LSTD(λ).
///
/// # Errors
///
/// Returns an error if the statistics do not fit in memory, or if the sums are unbounded.
pub fn fit_ridge_lstd(
    samples: Samples,
    steps: &[Step],
    options: RidgeOptions,
    context: &TaskContext,
) -> Result<RidgeFit> {
    let feature_count = samples.feature_count();
    let (horizon, truncated_fraction) = measure_returns(steps);
    let mut lambdas = match options.lambda {
        Some(lambda) => vec![lambda],
        None => list_lambdas(steps),
    };
    let lambda_count = lambdas.len();
    if lambdas[lambda_count - 1] < 1.0 {
        lambdas.push(1.0);
    }
    let folds = Folds::new(steps.len(), horizon, feature_count);
    let matrix_count =
        folds.fold_count * (lambdas.len() + 1) + 3 * context.thread_count().min(lambda_count) + 2;
    check_available_memory(8.0 * matrix_count as f64 * (feature_count as f64).powi(2), || {
        format!("ridge regression on {}", format_count(feature_count, "feature"))
    })
    .map_err(|error| error.with_hint("use fewer features, or `--method` td"))?;
    // Progress is counted in steps. A factorisation costs about as much as `feature_count / 16`
    // steps of a pass.
    let search =
        Search { lambda_count, max_penalty: f64::INFINITY, work_per_fit: feature_count / 16 };
    context.add_total_work(
        2 * steps.len() + Solver::count_fits(lambda_count, &folds) * search.work_per_fit,
    );

    let scales = compute_scales(samples);
    let projection = Projection::new(&scales);
    let mut statistics = RidgeStatistics::new(&lambdas, feature_count, projection.width, &folds)?;
    let (mut feature_sums, mut errors, mut targets) =
        (vec![0.0; feature_count], Vec::new(), Vec::new());
    let write_initial_errors = |batch: &Batch, errors: &mut Vec<f64>| {
        errors.clear();
        errors.extend_from_slice(batch.cumulants);
        add_scaled(errors, f64::from(options.starts_as_identity), batch.differences);
    };
    for_each_batch_reversed(samples, steps, options.count, &folds, context, |batch| {
        write_initial_errors(batch, &mut errors);
        projection.apply(&errors, &mut targets);
        statistics.add_batch(batch, &targets, context);
        add_rows(&mut feature_sums, batch.features);
    })?;
    let solver = Solver::new(samples, steps, &statistics, &scales, &feature_sums);
    let selection = solver.select_candidate(search, &folds, context)?;

    let lambda = lambdas[selection.candidate.lambda_index];
    let mut right_hand_side = CrossProducts::new(lambda, feature_count, feature_count, 1)?;
    let mut returns =
        HeldOutReturns::new(&projection, &selection.bootstrap, options.starts_as_identity);
    for_each_batch_reversed(samples, steps, options.count, &folds, context, |batch| {
        write_initial_errors(batch, &mut errors);
        CrossProducts::accumulate(vec![(&mut right_hand_side, &errors)], batch, 0, context);
        returns.add_batch(batch, &errors, batch.fold < folds.held_out_count, context);
    })?;
    let mut matrix = Buffer::workspace(&[feature_count, feature_count])?;
    let delta = solver.solve(selection.candidate, &right_hand_side, context);
    MatMut::from_row_major_slice_mut(&mut matrix, feature_count, feature_count).copy_from(delta);
    for element in matrix.iter_mut().step_by(feature_count + 1) {
        *element += f64::from(options.starts_as_identity);
    }
    let max_magnitude = scales.iter().fold(0.0, |max, scale| scale.recip().max(max));
    if has_diverged(samples, steps, &matrix, max_magnitude) {
        // With a few steps the equations can be nearly singular at a large λ, even if those of each
        // training set are not.
        if options.lambda.is_none() && lambda > 0.0 {
            drop(statistics);
            return fit_ridge_lstd(
                samples,
                steps,
                RidgeOptions { lambda: Some(0.0), ..options },
                context,
            );
        }
        return Err(Error::data("these steps do not determine the successor features")
            .with_hint("lower the discount, or give more steps"));
    }
    let held_out_r_squared = returns.compute_r_squared(selection.error_offset);
    Ok(RidgeFit {
        matrix,
        lambda,
        penalty: selection.candidate.penalty,
        held_out_r_squared,
        truncated_fraction,
    })
}

/// Estimates the weights w that predict each `(row, reward)` as φ·w, by ridge regression with a
/// cross-validated penalty.
///
/// # Errors
///
/// Returns an error if the statistics do not fit in memory, or if the weights overflow.
pub fn fit_ridge_weights(
    samples: Samples,
    rewards: &[(u32, f64)],
    context: &TaskContext,
) -> Result<Vec<f64>> {
    let feature_count = samples.feature_count();
    let max_reward = rewards.iter().fold(0.0, |max, (_, reward)| reward.abs().max(max));
    if max_reward == 0.0 {
        return Ok(vec![0.0; feature_count]);
    }
    // With a discount of 0, LSTD is linear regression.
    let steps: Vec<Step> = rewards.iter().map(|&(row, _)| Step::without_successor(row)).collect();
    let (folds, scales) = (Folds::new(steps.len(), 1.0, feature_count), compute_scales(samples));
    let (mut statistics, mut feature_sums) =
        (RidgeStatistics::new(&[1.0], feature_count, 1, &folds)?, vec![0.0; feature_count]);
    context.add_total_work(steps.len());
    for_each_batch_reversed(samples, &steps, Count::Current, &folds, context, |batch| {
        let targets: Vec<f64> = rewards[batch.step_indices.clone()]
            .iter()
            .map(|(_, reward)| reward / max_reward)
            .collect();
        statistics.add_batch(batch, &targets, context);
        add_rows(&mut feature_sums, batch.features);
    })?;
    let solver = Solver::new(samples, &steps, &statistics, &scales, &feature_sums);
    let search = Search { lambda_count: 1, max_penalty: MAX_REWARD_PENALTY, work_per_fit: 0 };
    let candidate = solver.select_candidate(search, &folds, context)?.candidate;
    let weights =
        solver.solve(candidate, &statistics.statistics_by_lambda[0].targets, context) * max_reward;
    if !weights.is_all_finite() {
        return Err(Error::data("the reward weights overflow")
            .with_hint("rescale the rewards or the features"));
    }
    Ok(weights.col(0).iter().copied().collect())
}

fn add_rows(sums: &mut [f64], rows: &[f64]) {
    for row in rows.chunks_exact(sums.len()) {
        add_scaled(sums, 1.0, row);
    }
}

/// Returns the mean discounted number of observed steps in a return, and the mean weight of its
/// unobserved part.
fn measure_returns(steps: &[Step]) -> (f64, f64) {
    let (mut length, mut tail, mut total_length, mut total_tail) = (0.0, 0.0, 0.0, 0.0);
    for (index, step) in steps.iter().enumerate().rev() {
        let continuation = get_continuation(steps, index);
        length = 1.0 + continuation * length;
        tail =
            if step.is_terminal { 0.0 } else { step.discount - continuation + continuation * tail };
        if tail < f64::EPSILON {
            tail = 0.0;
        }
        (total_length, total_tail) = (total_length + length, total_tail + tail);
    }
    (total_length / steps.len() as f64, total_tail / steps.len() as f64)
}

/// Returns the candidate values of λ in increasing order.
fn list_lambdas(steps: &[Step]) -> Vec<f64> {
    let discount = (0..steps.len()).map(|index| get_continuation(steps, index)).sum::<f64>()
        / steps.len() as f64;
    // The λ-return covers 1/(1 − γλ) steps.
    let compute_lambda = |exponent: f64| (1.0 - (1.0 - discount).powf(exponent)) / discount;
    if discount < 0.01 {
        vec![0.0]
    } else {
        [&[0.0][..], &HORIZON_EXPONENTS.map(compute_lambda), &[1.0]].concat()
    }
}

/// Returns the reciprocal of each feature's largest magnitude, so that the fit does not depend on
/// the features' units.
fn compute_scales(samples: Samples) -> Vec<f64> {
    let mut magnitudes = vec![0.0; samples.feature_count()];
    if samples.basis.is_none() {
        for row in samples.values.chunks_exact(samples.input_count) {
            for (magnitude, value) in magnitudes.iter_mut().zip(row) {
                *magnitude = value.abs().max(*magnitude);
            }
        }
    }
    magnitudes
        .into_iter()
        .map(|magnitude| if magnitude > 1e-150 { magnitude.recip() } else { 1.0 })
        .collect()
}

/// A count sketch of the scaled features, which preserves squared distances in expectation, and
/// exactly if there are at most [`MAX_SCORED_OUTPUTS`] features.
struct Projection {
    /// Each feature's scale, with a random sign. Feature i is added to output i mod `width`.
    weights: Vec<f64>,
    width: usize,
}

impl Projection {
    fn new(scales: &[f64]) -> Self {
        let rng = &mut create_rng(0, 0);
        let weights = scales
            .iter()
            .map(|&scale| if sample_index(2, rng) == 0 { scale } else { -scale })
            .collect();
        Self { weights, width: scales.len().min(MAX_SCORED_OUTPUTS) }
    }

    /// Replaces `outputs` by the projection of each row of `inputs`.
    fn apply(&self, inputs: &[f64], outputs: &mut Vec<f64>) {
        outputs.clear();
        outputs.resize(inputs.len() / self.weights.len() * self.width, 0.0);
        for (input, output) in
            inputs.chunks_exact(self.weights.len()).zip(outputs.chunks_exact_mut(self.width))
        {
            for (values, weights) in input.chunks(self.width).zip(self.weights.chunks(self.width)) {
                for ((sum, value), weight) in output.iter_mut().zip(values).zip(weights) {
                    *sum += value * weight;
                }
            }
        }
    }
}

/// Moments of the projected returns in the held-out folds.
struct HeldOutReturns<'a> {
    projection: &'a Projection,
    bootstrap: &'a Mat<f64>,
    starts_as_identity: bool,
    /// Each return minus its prediction by the initial W.
    residuals: DiscountedSums,
    residual_sum_of_squares: f64,
    return_sums: Vec<f64>,
    return_sum_of_squares: f64,
    step_count: usize,
}

impl<'a> HeldOutReturns<'a> {
    fn new(projection: &'a Projection, bootstrap: &'a Mat<f64>, starts_as_identity: bool) -> Self {
        Self {
            projection,
            bootstrap,
            starts_as_identity,
            residuals: DiscountedSums::new(1.0, projection.width),
            residual_sum_of_squares: 0.0,
            return_sums: vec![0.0; projection.width],
            return_sum_of_squares: 0.0,
            step_count: 0,
        }
    }

    /// Adds the returns of `batch`. `errors` has the TD errors of the initial W, with one row per
    /// step.
    fn add_batch(
        &mut self,
        batch: &Batch,
        errors: &[f64],
        is_held_out: bool,
        context: &TaskContext,
    ) {
        let (feature_count, width, mut projected_values) =
            (self.bootstrap.nrows(), self.projection.width, Vec::new());
        self.projection.apply(errors, &mut projected_values);
        for (row, _) in
            batch.continuations.iter().enumerate().filter(|(_, continuation)| **continuation == 0.0)
        {
            let get_row =
                |values| ColRef::from_slice(values).subrows(row * feature_count, feature_count);
            let discounted_next = get_row(batch.differences) + get_row(batch.features);
            let mut error = ColMut::from_slice_mut(&mut projected_values[row * width..][..width]);
            error += self.bootstrap.transpose() * discounted_next;
        }
        self.residuals.update(batch, &projected_values, context);
        if !is_held_out {
            return;
        }
        self.projection.apply(batch.features, &mut projected_values);
        for (value, residual) in projected_values.iter_mut().zip(&self.residuals.rows) {
            *value = residual + f64::from(self.starts_as_identity) * *value;
        }
        self.residual_sum_of_squares += ColRef::from_slice(&self.residuals.rows).squared_norm_l2();
        self.return_sum_of_squares += ColRef::from_slice(&projected_values).squared_norm_l2();
        add_rows(&mut self.return_sums, &projected_values);
        self.step_count += batch.continuations.len();
    }

    fn compute_r_squared(&self, error_offset: f64) -> Option<f64> {
        let mean_part =
            ColRef::from_slice(&self.return_sums).squared_norm_l2() / self.step_count as f64;
        let total = self.return_sum_of_squares - mean_part;
        let r_squared = 1.0 - (self.residual_sum_of_squares + error_offset).max(0.0) / total;
        (total > 1e-12 * self.return_sum_of_squares && r_squared.is_finite()).then_some(r_squared)
    }
}
