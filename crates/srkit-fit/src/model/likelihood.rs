//! One subject's negative log-likelihood, and its exact gradient.

use srkit_core::Result;
use srkit_core::linalg::{DenseMatrix, dot};
use srkit_core::simd::SimdLevel;

use super::definition::Model;
use super::subject::SubjectData;
use super::term_outputs::{TermOutputs, TermScratch};
use crate::family::{
    ConstrainedLikelihood, FamilyLikelihood, Gradients, WeightSolver, minimize_jointly,
};
use crate::sparsity::Sparsity;

/// The number of subjects who share one workspace, and so one cached SR. It is fixed, so that
/// results do not depend on the number of threads.
pub(crate) const SUBJECTS_PER_CHUNK: usize = 16;

/// Scratch space and caches that do not belong to one subject.
#[derive(Default)]
struct Workspace {
    terms: TermScratch,
    constrained_values: Vec<f64>,
    weights: Vec<f64>,
    predictors: Vec<f64>,
}

/// The likelihood of one subject's responses.
///
/// It keeps its buffers, so that evaluations after the first do not allocate, and it evaluates a
/// term again only if that term's parameters have changed.
pub(crate) struct Likelihood<'a> {
    pub model: &'a Model,
    pub subject: &'a SubjectData,
    pub family: ConstrainedLikelihood<'a>,
    /// The design matrix at the last [`Self::update_regressors`].
    pub design: DenseMatrix,
    /// The derivatives from the family's last evaluation.
    pub gradients: Gradients,
    pub(super) term_outputs: TermOutputs<'a>,
    /// Whether `design` holds the columns whose terms have no free parameter.
    has_constant_columns: bool,
    workspace: Workspace,
}

impl AsMut<Self> for Likelihood<'_> {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

/// Applies `operation` to each of the `items` in order, passing one workspace from each item's
/// likelihood to the next.
pub(crate) fn map_with_shared_workspace<'a, Item: AsMut<Likelihood<'a>>, T>(
    items: &mut [Item],
    mut operation: impl FnMut(&mut Item) -> Result<T>,
) -> Result<Vec<T>> {
    let mut results = Vec::with_capacity(items.len());
    for index in 0..items.len() {
        results.push(operation(&mut items[index])?);
        // The last item returns the workspace to the first, for the next call.
        let next_index = (index + 1) % items.len();
        if let Ok([current, next]) = items.get_disjoint_mut([index, next_index]) {
            next.as_mut().swap_workspace(current.as_mut());
        }
    }
    Ok(results)
}

impl<'a> Likelihood<'a> {
    pub fn new(model: &'a Model, subject: &'a SubjectData, simd_level: SimdLevel) -> Self {
        Self {
            model,
            subject,
            family: model.create_family_likelihood(subject),
            design: subject.design.clone(),
            gradients: Gradients::default(),
            term_outputs: TermOutputs::new(model, subject, simd_level),
            has_constant_columns: false,
            workspace: Workspace::default(),
        }
    }

    /// Exchanges scratch space with `other`, so that one allocation can serve many subjects.
    pub fn swap_workspace(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.workspace, &mut other.workspace);
    }

    /// Updates the columns of `design` that contain a learned term, and the offset.
    /// `constrained_values` must hold at least the learners' parameters. If `needs_gradient`, the
    /// terms are also differentiated.
    pub fn update_regressors(
        &mut self,
        constrained_values: &[f64],
        needs_gradient: bool,
    ) -> Result<()> {
        for (index, products) in self.subject.learned_regressors.iter().enumerate() {
            if self.has_constant_columns && !self.model.has_free_rate(index) {
                continue;
            }
            let (scratch, column) = (&mut self.workspace.terms, self.design.column_mut(index));
            self.term_outputs.write_column(
                products,
                constrained_values,
                needs_gradient,
                scratch,
                column,
            )?;
        }
        self.has_constant_columns = true;
        let (scratch, offset) = (&mut self.workspace.terms, &mut self.family.offset);
        self.term_outputs.write_offset(constrained_values, needs_gradient, scratch, offset)
    }

    /// Returns the variance of the regressor at `regressor_index`, which must contain a learned term,
    /// at the learners' `constrained_values`. Overwrites `gradient` with its derivatives by them.
    pub fn compute_regressor_variance(
        &mut self,
        regressor_index: usize,
        constrained_values: &[f64],
        gradient: &mut [f64],
    ) -> Result<f64> {
        let Workspace { terms: scratch, predictors: column, .. } = &mut self.workspace;
        let products = &self.subject.learned_regressors[regressor_index];
        column.resize(self.subject.predictor_count(), 0.0);
        self.term_outputs.write_column(products, constrained_values, true, scratch, column)?;
        let row_weight = (column.len() as f64).recip();
        let mean = row_weight * column.iter().sum::<f64>();
        column.iter_mut().for_each(|value| *value -= mean);
        gradient.fill(0.0);
        self.term_outputs.add_learner_gradient(
            products,
            2.0 * row_weight,
            column,
            scratch,
            gradient,
        );
        Ok(row_weight * dot(column, column))
    }

    /// Counts the scored rows in which the last evaluation of a term clamped a probability to its
    /// floor.
    pub fn count_floored_rows(&self, term_index: usize) -> usize {
        let floored_slots = self.term_outputs.cache[term_index].output.floored_slots();
        let mut trial_indices: Vec<usize> =
            floored_slots.iter().map(|slot| slot / self.subject.trials.options_per_trial).collect();
        trial_indices.dedup();
        trial_indices
            .iter()
            .filter(|index| self.subject.scored_trials.binary_search(index).is_ok())
            .count()
    }

    /// Returns the negative log-likelihood at `constrained_values`, and overwrites
    /// `gradient`, if provided, with its derivatives by them. A weight that is NaN counts as 0.
    pub fn evaluate(
        &mut self,
        constrained_values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Result<f64> {
        if self.subject.scored_trials.is_empty() {
            if let Some(gradient) = gradient {
                gradient.fill(0.0);
            }
            return Ok(0.0);
        }
        self.update_regressors(constrained_values, gradient.is_some())?;
        let negative_log_likelihood = self.evaluate_family(constrained_values, None);
        if let Some(gradient) = gradient {
            let (nonlinear_gradient, weight_gradient) =
                gradient.split_at_mut(self.model.layout.weight_range().start);
            let weights = std::mem::take(&mut self.workspace.weights);
            self.write_nonlinear_gradient(&weights, nonlinear_gradient);
            self.workspace.weights = weights;
            self.subject.sparsity.multiply_transposed_into(
                &self.design,
                &self.gradients.wrt_predictors,
                weight_gradient,
            );
        }
        Ok(negative_log_likelihood)
    }

    /// Returns the negative log-likelihood at `unconstrained_values`, and overwrites
    /// `gradient` with its derivatives by them. The result is infinite if either overflows.
    pub fn evaluate_unconstrained(
        &mut self,
        unconstrained_values: &[f64],
        gradient: &mut [f64],
    ) -> Result<f64> {
        let layout = &self.model.layout;
        let mut constrained_values = std::mem::take(&mut self.workspace.constrained_values);
        layout.constrain_into(unconstrained_values, &mut constrained_values);
        let negative_log_likelihood = self.evaluate(&constrained_values, Some(gradient))?;
        self.workspace.constrained_values = constrained_values;
        Ok(layout.unconstrain_objective(unconstrained_values, negative_log_likelihood, gradient))
    }

    /// Overwrites `row_log_likelihoods` with the log-likelihood of each scored row at
    /// `constrained_values`.
    pub fn write_row_log_likelihoods(
        &mut self,
        constrained_values: &[f64],
        row_log_likelihoods: &mut [f64],
    ) -> Result<()> {
        if !self.subject.scored_trials.is_empty() {
            self.update_regressors(constrained_values, false)?;
            self.evaluate_family(constrained_values, Some(row_log_likelihoods));
        }
        Ok(())
    }

    /// Overwrites `gradient` with the derivatives of the family's last evaluation by every
    /// constrained parameter that is not a weight. That evaluation must have been at `weights`,
    /// after [`Self::update_regressors`] with a gradient.
    pub fn write_nonlinear_gradient(&mut self, weights: &[f64], gradient: &mut [f64]) {
        let Self { model, subject, .. } = *self;
        gradient[model.layout.learner_range()].fill(0.0);
        let columns = subject.learned_regressors.iter().zip(weights);
        for (products, &weight) in columns.chain([(&subject.offset, &1.0)]) {
            let (wrt_predictors, scratch) =
                (&self.gradients.wrt_predictors, &mut self.workspace.terms);
            self.term_outputs.add_learner_gradient(
                products,
                weight,
                wrt_predictors,
                scratch,
                gradient,
            );
        }
        gradient[model.layout.family_range()]
            .copy_from_slice(&self.gradients.wrt_family_parameters);
    }

    /// Sets the dispersions in `family_parameters` to their maximum-likelihood values, and returns
    /// the predictors `design`·`weights`. Under [`WeightSolver::Joint`] it also optimises
    /// `weights`.
    pub fn fit_dispersion(
        &mut self,
        design: &DenseMatrix,
        sparsity: &Sparsity,
        weights: &mut [f64],
        family_parameters: &mut [f64],
    ) -> Vec<f64> {
        let predictors = sparsity.multiply(design, weights);
        self.family.fit_dispersion(&predictors, family_parameters);
        if self.family.weight_solver() != WeightSolver::Joint {
            return predictors;
        }
        let dispersion_range =
            self.model.layout.bounded_family_range().len()..family_parameters.len();
        minimize_jointly(
            &mut self.family,
            design,
            sparsity,
            weights,
            family_parameters,
            dispersion_range,
        );
        sparsity.multiply(design, weights)
    }

    /// Evaluates the family at the current design and `constrained_values`.
    fn evaluate_family(
        &mut self,
        constrained_values: &[f64],
        row_log_likelihoods: Option<&mut [f64]>,
    ) -> f64 {
        let layout = &self.model.layout;
        let Workspace { weights, predictors, .. } = &mut self.workspace;
        weights.clear();
        weights.extend(
            constrained_values[layout.weight_range()]
                .iter()
                .map(|&weight| if weight.is_nan() { 0.0 } else { weight }),
        );
        predictors.resize(self.subject.predictor_count(), 0.0);
        self.subject.sparsity.multiply_into(&self.design, weights, predictors);
        self.family.evaluate(
            predictors,
            &constrained_values[layout.family_range()],
            &mut self.gradients,
            row_log_likelihoods,
        )
    }
}
