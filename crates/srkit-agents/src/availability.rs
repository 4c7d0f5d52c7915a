//! Which actions were available when each state was last observed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::StateActionSpace;

/// The latest action mask of every state. A state that has had no mask has all of its actions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Availability {
    /// Indexed by pair. It stays empty until an action is masked, so that an environment without
    /// masks costs one check.
    is_masked: Vec<bool>,
}

impl Availability {
    /// Makes every action available.
    pub fn clear(&mut self) {
        self.is_masked.clear();
    }

    /// Whether any action has ever been masked.
    #[inline(always)]
    pub fn is_restricted(&self) -> bool {
        !self.is_masked.is_empty()
    }

    /// Whether `pair` was available when its state was last observed.
    #[inline(always)]
    pub fn is_available(&self, pair: usize) -> bool {
        self.is_masked.get(pair) != Some(&true)
    }

    /// Returns the available pairs among `pairs`.
    #[inline(always)]
    pub fn filter_pairs(&self, pairs: Range<usize>) -> impl Iterator<Item = usize> + Clone {
        pairs.filter(|&pair| self.is_available(pair))
    }

    /// Records `is_available(pair)` for each pair of `state`, and returns whether the mask changed.
    pub fn update_state(
        &mut self,
        space: &StateActionSpace,
        state: usize,
        is_available: impl Fn(usize) -> bool,
    ) -> bool {
        let mut has_changed = false;
        for pair in space.get_pairs(state) {
            if is_available(pair) != self.is_available(pair) {
                self.is_masked.resize(space.pair_count(), false);
                self.is_masked[pair] = !self.is_masked[pair];
                has_changed = true;
            }
        }
        has_changed
    }

    /// Replaces the values of masked pairs by NaN, which a [`Policy`](crate::Policy) never selects.
    ///
    /// `values` belong to consecutive pairs, starting at `first_pair`.
    #[inline(always)]
    pub fn mask_values(&self, first_pair: usize, values: &mut [f64]) {
        if self.is_restricted() {
            for (offset, value) in values.iter_mut().enumerate() {
                *value = if self.is_masked[first_pair + offset] { f64::NAN } else { *value };
            }
        }
    }
}
