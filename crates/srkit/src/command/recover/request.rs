//! The conversion of the arguments of `recover` to a design: a new one, or the one with which an
//! existing journal was started.

use std::path::PathBuf;

use srkit_core::{Error, Result, Runner};
use srkit_fit::{FitOptions, RecoveryDesign, RecoveryMode, Revision, SimulationParameters};

use super::candidate::Candidate;
use super::options::RecoverOptions;
use crate::command::fit::check_distinct_names;
use crate::format::recovery::{JournalHeader, compute_fingerprint};

/// The arguments of a recovery, with their files read.
pub(super) struct RecoveryRequest {
    candidates: Vec<(String, Candidate)>,
    tested_term: Option<String>,
    null_model: Option<(String, Candidate)>,
    overrides: SimulationParameters,
    fit_options: FitOptions,
    /// The files that the recovery reads.
    pub input_paths: Vec<PathBuf>,
}

impl RecoveryRequest {
    pub fn new(
        candidates: Vec<(String, Candidate)>,
        options: RecoverOptions,
        runner: &Runner,
    ) -> Result<Self> {
        let RecoverOptions { test, null, parameters, spread, fitting, .. } = options;
        check_distinct_names(&candidates)?;
        let null_model = null.map(|(name, fit)| (name, Candidate::Fit(fit)));
        let mut input_paths: Vec<PathBuf> = (candidates.iter().chain(&null_model))
            .flat_map(|(_, candidate)| candidate.model().input_paths.clone())
            .collect();
        let mut overrides = SimulationParameters { parameters: None, spread };
        if let Some(parameters) = parameters
            && let Some((_, candidate)) = candidates.first()
        {
            let (values, paths) = parameters.read(candidate.model(), runner)?;
            overrides.parameters = Some(values);
            input_paths.extend(paths);
        }
        Ok(Self {
            candidates,
            tested_term: test,
            null_model,
            overrides,
            fit_options: fitting,
            input_paths,
        })
    }

    /// Builds the design with every model under `revision`, or by default under its own.
    pub fn build_design(&self, revision: Option<Revision>) -> Result<RecoveryDesign> {
        let bind_candidate = |(name, candidate): &(String, Candidate)| {
            candidate.to_candidate_model(name, revision.unwrap_or(candidate.model().revision()))
        };
        let mode = match (&self.tested_term, &self.null_model) {
            (None, None) => RecoveryMode::Recovery,
            (Some(term), None) => RecoveryMode::TermTest(term.clone()),
            (None, Some(null)) => RecoveryMode::NullModelTest(Box::new(bind_candidate(null)?)),
            (Some(_), Some(_)) => return Err(Error::usage("give `--test` or `--null`, not both")),
        };
        let candidates = self.candidates.iter().map(bind_candidate).collect::<Result<_>>()?;
        RecoveryDesign::new(candidates, mode, &self.overrides, self.fit_options.clone())
    }

    /// Returns the design that continues the journal with this `header`, or `None` if another
    /// request started it. `design` is this request's design under the current format.
    pub fn match_journal(
        &self,
        mut design: RecoveryDesign,
        header: &JournalHeader,
    ) -> Result<Option<RecoveryDesign>> {
        if header.format_version == 1 {
            // Format 1's replicates were all fitted under revision 1, without the fit's own
            // iteration limit.
            let Ok(original_design) = self.build_design(Some(Revision::V1)) else {
                return Ok(None);
            };
            design = original_design;
            for entry in &mut design.entries {
                entry.options.iterations = self.fit_options.iterations;
            }
        }
        Ok((compute_fingerprint(&design)? == header.fingerprint).then_some(design))
    }
}
