//! Resolving the names in a formula to columns of the table.

use std::fmt::Display;

use srkit_core::markov::{NamedColumn, States};
use srkit_core::message::{alternatives, quote_text};
use srkit_core::table::{Column, Label, find_column};
use srkit_core::{Error, Result};

use super::columns::{find_option_column, to_label_column};
use super::model_spec::{ModelSpec, OPTION};
use super::variable::{CodedVariable, Variable};
use crate::formula::{Expression, Factor, Formula, Token};
use crate::revision::Revision;

/// A formula, and the data in which its names are resolved.
pub(crate) struct Scope<'a> {
    pub spec: &'a ModelSpec,
    pub formula: &'a Formula,
    /// Each subject's labels in the `--subject` columns.
    pub subject_labels: &'a [Vec<Label>],
    pub revision: Revision,
    /// The number of leading rows that are only predicted. `scale()` and `poly()` are defined by
    /// the others.
    pub new_row_count: usize,
}

impl Scope<'_> {
    /// Finds the column that `token` names, or the columns that `option` stands for.
    pub fn find_columns(&self, token: &Token) -> Result<Vec<&(String, Column)>> {
        let ModelSpec { table, options, .. } = self.spec;
        let is_choice = !options.options.is_empty();
        if token.text == OPTION && is_choice {
            return options
                .options
                .iter()
                .map(|name| find_option_column(table, "options", name))
                .collect();
        }
        let names = table.names();
        let response_index = find_column(&names, &self.formula.response.text).ok();
        let error = match find_column(&names, &token.text) {
            Ok(index) if response_index != Some(index) => return Ok(vec![&table.columns()[index]]),
            Ok(_) if is_choice => Error::usage(
                "the response cannot predict itself; write option, for each option in turn",
            ),
            Ok(_) => Error::usage("the response cannot predict itself"),
            Err(error) if token.text == OPTION => {
                error.with_hint("option stands for the `--options` of a choice")
            }
            Err(error) => error,
        };
        Err(self.formula.annotate_span(&token.span, error))
    }

    /// Reads the variable that `token` names as numbers, with NaN for a missing value.
    pub fn read_numbers(&self, token: &Token) -> Result<Variable<f64>> {
        let origin = &self.spec.table.row_locations;
        let columns = self.find_columns(token)?.into_iter();
        columns.map(|(name, column)| column.clone().into_numbers(name, origin)).collect()
    }

    /// Evaluates the elementary function called `function_name`, if there is one, of the arithmetic
    /// expression `argument`. The result is NaN where a column is missing. Where it is undefined it
    /// is −∞, which in a scored row is an error.
    pub fn evaluate_expression(
        &self,
        function_name: &str,
        argument: &Token,
    ) -> Result<Variable<f64>> {
        let table = &self.spec.table;
        let expression = if find_column(&table.names(), &argument.text).is_ok() {
            Expression::from_column(argument.clone())
        } else {
            Expression::parse(&self.formula.text, argument)?
        };
        let expression = expression.apply_function(function_name);
        let columns: Vec<_> = expression
            .columns
            .iter()
            .map(|token| self.read_numbers(token))
            .collect::<Result<_>>()?;
        let option_count = columns.iter().map(Variable::column_count).max().unwrap_or(1);
        let (mut values, mut stack) = (Vec::new(), Vec::new());
        Ok(Variable::from_fn(table.row_count(), option_count, |row, option| {
            values.clear();
            values.extend(columns.iter().map(|column| column.get(row, option)));
            match expression.evaluate(&values, &mut stack) {
                _ if values.iter().any(|value| value.is_nan()) => f64::NAN,
                result if result.is_nan() => f64::NEG_INFINITY,
                result => result,
            }
        }))
    }

    /// Reads the variable that `token` names as a category. Its levels are the labels that occur,
    /// in natural order.
    pub fn read_category(&self, token: &Token) -> Result<CodedVariable> {
        let columns: Vec<_> = self.find_columns(token)?.into_iter().map(to_label_column).collect();
        let levels = States::union(columns.iter().map(|column| column.values.levels()));
        let codes =
            columns.into_iter().map(|column| column.values.into_positions(&levels)).collect();
        Ok(CodedVariable { levels, codes })
    }

    /// Reads the variable that `token` names as a learner's states: those of `--states`, or else
    /// the labels that occur.
    pub fn read_states(&self, token: &Token) -> Result<CodedVariable> {
        if !self.spec.options.states.is_empty() {
            let levels = States::new(self.spec.options.states.clone())?;
            let codes = self.read_state_indices(token, &levels, "`--states`")?;
            return Ok(CodedVariable { levels, codes });
        }
        let variable = self.read_category(token)?;
        if variable.levels.is_empty() {
            let error = Error::data("every cell of this column is missing");
            return Err(self.formula.annotate_span(&token.span, error));
        }
        Ok(variable)
    }

    /// Reads the variable that `token` names as indices into `states`, with `MISSING` for a
    /// missing value. The error for an unknown label says that `states` come from `source`.
    pub fn read_state_indices(
        &self,
        token: &Token,
        states: &States,
        source: &str,
    ) -> Result<Variable<u32>> {
        let encode_column = |column| {
            let NamedColumn { name, values: labels } = to_label_column(column);
            match labels.find_invalid_row(|label| states.find(label).is_some()) {
                Some((row, label)) => Err(states
                    .create_unknown_state_error(label)
                    .with_location(format!("in {source}"))
                    .with_location(self.spec.table.row_locations.format_cell_location(row, &name))),
                None => Ok(labels.into_positions(states)),
            }
        };
        self.find_columns(token)?.into_iter().map(encode_column).collect()
    }

    /// Parses the setting `key` of `factor` as one of the `choices`, of which the first is the default.
    pub fn read_choice<T: Copy + Display>(
        &self,
        factor: &Factor,
        key: &str,
        choices: &[T],
    ) -> Result<T> {
        let Some(token) = factor.get_setting(key) else { return Ok(choices[0]) };
        let is_match = |choice: &T| choice.to_string().eq_ignore_ascii_case(&token.text);
        choices.iter().copied().find(is_match).ok_or_else(|| {
            let error = Error::usage(format!("{key} cannot be {}", quote_text(&token.text)))
                .with_hint(alternatives(&token.text, "choices", choices));
            self.formula.annotate_span(&token.span, error)
        })
    }

    /// Fails if `factor` has a setting that is not among `allowed_keys`.
    pub fn check_settings(&self, factor: &Factor, allowed_keys: &[&str]) -> Result<()> {
        for (key, _) in &factor.settings {
            if !allowed_keys.contains(&&*key.text) {
                let mut error = Error::usage(format!(
                    "{}() has no setting {}",
                    factor.name.text,
                    quote_text(&key.text)
                ));
                if !allowed_keys.is_empty() {
                    error = error.with_hint(alternatives(&key.text, "settings", allowed_keys));
                }
                return Err(self.formula.annotate_span(&key.span, error));
            }
        }
        Ok(())
    }
}
