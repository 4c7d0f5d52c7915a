//! The figures of a recovery, which are drawn from its tables.

use srkit_core::message::{format_float, format_integer};
use srkit_core::table::Table;
use srkit_core::{Error, Result};
use srkit_fit::RecoveryResults;
use srkit_plot::{Axis, Chart, Facets, Figure, Panel, Series, Shape};

use super::row_subset::RowSubset;

/// Parameters are ordered by importance, so a figure with more charts than this omits the last.
const MAX_CHARTS: usize = 12;
/// With several models, each keeps this many charts even beyond [`MAX_CHARTS`].
const MIN_CHARTS_PER_MODEL: usize = 6;
const MAX_POINTS: usize = 500;
const MAX_INTERVALS: usize = 100;
const BIN_COUNT: usize = 20;

/// Whether the figure of this `kind` has any data. It may have none if every fit failed.
pub(super) fn has_figure_data(results: &RecoveryResults, kind: &str) -> bool {
    // The table of a test always has one row, but its figure shows the null distribution.
    let table_kind = if kind == "test" { "null" } else { kind };
    results.build_table(table_kind).is_ok_and(|table| table.row_count() > 0)
}

/// Draws the figure for the table of this `kind`.
pub(super) fn draw_figure(results: &RecoveryResults, kind: &str) -> Result<Figure> {
    if !has_figure_data(results, kind) {
        return Err(Error::data("no replicate gave anything to draw"));
    }
    match kind {
        "parameters" | "subjects" => {
            draw_parameter_charts(results, "subjects", build_scatter_chart)
        }
        "replicates" => draw_parameter_charts(results, "replicates", build_interval_chart),
        "power" => draw_power_curves(&results.build_table("power")?),
        "confusion" | "scores" if results.list_table_kinds().contains(&"confusion") => {
            draw_confusion_matrix(&results.build_table("confusion")?)
        }
        _ => draw_null_distribution(&results.build_table("null")?, &results.build_table("test")?),
    }
}

/// Builds a series of those `points` that are finite.
fn build_series(name: &str, shape: Shape, points: impl IntoIterator<Item = [f64; 3]>) -> Series {
    let is_finite = |point: &[f64; 3]| point.iter().all(|value| value.is_finite());
    Series { name: name.into(), shape, points: points.into_iter().filter(is_finite).collect() }
}

/// Returns the minimum and the maximum of `values`.
fn find_range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(min, max), value| {
        (min.min(value), max.max(value))
    })
}

/// One parameter of one model, at the largest sample size.
struct ParameterRows<'a> {
    name: String,
    /// Its rows of the table of subjects or of replicates.
    details: RowSubset<'a>,
    /// Its rows of the table of parameters.
    summary: RowSubset<'a>,
}

/// Draws one chart for each parameter, from the table of `detail_kind` and that of parameters.
fn draw_parameter_charts(
    results: &RecoveryResults,
    detail_kind: &str,
    build_chart: fn(&ParameterRows) -> Chart,
) -> Result<Figure> {
    let (detail_table, summary_table) =
        (results.build_table(detail_kind)?, results.build_table("parameters")?);
    let mut charts = Vec::new();
    for (details, summary) in
        group_by_parameter(&detail_table).into_iter().zip(group_by_parameter(&summary_table))
    {
        let [name, model, size] = ["parameter", "model", "size"]
            .map(|column_name| details.get_first_label(column_name).map(|label| label.to_string()));
        let title_parts: Vec<String> =
            [model, size.map(|size| format!("{size} subjects"))].into_iter().flatten().collect();
        let chart =
            build_chart(&ParameterRows { name: name.unwrap_or_default(), details, summary });
        charts.push(Chart { periods: vec![(title_parts.join(", "), 0.0)], ..chart });
    }
    srkit_plot::draw_charts(&charts)
}

/// Returns the rows of each parameter of each model, at the model's largest sample size.
fn group_by_parameter(table: &Table) -> Vec<RowSubset<'_>> {
    let models = RowSubset::from_table(table).group_by_column("model");
    let mut groups = Vec::new();
    for model in &models {
        if let Some(largest_sample) = model.group_by_column("size").pop() {
            let chart_count = (MAX_CHARTS / models.len()).max(MIN_CHARTS_PER_MODEL);
            groups
                .extend(largest_sample.group_by_column("parameter").into_iter().take(chart_count));
        }
    }
    groups.truncate(5 * MAX_CHARTS);
    groups
}

/// Plots each subject's estimate against the true value.
fn build_scatter_chart(ParameterRows { name, details, summary }: &ParameterRows) -> Chart {
    let pairs = details.read_numbers("truth").into_iter().zip(details.read_numbers("estimate"));
    let points = pairs.take(MAX_POINTS).map(|(true_value, estimate)| [true_value, estimate, 0.0]);
    let mut series = build_series("", Shape::Points, points);
    // One extreme estimate would compress all the others into a corner.
    let finite_count = series.points.len();
    let (min, max) = find_range(series.points.iter().map(|[true_value, ..]| *true_value));
    let margin = 5.0 * (max - min).max(max.abs()).max(min.abs());
    if margin != 0.0 {
        series.points.retain(|[_, estimate, _]| (min - margin..=max + margin).contains(estimate));
    }
    let mut y_title = String::from("Recovered");
    let correlation = summary.read_numbers("correlation")[0];
    if correlation.is_finite() {
        y_title += &format!(", mean r = {correlation:.2}").replace('-', "−");
    }
    if series.points.len() < finite_count {
        y_title += &format!(", {} off scale", finite_count - series.points.len());
    }
    Chart {
        axis_titles: [format!("True {name}"), y_title],
        series: vec![series],
        has_identity_line: true,
        ..Chart::default()
    }
}

/// Plots each replicate's estimate of the group mean with its confidence interval, in ascending
/// order.
fn build_interval_chart(ParameterRows { name, details, summary }: &ParameterRows) -> Chart {
    let means = details.group_by_column("term").swap_remove(0);
    let [estimates, upper_limits, coverage_flags] =
        ["estimate", "high", "covers"].map(|column_name| means.read_numbers(column_name));
    let mut row_order: Vec<usize> = (0..estimates.len())
        .filter(|&row| estimates[row].is_finite())
        .take(MAX_INTERVALS)
        .collect();
    row_order.sort_by(|&left, &right| estimates[left].total_cmp(&estimates[right]));
    let (mut covering_points, mut non_covering_points) = (Vec::new(), Vec::new());
    for (rank, &row) in (1..).zip(&row_order) {
        let point =
            [f64::from(rank), estimates[row], (upper_limits[row] - estimates[row]).max(0.0)];
        if coverage_flags[row] == 0.0 {
            non_covering_points.push(point);
        } else {
            covering_points.push(point);
        }
    }
    let [true_value, coverage] =
        ["truth", "coverage"].map(|column_name| summary.read_numbers(column_name)[0]);
    let x_title = if coverage.is_finite() {
        format!("Replicate, {:.0}% coverage", 100.0 * coverage)
    } else {
        "Replicate".into()
    };
    let true_line = [0, row_order.len() + 1].map(|rank| [rank as f64, true_value, 0.0]);
    Chart {
        axis_titles: [x_title, name.clone()],
        series: vec![
            build_series("Mean and 95% CI", Shape::Points, covering_points),
            build_series("Not covering", Shape::Points, non_covering_points),
            build_series("True value", Shape::Line, true_line),
        ],
        is_counted: true,
        ..Chart::default()
    }
}

/// Draws each test's power against the number of subjects.
fn draw_power_curves(table: &Table) -> Result<Figure> {
    let build_chart = |rows: &RowSubset| {
        let [sizes, powers, errors] =
            ["size", "power", "se"].map(|column_name| rows.read_numbers(column_name));
        let build_power_series = |shape, error_factor: f64| Series {
            name: String::new(),
            shape,
            points: (0..sizes.len())
                .map(|row| [sizes[row], powers[row], error_factor * errors[row]])
                .collect(),
        };
        Chart {
            axis_titles: ["Subjects".into(), "Power at 0.05 (± SE)".into()],
            series: vec![
                build_power_series(Shape::Line, 0.0),
                build_power_series(Shape::Points, 1.0),
            ],
            periods: Vec::from_iter(
                rows.get_first_label("test").map(|name| (name.to_string(), 0.0)),
            ),
            is_counted: true,
            required_y_values: vec![0.0, 1.0],
            ..Chart::default()
        }
    };
    let tests = RowSubset::from_table(table).group_by_column("test");
    srkit_plot::draw_charts(&tests.iter().take(MAX_CHARTS).map(build_chart).collect::<Vec<_>>())
}

/// Draws the confusion matrix at each sample size.
fn draw_confusion_matrix(table: &Table) -> Result<Figure> {
    let all_rows = RowSubset::from_table(table);
    let fitted_models = all_rows.group_by_column("fitted");
    let names: Vec<_> =
        fitted_models.iter().filter_map(|rows| rows.get_first_label("fitted")).collect();
    let build_panel = |rows: &RowSubset| {
        let mut proportions = vec![f64::NAN; names.len().pow(2)];
        for simulated_rows in rows.group_by_column("simulated") {
            let simulated_name = simulated_rows.get_first_label("simulated");
            let row =
                names.iter().position(|name| Some(name) == simulated_name.as_ref()).unwrap_or(0);
            proportions[row * names.len()..][..names.len()]
                .copy_from_slice(&simulated_rows.read_numbers("share"));
        }
        let title =
            Vec::from_iter(rows.get_first_label("size").map(|size| format!("{size} subjects")));
        Panel { title, values: proportions.into(), highlighted_states: Vec::new() }
    };
    let sample_sizes = all_rows.group_by_column("size");
    let facets = Facets {
        panels: sample_sizes.iter().map(build_panel).collect(),
        panels_per_row: sample_sizes.len(),
        color_bar_title: "Proportion of data sets".into(),
        ..Facets::default()
    };
    srkit_plot::draw_proportions(
        &facets,
        Axis { title: "Simulated", labels: &names },
        Axis { title: "Best fit", labels: &names },
    )
}

/// Draws a histogram of the null model's statistics. The observed statistic is a line if it is
/// within three ranges of the centre, and otherwise part of the axis title.
fn draw_null_distribution(null_table: &Table, test_table: &Table) -> Result<Figure> {
    let test = RowSubset::from_table(test_table);
    let [observed_statistic, subject_count, p_value] =
        ["statistic", "size", "p"].map(|column_name| test.read_numbers(column_name)[0]);
    let sample_sizes = RowSubset::from_table(null_table).group_by_column("size");
    let has_observed_size = |rows: &&RowSubset| rows.read_numbers("size")[0] == subject_count;
    let null_rows = sample_sizes.iter().find(has_observed_size).unwrap_or(&sample_sizes[0]);
    let mut statistics = null_rows.read_numbers("statistic");
    statistics.retain(|statistic| statistic.is_finite());

    let (min, max) = find_range(statistics.iter().copied());
    let bin_width = (max - min).max(1e-9) / BIN_COUNT as f64;
    let mut counts = [0.0; BIN_COUNT];
    for statistic in &statistics {
        counts[(((statistic - min) / bin_width) as usize).min(BIN_COUNT - 1)] += 1.0;
    }
    let mut outline = Vec::new();
    for (bin, &count) in counts.iter().enumerate() {
        let [left, right] = [bin, bin + 1].map(|edge| min + edge as f64 * bin_width);
        outline.extend([
            [left, 0.0, 0.0],
            [left, count, 0.0],
            [right, count, 0.0],
            [right, 0.0, 0.0],
        ]);
    }
    outline.push([min, 0.0, 0.0]);
    let null_name = format!("Null, {} data sets", format_integer(statistics.len()));
    let mut series = vec![build_series(&null_name, Shape::Line, outline)];

    let mut x_title = String::from("2 × log-likelihood ratio");
    if (observed_statistic - min.midpoint(max)).abs() < 3.0 * (max - min) {
        let (_, max_count) = find_range(counts.into_iter());
        series.push(build_series(
            "Real data",
            Shape::Line,
            [[observed_statistic, 0.0, 0.0], [observed_statistic, max_count, 0.0]],
        ));
    } else if observed_statistic.is_finite() {
        x_title += &format!(" (real data: {})", format_float(observed_statistic));
    }
    let mut title = test.get_first_label("test").map(|name| name.to_string()).unwrap_or_default();
    if p_value.is_finite() {
        title += &format!(": p = {p_value:.3}");
    }
    srkit_plot::draw_charts(&[Chart {
        axis_titles: [x_title, "Data sets".into()],
        series,
        periods: vec![(title, 0.0)],
        ..Chart::default()
    }])
}
