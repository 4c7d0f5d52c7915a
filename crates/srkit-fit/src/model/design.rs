//! Expanding the products of a formula into regressors.

use std::sync::Arc;

use srkit_core::message::{alternatives, format_count, quote_text};
use srkit_core::{Error, Result};

use super::factor::{CategoricalFactor, ResolvedFactor};
use super::regressor::{Coding, FixedFactor, Regressor};
use crate::data::{Scope, Variable};
use crate::formula::{Factor, is_same_product};
use crate::term::Term;

const MAX_REGRESSORS: usize = 500;

/// Builds the regressors, with those that contain a learned term first. `scored_slots` lists the
/// row and the option of each slot in the likelihood.
///
/// As in R, a category drops its reference level wherever the rest of the product is also in the
/// model.
pub(super) fn build_regressors(
    scope: &Scope,
    factors: &[ResolvedFactor],
    terms: &[Term],
    scored_slots: &[(usize, usize)],
) -> Result<Vec<Regressor>> {
    let formula = scope.formula;
    let is_choice = !scope.spec.options.options.is_empty();
    let cancels_in_softmax = |product: &[usize]| {
        is_choice && !product.iter().any(|&index| factors[index].varies_by_option(terms))
    };
    let mut regressors = Vec::new();
    let mut spans_constant = formula.has_intercept && !is_choice;
    if spans_constant {
        regressors.push(Regressor { name: "intercept".into(), ..Regressor::default() });
    }
    for product in &formula.products {
        let annotate_error =
            |error| formula.annotate_span(&formula.factors[product[product.len() - 1]].span, error);
        if cancels_in_softmax(product) {
            // `*` also adds each of its operands alone, and those are omitted without an error.
            let contains_product = |other: &Vec<usize>| {
                !cancels_in_softmax(other) && product.iter().all(|index| other.contains(index))
            };
            if formula.products.iter().any(contains_product) {
                continue;
            }
            return Err(annotate_error(
                Error::usage(
                    "this term is the same for every option, so it cannot affect a choice",
                )
                .with_hint("multiply it by one that involves option, as in x:sr(option, goal)"),
            ));
        }
        let mut partial_products = vec![Regressor::default()];
        for &factor_index in product {
            let encode_number = |name: &str, values: &Variable<f64>, column_index, is_boolean| {
                let coding = Coding::Number { column_index, centre: 0.0, is_boolean };
                (name.to_string(), FixedFactor { factor_index, values: values.clone(), coding })
            };
            let columns = match &factors[factor_index] {
                &ResolvedFactor::Learned { term_index } => {
                    for partial_product in &mut partial_products {
                        *partial_product =
                            partial_product.with_term(&terms[term_index].name, term_index);
                    }
                    continue;
                }
                ResolvedFactor::Numbers(columns) => (columns.iter().enumerate())
                    .map(|(index, (name, values))| encode_number(name, values, index, false))
                    .collect(),
                ResolvedFactor::Category(category) => {
                    let other_factors: Vec<usize> =
                        product.iter().copied().filter(|&other| other != factor_index).collect();
                    let mut drops_reference = cancels_in_softmax(&other_factors)
                        || formula
                            .products
                            .iter()
                            .any(|other| is_same_product(other, &other_factors));
                    // Without an intercept, the first category that stands alone keeps every level.
                    if !drops_reference && other_factors.is_empty() {
                        drops_reference = spans_constant;
                        spans_constant = true;
                    }
                    match &category.boolean_values {
                        Some(values) if drops_reference => {
                            vec![encode_number(&category.name, values, 0, true)]
                        }
                        _ => {
                            let indicators = build_indicators(
                                scope,
                                factor_index,
                                category,
                                scored_slots,
                                drops_reference,
                            )?;
                            if regressors.len() + partial_products.len() * indicators.len()
                                > MAX_REGRESSORS
                            {
                                return Err(annotate_error(create_level_count_error(
                                    category,
                                    indicators.len(),
                                )));
                            }
                            indicators
                        }
                    }
                }
            };
            if partial_products.len() * columns.len() > MAX_REGRESSORS {
                let message = format!("this product has over {MAX_REGRESSORS} weights");
                return Err(annotate_error(Error::usage(message)));
            }
            let mut expanded_products = Vec::new();
            for (name, factor) in &columns {
                expanded_products.extend(
                    partial_products
                        .iter()
                        .map(|partial_product| partial_product.with_fixed_factor(name, factor)),
                );
            }
            partial_products = expanded_products;
        }
        regressors.extend(partial_products);
    }
    regressors.sort_by_key(|regressor| regressor.term_indices.is_empty());
    Ok(regressors)
}

fn create_level_count_error(category: &CategoricalFactor, level_count: usize) -> Error {
    let name = &category.name;
    Error::data(format!(
        "{} would take the model past {MAX_REGRESSORS} weights",
        format_count(level_count, "level")
    ))
    .with_hint(format!("is {} continuous? Then write numeric({name})", quote_text(name)))
}

/// Builds a named indicator for each level of `category` that occurs in the `scored_slots`, except
/// the reference level if `drops_reference`.
fn build_indicators(
    scope: &Scope,
    factor_index: usize,
    category: &CategoricalFactor,
    scored_slots: &[(usize, usize)],
    drops_reference: bool,
) -> Result<Vec<(String, FixedFactor)>> {
    let mut is_scored = vec![false; category.levels.len()];
    for &(row, option) in scored_slots {
        is_scored[category.codes.get(row, option) as usize] = true;
    }
    let is_scored: Arc<[bool]> = is_scored.into();
    let reference_code =
        find_reference_level(scope, &scope.formula.factors[factor_index], category, &is_scored)?;
    let mut codes: Vec<usize> = (0..is_scored.len()).filter(|&code| is_scored[code]).collect();
    // A single level is retained, so that it is reported as a redundant regressor.
    if drops_reference && codes.len() > 1 {
        codes.retain(|&code| Some(code) != reference_code);
    }
    let build_indicator = |code: usize| {
        let name = format!("{}={}", category.name, category.levels.labels()[code]);
        let coding = Coding::Indicator { code, is_scored: is_scored.clone() };
        (name, FixedFactor { factor_index, values: category.codes.clone(), coding })
    };
    Ok(codes.into_iter().map(build_indicator).collect())
}

/// Returns the code of the level that `ref=` names, or else that of the first scored level, in the
/// declared order if the column has one.
fn find_reference_level(
    scope: &Scope,
    factor: &Factor,
    category: &CategoricalFactor,
    is_scored: &[bool],
) -> Result<Option<usize>> {
    let levels = &category.levels;
    let Some(token) = factor.get_setting("ref") else {
        let (column_name, _) =
            scope.find_columns(factor.columns.first().unwrap_or(&factor.name))?[0];
        let declared_levels =
            scope.spec.options.get_declared_levels(column_name).unwrap_or_default();
        let mut codes =
            declared_levels.iter().filter_map(|level| levels.find(level)).chain(0..levels.len());
        return Ok(codes.find(|&code| is_scored[code]));
    };
    let find_ignoring_case = || {
        levels.labels().iter().position(|level| level.to_string().eq_ignore_ascii_case(&token.text))
    };
    match levels.find(&token.text.as_str().into()).or_else(find_ignoring_case) {
        Some(code) if is_scored[code] => Ok(Some(code)),
        _ => {
            let scored_levels: Vec<_> = (0..levels.len())
                .filter(|&code| is_scored[code])
                .map(|code| &levels.labels()[code])
                .collect();
            let error =
                Error::data(format!("no scored row has the level {}", quote_text(&token.text)))
                    .with_hint(alternatives(&token.text, "levels", &scored_levels));
            Err(scope.formula.annotate_span(&token.span, error))
        }
    }
}
