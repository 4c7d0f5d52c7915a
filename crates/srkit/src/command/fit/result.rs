//! A fitted model, with the record of its inputs.

use std::fmt;
use std::ops::Deref;

use srkit_core::message::format_count;
use srkit_core::random::resolve_seed;
use srkit_core::table::Table;
use srkit_core::{Result, Runner};
use srkit_fit::{Estimates, FitOptions, Revision};

use super::group_text::format_group_table;
use super::model::Model;
use crate::output::Listing;

/// A fitted model. It dereferences to [`srkit_fit::Fit`], which has its estimates and tables.
#[derive(Clone, Debug)]
pub struct Fit {
    pub(super) model: Model,
    pub(super) inner: srkit_fit::Fit,
}

impl Deref for Fit {
    type Target = srkit_fit::Fit;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl Model {
    /// Estimates the parameters. A subject who cannot be fitted gets a [`Status`](crate::Status)
    /// with the reason.
    ///
    /// # Errors
    ///
    /// The table has no responses, an option does not apply, a covariate is invalid, no subject can
    /// be fitted, or the call is cancelled.
    pub fn fit(&self, options: FitOptions, runner: &Runner) -> Result<Fit> {
        let model = self.to_revision(Revision::CURRENT)?;
        Ok(Fit { inner: srkit_fit::Fit::new(model.inner.clone(), options, runner)?, model })
    }
}

impl Fit {
    /// Combines `model` with existing `estimates`, unless they do not match.
    pub(super) fn from_estimates(model: Model, estimates: Estimates) -> Result<Self> {
        Ok(Self { inner: srkit_fit::Fit::from_estimates(model.inner.clone(), estimates)?, model })
    }

    /// Returns the same estimates with the model bound under `revision`.
    ///
    /// # Errors
    ///
    /// The model is invalid or has other parameters under `revision`.
    pub(crate) fn to_revision(&self, revision: Revision) -> Result<Self> {
        Self::from_estimates(self.model.to_revision(revision)?, self.estimates().clone())
    }

    /// The model that was fitted.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Returns the table of trials with simulated responses, at each subject's estimates or, with
    /// `new_subjects`, at parameters sampled from the group distribution. If `seed` is `None`, a
    /// random one is used and reported.
    ///
    /// # Errors
    ///
    /// `new_subjects` is true and the fit has no group distribution, the model cannot be simulated,
    /// or the call is cancelled.
    pub fn simulate(
        &self,
        new_subjects: bool,
        seed: Option<u64>,
        runner: &Runner,
    ) -> Result<Listing> {
        let seed = resolve_seed(seed)?;
        self.model.build_simulation_listing(self.inner.simulate(new_subjects, seed, runner)?, seed)
    }

    /// Returns the input rows in their original order, with each learned term's value,
    /// `prediction`, `residual` and `scored`.
    ///
    /// # Errors
    ///
    /// The call is cancelled.
    pub fn trials(&self, runner: &Runner) -> Result<Table> {
        self.model.record.restore_rows(self.inner.trials(runner)?, None)
    }

    /// Returns the group table as a result that can be written.
    ///
    /// # Errors
    ///
    /// The errors of [`srkit_fit::Fit::group`].
    pub fn to_listing(&self) -> Result<Listing> {
        Ok(Listing {
            table: self.group()?,
            summary: self.summary(),
            inputs: self.model.input_paths.clone(),
        })
    }

    /// Returns one line with the number of subjects, the family, the method and the outcome.
    pub fn summary(&self) -> String {
        format!(
            "Fitted {} ({}, {}): {}",
            format_count(self.estimates().count_fitted_subjects(), "subject"),
            self.model.family(),
            self.estimates().method,
            self.format_outcome()
        )
    }

    /// Returns the warnings that make the estimates unreliable, and the others.
    pub fn split_warnings(&self) -> (&[String], &[String]) {
        let Estimates { warnings, critical_warning_count, .. } = self.estimates();
        warnings.split_at(warnings.len().min(*critical_warning_count))
    }

    /// Formats the group table for a terminal, with the natural scale first.
    ///
    /// # Errors
    ///
    /// It does not fail.
    pub fn preview(&self) -> Result<String> {
        Ok(format_group_table(self))
    }
}

impl fmt::Display for Fit {
    /// Writes the critical warnings, the formula, the summary, the group table and the other
    /// warnings.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let formula = self.model.spec().formula.replace(char::is_control, " ");
        let group_table = self.preview().map_err(|_| fmt::Error)?;
        let (critical_warnings, other_warnings) = self.split_warnings();
        for warning in critical_warnings {
            write!(formatter, "Warning: {warning}\n\n")?;
        }
        write!(formatter, "{formula}\n{}\n\n{group_table}", self.summary())?;
        for warning in other_warnings {
            write!(formatter, "\n\nWarning: {warning}")?;
        }
        Ok(())
    }
}
