//! The draws of a Bayesian fit and its priors, as tables and arrays.

use srkit_core::memory::Buffer;
use srkit_core::table::{Column, Label, Table};
use srkit_core::{Result, Runner};
use srkit_fit::{Draw, PosteriorDraws};
use strum::VariantArray;

use super::result::Fit;
use crate::format::draws::{
    DRAWS_FORMAT, DrawArray, DrawShape, LOG_LIKELIHOOD_FORMAT, create_axis, describe_draws,
    list_axes, list_covariates, list_subject_labels,
};
use crate::output::{Archive, Array};

impl Fit {
    /// Builds the table of the `target` and the `density` of every prior, including the defaults.
    /// It has no rows if the method has no priors.
    ///
    /// # Errors
    ///
    /// The errors of [`Table::push`], which these columns do not cause.
    pub fn build_prior_table(&self) -> Result<Table> {
        let (priors, mut table) = (&self.estimates().priors, Table::default());
        table.push("target", Column::from_labels(priors.iter().map(|prior| Some(&*prior.0))))?;
        table.push("density", Column::from_labels(priors.iter().map(|prior| Some(&*prior.1))))?;
        Ok(table)
    }

    /// Builds the table of `chain` and `draw`, which count from 1, and then each parameter's group
    /// mean `a`, slopes such as `a~age`, and SD `sd(a)`, on the unconstrained scale. A name that is
    /// taken gets the prefix `fit.`.
    ///
    /// # Errors
    ///
    /// The fit has no draws.
    pub fn build_draw_table(&self) -> Result<Table> {
        let (draws, covariates) = (self.draws()?, list_covariates(self.estimates()));
        let mut table = build_index_table(draws, 1)?;
        let mut push_column = |mut name: String, get_value: &dyn Fn(&Draw) -> f64| {
            while table.column(&name).is_some() {
                name.insert_str(0, "fit.");
            }
            table.push(name, Column::Numbers(draws.draws.iter().map(get_value).collect()))
        };
        for (index, parameter) in self.model.parameters().iter().enumerate() {
            let name = &parameter.name;
            push_column(name.clone(), &|draw| draw.get_coefficients(index)[0])?;
            for (covariate, term_index) in covariates.iter().zip(1..) {
                let get_slope = |draw: &Draw| draw.get_coefficients(index)[term_index];
                push_column(format!("{name}~{covariate}"), &get_slope)?;
            }
            push_column(format!("sd({name})"), &|draw| draw.sds[index])?;
        }
        Ok(table)
    }

    /// Builds the table of `chain`, `draw`, `subject` and `log_likelihood`.
    pub(super) fn build_log_likelihood_table(&self, runner: &Runner) -> Result<Table> {
        let (draws, subjects) = (self.draws()?, self.list_fitted_labels());
        let values = self.compute_log_likelihood_matrix(runner)?;
        let mut table = build_index_table(draws, subjects.len())?;
        let labels = subjects.iter().cloned().map(Some).cycle().take(values.len());
        table.push("subject", Column::from_labels(labels))?;
        table.push("log_likelihood", Column::Numbers(values.to_vec()))?;
        Ok(table)
    }

    /// Copies the draws into the arrays of `draws.npz`. `diverging` is 0 or 1.
    pub(super) fn build_draw_archive(&self) -> Result<Archive> {
        let (draws, draw_shape) = (self.draws()?, DrawShape::new(&self.model, self.estimates()));
        let mut arrays = Vec::new();
        for &array in DrawArray::VARIANTS {
            let values = draw_shape.iter_slices(array, draws).flatten().copied();
            let shape = draw_shape.get_array_shape(array, draws);
            arrays.push(collect_array(array.into(), shape, values)?);
        }
        let shape = vec![draws.chain_count, draws.draws_per_chain()];
        let step_counts = draws.draws.iter().map(|draw| draw.step_count as f64);
        arrays.push(collect_array("n_steps", shape.clone(), step_counts)?);
        let divergences = draws.draws.iter().map(|draw| f64::from(draw.is_divergent));
        arrays.push(collect_array("diverging", shape, divergences)?);
        let description = describe_draws(&DRAWS_FORMAT, self)?;
        Ok(Archive { description, labels: list_axes(self), arrays })
    }

    /// Builds the archive of `log_likelihood`, whose axes are chain, draw and fitted subject.
    pub(super) fn build_log_likelihood_archive(&self, runner: &Runner) -> Result<Archive> {
        let (draws, subjects) = (self.draws()?, self.list_fitted_labels());
        let shape = vec![draws.chain_count, draws.draws_per_chain(), subjects.len()];
        let parts = vec![self.compute_log_likelihood_matrix(runner)?.into()];
        Ok(Archive {
            description: describe_draws(&LOG_LIKELIHOOD_FORMAT, self)?,
            labels: vec![("subjects", create_axis(subjects))],
            arrays: vec![Array { name: "log_likelihood", shape, parts }],
        })
    }

    /// Returns the log marginal likelihoods, with one row per draw and one column per fitted
    /// subject.
    fn compute_log_likelihood_matrix(&self, runner: &Runner) -> Result<Buffer> {
        let columns = self.compute_pointwise_log_likelihoods(runner)?;
        let shape = [self.draws()?.draws.len(), columns.len()];
        let mut values = Buffer::zeros(&shape, || "the log-likelihoods".into())?;
        for (index, value) in values.iter_mut().enumerate() {
            *value = columns[index % columns.len()][index / columns.len()];
        }
        Ok(values)
    }

    fn list_fitted_labels(&self) -> Vec<Label> {
        let labels = list_subject_labels(&self.model);
        self.estimates().list_fitted_indices().iter().map(|&index| labels[index].clone()).collect()
    }
}

/// Builds the columns `chain` and `draw`, with `rows_per_draw` rows for each of `draws`.
fn build_index_table(draws: &PosteriorDraws, rows_per_draw: usize) -> Result<Table> {
    let (chain_length, mut table) = (draws.draws_per_chain(), Table::default());
    let indices = (0..draws.draws.len() * rows_per_draw).map(|row| row / rows_per_draw);
    let chain_numbers = indices.clone().map(|index| index / chain_length + 1);
    table.push("chain", Column::from_counts(chain_numbers))?;
    table.push("draw", Column::from_counts(indices.map(|index| index % chain_length + 1)))?;
    Ok(table)
}

fn collect_array(
    name: &'static str,
    shape: Vec<usize>,
    values: impl Iterator<Item = f64>,
) -> Result<Array> {
    let mut buffer = Buffer::zeros(&shape, || format!("the draws of {name}"))?;
    for (element, value) in buffer.iter_mut().zip(values) {
        *element = value;
    }
    Ok(Array { name, shape, parts: vec![buffer.into()] })
}
