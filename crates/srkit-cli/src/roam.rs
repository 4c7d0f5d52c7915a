//! `srkit roam`

use std::path::PathBuf;

use clap::Args;
use srkit::{Result, RoamOptions, Runner};

use crate::declared::DeclaredArgs;
use crate::output::{TableOutputArgs, write_table};

/// Simulate the trajectory of a foraging rat
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  srkit roam --seed 1 -o path.csv
  srkit roam four-rooms --duration 3600 --extent 0:100,0:100 -o path.csv --plot path.png"
)]
pub struct RoamArgs {
    #[command(flatten)]
    options: DeclaredArgs<RoamOptions>,

    #[command(flatten)]
    output: TableOutputArgs,

    /// Also draw the trajectory: .png, .svg or .pdf
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

impl RoamArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        write_table(self.output.output, self.plot, runner, || {
            Ok(srkit::roam(options, runner)?.report())
        })
    }
}
