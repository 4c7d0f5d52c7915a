//! `srkit train`

use std::path::PathBuf;

use clap::Args;
use srkit::deep::Method;
use srkit::{Output, Result, Runner, TrainOptions, TrainSource, WorldSource};

use crate::declared::{DeclaredArgs, format_choices};
use crate::output::write_stderr;

/// Learn successor features from pixels, with neural networks
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  srkit train dsr two-rooms -o model/
  srkit train dsr other-maze.txt --init model/ -o both/
  srkit train dqn transitions.npz --updates 20000 -o model/
  srkit train vsp household:easy,hard -o kitchen/"
)]
pub struct TrainArgs {
    #[arg(help = format!("The algorithm: {}", format_choices::<Method>()))]
    method: Method,

    /// A world as run takes it, household:TASKS, or an .npz of recorded transitions
    source: PathBuf,

    /// The directory for the network and its metrics. An interrupted run resumes from its
    /// checkpoint there
    #[arg(short, long, value_name = "DIRECTORY")]
    output: PathBuf,

    #[command(flatten)]
    options: DeclaredArgs<TrainOptions>,
}

impl TrainArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        let source = TrainSource::World(WorldSource::Name(self.source));
        let network = srkit::train(self.method, source, Some(self.output), options, runner)?;
        write_stderr(network.summary());
        Ok(())
    }
}
