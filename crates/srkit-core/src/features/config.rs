//! The configuration of TD and LSTD on features.

use crate::td::{Count, Trace};

/// The configuration of TD(λ) or LSTD(λ) on features.
#[derive(Clone, Copy, Debug)]
pub struct FeatureTdConfig {
    /// The counting convention.
    pub count: Count,
    /// The learning rate of TD.
    pub alpha: f64,
    /// The trace decay parameter. Traces decay by this times the discount factor.
    pub lambda: f64,
    /// The type of eligibility trace. LSTD always uses accumulating traces.
    pub trace: Trace,
    /// Whether M is initialised to the identity instead of zero.
    pub starts_as_identity: bool,
}
