//! Formats tables as text for a terminal.

use srkit_core::message::format_float;
use srkit_core::table::{Column, Label, Table};

/// The maximum width of a cell in [`format_head`], in characters.
const MAX_CELL_WIDTH: usize = 70;

/// Formats the header and the first `max_row_count` rows of `table` in aligned columns. An
/// ellipsis marks omitted rows.
pub fn format_head(table: &Table, max_row_count: usize) -> String {
    let mut rows = format_rows(table, max_row_count);
    if table.row_count() > max_row_count {
        rows.push(vec!["…".into()]);
    }
    align_columns(&rows, MAX_CELL_WIDTH)
}

/// Returns the header and the first `max_row_count` rows of `table` as text. Numeric columns are
/// rounded.
pub fn format_rows(table: &Table, max_row_count: usize) -> Vec<Vec<String>> {
    let mut rows = vec![table.names()];
    for row_index in 0..table.row_count().min(max_row_count) {
        let columns = table.columns().iter();
        rows.push(columns.map(|(_, column)| format_value(column, row_index)).collect());
    }
    rows
}

fn format_value(column: &Column, row_index: usize) -> String {
    match (column, column.get(row_index)) {
        (Column::Numbers(_), Some(Label::Float(number))) => format_float(number),
        (_, Some(label)) => label.to_string(),
        (_, None) => String::new(),
    }
}

/// Joins `rows` into lines of right-aligned columns, each at most `max_width` characters wide.
pub fn align_columns(rows: &[Vec<String>], max_width: usize) -> String {
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|row| row.iter().map(|text| sanitize_text(text, max_width)).collect())
        .collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        for (width, text) in widths.iter_mut().zip(row) {
            *width = text.chars().count().max(*width);
        }
    }
    let format_line = |row: &Vec<String>| {
        let padded_texts: Vec<_> =
            row.iter().zip(&widths).map(|(text, width)| format!("{text:>width$}")).collect();
        padded_texts.join("  ").trim_end().to_owned()
    };
    rows.iter().map(format_line).collect::<Vec<_>>().join("\n")
}

/// Truncates `text` to `max_width` characters. Control characters are removed, so that a label
/// cannot inject terminal escape sequences.
fn sanitize_text(text: &str, max_width: usize) -> String {
    let mut characters: Vec<char> =
        text.chars().filter(|character| !character.is_control()).collect();
    if characters.len() > max_width {
        characters.truncate(max_width - 1);
        characters.push('…');
    }
    characters.into_iter().collect()
}
