//! The figures of successor features.

use srkit_core::features::Arena;
use srkit_core::markov::States;
use srkit_core::table::Label;
use srkit_core::{Result, Runner};
use srkit_plot::{Axis, BinnedAxis, Chart, Facets, Figure, Panel, Series, Shape, UNKNOWN};

use super::model::{FeatureDomain, Features};

/// The default number of fields to draw over two or three dimensions.
const DEFAULT_MAP_COUNT: usize = 12;
/// The default number of fields to draw over one dimension.
const DEFAULT_CURVE_COUNT: usize = 6;
/// Above this number of centres, their labels are omitted.
const MAX_LABELLED_CENTRES: usize = 50;
const SUCCESSOR_FEATURE_LABEL: &str = "Successor feature";

impl Features {
    pub(super) fn draw_kind(&self, kind: &str, runner: &Runner) -> Result<Figure> {
        let feature_names = &self.names().labels()[..];
        let feature_axis = Axis { title: "Feature", labels: feature_names };
        let blank_labels = ["".into()];
        let context_axis = match self.get_contexts() {
            Some(contexts) => Axis { title: "Context", labels: contexts.labels() },
            None => Axis { title: "", labels: &blank_labels },
        };
        match (kind, &self.weights) {
            ("fields", _) => {
                let feature_indices = self.list_plotted_features();
                self.draw_columns(
                    &self.compute_fields(&feature_indices, runner)?,
                    Axis { title: "Feature", labels: &self.names().select(&feature_indices) },
                    SUCCESSOR_FEATURE_LABEL,
                    &feature_indices,
                )
            }
            ("values", _) => self.draw_columns(&self.values(runner)?, context_axis, "Value", &[]),
            ("weights", Some(weights)) => {
                self.draw_heatmap(&weights.values, "Weight", context_axis, feature_axis)
            }
            ("centres", _) if let Some((axes, centres)) = self.get_centres() => {
                draw_centres(axes, centres, feature_names)
            }
            _ => self.draw_heatmap(
                &self.model.matrix,
                SUCCESSOR_FEATURE_LABEL,
                Axis { title: "From", labels: feature_names },
                Axis { title: "To", labels: feature_names },
            ),
        }
    }

    fn build_facets<'a>(&self, panels: Vec<Panel<'a>>, quantity: &str) -> Facets<'a> {
        Facets {
            panels,
            panels_per_row: 1,
            color_bar_title: quantity.into(),
            notes: vec![self.model.hyperparameters.format_rates()],
            has_groups: false,
        }
    }

    fn draw_heatmap(
        &self,
        values: &[f64],
        quantity: &str,
        row_axis: Axis,
        column_axis: Axis,
    ) -> Result<Figure> {
        let panel =
            Panel { title: Vec::new(), values: values.into(), highlighted_states: Vec::new() };
        srkit_plot::draw_heatmap(&self.build_facets(vec![panel], quantity), row_axis, column_axis)
    }

    /// Returns the visited bins and the names of their axes, if ψ is evaluated at those bins.
    fn get_visited_bins(&self) -> Option<(&Arena, &[String])> {
        match &self.model.domain {
            FeatureDomain::Positions { visited_bins, axes, .. }
                if self.selected_points.is_none() =>
            {
                Some((visited_bins, axes))
            }
            _ => None,
        }
    }

    /// Draws each column of `values`, which has one row per evaluation point. If the columns are
    /// fields, `feature_indices` are their features.
    fn draw_columns(
        &self,
        values: &[f64],
        column_axis: Axis,
        quantity: &str,
        feature_indices: &[usize],
    ) -> Result<Figure> {
        let column_count = column_axis.labels.len();
        let format_title = |index: usize| {
            let label = &column_axis.labels[index];
            if label.is_text() {
                label.to_string()
            } else {
                format!("{} {label}", column_axis.title)
            }
        };
        let get_column = |index: usize| values[index..].iter().step_by(column_count).copied();
        match (self.get_visited_bins(), &self.model.domain) {
            (
                Some((bins, [x_name, y_name, other_names @ ..])),
                FeatureDomain::Positions { basis, .. },
            ) => {
                let build_panel = |index: usize| {
                    let mut highlighted_states = Vec::new();
                    if let (Some(centres), Some(feature)) =
                        (basis.centres(), feature_indices.get(index))
                    {
                        let centre = &centres[self.input_count() * feature..][..self.input_count()];
                        highlighted_states.push(get_pixel_index(bins, bins.find_bin(centre)));
                    }
                    let values = project_bins(bins, basis.arena(), get_column(index)).into();
                    Panel { title: vec![format_title(index)], values, highlighted_states }
                };
                let build_axis = |title, axis: usize| BinnedAxis {
                    title,
                    bounds: bins.extent.bounds()[axis],
                    bin_count: bins.shape[axis],
                };
                let mut facets =
                    self.build_facets((0..column_count).map(build_panel).collect(), quantity);
                facets.notes.extend(other_names.iter().map(|name| format!("mean over {name}")));
                srkit_plot::draw_plane(&facets, build_axis(x_name, 0), build_axis(y_name, 1))
            }
            (Some((bins, [x_name])), _) => {
                let build_series = |index| {
                    let points = bins
                        .list_floor_bins()
                        .zip(get_column(index))
                        .map(|(bin, value)| [bins.compute_bin_center(bin)[0], value, 0.0])
                        .collect();
                    Series { name: format_title(index), shape: Shape::Line, points }
                };
                srkit_plot::draw_charts(&[Chart {
                    axis_titles: [x_name.clone(), quantity.into()],
                    series: (0..column_count).map(build_series).collect(),
                    ..Chart::default()
                }])
            }
            (_, FeatureDomain::States { states, .. }) => {
                let row_axis = Axis { title: "State", labels: states.labels() };
                self.draw_heatmap(values, quantity, row_axis, column_axis)
            }
            _ => {
                let row_numbers = States::numbered(1, values.len() / column_count);
                let row_axis = Axis { title: "Row", labels: row_numbers.labels() };
                self.draw_heatmap(values, quantity, row_axis, column_axis)
            }
        }
    }

    /// Returns the selected features. Over an arena, the default is a few evenly spaced ones.
    fn list_plotted_features(&self) -> Vec<usize> {
        match self.get_visited_bins() {
            Some((_, axes)) if self.selected_columns.is_empty() => {
                crate::successor::sample_spaced_indices(
                    if axes.len() == 1 { DEFAULT_CURVE_COUNT } else { DEFAULT_MAP_COUNT },
                    self.names().len(),
                )
            }
            _ => self.list_selected_features(),
        }
    }
}

/// Draws the `centres` of place cells. In one dimension, the y axis is the feature's number.
fn draw_centres(axis_names: &[String], centres: &[f64], feature_names: &[Label]) -> Result<Figure> {
    let points = (1..)
        .zip(centres.chunks(axis_names.len()))
        .map(|(number, centre)| [centre[0], *centre.get(1).unwrap_or(&f64::from(number)), 0.0])
        .collect();
    let point_labels =
        if feature_names.len() <= MAX_LABELLED_CENTRES { feature_names } else { &[] };
    srkit_plot::draw_charts(&[Chart {
        axis_titles: [
            axis_names[0].clone(),
            axis_names.get(1).map_or("Feature", String::as_str).into(),
        ],
        series: vec![Series { name: String::new(), shape: Shape::Points, points }],
        is_to_scale: axis_names.len() > 1,
        point_labels: point_labels.iter().map(Label::to_string).collect(),
        ..Chart::default()
    }])
}

/// Returns the index of `bin` in an image of the x-y plane, whose first row has the highest y.
fn get_pixel_index(bins: &Arena, bin: usize) -> usize {
    let (width, height) = (bins.shape[0], bins.shape[1]);
    (height - 1 - bin / width % height) * width + bin % width
}

/// Projects the `values` of the `visited` bins onto the x-y plane, and returns each pixel's mean.
fn project_bins(
    visited_bins: &Arena,
    arena: &Arena,
    values: impl Iterator<Item = f64>,
) -> Vec<f64> {
    let pixel_count = visited_bins.shape[0] * visited_bins.shape[1];
    let mut sums = vec![0.0; pixel_count];
    let mut counts = vec![0.0; pixel_count];
    for (bin, value) in visited_bins.list_floor_bins().zip(values) {
        let pixel = get_pixel_index(visited_bins, bin);
        sums[pixel] += value;
        counts[pixel] += 1.0;
    }
    // Within the first layer, `get_pixel_index` is its own inverse.
    let is_floor = |pixel: usize| {
        arena.is_accessible(&visited_bins.compute_bin_center(get_pixel_index(visited_bins, pixel)))
    };
    let compute_mean = |pixel: usize| {
        if counts[pixel] == 0.0 && is_floor(pixel) { UNKNOWN } else { sums[pixel] / counts[pixel] }
    };
    (0..pixel_count).map(compute_mean).collect()
}
