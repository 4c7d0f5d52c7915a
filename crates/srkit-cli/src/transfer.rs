//! `srkit transfer`

use std::path::PathBuf;

use clap::Args;
use srkit::options::TransferCommandOptions;
use srkit::{GraphSource, Result, Runner, Transfer, World};

use crate::declared::DeclaredArgs;
use crate::output::ReportOutputArgs;

/// Run agents through a sequence of tasks in one world, with and without generalised policy
/// improvement
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Kinds of table and figure:
  tasks    The reward in each task
  curves   The reward in each twentieth of a task
  weights  The reward weight of each feature

Examples:
  srkit transfer object-rooms --collect --plot tasks.png
  srkit transfer task.csv --features features.csv --tasks weights.csv --steps 2000 --kind curves"
)]
pub struct TransferArgs {
    /// A world, as run takes it. Its own rewards are not used
    world: PathBuf,

    #[command(flatten)]
    options: DeclaredArgs<TransferCommandOptions>,

    #[command(flatten, next_help_heading = "Output")]
    output: ReportOutputArgs,
}

impl TransferArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        self.output.write_report(&Transfer::KINDS, runner, || {
            let world =
                World::new(GraphSource::Name(self.world).try_into()?, options.world, runner)?;
            Ok(srkit::transfer(&world, options.transfer, runner)?.report())
        })
    }
}
