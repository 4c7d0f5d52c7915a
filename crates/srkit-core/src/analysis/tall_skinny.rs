//! Parallel products of tall-skinny matrices.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use crate::TaskContext;

/// The number of rows per job is fixed, so that sums do not depend on the number of threads.
const ROWS_PER_JOB: usize = 1 << 11;

/// Returns `left`ᵀ·`right`.
pub fn transpose_multiply(
    left: MatRef<f64>,
    right: MatRef<f64>,
    context: &TaskContext,
) -> Mat<f64> {
    let partial_products = context.map((0..left.nrows()).step_by(ROWS_PER_JOB), |first_row| {
        let (height, mut partial_product) =
            (ROWS_PER_JOB.min(left.nrows() - first_row), Mat::zeros(left.ncols(), right.ncols()));
        let (left, right) = (left.subrows(first_row, height), right.subrows(first_row, height));
        matmul(&mut partial_product, Accum::Replace, left.transpose(), right, 1.0, Par::Seq);
        partial_product
    });
    partial_products
        .iter()
        .fold(Mat::zeros(left.ncols(), right.ncols()), |sum, partial_product| sum + partial_product)
}

/// Writes `factor`·`tall_matrix`·`coefficients` to `output`, or adds it with [`Accum::Add`].
pub fn multiply(
    output: MatMut<f64>,
    accum: Accum,
    tall_matrix: MatRef<f64>,
    coefficients: MatRef<f64>,
    factor: f64,
    context: &TaskContext,
) {
    context.map(split_row_bands(output, ROWS_PER_JOB), |(first_row, band)| {
        let height = band.nrows();
        matmul(band, accum, tall_matrix.subrows(first_row, height), coefficients, factor, Par::Seq);
    });
}

/// Overwrites the first columns of `tall_matrix` with `tall_matrix`·`coefficients`.
pub fn multiply_in_place(
    tall_matrix: MatMut<f64>,
    coefficients: MatRef<f64>,
    context: &TaskContext,
) {
    context.map(split_row_bands(tall_matrix, ROWS_PER_JOB), |(_, band)| {
        let original_band = band.to_owned();
        matmul(
            band.subcols_mut(0, coefficients.ncols()),
            Accum::Replace,
            original_band,
            coefficients,
            1.0,
            Par::Seq,
        );
    });
}

/// Splits `remaining_rows` into bands of `height` rows, and returns each with the index of its
/// first row.
pub fn split_row_bands(
    mut remaining_rows: MatMut<f64>,
    height: usize,
) -> Vec<(usize, MatMut<f64>)> {
    let mut bands = Vec::new();
    for first_row in (0..remaining_rows.nrows()).step_by(height) {
        let band_height = height.min(remaining_rows.nrows());
        let (band, lower_rows) = remaining_rows.split_at_row_mut(band_height);
        bands.push((first_row, band));
        remaining_rows = lower_rows;
    }
    bands
}
