//! The subject-level covariates of `--group`, on which the group's means depend.

use srkit_core::linalg::{DenseMatrix, add_scaled};
use srkit_core::markov::NamedColumn;
use srkit_core::message::{format_count, format_quoted_list, quote_text};
use srkit_core::table::{Categorical, Label};
use srkit_core::{Error, Result};

use super::definition::Model;
use super::subject::SubjectData;
use crate::basis::Basis;
use crate::data::{
    find_option_column, format_subject_name, is_categorical, parse_category_call, to_label_column,
};

/// The design of a regression over subjects.
#[derive(Debug)]
pub(crate) struct Covariates {
    /// `mean`, and then the name of each covariate.
    pub names: Vec<String>,
    /// One row for each subject: a 1, and then each covariate, standardised.
    pub design: DenseMatrix,
    /// The divisor of each column: 1, and then each covariate's standard deviation.
    pub scales: Vec<f64>,
}

/// An ordinary least-squares fit over subjects.
pub(crate) struct OlsFit {
    /// The mean, and then the slope on each covariate in its original units.
    pub coefficients: Vec<f64>,
    /// The standard errors of `coefficients` if the residual variance is 1.
    pub unit_standard_errors: Vec<f64>,
    pub residuals: Vec<f64>,
}

impl Covariates {
    /// Regresses `observations`, each a row of the design and a value, on the covariates. Returns
    /// `None` if those rows do not have full rank.
    pub fn fit_regression(
        &self,
        observations: impl Iterator<Item = (usize, f64)>,
    ) -> Option<OlsFit> {
        let (row_indices, mut residuals): (Vec<usize>, Vec<f64>) = observations.unzip();
        let design = DenseMatrix::from_fn(row_indices.len(), self.names.len(), |row, column| {
            self.design[(row_indices[row], column)]
        });
        let cholesky = design.transpose_mul(&design).cholesky()?;
        if Basis::from_matrix(&design).rank() < design.column_count() {
            return None;
        }
        let coefficients = cholesky.solve(&design.transpose_mul_vector(&residuals));
        add_scaled(&mut residuals, -1.0, &design.mul_vector(&coefficients));
        let variances = cholesky.inverse().diagonal();
        Some(OlsFit {
            coefficients: coefficients
                .iter()
                .zip(&self.scales)
                .map(|(coefficient, scale)| coefficient / scale)
                .collect(),
            unit_standard_errors: variances
                .iter()
                .zip(&self.scales)
                .map(|(variance, scale)| variance.sqrt() / scale)
                .collect(),
            residuals,
        })
    }

    /// Returns the covariate in `row` and `column` minus its mean, in its original units. Column 0
    /// is 1.
    pub fn get_centred_value(&self, row: usize, column: usize) -> f64 {
        self.design[(row, column)] * self.scales[column]
    }

    /// Appends the standardised `values`. Fails if they are constant or not finite.
    fn add_covariate(&mut self, name: String, values: &[f64]) -> Result<()> {
        let value_count = values.len() as f64;
        let mean =
            values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / value_count;
        let sd =
            (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / value_count).sqrt();
        if !sd.is_normal() {
            return Err(Error::data(format!(
                "the covariate {} must vary between subjects, and be finite",
                quote_text(name)
            )));
        }
        self.design
            .push_column(&values.iter().map(|value| (value - mean) / sd).collect::<Vec<_>>());
        self.names.push(name);
        self.scales.push(sd);
        Ok(())
    }

    /// Fails if there are too few subjects for the covariates, or if these are collinear.
    fn check_identifiable(&self) -> Result<()> {
        let Self { names, design, .. } = self;
        if names.len() > 1 && names.len() >= design.row_count() {
            return Err(Error::data(format!(
                "`--group` needs a mean and {}, which cannot be estimated from {}",
                format_count(names.len() - 1, "slope"),
                format_count(design.row_count(), "subject")
            )));
        }
        let basis = Basis::from_ordered(
            design.row_count(),
            (0..design.column_count()).map(|index| design.column(index)),
        );
        if let Some(column) = (1..names.len()).find(|&column| !basis.is_independent(column)) {
            let collinear_names: Vec<_> = basis
                .find_dependencies(column)
                .into_iter()
                .map(|other_index| &names[other_index])
                .collect();
            return Err(Error::data(format!(
                "the covariate {} is collinear with {}; leave one out",
                quote_text(&names[column]),
                format_quoted_list(&collinear_names)
            )));
        }
        Ok(())
    }
}

impl Model {
    /// Builds the design of the `--group` columns over the subjects at `subject_indices`. A
    /// category's first level is its reference.
    pub(crate) fn build_covariates(&self, subject_indices: &[usize]) -> Result<Covariates> {
        let (table, options) = (&self.spec.table, &self.spec.options);
        let mut covariates = Covariates {
            names: vec!["mean".into()],
            design: DenseMatrix::from_fn(subject_indices.len(), 1, |_, _| 1.0),
            scales: vec![1.0],
        };
        for entry in &options.group {
            let category_name = parse_category_call(entry);
            let column = find_option_column(table, "group", category_name.unwrap_or(entry))?;
            let is_category = category_name.is_some() || is_categorical(column, table, options)?;
            let column = to_label_column(column);
            let labels = (subject_indices.iter())
                .map(|&index| {
                    self.get_subject_covariate(&column, is_category, &self.subjects[index])
                })
                .collect::<Result<Vec<_>>>()?;
            if !is_category {
                let values: Vec<_> =
                    labels.iter().map(|label| label.to_f64().unwrap_or(f64::NAN)).collect();
                covariates.add_covariate(column.name.clone(), &values)?;
                continue;
            }
            let all_levels =
                options.get_declared_levels(&column.name).unwrap_or(column.values.levels());
            let levels: Vec<_> = all_levels.iter().filter(|level| labels.contains(level)).collect();
            // A single level is not dropped, so that it is rejected as constant.
            let first_indicator = usize::from(levels.len() > 1);
            for level in &levels[first_indicator..] {
                let indicators: Vec<_> =
                    labels.iter().map(|label| f64::from(label == level)).collect();
                covariates.add_covariate(format!("{}={level}", column.name), &indicators)?;
            }
        }
        covariates.check_identifiable()?;
        Ok(covariates)
    }

    /// Returns the one value that `subject` has in `column`. It need not be in all of their rows.
    fn get_subject_covariate<'a>(
        &self,
        column: &'a NamedColumn<Categorical>,
        is_category: bool,
        subject: &SubjectData,
    ) -> Result<&'a Label> {
        let row_indices = &subject.trials.rows;
        let mut values = row_indices.iter().filter_map(|&row| Some((row, column.values.get(row)?)));
        let name = quote_text(format_subject_name(&subject.labels));
        let create_error = |row, message: String| {
            Error::data(message).with_location(
                self.spec.table.row_locations.format_cell_location(row, &column.name),
            )
        };
        let Some((_, first_value)) = values.next() else {
            let message = format!(
                "the subject {name} has no value of this `--group` covariate; fill it in, or leave \
                 the subject out with `--score`"
            );
            return Err(create_error(row_indices[0], message));
        };
        let is_different = |value: &Label| {
            value != first_value && (is_category || value.to_f64() != first_value.to_f64())
        };
        if let Some((row, other_value)) = values.find(|(_, value)| is_different(value)) {
            let (first_value, other_value) = (quote_text(first_value), quote_text(other_value));
            let message = format!(
                "a `--group` covariate has one value a subject, but {name} has {first_value} and {other_value}"
            );
            return Err(create_error(row, message));
        }
        Ok(first_value)
    }
}
