//! Statistics of the observed responses, with their intervals over simulated replicates.

use srkit_fit::PredictiveSample;

/// The largest magnitude that is plotted, so that the range of an axis is finite.
const MAX_MAGNITUDE: f64 = 1e100;

/// A statistic of the observed responses, and its central 95% interval over the replicates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct PredictiveCheck {
    /// The value on the horizontal axis.
    pub x: f64,
    pub observed_value: f64,
    /// The median over the replicates.
    pub median: f64,
    pub limits: [f64; 2],
}

impl PredictiveCheck {
    /// Applies `compute_statistic` to the observed responses and to each replicate. Returns `None`
    /// if the observed value is undefined or overflows. A replicate's value that overflows is clamped.
    pub fn new(
        sample: &PredictiveSample,
        x: f64,
        compute_statistic: impl Fn(&[f64]) -> f64,
    ) -> Option<Self> {
        let observed_value = compute_statistic(&sample.observed_responses);
        let replicates = sample.replicates.iter();
        // `min` also replaces NaN, which is the SD of values that include infinity.
        #[allow(clippy::manual_clamp, reason = "`clamp` would keep NaN")]
        let mut values: Vec<f64> = replicates
            .map(|replicate| compute_statistic(replicate).min(MAX_MAGNITUDE).max(-MAX_MAGNITUDE))
            .collect();
        values.sort_unstable_by(f64::total_cmp);
        let [lower, median, upper] =
            [0.025, 0.5, 0.975].map(|probability| get_quantile(&values, probability));
        let is_plottable = observed_value.abs() < MAX_MAGNITUDE && !values.is_empty();
        is_plottable.then_some(Self { x, observed_value, median, limits: [lower, upper] })
    }

    /// Returns the check with its median subtracted from every value.
    pub fn subtract_median(&self) -> Self {
        Self {
            x: self.x,
            observed_value: self.observed_value - self.median,
            median: 0.0,
            limits: self.limits.map(|limit| limit - self.median),
        }
    }
}

/// Returns the linearly interpolated quantile of `sorted_values`, or NaN if there are none.
pub(super) fn get_quantile(sorted_values: &[f64], probability: f64) -> f64 {
    let Some(last_index) = sorted_values.len().checked_sub(1) else { return f64::NAN };
    let position = probability * last_index as f64;
    let [lower, upper] = [position.floor(), position.ceil()].map(|x| sorted_values[x as usize]);
    lower + position.fract() * (upper - lower)
}

/// Returns the mean of the `values` at `indices`.
pub(super) fn compute_mean(values: &[f64], indices: &[usize]) -> f64 {
    indices.iter().map(|&index| values[index]).sum::<f64>() / indices.len() as f64
}

/// Returns the sample SD of the `values` at `indices`, which is NaN for one value.
pub(super) fn compute_sd(values: &[f64], indices: &[usize]) -> f64 {
    let mean = compute_mean(values, indices);
    let sum_of_squares: f64 = indices.iter().map(|&index| (values[index] - mean).powi(2)).sum();
    (sum_of_squares / (indices.len() as f64 - 1.0)).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_sample(replicates: Vec<Vec<f64>>) -> PredictiveSample {
        PredictiveSample { row_indices: vec![0, 1], observed_responses: vec![1.0, 3.0], replicates }
    }

    #[test]
    fn the_limits_are_the_quantiles_of_the_replicated_statistic() {
        let sample =
            create_sample((0..=100).rev().map(|value| vec![f64::from(value); 2]).collect());
        let check = PredictiveCheck::new(&sample, 7.0, |values| compute_mean(values, &[0, 1]));
        assert_eq!(
            check,
            Some(PredictiveCheck {
                x: 7.0,
                observed_value: 2.0,
                median: 50.0,
                limits: [2.5, 97.5]
            })
        );
    }

    #[test]
    fn an_undefined_statistic_is_omitted_and_an_overflow_is_clamped() {
        let sample = create_sample(vec![vec![0.0, f64::INFINITY]]);
        let check_sd =
            |indices| PredictiveCheck::new(&sample, 0.0, |values| compute_sd(values, indices));
        assert_eq!(check_sd(&[0]), None);
        assert_eq!(check_sd(&[0, 1]).map(|check| check.limits), Some([MAX_MAGNITUDE; 2]));
    }
}
