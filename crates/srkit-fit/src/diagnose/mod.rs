//! The diagnostics that accompany every fit, as warnings.

mod collinearity;
mod influence;
mod regressors;
mod statuses;

use srkit_core::message::{format_count, format_float, quote_text};
use srkit_core::{Result, TaskContext};

use crate::estimate::Estimates;
use crate::model::Model;

/// A parameter is weakly identified if its unconstrained standard error exceeds this.
const MAX_STANDARD_ERROR: f64 = 0.5;
/// A group mean lies on a bound if the magnitude of its unconstrained value exceeds this.
const MAX_INTERIOR_MAGNITUDE: f64 = 3.5;

/// Returns the warnings about the `estimates` of `model` that apply to every estimator.
///
/// # Errors
///
/// A term cannot be evaluated, or the task is cancelled.
pub(crate) fn collect_warnings(
    model: &Model,
    estimates: &Estimates,
    context: &TaskContext,
) -> Result<Vec<String>> {
    let mut warnings = statuses::warn_of_subject_fits(model, &estimates.subjects);
    let uses_data = !estimates.is_prior_only();
    if uses_data {
        warnings.extend(warn_of_weak_identification(model, estimates));
    }
    warnings.extend(model.warnings.iter().cloned());
    if uses_data {
        warnings.extend(regressors::warn_of_regressors(model, estimates, context)?);
    }
    for (name, row_count) in &model.row_counts().incomplete {
        warnings.push(format!(
            "{} is missing on {}, which updated the learners but could not be scored.",
            quote_text(name),
            format_count(*row_count, "row")
        ));
    }
    Ok(warnings)
}

/// Warns of each rate, shift or lapse whose group mean has a wide confidence interval, or lies on a
/// bound.
fn warn_of_weak_identification(model: &Model, estimates: &Estimates) -> Vec<String> {
    let mut warnings = Vec::new();
    for (parameter, mean) in model.parameters().iter().zip(estimates.means()) {
        let Some((estimate, standard_error)) = mean.estimate.zip(mean.se) else { continue };
        if !parameter.scale.is_bounded() {
            continue;
        }
        let name = quote_text(&parameter.name);
        if standard_error > MAX_STANDARD_ERROR {
            let ([lower_limit, upper_limit], cause) = match mean.natural_interval {
                Some(limits) if estimates.sampler.is_some() => {
                    (limits, "the 95% interval of its mean is")
                }
                _ => {
                    let compute_limit = |z_score: f64| {
                        parameter.scale.constrain(estimate + z_score * standard_error)
                    };
                    ([-2.0, 2.0].map(compute_limit), "the likelihood is nearly flat")
                }
            };
            let [lower_limit, upper_limit] = if upper_limit - lower_limit < 0.02 {
                [lower_limit, upper_limit].map(format_float)
            } else {
                [lower_limit, upper_limit].map(|limit| format!("{limit:.2}"))
            };
            warnings.push(format!(
                "{name} is weakly identified: {cause} from {lower_limit} to {upper_limit}."
            ));
        } else if estimates.method.has_group_distribution()
            && estimate.abs() > MAX_INTERIOR_MAGNITUDE
        {
            let value = parameter.scale.constrain(estimate);
            warnings.push(format!("The group's {name} lies on a bound, at {value:.2}."));
        }
    }
    warnings
}
