//! `srkit solve`

use std::path::PathBuf;

use clap::Args;
use srkit::{GraphSource, Result, Runner, SolveOptions};

use crate::declared::DeclaredArgs;
use crate::output::{SweepOutputArgs, write_output};

/// Compute the exact SR of the random walk on a graph, or of a policy in a world
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  srkit solve karate --gamma 0.9 --plot sr.svg
  srkit solve edges.csv --directed --gamma 0.99 --rows home,work
  srkit solve maze.txt --gamma 0.95 --reward rewards.csv
  srkit solve four-rooms --policy optimal --slip 0.2 --values --plot values.png"
)]
pub struct SolveArgs {
    /// karate, community, four-rooms, path:N, ring:N, grid:HxW, lattice:HxW, tree:DEPTH, or a file
    /// with an edge list, a square matrix, GraphML or a maze (- is standard input)
    graph: PathBuf,

    #[command(flatten)]
    options: DeclaredArgs<SolveOptions>,

    #[command(flatten, next_help_heading = "Output")]
    output: SweepOutputArgs,
}

impl SolveArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        write_output(self.output.output, self.output.plot, runner, || {
            srkit::solve(GraphSource::Name(self.graph), options, runner)
        })
    }
}
