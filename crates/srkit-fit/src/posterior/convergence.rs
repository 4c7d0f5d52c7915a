//! Summaries of draws, with the rank-normalised split R-hat and the bulk effective sample size
//! (Vehtari et al. 2021).

use srkit_core::linalg::dot;

use crate::parameter::compute_normal_quantile;

/// Returns the mean and the sample SD of `values`.
pub(crate) fn compute_mean_and_sd(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    // Differences from the first value keep the precision of values far from 0.
    let mean = values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / count;
    let sum_of_squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (sum_of_squares / (count - 1.0)).sqrt())
}

/// Returns the quantiles of `values` at `probabilities` by linear interpolation, and reorders them.
pub(crate) fn compute_quantiles<const COUNT: usize>(
    values: &mut [f64],
    probabilities: [f64; COUNT],
) -> [f64; COUNT] {
    probabilities.map(|probability| {
        let rank = probability * (values.len() - 1) as f64;
        let (_, &mut lower, higher_values) =
            values.select_nth_unstable_by(rank as usize, f64::total_cmp);
        let upper = higher_values.iter().copied().reduce(f64::min).unwrap_or(lower);
        lower + rank.fract() * (upper - lower)
    })
}

/// The convergence diagnostics of one quantity.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Convergence {
    /// The larger of the R-hats of the values and of their distances from the median.
    pub rhat: f64,
    pub ess: f64,
}

impl Convergence {
    /// Takes the `values` of `chain_count` chains in turn, each with at least four. Chains that
    /// never moved have an infinite R-hat.
    pub fn new(values: &[f64], chain_count: usize) -> Self {
        let chain_length = values.len() / chain_count;
        let half_length = chain_length / 2;
        let mut halves = Vec::with_capacity(values.len());
        for chain in values.chunks(chain_length) {
            halves.extend(&chain[..half_length]);
            halves.extend(&chain[chain_length - half_length..]);
        }
        let [median] = compute_quantiles(&mut halves.clone(), [0.5]);
        let distances: Vec<f64> = halves.iter().map(|value: &f64| (value - median).abs()).collect();
        let [bulk, folded] = [halves, distances]
            .map(|values| SplitChains::new(normalize_ranks(&values), half_length));
        if bulk.within_variance < 1e-20 {
            return Self { rhat: f64::INFINITY, ess: chain_count as f64 };
        }
        Self { rhat: bulk.compute_rhat().max(folded.compute_rhat()), ess: bulk.compute_ess() }
    }
}

/// Returns the normal score of each value's rank. Ties share their mean rank.
fn normalize_ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_unstable_by(|&left, &right| values[left].total_cmp(&values[right]));
    let (mut scores, mut lower_count) = (vec![0.0; values.len()], 0);
    for ties in order.chunk_by(|&left, &right| values[left] == values[right]) {
        let rank = lower_count as f64 + (ties.len() + 1) as f64 / 2.0;
        let score = compute_normal_quantile((rank - 0.375) / (values.len() as f64 + 0.25));
        for &index in ties {
            scores[index] = score;
        }
        lower_count += ties.len();
    }
    scores
}

struct SplitChains {
    /// Each chain's deviations from its own mean, concatenated.
    deviations: Vec<f64>,
    length: usize,
    within_variance: f64,
    /// The estimate of the posterior variance, which includes that between chains.
    total_variance: f64,
}

impl SplitChains {
    fn new(mut deviations: Vec<f64>, length: usize) -> Self {
        let mut means = Vec::new();
        for chain in deviations.chunks_mut(length) {
            let mean = chain.iter().sum::<f64>() / length as f64;
            chain.iter_mut().for_each(|value| *value -= mean);
            means.push(mean);
        }
        let sum_of_squares = dot(&deviations, &deviations);
        Self {
            within_variance: sum_of_squares / (deviations.len() - means.len()) as f64,
            total_variance: sum_of_squares / deviations.len() as f64
                + compute_mean_and_sd(&means).1.powi(2),
            deviations,
            length,
        }
    }

    fn compute_rhat(&self) -> f64 {
        (self.total_variance / self.within_variance).sqrt()
    }

    fn compute_autocorrelation(&self, lag: usize) -> f64 {
        let chains = self.deviations.chunks(self.length);
        let sum: f64 = chains.map(|chain| dot(&chain[lag..], &chain[..self.length - lag])).sum();
        1.0 - (self.within_variance - sum / self.deviations.len() as f64) / self.total_variance
    }

    /// Sums the autocorrelations by Geyer's initial monotone sequence of pairs.
    fn compute_ess(&self) -> f64 {
        let (mut even_correlation, mut odd_correlation) = (1.0, self.compute_autocorrelation(1));
        let (mut sum, mut min_pair_sum, mut lag) = (0.0, f64::INFINITY, 0);
        while even_correlation + odd_correlation > 0.0 && lag + 4 < self.length {
            min_pair_sum = min_pair_sum.min(even_correlation + odd_correlation);
            sum += min_pair_sum;
            lag += 2;
            even_correlation = self.compute_autocorrelation(lag);
            odd_correlation = self.compute_autocorrelation(lag + 1);
        }
        let count = self.deviations.len() as f64;
        let autocorrelation_time = 2.0 * sum - 1.0 + even_correlation.max(0.0);
        count / autocorrelation_time.max(count.log10().recip())
    }
}

#[cfg(test)]
mod tests {
    use srkit_core::random::{create_rng, sample_normal};

    use super::*;

    fn sample_autoregressive_values(correlation: f64, count: usize) -> Vec<f64> {
        let (mut rng, mut value) = (create_rng(1, 0), 0.0);
        let sample_next = |_| {
            value = correlation * value + sample_normal(&mut rng);
            value
        };
        (0..count).map(sample_next).collect()
    }

    #[test]
    fn ess_is_that_of_an_autoregressive_process() {
        for correlation in [-0.3, 0.0, 0.7] {
            let Convergence { rhat, ess } =
                Convergence::new(&sample_autoregressive_values(correlation, 80_000), 4);
            let expected = 80_000.0 * (1.0 - correlation) / (1.0 + correlation);
            assert!(
                (ess / expected - 1.0).abs() < 0.1 && rhat < 1.001,
                "{ess} for {expected}, {rhat}"
            );
        }
    }

    #[test]
    fn rhat_detects_a_chain_with_another_location_or_scale_or_no_movement() {
        let changes: [fn(f64) -> f64; 2] = [|value| value + 1.0, |value| 3.0 * value];
        for change in changes {
            let mut values = sample_autoregressive_values(0.0, 2000);
            values[..500].iter_mut().for_each(|value| *value = change(*value));
            assert!(Convergence::new(&values, 4).rhat > 1.05);
        }
        assert_eq!(Convergence::new(&[2.0; 40], 4).rhat, f64::INFINITY);
    }

    #[test]
    fn quantiles_interpolate_linearly() {
        assert_eq!(
            compute_quantiles(&mut [4.0, 1.0, 2.0, 8.0, 0.0], [0.0, 0.375, 0.875, 1.0]),
            [0.0, 1.5, 6.0, 8.0]
        );
    }
}
