//! The figure of the profile log-likelihood over one or two rates.

use srkit_core::message::format_count;
use srkit_core::table::Label;
use srkit_core::{Result, Runner};
use srkit_fit::{Fit, LikelihoodSurface};
use srkit_plot::{Axis, Chart, Facets, Figure, Panel, Series, Shape};

const QUANTITY: &str = "Δ log-likelihood";

/// Draws the log-likelihood over a term's alpha and gamma, or else over the first one or two rates.
/// Returns `None` if no rate is free.
pub(super) fn draw_surface(fit: &Fit, runner: &Runner) -> Result<Option<Figure>> {
    let rates = &fit.model().parameters()[..fit.model().learner_parameter_count()];
    let names: Vec<&str> = rates.iter().map(|rate| &*rate.name).collect();
    let gamma_index = names
        .iter()
        .position(|name| name.ends_with(".gamma"))
        .filter(|&index| index > 0 && names[index - 1] == names[index].replace(".gamma", ".alpha"));
    let rate_indices = match (gamma_index, &names[..]) {
        (_, []) => return Ok(None),
        (_, [name]) => {
            return draw_curve(&fit.compute_likelihood_surface(&[0], runner)?, name).map(Some);
        }
        (Some(index), _) => [index - 1, index],
        (None, _) => [0, 1],
    };
    let surface = fit.compute_likelihood_surface(&rate_indices, runner)?;
    draw_heatmap(fit, &surface, rate_indices).map(Some)
}

fn draw_curve(surface: &LikelihoodSurface, rate_name: &str) -> Result<Figure> {
    let points = (surface.grid_values.iter().zip(&surface.log_likelihoods))
        .filter(|(_, log_likelihood)| log_likelihood.is_finite())
        .map(|(&rate, &log_likelihood)| [rate, log_likelihood, 0.0])
        .collect();
    srkit_plot::draw_charts(&[Chart {
        axis_titles: [rate_name.into(), QUANTITY.into()],
        series: vec![Series { name: String::new(), shape: Shape::Line, points }],
        ..Chart::default()
    }])
}

/// Draws `surface` with the first rate increasing upward, and marks the group means.
fn draw_heatmap(
    fit: &Fit,
    surface: &LikelihoodSurface,
    [row_rate, column_rate]: [usize; 2],
) -> Result<Figure> {
    let axis_length = surface.grid_values.len();
    let values: Vec<f64> =
        surface.log_likelihoods.chunks(axis_length).rev().flatten().copied().collect();
    let find_grid_index = |rate_index: usize| {
        let mean = fit.estimates().means().nth(rate_index)?.natural?;
        Some(((mean * axis_length as f64) as usize).min(axis_length - 1))
    };
    let highlighted_states = match (find_grid_index(row_rate), find_grid_index(column_rate)) {
        (Some(row), Some(column)) => vec![(axis_length - 1 - row) * axis_length + column],
        _ => Vec::new(),
    };
    let facets = Facets {
        panels: vec![Panel { title: Vec::new(), highlighted_states, values: values.into() }],
        panels_per_row: 1,
        color_bar_title: QUANTITY.into(),
        notes: vec![
            format!("summed over {}", format_count(surface.subject_count, "subject")),
            "the box marks the group estimate".into(),
        ],
        ..Facets::default()
    };
    let column_labels: Vec<Label> = surface.grid_values.iter().copied().map(Label::Float).collect();
    let row_labels: Vec<Label> = column_labels.iter().rev().cloned().collect();
    let parameters = fit.model().parameters();
    srkit_plot::draw_heatmap(
        &facets,
        Axis { title: &parameters[row_rate].name, labels: &row_labels },
        Axis { title: &parameters[column_rate].name, labels: &column_labels },
    )
}
