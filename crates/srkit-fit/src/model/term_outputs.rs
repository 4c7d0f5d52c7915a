//! The values of a subject's learned terms, and the columns of the design that contain them.

use srkit_core::Result;
use srkit_core::linalg::{add_scaled, dot};
use srkit_core::simd::SimdLevel;

use super::definition::Model;
use super::subject::{SlotProduct, SubjectData};
use crate::term::{TermOutput, TermWorkspace};

/// A term's output, and the parameters at which it was computed.
#[derive(Default)]
pub(super) struct CachedTermOutput {
    pub output: TermOutput,
    free_values: Vec<f64>,
    has_values: bool,
    has_derivatives: bool,
}

/// Scratch space and caches that do not belong to one subject.
#[derive(Default)]
pub(super) struct TermScratch {
    terms: Vec<TermWorkspace>,
    /// A regressor or its derivative, with one value for each slot.
    slot_values: Vec<f64>,
    /// A product or its derivative, with one value for each predictor.
    row_values: Vec<f64>,
}

/// The output of each of a model's terms for one subject.
pub(super) struct TermOutputs<'a> {
    model: &'a Model,
    subject: &'a SubjectData,
    simd_level: SimdLevel,
    pub cache: Vec<CachedTermOutput>,
}

impl<'a> TermOutputs<'a> {
    pub fn new(model: &'a Model, subject: &'a SubjectData, simd_level: SimdLevel) -> Self {
        let cache = model.terms.iter().map(|_| CachedTermOutput::default()).collect();
        Self { model, subject, simd_level, cache }
    }

    /// Reuses the buffers for another `subject`.
    pub fn set_subject(&mut self, subject: &'a SubjectData) {
        self.subject = subject;
        for cached_output in &mut self.cache {
            (cached_output.has_values, cached_output.has_derivatives) = (false, false);
        }
    }

    /// Evaluates the terms of the subject's `products` whose parameters in `constrained_values` have
    /// changed, with derivatives if `needs_gradient`. Then overwrites `column` with their sum.
    pub fn write_column(
        &mut self,
        products: &[SlotProduct],
        constrained_values: &[f64],
        needs_gradient: bool,
        scratch: &mut TermScratch,
        column: &mut [f64],
    ) -> Result<()> {
        for (product_index, SlotProduct { term_indices, multipliers }) in
            products.iter().enumerate()
        {
            for &term_index in term_indices {
                self.update_term(term_index, constrained_values, needs_gradient, scratch)?;
            }
            let term_values = term_indices.iter().map(|&index| self.cache[index].output.values());
            let slot_values = multiply_factors(
                term_values.chain(multipliers.as_deref()),
                &mut scratch.slot_values,
            );
            if product_index == 0 {
                self.subject.write_contrasts(slot_values, column);
            } else {
                scratch.row_values.resize(column.len(), 0.0);
                self.subject.write_contrasts(slot_values, &mut scratch.row_values);
                add_scaled(column, 1.0, &scratch.row_values);
            }
        }
        Ok(())
    }

    /// Overwrites `offset` with the subject's, as [`Self::write_column`] does, if they have one.
    pub fn write_offset(
        &mut self,
        constrained_values: &[f64],
        needs_gradient: bool,
        scratch: &mut TermScratch,
        offset: &mut Vec<f64>,
    ) -> Result<()> {
        let subject = self.subject;
        if !subject.offset.is_empty() {
            offset.resize(subject.predictor_count(), 0.0);
        }
        self.write_column(&subject.offset, constrained_values, needs_gradient, scratch, offset)
    }

    fn update_term(
        &mut self,
        term_index: usize,
        constrained_values: &[f64],
        needs_gradient: bool,
        scratch: &mut TermScratch,
    ) -> Result<()> {
        let Self { model, subject, simd_level, .. } = *self;
        let free_values = model.layout.select_term_values(term_index, constrained_values);
        let needs_derivatives = needs_gradient && model.has_free_parameter(term_index);
        let cached_output = &mut self.cache[term_index];
        let is_complete = if needs_derivatives {
            cached_output.has_derivatives
        } else {
            cached_output.has_values
        };
        if is_complete && cached_output.free_values.iter().copied().eq(free_values.clone()) {
            return Ok(());
        }
        (cached_output.has_values, cached_output.has_derivatives) = (false, false);
        cached_output.free_values.clear();
        cached_output.free_values.extend(free_values);
        scratch.terms.resize_with(model.terms.len(), TermWorkspace::default);
        model.terms[term_index].evaluate(
            &subject.trials,
            &*subject.term_inputs[term_index],
            &cached_output.free_values,
            needs_derivatives,
            &mut scratch.terms[term_index],
            simd_level,
            &mut cached_output.output,
        )?;
        (cached_output.has_values, cached_output.has_derivatives) = (true, needs_derivatives);
        Ok(())
    }

    /// Adds to `gradient` the derivatives by the learners' parameters of a function whose
    /// derivative by the column of `products` is `factor`·`wrt_column`. That column must have been
    /// written with a gradient.
    pub fn add_learner_gradient(
        &self,
        products: &[SlotProduct],
        factor: f64,
        wrt_column: &[f64],
        scratch: &mut TermScratch,
        gradient: &mut [f64],
    ) {
        let TermScratch { slot_values, row_values, .. } = scratch;
        row_values.resize(wrt_column.len(), 0.0);
        for SlotProduct { term_indices, multipliers } in products {
            for &varied_term in term_indices {
                let parameter_indices = self.model.layout.get_term_arguments(varied_term);
                for (free_index, &parameter_index) in parameter_indices.iter().enumerate() {
                    let factors = term_indices.iter().map(|&term_index| {
                        let output = &self.cache[term_index].output;
                        if term_index == varied_term {
                            output.get_derivatives(free_index)
                        } else {
                            output.values()
                        }
                    });
                    let slot_derivatives =
                        multiply_factors(factors.chain(multipliers.as_deref()), slot_values);
                    self.subject.write_contrasts(slot_derivatives, row_values);
                    gradient[parameter_index] += factor * dot(row_values, wrt_column);
                }
            }
        }
    }
}

/// Returns the elementwise product of `factors`. `buffer` is used only if there are several.
fn multiply_factors<'a>(
    mut factors: impl Iterator<Item = &'a [f64]>,
    buffer: &'a mut Vec<f64>,
) -> &'a [f64] {
    let first_factor = factors.next().unwrap_or_default();
    let Some(second_factor) = factors.next() else { return first_factor };
    buffer.clear();
    buffer.extend(first_factor.iter().zip(second_factor).map(|(left, right)| left * right));
    for factor in factors {
        for (product, value) in buffer.iter_mut().zip(factor) {
            *product *= value;
        }
    }
    buffer
}
