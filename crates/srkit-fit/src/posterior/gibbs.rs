//! Gibbs sweeps over the rates and their weights, which complement the Hamiltonian transitions.
//!
//! A subject's likelihood often has a plateau or a second mode in a rate. A trajectory crosses
//! those slowly, because its step size suits the most curved subject. A sweep proposes each
//! subject's values from the group distribution, accepts them separately, and then updates that
//! distribution given them, which needs no likelihood.

use srkit_core::Result;
use srkit_core::linalg::{DenseMatrix, add_scaled, dot};
use srkit_core::random::{Rng, SeededRng, create_rng, sample_normal, sample_uniform};

use super::chunk::{CHUNK_SIZE, MemberChunk};
use super::density::JointDensity;
use super::hierarchy::GroupValues;
use crate::model::Model;

/// The limit on the weights of one term that a sweep updates, which bounds its cost.
const MAX_WEIGHTS_PER_TERM: usize = 4;
/// The number of Metropolis steps on each group coordinate in a sweep.
const GROUP_STEP_COUNT: usize = 8;
/// The limits of the log-uniform SD of such a step. Given the subjects, a coordinate's SD is a
/// fraction of 1 that depends on how much they are shrunk.
const GROUP_STEP_SDS: [f64; 2] = [0.05, 2.0];

/// One member's sampled parameters, on the unconstrained scale, and their log-likelihood.
struct MemberState {
    values: Vec<f64>,
    log_likelihood: f64,
}

fn accept_proposal(log_ratio: f64, rng: &mut SeededRng) -> bool {
    sample_uniform(rng).ln() < log_ratio
}

impl MemberChunk<'_> {
    fn compute_states(
        &mut self,
        group: &GroupValues,
        coordinates: &[f64],
    ) -> Result<Vec<MemberState>> {
        let mut states = Vec::new();
        for (member_index, z) in coordinates.chunks(self.residuals.len()).enumerate() {
            self.select_member(member_index, group);
            self.conditional.write_residuals(z, &mut self.residuals);
            let log_likelihood = self.compute_log_likelihood(group, false)?;
            states.push(MemberState { values: self.unconstrained_values.clone(), log_likelihood });
        }
        Ok(states)
    }

    /// Selects the member at `member_index`, and sets `residuals` to those of `state`.
    fn restore_state(&mut self, member_index: usize, group: &GroupValues, state: &MemberState) {
        self.select_member(member_index, group);
        for (index, residual) in self.residuals.iter_mut().enumerate() {
            *residual = (state.values[index] - self.means[index]) / group.sds[index];
        }
    }

    /// Takes an independence Metropolis step on each of the `blocks` of each member's parameters.
    fn update_states(
        &mut self,
        group: &GroupValues,
        states: &mut [MemberState],
        blocks: &[Vec<usize>],
        rng: &mut SeededRng,
    ) -> Result<()> {
        let mut accepted_residuals = Vec::new();
        for (member_index, state) in states.iter_mut().enumerate() {
            self.restore_state(member_index, group, state);
            accepted_residuals.clone_from(&self.residuals);
            for block in blocks {
                for &index in block {
                    self.residuals[index] = sample_normal(rng);
                }
                let log_likelihood = self.compute_log_likelihood(group, false)?;
                if accept_proposal(log_likelihood - state.log_likelihood, rng) {
                    accepted_residuals.clone_from(&self.residuals);
                    state.values.clone_from(&self.unconstrained_values);
                    state.log_likelihood = log_likelihood;
                } else {
                    self.residuals.clone_from(&accepted_residuals);
                }
            }
        }
        Ok(())
    }
}

/// Lists the sets of parameters that are proposed together: each bounded parameter, each learned
/// weight, and each term's free rates with its weights.
fn list_blocks(model: &Model) -> Vec<Vec<usize>> {
    let layout = model.layout();
    let mut blocks: Vec<Vec<usize>> =
        layout.bounded_family_range().map(|index| vec![index]).collect();
    for term_index in (0..model.terms.len()).filter(|&index| !layout.term_range(index).is_empty()) {
        let weight_indices: Vec<usize> = (layout.learned_weight_range().zip(&model.regressors))
            .filter(|(_, regressor)| regressor.iter_terms().any(|index| index == term_index))
            .map(|(index, _)| index)
            .take(MAX_WEIGHTS_PER_TERM)
            .collect();
        let indices: Vec<usize> = layout.term_range(term_index).chain(weight_indices).collect();
        blocks.push(indices.clone());
        blocks.extend(indices.into_iter().map(|index| vec![index]));
    }
    blocks
}

impl JointDensity<'_> {
    /// Whether [`Self::run_sweeps`] applies. With the weights integrated out, a rate's posterior
    /// is too close to normal to gain from it.
    pub fn can_run_sweeps(&self) -> bool {
        let layout = self.hierarchy.model().layout();
        !layout.searched_range().is_empty() && !self.hierarchy.is_collapsed()
    }

    /// Moves `position` by `sweep_count` sweeps, which leave the posterior invariant.
    ///
    /// # Errors
    ///
    /// A term cannot be evaluated, or the task is cancelled.
    pub fn run_sweeps(
        &mut self,
        position: &mut [f64],
        sweep_count: usize,
        rng: &mut SeededRng,
    ) -> Result<()> {
        let (context, blocks) = (self.context, list_blocks(self.hierarchy.model()));
        let mut group = self.compute_group(position);
        let mut group_position = self.whitening.apply(&position[..self.group_dimension()]);
        let (whitened_position, coordinates) = position.split_at_mut(group_position.len());
        let chunk_length = CHUNK_SIZE * self.hierarchy.sampled_count;
        let jobs = self.chunks.iter_mut().zip(coordinates.chunks(chunk_length));
        let mut states = context.try_map(jobs, |(chunk, z)| chunk.compute_states(&group, z))?;
        for _ in 0..sweep_count {
            let (seed, jobs) = (rng.next_u64(), self.chunks.iter_mut().zip(&mut states).zip(0..));
            context.try_for_each(jobs, |((chunk, states), stream)| {
                context.check_cancelled()?;
                chunk.update_states(&group, states, &blocks, &mut create_rng(seed, stream))
            })?;
            for index in blocks.iter().filter(|block| block.len() == 1).map(|block| block[0]) {
                let values = states.iter().flatten().map(|state| state.values[index]);
                self.update_group_parameter(index, values, &mut group_position, &mut group, rng);
            }
        }
        whitened_position.copy_from_slice(&self.whitening.invert(&group_position));
        for ((chunk, states), coordinates) in
            self.chunks.iter_mut().zip(&states).zip(coordinates.chunks_mut(chunk_length))
        {
            for (member_index, z) in
                coordinates.chunks_mut(self.hierarchy.sampled_count).enumerate()
            {
                chunk.restore_state(member_index, &group, &states[member_index]);
                z.copy_from_slice(chunk.conditional.compute_coordinates(&chunk.residuals));
            }
        }
        Ok(())
    }

    /// Takes random-walk Metropolis steps on the mean, the slopes and the SD of the parameter at
    /// `index`, given each member's unconstrained `values` of it.
    fn update_group_parameter(
        &mut self,
        index: usize,
        values: impl Iterator<Item = f64>,
        group_position: &mut [f64],
        group: &mut GroupValues,
        rng: &mut SeededRng,
    ) {
        let (members, term_count) = (&self.hierarchy.members, self.hierarchy.term_count());
        let initial_coefficients = group.coefficients.column(index).to_vec();
        // The products of the covariates and the deviations from the initial means are sufficient.
        let mut rows = DenseMatrix::zeros(members.len(), term_count + 1);
        for (row, (member, value)) in members.iter().zip(values).enumerate() {
            for (term, &covariate) in member.covariates.iter().enumerate() {
                rows[(row, term)] = covariate;
            }
            rows[(row, term_count)] = value - dot(&member.covariates, &initial_coefficients);
        }
        let products = rows.transpose_mul(&rows);
        let (mut factors, mut gradient) = (vec![1.0; term_count + 1], vec![0.0; term_count + 1]);
        let mut compute_log_density = |block: &[f64]| {
            let log_prior = self.coordinates.evaluate_parameter(index, block, group, &mut gradient);
            factors[..term_count].copy_from_slice(&initial_coefficients);
            add_scaled(&mut factors, -1.0, group.coefficients.column(index));
            let sum_of_squares: f64 = (factors.iter().enumerate())
                .map(|(column, factor)| factor * dot(products.column(column), &factors))
                .sum();
            let sd = group.sds[index];
            log_prior - members.len() as f64 * sd.ln() - sum_of_squares / (2.0 * sd * sd)
        };
        let block = &mut group_position[index * (term_count + 1)..][..=term_count];
        let ([min_sd, max_sd], mut log_density) = (GROUP_STEP_SDS, compute_log_density(block));
        for coordinate in (0..block.len()).cycle().take(GROUP_STEP_COUNT * block.len()) {
            let previous_value = block[coordinate];
            block[coordinate] +=
                min_sd * (max_sd / min_sd).powf(sample_uniform(rng)) * sample_normal(rng);
            let proposed_log_density = compute_log_density(block);
            if proposed_log_density.is_finite()
                && accept_proposal(proposed_log_density - log_density, rng)
            {
                log_density = proposed_log_density;
            } else {
                block[coordinate] = previous_value;
            }
        }
        // The last proposal may have been rejected, so `group` is restored.
        compute_log_density(block);
    }
}
