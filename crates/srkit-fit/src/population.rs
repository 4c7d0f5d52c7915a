//! The distribution from which the parameters of simulated subjects are sampled.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use srkit_core::linalg::{add_scaled, dot};
use srkit_core::message::{alternatives, quote_text};
use srkit_core::random::{SeededRng, sample_index, sample_permutation, sample_uniform};
use srkit_core::{Error, Result};

use crate::estimate::Estimates;
use crate::model::{Centring, Covariates, Model, Values, WeightTransform};
use crate::parameter::{MAX_DISCOUNT, Parameter, Scale, compute_normal_quantile};
use crate::posterior::Draw;

/// The number of draws that represent a posterior.
const POSTERIOR_DRAW_COUNT: usize = 500;

/// The true parameters that a user specifies for a simulation, instead of a fit's or to override
/// some of them.
#[derive(Clone, Debug, Default)]
pub struct SimulationParameters {
    /// Named values are the group's means on the constrained scale, and `parameter~covariate` is a
    /// slope on the unconstrained scale. Other values are those of each subject.
    pub parameters: Option<Values>,
    /// Between-subject standard deviations on the unconstrained scale, with the numeric covariates
    /// centred.
    pub spread: Vec<(String, f64)>,
}

/// A distribution in which each unconstrained parameter is normal about a subject-specific mean.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Population {
    /// The subjects who can be simulated.
    pub members: Vec<Member>,
    /// Each parameter's standard deviation about a member's mean, with the numeric covariates
    /// centred.
    pub standard_deviations: Vec<f64>,
    /// Maps the independent deviates to the raw zero, where the means are defined.
    transform: WeightTransform,
    /// Draws from a posterior of the group distribution. Each simulated data set has one of them.
    pub posterior: Vec<GroupDeviation>,
}

/// One draw of the group distribution, relative to its [`Population`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupDeviation {
    /// For the mean and then each slope, every parameter's difference from the posterior mean.
    pub coefficients: Vec<Vec<f64>>,
    /// The draw's value of [`Population::standard_deviations`].
    pub standard_deviations: Vec<f64>,
}

/// One subject of a [`Population`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    /// The index of the subject whose rows and covariates the member has.
    pub subject_index: usize,
    /// Each parameter's mean, on the unconstrained scale.
    pub means: Vec<f64>,
}

/// A value for one coefficient of a parameter's regression on the covariates.
struct CoefficientOverride {
    parameter_index: usize,
    /// The column of the covariates' design, which is 0 for the mean.
    column: usize,
    value: f64,
}

impl Population {
    /// Returns the group distribution of `estimates`, or if they have none the subjects with their
    /// estimated parameters.
    pub(crate) fn from_estimates(model: &Model, estimates: &Estimates) -> Result<Self> {
        let estimated_subjects = (estimates.subjects.iter().enumerate())
            .filter(|(_, fit)| fit.nll.is_some() && fit.natural.len() == model.parameters().len())
            .map(|(subject_index, fit)| (subject_index, &fit.natural));
        let mut population = Self::from_fixed_values(model, estimated_subjects)?;
        let Some(effects) = estimates.group_distribution() else { return Ok(population) };
        let covariates = population.build_covariates(model)?;
        for (parameter_index, effect) in effects.iter().enumerate() {
            population.standard_deviations[parameter_index] = effect.variance.sqrt();
            let coefficients = effect.coefficients;
            for (row, member) in population.members.iter_mut().enumerate() {
                member.means[parameter_index] =
                    (coefficients.iter().take(covariates.names.len()).enumerate())
                        .map(|(column, coefficient)| {
                            coefficient.estimate.unwrap_or(0.0)
                                * covariates.get_centred_value(row, column)
                        })
                        .sum();
            }
        }
        if estimates.sampler.is_some() {
            let term_count = covariates.names.len();
            let subtract_mean = |draw: &Draw, term: usize| {
                let pairs =
                    draw.coefficients.iter().zip(&estimates.group).skip(term).step_by(term_count);
                pairs.map(|(value, mean)| value - mean.estimate.unwrap_or(0.0)).collect()
            };
            let deviations =
                estimates.get_draws()?.iter_thinned(POSTERIOR_DRAW_COUNT).map(|draw| {
                    GroupDeviation {
                        coefficients: (0..term_count)
                            .map(|term| subtract_mean(draw, term))
                            .collect(),
                        standard_deviations: draw.centred_sds.clone(),
                    }
                });
            population.posterior = deviations.collect();
        }
        Ok(population)
    }

    /// Returns the population of one simulated data set: that of a random draw from the posterior
    /// if there is one, and otherwise a copy.
    pub(crate) fn sample_population(&self, covariates: &Covariates, rng: &mut SeededRng) -> Self {
        let mut population = Self {
            members: self.members.clone(),
            standard_deviations: self.standard_deviations.clone(),
            transform: self.transform.clone(),
            posterior: Vec::new(),
        };
        if self.posterior.is_empty() {
            return population;
        }
        let deviation = &self.posterior[sample_index(self.posterior.len(), rng)];
        population.standard_deviations.clone_from(&deviation.standard_deviations);
        for (row, member) in population.members.iter_mut().enumerate() {
            for (column, differences) in deviation.coefficients.iter().enumerate() {
                add_scaled(
                    &mut member.means,
                    covariates.get_centred_value(row, column),
                    differences,
                );
            }
        }
        population
    }

    /// Returns the population of `estimates` with the `overrides` applied. Without estimates,
    /// `overrides` must specify every mean.
    pub(crate) fn from_overrides(
        model: &Model,
        estimates: Option<&Estimates>,
        overrides: &SimulationParameters,
    ) -> Result<Self> {
        let layout = model.layout();
        let named_values =
            if let Some(Values::Named(pairs)) = &overrides.parameters { &pairs[..] } else { &[] };
        let is_slope = |name: &str| name.contains('~') && layout.find_index(name).is_err();
        let (slope_values, mean_values): (Vec<_>, Vec<_>) =
            named_values.iter().cloned().partition(|(name, _)| is_slope(name));
        let mut population = match (&overrides.parameters, estimates) {
            (None | Some(Values::Named(_)), Some(estimates)) => {
                Self::from_estimates(model, estimates)?
            }
            (None, None) => {
                return Err(Error::usage(
                    "a formula needs `--parameters`, which say what to simulate",
                ));
            }
            (Some(Values::Named(_)), None) => {
                Self::from_values(model, &Values::Named(mean_values.clone()))?
            }
            (Some(values), _) => Self::from_values(model, values)?,
        };
        let covariates = population.build_covariates(model)?;

        let mut coefficients = Vec::new();
        for (name, mean) in &mean_values {
            let parameter_index = layout.find_index(name)?;
            let value = unconstrain_true_value(&model.parameters()[parameter_index], *mean)?;
            coefficients.push(CoefficientOverride { parameter_index, column: 0, value });
        }
        for (name, slope) in &slope_values {
            let (parameter_name, covariate_name) = name.split_once('~').unwrap_or_default();
            let column = find_covariate_column(&covariates, covariate_name.trim())?;
            Parameter::new(name, Scale::Weight).check_value(*slope)?;
            let parameter_index = layout.find_index(parameter_name.trim())?;
            coefficients.push(CoefficientOverride { parameter_index, column, value: *slope });
        }
        // Setting a covariate's weight moves the raw intercept, so the intercept is set afterwards.
        coefficients.sort_by_key(|coefficient| {
            population.transform.get_sort_key(coefficient.parameter_index)
        });
        for coefficient in coefficients {
            population.set_coefficient(&covariates, coefficient);
        }

        for (name, sd) in &overrides.spread {
            if !(0.0..f64::INFINITY).contains(sd) {
                return Err(Error::usage(format!(
                    "the `--spread` of {} must be 0 or more, not {sd}",
                    quote_text(name)
                )));
            }
            population.set_standard_deviation(&covariates, layout.find_index(name)?, *sd);
        }
        Ok(population)
    }

    /// Returns the same subjects under `reduced_model`, whose parameters are a subset of those of
    /// `full_model`.
    pub(crate) fn restrict_parameters(
        &self,
        full_model: &Model,
        reduced_model: &Model,
    ) -> Result<Self> {
        let indices = (reduced_model.parameters().iter())
            .map(|parameter| full_model.layout().find_index(&parameter.name))
            .collect::<Result<Vec<_>>>()?;
        let select_values = |values: &[f64]| indices.iter().map(|&index| values[index]).collect();
        Ok(Self {
            members: self
                .members
                .iter()
                .map(|member| Member { means: select_values(&member.means), ..*member })
                .collect(),
            standard_deviations: select_values(&self.standard_deviations),
            transform: Centring::new(reduced_model).transform,
            posterior: self
                .posterior
                .iter()
                .map(|deviation| GroupDeviation {
                    coefficients: deviation
                        .coefficients
                        .iter()
                        .map(|values| select_values(values))
                        .collect(),
                    standard_deviations: select_values(&deviation.standard_deviations),
                })
                .collect(),
        })
    }

    /// Samples the unconstrained parameters of `member`.
    pub(crate) fn sample_parameters(&self, member: &Member, rng: &mut SeededRng) -> Vec<f64> {
        let deviates: Vec<f64> = self
            .standard_deviations
            .iter()
            .map(|sd| sd * compute_normal_quantile(sample_uniform(rng)))
            .collect();
        member
            .means
            .iter()
            .zip(self.transform.to_raw(&deviates))
            .map(|(mean, deviate)| mean + deviate)
            .collect()
    }

    /// Returns the between-subject standard deviation of a parameter that the `covariates` do not
    /// explain.
    pub(crate) fn compute_residual_sd(
        &self,
        covariates: &Covariates,
        parameter_index: usize,
    ) -> f64 {
        let residuals = self.compute_residuals(covariates, parameter_index);
        let residual_sd = (dot(&residuals, &residuals) / self.members.len() as f64).sqrt();
        residual_sd.hypot(self.standard_deviations[parameter_index])
    }

    /// Selects `sample_size` members: all of them as many times as fit, and then a systematic
    /// sample that spans the `covariates` evenly.
    pub(crate) fn sample_subjects(
        &self,
        covariates: &Covariates,
        sample_size: usize,
        rng: &mut SeededRng,
    ) -> Vec<&Member> {
        let (member_count, design) = (self.members.len(), &covariates.design);
        let remainder = sample_size % member_count;
        let mut sample: Vec<_> =
            self.members.iter().cycle().take(sample_size - remainder).collect();
        if remainder == 0 {
            return sample;
        }
        let mut order = sample_permutation(member_count, rng);
        let count_levels = |column| {
            design.column(column).iter().map(|value| value.to_bits()).collect::<BTreeSet<_>>().len()
        };
        let mut columns: Vec<_> = (1..design.column_count()).collect();
        // The last sort is the primary one, and a level of a category is the likeliest to be
        // missed.
        columns.sort_by_key(|&column| Reverse(count_levels(column)));
        for column in columns {
            order.sort_by(|&left, &right| {
                design[(left, column)].total_cmp(&design[(right, column)])
            });
        }
        let offset = sample_index(member_count, rng);
        sample.extend(
            (0..remainder)
                .map(|index| &self.members[order[(index * member_count + offset) / remainder]]),
        );
        sample
    }

    /// Builds the design of the `--group` covariates over the members.
    pub(crate) fn build_covariates(&self, model: &Model) -> Result<Covariates> {
        model.build_covariates(
            &self.members.iter().map(|member| member.subject_index).collect::<Vec<_>>(),
        )
    }

    /// Creates a population of the subjects who have scored rows and `values`, with no variance.
    fn from_values(model: &Model, values: &Values) -> Result<Self> {
        let vectors = model.resolve_optional_values(values)?;
        let subjects = (vectors.iter().enumerate())
            .filter(|(subject_index, _)| !model.subjects[*subject_index].scored_trials.is_empty())
            .filter_map(|(subject_index, vector)| Some((subject_index, vector.as_ref()?)));
        Self::from_fixed_values(model, subjects)
    }

    /// Creates a population with no variance, from subjects' indices and constrained parameters. A
    /// weight that a subject does not use may be NaN.
    fn from_fixed_values<'a>(
        model: &Model,
        subjects: impl Iterator<Item = (usize, &'a Vec<f64>)>,
    ) -> Result<Self> {
        let mut members = Vec::new();
        for (subject_index, constrained_values) in subjects {
            let mut means = Vec::new();
            for (parameter, &value) in model.parameters().iter().zip(constrained_values) {
                means.push(if value.is_nan() {
                    0.0
                } else {
                    unconstrain_true_value(parameter, value)?
                });
            }
            members.push(Member { subject_index, means });
        }
        if members.is_empty() {
            return Err(Error::data("no subject has estimates to simulate from"));
        }
        Ok(Self {
            members,
            standard_deviations: vec![0.0; model.parameters().len()],
            transform: Centring::new(model).transform,
            posterior: Vec::new(),
        })
    }

    /// Returns the residuals of the members' centred means of a parameter, regressed on the
    /// `covariates`.
    fn compute_residuals(&self, covariates: &Covariates, parameter_index: usize) -> Vec<f64> {
        let means = self
            .members
            .iter()
            .map(|member| self.transform.to_centred(&member.means)[parameter_index]);
        covariates.fit_regression(means.enumerate()).map(|fit| fit.residuals).unwrap_or_default()
    }

    /// Moves the members' means of one parameter, so that their regression has the `coefficient`.
    /// The other centred parameters are unchanged.
    fn set_coefficient(&mut self, covariates: &Covariates, coefficient: CoefficientOverride) {
        let CoefficientOverride { parameter_index, column, value } = coefficient;
        let means = self.members.iter().map(|member| member.means[parameter_index]);
        let change = value
            - covariates
                .fit_regression(means.enumerate())
                .map_or(0.0, |fit| fit.coefficients[column]);
        for (row, member) in self.members.iter_mut().enumerate() {
            self.transform.add_centred(
                &mut member.means,
                parameter_index,
                change * covariates.get_centred_value(row, column),
            );
        }
        for deviation in &mut self.posterior {
            let differences = &mut deviation.coefficients[column];
            let difference = differences[parameter_index];
            self.transform.add_centred(differences, parameter_index, -difference);
        }
    }

    /// Replaces the members' residual differences in one parameter by a normal deviate with the
    /// standard deviation `sd`.
    fn set_standard_deviation(&mut self, covariates: &Covariates, parameter_index: usize, sd: f64) {
        let residuals = self.compute_residuals(covariates, parameter_index);
        for (member, residual) in self.members.iter_mut().zip(residuals) {
            self.transform.add_centred(&mut member.means, parameter_index, -residual);
        }
        self.standard_deviations[parameter_index] = sd;
        for deviation in &mut self.posterior {
            deviation.standard_deviations[parameter_index] = sd;
        }
    }
}

/// Returns the column of the covariate called `name` in the design of `covariates`.
fn find_covariate_column(covariates: &Covariates, name: &str) -> Result<usize> {
    let names = &covariates.names[1..];
    if let Some(index) = names.iter().position(|candidate| candidate == name) {
        return Ok(1 + index);
    }
    let error = Error::usage(format!("{} is not a covariate of `--group`", quote_text(name)));
    Err(if names.is_empty() {
        error
    } else {
        error.with_hint(alternatives(name, "covariates", names))
    })
}

/// Returns the unconstrained value of `constrained_value`. Fails if a fit could not recover it.
fn unconstrain_true_value(parameter: &Parameter, constrained_value: f64) -> Result<f64> {
    parameter.check_value(constrained_value)?;
    if parameter.scale == Scale::Discount && constrained_value > MAX_DISCOUNT {
        return Err(Error::usage(format!(
            "a fit estimates {} only up to {MAX_DISCOUNT}, so it cannot recover {constrained_value}",
            quote_text(&parameter.name)
        )));
    }
    Ok(parameter.scale.unconstrain_clamped(constrained_value))
}
