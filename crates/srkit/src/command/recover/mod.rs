//! `recover`: parameter recovery, model recovery, tests against a simulated null, and power.

mod candidate;
mod figure;
mod journal;
mod options;
mod request;
mod result;
mod row_subset;
mod session;
mod worker;

use std::path::Path;

pub use candidate::Candidate;
pub use options::RecoverOptions;
pub use result::Recovery;
pub(crate) use result::load_recovery;
pub use session::Pending;
use srkit_core::{Result, Runner};
pub use worker::Worker;

/// Simulates each of the named `candidates` on its own sequences, and fits all of them to each data
/// set.
///
/// With an `output_directory`, each replicate is saved there as it finishes, a repeated call runs
/// only the missing ones, and the tables and figures are written at the end. To run replicates in
/// other processes, see [`Pending`].
///
/// # Errors
///
/// The errors of [`Pending::new`], [`Pending::run`] and [`Pending::finish`].
///
/// # Examples
///
/// ```
/// use srkit::table::{Column, Table};
/// use srkit::{Candidate, Data, FitOptions, Model, RecoverOptions, Runner};
///
/// let (mut design, runner) = (Table::default(), Runner::default());
/// design.push("x", Column::Numbers((0..20).map(f64::from).collect()))?;
/// let model = Model::new(Data::Table(Box::new(design)), "y ~ x", Default::default(), &runner)?;
/// let options = RecoverOptions {
///     parameters: Some("intercept=1,x=2,sigma=3".parse()?),
///     replicates: Some(1000),
///     fitting: FitOptions { seed: Some(1), ..Default::default() },
///     ..Default::default()
/// };
/// let candidates = vec![("line".into(), Candidate::Model(model))];
/// let recovery = srkit::recover(candidates, options, None, &runner)?;
/// let table = recovery.report().table(&runner)?;
/// let slope_coverage = table.column("coverage").and_then(|column| column.get(2)?.to_f64());
/// assert!((slope_coverage.unwrap() - 0.95).abs() < 0.02);
/// # Ok::<(), srkit::Error>(())
/// ```
pub fn recover(
    candidates: Vec<(String, Candidate)>,
    options: RecoverOptions,
    output_directory: Option<&Path>,
    runner: &Runner,
) -> Result<Recovery> {
    let pending_recovery = Pending::new(candidates, options, output_directory, runner)?;
    pending_recovery.run(runner)?;
    pending_recovery.finish(runner)
}
