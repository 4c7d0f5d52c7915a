//! The EM iteration from one start.

use srkit_core::{Result, TaskContext};

use super::laplace::{Posterior, QuadraticApproximation};
use super::m_step::{MarginalLikelihood, SubjectPosterior, SubjectSkew};
use super::prior::GroupPrior;
use super::summary::{CoefficientErrors, build_group_table, warn_of_bias, warn_of_nonconvergence};
use crate::estimate::description::warn_of_low_reliability;
use crate::estimate::estimator::EstimationProblem;
use crate::estimate::options::FitOptions;
use crate::estimate::results::{Estimates, Status, SubjectFit};
use crate::model::{Covariates, Likelihood, Model, WeightTransform};

/// EM has converged when the Newton step is below this number of standard errors.
const TOLERANCE: f64 = 0.01;
/// Steps are lengthened toward the Newton step until they are about this many standard errors.
/// Longer ones leave the path of EM, and move subjects between the modes of their posteriors.
const TARGET_STEP_SIZE: f64 = 0.1;
/// The number of iterations that the progress bar assumes for each start.
pub(super) const TYPICAL_ITERATIONS: usize = 50;

/// One subject's state between iterations.
struct SubjectState {
    subject_index: usize,
    /// The subject's row of the group-level design matrix.
    covariates: Vec<f64>,
    /// The likelihood at the last mode, from which the next search starts.
    approximation: Option<QuadraticApproximation>,
}

impl SubjectState {
    /// Performs the E-step. Returns `None` if the likelihood is not finite, in which case the next
    /// call starts from the prior mean.
    fn update_posterior(
        &mut self,
        model: &Model,
        prior: &GroupPrior,
        context: &TaskContext,
    ) -> Result<Option<Posterior>> {
        context.check_cancelled()?;
        let mut likelihood =
            Likelihood::new(model, &model.subjects[self.subject_index], context.simd_level());
        let subject_prior = prior.to_subject_prior(&self.covariates);
        if self.approximation.is_none() {
            self.approximation =
                QuadraticApproximation::new(&mut likelihood, subject_prior.means.clone())?;
        }
        let Some(approximation) = &mut self.approximation else { return Ok(None) };
        let posterior = approximation.find_mode(&mut likelihood, &subject_prior)?;
        if posterior.is_none() {
            self.approximation = None;
        }
        Ok(posterior)
    }
}

/// A subject whose last E-step succeeded.
struct FittedSubject<'a> {
    state: &'a SubjectState,
    approximation: &'a QuadraticApproximation,
    posterior: &'a Posterior,
}

/// The inputs of EM that all starts share.
pub(super) struct EmSolver<'a> {
    /// Its model has centred regressors.
    pub problem: EstimationProblem<'a>,
    pub covariates: &'a Covariates,
    /// Maps the parameters of the centred model to those that are reported.
    pub transform: &'a WeightTransform,
    pub context: &'a TaskContext,
}

impl EmSolver<'_> {
    /// Runs EM from `prior`, and returns `estimates` with the results. Returns `None` if too few
    /// subjects have a finite likelihood, or if an M-step is not finite.
    pub fn run_from_prior(
        &self,
        mut prior: GroupPrior,
        mut estimates: Estimates,
    ) -> Result<Option<Estimates>> {
        let Self { problem, covariates, context, .. } = *self;
        let max_iterations = problem.options.iterations.unwrap_or(FitOptions::ITERATIONS);
        let mut subject_states = self.initialize_subjects();
        let mut predicted_distance = f64::INFINITY;
        loop {
            let posteriors = context.try_map(&mut subject_states, |state| {
                state.update_posterior(problem.model, &prior, context)
            })?;
            let fitted_subjects =
                subject_states.iter().zip(&posteriors).filter_map(|(state, posterior)| {
                    let (approximation, posterior) =
                        state.approximation.as_ref().zip(posterior.as_ref())?;
                    Some(FittedSubject { state, approximation, posterior })
                });
            let fitted_subjects: Vec<_> = fitted_subjects.collect();
            let training_subjects: Vec<_> = fitted_subjects
                .iter()
                .filter(|subject| !problem.held_out_indices.contains(&subject.state.subject_index))
                .map(|&FittedSubject { state, posterior, .. }| SubjectPosterior {
                    covariates: &state.covariates,
                    posterior,
                })
                .collect();
            if training_subjects.len() <= covariates.names.len() {
                return Ok(None);
            }
            let Some(marginal_likelihood) = MarginalLikelihood::new(&prior, &training_subjects)
            else {
                return Ok(None);
            };
            let (Some(em_step), Some(newton_step)) =
                (marginal_likelihood.compute_step(1.0), marginal_likelihood.compute_step(0.0))
            else {
                return Ok(None);
            };
            // A flat ridge has no optimum. On one, EM has stalled, and the optimum that Newton's
            // method predicts is within a standard error but recedes as it is approached.
            let distance = newton_step.size;
            let is_on_flat_ridge =
                em_step.size < TOLERANCE && distance < 1.0 && distance > predicted_distance;
            estimates.converged = distance < TOLERANCE || is_on_flat_ridge;
            estimates.iterations += 1;
            if estimates.converged || estimates.iterations == max_iterations {
                if !estimates.converged {
                    estimates.warnings.push(warn_of_nonconvergence(estimates.iterations, distance));
                    estimates.critical_warning_count = 1;
                }
                self.write_results(&marginal_likelihood, &fitted_subjects, &mut estimates)?;
                context.add_progress(TYPICAL_ITERATIONS.saturating_sub(estimates.iterations))?;
                return Ok(Some(estimates));
            }
            let target_size = distance / (1.0 + distance / TARGET_STEP_SIZE);
            let Some(step) = marginal_likelihood.find_step_of_size(target_size) else {
                return Ok(None);
            };
            predicted_distance = distance - step.size / 2.0;
            prior = step.next_prior;
            // Beyond the typical count, the progress bar stays 10 iterations from its end.
            context.add_total_work(usize::from(estimates.iterations > TYPICAL_ITERATIONS - 10));
            context.add_progress(1)?;
        }
    }

    fn initialize_subjects(&self) -> Vec<SubjectState> {
        let design = &self.covariates.design;
        let initialize_subject = |(row, &subject_index): (usize, &usize)| SubjectState {
            subject_index,
            covariates: (0..design.column_count()).map(|column| design[(row, column)]).collect(),
            approximation: None,
        };
        self.problem.subject_indices.iter().enumerate().map(initialize_subject).collect()
    }

    /// Writes the subjects' fits, the group table and the warnings of the last iteration.
    fn write_results(
        &self,
        marginal_likelihood: &MarginalLikelihood,
        fitted_subjects: &[FittedSubject],
        estimates: &mut Estimates,
    ) -> Result<()> {
        let Self { problem: EstimationProblem { model, .. }, covariates, transform, context } =
            *self;
        let prior = marginal_likelihood.prior;
        for FittedSubject { state, approximation, posterior } in fitted_subjects {
            let status = if posterior.has_converged { Status::Ok } else { Status::NotConverged };
            estimates.subjects[state.subject_index] = SubjectFit {
                nll: Some(approximation.nll),
                log_evidence: Some(posterior.log_marginal_likelihood),
                natural: model.layout().constrain(&transform.to_raw(&approximation.point)),
                ..SubjectFit::without_estimates(status)
            };
        }
        let skews = context.map(fitted_subjects, |subject| {
            let FittedSubject { state, approximation, posterior } = subject;
            let mut likelihood =
                Likelihood::new(model, &model.subjects[state.subject_index], context.simd_level());
            let skew = approximation.compute_skew(&mut likelihood, prior, posterior)?;
            context.check_cancelled()?;
            Ok(SubjectSkew { covariates: &state.covariates, skew })
        });
        let skews = skews.into_iter().collect::<Result<Vec<_>>>()?;
        let errors = CoefficientErrors {
            sampling_errors: marginal_likelihood.compute_sampling_errors(transform),
            bias: transform.transform_columns(&marginal_likelihood.compute_bias(&skews)),
            degrees_of_freedom: (marginal_likelihood.subjects.len() - covariates.names.len())
                as f64,
        };
        estimates.group = build_group_table(model, covariates, transform, prior, &errors);
        estimates.centred_variances =
            prior.standard_deviations.iter().map(|deviation| deviation.powi(2)).collect();
        estimates
            .warnings
            .extend(warn_of_low_reliability(model, &marginal_likelihood.compute_reliabilities()));
        estimates.warnings.extend(warn_of_bias(model, &errors));
        Ok(())
    }
}
