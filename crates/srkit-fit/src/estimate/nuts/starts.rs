//! The initial group distribution of each chain.

use srkit_core::random::create_rng;
use srkit_core::{Result, TaskContext};

use super::adapter::SharedDensity;
use super::chain::run_pilot;
use crate::estimate::estimator::EstimationProblem;
use crate::estimate::start_points::sample_latin_hypercube;
use crate::parameter::Scale;
use crate::posterior::{
    GroupValues, Hierarchy, Hyperpriors, JointDensity, compute_log_marginal_likelihoods,
};

/// Converts a start point to SDs of the prior, so that starts lie within 1.4 of its median.
const START_SCALE: f64 = 0.4;
/// A start whose log posterior density is this far below the best is in a mode of negligible mass.
const MAX_LOG_DENSITY_DEFICIT: f64 = 15.0;
/// The first random stream of the pilot runs, after those of the chains.
const FIRST_STREAM: u64 = 1000;

/// Returns each chain's start, which is the centre of its pilot run. The pilot runs' means of the
/// bounded parameters are stratified over their priors, so that a second mode is found. A start
/// whose mode is negligible is replaced, because a chain would stay there and bias every estimate.
///
/// # Errors
///
/// The density is not finite at a start, a term cannot be evaluated, or the task is cancelled.
pub(super) fn select_starts(
    problem: &EstimationProblem,
    hierarchy: &Hierarchy,
    hyperpriors: &Hyperpriors,
    context: &TaskContext,
) -> Result<Vec<GroupValues>> {
    let (chain_count, warmup_count) = (problem.options.chains(), problem.options.warmup());
    let bounded_count = problem.model.layout().searched_range().len();
    let can_find_modes = chain_count > 1 && bounded_count > 0;
    let points = sample_latin_hypercube(bounded_count, chain_count, problem.seed);
    let results = context.try_map(points.iter().zip(FIRST_STREAM..), |(point, stream)| {
        let start = hyperpriors.compute_quantiles(|index, term| match (term, point.get(index)) {
            (Some(0), Some(coordinate)) if can_find_modes => {
                Scale::Fraction.constrain(START_SCALE * coordinate)
            }
            _ => 0.5,
        });
        let mut rng = create_rng(problem.seed, stream);
        let density = JointDensity::from_start(hierarchy, hyperpriors, start, &mut rng, context)?;
        let centre = run_pilot(&SharedDensity::new(density), warmup_count, &mut rng, || {
            context.add_progress(1)
        })?;
        if !can_find_modes {
            return Ok((0.0, centre));
        }
        let groups = std::slice::from_ref(&centre);
        let likelihoods = compute_log_marginal_likelihoods(
            hierarchy,
            &hierarchy.members,
            groups,
            problem.seed,
            context,
        )?;
        let log_likelihood: f64 = likelihoods.iter().map(|likelihood| likelihood.log_value).sum();
        Ok((log_likelihood + hyperpriors.compute_log_density(&centre), centre))
    })?;
    let (log_densities, centres): (Vec<f64>, Vec<GroupValues>) = results.into_iter().unzip();
    Ok(replace_negligible_starts(&log_densities).map(|index| centres[index].clone()).collect())
}

/// Returns, for each start, its own index or else that of the best of the `log_densities`.
fn replace_negligible_starts(log_densities: &[f64]) -> impl Iterator<Item = usize> {
    let max_log_density = log_densities.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let best_index = log_densities.iter().position(|&value| value == max_log_density);
    log_densities.iter().enumerate().map(move |(index, &value)| {
        let is_retained = value >= max_log_density - MAX_LOG_DENSITY_DEFICIT;
        if is_retained { index } else { best_index.unwrap_or(index) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_starts_far_below_the_best_are_replaced() {
        let log_densities = [-140.0, -104.0, f64::NAN, -100.0];
        assert_eq!(replace_negligible_starts(&log_densities).collect::<Vec<_>>(), [3, 1, 3, 3]);
    }
}
