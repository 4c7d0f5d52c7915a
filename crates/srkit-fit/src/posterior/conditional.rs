//! A normal approximation to one subject's posterior, as a function of the group distribution.
//!
//! The sampler's coordinates z for a subject are the residuals standardised by it. If
//! the likelihood were normal, z would be standard normal whatever the group distribution is. So
//! a parameter that the rows determine is centred, one that they do not is non-centred, and any
//! other lies between. The approximation affects only efficiency, never the posterior.

use srkit_core::linalg::{DenseMatrix, InverseCholesky, LogProduct, dot_inline};

/// The number of leading parameters whose correlations are modelled. The cost is cubic in it.
pub(super) const MAX_DENSE_COUNT: usize = 16;

/// A concave quadratic approximation to one subject's log-likelihood.
#[derive(Clone, Debug)]
pub(super) struct QuadraticLikelihood {
    /// The unconstrained parameters about which it is expanded.
    pub point: Vec<f64>,
    pub gradient: Vec<f64>,
    /// The negative Hessian of the leading parameters.
    pub information: DenseMatrix,
    /// Its diagonal for the other parameters.
    pub tail_information: Vec<f64>,
}

impl QuadraticLikelihood {
    /// Creates the approximation whose maximum is at `point`, with a diagonal `information`.
    pub fn from_diagonal(point: Vec<f64>, information: &[f64]) -> Self {
        let dense_count = point.len().min(MAX_DENSE_COUNT);
        Self {
            gradient: vec![0.0; point.len()],
            information: DenseMatrix::from_fn(dense_count, dense_count, |row, column| {
                if row == column { information[row] } else { 0.0 }
            }),
            tail_information: information[dense_count..].to_vec(),
            point,
        }
    }
}

/// The normal distribution of the residuals ε = `mean` + Wᵀz, whose precision is A = I + SHS for
/// the group's SDs S and the information H.
#[derive(Clone, Debug, Default)]
pub(super) struct Conditional {
    pub mean: Vec<f64>,
    /// W for the leading parameters.
    pub factor: InverseCholesky,
    /// The diagonal of W for the others.
    pub tail_sds: Vec<f64>,
    /// ln det A.
    pub log_determinant: f64,
    scratch: Vec<f64>,
}

impl Conditional {
    /// Combines `likelihood` with the group's `means` and `sds`.
    pub fn update(&mut self, likelihood: &QuadraticLikelihood, means: &[f64], sds: &[f64]) {
        let dense_count = likelihood.information.row_count();
        let offsets = &mut self.scratch;
        offsets.clear();
        offsets.extend(likelihood.point.iter().zip(means).map(|(value, mean)| value - mean));
        self.mean.clear();
        let precision = self.factor.reset(dense_count);
        for row in 0..dense_count {
            let information = likelihood.information.column(row);
            for column in 0..=row {
                precision[row * dense_count + column] =
                    f64::from(row == column) + sds[row] * information[column] * sds[column];
            }
            self.mean
                .push(sds[row] * (likelihood.gradient[row] + dot_inline(information, offsets)));
        }
        let dense_log_determinant = self.factor.factorise();
        self.factor.multiply(&mut self.mean);
        self.factor.multiply_transposed(&mut self.mean);
        self.tail_sds.clear();
        let mut determinant = LogProduct::default();
        for (index, information) in (dense_count..).zip(&likelihood.tail_information) {
            let precision = 1.0 + sds[index] * information * sds[index];
            self.mean.push(
                sds[index] * (likelihood.gradient[index] + information * offsets[index])
                    / precision,
            );
            self.tail_sds.push(precision.sqrt().recip());
            determinant.multiply(precision);
        }
        self.log_determinant = dense_log_determinant + determinant.ln();
    }

    /// Overwrites `residuals` with those at the coordinates `z`.
    pub fn write_residuals(&self, z: &[f64], residuals: &mut [f64]) {
        residuals.copy_from_slice(z);
        self.multiply_transposed(residuals);
        for (residual, mean) in residuals.iter_mut().zip(&self.mean) {
            *residual += mean;
        }
    }

    /// Returns the coordinates z of `residuals`.
    pub fn compute_coordinates(&mut self, residuals: &[f64]) -> &[f64] {
        self.scratch.clear();
        self.scratch
            .extend(residuals.iter().zip(&self.mean).map(|(residual, mean)| residual - mean));
        let (dense, tail) = self.scratch.split_at_mut(self.factor.size());
        self.factor.solve_transposed(dense);
        for (value, sd) in tail.iter_mut().zip(&self.tail_sds) {
            *value /= sd;
        }
        &self.scratch
    }

    /// Returns the variance of the residual at `index`.
    pub fn compute_variance(&self, index: usize) -> f64 {
        match index.checked_sub(self.factor.size()) {
            Some(tail_index) => self.tail_sds[tail_index].powi(2),
            None => self.factor.compute_variance(index),
        }
    }

    /// Differentiates f = the log-likelihood − ½|ε|² − ½ ln det A, at the coordinates `z` and their
    /// `residuals`. `wrt_residuals` is the gradient of the log-likelihood by ε.
    ///
    /// It writes the derivatives by z to `wrt_z`. Then it passes `add_derivatives` each parameter's
    /// index, and the derivatives by its group mean and SD, both multiplied by that SD.
    pub fn differentiate(
        &mut self,
        [z, residuals, wrt_residuals]: [&[f64]; 3],
        wrt_z: &mut [f64],
        mut add_derivatives: impl FnMut(usize, f64, f64),
    ) {
        for (index, derivative) in wrt_z.iter_mut().enumerate() {
            *derivative = wrt_residuals[index] - residuals[index];
        }
        let (dense, tail) = wrt_z.split_at_mut(self.factor.size());
        self.factor.multiply(dense);
        self.scale_tail(tail);
        let mut newton_step = std::mem::take(&mut self.scratch);
        newton_step.copy_from_slice(wrt_z);
        self.multiply_transposed(&mut newton_step);
        for (index, (&residual, &step)) in residuals.iter().zip(&newton_step).enumerate() {
            // With w the column of W at `index`, the derivative of the Cholesky factor contributes
            // 2zᵀΦ(wwᵀ)·`wrt_z`, where Φ keeps the lower triangle and half of the diagonal.
            let (mut through_factor, mut partial_sum, mut variance) = (0.0, 0.0, 0.0);
            let mut add_element = |row: usize, element: f64| {
                let term = element * wrt_z[row];
                through_factor += z[row] * element * (2.0 * partial_sum + term);
                partial_sum += term;
                variance += element * element;
            };
            match index.checked_sub(self.factor.size()) {
                Some(tail_index) => add_element(index, self.tail_sds[tail_index]),
                None => {
                    for row in index..self.factor.size() {
                        add_element(row, self.factor.get_row(row)[index]);
                    }
                }
            }
            let through_mean = 2.0 * step * self.mean[index];
            let wrt_log_sd = residual * residual - 1.0 + variance + through_mean + through_factor;
            add_derivatives(index, residual + step, wrt_log_sd);
        }
        self.scratch = newton_step;
    }

    /// Overwrites `vector` with Wᵀ·`vector`.
    fn multiply_transposed(&self, vector: &mut [f64]) {
        let (dense, tail) = vector.split_at_mut(self.factor.size());
        self.factor.multiply_transposed(dense);
        self.scale_tail(tail);
    }

    fn scale_tail(&self, tail: &mut [f64]) {
        for (value, sd) in tail.iter_mut().zip(&self.tail_sds) {
            *value *= sd;
        }
    }
}
