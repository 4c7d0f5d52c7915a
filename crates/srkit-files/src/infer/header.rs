//! Finding the header among the first rows of a table.

use std::cmp::Reverse;

use foldhash::HashMap;
use srkit_core::check::find_duplicate;
use srkit_core::message::{format_quoted_list, quote_text};
use srkit_core::{Error, Result};

use super::cells::{
    contains_all, count_matches, has_row_names, is_comment, measure_extent, to_column_name,
};
use super::numbers::is_number;
use super::single_column;
use crate::missing::MissingValues;

/// The maximum number of rows that are searched for the header.
pub const SAMPLE_ROWS: usize = 500;
/// A headerless table with more columns is recognised only if all of its first row is numbers.
const MAX_EDGE_LIST_WIDTH: usize = 3;

/// The column names of a table, and where its data starts.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// A name for each column. Row names have an empty one, and without a header they count from 0.
    pub names: Vec<String>,
    /// The index of the header row, if there is one.
    pub row_index: Option<usize>,
    /// That row's undecoded cells end to end, by which a repeat of it is detected.
    pub raw_bytes: Vec<u8>,
    /// The number of cells in a row, including trailing empty ones.
    pub cell_count: usize,
    /// The index of the first row of data.
    pub data_start: usize,
    /// The first rows of data that are not blank.
    pub sample_rows: Vec<Vec<String>>,
    /// What was guessed about the header, or skipped below it.
    pub warning: Option<String>,
}

impl Header {
    /// Iterates over the non-empty cells of `sample_rows` in one column.
    pub fn iter_sample_cells(&self, column_index: usize) -> impl Iterator<Item = &str> {
        iter_column(&self.sample_rows, column_index).filter(|cell| !cell.is_empty())
    }
}

fn iter_column(rows: &[Vec<String>], column_index: usize) -> impl Iterator<Item = &str> {
    rows.iter().filter_map(move |row| row.get(column_index)).map(String::as_str)
}

/// Whether a column of `rows` has numbers, and nothing else but missing values.
pub(super) fn is_numeric_column(
    rows: &[Vec<String>],
    column_index: usize,
    missing_values: &MissingValues,
) -> bool {
    let mut cells =
        iter_column(rows, column_index).filter(|cell| !missing_values.contains(cell)).peekable();
    cells.peek().is_some() && cells.all(is_number)
}

/// The first rows of a file, as trimmed cells.
pub struct Sample<'a> {
    pub rows: &'a [Vec<String>],
    /// Whether the file has no further rows.
    pub is_complete: bool,
    pub missing_values: &'a MissingValues,
}

impl Sample<'_> {
    /// Finds the header. `expected` names distinguish it from a title, and `separator` is that of a
    /// text file.
    ///
    /// # Errors
    ///
    /// Fails if there are no cells, or if a row could be either a header or data.
    pub fn find_header(&self, expected: &[&str], separator: Option<u8>) -> Result<Header> {
        // A number refers to a column of a headerless table, and must not match a row of data.
        let expected: Vec<&str> =
            expected.iter().copied().filter(|name| !is_number(name)).collect();
        let filled_rows: Vec<usize> =
            (0..self.rows.len()).filter(|&row| self.measure_extent(row) > 0).collect();
        let (Some(&first_row), Some(&last_row)) = (filled_rows.first(), filled_rows.last()) else {
            return Err(Error::data("the file is empty"));
        };
        let width = self.find_modal_extent(&filled_rows, separator);
        if let Some(header) = self.find_stacked_header(&filled_rows, &expected) {
            return Ok(header);
        }
        let expected_row =
            filled_rows.iter().copied().find(|&row| contains_all(&self.rows[row], &expected));
        let mut header = match expected_row {
            Some(row) => self.create_header(row, width, separator),
            None if width == 1
                && (self.measure_extent(first_row) == 1 || self.rows[last_row].len() == 1) =>
            {
                match single_column::find_header_row(self.rows, &filled_rows, self.missing_values)?
                {
                    single_column::FirstRow::Header(row) => {
                        self.create_header(row, width, separator)
                    }
                    single_column::FirstRow::ProbableHeader(row) => {
                        let (cell, hint) = (
                            quote_text(&self.rows[row][0]),
                            "if it is a state, add a header above it",
                        );
                        let warning =
                            Some(format!("the first row, {cell}, was read as the header; {hint}"));
                        Header { warning, ..self.create_header(row, width, separator) }
                    }
                    single_column::FirstRow::Data(row) => {
                        self.create_headerless(row, vec![single_column::DEFAULT_COLUMN_NAME.into()])
                    }
                }
            }
            None => self.infer_header(&filled_rows, width, &expected, separator)?,
        };
        self.skip_descriptions(&mut header, &expected)?;
        Ok(header)
    }

    fn measure_extent(&self, row: usize) -> usize {
        measure_extent(&self.rows[row])
    }

    fn find_modal_extent(&self, filled_rows: &[usize], separator: Option<u8>) -> usize {
        let mut row_counts = HashMap::<usize, usize>::default();
        for &row in filled_rows.iter().filter(|&&row| !is_comment(&self.rows[row], separator)) {
            *row_counts.entry(self.measure_extent(row)).or_default() += 1;
        }
        row_counts
            .into_iter()
            .min_by_key(|&(extent, count)| Reverse((count, extent)))
            .map_or(1, |(extent, _)| extent)
    }

    fn collect_rows(&self, start_row: usize) -> Vec<Vec<String>> {
        self.rows[start_row..].iter().filter(|row| measure_extent(row) > 0).cloned().collect()
    }

    /// Whether `row` is a header from R's `write.table`, which omits the column of row names.
    fn omits_row_names(&self, row: usize, width: usize) -> bool {
        self.measure_extent(row) + 1 == width
            && self.rows[row].len() < width
            && has_row_names(&self.rows[row + 1..], width)
    }

    /// Whether `row` is a header from NumPy's `savetxt`: a comment with a word for each column of
    /// the numbers below it.
    fn is_commented_header(&self, row: usize, width: usize) -> bool {
        let cells = &self.rows[row];
        let is_word = |cell: &String| !cell.trim_start_matches("# ").contains(' ');
        width > 1
            && cells.len() == width
            && cells[0].starts_with("# ")
            && cells.iter().all(is_word)
            && self
                .rows
                .get(row + 1)
                .is_some_and(|next_row| next_row.iter().all(|cell| is_number(cell)))
    }

    fn create_header(&self, row: usize, width: usize, separator: Option<u8>) -> Header {
        let mut names: Vec<_> = self.rows[row][..self.measure_extent(row)]
            .iter()
            .map(|cell| to_column_name(cell))
            .collect();
        let mut cell_count = self.rows[row].len();
        // NumPy's savetxt writes the header as a comment.
        if is_comment(&self.rows[row], separator) && separator == Some(b' ') {
            names.remove(0);
        } else if is_comment(&self.rows[row], separator) && self.is_commented_header(row, width) {
            names[0].replace_range(..2, "");
        } else if self.omits_row_names(row, width) {
            names.insert(0, String::new());
            cell_count += 1;
        }
        let (data_start, sample_rows) = (row + 1, self.collect_rows(row + 1));
        Header {
            names,
            row_index: Some(row),
            cell_count,
            data_start,
            sample_rows,
            ..Header::default()
        }
    }

    fn create_headerless(&self, data_start: usize, names: Vec<String>) -> Header {
        let (cell_count, sample_rows) =
            (self.rows[data_start].len(), self.collect_rows(data_start));
        Header { names, cell_count, data_start, sample_rows, ..Header::default() }
    }

    /// Finds the header of a table of several columns, when no row has all of the `expected` names.
    fn infer_header(
        &self,
        filled_rows: &[usize],
        width: usize,
        expected: &[&str],
        separator: Option<u8>,
    ) -> Result<Header> {
        let is_table_row = |row: &usize| {
            self.measure_extent(*row) >= width && !is_comment(&self.rows[*row], separator)
        };
        let row = filled_rows.iter().copied().find(is_table_row).unwrap_or(filled_rows[0]);
        let is_record_like =
            self.rows[row][1..].iter().any(|cell| is_number(cell)) || self.rows[row][0] == "1";
        if let Some(previous_row) = row.checked_sub(1)
            && is_record_like
            && !is_comment(&self.rows[previous_row], separator)
            && self.omits_row_names(previous_row, width)
        {
            return Ok(self.create_header(previous_row, width, separator));
        }
        if let Some(previous_row) = row.checked_sub(1)
            && self.is_commented_header(previous_row, width)
        {
            return Ok(self.create_header(previous_row, width, separator));
        }
        let has_expected_name =
            expected.iter().any(|name| count_matches(&self.rows[row], name) > 0);
        if has_expected_name || !self.is_data_row(row, separator)? {
            return Ok(self.create_header(row, width, separator));
        }
        Ok(self.create_headerless(
            row,
            (0..self.measure_extent(row)).map(|index| index.to_string()).collect(),
        ))
    }

    /// Whether `row`, the first of a table, has the types of the rows below it and shares numbers
    /// or labels with them.
    fn is_data_row(&self, row: usize, separator: Option<u8>) -> Result<bool> {
        let (cells, body) =
            (&self.rows[row][..self.measure_extent(row)], self.collect_rows(row + 1));
        let width = cells.len();
        let is_numeric = |index: usize| is_numeric_column(&body, index, self.missing_values);
        if !cells.iter().all(|cell| is_number(cell)) {
            let has_same_types = (0..width).all(|index| {
                !cells[index].is_empty() && is_number(&cells[index]) == is_numeric(index)
            });
            let occurs_in_body = |cell: &String| {
                body.iter().any(|other| other.iter().take(2).any(|other| other == cell))
            };
            let has_evidence = cells.iter().any(|cell| is_number(cell))
                || cells.iter().take(2).any(occurs_in_body);
            return Ok(width <= MAX_EDGE_LIST_WIDTH && has_same_types && has_evidence);
        }

        // pandas numbers unnamed columns from 0, and R numbers states from 1.
        let is_numbered_from = |first_number: usize| {
            cells.iter().zip(first_number..).all(|(cell, number)| *cell == number.to_string())
        };
        let has_row_count = |row_count: usize| self.is_complete && body.len() == row_count;
        if separator == Some(b' ')
            || body.is_empty()
            || !(is_numbered_from(0) || is_numbered_from(1))
        {
            return Ok(true);
        }
        let has_integers = iter_column(&body, 0).any(|cell| cell.parse::<i64>().is_ok());
        if !has_integers || !(0..width).all(is_numeric) {
            Ok(false)
        } else if has_row_count(width - 1) {
            Ok(true)
        } else if width > MAX_EDGE_LIST_WIDTH {
            Ok(false)
        } else if is_numbered_from(1) && !(width > 2 && has_row_count(width)) {
            Ok(true)
        } else {
            Err(Error::data(format!(
                "the first row, {}, could be data or the numbers of the columns",
                cells.join(",")
            ))
            .with_hint("give the file a header of names, such as from,to"))
        }
    }

    /// Joins a header of several rows, as DeepLabCut and pandas write it, into names such as
    /// `snout_x`.
    fn find_stacked_header(&self, filled_rows: &[usize], expected: &[&str]) -> Option<Header> {
        let data_start = filled_rows
            .iter()
            .copied()
            .find(|&row| self.rows[row].iter().any(|cell| is_number(cell)))?;
        let last_row = filled_rows.iter().copied().rfind(|&row| row < data_start)?;
        let (last_cells, width) = (&self.rows[last_row], self.measure_extent(last_row));
        let has_several_cells =
            |row: &usize| self.rows[*row].iter().filter(|cell| !cell.is_empty()).count() > 1;
        let first_row = (0..last_row).rev().take_while(has_several_cells).last()?;
        let is_deeplabcut = self.rows[first_row][0] == "scorer";
        let has_repeated_names =
            find_duplicate(last_cells.iter().filter(|cell| !cell.is_empty())).is_some();
        let has_expected_in_last_row = !expected.is_empty()
            && expected.iter().all(|name| count_matches(last_cells, name) == 1);
        let has_expected_in_upper_row =
            self.rows[first_row..last_row].iter().any(|row| contains_all(row, expected));
        if has_expected_in_last_row
            || has_expected_in_upper_row
            || !(is_deeplabcut || has_repeated_names)
        {
            return None;
        }
        let mut names = vec![String::new(); width];
        for row in &self.rows[first_row + usize::from(is_deeplabcut)..=last_row] {
            // A merged cell is stored in its first column.
            let mut group = "";
            for (index, name) in names.iter_mut().enumerate().skip(usize::from(is_deeplabcut)) {
                let cell = row.get(index).map_or("", String::as_str);
                if !cell.is_empty() || std::ptr::eq(row, last_cells) {
                    group = cell;
                }
                if !name.is_empty() && !group.is_empty() {
                    name.push('_');
                }
                name.push_str(group);
            }
        }
        let are_distinct = find_duplicate(names.iter().filter(|name| !name.is_empty())).is_none();
        are_distinct.then(|| Header { names, ..self.create_header(last_row, width, None) })
    }

    /// Skips the two rows of descriptions that Qualtrics writes below the header.
    ///
    /// # Errors
    ///
    /// Fails if the first row of data is text wherever the other rows are numbers, as a row of
    /// units is.
    fn skip_descriptions(&self, header: &mut Header, expected: &[&str]) -> Result<()> {
        let is_import_row =
            |row: &Vec<String>| row.iter().any(|cell| cell.starts_with(r#"{"ImportId":"#));
        if let Some(offset) = self.rows[header.data_start..].iter().take(3).position(is_import_row)
        {
            header.data_start += offset + 1;
            header.sample_rows = self.collect_rows(header.data_start);
            header.warning =
                Some("skipped the rows of Qualtrics descriptions below the header".into());
            return Ok(());
        }
        let Some((first_row, body)) = header.sample_rows.split_first() else { return Ok(()) };
        if body.len() < 2
            || first_row
                .iter()
                .any(|cell| is_number(cell) || cell.parse::<f64>().is_ok_and(f64::is_infinite))
        {
            return Ok(());
        }
        let iter_present_cells = || {
            first_row
                .iter()
                .zip(0..header.names.len())
                .filter(|(cell, _)| !self.missing_values.contains(cell))
        };
        if iter_present_cells()
            .any(|(cell, index)| iter_column(body, index).any(|other| other == cell))
        {
            return Ok(());
        }
        // A column of labels may mix words and numbers, so a requested column alone is no evidence.
        let mismatches: Vec<_> = iter_present_cells()
            .filter(|(_, index)| is_numeric_column(body, *index, self.missing_values))
            .collect();
        let is_requested = |index: usize| {
            expected.iter().any(|name| name.eq_ignore_ascii_case(&header.names[index]))
        };
        // A row without a value in any requested column, such as a screen of instructions, does not
        // affect the result.
        if !expected.is_empty() && !iter_present_cells().any(|(_, index)| is_requested(index)) {
            return Ok(());
        }
        match mismatches.iter().find(|(_, index)| mismatches.len() > 1 || !is_requested(*index)) {
            Some((cell, index)) if header.names.len() > 1 => {
                let message = format!(
                    "the row below the header ({}) seems to be a second header: \
                     it has {} in the numeric column {}",
                    format_quoted_list(first_row),
                    quote_text(cell),
                    quote_text(&header.names[*index])
                );
                Err(Error::data(message).with_hint(
                    "remove that row, or if the cell is a missing value, list it in `--na-values`",
                ))
            }
            _ => Ok(()),
        }
    }
}
