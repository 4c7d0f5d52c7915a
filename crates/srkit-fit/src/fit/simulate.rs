//! Simulating responses from a fit.

use srkit_core::random::{create_rng, sample_index};
use srkit_core::table::Table;
use srkit_core::{Error, Result, Runner};

use super::Fit;
use super::predictions::mask_unobserved_levels;
use crate::population::Population;

impl Fit {
    /// Returns the table with simulated responses, at each subject's estimates or, with
    /// `new_subjects`, at parameters sampled from the group distribution. A fit with draws
    /// uses one of them at random, which gives a sample of its predictive distribution. A subject
    /// who was not fitted gets no responses.
    ///
    /// # Errors
    ///
    /// `new_subjects` is true and the fit has no group distribution, the model cannot be simulated,
    /// or the call is cancelled.
    pub fn simulate(&self, new_subjects: bool, seed: u64, runner: &Runner) -> Result<Table> {
        let model = &*self.model;
        let mut subject_parameters = vec![None; model.subjects.len()];
        let mut rng = create_rng(seed, u64::MAX);
        if new_subjects {
            if !self.estimates.method.has_group_distribution() {
                return Err(Error::usage(
                    "`--new-subjects` needs a hierarchical fit, which has a group distribution to \
                     sample them from",
                ));
            }
            let population = Population::from_estimates(model, &self.estimates)?;
            let population =
                population.sample_population(&population.build_covariates(model)?, &mut rng);
            for member in &population.members {
                let parameters =
                    model.layout().constrain(&population.sample_parameters(member, &mut rng));
                subject_parameters[member.subject_index] = Some(parameters);
            }
        } else if self.estimates.sampler.is_some() {
            let draws = &self.draws()?.draws;
            let draw = &draws[sample_index(draws.len(), &mut rng)];
            for index in self.estimates.list_fitted_indices() {
                subject_parameters[index] = Some(draw.get_subject_values(index).to_vec());
            }
        } else {
            for (subject, fit) in self.estimates.iter_estimated_subjects(model) {
                subject_parameters[subject.trials.subject_index] =
                    Some(mask_unobserved_levels(model, subject, fit));
            }
        }
        model.simulate_subjects(&subject_parameters, seed, runner)
    }
}
