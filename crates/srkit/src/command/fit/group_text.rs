//! The group table as text for reading. Unlike `group.csv`, it leads with the natural scale.

use srkit_core::message::format_float;
use srkit_fit::{Coefficient, Fit};

use crate::output::text::align_columns;

const MAX_LINE_WIDTH: usize = 100;
const MAX_CELL_WIDTH: usize = 70;
const COLUMN_NAMES: [&str; 11] = [
    "parameter",
    "term",
    "natural",
    "2.5%",
    "97.5%",
    "p",
    "estimate",
    "se",
    "variance",
    "rhat",
    "ess",
];
/// The columns that a terminal omits if the table would be too wide, in that order.
const OPTIONAL_COLUMNS: [&[&str]; 2] = [&["variance"], &["estimate", "se"]];
const SCALE_NOTE: &str = "Slopes and SDs are on the unconstrained scale in every column.";

/// Formats the group table in aligned columns.
pub(super) fn format_group_table(fit: &Fit) -> String {
    let mut rows = format_group_rows(fit);
    let mut text = align_columns(&rows, MAX_CELL_WIDTH);
    for names in OPTIONAL_COLUMNS {
        if text.lines().any(|line| line.chars().count() > MAX_LINE_WIDTH) {
            retain_columns(&mut rows, |column| !names.contains(&column[0]));
            text = align_columns(&rows, MAX_CELL_WIDTH);
        }
    }
    if fit.list_group_rows().len() > fit.model().parameters().len() {
        text += &format!("\n{SCALE_NOTE}");
    }
    text
}

/// Returns the header and the rows of the group table, without the columns that have no value.
pub(super) fn format_group_rows(fit: &Fit) -> Vec<Vec<String>> {
    let estimates = fit.estimates();
    let draw_count = estimates.sampler.as_ref().map(|sampler| {
        sampler.chain_count as f64
            * (sampler.transition_count / sampler.thinning_interval.max(1)) as f64
    });
    let mut rows = vec![COLUMN_NAMES.map(String::from).to_vec()];
    for block in fit.list_group_rows().chunk_by(|left, right| left.parameter == right.parameter) {
        for (index, row) in block.iter().enumerate() {
            rows.push(format_row(row, index == 0, draw_count));
        }
    }
    retain_columns(&mut rows, |column| {
        COLUMN_NAMES[..2].contains(&column[0]) || column[1..].iter().any(|text| !text.is_empty())
    });
    rows
}

/// Formats `row` for [`COLUMN_NAMES`]. `draw_count` is `None` unless the row summarises draws.
fn format_row(row: &Coefficient, is_mean: bool, draw_count: Option<f64>) -> Vec<String> {
    let format_number = |number: Option<f64>| number.map(format_float).unwrap_or_default();
    let (value, interval) =
        if is_mean { (row.natural, row.natural_interval) } else { (row.estimate, row.interval) };
    vec![
        row.parameter.clone(),
        row.term.clone(),
        format_number(value),
        format_number(interval.map(|[lower, _]| lower)),
        format_number(interval.map(|[_, upper]| upper)),
        row.p.map(|p| format_p_value(p, draw_count)).unwrap_or_default(),
        format_number(row.estimate),
        format_number(row.se),
        // A posterior has a row for each SD instead.
        format_number(row.variance.filter(|_| is_mean && draw_count.is_none())),
        row.rhat.map(|rhat| format!("{rhat:.3}")).unwrap_or_default(),
        row.ess.map(|ess| format!("{:.0}", ess.floor())).unwrap_or_default(),
    ]
}

/// Formats `p`. From draws it has two significant digits, and 0 is shown as below the smallest
/// positive value that `draw_count` draws can give.
fn format_p_value(p: f64, draw_count: Option<f64>) -> String {
    let Some(draw_count) = draw_count else { return format_float(p) };
    let (prefix, value) = if p == 0.0 { ("<", 2.0 / draw_count.max(2.0)) } else { ("", p) };
    let decimal_count = (1.0 - value.log10().floor()).clamp(2.0, 20.0) as usize;
    format!("{prefix}{value:.decimal_count$}")
}

/// Keeps the columns for which `should_keep`, given a column's header and cells, returns true.
fn retain_columns(rows: &mut [Vec<String>], should_keep: impl Fn(&[&str]) -> bool) {
    for index in (0..rows[0].len()).rev() {
        if !should_keep(&rows.iter().map(|row| &*row[index]).collect::<Vec<_>>()) {
            for row in rows.iter_mut() {
                row.remove(index);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_posterior_p_of_zero_is_shown_as_below_its_resolution() {
        assert_eq!(format_p_value(0.0, Some(4000.0)), "<0.00050");
        assert_eq!(format_p_value(0.0345, Some(4000.0)), "0.035");
        assert_eq!(format_p_value(1.0, Some(4000.0)), "1.00");
        assert_eq!(format_p_value(0.5, None), "0.5000");
    }

    #[test]
    fn a_slope_leads_with_its_own_estimate_and_a_mean_with_its_natural_value() {
        let row = Coefficient {
            estimate: Some(0.0),
            interval: Some([-1.0, 1.0]),
            natural: Some(0.5),
            natural_interval: Some([0.2, 0.8]),
            ess: Some(399.7),
            ..Coefficient::default()
        };
        assert_eq!(format_row(&row, true, None)[2..5], ["0.5000", "0.2000", "0.8000"]);
        assert_eq!(format_row(&row, false, None)[2..5], ["0", "-1.000", "1.000"]);
        assert_eq!(format_row(&row, true, None)[10], "399");
    }
}
