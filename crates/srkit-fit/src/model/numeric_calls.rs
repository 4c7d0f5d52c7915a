//! The functions of a formula that give numbers, and that do not learn.

use srkit_core::linalg::dot;
use srkit_core::message::{format_count, quote_text};
use srkit_core::table::MISSING;
use srkit_core::{Error, Result};

use crate::data::{MAX_MAGNITUDE, Responses, Scope, Variable, to_label_column};
use crate::formula::{EXPRESSION_FUNCTIONS, Factor, Token};

const MAX_DEGREE: usize = 20;
/// A polynomial whose norm falls by this factor in one step is a rounding error.
const RANK_TOLERANCE: f64 = 1e-10;

/// A regressor's name and values.
pub(super) type NumericColumn = (String, Variable<f64>);

/// Whether the columns that the function called `name` reads are numbers, as opposed to labels.
pub(super) fn has_numeric_arguments(name: &str) -> bool {
    ["numeric", "as.numeric", "each"].contains(&name) || EXPRESSION_FUNCTIONS.contains(&name)
}

/// Returns the columns of the call `factor`, or `None` if its function is not of this module.
///
/// # Errors
///
/// The arguments do not suit the function, or a column is not numeric.
pub(super) fn evaluate_numeric_call(
    factor: &Factor,
    scope: &Scope,
    responses: &Responses,
) -> Result<Option<Vec<NumericColumn>>> {
    let (function, call) = (factor.name.text.as_str(), NumericCall { factor, scope });
    let values = match function {
        "poly" => return call.evaluate_polynomials().map(Some),
        "numeric" | "as.numeric" => {
            scope.check_settings(factor, &[])?;
            let column = call.get_only_argument()?;
            return Ok(Some(vec![(column.text.clone(), scope.read_numbers(column)?)]));
        }
        "each" => call.read_option_columns(responses)?,
        "is" => call.match_options(responses)?,
        "scale" => call.standardize()?,
        _ if EXPRESSION_FUNCTIONS.contains(&function) => {
            scope.evaluate_expression(function, call.get_only_argument()?)?
        }
        _ => return Ok(None),
    };
    scope.check_settings(factor, &["name"])?;
    let arguments: Vec<&str> = factor.columns.iter().map(|token| &*token.text).collect();
    Ok(Some(vec![(call.format_name(&arguments), values)]))
}

struct NumericCall<'a> {
    factor: &'a Factor,
    scope: &'a Scope<'a>,
}

impl NumericCall<'_> {
    /// Returns the setting `name`, or else the call with these `arguments`.
    fn format_name(&self, arguments: &[&str]) -> String {
        match self.factor.get_setting("name") {
            Some(token) => token.text.clone(),
            None => format!("{}({})", self.factor.name.text, arguments.join(", ")),
        }
    }

    fn annotate_error(&self, error: Error) -> Error {
        self.scope.formula.annotate_span(&self.factor.span, error)
    }

    fn get_only_argument(&self) -> Result<&Token> {
        match &self.factor.columns[..] {
            [argument] => Ok(argument),
            _ => Err(self.annotate_error(Error::usage(format!(
                "{}() takes one column",
                self.factor.name.text
            )))),
        }
    }

    /// Evaluates `each(a, b)`, whose value for each option is in its own column.
    fn read_option_columns(&self, responses: &Responses) -> Result<Variable<f64>> {
        let Self { factor, scope } = *self;
        responses.require_choice_sets(&factor.name, scope)?;
        let option_count = scope.spec.options.options.len();
        if factor.columns.len() != option_count {
            return Err(self.annotate_error(Error::usage(format!(
                "each() has {}, and needs one for each of the {option_count} `--options`, in order",
                format_count(factor.columns.len(), "column")
            ))));
        }
        let columns: Vec<_> =
            factor.columns.iter().map(|token| scope.read_numbers(token)).collect::<Result<_>>()?;
        let row_count = scope.spec.table.row_count();
        Ok(Variable::from_fn(row_count, option_count, |row, option| {
            columns[option].get(row, option)
        }))
    }

    /// Evaluates `is(x)`, which is 1 for the option that equals x. A missing x equals none.
    fn match_options(&self, responses: &Responses) -> Result<Variable<f64>> {
        let (scope, token) = (self.scope, self.get_only_argument()?);
        let choice_sets = responses.require_choice_sets(&self.factor.name, scope)?;
        let columns = scope.find_columns(token)?.into_iter().map(to_label_column);
        let codes: Variable<u32> =
            columns.map(|column| column.values.into_positions(&choice_sets.levels)).collect();
        let option_count = choice_sets.codes.column_count();
        Ok(Variable::from_fn(scope.spec.table.row_count(), option_count, |row, option| {
            let code = codes.get(row, option);
            f64::from(code != MISSING && code == choice_sets.codes.get(row, option))
        }))
    }

    /// Evaluates `scale(x)`, which has a mean of 0 and a sample SD of 1.
    fn standardize(&self) -> Result<Variable<f64>> {
        let (polynomials, count) = self.orthonormalize(self.get_only_argument()?, 1)?;
        Ok(polynomials[0].map(|value| value * (count as f64 - 1.0).sqrt()))
    }

    /// Evaluates `poly(x, degree)`: orthonormal polynomials, or with `raw=true` the powers of x.
    fn evaluate_polynomials(&self) -> Result<Vec<NumericColumn>> {
        let Self { factor, scope } = *self;
        scope.check_settings(factor, &["degree", "raw", "name"])?;
        let (argument, degree) = match (&factor.columns[..], factor.get_setting("degree")) {
            ([argument, degree], None) | ([argument], Some(degree)) => (argument, &*degree.text),
            ([argument], None) => (argument, "1"),
            _ => {
                return Err(self.annotate_error(Error::usage("poly() takes a column and a degree")));
            }
        };
        let Ok(degree @ 1..=MAX_DEGREE) = degree.parse() else {
            return Err(self.annotate_error(Error::usage(format!(
                "the degree must be an integer from 1 to {MAX_DEGREE}, not {}",
                quote_text(degree)
            ))));
        };
        let polynomials = if scope.read_choice(factor, "raw", &[false, true])? {
            let values = scope.evaluate_expression("", argument)?;
            (1..=degree as i32).map(|power| values.map(|value| value.powi(power))).collect()
        } else {
            self.orthonormalize(argument, degree)?.0
        };
        let name = self.format_name(&[&argument.text, &degree.to_string()]);
        Ok((1..).map(|power| format!("{name}{power}")).zip(polynomials).collect())
    }

    /// Returns the polynomials in `argument` of degree 1 to `degree` that are orthonormal over its
    /// finite values, and the number of those values.
    fn orthonormalize(
        &self,
        argument: &Token,
        degree: usize,
    ) -> Result<(Vec<Variable<f64>>, usize)> {
        let variable = self.scope.evaluate_expression("", argument)?;
        let (row_count, column_count) =
            (self.scope.spec.table.row_count(), variable.column_count());
        let get_value = |index: usize| variable.get(index / column_count, index % column_count);
        let is_valid = |value: f64| value.abs() <= MAX_MAGNITUDE;
        let sample_indices: Vec<usize> = (self.scope.new_row_count * column_count
            ..row_count * column_count)
            .filter(|&index| is_valid(get_value(index)))
            .collect();
        let compute_product = |left: &[f64], right: &[f64]| {
            let [left, right] = [left, right]
                .map(|values| Vec::from_iter(sample_indices.iter().map(|&index| values[index])));
            dot(&left, &right)
        };
        // Differences from one value keep the precision of a column far from 0.
        let origin = sample_indices.first().map_or(0.0, |&index| get_value(index));
        let offsets: Vec<f64> =
            (0..row_count * column_count).map(|index| get_value(index) - origin).collect();
        let mut basis = vec![vec![(sample_indices.len() as f64).sqrt().recip(); offsets.len()]];
        for power in 1..=degree {
            let mut polynomial: Vec<f64> =
                basis[power - 1].iter().zip(&offsets).map(|(value, x)| value * x).collect();
            let initial_norm = compute_product(&polynomial, &polynomial).sqrt();
            // The second pass of Gram–Schmidt removes the rounding errors of the first.
            for lower_polynomial in basis.iter().chain(&basis) {
                let coefficient = compute_product(&polynomial, lower_polynomial);
                srkit_core::linalg::add_scaled(&mut polynomial, -coefficient, lower_polynomial);
            }
            let norm = compute_product(&polynomial, &polynomial).sqrt();
            if norm <= RANK_TOLERANCE * initial_norm {
                return Err(self.annotate_error(Error::data(format!(
                    "{} has {}, and needs at least {}",
                    quote_text(&argument.text),
                    format_count(power.min(sample_indices.len()), "distinct value"),
                    degree + 1
                ))));
            }
            basis.push(polynomial.iter().map(|value| value / norm).collect());
        }
        let build_variable = |polynomial: &Vec<f64>| {
            Variable::from_fn(row_count, column_count, |row, option| {
                let value = variable.get(row, option);
                if is_valid(value) { polynomial[row * column_count + option] } else { value }
            })
        };
        Ok((basis[1..].iter().map(build_variable).collect(), sample_indices.len()))
    }
}
