//! `srkit simulate`

use std::path::PathBuf;

use clap::Args;
use srkit::options::{SimulateCommandOptions, SimulateOptions};
use srkit::{Data, Model, Result, Runner};

use crate::declared::DeclaredArgs;
use crate::output::{TableOutputArgs, write_table};

/// Sample responses from a fit, or from a formula and its parameters
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  srkit simulate full/ --seed 1 -o simulated.csv
  srkit simulate design.csv \"rt ~ sr(node, alpha=0.2, gamma=0.7)\" --family lognormal \\
      --subject id --parameters sigma=0.2,sr=-1,intercept=6.5"
)]
pub struct SimulateArgs {
    /// A fit's directory, or a table of trials, which need not have responses
    source: PathBuf,

    /// With a table, the response and the terms
    #[arg(requires = "parameters", conflicts_with = "new_subjects")]
    formula: Option<String>,

    #[command(flatten)]
    options: DeclaredArgs<SimulateCommandOptions>,

    #[command(flatten)]
    output: TableOutputArgs,
}

impl SimulateArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        let SimulateOptions { parameters, new_subjects, seed, .. } = options.simulation;
        write_table(self.output.output, None, runner, || match self.formula.zip(parameters) {
            Some((formula, parameters)) => {
                let data = Data::Files(vec![self.source]);
                Model::new(data, &formula, options.model, runner)?
                    .simulate(parameters, seed, runner)
            }
            None => {
                options.model.check_unused()?;
                srkit::load_fit(&self.source)?.simulate(new_subjects, seed, runner)
            }
        })
    }
}
