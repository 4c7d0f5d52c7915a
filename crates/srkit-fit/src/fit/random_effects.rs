//! The subjects' deviations from the group means, and their distribution.

use srkit_core::linalg::{DenseMatrix, add_scaled};
use srkit_core::table::{Column, Table};
use srkit_core::{Error, Result};

use super::Fit;
use super::covariance::{scale_correlations, transform_covariance};
use crate::model::{Centring, Model};

impl Fit {
    /// Builds the table of the `subject` columns and each parameter's deviation from the group mean
    /// at the subject's covariates, on the unconstrained scale. For a posterior it is the mean over
    /// draws. It is missing for a subject who was not fitted.
    ///
    /// # Errors
    ///
    /// The method has no group distribution, or a posterior was loaded without its draws.
    pub fn compute_random_effects(&self) -> Result<Table> {
        self.check_group_distribution()?;
        let (model, indices) = (&*self.model, self.estimates.list_fitted_indices());
        let parameters = model.parameters();
        let mut columns = vec![vec![f64::NAN; model.subjects.len()]; parameters.len()];
        let group_means = self.compute_group_means(model, &indices, &indices)?;
        for (&subject_index, means) in indices.iter().zip(group_means) {
            let samples: Vec<&[f64]> = if self.estimates.sampler.is_some() {
                let draws = &self.draws()?.draws;
                draws.iter().map(|draw| draw.get_subject_values(subject_index)).collect()
            } else {
                vec![&self.estimates.subjects[subject_index].natural]
            };
            for (index, parameter) in parameters.iter().enumerate() {
                let values = samples.iter().map(|values| values.get(index).unwrap_or(&f64::NAN));
                let sum: f64 =
                    values.map(|&value| parameter.scale.unconstrain_clamped(value)).sum();
                columns[index][subject_index] = sum / samples.len() as f64 - means[index];
            }
        }
        let mut table = model.build_subject_table()?;
        for (parameter, column) in parameters.iter().zip(columns) {
            table.push(&parameter.name, Column::Numbers(column))?;
        }
        Ok(table)
    }

    /// Returns the residual covariance of the unconstrained parameters between subjects. They are
    /// independent with the numeric regressors centred, which correlates them at the raw zero.
    ///
    /// # Errors
    ///
    /// The method has no group distribution.
    pub fn compute_random_effect_covariance(&self) -> Result<DenseMatrix> {
        self.check_group_distribution()?;
        let sds: Vec<f64> =
            self.estimates.means().map(|row| row.variance.unwrap_or(0.0).sqrt()).collect();
        // A fit in format 1 is not centred.
        let variances = &self.estimates.centred_variances;
        let mut covariance = DenseMatrix::zeros(sds.len(), sds.len());
        if !variances.is_empty() {
            for (index, &variance) in variances.iter().enumerate() {
                covariance[(index, index)] = variance;
            }
            let transform = Centring::new(&self.model).transform;
            covariance = transform_covariance(&covariance, &transform, sds.len());
        }
        Ok(scale_correlations(&covariance, &sds))
    }

    /// Returns the unconstrained group means at the covariates of each of `subject_indices` in
    /// `model`, whose subjects at `fitted_indices` are those of this fit. NaN is a missing estimate.
    pub(super) fn compute_group_means(
        &self,
        model: &Model,
        fitted_indices: &[usize],
        subject_indices: &[usize],
    ) -> Result<Vec<Vec<f64>>> {
        let covariates = model.build_covariates(&[fitted_indices, subject_indices].concat())?;
        if covariates.names != model.build_covariates(fitted_indices)?.names {
            return Err(Error::data("a `--group` covariate has a level that is not in the fit"));
        }
        let get_row = |row: usize| -> Vec<f64> {
            (0..covariates.names.len())
                .map(|column| covariates.get_centred_value(row, column))
                .collect()
        };
        // Slopes apply to differences from the mean covariates of the fitted subjects.
        let mut centre = vec![0.0; covariates.names.len()];
        for row in 0..fitted_indices.len() {
            add_scaled(&mut centre, 1.0 / fitted_indices.len() as f64, &get_row(row));
        }
        centre[0] = 0.0;
        let mut means = Vec::new();
        for row in fitted_indices.len()..fitted_indices.len() + subject_indices.len() {
            let mut values = get_row(row);
            add_scaled(&mut values, -1.0, &centre);
            let subject_means = self.estimates.coefficients_by_parameter().map(|coefficients| {
                let pairs = coefficients.iter().zip(&values);
                pairs.map(|(row, value)| row.estimate.unwrap_or(f64::NAN) * value).sum::<f64>()
            });
            means.push(subject_means.collect());
        }
        Ok(means)
    }

    fn check_group_distribution(&self) -> Result<()> {
        let method = self.estimates.method;
        if method.has_group_distribution() {
            return Ok(());
        }
        Err(Error::usage(format!("a fit by `--method` {method} has no random effects"))
            .with_hint("fit several subjects by bayes or hierarchical"))
    }
}
