//! Header detection for a table of one column, where no other column provides evidence.

use foldhash::HashMap;
use srkit_core::message::quote_text;
use srkit_core::{Error, Result};

use super::numbers::is_number;
use crate::missing::MissingValues;

/// The name of a single column without a header.
pub const DEFAULT_COLUMN_NAME: &str = "state";
const MAX_TITLE_ROWS: usize = 20;
/// The names that R gives an unnamed column.
const R_DEFAULT_NAMES: [&str; 2] = ["x", "V1"];
/// If fewer than one cell in this number is unique, a unique first cell is probably not a state.
const CELLS_PER_UNIQUE_CELL: usize = 20;

/// Nouns that name a column, and not a state.
const COLUMN_NOUNS: [&str; 48] = [
    "action",
    "arm",
    "category",
    "cell",
    "choice",
    "city",
    "color",
    "colour",
    "condition",
    "cue",
    "event",
    "feature",
    "id",
    "image",
    "item",
    "key",
    "label",
    "letter",
    "location",
    "name",
    "node",
    "note",
    "object",
    "observation",
    "page",
    "picture",
    "place",
    "position",
    "response",
    "reward",
    "room",
    "sequence",
    "shape",
    "site",
    "state",
    "station",
    "stim",
    "stimulus",
    "syllable",
    "symbol",
    "token",
    "tone",
    "value",
    "vertex",
    "visit",
    "weight",
    "word",
    "zone",
];
/// Labels of states that occur only at the start of a sequence.
const START_LABELS: [&str; 5] = ["begin", "entrance", "home", "init", "start"];

/// The index of the first row below any title, and what it holds.
pub enum FirstRow {
    Header(usize),
    /// A header that could also be a state that is visited only at the start.
    ProbableHeader(usize),
    Data(usize),
}

/// Classifies the first of the `filled_rows` that is not a title.
///
/// # Errors
///
/// Fails if that row could be either a header or a state.
pub fn find_header_row(
    rows: &[Vec<String>],
    filled_rows: &[usize],
    missing_values: &MissingValues,
) -> Result<FirstRow> {
    let get_cell = |row: usize| rows[row][0].as_str();
    let is_unique_text = |row: &usize| {
        let cell = get_cell(*row);
        let is_repeated = filled_rows.iter().any(|other| other != row && get_cell(*other) == cell);
        !is_repeated && !missing_values.contains(cell) && !is_number(cell)
    };
    let leading_rows: Vec<usize> =
        filled_rows.iter().copied().take(MAX_TITLE_ROWS).take_while(is_unique_text).collect();
    let is_title = |row: &&usize| {
        get_cell(**row).contains([' ', '#', '=', '`'])
            || rows[**row].get(1).is_some_and(|cell| !cell.is_empty())
    };
    let title_count = leading_rows.iter().take_while(is_title).count();
    let follows_blank_row =
        |position: usize| filled_rows.get(position) > Some(&(filled_rows[position - 1] + 1));
    let position = if let Some(position) =
        filled_rows.iter().take(title_count + 2).position(|&row| is_column_noun(get_cell(row)))
        && filled_rows[..position].iter().all(|row| is_title(&row) || follows_blank_row(position))
    {
        return Ok(FirstRow::Header(filled_rows[position]));
    } else if let Some(position) = (1..=title_count).rfind(|&position| follows_blank_row(position))
    {
        position
    } else {
        filled_rows
            .iter()
            .take_while(|&&row| get_cell(row).starts_with("# "))
            .count()
            .min(filled_rows.len() - 1)
    };

    let (row, cell) = (filled_rows[position], get_cell(filled_rows[position]));
    let other_cells: Vec<_> =
        filled_rows[position + 1..].iter().map(|&row| get_cell(row)).collect();
    let other_cells: Vec<_> =
        other_cells.into_iter().filter(|other| !missing_values.contains(other)).collect();
    let is_pandas_default =
        cell == "0" && !other_cells.is_empty() && !other_cells.iter().any(|other| is_number(other));
    if is_pandas_default || other_cells.is_empty() {
        return Ok(FirstRow::Header(row));
    }
    if !is_unique_text(&row) {
        return Ok(FirstRow::Data(row));
    }
    if position < title_count && title_count < leading_rows.len() && !ends_in_column_noun(cell) {
        let message = format!(
            "either {} is the header, or it is a title and {} is",
            quote_text(cell),
            quote_text(get_cell(leading_rows[title_count]))
        );
        return Err(Error::data(message).with_hint("name the column with `--state`"));
    }
    let pattern = to_pattern(cell);
    let has_common_pattern = other_cells.iter().any(|other| to_pattern(other) == pattern);
    let remove_digits = |cell: &str| cell.replace(char::is_numeric, "");
    let has_common_stem =
        other_cells.iter().any(|other| remove_digits(other) == remove_digits(cell));
    let is_start_label = cell == "S" || START_LABELS.contains(&cell.to_lowercase().as_str());
    if has_common_stem && pattern.contains('0') {
        Ok(FirstRow::Data(row))
    } else if ends_in_column_noun(cell) || !(has_common_pattern || is_start_label) {
        Ok(FirstRow::Header(row))
    } else if R_DEFAULT_NAMES.contains(&cell)
        || (!is_start_label && has_few_unique_cells(&other_cells))
    {
        Ok(FirstRow::ProbableHeader(row))
    } else {
        Err(Error::data(format!(
            "the first row, {}, could be the header or a state",
            quote_text(cell)
        ))
        .with_hint(
            "if it is the header, name it with `--state`; if not, add the header state above it",
        ))
    }
}

/// Whether so few of `cells` are unique that one more would be improbable.
fn has_few_unique_cells(cells: &[&str]) -> bool {
    let mut counts = HashMap::<&str, usize>::default();
    for cell in cells {
        *counts.entry(cell).or_default() += 1;
    }
    let unique_count = counts.values().filter(|&&count| count == 1).count();
    (unique_count + 1) * CELLS_PER_UNIQUE_CELL <= cells.len()
}

fn is_column_noun(text: &str) -> bool {
    let text = text.to_lowercase();
    COLUMN_NOUNS.contains(&text.strip_suffix('s').unwrap_or(&text))
        || COLUMN_NOUNS.contains(&text.as_str())
}

/// Whether `cell` is like `room` or `current_room`.
fn ends_in_column_noun(cell: &str) -> bool {
    cell.rsplit(['_', '.', ' ']).next().is_some_and(is_column_noun)
}

/// Reduces `cell` to its classes of characters: `r2c10` and `r11c1` are both `a0a0`, and `hall` is
/// `aa`.
fn to_pattern(cell: &str) -> String {
    let mut pattern = String::new();
    for character in cell.chars() {
        let (class, longest_run) = match character {
            _ if character.is_numeric() => ('0', "0"),
            _ if character.is_alphabetic() => ('a', "aa"),
            _ => (character, ""),
        };
        if longest_run.is_empty() || !pattern.ends_with(longest_run) {
            pattern.push(class);
        }
    }
    pattern
}
