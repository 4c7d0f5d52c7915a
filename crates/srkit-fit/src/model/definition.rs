//! The [`Model`] type and its accessors.

use std::ops::Range;
use std::sync::Arc;

use srkit_core::markov::States;
use srkit_core::message::quote_text;
use srkit_core::table::{Column, Label, Table};
use srkit_core::{Error, Result};

use super::regressor::{Product, Regressor};
use super::subject::{SubjectData, list_term_inputs};
use crate::data::{ModelSpec, Responses, RowCounts, find_option_column, format_subject_name};
use crate::family::{ConstrainedLikelihood, Family, FamilyParameterMap, ParameterSource};
use crate::parameter::{Parameter, ParameterLayout};
use crate::revision::Revision;
use crate::term::Term;

/// A formula bound to its data: validated, encoded, and ready to evaluate, fit or simulate.
///
/// Its parameters are those of the learned terms, those of the family, the weights of regressors
/// that contain a learned term, and the other weights, in that order.
#[derive(Debug)]
pub struct Model {
    pub(super) spec: Arc<ModelSpec>,
    pub(super) revision: Revision,
    pub(super) family: Family,
    pub(super) layout: ParameterLayout,
    pub(super) family_map: FamilyParameterMap,
    pub(super) row_counts: RowCounts,
    pub(crate) responses: Arc<Responses>,
    pub(crate) terms: Arc<[Term]>,
    /// The regressors that contain a learned term come first.
    pub(crate) regressors: Vec<Regressor>,
    /// The products whose weights are fixed.
    pub(super) offset: Vec<Product>,
    pub(crate) subjects: Vec<SubjectData>,
    /// Warnings about omitted regressors, and about rows that look out of order.
    pub(crate) warnings: Vec<String>,
}

impl Model {
    /// The revision under which the formula is interpreted and estimated.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The formula, data and options that the model was built from.
    pub fn spec(&self) -> &ModelSpec {
        &self.spec
    }

    /// The distribution of the response.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The name of the response column.
    pub fn response(&self) -> &str {
        &self.responses.name
    }

    /// Returns the left side of the formula, such as `rt` or `log(rt)`.
    pub fn format_response(&self) -> String {
        let name = self.response();
        if self.responses.is_logarithm { format!("log({name})") } else { name.into() }
    }

    /// The estimated parameters, in the order of every list of values.
    pub fn parameters(&self) -> &[Parameter] {
        self.layout.parameters()
    }

    pub(crate) fn layout(&self) -> &ParameterLayout {
        &self.layout
    }

    /// The number of free parameters of the learned terms, which come first.
    pub fn learner_parameter_count(&self) -> usize {
        self.layout.learner_range().len()
    }

    /// The indices of the parameters that are weights of regressors with a learned term.
    pub fn learned_weight_range(&self) -> Range<usize> {
        self.layout.learned_weight_range()
    }

    /// Whether the regressor at `regressor_index` has a learned term with a free parameter.
    pub(crate) fn has_free_rate(&self, regressor_index: usize) -> bool {
        self.regressors[regressor_index].iter_terms().any(|index| self.has_free_parameter(index))
    }

    /// Whether the term at `term_index` reads an estimated parameter.
    pub(crate) fn has_free_parameter(&self, term_index: usize) -> bool {
        !self.layout.get_term_arguments(term_index).is_empty()
    }

    pub(super) fn create_family_likelihood<'a>(
        &'a self,
        subject: &'a SubjectData,
    ) -> ConstrainedLikelihood<'a> {
        let likelihood = self.family.distribution().create_likelihood(&subject.observed_responses);
        ConstrainedLikelihood::new(likelihood, &self.family_map)
    }

    /// Sets the dispersions among the `unconstrained_values` so that the working responses have
    /// about the standard deviation `residual_sd`.
    pub(crate) fn initialize_dispersion(&self, residual_sd: f64, unconstrained_values: &mut [f64]) {
        let distribution = self.family.distribution();
        let parameters = distribution.list_parameters(self.spec.options.lapse);
        let bounded_count =
            parameters.iter().filter(|parameter| parameter.scale.is_bounded()).count();
        let mut values = vec![0.0; parameters.len()];
        distribution.initialize_dispersion(residual_sd, &mut values[bounded_count..]);
        for (index, value) in self.family_map.select_estimated(&values) {
            let index = self.layout.family_range().start + index;
            if self.layout.dispersion_range().contains(&index) {
                unconstrained_values[index] = value;
            }
        }
    }

    /// Returns the index of the parameter that is a fraction of a subject's smallest scored
    /// response, if the family has one and it is estimated.
    pub(crate) fn find_shift_index(&self) -> Option<usize> {
        match self.family_map.0[self.family.distribution().shift_index()?] {
            ParameterSource::Fixed(_) => None,
            ParameterSource::Estimated(index) => Some(self.layout.family_range().start + index),
        }
    }

    /// Fails if the shift is fixed above 0, because `operation` changes the smallest response, of
    /// which it is a fraction.
    pub(crate) fn check_shift_is_transferable(&self, operation: &str) -> Result<()> {
        match self.family.distribution().shift_index().map(|index| self.family_map.0[index]) {
            Some(ParameterSource::Fixed(shift)) if shift > 0.0 => Err(Error::usage(format!(
                "a fixed shift is a fraction of the smallest response, which {operation} changes"
            ))
            .with_hint("subtract a constant from the responses, and use `--family` lognormal")),
            _ => Ok(()),
        }
    }

    /// Iterates over the name and the states of each learned term.
    pub fn iter_learner_states(&self) -> impl Iterator<Item = (&str, &States)> {
        self.terms.iter().map(|term| (term.name.as_str(), &term.states))
    }

    /// Returns a sentence for a methods section about each learned term.
    pub fn describe_terms(&self) -> impl Iterator<Item = String> {
        (self.terms.iter().enumerate())
            .map(|(term_index, term)| term.describe(&list_term_inputs(&self.subjects, term_index)))
    }

    /// The numbers of scored and excluded rows.
    pub fn row_counts(&self) -> &RowCounts {
        &self.row_counts
    }

    /// Each subject's labels in the `subject` columns, in natural order.
    pub fn subjects(&self) -> impl ExactSizeIterator<Item = &[Label]> {
        self.subjects.iter().map(|subject| &subject.labels[..])
    }

    /// Builds a table of the `subject` columns, with one row for each subject.
    pub(crate) fn build_subject_table(&self) -> Result<Table> {
        let mut table = Table::default();
        for (index, name) in self.spec.options.subject.iter().enumerate() {
            let (name, _) = find_option_column(&self.spec.table, "subject", name)?;
            table.push(
                name,
                Column::from_labels(self.subjects().map(|labels| Some(labels[index].clone()))),
            )?;
        }
        Ok(table)
    }

    /// Fails if the table has no responses.
    pub(crate) fn check_observed(&self) -> Result<()> {
        match &self.responses.missing_response_error {
            Some(message) => Err(Error::data(message)),
            None => Ok(()),
        }
    }

    /// Estimates the time in nanoseconds of one evaluation of every subject.
    pub(crate) fn estimate_nanos(&self) -> f64 {
        let term_nanos: usize = self.terms.iter().map(|term| 10 + term.states.len()).sum();
        (self.spec.table.row_count() * (10 + self.regressors.len() + term_nanos)) as f64
    }

    /// Adds the name of `subject` to `error`, if the model has several subjects.
    pub(super) fn add_subject_context(&self, subject: &SubjectData, error: Error) -> Error {
        if self.subjects.len() == 1 {
            return error;
        }
        error.with_location(format!("subject {}", quote_text(format_subject_name(&subject.labels))))
    }
}
