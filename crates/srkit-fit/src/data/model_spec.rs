//! The inputs of a model.

use serde::{Deserialize, Serialize};
use srkit_core::table::{Label, Table};
use srkit_core::{Error, Result};

use super::options::TrialOptions;
use super::transition_source::TransitionSource;
use crate::family::{Family, ResponseType};
use crate::formula::Formula;

/// In a model of choices, the name that stands for each option in turn.
pub(crate) const OPTION: &str = "option";

/// A formula, its data and its options.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelSpec {
    /// The response and the terms, such as `rt ~ sr(node) + trial`.
    pub formula: String,
    /// How the table is interpreted.
    pub options: TrialOptions,
    /// If the table was concatenated from several files, the first row of each. Each starts an
    /// episode.
    pub file_start_rows: Vec<usize>,
    /// The graph or the pre-training sequences of `sr(a, b)`.
    pub transition_source: Option<TransitionSource>,
    /// The task that `mb_value` knows, with the columns `state`, `action`, `next`, `probability`
    /// and optionally `terminated`.
    pub world: Option<Table>,
    /// One row for each trial.
    pub table: Table,
}

/// Returns the columns that a table of trials must have. A reader uses them to distinguish the
/// header from a title above it.
///
/// # Errors
///
/// Fails if `formula` is malformed.
pub fn list_required_columns(formula: &str, options: &TrialOptions) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let formula = Formula::parse(formula)?;
    for factor in &formula.factors {
        let tokens = formula.list_argument_columns(factor);
        names.extend(tokens.into_iter().map(|token| token.text).filter(|name| name != OPTION));
    }
    names.extend(options.subject.iter().chain(&options.score).chain(&options.options).cloned());
    Ok(names)
}

impl TrialOptions {
    /// Returns the levels of `column`, if it is declared to be categorical.
    pub(crate) fn get_declared_levels(&self, column: &str) -> Option<&[Label]> {
        self.categories.iter().find(|(name, _)| name == column).map(|(_, levels)| &levels[..])
    }

    /// Returns the family, or its default. Fails if the options contradict it or each other.
    pub(crate) fn resolve_family(&self) -> Result<Family> {
        let has_options = !self.options.is_empty();
        let family =
            self.family.unwrap_or(if has_options { Family::Choice } else { Family::Normal });
        let is_choice = family.response_type() == ResponseType::Choice;
        let message = if is_choice && self.options.len() < 2 {
            "`--family` choice needs `--options`: two or more columns that hold the \
             available options"
        } else if has_options && !is_choice {
            "`--options` applies only to `--family` choice"
        } else if self.lapse && !family.is_discrete() {
            "`--lapse` applies only to `--family` choice or bernoulli"
        } else if self.subject.is_empty() && !self.group.is_empty() {
            "`--group` compares subjects, so it needs `--subject`"
        } else {
            return Ok(family);
        };
        Err(Error::usage(message))
    }
}
