//! Reading spreadsheets: xlsx, xls and ods.

use std::io::Cursor;

use calamine::{Data, ExcelDateTime, Range, Reader};
use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use srkit_core::message::{alternatives, format_quoted_list, quote_text};
use srkit_core::table::{ColumnRequest, Source, Table, temporal};
use srkit_core::{Error, Result, Runner};

use crate::encoding::Decoder;
use crate::infer::{self, Header, SAMPLE_ROWS, Sample};
use crate::limits::check_archive_expansion;
use crate::missing::MissingValues;
use crate::records::Record;
use crate::table_builder::{ReadRequest, TableBuilder};

const SECONDS_PER_DAY: f64 = 86_400.0;

/// The sheets of a workbook that may hold the table. Once the header is found, only its sheet is
/// retained.
pub struct Workbook {
    name: String,
    sheets: Vec<(String, Range<Data>)>,
    header: Header,
    missing_values: MissingValues,
}

impl Workbook {
    /// Reads the sheet called `sheet_name`, or else every visible sheet that is not empty.
    pub fn new(
        name: &str,
        bytes: &[u8],
        sheet_name: Option<&str>,
        missing_values: MissingValues,
    ) -> Result<Self> {
        check_archive_expansion(bytes)?;
        let convert_error =
            |error| Error::data(format!("the file cannot be read as a spreadsheet ({error})"));
        let mut workbook =
            calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(convert_error)?;
        let is_candidate = |sheet: &&calamine::Sheet| match sheet_name {
            Some(sheet_name) => sheet.name.to_lowercase() == sheet_name.to_lowercase(),
            None => {
                sheet.visible == calamine::SheetVisible::Visible
                    && sheet.typ == calamine::SheetType::WorkSheet
            }
        };
        let names: Vec<_> = workbook
            .sheets_metadata()
            .iter()
            .filter(is_candidate)
            .map(|sheet| sheet.name.clone())
            .collect();
        if let Some(sheet_name) = sheet_name.filter(|_| names.is_empty()) {
            let hint = alternatives(sheet_name, "sheets", &workbook.sheet_names());
            return Err(Error::data(format!("there is no sheet {}", quote_text(sheet_name)))
                .with_hint(hint));
        }
        let mut sheets = Vec::new();
        for sheet in names {
            let cells = workbook.worksheet_range(&sheet).map_err(convert_error)?;
            if !cells.is_empty() {
                sheets.push((sheet, cells));
            }
        }
        Ok(Self { name: name.into(), sheets, header: Header::default(), missing_values })
    }

    /// Retains the one sheet with the `expected` columns, and returns its header.
    fn select_sheet(&mut self, expected: &[&str]) -> Result<Header> {
        for names in [expected, &["state"], &["node"]] {
            let has_names = |cells: &Range<Data>| {
                format_rows(cells, 0).iter().any(|row| infer::contains_all(row, names))
            };
            if self.sheets.len() > 1 && self.sheets.iter().any(|(_, cells)| has_names(cells)) {
                self.sheets.retain(|(_, cells)| has_names(cells));
                break;
            }
        }
        match &self.sheets[..] {
            [] => Err(Error::data("the file is empty")),
            [(_, cells)] => {
                let (rows, is_complete) = (format_rows(cells, 0), cells.height() <= SAMPLE_ROWS);
                let sample =
                    Sample { rows: &rows, is_complete, missing_values: &self.missing_values };
                let mut header = sample.find_header(expected, None)?;
                header.raw_bytes =
                    header.row_index.map(|row| rows[row].concat().into_bytes()).unwrap_or_default();
                Ok(header)
            }
            sheets => {
                let names: Vec<_> = sheets.iter().map(|(name, _)| name).collect();
                Err(Error::data(format!(
                    "the table could be on any of the sheets {}",
                    format_quoted_list(&names)
                ))
                .with_hint("name one with `--sheet`"))
            }
        }
    }
}

/// Formats up to [`SAMPLE_ROWS`] rows from `start_row`.
fn format_rows(cells: &Range<Data>, start_row: usize) -> Vec<Vec<String>> {
    let format_row =
        |row: &[Data]| row.iter().map(|cell| infer::clean_cell(&format_cell(cell))).collect();
    cells.rows().skip(start_row).take(SAMPLE_ROWS).map(format_row).collect()
}

/// Formats `cell` as in a CSV file, with dates in ISO 8601 and durations in seconds.
fn format_cell(cell: &Data) -> String {
    let formatted_value = match cell {
        Data::DateTime(value) if value.is_duration() => {
            Some(((value.as_f64() * SECONDS_PER_DAY * 1e3).round() / 1e3).to_string())
        }
        Data::DateTime(value) => format_excel_datetime(value),
        Data::DateTimeIso(text) => {
            text.parse().ok().map(|datetime| temporal::format_datetime(datetime, Offset::UTC))
        }
        Data::DurationIso(text) => {
            text.parse::<SignedDuration>().ok().map(|duration| duration.as_secs_f64().to_string())
        }
        _ => None,
    };
    formatted_value.unwrap_or_else(|| cell.to_string())
}

fn format_excel_datetime(value: &ExcelDateTime) -> Option<String> {
    let (year, month, day, hour, minute, second, millisecond) = value.to_ymd_hms_milli();
    let [month, day, hour, minute, second] =
        [month, day, hour, minute, second].map(u8::cast_signed);
    let time =
        jiff::civil::Time::new(hour, minute, second, i32::from(millisecond) * 1_000_000).ok()?;
    if value.as_f64() < 1.0 {
        return Some(temporal::format_time(time));
    }
    let date = jiff::civil::Date::new(year.try_into().ok()?, month, day).ok()?;
    Some(temporal::format_datetime(DateTime::from_parts(date, time), Offset::UTC))
}

impl Source for Workbook {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn read_header(&mut self, expected: &[&str], _: &Runner) -> Result<Vec<String>> {
        self.header =
            self.select_sheet(expected).map_err(|error| error.with_location(&self.name))?;
        Ok(self.header.names.clone())
    }

    fn has_header(&self) -> bool {
        self.header.row_index.is_some()
    }

    fn read(self: Box<Self>, requests: &[ColumnRequest], _: &Runner) -> Result<Table> {
        let ((sheet, range), header) = (&self.sheets[0], &self.header);
        let file = format!("{}, sheet {}", self.name, quote_text(sheet));
        let request = ReadRequest::new(&file, header, requests, None, &self.missing_values);
        let line_offset = range.start().map_or(0, |(row, _)| row as usize) + header.data_start;
        let tail_start = range.height().saturating_sub(SAMPLE_ROWS).max(header.data_start);
        let trailer =
            infer::find_trailer(header, &format_rows(range, tail_start), &self.missing_values);
        let trailer = trailer.map_err(|error| error.with_location(&file))?;
        let data_end =
            trailer.as_ref().map_or(range.height(), |trailer| tail_start + trailer.start);

        let mut chunk_builder = TableBuilder::new(&request);
        for (row, line) in range.rows().take(data_end).skip(header.data_start).zip(1..) {
            let (mut text, mut end_offsets) = (String::new(), Vec::new());
            for cell in row.iter().take(header.names.len()) {
                text += &format_cell(cell);
                end_offsets.push(text.len());
            }
            if !text.is_empty() {
                let record = Record {
                    bytes: text.as_bytes(),
                    end_offsets: &end_offsets,
                    has_unbalanced_quote: false,
                };
                chunk_builder
                    .push_record(&request, record, line)
                    .map_err(|error| error.into_located_error(&request, line_offset))?;
            }
        }
        let mut builder = TableBuilder::new(&request);
        builder.append(chunk_builder, line_offset)?;
        let mut table = builder.into_table(&request, &mut Decoder::default())?;
        table
            .row_locations
            .warnings
            .extend(trailer.map(|trailer| format!("{file}: {}", trailer.warning)));
        Ok(table)
    }
}
