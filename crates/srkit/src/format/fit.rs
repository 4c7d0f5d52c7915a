//! `fit.json`. Format 2 adds `revision`, `max_iterations`, `centred_variances`,
//! `divergent_weights`, `subject_graphs` and `input` to format 1, whose models all have
//! [`Revision::V1`]. Format 3 adds the intervals, the priors, the summary of a sampler, and a model's
//! `fix`, `tie`, `reset` and `world`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use srkit_core::Result;
use srkit_core::message::quote_text;
use srkit_fit::{
    Coefficient, Estimates, Method, Model, ModelSpec, Revision, SamplerSummary, Status, SubjectFit,
};

use super::input::StoredInput;
use super::model_spec::{StoredModelSpec, StoredRevision, restore_all, store_all, stored_enum};
use crate::format::header::{Format, FormatHeader};
use crate::format::json;
use crate::input::InputRecord;

pub const FORMAT: Format = Format { kind: "fit", noun: "fit", version: 3 };

/// The content of a `fit.json`, as live types.
pub struct DecodedFit {
    pub model: Model,
    /// `None` for a model that was serialised without being fitted.
    pub estimates: Option<Estimates>,
    pub record: InputRecord,
}

/// Serialises `model`, with its `estimates` if it has been fitted. `files` are stored instead of
/// those of `record`.
///
/// # Errors
///
/// The JSON serialiser fails.
pub fn encode_fit(
    model: &Model,
    estimates: Option<&Estimates>,
    record: &InputRecord,
    files: &[PathBuf],
) -> Result<Vec<u8>> {
    json::to_bytes(&StoredFit {
        stamp: Some(FORMAT.create_header()),
        revision: Some(model.revision().into()),
        estimates: estimates.map(Into::into),
        source: record.source.clone(),
        study: model.spec().into(),
        input: Some(StoredInput::new(record, files, &model.spec().table)),
    })
}

/// Parses `bytes` in any format up to the current one, and binds the model under its recorded
/// revision.
///
/// # Errors
///
/// The content is corrupt, is of another kind, or has a later format version.
pub fn decode_fit(bytes: &[u8]) -> Result<DecodedFit> {
    let StoredFit { revision, estimates, source, study: model_spec, input, .. } =
        FORMAT.parse(bytes)?;
    let revision = revision.map_or(Revision::V1, Into::into);
    let mut model_spec: ModelSpec =
        model_spec.try_into().map_err(|error| FORMAT.create_corrupt_file_error(error))?;
    let record = match input {
        Some(input) => input
            .restore(source, &mut model_spec.table)
            .map_err(|error| FORMAT.create_corrupt_file_error(error))?,
        None => InputRecord::from_source_name(source),
    };
    let model = Model::with_revision(model_spec, revision);
    Ok(DecodedFit {
        model: model.map_err(|error| FORMAT.create_corrupt_file_error(error))?,
        estimates: estimates.map(Into::into),
        record,
    })
}

#[derive(Serialize, Deserialize)]
struct StoredFit {
    #[serde(skip_deserializing, flatten)]
    stamp: Option<FormatHeader>,
    revision: Option<StoredRevision>,
    estimates: Option<StoredEstimates>,
    source: String,
    study: StoredModelSpec,
    input: Option<StoredInput>,
}

/// A method, stored as its `--method` value. That name is stable, so a new estimator needs no entry
/// here.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct StoredMethod(pub Method);

impl From<StoredMethod> for String {
    fn from(StoredMethod(method): StoredMethod) -> Self {
        method.to_string()
    }
}

impl TryFrom<String> for StoredMethod {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse().map(Self).map_err(|_| format!("unknown method {}", quote_text(name)))
    }
}

#[derive(Serialize, Deserialize)]
struct StoredEstimates {
    method: StoredMethod,
    seed: u64,
    converged: bool,
    starts: usize,
    iterations: usize,
    max_iterations: Option<usize>,
    warnings: Vec<String>,
    group: Vec<StoredCoefficient>,
    #[serde(default)]
    centred_variances: Vec<f64>,
    subjects: Vec<StoredSubjectFit>,
    #[serde(default)]
    critical_warning_count: usize,
    #[serde(default)]
    group_sds: Vec<StoredCoefficient>,
    prior: Option<String>,
    #[serde(default)]
    priors: Vec<(String, String)>,
    sampler: Option<StoredSampler>,
}

#[derive(Serialize, Deserialize)]
struct StoredSampler {
    chains: usize,
    warmup: usize,
    transitions: usize,
    thinning: usize,
    divergences: usize,
    prior_only: bool,
}

impl From<&SamplerSummary> for StoredSampler {
    fn from(sampler: &SamplerSummary) -> Self {
        Self {
            chains: sampler.chain_count,
            warmup: sampler.warmup_count,
            transitions: sampler.transition_count,
            thinning: sampler.thinning_interval,
            divergences: sampler.divergence_count,
            prior_only: sampler.is_prior_only,
        }
    }
}

impl From<StoredSampler> for SamplerSummary {
    fn from(sampler: StoredSampler) -> Self {
        Self {
            chain_count: sampler.chains,
            warmup_count: sampler.warmup,
            transition_count: sampler.transitions,
            thinning_interval: sampler.thinning,
            divergence_count: sampler.divergences,
            is_prior_only: sampler.prior_only,
        }
    }
}

impl From<&Estimates> for StoredEstimates {
    fn from(estimates: &Estimates) -> Self {
        Self {
            method: StoredMethod(estimates.method),
            seed: estimates.seed,
            converged: estimates.converged,
            starts: estimates.starts,
            iterations: estimates.iterations,
            max_iterations: estimates.max_iterations,
            warnings: estimates.warnings.clone(),
            group: store_all(&estimates.group),
            centred_variances: estimates.centred_variances.clone(),
            subjects: store_all(&estimates.subjects),
            critical_warning_count: estimates.critical_warning_count,
            group_sds: store_all(&estimates.group_sds),
            prior: estimates.prior.clone(),
            priors: estimates.priors.clone(),
            sampler: estimates.sampler.as_ref().map(Into::into),
        }
    }
}

impl From<StoredEstimates> for Estimates {
    fn from(estimates: StoredEstimates) -> Self {
        Self {
            method: estimates.method.0,
            seed: estimates.seed,
            converged: estimates.converged,
            starts: estimates.starts,
            iterations: estimates.iterations,
            max_iterations: estimates.max_iterations,
            warnings: estimates.warnings,
            group: restore_all(estimates.group),
            centred_variances: estimates.centred_variances,
            subjects: restore_all(estimates.subjects),
            critical_warning_count: estimates.critical_warning_count,
            group_sds: restore_all(estimates.group_sds),
            prior: estimates.prior,
            priors: estimates.priors,
            sampler: estimates.sampler.map(Into::into),
            draws: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredCoefficient {
    parameter: String,
    term: String,
    estimate: Option<f64>,
    se: Option<f64>,
    p: Option<f64>,
    natural: Option<f64>,
    variance: Option<f64>,
    interval: Option<[f64; 2]>,
    natural_interval: Option<[f64; 2]>,
    rhat: Option<f64>,
    ess: Option<f64>,
}

impl From<&Coefficient> for StoredCoefficient {
    fn from(row: &Coefficient) -> Self {
        Self {
            parameter: row.parameter.clone(),
            term: row.term.clone(),
            estimate: row.estimate,
            se: row.se,
            p: row.p,
            natural: row.natural,
            variance: row.variance,
            interval: row.interval,
            natural_interval: row.natural_interval,
            rhat: row.rhat,
            ess: row.ess,
        }
    }
}

impl From<StoredCoefficient> for Coefficient {
    fn from(row: StoredCoefficient) -> Self {
        Self {
            parameter: row.parameter,
            term: row.term,
            estimate: row.estimate,
            se: row.se,
            p: row.p,
            natural: row.natural,
            variance: row.variance,
            interval: row.interval,
            natural_interval: row.natural_interval,
            rhat: row.rhat,
            ess: row.ess,
        }
    }
}

stored_enum!(StoredStatus, Status, {
    Ok = "ok",
    Bound = "bound",
    NotConverged = "not_converged",
    Separated = "separated",
    NoRows = "no_rows",
    Constant = "constant",
    TooFewRows = "too_few_rows",
    Failed = "failed",
});

#[derive(Serialize, Deserialize)]
struct StoredSubjectFit {
    status: StoredStatus,
    nll: Option<f64>,
    log_evidence: Option<f64>,
    natural: Vec<f64>,
    unidentified: Vec<usize>,
    #[serde(default)]
    divergent_weights: Vec<usize>,
    objective: Option<f64>,
    #[serde(default)]
    intervals: Vec<[f64; 2]>,
}

impl From<&SubjectFit> for StoredSubjectFit {
    fn from(fit: &SubjectFit) -> Self {
        Self {
            status: fit.status.into(),
            nll: fit.nll,
            log_evidence: fit.log_evidence,
            natural: fit.natural.clone(),
            unidentified: fit.unidentified.clone(),
            divergent_weights: fit.divergent_weights.clone(),
            objective: fit.objective,
            intervals: fit.intervals.clone(),
        }
    }
}

impl From<StoredSubjectFit> for SubjectFit {
    fn from(fit: StoredSubjectFit) -> Self {
        Self {
            status: fit.status.into(),
            nll: fit.nll,
            log_evidence: fit.log_evidence,
            natural: fit.natural,
            unidentified: fit.unidentified,
            divergent_weights: fit.divergent_weights,
            objective: fit.objective,
            intervals: fit.intervals,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn methods_keep_their_stored_keys() -> serde_json::Result<()> {
        let methods = [Method::Hierarchical, Method::Ml, Method::Pooled];
        let json = r#"["hierarchical","ml","pooled"]"#;
        assert_eq!(serde_json::to_string(&methods.map(StoredMethod))?, json);
        assert_eq!(
            serde_json::from_str::<[StoredMethod; 3]>(json)?.map(|stored| stored.0),
            methods
        );
        Ok(())
    }
}
