//! Single cells and rows of text.

use foldhash::{HashMap, HashSet};
use srkit_core::table::Label;
use unicode_normalization::UnicodeNormalization;

/// What pandas and R call a column of row names.
const ROW_NAME_HEADERS: [&str; 3] = ["Unnamed: 0", "...1", "__index_level_0__"];

/// Trims `cell`, and composes its accents.
pub fn clean_cell(cell: &str) -> String {
    let cell = cell.trim();
    if cell.is_ascii() { cell.into() } else { cell.nfc().collect() }
}

/// Whether a spreadsheet would run `text` as a formula once any leading apostrophes are removed.
pub fn is_formula(text: &str) -> bool {
    text.trim_start_matches('\'').trim_start().starts_with(['=', '+', '-', '@'])
}

/// Removes the apostrophe that keeps a label from being run as a formula.
pub(super) fn unescape_formula(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

/// Returns the name that a header `cell` gives its column. Row names have an empty one.
pub fn to_column_name(cell: &str) -> String {
    if ROW_NAME_HEADERS.contains(&cell) { String::new() } else { unescape_formula(cell).into() }
}

/// Counts the cells of `row` that equal `name` in any letter case.
pub(super) fn count_matches(row: &[String], name: &str) -> usize {
    let name = name.to_lowercase();
    row.iter().filter(|cell| unescape_formula(cell).to_lowercase() == name).count()
}

/// Whether `row` contains all of the `expected` names, of which there must be some.
pub fn contains_all(row: &[String], expected: &[&str]) -> bool {
    !expected.is_empty() && expected.iter().all(|name| count_matches(row, name) > 0)
}

/// Returns the length of `row` without its trailing empty cells.
pub(super) fn measure_extent(row: &[String]) -> usize {
    row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |index| index + 1)
}

/// Whether `row` starts with a number sign and a space.
pub(super) fn is_comment(row: &[String], separator: Option<u8>) -> bool {
    row.first()
        .is_some_and(|cell| cell.starts_with("# ") || (cell == "#" && separator == Some(b' ')))
}

/// Whether all `rows` have `width` cells and distinct first cells.
pub(super) fn has_row_names(rows: &[Vec<String>], width: usize) -> bool {
    let mut names = HashSet::default();
    rows.iter().filter(|row| !row.is_empty()).all(|row| row.len() == width && names.insert(&row[0]))
}

/// Returns two of the distinct `labels` that differ only in letter case, character width, outer
/// spaces, a final period or trailing zeros.
pub fn find_similar_labels(labels: &[Label]) -> Option<[&str; 2]> {
    let iter_texts = || {
        labels
            .iter()
            .filter_map(|label| if let Label::Text(text) = label { Some(&**text) } else { None })
    };
    let has_trailing_zero = |text: &str| {
        text.ends_with('0') && text.contains('.') && Label::parse_number(text).is_some()
    };
    let is_folded = |text: &str| {
        text.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase())
            && !(text.ends_with('.') || has_trailing_zero(text))
    };
    let mut texts_by_folded_text = HashMap::default();
    for text in iter_texts().filter(|text| !is_folded(text)) {
        let significant_text =
            if has_trailing_zero(text) { text.trim_end_matches('0') } else { text };
        let folded_text =
            significant_text.nfkc().collect::<String>().trim().trim_end_matches('.').to_lowercase();
        if let Some(other) = texts_by_folded_text.insert(folded_text, text) {
            return Some([other, text]);
        }
    }
    iter_texts()
        .filter(|text| is_folded(text))
        .find_map(|text| Some([*texts_by_folded_text.get(text)?, text]))
}
