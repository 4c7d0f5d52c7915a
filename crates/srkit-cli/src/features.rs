//! `srkit features`

use std::path::PathBuf;

use clap::Args;
use srkit::{Data, FeatureData, FeatureOptions, Features, Result, Runner};

use crate::declared::DeclaredArgs;
use crate::output::ReportOutputArgs;

/// Learn successor features from tracked positions, from features over time, or from states and
/// their features
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Kinds of table and figure:
  fields   Each successor feature ψ, in each state or across the arena
  matrix   M, with ψ = Mφ. It is the first where there are neither states nor positions
  values   w·ψ in each context
  weights  w in each context
  centres  Where each place cell is most active

Examples:
  srkit features path.csv --time t --position x,y --basis place:200 --tau 2 --plot fields.png
  srkit features visits.csv --state person --features people.csv --method td
  srkit features saved.npz --weights needs.csv --kind values"
)]
pub struct FeaturesArgs {
    /// Tables with one row per sample: text, xlsx, Parquet, npy or npz (- is standard input), or
    /// saved features
    #[arg(required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    options: DeclaredArgs<FeatureOptions<'static>>,

    #[command(flatten, next_help_heading = "Output")]
    output: ReportOutputArgs,
}

impl FeaturesArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        let data = FeatureData::Data(Data::Files(self.files));
        self.output.write_report(&Features::KINDS, runner, || {
            Ok(srkit::features(data, options, runner)?.report())
        })
    }
}
