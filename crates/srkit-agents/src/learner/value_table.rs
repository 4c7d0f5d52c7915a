//! Model-free learning: Q\[s, a\] += α(r + γ·Q\[s′, a′\] − Q\[s, a\]).

use std::ops::Range;

use serde::{Deserialize, Serialize};
use srkit_core::dual::Dual;
use srkit_core::td::apply_delta_rule;

use crate::Availability;

/// A smaller eligibility trace changes no value by as much as a rounding error.
const MIN_ELIGIBILITY: f64 = 1e-17;

/// A table of values that are learned by TD(λ), with replacing traces. They start at 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TdValueTable<const PARTS: usize = 1> {
    values: Vec<Dual<PARTS>>,
    alpha: Dual<PARTS>,
    gamma: Dual<PARTS>,
    /// γλ.
    decay: Dual<PARTS>,
    /// The entries that were visited earlier in the episode, each with its eligibility.
    traces: Vec<(usize, Dual<PARTS>)>,
}

impl<const PARTS: usize> TdValueTable<PARTS> {
    /// Creates a table of `entry_count` values, of states or of pairs.
    pub fn new(entry_count: usize, [alpha, gamma, lambda]: [Dual<PARTS>; 3]) -> Self {
        Self {
            values: vec![Dual::ZERO; entry_count],
            alpha,
            gamma,
            decay: gamma * lambda,
            traces: Vec::new(),
        }
    }

    /// Restores the state that [`Self::new`] creates from these arguments, reusing the allocations.
    pub fn reset(&mut self, entry_count: usize, [alpha, gamma, lambda]: [Dual<PARTS>; 3]) {
        self.values.clear();
        self.values.resize(entry_count, Dual::ZERO);
        (self.alpha, self.gamma, self.decay) = (alpha, gamma, gamma * lambda);
        self.traces.clear();
    }

    /// Returns the value of `entry`.
    #[inline(always)]
    pub fn get_value(&self, entry: usize) -> Dual<PARTS> {
        self.values[entry]
    }

    /// Returns the maximum value among `entries`, or 0 if there are none.
    #[inline(always)]
    pub fn find_max_value(&self, entries: Range<usize>) -> Dual<PARTS> {
        super::find_max(self.values[entries].iter().copied())
    }

    /// Returns the maximum value among the available ones of `pairs`, or 0 if there are none.
    #[inline(always)]
    pub fn find_best_available(
        &self,
        pairs: Range<usize>,
        availability: &Availability,
    ) -> Dual<PARTS> {
        if availability.is_restricted() {
            return super::find_max(availability.filter_pairs(pairs).map(|pair| self.values[pair]));
        }
        self.find_max_value(pairs)
    }

    /// Moves `entry` toward `reward` + γ·`next_value`, and returns the TD error.
    #[inline(always)]
    pub(crate) fn back_up(&mut self, entry: usize, reward: f64, next_value: Dual<PARTS>) -> f64 {
        apply_delta_rule(
            &mut self.values[entry],
            self.gamma * next_value + reward.into(),
            self.alpha,
        )
    }

    /// Moves `entry` toward `reward` + γ·`next_value`, applies the same TD error to the eligible
    /// entries, and returns it.
    #[inline(always)]
    pub fn learn_step(&mut self, entry: usize, reward: f64, next_value: Dual<PARTS>) -> f64 {
        if self.decay.l1_norm() > 0.0 {
            let change =
                self.alpha * (self.gamma * next_value + reward.into() - self.values[entry]);
            let mut has_negligible_trace = false;
            for (traced_entry, eligibility) in &mut self.traces {
                *eligibility =
                    if *traced_entry == entry { Dual::ZERO } else { *eligibility * self.decay };
                self.values[*traced_entry] = self.values[*traced_entry] + change * *eligibility;
                has_negligible_trace |= eligibility.l1_norm() <= MIN_ELIGIBILITY;
            }
            if has_negligible_trace {
                self.traces.retain(|(_, eligibility)| eligibility.l1_norm() > MIN_ELIGIBILITY);
            }
            self.traces.push((entry, 1.0.into()));
        }
        self.back_up(entry, reward, next_value)
    }

    /// Sets every eligibility trace to 0.
    pub fn clear_traces(&mut self) {
        self.traces.clear();
    }
}
