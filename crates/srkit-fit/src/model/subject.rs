//! One subject's data, in the form that the likelihood takes.

use std::borrow::Cow;
use std::sync::Arc;

use srkit_core::linalg::{DenseMatrix, add_scaled};
use srkit_core::table::Label;

use super::regressor::{Product, Regressor};
use crate::data::{Responses, SubjectTrials};
use crate::family::{Family, ObservedResponses, ResponseType};
use crate::sparsity::Sparsity;
use crate::term::TermInput;

/// The relative difference below which two options' values are tied. Otherwise a very large weight
/// could fit their rounding errors.
const TIE_TOLERANCE: f64 = 1e-13;

/// The slots from which one linear predictor is computed.
#[derive(Clone, Copy, Debug)]
struct Contrast {
    slot: u32,
    /// For a choice, the slot of the first available option, whose value is subtracted. Otherwise
    /// it equals `slot`.
    reference_slot: u32,
}

/// A [`Product`] over one subject's slots.
#[derive(Clone, Debug)]
pub(crate) struct SlotProduct {
    pub term_indices: Vec<usize>,
    /// The product of the other factors in each slot, unless it is 1 and there is a learned term.
    pub multipliers: Option<Vec<f64>>,
}

/// One subject's trials, responses and design matrix.
#[derive(Clone, Debug)]
pub(crate) struct SubjectData {
    /// The subject's labels in the `--subject` columns.
    pub labels: Vec<Label>,
    pub trials: SubjectTrials,
    /// The input of each learned term.
    pub(super) term_inputs: Vec<Arc<dyn TermInput>>,
    /// The indices of the scored trials, in ascending order.
    pub scored_trials: Vec<usize>,
    pub observed_responses: ObservedResponses,
    /// One contrast for each linear predictor.
    contrasts: Vec<Contrast>,
    /// One row for each predictor and one column for each regressor. A column with a learned term
    /// is 0 here.
    pub design: DenseMatrix,
    /// The sparsity of `design`, in which a column with a learned term counts as dense.
    pub sparsity: Sparsity,
    /// For each regressor with a learned term, the products whose sum it is.
    pub learned_regressors: Vec<Vec<SlotProduct>>,
    /// The products whose weights are fixed.
    pub offset: Vec<SlotProduct>,
}

impl SubjectData {
    /// Creates a subject whose design is empty until [`Self::build_design_matrix`] is called.
    pub(super) fn new(
        labels: Vec<Label>,
        trials: SubjectTrials,
        term_inputs: Vec<Arc<dyn TermInput>>,
        scored_trials: Vec<usize>,
        responses: &Responses,
        family: Family,
    ) -> Self {
        let mut observed_responses = ObservedResponses::default();
        let mut contrasts = Vec::new();
        for &trial_index in &scored_trials {
            let row = trials.rows[trial_index];
            let mut slots = responses
                .list_available_options(row)
                .map(|option| (trial_index * trials.options_per_trial + option) as u32);
            let reference_slot = slots.next().expect("a scored row has an available option");
            let first_predictor = contrasts.len();
            if family.response_type() == ResponseType::Choice {
                contrasts.extend(slots.map(|slot| Contrast { slot, reference_slot }));
            } else {
                contrasts.push(Contrast { slot: reference_slot, reference_slot });
            }
            if family.is_discrete() {
                observed_responses
                    .predictor_counts
                    .push((contrasts.len() - first_predictor) as u32);
            }
            observed_responses
                .responses
                .push(responses.encode_response(row, responses.values[row]));
        }
        Self {
            labels,
            trials,
            term_inputs,
            scored_trials,
            observed_responses,
            contrasts,
            design: DenseMatrix::default(),
            sparsity: Sparsity::default(),
            learned_regressors: Vec::new(),
            offset: Vec::new(),
        }
    }

    /// Returns a copy whose predictors are those at `row_order`, for a continuous response. It has
    /// no design matrix.
    pub(super) fn reorder_rows(&self, row_order: &[usize]) -> Self {
        let responses = row_order.iter().map(|&row| self.observed_responses.responses[row]);
        Self {
            observed_responses: ObservedResponses {
                responses: responses.collect(),
                predictor_counts: Vec::new(),
            },
            contrasts: row_order.iter().map(|&row| self.contrasts[row]).collect(),
            design: DenseMatrix::default(),
            sparsity: Sparsity::default(),
            ..self.clone()
        }
    }

    /// The number of linear predictors, which is the number of rows in `design`.
    pub(super) fn predictor_count(&self) -> usize {
        self.contrasts.len()
    }

    /// Computes the parts of the `regressors` and of the `offset` that do not depend on any
    /// parameter.
    pub(super) fn build_design_matrix(&mut self, regressors: &[Regressor], offset: &[Product]) {
        let mut design = DenseMatrix::zeros(self.contrasts.len(), regressors.len());
        self.learned_regressors.clear();
        for (index, regressor) in regressors.iter().enumerate() {
            let products = self.bind_products(&regressor.list_products());
            if !regressor.term_indices.is_empty() {
                self.learned_regressors.push(products);
                continue;
            }
            let mut sums = vec![0.0; self.trials.slot_count()];
            for multipliers in products.iter().flat_map(|product| &product.multipliers) {
                add_scaled(&mut sums, 1.0, multipliers);
            }
            self.write_contrasts(&sums, design.column_mut(index));
        }
        self.offset = self.bind_products(offset);
        self.sparsity = Sparsity::from_matrix(&design, self.learned_regressors.len());
        self.design = design;
    }

    fn bind_products(&self, products: &[Product]) -> Vec<SlotProduct> {
        let bind_product = |product: &Product| {
            let has_multipliers = product.term_indices.is_empty()
                || !product.fixed_factors.is_empty()
                || product.constant != 1.0;
            let values = (self.trials.iterate_slots())
                .map(|(row, option)| product.evaluate_fixed_factors(row, option));
            let multipliers = has_multipliers.then(|| values.collect());
            SlotProduct { term_indices: product.term_indices.clone(), multipliers }
        };
        products.iter().map(bind_product).collect()
    }

    /// Returns the product of the fixed factors of `regressor` in each slot.
    pub(super) fn evaluate_fixed_factors(&self, regressor: &Regressor) -> Vec<f64> {
        self.trials
            .iterate_slots()
            .map(|(row, option)| regressor.evaluate_fixed_factors(row, option))
            .collect()
    }

    /// Converts one value for each slot to a `column` with one value for each predictor.
    pub(super) fn write_contrasts(&self, slot_values: &[f64], column: &mut [f64]) {
        if self.trials.options_per_trial == 1 {
            for (entry, contrast) in column.iter_mut().zip(&self.contrasts) {
                *entry = slot_values[contrast.slot as usize];
            }
            return;
        }
        for (entry, contrast) in column.iter_mut().zip(&self.contrasts) {
            let value = slot_values[contrast.slot as usize];
            let difference = value - slot_values[contrast.reference_slot as usize];
            *entry = if difference.abs() <= TIE_TOLERANCE * value.abs() { 0.0 } else { difference };
        }
    }

    /// Returns the slots that enter the likelihood, in ascending order.
    pub(super) fn list_scored_slots(&self) -> Vec<usize> {
        let mut slots: Vec<usize> = self.iterate_contrast_slots().collect();
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// Returns the part of a regressor that no parameter changes: its column of the design, or for
    /// a single product with a learned term that of its other factors in the `scored_slots`.
    pub(super) fn get_fixed_part(
        &self,
        regressor_index: usize,
        scored_slots: &[usize],
    ) -> Cow<'_, [f64]> {
        match self.learned_regressors.get(regressor_index).map(|products| &products[0].multipliers)
        {
            None => self.design.column(regressor_index).into(),
            Some(None) => vec![1.0; scored_slots.len()].into(),
            Some(Some(multipliers)) => scored_slots.iter().map(|&slot| multipliers[slot]).collect(),
        }
    }

    /// Whether a regressor is 0 in every scored row at any parameters, as for a level that the
    /// subject does not have.
    pub fn is_always_zero(&self, regressor_index: usize) -> bool {
        let is_zero = |product: &SlotProduct| {
            (product.multipliers.as_ref())
                .is_some_and(|values| self.iterate_contrast_slots().all(|slot| values[slot] == 0.0))
        };
        match self.learned_regressors.get(regressor_index) {
            None => self.design.column(regressor_index).iter().all(|&value| value == 0.0),
            Some(products) => products.iter().all(is_zero),
        }
    }

    /// Whether the scored responses are continuous and all equal, so that the dispersion would be
    /// 0.
    pub fn has_constant_response(&self, family: Family) -> bool {
        !family.is_discrete()
            && self.observed_responses.responses.windows(2).all(|pair| pair[0] == pair[1])
    }

    /// Whether the trial of the predictor at `predictor_index` starts an episode.
    pub fn is_episode_start(&self, predictor_index: usize) -> bool {
        let trial_index =
            self.contrasts[predictor_index].slot as usize / self.trials.options_per_trial;
        self.trials.starts_episode[trial_index]
    }

    fn iterate_contrast_slots(&self) -> impl Iterator<Item = usize> {
        self.contrasts
            .iter()
            .flat_map(|contrast| [contrast.slot as usize, contrast.reference_slot as usize])
    }
}

/// Returns each subject's input of the term at `term_index`.
pub(super) fn list_term_inputs(subjects: &[SubjectData], term_index: usize) -> Vec<&dyn TermInput> {
    subjects.iter().map(|subject| &*subject.term_inputs[term_index]).collect()
}
