//! The joint density and its metric, in the form that nuts-rs takes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;

use nuts_rs::rand::Rng;
use nuts_rs::{CpuLogpFunc, CpuMathError, HasDims, LogpError};
use srkit_core::{Error, Result};

use super::metric::Metric;
use crate::posterior::JointDensity;

/// A chain's density, and the state of its last evaluation that nuts-rs cannot hold.
pub(super) struct SharedDensity<'a> {
    pub density: RefCell<JointDensity<'a>>,
    /// The metric of the last adaptation, with which a new chain starts.
    pub metric: RefCell<Metric>,
    /// The error that stopped an evaluation.
    pub error: RefCell<Option<Error>>,
}

impl<'a> SharedDensity<'a> {
    pub fn new(density: JointDensity<'a>) -> Self {
        Self {
            metric: Metric::create_identity(density.dimension()).into(),
            density: density.into(),
            error: RefCell::default(),
        }
    }

    /// Returns the error of the last evaluation, or else `sampler_error` as a data error.
    pub fn take_error(&self, sampler_error: impl fmt::Display) -> Error {
        self.error
            .take()
            .unwrap_or_else(|| Error::data(format!("the sampler failed: {sampler_error}")))
    }
}

/// The reason why an evaluation returned no density.
#[derive(Debug)]
pub(super) enum EvaluationFailure {
    /// The transition is divergent.
    NotFinite,
    /// The cause is in the [`SharedDensity`].
    Aborted,
}

impl fmt::Display for EvaluationFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the log density is not finite")
    }
}

impl std::error::Error for EvaluationFailure {}

impl LogpError for EvaluationFailure {
    fn is_recoverable(&self) -> bool {
        matches!(self, Self::NotFinite)
    }
}

impl HasDims for &SharedDensity<'_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        HashMap::new()
    }
}

impl CpuLogpFunc for &SharedDensity<'_> {
    type LogpError = EvaluationFailure;
    type FlowParameters = Metric;
    type ExpandedVector = ();

    fn dim(&self) -> usize {
        self.density.borrow().dimension()
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, EvaluationFailure> {
        let log_density =
            self.density.borrow_mut().compute_log_density(position, gradient).map_err(|error| {
                self.error.replace(Some(error));
                EvaluationFailure::Aborted
            })?;
        let is_finite = log_density.is_finite() && gradient.iter().all(|value| value.is_finite());
        if is_finite { Ok(log_density) } else { Err(EvaluationFailure::NotFinite) }
    }

    fn expand_vector<R: Rng + ?Sized>(&mut self, _: &mut R, _: &[f64]) -> Result<(), CpuMathError> {
        Ok(())
    }

    fn new_transformation<R: Rng + ?Sized>(
        &mut self,
        _: &mut R,
        dimension: usize,
        _: u64,
    ) -> Result<Metric, EvaluationFailure> {
        Ok(Metric::create_identity(dimension))
    }

    fn init_transformation<R: Rng + ?Sized>(
        &mut self,
        _: &mut R,
        _: &[f64],
        _: &[f64],
        _: u64,
    ) -> Result<Metric, EvaluationFailure> {
        Ok(self.metric.borrow().clone())
    }

    fn transformation_id(&self, metric: &Metric) -> Result<i64, EvaluationFailure> {
        Ok(metric.version)
    }

    /// Returns the log determinant as 0, because it is constant along a trajectory.
    fn inv_transform_normalize(
        &mut self,
        metric: &Metric,
        position: &[f64],
        gradient: &[f64],
        variables: &mut [f64],
        wrt_variables: &mut [f64],
    ) -> Result<f64, EvaluationFailure> {
        metric.write_variables(position, variables);
        metric.write_gradient(gradient, wrt_variables);
        Ok(0.0)
    }

    fn init_from_untransformed_position(
        &mut self,
        metric: &Metric,
        position: &[f64],
        gradient: &mut [f64],
        variables: &mut [f64],
        wrt_variables: &mut [f64],
        _: Option<f64>,
    ) -> Result<(f64, f64), EvaluationFailure> {
        let log_density = self.logp(position, gradient)?;
        Ok((
            log_density,
            self.inv_transform_normalize(metric, position, gradient, variables, wrt_variables)?,
        ))
    }

    fn init_from_transformed_position(
        &mut self,
        metric: &Metric,
        position: &mut [f64],
        gradient: &mut [f64],
        variables: &[f64],
        wrt_variables: &mut [f64],
        _: Option<f64>,
    ) -> Result<(f64, f64), EvaluationFailure> {
        metric.write_position(variables, position);
        let log_density = self.logp(position, gradient)?;
        metric.write_gradient(gradient, wrt_variables);
        Ok((log_density, 0.0))
    }

    /// Refits `metric` to the warm-up so far, without its first quarter.
    fn update_transformation<'a, R: Rng + ?Sized>(
        &'a mut self,
        _: &mut R,
        positions: impl ExactSizeIterator<Item = &'a [f64]>,
        gradients: impl ExactSizeIterator<Item = &'a [f64]>,
        _: impl ExactSizeIterator<Item = &'a f64>,
        metric: &'a mut Metric,
    ) -> Result<(), EvaluationFailure> {
        let skipped_count = positions.len() / 4;
        let (positions, gradients): (Vec<_>, Vec<_>) =
            positions.zip(gradients).skip(skipped_count).unzip();
        if !positions.is_empty() {
            metric.update(&positions, &gradients, self.density.borrow().group_dimension());
            self.metric.borrow_mut().clone_from(metric);
        }
        Ok(())
    }
}
