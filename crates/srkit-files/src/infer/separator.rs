//! Two layouts that a sniffer misreads: one column with decimal commas, and columns separated by
//! spaces.

use foldhash::HashSet;

use super::cells::{has_row_names, is_comment};
use super::numbers::parse_number;
use crate::missing::MissingValues;

/// Whether the commas at which `rows` were split are decimal separators, under a header of one
/// cell.
pub fn is_decimal_comma_column(rows: &[Vec<String>], missing_values: &MissingValues) -> bool {
    let is_number = |row: &Vec<String>| {
        let cell = row.join(",");
        parse_number(&cell).is_some() || missing_values.contains(&cell)
    };
    let header_index = rows.iter().rposition(|row| !is_number(row));
    let Some(header_index) =
        header_index.filter(|&index| rows[index].len() == 1 && !is_comment(&rows[index], None))
    else {
        return false;
    };
    let data = &rows[header_index + 1..];
    data.iter().any(|row| row.len() == 2) && !has_row_names(data, 2)
}

/// Whether `rows`, which were split at spaces, are a table: numbers, edges, or R's `write.table`
/// with row numbers.
pub fn is_space_separated(rows: &[Vec<String>]) -> bool {
    let rows: Vec<_> = rows
        .iter()
        .filter(|row| !row.is_empty() && !is_comment(row, Some(b' ')))
        .cloned()
        .collect();
    let Some((first_row, other_rows)) = rows.split_first() else { return false };
    let is_numbered = other_rows.iter().all(|row| row[0].parse::<u32>().is_ok());
    if is_numbered && other_rows.len() > 1 && has_row_names(other_rows, first_row.len() + 1) {
        return true;
    }
    if first_row.len() < 2 || other_rows.iter().any(|row| row.len() != first_row.len()) {
        return false;
    }
    let sources: HashSet<_> = rows.iter().map(|row| &row[0]).collect();
    let is_numeric = rows.iter().flatten().all(|cell| parse_number(cell).is_some());
    is_numeric || rows.iter().any(|row| sources.contains(&row[1]))
}
