//! Collinearity of the regressors within subjects, by variance inflation factors.

use srkit_core::linalg::{DenseMatrix, add_scaled, dot};
use srkit_core::message::format_quoted_list;

use crate::model::{Regressor, SubjectData};

/// A regressor is collinear if the others explain all but this fraction of its variance.
const MIN_TOLERANCE: f64 = 0.05;

/// Returns the cross products of the columns of `design`, which holds the `regressors` of
/// `subject`. The columns are centred if there is an intercept.
pub(super) fn compute_centred_products(
    mut design: DenseMatrix,
    subject: &SubjectData,
    regressors: &[Regressor],
) -> DenseMatrix {
    let (ones, row_count) = (vec![1.0; design.row_count()], design.row_count() as f64);
    // Dense columns are centred before the product, for precision, and sparse ones after it, to
    // keep their zeros.
    let mut sparse_means = vec![0.0; design.column_count()];
    if regressors.iter().any(Regressor::is_intercept) {
        for (index, sparse_mean) in sparse_means.iter_mut().enumerate() {
            let mean = dot(design.column(index), &ones) / row_count;
            match subject.sparsity.get_rows(index) {
                Some(_) => *sparse_mean = mean,
                None => add_scaled(design.column_mut(index), -mean, &ones),
            }
        }
    }
    let mut products = subject.sparsity.compute_cross_product(&design, &design);
    for (index, mean) in sparse_means.iter().enumerate() {
        add_scaled(products.column_mut(index), -mean * row_count, &sparse_means);
    }
    products
}

/// Returns a warning that names the collinear `regressors`, given the sum of their cross
/// `products`.
pub(super) fn warn_of_collinearity(
    regressors: &[Regressor],
    products: &DenseMatrix,
) -> Option<String> {
    let varying_indices: Vec<usize> = (0..regressors.len())
        .filter(|&index| !regressors[index].is_intercept() && products[(index, index)] > 0.0)
        .collect();
    if varying_indices.len() < 2 {
        return None;
    }
    let inverse = products.principal_submatrix(&varying_indices).invert_regularized()?;
    let mut names = Vec::new();
    for (&index, inverse_entry) in varying_indices.iter().zip(inverse.diagonal()) {
        let inflation_factor = inverse_entry * products[(index, index)];
        if inflation_factor * MIN_TOLERANCE > 1.0 {
            names.push(&regressors[index].name);
        }
    }
    if names.is_empty() {
        return None;
    }
    Some(format!(
        "These terms are collinear: {}. Other terms explain over 95% of each within subjects, so \
         their weights trade off.",
        format_quoted_list(&names)
    ))
}
