//! A complete figure, and its rendering as SVG, PNG or PDF.

use krilla::geom::Size;
use krilla::page::PageSettings;
use krilla_svg::{SurfaceExt, SvgSettings};
use resvg::{tiny_skia, usvg};
use serde::{Deserialize, Serialize};
use srkit_core::{Error, Result};

use crate::font::has_glyph;

const DOTS_PER_INCH: f32 = 300.0;
/// A PNG of hundreds of panels has a lower resolution, so that its width and height stay within
/// this limit.
const MAX_PIXEL_DIMENSION: f32 = 6000.0;

/// The file format of a figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FigureFormat {
    /// A raster image at 300 dpi.
    Png,
    /// Vector graphics with editable text.
    Svg,
    /// Vector graphics with an embedded font.
    Pdf,
}

impl FigureFormat {
    /// Returns the format with the lower-case `extension`.
    pub fn named(extension: &str) -> Option<Self> {
        match extension {
            "png" => Some(Self::Png),
            "svg" => Some(Self::Svg),
            "pdf" => Some(Self::Pdf),
            _ => None,
        }
    }
}

/// A complete figure, stored as SVG.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figure {
    svg: String,
}

pub(crate) fn create_render_error(cause: impl std::fmt::Debug) -> Error {
    Error::data(format!("the figure could not be drawn ({cause:?})"))
}

impl Figure {
    /// Creates a figure from the text that [`Figure::svg`] returned.
    pub fn new(svg: String) -> Self {
        Self { svg }
    }

    /// Returns the figure as SVG.
    pub fn svg(&self) -> &str {
        &self.svg
    }

    /// Returns the bytes of a file in `format`.
    ///
    /// # Errors
    ///
    /// Fails if the SVG cannot be parsed or rendered.
    pub fn render(&self, format: FigureFormat) -> Result<Vec<u8>> {
        match format {
            FigureFormat::Svg => Ok(self.svg.clone().into_bytes()),
            FigureFormat::Png => encode_png(&self.parse_tree()?),
            FigureFormat::Pdf => encode_pdf(&self.parse_tree()?),
        }
    }

    /// Rasterises the figure as for a PNG, and returns its width and its RGBA pixels in row-major
    /// order.
    ///
    /// # Errors
    ///
    /// Fails if the SVG cannot be parsed or rendered.
    pub fn pixels(&self) -> Result<(usize, Vec<u8>)> {
        rasterize(&self.parse_tree()?).map(|(pixmap, _)| (pixmap.width() as usize, pixmap.take()))
    }

    fn parse_tree(&self) -> Result<usvg::Tree> {
        // At 72 dpi, the tree's units are points.
        let mut options = usvg::Options { dpi: 72.0, ..usvg::Options::default() };
        options.fontdb_mut().load_font_data(dejavu::sans::regular().to_vec());
        if self.svg.chars().any(|character| !character.is_ascii() && !has_glyph(character)) {
            options.fontdb_mut().load_system_fonts();
        }
        usvg::Tree::from_str(&self.svg, &options).map_err(create_render_error)
    }
}

/// Returns the rendered pixels, and the number of pixels per point.
fn rasterize(tree: &usvg::Tree) -> Result<(tiny_skia::Pixmap, f32)> {
    let size = tree.size();
    let pixels_per_point =
        (DOTS_PER_INCH / 72.0).min(MAX_PIXEL_DIMENSION / size.width().max(size.height()));
    let (width, height) =
        ((size.width() * pixels_per_point) as u32, (size.height() * pixels_per_point) as u32);
    let mut pixmap =
        tiny_skia::Pixmap::new(width, height).ok_or_else(|| create_render_error(size))?;
    pixmap.fill(tiny_skia::Color::WHITE);
    resvg::render(
        tree,
        tiny_skia::Transform::from_scale(pixels_per_point, pixels_per_point),
        &mut pixmap.as_mut(),
    );
    Ok((pixmap, pixels_per_point))
}

fn encode_png(tree: &usvg::Tree) -> Result<Vec<u8>> {
    let (pixmap, pixels_per_point) = rasterize(tree)?;
    let rgb_bytes: Vec<u8> = pixmap
        .data()
        .as_chunks()
        .0
        .iter()
        .flat_map(|&[red, green, blue, _]| [red, green, blue])
        .collect();
    let pixels_per_metre = (pixels_per_point * 72.0 / 0.0254).round() as u32;
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, pixmap.width(), pixmap.height());
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_pixel_dims(Some(png::PixelDimensions {
        xppu: pixels_per_metre,
        yppu: pixels_per_metre,
        unit: png::Unit::Meter,
    }));
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(&rgb_bytes))
        .map_err(create_render_error)?;
    Ok(bytes)
}

fn encode_pdf(tree: &usvg::Tree) -> Result<Vec<u8>> {
    let size = Size::from_wh(tree.size().width(), tree.size().height())
        .ok_or_else(|| create_render_error(tree.size()))?;
    let mut document = krilla::Document::new();
    let mut page = document.start_page_with(PageSettings::new(size));
    let mut surface = page.surface();
    surface
        .draw_svg(tree, size, SvgSettings::default())
        .ok_or_else(|| create_render_error(size))?;
    surface.finish();
    page.finish();
    document.finish().map_err(create_render_error)
}
