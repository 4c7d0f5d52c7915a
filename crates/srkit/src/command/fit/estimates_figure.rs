//! The figure of the subjects' estimates.

use srkit_core::Result;
use srkit_fit::{Fit, Model};
use srkit_plot::{Chart, Figure, IntervalShape, Intervals, Series, Shape};

const MAX_CHARTS: usize = 12;

/// Draws the subjects' sorted estimates and the group mean, with any 95% intervals that they have.
pub(super) fn draw_estimates(fit: &Fit) -> Result<Figure> {
    let charts = list_plotted_parameters(fit.model()).map(|index| build_chart(fit, index));
    srkit_plot::draw_charts(&charts.collect::<Vec<_>>())
}

/// Iterates over the indices of the rates and learned weights, or of every parameter if `model`
/// has no learned term, up to the number of charts in a figure.
pub(super) fn list_plotted_parameters(model: &Model) -> impl Iterator<Item = usize> {
    let weight_range = model.learned_weight_range();
    let leading_count = if weight_range.is_empty() {
        model.parameters().len()
    } else {
        model.learner_parameter_count()
    };
    (0..leading_count).chain(weight_range).take(MAX_CHARTS)
}

fn build_chart(fit: &Fit, parameter_index: usize) -> Chart {
    let estimates = fit.estimates();
    let mut subjects: Vec<_> = (estimates.subjects.iter())
        .filter_map(|subject| {
            Some((subject.estimate(parameter_index)?, subject.intervals.get(parameter_index)))
        })
        .collect();
    subjects.sort_by(|left, right| left.0.total_cmp(&right.0));
    let (mut subject_points, mut subject_limits) = (Vec::new(), Vec::new());
    for (&(value, interval), rank) in subjects.iter().zip(1..) {
        subject_points.push([f64::from(rank), value, 0.0]);
        subject_limits.extend(interval.map(|&[lower, upper]| [f64::from(rank), lower, upper]));
    }
    let x_limits = [0.5, subjects.len() as f64 + 0.5];
    let mean_row = estimates.means().nth(parameter_index);
    let group_points = mean_row.and_then(|row| row.natural).map(|y| x_limits.map(|x| [x, y, 0.0]));
    let group_limits = (mean_row.and_then(|row| row.natural_interval))
        .map(|[lower, upper]| x_limits.map(|x| [x, lower, upper]));
    let to_vector = |points: Option<[[f64; 3]; 2]>| points.map(Vec::from).unwrap_or_default();
    Chart {
        axis_titles: [
            "Subjects, in order".into(),
            fit.model().parameters()[parameter_index].name.clone(),
        ],
        series: vec![
            Series { name: "Subject".into(), shape: Shape::Points, points: subject_points },
            Series { name: "Group".into(), shape: Shape::Line, points: to_vector(group_points) },
        ],
        intervals: vec![
            Intervals {
                name: "Group".into(),
                shape: IntervalShape::Band,
                limits: to_vector(group_limits),
            },
            Intervals {
                name: "Subject".into(),
                shape: IntervalShape::Lines,
                limits: subject_limits,
            },
        ],
        is_counted: true,
        ..Chart::default()
    }
}
