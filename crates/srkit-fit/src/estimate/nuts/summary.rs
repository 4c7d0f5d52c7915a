//! The group table and the subjects' results, from the draws.

use srkit_core::{Result, TaskContext};

use super::diagnostics::{Diagnostics, Trace};
use crate::estimate::coefficient::{Coefficient, INTERVAL_QUANTILES};
use crate::estimate::results::{Estimates, Status, SubjectFit};
use crate::model::{Likelihood, Model};
use crate::parameter::{Parameter, Scale};
use crate::posterior::{
    GroupValues, Hierarchy, PosteriorDraws, compute_mean_and_sd, compute_quantiles,
};

/// The number of draws from which reliabilities are estimated.
const RELIABILITY_DRAW_COUNT: usize = 200;

/// Writes the rows of the group table, and the variances of the group distribution `mean_group`.
pub(super) fn write_group_table(
    hierarchy: &Hierarchy,
    diagnostics: &Diagnostics,
    mean_group: &GroupValues,
    estimates: &mut Estimates,
) {
    let names = &hierarchy.covariates.names;
    let sd_term = if names.iter().any(|name| name == "sd") { "sd(subject)" } else { "sd" };
    let blocks =
        hierarchy.model().parameters().iter().zip(diagnostics.traces.chunks(names.len() + 1));
    for (parameter, traces) in blocks {
        let mut sd_row = summarize_trace(parameter, Some(sd_term), &traces[names.len()]);
        sd_row.p = None;
        sd_row.variance = sd_row.estimate.map(|sd| sd * sd);
        for (term, (name, trace)) in names.iter().zip(traces).enumerate() {
            let mut row = summarize_trace(parameter, (term > 0).then_some(name), trace);
            row.variance = sd_row.variance;
            estimates.group.push(row);
        }
        estimates.group_sds.push(sd_row);
    }
    estimates.centred_variances = mean_group.sds.iter().map(|sd| sd * sd).collect();
}

/// Summarises the draws of the `term` of `parameter`, or of its mean if `term` is `None`.
fn summarize_trace(parameter: &Parameter, term: Option<&str>, trace: &Trace) -> Coefficient {
    let (mean, sd) = compute_mean_and_sd(&trace.values);
    let mut row = Coefficient::new(parameter, term, Some(mean), Some(sd), f64::INFINITY);
    let limits = compute_quantiles(&mut trace.values.clone(), INTERVAL_QUANTILES);
    row.set_interval(Some(limits), term.is_none().then_some(parameter.scale));
    if term.is_some() || parameter.scale == Scale::Weight {
        let positive_count = trace.values.iter().filter(|&&value| value > 0.0).count();
        let tail_count = positive_count.min(trace.values.len() - positive_count);
        row.p = Some(2.0 * tail_count as f64 / trace.values.len() as f64);
    }
    row.rhat = Some(trace.convergence.rhat).filter(|rhat| rhat.is_finite());
    row.ess = Some(trace.convergence.ess);
    row
}

/// Returns the posterior means and intervals of the subject at `subject_index` in `model`, with the
/// likelihood at those means.
pub(super) fn summarize_subject(
    model: &Model,
    draws: &PosteriorDraws,
    subject_index: usize,
    context: &TaskContext,
) -> Result<SubjectFit> {
    context.check_cancelled()?;
    let mut columns = vec![Vec::with_capacity(draws.draws.len()); model.parameters().len()];
    for draw in &draws.draws {
        for (column, &value) in columns.iter_mut().zip(draw.get_subject_values(subject_index)) {
            column.push(value);
        }
    }
    let mut fit = SubjectFit::without_estimates(Status::Ok);
    for mut values in columns {
        fit.natural.push(values.iter().sum::<f64>() / values.len() as f64);
        fit.intervals.push(compute_quantiles(&mut values, INTERVAL_QUANTILES));
    }
    let mut likelihood =
        Likelihood::new(model, &model.subjects[subject_index], context.simd_level());
    let mut nll = likelihood.evaluate(&fit.natural, None)?;
    if !nll.is_finite() {
        // A learner can be stable in every draw, and yet diverge at their mean. The last draw then
        // stands for the subject, whose status says so.
        fit.natural = draws.draws[draws.draws.len() - 1].get_subject_values(subject_index).to_vec();
        (fit.status, nll) =
            (Status::NotConverged, likelihood.evaluate(&fit.natural, None)?.min(f64::MAX));
    }
    fit.nll = Some(nll);
    Ok(fit)
}

/// Returns, for each parameter, the fraction of its variance between subjects that their posterior
/// means have (Gelman and Pardoe 2006).
pub(super) fn compute_reliabilities(hierarchy: &Hierarchy, draws: &PosteriorDraws) -> Vec<f64> {
    let groups: Vec<_> = draws
        .iter_thinned(RELIABILITY_DRAW_COUNT)
        .map(|draw| (draw, hierarchy.restore_group(draw)))
        .collect();
    let zeros = vec![0.0; hierarchy.parameter_count()];
    let (mut explained_squares, mut total_squares) = (zeros.clone(), zeros.clone());
    for member in &hierarchy.members {
        let mut sums = zeros.clone();
        for (draw, group) in &groups {
            for (index, residual) in
                hierarchy.restore_residuals(draw, group, member).into_iter().enumerate()
            {
                sums[index] += residual * group.sds[index];
                total_squares[index] += (residual * group.sds[index]).powi(2);
            }
        }
        for (squares, sum) in explained_squares.iter_mut().zip(sums) {
            *squares += sum * sum / groups.len() as f64;
        }
    }
    explained_squares
        .iter()
        .zip(total_squares)
        .map(|(explained, total)| explained / total)
        .collect()
}
