//! `srkit analyze`

use std::path::PathBuf;

use clap::Args;
use srkit::{AnalyzeOptions, GraphSource, MapSource, Question, Result, Runner};

use crate::declared::{DeclaredArgs, format_choices};
use crate::output::ReportOutputArgs;

/// Find place fields, grid fields, subgoals and more, in a graph's SR or in a saved one (.npz)
#[derive(Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Analyses, and the kinds of table and figure that each has:
  fields           Columns of the SR, on the maze or the graph
  spectrum         The leading eigenvectors: vectors, eigenvalues
  subgoals         Communities and the edges between them: groups, doors
  similarity       The representational dissimilarity matrix: pairs, square, embedding
  first-occupancy  The discount at the first arrival in each state
  predecessors     The discounted visits that precede each state
  default          The default representation and its policy: values, policy, matrix

Examples:
  srkit analyze spectrum four-rooms --gamma 0.95 --plot grid-fields.png
  srkit analyze subgoals maze.txt --kind doors
  srkit analyze similarity sr.npz --kind square -o rdm.csv
  srkit analyze default maze.txt --terminal r2c9 --reward rewards.csv --barriers r4c6:r4c7"
)]
pub struct AnalyzeArgs {
    #[arg(help = format!("The analysis: {}", format_choices::<Question>()))]
    analysis: Question,

    /// karate, community, four-rooms, path:N, ring:N, grid:HxW, lattice:HxW, tree:DEPTH, or a file
    /// with an edge list, a square matrix, GraphML or a maze (- is standard input)
    graph: PathBuf,

    #[command(flatten)]
    options: DeclaredArgs<AnalyzeOptions>,

    #[command(flatten, next_help_heading = "Output")]
    output: ReportOutputArgs,
}

impl AnalyzeArgs {
    pub fn run(self, runner: &Runner) -> Result<()> {
        let options = self.options.parse_options()?;
        let source = MapSource::Graph(GraphSource::Name(self.graph));
        self.output.write_report(self.analysis.kinds(), runner, || {
            Ok(srkit::analyze(self.analysis, source, options, runner)?.report())
        })
    }
}
