//! `srkit learn`

use std::path::PathBuf;

use clap::Args;
use srkit::{Data, LearnOptions, Result, Runner};

use crate::declared::DeclaredArgs;
use crate::output::{SweepOutputArgs, write_output};

/// Learn the SR from observed states, by temporal-difference learning
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  srkit learn walk.csv --gamma 0,0.4,0.8 --count next --probability -o sr.csv --plot sr.png
  srkit learn trials.csv --state node --episode block --by subject --lambda 0.7"
)]
pub struct LearnArgs {
    /// Tables of visits or transitions: text, xlsx or Parquet (- is standard input). Each starts a
    /// new episode
    #[arg(required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    options: DeclaredArgs<LearnOptions>,

    #[command(flatten, next_help_heading = "Output")]
    output: SweepOutputArgs,
}

impl LearnArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        write_output(self.output.output, self.output.plot, runner, || {
            srkit::learn(Data::Files(self.files), options, runner)
        })
    }
}
