//! The figure of a posterior or prior predictive check.

use std::iter;

use srkit_core::{Result, Runner};
use srkit_fit::{Fit, PredictiveSample, ResponseType, TrialPredictions};
use srkit_plot::{Chart, Figure, IntervalShape, Intervals, Series, Shape};

use super::predictive_check::{PredictiveCheck, compute_mean, compute_sd, get_quantile};

/// The number of replicates is reduced, down to the minimum, to simulate at most this many values.
const MAX_SIMULATED_VALUES: usize = 12_000_000;
const MIN_REPLICATES: usize = 40;
const MAX_REPLICATES: usize = 200;
const MAX_BINS: usize = 10;
const MIN_BIN_SIZE: usize = 20;
const MAX_TERM_CHARTS: usize = 11;
/// A prior's chart gets a logarithmic axis if the limits of an interval differ by this factor.
const MIN_LOGARITHMIC_RATIO: f64 = 20.0;
/// A prior's intervals of positive responses are truncated at this factor beyond the observed values.
const MAX_INTERVAL_RATIO: f64 = 1000.0;
const PERCENTILES: [u8; 15] = [1, 3, 6, 10, 20, 30, 40, 50, 60, 70, 80, 90, 94, 97, 99];

/// Draws statistics of the scored responses against their 95% predictive intervals.
pub(super) fn draw_predictive(fit: &Fit, runner: &Runner) -> Result<Figure> {
    let model = fit.model();
    let replicate_count = (MAX_SIMULATED_VALUES / model.row_counts().scored.max(1))
        .clamp(MIN_REPLICATES, MAX_REPLICATES);
    let sample = fit.sample_predictive(replicate_count, runner)?;
    let trials = fit.predict_trials(runner)?;
    let mut subject_groups = vec![Vec::new(); model.subjects().len()];
    for (index, &row) in sample.row_indices.iter().enumerate() {
        subject_groups[trials.subject_indices[row]].push(index);
    }
    subject_groups.retain(|indices| !indices.is_empty());
    let charts = match model.family().response_type() {
        ResponseType::Real | ResponseType::Positive => {
            build_continuous_charts(fit, sample, &subject_groups)
        }
        ResponseType::Boolean | ResponseType::Choice => {
            build_discrete_charts(fit, sample, &subject_groups, &trials)
        }
    };
    srkit_plot::draw_charts(&charts)
}

/// Builds the charts of the pooled quantiles, and of the subjects' means and SDs. A posterior's
/// intervals are too narrow to see on those scales, so its charts are repeated as differences.
fn build_continuous_charts(
    fit: &Fit,
    mut sample: PredictiveSample,
    subject_groups: &[Vec<usize>],
) -> Vec<Chart> {
    let response = fit.model().format_response();
    let mean_checks = check_subjects(&sample, subject_groups, compute_mean);
    let sd_checks = check_subjects(&sample, subject_groups, compute_sd);
    for responses in iter::once(&mut sample.observed_responses).chain(&mut sample.replicates) {
        responses.sort_unstable_by(f64::total_cmp);
    }
    let checks: Vec<_> = (PERCENTILES.map(f64::from).into_iter())
        .filter_map(|x| PredictiveCheck::new(&sample, x, |values| get_quantile(values, x / 100.0)))
        .collect();
    let build_row = |[quantile_checks, mean_checks, sd_checks]: &[Vec<PredictiveCheck>; 3],
                     [quantile_title, mean_title, sd_title]: [String; 3]| {
        [
            build_chart(
                fit,
                quantile_checks,
                ["Percentile".into(), quantile_title],
                IntervalShape::Band,
            ),
            build_subject_chart(fit, mean_checks, mean_title),
            build_subject_chart(fit, sd_checks, sd_title),
        ]
    };
    let checks = [checks, mean_checks, sd_checks];
    let y_titles = ["", "Mean of ", "SD of "].map(|prefix| format!("{prefix}{response}"));
    let mut charts = Vec::from(build_row(&checks, y_titles));
    if !fit.estimates().is_prior_only() {
        let differences =
            checks.map(|checks| checks.iter().map(PredictiveCheck::subtract_median).collect());
        let y_titles = ["Percentile", "Mean", "SD"].map(|name| format!("{name} − predicted"));
        charts.extend(build_row(&differences, y_titles));
    } else if fit.model().family().response_type() == ResponseType::Positive {
        charts.iter_mut().for_each(set_logarithmic_axis);
    }
    charts
}

/// Gives `chart` a logarithmic axis if its observed values are positive and its intervals are wide,
/// and truncates the intervals at [`MAX_INTERVAL_RATIO`].
fn set_logarithmic_axis(chart: &mut Chart) {
    let observed_values =
        chart.series.iter().flat_map(|series| &series.points).map(|point| point[1]);
    let min_value = observed_values.clone().fold(f64::INFINITY, f64::min);
    let max_value = observed_values.fold(0.0, f64::max);
    if !(min_value > 0.0 && min_value <= max_value) {
        return;
    }
    for [_, limits @ ..] in chart.intervals.iter_mut().flat_map(|intervals| &mut intervals.limits) {
        *limits = limits.map(|limit| {
            limit.clamp(min_value / MAX_INTERVAL_RATIO, max_value * MAX_INTERVAL_RATIO)
        });
        chart.is_logarithmic |= limits[1] > MIN_LOGARITHMIC_RATIO * limits[0];
    }
}

/// Builds the charts of the proportion of true responses, or of choices of the first option column,
/// by subject and by bins of each learned term.
fn build_discrete_charts(
    fit: &Fit,
    mut sample: PredictiveSample,
    subject_groups: &[Vec<usize>],
    trials: &TrialPredictions,
) -> Vec<Chart> {
    let model = fit.model();
    let options = &model.spec().options.options;
    if !options.is_empty() {
        for responses in iter::once(&mut sample.observed_responses).chain(&mut sample.replicates) {
            for response in responses {
                *response = f64::from(*response == 0.0);
            }
        }
    }
    let y_title = format!("P({})", options.first().map_or(model.response(), String::as_str));
    let mut charts = vec![build_subject_chart(
        fit,
        &check_subjects(&sample, subject_groups, compute_mean),
        y_title.clone(),
    )];
    for (term_index, (name, _)) in model.iter_learner_states().enumerate().take(MAX_TERM_CHARTS) {
        let option_values = &trials.option_values[term_index * options.len()..][..options.len()];
        let get_x = |&row: &usize| match option_values {
            [] => trials.term_values[term_index][row],
            [first_values, other_values @ ..] => {
                let other_values = other_values.iter().map(|values| values[row]);
                first_values[row] - other_values.fold(f64::NAN, f64::max)
            }
        };
        let x_values: Vec<f64> = sample.row_indices.iter().map(get_x).collect();
        let check_bin = |indices: &Vec<usize>| {
            let x = compute_mean(&x_values, indices);
            PredictiveCheck::new(&sample, x, |values| compute_mean(values, indices))
        };
        let checks: Vec<_> = split_into_bins(&x_values).iter().filter_map(check_bin).collect();
        let x_title = options
            .first()
            .map_or(name.into(), |option| format!("Advantage of {option} in {name}"));
        let shape = if checks.len() > 2 { IntervalShape::Band } else { IntervalShape::Bars };
        charts.push(build_chart(fit, &checks, [x_title, y_title.clone()], shape));
    }
    charts
}

/// Returns the indices of the plottable `x_values`, in bins of about equal size. Equal values are
/// in one bin.
fn split_into_bins(x_values: &[f64]) -> Vec<Vec<usize>> {
    let mut indices: Vec<usize> =
        (0..x_values.len()).filter(|&index| x_values[index].abs() < 1e100).collect();
    indices.sort_by(|&left, &right| x_values[left].total_cmp(&x_values[right]));
    let bin_size = indices.len().div_ceil(MAX_BINS).max(MIN_BIN_SIZE);
    let (mut bins, mut remaining_count) = (Vec::<Vec<usize>>::new(), indices.len());
    for ties in indices.chunk_by(|&left, &right| x_values[left] == x_values[right]) {
        match bins.last_mut() {
            Some(bin) if bin.len() < bin_size || remaining_count < bin_size / 2 => bin.extend(ties),
            _ => bins.push(ties.to_vec()),
        }
        remaining_count -= ties.len();
    }
    bins
}

/// Checks a statistic of each subject's responses. x is the rank of its observed value.
fn check_subjects(
    sample: &PredictiveSample,
    subject_groups: &[Vec<usize>],
    compute_statistic: fn(&[f64], &[usize]) -> f64,
) -> Vec<PredictiveCheck> {
    let check_subject = |indices: &Vec<usize>| {
        PredictiveCheck::new(sample, 0.0, |values| compute_statistic(values, indices))
    };
    let mut checks: Vec<_> = subject_groups.iter().filter_map(check_subject).collect();
    checks.sort_by(|left, right| left.observed_value.total_cmp(&right.observed_value));
    for (check, rank) in checks.iter_mut().zip(1..) {
        check.x = f64::from(rank);
    }
    checks
}

fn build_subject_chart(fit: &Fit, checks: &[PredictiveCheck], y_title: String) -> Chart {
    let axis_titles = ["Subjects, in order".into(), y_title];
    Chart { is_counted: true, ..build_chart(fit, checks, axis_titles, IntervalShape::Bars) }
}

fn build_chart(
    fit: &Fit,
    checks: &[PredictiveCheck],
    axis_titles: [String; 2],
    shape: IntervalShape,
) -> Chart {
    let source = if fit.estimates().is_prior_only() { "prior" } else { "posterior" };
    Chart {
        axis_titles,
        series: vec![Series {
            name: "Observed".into(),
            shape: Shape::Points,
            points: checks.iter().map(|check| [check.x, check.observed_value, 0.0]).collect(),
        }],
        intervals: vec![Intervals {
            name: format!("95% {source} predictive"),
            shape,
            limits: checks
                .iter()
                .map(|check| [check.x, check.limits[0], check.limits[1]])
                .collect(),
        }],
        ..Chart::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_keep_ties_together_and_omit_missing_values() {
        let x_values = [vec![1.0; 30], vec![f64::NAN; 5], vec![0.0; 25], vec![2.0; 3]].concat();
        let bins = split_into_bins(&x_values);
        assert_eq!(bins.iter().map(Vec::len).collect::<Vec<_>>(), [25, 33]);
        assert_eq!(compute_mean(&x_values, &bins[0]), 0.0);
    }
}
