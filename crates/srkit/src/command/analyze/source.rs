//! The SRs that `analyze` reads.

use crate::command::solve::{SolveOptions, solve};
use crate::input::{GraphOptions, GraphSource};
use crate::successor::{Sweep, load};
use srkit_core::{Error, Result, Runner};

/// A source of SRs to analyse.
pub enum MapSource {
    /// A graph or a world to solve, or the name of an npz file that holds SRs.
    Graph(GraphSource),
    /// SRs that were learned or solved.
    Sweep(Sweep),
}

impl From<&str> for MapSource {
    fn from(text: &str) -> Self {
        Self::Graph(text.into())
    }
}

impl MapSource {
    pub(super) fn open(self, options: SolveOptions, runner: &Runner) -> Result<Sweep> {
        let mut sweep = match self {
            Self::Sweep(sweep) => sweep,
            Self::Graph(GraphSource::Name(path)) if srkit_files::get_extension(&path) == "npz" => {
                let mut sweep = load(&path)?;
                sweep.add_input_path(Some(&path));
                sweep
            }
            Self::Graph(graph) => return solve(graph, options, runner),
        };
        let SolveOptions {
            gamma, horizon, count, probability, terminal, graph, policy, slip, ..
        } = options;
        let has_solver_options = !gamma.is_empty()
            || !horizon.is_empty()
            || !terminal.is_empty()
            || count.is_some()
            || graph != GraphOptions::default()
            || policy.is_some()
            || slip.is_some();
        if has_solver_options {
            return Err(Error::usage(
                "this SR is already learned or solved, so `--gamma`, `--terminal` and the like do not apply",
            ));
        }
        if probability {
            sweep = sweep.with_probability(true)?;
        }
        Ok(sweep)
    }
}
