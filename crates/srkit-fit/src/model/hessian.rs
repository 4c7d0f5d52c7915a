//! The Hessian of one subject's negative log-likelihood.

use srkit_core::Result;
use srkit_core::linalg::DenseMatrix;

use super::likelihood::Likelihood;
use crate::arrowhead::Arrowhead;
use crate::family::FamilyLikelihood;

/// The step on the unconstrained scale by which the gradient is differenced.
const DIFFERENCE_STEP: f64 = 1e-5;

impl Likelihood<'_> {
    /// Returns the Hessian at `unconstrained_values`. It is exact among the weights, and
    /// otherwise a forward difference of the gradient.
    pub fn compute_hessian(&mut self, unconstrained_values: &[f64]) -> Result<Arrowhead> {
        let parameter_count = unconstrained_values.len();
        let first_weight = self.model.layout.weight_range().start;
        let mut gradient = vec![0.0; parameter_count];
        self.evaluate_unconstrained(unconstrained_values, &mut gradient)?;
        let sparsity = &self.subject.sparsity;
        let block =
            if self.family.has_diagonal_hessian() { sparsity.get_disjoint_columns() } else { &[] };
        let is_in_border = |&index: &usize| {
            index < first_weight || block.binary_search(&(index - first_weight)).is_err()
        };
        let border_indices: Vec<usize> = (0..parameter_count).filter(is_in_border).collect();
        let weight_hessian = self.compute_weight_hessian(block);

        let mut differences = DenseMatrix::zeros(parameter_count, first_weight);
        for term_index in 0..self.model.terms.len() {
            let indices = self.model.layout.term_range(term_index);
            if indices.is_empty() {
                continue;
            }
            // Restoring the term's output saves evaluating it again for the later parameters.
            let unperturbed_output = std::mem::take(&mut self.term_outputs.cache[term_index]);
            for index in indices {
                self.difference_gradient(
                    unconstrained_values,
                    &gradient,
                    index,
                    differences.column_mut(index),
                )?;
            }
            self.term_outputs.cache[term_index] = unperturbed_output;
        }
        for index in self.model.layout.family_range() {
            self.difference_gradient(
                unconstrained_values,
                &gradient,
                index,
                differences.column_mut(index),
            )?;
        }

        let border =
            DenseMatrix::from_fn(parameter_count, border_indices.len(), |row, border_column| {
                let column = border_indices[border_column];
                let (min_index, max_index) = (row.min(column), row.max(column));
                if min_index >= first_weight {
                    weight_hessian[(row - first_weight, border_column - first_weight)]
                } else if max_index >= first_weight {
                    differences[(max_index, min_index)]
                } else {
                    (differences[(max_index, min_index)] + differences[(min_index, max_index)])
                        / 2.0
                }
            });
        let get_block_entry = |&weight: &usize| {
            (first_weight + weight, weight_hessian[(weight, weight_hessian.column_count() - 1)])
        };
        Ok(Arrowhead { border_indices, border, block: block.iter().map(get_block_entry).collect() })
    }

    /// Overwrites `column` with the forward difference of `gradient`, the gradient at `point`, in
    /// the parameter at `index`.
    fn difference_gradient(
        &mut self,
        point: &[f64],
        gradient: &[f64],
        index: usize,
        column: &mut [f64],
    ) -> Result<()> {
        let mut perturbed_point = point.to_vec();
        perturbed_point[index] += DIFFERENCE_STEP;
        self.evaluate_unconstrained(&perturbed_point, column)?;
        for (entry, derivative) in column.iter_mut().zip(gradient) {
            *entry = (*entry - derivative) / DIFFERENCE_STEP;
        }
        Ok(())
    }

    /// Returns the columns outside `block` of the Hessian by the weights. If `block` is not empty,
    /// the sum of its columns follows, which holds its diagonal.
    fn compute_weight_hessian(&self, block: &[usize]) -> DenseMatrix {
        let (design, sparsity) = (&self.design, &self.subject.sparsity);
        if block.is_empty() {
            return self.family.compute_weight_hessian(design, design, sparsity);
        }
        let mut directions = DenseMatrix::zeros(design.row_count(), 0);
        let mut block_indicators = vec![0.0; design.column_count()];
        for (index, indicator) in block_indicators.iter_mut().enumerate() {
            match block.binary_search(&index) {
                Ok(_) => *indicator = 1.0,
                Err(_) => directions.push_column(design.column(index)),
            }
        }
        directions.push_column(&sparsity.multiply(design, &block_indicators));
        self.family.compute_weight_hessian(design, &directions, sparsity)
    }
}
