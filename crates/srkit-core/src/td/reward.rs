//! Delta-rule learning of the immediate reward of each state.

use crate::dual::Dual;

/// Adds `learning_rate`·(`target` − `estimate`) to `estimate`, and returns the prediction error
/// `target` − `estimate` from before the update.
#[inline(always)]
pub fn apply_delta_rule<const PARTS: usize>(
    estimate: &mut Dual<PARTS>,
    target: Dual<PARTS>,
    learning_rate: Dual<PARTS>,
) -> f64 {
    let error = target - *estimate;
    *estimate = *estimate + learning_rate * error;
    error.value()
}

/// Applies the delta rule to `estimates[state]` for each `(state, reward)` of `observations`, in
/// order.
///
/// ```
/// let mut estimates = [0.0, 0.0];
/// srkit_core::td::learn_rewards(&mut estimates, &[(1, 8.0), (1, 8.0)], 0.5);
/// assert_eq!(estimates, [0.0, 6.0]);
/// ```
pub fn learn_rewards(estimates: &mut [f64], observations: &[(u32, f64)], learning_rate: f64) {
    for &(state, reward) in observations {
        let mut estimate = Dual([estimates[state as usize]]);
        apply_delta_rule(&mut estimate, reward.into(), learning_rate.into());
        estimates[state as usize] = estimate.value();
    }
}
