//! A fit's likelihood and information criterion, by subject.

use crate::data::format_subject_name;
use crate::estimate::Estimates;
use crate::model::Model;

/// One fit's scores. Each list has an entry for each of `subject_indices`.
pub(crate) struct FitScores {
    /// The number of parameters that the criterion penalises.
    pub parameter_count: usize,
    /// The fitted subjects, sorted by name.
    pub subject_indices: Vec<usize>,
    /// The negative log marginal likelihood if there is one, or else the negative log-likelihood.
    pub nlls: Vec<f64>,
    /// The contribution to the criterion, with an equal part of the shared parameters' penalty.
    pub criteria: Vec<f64>,
}

impl FitScores {
    pub fn new(model: &Model, estimates: &Estimates) -> Self {
        let shared_count = estimates.count_shared_parameters(model);
        let mut subject_indices: Vec<usize> = (0..model.subjects.len())
            .filter(|&index| estimates.subjects[index].nll.is_some())
            .collect();
        subject_indices
            .sort_by_cached_key(|&index| format_subject_name(&model.subjects[index].labels));
        let row_count: usize =
            subject_indices.iter().map(|&index| model.subjects[index].scored_trials.len()).sum();
        let shared_penalty =
            shared_count as f64 * (row_count as f64).ln() / subject_indices.len() as f64;
        let (mut parameter_count, mut nlls, mut criteria) = (shared_count, Vec::new(), Vec::new());
        for &index in &subject_indices {
            let (subject, fit) = (&model.subjects[index], &estimates.subjects[index]);
            // A marginal likelihood has the subject's parameters integrated out.
            let (nll, subject_parameter_count) = match fit.log_evidence {
                Some(log_evidence) => (-log_evidence, 0),
                None => {
                    let omitted_count = shared_count + model.count_redundant_weights(subject);
                    (fit.nll.unwrap_or(0.0), model.parameters().len() - omitted_count)
                }
            };
            let subject_penalty =
                subject_parameter_count as f64 * (subject.scored_trials.len() as f64).ln();
            parameter_count += subject_parameter_count;
            nlls.push(nll);
            criteria.push(2.0 * nll + (subject_penalty + shared_penalty));
        }
        Self { parameter_count, subject_indices, nlls, criteria }
    }
}
