//! The colours of rendered environments.

/// Red, green and blue, from 0 to 255.
pub type Color = [f32; 3];

/// Returns a bright colour that is far from those of nearby values of `index`, from a
/// low-discrepancy sequence.
pub fn generate_color(index: usize) -> Color {
    [0.819_172_5, 0.671_043_6, 0.549_700_5].map(|increment: f64| {
        (60.0 + 195.0 * (0.5 + increment * index as f64).fract()).round() as f32
    })
}

/// Returns the colour of a maze cell that is marked by a letter other than the start marker.
pub fn get_letter_color(marker: char) -> Option<Color> {
    (marker.is_alphabetic() && marker != 'S').then(|| generate_color(marker as usize))
}
