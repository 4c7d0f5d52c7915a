//! A fit's learned terms, prediction and residual on each row.

use srkit_core::simd::SimdLevel;
use srkit_core::table::{Column, Table};
use srkit_core::{Result, Runner};

use super::Fit;
use super::tables::push_with_free_name;
use crate::estimate::SubjectFit;
use crate::family::ResponseType;
use crate::model::{Model, SubjectData};
use crate::posterior::Draw;

const PREDICTION_DRAW_COUNT: usize = 100;

/// Each row's values at its subject's estimates, with NaN for a missing value.
#[derive(Debug)]
pub struct TrialPredictions {
    /// For each learned term, its value on each row. For choices, it is that of the chosen option.
    pub term_values: Vec<Vec<f64>>,
    /// For choices, each learned term's value for each option column, with the option varying
    /// fastest.
    pub option_values: Vec<Vec<f64>>,
    /// The expected response. For choices, it is the probability of the chosen option.
    pub predictions: Vec<f64>,
    /// The response minus the prediction. For choices, it is 1 minus the prediction.
    pub residuals: Vec<f64>,
    /// Whether the row enters the likelihood.
    pub is_scored: Vec<bool>,
    /// The index of the row's subject.
    pub subject_indices: Vec<usize>,
    /// For choices, the row's first available option. For other families it is `None`.
    pub first_options: Option<Vec<FirstOption>>,
}

/// The predicted and the observed choice of a row's first available option.
#[derive(Clone, Copy, Debug)]
pub struct FirstOption {
    /// The predicted probability of choosing it.
    pub probability: f64,
    /// 1 if it was chosen, and otherwise 0.
    pub indicator: f64,
}

impl TrialPredictions {
    /// Returns the rows of `model`, with every value missing.
    fn new(model: &Model) -> Self {
        let (row_count, term_count) =
            (model.spec().table.row_count(), model.iter_learner_states().count());
        let option_count = model.spec().options.options.len();
        let missing_option = FirstOption { probability: f64::NAN, indicator: f64::NAN };
        let is_choice = model.family().response_type() == ResponseType::Choice;
        let mut trial_predictions = Self {
            term_values: vec![vec![f64::NAN; row_count]; term_count],
            option_values: vec![vec![f64::NAN; row_count]; term_count * option_count],
            predictions: vec![f64::NAN; row_count],
            residuals: vec![f64::NAN; row_count],
            is_scored: vec![false; row_count],
            subject_indices: vec![0; row_count],
            first_options: is_choice.then(|| vec![missing_option; row_count]),
        };
        for (subject_index, subject) in model.subjects.iter().enumerate() {
            let row_indices = &subject.trials.rows;
            for &row in row_indices {
                trial_predictions.subject_indices[row] = subject_index;
            }
            for &trial_index in &subject.scored_trials {
                trial_predictions.is_scored[row_indices[trial_index]] = true;
            }
        }
        trial_predictions
    }

    /// Fills in the rows of `subject` at its constrained `parameters`. If there are `draws` of them,
    /// the predictions are averaged over those.
    fn write_subject_rows(
        &mut self,
        model: &Model,
        subject: &SubjectData,
        parameters: &[f64],
        draws: &[&[f64]],
        simd_level: SimdLevel,
    ) -> Result<()> {
        let (trials, options) = (&subject.trials, &model.spec().options);
        let option_count = options.options.len();
        let mut prediction =
            model.predict_subject(subject, parameters, options.score_first, simd_level)?;
        let mut mean_sums = vec![0.0; trials.slot_count()];
        for values in draws {
            let mut prediction =
                model.predict_subject(subject, values, options.score_first, simd_level)?;
            for trial in trials.iter() {
                for (option, mean) in prediction.compute_means(trial.index) {
                    mean_sums[trial.first_slot + option] += mean;
                }
            }
        }
        let mut means = Vec::new();
        for (trial_index, &row) in trials.rows.iter().enumerate() {
            means.clear();
            means.extend(prediction.compute_means(trial_index));
            if !draws.is_empty() {
                for (option, mean) in &mut means {
                    *mean = mean_sums[trial_index * trials.options_per_trial + *option]
                        / draws.len() as f64;
                }
            }
            let (mut chosen_option, mut response) = (Some(0), model.responses.values[row]);
            if let Some(first_options) = &mut self.first_options {
                (chosen_option, response) = (trials.chosen_options[trial_index], 1.0);
                if let Some(&(option, probability)) = means.first() {
                    let indicator = f64::from(chosen_option == Some(option));
                    first_options[row] = FirstOption { probability, indicator };
                }
            }
            for (term_index, slot_values) in prediction.term_values.iter().enumerate() {
                let values = &slot_values[trial_index * trials.options_per_trial..];
                self.term_values[term_index][row] =
                    chosen_option.map_or(f64::NAN, |option| values[option]);
                let columns = &mut self.option_values[term_index * option_count..][..option_count];
                for (column, &value) in columns.iter_mut().zip(values) {
                    column[row] = value;
                }
            }
            let chosen_mean = means.iter().find(|(option, _)| Some(*option) == chosen_option);
            self.predictions[row] = chosen_mean.map_or(f64::NAN, |&(_, mean)| mean);
            self.residuals[row] = response - self.predictions[row];
        }
        Ok(())
    }
}

impl Fit {
    /// Returns the draws of a posterior over which predictions are averaged. The prediction at the
    /// posterior means would be biased, because a rate and its weight are correlated.
    pub(super) fn list_prediction_draws(&self) -> Vec<&Draw> {
        let draws = self.estimates.draws.iter().filter(|_| !self.estimates.is_prior_only());
        draws.flat_map(|draws| draws.iter_thinned(PREDICTION_DRAW_COUNT)).collect()
    }

    /// Computes each row's learned terms, prediction and residual. For a posterior, the terms are
    /// at the subject's posterior means, and the prediction is averaged over draws.
    ///
    /// # Errors
    ///
    /// A term cannot be evaluated, or the call is cancelled.
    pub fn predict_trials(&self, runner: &Runner) -> Result<TrialPredictions> {
        let model = &*self.model;
        let mut trial_predictions = TrialPredictions::new(model);
        let draws = self.list_prediction_draws();
        runner.run("Predicting", (3 + draws.len()) as f64 * model.estimate_nanos(), |context| {
            context.add_total_work(model.spec().table.row_count());
            for (subject, fit) in self.estimates.iter_estimated_subjects(model) {
                let parameters = mask_unobserved_levels(model, subject, fit);
                let draw_values: Vec<&[f64]> = (draws.iter())
                    .map(|draw| draw.get_subject_values(subject.trials.subject_index))
                    .filter(|values| !values[0].is_nan())
                    .collect();
                trial_predictions.write_subject_rows(
                    model,
                    subject,
                    &parameters,
                    &draw_values,
                    context.simd_level(),
                )?;
                context.add_progress(subject.trials.rows.len())?;
            }
            Ok(())
        })?;
        Ok(trial_predictions)
    }

    /// Builds the table of the input rows, with each learned term's value, `prediction`, `residual`
    /// and `scored`. A name that the input already has gets the prefix `fit.`.
    ///
    /// # Errors
    ///
    /// The errors of [`Fit::predict_trials`].
    pub fn trials(&self, runner: &Runner) -> Result<Table> {
        let (trial_predictions, spec) = (self.predict_trials(runner)?, self.model.spec());
        let mut table = spec.table.clone();
        let mut add_column = |name: String, column| push_with_free_name(&mut table, name, column);
        let mut option_values = trial_predictions.option_values.into_iter();
        for ((name, _), values) in
            self.model.iter_learner_states().zip(trial_predictions.term_values)
        {
            add_column(name.into(), Column::Numbers(values))?;
            for (option, values) in spec.options.options.iter().zip(&mut option_values) {
                add_column(format!("{name}.{option}"), Column::Numbers(values))?;
            }
        }
        add_column("prediction".into(), Column::Numbers(trial_predictions.predictions))?;
        add_column("residual".into(), Column::Numbers(trial_predictions.residuals))?;
        let scored_flags =
            trial_predictions.is_scored.into_iter().map(|is_scored| Some(i64::from(is_scored)));
        add_column("scored".into(), Column::from_labels(scored_flags))?;
        Ok(table)
    }
}

/// Returns the estimates of `fit`, with NaN for the weight of each level in which `subject` has no
/// scored row.
pub(super) fn mask_unobserved_levels(
    model: &Model,
    subject: &SubjectData,
    fit: &SubjectFit,
) -> Vec<f64> {
    let weight_range = model.layout().weight_range();
    let mut parameters = fit.natural.clone();
    for &index in &fit.unidentified {
        if weight_range.contains(&index) && subject.is_always_zero(index - weight_range.start) {
            parameters[index] = f64::NAN;
        }
    }
    parameters
}
