//! A model's predictions for every trial, scored or not.

use srkit_core::Result;
use srkit_core::random::SeededRng;
use srkit_core::simd::SimdLevel;

use super::definition::Model;
use super::regressor::Product;
use super::subject::SubjectData;
use crate::data::{SubjectTrials, TermAvailability};
use crate::family::{ResponseType, RowParameters};
use crate::term::{SubjectMatrix, TermOutput, TermSimulator, TermWorkspace};

/// One subject's learned terms at fixed parameters, from which the distribution of each response
/// follows.
pub(crate) struct Prediction<'a> {
    /// For each learned term, its value in each slot, or NaN where it has none.
    pub term_values: Vec<Vec<f64>>,
    model: &'a Model,
    subject: &'a SubjectData,
    weights: &'a [f64],
    /// All of the distribution's parameters, including those that are fixed.
    family_parameters: Vec<f64>,
    min_response: f64,
    /// Buffers with one entry for each available option of a trial.
    options: Vec<usize>,
    predictors: Vec<f64>,
    means: Vec<f64>,
}

impl Model {
    /// Evaluates the terms of `subject` at `constrained_values`. The first trial of a
    /// sequence has values only if `includes_episode_starts`.
    pub(crate) fn predict_subject<'a>(
        &'a self,
        subject: &'a SubjectData,
        constrained_values: &'a [f64],
        includes_episode_starts: bool,
        simd_level: SimdLevel,
    ) -> Result<Prediction<'a>> {
        let mut term_values = Vec::new();
        for (term_index, (term, input)) in self.terms.iter().zip(&subject.term_inputs).enumerate() {
            let free_values =
                &Vec::from_iter(self.layout.select_term_values(term_index, constrained_values));
            let (mut workspace, mut output) = (TermWorkspace::default(), TermOutput::default());
            term.evaluate(
                &subject.trials,
                &**input,
                free_values,
                false,
                &mut workspace,
                simd_level,
                &mut output,
            )?;
            let mut values = output.into_values();
            let trials = &subject.trials;
            if trials.iter().any(|trial| trials.get_chosen_option(trial).is_none())
                && let Some(mut simulator) =
                    term.create_simulator(trials, &**input, free_values, simd_level)?
            {
                write_values_without_choice(&mut *simulator, trials, &mut values)?;
            }
            for (slot, value) in values.iter_mut().enumerate() {
                let has_value = match input.get_availability(slot) {
                    TermAvailability::Available => true,
                    TermAvailability::EpisodeStart => includes_episode_starts,
                    TermAvailability::MissingState => false,
                };
                if !has_value {
                    *value = f64::NAN;
                }
            }
            term_values.push(values);
        }
        let mut family_parameters = Vec::new();
        self.family_map
            .expand_values(&constrained_values[self.layout.family_range()], &mut family_parameters);
        Ok(Prediction {
            term_values,
            model: self,
            subject,
            weights: &constrained_values[self.layout.weight_range()],
            family_parameters,
            min_response: subject.observed_responses.find_min_response(),
            options: Vec::new(),
            predictors: Vec::new(),
            means: Vec::new(),
        })
    }

    /// Returns (1 − γ)·M of the term at `term_index` after the last trial of `subject`, at
    /// `constrained_values`. Returns `None` if the term has no SR over states.
    pub(crate) fn compute_successor_matrix(
        &self,
        subject: &SubjectData,
        term_index: usize,
        constrained_values: &[f64],
        simd_level: SimdLevel,
    ) -> Result<Option<SubjectMatrix>> {
        let free_values =
            &Vec::from_iter(self.layout.select_term_values(term_index, constrained_values));
        self.terms[term_index].compute_matrix(
            &*subject.term_inputs[term_index],
            free_values,
            simd_level,
        )
    }
}

impl Prediction<'_> {
    /// Iterates over each available option of the trial at `trial_index`, with its probability. If
    /// the response is not a choice, the only item is option 0 with the mean of the response.
    pub fn compute_means(&mut self, trial_index: usize) -> impl Iterator<Item = (usize, f64)> {
        self.update_predictors(trial_index);
        let mut means = std::mem::take(&mut self.means);
        means.resize(self.predictors.len(), 0.0);
        self.model.family.distribution().write_means(self.get_row_parameters(), &mut means);
        self.means = means;
        self.options.iter().copied().zip(self.means.iter().copied())
    }

    /// Samples the response of the trial at `trial_index`, unless a regressor is missing. A choice
    /// is the index of an option.
    pub(super) fn sample_response(
        &mut self,
        trial_index: usize,
        rng: &mut SeededRng,
    ) -> Option<f64> {
        self.update_predictors(trial_index);
        let family = self.model.family;
        let response = family.distribution().sample_response(self.get_row_parameters(), rng);
        if response.is_nan() {
            None
        } else if family.response_type() == ResponseType::Choice {
            Some(self.options[response as usize] as f64)
        } else {
            Some(response)
        }
    }

    fn get_row_parameters(&self) -> RowParameters<'_> {
        RowParameters {
            predictors: &self.predictors,
            family_parameters: &self.family_parameters,
            min_response: self.min_response,
        }
    }

    /// Sets `options` and `predictors` to those of the trial at `trial_index`.
    fn update_predictors(&mut self, trial_index: usize) {
        let trials = &self.subject.trials;
        let row = trials.rows[trial_index];
        self.options.clear();
        self.predictors.clear();
        for option in self.model.responses.list_available_options(row) {
            let predictor = self.compute_predictor(
                row,
                option,
                trial_index * trials.options_per_trial + option,
            );
            self.options.push(option);
            self.predictors.push(predictor);
        }
    }

    /// Returns the linear predictor of `slot`, which is `option` in `row` of the table. A weight
    /// that is NaN has an effect only where its regressor is not 0.
    fn compute_predictor(&self, row: usize, option: usize, slot: usize) -> f64 {
        let multiply_terms = |factor: f64, term_indices: &[usize]| {
            term_indices.iter().fold(factor, |value, &index| value * self.term_values[index][slot])
        };
        let sum_products = |products: &[Product]| -> f64 {
            let evaluate_product = |product: &Product| {
                multiply_terms(product.evaluate_fixed_factors(row, option), &product.term_indices)
            };
            products.iter().map(evaluate_product).sum()
        };
        let mut predictor = sum_products(&self.model.offset);
        for (regressor, weight) in self.model.regressors.iter().zip(self.weights) {
            let value = sum_products(&regressor.tied_products)
                + multiply_terms(
                    regressor.evaluate_fixed_factors(row, option),
                    &regressor.term_indices,
                );
            predictor += if value == 0.0 { 0.0 } else { value * weight };
        }
        predictor
    }
}

/// Writes the option `values` of each trial that has no choice, by replaying the observed choices.
/// A batch kernel skips such a trial, since it has no transition and is never scored.
fn write_values_without_choice(
    simulator: &mut dyn TermSimulator,
    trials: &SubjectTrials,
    values: &mut [f64],
) -> Result<()> {
    let mut option_values = vec![0.0; trials.options_per_trial];
    for trial in trials.iter() {
        simulator.predict_options(trial, &mut option_values)?;
        let chosen_option = trials.get_chosen_option(trial);
        if chosen_option.is_none() {
            values[trial.first_slot..][..option_values.len()].copy_from_slice(&option_values);
        }
        simulator.update(trial, chosen_option)?;
    }
    Ok(())
}
