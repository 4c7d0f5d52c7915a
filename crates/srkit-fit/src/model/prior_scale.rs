//! The location and the unit of each parameter's default prior, which follow the data's units.

use srkit_core::message::quote_text;
use srkit_core::{Error, Result, TaskContext};

use super::definition::Model;
use super::likelihood::Likelihood;
use super::regressor::Regressor;
use crate::family::{FamilyLikelihood, ResponseType};

/// The SD that stands for that of the response on a logit scale.
const LOGIT_SD: f64 = 2.5;
/// The unit of the intercept, in SDs of the response.
const INTERCEPT_UNIT: f64 = 2.5;
/// A column is constant if its SD is below this fraction of its root mean square.
const CONSTANT_TOLERANCE: f64 = 1e-12;

/// The centre and the width of a parameter's plausible unconstrained values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PriorScale {
    pub location: f64,
    pub unit: f64,
}

/// The count, the mean and the sum of squared deviations of a sample.
#[derive(Clone, Copy, Debug, Default)]
struct Moments {
    count: f64,
    mean: f64,
    squared_deviations: f64,
}

impl Moments {
    fn from_values(values: impl Iterator<Item = f64> + Clone) -> Self {
        let count = values.clone().count() as f64;
        let mean = values.clone().sum::<f64>() / count;
        Self { count, mean, squared_deviations: values.map(|value| (value - mean).powi(2)).sum() }
    }

    /// Returns the moments of the options' values about the mean of their row. `contrasts` omits
    /// each row's first option, whose value is 0.
    fn from_choices(mut contrasts: &[f64], contrast_counts: &[u32]) -> Self {
        let mut moments = Self::default();
        for &contrast_count in contrast_counts {
            let row;
            (row, contrasts) = contrasts.split_at(contrast_count as usize);
            moments.add(Self { mean: 0.0, ..Self::from_values(row.iter().copied().chain([0.0])) });
        }
        moments
    }

    fn add(&mut self, other: Self) {
        let (count, difference) = (self.count + other.count, other.mean - self.mean);
        self.squared_deviations +=
            other.squared_deviations + difference.powi(2) * self.count * other.count / count;
        self.mean += difference * other.count / count;
        self.count = count;
    }

    fn sd(self) -> f64 {
        (self.squared_deviations / self.count).sqrt()
    }

    fn root_mean_square(self) -> f64 {
        self.sd().hypot(self.mean)
    }

    fn is_constant(self) -> bool {
        self.sd() <= CONSTANT_TOLERANCE * self.root_mean_square()
    }
}

impl Model {
    /// Returns each parameter's prior scale, from the scored rows of the subjects at
    /// `subject_indices`. A learned term is evaluated with its free rates at Φ(0).
    ///
    /// # Errors
    ///
    /// A term cannot be evaluated, or a regressor or the response is too large to square.
    pub(crate) fn compute_prior_scales(
        &self,
        subject_indices: &[usize],
        context: &TaskContext,
    ) -> Result<Vec<PriorScale>> {
        let mut columns = vec![Moments::default(); self.regressors.len() + 2];
        for subject_columns in
            context.try_map(subject_indices, |&index| self.measure_columns(index, context))?
        {
            for (total, moments) in columns.iter_mut().zip(subject_columns) {
                total.add(moments);
            }
        }
        let names = self
            .regressors
            .iter()
            .map(|regressor| &*regressor.name)
            .chain(["the offset of `--fix`", self.response()]);
        if let Some((name, _)) = names.zip(&columns).find(|(_, moments)| !moments.sd().is_finite())
        {
            let message = format!("{} has no finite SD to scale its prior by", quote_text(name));
            return Err(
                Error::data(message).with_hint("rescale it, or check that its learner converges")
            );
        }
        let response = columns.pop().unwrap_or_default();
        let offset = columns.pop().unwrap_or_default();
        let constant_indices = self.find_constant_regressors(&columns);
        let (response_mean, response_sd) = match self.family.response_type() {
            ResponseType::Choice => (0.0, LOGIT_SD),
            ResponseType::Boolean => {
                // Half a success and half a failure keep the log odds finite.
                let success_count = response.mean * response.count;
                let odds = (success_count + 0.5) / (response.count - success_count + 0.5);
                (odds.ln() - offset.mean, LOGIT_SD)
            }
            ResponseType::Real | ResponseType::Positive => (response.mean, response.sd()),
        };
        let mut scales = self.list_nonlinear_scales(response_sd);

        // Without an intercept, the other weights must also produce the response's mean.
        let weight_sd = if constant_indices.is_empty() {
            response_sd.hypot(response_mean)
        } else {
            response_sd
        };
        let mut intercept_unit = INTERCEPT_UNIT * response_sd;
        // The mean of an offset with free rates is not known beforehand.
        let mut offset_terms = self.offset.iter().flat_map(|product| &product.term_indices);
        if offset_terms.any(|&term_index| self.has_free_parameter(term_index)) {
            intercept_unit = intercept_unit.max(offset.root_mean_square());
        }
        for (regressor, moments) in self.regressors.iter().zip(&columns) {
            let uses_mean = constant_indices.is_empty() || moments.is_constant();
            let column_sd = if uses_mean { moments.root_mean_square() } else { moments.sd() };
            let unit = if column_sd.is_normal() { weight_sd / column_sd } else { weight_sd };
            // A learned term is not centred, so the intercept must be able to offset its mean.
            if !regressor.term_indices.is_empty() {
                intercept_unit = intercept_unit.max(unit * moments.mean.abs());
            }
            scales.push(PriorScale { location: 0.0, unit });
        }
        for index in constant_indices {
            scales[self.layout.weight_range().start + index] =
                PriorScale { location: response_mean, unit: intercept_unit };
        }
        Ok(scales)
    }

    /// Returns the moments of one subject's regressors, of their offset, and of the response on its
    /// link scale. A continuous response has the offset subtracted.
    fn measure_columns(&self, subject_index: usize, context: &TaskContext) -> Result<Vec<Moments>> {
        context.check_cancelled()?;
        let subject = &self.subjects[subject_index];
        let mut likelihood = Likelihood::new(self, subject, context.simd_level());
        let rates = self.layout.constrain(&vec![0.0; self.learner_parameter_count()]);
        likelihood.update_regressors(&rates, false)?;
        let mut columns = Vec::new();
        for index in 0..self.regressors.len() {
            let column = likelihood.design.column(index);
            columns.push(if self.family.response_type() == ResponseType::Choice {
                Moments::from_choices(column, &subject.observed_responses.predictor_counts)
            } else {
                Moments::from_values(column.iter().copied())
            });
        }
        let offset = &likelihood.family.offset;
        columns.push(Moments::from_values(
            if offset.is_empty() { &[0.0][..] } else { offset }.iter().copied(),
        ));
        let responses = if self.family.is_discrete() {
            subject.observed_responses.responses.clone()
        } else {
            likelihood
                .family
                .compute_working_responses(&vec![0.0; self.layout.family_range().len()])
        };
        columns.push(Moments::from_values(responses.into_iter()));
        Ok(columns)
    }

    /// Returns the scales of the parameters that are not weights.
    fn list_nonlinear_scales(&self, response_sd: f64) -> Vec<PriorScale> {
        let mut scales =
            vec![PriorScale { location: 0.0, unit: 1.0 }; self.layout.nonlinear_range().len()];
        let dispersion_range = self.layout.dispersion_range();
        if dispersion_range.is_empty() {
            return scales;
        }
        // A dispersion's unit is the change that multiplies the residual SD by e.
        let [locations, shifted_locations] = [1.0, std::f64::consts::E].map(|factor| {
            let mut values = vec![0.0; dispersion_range.end];
            self.initialize_dispersion(factor * response_sd, &mut values);
            values.split_off(dispersion_range.start)
        });
        for (scale, (location, shifted_location)) in
            scales[dispersion_range].iter_mut().zip(locations.into_iter().zip(shifted_locations))
        {
            *scale = PriorScale { location, unit: (shifted_location - location).abs() };
        }
        scales
    }

    /// Returns the indices of the regressors that serve as the intercept: itself, or the indicators
    /// of all the levels of a category. `columns` has each regressor's moments.
    fn find_constant_regressors(&self, columns: &[Moments]) -> Vec<usize> {
        let list_factors = |regressor: &Regressor| -> Vec<usize> {
            regressor.fixed_factors.iter().map(|factor| factor.factor_index).collect()
        };
        let indicators: Vec<usize> =
            (0..columns.len()).filter(|&index| self.regressors[index].is_indicator()).collect();
        let mut products = indicators.chunk_by(|&left, &right| {
            list_factors(&self.regressors[left]) == list_factors(&self.regressors[right])
        });
        let sums_to_one = |indices: &&[usize]| {
            (indices.iter().map(|&index| columns[index].mean).sum::<f64>() - 1.0).abs() < 1e-9
        };
        products.find(sums_to_one).unwrap_or_default().to_vec()
    }
}
