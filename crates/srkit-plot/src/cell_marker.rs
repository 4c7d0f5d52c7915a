//! Markers on the cells of a maze or a matrix.

use crate::canvas::{Canvas, FOREGROUND_COLOR, TextStyle, format_polyline};
use crate::font::TICK_FONT_SIZE;

/// Smaller cells have no markers, which would hide their colours.
const MIN_CELL_SIZE: f64 = 3.5;

/// A marker that is drawn on a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellMarker {
    /// An arrowhead, whose direction is a row offset and a column offset.
    Arrow([isize; 2]),
    /// A ring, for a cell that ends an episode.
    Goal,
    /// A proportion, in hundredths.
    Proportion(u8),
}

impl CellMarker {
    pub(crate) fn draw(
        self,
        canvas: &mut Canvas,
        [x, y]: [f64; 2],
        cell_size: f64,
        has_dark_background: bool,
    ) {
        let (color, radius) = (
            if has_dark_background { "white" } else { FOREGROUND_COLOR },
            (0.25 * cell_size).min(4.0),
        );
        match self {
            _ if cell_size < MIN_CELL_SIZE => {}
            Self::Goal => canvas.draw_circle([x, y], radius, "none", color, 0.35 * radius),
            Self::Proportion(hundredths) => {
                let style = TextStyle {
                    color,
                    ..TextStyle::new(TICK_FONT_SIZE.min(0.4 * cell_size), "middle")
                };
                canvas.draw_text([x, y], &format!("{:.2}", f64::from(hundredths) / 100.0), style);
            }
            Self::Arrow(direction) => {
                let [y_offset, x_offset] = direction.map(|step| step as f64 * radius);
                let compute_vertex = |axial_offset: f64, lateral_offset: f64| {
                    [
                        x + axial_offset * x_offset + lateral_offset * y_offset,
                        y + axial_offset * y_offset + lateral_offset * x_offset,
                    ]
                };
                let vertices = [
                    compute_vertex(1.0, 0.0),
                    compute_vertex(-0.8, 0.65),
                    compute_vertex(-0.35, 0.0),
                    compute_vertex(-0.8, -0.65),
                ];
                canvas.draw_path(&format_polyline(vertices), color, "none", 0.0);
            }
        }
    }
}
