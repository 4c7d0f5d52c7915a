//! `srkit recover`

use std::path::PathBuf;

use clap::Args;
use srkit::options::RecoverCommandOptions;
use srkit::{Candidate, Data, Destination, Error, Model, ModelOptions, Output, Result, Runner};

use crate::declared::{DeclaredArgs, load_named_fit};
use crate::output::{print_result, write_stderr, write_warnings};

/// Check fits by simulation: parameter recovery, model recovery, tests and power
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Kinds of table and figure:
  parameters   bias, coverage and power of each mean and slope, and subject-level recovery
  replicates   each replicate's means and slopes;  subjects   each subject's true and estimated values
  confusion    with several fits, how often each is selected;  scores   each one's criterion
  test, null   with --test or --null, the p-value and the simulated statistics
  power        with --sizes, how often each effect is detected

Examples:
  srkit recover full/ --replicates 100 -o recovery/
  srkit recover full/ one-step/ recency/ --replicates 50 --plot confusion.png
  srkit recover full/ --test sr --replicates 500
  srkit recover full/ --parameters sr=-0.3 --sizes 10,20,40 --plot power.png
  srkit recover design.csv \"rt ~ sr(node, gamma=0.7)\" --family lognormal --subject id \\
      --parameters sr.alpha=0.2,sigma=0.2,sr=-1,intercept=6.5 --spread sr.alpha=0.3,sr=0.4"
)]
pub struct RecoverArgs {
    /// The directories that fit wrote, or a table of trials and a formula
    #[arg(required = true)]
    sources: Vec<PathBuf>,

    #[command(flatten)]
    options: DeclaredArgs<RecoverCommandOptions>,

    /// Save each replicate in this directory, resume from those already there, and write every
    /// table and figure [default: one table on standard output]
    #[arg(short, long, value_name = "DIRECTORY")]
    output: Option<PathBuf>,

    /// The kind of table to print and figure to draw: see below [default: the one that the options
    /// imply]
    #[arg(long)]
    kind: Option<String>,

    /// Also draw a figure: .png, .svg or .pdf
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

impl RecoverArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        let figure_destination = Destination::new(None, self.plot)?;
        let candidates = load_candidates(self.sources, options.model, runner)?;
        let output_directory = self.output.filter(|path| path != "-");
        let session =
            srkit::Pending::new(candidates, options.recovery, output_directory.as_deref(), runner)?;
        session.check_kind(self.kind.as_deref())?;
        session.run(runner)?;
        let report = session.finish(runner)?.report().of_kind(self.kind.as_deref())?;
        write_stderr(report.summary());
        let print_status = print_result(&report, "", runner);
        write_warnings(&report);
        figure_destination.write(&report, runner).and(print_status)
    }
}

/// Builds one model if the last of `sources` is a formula, and otherwise loads each as a fit.
fn load_candidates(
    mut sources: Vec<PathBuf>,
    options: ModelOptions,
    runner: &Runner,
) -> Result<Vec<(String, Candidate)>> {
    let Some(formula) = sources
        .pop_if(|last_source| last_source.to_string_lossy().contains('~') && !last_source.exists())
    else {
        options.check_unused()?;
        let load_candidate =
            |path: &PathBuf| load_named_fit(path).map(|(name, fit)| (name, Candidate::Fit(fit)));
        return sources.iter().map(load_candidate).collect();
    };
    if sources.is_empty() {
        return Err(Error::usage("a formula needs a table of trials before it"));
    }
    let formula = formula.to_string_lossy();
    let model = Model::new(Data::Files(sources), &formula, options, runner)?;
    write_stderr(model.summary());
    Ok(vec![(formula.into(), Candidate::Model(model))])
}
