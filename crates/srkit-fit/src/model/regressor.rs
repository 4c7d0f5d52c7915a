//! Regressors: products of learned terms and fixed factors, each with one weight.

use std::sync::Arc;

use crate::data::Variable;

/// A factor of a regressor that does not depend on any parameter.
#[derive(Clone, Debug)]
pub(super) struct FixedFactor {
    /// The factor's index in the formula.
    pub factor_index: usize,
    /// Numbers, or for an indicator the codes of the levels.
    pub values: Variable<f64>,
    pub coding: Coding,
}

/// How the values of a [`FixedFactor`] enter a regressor.
#[derive(Clone, Debug)]
pub(super) enum Coding {
    /// The value minus `centre`. `column_index` distinguishes the columns of a polynomial.
    Number { column_index: usize, centre: f64, is_boolean: bool },
    /// 1 for the level with this `code`, and otherwise 0. `is_scored` marks the levels that occur
    /// in a scored row.
    Indicator { code: usize, is_scored: Arc<[bool]> },
}

impl FixedFactor {
    fn evaluate(&self, row: usize, option: usize) -> f64 {
        let value = self.values.get(row, option);
        match &self.coding {
            Coding::Number { centre, .. } => value - centre,
            Coding::Indicator { code, is_scored }
                if !value.is_nan() && is_scored[value as usize] =>
            {
                f64::from(value as usize == *code)
            }
            Coding::Indicator { .. } => f64::NAN,
        }
    }

    pub fn is_indicator(&self) -> bool {
        matches!(self.coding, Coding::Indicator { .. })
    }
}

/// A product of learned terms, fixed factors and a constant, which has no weight of its own.
#[derive(Clone, Debug)]
pub(crate) struct Product {
    pub term_indices: Vec<usize>,
    pub(super) fixed_factors: Vec<FixedFactor>,
    pub(super) constant: f64,
}

impl Product {
    /// Returns the product of the constant and the fixed factors for `option` in `row`.
    pub(super) fn evaluate_fixed_factors(&self, row: usize, option: usize) -> f64 {
        self.constant * multiply_fixed_factors(&self.fixed_factors, row, option)
    }
}

fn multiply_fixed_factors(factors: &[FixedFactor], row: usize, option: usize) -> f64 {
    factors.iter().map(|factor| factor.evaluate(row, option)).product()
}

/// A product of learned terms and fixed factors, plus any others whose weights are tied to its own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Regressor {
    pub name: String,
    /// The indices of the learned terms in the product.
    pub term_indices: Vec<usize>,
    pub(super) fixed_factors: Vec<FixedFactor>,
    /// They have a learned term only if `term_indices` is not empty.
    pub(super) tied_products: Vec<Product>,
}

impl Regressor {
    /// Converts a regressor without tied products to a product with this `constant`.
    pub(super) fn into_product(self, constant: f64) -> Product {
        Product { term_indices: self.term_indices, fixed_factors: self.fixed_factors, constant }
    }

    /// Returns the products whose sum the regressor is.
    pub(super) fn list_products(&self) -> Vec<Product> {
        let (term_indices, fixed_factors) = (self.term_indices.clone(), self.fixed_factors.clone());
        let mut products = vec![Product { term_indices, fixed_factors, constant: 1.0 }];
        products.extend_from_slice(&self.tied_products);
        products
    }

    pub fn is_single_product(&self) -> bool {
        self.tied_products.is_empty()
    }

    /// Iterates over the indices of the learned terms in all of the products.
    pub fn iter_terms(&self) -> impl Iterator<Item = usize> {
        let tied_indices = self.tied_products.iter().flat_map(|product| &product.term_indices);
        self.term_indices.iter().chain(tied_indices).copied()
    }

    /// Returns the product of the fixed factors for `option` in `row` of the table. It is NaN if a
    /// factor is missing, or has a level that is never scored.
    pub(super) fn evaluate_fixed_factors(&self, row: usize, option: usize) -> f64 {
        multiply_fixed_factors(&self.fixed_factors, row, option)
    }

    pub fn is_intercept(&self) -> bool {
        self.is_indicator() && self.fixed_factors.is_empty()
    }

    /// Whether the regressor is the intercept or a product of indicators.
    pub fn is_indicator(&self) -> bool {
        self.term_indices.is_empty()
            && self.is_single_product()
            && self.fixed_factors.iter().all(FixedFactor::is_indicator)
    }

    /// Returns the indices of the learned terms in ascending order, which is the same for any
    /// order of the factors.
    pub(super) fn sort_terms(&self) -> Vec<usize> {
        let mut term_indices = self.term_indices.clone();
        term_indices.sort_unstable();
        term_indices
    }

    /// Returns this product times the learned term at `term_index`, which is called `name`.
    pub(super) fn with_term(&self, name: &str, term_index: usize) -> Self {
        let mut product = self.with_name_suffix(name);
        product.term_indices.push(term_index);
        product
    }

    /// Returns this product times `factor`, which is called `name`.
    pub(super) fn with_fixed_factor(&self, name: &str, factor: &FixedFactor) -> Self {
        let mut product = self.with_name_suffix(name);
        product.fixed_factors.push(factor.clone());
        product
    }

    fn with_name_suffix(&self, suffix: &str) -> Self {
        let separator = if self.name.is_empty() { "" } else { ":" };
        Self { name: format!("{}{separator}{suffix}", self.name), ..self.clone() }
    }
}
