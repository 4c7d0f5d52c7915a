//! `srkit compare`

use std::path::PathBuf;

use clap::Args;
use srkit::{CompareOptions, Result, Runner};

use crate::declared::{DeclaredArgs, load_named_fit};
use crate::output::{TableOutputArgs, write_table};

/// Compare fits to the same rows, by their marginal likelihood or information criteria
#[derive(Args)]
#[command(
    after_help = "Examples:\n  srkit compare full/ recency-only/\n  srkit compare full/ recency-only/ --folds 10 --by-subject"
)]
pub struct CompareArgs {
    /// The directories that fit wrote
    #[arg(required = true, num_args = 2..)]
    fits: Vec<PathBuf>,

    #[command(flatten)]
    options: DeclaredArgs<CompareOptions>,

    #[command(flatten)]
    output: TableOutputArgs,
}

impl CompareArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        write_table(self.output.output, None, runner, || {
            let fits: Vec<_> =
                self.fits.iter().map(|path| load_named_fit(path)).collect::<Result<_>>()?;
            srkit::compare(&fits, options, runner)
        })
    }
}
