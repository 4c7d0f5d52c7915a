//! The tables of a fit's group and subjects.

use srkit_core::Result;
use srkit_core::table::{Column, Table, find_columns_by_name};

use super::Fit;
use crate::estimate::Coefficient;

/// A numeric column of the group table: its name, and its value in a row.
type GroupColumn = (&'static str, fn(&Coefficient) -> Option<f64>);

const GROUP_COLUMNS: [GroupColumn; 11] = [
    ("estimate", |row| row.estimate),
    ("se", |row| row.se),
    ("p", |row| row.p),
    ("natural", |row| row.natural),
    ("variance", |row| row.variance),
    ("lower", |row| Some(row.interval?[0])),
    ("upper", |row| Some(row.interval?[1])),
    ("natural_lower", |row| Some(row.natural_interval?[0])),
    ("natural_upper", |row| Some(row.natural_interval?[1])),
    ("rhat", |row| row.rhat),
    ("ess", |row| row.ess),
];

impl Fit {
    /// Returns the rows of the group table: each parameter's mean, its slope on each covariate,
    /// and for a posterior its SD between subjects.
    pub fn list_group_rows(&self) -> Vec<&Coefficient> {
        let mut rows = Vec::new();
        for (index, coefficients) in self.estimates.coefficients_by_parameter().enumerate() {
            rows.extend(coefficients);
            rows.extend(self.estimates.group_sds.get(index));
        }
        rows
    }

    /// Builds the table of [`Self::list_group_rows`], with the columns `parameter`, `term`,
    /// `estimate`, `se`, `p`, `natural`, `variance`, `lower`, `upper`, `natural_lower`,
    /// `natural_upper`, `rhat` and `ess`.
    ///
    /// # Errors
    ///
    /// The errors of [`Table::push`], which these columns do not cause.
    pub fn group(&self) -> Result<Table> {
        let (rows, mut table) = (self.list_group_rows(), Table::default());
        table
            .push("parameter", Column::from_labels(rows.iter().map(|row| Some(&*row.parameter))))?;
        table.push("term", Column::from_labels(rows.iter().map(|row| Some(&*row.term))))?;
        for (name, get_value) in GROUP_COLUMNS {
            table.push(name, Column::from_numbers(rows.iter().copied().map(get_value)))?;
        }
        Ok(table)
    }

    /// Builds the table of the `subject` columns, each parameter on its constrained (natural)
    /// scale, `nll`, `n` and `status`. A MAP fit adds `objective`, and a posterior adds each
    /// parameter's interval, as in `sr.gamma.lower` and `sr.gamma.upper`.
    ///
    /// # Errors
    ///
    /// A `subject` column or a parameter has the name of another column.
    pub fn subjects(&self) -> Result<Table> {
        let (fits, parameters) = (&self.estimates.subjects, self.model.parameters());
        let mut table = self.model.build_subject_table()?;
        for (index, parameter) in parameters.iter().enumerate() {
            let values = fits.iter().map(|fit| fit.estimate(index));
            table.push(&parameter.name, Column::from_numbers(values))?;
        }
        table.push("nll", Column::from_numbers(fits.iter().map(|fit| fit.nll)))?;
        let row_counts =
            self.model.subjects.iter().map(|subject| Some(subject.scored_trials.len() as i64));
        table.push("n", Column::from_labels(row_counts))?;
        table.push(
            "status",
            Column::from_labels(fits.iter().map(|fit| Some(fit.status.to_string()))),
        )?;

        if fits.iter().any(|fit| fit.objective.is_some()) {
            push_with_free_name(
                &mut table,
                "objective".into(),
                Column::from_numbers(fits.iter().map(|fit| fit.objective)),
            )?;
        }
        if fits.iter().any(|fit| !fit.intervals.is_empty()) {
            for (index, parameter) in parameters.iter().enumerate() {
                for (limit_index, suffix) in ["lower", "upper"].into_iter().enumerate() {
                    let limits =
                        fits.iter().map(|fit| Some(fit.intervals.get(index)?[limit_index]));
                    push_with_free_name(
                        &mut table,
                        format!("{}.{suffix}", parameter.name),
                        Column::from_numbers(limits),
                    )?;
                }
            }
        }
        Ok(table)
    }
}

/// Appends `column` to `table`, with the prefix `fit.` on its `name` if that is taken.
pub(super) fn push_with_free_name(
    table: &mut Table,
    mut name: String,
    column: Column,
) -> Result<()> {
    while !find_columns_by_name(&table.names(), &name).is_empty() {
        name.insert_str(0, "fit.");
    }
    table.push(name, column)
}
