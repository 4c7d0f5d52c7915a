//! Selecting the rows that enter the likelihood.

use std::fmt;

use srkit_core::message::{format_integer, join_with_and, quote_text};
use srkit_core::table::Table;
use srkit_core::{Error, Result};

use super::responses::Responses;
use super::trials::SubjectTrials;
use super::variable::{MAX_MAGNITUDE, Variable};
use crate::family::{Family, ResponseType};

/// Whether a learned term has a value in a slot. A greater variant excludes the row more strongly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TermAvailability {
    Available,
    /// The row starts a sequence, so there is no previous state to predict it from.
    EpisodeStart,
    /// A state that the term reads is missing.
    MissingState,
}

/// The numbers of rows that are scored and excluded. A row counts under the first reason that
/// applies.
#[derive(Clone, Debug, Default)]
pub struct RowCounts {
    /// Rows in the likelihood.
    pub scored: usize,
    /// Rows whose `--score` is false or missing.
    pub excluded: usize,
    /// Rows with no response.
    pub missing_response: usize,
    /// Rows with only one available option, whose choice carries no information.
    pub single_option: usize,
    /// Rows in which a state that a learner reads is missing.
    pub missing_state: usize,
    /// Rows that start an episode or follow a missing state.
    pub sequence_start: usize,
    /// The columns of the formula that have missing values, each with its number of rows.
    pub incomplete: Vec<(String, usize)>,
}

impl RowCounts {
    fn add_incomplete_row(&mut self, column_name: &str) {
        match self.incomplete.iter_mut().find(|(name, _)| name == column_name) {
            Some((_, row_count)) => *row_count += 1,
            None => self.incomplete.push((column_name.into(), 1)),
        }
    }
}

impl fmt::Display for RowCounts {
    /// Lists the number of unscored rows for each reason.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut reasons = vec![
            (self.excluded, "marked as unscored".into()),
            (self.missing_response, "without a response".into()),
            (self.single_option, "with only one option".into()),
            (self.missing_state, "without a state".into()),
            (self.sequence_start, "at the start of a sequence".into()),
        ];
        for (name, row_count) in &self.incomplete {
            reasons.push((*row_count, format!("without {}", quote_text(name))));
        }
        let clauses: Vec<_> = (reasons.iter().filter(|(row_count, _)| *row_count > 0))
            .map(|(row_count, reason)| format!("{} {reason}", format_integer(*row_count)))
            .collect();
        formatter.write_str(&join_with_and(&clauses))
    }
}

/// The criteria by which rows are scored.
pub(crate) struct RowSelector<'a> {
    pub table: &'a Table,
    pub family: Family,
    pub responses: &'a Responses,
    /// The name and the values of each factor that is not a learned term.
    pub covariates: Vec<(&'a str, &'a Variable<f64>)>,
    /// Whether `--score-first` is set.
    pub scores_episode_starts: bool,
}

impl RowSelector<'_> {
    /// Returns the indices of the scored trials, and adds every trial to `row_counts`.
    /// `get_availability` returns the greatest [`TermAvailability`] of the terms in a slot.
    pub fn select_trials(
        &self,
        trials: &SubjectTrials,
        get_availability: impl Fn(usize) -> Option<TermAvailability>,
        row_counts: &mut RowCounts,
    ) -> Result<Vec<usize>> {
        let is_choice = self.family.response_type() == ResponseType::Choice;
        let mut scored_trials = Vec::new();
        for (trial, &row) in trials.iter().zip(&trials.rows) {
            let options = self.responses.list_available_options(row);
            let availability = options
                .clone()
                .filter_map(|option| get_availability(trial.first_slot + option))
                .max();
            let find_covariate = |is_invalid: fn(f64) -> bool| {
                (self.covariates.iter())
                    .find(|(_, values)| {
                        options.clone().any(|option| is_invalid(values.get(row, option)))
                    })
                    .map(|(name, _)| *name)
            };
            if !self.responses.score_mask[row] {
                row_counts.excluded += 1;
            } else if self.responses.values[row].is_nan() {
                row_counts.missing_response += 1;
            } else if is_choice && options.clone().count() < 2 {
                row_counts.single_option += 1;
            } else if availability == Some(TermAvailability::MissingState) {
                row_counts.missing_state += 1;
            } else if availability == Some(TermAvailability::EpisodeStart)
                && !self.scores_episode_starts
            {
                row_counts.sequence_start += 1;
            } else if let Some(name) = find_covariate(f64::is_nan) {
                row_counts.add_incomplete_row(name);
            } else if let Some(name) = find_covariate(|value| value.abs() > MAX_MAGNITUDE) {
                let message = format!("{} is undefined or too large", quote_text(name));
                return Err(Error::data(message)
                    .with_location(self.table.row_locations.format_row_location(row)));
            } else {
                self.responses.check_support(row, self.family, self.table)?;
                scored_trials.push(trial.index);
            }
        }
        row_counts.scored += scored_trials.len();
        Ok(scored_trials)
    }
}
