//! One subject's likelihood with the weights integrated out, for families that are normal on their
//! link scale.
//!
//! With weights w = m + Sε and ε ~ N(0, I), the posterior precision of ε is A = I + SXᵀXS/σ². The
//! negative log marginal likelihood is the family's at the posterior mean, plus ½|ε|² + ½ ln det A.
//! The levels of the largest category have a diagonal block of A, so they are eliminated first, and
//! only the other regressors (the border) are factorised.

use std::ops::Range;

use srkit_core::Result;
use srkit_core::linalg::{DenseMatrix, InverseCholesky, LogProduct, add_scaled, dot_inline};
use srkit_core::random::{SeededRng, sample_normal};
use srkit_core::simd::SimdLevel;

use super::definition::Model;
use super::likelihood::Likelihood;
use super::subject::SubjectData;
use super::term_outputs::{TermOutputs, TermScratch};
use crate::family::{ConstrainedLikelihood, FamilyLikelihood, Gradients};
use crate::sparsity::Sparsity;

/// A regressor that is nonzero only in `rows`, where no other level is.
#[derive(Debug)]
struct Level {
    regressor_index: usize,
    rows: Range<usize>,
    sum_of_squares: f64,
}

/// The parts of one subject's collapsed likelihood that do not depend on the parameters.
#[derive(Debug)]
pub(crate) struct CollapsedSubject {
    /// The subject, with the rows sorted by level.
    subject: SubjectData,
    /// The regressors that are not levels. The first `varying_count` have a free rate.
    border_indices: Vec<usize>,
    varying_count: usize,
    /// The other columns of the border.
    fixed_columns: DenseMatrix,
    levels: Vec<Level>,
    /// For each row in a level, that level's value.
    level_values: Vec<f64>,
    /// For each of `fixed_columns`, its products with all of them and then with the levels.
    fixed_products: DenseMatrix,
}

impl CollapsedSubject {
    /// Returns `None` if the weights of `model` cannot be integrated out.
    pub fn new(
        model: &Model,
        subject: &SubjectData,
        simd_level: SimdLevel,
    ) -> Result<Option<Self>> {
        let mut likelihood = Likelihood::new(model, subject, simd_level);
        let values = model.layout.constrain(&vec![0.0; model.layout.nonlinear_range().len()]);
        let responses =
            likelihood.family.get_normal_responses(&values[model.layout.family_range()]);
        if responses.is_none() || model.regressors.is_empty() {
            return Ok(None);
        }
        likelihood.update_regressors(&values, false)?;
        let design = &likelihood.design;
        let level_rows = Sparsity::list_disjoint_columns(design, subject.learned_regressors.len());

        let (mut row_order, mut levels, mut level_values) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_in_level = vec![false; design.row_count()];
        for (regressor_index, row_indices) in level_rows {
            let rows = row_order.len()..row_order.len() + row_indices.len();
            for row in row_indices.into_iter().map(|row| row as usize) {
                row_order.push(row);
                level_values.push(design[(row, regressor_index)]);
                is_in_level[row] = true;
            }
            let sum_of_squares =
                dot_inline(&level_values[rows.clone()], &level_values[rows.clone()]);
            levels.push(Level { regressor_index, rows, sum_of_squares });
        }
        row_order.extend((0..design.row_count()).filter(|&row| !is_in_level[row]));

        let (varying_indices, fixed_indices): (Vec<usize>, Vec<usize>) = (0..design.column_count())
            .filter(|index| {
                levels.binary_search_by_key(index, |level| level.regressor_index).is_err()
            })
            .partition(|&index| model.has_free_rate(index));
        let fixed_columns =
            DenseMatrix::from_fn(row_order.len(), fixed_indices.len(), |row, column| {
                design[(row_order[row], fixed_indices[column])]
            });
        let mut collapsed_subject = Self {
            subject: subject.reorder_rows(&row_order),
            varying_count: varying_indices.len(),
            fixed_products: DenseMatrix::default(),
            border_indices: [varying_indices, fixed_indices].concat(),
            fixed_columns,
            levels,
            level_values,
        };
        let fixed_count = collapsed_subject.fixed_columns.column_count();
        let mut products =
            DenseMatrix::zeros(fixed_count + collapsed_subject.levels.len(), fixed_count);
        for index in 0..fixed_count {
            let column = collapsed_subject.fixed_columns.column(index);
            collapsed_subject.write_fixed_products(column, products.column_mut(index));
        }
        collapsed_subject.fixed_products = products;
        Ok(Some(collapsed_subject))
    }

    /// Writes the products of `vector` with the fixed columns and then with the levels.
    #[inline(always)]
    fn write_fixed_products(&self, vector: &[f64], products: &mut [f64]) {
        let (border_products, level_products) =
            products.split_at_mut(self.fixed_columns.column_count());
        for (index, product) in border_products.iter_mut().enumerate() {
            *product = dot_inline(self.fixed_columns.column(index), vector);
        }
        for (product, level) in level_products.iter_mut().zip(&self.levels) {
            *product =
                dot_inline(&self.level_values[level.rows.clone()], &vector[level.rows.clone()]);
        }
    }

    /// Iterates over the regressors' indices in the order of the border and then the levels, which
    /// is that of every vector in this module.
    fn iter_regressor_indices(&self) -> impl Iterator<Item = usize> {
        let level_indices = self.levels.iter().map(|level| level.regressor_index);
        self.border_indices.iter().copied().chain(level_indices)
    }
}

/// The normal posterior of the standardised weights ε.
#[derive(Default)]
struct WeightPosterior {
    /// Of the Schur complement of the levels in A.
    border_factor: InverseCholesky,
    /// The diagonal of A for each level.
    level_precisions: Vec<f64>,
    /// For each level, its row of A in the border's columns, divided by its precision.
    couplings: Vec<f64>,
    means: Vec<f64>,
    variances: Vec<f64>,
}

impl WeightPosterior {
    /// Factorises A, and returns ln det A. `products` has a column for each regressor of the
    /// border, with its products with all regressors. `scales` are the prior SDs divided by σ.
    #[inline(always)]
    fn factorise(&mut self, products: &DenseMatrix, levels: &[Level], scales: &[f64]) -> f64 {
        let border_count = scales.len() - levels.len();
        let schur_complement = self.border_factor.reset(border_count);
        for row in 0..border_count {
            for column in 0..=row {
                schur_complement[row * border_count + column] = f64::from(row == column)
                    + scales[row] * products[(row, column)] * scales[column];
            }
        }
        self.level_precisions.clear();
        self.couplings.clear();
        let mut log_determinant = LogProduct::default();
        for (index, level) in (border_count..).zip(levels) {
            let precision = 1.0 + scales[index] * scales[index] * level.sum_of_squares;
            let (start, factor) = (self.couplings.len(), scales[index] / precision);
            self.couplings.extend(
                (0..border_count).map(|column| factor * products[(index, column)] * scales[column]),
            );
            let coupling = &self.couplings[start..];
            for row in 0..border_count {
                let schur_row = &mut schur_complement[row * border_count..][..=row];
                add_scaled(schur_row, -precision * coupling[row], coupling);
            }
            self.level_precisions.push(precision);
            log_determinant.multiply(precision);
        }
        log_determinant.ln() + self.border_factor.factorise()
    }

    /// Overwrites `vector` with A⁻¹·`vector`.
    #[inline(always)]
    fn solve(&self, vector: &mut [f64]) {
        let (border, levels) = vector.split_at_mut(self.border_factor.size());
        for (index, level) in levels.iter_mut().enumerate() {
            add_scaled(border, -*level, self.get_coupling(index));
            *level /= self.level_precisions[index];
        }
        self.border_factor.multiply(border);
        self.complete_solution(vector);
    }

    /// Multiplies the border of `vector` by the transposed factor, and substitutes the result into
    /// the levels.
    #[inline(always)]
    fn complete_solution(&self, vector: &mut [f64]) {
        let (border, levels) = vector.split_at_mut(self.border_factor.size());
        self.border_factor.multiply_transposed(border);
        for (index, level) in levels.iter_mut().enumerate() {
            *level -= dot_inline(self.get_coupling(index), border);
        }
    }

    /// Computes the diagonal of A⁻¹.
    #[inline(always)]
    fn update_variances(&mut self) {
        let mut variances = std::mem::take(&mut self.variances);
        let factor = &self.border_factor;
        variances.clear();
        variances.extend((0..factor.size()).map(|index| factor.compute_variance(index)));
        for (index, precision) in self.level_precisions.iter().enumerate() {
            variances
                .push(precision.recip() + factor.compute_quadratic_form(self.get_coupling(index)));
        }
        self.variances = variances;
    }

    #[inline(always)]
    fn get_coupling(&self, level_index: usize) -> &[f64] {
        let border_count = self.border_factor.size();
        &self.couplings[level_index * border_count..][..border_count]
    }
}

/// The collapsed likelihoods of several subjects, who share buffers so that these stay in cache.
pub(crate) struct CollapsedLikelihoods<'a> {
    model: &'a Model,
    subjects: Vec<(&'a CollapsedSubject, ConstrainedLikelihood<'a>)>,
    /// The subject of the last evaluation.
    current_subject: &'a CollapsedSubject,
    simd_level: SimdLevel,
    term_outputs: TermOutputs<'a>,
    term_scratch: TermScratch,
    gradients: Gradients,
    posterior: WeightPosterior,
    varying_columns: DenseMatrix,
    /// A column for each regressor of the border, with its products with all regressors.
    products: DenseMatrix,
    /// The prior SDs of the weights, divided by σ.
    scales: Vec<f64>,
    weights: Vec<f64>,
    /// A buffer with one value for each regressor.
    coefficients: Vec<f64>,
    /// A buffer with one value for each row.
    row_values: Vec<f64>,
}

impl<'a> CollapsedLikelihoods<'a> {
    /// `subjects` must not be empty.
    pub fn new(model: &'a Model, subjects: &[&'a CollapsedSubject], simd_level: SimdLevel) -> Self {
        let create_family =
            |subject: &'a CollapsedSubject| model.create_family_likelihood(&subject.subject);
        Self {
            model,
            subjects: subjects.iter().map(|&subject| (subject, create_family(subject))).collect(),
            current_subject: subjects[0],
            simd_level,
            term_outputs: TermOutputs::new(model, &subjects[0].subject, simd_level),
            term_scratch: TermScratch::default(),
            gradients: Gradients::default(),
            posterior: WeightPosterior::default(),
            varying_columns: DenseMatrix::default(),
            products: DenseMatrix::default(),
            scales: Vec::new(),
            weights: Vec::new(),
            coefficients: Vec::new(),
            row_values: Vec::new(),
        }
    }

    /// Returns the negative log marginal likelihood of the subject at `index`, whose parameters
    /// other than weights are `constrained_values`, and whose weights have independent normal
    /// priors with `weight_means` and `weight_sds`. Overwrites `gradient`, if provided, with the
    /// derivatives by `constrained_values`.
    pub fn evaluate(
        &mut self,
        index: usize,
        constrained_values: &[f64],
        [weight_means, weight_sds]: [&[f64]; 2],
        gradient: Option<&mut [f64]>,
    ) -> Result<f64> {
        let subject = self.subjects[index].0;
        self.current_subject = subject;
        self.term_outputs.set_subject(&subject.subject);
        self.varying_columns.reshape(subject.fixed_columns.row_count(), subject.varying_count);
        for (column_index, &regressor_index) in
            subject.border_indices[..subject.varying_count].iter().enumerate()
        {
            self.term_outputs.write_column(
                &subject.subject.learned_regressors[regressor_index],
                constrained_values,
                gradient.is_some(),
                &mut self.term_scratch,
                self.varying_columns.column_mut(column_index),
            )?;
        }
        let (scratch, offset) = (&mut self.term_scratch, &mut self.subjects[index].1.offset);
        self.term_outputs.write_offset(constrained_values, gradient.is_some(), scratch, offset)?;
        let family_parameters = &constrained_values[self.model.layout.family_range()];
        Ok(self.simd_level.vectorize(
            #[inline(always)]
            || {
                let nll =
                    self.integrate_weights(index, family_parameters, weight_means, weight_sds);
                if let Some(gradient) = gradient {
                    self.write_gradient(family_parameters, gradient);
                }
                nll
            },
        ))
    }

    /// Iterates over each weight's index, with its posterior mean and variance in the last
    /// evaluation with a gradient. They are standardised by the prior.
    pub fn iter_weight_moments(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        let WeightPosterior { means, variances, .. } = &self.posterior;
        (self.current_subject.iter_regressor_indices().zip(means).zip(variances))
            .map(|((index, &mean), &variance)| (index, mean, variance))
    }

    /// Samples the standardised weights from their posterior in the last evaluation.
    pub fn sample_weights(&mut self, rng: &mut SeededRng, standardized_weights: &mut [f64]) {
        let (posterior, deviations) = (&self.posterior, &mut self.coefficients);
        deviations.fill_with(|| sample_normal(rng));
        let level_deviations = &mut deviations[posterior.border_factor.size()..];
        for (deviation, precision) in level_deviations.iter_mut().zip(&posterior.level_precisions) {
            *deviation /= precision.sqrt();
        }
        posterior.complete_solution(deviations);
        for (position, index) in self.current_subject.iter_regressor_indices().enumerate() {
            standardized_weights[index] = posterior.means[position] + deviations[position];
        }
    }

    /// Computes the posterior of the weights, and returns the negative log marginal likelihood.
    #[inline(always)]
    fn integrate_weights(
        &mut self,
        index: usize,
        family_parameters: &[f64],
        weight_means: &[f64],
        weight_sds: &[f64],
    ) -> f64 {
        let subject = self.current_subject;
        let (varying_count, border_count) = (subject.varying_count, subject.border_indices.len());
        let sigma = family_parameters[family_parameters.len() - 1];
        self.update_products();
        self.scales.clear();
        self.scales.extend(subject.iter_regressor_indices().map(|index| weight_sds[index] / sigma));
        self.weights.clear();
        self.weights.extend(subject.iter_regressor_indices().map(|index| weight_means[index]));
        let log_determinant =
            self.posterior.factorise(&self.products, &subject.levels, &self.scales);

        // The posterior mean of ε is A⁻¹·S·(Xᵀy − XᵀXm)/σ².
        let responses = self.subjects[index].1.get_normal_responses(family_parameters);
        let responses = responses.expect("the family was checked");
        let mut means = std::mem::take(&mut self.posterior.means);
        means.resize(self.weights.len(), 0.0);
        for (column, product) in means[..varying_count].iter_mut().enumerate() {
            *product = dot_inline(self.varying_columns.column(column), responses);
        }
        subject.write_fixed_products(responses, &mut means[varying_count..]);
        for column in 0..border_count {
            let products = self.products.column(column);
            means[column] -= dot_inline(products, &self.weights);
            add_scaled(
                &mut means[border_count..],
                -self.weights[column],
                &products[border_count..],
            );
        }
        for (position, level) in (border_count..).zip(&subject.levels) {
            means[position] -= level.sum_of_squares * self.weights[position];
        }
        for (mean, scale) in means.iter_mut().zip(&self.scales) {
            *mean *= scale / sigma;
        }
        self.posterior.solve(&mut means);
        for ((weight, mean), scale) in self.weights.iter_mut().zip(&means).zip(&self.scales) {
            *weight += sigma * scale * mean;
        }
        let penalty = dot_inline(&means, &means);
        self.posterior.means = means;

        self.coefficients.clone_from(&self.weights);
        self.row_values.clear();
        self.row_values.resize(subject.fixed_columns.row_count(), 0.0);
        self.add_design_product();
        let family = &mut self.subjects[index].1;
        family.evaluate(&self.row_values, family_parameters, &mut self.gradients, None)
            + (penalty + log_determinant) / 2.0
    }

    /// Fills `products`, of which only the entries that involve a varying column are computed.
    #[inline(always)]
    fn update_products(&mut self) {
        let subject = self.current_subject;
        let (varying_count, border_count) = (subject.varying_count, subject.border_indices.len());
        self.products.reshape(border_count + subject.levels.len(), border_count);
        for column in 0..border_count {
            for row in 0..varying_count.min(column) {
                self.products[(row, column)] = self.products[(column, row)];
            }
            let products = self.products.column_mut(column);
            if column >= varying_count {
                let fixed_products = subject.fixed_products.column(column - varying_count);
                products[varying_count..].copy_from_slice(fixed_products);
                continue;
            }
            let values = self.varying_columns.column(column);
            for (row, product) in products.iter_mut().enumerate().take(varying_count).skip(column) {
                *product = dot_inline(self.varying_columns.column(row), values);
            }
            subject.write_fixed_products(values, &mut products[varying_count..]);
        }
    }

    /// Adds X·`coefficients` to `row_values`.
    #[inline(always)]
    fn add_design_product(&mut self) {
        let (subject, sums) = (self.current_subject, &mut self.row_values[..]);
        let (border, levels) = self.coefficients.split_at(subject.border_indices.len());
        for (index, &coefficient) in border.iter().enumerate() {
            let column = match index.checked_sub(subject.varying_count) {
                Some(fixed_index) => subject.fixed_columns.column(fixed_index),
                None => self.varying_columns.column(index),
            };
            add_scaled(sums, coefficient, column);
        }
        for (Level { rows, .. }, &coefficient) in subject.levels.iter().zip(levels) {
            add_scaled(&mut sums[rows.clone()], coefficient, &subject.level_values[rows.clone()]);
        }
    }

    /// The first two terms of the objective are stationary in the weights, so their derivatives
    /// are the family's. Those of ½ ln det A are added.
    #[inline(always)]
    fn write_gradient(&mut self, family_parameters: &[f64], gradient: &mut [f64]) {
        let (subject, layout) = (self.current_subject, &self.model.layout);
        self.posterior.update_variances();
        gradient[layout.learner_range()].fill(0.0);
        let (offset, wrt_offset) = (&subject.subject.offset, &self.gradients.wrt_predictors);
        self.term_outputs.add_learner_gradient(
            offset,
            1.0,
            wrt_offset,
            &mut self.term_scratch,
            gradient,
        );
        for (column, &regressor_index) in
            subject.border_indices[..subject.varying_count].iter().enumerate()
        {
            // The derivative of ½ ln det A by column j of X is X·S·A⁻¹·S·eⱼ/σ².
            self.coefficients.fill(0.0);
            self.coefficients[column] = self.scales[column];
            self.posterior.solve(&mut self.coefficients);
            for (coefficient, scale) in self.coefficients.iter_mut().zip(&self.scales) {
                *coefficient *= scale;
            }
            let weight = self.weights[column];
            for (value, derivative) in
                self.row_values.iter_mut().zip(&self.gradients.wrt_predictors)
            {
                *value = weight * derivative;
            }
            self.add_design_product();
            let scratch = &mut self.term_scratch;
            self.term_outputs.add_learner_gradient(
                &subject.subject.learned_regressors[regressor_index],
                1.0,
                &self.row_values,
                scratch,
                gradient,
            );
        }
        gradient[layout.family_range()].copy_from_slice(&self.gradients.wrt_family_parameters);
        let effective_weight_count: f64 =
            self.posterior.variances.iter().map(|variance| 1.0 - variance).sum();
        gradient[layout.family_range().end - 1] -=
            effective_weight_count / family_parameters[family_parameters.len() - 1];
    }
}
