//! A fitted model, and its tables.

mod covariance;
mod criteria;
mod intervals;
mod likelihood_surface;
mod new_trials;
mod posterior;
mod predictions;
mod random_effects;
mod simulate;
mod successor_matrix;
mod tables;

use std::sync::Arc;

pub use criteria::FitCriteria;
pub use likelihood_surface::LikelihoodSurface;
pub use new_trials::PredictionLevel;
pub use posterior::PredictiveSample;
pub use predictions::{FirstOption, TrialPredictions};
use srkit_core::{Error, Result, Runner};

use crate::diagnose::collect_warnings;
use crate::estimate::{Estimates, FitOptions, SubjectFit, estimate_parameters};
use crate::model::Model;

/// A model with its estimates.
#[derive(Clone, Debug)]
pub struct Fit {
    model: Arc<Model>,
    estimates: Estimates,
}

impl Fit {
    /// Fits `model`. A subject who cannot be fitted gets a [`Status`](crate::Status) with the
    /// reason.
    ///
    /// # Errors
    ///
    /// The table has no responses, an option does not apply, a covariate is invalid, no subject can
    /// be fitted, or the call is cancelled.
    pub fn new(model: Arc<Model>, options: FitOptions, runner: &Runner) -> Result<Self> {
        model.check_observed()?;
        let mut estimates = runner.run("Fitting", options.estimate_nanos(&model)?, |context| {
            estimate_parameters(&model, &options, context)
        })?;
        let warnings = runner.run("Checking", 10.0 * model.estimate_nanos(), |context| {
            collect_warnings(&model, &estimates, context)
        })?;
        estimates.warnings.extend(warnings);
        Ok(Self { model, estimates })
    }

    /// Combines `model` with `estimates` that were saved.
    ///
    /// # Errors
    ///
    /// The estimates have other subjects or parameters than the model, or a value out of range.
    pub fn from_estimates(model: Arc<Model>, estimates: Estimates) -> Result<Self> {
        let parameters = model.parameters();
        let is_valid_fit = |SubjectFit { natural, intervals, .. }: &SubjectFit| {
            [0, natural.len()].contains(&intervals.len())
                && [0, parameters.len()].contains(&natural.len())
                && parameters
                    .iter()
                    .zip(natural)
                    .all(|(parameter, &value)| parameter.check_value(value).is_ok())
        };
        let has_valid_subjects = estimates.subjects.len() == model.subjects.len()
            && estimates.subjects.iter().all(is_valid_fit);
        let has_valid_variances = [0, parameters.len()]
            .contains(&estimates.centred_variances.len())
            && estimates.centred_variances.iter().all(|&variance| variance >= 0.0);
        let parameter_names = parameters.iter().map(|parameter| &parameter.name);
        let has_valid_group = estimates.means().map(|row| &row.parameter).eq(parameter_names)
            && [0, parameters.len()].contains(&estimates.group_sds.len())
            && estimates.critical_warning_count <= estimates.warnings.len();
        let subject_indices = estimates.list_fitted_indices();
        let needs_evidence =
            estimates.method.has_group_distribution() && !estimates.is_prior_only();
        let has_evidence =
            |&index: &usize| estimates.subjects[index].log_evidence.is_some() == needs_evidence;
        let has_valid_likelihoods =
            !subject_indices.is_empty() && subject_indices.iter().all(has_evidence);
        if !(has_valid_subjects && has_valid_variances && has_valid_group && has_valid_likelihoods)
        {
            return Err(Error::data("the estimates do not match the model"));
        }
        if let Some(draws) = &estimates.draws {
            let term_count = model.build_covariates(&subject_indices)?.names.len();
            if estimates.coefficients_by_parameter().any(|rows| rows.len() != term_count) {
                return Err(Error::data("the group table does not match the covariates"));
            }
            draws.check_model(&model, term_count * parameters.len(), &subject_indices)?;
        }
        Ok(Self { model, estimates })
    }

    /// The model that was fitted.
    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// The results of the estimator.
    pub fn estimates(&self) -> &Estimates {
        &self.estimates
    }

    /// Formats the starts, the convergence and the objective, for a summary line.
    pub fn format_outcome(&self) -> String {
        self.estimates.format_outcome(&self.model)
    }

    /// Describes how the parameters were estimated, for a paper's methods section.
    pub fn describe_estimation(&self) -> String {
        self.estimates.describe_estimation(&self.model)
    }
}
