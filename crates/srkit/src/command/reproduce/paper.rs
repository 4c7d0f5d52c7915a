//! What each paper provides.

use srkit_core::{Result, Runner};

use super::reproduction::Reproduction;

/// The registry entry of a paper.
pub struct Paper {
    pub name: &'static str,
    /// The result that is reproduced, in one line.
    pub description: &'static str,
    /// The default number of runs.
    pub default_run_count: usize,
    /// Runs the experiment, and adds its claims, tables and figures to the reproduction.
    pub run_experiment: fn(&mut Reproduction, &Runner) -> Result<()>,
}
