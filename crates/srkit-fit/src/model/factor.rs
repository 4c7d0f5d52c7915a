//! Resolving each factor of a formula to a learned term, a number or a category.

use srkit_core::markov::States;
use srkit_core::message::{alternatives, quote_text};
use srkit_core::table::Label;
use srkit_core::{Error, Result};

use super::numeric_calls::{NumericColumn, evaluate_numeric_call};
use crate::data::{
    CodedVariable, OPTION, Responses, Scope, Variable, decode_as_number, is_boolean, is_categorical,
};
use crate::formula::{EXPRESSION_FUNCTIONS, Factor, Token};
use crate::parameter::Constraints;
use crate::revision::Revision;
use crate::term::{TERM_FUNCTIONS, Term, TermCall, find_term_function};

const CATEGORY_FUNCTIONS: [&str; 3] = ["C", "factor", "as.factor"];

/// What a factor of the formula evaluates to.
pub(super) enum ResolvedFactor {
    Learned {
        term_index: usize,
    },
    /// One named column, or for a polynomial several, which are missing in the same rows.
    Numbers(Vec<NumericColumn>),
    Category(CategoricalFactor),
}

pub(super) struct CategoricalFactor {
    pub name: String,
    /// Indices into `levels`, or NaN.
    pub codes: Variable<f64>,
    pub levels: States,
    /// For a Boolean column, its values as 0 and 1. They are used wherever the reference level is
    /// dropped.
    pub boolean_values: Option<Variable<f64>>,
}

impl ResolvedFactor {
    /// Resolves `factor`. A learned term is appended to `terms`.
    pub fn resolve(
        factor: &Factor,
        scope: &Scope,
        responses: &Responses,
        constraints: &Constraints,
        terms: &mut Vec<Term>,
    ) -> Result<Self> {
        if !factor.is_call {
            return Self::infer_from_column(&factor.name, scope);
        }
        let name = factor.name.text.as_str();
        let create_error =
            |message: String| scope.formula.annotate_span(&factor.span, Error::usage(message));
        if CATEGORY_FUNCTIONS.contains(&name) {
            scope.check_settings(factor, &["ref"])?;
            let [column] = &factor.columns[..] else {
                return Err(create_error(format!("{name}() takes one column")));
            };
            return Self::read_category(column, scope, None);
        }
        if let Some(columns) = evaluate_numeric_call(factor, scope, responses)? {
            return Ok(Self::Numbers(columns));
        }
        let Some(function) = find_term_function(name) else {
            let names: Vec<_> = TERM_FUNCTIONS
                .iter()
                .map(|function| function.name)
                .chain(["C", "numeric", "each", "is"])
                .chain(EXPRESSION_FUNCTIONS)
                .collect();
            return Err(create_error(format!(
                "there is no function {}, so make its result a column first; {}",
                quote_text(name),
                alternatives(name, "functions", &names)
            )));
        };
        let term = (function.build_term)(&TermCall { factor, scope, responses, constraints })?;
        if terms.iter().any(|other| other.name == term.name) {
            let name = quote_text(term.name);
            return Err(create_error(format!(
                "two different terms are called {name}; distinguish them with name="
            )));
        }
        terms.push(term);
        Ok(Self::Learned { term_index: terms.len() - 1 })
    }

    /// Interprets a bare column name as a number or a category.
    fn infer_from_column(token: &Token, scope: &Scope) -> Result<Self> {
        let options = &scope.spec.options;
        let columns = scope.find_columns(token)?;
        for column in &columns {
            if is_categorical(column, &scope.spec.table, options)? {
                return Self::read_category(token, scope, None);
            }
        }
        if scope.revision == Revision::V1 {
            return Self::read_number(token, scope);
        }
        if token.text == OPTION && !options.options.is_empty() {
            let is_fractional =
                |label: &&Label| label.to_f64().is_some_and(|number| number.fract() != 0.0);
            if let Some(label) =
                scope.read_category(token)?.levels.labels().iter().find(is_fractional)
            {
                let error = Error::usage(format!(
                    "the option {} could be a label or a magnitude",
                    quote_text(label)
                ))
                .with_hint(
                    "write C(option) for one weight a label, or numeric(option) for one slope",
                );
                return Err(scope.formula.annotate_span(&token.span, error));
            }
            return Self::read_category(token, scope, None);
        }
        if columns.iter().all(|(_, column)| is_boolean(column)) {
            return Self::read_category(token, scope, Some(scope.read_numbers(token)?));
        }
        Self::read_number(token, scope)
    }

    fn read_number(token: &Token, scope: &Scope) -> Result<Self> {
        Ok(Self::Numbers(vec![(token.text.clone(), scope.read_numbers(token)?)]))
    }

    fn read_category(
        token: &Token,
        scope: &Scope,
        boolean_values: Option<Variable<f64>>,
    ) -> Result<Self> {
        let CodedVariable { levels, codes } = scope.read_category(token)?;
        let codes = codes.map(decode_as_number);
        Ok(Self::Category(CategoricalFactor {
            name: token.text.clone(),
            codes,
            levels,
            boolean_values,
        }))
    }

    /// Returns the name and the values of a factor that is not a learned term.
    pub fn as_covariate(&self) -> Option<(&str, &Variable<f64>)> {
        match self {
            Self::Learned { .. } => None,
            Self::Numbers(columns) => Some((&columns[0].0, &columns[0].1)),
            Self::Category(category) => Some((&category.name, &category.codes)),
        }
    }

    /// Whether the factor differs between the options of a row.
    pub fn varies_by_option(&self, terms: &[Term]) -> bool {
        match self {
            Self::Learned { term_index } => terms[*term_index].varies_by_option(),
            Self::Numbers(columns) => columns[0].1.varies_by_option(),
            Self::Category(category) => category.codes.varies_by_option(),
        }
    }
}
