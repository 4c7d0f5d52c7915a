//! The models, generating parameters and refit options of a recovery.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::{Error, Result};

use super::candidate::{CandidateModel, DesignEntry, RecoveryMode, RecoveryModel};
use super::checks::{
    check_candidates, check_null_size, warn_of_inherited_variance, warn_of_outlier_subjects,
    warn_of_revision,
};
use crate::estimate::{Estimates, FitOptions};
use crate::model::ChoiceHistory;
use crate::population::{Population, SimulationParameters};
use crate::term::Term;

/// Everything that determines the result of a replicate, except the seed. It can be sent to another
/// process.
#[derive(Debug, Serialize, Deserialize)]
pub struct RecoveryDesign {
    /// The models. In a test, they are the full model and then the null model.
    pub entries: Vec<DesignEntry>,
    /// For a test, the name of the term or of the pair of models.
    #[serde(skip)]
    pub(super) test_name: Option<String>,
    #[serde(skip)]
    pub(super) warnings: Vec<String>,
    /// Each model's fit to the observed responses, if it was made with the options of the refits.
    #[serde(skip)]
    pub(super) observed_fits: Vec<Option<Estimates>>,
    /// Whether the observed responses are tested.
    pub tests_observed_data: bool,
    /// Whether any generating value was specified. A test then also estimates its power.
    pub has_overrides: bool,
}

impl RecoveryDesign {
    /// Builds a design that simulates the `candidates` with the generating values in `overrides`.
    /// Each model is refitted as it was fitted, except for what `options` set.
    ///
    /// # Errors
    ///
    /// The candidates were fitted to different rows or cannot be simulated, or `mode`, `overrides`
    /// or `options` do not apply to them.
    pub fn new(
        mut candidates: Vec<CandidateModel>,
        mode: RecoveryMode,
        overrides: &SimulationParameters,
        options: FitOptions,
    ) -> Result<Self> {
        let has_overrides = overrides.parameters.is_some() || !overrides.spread.is_empty();
        let (test_name, dropped_term) = match (&candidates[..], mode) {
            ([], _) => return Err(Error::usage("there is no fit to recover")),
            ([_, _, ..], _) if has_overrides => {
                return Err(Error::usage("`--parameters` and `--spread` apply to one model"));
            }
            (_, RecoveryMode::Recovery) => (None, None),
            ([_], RecoveryMode::TermTest(term)) => (Some(term.clone()), Some(term)),
            ([full_candidate], RecoveryMode::NullModelTest(null_candidate)) => {
                let name = format!("{} against {}", full_candidate.name, null_candidate.name);
                candidates.push(*null_candidate);
                (Some(name), None)
            }
            _ => return Err(Error::usage("`--test` and `--null` apply to one model")),
        };
        check_candidates(&candidates, options.method)?;
        options.check_prior_targets(candidates.iter().map(|candidate| &*candidate.model))?;
        let mut design = Self {
            entries: Vec::new(),
            tests_observed_data: test_name.is_some() && candidates[0].estimates.is_some(),
            test_name,
            warnings: Vec::new(),
            observed_fits: Vec::new(),
            has_overrides,
        };
        for (index, candidate) in candidates.into_iter().enumerate() {
            let overrides = if index == 0 { overrides } else { &SimulationParameters::default() };
            design.add_candidate(candidate, overrides, &options)?;
        }
        if let Some(term) = dropped_term {
            design.add_reduced_model(term)?;
        }
        if let (Some(_), [full_entry, null_entry]) = (&design.test_name, &design.entries[..]) {
            check_null_size(full_entry, null_entry)?;
            design.warnings.extend(warn_of_inherited_variance(full_entry, null_entry, overrides)?);
        }
        Ok(design)
    }

    fn add_candidate(
        &mut self,
        CandidateModel { name, model, estimates }: CandidateModel,
        overrides: &SimulationParameters,
        options: &FitOptions,
    ) -> Result<()> {
        model.check_can_simulate()?;
        model.check_shift_is_transferable("recover")?;
        let population = Population::from_overrides(&model, estimates.as_ref(), overrides)?;
        self.warnings.extend(warn_of_revision(&name, &model));
        if let Some(estimates) = &estimates {
            self.warnings.extend(warn_of_outlier_subjects(&name, &model, estimates));
        }
        let estimates =
            estimates.filter(|fit| options.method.is_none_or(|method| method == fit.method));
        let refit_options =
            options.restrict_priors(&model)?.build_replicate_options(&model, estimates.as_ref())?;
        let has_refit_options = |fit: &Estimates| {
            Some(fit.starts) == refit_options.starts
                && options.iterations.is_none()
                && options.prior.is_none()
        };
        self.observed_fits.push(estimates.filter(has_refit_options));
        self.entries.push(DesignEntry {
            name,
            source: RecoveryModel { model, dropped_term: None },
            options: refit_options,
            population: Some(population),
        });
        Ok(())
    }

    /// Adds the null model of a test of `term`, which is the first model without it.
    fn add_reduced_model(&mut self, term: String) -> Result<()> {
        let full_entry = &self.entries[0];
        let reduced_model = full_entry
            .model()
            .without_term(&term)
            .map_err(|error| error.with_location("`--test`"))?;
        let population = if self.tests_observed_data {
            None
        } else {
            Some(full_entry.population().restrict_parameters(full_entry.model(), &reduced_model)?)
        };
        let options = full_entry.options.restrict_priors(&reduced_model)?;
        self.entries.push(DesignEntry {
            name: format!("without {term}"),
            source: RecoveryModel { model: Arc::new(reduced_model), dropped_term: Some(term) },
            options,
            population,
        });
        self.observed_fits.push(None);
        Ok(())
    }

    /// Selects the choices that update the learners. A value term follows the observed ones,
    /// because the outcomes of other choices are unknown.
    pub(super) fn select_history(&self) -> ChoiceHistory {
        let has_value_term =
            |entry: &DesignEntry| entry.model().terms.iter().any(Term::learns_from_outcomes);
        if self.entries.iter().any(has_value_term) {
            ChoiceHistory::Observed
        } else {
            ChoiceHistory::Simulated
        }
    }
}
