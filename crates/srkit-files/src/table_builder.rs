//! Collecting the requested cells of a text file or a spreadsheet into columns.
//!
//! Labels are encoded as raw bytes, and only the distinct ones are decoded and typed.

use std::sync::Arc;

use srkit_core::memory::check_available_memory;
use srkit_core::message::{format_count, quote_text};
use srkit_core::table::{
    Categorical, Column, ColumnRequest, ColumnType, Encoder, Label, RowLocations, Table, temporal,
};
use srkit_core::{Error, Result};

use crate::encoding::Decoder;
use crate::infer::{self, ColumnTyper, FirstRowByFormat, Header};
use crate::missing::{MissingValues, REPORTED_VALUES};
use crate::records::Record;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// The approximate memory that converting a distinct cell to a label takes.
const BYTES_PER_LEVEL: usize = 200;
const NUMBER_HINT: &str = "write it like 1234.5, or if it means missing, list it in `--na-values`";

/// The columns to read from a file, and how to interpret their cells.
pub struct ReadRequest<'a> {
    file_name: Arc<str>,
    pub header: &'a Header,
    column_requests: &'a [ColumnRequest],
    /// The separator of a text file.
    separator: Option<u8>,
    missing_values: &'a MissingValues,
}

impl<'a> ReadRequest<'a> {
    pub fn new(
        file: &str,
        header: &'a Header,
        column_requests: &'a [ColumnRequest],
        separator: Option<u8>,
        missing_values: &'a MissingValues,
    ) -> Self {
        Self { file_name: file.into(), header, column_requests, separator, missing_values }
    }
}

/// An error in one row.
pub struct RowError {
    pub line: usize,
    pub column_index: Option<usize>,
    pub message: String,
}

impl RowError {
    /// Returns the error with its location, for a line counted from `line_offset`.
    pub fn into_located_error(self, request: &ReadRequest, line_offset: usize) -> Error {
        let column = self
            .column_index
            .map(|index| format!(", column {}", quote_text(&request.header.names[index])));
        let location = format!(
            "{}, row {}{}",
            request.file_name,
            self.line + line_offset,
            column.unwrap_or_default()
        );
        Error::data(self.message).with_location(location)
    }
}

enum ColumnBuilder {
    Labels(Encoder<Vec<u8>>, Vec<u32>),
    Numbers(Vec<f64>, FirstRowByFormat),
}

/// The requested cells of consecutive rows.
pub struct TableBuilder {
    columns: Vec<ColumnBuilder>,
    row_count: usize,
    /// Each row that is not on the line after the previous row's, with its line.
    line_offsets: Vec<(usize, usize)>,
    last_line: usize,
    blank_row_count: usize,
    /// The size up to which memory has been checked.
    checked_bytes: usize,
}

impl TableBuilder {
    pub fn new(request: &ReadRequest) -> Self {
        let has_dates =
            |index: usize| request.header.iter_sample_cells(index).any(temporal::is_temporal);
        let create_column = |column_request: &ColumnRequest| match column_request.column_type {
            ColumnType::Numbers | ColumnType::Time if has_dates(column_request.index) => {
                ColumnBuilder::Labels(Encoder::default(), Vec::new())
            }
            ColumnType::Numbers | ColumnType::Time | ColumnType::Counter => {
                ColumnBuilder::Numbers(Vec::new(), FirstRowByFormat::default())
            }
            ColumnType::Labels | ColumnType::Any | ColumnType::Unused => {
                ColumnBuilder::Labels(Encoder::default(), Vec::new())
            }
        };
        let columns = request.column_requests.iter().map(create_column).collect();
        Self {
            columns,
            row_count: 0,
            line_offsets: vec![(0, 1)],
            last_line: 0,
            blank_row_count: 0,
            checked_bytes: 0,
        }
    }

    /// Appends the `record` that ends on `line`, counted from 1.
    #[inline]
    pub fn push_record(
        &mut self,
        request: &ReadRequest,
        record: Record,
        line: usize,
    ) -> Result<(), RowError> {
        let (width, cell_count) = (request.header.names.len(), record.end_offsets.len());
        // In a table of one column, `""` is a missing cell and not a blank row.
        if record.bytes.trim_ascii().is_empty()
            && !(width == 1 && cell_count == 1 && record.bytes.is_empty())
        {
            return Ok(());
        }
        let create_error = |column_index, message| Err(RowError { line, column_index, message });
        if cell_count != width {
            let is_short = request
                .column_requests
                .iter()
                .any(|column_request| column_request.index >= cell_count);
            if is_short || record.iter_cells().skip(width).any(|cell| !cell.trim_ascii().is_empty())
            {
                return create_error(
                    None,
                    format!(
                        "the row has {}, but the header has {width}",
                        format_count(cell_count, "cell")
                    ),
                );
            }
        }
        if record.has_unbalanced_quote && request.separator != Some(b'\t') {
            let message = "the row opens a quote that would join it to the next row; \
                           double a quote that is part of the text";
            return create_error(None, message.into());
        }
        let header_bytes = &request.header.raw_bytes[..];
        if !header_bytes.is_empty()
            && record.bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(record.bytes) == header_bytes
        {
            let hint =
                "remove it, or give the joined files one by one; if it is data, rename the column";
            return create_error(None, format!("the row repeats the header; {hint}"));
        }
        for (column_request, column) in request.column_requests.iter().zip(&mut self.columns) {
            let cell = record.get_cell(column_request.index);
            match column {
                ColumnBuilder::Labels(encoder, codes) => codes.push(encoder.encode(cell)),
                ColumnBuilder::Numbers(values, _)
                    if column_request.column_type == ColumnType::Counter
                        && let Some(count) = parse_count(cell) =>
                {
                    values.push(count.into());
                }
                ColumnBuilder::Numbers(values, formats) => {
                    let cell = String::from_utf8_lossy(cell);
                    let value = match infer::parse_number(cell.trim()) {
                        Some((value, _)) if request.missing_values.contains_number(value) => {
                            f64::NAN
                        }
                        Some((value, format)) => {
                            formats.record(format, self.row_count);
                            value
                        }
                        None if column_request.column_type == ColumnType::Counter => f64::NAN,
                        None if request.missing_values.contains(cell.trim()) => f64::NAN,
                        None => {
                            let message = format!(
                                "{} is not a finite number; {NUMBER_HINT}",
                                quote_text(cell)
                            );
                            return create_error(Some(column_request.index), message);
                        }
                    };
                    values.push(value);
                }
            }
        }
        if line > self.last_line + 1 {
            let embedded_line_count = record.bytes.iter().filter(|&&byte| byte == b'\n').count();
            self.blank_row_count += (line - self.last_line - 1).saturating_sub(embedded_line_count);
            self.line_offsets.push((self.row_count, line));
        }
        (self.row_count, self.last_line) = (self.row_count + 1, line);
        Ok(())
    }

    /// Appends the rows of `other`, whose lines were counted from `line_offset`.
    ///
    /// # Errors
    ///
    /// Fails if the table would not fit in memory.
    pub fn append(&mut self, other: Self, line_offset: usize) -> Result<()> {
        self.check_memory()?;
        for pair in self.columns.iter_mut().zip(other.columns) {
            match pair {
                (
                    ColumnBuilder::Labels(encoder, codes),
                    ColumnBuilder::Labels(other_encoder, other_codes),
                ) => {
                    let new_codes: Vec<u32> = other_encoder
                        .into_keys()
                        .iter()
                        .map(|key| encoder.encode(&key[..]))
                        .collect();
                    codes.extend(other_codes.iter().map(|&code| new_codes[code as usize]));
                }
                (
                    ColumnBuilder::Numbers(values, formats),
                    ColumnBuilder::Numbers(other_values, other_formats),
                ) => {
                    values.extend(other_values);
                    formats.append(other_formats, self.row_count);
                }
                _ => unreachable!("both builders were created from one request"),
            }
        }
        self.line_offsets.extend(
            other.line_offsets.iter().map(|(row, line)| (self.row_count + row, line_offset + line)),
        );
        self.row_count += other.row_count;
        self.blank_row_count += other.blank_row_count;
        Ok(())
    }

    /// Reserves memory for `ratio` times the current rows, so that the columns are not copied as
    /// they grow.
    pub fn reserve(&mut self, ratio: f64) {
        let additional_rows = ((ratio - 1.0) * self.row_count as f64) as usize;
        let max_bytes = (size_of::<f64>() * self.columns.len()) as f64 * additional_rows as f64;
        // The estimate may be too high, so only `check_memory` reports an error.
        if check_available_memory(3.0 * max_bytes, String::new).is_err() {
            return;
        }
        for column in &mut self.columns {
            match column {
                ColumnBuilder::Labels(_, codes) => codes.reserve_exact(additional_rows),
                ColumnBuilder::Numbers(values, _) => values.reserve_exact(additional_rows),
            }
        }
    }

    /// Checks, each time the table has grown by half, that its vectors could be reallocated.
    fn check_memory(&mut self) -> Result<()> {
        let count_bytes = |column: &ColumnBuilder| match column {
            ColumnBuilder::Labels(encoder, codes) => {
                size_of_val(&codes[..]) + BYTES_PER_LEVEL * encoder.count_keys()
            }
            ColumnBuilder::Numbers(values, _) => size_of_val(&values[..]),
        };
        let bytes = self.columns.iter().map(count_bytes).sum::<usize>()
            + size_of_val(&self.line_offsets[..]);
        if bytes > self.checked_bytes {
            self.checked_bytes = bytes + bytes / 2;
            check_available_memory(3.0 * bytes as f64, || {
                format!("a table of over {}", format_count(self.row_count, "row"))
            })?;
        }
        Ok(())
    }

    /// Decodes and types the columns.
    pub fn into_table(mut self, request: &ReadRequest, decoder: &mut Decoder) -> Result<Table> {
        let mut locations = RowLocations::default();
        locations.blank_row_count = self.blank_row_count;
        locations.warnings.extend(
            request
                .header
                .warning
                .iter()
                .map(|warning| format!("{}: {warning}", request.file_name)),
        );
        for &(row, line) in &self.line_offsets {
            locations.start_run(row, &request.file_name, line);
        }
        let distinct_cells =
            self.decode_keys(decoder).map_err(|error| error.with_location(&request.file_name))?;
        let label_cells = request
            .column_requests
            .iter()
            .zip(&distinct_cells)
            .filter(|(column_request, _)| column_request.column_type == ColumnType::Labels);
        let typer = ColumnTyper::new(
            request.header,
            request.separator,
            request.missing_values,
            label_cells.map(|pair| pair.1),
        );

        let mut table = Table::default();
        for ((column_request, column), cells) in
            request.column_requests.iter().zip(self.columns).zip(&distinct_cells)
        {
            let name = &request.header.names[column_request.index];
            match column {
                ColumnBuilder::Numbers(values, formats) => {
                    if column_request.column_type != ColumnType::Counter {
                        typer.check_formats(formats).map_err(|(row, error)| {
                            error.with_location(locations.format_cell_location(row, name))
                        })?;
                    }
                    table.push(name, Column::Numbers(values))?;
                }
                ColumnBuilder::Labels(_, codes) => {
                    let add_location = |(code, error): (usize, Error)| {
                        error.with_location(locations.format_cell_location(
                            codes.iter().position(|&other| other as usize == code).unwrap_or(0),
                            name,
                        ))
                    };
                    let levels = typer
                        .infer_levels(cells, column_request.column_type)
                        .map_err(add_location)?;
                    let spelling = infer::find_spellings(cells, &levels)
                        .map(|texts| Categorical::from_levels(texts, codes.clone()));
                    locations.warnings.extend(create_missing_value_warning(
                        request,
                        column_request,
                        cells,
                        &levels,
                    ));
                    table.push(
                        name,
                        Column::Labels(Categorical::new(levels, codes)).into_kind(
                            column_request.column_type,
                            name,
                            &locations,
                        )?,
                    )?;
                    if let Some(spelling) = spelling {
                        table.set_spelling(table.columns().len() - 1, spelling)?;
                    }
                }
            }
        }
        table.row_locations = locations;
        Ok(table)
    }

    /// Takes each column's distinct cells, in the order of their codes. A column of numbers has
    /// none.
    fn decode_keys(&mut self, decoder: &mut Decoder) -> Result<Vec<Vec<String>>> {
        let take_keys = |column: &mut ColumnBuilder| match column {
            ColumnBuilder::Labels(encoder, _) => std::mem::take(encoder).into_keys(),
            ColumnBuilder::Numbers(..) => Vec::new(),
        };
        let keys: Vec<_> = self.columns.iter_mut().map(take_keys).collect();
        let decoded_keys =
            decoder.decode(&keys.iter().flatten().map(Vec::as_slice).collect::<Vec<_>>())?;
        let mut cells = decoded_keys.iter().map(|cell| infer::clean_cell(cell));
        Ok(keys.iter().map(|keys| cells.by_ref().take(keys.len()).collect()).collect())
    }
}

/// Parses up to nine digits, which is several times as fast as parsing a float.
#[inline]
fn parse_count(cell: &[u8]) -> Option<u32> {
    let append_digit =
        |count: u32, byte: &u8| byte.is_ascii_digit().then(|| 10 * count + u32::from(byte - b'0'));
    if (1..=9).contains(&cell.len()) { cell.iter().try_fold(0, append_digit) } else { None }
}

/// Returns a warning if a used column of text has a word that is missing by default but could be a
/// label.
fn create_missing_value_warning(
    request: &ReadRequest,
    column_request: &ColumnRequest,
    cells: &[String],
    levels: &[Option<Label>],
) -> Option<String> {
    if column_request.column_type == ColumnType::Unused
        || !request.missing_values.is_default()
        || !levels.iter().flatten().any(Label::is_text)
    {
        return None;
    }
    let cell_text = cells.iter().find(|cell| REPORTED_VALUES.contains(&cell.as_str()))?;
    let location = format!(
        "{}, column {}",
        request.file_name,
        quote_text(&request.header.names[column_request.index])
    );
    Some(format!(
        "{location}: {} was read as missing; if it is a label, give `--na-values`",
        quote_text(cell_text)
    ))
}
