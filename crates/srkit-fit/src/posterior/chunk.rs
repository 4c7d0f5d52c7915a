//! Several subjects who are evaluated in turn by one thread, with shared buffers.

use srkit_core::linalg::{add_scaled, dot_inline};
use srkit_core::random::SeededRng;
use srkit_core::{Result, TaskContext};

use super::conditional::{Conditional, QuadraticLikelihood};
use super::hierarchy::{GroupValues, Hierarchy, Member};
use super::likelihood::MemberLikelihoods;
use crate::parameter::ParameterLayout;

/// The number of members in a chunk. It is fixed, so that sums do not depend on the number of
/// threads.
pub(super) const CHUNK_SIZE: usize = 8;

/// The likelihoods of at most [`CHUNK_SIZE`] members, and the state of the selected one.
pub(super) struct MemberChunk<'a> {
    layout: &'a ParameterLayout,
    pub members: &'a [Member],
    pub likelihoods: MemberLikelihoods<'a>,
    pub approximations: Vec<QuadraticLikelihood>,
    selected_index: usize,
    /// The selected member's prior mean of every parameter.
    pub means: Vec<f64>,
    pub conditional: Conditional,
    /// The residuals of the sampled parameters, at which the likelihood is evaluated.
    pub residuals: Vec<f64>,
    /// The gradient by `residuals` of the last log-likelihood.
    pub wrt_residuals: Vec<f64>,
    /// The sampled parameters of the last evaluation.
    pub unconstrained_values: Vec<f64>,
    constrained_values: Vec<f64>,
}

impl<'a> MemberChunk<'a> {
    /// Creates a chunk whose approximations are concentrated about the means of `group`.
    pub fn new(
        hierarchy: &'a Hierarchy,
        members: &'a [Member],
        group: &GroupValues,
        context: &TaskContext,
    ) -> Self {
        let (model, sampled_count) = (hierarchy.model(), hierarchy.sampled_count);
        let information: Vec<f64> =
            group.sds[..sampled_count].iter().map(|sd| sd.powi(-2)).collect();
        let create_approximation = |member: &Member| {
            let mut means = vec![0.0; sampled_count];
            group.write_subject_means(&member.covariates, &mut means);
            QuadraticLikelihood::from_diagonal(means, &information)
        };
        Self {
            layout: model.layout(),
            members,
            likelihoods: MemberLikelihoods::new(model, members, context.simd_level()),
            approximations: members.iter().map(create_approximation).collect(),
            selected_index: 0,
            means: vec![0.0; hierarchy.parameter_count()],
            conditional: Conditional::default(),
            residuals: vec![0.0; sampled_count],
            wrt_residuals: vec![0.0; sampled_count],
            unconstrained_values: vec![0.0; sampled_count],
            constrained_values: Vec::new(),
        }
    }

    /// Selects the member at `index`, and computes their `means` and `conditional` under `group`.
    pub fn select_member(&mut self, index: usize, group: &GroupValues) {
        self.selected_index = index;
        group.write_subject_means(&self.members[index].covariates, &mut self.means);
        self.conditional.update(&self.approximations[index], &self.means, &group.sds);
    }

    /// Returns the selected member's log-likelihood at `residuals`, and if `needs_gradient` updates
    /// `wrt_residuals`. It is −∞ if either is not finite.
    pub fn compute_log_likelihood(
        &mut self,
        group: &GroupValues,
        needs_gradient: bool,
    ) -> Result<f64> {
        for (index, value) in self.unconstrained_values.iter_mut().enumerate() {
            *value = self.means[index] + group.sds[index] * self.residuals[index];
        }
        if !self.unconstrained_values.iter().all(|value| value.is_finite()) {
            return Ok(f64::NEG_INFINITY);
        }
        self.layout.constrain_into(&self.unconstrained_values, &mut self.constrained_values);
        let gradient =
            &mut self.wrt_residuals[..if needs_gradient { self.residuals.len() } else { 0 }];
        let nll = self.likelihoods.evaluate(
            self.selected_index,
            &self.constrained_values,
            [&self.means, &group.sds],
            needs_gradient.then_some(gradient),
        )?;
        let nll = self.layout.unconstrain_objective(&self.unconstrained_values, nll, gradient);
        for (derivative, sd) in gradient.iter_mut().zip(&group.sds) {
            *derivative *= -sd;
        }
        Ok(-nll)
    }

    /// Returns the log density of the members' responses and `coordinates` under `group`, up to a
    /// constant. Overwrites `wrt_coordinates` with its derivatives, and adds those by `group` to
    /// `wrt_group`.
    pub fn compute_log_density(
        &mut self,
        group: &GroupValues,
        coordinates: &[f64],
        wrt_coordinates: &mut [f64],
        wrt_group: &mut GroupValues,
    ) -> Result<f64> {
        let (sampled_count, mut total) = (self.residuals.len(), 0.0);
        for (member_index, member) in self.members.iter().enumerate() {
            let range = member_index * sampled_count..(member_index + 1) * sampled_count;
            let z = &coordinates[range.clone()];
            self.select_member(member_index, group);
            self.conditional.write_residuals(z, &mut self.residuals);
            total += self.compute_log_likelihood(group, true)?
                - (dot_inline(&self.residuals, &self.residuals) + self.conditional.log_determinant)
                    / 2.0;
            if !total.is_finite() {
                return Ok(f64::NEG_INFINITY);
            }
            let mut add_derivatives = |index: usize, wrt_mean: f64, wrt_sd: f64| {
                let inverse_sd = group.sds[index].recip();
                add_scaled(
                    wrt_group.coefficients.column_mut(index),
                    wrt_mean * inverse_sd,
                    &member.covariates,
                );
                wrt_group.sds[index] += wrt_sd * inverse_sd;
            };
            let vectors = [z, &self.residuals, &self.wrt_residuals];
            self.conditional.differentiate(
                vectors,
                &mut wrt_coordinates[range],
                &mut add_derivatives,
            );
            self.likelihoods.visit_weight_moments(|index, mean, variance| {
                add_derivatives(sampled_count + index, mean, mean * mean + variance - 1.0);
            });
        }
        Ok(total)
    }

    /// Returns each member's residuals of every parameter at `coordinates`. Those of weights that
    /// are integrated out are sampled.
    pub fn sample_residuals(
        &mut self,
        group: &GroupValues,
        coordinates: &[f64],
        rng: &mut SeededRng,
    ) -> Result<Vec<f64>> {
        let (sampled_count, parameter_count) = (self.residuals.len(), self.means.len());
        let mut all_residuals = vec![0.0; self.members.len() * parameter_count];
        for (index, residuals) in all_residuals.chunks_mut(parameter_count).enumerate() {
            self.select_member(index, group);
            let z = &coordinates[index * sampled_count..][..sampled_count];
            self.conditional.write_residuals(z, &mut self.residuals);
            let (sampled_residuals, weight_residuals) = residuals.split_at_mut(sampled_count);
            sampled_residuals.copy_from_slice(&self.residuals);
            if !weight_residuals.is_empty() {
                self.compute_log_likelihood(group, false)?;
                self.likelihoods.sample_weights(rng, weight_residuals);
            }
        }
        Ok(all_residuals)
    }
}
