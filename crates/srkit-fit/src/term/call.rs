//! A term's entry in the registry, and the parsing of a call to it.

use std::fmt::Display;

use srkit_core::markov::States;
use srkit_core::message::quote_text;
use srkit_core::{Error, Result};

use super::definition::BatchTerm;
use super::instance::Term;
use super::parameters::TermParameter;
use crate::data::{Responses, Scope};
use crate::formula::{Factor, Token};
use crate::parameter::{Constraint, Constraints, Parameter};
use crate::revision::Revision;

/// One way to call a learned term, for help texts.
#[derive(Clone, Copy, Debug)]
pub struct TermUsage {
    /// The call, such as `sr(a, b)`.
    pub signature: &'static str,
    /// What the term's value is.
    pub summary: &'static str,
}

/// A function that a formula can call to create a learned term.
pub(crate) struct TermFunction {
    pub name: &'static str,
    pub usages: &'static [TermUsage],
    /// The indices of the positional arguments that are numeric columns. The others hold labels.
    pub numeric_arguments: &'static [usize],
    /// The keys of the settings whose value is a column of labels.
    pub column_settings: &'static [&'static str],
    /// Whether the term that a call creates depends on the order of the rows.
    pub is_sequential: fn(&Factor) -> bool,
    pub build_term: fn(&TermCall) -> Result<Term>,
    /// The calls that are tested with every family. `model/conformance/fixture.rs` lists the
    /// columns that they can use.
    #[cfg(test)]
    pub test_calls: &'static [&'static str],
}

/// A call to a [`TermFunction`], with the data that its arguments refer to.
pub(crate) struct TermCall<'a> {
    pub factor: &'a Factor,
    pub scope: &'a Scope<'a>,
    pub responses: &'a Responses,
    pub constraints: &'a Constraints,
}

impl TermCall<'_> {
    /// Creates the term, named by the setting `name` or else by its function. `states` are those
    /// of all subjects.
    pub(super) fn create_term(
        &self,
        states: States,
        parameters: &[TermParameter],
        definition: impl BatchTerm,
    ) -> Term {
        Term::new(self.get_name().into(), states, parameters, definition)
    }

    /// Returns the only positional argument. Fails if there is not exactly one.
    pub(super) fn get_state_argument(&self) -> Result<&Token> {
        match &self.factor.columns[..] {
            [column] => Ok(column),
            _ => Err(self
                .create_error(format!("{}() takes one column of states", self.factor.name.text))),
        }
    }

    /// Fails if the call has a setting that is not among `allowed_keys`.
    pub(super) fn check_settings(&self, allowed_keys: &[&str]) -> Result<()> {
        self.scope.check_settings(self.factor, allowed_keys)
    }

    /// Whether a learner that reads a subject's own sequence has only that subject's states.
    pub(super) fn has_subject_states(&self) -> bool {
        self.scope.revision != Revision::V1 && self.scope.spec.options.states.is_empty()
    }

    /// Returns `default_parameter` as the call's setting and the constraints fix or free it.
    ///
    /// # Errors
    ///
    /// The value is out of range, or is a learning rate of 0.
    pub(super) fn read_parameter(&self, default_parameter: TermParameter) -> Result<TermParameter> {
        let parameter = self.read_parameter_allowing_zero(default_parameter)?;
        if parameter.name.ends_with("alpha") && parameter.is_fixed_at_zero() {
            let message = format!("{} must be above 0, or nothing is learned", parameter.name);
            let span = self
                .factor
                .get_setting(parameter.name)
                .map_or(&self.factor.span, |token| &token.span);
            return Err(self.scope.formula.annotate_span(span, Error::usage(message)));
        }
        Ok(parameter)
    }

    /// Does what [`Self::read_parameter`] does, but accepts a learning rate of 0.
    pub(super) fn read_parameter_allowing_zero(
        &self,
        default_parameter: TermParameter,
    ) -> Result<TermParameter> {
        let (name, scale) = (default_parameter.name, default_parameter.scale);
        let qualified_name = format!("{}.{name}", self.get_name());
        let setting = self.factor.get_setting(name);
        let number = setting.filter(|token| !token.text.eq_ignore_ascii_case("free"));
        let fixed_value = match (number, self.constraints.get(&qualified_name)) {
            (Some(token), _) => {
                let result = match token.text.parse() {
                    Ok(value) => Parameter::new(name, scale).check_value(value).map(|()| value),
                    Err(_) => Err(Error::usage(format!(
                        "{name} must be a number or free, not {}",
                        quote_text(&token.text)
                    ))),
                };
                Some(result.map_err(|error| self.scope.formula.annotate_span(&token.span, error))?)
            }
            (None, Some(&Constraint::Fixed(value))) => {
                let result = Parameter::new(qualified_name, scale).check_value(value);
                result.map_err(|error| error.with_location("`--fix`"))?;
                Some(value)
            }
            (None, Some(Constraint::Tied(_))) => None,
            (None, None) => default_parameter.fixed_value.filter(|_| setting.is_none()),
        };
        Ok(TermParameter { fixed_value, ..default_parameter })
    }

    /// Parses the setting `key` as one of the `choices`, of which the first is the default.
    pub(super) fn read_choice<T: Copy + Display>(&self, key: &str, choices: &[T]) -> Result<T> {
        self.scope.read_choice(self.factor, key, choices)
    }

    /// Returns the setting `name`, or else the function's name.
    fn get_name(&self) -> &str {
        &self.factor.get_setting("name").unwrap_or(&self.factor.name).text
    }

    /// Creates a usage error that underlines the call.
    pub(super) fn create_error(&self, message: impl Into<String>) -> Error {
        self.annotate_error(Error::usage(message.into()))
    }

    /// Appends the formula to `error`, with the call underlined.
    pub(super) fn annotate_error(&self, error: Error) -> Error {
        self.scope.formula.annotate_span(&self.factor.span, error)
    }
}
