//! The `srkit` command, as a library so that the Python package can install it too.

mod analyze;
mod compare;
mod completions;
mod declared;
mod features;
mod fit;
mod learn;
mod output;
#[cfg(feature = "deep")]
mod predict;
mod progress;
mod recover;
mod reproduce;
mod roam;
mod run;
mod simulate;
mod solve;
#[cfg(feature = "deep")]
mod train;
mod transfer;
mod walk;

use std::ffi::OsString;
use std::io;

use clap::{CommandFactory, Parser, Subcommand};
pub use progress::TerminalProgress;
use srkit::options::ThreadOptions;
use srkit::{ErrorKind, Result, Runner};

use crate::declared::DeclaredArgs;
use crate::output::write_stderr;

/// Learn, solve and fit the successor representation (SR): the expected discounted future visits
/// from each state to each state.
#[derive(Parser)]
#[command(name = "srkit", bin_name = "srkit", version, max_term_width = 100)]
#[command(mut_arg("threads", |argument| argument.global(true)))]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    options: DeclaredArgs<ThreadOptions>,
}

#[derive(Subcommand)]
enum Command {
    Learn(learn::LearnArgs),
    Solve(solve::SolveArgs),
    Walk(walk::WalkArgs),
    Fit(fit::FitArgs),
    Compare(compare::CompareArgs),
    Simulate(simulate::SimulateArgs),
    Recover(recover::RecoverArgs),
    Run(run::RunArgs),
    Features(features::FeaturesArgs),
    Roam(roam::RoamArgs),
    Transfer(transfer::TransferArgs),
    Analyze(analyze::AnalyzeArgs),
    #[cfg(feature = "deep")]
    Train(train::TrainArgs),
    #[cfg(feature = "deep")]
    Predict(predict::PredictArgs),
    /// Learn from pixels. This build lacks it: see the cargo feature deep
    #[cfg(not(feature = "deep"))]
    #[command(alias = "predict", disable_help_flag = true)]
    Train {
        #[arg(allow_hyphen_values = true)]
        _ignored: Vec<OsString>,
    },
    Reproduce(reproduce::ReproduceArgs),
    Completions(completions::CompletionsArgs),
}

impl Arguments {
    fn run_command(self) -> Result<()> {
        let progress_bar = TerminalProgress::default();
        let thread_count = self.options.parse_options()?.threads;
        let runner =
            &Runner { threads: thread_count, progress: Some(&progress_bar), ..Runner::default() };
        match self.command {
            Command::Learn(arguments) => arguments.run(runner),
            Command::Solve(arguments) => arguments.run(runner),
            Command::Walk(arguments) => arguments.run(runner),
            Command::Fit(arguments) => arguments.run(runner),
            Command::Compare(arguments) => arguments.run(runner),
            Command::Simulate(arguments) => arguments.run(runner),
            Command::Recover(arguments) => arguments.run(runner),
            Command::Run(arguments) => arguments.run(runner),
            Command::Features(arguments) => arguments.run(runner),
            Command::Roam(arguments) => arguments.run(runner),
            Command::Transfer(arguments) => arguments.run(runner),
            Command::Analyze(arguments) => arguments.run(runner),
            #[cfg(feature = "deep")]
            Command::Train(arguments) => arguments.run(runner),
            #[cfg(feature = "deep")]
            Command::Predict(arguments) => arguments.run(runner),
            #[cfg(not(feature = "deep"))]
            Command::Train { .. } => {
                Err(srkit::Error::usage("this srkit was built without networks")
                    .with_hint("build it with --features deep, or install the Python package"))
            }
            Command::Reproduce(arguments) => arguments.run(runner),
            Command::Completions(arguments) => arguments.run(Arguments::command()),
        }
    }
}

/// Runs the command, and returns its exit code: 2 for a usage error, and 1 for any other failure.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _unreportable = error.print();
            return error.exit_code() as u8;
        }
    };
    match arguments.run_command() {
        // A broken pipe means that a reader such as `head` needs no more output.
        Err(error) if error.kind() != ErrorKind::Io(io::ErrorKind::BrokenPipe) => {
            write_stderr(format_args!("error: {error}"));
            if error.kind() == ErrorKind::Usage { 2 } else { 1 }
        }
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// clap checks, among other things, that no two options of a command share a name.
    #[test]
    fn command_definitions_are_consistent() {
        Arguments::command().debug_assert();
    }
}
