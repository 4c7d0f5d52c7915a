//! Learning by an SR: H\[s, a\] += α(eₛ′ + γH\[s′, a′\] − H\[s, a\]), w\[s′\] += α_r(r − w\[s′\]),
//! and Q = H·w.

use serde::{Deserialize, Serialize};
use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;
use srkit_core::td::LinearSuccessorModel;

use crate::StateActionSpace;

/// The SR from state-action pairs to [reward features](crate::RewardFeatures), and the weight of
/// each feature. Both start at 0.
#[derive(Debug, Serialize, Deserialize)]
pub struct StateActionSuccessor<const PARTS: usize = 1> {
    /// H, with one row per pair and one column per feature, and w. It starts with the columns of
    /// the states.
    pub predictor: LinearSuccessorModel<PARTS>,
    reward_alpha: Dual<PARTS>,
}

impl<const PARTS: usize> StateActionSuccessor<PARTS> {
    /// Creates an SR over `space`.
    ///
    /// # Errors
    /// Fails if H does not fit in memory.
    pub fn new(
        space: &StateActionSpace,
        [alpha, gamma, reward_alpha]: [Dual<PARTS>; 3],
        simd_level: SimdLevel,
    ) -> Result<Self> {
        let predictor = LinearSuccessorModel::new(
            [space.pair_count(), space.states().len()],
            [alpha, gamma],
            simd_level,
        )?;
        Ok(Self { predictor, reward_alpha })
    }

    /// Returns the value of `pair`.
    #[inline]
    pub fn get_value(&self, pair: usize) -> Dual<PARTS> {
        self.predictor.value(pair)
    }

    /// Learns that `pair` led to a transition with `feature`, and then to `next_pair`, which is
    /// `None` after termination.
    #[inline]
    pub fn learn_step(&mut self, pair: usize, feature: usize, next_pair: Option<usize>) {
        self.predictor.learn(pair, next_pair, feature);
    }

    /// Moves the weight of `feature` toward `reward`, and returns the prediction error.
    #[inline]
    pub fn learn_reward(&mut self, feature: usize, reward: f64) -> f64 {
        self.predictor.learn_weight(feature, reward, self.reward_alpha)
    }
}
