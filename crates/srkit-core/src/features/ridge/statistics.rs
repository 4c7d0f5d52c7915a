//! Sufficient statistics of LSTD(λ), accumulated in one backward pass over the steps.
//!
//! With the TD error δ = c + xᵀW, the λ-return of a step exceeds its prediction by Σₖ (γλ)ᵏ δₖ.
//! Both c and x are therefore discounted by γλ, backward in time, and multiplied by the step's
//! features φ. Each step contributes only to its own fold, and the folds add up to the statistics
//! of the whole data.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::folds::Folds;
use crate::features::block::{FLUSH_TO_ZERO_THRESHOLD, STEPS_PER_BLOCK, fill_rows};
use crate::features::{Samples, Step};
use crate::linalg::add_scaled;
use crate::memory::Buffer;
use crate::td::Count;
use crate::{Result, TaskContext};

/// The number of features in one job.
const BAND_WIDTH: usize = 104;
/// A matrix product is about this many times faster, per element, than scaled vector additions.
const PRODUCT_SPEEDUP: usize = 8;

/// Returns the discount from `steps[index]` to the next step, or 0 where the sequence ends.
pub fn get_continuation(steps: &[Step], index: usize) -> f64 {
    let is_continued = !steps[index].is_terminal
        && steps.get(index + 1).is_some_and(|next_step| !next_step.is_first);
    if is_continued { steps[index].discount } else { 0.0 }
}

/// Consecutive steps of one fold. Each matrix is row-major, with one row per step.
pub struct Batch<'a> {
    pub fold: usize,
    pub step_indices: Range<usize>,
    /// The result of [`get_continuation`] for each step.
    pub continuations: &'a [f64],
    /// The features φ of each step's source row.
    pub features: &'a [f64],
    /// The feature differences x = γφ′ − φ.
    pub differences: &'a [f64],
    /// The cumulants c, which are the features that each step counts.
    pub cumulants: &'a [f64],
}

/// Calls `process_batch` on batches that cover the `steps`, from the last batch to the first.
pub fn for_each_batch_reversed(
    samples: Samples,
    steps: &[Step],
    count: Count,
    folds: &Folds,
    context: &TaskContext,
    mut process_batch: impl FnMut(&Batch),
) -> Result<()> {
    let width = samples.feature_count();
    let max_rows = (50_000 / width).clamp(4 * STEPS_PER_BLOCK, 4096);
    let allocate_buffer = || Buffer::workspace(&[max_rows.min(steps.len()), width]);
    let (mut features, mut differences, mut cumulants) =
        (allocate_buffer()?, allocate_buffer()?, allocate_buffer()?);
    for (block, fold) in folds.blocks.iter().rev() {
        for start in block.clone().step_by(max_rows).rev() {
            let step_indices = start..block.end.min(start + max_rows);
            let (rows_per_job, length) = (max_rows.div_ceil(4), step_indices.len() * width);
            let jobs = steps[step_indices.clone()]
                .chunks(rows_per_job)
                .zip(features.chunks_mut(rows_per_job * width))
                .zip(differences.chunks_mut(rows_per_job * width))
                .zip(cumulants.chunks_mut(rows_per_job * width));
            context.map(jobs, |(((steps, features), differences), cumulants)| {
                fill_rows(samples, steps, count, [features, differences, cumulants]);
            });
            let continuations: Vec<f64> =
                step_indices.clone().map(|index| get_continuation(steps, index)).collect();
            process_batch(&Batch {
                fold: *fold,
                step_indices,
                continuations: &continuations,
                features: &features[..length],
                differences: &differences[..length],
                cumulants: &cumulants[..length],
            });
            context.add_progress(continuations.len())?;
        }
    }
    Ok(())
}

/// The sums Σₖ (γλ)ᵏ vₖ of a vector v over each step and the rest of its sequence.
pub struct DiscountedSums {
    lambda: f64,
    /// The sum at the first step of the previous batch, which is the next step in time.
    carry: Vec<f64>,
    /// The sums of the current batch, with one row per step.
    pub rows: Vec<f64>,
}

impl DiscountedSums {
    pub fn new(lambda: f64, width: usize) -> Self {
        Self { lambda, carry: vec![0.0; width], rows: Vec::new() }
    }

    /// Computes `rows` from `values`, which has one row per step of the `batch`.
    pub fn update(&mut self, batch: &Batch, values: &[f64], context: &TaskContext) {
        let Self { lambda, carry, rows } = self;
        rows.clear();
        rows.extend_from_slice(values);
        if *lambda == 0.0 {
            return;
        }
        context.simd_level().vectorize(
            #[inline(always)]
            || {
                for (row, continuation) in
                    rows.chunks_exact_mut(carry.len()).zip(batch.continuations).rev()
                {
                    let decay = *lambda * continuation;
                    for (sum, carry) in row.iter_mut().zip(carry.iter_mut()) {
                        *sum += decay * *carry;
                        *carry = if sum.abs() < FLUSH_TO_ZERO_THRESHOLD { 0.0 } else { *sum };
                    }
                }
            },
        );
    }
}

/// Σ φ·sᵀ over the steps of each fold, where s is a [`DiscountedSums`].
pub struct CrossProducts {
    sums: DiscountedSums,
    pub width: usize,
    /// One row-major matrix per fold, with one row per feature and `width` columns.
    pub matrices_by_fold: Vec<Buffer>,
}

impl CrossProducts {
    pub fn new(lambda: f64, feature_count: usize, width: usize, fold_count: usize) -> Result<Self> {
        let by_fold = (0..fold_count)
            .map(|_| Buffer::workspace(&[feature_count, width]))
            .collect::<Result<_>>()?;
        Ok(Self { sums: DiscountedSums::new(lambda, width), width, matrices_by_fold: by_fold })
    }

    /// Adds a `batch` to one `fold` of each accumulator, given the accumulator's undiscounted
    /// values.
    pub fn accumulate(
        mut accumulators: Vec<(&mut Self, &[f64])>,
        batch: &Batch,
        fold: usize,
        context: &TaskContext,
    ) {
        context.map(&mut accumulators, |(products, values)| {
            products.sums.update(batch, values, context)
        });
        let row_count = batch.continuations.len();
        let features = MatRef::from_row_major_slice(
            batch.features,
            row_count,
            batch.features.len() / row_count,
        );
        let bands = context.map((0..features.ncols()).step_by(BAND_WIDTH), |first_feature| {
            FeatureBand::new(batch.features, row_count, first_feature)
        });
        let jobs = accumulators.iter_mut().flat_map(
            |(Self { sums, width, matrices_by_fold: by_fold }, _)| {
                let (sums, width) = (&sums.rows[..], *width);
                by_fold[fold]
                    .chunks_mut(BAND_WIDTH * width)
                    .zip(&bands)
                    .map(move |job| (job, sums, width))
            },
        );
        context.map(jobs, |((totals, band), sums, width)| match band {
            FeatureBand::Sparse(entries) => context.simd_level().vectorize(
                #[inline(always)]
                || {
                    for &(row, column, value) in entries {
                        add_scaled(
                            &mut totals[column * width..][..width],
                            value,
                            &sums[row * width..][..width],
                        );
                    }
                },
            ),
            FeatureBand::Dense { first: first_feature, nonzero_runs } => {
                for run in nonzero_runs {
                    matmul(
                        MatMut::from_row_major_slice_mut(
                            &mut totals[run.start * width..run.end * width],
                            run.len(),
                            width,
                        ),
                        Accum::Add,
                        features.subcols(first_feature + run.start, run.len()).transpose(),
                        MatRef::from_row_major_slice(sums, row_count, width),
                        1.0,
                        Par::Seq,
                    );
                }
            }
        });
    }
}

/// The nonzero part of up to [`BAND_WIDTH`] features in a batch. Columns are relative to the band's
/// first feature.
enum FeatureBand {
    /// The row, the column and the value of each nonzero element.
    Sparse(Vec<(usize, usize, f64)>),
    /// The ranges of columns that are not all zero. A short part of a path activates few place
    /// cells or tiles.
    Dense { first: usize, nonzero_runs: Vec<Range<usize>> },
}

impl FeatureBand {
    fn new(features: &[f64], row_count: usize, first_feature: usize) -> Self {
        let feature_count = features.len() / row_count;
        let columns = first_feature..feature_count.min(first_feature + BAND_WIDTH);
        let iter_rows = || features.chunks_exact(feature_count).map(|row| &row[columns.clone()]);
        let mut nonzero_counts = vec![0usize; columns.len()];
        for row in iter_rows() {
            for (count, &value) in nonzero_counts.iter_mut().zip(row) {
                *count += usize::from(value != 0.0);
            }
        }
        let (mut nonzero_runs, mut start) = (Vec::new(), 0);
        for run in nonzero_counts.chunk_by(|&left, &right| (left == 0) == (right == 0)) {
            if run[0] > 0 {
                nonzero_runs.push(start..start + run.len());
            }
            start += run.len();
        }
        // A product over a short run of columns is limited by memory bandwidth.
        let dense_cost: usize =
            nonzero_runs.iter().map(|run| row_count * run.len().max(PRODUCT_SPEEDUP)).sum();
        if PRODUCT_SPEEDUP * nonzero_counts.iter().sum::<usize>() >= dense_cost {
            return Self::Dense { first: first_feature, nonzero_runs };
        }
        let mut entries = Vec::new();
        for (row, values) in iter_rows().enumerate() {
            let nonzero_values = values.iter().enumerate().filter(|(_, value)| **value != 0.0);
            entries.extend(nonzero_values.map(|(column, &value)| (row, column, value)));
        }
        Self::Sparse(entries)
    }
}

/// The statistics of one value of λ.
pub struct LambdaStatistics {
    pub lambda: f64,
    /// Σ φ·xᵀ with x discounted, which is minus the matrix of the LSTD equations.
    pub differences: CrossProducts,
    /// Σ φ·yᵀ with the targets y discounted, which is the right-hand side of the LSTD equations.
    pub targets: CrossProducts,
}

/// The sufficient statistics for cross-validation.
pub struct RidgeStatistics {
    /// Σ φ·φᵀ.
    pub gram: CrossProducts,
    pub statistics_by_lambda: Vec<LambdaStatistics>,
}

impl RidgeStatistics {
    pub fn new(
        lambdas: &[f64],
        feature_count: usize,
        target_count: usize,
        folds: &Folds,
    ) -> Result<Self> {
        let allocate_products =
            |lambda, width| CrossProducts::new(lambda, feature_count, width, folds.fold_count);
        let allocate_for_lambda = |&lambda: &f64| {
            let (differences, targets) = (
                allocate_products(lambda, feature_count)?,
                allocate_products(lambda, target_count)?,
            );
            Ok(LambdaStatistics { lambda, differences, targets })
        };
        let by_lambda = lambdas.iter().map(allocate_for_lambda).collect::<Result<_>>()?;
        Ok(Self { gram: allocate_products(0.0, feature_count)?, statistics_by_lambda: by_lambda })
    }

    /// Adds `batch` to the statistics of its fold. `targets` has one row per step.
    pub fn add_batch(&mut self, batch: &Batch, targets: &[f64], context: &TaskContext) {
        let mut accumulators = vec![(&mut self.gram, batch.features)];
        for statistics in &mut self.statistics_by_lambda {
            accumulators.extend([
                (&mut statistics.differences, batch.differences),
                (&mut statistics.targets, targets),
            ]);
        }
        CrossProducts::accumulate(accumulators, batch, batch.fold, context);
    }
}
