//! The response in each row, and the rows that `--score` selects.

use srkit_core::markov::NamedColumn;
use srkit_core::message::{format_quoted_list, quote_text};
use srkit_core::table::{Categorical, Column, Label, MISSING, Table, find_column};
use srkit_core::{Error, Result};

use super::columns::{find_option_column, to_label_column};
use super::model_spec::OPTION;
use super::scope::Scope;
use super::variable::{CodedVariable, MAX_MAGNITUDE};
use crate::family::{Family, ResponseType};
use crate::formula::Token;

const EXCLUSION_HINT: &str = "to leave the trial out, empty the cell or give it a false `--score`";

/// The responses of the whole table.
#[derive(Debug)]
pub(crate) struct Responses {
    /// The name of the response column.
    pub name: String,
    /// Whether `values` are the logarithms of that column.
    pub is_logarithm: bool,
    /// For each row a number, 0 or 1, or the index of the chosen option. NaN is missing.
    pub values: Vec<f64>,
    /// Whether each row's `--score` is true.
    pub score_mask: Vec<bool>,
    /// For choices, the options in each row. One that is not available is [`MISSING`].
    pub choice_sets: Option<CodedVariable>,
    /// If the table has no responses, the message for an operation that needs them. `values` then
    /// holds placeholders, so that the design can be simulated.
    pub missing_response_error: Option<String>,
    /// The number of `--options`, or 1.
    options_per_trial: usize,
}

impl Responses {
    /// Reads the response column as the type that `family` models.
    pub fn read(scope: &Scope, family: Family) -> Result<Self> {
        let (table, options) = (&scope.spec.table, &scope.spec.options);
        let token = &scope.formula.response;
        if scope.formula.has_log_response && family.response_type() != ResponseType::Real {
            let error = Error::usage(format!(
                "`--family` {family} takes the column itself, and not its log()"
            ));
            return Err(scope.formula.annotate_span(&token.span, error));
        }
        let mut score_mask = vec![true; table.row_count()];
        if let Some(name) = &options.score {
            let column = to_label_column(find_option_column(table, "score", name)?);
            score_mask = parse_booleans(&column, table, &score_mask)?
                .iter()
                .map(|&value| value == 1.0)
                .collect();
        }
        let choice_sets = if family.response_type() == ResponseType::Choice {
            Some(scope.read_category(&Token { text: OPTION.into(), span: token.span.clone() })?)
        } else {
            None
        };
        let column = find_column(&table.names(), &token.text).map(|index| &table.columns()[index]);
        let mut responses = Self {
            name: column.as_ref().map_or(&token.text, |(name, _)| name).clone(),
            is_logarithm: scope.formula.has_log_response,
            values: Vec::new(),
            score_mask,
            choice_sets,
            missing_response_error: None,
            options_per_trial: options.options.len().max(1),
        };
        let is_all_missing =
            |column: &Column| (0..table.row_count()).all(|row| column.get(row).is_none());
        let column = match column {
            Ok((_, column)) if is_all_missing(column) => {
                Err(Error::data("every response is missing"))
            }
            result => result,
        };
        responses.values = match column {
            Ok(column) => match family.response_type() {
                ResponseType::Choice => responses.parse_choices(&to_label_column(column), table)?,
                ResponseType::Boolean => {
                    parse_booleans(&to_label_column(column), table, &responses.score_mask)?
                }
                ResponseType::Real | ResponseType::Positive => {
                    responses.parse_numbers(&column.1, table)?
                }
            },
            Err(error) => {
                responses.missing_response_error =
                    Some(scope.formula.annotate_span(&token.span, error).to_string());
                (0..table.row_count()).map(|row| responses.get_placeholder(row)).collect()
            }
        };
        Ok(responses)
    }

    /// Iterates over the options of `row` that are not missing. If the response is not a choice,
    /// the only option is 0.
    pub fn list_available_options(&self, row: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.options_per_trial).filter(move |&option| {
            self.choice_sets
                .as_ref()
                .is_none_or(|choice_sets| choice_sets.codes.get(row, option) != MISSING)
        })
    }

    /// Encodes a `response` in `row` for the likelihood, in which a choice is an index among the
    /// available options.
    pub fn encode_response(&self, row: usize, response: f64) -> f64 {
        if self.choice_sets.is_none() {
            return response;
        }
        self.list_available_options(row).filter(|&option| (option as f64) < response).count() as f64
    }

    /// Returns the options of each row, or if the response is not a choice an error at `token`.
    pub fn require_choice_sets(&self, token: &Token, scope: &Scope) -> Result<&CodedVariable> {
        self.choice_sets.as_ref().ok_or_else(|| {
            let error = Error::usage(
                "this term has a value for each option of a choice, so it needs `--options`",
            );
            scope.formula.annotate_span(&token.span, error)
        })
    }

    /// Returns the label of `option` in `row`, if it is available.
    pub fn get_option_label(&self, row: usize, option: usize) -> Option<&Label> {
        let choice_sets = self.choice_sets.as_ref()?;
        choice_sets.levels.labels().get(choice_sets.codes.get(row, option) as usize)
    }

    /// Fails unless the response in the scored `row` is in the support of `family`.
    pub fn check_support(&self, row: usize, family: Family, table: &Table) -> Result<()> {
        let value = self.values[row];
        let message = if value <= 0.0 && family.response_type() == ResponseType::Positive {
            format!("`--family` {family} needs a response above 0, not {value}")
        } else if value.abs() > MAX_MAGNITUDE {
            format!(
                "the response {value:e} is too large: its magnitude must be at most \
                 {MAX_MAGNITUDE:e}"
            )
        } else {
            return Ok(());
        };
        Err(Error::data(message)
            .with_hint(EXCLUSION_HINT)
            .with_location(table.row_locations.format_cell_location(row, &self.name)))
    }

    /// Returns a valid response for `row` of a table that has none.
    fn get_placeholder(&self, row: usize) -> f64 {
        if self.choice_sets.is_none() {
            return 1.0;
        }
        self.list_available_options(row).next().map_or(f64::NAN, |option| option as f64)
    }

    /// Returns the index of each row's chosen option, or NaN.
    fn parse_choices(&self, column: &NamedColumn<Categorical>, table: &Table) -> Result<Vec<f64>> {
        let Some(choice_sets) = &self.choice_sets else { return Ok(Vec::new()) };
        let chosen_codes = column.values.clone().into_positions(&choice_sets.levels);
        let parse_row = |row: usize| {
            let is_chosen =
                |&option: &usize| choice_sets.codes.get(row, option) == chosen_codes[row];
            match (self.list_available_options(row).find(is_chosen), column.values.get(row)) {
                (Some(option), _) => Ok(option as f64),
                (None, Some(choice)) if self.score_mask[row] => {
                    let labels: Vec<_> = (0..self.options_per_trial)
                        .filter_map(|option| self.get_option_label(row, option))
                        .collect();
                    let labels = if labels.is_empty() {
                        "all missing".into()
                    } else {
                        format_quoted_list(&labels)
                    };
                    let message = format!(
                        "the choice {} is not among the row's options ({labels})",
                        quote_text(choice)
                    );
                    Err(Error::data(message)
                        .with_hint(EXCLUSION_HINT)
                        .with_location(table.row_locations.format_cell_location(row, &column.name)))
                }
                (None, _) => Ok(f64::NAN),
            }
        };
        (0..table.row_count()).map(parse_row).collect()
    }

    /// Returns each row's numeric response, or NaN.
    fn parse_numbers(&self, column: &Column, table: &Table) -> Result<Vec<f64>> {
        let parse_row = |row| {
            let Some(label) = column.get(row) else { return Ok(f64::NAN) };
            match label.to_f64().map(|number| if self.is_logarithm { number.ln() } else { number })
            {
                Some(number) if number.is_finite() => Ok(number),
                _ if self.score_mask[row] => {
                    let problem = if self.is_logarithm {
                        "has no logarithm"
                    } else {
                        "is not a finite number"
                    };
                    let message = format!("the response {} {problem}", quote_text(label));
                    Err(Error::data(message)
                        .with_hint(EXCLUSION_HINT)
                        .with_location(table.row_locations.format_cell_location(row, &self.name)))
                }
                _ => Ok(f64::NAN),
            }
        };
        (0..table.row_count()).map(parse_row).collect()
    }
}

/// Returns each value of `column` as 1, 0 or NaN. Fails at a value that is not true, false or
/// missing, in a row where `is_checked` holds.
fn parse_booleans(
    column: &NamedColumn<Categorical>,
    table: &Table,
    is_checked: &[bool],
) -> Result<Vec<f64>> {
    let parse_level = |label: &Label| match &*label.to_string().to_lowercase() {
        "true" | "t" | "yes" | "y" => Some(1.0),
        "false" | "f" | "no" | "n" => Some(0.0),
        _ => label.to_f64().filter(|&number| number == 0.0 || number == 1.0),
    };
    let levels = column.values.levels();
    let level_values: Vec<_> = levels.iter().map(parse_level).collect();
    let parse_row = |(row, &code): (usize, &u32)| match level_values.get(code as usize) {
        Some(Some(value)) => Ok(*value),
        Some(None) if is_checked[row] => Err(Error::data(format!(
            "{} is neither true nor false",
            quote_text(&levels[code as usize])
        ))
        .with_hint("use 1 and 0, true and false, or yes and no")
        .with_location(table.row_locations.format_cell_location(row, &column.name))),
        _ => Ok(f64::NAN),
    };
    column.values.codes().iter().enumerate().map(parse_row).collect()
}
