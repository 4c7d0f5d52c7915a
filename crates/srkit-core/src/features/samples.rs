//! The input rows from which features are computed.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::Basis;
use crate::linalg::dot;
use crate::memory::Buffer;
use crate::message::format_count;
use crate::{Result, TaskContext};

/// The number of rows in one job.
const ROWS_PER_JOB: usize = 256;

/// A matrix of inputs, with one row per state or time point.
#[derive(Clone, Copy, Debug)]
pub struct Samples<'a> {
    /// The inputs in row-major order. NaN is a missing value.
    pub values: &'a [f64],
    /// The number of inputs in a row.
    pub input_count: usize,
    /// The basis that maps each row, a position, to features. With `None`, the rows are the
    /// features.
    pub basis: Option<&'a Basis>,
}

impl Samples<'_> {
    /// Returns the number of rows.
    pub fn row_count(self) -> usize {
        self.values.len() / self.input_count
    }

    /// Returns the number of features.
    pub fn feature_count(self) -> usize {
        self.basis.map_or(self.input_count, Basis::feature_count)
    }

    /// Writes the features of `row` to `features`. They include NaN if an input of the row is
    /// missing.
    pub fn write_features(self, row: usize, features: &mut [f64]) {
        let values = &self.values[row * self.input_count..][..self.input_count];
        match self.basis {
            None => features.copy_from_slice(values),
            Some(basis) if values.iter().all(|value| value.is_finite()) => {
                basis.encode(values, features)
            }
            Some(_) => features.fill(f64::NAN),
        }
    }

    /// Writes the features of each of `row_indices` to `features`, in row-major order.
    pub(super) fn write_feature_rows(
        self,
        row_indices: impl Iterator<Item = usize> + Clone,
        features: &mut [f64],
    ) {
        let first_row = row_indices.clone().next().unwrap_or(0);
        let is_contiguous =
            || row_indices.clone().zip(first_row..).all(|(row, expected)| row == expected);
        if self.basis.is_none() && is_contiguous() {
            return features
                .copy_from_slice(&self.values[first_row * self.input_count..][..features.len()]);
        }
        for (row, features) in row_indices.zip(features.chunks_exact_mut(self.feature_count())) {
            self.write_features(row, features);
        }
    }

    /// Returns φ·φ for each row.
    pub fn compute_squared_norms(self, context: &TaskContext) -> Vec<f64> {
        let mut squared_norms = vec![0.0; self.row_count()];
        context.map(
            squared_norms.chunks_mut(ROWS_PER_JOB).enumerate(),
            |(job_index, squared_norms)| {
                let (feature_count, mut features) =
                    (self.feature_count(), vec![0.0; 16 * self.feature_count()]);
                for (first_row, squared_norms) in
                    (job_index * ROWS_PER_JOB..).step_by(16).zip(squared_norms.chunks_mut(16))
                {
                    self.write_feature_rows(
                        first_row..first_row + squared_norms.len(),
                        &mut features[..squared_norms.len() * feature_count],
                    );
                    let compute_squared_norm = |row: &[f64]| {
                        if feature_count < 24 {
                            row.iter().map(|value| value * value).sum()
                        } else {
                            dot(row, row)
                        }
                    };
                    for (squared_norm, row) in
                        squared_norms.iter_mut().zip(features.chunks_exact(feature_count))
                    {
                        *squared_norm = compute_squared_norm(row);
                    }
                }
            },
        );
        squared_norms
    }

    /// Returns whether every feature is 0, 1 or missing.
    pub fn is_binary(self) -> bool {
        match self.basis {
            Some(basis) => basis.is_binary(),
            None => self.values.iter().all(|&value| value == 0.0 || value == 1.0 || value.is_nan()),
        }
    }

    /// Returns the features of each row times `matrix`, which has one row per feature, or the
    /// features if `matrix` is `None`.
    ///
    /// # Errors
    ///
    /// Returns an error if the result does not fit in memory, or if the task is cancelled.
    pub fn mul_matrix(self, matrix: Option<&[f64]>, context: &TaskContext) -> Result<Buffer> {
        let (feature_count, output_count) = (
            self.feature_count(),
            matrix.map_or(self.feature_count(), |matrix| matrix.len() / self.feature_count()),
        );
        let mut product = Buffer::zeros(&[self.row_count(), output_count], || {
            format!("the features of {}", format_count(self.row_count(), "row"))
        })?;
        context.add_total_work(self.row_count());
        context.try_for_each(
            product.chunks_mut(ROWS_PER_JOB * output_count).enumerate(),
            |(job_index, product)| {
                let row_count = product.len() / output_count;
                let mut features = vec![0.0; row_count * feature_count];
                self.write_feature_rows(
                    job_index * ROWS_PER_JOB..job_index * ROWS_PER_JOB + row_count,
                    &mut features,
                );
                match matrix {
                    Some(matrix) => matmul(
                        MatMut::from_row_major_slice_mut(product, row_count, output_count),
                        Accum::Replace,
                        MatRef::from_row_major_slice(&features, row_count, feature_count),
                        MatRef::from_row_major_slice(matrix, feature_count, output_count),
                        1.0,
                        Par::Seq,
                    ),
                    None => product.copy_from_slice(&features),
                }
                context.add_progress(row_count)
            },
        )?;
        Ok(product)
    }
}
