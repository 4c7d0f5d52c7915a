//! The models of a recovery.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::data::ModelSpec;
use crate::estimate::{Estimates, FitOptions};
use crate::model::Model;
use crate::population::Population;
use crate::revision::Revision;

/// A model to simulate and refit.
#[derive(Clone, Debug)]
pub struct CandidateModel {
    /// The model's name in the tables.
    pub name: String,
    /// The model.
    pub model: Arc<Model>,
    /// Its fit to the observed responses, if there is one.
    pub estimates: Option<Estimates>,
}

/// The analysis that a recovery performs.
#[derive(Clone, Debug, Default)]
pub enum RecoveryMode {
    /// Parameter recovery, and with several candidates model recovery.
    #[default]
    Recovery,
    /// A likelihood-ratio test of the only candidate against itself without this learned term.
    TermTest(String),
    /// A likelihood-ratio test of the only candidate against this null model.
    NullModelTest(Box<CandidateModel>),
}

/// One model of a [`RecoveryDesign`](super::RecoveryDesign).
#[derive(Debug, Serialize, Deserialize)]
pub struct DesignEntry {
    /// The model's name in the tables. It affects no result, so it is not serialised.
    #[serde(skip)]
    pub name: String,
    /// The model.
    pub source: RecoveryModel,
    /// The options of each refit.
    pub options: FitOptions,
    /// The distribution of the simulated parameters. It is `None` for a null model until that has
    /// been fitted to the observed responses.
    pub population: Option<Population>,
}

impl DesignEntry {
    /// The model that is simulated and refitted.
    pub fn model(&self) -> &Model {
        &self.source.model
    }

    pub(super) fn population(&self) -> &Population {
        self.population.as_ref().expect("planning fits the null model")
    }
}

/// A model that serialises as its inputs, and is bound again when it is deserialised.
#[derive(Debug)]
pub struct RecoveryModel {
    /// The model.
    pub model: Arc<Model>,
    /// The learned term of the formula that `model` omits.
    pub dropped_term: Option<String>,
}

impl Serialize for RecoveryModel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.model.spec(), self.model.revision(), &self.dropped_term).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RecoveryModel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (spec, revision, dropped_term) =
            <(ModelSpec, Revision, Option<String>)>::deserialize(deserializer)?;
        let mut model = Model::with_revision(spec, revision).map_err(de::Error::custom)?;
        if let Some(term) = &dropped_term {
            model = model.without_term(term).map_err(de::Error::custom)?;
        }
        Ok(Self { model: Arc::new(model), dropped_term })
    }
}
