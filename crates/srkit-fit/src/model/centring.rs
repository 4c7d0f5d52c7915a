//! Centring numeric covariates: a change of parameters that leaves the likelihood unchanged.
//!
//! A hierarchical fit's random effects are independent, which is plausible only near the data. So
//! it estimates the weights of regressors whose numeric factors are centred on their means, and
//! transforms them to the raw zero.
//!
//! A factor is centred in a regressor only if the model spans the lower-order products that this
//! introduces. In `x*z` both are. In `0 + x`, or in `x:z` alone, none is, because there the origin
//! is part of the model.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::definition::Model;
use super::regressor::{Coding, FixedFactor, Regressor};
use super::subject::SubjectData;
use super::weight_transform::WeightTransform;
use crate::basis::Basis;
use crate::revision::Revision;

/// The limit on the lower-order products of one regressor. It exceeds the limit on a model's
/// regressors.
const MAX_PRODUCTS: usize = 512;

/// A model's regressors with their numeric factors centred.
pub(crate) struct Centring {
    /// `None` if no factor is centred.
    regressors: Option<Vec<Regressor>>,
    pub transform: WeightTransform,
}

impl Centring {
    /// Centres each factor on its mean over the scored rows of the subjects who can be fitted.
    pub fn new(model: &Model) -> Self {
        let mut centring = Self { regressors: None, transform: WeightTransform::default() };
        if model.revision == Revision::V1 {
            return centring;
        }
        let first_weight = model.layout.weight_range().start;
        let mut expander = ProductExpander::new(model);
        let mut regressor_order: Vec<usize> = (0..model.regressors.len()).collect();
        regressor_order.retain(|&index| model.regressors[index].is_single_product());
        regressor_order.sort_by_key(|&index| Reverse(compute_degree(&model.regressors[index])));
        for index in regressor_order {
            let Some((regressor, expansion)) = expander.centre_regressor(&model.regressors[index])
            else {
                continue;
            };
            centring.regressors.get_or_insert_with(|| model.regressors.clone())[index] = regressor;
            for (other_index, coefficient) in expansion {
                centring.transform.add_entry(
                    first_weight + other_index,
                    first_weight + index,
                    coefficient,
                );
            }
        }
        centring
    }

    /// Returns `model` with the centred regressors, or `None` if it would be unchanged.
    pub fn build_model(&self, model: &Model) -> Option<Model> {
        let regressors = self.regressors.as_ref()?;
        let mut centred_model = model.with_subjects(model.subjects.iter().cloned());
        centred_model.regressors.clone_from(regressors);
        for subject in &mut centred_model.subjects {
            subject.build_design_matrix(regressors, &model.offset);
        }
        Some(centred_model)
    }
}

impl Model {
    /// Whether a hierarchical fit centres any numeric column of the formula.
    pub fn has_centred_covariates(&self) -> bool {
        Centring::new(self).regressors.is_some()
    }
}

/// A regressor's numbers of numeric and of Boolean factors. Removing one lowers it, so the
/// transform is triangular.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Degree {
    numeric_count: usize,
    boolean_count: usize,
}

/// Identifies a product, whatever the order of its factors.
#[derive(PartialEq, Eq, Hash)]
struct ProductKey {
    /// Sorted.
    term_indices: Vec<usize>,
    /// Sorted.
    factors: Vec<FactorKey>,
}

/// The index of a factor, that of its column, and its level if it is an indicator.
type FactorKey = (usize, usize, Option<usize>);

/// Regressors' indices, each with a coefficient.
type Combination = Vec<(usize, f64)>;

fn compute_degree(regressor: &Regressor) -> Degree {
    let mut degree = Degree::default();
    for factor in &regressor.fixed_factors {
        match factor.coding {
            Coding::Number { is_boolean: false, .. } => degree.numeric_count += 1,
            Coding::Number { is_boolean: true, .. } => degree.boolean_count += 1,
            Coding::Indicator { .. } => {}
        }
    }
    degree
}

fn identify_factor(factor: &FixedFactor) -> FactorKey {
    match factor.coding {
        Coding::Number { column_index, .. } => (factor.factor_index, column_index, None),
        Coding::Indicator { code, .. } => (factor.factor_index, 0, Some(code)),
    }
}

fn build_key(regressor: &Regressor) -> ProductKey {
    let mut factors: Vec<_> = regressor.fixed_factors.iter().map(identify_factor).collect();
    factors.sort_unstable();
    ProductKey { term_indices: regressor.sort_terms(), factors }
}

/// Expands centred products in terms of a model's regressors.
struct ProductExpander<'a> {
    model: &'a Model,
    /// The subjects who define the means, each with their scored slots.
    subjects: Vec<(&'a SubjectData, Vec<usize>)>,
    regressor_indices: HashMap<ProductKey, usize>,
    means: HashMap<FactorKey, f64>,
    /// For some learned terms and a degree, the regressors of those terms with a lower degree, and
    /// their basis.
    bases: HashMap<(Vec<usize>, Degree), (Vec<usize>, Basis)>,
}

impl<'a> ProductExpander<'a> {
    fn new(model: &'a Model) -> Self {
        let is_estimable = |subject: &SubjectData| !subject.has_constant_response(model.family);
        // A design that is only simulated has constant placeholder responses.
        let has_estimable = model.subjects.iter().any(is_estimable);
        let subjects =
            model.subjects.iter().filter(|subject| !has_estimable || is_estimable(subject));
        Self {
            model,
            subjects: subjects.map(|subject| (subject, subject.list_scored_slots())).collect(),
            regressor_indices: (model.regressors.iter().zip(0..))
                .filter(|(regressor, _)| regressor.is_single_product())
                .map(|(regressor, index)| (build_key(regressor), index))
                .collect(),
            means: HashMap::new(),
            bases: HashMap::new(),
        }
    }

    /// Returns the centred regressor, and what it adds to the raw one, unless no factor can be
    /// centred.
    fn centre_regressor(&mut self, regressor: &Regressor) -> Option<(Regressor, Combination)> {
        let (mut centred_regressor, mut expansion) = (regressor.clone(), Combination::new());
        let (degree, mut products) = (compute_degree(regressor), vec![(regressor.clone(), 1.0)]);
        for factor in &mut centred_regressor.fixed_factors {
            if factor.is_indicator() || 2 * products.len() > MAX_PRODUCTS {
                continue;
            }
            let (mean, mut lower_products) = (self.compute_mean(factor), products.clone());
            for (product, coefficient) in &mut lower_products {
                product.fixed_factors.retain(|other| other.factor_index != factor.factor_index);
                *coefficient *= -mean;
            }
            let combinations: Option<Vec<_>> = lower_products
                .iter()
                .map(|(product, _)| self.find_combination(product, degree))
                .collect();
            let Some(combinations) = combinations else { continue };
            for ((_, coefficient), combination) in lower_products.iter().zip(combinations) {
                expansion.extend(
                    combination.into_iter().map(|(index, weight)| (index, coefficient * weight)),
                );
            }
            products.extend(lower_products);
            if let Coding::Number { centre, .. } = &mut factor.coding {
                *centre = mean;
            }
        }
        (products.len() > 1).then_some((centred_regressor, expansion))
    }

    fn compute_mean(&mut self, factor: &FixedFactor) -> f64 {
        *self.means.entry(identify_factor(factor)).or_insert_with(|| {
            let (mut origin, mut sum, mut value_count) = (None, 0.0, 0.0);
            for (subject, slots) in &self.subjects {
                for (row, option) in slots.iter().map(|&slot| subject.trials.locate_slot(slot)) {
                    // Summing differences from the first value keeps the precision of a column far
                    // from 0.
                    let value = factor.values.get(row, option);
                    sum += value - *origin.get_or_insert(value);
                    value_count += 1.0;
                }
            }
            origin.map_or(0.0, |origin| origin + sum / value_count)
        })
    }

    /// Writes `product` as a linear combination of the regressors whose degree is below `degree`,
    /// if they span it.
    fn find_combination(&mut self, product: &Regressor, degree: Degree) -> Option<Combination> {
        if let Some(&index) = self.regressor_indices.get(&build_key(product)) {
            return Some(vec![(index, 1.0)]);
        }
        let (regressors, terms) = (&self.model.regressors, product.sort_terms());
        let target = evaluate_fixed_part(&self.subjects, product);
        let (candidates, basis) = self.bases.entry((terms.clone(), degree)).or_insert_with(|| {
            let is_candidate = |&index: &usize| {
                regressors[index].is_single_product()
                    && regressors[index].sort_terms() == terms
                    && compute_degree(&regressors[index]) < degree
            };
            let candidates: Vec<usize> = (0..regressors.len()).filter(is_candidate).collect();
            let columns: Vec<_> = candidates
                .iter()
                .map(|&index| evaluate_fixed_part(&self.subjects, &regressors[index]))
                .collect();
            (candidates, Basis::from_columns(target.len(), columns.iter().map(Vec::as_slice)))
        });
        let column = candidates.len();
        basis.push(&target);
        let combination = (!basis.is_independent(column)).then(|| {
            let weights = basis.solve_weights(&basis.get_coordinates(column).collect::<Vec<_>>());
            basis
                .find_dependencies(column)
                .into_iter()
                .map(|other| (candidates[other], weights[other]))
                .collect()
        });
        basis.truncate(column);
        combination
    }
}

/// Evaluates what [`SubjectData::get_fixed_part`] would return for `product`, concatenated over the
/// `subjects`.
fn evaluate_fixed_part(subjects: &[(&SubjectData, Vec<usize>)], product: &Regressor) -> Vec<f64> {
    let mut values = Vec::new();
    for (subject, scored_slots) in subjects {
        let slot_values = subject.evaluate_fixed_factors(product);
        if product.term_indices.is_empty() {
            let start = values.len();
            values.resize(start + subject.predictor_count(), 0.0);
            subject.write_contrasts(&slot_values, &mut values[start..]);
        } else {
            values.extend(scored_slots.iter().map(|&slot| slot_values[slot]));
        }
    }
    values
}
