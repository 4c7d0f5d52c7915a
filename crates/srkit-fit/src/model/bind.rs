//! Building a model from a formula and a table.

use std::sync::Arc;

use srkit_core::check::find_duplicate;
use srkit_core::memory::check_available_memory;
use srkit_core::message::{alternatives, format_count, quote_text};
use srkit_core::{Error, Result};

use super::constrain::{build_layout, check_constraints, constrain_regressors};
use super::definition::Model;
use super::design::build_regressors;
use super::factor::ResolvedFactor;
use super::redundancy::{find_collinear_regressors, find_zero_learned_regressors};
use super::regressor::{Product, Regressor};
use super::subject::{SubjectData, list_term_inputs};
use crate::data::{ModelSpec, Responses, RowCounts, RowSelector, Scope, SubjectTrials};
use crate::family::{Family, ResponseType};
use crate::formula::Formula;
use crate::parameter::Constraints;
use crate::revision::Revision;
use crate::term::Term;

/// An allowance for an entry of a design matrix, with the copies that an estimator makes.
const BYTES_PER_DESIGN_ENTRY: f64 = 24.0;

impl Model {
    /// Binds the formula of `study` to its table. The table need not have responses, if the model
    /// is only to be simulated.
    ///
    /// # Errors
    ///
    /// Fails if the formula is malformed or does not match the table, or if no row can be scored.
    pub fn new(model_spec: ModelSpec) -> Result<Self> {
        Self::with_revision(model_spec, Revision::CURRENT)
    }

    /// Binds `study` under the `revision` that a saved model records.
    ///
    /// # Errors
    ///
    /// Fails if the formula is malformed or does not match the table, or if no row can be scored.
    pub fn with_revision(model_spec: ModelSpec, revision: Revision) -> Result<Self> {
        Self::with_new_rows(model_spec, revision, 0)
    }

    /// Binds `model_spec`, whose first `new_row_count` rows are only to be predicted.
    pub(crate) fn with_new_rows(
        model_spec: ModelSpec,
        revision: Revision,
        new_row_count: usize,
    ) -> Result<Self> {
        Self::bind_study(Arc::new(model_spec), revision, None, new_row_count)
    }

    /// Builds the model without the learned term called `term_name`, scored on the same rows.
    pub(crate) fn without_term(&self, term_name: &str) -> Result<Self> {
        let names: Vec<_> = self.iter_learner_states().map(|(name, _)| name).collect();
        if !names.contains(&term_name) {
            let error =
                Error::usage(format!("the model has no learned term {}", quote_text(term_name)));
            return Err(if names.is_empty() {
                error
            } else {
                error.with_hint(alternatives(term_name, "terms", &names))
            });
        }
        let is_tied_to_term = |regressor: &&Regressor| {
            !regressor.is_single_product()
                && regressor.iter_terms().any(|index| names[index] == term_name)
        };
        if let Some(regressor) = self.regressors.iter().find(is_tied_to_term) {
            return Err(Error::usage(format!(
                "{} cannot be tested, because `--tie` shares the weight {} with another regressor",
                quote_text(term_name),
                quote_text(&regressor.name)
            )));
        }
        Self::bind_study(self.spec.clone(), self.revision, Some(term_name), 0)
    }

    fn bind_study(
        model_spec: Arc<ModelSpec>,
        revision: Revision,
        dropped_term: Option<&str>,
        new_row_count: usize,
    ) -> Result<Self> {
        let formula = Formula::parse(&model_spec.formula)?;
        let family = model_spec.options.resolve_family()?;
        let (subject_labels, subject_trials) =
            SubjectTrials::split_by_subject(&model_spec, &formula.response.text)?;
        let scope = Scope {
            spec: &model_spec,
            formula: &formula,
            subject_labels: &subject_labels,
            revision,
            new_row_count,
        };
        let options = &model_spec.options;
        let constraints = Constraints::new(&options.fix, &options.tie)?;
        let responses = Responses::read(&scope, family)?;
        let mut parts =
            ModelParts::build(&scope, family, &responses, &constraints, subject_trials)?;
        let mut family_parameters = family.distribution().list_parameters(options.lapse);
        check_constraints(
            options,
            &constraints,
            &parts.terms,
            &family_parameters,
            &parts.regressors,
        )?;

        if let Some(term_index) =
            parts.terms.iter().position(|term| Some(&*term.name) == dropped_term)
        {
            parts.remove_term(term_index);
        }
        let mut term_warnings = Vec::new();
        for (term_index, term) in parts.terms.iter().enumerate() {
            term_warnings
                .extend(term.check_inputs(&list_term_inputs(&parts.subjects, term_index))?);
        }
        parts.offset = constrain_regressors(&mut parts.regressors, &constraints);
        parts.build_design_matrices();
        let mut warnings = parts
            .remove_redundant_regressors(revision, responses.missing_response_error.is_none())?;
        // Without regressors a discrete response is uniform, which is a valid null model.
        let is_uniform_null = dropped_term.is_some() && family.is_discrete();
        let has_predictor = !parts.regressors.is_empty() || !parts.offset.is_empty();
        if !has_predictor && !is_uniform_null {
            let error = Error::usage("the formula has no term to fit");
            return Err(if warnings.is_empty() {
                error
            } else {
                error.with_hint(warnings.join(" "))
            });
        }
        warnings.extend(term_warnings);

        // A lapse has no effect on a uniform response.
        if !has_predictor {
            family_parameters.clear();
        }
        let (layout, family_map) =
            build_layout(&parts.terms, family_parameters, &parts.regressors, &constraints);
        if layout.parameters().is_empty() && dropped_term.is_none() {
            return Err(Error::usage("`--fix` leaves no parameter to estimate"));
        }
        let model = Self {
            layout,
            family_map,
            spec: model_spec,
            revision,
            family,
            row_counts: parts.row_counts,
            responses: Arc::new(responses),
            terms: parts.terms.into(),
            regressors: parts.regressors,
            offset: parts.offset,
            subjects: parts.subjects,
            warnings,
        };
        model.check_column_names()?;
        Ok(model)
    }

    /// Fails if two columns of the table of subjects would have the same name.
    fn check_column_names(&self) -> Result<()> {
        let mut names = self.build_subject_table()?.names();
        names.extend(self.parameters().iter().map(|parameter| parameter.name.clone()));
        names.extend(["nll", "n", "status"].map(Into::into));
        match find_duplicate(names) {
            Some(name) => Err(Error::usage(format!(
                "the results would have two columns called {}",
                quote_text(name)
            ))
            .with_hint("rename the column in the table, or give the term a name=")),
            None => Ok(()),
        }
    }
}

/// The parts of a model that refer to each other by index, while terms and regressors can still be
/// removed.
struct ModelParts {
    terms: Vec<Term>,
    regressors: Vec<Regressor>,
    offset: Vec<Product>,
    subjects: Vec<SubjectData>,
    row_counts: RowCounts,
}

impl ModelParts {
    /// Resolves the factors, selects the scored rows, and expands the formula into regressors.
    fn build(
        scope: &Scope,
        family: Family,
        responses: &Responses,
        constraints: &Constraints,
        subject_trials: Vec<SubjectTrials>,
    ) -> Result<Self> {
        let Scope { spec: model_spec, formula, .. } = *scope;
        let (mut terms, mut factors) = (Vec::new(), Vec::new());
        for factor in &formula.factors {
            factors.push(ResolvedFactor::resolve(
                factor,
                scope,
                responses,
                constraints,
                &mut terms,
            )?);
        }
        if model_spec.transition_source.is_some() && !terms.iter().any(Term::uses_transition_source)
        {
            return Err(Error::usage(
                "`--graph` and `--experience` apply only to sr(a, b), which is not in the formula",
            ));
        }
        if model_spec.world.is_some() && !terms.iter().any(Term::uses_world) {
            return Err(Error::usage(
                "`--world` applies only to mb_value, which is not in the formula",
            ));
        }

        let selector = RowSelector {
            table: &model_spec.table,
            family,
            responses,
            covariates: factors.iter().filter_map(ResolvedFactor::as_covariate).collect(),
            scores_episode_starts: model_spec.options.score_first,
        };
        let mut row_counts = RowCounts::default();
        let (mut subjects, mut scored_slots) = (Vec::new(), Vec::new());
        for (labels, mut trials) in scope.subject_labels.iter().zip(subject_trials) {
            if family.response_type() == ResponseType::Choice {
                let choices = trials.rows.iter().map(|&row| responses.values[row]);
                trials.chosen_options =
                    choices.map(|choice| (!choice.is_nan()).then_some(choice as usize)).collect();
            }
            let inputs: Vec<_> = terms.iter().map(|term| term.build_input(&trials)).collect();
            let get_availability =
                |slot| inputs.iter().map(|input| input.get_availability(slot)).max();
            let scored_trials =
                selector.select_trials(&trials, get_availability, &mut row_counts)?;
            for row in scored_trials.iter().map(|&trial_index| trials.rows[trial_index]) {
                scored_slots
                    .extend(responses.list_available_options(row).map(|option| (row, option)));
            }
            subjects.push(SubjectData::new(
                labels.clone(),
                trials,
                inputs,
                scored_trials,
                responses,
                family,
            ));
        }
        if row_counts.scored == 0 {
            return Err(Error::data(format!("no row can be scored ({row_counts})")));
        }

        for (factor, resolved_factor) in formula.factors.iter().zip(&factors) {
            if let &ResolvedFactor::Learned { term_index } = resolved_factor {
                terms[term_index]
                    .check_memory(&list_term_inputs(&subjects, term_index))
                    .map_err(|error| formula.annotate_span(&factor.span, error))?;
            }
        }
        let regressors = build_regressors(scope, &factors, &terms, &scored_slots)?;
        let design_bytes =
            BYTES_PER_DESIGN_ENTRY * scored_slots.len() as f64 * regressors.len() as f64;
        check_available_memory(design_bytes, || format_count(regressors.len(), "regressor"))?;
        Ok(Self { terms, regressors, offset: Vec::new(), subjects, row_counts })
    }

    fn build_design_matrices(&mut self) {
        for subject in &mut self.subjects {
            subject.build_design_matrix(&self.regressors, &self.offset);
        }
    }

    /// Removes the regressors whose weights cannot be estimated, and the terms that only they
    /// contain. Returns a warning for each regressor.
    fn remove_redundant_regressors(
        &mut self,
        revision: Revision,
        has_responses: bool,
    ) -> Result<Vec<String>> {
        let term_count = self.terms.len();
        let mut omissions = find_collinear_regressors(&self.subjects, &self.regressors, revision);
        // Without responses, a term that learns from choices has only placeholder values.
        if revision != Revision::V1 && has_responses {
            let zero_omissions =
                find_zero_learned_regressors(&self.subjects, &self.regressors, &self.terms)?;
            // A single subject's only terms are retained, so that their values can be inspected.
            // Their weights get no estimate.
            if self.subjects.len() > 1
                || omissions.len() + zero_omissions.len() < self.regressors.len()
            {
                omissions.extend(zero_omissions);
            }
        }
        for &index in omissions.keys().rev() {
            self.regressors.remove(index);
        }
        if revision != Revision::V1 {
            for term_index in (0..self.terms.len()).rev() {
                let offset_terms = self.offset.iter().flat_map(|product| &product.term_indices);
                let regressor_terms = self.regressors.iter().flat_map(Regressor::iter_terms);
                if !regressor_terms.chain(offset_terms.copied()).any(|index| index == term_index) {
                    self.remove_term(term_index);
                }
            }
        }
        if !omissions.is_empty() || self.terms.len() < term_count {
            self.build_design_matrices();
        }
        Ok(omissions.into_values().collect())
    }

    /// Removes the term at `term_index`, with its inputs and every regressor that contains it. No
    /// tied product or offset may contain it.
    fn remove_term(&mut self, term_index: usize) {
        self.terms.remove(term_index);
        for subject in &mut self.subjects {
            subject.term_inputs.remove(term_index);
        }
        self.regressors.retain(|regressor| !regressor.term_indices.contains(&term_index));
        let renumber_terms = |indices: &mut Vec<usize>| {
            indices.iter_mut().filter(|index| **index > term_index).for_each(|index| *index -= 1);
        };
        for regressor in &mut self.regressors {
            renumber_terms(&mut regressor.term_indices);
        }
        let tied_products =
            self.regressors.iter_mut().flat_map(|regressor| &mut regressor.tied_products);
        for product in tied_products.chain(&mut self.offset) {
            renumber_terms(&mut product.term_indices);
        }
    }
}
