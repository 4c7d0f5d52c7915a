//! Representational dissimilarity matrices of states, for representational similarity analysis.

use strum::{Display, VariantArray};

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::krylov::{LinearOperator, create_not_converged_error};
use super::spectrum::{apply_shifted_matrix, normalize_eigenvector};
use super::tall_skinny::split_row_bands;
use crate::exact::Orientation;
use crate::linalg::{add_scaled, dot};
use crate::memory::Buffer;
use crate::message::{format_count, quote_text};
use crate::table::Label;
use crate::{Error, Result, TaskContext};

const ROWS_PER_JOB: usize = 128;

/// A measure of the dissimilarity of two patterns.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    Display,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "kebab-case")]
pub enum Metric {
    /// 1 minus Pearson's r.
    #[default]
    Correlation,
    /// 1 minus the cosine similarity.
    Cosine,
    /// The Euclidean distance.
    Euclidean,
}

/// A representational dissimilarity matrix and its two-dimensional embedding.
#[derive(Debug)]
pub struct Similarity {
    /// The symmetric matrix, in row-major order.
    pub dissimilarities: Buffer,
    /// One point per pattern, by classical multidimensional scaling of the Euclidean distances
    /// between the normalised patterns.
    pub embedding: Vec<[f64; 2]>,
}

impl Similarity {
    /// Compares the rows of `patterns`, which has one row for each of `labels`.
    ///
    /// # Errors
    ///
    /// Returns an error if `metric` is undefined for a pattern, if memory is insufficient, or if
    /// the embedding does not converge.
    pub fn new(
        mut patterns: Buffer,
        labels: &[Label],
        metric: Metric,
        context: &TaskContext,
    ) -> Result<Self> {
        let (pattern_count, pattern_length) = (labels.len(), patterns.len() / labels.len());
        let mut mean_pattern = vec![0.0; pattern_length];
        for (pattern, label) in patterns.chunks_mut(pattern_length).zip(labels) {
            metric
                .normalize_pattern(pattern)
                .map_err(|error| error.with_location(format!("the state {}", quote_text(label))))?;
            add_scaled(&mut mean_pattern, 1.0 / pattern_count as f64, pattern);
        }
        for pattern in patterns.chunks_mut(pattern_length) {
            add_scaled(pattern, -1.0, &mean_pattern);
        }

        let mut gram = Buffer::zeros(&[pattern_count, pattern_count], || {
            format!("comparing {}", format_count(pattern_count, "state"))
        })?;
        let rows = MatRef::from_row_major_slice(&patterns, pattern_count, pattern_length);
        context.add_total_work(pattern_count * (pattern_count + ROWS_PER_JOB) / 2);
        context.try_for_each(
            split_row_bands(
                MatMut::from_row_major_slice_mut(&mut gram, pattern_count, pattern_count),
                ROWS_PER_JOB,
            ),
            |(first_row, band)| {
                let (height, end_row) = (band.nrows(), first_row + band.nrows());
                let (band_rows, preceding_rows) =
                    (rows.subrows(first_row, height), rows.subrows(0, end_row));
                matmul(
                    band.subcols_mut(0, end_row),
                    Accum::Replace,
                    band_rows,
                    preceding_rows.transpose(),
                    1.0,
                    Par::Seq,
                );
                context.add_progress(height * end_row)
            },
        )?;
        for row in 0..pattern_count {
            for column in 0..row {
                gram[column * pattern_count + row] = gram[row * pattern_count + column];
            }
        }

        let squared_norms: Vec<f64> = gram.iter().step_by(pattern_count + 1).copied().collect();
        let embedding = compute_embedding(&gram, &squared_norms, context)?;
        for (row, row_norm_squared) in gram.chunks_mut(pattern_count).zip(&squared_norms) {
            for (value, column_norm_squared) in row.iter_mut().zip(&squared_norms) {
                let squared_distance =
                    (row_norm_squared + column_norm_squared - 2.0 * *value).max(0.0);
                *value = if metric == Metric::Euclidean {
                    squared_distance.sqrt()
                } else {
                    squared_distance / 2.0
                };
            }
        }
        Ok(Self { dissimilarities: gram, embedding })
    }
}

/// Returns the scores of centred patterns on the first two principal components, from their Gram
/// matrix.
fn compute_embedding(
    gram: &[f64],
    squared_norms: &[f64],
    context: &TaskContext,
) -> Result<Vec<[f64; 2]>> {
    let (pattern_count, mut points) = (squared_norms.len(), vec![[0.0; 2]; squared_norms.len()]);
    // The convergence test is relative, so without the shift an eigenvalue of 0 would never pass
    // it.
    let shift = squared_norms.iter().sum::<f64>() / pattern_count as f64 + f64::MIN_POSITIVE;
    let apply_operator = |block: MatMut<f64>| {
        apply_shifted_matrix(gram, Orientation::Original, shift, 1.0, block, context)
    };
    let operator = LinearOperator::symmetric(pattern_count, &apply_operator);
    let mut eigenpairs = operator
        .compute_leading_eigenpairs(pattern_count.min(2), 20_000, context)?
        .ok_or_else(create_not_converged_error)?;
    for (axis, eigenpair) in eigenpairs.iter_mut().take(2).enumerate() {
        normalize_eigenvector(eigenpair);
        let singular_value = (eigenpair.eigenvalue[0] - shift).max(0.0).sqrt();
        for (point, entry) in points.iter_mut().zip(&eigenpair.real) {
            point[axis] = singular_value * entry;
        }
    }
    Ok(points)
}

impl Metric {
    /// Scales `pattern` so that the metric equals half the squared Euclidean distance. The
    /// Euclidean metric leaves it unchanged.
    fn normalize_pattern(self, pattern: &mut [f64]) -> Result<()> {
        if self == Self::Euclidean {
            return Ok(());
        }
        let (original_norm, mean) =
            (dot(pattern, pattern).sqrt(), pattern.iter().sum::<f64>() / pattern.len() as f64);
        if self == Self::Correlation {
            for entry in pattern.iter_mut() {
                *entry -= mean;
            }
        }
        let norm = dot(pattern, pattern).sqrt();
        if norm <= 1e-12 * original_norm {
            return Err(Error::data(format!(
                "its pattern is constant, so its {self} with other patterns is undefined"
            ))
            .with_hint("exclude it, or use `--metric` euclidean"));
        }
        for entry in pattern.iter_mut() {
            *entry /= norm;
        }
        Ok(())
    }
}

crate::impl_from_str!(Metric, "metric");
