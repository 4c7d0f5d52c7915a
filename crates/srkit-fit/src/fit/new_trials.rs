//! Predictions for rows that a fit has not seen.
//!
//! The new rows are bound together with the fit's own: before them, and not scored. So the
//! regressors, the reference levels and each subject's states are those of the fit, and learners
//! start from their initial values.

use std::collections::HashMap;
use std::sync::Arc;

use srkit_core::message::{format_count, quote_text};
use srkit_core::table::{Column, Table, find_column};
use srkit_core::{Error, Result, Runner};

use super::Fit;
use super::predictions::mask_unobserved_levels;
use super::tables::push_with_free_name;
use crate::data::{ModelSpec, TransitionSource, TrialOptions, format_subject_name};
use crate::estimate::Estimates;
use crate::family::ResponseType;
use crate::model::{ColumnRoles, Model};
use crate::posterior::{Draw, PosteriorDraws};

/// The name of the added `--score` column. A NUL keeps it apart from the table's own.
const SCORE_COLUMN: &str = "\0score";

/// The parameters at which new rows are predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PredictionLevel {
    /// Each subject's estimates. A subject who is not in the fit is an error.
    Subject,
    /// Each subject's estimates, or the group means for a subject who is not in the fit.
    SubjectOrGroup,
    /// The group means, at each subject's covariates.
    Group,
}

impl Fit {
    /// Returns `table` with the columns that [`Fit::trials`] adds, and no row scored. Learners start
    /// from their initial values, and each of `file_start_rows` starts an episode. At the group
    /// means, a shift is a fraction of the mean of the subjects' smallest responses.
    ///
    /// # Errors
    ///
    /// `table` lacks a column or does not match the model, `level` does not allow one of its
    /// subjects, or the call is cancelled.
    pub fn predict_new_trials(
        &self,
        mut table: Table,
        file_start_rows: &[usize],
        level: PredictionLevel,
        runner: &Runner,
    ) -> Result<Table> {
        let row_count = table.row_count();
        let spec = self.build_joint_spec(&table, file_start_rows, level)?;
        let joint_column_count = spec.table.columns().len();
        let mut model = Model::with_new_rows(spec, self.model.revision(), row_count)?;
        let list_names = |model: &Model| -> Vec<String> {
            model.parameters().iter().map(|parameter| parameter.name.clone()).collect()
        };
        if list_names(&model) != list_names(&self.model) {
            return Err(Error::data("a column has another type than in the fitted trials"));
        }
        let estimates = self.assign_estimates(&mut model, row_count, level)?;
        let joint_fit = Self { model: Arc::new(model), estimates };
        joint_fit.warn_of_missing_predictions(row_count, runner)?;
        let added_columns = joint_fit.trials(runner)?.split_off(joint_column_count);
        for (name, column) in added_columns.slice(0..row_count).into_parts().0 {
            push_with_free_name(&mut table, name, column)?;
        }
        Ok(table)
    }

    /// Returns the model's inputs, with the rows of `new_table` before its own.
    fn build_joint_spec(
        &self,
        new_table: &Table,
        file_start_rows: &[usize],
        level: PredictionLevel,
    ) -> Result<ModelSpec> {
        let spec = self.model.spec();
        let (row_count, new_names) = (new_table.row_count(), new_table.names());
        let mut options = TrialOptions { score: None, ..spec.options.clone() };
        // These columns may be absent, and then have their first value in the fit's rows.
        let mut optional_names = [&options.episode[..], &options.reset].concat();
        if level == PredictionLevel::Group
            && options.group.is_empty()
            && !spec.transition_source.as_ref().is_some_and(varies_by_subject)
        {
            optional_names.extend(options.subject.iter().cloned());
        }
        let find_indices = |names: &[String]| -> Vec<usize> {
            let fitted_names = spec.table.names();
            names.iter().filter_map(|name| find_column(&fitted_names, name).ok()).collect()
        };
        let find_used_indices = |options: &TrialOptions| -> Result<Vec<usize>> {
            let roles = ColumnRoles::new(&spec.formula, options)?;
            Ok(find_indices(&[roles.label_columns, roles.numeric_columns].concat()))
        };
        let used_indices = find_used_indices(&options)?;
        // A subject's `--group` covariates need not be in all of their rows.
        let required_indices =
            find_used_indices(&TrialOptions { group: Vec::new(), ..options.clone() })?;
        let optional_indices = find_indices(&optional_names);
        let is_choice = self.model.family().response_type() == ResponseType::Choice;

        let mut table = Table::default();
        for (index, (name, column)) in spec.table.columns().iter().enumerate() {
            if !used_indices.contains(&index) {
                continue;
            }
            let new_column = match find_column(&new_names, name) {
                Ok(new_index) => new_table.columns()[new_index].1.clone(),
                Err(_)
                    if !required_indices.contains(&index)
                        || (name == self.model.response() && !is_choice) =>
                {
                    column.select_rows(&vec![usize::MAX; row_count])
                }
                Err(_) if optional_indices.contains(&index) => {
                    let first_row = (0..column.row_count()).find(|&row| column.get(row).is_some());
                    column.select_rows(&vec![first_row.unwrap_or(0); row_count])
                }
                Err(error) => return Err(error),
            };
            table.push(name, Column::concatenate(vec![new_column, column.clone()]))?;
        }
        let score_mask = std::iter::repeat_n(&false, row_count)
            .chain(&self.model.responses.score_mask)
            .map(|&is_scored| Some(i64::from(is_scored)));
        table.push(SCORE_COLUMN, Column::from_labels(score_mask))?;
        table.row_locations = new_table.row_locations.clone();
        options.score = Some(SCORE_COLUMN.into());
        let fitted_start_rows = [0].iter().chain(&spec.file_start_rows).map(|row| row + row_count);
        Ok(ModelSpec {
            formula: spec.formula.clone(),
            options,
            file_start_rows: file_start_rows.iter().copied().chain(fitted_start_rows).collect(),
            transition_source: spec.transition_source.clone(),
            world: spec.world.clone(),
            table,
        })
    }

    /// Returns estimates for `joint_model` in which only the subjects of its first `row_count` rows
    /// have parameters. A subject at the group means gets the response that a shift is relative to.
    fn assign_estimates(
        &self,
        joint_model: &mut Model,
        row_count: usize,
        level: PredictionLevel,
    ) -> Result<Estimates> {
        let indices_by_first_row: HashMap<usize, usize> = (self.model.subjects.iter().zip(0..))
            .map(|(subject, index)| (row_count + subject.trials.rows[0], index))
            .collect();
        let fitted_indices = self.estimates.list_fitted_indices();
        let mean_min_response = (fitted_indices.iter())
            .map(|&index| self.model.subjects[index].observed_responses.find_min_response())
            .sum::<f64>()
            / fitted_indices.len() as f64;

        let mut empty_fit = self.estimates.subjects[0].clone();
        empty_fit.natural.clear();
        empty_fit.unidentified.clear();
        let subjects = vec![empty_fit; joint_model.subjects.len()];
        let mut estimates = Estimates { subjects, draws: None, ..self.estimates.clone() };
        let (source_draws, parameter_count) =
            (self.list_prediction_draws(), self.model.parameters().len());
        let subject_values = vec![f64::NAN; joint_model.subjects.len() * parameter_count];
        let create_draw = |source: &&Draw| Draw {
            sds: source.sds.clone(),
            subject_values: subject_values.clone(),
            ..Draw::default()
        };
        let mut draws: Vec<Draw> = source_draws.iter().map(create_draw).collect();
        let (mut reference_indices, mut group_level_indices) = (Vec::new(), Vec::new());
        for (joint_index, subject) in joint_model.subjects.iter_mut().enumerate() {
            let first_fitted_row = subject.trials.rows.iter().find(|&&row| row >= row_count);
            let fitted_index = first_fitted_row.and_then(|row| indices_by_first_row.get(row));
            if fitted_index.is_some_and(|index| fitted_indices.binary_search(index).is_ok()) {
                reference_indices.push(joint_index);
            }
            match fitted_index {
                _ if subject.trials.rows[0] >= row_count => {}
                Some(&index) if level != PredictionLevel::Group => {
                    let fit = &self.estimates.subjects[index];
                    estimates.subjects[joint_index].natural =
                        mask_unobserved_levels(&self.model, &self.model.subjects[index], fit);
                    for (draw, source) in draws.iter_mut().zip(&source_draws) {
                        draw.subject_values[joint_index * parameter_count..][..parameter_count]
                            .copy_from_slice(source.get_subject_values(index));
                    }
                }
                None if level == PredictionLevel::Subject => {
                    return Err(Error::data(format!(
                        "the subject {} is not in the fit",
                        quote_text(format_subject_name(&subject.labels))
                    ))
                    .with_hint("`--allow-new-levels` predicts new subjects at the group means"));
                }
                _ => {
                    subject.observed_responses.responses = vec![mean_min_response];
                    group_level_indices.push(joint_index);
                }
            }
        }
        estimates.draws = Some(Arc::new(PosteriorDraws { chain_count: 1, draws }));
        if group_level_indices.is_empty() {
            return Ok(estimates);
        }
        let means =
            self.compute_group_means(joint_model, &reference_indices, &group_level_indices)?;
        for (joint_index, means) in group_level_indices.into_iter().zip(means) {
            let natural = self.model.layout().constrain(&means);
            for (parameter, &value) in self.model.parameters().iter().zip(&natural) {
                parameter
                    .check_value(value)
                    .map_err(|error| error.with_location("the group means"))?;
            }
            estimates.subjects[joint_index].natural = natural;
        }
        Ok(estimates)
    }

    /// Warns of those of the first `row_count` rows that have learned terms but no prediction.
    fn warn_of_missing_predictions(&self, row_count: usize, runner: &Runner) -> Result<()> {
        let trials = self.predict_trials(runner)?;
        let is_unexplained = |&row: &usize| {
            trials.predictions[row].is_nan()
                && trials.term_values.iter().all(|values| !values[row].is_nan())
        };
        let missing_count = (0..row_count).filter(is_unexplained).count();
        if missing_count > 0 {
            runner.warn(&format!(
                "There is no prediction for {} with a missing value, or with a level or a subject \
                 that has no estimate.",
                format_count(missing_count, "row")
            ));
        }
        Ok(())
    }
}

fn varies_by_subject(source: &TransitionSource) -> bool {
    match source {
        TransitionSource::Graph { .. } => false,
        TransitionSource::SubjectGraphs { .. } => true,
        TransitionSource::Experience { sequences, .. } => {
            sequences.iter().any(|(labels, _)| !labels.is_empty())
        }
    }
}
