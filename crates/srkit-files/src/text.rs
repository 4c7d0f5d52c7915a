//! Reading delimited text in blocks, each of which is parsed in parallel chunks.

use std::io::Read;
use std::ops::ControlFlow;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use srkit_core::table::{ColumnRequest, Source, Table};
use srkit_core::{Error, Result, Runner, TaskContext};

use crate::encoding::Decoder;
use crate::infer::{self, Header, Sample};
use crate::limits::{MAX_ROW_BYTES, create_row_length_error};
use crate::missing::MissingValues;
use crate::records::{count_lines, find_last_line_end, is_line_break, parse_records, split_chunks};
use crate::table_builder::{ReadRequest, RowError, TableBuilder};

/// The bytes that one thread parses at a time.
const CHUNK_BYTES: usize = 1 << 20;
/// The bytes from which the encoding and the separator are detected.
const SNIFFED_BYTES: usize = 1 << 14;
/// The bytes at the end of a file that are searched for a trailer.
const TAIL_BYTES: usize = 1 << 13;
/// The rows that are reserved, relative to the estimate from the first block and the file's size.
const RESERVE_MARGIN: f64 = 1.05;

/// A text file, of which the beginning has been read.
pub struct TextFile {
    name: String,
    /// Bytes that have been read and not yet parsed.
    buffer: Vec<u8>,
    stream: Box<dyn Read + Send>,
    is_at_end: bool,
    file_size: usize,
    decoder: Decoder,
    /// The first lines, decoded.
    first_lines: String,
    missing_values: MissingValues,
    separator: u8,
    header: Header,
    parsed_line_count: usize,
}

/// The first rows of the buffer.
struct ParsedRows {
    /// The trimmed cells of each row. A blank line has none.
    cells: Vec<Vec<String>>,
    /// For each row, its raw cells end to end, and its end offset.
    raw_rows: Vec<(Vec<u8>, usize)>,
    /// Whether these are all the rows that are left.
    is_complete: bool,
}

impl TextFile {
    pub(crate) fn new(
        name: &str,
        stream: Box<dyn Read + Send>,
        size: usize,
        encoding: Option<&'static Encoding>,
        missing_values: MissingValues,
    ) -> Result<Self> {
        // Other encodings are parsed as bytes, and only distinct cells are decoded.
        let stream_encoding = encoding.filter(|encoding| !encoding.is_ascii_compatible());
        let mut builder = DecodeReaderBytesBuilder::new();
        builder.encoding(stream_encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let mut file = Self {
            name: name.into(),
            buffer: Vec::new(),
            stream: Box::new(builder.build(stream)),
            is_at_end: false,
            file_size: size,
            decoder: Decoder::new(encoding),
            first_lines: String::new(),
            missing_values,
            separator: b',',
            header: Header::default(),
            parsed_line_count: 0,
        };
        file.fill_buffer(CHUNK_BYTES)?;
        if file.get_sniffed_bytes().contains(&0) {
            return Err(Error::data(
                "the file is not text (it holds zero bytes), a spreadsheet or Parquet",
            )
            .with_hint(
                "save it as CSV, or if it is UTF-16 without a byte-order mark, give `--encoding`",
            ));
        }
        if !file.buffer.iter().any(is_line_break) {
            file.fill_buffer(MAX_ROW_BYTES)?;
            file.buffer.iter().any(is_line_break).ok_or_else(create_row_length_error)?;
        }
        let mut decoder = file.decoder;
        file.first_lines = decoder.decode(&[file.get_sniffed_bytes()])?.remove(0);
        file.decoder = decoder;
        Ok(file)
    }

    /// Returns the first lines.
    pub fn first_lines(&self) -> &str {
        &self.first_lines
    }

    /// Whether the text is an XML document.
    pub fn is_xml(&self) -> bool {
        ["<?xml", "<graphml"].iter().any(|prefix| self.first_lines.trim_start().starts_with(prefix))
    }

    /// Reads and decodes the whole text.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read or decoded.
    pub fn into_text(mut self) -> Result<String> {
        self.fill_buffer(usize::MAX)?;
        Ok(self.decoder.decode(&[&self.buffer])?.remove(0))
    }

    fn get_sniffed_bytes(&self) -> &[u8] {
        let bytes = &self.buffer[..self.buffer.len().min(SNIFFED_BYTES)];
        // Without a line break, a multibyte character must not be cut.
        let find_last_ascii_end =
            || bytes.iter().rposition(u8::is_ascii).map_or(0, |index| index + 1);
        &bytes[..find_last_line_end(bytes).unwrap_or_else(find_last_ascii_end)]
    }

    /// Reads until the buffer holds `length` bytes or the file ends. The last line is given a line
    /// feed.
    fn fill_buffer(&mut self, length: usize) -> Result<()> {
        let requested_byte_count = length.saturating_sub(self.buffer.len());
        if !self.is_at_end
            && self
                .stream
                .by_ref()
                .take(requested_byte_count as u64)
                .read_to_end(&mut self.buffer)?
                < requested_byte_count
        {
            self.is_at_end = true;
            self.buffer.push(b'\n');
        }
        Ok(())
    }

    /// Parses and decodes the buffer's rows until `should_stop` returns true for the row count and
    /// the offset.
    fn parse_rows(
        &mut self,
        separator: u8,
        should_stop: impl Fn(usize, usize) -> bool,
    ) -> Result<ParsedRows> {
        let (mut cells, mut widths, mut raw_rows, mut last_line) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        let consumed_byte_count =
            parse_records(&self.buffer, separator, self.header.cell_count, |record, line, end| {
                if line > last_line + 1 + record.bytes.iter().filter(|&&byte| byte == b'\n').count()
                {
                    widths.push(0);
                    raw_rows.push((Vec::new(), raw_rows.last().map_or(0, |(_, end)| *end)));
                }
                last_line = line;
                cells.extend(record.iter_cells().map(<[u8]>::to_vec));
                widths.push(record.end_offsets.len());
                raw_rows.push((record.bytes.to_vec(), end));
                if should_stop(raw_rows.len(), end) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
        let decoded_cells =
            self.decoder.decode(&cells.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        let mut cells = decoded_cells.iter().map(|cell| infer::clean_cell(cell));
        Ok(ParsedRows {
            cells: widths.iter().map(|&width| cells.by_ref().take(width).collect()).collect(),
            raw_rows,
            is_complete: self.is_at_end
                && self.buffer[consumed_byte_count..].iter().all(is_line_break),
        })
    }

    fn parse_head(&mut self, separator: u8) -> Result<ParsedRows> {
        self.parse_rows(separator, |row_count, offset| {
            row_count >= infer::SAMPLE_ROWS || (row_count >= 20 && offset > 4 * SNIFFED_BYTES)
        })
    }

    /// Returns the separator, and the first rows as split by it.
    fn detect_separator(&mut self, expected: &[&str], runner: &Runner) -> Result<(u8, ParsedRows)> {
        // The sniffer uses rayon, so it must run on the runner's pool. It takes over 10 ms to
        // start, so it runs only if the text contains a separator other than the comma.
        let bytes = self.get_sniffed_bytes();
        let sniff_dialect = || {
            runner.run("Reading", f64::INFINITY, |_| {
                Ok(csv_nose::Sniffer::new().sniff_bytes(bytes).ok())
            })
        };
        let metadata =
            if bytes.iter().any(|byte| b";\t|".contains(byte)) { sniff_dialect()? } else { None };
        let sniffed_separator = metadata
            .map(|metadata| metadata.dialect.delimiter)
            .filter(|byte| b",;\t|".contains(byte));
        let separator = sniffed_separator.unwrap_or(b',');
        let head = self.parse_head(separator)?;
        let has_expected =
            |head: &ParsedRows| head.cells.iter().any(|row| infer::contains_all(row, expected));
        if separator == b',' && infer::is_decimal_comma_column(&head.cells, &self.missing_values) {
            return Ok((b';', self.parse_head(b';')?));
        }
        // Labels often contain spaces, so a space is a separator only with evidence from the cells.
        if !has_expected(&head)
            && head.cells.iter().all(|row| row.len() <= 1)
            && self.first_lines.contains(' ')
        {
            let spaced_head = self.parse_head(b' ')?;
            if has_expected(&spaced_head) || infer::is_space_separated(&spaced_head.cells) {
                return Ok((b' ', spaced_head));
            }
        }
        Ok((separator, head))
    }

    fn parse_header(&mut self, expected: &[&str], runner: &Runner) -> Result<()> {
        if self.is_xml() {
            return Err(Error::data("the file is XML, not a table")
                .with_hint("GraphML is read only where a graph is expected"));
        }
        let (separator, mut head) = self.detect_separator(expected, runner)?;
        let sample = Sample {
            rows: &head.cells,
            is_complete: head.is_complete,
            missing_values: &self.missing_values,
        };
        (self.header, self.separator) = (sample.find_header(expected, Some(separator))?, separator);
        if let Some(row) = self.header.row_index {
            self.header.raw_bytes = std::mem::take(&mut head.raw_rows[row].0);
        }
        if let Some(row) = self.header.data_start.checked_sub(1) {
            let end = self.complete_line_break(head.raw_rows[row].1);
            self.parsed_line_count = count_lines(self.buffer.drain(..end).as_slice());
        }
        Ok(())
    }

    /// Moves a record's end `offset` past the second half of a CRLF.
    fn complete_line_break(&self, offset: usize) -> usize {
        offset + usize::from(offset > 0 && self.buffer[offset - 1..].starts_with(b"\r\n"))
    }

    /// Parses the buffer up to `end` into `builder`, and returns the number of bytes consumed.
    fn parse_block(
        &mut self,
        end: usize,
        chunk_bytes: usize,
        builder: &mut TableBuilder,
        request: &ReadRequest,
        context: &TaskContext,
    ) -> Result<usize> {
        let (chunks, mut consumed_byte_count) = (split_chunks(&self.buffer[..end], chunk_bytes), 0);
        for (length, parse_result) in
            context.map(chunks, |chunk| (chunk.len(), parse_chunk(chunk, self.separator, request)))
        {
            let (chunk_builder, byte_count, line_count) = parse_result
                .map_err(|error| error.into_located_error(request, self.parsed_line_count))?;
            builder
                .append(chunk_builder, self.parsed_line_count)
                .map_err(|error| error.with_location(&self.name))?;
            self.parsed_line_count += line_count;
            consumed_byte_count += byte_count;
            // The chunk ended inside a quoted cell, so the next one did not start at a record.
            if byte_count < length {
                break;
            }
        }
        self.buffer.drain(..consumed_byte_count);
        context.add_progress(consumed_byte_count)?;
        Ok(consumed_byte_count)
    }

    fn read_rows(&mut self, request: &ReadRequest, context: &TaskContext) -> Result<Table> {
        let (mut builder, mut chunk_bytes) = (TableBuilder::new(request), CHUNK_BYTES);
        let mut is_reserved = false;
        context.add_total_work(self.file_size);
        loop {
            let block_bytes = chunk_bytes.max(2 * context.thread_count() * CHUNK_BYTES);
            self.fill_buffer(block_bytes + TAIL_BYTES)
                .map_err(|error| error.with_location(&self.name))?;
            let end = self.buffer.len().saturating_sub(TAIL_BYTES);
            let consumed_byte_count =
                self.parse_block(end, chunk_bytes, &mut builder, request, context)?;
            if consumed_byte_count > 0 {
                if !std::mem::replace(&mut is_reserved, true) {
                    builder.reserve(
                        RESERVE_MARGIN * self.file_size as f64 / consumed_byte_count as f64,
                    );
                }
                continue;
            }
            if self.is_at_end && end <= chunk_bytes {
                break;
            }
            if chunk_bytes >= MAX_ROW_BYTES {
                return Err(create_row_length_error().with_location(format!(
                    "{}, row {}",
                    self.name,
                    self.parsed_line_count + 1
                )));
            }
            chunk_bytes *= 2;
        }

        let tail = self
            .parse_rows(self.separator, |_, _| false)
            .map_err(|error| error.with_location(&self.name))?;
        let trailer = infer::find_trailer(request.header, &tail.cells, &self.missing_values);
        let trailer =
            trailer.map_err(|error| error.with_location(&self.name))?.filter(|_| tail.is_complete);
        if let Some(trailer) = &trailer {
            let end = trailer.start.checked_sub(1).map_or(0, |row| tail.raw_rows[row].1);
            self.buffer.truncate(end);
            self.buffer.push(b'\n');
        }
        self.parse_block(self.buffer.len(), usize::MAX, &mut builder, request, context)?;
        if !self.buffer.is_empty() {
            let error = RowError {
                line: 1,
                column_index: None,
                message: "a quote is opened and never closed".into(),
            };
            return Err(error.into_located_error(request, self.parsed_line_count));
        }
        let mut table = builder.into_table(request, &mut self.decoder)?;
        table
            .row_locations
            .warnings
            .extend(trailer.map(|trailer| format!("{}: {}", self.name, trailer.warning)));
        if let Some(encoding) = self.decoder.get_detected_encoding() {
            let hint = "if its labels look wrong, give `--encoding`";
            table
                .row_locations
                .warnings
                .push(format!("{} is not UTF-8, and was read as {encoding}; {hint}", self.name));
        }
        Ok(table)
    }
}

impl Source for TextFile {
    fn name(&self) -> String {
        match self.decoder.get_detected_encoding() {
            Some(encoding) => format!("{} (read as {encoding})", self.name),
            None => self.name.clone(),
        }
    }

    fn read_header(&mut self, expected: &[&str], runner: &Runner) -> Result<Vec<String>> {
        self.parse_header(expected, runner).map_err(|error| error.with_location(&self.name))?;
        Ok(self.header.names.clone())
    }

    fn has_header(&self) -> bool {
        self.header.row_index.is_some()
    }

    fn read(mut self: Box<Self>, requests: &[ColumnRequest], runner: &Runner) -> Result<Table> {
        let (header, missing_values) = (self.header.clone(), self.missing_values.clone());
        let request =
            ReadRequest::new(&self.name, &header, requests, Some(self.separator), &missing_values);
        runner.run("Reading", 10.0 * self.buffer.len() as f64, |context| {
            self.read_rows(&request, context)
        })
    }
}

/// Returns the complete records of `chunk`, and their length in bytes and in lines.
fn parse_chunk(
    chunk: &[u8],
    separator: u8,
    request: &ReadRequest,
) -> Result<(TableBuilder, usize, usize), RowError> {
    let (mut builder, mut error) = (TableBuilder::new(request), None);
    let mut consumed_byte_count =
        parse_records(chunk, separator, request.header.cell_count, |record, line, _| {
            error = builder.push_record(request, record, line).err();
            if error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    consumed_byte_count +=
        chunk[consumed_byte_count..].iter().take_while(|byte| is_line_break(byte)).count();
    match error {
        Some(error) => Err(error),
        None => Ok((builder, consumed_byte_count, count_lines(&chunk[..consumed_byte_count]))),
    }
}
