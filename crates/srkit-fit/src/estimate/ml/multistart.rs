//! Screening start points, and optimising from the best of them.

use srkit_core::message::{format_count, format_integer};
use srkit_core::{Result, TaskContext};

use super::pooled_objective::{MultistartResult, PooledObjective};
use super::profile::ProfileLikelihood;
use super::rate_sharing::RateSharing;
use crate::estimate::estimator::{EstimationMode, EstimationProblem};
use crate::estimate::results::{Estimates, Status, SubjectFit};
use crate::estimate::start_points::{
    find_nearest_neighbours, rank_start_points, sample_latin_hypercube,
};
use crate::model::{Model, SUBJECTS_PER_CHUNK, SubjectData, map_with_shared_workspace};
use crate::revision::Revision;

const SCREENED_POINTS_PER_START: usize = 10;
/// The approximate work of one local optimisation, in units of one screened point.
const WORK_PER_START: usize = 50;
/// Replaces a subject's infinite objective in a sum over subjects, so that sums can be ranked.
const MAX_SUBJECT_OBJECTIVE: f64 = 1e100;

/// The candidate start points, in the bounded parameters of one subject.
struct CandidatePoints {
    points: Vec<Vec<f64>>,
    neighbours: Vec<Vec<usize>>,
    /// The number of points from which to optimise.
    start_count: usize,
}

impl CandidatePoints {
    fn new(problem: &EstimationProblem, sharing: RateSharing) -> Self {
        let dimension = problem.model.layout().searched_range().len();
        // One subject's likelihood has many local optima. A pooled one is far smoother, and each
        // optimisation costs more.
        let per_subject_count = (2 + 2 * dimension.pow(2)).min(100);
        let default_count = match sharing {
            RateSharing::PerSubject => per_subject_count,
            RateSharing::Pooled => 2 + dimension,
        };
        let (start_count, point_count) = if dimension == 0 {
            (1, 1)
        } else {
            let start_count = problem.options.starts.unwrap_or(default_count);
            (start_count, SCREENED_POINTS_PER_START * start_count.max(per_subject_count))
        };
        let points = sample_latin_hypercube(dimension, point_count, problem.seed);
        Self { neighbours: find_nearest_neighbours(&points), points, start_count }
    }

    /// Selects the start points, given the objective at every candidate.
    fn select_starts(&self, objectives: &[f64]) -> Vec<&[f64]> {
        let ranking = rank_start_points(objectives, &self.neighbours);
        ranking.iter().take(self.start_count).map(|&index| &self.points[index][..]).collect()
    }
}

/// Writes each subject's maximum-likelihood fit, the convergence and the number of starts into
/// `estimates`.
pub(super) fn fit_subjects(
    problem: &EstimationProblem,
    sharing: RateSharing,
    estimates: &mut Estimates,
    context: &TaskContext,
) -> Result<()> {
    let model = problem.model;
    let candidates = CandidatePoints::new(problem, sharing);
    let mut subject_indices = Vec::new();
    for &subject_index in problem.subject_indices {
        if has_too_few_rows(model, &model.subjects[subject_index], sharing) {
            estimates.subjects[subject_index].status = Status::TooFewRows;
        } else {
            subject_indices.push(subject_index);
        }
    }
    let work_per_subject = candidates.points.len() + WORK_PER_START * candidates.start_count;
    context.add_total_work(subject_indices.len() * work_per_subject);
    let objectives = screen_points(model, &subject_indices, &candidates.points, context)?;
    let (subject_indices, objectives): (Vec<usize>, Vec<Vec<f64>>) = subject_indices
        .into_iter()
        .zip(objectives)
        .filter(|(_, objectives)| objectives.iter().any(|objective| objective.is_finite()))
        .unzip();
    if subject_indices.is_empty() {
        return Ok(());
    }

    let results = match sharing {
        RateSharing::PerSubject => context.try_map(
            subject_indices.iter().zip(&objectives),
            |(&subject_index, objectives)| {
                context.check_cancelled()?;
                let serial_context = TaskContext::single_threaded(context.simd_level());
                let starts = candidates.select_starts(objectives);
                PooledObjective::new(model, &[subject_index], &serial_context)
                    .minimize_from_starts(&starts, || context.add_progress(WORK_PER_START))
            },
        )?,
        RateSharing::Pooled => {
            let sum_over_subjects = |point_index: usize| {
                objectives.iter().map(|values| values[point_index].min(MAX_SUBJECT_OBJECTIVE)).sum()
            };
            let totals: Vec<f64> = (0..candidates.points.len()).map(sum_over_subjects).collect();
            let starts = candidates.select_starts(&totals);
            let report_progress = || context.add_progress(WORK_PER_START * subject_indices.len());
            let mut objective = PooledObjective::new(model, &subject_indices, context);
            vec![objective.minimize_from_starts(&starts, report_progress)?]
        }
    };
    estimates.warnings.extend(warn_of_local_optima(&results));
    let fits = results.into_iter().flat_map(|result| result.fits);
    for (&subject_index, mut fit) in subject_indices.iter().zip(fits) {
        if fit.status == Status::Separated && problem.purpose != EstimationMode::Prediction {
            fit = SubjectFit { nll: fit.nll, ..SubjectFit::without_estimates(Status::Separated) };
        }
        estimates.subjects[subject_index] = fit;
    }
    estimates.starts = candidates.start_count;
    estimates.converged = estimates.subjects.iter().all(|fit| fit.status != Status::NotConverged);
    Ok(())
}

/// Whether a continuous response has fewer scored rows than `subject` has separate parameters.
fn has_too_few_rows(model: &Model, subject: &SubjectData, sharing: RateSharing) -> bool {
    let parameter_count = model.parameters().len() - sharing.count_shared_parameters(model);
    let row_count = subject.scored_trials.len();
    if model.family().is_discrete() || row_count >= parameter_count {
        return false;
    }
    model.revision() == Revision::V1
        || row_count < parameter_count - model.count_redundant_weights(subject)
}

/// Returns, for each subject, the profile negative log-likelihood at each of the `points`.
fn screen_points(
    model: &Model,
    subject_indices: &[usize],
    points: &[Vec<f64>],
    context: &TaskContext,
) -> Result<Vec<Vec<f64>>> {
    let chunk_size = if model.spec().transition_source.is_some() { SUBJECTS_PER_CHUNK } else { 1 };
    let chunk_objectives = context.map(subject_indices.chunks(chunk_size), |chunk| {
        let mut profiles: Vec<_> = chunk
            .iter()
            .map(|&index| {
                ProfileLikelihood::new(model, &model.subjects[index], context.simd_level())
            })
            .collect();
        let mut objectives = vec![Vec::with_capacity(points.len()); chunk.len()];
        for point in points {
            let values = map_with_shared_workspace(&mut profiles, |profile| {
                profile.evaluate_objective(point)
            })?;
            for (subject_objectives, value) in objectives.iter_mut().zip(values) {
                subject_objectives.push(value);
            }
            context.add_progress(chunk.len())?;
        }
        Ok(objectives)
    });
    Ok(chunk_objectives.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// Returns a warning if the starts of any of the `results` converged to different optima.
fn warn_of_local_optima(results: &[MultistartResult]) -> Option<String> {
    let multimodal_count = results.iter().filter(|result| result.has_several_optima).count();
    if multimodal_count == 0 {
        return None;
    }
    let unreplicated_count = results.iter().filter(|result| result.is_best_unreplicated).count();
    let (mut multimodal_subjects, mut unreplicated_subjects) = (String::new(), String::new());
    if results.len() > 1 {
        let all_subjects = format_count(results.len(), "subject");
        multimodal_subjects =
            format!(" for {} of {all_subjects}", format_integer(multimodal_count));
        unreplicated_subjects = format!(" for {}", format_count(unreplicated_count, "subject"));
    }
    let mut warning = format!(
        "Starts disagree{multimodal_subjects}: the likelihood has several optima, and the best was \
         kept."
    );
    if unreplicated_count > 0 {
        warning += &format!(
            " Only one start reached it{unreplicated_subjects}, so more `--starts` may find a \
             better one."
        );
    }
    Some(warning)
}
