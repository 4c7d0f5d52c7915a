//! The profile log-likelihood on a grid of one or two rates.

use srkit_core::linalg::add_scaled;
use srkit_core::{Result, Runner, TaskContext};

use super::Fit;
use crate::estimate::{ProfileLikelihood, SubjectFit};
use crate::model::{SUBJECTS_PER_CHUNK, SubjectData, map_with_shared_workspace};

/// A surface is summed over at most this many subjects, evenly spaced.
const MAX_SUBJECTS: usize = 128;
/// The largest rate on a grid, which is below the cap on the discount factor.
const MAX_GRID_VALUE: f64 = 0.98;

/// The profile log-likelihood on a grid of one or two rates.
#[derive(Debug)]
pub struct LikelihoodSurface {
    /// The constrained values that each rate takes.
    pub grid_values: Vec<f64>,
    /// The log-likelihood minus its maximum, in row-major order: the last rate changes along a row.
    /// It is NaN where a learner diverges.
    pub log_likelihoods: Vec<f64>,
    /// The number of subjects that it is summed over.
    pub subject_count: usize,
}

impl Fit {
    /// Computes the log-likelihood with the one or two rates at `rate_indices` set to the same
    /// values for all subjects. Each subject keeps their other rates, and their weights are
    /// profiled out.
    ///
    /// # Errors
    ///
    /// A term cannot be evaluated, or the call is cancelled.
    pub fn compute_likelihood_surface(
        &self,
        rate_indices: &[usize],
        runner: &Runner,
    ) -> Result<LikelihoodSurface> {
        let axis_length: usize = if rate_indices.len() == 1 { 50 } else { 10 };
        let grid_values: Vec<f64> = (0..axis_length)
            .map(|index| ((index as f64 + 0.5) / axis_length as f64).min(MAX_GRID_VALUE))
            .collect();
        let subjects: Vec<_> = self.estimates.iter_estimated_subjects(&self.model).collect();
        let stride = subjects.len().div_ceil(MAX_SUBJECTS).max(1);
        let subjects: Vec<_> = subjects.into_iter().step_by(stride).collect();
        let point_count = axis_length.pow(rate_indices.len() as u32);
        let estimated_nanos = point_count as f64 * self.model.estimate_nanos();
        let chunk_sums = runner.run("Mapping", estimated_nanos, |context| {
            context.add_total_work(point_count * subjects.len());
            let chunk_sums = context.map(subjects.chunks(SUBJECTS_PER_CHUNK), |chunk| {
                self.evaluate_grid(chunk, rate_indices, &grid_values, context)
            });
            chunk_sums.into_iter().collect::<Result<Vec<_>>>()
        })?;
        let mut log_likelihoods = vec![0.0; point_count];
        for sums in &chunk_sums {
            add_scaled(&mut log_likelihoods, 1.0, sums);
        }
        let maximum = log_likelihoods.iter().copied().fold(f64::MIN, f64::max);
        for value in &mut log_likelihoods {
            *value = if value.is_finite() { *value - maximum } else { f64::NAN };
        }
        Ok(LikelihoodSurface { grid_values, log_likelihoods, subject_count: subjects.len() })
    }

    /// Returns the profile log-likelihood of the `subjects` at each point of the grid.
    fn evaluate_grid(
        &self,
        subjects: &[(&SubjectData, &SubjectFit)],
        rate_indices: &[usize],
        grid_values: &[f64],
        context: &TaskContext,
    ) -> Result<Vec<f64>> {
        let (model, axis_length) = (&*self.model, grid_values.len());
        let mut profiles: Vec<_> = subjects
            .iter()
            .map(|(subject, _)| ProfileLikelihood::new(model, subject, context.simd_level()))
            .collect();
        let (mut point, mut log_likelihoods) = (Vec::new(), Vec::new());
        for grid_index in 0..axis_length.pow(rate_indices.len() as u32) {
            let axis_indices = [grid_index % axis_length, grid_index / axis_length];
            let nlls = map_with_shared_workspace(&mut profiles, |profile| {
                let fit = &self.estimates.subjects[profile.as_mut().subject.trials.subject_index];
                point.clear();
                point.extend(&fit.natural[model.layout().searched_range()]);
                for (&rate_index, axis_index) in rate_indices.iter().rev().zip(axis_indices) {
                    point[rate_index] = grid_values[axis_index];
                }
                for (value, parameter) in point.iter_mut().zip(model.parameters()) {
                    *value = parameter.scale.unconstrain(*value);
                }
                profile.evaluate_objective(&point)
            })?;
            log_likelihoods.push(-nlls.iter().sum::<f64>());
            context.add_progress(subjects.len())?;
        }
        Ok(log_likelihoods)
    }
}
