//! The simulated distribution of a test statistic under the null hypothesis.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::replicate::SIGNIFICANCE_LEVEL;

/// A sample of statistics from the null model.
pub(super) struct NullDistribution {
    /// In descending order.
    statistics: Vec<f64>,
}

impl NullDistribution {
    pub fn new(mut statistics: Vec<f64>) -> Self {
        statistics.sort_by(|left, right| right.total_cmp(left));
        Self { statistics }
    }

    pub fn sample_size(&self) -> usize {
        self.statistics.len()
    }

    /// Returns the Monte Carlo p-value of `statistic`. It counts as one more member of the sample,
    /// which keeps the test's level exact (Phipson and Smyth 2010).
    pub fn compute_p_value(&self, statistic: f64) -> f64 {
        let exceeding_count =
            self.statistics.partition_point(|&null_statistic| null_statistic >= statistic);
        (1 + exceeding_count) as f64 / (1 + self.sample_size()) as f64
    }

    /// Returns the value that a significant statistic exceeds, unless the sample is too small.
    pub fn find_critical_value(&self) -> Option<f64> {
        self.statistics.get(self.find_critical_index()?).copied()
    }

    fn find_critical_index(&self) -> Option<usize> {
        ((SIGNIFICANCE_LEVEL * (1 + self.sample_size()) as f64) as usize).checked_sub(1)
    }

    /// Returns the standard deviation of `function` of the critical value that results from the
    /// sampling error of that value, by the exact bootstrap (Maritz and Jarrett 1978).
    pub fn compute_bootstrap_error(&self, function: impl Fn(f64) -> f64) -> f64 {
        let Some(critical_index) = self.find_critical_index() else { return 0.0 };
        let sample_size = self.sample_size();
        // The probability that a resample's critical value is among the first `count` statistics.
        let compute_cumulative_probability = |count: usize| {
            Binomial::new(count as f64 / sample_size as f64, sample_size as u64)
                .map_or(0.0, |binomial| binomial.sf(critical_index as u64))
        };
        let mut weighted_values = Vec::new();
        for (index, &statistic) in self.statistics.iter().enumerate() {
            let probability =
                compute_cumulative_probability(index + 1) - compute_cumulative_probability(index);
            if probability > 1e-12 {
                weighted_values.push((probability, function(statistic)));
            }
        }
        let mean: f64 =
            weighted_values.iter().map(|(probability, value)| probability * value).sum();
        let squares =
            weighted_values.iter().map(|(probability, value)| probability * (value - mean).powi(2));
        squares.sum::<f64>().sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistic_is_significant_if_and_only_if_it_exceeds_the_critical_value() {
        for sample_size in [18, 19, 20, 39, 100, 500] {
            let null_distribution =
                NullDistribution::new((0..sample_size).map(f64::from).collect());
            for statistic in (-2..2 * sample_size + 2)
                .map(|doubled_statistic| f64::from(doubled_statistic) / 2.0)
            {
                assert_eq!(
                    null_distribution.compute_p_value(statistic) <= SIGNIFICANCE_LEVEL,
                    null_distribution
                        .find_critical_value()
                        .is_some_and(|critical_value| statistic > critical_value)
                );
            }
        }
    }
}
