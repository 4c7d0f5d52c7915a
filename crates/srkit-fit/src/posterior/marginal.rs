//! Each subject's marginal likelihood under a group distribution, by importance sampling.

use srkit_core::linalg::dot_inline;
use srkit_core::random::{SeededRng, create_rng, sample_normal, sample_uniform};
use srkit_core::{Result, TaskContext};

use super::chunk::{CHUNK_SIZE, MemberChunk};
use super::draws::PosteriorDraws;
use super::hierarchy::{GroupValues, Hierarchy, Member};
use super::pareto::log_sum_exp;

/// A subject's marginal likelihood takes batches of samples until it has [`TARGET_ESS`] effective
/// ones, or [`MAX_SAMPLE_COUNT`] in all.
const BATCH_SIZE: usize = 500;
const TARGET_ESS: f64 = 200.0;
const MAX_SAMPLE_COUNT: usize = 10_000;
/// The number of samples for one subject over all draws, in a pointwise log-likelihood.
const POINTWISE_SAMPLE_COUNT: usize = 8000;
const MIN_SAMPLES_PER_DRAW: usize = 4;
const APPROXIMATION_ITERATIONS: usize = 15;
/// The largest step of an approximation, in SDs of the group distribution.
const MAX_STEP: f64 = 2.0;
/// The proposal is a mixture of the subject's approximate posterior, the same with doubled SDs,
/// and the group distribution, with these probabilities. The last two bound the weights.
const MIXTURE_PROBABILITIES: [f64; 3] = [0.75, 0.15, 0.1];

/// An estimate of one subject's marginal likelihood.
pub(crate) struct MarginalLikelihood {
    pub log_value: f64,
    /// The effective number of importance samples.
    pub ess: f64,
}

/// Returns the marginal likelihood of each of the `members`, averaged over the `groups`.
///
/// # Errors
///
/// A term cannot be evaluated, or the task is cancelled.
pub(crate) fn compute_log_marginal_likelihoods(
    hierarchy: &Hierarchy,
    members: &[Member],
    groups: &[GroupValues],
    seed: u64,
    context: &TaskContext,
) -> Result<Vec<MarginalLikelihood>> {
    map_members(hierarchy, members, groups, seed, context, |chunk, member_index, rng| {
        let mut log_weights = Vec::new();
        loop {
            context.check_cancelled()?;
            for sample_index in 0..BATCH_SIZE {
                let group = &groups[sample_index * groups.len() / BATCH_SIZE];
                chunk.select_member(member_index, group);
                chunk.sample_proposal(rng);
                log_weights.push(chunk.compute_log_weight(group)?);
            }
            let [log_sum, log_sum_of_squares] =
                [1.0, 2.0].map(|power| log_sum_exp(log_weights.iter().map(|value| power * value)));
            let ess = (2.0 * log_sum - log_sum_of_squares).exp().max(0.0);
            if ess >= TARGET_ESS || log_weights.len() >= MAX_SAMPLE_COUNT {
                return Ok(MarginalLikelihood { log_value: compute_log_mean(&log_weights), ess });
            }
        }
    })
}

/// Returns, for each member, an estimate of the log marginal likelihood under each of the `draws`.
///
/// The member's own parameters in a draw are one of its samples. The reciprocal of the estimate is
/// then unbiased, so leave-one-out importance sampling is consistent however few the samples are.
///
/// # Errors
///
/// A term cannot be evaluated, or the task is cancelled.
pub(crate) fn compute_pointwise_log_likelihoods(
    hierarchy: &Hierarchy,
    draws: &PosteriorDraws,
    seed: u64,
    context: &TaskContext,
) -> Result<Vec<Vec<f64>>> {
    let groups: Vec<_> = draws.draws.iter().map(|draw| hierarchy.restore_group(draw)).collect();
    let sample_count = (POINTWISE_SAMPLE_COUNT / groups.len()).max(MIN_SAMPLES_PER_DRAW);
    context.add_total_work(hierarchy.members.len());
    map_members(
        hierarchy,
        &hierarchy.members,
        &groups,
        seed,
        context,
        |chunk, member_index, rng| {
            let (mut log_likelihoods, mut log_weights) = (Vec::new(), Vec::new());
            for (draw, group) in draws.draws.iter().zip(&groups) {
                context.check_cancelled()?;
                chunk.select_member(member_index, group);
                let residuals =
                    hierarchy.restore_residuals(draw, group, &chunk.members[member_index]);
                chunk.residuals.copy_from_slice(&residuals[..hierarchy.sampled_count]);
                log_weights.clear();
                log_weights.push(chunk.compute_log_weight(group)?);
                for _ in 1..sample_count {
                    chunk.sample_proposal(rng);
                    log_weights.push(chunk.compute_log_weight(group)?);
                }
                log_likelihoods.push(compute_log_mean(&log_weights));
            }
            context.add_progress(1)?;
            Ok(log_likelihoods)
        },
    )
}

/// Fits the approximations of the `members` under the mean of `groups`, and applies `operation` to
/// each member's chunk, index in it, and random stream.
fn map_members<T: Send>(
    hierarchy: &Hierarchy,
    members: &[Member],
    groups: &[GroupValues],
    seed: u64,
    context: &TaskContext,
    operation: impl Fn(&mut MemberChunk, usize, &mut SeededRng) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mean_group = GroupValues::compute_mean(groups);
    let max_steps: Vec<f64> = mean_group.sds.iter().map(|sd| MAX_STEP * sd).collect();
    let results = context.try_map(members.chunks(CHUNK_SIZE), |members| {
        let mut chunk = MemberChunk::new(hierarchy, members, &mean_group, context);
        for _ in 0..APPROXIMATION_ITERATIONS {
            context.check_cancelled()?;
            chunk.update_approximations(&mean_group, &max_steps)?;
        }
        let apply_operation = |(index, member): (usize, &Member)| {
            context.check_cancelled()?;
            // The chains have the first streams of the seed.
            let mut rng = create_rng(seed, u64::MAX - member.subject_index as u64);
            operation(&mut chunk, index, &mut rng)
        };
        members.iter().enumerate().map(apply_operation).collect::<Result<Vec<T>>>()
    })?;
    Ok(results.into_iter().flatten().collect())
}

fn compute_log_mean(log_values: &[f64]) -> f64 {
    log_sum_exp(log_values.iter().copied()) - (log_values.len() as f64).ln()
}

impl MemberChunk<'_> {
    /// Samples the selected member's `residuals` from the proposal.
    fn sample_proposal(&mut self, rng: &mut SeededRng) {
        let [_, wide_probability, prior_probability] = MIXTURE_PROBABILITIES;
        let selector = sample_uniform(rng);
        let mut z: Vec<f64> = self.residuals.iter().map(|_| sample_normal(rng)).collect();
        if selector < prior_probability {
            return self.residuals.copy_from_slice(&z);
        }
        if selector < prior_probability + wide_probability {
            z.iter_mut().for_each(|value| *value *= 2.0);
        }
        self.conditional.write_residuals(&z, &mut self.residuals);
    }

    /// Returns the log importance weight of the selected member's `residuals`.
    fn compute_log_weight(&mut self, group: &GroupValues) -> Result<f64> {
        let log_prior = -dot_inline(&self.residuals, &self.residuals) / 2.0;
        let z = self.conditional.compute_coordinates(&self.residuals);
        let squared_distance = dot_inline(z, z);
        let log_normalizer = self.conditional.log_determinant / 2.0;
        let log_densities = [
            log_normalizer - squared_distance / 2.0,
            log_normalizer
                - squared_distance / 8.0
                - self.residuals.len() as f64 * std::f64::consts::LN_2,
            log_prior,
        ];
        let components = log_densities.iter().zip(MIXTURE_PROBABILITIES);
        let log_proposal =
            log_sum_exp(components.map(|(log_density, weight)| log_density + weight.ln()));
        Ok(self.compute_log_likelihood(group, false)? + log_prior - log_proposal)
    }
}
