//! The figure of observed against predicted responses.

use srkit_core::{Result, Runner};
use srkit_fit::{Fit, TrialPredictions};
use srkit_plot::{Chart, Figure, Series, Shape};

const MAX_BINS: usize = 15;
const MIN_BIN_SIZE: usize = 10;
/// A row with a larger value is omitted, so that sums of squares do not overflow.
const MAX_MAGNITUDE: f64 = 1e100;

/// A scored row.
#[derive(Clone, Copy)]
struct Observation {
    subject_index: usize,
    /// The value on the horizontal axis.
    x: f64,
    predicted_value: f64,
    observed_value: f64,
}

/// The means of some observations.
struct Bin {
    x: f64,
    predicted_mean: f64,
    observed_mean: f64,
    /// Twice the standard error of the mean residual.
    error_bar: f64,
}

/// Draws the observed responses against the predicted ones, and both against each learned term.
pub(super) fn draw_predictions(fit: &Fit, runner: &Runner) -> Result<Figure> {
    let (model, trials) = (fit.model(), fit.predict_trials(runner)?);
    let is_choice = trials.first_options.is_some();
    let response = if is_choice { "P(first option)" } else { &model.format_response() };
    let calibration_bins = compute_bins(list_observations(&trials, |_, prediction| prediction));
    let mut charts = vec![Chart {
        axis_titles: [format!("Predicted {response}"), format!("Observed {response}")],
        series: vec![build_observed_series(&calibration_bins)],
        has_identity_line: true,
        ..Chart::default()
    }];
    let option_count = model.spec().options.options.len();
    for (term_index, (name, _)) in model.iter_learner_states().enumerate() {
        let (observations, x_title) = if is_choice {
            let option_values = &trials.option_values[term_index * option_count..][..option_count];
            let observations =
                list_observations(&trials, |row, _| compute_advantage(option_values, row));
            (observations, format!("First option's advantage in {name}"))
        } else {
            let mut observations =
                list_observations(&trials, |row, _| trials.term_values[term_index][row]);
            centre_within_subjects(&mut observations, model.subjects().len());
            (observations, name.into())
        };
        let bins = compute_bins(observations);
        let predicted_series = Series {
            name: "Predicted".into(),
            shape: Shape::Line,
            points: bins.iter().map(|bin| [bin.x, bin.predicted_mean, 0.0]).collect(),
        };
        charts.push(Chart {
            axis_titles: [x_title, response.into()],
            series: vec![build_observed_series(&bins), predicted_series],
            ..Chart::default()
        });
    }
    srkit_plot::draw_charts(&charts)
}

fn build_observed_series(bins: &[Bin]) -> Series {
    Series {
        name: "Observed (± 2 SE)".into(),
        shape: Shape::Points,
        points: bins.iter().map(|bin| [bin.x, bin.observed_mean, bin.error_bar]).collect(),
    }
}

/// Lists the scored rows that have finite values. `get_x` takes a row's index and its prediction.
fn list_observations(
    trials: &TrialPredictions,
    get_x: impl Fn(usize, f64) -> f64,
) -> Vec<Observation> {
    let mut observations = Vec::new();
    for row in (0..trials.is_scored.len()).filter(|&row| trials.is_scored[row]) {
        let (predicted_value, observed_value) = match &trials.first_options {
            Some(first_options) => (first_options[row].probability, first_options[row].indicator),
            None => (trials.predictions[row], trials.predictions[row] + trials.residuals[row]),
        };
        let x = get_x(row, predicted_value);
        if [x, predicted_value, observed_value].iter().all(|value| value.abs() < MAX_MAGNITUDE) {
            let subject_index = trials.subject_indices[row];
            observations.push(Observation { subject_index, x, predicted_value, observed_value });
        }
    }
    observations
}

/// Returns the value on `row` of the first available option, minus the highest of the others.
fn compute_advantage(option_values: &[Vec<f64>], row: usize) -> f64 {
    let mut values = option_values.iter().map(|values| values[row]).filter(|value| !value.is_nan());
    values.next().unwrap_or(f64::NAN) - values.fold(f64::NAN, f64::max)
}

/// Shifts each subject's responses and predictions so that all subjects have the same mean
/// response. Otherwise differences between subjects would be confounded with the effect of x.
fn centre_within_subjects(observations: &mut [Observation], subject_count: usize) {
    let (mut sums, mut counts) = (vec![0.0; subject_count], vec![0.0; subject_count]);
    for observation in observations.iter() {
        sums[observation.subject_index] += observation.observed_value;
        counts[observation.subject_index] += 1.0;
    }
    let grand_mean = sums.iter().sum::<f64>() / observations.len() as f64;
    for Observation {
        subject_index, predicted_value: predicted, observed_value: observed, ..
    } in observations
    {
        let shift = grand_mean - sums[*subject_index] / counts[*subject_index];
        *predicted += shift;
        *observed += shift;
    }
}

/// Groups `observations` by x into bins of about equal size. Equal values of x are in one bin.
fn compute_bins(mut observations: Vec<Observation>) -> Vec<Bin> {
    observations.sort_unstable_by(|left, right| left.x.total_cmp(&right.x));
    let bin_size = observations.len().div_ceil(MAX_BINS).max(MIN_BIN_SIZE);
    let (mut remaining_observations, mut bins) = (&observations[..], Vec::new());
    while !remaining_observations.is_empty() {
        let is_last_bin = remaining_observations.len() < bin_size * 3 / 2;
        let max_x = remaining_observations
            [if is_last_bin { remaining_observations.len() } else { bin_size } - 1]
            .x;
        let members;
        (members, remaining_observations) = remaining_observations
            .split_at(remaining_observations.partition_point(|member| member.x <= max_x));
        bins.push(Bin::new(members));
    }
    bins
}

impl Bin {
    fn new(members: &[Observation]) -> Self {
        let member_count = members.len() as f64;
        let compute_mean = |get_value: &dyn Fn(&Observation) -> f64| {
            members.iter().map(get_value).sum::<f64>() / member_count
        };
        let predicted_mean = compute_mean(&|member| member.predicted_value);
        let observed_mean = compute_mean(&|member| member.observed_value);
        let variance = compute_mean(&|member| {
            (member.observed_value - member.predicted_value - (observed_mean - predicted_mean))
                .powi(2)
        });
        let error_bar = 2.0 * (variance / (member_count - 1.0).max(1.0)).sqrt();
        Self { x: compute_mean(&|member| member.x), predicted_mean, observed_mean, error_bar }
    }
}
