//! The queries of a fit.

use extendr_api::prelude::*;
use srkit::options::{Argument, SimulateOptions};
use srkit::{Error, Fit, PredictionLevel, Result, Runner};

use crate::argument::RKeywords;
use crate::call::{format_message, to_r_string};
use crate::vectors::{numbers_to_vector, table_to_list};

/// The queries that [`query_fit`] runs.
pub const FIT_QUERIES: [&str; 6] =
    ["simulate", "predict", "intervals", "covariance", "random_effects", "random_covariance"];

/// Runs one of [`FIT_QUERIES`]. A matrix is returned as a vector of its columns.
pub fn query_fit(query: &str, fit: &Fit, mut keywords: RKeywords, runner: &Runner) -> Result<Robj> {
    let matrix = match query {
        "simulate" => {
            let SimulateOptions { new_subjects, seed, .. } = keywords.parse()?;
            return table_to_list(fit.simulate(new_subjects, seed, runner)?.table, runner);
        }
        "predict" => return predict_trials(fit, keywords, runner),
        "intervals" => {
            let level = keywords.take_argument("level").and_then(|level| level.as_f64());
            let level = level.ok_or_else(|| Error::usage("`--level` must be one number"))?;
            return table_to_list(fit.compute_intervals(level)?, runner);
        }
        "random_effects" => return table_to_list(fit.compute_random_effects()?, runner),
        "random_covariance" => fit.compute_random_effect_covariance()?,
        _ => fit.compute_covariance(runner)?,
    };
    let columns: Vec<_> = (0..matrix.column_count()).map(|index| matrix.column(index)).collect();
    numbers_to_vector(&columns.concat(), runner)
}

/// `keywords` holds the `level`, and may hold `data` and the options for reading it.
fn predict_trials(fit: &Fit, mut keywords: RKeywords, runner: &Runner) -> Result<Robj> {
    let data = keywords.take_argument("data").map(|data| data.to_data()).transpose()?;
    let level = match keywords.take_argument("level").and_then(|level| level.as_text()).as_deref() {
        Some("group") => PredictionLevel::Group,
        Some("subject_or_group") => PredictionLevel::SubjectOrGroup,
        _ => PredictionLevel::Subject,
    };
    table_to_list(fit.predict(data, keywords.parse()?, level, runner)?, runner)
}

/// Returns the properties of `fit` that its tables do not hold.
pub fn describe_fit(fit: &Fit) -> List {
    let (model, estimates) = (fit.model(), fit.estimates());
    let criteria = fit.compute_criteria().ok();
    let has_marginal_likelihood = estimates.method.has_group_distribution();
    let log_likelihood = criteria.map(|criteria| criteria.log_likelihood);
    let overview = list!(
        family = model.family().to_string(),
        method = estimates.method.to_string(),
        subjects = estimates.count_fitted_subjects() as i32,
        nobs = model.row_counts().scored as i32,
        logLik = log_likelihood,
        log_evidence = log_likelihood.filter(|_| has_marginal_likelihood),
        converged = estimates.converged,
        df = criteria.map(|criteria| criteria.parameter_count as i32),
        AIC = criteria
            .map(|criteria| 2.0 * (criteria.parameter_count as f64 - criteria.log_likelihood)),
        BIC = criteria.map(|criteria| criteria.bic),
        divergences = estimates.sampler.as_ref().map(|sampler| sampler.divergence_count as i32)
    );
    let scales = model.parameters().iter().map(|parameter| format!("{:?}", parameter.scale));
    let fixed_sigma = model.spec().options.fix.iter().find(|(name, _)| name == "sigma");
    let is_sd_row = |row: &&srkit::Coefficient| {
        estimates.group_sds.iter().any(|sd_row| std::ptr::eq(sd_row, *row))
    };
    list!(
        formula = to_r_string(&model.spec().formula),
        response = to_r_string(model.response()),
        input_summary = format_message(&model.summary()),
        preview = format_message(&fit.preview().unwrap_or_default()),
        methods = to_r_string(&fit.methods()),
        seed = estimates.seed,
        overview = overview,
        scales = Strings::from_values(scales),
        fixed_sigma = fixed_sigma.map_or(Robj::from(()), |(_, value)| value.into()),
        is_sd_row = fit.list_group_rows().iter().map(is_sd_row).collect_robj(),
        subject_column_count = model.spec().options.subject.len() as i32,
        fitted_row_count = criteria.map(|criteria| criteria.row_count as i32),
        critical_warning_count = estimates.critical_warning_count as i32
    )
}
