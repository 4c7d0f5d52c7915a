//! Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari et al. 2024).

/// A tail with fewer samples than this is not smoothed, and its shape is reported as infinite.
const MIN_TAIL_LENGTH: usize = 5;
/// The shape's estimate is shrunk toward 0.5 as if by this many samples.
const SHAPE_PRIOR_COUNT: f64 = 10.0;

/// Returns ln Σ exp(`values`).
pub(crate) fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let max_value = values.clone().fold(f64::MIN, f64::max);
    max_value + values.map(|value| (value - max_value).exp()).sum::<f64>().ln()
}

/// The prediction of one subject from the posterior without them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LeaveOneOut {
    /// The expected log predictive density.
    pub elpd: f64,
    /// The shape of the tail of the importance ratios. Above 0.7, `elpd` is unreliable.
    pub pareto_k: f64,
}

impl LeaveOneOut {
    /// Takes the subject's log-likelihood under each draw from the full posterior.
    pub fn new(log_likelihoods: &[f64]) -> Self {
        let mut sorted_values = log_likelihoods.to_vec();
        sorted_values.sort_by(|left, right| right.total_cmp(left));
        let min_value = sorted_values[sorted_values.len() - 1];
        let mut log_ratios: Vec<f64> =
            sorted_values.iter().map(|value| min_value - value).collect();
        let pareto_k = smooth_tail(&mut log_ratios);
        let log_terms =
            log_ratios.iter().zip(&sorted_values).map(|(log_ratio, value)| log_ratio + value);
        Self { elpd: log_sum_exp(log_terms) - log_sum_exp(log_ratios.iter().copied()), pareto_k }
    }
}

/// Replaces the largest of the ascending `log_ratios`, whose maximum is 0, by the quantiles of a
/// generalised Pareto distribution. Returns its shape.
fn smooth_tail(log_ratios: &mut [f64]) -> f64 {
    let count = log_ratios.len() as f64;
    let max_tail_length = (count / 5.0).min(3.0 * count.sqrt()).ceil() as usize;
    let cutoff_index = log_ratios.len().saturating_sub(max_tail_length + 1);
    let log_cutoff = log_ratios[cutoff_index].max(f64::MIN_POSITIVE.ln());
    let tail_start = log_ratios.partition_point(|&log_ratio| log_ratio <= log_cutoff);
    let (tail, cutoff) = (&mut log_ratios[tail_start..], log_cutoff.exp());
    if tail.len() < MIN_TAIL_LENGTH {
        return f64::INFINITY;
    }
    let excesses: Vec<f64> = tail.iter().map(|log_ratio| log_ratio.exp() - cutoff).collect();
    let (shape, scale) = fit_generalized_pareto(&excesses);
    if !(shape.is_finite() && scale > 0.0) {
        return f64::INFINITY;
    }
    for (rank, log_ratio) in tail.iter_mut().enumerate() {
        let probability = (rank as f64 + 0.5) / excesses.len() as f64;
        let quantile = scale * (-shape * (-probability).ln_1p()).exp_m1() / shape;
        *log_ratio = (cutoff + quantile).ln().min(0.0);
    }
    shape
}

/// Returns the shape and the scale for ascending `excesses`, by the empirical Bayes method of Zhang
/// and Stephens (2009). It averages θ = −shape/scale over a grid, weighted by the likelihood.
fn fit_generalized_pareto(excesses: &[f64]) -> (f64, f64) {
    let count = excesses.len() as f64;
    let compute_shape =
        |theta: f64| excesses.iter().map(|excess| (-theta * excess).ln_1p()).sum::<f64>() / count;
    let (quartile, max_excess) =
        (excesses[(count / 4.0 + 0.5) as usize - 1], excesses[excesses.len() - 1]);
    let grid_size = 30 + excesses.len().isqrt();
    let thetas: Vec<f64> = (0..grid_size)
        .map(|index| {
            max_excess.recip()
                + (1.0 - (grid_size as f64 / (index as f64 + 0.5)).sqrt()) / (3.0 * quartile)
        })
        .collect();
    let compute_log_likelihood = |&theta: &f64| {
        let shape = compute_shape(theta);
        count * ((-theta / shape).ln() - shape - 1.0)
    };
    let log_likelihoods: Vec<f64> = thetas.iter().map(compute_log_likelihood).collect();
    let log_total = log_sum_exp(log_likelihoods.iter().copied());
    let theta: f64 = thetas
        .iter()
        .zip(&log_likelihoods)
        .map(|(theta, value)| theta * (value - log_total).exp())
        .sum();
    let shape = compute_shape(theta);
    ((count * shape + SHAPE_PRIOR_COUNT * 0.5) / (count + SHAPE_PRIOR_COUNT), -shape / theta)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parameter::compute_normal_quantile;

    const DRAW_COUNT: usize = 20_000;

    fn iterate_probabilities() -> impl Iterator<Item = f64> {
        (0..DRAW_COUNT).map(|index| (index as f64 + 0.5) / DRAW_COUNT as f64)
    }

    #[test]
    fn the_shape_of_pareto_ratios_is_recovered() {
        for shape in [0.2, 0.5, 0.9] {
            let log_likelihoods: Vec<f64> =
                iterate_probabilities().map(|level| shape * level.ln()).collect();
            let actual = LeaveOneOut::new(&log_likelihoods).pareto_k;
            assert!((actual - shape).abs() < 0.02, "{actual} is not {shape}");
        }
    }

    /// Without y = 2, the mean of y ~ N(μ, 1) has the posterior N(0, 1/9). With it, N(0.2, 1/10).
    #[test]
    fn elpd_is_the_predictive_density_of_a_normal_model() {
        let compute_log_density = |deviation: f64, variance: f64| {
            -(deviation * deviation / variance + (std::f64::consts::TAU * variance).ln()) / 2.0
        };
        let means = iterate_probabilities()
            .map(|level| 0.2 + compute_normal_quantile(level) * 0.1f64.sqrt());
        let log_likelihoods: Vec<f64> =
            means.map(|mean| compute_log_density(2.0 - mean, 1.0)).collect();
        let expected = compute_log_density(2.0, 1.0 + 1.0 / 9.0);
        assert!((LeaveOneOut::new(&log_likelihoods).elpd - expected).abs() < 2e-3);
    }
}
