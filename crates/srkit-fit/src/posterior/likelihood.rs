//! The likelihoods of some subjects, as functions of the parameters that are sampled.

use srkit_core::Result;
use srkit_core::random::SeededRng;
use srkit_core::simd::SimdLevel;

use super::hierarchy::Member;
use crate::model::{CollapsedLikelihoods, Likelihood, Model};

pub(super) enum MemberLikelihoods<'a> {
    /// The weights are integrated out.
    Collapsed(Box<CollapsedLikelihoods<'a>>),
    /// Every parameter is sampled. The likelihood at `current_index` holds the shared workspace.
    Full { likelihoods: Vec<Likelihood<'a>>, current_index: usize },
}

impl<'a> MemberLikelihoods<'a> {
    /// `members` must not be empty.
    pub fn new(model: &'a Model, members: &'a [Member], simd_level: SimdLevel) -> Self {
        let collapsed_subjects: Option<Vec<_>> =
            members.iter().map(|member| member.collapsed_subject.as_ref()).collect();
        if let Some(subjects) = collapsed_subjects {
            return Self::Collapsed(Box::new(CollapsedLikelihoods::new(
                model, &subjects, simd_level,
            )));
        }
        let subjects = members.iter().map(|member| &model.subjects[member.subject_index]);
        let likelihoods = subjects.map(|subject| Likelihood::new(model, subject, simd_level));
        Self::Full { likelihoods: likelihoods.collect(), current_index: 0 }
    }

    /// Returns the negative log-likelihood of the member at `index` at the `constrained_values` of
    /// the sampled parameters, and overwrites `gradient`, if provided. `means` and `sds` are the
    /// member's prior for every parameter.
    pub fn evaluate(
        &mut self,
        index: usize,
        constrained_values: &[f64],
        [means, sds]: [&[f64]; 2],
        gradient: Option<&mut [f64]>,
    ) -> Result<f64> {
        match self {
            Self::Collapsed(likelihoods) => {
                let weight_priors = [means, sds].map(|values| &values[constrained_values.len()..]);
                likelihoods.evaluate(index, constrained_values, weight_priors, gradient)
            }
            Self::Full { likelihoods, current_index } => {
                if let Ok([previous, next]) = likelihoods.get_disjoint_mut([*current_index, index])
                {
                    next.swap_workspace(previous);
                }
                *current_index = index;
                likelihoods[index].evaluate(constrained_values, gradient)
            }
        }
    }

    /// Passes `visit` the index among the weights of each that is integrated out, with the
    /// posterior mean and variance of its residual in the last evaluation with a gradient.
    pub fn visit_weight_moments(&self, mut visit: impl FnMut(usize, f64, f64)) {
        if let Self::Collapsed(likelihoods) = self {
            for (index, mean, variance) in likelihoods.iter_weight_moments() {
                visit(index, mean, variance);
            }
        }
    }

    /// Samples the `residuals` of the weights that the last evaluation integrated out.
    pub fn sample_weights(&mut self, rng: &mut SeededRng, residuals: &mut [f64]) {
        if let Self::Collapsed(likelihoods) = self {
            likelihoods.sample_weights(rng, residuals);
        }
    }
}
