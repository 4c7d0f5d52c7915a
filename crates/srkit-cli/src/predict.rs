//! `srkit predict`

use std::path::PathBuf;

use clap::Args;
use srkit::deep::DeviceKind;
use srkit::{Network, PredictOptions, PredictSource, Result, Runner, WorldSource};

use crate::declared::DeclaredArgs;
use crate::output::ReportOutputArgs;

/// Compute values, features and successor features with a trained network
#[derive(Args)]
#[command(after_help = "Kinds of table and figure:
  q        The value of each action
  phi      The features, as a table that srkit features can read
  psi      The successor features of each action
  weights  The reward weights w

Examples:
  srkit predict model/ two-rooms --plot values.png
  srkit predict model/ two-rooms --reward rewards.csv
  srkit predict model/ frames.npy --kind phi -o phi.csv")]
pub struct PredictArgs {
    /// The directory that train wrote
    network: PathBuf,

    /// A world, for each of its states, or an .npy or .npz of observations
    source: PathBuf,

    #[command(flatten)]
    options: DeclaredArgs<PredictOptions>,

    #[command(flatten, next_help_heading = "Output")]
    output: ReportOutputArgs,
}

impl PredictArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        let source = PredictSource::World(WorldSource::Name(self.source));
        self.output.write_report(&Network::PREDICTIONS, runner, || {
            let network = srkit::load_network(&self.network, DeviceKind::Cpu)?;
            srkit::predict(&network, source, options, runner)
        })
    }
}
