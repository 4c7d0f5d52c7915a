//! Font sizes, and text metrics from the bundled font.

use std::sync::LazyLock;

use ttf_parser::Face;

/// The font size of tick labels.
pub const TICK_FONT_SIZE: f64 = 7.0;
/// The font size of titles.
pub const TITLE_FONT_SIZE: f64 = 8.5;

static FONT: LazyLock<Option<Face<'static>>> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).ok());

/// Whether the bundled font has a glyph for `character`.
pub fn has_glyph(character: char) -> bool {
    FONT.as_ref().is_some_and(|font| font.glyph_index(character).is_some())
}

/// Returns the width of `text` at `font_size`.
pub fn measure_text_width(text: &str, font_size: f64) -> f64 {
    let get_advance = |character| {
        let font = FONT.as_ref()?;
        Some(
            f64::from(font.glyph_hor_advance(font.glyph_index(character)?)?)
                / f64::from(font.units_per_em()),
        )
    };
    font_size * text.chars().map(|character| get_advance(character).unwrap_or(1.0)).sum::<f64>()
}

/// Returns `text`, truncated with an ellipsis if it is wider than `max_width` at `font_size`.
pub fn truncate_to_width(text: &str, font_size: f64, max_width: f64) -> String {
    let mut truncated_text: String = text.chars().take(200).collect();
    if measure_text_width(&truncated_text, font_size) > max_width {
        while measure_text_width(&truncated_text, font_size) + font_size > max_width
            && truncated_text.pop().is_some()
        {}
        truncated_text.push('…');
    }
    truncated_text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widths_follow_the_font_metrics() {
        // Every digit of DejaVu Sans advances by 1303 of 2048 units.
        assert_eq!(measure_text_width("10", 2048.0), 2606.0);
        assert!(!has_glyph('迷'));
        assert_eq!(measure_text_width("迷", 7.0), 7.0);
    }

    #[test]
    fn only_text_that_is_too_wide_is_truncated() {
        assert_eq!(truncate_to_width("12345", 10.0, 32.0), "12345");
        assert_eq!(truncate_to_width("123456", 10.0, 32.0), "123…");
        assert_eq!(truncate_to_width("123456", 10.0, 0.0), "…");
    }
}
