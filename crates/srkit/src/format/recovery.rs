//! `recovery.jsonl`: a header line, and then one line for each replicate.
//!
//! Formats 1 and 2 have the same keys. In format 1 every model has [`Revision::V1`]. In format 2
//! each model has its own revision, which the fingerprint covers.

use serde::{Deserialize, Serialize};
use srkit_core::{Error, Result};
use srkit_fit::{
    CoefficientRecovery, DesignEntry, HypothesisTest, ModelScore, ModelSummary, Parameter,
    ParameterRecovery, RecoveryDesign, RecoveryMetadata, ReplicateJob, ReplicateResult, Revision,
    Scale, SubjectRecovery,
};

use super::fit::StoredMethod;
use super::model_spec::{
    StoredModelSpec, StoredRevision, StoredTable, restore_all, store_all, stored_enum,
};
use crate::format::header::Format;
use crate::format::json;

const FORMAT: Format = Format { kind: "recovery", noun: "recovery", version: 2 };

/// The first line of a journal, as live types.
#[derive(Clone, Debug)]
pub struct JournalHeader {
    pub format_version: u32,
    /// The version that started the journal.
    pub srkit_version: String,
    /// The result of [`compute_fingerprint`].
    pub fingerprint: u32,
    pub metadata: RecoveryMetadata,
}

impl JournalHeader {
    /// Returns the header of a journal that this version starts.
    pub fn new(fingerprint: u32, metadata: RecoveryMetadata) -> Self {
        Self {
            format_version: FORMAT.version,
            srkit_version: crate::VERSION.into(),
            fingerprint,
            metadata,
        }
    }
}

/// The content of a journal, as live types.
pub struct JournalContent {
    pub header: JournalHeader,
    pub replicates: Vec<ReplicateResult>,
}

/// Returns a checksum of everything that determines a replicate except the seed: the data, the
/// models, the refit options and the simulated population.
///
/// # Errors
///
/// The JSON serialiser fails.
pub fn compute_fingerprint(design: &RecoveryDesign) -> Result<u32> {
    let stored_design = StoredDesign {
        entries: store_all(&design.entries),
        is_observed: design.tests_observed_data,
        has_overrides: design.has_overrides,
    };
    Ok(crc32fast::hash(&json::to_bytes(&stored_design)?))
}

/// Serialises `header` as one line.
///
/// # Errors
///
/// The JSON serialiser fails.
pub fn encode_header(header: &JournalHeader) -> Result<Vec<u8>> {
    encode_line(&StoredHeader {
        kind: FORMAT.kind.into(),
        format_version: header.format_version,
        srkit_version: header.srkit_version.clone(),
        fingerprint: header.fingerprint,
        layout: (&header.metadata).into(),
    })
}

/// Serialises `replicate` as one line.
///
/// # Errors
///
/// The JSON serialiser fails.
pub fn encode_replicate(replicate: &ReplicateResult) -> Result<Vec<u8>> {
    encode_line(&StoredReplicate::from(replicate))
}

fn encode_line(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = json::to_bytes(value)?;
    line.push(b'\n');
    Ok(line)
}

/// Returns `bytes` without a final line that a crash truncated, which has no line break.
pub fn trim_partial_line(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |index| index + 1)]
}

/// Parses a journal in any format up to the current one, ignoring a truncated final line.
///
/// # Errors
///
/// A line is corrupt, or the header is of another kind or has a later format version.
pub fn decode_journal(bytes: &[u8]) -> Result<JournalContent> {
    let mut lines = trim_partial_line(bytes).split_inclusive(|&byte| byte == b'\n');
    let StoredHeader { format_version, srkit_version, fingerprint, layout, .. } =
        FORMAT.parse(lines.next().unwrap_or(bytes))?;
    let metadata = layout.try_into().map_err(|error| FORMAT.create_corrupt_file_error(error))?;
    let mut replicates = Vec::new();
    for (line, line_number) in lines.zip(2..) {
        let replicate: StoredReplicate = serde_json::from_slice(line).map_err(|_| {
            FORMAT
                .create_corrupt_file_error(format!("line {line_number} cannot be read"))
                .with_hint("without it, its replicate is run again")
        })?;
        replicates.push(replicate.into());
    }
    let header = JournalHeader { format_version, srkit_version, fingerprint, metadata };
    Ok(JournalContent { header, replicates })
}

/// The input of the fingerprint. Its keys and their order are part of the format, and a key that is
/// added must be omitted at its default value, or no saved journal would match.
#[derive(Serialize)]
struct StoredDesign {
    entries: Vec<StoredEntry>,
    is_observed: bool,
    #[serde(rename = "is_stated")]
    has_overrides: bool,
}

#[derive(Serialize)]
struct StoredEntry {
    /// The model's inputs, and the term that is dropped from its formula.
    model: (StoredModelSpec, Option<String>),
    options: StoredFitOptions,
    population: Option<StoredPopulation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<StoredRevision>,
}

#[derive(Serialize)]
struct StoredFitOptions {
    method: Option<StoredMethod>,
    starts: Option<usize>,
    iterations: Option<usize>,
    seed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prior: Option<String>,
    /// The chains, the warm-up and the draws.
    #[serde(skip_serializing_if = "Option::is_none")]
    sampler: Option<[Option<usize>; 3]>,
}

#[derive(Serialize)]
struct StoredPopulation {
    members: Vec<StoredMember>,
    deviations: Vec<f64>,
    /// Each draw's differences of the coefficients, and its SDs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    posterior: Vec<(Vec<Vec<f64>>, Vec<f64>)>,
}

#[derive(Serialize)]
struct StoredMember {
    subject: usize,
    centres: Vec<f64>,
}

impl From<&DesignEntry> for StoredEntry {
    fn from(DesignEntry { source, options, population, .. }: &DesignEntry) -> Self {
        let revision = source.model.revision();
        Self {
            model: (source.model.spec().into(), source.dropped_term.clone()),
            options: StoredFitOptions {
                method: options.method.map(StoredMethod),
                starts: options.starts,
                iterations: options.iterations,
                seed: options.seed,
                prior: options.prior.clone(),
                sampler: options.chains.map(|_| [options.chains, options.warmup, options.draws]),
            },
            population: population.as_ref().map(|population| StoredPopulation {
                members: population
                    .members
                    .iter()
                    .map(|member| StoredMember {
                        subject: member.subject_index,
                        centres: member.means.clone(),
                    })
                    .collect(),
                deviations: population.standard_deviations.clone(),
                posterior: population
                    .posterior
                    .iter()
                    .map(|draw| (draw.coefficients.clone(), draw.standard_deviations.clone()))
                    .collect(),
            }),
            revision: (revision != Revision::V1).then(|| revision.into()),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredHeader {
    kind: String,
    format_version: u32,
    srkit_version: String,
    fingerprint: u32,
    layout: StoredMetadata,
}

#[derive(Serialize, Deserialize)]
struct StoredMetadata {
    seed: u64,
    models: Vec<StoredModelSummary>,
    subjects: StoredTable,
    test: Option<StoredTest>,
    has_observed_history: bool,
    sampler: Option<String>,
    warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredTest {
    name: String,
    statistic: Option<f64>,
}

impl From<&RecoveryMetadata> for StoredMetadata {
    fn from(metadata: &RecoveryMetadata) -> Self {
        Self {
            seed: metadata.seed,
            models: store_all(&metadata.models),
            subjects: (&metadata.subjects).into(),
            test: metadata
                .test
                .clone()
                .map(|HypothesisTest { name, statistic }| StoredTest { name, statistic }),
            has_observed_history: metadata.has_observed_history,
            sampler: metadata.sampler_text.clone(),
            warnings: metadata.warnings.clone(),
        }
    }
}

impl TryFrom<StoredMetadata> for RecoveryMetadata {
    type Error = Error;

    fn try_from(stored_metadata: StoredMetadata) -> Result<Self> {
        Ok(Self {
            seed: stored_metadata.seed,
            models: restore_all(stored_metadata.models),
            subjects: stored_metadata.subjects.try_into()?,
            test: stored_metadata
                .test
                .map(|StoredTest { name, statistic }| HypothesisTest { name, statistic }),
            has_observed_history: stored_metadata.has_observed_history,
            sampler_text: stored_metadata.sampler,
            warnings: stored_metadata.warnings,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct StoredModelSummary {
    name: String,
    method: StoredMethod,
    parameters: Vec<StoredParameter>,
    terms: Vec<String>,
    size: usize,
}

#[derive(Serialize, Deserialize)]
struct StoredParameter {
    name: String,
    scale: StoredScale,
}

stored_enum!(StoredScale, Scale, {
    Fraction = "fraction",
    Discount = "discount",
    Positive = "positive",
    Weight = "weight",
});

impl From<&ModelSummary> for StoredModelSummary {
    fn from(model: &ModelSummary) -> Self {
        let store_parameter = |parameter: &Parameter| StoredParameter {
            name: parameter.name.clone(),
            scale: parameter.scale.into(),
        };
        Self {
            name: model.name.clone(),
            method: StoredMethod(model.method),
            parameters: model.parameters.iter().map(store_parameter).collect(),
            terms: model.term_names.clone(),
            size: model.subject_count,
        }
    }
}

impl From<StoredModelSummary> for ModelSummary {
    fn from(model: StoredModelSummary) -> Self {
        let restore_parameter = |parameter: StoredParameter| Parameter {
            name: parameter.name,
            scale: parameter.scale.into(),
        };
        Self {
            name: model.name,
            method: model.method.0,
            parameters: model.parameters.into_iter().map(restore_parameter).collect(),
            term_names: model.terms,
            subject_count: model.size,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredReplicate {
    job: StoredJob,
    scores: Vec<Option<StoredScore>>,
    recovered: Option<StoredParameterRecovery>,
    failure: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredJob {
    model: usize,
    size: usize,
    replicate: usize,
}

#[derive(Serialize, Deserialize)]
struct StoredScore {
    fitted: usize,
    converged: bool,
    cost: f64,
    criterion: f64,
}

#[derive(Serialize, Deserialize)]
struct StoredParameterRecovery {
    group: Vec<Vec<StoredCoefficientRecovery>>,
    subjects: Vec<usize>,
    individuals: Vec<StoredSubjectRecovery>,
}

impl From<&ReplicateResult> for StoredReplicate {
    fn from(result: &ReplicateResult) -> Self {
        let ReplicateJob { model_index, subject_count, replicate } = result.job;
        let store_score = |score: ModelScore| StoredScore {
            fitted: score.fitted_subject_count,
            converged: score.converged,
            cost: score.nll,
            criterion: score.criterion,
        };
        Self {
            job: StoredJob { model: model_index, size: subject_count, replicate },
            scores: result.scores.iter().map(|score| score.map(store_score)).collect(),
            recovered: result.recovery.as_ref().map(|recovery| StoredParameterRecovery {
                group: recovery.coefficients.iter().map(|terms| store_all(terms)).collect(),
                subjects: recovery.subject_indices.clone(),
                individuals: store_all(&recovery.subject_values),
            }),
            failure: result.failure.clone(),
        }
    }
}

impl From<StoredReplicate> for ReplicateResult {
    fn from(stored_replicate: StoredReplicate) -> Self {
        let StoredJob { model, size, replicate } = stored_replicate.job;
        let restore_score = |score: StoredScore| ModelScore {
            fitted_subject_count: score.fitted,
            converged: score.converged,
            nll: score.cost,
            criterion: score.criterion,
        };
        Self {
            job: ReplicateJob { model_index: model, subject_count: size, replicate },
            scores: stored_replicate
                .scores
                .into_iter()
                .map(|score| score.map(restore_score))
                .collect(),
            recovery: stored_replicate.recovered.map(|recovery| ParameterRecovery {
                coefficients: recovery.group.into_iter().map(restore_all).collect(),
                subject_indices: recovery.subjects,
                subject_values: restore_all(recovery.individuals),
            }),
            failure: stored_replicate.failure,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredCoefficientRecovery {
    truth: Option<f64>,
    estimate: Option<f64>,
    se: Option<f64>,
    p: Option<f64>,
    interval: Option<[f64; 2]>,
}

impl From<&CoefficientRecovery> for StoredCoefficientRecovery {
    fn from(coefficient: &CoefficientRecovery) -> Self {
        Self {
            truth: coefficient.true_value,
            estimate: coefficient.estimate,
            se: coefficient.standard_error,
            p: coefficient.p_value,
            interval: coefficient.confidence_interval,
        }
    }
}

impl From<StoredCoefficientRecovery> for CoefficientRecovery {
    fn from(stored_recovery: StoredCoefficientRecovery) -> Self {
        Self {
            true_value: stored_recovery.truth,
            estimate: stored_recovery.estimate,
            standard_error: stored_recovery.se,
            p_value: stored_recovery.p,
            confidence_interval: stored_recovery.interval,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredSubjectRecovery {
    truths: Vec<f64>,
    estimates: Vec<Option<f64>>,
    correlation: Option<f64>,
    partial_correlation: Option<f64>,
}

impl From<&SubjectRecovery> for StoredSubjectRecovery {
    fn from(values: &SubjectRecovery) -> Self {
        let SubjectRecovery { true_values, estimates, correlation, partial_correlation } =
            values.clone();
        Self { truths: true_values, estimates, correlation, partial_correlation }
    }
}

impl From<StoredSubjectRecovery> for SubjectRecovery {
    fn from(stored_recovery: StoredSubjectRecovery) -> Self {
        let StoredSubjectRecovery { truths, estimates, correlation, partial_correlation } =
            stored_recovery;
        Self { true_values: truths, estimates, correlation, partial_correlation }
    }
}
