//! Writing CSV and TSV. Numbers round-trip exactly, labels stay text, and a missing cell is empty.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;

use srkit_core::table::{Column, Label, Table};
use srkit_core::{Result, TaskContext};

use crate::{Batches, infer};

/// Writes `batches` in order, formatting several in parallel.
pub fn write_delimited_text(
    mut sink: impl Write,
    separator: u8,
    batches: &dyn Batches,
    context: &TaskContext,
) -> Result<()> {
    let mut texts = vec![Vec::new(); context.thread_count() * 2];
    for first_index in (0..batches.batch_count()).step_by(texts.len()) {
        context.try_for_each(
            (first_index..batches.batch_count()).zip(&mut texts),
            |(index, text)| {
                format_table(text, &batches.build_batch(index)?, separator, index == 0);
                context.add_progress(1)
            },
        )?;
        for text in &mut texts {
            sink.write_all(text)?;
            text.clear();
        }
    }
    Ok(sink.flush()?)
}

/// The formatted cells of a column. Each label is formatted once, and a number once per run of
/// equal values.
struct CellFormatter {
    text: Vec<u8>,
    /// For each level, the start and the end of its text. The end is 0 until it is formatted.
    level_ranges: Vec<(u32, u32)>,
    last_number: Option<u64>,
}

impl CellFormatter {
    /// Formats the cell in `row`, and returns its range in `self.text`.
    #[inline]
    fn format_cell(&mut self, column: &Column, row: usize, separator: u8) -> Range<usize> {
        match column {
            Column::Numbers(numbers) => {
                if self.last_number.replace(numbers[row].to_bits()) != self.last_number {
                    self.text.clear();
                    if !numbers[row].is_nan() {
                        self.text
                            .extend_from_slice(zmij::Buffer::new().format(numbers[row]).as_bytes());
                    }
                }
                0..self.text.len()
            }
            Column::Labels(categorical) => {
                let code = categorical.codes()[row] as usize;
                let Some(range) = self.level_ranges.get_mut(code) else { return 0..0 };
                if range.1 == 0 {
                    range.0 = self.text.len() as u32;
                    format_label(&mut self.text, &categorical.levels()[code], separator);
                    range.1 = self.text.len() as u32;
                }
                range.0 as usize..range.1 as usize
            }
        }
    }
}

fn format_table<'a>(text: &mut Vec<u8>, table: &'a Table, separator: u8, includes_header: bool) {
    let end_row = |text: &mut Vec<u8>| {
        if let Some(last_byte) = text.last_mut() {
            *last_byte = b'\n';
        }
    };
    if includes_header {
        for (name, _) in table.columns() {
            format_label(text, &name.as_str().into(), separator);
            text.push(separator);
        }
        end_row(text);
    }
    let get_written_column =
        |(index, (_, column)): (usize, &'a (String, Column))| match table.get_spelling(index) {
            Some(spelling) => Cow::Owned(Column::Labels(spelling.clone())),
            None => Cow::Borrowed(column),
        };
    let columns: Vec<_> = table.columns().iter().enumerate().map(get_written_column).collect();
    let formatters = columns.iter().map(|column| {
        let level_count = if let Column::Labels(categorical) = &**column {
            categorical.levels().len()
        } else {
            0
        };
        CellFormatter {
            text: Vec::new(),
            level_ranges: vec![(0, 0); level_count],
            last_number: None,
        }
    });
    let mut formatters: Vec<_> = formatters.collect();
    for row in 0..table.row_count() {
        for (column, formatter) in columns.iter().zip(&mut formatters) {
            let range = formatter.format_cell(column, row, separator);
            text.extend_from_slice(&formatter.text[range]);
            text.push(separator);
        }
        end_row(text);
    }
}

fn format_label(text: &mut Vec<u8>, label: &Label, separator: u8) {
    let mut cell = label.to_string();
    if label.is_text() && infer::is_formula(&cell) && Label::parse_number(&cell).is_none() {
        cell.insert(0, '\'');
    }
    // Spreadsheets in some countries split at a semicolon whatever the file uses.
    if cell.contains([separator.into(), '"', '\n', '\r', ';']) {
        cell = format!("\"{}\"", cell.replace('"', "\"\""));
    }
    text.extend_from_slice(cell.as_bytes());
}
