//! Splitting delimited text into records.

use std::ops::ControlFlow;

use csv_core::{ReadRecordResult, ReaderBuilder};

use crate::missing::is_missing_by_default;

/// One row: its cells end to end, and the offset at which each ends.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub bytes: &'a [u8],
    pub end_offsets: &'a [usize],
    /// Whether the row opens a quote that was read as an ordinary character.
    pub has_unbalanced_quote: bool,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn get_cell(self, index: usize) -> &'a [u8] {
        &self.bytes
            [if index == 0 { 0 } else { self.end_offsets[index - 1] }..self.end_offsets[index]]
    }

    pub fn iter_cells(self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.end_offsets.len()).map(move |index| self.get_cell(index))
    }
}

/// Calls `on_record` with each complete record, its last line number and its end offset. Returns
/// the last such offset.
///
/// A quote that would join lines is an ordinary character if its line and the next could each be a
/// row of `width` cells. `width` grows to that of the widest record.
#[inline]
pub fn parse_records(
    bytes: &[u8],
    separator: u8,
    mut width: usize,
    mut on_record: impl FnMut(Record, usize, usize) -> ControlFlow<()>,
) -> usize {
    let mut reader = ReaderBuilder::new().delimiter(separator).build();
    let (mut cell_bytes, mut end_offsets) = (vec![0; 1 << 10], vec![0; 1 << 6]);
    let (mut offset, mut consumed_byte_count, mut written_byte_count, mut cell_count, mut line) =
        (0, 0, 0, 0, 0);
    while offset < bytes.len() {
        let (state, read_byte_count, new_byte_count, new_cell_count) = reader.read_record(
            &bytes[offset..],
            &mut cell_bytes[written_byte_count..],
            &mut end_offsets[cell_count..],
        );
        (offset, written_byte_count, cell_count) = (
            offset + read_byte_count,
            written_byte_count + new_byte_count,
            cell_count + new_cell_count,
        );
        match state {
            ReadRecordResult::OutputFull => cell_bytes.resize(2 * cell_bytes.len(), 0),
            ReadRecordResult::OutputEndsFull => end_offsets.resize(2 * end_offsets.len(), 0),
            ReadRecordResult::Record | ReadRecordResult::InputEmpty | ReadRecordResult::End => {
                let is_complete = state == ReadRecordResult::Record;
                let mut last_line =
                    reader.line() as usize - usize::from(bytes[offset - 1] == b'\n');
                let may_span_lines = !is_complete || last_line > line + 1;
                let literal_line = if may_span_lines {
                    find_unbalanced_line(bytes, consumed_byte_count..offset, separator, width)
                } else {
                    None
                };
                if let Some(range) = literal_line.clone() {
                    last_line =
                        reader.line() as usize - count_bytes(&bytes[range.end..offset], b'\n');
                    (offset, written_byte_count, cell_count) = (range.end, 0, 0);
                    for cell in bytes[range].split(|&byte| byte == separator) {
                        let end = written_byte_count + cell.len();
                        cell_bytes
                            .splice(written_byte_count..written_byte_count, cell.iter().copied());
                        end_offsets.insert(cell_count, end);
                        (written_byte_count, cell_count) = (end, cell_count + 1);
                    }
                    reader.reset();
                    reader.set_line(last_line as u64);
                } else if !is_complete {
                    break;
                }
                if separator == b' ' {
                    cell_count = drop_empty_cells(&mut end_offsets[..cell_count]);
                }
                // The reader counts line feeds, which a file with carriage returns alone does not
                // have.
                (line, consumed_byte_count, width) =
                    (last_line.max(line + 1), offset, width.max(cell_count));
                let has_unbalanced_quote = literal_line.is_some();
                let record = Record {
                    bytes: &cell_bytes[..written_byte_count],
                    end_offsets: &end_offsets[..cell_count],
                    has_unbalanced_quote,
                };
                if on_record(record, line, offset).is_break() {
                    break;
                }
                (written_byte_count, cell_count) = (0, 0);
            }
        }
    }
    consumed_byte_count
}

/// Returns the first line of `record`, if the record continues past it, and it and the next line
/// have `width` cells.
fn find_unbalanced_line(
    bytes: &[u8],
    record: std::ops::Range<usize>,
    separator: u8,
    width: usize,
) -> Option<std::ops::Range<usize>> {
    let find_line = |offset: usize| {
        let start = offset + bytes[offset..].iter().position(|byte| !is_line_break(byte))?;
        Some(start..start + bytes[start..].iter().position(is_line_break)?)
    };
    let first_line = find_line(record.start)?;
    let second_line =
        find_line(first_line.end).filter(|second_line| second_line.start < record.end)?;
    let has_width =
        |line: &std::ops::Range<usize>| count_bytes(&bytes[line.clone()], separator) + 1 == width;
    let iter_numeric_flags = |line: &std::ops::Range<usize>| {
        let cells = bytes[line.clone()].split(move |&byte| byte == separator);
        let texts = cells.map(|cell| String::from_utf8_lossy(cell.trim_ascii()));
        texts.map(|text| (!is_missing_by_default(&text)).then(|| text.parse::<f64>().is_ok()))
    };
    // Writers of TSV often do not escape quotes. Elsewhere the lines must also have numbers in the
    // same columns.
    let has_same_types = || {
        let mut pairs = iter_numeric_flags(&first_line).zip(iter_numeric_flags(&second_line));
        separator == b'\t' || !pairs.any(|pair| matches!(pair, (Some(a), Some(b)) if a != b))
    };
    (width > 1 && has_width(&first_line) && has_width(&second_line) && has_same_types())
        .then_some(first_line)
}

pub fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn count_bytes(bytes: &[u8], value: u8) -> usize {
    bytes.iter().filter(|&&byte| byte == value).count()
}

/// Counts line feeds, or carriage returns if the only line feed is the one that was appended to the
/// file.
pub fn count_lines(bytes: &[u8]) -> usize {
    match count_bytes(bytes, b'\n') {
        line_feed_count @ ..=1 => line_feed_count.max(count_bytes(bytes, b'\r')),
        line_feed_count => line_feed_count,
    }
}

/// Returns the offset after the last complete line.
pub fn find_last_line_end(bytes: &[u8]) -> Option<usize> {
    // A final carriage return may be the first half of a CRLF.
    bytes
        .strip_suffix(b"\r")
        .unwrap_or(bytes)
        .iter()
        .rposition(is_line_break)
        .map(|index| index + 1)
}

/// Splits the complete lines of `buffer` into chunks of at most `chunk_bytes`.
pub fn split_chunks(mut buffer: &[u8], chunk_bytes: usize) -> Vec<&[u8]> {
    let mut chunks = Vec::new();
    while let Some(end) = find_last_line_end(&buffer[..buffer.len().min(chunk_bytes)]) {
        chunks.push(&buffer[..end]);
        buffer = &buffer[end..];
    }
    chunks
}

/// Makes a run of spaces one separator, and returns the remaining cell count.
fn drop_empty_cells(end_offsets: &mut [usize]) -> usize {
    let (mut cell_count, mut last_end) = (0, 0);
    for index in 0..end_offsets.len() {
        if end_offsets[index] > last_end {
            (last_end, end_offsets[cell_count]) = (end_offsets[index], end_offsets[index]);
            cell_count += 1;
        }
    }
    cell_count
}
