//! `srkit reproduce`

use std::path::PathBuf;

use clap::Args;
use srkit::{Output, ReproduceOptions, Reproduction, Result, Runner};

use crate::declared::DeclaredArgs;
use crate::output::{print_result, write_stderr};

/// Rerun a published result, and compare each claim with the measured value
#[derive(Args)]
#[command(after_help = "Example:\n  srkit reproduce russek2017 --seed 1 -o out/")]
pub struct ReproduceArgs {
    /// The paper. Without one, the papers are listed
    name: Option<String>,

    #[command(flatten)]
    options: DeclaredArgs<ReproduceOptions>,

    /// Also write claims.csv, the other tables and the figures into this directory
    #[arg(short, long, value_name = "DIRECTORY", requires = "name")]
    output: Option<PathBuf>,
}

impl ReproduceArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let Some(name) = self.name else { return print_result(&srkit::papers()?, "", runner) };
        let options = self.options.parse_options()?;
        let output_directory = self.output.filter(|path| path != "-");
        if let Some(directory) = &output_directory {
            Reproduction::check_output_directory(directory)?;
        }
        let reproduction = srkit::reproduce(&name, options, runner)?;
        write_stderr(reproduction.summary());
        // Both are attempted, so that the claims survive if either fails.
        let save_result = match &output_directory {
            Some(directory) => reproduction.save_directory(directory, runner),
            None => Ok(()),
        };
        save_result.and(print_result(&reproduction, "", runner))
    }
}
