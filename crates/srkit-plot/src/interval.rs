//! Intervals with explicit limits, which need not be symmetric about a point.

use crate::canvas::{Canvas, format_polyline};

/// How [`Intervals`] are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntervalShape {
    /// A thin vertical line for each interval.
    Lines,
    /// A translucent vertical bar for each interval.
    Bars,
    /// A translucent band that joins consecutive intervals.
    Band,
}

/// Vertical intervals. They have the colour and the legend entry of a [`Series`](crate::Series) with
/// the same name, or else their own.
#[derive(Clone, Debug)]
pub struct Intervals {
    /// The label in the legend.
    pub name: String,
    /// How the intervals are drawn.
    pub shape: IntervalShape,
    /// For each interval: x, and the lower and the upper limit of y. All must be finite.
    pub limits: Vec<[f64; 3]>,
}

impl Intervals {
    /// Draws the intervals in a chart whose horizontal axis has `axis_length`.
    pub(crate) fn draw(
        &self,
        canvas: &mut Canvas,
        map_to_canvas: impl Fn(f64, f64) -> [f64; 2],
        axis_length: f64,
        color: &str,
    ) {
        if self.limits.is_empty() {
            return;
        }
        let ends = (self.limits.iter())
            .map(|&[x, lower, upper]| [map_to_canvas(x, lower), map_to_canvas(x, upper)]);
        let spacing = axis_length / self.limits.len() as f64;
        match self.shape {
            IntervalShape::Lines => {
                let path: String = ends.map(format_polyline).collect();
                canvas.draw_path(&path, "none", color, (0.25 * spacing).clamp(0.2, 0.6));
            }
            IntervalShape::Bars => {
                let half_width = (0.36 * spacing).min(2.5);
                let format_bar = |[[x, bottom], [_, top]]: [[f64; 2]; 2]| {
                    let (left, right) = (x - half_width, x + half_width);
                    format_polyline([[left, bottom], [left, top], [right, top], [right, bottom]])
                };
                canvas.draw_band(&ends.map(format_bar).collect::<String>(), color);
            }
            IntervalShape::Band => {
                let lower_edge = ends.clone().map(|[lower, _]| lower);
                let upper_edge = ends.rev().map(|[_, upper]| upper);
                canvas.draw_band(&format_polyline(lower_edge.chain(upper_edge)), color);
            }
        }
    }
}
