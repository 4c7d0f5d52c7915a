//! `srkit walk`

use std::path::PathBuf;

use clap::Args;
use srkit::{GraphSource, Result, Runner, WalkOptions};

use crate::declared::DeclaredArgs;
use crate::output::{TableOutputArgs, write_table};

/// Simulate transitions on a graph: a random walk, or its edges in shuffled order
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  srkit walk karate --steps 5000 --seed 1 -o walk.csv
  srkit walk community --shuffle-edges 20"
)]
pub struct WalkArgs {
    /// karate, community, four-rooms, path:N, ring:N, grid:HxW, lattice:HxW, tree:DEPTH, or a file
    /// with an edge list, a square matrix, GraphML or a maze (- is standard input)
    graph: PathBuf,

    #[command(flatten)]
    options: DeclaredArgs<WalkOptions>,

    #[command(flatten)]
    output: TableOutputArgs,
}

impl WalkArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        write_table(self.output.output, None, runner, || {
            srkit::walk(GraphSource::Name(self.graph), options, runner)
        })
    }
}
