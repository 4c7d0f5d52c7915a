//! A family of which some parameters are fixed or tied, or whose predictors have an offset.

use srkit_core::linalg::{DenseMatrix, add_scaled};

use super::likelihood::{FamilyLikelihood, Gradients, WeightSolver};
use crate::sparsity::Sparsity;

/// The source of the value of one of a distribution's parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ParameterSource {
    Fixed(f64),
    /// An index among the family's estimated parameters.
    Estimated(usize),
}

/// The source of each of a distribution's parameters.
#[derive(Clone, Debug)]
pub(crate) struct FamilyParameterMap(pub Vec<ParameterSource>);

impl FamilyParameterMap {
    /// Overwrites `values` with all of the distribution's parameters.
    pub fn expand_values(&self, estimated_values: &[f64], values: &mut Vec<f64>) {
        values.clear();
        values.extend(self.0.iter().map(|&source| match source {
            ParameterSource::Fixed(value) => value,
            ParameterSource::Estimated(index) => estimated_values[index],
        }));
    }

    /// Iterates over the index among the estimated parameters, and the entry of `values`, of each of
    /// the distribution's parameters that is not fixed.
    pub fn select_estimated(&self, values: &[f64]) -> impl Iterator<Item = (usize, f64)> {
        self.0.iter().zip(values).filter_map(|(&source, &value)| match source {
            ParameterSource::Fixed(_) => None,
            ParameterSource::Estimated(index) => Some((index, value)),
        })
    }
}

/// A likelihood as a function of the estimated parameters, and of the predictors without their
/// offset.
pub(crate) struct ConstrainedLikelihood<'a> {
    inner: Box<dyn FamilyLikelihood + 'a>,
    map: &'a FamilyParameterMap,
    /// The part of each predictor whose weights are fixed. It is empty if there is none.
    pub offset: Vec<f64>,
    /// Buffers for the arguments of `inner`.
    values: Vec<f64>,
    row_values: Vec<f64>,
}

impl<'a> ConstrainedLikelihood<'a> {
    pub fn new(inner: Box<dyn FamilyLikelihood + 'a>, map: &'a FamilyParameterMap) -> Self {
        Self { inner, map, offset: Vec::new(), values: Vec::new(), row_values: Vec::new() }
    }
}

/// Returns `values` + `factor`·`offset`, in `buffer` unless `offset` is empty.
fn add_offset<'a>(
    values: &'a [f64],
    factor: f64,
    offset: &[f64],
    buffer: &'a mut Vec<f64>,
) -> &'a [f64] {
    if offset.is_empty() {
        return values;
    }
    values.clone_into(buffer);
    add_scaled(buffer, factor, offset);
    buffer
}

impl FamilyLikelihood for ConstrainedLikelihood<'_> {
    fn evaluate(
        &mut self,
        predictors: &[f64],
        parameters: &[f64],
        gradients: &mut Gradients,
        row_log_likelihoods: Option<&mut [f64]>,
    ) -> f64 {
        let predictors = add_offset(predictors, 1.0, &self.offset, &mut self.row_values);
        self.map.expand_values(parameters, &mut self.values);
        let nll = self.inner.evaluate(predictors, &self.values, gradients, row_log_likelihoods);
        let derivatives = &mut gradients.wrt_family_parameters;
        self.values.clone_from(derivatives);
        derivatives.clear();
        derivatives.resize(parameters.len(), 0.0);
        for (index, derivative) in self.map.select_estimated(&self.values) {
            derivatives[index] += derivative;
        }
        nll
    }

    fn compute_weight_hessian(
        &self,
        design: &DenseMatrix,
        directions: &DenseMatrix,
        sparsity: &Sparsity,
    ) -> DenseMatrix {
        self.inner.compute_weight_hessian(design, directions, sparsity)
    }

    fn has_diagonal_hessian(&self) -> bool {
        self.inner.has_diagonal_hessian()
    }

    fn compute_working_responses(&mut self, parameters: &[f64]) -> Vec<f64> {
        self.map.expand_values(parameters, &mut self.values);
        let mut responses = self.inner.compute_working_responses(&self.values);
        add_scaled(&mut responses, -1.0, &self.offset);
        responses
    }

    fn get_normal_responses(&mut self, parameters: &[f64]) -> Option<&[f64]> {
        if let Some(ParameterSource::Fixed(_)) = self.map.0.last() {
            return None;
        }
        self.map.expand_values(parameters, &mut self.values);
        let responses = self.inner.get_normal_responses(&self.values)?;
        Some(add_offset(responses, -1.0, &self.offset, &mut self.row_values))
    }

    fn weight_solver(&self) -> WeightSolver {
        self.inner.weight_solver()
    }

    fn fit_dispersion(&mut self, predictors: &[f64], parameters: &mut [f64]) {
        let predictors = add_offset(predictors, 1.0, &self.offset, &mut self.row_values);
        self.map.expand_values(parameters, &mut self.values);
        self.inner.fit_dispersion(predictors, &mut self.values);
        for (index, value) in self.map.select_estimated(&self.values) {
            parameters[index] = value;
        }
    }

    fn find_non_separated_contrasts(&self, design: &DenseMatrix) -> Option<DenseMatrix> {
        self.inner.find_non_separated_contrasts(design)
    }
}
