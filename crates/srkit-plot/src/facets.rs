//! A grid of titled panels with one colour bar.

use std::borrow::Cow;

use srkit_core::message::format_integer;
use srkit_core::{Error, Result};

use crate::Figure;
use crate::canvas::{Canvas, Rectangle, TextStyle};
use crate::color::ColorScale;
use crate::font::{TICK_FONT_SIZE, TITLE_FONT_SIZE, measure_text_width, truncate_to_width};

const MAX_PANELS: usize = 400;
/// The total width of a row of panels, so that the figure fits across a journal's page.
const PAGE_WIDTH: f64 = 400.0;
const OUTER_MARGIN: f64 = 6.0;
const PANEL_GAP: f64 = 10.0;

/// The data of one panel.
#[derive(Clone, Debug)]
pub struct Panel<'a> {
    /// The lines of the title.
    pub title: Vec<String>,
    /// A row-major matrix, or one value for each state.
    pub values: Cow<'a, [f64]>,
    /// The states to highlight on a maze or a graph.
    pub highlighted_states: Vec<usize>,
}

/// The panels of a figure, in row-major order.
#[derive(Clone, Debug, Default)]
pub struct Facets<'a> {
    /// The panels.
    pub panels: Vec<Panel<'a>>,
    /// The preferred number of panels in a row. It is ignored if the grid would be far from square.
    pub panels_per_row: usize,
    /// The title of the colour bar.
    pub color_bar_title: String,
    /// Annotations that apply to every panel, in a smaller font next to the colour bar.
    pub notes: Vec<String>,
    /// Whether the values are unordered category numbers, from 1.
    pub has_groups: bool,
}

/// The size of each panel, and the margins that the outer panels need for their axes.
pub(crate) struct PanelLayout {
    pub width: f64,
    pub height: f64,
    pub left_margin: f64,
    pub bottom_margin: f64,
}

/// The position of a panel in the figure.
pub(crate) struct PanelPosition {
    /// The index of the panel.
    pub index: usize,
    pub area: Rectangle,
    pub is_leftmost: bool,
    /// Whether no panel is below it.
    pub is_bottommost: bool,
}

impl Facets<'_> {
    fn count_columns(&self) -> usize {
        let panel_count = self.panels.len();
        let square_column_count = if panel_count <= 3 {
            panel_count
        } else {
            (panel_count as f64).sqrt().ceil() as usize
        };
        let is_preference_usable = self.panels_per_row > 1
            && self.panels_per_row <= (2 * square_column_count).max(5)
            && panel_count / self.panels_per_row <= 2 * square_column_count
            && (self.panels_per_row < panel_count || panel_count <= 5);
        if is_preference_usable { self.panels_per_row } else { square_column_count.max(1) }
    }

    /// Returns a copy with other `panels`.
    pub(crate) fn with_panels<'other>(&self, panels: Vec<Panel<'other>>) -> Facets<'other> {
        Facets {
            panels,
            panels_per_row: self.panels_per_row,
            color_bar_title: self.color_bar_title.clone(),
            notes: self.notes.clone(),
            has_groups: self.has_groups,
        }
    }

    /// Returns the length of a panel's longer edge.
    pub(crate) fn get_panel_size(&self) -> f64 {
        (PAGE_WIDTH / self.count_columns() as f64).clamp(72.0, 240.0)
    }

    /// Draws the titles and the colour bar, and calls `draw_panel` for each panel.
    pub(crate) fn draw_panels(
        &self,
        layout: &PanelLayout,
        draw_panel: impl Fn(&mut Canvas, &Panel, &PanelPosition, &ColorScale) -> Result<()>,
    ) -> Result<Figure> {
        let (panel_count, column_count) = (self.panels.len(), self.count_columns());
        if !(1..=MAX_PANELS).contains(&panel_count) {
            return Err(Error::usage(format!(
                "a figure holds up to {MAX_PANELS} panels, and this one would have {}",
                format_integer(panel_count)
            ))
            .with_hint("draw fewer settings, groups or rows at once"));
        }
        let scale = ColorScale::from_values(
            self.panels.iter().flat_map(|panel| panel.values.iter()),
            self.has_groups,
        );
        let slot_width = layout.width.max(72.0);
        let max_title_width = self
            .panels
            .iter()
            .flat_map(|panel| &panel.title)
            .map(|line| measure_text_width(line, TITLE_FONT_SIZE))
            .fold(1.0, f64::max);
        let title_size =
            (TITLE_FONT_SIZE * slot_width / max_title_width).clamp(6.0, TITLE_FONT_SIZE);
        let title_line_count = self.panels.iter().map(|panel| panel.title.len()).max().unwrap_or(0);
        let title_height = title_line_count as f64 * (title_size + 2.5) + 2.0;
        let grid_height = panel_count.div_ceil(column_count) as f64
            * (title_height + layout.height + PANEL_GAP)
            - PANEL_GAP
            - title_height;
        let note_widths = self.notes.iter().map(|note| measure_text_width(note, TICK_FONT_SIZE));
        let bar_height = note_widths
            .fold(measure_text_width(&self.color_bar_title, TITLE_FONT_SIZE), f64::max)
            .max(grid_height.clamp(72.0, 240.0));
        let (left, top) = (
            OUTER_MARGIN + layout.left_margin,
            OUTER_MARGIN + title_height.max((bar_height - grid_height) / 2.0),
        );

        let mut canvas = Canvas::default();
        for (index, panel) in self.panels.iter().enumerate() {
            let area = Rectangle {
                left: left
                    + (index % column_count) as f64 * (slot_width + PANEL_GAP)
                    + (slot_width - layout.width) / 2.0,
                top: top
                    + (index / column_count) as f64 * (title_height + layout.height + PANEL_GAP),
                width: layout.width,
                height: layout.height,
            };
            for (line_index, line) in panel.title.iter().rev().enumerate() {
                let point = [
                    area.left + area.width / 2.0,
                    area.top - (line_index as f64 + 0.5) * (title_size + 2.5) - 1.5,
                ];
                canvas.draw_text(
                    point,
                    &truncate_to_width(line, title_size, slot_width + PANEL_GAP / 2.0),
                    TextStyle::new(title_size, "middle"),
                );
            }
            draw_panel(
                &mut canvas,
                panel,
                &PanelPosition {
                    index,
                    area,
                    is_leftmost: index % column_count == 0,
                    is_bottommost: index + column_count >= panel_count,
                },
                &scale,
            )?;
        }
        let bar = Rectangle {
            left: left + column_count as f64 * (slot_width + PANEL_GAP),
            top: top + (grid_height - bar_height) / 2.0,
            width: 8.0,
            height: bar_height,
        };
        let right = scale.draw_color_bar(&mut canvas, bar, &self.color_bar_title, &self.notes)?;
        Ok(canvas.into_figure(
            right + OUTER_MARGIN,
            (top + grid_height + layout.bottom_margin).max(bar.bottom()) + OUTER_MARGIN,
        ))
    }
}
