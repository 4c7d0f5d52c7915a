//! The change of parameters between centred and raw numeric covariates.

use serde::{Deserialize, Serialize};
use srkit_core::linalg::DenseMatrix;

/// The linear map from parameters with centred covariates to parameters at the raw zero. Its
/// diagonal is 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct WeightTransform {
    /// The off-diagonal entries. Those that change a parameter precede those that read it.
    entries: Vec<TransformEntry>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct TransformEntry {
    raw_index: usize,
    centred_index: usize,
    coefficient: f64,
}

impl WeightTransform {
    /// Appends the entry by which the parameter at `centred_index` contributes to the one at
    /// `raw_index`.
    pub(super) fn add_entry(&mut self, raw_index: usize, centred_index: usize, coefficient: f64) {
        self.entries.push(TransformEntry { raw_index, centred_index, coefficient });
    }

    pub fn to_raw(&self, centred_values: &[f64]) -> Vec<f64> {
        let mut raw_values = centred_values.to_vec();
        for entry in &self.entries {
            raw_values[entry.raw_index] += entry.coefficient * centred_values[entry.centred_index];
        }
        raw_values
    }

    pub fn to_centred(&self, raw_values: &[f64]) -> Vec<f64> {
        let mut centred_values = raw_values.to_vec();
        for entry in &self.entries {
            centred_values[entry.raw_index] -=
                entry.coefficient * centred_values[entry.centred_index];
        }
        centred_values
    }

    /// Converts a gradient by the raw parameters to one by the centred parameters.
    pub fn to_centred_gradient(&self, raw_gradient: &[f64]) -> Vec<f64> {
        let mut gradient = raw_gradient.to_vec();
        for entry in &self.entries {
            gradient[entry.centred_index] += entry.coefficient * raw_gradient[entry.raw_index];
        }
        gradient
    }

    /// Whether the raw parameter at `index` differs from the centred one.
    pub fn changes_parameter(&self, index: usize) -> bool {
        self.entries.iter().any(|entry| entry.raw_index == index)
    }

    /// Returns the raw parameters' variances if the centred ones are independent, with
    /// `centred_sds`.
    pub fn transform_independent_variances(&self, centred_sds: &[f64]) -> Vec<f64> {
        let mut variances: Vec<f64> = centred_sds.iter().map(|sd| sd * sd).collect();
        // One centred parameter's entries are adjacent, and several may share a raw parameter.
        for entries in
            self.entries.chunk_by(|left, right| left.centred_index == right.centred_index)
        {
            for entry in entries {
                let coefficients =
                    entries.iter().filter(|other| other.raw_index == entry.raw_index);
                let total: f64 = coefficients.map(|other| other.coefficient).sum();
                variances[entry.raw_index] +=
                    entry.coefficient * total * centred_sds[entry.centred_index].powi(2);
            }
        }
        variances
    }

    /// Applies [`Self::to_raw`] to each column of `centred_matrix`.
    pub fn transform_columns(&self, centred_matrix: &DenseMatrix) -> DenseMatrix {
        let mut raw_matrix = DenseMatrix::zeros(centred_matrix.row_count(), 0);
        for column in 0..centred_matrix.column_count() {
            raw_matrix.push_column(&self.to_raw(centred_matrix.column(column)));
        }
        raw_matrix
    }

    /// Returns the raw parameters' variances, given the centred parameters' `covariance`.
    pub fn transform_variances(&self, covariance: &DenseMatrix) -> Vec<f64> {
        let size = covariance.row_count();
        let left_product = self.transform_columns(covariance);
        let transposed_matrix =
            DenseMatrix::from_fn(size, size, |row, column| left_product[(column, row)]);
        self.transform_columns(&transposed_matrix).diagonal()
    }

    /// Adds `change` to the centred parameter at `index`, in the raw parameters `raw_values`.
    pub fn add_centred(&self, raw_values: &mut [f64], index: usize, change: f64) {
        raw_values[index] += change;
        for entry in self.entries.iter().filter(|entry| entry.centred_index == index) {
            raw_values[entry.raw_index] += entry.coefficient * change;
        }
    }

    /// Returns a sort key under which [`Self::add_centred`] at `index` changes only parameters that
    /// sort later.
    pub fn get_sort_key(&self, index: usize) -> usize {
        self.entries.iter().position(|entry| entry.centred_index == index).unwrap_or(usize::MAX)
    }
}
