//! Reading the rows for which a fit makes predictions.

use srkit_core::table::Table;
use srkit_core::{Result, Runner};
use srkit_fit::{PredictionLevel, TrialOptions};

use super::options::ModelOptions;
use super::result::Fit;
use crate::input::{Data, InputOptions};

impl Fit {
    /// Returns the rows of `data`, or else the fit's own, with each learned term's value,
    /// `prediction` and `residual` at `level`, and a `scored` of 0. `input` says how `data` is read,
    /// filtered and sorted.
    ///
    /// # Errors
    ///
    /// `data` cannot be read, or the errors of [`srkit_fit::Fit::predict_new_trials`].
    pub fn predict(
        &self,
        data: Option<Data>,
        input: InputOptions,
        level: PredictionLevel,
        runner: &Runner,
    ) -> Result<Table> {
        let spec = self.model.spec();
        let Some(data) = data else {
            let table =
                self.predict_new_trials(spec.table.clone(), &spec.file_start_rows, level, runner)?;
            return self.model.record.restore_rows(table, None);
        };
        let trials = TrialOptions { score: None, ..spec.options.clone() };
        let options = ModelOptions { trials, input, ..ModelOptions::default() };
        let input = options.read_model_input(data, &spec.formula, runner)?;
        let table =
            self.predict_new_trials(input.spec.table, &input.spec.file_start_rows, level, runner)?;
        input.record.restore_rows(table, None)
    }
}
