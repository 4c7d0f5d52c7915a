//! The colour scale that is common to a figure's panels.

use colorous::Color;
use srkit_core::Result;

use crate::canvas::{Canvas, FOREGROUND_COLOR, Rectangle, TextStyle};
use crate::figure::create_render_error;
use crate::font::{TICK_FONT_SIZE, TITLE_FONT_SIZE, measure_text_width};
use crate::ticks::{create_tick, generate_ticks, round_up_step};

/// The sentinel for a cell that has no value and is not a wall.
pub const UNKNOWN: f64 = f64::NEG_INFINITY;

/// The largest palette index of a value. The next index is for a missing value, and the last for a
/// wall.
const MAX_VALUE_INDEX: u8 = 253;
const MISSING_VALUE_COLOR: Color = Color { r: 0xec, g: 0xe4, b: 0xd0 };
pub const WALL_COLOR: Color = Color { r: 0xb8, g: 0xb8, b: 0xb8 };
/// Images are upsampled to about this resolution, for viewers that smooth every image.
const UPSAMPLED_PIXELS_PER_POINT: f64 = 2.5;
/// Values are skewed if the mean of the positive ones is below this fraction of the maximum.
const SKEW_THRESHOLD: f64 = 0.15;

/// Viridis from the minimum to the maximum, or blue to red around zero if both signs are
/// substantial.
pub struct ColorScale {
    low: f64,
    high: f64,
    palette: Palette,
    /// Whether colours follow square roots, because a few large values would make the rest
    /// indistinguishable.
    is_square_root: bool,
    has_missing_values: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Palette {
    Sequential,
    Diverging,
    Categorical,
}

impl ColorScale {
    /// Creates the scale that covers zero and all `values`. NaN is a wall.
    pub fn from_values<'a>(values: impl Iterator<Item = &'a f64>, is_categorical: bool) -> Self {
        let (mut low, mut high, mut sum, mut positive_count) = (0f64, 0f64, 0.0, 0.0);
        let mut has_missing_values = false;
        for &value in values {
            if value == UNKNOWN {
                has_missing_values = true;
                continue;
            }
            (low, high) = (low.min(value), high.max(value));
            (sum, positive_count) = (sum + value.max(0.0), positive_count + f64::from(value > 0.0));
        }
        let (max_magnitude, is_square_root) =
            (high.max(-low), high > -low && sum < SKEW_THRESHOLD * high * positive_count);
        let (low, high, palette) = if is_categorical {
            (0.5, high + 0.5, Palette::Categorical)
        } else if high.min(-low) > 0.2 * max_magnitude {
            (-max_magnitude, max_magnitude, Palette::Diverging)
        } else {
            (low, if max_magnitude > 1e-300 { high } else { 1.0 }, Palette::Sequential)
        };
        Self {
            low,
            high,
            palette,
            is_square_root: is_square_root && palette == Palette::Sequential,
            has_missing_values,
        }
    }

    /// Returns the colour of the outline that highlights a state.
    pub fn get_highlight_color(&self) -> &'static str {
        if self.palette == Palette::Categorical { FOREGROUND_COLOR } else { "#e8590c" }
    }

    fn normalize(&self, value: f64) -> f64 {
        let transform_value = |value: f64| {
            if self.is_square_root { value.abs().sqrt().copysign(value) } else { value / 2.0 }
        };
        (transform_value(value) - transform_value(self.low))
            / (transform_value(self.high) - transform_value(self.low))
    }

    pub fn get_palette_index(&self, value: f64) -> u8 {
        match value {
            UNKNOWN => MAX_VALUE_INDEX + 1,
            _ if value.is_nan() => u8::MAX,
            _ => (self.normalize(value) * f64::from(MAX_VALUE_INDEX)).round() as u8,
        }
    }

    pub fn get_color(&self, palette_index: u8) -> Color {
        let fraction = f64::from(palette_index) / f64::from(MAX_VALUE_INDEX);
        match self.palette {
            _ if palette_index == u8::MAX => WALL_COLOR,
            _ if palette_index > MAX_VALUE_INDEX => MISSING_VALUE_COLOR,
            Palette::Sequential => colorous::VIRIDIS.eval_continuous(fraction),
            Palette::Diverging => colorous::RED_BLUE.eval_continuous(1.0 - fraction),
            // The palette's tenth colour is a grey, like the walls'.
            Palette::Categorical => {
                colorous::TABLEAU10[(fraction.min(0.999) * (self.high - self.low)) as usize % 9]
            }
        }
    }

    /// Whether markers on the colour at `palette_index` should be white.
    pub fn is_dark(&self, palette_index: u8) -> bool {
        let Color { r, g, b } = self.get_color(palette_index);
        0.3 * f64::from(r) + 0.59 * f64::from(g) + 0.11 * f64::from(b) < 135.0
    }

    /// Draws `palette_indices`, in rows of `width`, as one indexed image that fills `area`.
    pub fn draw_image(
        &self,
        canvas: &mut Canvas,
        area: Rectangle,
        palette_indices: &[u8],
        width: usize,
    ) -> Result<()> {
        let height = palette_indices.len() / width;
        let count_repeats = |length: f64, cell_count: usize| {
            ((UPSAMPLED_PIXELS_PER_POINT * length) as usize / cell_count).max(1)
        };
        let (x_repeat_count, y_repeat_count) =
            (count_repeats(area.width, width), count_repeats(area.height, height));
        let upsample_row = |row: &[u8]| {
            row.iter()
                .flat_map(|&palette_index| std::iter::repeat_n(palette_index, x_repeat_count))
                .collect::<Vec<_>>()
                .repeat(y_repeat_count)
        };
        let pixels: Vec<u8> = palette_indices.chunks(width).flat_map(upsample_row).collect();

        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(
            &mut png,
            (width * x_repeat_count) as u32,
            (height * y_repeat_count) as u32,
        );
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(
            (0..=u8::MAX)
                .flat_map(|palette_index| self.get_color(palette_index).as_array())
                .collect::<Vec<_>>(),
        );
        encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(&pixels))
            .map_err(create_render_error)?;
        canvas.draw_image(area, &png);
        canvas.draw_outline(area, FOREGROUND_COLOR, 0.5);
        Ok(())
    }

    /// Draws the colour bar in `area`, with its ticks, `title` and `notes` on the right. Returns
    /// the right edge.
    pub fn draw_color_bar(
        &self,
        canvas: &mut Canvas,
        area: Rectangle,
        title: &str,
        notes: &[String],
    ) -> Result<f64> {
        self.draw_image(canvas, area, &(0..=MAX_VALUE_INDEX).rev().collect::<Vec<_>>(), 1)?;
        let small_positive_tick = self.is_square_root.then(|| {
            create_tick(1, round_up_step(round_up_step(self.high / 6.0 - self.low / 6.0) / 5.5))
        });
        // A square-root scale devotes much of the bar to values slightly below zero.
        let negative_tick = (self.is_square_root
            && self.normalize(0.0) * area.height > 2.0 * TICK_FONT_SIZE)
            .then(|| create_tick(-1, round_up_step(-self.low / 2.5)));
        let (mut max_label_width, mut tick_positions) = (0.0f64, Vec::<f64>::new());
        let max_interval_count = if self.palette == Palette::Categorical {
            (self.high - self.low).min(9.0)
        } else {
            6.0
        };
        for (value, label) in generate_ticks(self.low, self.high, max_interval_count)
            .chain(small_positive_tick)
            .chain(negative_tick)
        {
            let y = area.bottom() - self.normalize(value) * area.height;
            if tick_positions.iter().any(|other| (y - other).abs() < TICK_FONT_SIZE) {
                continue;
            }
            tick_positions.push(y);
            canvas.draw_line([area.right(), y], [area.right() + 2.5, y]);
            canvas.draw_text(
                [area.right() + 4.5, y],
                &label,
                TextStyle::new(TICK_FONT_SIZE, "start"),
            );
            max_label_width = max_label_width.max(measure_text_width(&label, TICK_FONT_SIZE));
        }
        let (mut x, y) = (area.right() + max_label_width + 14.0, area.top + area.height / 2.0);
        canvas.draw_text([x, y], title, TextStyle::new(TITLE_FONT_SIZE, "middle").with_rotation());
        let scale_notes = [
            self.is_square_root.then_some("square-root scale"),
            self.has_missing_values.then_some("beige: no value"),
        ];
        for note in notes.iter().map(String::as_str).chain(scale_notes.into_iter().flatten()) {
            x += TITLE_FONT_SIZE + 1.5;
            canvas.draw_text(
                [x, y],
                note,
                TextStyle::new(TICK_FONT_SIZE, "middle").with_rotation(),
            );
        }
        Ok(x + TITLE_FONT_SIZE / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_rgb(scale: &ColorScale, value: f64) -> [u8; 3] {
        scale.get_color(scale.get_palette_index(value)).as_array()
    }

    #[test]
    fn positive_values_use_viridis_from_zero() {
        let scale = ColorScale::from_values([2.0, 3.0, 4.0].iter(), false);
        assert_eq!(get_rgb(&scale, 0.0), [0x44, 0x01, 0x54]);
        assert_eq!(get_rgb(&scale, 4.0), [0xfd, 0xe7, 0x25]);
        assert_eq!(scale.normalize(1.0), 0.25);
        assert!(scale.is_dark(0) && !scale.is_dark(MAX_VALUE_INDEX));
    }

    #[test]
    fn values_of_both_signs_run_from_blue_to_red_around_zero() {
        let scale = ColorScale::from_values([-1.0, 2.0].iter(), false);
        assert_eq!([-2.0, 0.0, 2.0].map(|value| scale.normalize(value)), [0.0, 0.5, 1.0]);
        let ([low_red, _, low_blue], [high_red, _, high_blue]) =
            (get_rgb(&scale, -1.0), get_rgb(&scale, 2.0));
        assert!(low_blue > low_red && high_red > high_blue);
    }

    #[test]
    fn skewed_values_use_square_roots() {
        let scale = ColorScale::from_values([1.0; 99].iter().chain(&[100.0]), false);
        assert_eq!(scale.normalize(25.0), 0.5);
    }

    #[test]
    fn walls_and_missing_values_have_reserved_colors_and_do_not_affect_the_range() {
        let scale = ColorScale::from_values([f64::NAN, 1.0, UNKNOWN].iter(), false);
        assert_eq!((scale.low, scale.high, scale.has_missing_values), (0.0, 1.0, true));
        assert_eq!(get_rgb(&scale, f64::NAN), WALL_COLOR.as_array());
        assert_eq!(get_rgb(&scale, UNKNOWN), MISSING_VALUE_COLOR.as_array());
    }

    #[test]
    fn categories_follow_the_tableau_palette() {
        let categories = [1.0, 2.0, 3.0, 4.0, 5.0];
        let scale = ColorScale::from_values(categories.iter(), true);
        for (&category, expected) in categories.iter().zip(colorous::TABLEAU10) {
            assert_eq!(get_rgb(&scale, category), expected.as_array());
        }
    }
}
