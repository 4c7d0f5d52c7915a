//! The explanations, headings and captions of a fit's report.

use srkit_fit::{Fit, ResponseType};

use super::figure::FitFigure;

/// Explains the columns of the group table.
pub(super) fn describe_group_table(fit: &Fit) -> String {
    let estimates = fit.estimates();
    let mut sentences = vec![
        "Natural is a group mean on its constrained (natural) scale, and is followed by the limits \
         of its 95% interval. Everything else, including any slope, SD or variance, is on the \
         unconstrained (fitting) scale.",
    ];
    sentences.push(if estimates.is_prior_only() {
        "<strong>These values summarise the priors alone, and are not estimates from the \
         responses.</strong> Estimate and se are the prior mean and SD, and p is twice the smaller \
         prior tail probability about 0."
    } else if estimates.sampler.is_some() {
        "Intervals are central credible intervals, estimate and se are the posterior mean and SD, \
         and p is twice the smaller posterior tail probability about 0. The chains have converged \
         if every rhat is below 1.01, and every ess (effective sample size) is at least 400."
    } else if estimates.method.has_group_distribution() {
        "Intervals are approximate confidence intervals, p tests against 0, and variance is \
         between subjects."
    } else {
        "The table summarises the subjects' point estimates. Intervals are confidence intervals, p \
         tests against 0, and variance is between subjects. Empty columns are omitted."
    });
    sentences.join(" ")
}

/// Explains the table of priors.
pub(super) fn describe_priors(fit: &Fit) -> &'static str {
    if fit.estimates().method.has_group_distribution() {
        "The priors of the group means, slopes (~) and SDs between subjects, including the defaults. \
         A normal or t density of a mean is on the unconstrained scale, and any other on the natural one."
    } else {
        "The priors of each subject's parameters, on the natural scale. Any other parameter has a \
         flat prior."
    }
}

pub(super) fn get_heading(fit: &Fit, kind: FitFigure) -> &'static str {
    let is_prior_only = fit.estimates().is_prior_only();
    match kind {
        FitFigure::Predictions => "Observed against predicted",
        FitFigure::Estimates if is_prior_only => "Subjects' parameters under the priors",
        FitFigure::Estimates => "Subjects' estimates",
        FitFigure::Surface => "The likelihood over the rates",
        FitFigure::Matrix => "The learned matrix",
        FitFigure::Predictive if is_prior_only => "Prior predictive check",
        FitFigure::Predictive => "Posterior predictive check",
        FitFigure::Trace => "The chains",
    }
}

pub(super) fn describe_figure(fit: &Fit, kind: FitFigure) -> String {
    match kind {
        FitFigure::Predictions => {
            "Scored rows of all subjects at their estimates, in bins of about equal size. Error \
             bars are two standard errors of the mean residual. For a well-calibrated model, the \
             points lie on the diagonal and on the predicted line. Against a term, responses other \
             than choices are centred within subject."
                .into()
        }
        FitFigure::Estimates => describe_estimates_figure(fit),
        FitFigure::Surface => {
            "The profile likelihood, which no prior enters: all subjects have the same values of \
             these rates, their own other rates, and their optimal weights. A ridge or a plateau \
             means that the rates are weakly identified."
                .into()
        }
        FitFigure::Matrix => {
            "(1 − γ)·M after each subject's last row, at their estimates, averaged over subjects."
                .into()
        }
        FitFigure::Predictive => describe_predictive_figure(fit),
        FitFigure::Trace => {
            "Group means after the warm-up, on the constrained (natural) scales. Long chains are \
             thinned. Chains that have converged overlap, and have no trend."
                .into()
        }
    }
}

fn describe_estimates_figure(fit: &Fit) -> String {
    let estimates = fit.estimates();
    let subject_text = if estimates.is_prior_only() {
        "Each subject's prior mean and 95% interval"
    } else if estimates.sampler.is_some() {
        "Each subject's posterior mean and 95% credible interval"
    } else {
        "Each subject's point estimate"
    };
    let mut caption = format!("{subject_text}, on the constrained (natural) scales.");
    caption += if estimates.means().any(|row| row.natural_interval.is_some()) {
        " The line and the band are the group mean and its 95% interval."
    } else {
        " The line is the group mean."
    };
    if estimates.method.has_group_distribution() && !estimates.is_prior_only() {
        caption += " A hierarchical model shrinks each estimate toward the group mean, and more so \
                    for a subject with less informative data.";
    }
    caption
}

fn describe_predictive_figure(fit: &Fit) -> String {
    let statistics = match fit.model().family().response_type() {
        ResponseType::Real | ResponseType::Positive => {
            "percentiles of all scored responses, and each subject's mean and SD"
        }
        ResponseType::Boolean => {
            "proportions of true responses, by subject and in bins of each learned term"
        }
        ResponseType::Choice => {
            "proportions of choices of the first option column, by subject and in bins of its \
             advantage over the best other option in each learned term"
        }
    };
    let source = if fit.estimates().is_prior_only() { "prior" } else { "posterior" };
    let interpretation = match (
        fit.estimates().is_prior_only(),
        fit.model().family().response_type(),
    ) {
        (true, ResponseType::Positive) => {
            "Weakly informative priors cover the points. Intervals are truncated at a factor of \
             1,000 beyond them."
        }
        (true, _) => "Weakly informative priors cover the points.",
        (false, ResponseType::Real | ResponseType::Positive) => {
            "The lower row subtracts each statistic's predictive median. A run of points outside \
             the shading is a pattern that the model misses."
        }
        (false, _) => "A run of points outside the shading is a pattern that the model misses.",
    };
    format!(
        "Points are the observed {statistics}. Shading is the central 95% interval of the same \
         statistic in data sets simulated from the {source}, in which learners follow the observed \
         rows. {interpretation}"
    )
}
