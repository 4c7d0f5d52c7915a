//! A model that is read from files or tables.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use srkit_core::message::{format_count, format_integer, quote_text};
use srkit_core::random::resolve_seed;
use srkit_core::table::Table;
use srkit_core::{Result, Runner};
use srkit_fit::Revision;

use super::input::ModelInput;
use super::options::ModelOptions;
use super::parameters::Parameters;
use crate::input::{Data, InputRecord};
use crate::output::Listing;

/// A formula bound to its data. It dereferences to [`srkit_fit::Model`], which evaluates its
/// likelihood.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) inner: Arc<srkit_fit::Model>,
    pub(super) record: Arc<InputRecord>,
    /// The files that no output may replace.
    pub(crate) input_paths: Vec<PathBuf>,
}

impl Deref for Model {
    type Target = srkit_fit::Model;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl Model {
    /// Reads the trials in `data`, and binds `formula` to them.
    ///
    /// # Errors
    ///
    /// An input cannot be read, the formula is malformed or does not match the trials, or no row
    /// can be scored.
    pub fn new(data: Data, formula: &str, options: ModelOptions, runner: &Runner) -> Result<Self> {
        let ModelInput { spec, record, input_paths } =
            options.read_model_input(data, formula, runner)?;
        let inner = Arc::new(srkit_fit::Model::new(spec)?);
        Ok(Self { inner, record: Arc::new(record), input_paths })
    }

    /// Returns the model bound under `revision`.
    ///
    /// # Errors
    ///
    /// The formula is invalid under `revision`.
    pub(crate) fn to_revision(&self, revision: Revision) -> Result<Self> {
        if self.revision() == revision {
            return Ok(self.clone());
        }
        let inner = Arc::new(srkit_fit::Model::with_revision(self.spec().clone(), revision)?);
        Ok(Self { inner, ..self.clone() })
    }

    /// Returns the table of trials with responses simulated at `parameters`. If `seed` is `None`, a
    /// random one is used and reported.
    ///
    /// # Errors
    ///
    /// A parameter is missing, unreadable or out of range, the model cannot be simulated, or the
    /// call is cancelled.
    pub fn simulate(
        &self,
        parameters: Parameters,
        seed: Option<u64>,
        runner: &Runner,
    ) -> Result<Listing> {
        let seed = resolve_seed(seed)?;
        let (values, parameter_paths) = parameters.read(self, runner)?;
        let table = self.inner.simulate(&values, seed, runner)?;
        let mut listing = self.build_simulation_listing(table, seed)?;
        listing.inputs.extend(parameter_paths);
        Ok(listing)
    }

    /// Restores the input order of a `table` that was simulated with `seed`, and adds its summary.
    pub(super) fn build_simulation_listing(&self, table: Table, seed: u64) -> Result<Listing> {
        let table = self.record.restore_rows(table, Some(self.response()))?;
        let response_count = table.column(self.response()).map_or(0, |column| {
            (0..column.row_count()).filter(|&row| column.get(row).is_some()).count()
        });
        let summary = format!(
            "Drew {} on {} of {}, with seed {seed}",
            quote_text(self.response()),
            format_integer(response_count),
            format_count(table.row_count(), "row")
        );
        Ok(Listing { table, summary, inputs: self.input_paths.clone() })
    }

    /// Returns one line that says what was read, and how it was interpreted.
    pub fn summary(&self) -> String {
        let (total_row_count, row_counts) = (self.spec().table.row_count(), self.row_counts());
        let mut summary = format!(
            "Read {} of {} from {}",
            format_count(total_row_count, "row"),
            format_count(self.subjects().len(), "subject"),
            self.record.source
        );
        if row_counts.scored == total_row_count {
            summary += "; scored all";
        } else {
            summary += &format!(
                "; scored {}, leaving out {row_counts}",
                format_integer(row_counts.scored)
            );
        }
        for (name, states) in self.iter_learner_states() {
            summary += &format!("; {name} has {}", format_count(states.len(), "state"));
        }
        for note in &self.record.notes {
            summary += &format!("; {note}");
        }
        summary
    }
}
