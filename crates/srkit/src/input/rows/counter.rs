//! Detecting rows that are out of order, by a trial counter that runs backward.

use std::borrow::Cow;

use srkit_core::markov::NamedColumn;
use srkit_core::message::quote_text;
use srkit_core::table::{Categorical, Column, ColumnType};
use srkit_core::{Error, Result};

use super::layout::RowLayout;

const COUNTED_NOUNS: [&str; 2] = ["trial", "step"];
const NUMBER_SUFFIXES: [&str; 9] = ["", "number", "num", "no", "nr", "n", "index", "idx", "count"];
/// A counter may restart this far above its minimum, or a tenth of its range, since first trials
/// are often removed.
const MIN_RESTART_MARGIN: u64 = 3;
/// A restart must repeat an earlier value within this many rows.
const RESTART_WINDOW: usize = 10;

/// Whether `name` is like `trial`, `trial_index`, `within_block_trial`, `trial_in_run`, `step` or
/// PsychoPy's `trials.thisN`.
pub fn is_counter_name(name: &str) -> bool {
    let name: String = name
        .chars()
        .filter(|character| character.is_alphanumeric())
        .collect::<String>()
        .to_lowercase();
    let stem = ["withinblock", "withinrun", "block", "run", "session", "overall", "global"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(&name);
    let is_numbered_noun = |noun: &&str| {
        stem.strip_prefix(noun).is_some_and(|suffix| {
            NUMBER_SUFFIXES.contains(&suffix)
                || ["inblock", "inrun", "insession", "withinblock"].contains(&suffix)
        })
    };
    // A count of steps is a measurement.
    (COUNTED_NOUNS.iter().any(is_numbered_noun) && stem != "stepcount") || name.ends_with("thisn")
}

/// Checks each trial counter of the table, over `row_indices` within each group.
///
/// # Errors
///
/// Fails if a counter decreases other than by restarting, which is a return to earlier values,
/// either near 1 or its minimum, or at a change of file or of `episodes`.
pub fn check_counters(
    layout: &RowLayout,
    row_indices: impl Iterator<Item = usize> + Clone,
    episodes: &[NamedColumn<Categorical>],
) -> Result<()> {
    let table = layout.table;
    for (name, column) in table.columns().iter().filter(|(name, _)| is_counter_name(name)) {
        let column = match column {
            Column::Numbers(_) => Cow::Borrowed(column),
            Column::Labels(_) => Cow::Owned(column.clone().into_kind(
                ColumnType::Counter,
                name,
                &table.row_locations,
            )?),
        };
        let Column::Numbers(values) = &*column else { continue };
        let starts_episode = |previous_row: usize, row: usize| {
            let is_changed = |column: &NamedColumn<Categorical>| {
                column.name != *name
                    && column.values.codes()[row] != column.values.codes()[previous_row]
            };
            episodes.iter().any(is_changed) || layout.get_file(row) != layout.get_file(previous_row)
        };
        let valid_row_indices = row_indices
            .clone()
            .filter(|&row| !values[row].is_nan() && layout.get_group(row) < layout.group_count);
        if let Some(BackwardStep { previous_row, row, .. }) =
            find_backward_step(layout, valid_row_indices, values, starts_episode)
        {
            let message = format!(
                "the counter {} runs backward, from {} to {}, so the rows seem to be out of order",
                quote_text(name),
                values[previous_row],
                values[row]
            );
            let hint = format!(
                "sort them with `--order` {name}, or if they are in order, give `--order` none"
            );
            return Err(Error::data(message)
                .with_hint(hint)
                .with_location(table.row_locations.format_row_location(row)));
        }
    }
    Ok(())
}

/// A decrease of a counter that is not yet confirmed as a restart.
#[derive(Clone, Copy)]
struct BackwardStep {
    previous_row: usize,
    row: usize,
    /// The number of rows within which an earlier value must be repeated.
    remaining_row_count: usize,
}

/// A set of counter values, as offsets from the minimum. It is exact below 64, and an interval
/// above.
#[derive(Clone, Copy, Default)]
struct OffsetSet {
    low_bits: u64,
    min: Option<u64>,
    max: u64,
}

impl OffsetSet {
    fn insert(&mut self, offset: u64) {
        self.low_bits |= if offset < 64 { 1 << offset } else { 0 };
        (self.min, self.max) =
            (Some(self.min.map_or(offset, |min| min.min(offset))), self.max.max(offset));
    }

    fn contains(&self, offset: u64) -> bool {
        if offset < 64 {
            self.low_bits >> offset & 1 == 1
        } else {
            self.min.is_some_and(|min| (min..=self.max).contains(&offset))
        }
    }
}

/// The scan of one group's counter.
#[derive(Clone, Copy, Default)]
struct CounterScan {
    previous_row: Option<usize>,
    all_values: OffsetSet,
    /// The values before the last decrease.
    previous_pass_values: OffsetSet,
    pending_step: Option<BackwardStep>,
}

/// Returns a decrease of `values` within a group that is not a restart. Returns `None` for a column
/// with fractional values, which is not a counter.
fn find_backward_step(
    layout: &RowLayout,
    row_indices: impl Iterator<Item = usize> + Clone,
    values: &[f64],
    starts_episode: impl Fn(usize, usize) -> bool,
) -> Option<BackwardStep> {
    let mut ranges = vec![(i64::MAX, i64::MIN); layout.group_count];
    for row in row_indices.clone() {
        let (integer, range) = (values[row] as i64, &mut ranges[layout.get_group(row)]);
        if integer as f64 != values[row] {
            return None;
        }
        *range = (range.0.min(integer), range.1.max(integer));
    }
    let mut scans = vec![CounterScan::default(); layout.group_count];
    for row in row_indices {
        let group = layout.get_group(row);
        let (scan, (min, max)) = (&mut scans[group], ranges[group]);
        let offset = (values[row] as i64).abs_diff(min);
        if let Some(previous_row) = scan
            .previous_row
            .replace(row)
            .filter(|&previous_row| values[row] < values[previous_row])
        {
            let step = BackwardStep { previous_row, row, remaining_row_count: RESTART_WINDOW };
            let is_near_minimum =
                values[row] <= 1.0 || offset <= MIN_RESTART_MARGIN.max(max.abs_diff(min) / 10);
            if scan.pending_step.is_some()
                || !(is_near_minimum || starts_episode(previous_row, row))
            {
                return scan.pending_step.or(Some(step));
            }
            (scan.previous_pass_values, scan.pending_step) = (scan.all_values, Some(step));
        }
        if let Some(step) = &mut scan.pending_step {
            step.remaining_row_count -= 1;
            if scan.previous_pass_values.contains(offset) {
                scan.pending_step = None;
            } else if step.remaining_row_count == 0 {
                return Some(*step);
            }
        }
        scan.all_values.insert(offset);
    }
    scans.iter().find_map(|scan| scan.pending_step)
}
