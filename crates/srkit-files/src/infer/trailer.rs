//! Rows at the end of a table that are not data: metadata, totals and comments.

use srkit_core::message::{format_count, quote_text};
use srkit_core::{Error, Result};

use super::cells::measure_extent;
use super::header::{Header, is_numeric_column};
use super::numbers::is_number;
use crate::missing::MissingValues;

const MAX_TRAILER_ROWS: usize = 100;
/// Lower-case forms are excluded, since they may be stimuli.
const SUMMARY_LABELS: [&str; 9] =
    ["Total", "TOTAL", "Totals", "Grand Total", "Sum", "SUM", "Mean", "Average", "AVERAGE"];

/// The rows at the end of a table that are skipped.
pub struct Trailer {
    /// The index of its first row in the tail.
    pub start: usize,
    pub warning: String,
}

/// Finds a trailer in `tail`, the last rows below `header`.
///
/// # Errors
///
/// Fails if the last row could be either a total or data.
pub fn find_trailer(
    header: &Header,
    tail: &[Vec<String>],
    missing_values: &MissingValues,
) -> Result<Option<Trailer>> {
    let filled_rows: Vec<usize> =
        (0..tail.len()).filter(|&row| measure_extent(&tail[row]) > 0).collect();
    for position in filled_rows.len().saturating_sub(MAX_TRAILER_ROWS).max(1)..filled_rows.len() {
        let (start, follows_blank_row) =
            (filled_rows[position], filled_rows[position] > filled_rows[position - 1] + 1);
        let first_cell = tail[start][0].as_str();
        let starts_comment = is_comment(&tail[start]) || first_cell == "extraInfo";
        if !(follows_blank_row || starts_comment || SUMMARY_LABELS.contains(&first_cell)) {
            continue;
        }
        let collect_rows = |row_indices: &[usize]| -> Vec<_> {
            row_indices.iter().map(|&row| tail[row].clone()).collect()
        };
        let (data, block) =
            (collect_rows(&filled_rows[..position]), collect_rows(&filled_rows[position..]));
        let classifier = TrailerClassifier { header, data: &data, missing_values };
        let is_trailer = if starts_comment {
            // PsychoPy writes its extraInfo below the trials.
            (first_cell == "extraInfo" && !block.iter().any(|row| row.starts_with(&header.names)))
                || (block.iter().all(|row| is_comment(row))
                    && !data.iter().any(|row| is_comment(row)))
        } else {
            classifier.is_summary(&block)? || (follows_blank_row && classifier.is_metadata(&block))
        };
        if is_trailer {
            let warning = format!(
                "skipped {} below the data, from {}",
                format_count(block.len(), "row"),
                quote_text(first_cell)
            );
            return Ok(Some(Trailer { start: filled_rows[position - 1] + 1, warning }));
        }
    }
    Ok(None)
}

/// Whether `row` is a comment, or the last line of a Markdown code block or of an export from
/// Gorilla.
fn is_comment(row: &[String]) -> bool {
    row[0].starts_with("# ") || row[0] == "```" || row[0] == "END OF FILE"
}

/// The rows of data that a candidate trailer is compared with.
struct TrailerClassifier<'a> {
    header: &'a Header,
    data: &'a [Vec<String>],
    missing_values: &'a MissingValues,
}

impl TrailerClassifier<'_> {
    fn is_data_label(&self, cell: &str) -> bool {
        self.data.iter().any(|row| row[0] == cell)
    }

    /// Whether `block` holds only totals or means.
    fn is_summary(&self, block: &[Vec<String>]) -> Result<bool> {
        let is_summary_row = |row: &Vec<String>| {
            let has_only_numbers = row[1..].iter().all(|cell| cell.is_empty() || is_number(cell));
            SUMMARY_LABELS.contains(&row[0].as_str())
                && has_only_numbers
                && !self.is_data_label(&row[0])
        };
        if self.header.names.len() < 2 || !block.iter().all(is_summary_row) {
            return Ok(false);
        }
        let is_empty =
            |row: &Vec<String>, index: usize| row.get(index).is_none_or(String::is_empty);
        let is_required_cell_missing = |index: usize| {
            is_empty(&block[0], index) && !self.data.iter().any(|row| is_empty(row, index))
        };
        if is_numeric_column(self.data, 0, self.missing_values)
            || (0..self.header.names.len()).any(is_required_cell_missing)
        {
            return Ok(true);
        }
        Err(Error::data(format!(
            "the last row, {}, could be data or a summary of the rows above",
            quote_text(&block[0][0])
        ))
        .with_hint("remove a summary, or rename the label"))
    }

    /// Whether the first row of `block` and most of the others differ from the data in length or in
    /// types.
    fn is_metadata(&self, block: &[Vec<String>]) -> bool {
        let width = self.header.names.len();
        let min_extent = self.data.iter().map(|row| measure_extent(row)).min().unwrap_or(width);
        let is_numeric: Vec<_> = (0..width)
            .map(|index| is_numeric_column(self.data, index, self.missing_values))
            .collect();
        let is_irregular = |row: &&Vec<String>| {
            let has_text_for_number = row.iter().zip(&is_numeric).any(|(cell, &is_numeric)| {
                is_numeric && !is_number(cell) && !self.missing_values.contains(cell)
            });
            let has_number = row
                .iter()
                .zip(&is_numeric)
                .any(|(cell, &is_numeric)| is_numeric && is_number(cell));
            let is_sentence = (row[0].contains(": ") || row[0].matches(' ').count() > 1)
                && !has_number
                && !self.data.iter().any(|row| row[0].contains(' '));
            let is_short = row.len() < width || (measure_extent(row) < min_extent && width > 2);
            is_short
                || measure_extent(row) > width
                || is_sentence
                || (width > 1 && has_text_for_number)
        };
        let has_new_keys = block
            .iter()
            .all(|row| !row[0].is_empty() && !is_number(&row[0]) && !self.is_data_label(&row[0]));
        has_new_keys
            && is_irregular(&&block[0])
            && 2 * block.iter().filter(is_irregular).count() >= block.len()
    }
}
