//! The fits and models that a recovery simulates.

use srkit_core::Result;
use srkit_fit::{CandidateModel, Revision};

use crate::command::fit::{Fit, Model};

/// A model to simulate, with or without estimates.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a recovery has only a few candidates")]
pub enum Candidate {
    /// A hierarchical fit gives new subjects from its group distribution. Any other fit gives its
    /// own subjects at their estimates.
    Fit(Fit),
    /// A model without estimates needs `parameters`.
    Model(Model),
}

impl Candidate {
    pub(super) fn model(&self) -> &Model {
        match self {
            Self::Fit(fit) => fit.model(),
            Self::Model(model) => model,
        }
    }

    /// Returns the model bound under `revision`, with its estimates and this `name`.
    pub(super) fn to_candidate_model(
        &self,
        name: &str,
        revision: Revision,
    ) -> Result<CandidateModel> {
        let (model, estimates) = match self {
            Self::Fit(fit) => {
                let fit = fit.to_revision(revision)?;
                (fit.model().inner.clone(), Some(fit.estimates().clone()))
            }
            Self::Model(model) => (model.to_revision(revision)?.inner, None),
        };
        Ok(CandidateModel { name: name.into(), model, estimates })
    }
}
