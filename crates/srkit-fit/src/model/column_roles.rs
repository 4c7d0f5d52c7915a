//! How a model uses the columns of its table, which is known before the table is read.

use srkit_core::Result;

use super::numeric_calls::has_numeric_arguments;
use crate::data::{OPTION, TrialOptions, parse_category_call};
use crate::formula::{Factor, Formula};
use crate::term::find_term_function;

/// The columns that a formula and its options name.
#[derive(Clone, Debug, Default)]
pub struct ColumnRoles {
    /// Columns of subjects, episodes, states, options and categories.
    pub label_columns: Vec<String>,
    /// Columns that are numbers, unless they hold text.
    pub numeric_columns: Vec<String>,
    /// Whether a term learns from the rows, so that their order matters.
    pub is_sequential: bool,
}

impl ColumnRoles {
    /// Finds the roles of the columns that `formula` and `options` name.
    ///
    /// # Errors
    ///
    /// Fails if `formula` is malformed.
    pub fn new(formula: &str, options: &TrialOptions) -> Result<Self> {
        let formula = Formula::parse(formula)?;
        let is_choice = !options.options.is_empty();
        let mut roles = Self {
            label_columns: [
                &options.subject[..],
                &options.episode,
                &options.reset,
                &options.options,
            ]
            .concat(),
            numeric_columns: options.score.iter().cloned().collect(),
            is_sequential: false,
        };
        roles.add_column(&formula.response.text, !is_choice);
        for covariate in &options.group {
            match parse_category_call(covariate) {
                Some(name) => roles.add_column(name, false),
                None => roles.add_column(covariate, true),
            }
        }
        for factor in &formula.factors {
            roles.add_factor(&formula, factor);
        }
        if is_choice {
            roles.label_columns.retain(|name| name != OPTION);
        }
        Ok(roles)
    }

    fn add_factor(&mut self, formula: &Formula, factor: &Factor) {
        let name = &factor.name.text;
        if !factor.is_call {
            self.add_column(name, true);
        } else if let Some(function) = find_term_function(name) {
            self.is_sequential |= (function.is_sequential)(factor);
            for token in function.column_settings.iter().filter_map(|key| factor.get_setting(key)) {
                self.add_column(&token.text, false);
            }
            for (index, token) in factor.columns.iter().enumerate() {
                self.add_column(&token.text, function.numeric_arguments.contains(&index));
            }
        } else {
            // The whole of an expression may be the name of a column.
            for token in factor.columns.iter().take(1).chain(&formula.list_argument_columns(factor))
            {
                self.add_column(&token.text, has_numeric_arguments(name));
            }
        }
    }

    fn add_column(&mut self, name: &str, is_numeric: bool) {
        let names = if is_numeric { &mut self.numeric_columns } else { &mut self.label_columns };
        names.push(name.into());
    }
}
