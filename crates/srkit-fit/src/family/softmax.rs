//! A softmax over K alternatives, with lapses: P(k) = (1 − lapse)·exp(ηₖ)/Σ exp(η) + lapse/K.
//!
//! In the likelihood the first alternative's predictor is 0, so a Boolean response is the case of
//! one predictor.

use std::hint::select_unpredictable;
use std::ops::Range;

use srkit_core::linalg::DenseMatrix;
use srkit_core::random::{SeededRng, sample_uniform};

use super::likelihood::{FamilyLikelihood, Gradients, ObservedResponses, WeightSolver};
use crate::parameter::{Parameter, Scale};
use crate::sparsity::Sparsity;

/// The curvature below which a contrast counts as perfectly separated.
const SEPARATION_THRESHOLD: f64 = 1e-9;
/// The running product of reciprocal likelihoods is moved into the sum of logarithms above this
/// value, before it can overflow.
const MAX_PRODUCT: f64 = 1e50;

/// Returns the parameters of a softmax family: `lapse` if `has_lapse`, and otherwise none.
pub(super) fn list_lapse_parameter(has_lapse: bool) -> Vec<Parameter> {
    if has_lapse { vec![Parameter::new("lapse", Scale::Fraction)] } else { Vec::new() }
}

/// The distribution over one row's alternatives.
pub(super) struct SoftmaxDistribution<'a> {
    logits: &'a [f64],
    max_logit: f64,
    /// The sum of exp(logit − `max_logit`).
    normalizer: f64,
    lapse: f64,
}

impl<'a> SoftmaxDistribution<'a> {
    pub fn new(logits: &'a [f64], family_parameters: &[f64]) -> Self {
        let max_logit = logits.iter().copied().fold(f64::MIN, f64::max);
        Self {
            logits,
            max_logit,
            normalizer: logits.iter().map(|logit| (logit - max_logit).exp()).sum(),
            lapse: family_parameters.first().copied().unwrap_or(0.0),
        }
    }

    pub fn compute_probability(&self, alternative: usize) -> f64 {
        (1.0 - self.lapse) * (self.logits[alternative] - self.max_logit).exp() / self.normalizer
            + self.lapse / self.logits.len() as f64
    }

    /// Returns the index of a sampled alternative, or NaN if the probabilities are undefined.
    pub fn sample_alternative(&self, rng: &mut SeededRng) -> f64 {
        let mut remaining_mass = sample_uniform(rng);
        for alternative in 1..self.logits.len() {
            remaining_mass -= self.compute_probability(alternative);
            if remaining_mass < 0.0 {
                return alternative as f64;
            }
        }
        if self.compute_probability(0).is_nan() { f64::NAN } else { 0.0 }
    }
}

/// The indices of one row's entries in the flat arrays of a [`SoftmaxLikelihood`].
#[derive(Clone, Copy)]
struct RowLayout {
    index: usize,
    first_predictor: usize,
    /// The number of alternatives minus 1.
    predictor_count: usize,
    chosen_alternative: usize,
}

impl RowLayout {
    fn alternative_range(self) -> Range<usize> {
        let start = self.first_predictor + self.index;
        start..start + self.predictor_count + 1
    }

    /// Returns the entry of `alternative` in a `column` that has one entry for each predictor.
    fn get_entry(self, column: &[f64], alternative: usize) -> f64 {
        if alternative == 0 { 0.0 } else { column[self.first_predictor + alternative - 1] }
    }

    /// Returns the entry of `alternative` minus that of the chosen alternative.
    fn compute_contrast(self, column: &[f64], alternative: usize) -> f64 {
        self.get_entry(column, alternative) - self.get_entry(column, self.chosen_alternative)
    }
}

fn iterate_rows(observed_responses: &ObservedResponses) -> impl Iterator<Item = RowLayout> {
    let mut next_predictor = 0;
    observed_responses.predictor_counts.iter().zip(&observed_responses.responses).enumerate().map(
        move |(index, (&predictor_count, &chosen_alternative))| {
            let row = RowLayout {
                index,
                first_predictor: next_predictor,
                predictor_count: predictor_count as usize,
                chosen_alternative: chosen_alternative as usize,
            };
            next_predictor += row.predictor_count;
            row
        },
    )
}

pub(super) struct SoftmaxLikelihood<'a> {
    observed_responses: &'a ObservedResponses,
    /// The lapse-free probabilities of each row's alternatives at the last evaluation,
    /// concatenated.
    probabilities: Vec<f64>,
    /// For each row, the posterior probability that its response was not a lapse.
    non_lapse_posteriors: Vec<f64>,
    /// Whether every row has two alternatives.
    is_binary: bool,
}

impl<'a> SoftmaxLikelihood<'a> {
    pub fn new(observed_responses: &'a ObservedResponses) -> Self {
        let alternative_count = observed_responses
            .predictor_counts
            .iter()
            .map(|&predictor_count| predictor_count as usize + 1)
            .sum();
        Self {
            observed_responses,
            probabilities: vec![0.0; alternative_count],
            non_lapse_posteriors: vec![1.0; observed_responses.predictor_counts.len()],
            is_binary: observed_responses.predictor_counts.iter().all(|&count| count == 1),
        }
    }

    /// Evaluates rows of two alternatives without lapses, with no branch that depends on the data.
    fn evaluate_binary_rows(&mut self, predictors: &[f64], wrt_predictors: &mut Vec<f64>) -> f64 {
        // A product of this many normalizers, each at most 2, cannot overflow.
        const BLOCK_LENGTH: usize = 1000;
        let responses = &self.observed_responses.responses;
        wrt_predictors.extend(predictors.iter().map(|predictor| (-predictor.abs()).exp()));
        let mut total = 0.0;
        for (block_index, block) in wrt_predictors.chunks_mut(BLOCK_LENGTH).enumerate() {
            let (start, mut product) = (block_index * BLOCK_LENGTH, 1.0f64);
            let probabilities = self.probabilities[2 * start..].as_chunks_mut::<2>().0;
            let rows = predictors[start..].iter().zip(&responses[start..]).zip(probabilities);
            for (entry, ((&predictor, &response), probabilities)) in block.iter_mut().zip(rows) {
                let (normalizer, is_positive) = (1.0 + *entry, predictor > 0.0);
                let (larger, smaller) = (normalizer.recip(), *entry * normalizer.recip());
                let first = select_unpredictable(is_positive, smaller, larger);
                let second = select_unpredictable(is_positive, larger, smaller);
                *probabilities = [first, second];
                *entry = (1.0 - response) * second - response * first;
                product = product.algebraic_mul(normalizer);
                total = f64::algebraic_add(total, ((1.0 - 2.0 * response) * predictor).max(0.0));
            }
            total += product.ln();
        }
        total
    }

    /// Sums the probabilities of the unchosen alternatives. Subtracting the chosen one's from 1
    /// would lose a small sum to rounding.
    fn sum_unchosen_probabilities(&self, row: RowLayout) -> f64 {
        let probabilities = &self.probabilities[row.alternative_range()];
        probabilities[..row.chosen_alternative]
            .iter()
            .chain(&probabilities[row.chosen_alternative + 1..])
            .sum()
    }
}

impl FamilyLikelihood for SoftmaxLikelihood<'_> {
    fn evaluate(
        &mut self,
        predictors: &[f64],
        parameters: &[f64],
        gradients: &mut Gradients,
        mut row_log_likelihoods: Option<&mut [f64]>,
    ) -> f64 {
        let lapse = parameters.first().copied();
        let mut wrt_lapse = 0.0;
        // The result is `sum + ln(product)`: one logarithm of a product is much faster than one
        // for each row.
        let (mut sum, mut product) = (0.0, 1.0);
        gradients.clear();
        if self.is_binary && lapse.is_none() && row_log_likelihoods.is_none() {
            return self.evaluate_binary_rows(predictors, &mut gradients.wrt_predictors);
        }
        for row in iterate_rows(self.observed_responses) {
            let max_logit = (1..=row.predictor_count)
                .fold(0.0, |max, alternative| row.get_entry(predictors, alternative).max(max));
            let probabilities = &mut self.probabilities[row.alternative_range()];
            let mut normalizer = 0.0;
            for (alternative, probability) in probabilities.iter_mut().enumerate() {
                let logit = row.get_entry(predictors, alternative) - max_logit;
                *probability = if logit == 0.0 { 1.0 } else { logit.exp() };
                normalizer += *probability;
            }
            for probability in probabilities.iter_mut() {
                *probability *= f64::recip(normalizer);
            }

            let mut non_lapse_posterior = 1.0;
            let mut mixture_likelihood = None;
            if let Some(lapse) = lapse {
                let uniform_probability = 1.0 / probabilities.len() as f64;
                let chosen_probability = probabilities[row.chosen_alternative];
                let likelihood = (1.0 - lapse) * chosen_probability + lapse * uniform_probability;
                wrt_lapse -= (uniform_probability - chosen_probability) / likelihood;
                if lapse > 0.0 {
                    non_lapse_posterior = (1.0 - lapse) * chosen_probability / likelihood;
                }
                if lapse != 0.0 {
                    mixture_likelihood = Some(likelihood);
                }
            }
            let logit_gap = max_logit - row.get_entry(predictors, row.chosen_alternative);
            match mixture_likelihood {
                Some(likelihood) => product /= likelihood,
                None => (product, sum) = (product * normalizer, sum + logit_gap),
            }
            if product > MAX_PRODUCT {
                (product, sum) = (1.0, sum + product.ln());
            }
            if let Some(row_log_likelihoods) = &mut row_log_likelihoods {
                row_log_likelihoods[row.index] =
                    mixture_likelihood.map_or_else(|| -logit_gap - normalizer.ln(), f64::ln);
            }

            self.non_lapse_posteriors[row.index] = non_lapse_posterior;
            let unchosen_probability = self.sum_unchosen_probabilities(row);
            let probabilities = &self.probabilities[row.alternative_range()];
            gradients.wrt_predictors.extend((1..=row.predictor_count).map(|alternative| {
                let is_chosen = alternative == row.chosen_alternative;
                non_lapse_posterior
                    * if is_chosen { -unchosen_probability } else { probabilities[alternative] }
            }));
        }
        if lapse.is_some() {
            gradients.wrt_family_parameters.push(wrt_lapse);
        }
        sum + product.ln()
    }

    /// With r the non-lapse posterior and e the indicator of the choice, a row's Hessian is
    /// r(diag p − ppᵀ) − r(1 − r)(p − e)(p − e)ᵀ.
    fn compute_weight_hessian(
        &self,
        design: &DenseMatrix,
        directions: &DenseMatrix,
        sparsity: &Sparsity,
    ) -> DenseMatrix {
        let mut hessian_products =
            DenseMatrix::zeros(directions.row_count(), directions.column_count());
        for column_index in 0..directions.column_count() {
            let direction = directions.column(column_index);
            let hessian_product = hessian_products.column_mut(column_index);
            for row in iterate_rows(self.observed_responses) {
                let probabilities = &self.probabilities[row.alternative_range()];
                let posterior = self.non_lapse_posteriors[row.index];
                let mean_contrast: f64 = (probabilities.iter().enumerate())
                    .map(|(alternative, probability)| {
                        probability * row.compute_contrast(direction, alternative)
                    })
                    .sum();
                for alternative in 1..=row.predictor_count {
                    let probability = probabilities[alternative];
                    let derivative = if alternative == row.chosen_alternative {
                        -self.sum_unchosen_probabilities(row)
                    } else {
                        probability
                    };
                    let centred_contrast =
                        row.compute_contrast(direction, alternative) - mean_contrast;
                    hessian_product[row.first_predictor + alternative - 1] = posterior
                        * (probability * centred_contrast
                            - (1.0 - posterior) * derivative * mean_contrast);
                }
            }
        }
        sparsity.compute_cross_product(design, &hessian_products)
    }

    fn has_diagonal_hessian(&self) -> bool {
        self.observed_responses.predictor_counts.iter().all(|&predictor_count| predictor_count <= 1)
    }

    /// For two alternatives, these are the predictors after one Newton step from 0.
    fn compute_working_responses(&mut self, _parameters: &[f64]) -> Vec<f64> {
        let mut responses = Vec::new();
        for row in iterate_rows(self.observed_responses) {
            for alternative in 1..=row.predictor_count {
                responses.push(
                    2.0 * (f64::from(alternative == row.chosen_alternative)
                        - f64::from(row.chosen_alternative == 0)),
                );
            }
        }
        responses
    }

    fn weight_solver(&self) -> WeightSolver {
        WeightSolver::Newton
    }

    fn find_non_separated_contrasts(&self, design: &DenseMatrix) -> Option<DenseMatrix> {
        let mut contrasts = Vec::new();
        for row in iterate_rows(self.observed_responses) {
            let posterior = self.non_lapse_posteriors[row.index];
            for (alternative, probability) in
                self.probabilities[row.alternative_range()].iter().enumerate()
            {
                if alternative != row.chosen_alternative
                    && posterior * probability > SEPARATION_THRESHOLD
                {
                    contrasts.push((row, alternative));
                }
            }
        }
        if contrasts.len() >= design.row_count() {
            return None;
        }
        Some(DenseMatrix::from_fn(
            contrasts.len(),
            design.column_count(),
            |contrast_index, column_index| {
                let (row, alternative) = contrasts[contrast_index];
                row.compute_contrast(design.column(column_index), alternative)
            },
        ))
    }
}
