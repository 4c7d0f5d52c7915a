//! Sorting rows by the columns of `--order`.

use std::cmp::Ordering;

use srkit_core::markov::States;
use srkit_core::message::{format_quoted_list, quote_text};
use srkit_core::table::{Column, MISSING, Table, find_column};
use srkit_core::{Error, Result};

use super::layout::RowLayout;

/// Sorts `row_indices` by group and then by the columns called `names`. Consecutive rows that tie
/// stay in their order.
///
/// If keys are repeated between files, each file is sorted alone.
///
/// # Errors
///
/// Fails if a key is missing, or if rows tie that were not consecutive.
pub fn sort_rows(
    layout: &RowLayout,
    mut row_indices: Vec<usize>,
    names: &[String],
) -> Result<Vec<usize>> {
    let row_locations = &layout.table.row_locations;
    let mut keys = Vec::new();
    for name in names {
        let key = read_key(layout.table, name).map_err(|error| error.with_location("`--order`"))?;
        if let Some(&row) = row_indices.iter().find(|&&row| key[row].is_nan()) {
            return Err(Error::data(
                "the cell is missing, and every row needs a value for `--order`",
            )
            .with_location(row_locations.format_cell_location(row, name)));
        }
        keys.push(key);
    }
    row_indices.sort_by_key(|&row| layout.get_group(row));
    let mut unsorted_indices = vec![0; layout.table.row_count()];
    for (index, &row) in row_indices.iter().enumerate() {
        unsorted_indices[row] = index;
    }

    let mut ambiguous_rows = [0; 2];
    for is_by_file in [false, true] {
        let compare_rows = |&a: &usize, &b: &usize| {
            let get_section =
                |row| (layout.get_group(row), if is_by_file { layout.get_file(row) } else { 0 });
            let compare_keys =
                || keys.iter().map(|key| key[a].total_cmp(&key[b])).find(|order| order.is_ne());
            get_section(a)
                .cmp(&get_section(b))
                .then_with(|| compare_keys().unwrap_or(Ordering::Equal))
        };
        let mut sorted_indices = row_indices.clone();
        sorted_indices.sort_by(compare_rows);
        let is_ambiguous = |[a, b]: &&[usize; 2]| {
            compare_rows(a, b).is_eq()
                && (unsorted_indices[*a] + 1 != unsorted_indices[*b]
                    || layout.get_file(*a) != layout.get_file(*b))
        };
        match sorted_indices.array_windows().find(is_ambiguous) {
            Some(rows) => ambiguous_rows = *rows,
            None => return Ok(sorted_indices),
        }
    }
    let message = format!(
        "this row and {} have the same {}, so their order is ambiguous",
        row_locations.format_row_location(ambiguous_rows[0]),
        format_quoted_list(names)
    );
    let hint = "if the counter restarts, put the block or session before it in `--order`, and name the subject's column";
    Err(Error::data(message)
        .with_hint(hint)
        .with_location(row_locations.format_row_location(ambiguous_rows[1])))
}

/// Returns a numeric sort key for each row: by value, by time, by category, or in natural order.
fn read_key(table: &Table, name: &str) -> Result<Vec<f64>> {
    let (name, column) = table.columns()[find_column(&table.names(), name)?].clone();
    let codes = match &column {
        Column::Labels(categorical) if let Some(categories) = categorical.get_categories() => {
            categorical.clone().into_positions(&States::new(categories.clone())?)
        }
        Column::Labels(categorical)
            if !categorical.is_temporal()
                && categorical.levels().iter().any(|level| level.to_f64().is_none()) =>
        {
            if let Some((row, label)) =
                categorical.find_invalid_row(|label| !is_local_time(&label.to_string()))
            {
                let error = Error::data(format!(
                    "{} is a date or time that is not in ISO 8601",
                    quote_text(label)
                ));
                return Err(error
                    .with_hint("write it like 2026-03-13 14:05")
                    .with_location(table.row_locations.format_cell_location(row, &name)));
            }
            categorical.codes().to_vec()
        }
        _ => return column.into_numbers(&name, &table.row_locations),
    };
    Ok(codes.into_iter().map(|code| if code == MISSING { f64::NAN } else { code.into() }).collect())
}

/// Whether `text` is like `12/31/24`, `31.12.2024` or `1:15 PM`, which do not sort as labels.
fn is_local_time(text: &str) -> bool {
    let has_year_last = text.split(['.', '-', ' ']).nth(2).is_some_and(|part| part.len() == 4);
    text.starts_with(|first_character: char| first_character.is_ascii_digit())
        && (text.matches('/').count() == 2
            || has_year_last
            || [" am", " pm"].iter().any(|suffix| text.to_lowercase().ends_with(suffix)))
}
