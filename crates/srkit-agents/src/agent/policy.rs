//! Action selection from action values.

use serde::{Deserialize, Serialize};
use srkit_core::random::{Rng, SeededRng, sample_uniform};

/// Values within this fraction of the maximum are tied with it, so that rounding errors do not
/// break ties.
const TIE_TOLERANCE: f64 = 1e-10;

/// How actions are selected from their values. A value of NaN marks a masked action, which is never
/// selected.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Policy {
    /// ε-greedy, with this ε. Ties are broken uniformly at random.
    Greedy(f64),
    /// In proportion to exp(β·value), with this inverse temperature β.
    Softmax(f64),
}

impl Policy {
    /// Samples an index into `values`.
    #[inline(always)]
    pub fn sample_action(self, values: &[f64], rng: &mut SeededRng) -> usize {
        match self {
            Self::Greedy(epsilon) => {
                // The high half of one draw decides whether to explore, and the low half selects.
                let bits = rng.next_u64();
                let should_explore = f64::from((bits >> 32) as u32) < epsilon * 2f64.powi(32);
                let threshold = if should_explore {
                    f64::NEG_INFINITY
                } else {
                    compute_tie_threshold(find_max(values))
                };
                sample_above_threshold(values, threshold, bits as u32)
            }
            Self::Softmax(beta) => sample_softmax(values, beta, sample_uniform(rng)),
        }
    }

    /// Replaces the action `values` of one state by their probabilities.
    pub fn convert_to_probabilities(self, values: &mut [f64]) {
        let max_value = find_max(values);
        let action_count = values.iter().filter(|value| !value.is_nan()).count() as f64;
        let (epsilon, compute_weight): (f64, &dyn Fn(f64) -> f64) = match self {
            Self::Greedy(epsilon) => (epsilon, &|value| f64::from(is_tied(value, max_value))),
            Self::Softmax(beta) => (0.0, &move |value| (beta * (value - max_value)).exp()),
        };
        let total_weight: f64 =
            values.iter().filter(|value| !value.is_nan()).map(|&value| compute_weight(value)).sum();
        for value in values {
            *value = if value.is_nan() {
                0.0
            } else {
                epsilon / action_count + (1.0 - epsilon) * compute_weight(*value) / total_weight
            };
        }
    }
}

/// Returns the maximum of the `values` that are not NaN, or −∞ if there are none.
#[inline]
pub fn find_max(values: &[f64]) -> f64 {
    values.iter().fold(f64::NEG_INFINITY, |max, &value| if value > max { value } else { max })
}

#[inline]
pub fn is_tied(value: f64, max_value: f64) -> bool {
    value >= compute_tie_threshold(max_value)
}

#[inline]
fn compute_tie_threshold(max_value: f64) -> f64 {
    max_value - TIE_TOLERANCE * max_value.abs()
}

/// Returns the index at `quantile` of the softmax distribution.
fn sample_softmax(values: &[f64], beta: f64, quantile: f64) -> usize {
    let max_value = find_max(values);
    let last_index = values.iter().rposition(|value| !value.is_nan()).unwrap_or(0);
    let compute_weight =
        |value: &f64| if value.is_nan() { 0.0 } else { (beta * (value - max_value)).exp() };
    let mut remaining_weight = quantile * values.iter().map(compute_weight).sum::<f64>();
    for (index, value) in values[..last_index].iter().enumerate() {
        remaining_weight -= compute_weight(value);
        if remaining_weight < 0.0 {
            return index;
        }
    }
    last_index
}

/// Returns the index of the maximum of `values`, with ties broken at random.
pub fn sample_argmax(values: &[f64], rng: &mut SeededRng) -> usize {
    sample_above_threshold(values, compute_tie_threshold(find_max(values)), rng.next_u32())
}

/// Returns the index of one of the `values` that are at least `threshold`, selected by
/// `random_bits`. It is branch-free, since the result is unpredictable.
#[inline(always)]
fn sample_above_threshold(values: &[f64], threshold: f64, random_bits: u32) -> usize {
    let is_candidate = |value: &f64| u64::from(*value >= threshold);
    let selected_rank =
        (u64::from(random_bits) * values.iter().map(is_candidate).sum::<u64>()) >> 32;
    let (mut candidate_count, mut index) = (0, 0);
    for value in &values[..values.len() - 1] {
        candidate_count += is_candidate(value);
        index += usize::from(candidate_count <= selected_rank);
    }
    index
}

/// Returns `selected_pair` if it is tied for the maximum of the action `values` of a state, whose
/// first pair is `first_pair`, and otherwise a greedy pair. Without rewards, an SR that bootstraps
/// from this pair is therefore on-policy.
#[inline(always)]
pub fn select_greedy_pair(
    first_pair: usize,
    selected_pair: usize,
    values: &[f64],
    rng: &mut SeededRng,
) -> usize {
    if is_tied(values[selected_pair - first_pair], find_max(values)) {
        selected_pair
    } else {
        first_pair + sample_argmax(values, rng)
    }
}
