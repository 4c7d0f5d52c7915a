//! `fit`, `compare` and `simulate`: models of behaviour.

mod comparison;
mod directory;
mod draws;
mod estimates_figure;
mod figure;
mod group_text;
mod input;
mod matrix_figure;
mod methods;
mod model;
mod new_trials;
mod options;
mod output;
mod parameters;
mod predictions_figure;
mod predictive_check;
mod predictive_figure;
mod report;
mod report_text;
mod result;
mod saved;
mod surface_figure;
mod trace_figure;

pub(crate) use comparison::check_distinct_names;
pub use comparison::compare;
pub use directory::load_fit;
pub use figure::FitFigure;
pub use model::Model;
pub use options::ModelOptions;
pub use parameters::Parameters;
pub use result::Fit;
pub(crate) use saved::FIT_FILE_NAME;
use srkit_core::{Result, Runner};
use srkit_fit::FitOptions;

use crate::input::Data;

/// Fits `formula` to a table of trials, by calling [`Model::new`] and then [`Model::fit`].
///
/// # Errors
///
/// The errors of those two functions.
///
/// # Examples
///
/// ```
/// use srkit::table::{Column, Table};
///
/// let mut table = Table::default();
/// table.push("x", Column::Numbers(vec![0.0, 1.0, 2.0, 3.0]))?;
/// table.push("y", Column::Numbers(vec![1.0, 2.0, 6.0, 7.0]))?;
/// let data = srkit::Data::Table(Box::new(table));
/// let runner = srkit::Runner::default();
/// let fit = srkit::fit(data, "y ~ x", Default::default(), Default::default(), &runner)?;
/// let slope = fit.estimates().means().find(|row| row.parameter == "x").unwrap();
/// assert!((slope.estimate.unwrap() - 2.2).abs() < 1e-12);
/// # Ok::<(), srkit::Error>(())
/// ```
pub fn fit(
    data: Data,
    formula: &str,
    model_options: ModelOptions,
    fit_options: FitOptions,
    runner: &Runner,
) -> Result<Fit> {
    Model::new(data, formula, model_options, runner)?.fit(fit_options, runner)
}
