//! Matrices and mazes as grids of coloured cells.

use srkit_core::Result;
use srkit_core::markov::GridLayout;
use srkit_core::table::Label;

use crate::canvas::{Canvas, Rectangle, TextStyle};
use crate::color::ColorScale;
use crate::facets::{PanelLayout, PanelPosition};
use crate::font::{TICK_FONT_SIZE, TITLE_FONT_SIZE, measure_text_width, truncate_to_width};
use crate::ticks::{generate_ticks, round_up_step};
use crate::{CellMarker, Facets, Figure, Panel};

/// Above this density adjacent cells are merged, since print could not resolve them.
const MAX_CELLS_PER_POINT: f64 = 2.6;
/// The length of axis that a tick label needs.
const LINE_HEIGHT: f64 = TICK_FONT_SIZE + 1.0;
const MAX_LABEL_WIDTH: f64 = 90.0;

/// An axis of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Axis<'a> {
    /// The title of the axis.
    pub title: &'a str,
    /// A label for each cell.
    pub labels: &'a [Label],
}

/// Draws each panel's matrix, with `row_axis` on the vertical axis and `column_axis` on the
/// horizontal axis.
///
/// # Errors
///
/// Fails unless there are from 1 to 400 panels.
pub fn draw_heatmap(facets: &Facets, row_axis: Axis, column_axis: Axis) -> Result<Figure> {
    draw_matrix(facets, row_axis, column_axis, &[])
}

/// Draws a heatmap of proportions from 0 to 1, with each value printed on its cell.
///
/// # Errors
///
/// Fails unless there are from 1 to 400 panels.
pub fn draw_proportions(facets: &Facets, row_axis: Axis, column_axis: Axis) -> Result<Figure> {
    let create_markers = |panel: &Panel| {
        panel
            .values
            .iter()
            .map(|proportion| CellMarker::Proportion((100.0 * proportion).round() as u8))
            .enumerate()
            .collect()
    };
    draw_matrix(
        facets,
        row_axis,
        column_axis,
        &facets.panels.iter().map(create_markers).collect::<Vec<_>>(),
    )
}

fn draw_matrix(
    facets: &Facets,
    row_axis: Axis,
    column_axis: Axis,
    markers: &[Vec<(usize, CellMarker)>],
) -> Result<Figure> {
    let (row_count, column_count) = (row_axis.labels.len() as f64, column_axis.labels.len() as f64);
    // Unlike numbers, text labels cannot be interpolated, so a single panel grows to show all of
    // them.
    let shows_all_labels = facets.panels.len() == 1
        && column_axis.labels.iter().any(Label::is_text)
        && column_count.max(row_count) <= 50.0;
    let panel_size = if shows_all_labels {
        facets.get_panel_size().max(LINE_HEIGHT * column_count.max(row_count))
    } else {
        facets.get_panel_size()
    };
    let compute_axis_length = |cell_count: f64| {
        (panel_size * cell_count / column_count.max(row_count))
            .max((cell_count * 12.0).min(panel_size / 2.0))
    };
    draw_grid(
        facets,
        &Ticks::from_labels(row_axis, compute_axis_length(row_count), false),
        &Ticks::from_labels(column_axis, compute_axis_length(column_count), true),
        markers,
    )
}

/// Draws each panel's value for each state on the cells of `layout`. NaN is a wall.
///
/// `markers` is empty, or has for each panel a list of states and their markers.
///
/// # Errors
///
/// Fails unless there are from 1 to 400 panels.
pub fn draw_maze(
    facets: &Facets,
    layout: &GridLayout,
    markers: &[Vec<(usize, CellMarker)>],
) -> Result<Figure> {
    let map_markers_to_cells = |markers: &Vec<(usize, CellMarker)>| {
        markers
            .iter()
            .map(|&(state, marker)| (layout.cell_indices[state] as usize, marker))
            .collect()
    };
    let markers: Vec<Vec<_>> = markers.iter().map(map_markers_to_cells).collect();
    let map_panel_to_cells = |panel: &Panel| {
        let mut cell_values = vec![f64::NAN; layout.height * layout.width];
        for (&cell, &value) in layout.cell_indices.iter().zip(panel.values.iter()) {
            cell_values[cell as usize] = value;
        }
        Panel {
            title: panel.title.clone(),
            values: cell_values.into(),
            highlighted_states: panel
                .highlighted_states
                .iter()
                .map(|&state| layout.cell_indices[state] as usize)
                .collect(),
        }
    };
    let facets = facets.with_panels(facets.panels.iter().map(map_panel_to_cells).collect());
    let max_cell_count = layout.height.max(layout.width);
    let numbers: Vec<_> = (1..=max_cell_count as i64).map(Label::Int).collect();
    let create_ticks = |title, cell_count: usize, is_horizontal| {
        let length = (facets.get_panel_size() * cell_count as f64 / max_cell_count as f64).max(6.0);
        Ticks::from_labels(Axis { title, labels: &numbers[..cell_count] }, length, is_horizontal)
    };
    draw_grid(
        &facets,
        &create_ticks("Row", layout.height, false),
        &create_ticks("Column", layout.width, true),
        &markers,
    )
}

/// A continuous axis that is divided into equal bins.
#[derive(Clone, Copy, Debug)]
pub struct BinnedAxis<'a> {
    /// The title of the axis.
    pub title: &'a str,
    /// The minimum and the maximum.
    pub bounds: [f64; 2],
    /// The number of bins.
    pub bin_count: usize,
}

/// Draws each panel's values on the bins of a plane. They are in row-major order from the top,
/// where y is largest. NaN is a wall.
///
/// # Errors
///
/// Fails unless there are from 1 to 400 panels.
pub fn draw_plane(facets: &Facets, x_axis: BinnedAxis, y_axis: BinnedAxis) -> Result<Figure> {
    let extents = [x_axis, y_axis].map(|axis| axis.bounds[1] - axis.bounds[0]);
    let [width, height] = extents
        .map(|extent| facets.get_panel_size() * (extent / extents[0].max(extents[1])).max(0.2));
    draw_grid(
        facets,
        &Ticks::from_binned_axis(y_axis, height, false),
        &Ticks::from_binned_axis(x_axis, width, true),
        &[],
    )
}

fn draw_grid(
    facets: &Facets,
    y_ticks: &Ticks,
    x_ticks: &Ticks,
    markers: &[Vec<(usize, CellMarker)>],
) -> Result<Figure> {
    let (width, height, column_count) = (x_ticks.length, y_ticks.length, x_ticks.cell_count);
    let layout = PanelLayout {
        width,
        height,
        left_margin: y_ticks.label_extent + TITLE_FONT_SIZE + 9.0,
        bottom_margin: x_ticks.label_extent + TITLE_FONT_SIZE + 9.0,
    };
    facets.draw_panels(
        &layout,
        |canvas, panel, &PanelPosition { index, area, is_leftmost, is_bottommost }, scale| {
            draw_values(canvas, area, &panel.values, column_count, scale)?;
            let (cell_width, cell_height) =
                (width / column_count as f64, height / y_ticks.cell_count as f64);
            let get_center = |cell: usize| {
                [
                    area.left + ((cell % column_count) as f64 + 0.5) * cell_width,
                    area.top + ((cell / column_count) as f64 + 0.5) * cell_height,
                ]
            };
            for &(cell, marker) in markers.get(index).into_iter().flatten() {
                marker.draw(
                    canvas,
                    get_center(cell),
                    cell_width.min(cell_height),
                    scale.is_dark(scale.get_palette_index(panel.values[cell])),
                );
            }
            for [x, y] in panel.highlighted_states.iter().map(|&cell| get_center(cell)) {
                let (width, height) = (cell_width.max(3.0), cell_height.max(3.0));
                canvas.draw_outline(
                    Rectangle { left: x - width / 2.0, top: y - height / 2.0, width, height },
                    scale.get_highlight_color(),
                    1.2,
                );
            }
            if is_leftmost {
                for (offset, label) in &y_ticks.labels {
                    let y = area.top + offset;
                    canvas.draw_line([area.left - 2.0, y], [area.left, y]);
                    canvas.draw_text(
                        [area.left - 3.5, y],
                        label,
                        TextStyle::new(TICK_FONT_SIZE, "end"),
                    );
                }
                canvas.draw_text(
                    [
                        area.left - layout.left_margin + TITLE_FONT_SIZE / 2.0,
                        area.top + height / 2.0,
                    ],
                    &y_ticks.title,
                    TextStyle::new(TITLE_FONT_SIZE, "middle").with_rotation(),
                );
            }
            if is_bottommost {
                for (offset, label) in &x_ticks.labels {
                    let x = area.left + offset;
                    canvas.draw_line([x, area.bottom()], [x, area.bottom() + 2.0]);
                    if x_ticks.is_rotated {
                        canvas.draw_text(
                            [x, area.bottom() + 3.5],
                            label,
                            TextStyle::new(TICK_FONT_SIZE, "end").with_rotation(),
                        );
                    } else {
                        canvas.draw_text(
                            [x, area.bottom() + 3.5 + TICK_FONT_SIZE / 2.0],
                            label,
                            TextStyle::new(TICK_FONT_SIZE, "middle"),
                        );
                    }
                }
                canvas.draw_text(
                    [
                        area.left + width / 2.0,
                        area.bottom() + layout.bottom_margin - TITLE_FONT_SIZE / 2.0,
                    ],
                    &x_ticks.title,
                    TextStyle::new(TITLE_FONT_SIZE, "middle"),
                );
            }
            Ok(())
        },
    )
}

/// Draws a matrix. Merged cells show their largest magnitude, so that a thin band stays visible.
fn draw_values(
    canvas: &mut Canvas,
    area: Rectangle,
    values: &[f64],
    column_count: usize,
    scale: &ColorScale,
) -> Result<()> {
    let row_count = values.len() / column_count;
    let (width, height) = (
        column_count.min((MAX_CELLS_PER_POINT * area.width) as usize),
        row_count.min((MAX_CELLS_PER_POINT * area.height) as usize),
    );
    let pixel_by_column: Vec<usize> =
        (0..column_count).map(|column| column * width / column_count).collect();
    let mut merged_values = vec![f64::NAN; width * height];
    for (row, values) in values.chunks(column_count).enumerate() {
        let pixels = &mut merged_values[row * height / row_count * width..][..width];
        for (&value, &pixel) in values.iter().zip(&pixel_by_column) {
            if !pixels[pixel].is_finite()
                || (value.is_finite() && value.abs() > pixels[pixel].abs())
            {
                pixels[pixel] = value;
            }
        }
    }
    scale.draw_image(
        canvas,
        area,
        &merged_values.iter().map(|&value| scale.get_palette_index(value)).collect::<Vec<_>>(),
        width,
    )
}

/// The tick labels that fit along an axis.
struct Ticks {
    title: String,
    cell_count: usize,
    length: f64,
    /// Each label, with its offset from the left or the top.
    labels: Vec<(f64, String)>,
    /// Whether the labels are rotated by 90°.
    is_rotated: bool,
    /// The distance that the labels extend from the panel.
    label_extent: f64,
}

impl Ticks {
    fn from_binned_axis(
        BinnedAxis { title, bounds: [low, high], bin_count }: BinnedAxis,
        length: f64,
        is_horizontal: bool,
    ) -> Self {
        let get_offset = |value: f64| {
            length * if is_horizontal { value - low } else { high - value } / (high - low)
        };
        let ticks = generate_ticks(low, high, (length / 24.0).max(2.0))
            .map(|(value, label)| (get_offset(value), label));
        // A label at the very edge would overlap the next panel's.
        let labels: Vec<_> =
            ticks.filter(|(offset, _)| !is_horizontal || *offset < length - 4.0).collect();
        let max_label_width = labels
            .iter()
            .map(|(_, label)| measure_text_width(label, TICK_FONT_SIZE))
            .fold(0.0, f64::max);
        let min_spacing = if is_horizontal { max_label_width + 3.0 } else { LINE_HEIGHT };
        let is_crowded = labels.array_windows().any(|[a, b]| (a.0 - b.0).abs() < min_spacing);
        let labels = labels.into_iter().step_by(1 + usize::from(is_crowded)).collect();
        Self {
            title: title.into(),
            cell_count: bin_count,
            length,
            labels,
            is_rotated: false,
            label_extent: if is_horizontal { TICK_FONT_SIZE } else { max_label_width },
        }
    }

    fn from_labels(Axis { title, labels }: Axis, length: f64, is_horizontal: bool) -> Self {
        let format_label =
            |label: &Label| truncate_to_width(&label.to_string(), TICK_FONT_SIZE, MAX_LABEL_WIDTH);
        let sampled_labels = labels.iter().rev().step_by(labels.len().div_ceil(1000));
        let max_label_width = sampled_labels
            .map(|label| measure_text_width(&format_label(label), TICK_FONT_SIZE))
            .fold(0.0, f64::max);
        let cell_length = length / labels.len() as f64;
        let is_consecutive_from = |first_number: i64| {
            labels.iter().zip(0..).all(|(label, index)| {
                first_number.checked_add(index).map(Label::Int).as_ref() == Some(label)
            })
        };
        let first_number = match labels[0] {
            Label::Int(number) if is_consecutive_from(number) => Some(number),
            _ => None,
        };
        let is_rotated =
            is_horizontal && first_number.is_none() && max_label_width + 3.0 > cell_length;
        let min_spacing =
            if is_horizontal && !is_rotated { max_label_width + 3.0 } else { LINE_HEIGHT };
        // Consecutive integers get sparse ticks, at round values.
        let (step, offset) = match first_number {
            Some(first_number) if min_spacing > cell_length => {
                let step = round_up_step(min_spacing.max(14.0) / cell_length) as i64;
                (step as usize, (step - first_number.rem_euclid(step)) as usize % step as usize)
            }
            _ => ((min_spacing / cell_length - 1e-9).ceil().max(1.0) as usize, 0),
        };
        let (cell_count, selected_labels) =
            (labels.len(), labels.iter().enumerate().skip(offset).step_by(step));
        let labels = selected_labels
            .map(|(index, label)| ((index as f64 + 0.5) * cell_length, format_label(label)))
            .collect();
        Self {
            title: title.into(),
            cell_count,
            length,
            labels,
            is_rotated,
            label_extent: if is_horizontal && !is_rotated {
                TICK_FONT_SIZE
            } else {
                max_label_width
            },
        }
    }
}
