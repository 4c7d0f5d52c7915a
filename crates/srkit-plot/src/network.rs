//! Node-link diagrams, in which each state is coloured by its value.

use srkit_core::Result;
use srkit_core::markov::Graph;

use crate::canvas::{Canvas, FOREGROUND_COLOR, TextStyle};
use crate::facets::PanelLayout;
use crate::font::{TICK_FONT_SIZE, measure_text_width, truncate_to_width};
use crate::layout::{compute_distance, compute_layout};
use crate::{Facets, Figure};

const EDGE_COLOR: &str = "#8c8c8c";
const MIN_FONT_SIZE: f64 = 4.5;

/// Whether `graph` has at most 1,000 states and 20,000 edges. A larger one is illegible, and slow
/// to lay out.
pub fn is_drawable(graph: &Graph) -> bool {
    graph.states().len() <= 1000 && graph.distinct_edges().nth(20_000).is_none()
}

/// Draws `graph` in each panel, with each state coloured by its value.
///
/// # Errors
///
/// Fails unless there are from 1 to 400 panels.
pub fn draw_network(facets: &Facets, graph: &Graph) -> Result<Figure> {
    let mut points = compute_layout(graph.edges());
    let bounds = [0, 1].map(|axis| {
        points.iter().fold((f64::MAX, f64::MIN), |(low, high), point| {
            (point[axis].min(low), point[axis].max(high))
        })
    });
    let extents = bounds.map(|(low, high)| high - low);
    let panel_size = if facets.panels.len() == 1 {
        1.25 * facets.get_panel_size()
    } else {
        facets.get_panel_size()
    };
    let edge_length = (panel_size - 20.0) / extents[0].max(extents[1]).max(1.0);

    let find_nearest_distance = |a: usize| {
        (0..points.len())
            .filter(|&b| b != a)
            .map(|b| compute_distance(points[a], points[b]))
            .fold(1.0, f64::min)
    };
    let mut nearest_distances: Vec<f64> = (0..points.len()).map(find_nearest_distance).collect();
    nearest_distances.sort_by(f64::total_cmp);
    let radius = (0.46 * edge_length * nearest_distances[nearest_distances.len() / 10])
        .min(0.3 * edge_length)
        .clamp(1.2, 8.0);

    let labels: Vec<_> = graph
        .states()
        .labels()
        .iter()
        .map(|label| truncate_to_width(&label.to_string(), TICK_FONT_SIZE, 60.0))
        .collect();
    let max_relative_label_width =
        labels.iter().map(|label| measure_text_width(label, 1.0)).fold(1.0, f64::max);
    let inner_font_size = (1.6 * radius / max_relative_label_width).min(TICK_FONT_SIZE);
    let has_labels_below = inner_font_size < MIN_FONT_SIZE && radius >= 6.0;
    let margin = if has_labels_below {
        [(max_relative_label_width * TICK_FONT_SIZE / 2.0).max(10.0), 20.0]
    } else {
        [10.0; 2]
    };
    for point in &mut points {
        *point = [0, 1].map(|axis| margin[axis] + (point[axis] - bounds[axis].0) * edge_length);
    }
    let layout = PanelLayout {
        width: extents[0] * edge_length + 2.0 * margin[0],
        height: extents[1] * edge_length + 2.0 * margin[1],
        left_margin: 0.0,
        bottom_margin: 0.0,
    };

    facets.draw_panels(&layout, |canvas, panel, position, scale| {
        let points: Vec<_> =
            points.iter().map(|[x, y]| [position.area.left + x, position.area.top + y]).collect();
        draw_edges(canvas, graph, &points, radius);
        for (state, (&point, label)) in points.iter().zip(&labels).enumerate() {
            let palette_index = scale.get_palette_index(panel.values[state]);
            let color = scale.get_color(palette_index);
            let (stroke, stroke_width) = if panel.highlighted_states.contains(&state) {
                (scale.get_highlight_color(), 1.6)
            } else {
                (FOREGROUND_COLOR, 0.05 * radius)
            };
            canvas.draw_circle(point, radius, &format!("#{color:x}"), stroke, stroke_width);
            if has_labels_below {
                canvas.draw_text(
                    [point[0], point[1] + radius + TICK_FONT_SIZE * 0.8],
                    label,
                    TextStyle::new(TICK_FONT_SIZE, "middle"),
                );
            } else if inner_font_size >= MIN_FONT_SIZE {
                canvas.draw_text(
                    point,
                    label,
                    TextStyle {
                        color: if scale.is_dark(palette_index) {
                            "white"
                        } else {
                            FOREGROUND_COLOR
                        },
                        ..TextStyle::new(inner_font_size, "middle")
                    },
                );
            }
        }
        Ok(())
    })
}

/// Draws each edge as a line, with an arrowhead if it has no reverse. Self-loops are omitted.
fn draw_edges(canvas: &mut Canvas, graph: &Graph, points: &[[f64; 2]], radius: f64) {
    let (mut lines, mut arrowheads) = (String::new(), String::new());
    for (from, to) in graph
        .distinct_edges()
        .map(|(from, to)| (from as usize, to as usize))
        .filter(|(from, to)| from != to)
    {
        let ([x, y], [to_x, to_y]) = (points[from], points[to]);
        lines += &format!("M{x:.1} {y:.1}L{to_x:.1} {to_y:.1}");
        if !graph.edges().has_edge(to, from) {
            let length = compute_distance(points[from], points[to]).max(1e-9);
            let [radius_x, radius_y] = [(to_x - x) / length * radius, (to_y - y) / length * radius];
            let format_vertex = |axial_offset: f64, lateral_offset: f64| {
                format!(
                    "{:.1} {:.1}",
                    to_x - axial_offset * radius_x - lateral_offset * radius_y,
                    to_y - axial_offset * radius_y + lateral_offset * radius_x
                )
            };
            arrowheads += &format!(
                "M{}L{}L{}Z",
                format_vertex(1.0, 0.0),
                format_vertex(1.7, 0.3),
                format_vertex(1.7, -0.3)
            );
        }
    }
    canvas.draw_path(&lines, "none", EDGE_COLOR, (0.08 * radius).max(0.25));
    canvas.draw_path(&arrowheads, EDGE_COLOR, "none", 0.0);
}
