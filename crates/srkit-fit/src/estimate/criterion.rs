//! The information criteria by which fits are compared.

/// An information criterion. Two fits are comparable only if they have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Criterion {
    /// The BIC, of the maximised likelihood.
    Bic,
    /// The integrated BIC (Huys et al. 2011), of the marginal likelihood.
    IntegratedBic,
}

impl Criterion {
    /// The name of the criterion's column in a table.
    pub fn column_name(self) -> &'static str {
        match self {
            Self::Bic => "bic",
            Self::IntegratedBic => "ibic",
        }
    }
}
