//! `srkit fit`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;
use srkit::options::FitCommandOptions;
use srkit::{Data, Model, Output, Result, Runner};

use crate::declared::DeclaredArgs;
use crate::output::{print_result, write_critical_warnings, write_stderr, write_warnings};

const EXAMPLES: &str = "Examples:
  srkit fit trials.csv \"rt ~ sr(node, lambda=free) + recency(node) + C(block)\" \\
      --family shifted-lognormal --subject id --score correct --group age -o full/
  srkit fit choices.csv \"choice ~ sr(option, goal)\" --options left,right \\
      --graph edges.csv --subject id -o choices/";

/// Fit a model of reaction times or choices to a table of trials
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = format!("Terms:\n{}\n{EXAMPLES}", describe_terms())
)]
pub struct FitArgs {
    /// Tables with one row per trial: text, xlsx or Parquet (- is standard input). Each starts a
    /// new episode
    #[arg(required = true)]
    files: Vec<PathBuf>,

    /// The response and the terms, such as "rt ~ sr(node) + trial"
    formula: String,

    /// Write the tables, the report, the draws and the fit itself into this directory [default:
    /// the group's table on standard output]
    #[arg(short, long, value_name = "DIRECTORY")]
    output: Option<PathBuf>,

    #[command(flatten)]
    options: DeclaredArgs<FitCommandOptions>,
}

impl FitArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        let model = Model::new(Data::Files(self.files), &self.formula, options.model, runner)?;
        let output_directory = self.output.filter(|path| path != "-");
        if let Some(directory) = &output_directory {
            model.check_output_files(directory, &options.fitting)?;
        }
        write_stderr(model.summary());
        let fit = model.fit(options.fitting, runner)?;
        write_critical_warnings(&fit);
        write_stderr(fit.summary());
        if let Some(directory) = &output_directory {
            fit.save_directory(directory, runner)?;
        }
        let prints_table = io::stdout().is_terminal() || output_directory.is_none();
        let print_status = if prints_table { print_result(&fit, "", runner) } else { Ok(()) };
        write_warnings(&fit);
        print_status
    }
}

/// Returns one line for each registered learned term, and one for the terms that are columns.
fn describe_terms() -> String {
    let mut description = String::new();
    for usage in srkit::options::list_term_usages() {
        description += &format!("  {:<20} {}\n", usage.signature, usage.summary);
    }
    description
        + "  each(x1, x2)         one column for each option\n  \
           is(x)                whether an option equals x\n  \
           x, numeric(x), C(x), log(x), I(x^2), scale(x), poly(x, 2), x:y, x*y   as in R\n"
}
