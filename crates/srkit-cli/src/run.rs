//! `srkit run`

use std::path::PathBuf;

use clap::Args;
use srkit::options::RunCommandOptions;
use srkit::{Destination, GraphSource, Output, Result, RunFigure, Runner, Runs, World};

use crate::declared::{DeclaredArgs, format_choices};
use crate::output::{write_stderr, write_table, write_warnings};

/// Run and compare model-free, model-based and SR agents in a maze or a task
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  srkit run four-rooms --agent sr-dyna --episodes 200 --runs 50 --plot curves.png
  srkit run maze.txt --agent q-learning,sr-q,model-based --phases phases.toml -o results/
  srkit run two-step --agent hybrid --beta 5 --log -o choices.csv"
)]
pub struct RunArgs {
    /// open-field, two-rooms, four-rooms, t-maze, tolman-detour, russek-latent, russek-detour,
    /// object-rooms, pond, two-step, or a file with a maze or a table of
    /// state,action,next,probability,reward
    world: PathBuf,

    #[command(flatten)]
    options: DeclaredArgs<RunCommandOptions>,

    /// A directory for every table and figure, or a .csv, .tsv or .parquet table of the episodes,
    /// or with --log of the steps [default: that table on standard output]
    #[arg(short, long, value_name = "PATH", help_heading = "Output")]
    output: Option<PathBuf>,

    /// Also draw a figure: .png, .svg or .pdf
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    plot: Option<PathBuf>,

    #[arg(long, requires = "plot", help_heading = "Output", help = describe_figure_kinds())]
    kind: Option<RunFigure>,
}

impl RunArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        let run_agents = || {
            let world =
                World::new(GraphSource::Name(self.world).try_into()?, options.world, runner)?;
            let mut runs = srkit::run(&world, options.run, runner)?;
            write_warnings(&runs);
            runs.shown = self.kind.unwrap_or_default();
            Ok(runs)
        };
        match self.output {
            Some(directory) if Destination::is_directory_path(&directory) => {
                Runs::check_output_directory(&directory)?;
                let figure_destination = Destination::new(None, self.plot)?;
                let runs = run_agents()?;
                write_stderr(runs.summary());
                runs.save_directory(&directory, runner)?;
                figure_destination.write(&runs, runner)
            }
            output => write_table(output, self.plot, runner, run_agents),
        }
    }
}

fn describe_figure_kinds() -> String {
    let (kinds, default_kind) = (format_choices::<RunFigure>(), RunFigure::default());
    format!("The kind of figure: {kinds} [default: {default_kind}]")
}
