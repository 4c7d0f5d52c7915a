//! Detection of an ill-conditioned I − γP.

use crate::{Error, Result};

/// With more discounted visits from one state, fewer than about six digits of the result are
/// correct.
pub(super) const MAX_DISCOUNTED_VISITS: f64 = 1e10;

/// Checks that every element of `visit_totals` is from 0 to [`MAX_DISCOUNTED_VISITS`]. The total
/// discounted visits from a state bound the amplification of rounding errors in a solve.
pub(super) fn check_precision(
    mut visit_totals: impl Iterator<Item = f64>,
    gamma: f64,
) -> Result<()> {
    if visit_totals.all(|total| (0.0..=MAX_DISCOUNTED_VISITS * 1.01).contains(&total)) {
        Ok(())
    } else {
        Err(create_ill_conditioned_error(gamma))
    }
}

pub(super) fn create_ill_conditioned_error(gamma: f64) -> Error {
    Error::data(format!(
        "I - gamma*P is ill-conditioned at gamma {gamma}: the discounted visits exceed 1e10, so \
         rounding errors would dominate the result"
    ))
    .with_hint("lower `--gamma`")
}
