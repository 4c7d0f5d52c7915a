//! The joint profile likelihood of subjects who share the learners' rates. Under `--method ml`,
//! each subject has an objective of their own.

use std::ops::Range;

use srkit_core::linalg::add_scaled;
use srkit_core::{Result, TaskContext};

use super::profile::ProfileLikelihood;
use crate::estimate::lbfgsb::{EvaluatedPoint, minimize_lbfgsb};
use crate::estimate::results::{Status, SubjectFit};
use crate::model::{Model, SUBJECTS_PER_CHUNK, map_with_shared_workspace};
use crate::parameter::{Scale, UNCONSTRAINED_BOUND};
use crate::revision::Revision;

/// Objectives that differ by less than this belong to the same optimum.
const OPTIMUM_TOLERANCE: f64 = 0.01;
/// The gradient tolerance of the optimisation from each start.
const COARSE_GRADIENT_TOLERANCE: f64 = 1e-3;
/// The gradient tolerance with which the best optimum is refined.
const FINE_GRADIENT_TOLERANCE: f64 = 1e-7;
/// A fit has not converged if the gradient of an interior coordinate exceeds this.
const MAX_CONVERGED_GRADIENT: f64 = 0.05;
/// The largest increase of the objective at which a coordinate is moved onto its bound.
const SNAP_TOLERANCE: f64 = 1e-7;
/// A coordinate beyond this fraction of its bound is tested on the bound.
const SNAP_FRACTION: f64 = 0.4;
/// A coordinate beyond this fraction of its bound is reported as on the bound. Its parameter is
/// within 1e-6 of an end of its range.
const ON_BOUND_FRACTION: f64 = 0.8;
/// The value of [`ON_BOUND_FRACTION`] under [`Revision::V1`].
const ON_BOUND_FRACTION_V1: f64 = 0.99;
/// A rate that is farther than this from both ends of its range is not tested for divergent
/// weights.
const MAX_RIDGE_DISTANCE: f64 = 0.05;
/// A rate that is closer than this to an end of its range is probed at [`INTERIOR_DISTANCE`],
/// because rounding errors would dominate a probe that is closer still.
const MIN_PROBE_DISTANCE: f64 = 1e-5;
const INTERIOR_DISTANCE: f64 = 1e-3;

/// The sum of some subjects' profile negative log-likelihoods. A point holds the scaled rates,
/// followed by each subject's bounded family parameters (a shift or a lapse).
pub(super) struct PooledObjective<'a> {
    model: &'a Model,
    context: &'a TaskContext,
    profiles: Vec<ProfileLikelihood<'a>>,
    rate_count: usize,
    /// The number of bounded family parameters.
    coordinates_per_subject: usize,
    /// The factor of the rates in a point, which equalises the curvature of all coordinates.
    rate_scaling: f64,
    /// Each subject's objective at the last evaluated point.
    subject_objectives: Vec<f64>,
}

/// The result of [`PooledObjective::minimize_from_starts`].
pub(super) struct MultistartResult {
    /// A [`Status::Separated`] fit has the large finite weights at which the optimiser stopped.
    pub fits: Vec<SubjectFit>,
    /// Whether some start converged to a worse optimum than the best.
    pub has_several_optima: bool,
    /// Whether only one of several starts converged to the best optimum.
    pub is_best_unreplicated: bool,
}

impl<'a> PooledObjective<'a> {
    pub fn new(model: &'a Model, subject_indices: &[usize], context: &'a TaskContext) -> Self {
        let profiles = context.map(subject_indices, |&index| {
            ProfileLikelihood::new(model, &model.subjects[index], context.simd_level())
        });
        Self {
            model,
            context,
            profiles,
            rate_count: model.learner_parameter_count(),
            coordinates_per_subject: model.layout().bounded_family_range().len(),
            rate_scaling: (subject_indices.len() as f64).sqrt(),
            subject_objectives: Vec::with_capacity(subject_indices.len()),
        }
    }

    /// Minimises the objective from each of the `starts`, which hold one subject's bounded
    /// parameters. `report_progress` is called after each, and cancels by returning an error.
    pub fn minimize_from_starts(
        &mut self,
        starts: &[&[f64]],
        report_progress: impl Fn() -> Result<()>,
    ) -> Result<MultistartResult> {
        let bounds = self.build_point(&vec![
            UNCONSTRAINED_BOUND;
            self.rate_count + self.coordinates_per_subject
        ]);
        let coarse_tolerance = COARSE_GRADIENT_TOLERANCE * self.rate_scaling;
        let mut optima = Vec::new();
        for start in starts {
            optima.push(self.minimize_locally(
                self.build_point(start),
                &bounds,
                coarse_tolerance,
            )?);
            report_progress()?;
        }
        optima.sort_by(|left, right| left.objective.total_cmp(&right.objective));
        let threshold = optima[0].objective + OPTIMUM_TOLERANCE * self.rate_scaling;
        let best_count = optima.iter().filter(|optimum| optimum.objective < threshold).count();
        let refined_optimum =
            self.minimize_locally(optima[0].point.clone(), &bounds, FINE_GRADIENT_TOLERANCE)?;
        let best_optimum = self.snap_to_bounds(refined_optimum, &bounds)?;

        let mut fits = self.build_subject_fits(&best_optimum, &bounds)?;
        if self.model.revision() != Revision::V1 {
            self.mark_divergent_weights(&best_optimum, &mut fits)?;
        }
        Ok(MultistartResult {
            fits,
            has_several_optima: best_count < optima.len(),
            is_best_unreplicated: best_count == 1 && optima.len() > 1,
        })
    }

    fn minimize_locally(
        &mut self,
        start: Vec<f64>,
        bounds: &[f64],
        gradient_tolerance: f64,
    ) -> Result<EvaluatedPoint> {
        let bounds: Vec<[f64; 2]> = bounds.iter().map(|&bound| [-bound, bound]).collect();
        minimize_lbfgsb(start, &bounds, gradient_tolerance, |point, gradient| {
            let objective = self.evaluate_objective(point)?;
            self.write_gradient(gradient);
            Ok(objective)
        })
    }

    /// Returns each subject's fit at `optimum`.
    fn build_subject_fits(
        &mut self,
        optimum: &EvaluatedPoint,
        bounds: &[f64],
    ) -> Result<Vec<SubjectFit>> {
        let is_original_revision = self.model.revision() == Revision::V1;
        let fraction = if is_original_revision { ON_BOUND_FRACTION_V1 } else { ON_BOUND_FRACTION };
        let is_on_bound = |index: usize| optimum.point[index].abs() >= fraction * bounds[index];
        let has_large_gradient =
            |index: usize| optimum.gradient[index].abs() > MAX_CONVERGED_GRADIENT;
        self.evaluate_objective(&optimum.point)?;
        let dispersion_range = self.model.layout().dispersion_range();
        let mut fits = Vec::with_capacity(self.profiles.len());
        for index in 0..self.profiles.len() {
            let mut coordinates = (0..self.rate_count).chain(self.get_subject_coordinates(index));
            let (profile, nll) = (&mut self.profiles[index], self.subject_objectives[index]);
            if !nll.is_finite() {
                fits.push(SubjectFit::without_estimates(Status::Failed));
                continue;
            }
            let status = if profile.is_separated() {
                Status::Separated
            } else if coordinates.clone().any(is_on_bound)
                || has_vanishing_dispersion(&profile.solution()[dispersion_range.clone()])
            {
                Status::Bound
            } else if coordinates.any(has_large_gradient) {
                Status::NotConverged
            } else {
                Status::Ok
            };
            fits.push(SubjectFit {
                nll: Some(nll),
                natural: profile.solution().to_vec(),
                unidentified: profile.find_unidentified_weights(),
                ..SubjectFit::without_estimates(status)
            });
        }
        Ok(fits)
    }

    /// Detects a ridge on which a rate approaches its bound, the likelihood is flat, and a learned
    /// term's weight grows to compensate. Such a likelihood has no finite maximum, so the `fits` at
    /// `optimum` get [`Status::Bound`].
    fn mark_divergent_weights(
        &mut self,
        optimum: &EvaluatedPoint,
        fits: &mut [SubjectFit],
    ) -> Result<()> {
        let model = self.model;
        let best_magnitudes = self.sum_solution_magnitudes();
        for (rate_index, &coordinate) in optimum.point[..self.rate_count].iter().enumerate() {
            let distance = Scale::Fraction.constrain(-coordinate.abs() / self.rate_scaling);
            if distance > MAX_RIDGE_DISTANCE {
                continue;
            }
            let is_probe_closer = distance > MIN_PROBE_DISTANCE;
            // The cap on gamma truncates a ridge toward gamma = 1, so only a distant probe changes
            // 1 − gamma enough.
            let is_capped =
                model.parameters()[rate_index].scale == Scale::Discount && coordinate > 0.0;
            let probe_distance = if is_probe_closer {
                distance / 10.0
            } else if is_capped {
                MAX_RIDGE_DISTANCE
            } else {
                INTERIOR_DISTANCE
            };
            let mut probe = optimum.point.clone();
            probe[rate_index] = (self.rate_scaling * Scale::Fraction.unconstrain(probe_distance))
                .copysign(coordinate);
            let probe_objective = self.evaluate_objective(&probe)?;
            if is_probe_closer && probe_objective > optimum.objective + OPTIMUM_TOLERANCE {
                continue;
            }
            let probe_magnitudes = self.sum_solution_magnitudes();
            let (near_bound, far_from_bound) = if is_probe_closer {
                (&probe_magnitudes, &best_magnitudes)
            } else {
                (&best_magnitudes, &probe_magnitudes)
            };
            let is_divergent = |&index: &usize| near_bound[index] > 2.0 * far_from_bound[index];
            if !model.learned_weight_range().any(|index| is_divergent(&index)) {
                continue;
            }
            for fit in fits.iter_mut() {
                if !matches!(fit.status, Status::Ok | Status::Bound | Status::NotConverged) {
                    continue;
                }
                fit.status = Status::Bound;
                // Weights at a pooled rate share one scale, so their mean remains interpretable.
                if self.profiles.len() == 1 {
                    fit.divergent_weights
                        .extend(model.layout().weight_range().filter(is_divergent));
                    fit.divergent_weights.sort_unstable();
                    fit.divergent_weights.dedup();
                }
            }
        }
        Ok(())
    }

    /// Returns the sum over subjects of each parameter's magnitude, at the last evaluated point.
    fn sum_solution_magnitudes(&self) -> Vec<f64> {
        let sum_over_subjects = |index: usize| {
            self.profiles.iter().map(|profile| profile.solution()[index].abs()).sum()
        };
        (0..self.model.parameters().len()).map(sum_over_subjects).collect()
    }

    /// Moves coordinates of `optimum` onto their bounds where that does not increase the objective.
    /// The probit transform flattens the objective there, so the optimiser stops before a bound.
    fn snap_to_bounds(
        &mut self,
        mut optimum: EvaluatedPoint,
        bounds: &[f64],
    ) -> Result<EvaluatedPoint> {
        let snap_coordinates = |point: &[f64], indices: &[usize]| {
            let mut snapped_point = point.to_vec();
            for &index in indices {
                snapped_point[index] = bounds[index].copysign(point[index]);
            }
            snapped_point
        };
        let is_near_bound = |point: &[f64], index: usize| {
            (SNAP_FRACTION..1.0).contains(&(point[index].abs() / bounds[index]))
        };
        let initial_point = optimum.point.clone();
        for rate_index in 0..self.rate_count {
            if !is_near_bound(&optimum.point, rate_index) {
                continue;
            }
            let point = snap_coordinates(&optimum.point, &[rate_index]);
            let objective = self.evaluate_objective(&point)?;
            if objective <= optimum.objective + SNAP_TOLERANCE {
                self.write_gradient(&mut optimum.gradient);
                (optimum.point, optimum.objective) = (point, objective);
            }
        }
        // Different subjects' coordinates do not interact, so all are tested in one evaluation.
        let mut snapped_indices: Vec<usize> = (self.rate_count..initial_point.len())
            .filter(|&index| is_near_bound(&optimum.point, index))
            .collect();
        self.evaluate_objective(&optimum.point)?;
        let interior_objectives = self.subject_objectives.clone();
        self.evaluate_objective(&snap_coordinates(&optimum.point, &snapped_indices))?;
        snapped_indices.retain(|index| {
            let subject = (index - self.rate_count) / self.coordinates_per_subject;
            self.subject_objectives[subject] <= interior_objectives[subject] + SNAP_TOLERANCE
        });
        let point = snap_coordinates(&optimum.point, &snapped_indices);
        if point == initial_point {
            return Ok(optimum);
        }
        self.minimize_locally(point, bounds, FINE_GRADIENT_TOLERANCE)
    }

    /// Returns the point at which every subject has the same `bounded_parameters`.
    fn build_point(&self, bounded_parameters: &[f64]) -> Vec<f64> {
        let (rates, family_parameters) = bounded_parameters.split_at(self.rate_count);
        let scaled_rates = rates.iter().map(|rate| rate * self.rate_scaling);
        scaled_rates.chain(family_parameters.repeat(self.profiles.len())).collect()
    }

    /// Returns the range within a point of the family parameters of the profile at `profile_index`.
    fn get_subject_coordinates(&self, profile_index: usize) -> Range<usize> {
        let start = self.rate_count + profile_index * self.coordinates_per_subject;
        start..start + self.coordinates_per_subject
    }

    /// Returns the objective at `point`, and updates `subject_objectives` and each profile.
    fn evaluate_objective(&mut self, point: &[f64]) -> Result<f64> {
        let Self { context, rate_count, coordinates_per_subject, rate_scaling, .. } = *self;
        let chunks = self.profiles.chunks_mut(SUBJECTS_PER_CHUNK).enumerate();
        let chunk_objectives = context.map(chunks, |(chunk_index, profiles)| {
            context.check_cancelled()?;
            let mut parameters = Vec::with_capacity(rate_count + coordinates_per_subject);
            parameters.extend(point[..rate_count].iter().map(|rate| rate / rate_scaling));
            let mut offset =
                rate_count + chunk_index * SUBJECTS_PER_CHUNK * coordinates_per_subject;
            map_with_shared_workspace(profiles, |profile| {
                parameters.truncate(rate_count);
                parameters.extend(&point[offset..offset + coordinates_per_subject]);
                offset += coordinates_per_subject;
                profile.evaluate_with_gradient(&parameters)
            })
        });
        self.subject_objectives.clear();
        for objectives in chunk_objectives {
            self.subject_objectives.extend(objectives?);
        }
        Ok(self.subject_objectives.iter().fold(0.0, |total, objective| total + objective))
    }

    /// Writes the gradient at the last evaluated point into `gradient`.
    fn write_gradient(&self, gradient: &mut [f64]) {
        gradient[..self.rate_count].fill(0.0);
        for (index, profile) in self.profiles.iter().enumerate() {
            let (wrt_rates, wrt_family_parameters) = profile.gradient().split_at(self.rate_count);
            add_scaled(&mut gradient[..self.rate_count], self.rate_scaling.recip(), wrt_rates);
            gradient[self.get_subject_coordinates(index)].copy_from_slice(wrt_family_parameters);
        }
    }
}

/// Whether one of a family's `dispersions` is negligible beside another, so that the likelihood is
/// greatest at its bound of 0.
fn has_vanishing_dispersion(dispersions: &[f64]) -> bool {
    const MIN_DISPERSION_RATIO: f64 = 0.02;
    let max_dispersion = dispersions.iter().copied().fold(0.0, f64::max);
    dispersions.iter().any(|&dispersion| dispersion < MIN_DISPERSION_RATIO * max_dispersion)
}
