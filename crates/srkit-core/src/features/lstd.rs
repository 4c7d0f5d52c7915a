//! Least-squares TD (Bradtke and Barto 1996; Boyan 2002): the W at which the trace-weighted TD
//! errors sum to zero.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::Solve;
use faer::{Accum, Col, Mat, MatMut, MatRef, Par};

use super::block::{StepBlock, for_each_batch};
use super::subspace::FeatureSubspace;
use super::{FeatureTdConfig, Samples, Step};
use crate::analysis::split_row_bands;
use crate::linalg::add_scaled;
use crate::memory::{Buffer, check_available_memory};
use crate::message::format_count;
use crate::td::{Count, Trace};
use crate::{Error, Result, TaskContext};

/// The number of columns in one job.
const COLUMNS_PER_JOB: usize = 104;

/// Returns the TD fixed point W of `steps` in row-major order, and the rank of the features.
///
/// As in TD, W keeps its initial value in the null space of the features, so constant and collinear
/// features are allowed.
///
/// # Errors
///
/// Returns an error if the LSTD equations are singular, if memory is insufficient, or if the task
/// is cancelled.
pub fn fit_lstd(
    samples: Samples,
    steps: &[Step],
    config: &FeatureTdConfig,
    context: &TaskContext,
) -> Result<(Buffer, usize)> {
    let (feature_count, config) =
        (samples.feature_count(), FeatureTdConfig { trace: Trace::Accumulating, ..*config });
    let [differences, mut errors] = accumulate_products(
        samples,
        steps,
        &config,
        [|block| &block.differences, |block| &block.cumulants],
        context,
    )?;
    let is_gram_matrix = config.lambda == 0.0
        && config.count == Count::Current
        && !steps.iter().any(|step| step.is_terminal);
    let subspace = if is_gram_matrix {
        FeatureSubspace::from_gram_matrix(samples, &errors)?
    } else {
        FeatureSubspace::from_gram_matrix(samples, &compute_gram_matrix(samples, steps, context)?)?
    };
    if config.starts_as_identity {
        errors += &differences;
    }
    let (system, rhs) = (
        -subspace.project(subspace.project(differences.transpose()).transpose()),
        subspace.project(errors.as_ref()),
    );
    let (lu, mut solution) = (system.partial_piv_lu(), rhs.clone());
    context
        .map(split_row_bands(solution.as_mut().transpose_mut(), COLUMNS_PER_JOB), |(_, band)| {
            lu.solve_in_place(band.transpose_mut())
        });
    if !solution.is_all_finite() || solution.norm_max() > 1e11 * rhs.norm_max() {
        return Err(Error::data("these steps do not determine the successor features")
            .with_hint("lower the discount, or give more steps"));
    }
    let (mut matrix, delta) =
        (Buffer::workspace(&[feature_count, feature_count])?, subspace.expand(solution.as_ref()));
    MatMut::from_row_major_slice_mut(&mut matrix, feature_count, feature_count).copy_from(delta);
    for value in matrix.iter_mut().step_by(feature_count + 1) {
        *value += f64::from(config.starts_as_identity);
    }
    Ok((matrix, solution.nrows()))
}

/// Returns the least-squares weights w that predict each `(row, reward)` of `observations` as φ·w.
///
/// # Errors
///
/// Returns an error if the Gram matrix overflows or does not fit in memory, or if the task is
/// cancelled.
pub fn fit_least_squares_weights(
    samples: Samples,
    observations: &[(u32, f64)],
    context: &TaskContext,
) -> Result<Vec<f64>> {
    let (mut rhs, mut features) =
        (vec![0.0; samples.feature_count()], vec![0.0; samples.feature_count()]);
    for &(row, reward) in observations {
        samples.write_features(row as usize, &mut features);
        add_scaled(&mut rhs, reward, &features);
    }
    let steps: Vec<Step> =
        observations.iter().map(|&(row, _)| Step::without_successor(row)).collect();
    let gram = compute_gram_matrix(samples, &steps, context)?;
    let subspace = FeatureSubspace::from_gram_matrix(samples, &gram)?;
    let lu = subspace.project(subspace.project(gram.as_ref()).transpose()).partial_piv_lu();
    let solution = lu.solve(subspace.project(Col::from_iter(rhs).as_mat()));
    Ok(subspace.expand(solution.as_ref()).col(0).iter().copied().collect())
}

/// Returns Σ φφᵀ over the source rows of `steps`.
fn compute_gram_matrix(
    samples: Samples,
    steps: &[Step],
    context: &TaskContext,
) -> Result<Mat<f64>> {
    let one_step_config = FeatureTdConfig {
        count: Count::Current,
        alpha: 0.0,
        lambda: 0.0,
        trace: Trace::Accumulating,
        starts_as_identity: false,
    };
    accumulate_products(samples, steps, &one_step_config, [|block| &block.traces], context)
        .map(|[gram]| gram)
}

/// Returns Σ ZᵀY over the blocks of `steps`, for the matrix Y that each of `selectors` returns.
fn accumulate_products<const COUNT: usize>(
    samples: Samples,
    steps: &[Step],
    config: &FeatureTdConfig,
    selectors: [fn(&StepBlock) -> &Buffer; COUNT],
    context: &TaskContext,
) -> Result<[Mat<f64>; COUNT]> {
    let feature_count = samples.feature_count();
    check_available_memory(80.0 * (feature_count as f64).powi(2), || {
        format!("least squares over {}", format_count(feature_count, "feature"))
    })?;
    let mut sums = selectors.map(|_| Mat::zeros(feature_count, feature_count));
    for_each_batch(samples, steps, config, context, |blocks| {
        let jobs = sums.iter_mut().zip(selectors).flat_map(|(sum, select_matrix)| {
            split_row_bands(sum.as_mut().transpose_mut(), COLUMNS_PER_JOB)
                .into_iter()
                .map(move |band| (band, select_matrix))
        });
        context.map(jobs, |((first_column, mut band), select_matrix)| {
            for block in &*blocks {
                let columns: MatRef<f64> =
                    block.as_matrix(select_matrix(block)).subcols(first_column, band.nrows());
                matmul(
                    &mut band,
                    Accum::Add,
                    columns.transpose(),
                    block.as_matrix(&block.traces),
                    1.0,
                    Par::Seq,
                );
            }
        });
    })?;
    Ok(sums)
}
