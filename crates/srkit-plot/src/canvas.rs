//! Writing SVG.

use std::fmt::Write;

use base64::Engine;

use crate::Figure;

pub const FOREGROUND_COLOR: &str = "#222222";

/// Escapes `text` for the content of an SVG or HTML element. Control characters become spaces,
/// because XML cannot contain them, even escaped.
pub fn escape_xml(text: &str) -> String {
    let text = text.replace(
        |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}'),
        " ",
    );
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Formats `points` as SVG path data for straight segments.
pub fn format_polyline(points: impl IntoIterator<Item = [f64; 2]>) -> String {
    points
        .into_iter()
        .enumerate()
        .map(|(index, [x, y])| format!("{}{x:.2} {y:.2}", if index == 0 { 'M' } else { 'L' }))
        .collect()
}

#[derive(Clone, Copy, Debug)]
pub struct Rectangle {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Rectangle {
    pub fn right(self) -> f64 {
        self.left + self.width
    }

    pub fn bottom(self) -> f64 {
        self.top + self.height
    }

    fn format_attributes(self) -> String {
        format!(
            r#"x="{:.2}" y="{:.2}" width="{:.2}" height="{:.2}""#,
            self.left, self.top, self.width, self.height
        )
    }
}

/// The style of a line of text, which is vertically centred on its anchor point.
#[derive(Clone, Copy)]
pub struct TextStyle<'a> {
    pub font_size: f64,
    /// `start`, `middle` or `end`.
    pub anchor: &'a str,
    /// Whether the text is rotated to read from bottom to top.
    pub is_rotated: bool,
    pub color: &'a str,
}

impl<'a> TextStyle<'a> {
    pub fn new(font_size: f64, anchor: &'a str) -> Self {
        Self { font_size, anchor, is_rotated: false, color: FOREGROUND_COLOR }
    }

    pub fn with_rotation(self) -> Self {
        Self { is_rotated: true, ..self }
    }
}

/// The elements of an SVG document, from back to front.
#[derive(Default)]
pub struct Canvas(String);

impl Canvas {
    fn write_element(&mut self, element: std::fmt::Arguments) {
        let _infallible_result = writeln!(self.0, "{element}");
    }

    pub fn draw_text(&mut self, [x, y]: [f64; 2], text: &str, style: TextStyle) {
        let TextStyle { font_size, anchor, is_rotated, color } = style;
        let text = escape_xml(text);
        let (rotation, baseline) = (if is_rotated { " rotate(-90)" } else { "" }, 0.36 * font_size);
        self.write_element(format_args!(
            r#"<text transform="translate({x:.2} {y:.2}){rotation}" y="{baseline:.2}" font-size="{font_size:.1}" text-anchor="{anchor}" fill="{color}">{text}</text>"#
        ));
    }

    /// Strokes or fills `path`, which is SVG path data.
    pub fn draw_path(&mut self, path: &str, fill: &str, stroke: &str, stroke_width: f64) {
        self.write_element(format_args!(
            r#"<path d="{path}" fill="{fill}" stroke="{stroke}" stroke-width="{stroke_width:.2}"/>"#
        ));
    }

    /// Strokes `path` with dashes that cover `dash_fraction` of it, so that a line beneath it stays
    /// visible.
    pub fn draw_dashed_path(&mut self, path: &str, stroke: &str, dash_fraction: f64) {
        let (dash, gap) = (9.0 * dash_fraction, 9.0 * (1.0 - dash_fraction));
        self.write_element(format_args!(
            r#"<path d="{path}" fill="none" stroke="{stroke}" stroke-dasharray="{dash:.2} {gap:.2}"/>"#
        ));
    }

    /// Fills `path` with a translucent colour.
    pub fn draw_band(&mut self, path: &str, fill: &str) {
        self.write_element(format_args!(r#"<path d="{path}" fill="{fill}" fill-opacity="0.2"/>"#));
    }

    pub fn draw_line(&mut self, [x, y]: [f64; 2], [to_x, to_y]: [f64; 2]) {
        self.draw_path(
            &format!("M{x:.2} {y:.2}L{to_x:.2} {to_y:.2}"),
            "none",
            FOREGROUND_COLOR,
            0.5,
        );
    }

    pub fn draw_outline(&mut self, area: Rectangle, stroke: &str, stroke_width: f64) {
        self.write_element(format_args!(
            r#"<rect {} fill="none" stroke="{stroke}" stroke-width="{stroke_width}"/>"#,
            area.format_attributes()
        ));
    }

    pub fn draw_circle(
        &mut self,
        [x, y]: [f64; 2],
        radius: f64,
        fill: &str,
        stroke: &str,
        stroke_width: f64,
    ) {
        self.write_element(format_args!(
            r#"<circle cx="{x:.2}" cy="{y:.2}" r="{radius:.2}" fill="{fill}" stroke="{stroke}" stroke-width="{stroke_width:.2}"/>"#
        ));
    }

    /// Scales `png` to fill `area`, without smoothing.
    pub fn draw_image(&mut self, area: Rectangle, png: &[u8]) {
        let data = base64::engine::general_purpose::STANDARD.encode(png);
        self.write_element(format_args!(
            r#"<image {} preserveAspectRatio="none" image-rendering="optimizeSpeed" style="image-rendering:pixelated" xlink:href="data:image/png;base64,{data}"/>"#,
            area.format_attributes()
        ));
    }

    pub fn into_figure(self, width: f64, height: f64) -> Figure {
        let (width, height) = (width.ceil(), height.ceil());
        let namespaces =
            r#"xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink""#;
        let size_attributes =
            format!(r#"width="{width}pt" height="{height}pt" viewBox="0 0 {width} {height}""#);
        let background = format!(r#"<rect width="{width}" height="{height}" fill="white"/>"#);
        Figure::new(format!(
            "<svg {namespaces} {size_attributes} font-family=\"DejaVu Sans, Verdana, sans-serif\">\n{background}\n{}</svg>\n",
            self.0
        ))
    }
}
