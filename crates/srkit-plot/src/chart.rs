//! Charts of points, lines and bars, with error bars or bands.

use srkit_core::{Error, Result};

use crate::Figure;
use crate::axis_scale::AxisScale;
use crate::canvas::{Canvas, FOREGROUND_COLOR, Rectangle, TextStyle, format_polyline};
use crate::color::WALL_COLOR;
use crate::font::{TICK_FONT_SIZE, TITLE_FONT_SIZE, measure_text_width, truncate_to_width};
use crate::interval::Intervals;

/// Okabe and Ito's colour-blind-safe palette, followed by four of Tol's colours.
const SERIES_COLORS: [&str; 12] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999",
    "#332288", "#999933", "#882255", "#44aa99",
];
const MAX_CHARTS: usize = 60;
const OUTER_MARGIN: f64 = 6.0;
/// The height of the ticks and the title of the horizontal axis.
const X_AXIS_HEIGHT: f64 = 30.0;

/// How a series is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Dots, with error bars.
    Points,
    /// A line, with an error band.
    Line,
    /// A thin line, for a trajectory that crosses itself.
    Trail,
    /// Bars up from zero, with error bars, side by side with those of the chart's other series.
    Bars,
}

/// A data series. Series with equal names have the same colour, and those with a name are in the
/// legend.
#[derive(Clone, Debug)]
pub struct Series {
    /// The label in the legend.
    pub name: String,
    /// How the series is drawn.
    pub shape: Shape,
    /// For each point: x, y, and the half-width of the error interval of y. All must be finite.
    pub points: Vec<[f64; 3]>,
}

/// A plot with one pair of axes.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    /// The titles of the horizontal and the vertical axis.
    pub axis_titles: [String; 2],
    /// The series, from back to front.
    pub series: Vec<Series>,
    /// Intervals, which are drawn behind the series.
    pub intervals: Vec<Intervals>,
    /// Whether both axes have the same range, with a line at y = x.
    pub has_identity_line: bool,
    /// Intervals of the horizontal axis, each with its name and its start. Vertical lines separate
    /// them.
    pub periods: Vec<(String, f64)>,
    /// Whether the horizontal axis has only integer ticks.
    pub is_counted: bool,
    /// If not empty, the tick labels of the horizontal axis at 0, 1, 2 and so on.
    pub categories: Vec<String>,
    /// Whether the vertical axis is logarithmic. Every y must then be positive.
    pub is_logarithmic: bool,
    /// Values that the range of the vertical axis includes, in addition to the data.
    pub required_y_values: Vec<f64>,
    /// Whether both axes have the same scale.
    pub is_to_scale: bool,
    /// Walls, each as its minimum and its maximum corner. Axes with an equal aspect ratio include
    /// them.
    pub walls: Vec<[[f64; 2]; 2]>,
    /// The label of each point of the first series, or an empty list.
    pub point_labels: Vec<String>,
}

impl Chart {
    fn compute_axis_scales(&self) -> [AxisScale; 2] {
        let iter_points = || self.series.iter().flat_map(|series| &series.points);
        let iter_limits = || self.intervals.iter().flat_map(|intervals| &intervals.limits);
        let iter_x_values = || iter_points().chain(iter_limits()).map(|point| point[0]);
        let iter_y_values = || {
            let error_limits = iter_points().flat_map(|[_, y, error]| [y - error, y + error]);
            error_limits.chain(iter_limits().flat_map(|&[_, lower, upper]| [lower, upper]))
        };
        if self.has_identity_line {
            return [(); 2].map(|()| AxisScale::linear(iter_x_values().chain(iter_y_values())));
        }
        if self.is_to_scale {
            let iter_wall_coordinates =
                |axis: usize| self.walls.as_flattened().iter().map(move |corner| corner[axis]);
            let scales = [
                AxisScale::linear(iter_x_values().chain(iter_wall_coordinates(0))),
                AxisScale::linear(iter_y_values().chain(iter_wall_coordinates(1))),
            ];
            let half_range =
                0.5 * scales.iter().map(|scale| scale.high - scale.low).fold(0.0, f64::max);
            return scales.map(|scale| {
                AxisScale::linear(
                    [-half_range, half_range]
                        .into_iter()
                        .map(|offset| scale.low.midpoint(scale.high) + offset),
                )
            });
        }
        let mut x_scale = if self.categories.is_empty() {
            AxisScale::linear(iter_x_values())
        } else {
            AxisScale::categorical(&self.categories)
        };
        if self.is_counted {
            x_scale.ticks.retain(|(tick, _)| tick.fract() == 0.0);
            for (_, label) in &mut x_scale.ticks {
                *label = label.trim_end_matches(".0").into();
            }
        }
        let baseline = self.series.iter().any(|series| series.shape == Shape::Bars).then_some(0.0);
        [
            x_scale,
            if self.is_logarithmic {
                AxisScale::logarithmic(iter_y_values())
            } else {
                AxisScale::linear(
                    iter_y_values().chain(baseline).chain(self.required_y_values.iter().copied()),
                )
            },
        ]
    }

    fn draw(
        &self,
        canvas: &mut Canvas,
        area: Rectangle,
        margin: f64,
        get_color: impl Fn(&str) -> &'static str,
    ) {
        let [x_scale, y_scale] = self.compute_axis_scales();
        let map_to_canvas = |x: f64, y: f64| {
            [
                area.left + x_scale.normalize(x) * area.width,
                area.bottom() - y_scale.normalize(y) * area.height,
            ]
        };
        if self.has_identity_line {
            canvas.draw_path(
                &format_polyline([[area.left, area.bottom()], [area.right(), area.top]]),
                "none",
                "#aaaaaa",
                0.5,
            );
        }
        let get_period_start = |index: usize| {
            self.periods.get(index).map_or(area.right(), |(_, x)| {
                map_to_canvas(*x, 0.0)[0].clamp(area.left, area.right())
            })
        };
        for (index, (name, _)) in self.periods.iter().enumerate() {
            let (left, right) = (
                if index == 0 { area.left } else { get_period_start(index) },
                get_period_start(index + 1),
            );
            if index > 0 {
                canvas.draw_path(
                    &format_polyline([[left, area.top], [left, area.bottom()]]),
                    "none",
                    "#aaaaaa",
                    0.5,
                );
            }
            let font_size = (TICK_FONT_SIZE * (right - left)
                / measure_text_width(name, TICK_FONT_SIZE).max(1.0))
            .clamp(5.0, TICK_FONT_SIZE);
            canvas.draw_text(
                [(left + right) / 2.0, area.top - 3.0],
                &truncate_to_width(name, font_size, right - left + 2.0),
                TextStyle::new(font_size, "middle"),
            );
        }
        for intervals in &self.intervals {
            intervals.draw(canvas, map_to_canvas, area.width, get_color(&intervals.name));
        }
        self.draw_series(canvas, map_to_canvas, |series| get_color(&series.name));
        let points = self
            .series
            .iter()
            .flat_map(|series| &series.points)
            .map(|&[x, y, _]| map_to_canvas(x, y));
        draw_point_labels(canvas, points.zip(&self.point_labels));
        canvas.draw_path(
            &format_polyline([
                [area.left, area.top],
                [area.left, area.bottom()],
                [area.right(), area.bottom()],
            ]),
            "none",
            FOREGROUND_COLOR,
            0.5,
        );
        let max_label_width = x_scale
            .ticks
            .iter()
            .map(|(_, label)| measure_text_width(label, TICK_FONT_SIZE))
            .fold(0.0, f64::max);
        let is_crowded = (max_label_width + 4.0) * x_scale.ticks.len() as f64 > area.width;
        let tick_step = if is_crowded && self.categories.is_empty() { 2 } else { 1 };
        for (value, label) in x_scale.ticks.iter().step_by(tick_step) {
            let [x, _] = map_to_canvas(*value, 0.0);
            canvas.draw_line([x, area.bottom()], [x, area.bottom() + 2.0]);
            canvas.draw_text(
                [x, area.bottom() + 7.0],
                label,
                TextStyle::new(TICK_FONT_SIZE, "middle"),
            );
        }
        for (value, label) in &y_scale.ticks {
            let [_, y] = map_to_canvas(0.0, *value);
            canvas.draw_line([area.left - 2.0, y], [area.left, y]);
            canvas.draw_text([area.left - 3.5, y], label, TextStyle::new(TICK_FONT_SIZE, "end"));
        }
        let ([x_title, y_title], style) = (
            self.axis_titles
                .each_ref()
                .map(|title| truncate_to_width(title, TITLE_FONT_SIZE, area.height + 20.0)),
            TextStyle::new(TITLE_FONT_SIZE, "middle"),
        );
        canvas.draw_text([area.left + area.width / 2.0, area.bottom() + 18.5], &x_title, style);
        canvas.draw_text(
            [area.left - margin + TITLE_FONT_SIZE, area.top + area.height / 2.0],
            &y_title,
            style.with_rotation(),
        );
    }

    fn draw_series(
        &self,
        canvas: &mut Canvas,
        map_to_canvas: impl Fn(f64, f64) -> [f64; 2],
        get_color: impl Fn(&Series) -> &'static str,
    ) {
        let format_rectangle = |[[left, bottom], [right, top]]: [[f64; 2]; 2]| {
            format_polyline(
                [(left, bottom), (left, top), (right, top), (right, bottom), (left, bottom)]
                    .map(|(x, y)| map_to_canvas(x, y)),
            )
        };
        if !self.walls.is_empty() {
            canvas.draw_path(
                &self.walls.iter().copied().map(format_rectangle).collect::<String>(),
                &format!("#{WALL_COLOR:x}"),
                "none",
                0.0,
            );
        }
        let (map_to_canvas, mut lines) = (&map_to_canvas, Vec::<Vec<[f64; 2]>>::new());
        for series in &self.series {
            let iter_offset_points = |error_sign: f64| {
                series
                    .points
                    .iter()
                    .map(move |&[x, y, error]| map_to_canvas(x, y + error_sign * error))
            };
            let format_error_bars = || {
                iter_offset_points(1.0)
                    .zip(iter_offset_points(-1.0))
                    .filter(|(top, bottom)| top != bottom)
                    .map(|(top, bottom)| format_polyline([top, bottom]))
                    .collect::<String>()
            };
            match series.shape {
                Shape::Trail => canvas.draw_path(
                    &format_polyline(iter_offset_points(0.0)),
                    "none",
                    get_color(series),
                    0.25,
                ),
                Shape::Line => {
                    canvas.draw_band(
                        &format_polyline(
                            iter_offset_points(1.0).chain(iter_offset_points(-1.0).rev()),
                        ),
                        get_color(series),
                    );
                    let line: Vec<_> = iter_offset_points(0.0).collect();
                    match lines
                        .iter()
                        .filter(|previous_line| is_occluding(&line, previous_line))
                        .count()
                    {
                        0 => canvas.draw_path(
                            &format_polyline(iter_offset_points(0.0)),
                            "none",
                            get_color(series),
                            1.0,
                        ),
                        occluded_count => canvas.draw_dashed_path(
                            &format_polyline(iter_offset_points(0.0)),
                            get_color(series),
                            1.0 / (occluded_count + 1) as f64,
                        ),
                    }
                    lines.push(line);
                }
                Shape::Bars => {
                    let half_width = 0.3 / self.series.len() as f64;
                    for &[x, y, _] in &series.points {
                        canvas.draw_path(
                            &format_rectangle([[x - half_width, 0.0], [x + half_width, y]]),
                            get_color(series),
                            get_color(series),
                            0.6,
                        );
                    }
                    canvas.draw_path(&format_error_bars(), "none", FOREGROUND_COLOR, 0.6);
                }
                Shape::Points => {
                    canvas.draw_path(&format_error_bars(), "none", get_color(series), 0.6);
                    let radius = if series.points.len() > 50 { 1.0 } else { 1.7 };
                    for point in iter_offset_points(0.0) {
                        canvas.draw_circle(point, radius, get_color(series), "none", 0.0);
                    }
                }
            }
        }
    }
}

/// Whether a solid `line` would cover over 90% of `previous_line`.
fn is_occluding(line: &[[f64; 2]], previous_line: &[[f64; 2]]) -> bool {
    let covered_count = line
        .iter()
        .zip(previous_line)
        .filter(|(a, b)| (a[0] - b[0]).hypot(a[1] - b[1]) < 0.5)
        .count();
    10 * covered_count > 9 * previous_line.len()
}

/// Draws each label next to its point, at the first position where it overlaps no point or previous
/// label.
fn draw_point_labels<'a>(
    canvas: &mut Canvas,
    labeled_points: impl Iterator<Item = ([f64; 2], &'a String)> + Clone,
) {
    const FONT_SIZE: f64 = 5.5;
    let mut occupied_boxes: Vec<([f64; 2], f64)> =
        labeled_points.clone().map(|(point, _)| (point, 0.0)).collect();
    for ([x, y], label) in labeled_points {
        let label = truncate_to_width(label, FONT_SIZE, 40.0);
        let half_width = measure_text_width(&label, FONT_SIZE) / 2.0;
        let directions = [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [1, 1], [-1, -1], [-1, 1]];
        let candidate_positions = directions.map(|[x_direction, y_direction]| {
            [
                x + f64::from(x_direction) * (half_width + 2.5),
                y + f64::from(y_direction) * FONT_SIZE,
            ]
        });
        let is_free = |[x, y]: &[f64; 2]| {
            occupied_boxes.iter().all(|([other_x, other_y], other_half_width)| {
                (x - other_x).abs() > half_width + other_half_width + 1.0
                    || (y - other_y).abs() > 0.85 * FONT_SIZE
            })
        };
        let position =
            candidate_positions.into_iter().find(is_free).unwrap_or(candidate_positions[0]);
        canvas.draw_text(position, &label, TextStyle::new(FONT_SIZE, "middle"));
        occupied_boxes.push((position, half_width));
    }
}

/// Returns each distinct name in `charts`, with the shape of its series or `None` for intervals.
fn list_legend_entries(charts: &[Chart]) -> Vec<(&str, Option<Shape>)> {
    let series = charts.iter().flat_map(|chart| &chart.series);
    let intervals = charts.iter().flat_map(|chart| &chart.intervals);
    let candidates = (series.map(|series| (&*series.name, Some(series.shape))))
        .chain(intervals.map(|intervals| (&*intervals.name, None)));
    let mut entries: Vec<(&str, Option<Shape>)> = Vec::new();
    for (name, shape) in candidates {
        if !name.is_empty() && entries.iter().all(|&(entry_name, _)| entry_name != name) {
            entries.push((name, shape));
        }
    }
    entries
}

/// Draws `charts` in a grid, below one legend.
///
/// # Errors
///
/// Fails unless there are from 1 to 60 charts.
pub fn draw_charts(charts: &[Chart]) -> Result<Figure> {
    if !(1..=MAX_CHARTS).contains(&charts.len()) {
        return Err(Error::usage(format!(
            "a figure holds from 1 to {MAX_CHARTS} charts, not {}",
            charts.len()
        )));
    }
    let column_count = if charts.len() == 4 { 2 } else { charts.len().min(3) };
    let axis_length = if column_count < 3 && charts.len() < 3 { 170.0 } else { 118.0 };
    let y_ticks = charts
        .iter()
        .flat_map(|chart| chart.compute_axis_scales().into_iter().last())
        .flat_map(|y_scale| y_scale.ticks);
    let margin =
        y_ticks.map(|(_, label)| measure_text_width(&label, TICK_FONT_SIZE)).fold(0.0, f64::max)
            + 2.0 * TITLE_FONT_SIZE
            + 4.0;
    let width = column_count as f64 * (margin + axis_length + OUTER_MARGIN) + OUTER_MARGIN;

    let legend_entries = list_legend_entries(charts);
    let get_color = |name: &str| {
        let index = legend_entries.iter().position(|&(entry_name, _)| entry_name == name);
        SERIES_COLORS[index.unwrap_or(0) % SERIES_COLORS.len()]
    };
    let (mut canvas, mut x, mut y) =
        (Canvas::default(), margin, OUTER_MARGIN + TICK_FONT_SIZE / 2.0);
    for &(name, shape) in &legend_entries {
        let color = get_color(name);
        let name = truncate_to_width(name, TICK_FONT_SIZE, axis_length);
        let entry_width = measure_text_width(&name, TICK_FONT_SIZE) + 13.0;
        if x + entry_width > width && x > margin {
            (x, y) = (margin, y + TICK_FONT_SIZE + 3.0);
        }
        match shape {
            None => canvas.draw_band(
                &format_polyline([
                    [x, y - 2.5],
                    [x + 10.0, y - 2.5],
                    [x + 10.0, y + 2.5],
                    [x, y + 2.5],
                ]),
                color,
            ),
            Some(Shape::Points) => canvas.draw_circle([x + 5.0, y], 1.7, color, "none", 0.0),
            Some(Shape::Bars) => {
                canvas.draw_path(&format_polyline([[x + 2.0, y], [x + 9.0, y]]), "none", color, 5.0)
            }
            Some(Shape::Line | Shape::Trail) => {
                canvas.draw_path(&format_polyline([[x, y], [x + 10.0, y]]), "none", color, 1.0)
            }
        }
        canvas.draw_text([x + 13.0, y], &name, TextStyle::new(TICK_FONT_SIZE, "start"));
        x += entry_width + 10.0;
    }
    let top = if legend_entries.is_empty() { OUTER_MARGIN + 4.0 } else { y + TICK_FONT_SIZE + 8.0 };
    for (index, chart) in charts.iter().enumerate() {
        let (left, top) = (
            margin + (index % column_count) as f64 * (margin + axis_length + OUTER_MARGIN),
            top + (index / column_count) as f64 * (axis_length + X_AXIS_HEIGHT + OUTER_MARGIN),
        );
        chart.draw(
            &mut canvas,
            Rectangle { left, top, width: axis_length, height: axis_length },
            margin,
            get_color,
        );
    }
    Ok(canvas.into_figure(
        width,
        top + charts.len().div_ceil(column_count) as f64
            * (axis_length + X_AXIS_HEIGHT + OUTER_MARGIN)
            - OUTER_MARGIN,
    ))
}
