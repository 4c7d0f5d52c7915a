//! Tests of dense matrices against closed forms.

mod reference;

use reference::compute_relative_error;
use srkit_core::linalg::DenseMatrix;

fn create_matrix(rows: [[f64; 2]; 2]) -> DenseMatrix {
    DenseMatrix::from_fn(2, 2, |row, column| rows[row][column])
}

#[test]
fn products_match_their_definitions() {
    let matrix = create_matrix([[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!(matrix.mul_vector(&[1.0, 10.0]), [21.0, 43.0]);
    assert_eq!(matrix.transpose_mul_vector(&[1.0, 10.0]), [31.0, 42.0]);
    assert_eq!(matrix.transpose_mul(&matrix).column(1), [14.0, 20.0]);

    let mut product = [f64::NAN; 2];
    matrix.mul_vector_into(&[1.0, 10.0], &mut product);
    assert_eq!(product, [21.0, 43.0]);
    matrix.transpose_mul_vector_into(&[1.0, 10.0], &mut product);
    assert_eq!(product, [31.0, 42.0]);
}

#[test]
fn cholesky_gives_the_solution_and_the_determinant() {
    let cholesky = create_matrix([[4.0, 2.0], [2.0, 3.0]]).cholesky().unwrap();
    assert!(compute_relative_error(&cholesky.solve(&[8.0, 8.0]), &[1.0, 2.0]) < 1e-14);
    assert!((cholesky.log_determinant() - 8f64.ln()).abs() < 1e-14);
}

#[test]
fn regularization_reflects_a_negative_eigenvalue() {
    // The eigenvalues are 3 for (1, 1) and −1 for (1, −1).
    let matrix = create_matrix([[1.0, 2.0], [2.0, 1.0]]);
    assert!(matrix.cholesky().is_none());
    let solution = matrix.solve_regularized(&[4.0, 2.0]).unwrap();
    assert!(compute_relative_error(&solution, &[2.0, 0.0]) < 1e-12);
}
