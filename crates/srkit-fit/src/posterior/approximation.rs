//! Fitting each subject's quadratic approximation, by Gaussian variational inference.
//!
//! The likelihood's gradient is regressed on points that span the subject's approximate posterior.
//! That averages the curvature over the posterior, which for a weakly identified rate differs
//! greatly from the curvature at the mode.

use srkit_core::Result;
use srkit_core::linalg::{DenseMatrix, add_scaled};

use super::chunk::MemberChunk;
use super::conditional::{MAX_DENSE_COUNT, QuadraticLikelihood};
use super::hierarchy::GroupValues;

/// The weight of a new estimate against the previous one.
const STEP_SIZE: f64 = 0.7;
/// The limit on the number of pairs of points.
const MAX_PAIR_COUNT: usize = 64;

/// Sums over subjects of the approximate posterior moments of each parameter's residual.
#[derive(Clone, Debug)]
pub(super) struct ResidualMoments {
    pub means: Vec<f64>,
    pub squared_means: Vec<f64>,
    pub variances: Vec<f64>,
}

impl ResidualMoments {
    pub fn zeros(parameter_count: usize) -> Self {
        let zeros = vec![0.0; parameter_count];
        Self { means: zeros.clone(), squared_means: zeros.clone(), variances: zeros }
    }

    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        add_scaled(&mut self.means, factor, &other.means);
        add_scaled(&mut self.squared_means, factor, &other.squared_means);
        add_scaled(&mut self.variances, factor, &other.variances);
    }

    fn add_residual(&mut self, index: usize, mean: f64, variance: f64) {
        self.means[index] += mean;
        self.squared_means[index] += mean * mean;
        self.variances[index] += variance;
    }
}

/// The regression of the log-likelihood's gradient g on the coordinates z. Gradients are by the
/// residuals.
struct GradientRegression {
    mean_gradient: Vec<f64>,
    /// For the leading parameters, −E\[z·gᵀ\].
    products: DenseMatrix,
    /// Its diagonal for the others.
    tail_products: Vec<f64>,
    /// Those of the weights that are integrated out.
    weight_moments: ResidualMoments,
}

/// Returns the coordinate at `index` of the point at `pair_index`, from a Hadamard matrix. Its
/// columns are orthogonal, but beyond [`MAX_PAIR_COUNT`] they repeat those after the dense block.
fn get_design_coordinate(pair_index: usize, index: usize) -> f64 {
    let column = match index.checked_sub(MAX_DENSE_COUNT) {
        Some(tail_index) => MAX_DENSE_COUNT + tail_index % (MAX_PAIR_COUNT - MAX_DENSE_COUNT),
        None => index,
    };
    if (pair_index & column).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 }
}

impl MemberChunk<'_> {
    /// Improves each member's approximation under `group` by one step, which moves no parameter by
    /// more than its entry of `units`. Returns the moments of the members' residuals.
    pub fn update_approximations(
        &mut self,
        group: &GroupValues,
        units: &[f64],
    ) -> Result<ResidualMoments> {
        let mut moments = ResidualMoments::zeros(self.means.len());
        for member_index in 0..self.members.len() {
            self.select_member(member_index, group);
            let previous_mean = self.conditional.mean.clone();
            let regression = self.regress_gradient(group)?;
            if let Some(regression) = regression
                && self.apply_regression(member_index, group, &regression)
            {
                moments.add_scaled(1.0, &regression.weight_moments);
                self.limit_step(member_index, group, &previous_mean, units);
            } else {
                self.narrow_approximation(member_index, group);
            }
            self.select_member(member_index, group);
            for (index, &mean) in self.conditional.mean.iter().enumerate() {
                moments.add_residual(index, mean, self.conditional.compute_variance(index));
            }
        }
        Ok(moments)
    }

    /// Evaluates the selected member at antithetic pairs of points. Returns `None` if the
    /// likelihood is not finite at one.
    fn regress_gradient(&mut self, group: &GroupValues) -> Result<Option<GradientRegression>> {
        let (sampled_count, dense_count) = (self.residuals.len(), self.conditional.factor.size());
        let point_count = 2 * sampled_count.next_power_of_two().min(MAX_PAIR_COUNT);
        let weight = (point_count as f64).recip();
        let mut regression = GradientRegression {
            mean_gradient: vec![0.0; sampled_count],
            products: DenseMatrix::zeros(dense_count, dense_count),
            tail_products: vec![0.0; sampled_count - dense_count],
            weight_moments: ResidualMoments::zeros(self.means.len()),
        };
        let mut weight_moments = regression.weight_moments.clone();
        for point_index in 0..point_count {
            let sign = if point_index % 2 == 0 { 1.0 } else { -1.0 };
            let z: Vec<f64> = (0..sampled_count)
                .map(|index| sign * get_design_coordinate(point_index / 2, index))
                .collect();
            self.conditional.write_residuals(&z, &mut self.residuals);
            if !self.compute_log_likelihood(group, true)?.is_finite() {
                return Ok(None);
            }
            add_scaled(&mut regression.mean_gradient, weight, &self.wrt_residuals);
            for (index, derivative) in self.wrt_residuals.iter().enumerate() {
                match index.checked_sub(dense_count) {
                    Some(tail_index) => {
                        regression.tail_products[tail_index] -= weight * derivative * z[index]
                    }
                    None => {
                        add_scaled(regression.products.column_mut(index), -weight * derivative, &z)
                    }
                }
            }
            self.likelihoods.visit_weight_moments(|index, mean, variance| {
                weight_moments.add_residual(sampled_count + index, mean, variance);
            });
        }
        regression.weight_moments.add_scaled(weight, &weight_moments);
        Ok(Some(regression))
    }

    /// Expands the approximation of the selected member, at `member_index`, about their conditional
    /// mean. Returns false, and changes nothing, if its information would not be finite.
    fn apply_regression(
        &mut self,
        member_index: usize,
        group: &GroupValues,
        regression: &GradientRegression,
    ) -> bool {
        let (conditional, dense_count) = (&self.conditional, self.conditional.factor.size());
        let mut products = regression.products.clone();
        for column in 0..dense_count {
            conditional.factor.solve(products.column_mut(column));
        }
        let symmetric_products = DenseMatrix::from_fn(dense_count, dense_count, |row, column| {
            products[(row, column)].midpoint(products[(column, row)])
        });
        let Some(information) = symmetric_products.clip_negative_eigenvalues() else {
            return false;
        };
        let inverse_sds: Vec<f64> = group.sds.iter().map(|sd| sd.recip()).collect();
        let approximation = &mut self.approximations[member_index];
        let mut change = information.scale_symmetrically(&inverse_sds);
        change.add_scaled(-1.0, &approximation.information);
        approximation.information.add_scaled(STEP_SIZE, &change);
        for (tail_index, information) in approximation.tail_information.iter_mut().enumerate() {
            let curvature = regression.tail_products[tail_index] / conditional.tail_sds[tail_index];
            let estimate = curvature.max(0.0) * inverse_sds[dense_count + tail_index].powi(2);
            *information += STEP_SIZE * (estimate - *information);
        }
        for (index, residual) in conditional.mean.iter().enumerate() {
            approximation.point[index] = self.means[index] + group.sds[index] * residual;
            approximation.gradient[index] = regression.mean_gradient[index] * inverse_sds[index];
        }
        true
    }

    /// Shortens the Newton step that the approximation at `member_index` takes from
    /// `previous_mean`, about which it is expanded.
    fn limit_step(
        &mut self,
        member_index: usize,
        group: &GroupValues,
        previous_mean: &[f64],
        units: &[f64],
    ) {
        self.select_member(member_index, group);
        let mut fraction = STEP_SIZE;
        for (index, (mean, previous_mean)) in
            self.conditional.mean.iter().zip(previous_mean).enumerate()
        {
            fraction =
                fraction.min(units[index] / (group.sds[index] * (mean - previous_mean).abs()));
        }
        // The step is proportional to the difference between the gradient and that of the prior.
        for (index, derivative) in self.approximations[member_index].gradient.iter_mut().enumerate()
        {
            let stationary_derivative = previous_mean[index] / group.sds[index];
            *derivative = stationary_derivative + fraction * (*derivative - stationary_derivative);
        }
    }

    /// Halves the width of the selected member's conditional, at `member_index`, and moves it
    /// halfway to the group mean, away from the points at which the likelihood is not finite.
    fn narrow_approximation(&mut self, member_index: usize, group: &GroupValues) {
        let (mut point, mut information) = (Vec::new(), Vec::new());
        for (index, residual) in self.conditional.mean.iter().enumerate() {
            point.push(self.means[index] + group.sds[index] * residual / 2.0);
            information
                .push(4.0 / (self.conditional.compute_variance(index) * group.sds[index].powi(2)));
        }
        self.approximations[member_index] = QuadraticLikelihood::from_diagonal(point, &information);
    }
}
