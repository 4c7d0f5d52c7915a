//! `walk`: simulated transitions on a graph.

mod options;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::markov::{
    Chain, SampledTransitions, States, sample_random_walk, sample_shuffled_edges,
};
use srkit_core::message::format_count;
use srkit_core::options::Options;
use srkit_core::random::resolve_seed;
use srkit_core::table::{Categorical, Column, Label, Table};
use srkit_core::{Error, Result, Runner};

use crate::format::json;
use crate::input::{GraphSource, LoadedGraph, describe_graph};
use crate::output::text::format_head;
use crate::output::{Output, ResultTable};
pub use options::WalkOptions;

/// Simulated transitions.
#[derive(Debug, Serialize, Deserialize)]
pub struct Walk {
    states: Arc<[Label]>,
    steps: SampledTransitions,
    /// The name and the levels of the column `episode` or `pass`, if there is one.
    #[serde(rename = "rounds")]
    sequence_column: Option<(String, Arc<[Label]>)>,
    seed: u64,
    summary: String,
    #[serde(skip)]
    input_paths: Vec<PathBuf>,
}

/// Simulates a random walk on a graph, or lists its edges in shuffled order. A seed gives the same
/// result on every platform.
///
/// # Errors
///
/// Fails if the graph cannot be read or has no edge, or if the start state has no transitions.
pub fn walk(source: GraphSource, options: WalkOptions, runner: &Runner) -> Result<Walk> {
    options.check_ranges()?;
    let WalkOptions { steps, start, terminal, shuffle_edges: pass_count, seed, graph } = options;
    if steps == Some(0) {
        return Err(Error::usage("`--steps` must be at least 1"));
    }
    if pass_count > 0 && (start.is_some() || !terminal.is_empty()) {
        return Err(Error::usage(
            "shuffled edges are not a walk, so `--start` and `--terminal` do not apply",
        ));
    }
    if pass_count > 1 && steps.is_some() {
        return Err(Error::usage(
            "give `--steps` or a number of passes for `--shuffle-edges`, not both",
        ));
    }
    let seed = resolve_seed(seed)?;
    let LoadedGraph { graph, source, file } = source.open(graph, runner)?;
    let (steps, sequence_column_name) = if pass_count > 0 {
        let step_count =
            steps.unwrap_or_else(|| graph.distinct_edges().count().saturating_mul(pass_count));
        let steps = runner.run("Shuffling", 10.0 * step_count as f64, |context| {
            sample_shuffled_edges(&graph, step_count, seed, context)
        })?;
        (steps, Some("pass"))
    } else {
        let is_terminal = graph
            .states()
            .create_mask(&terminal)
            .map_err(|error| error.with_location("`--terminal`"))?;
        let start = start
            .map(|start| graph.states().position(&start))
            .transpose()
            .map_err(|error| error.with_location("`--start`"))?;
        let chain = Chain::new(graph.clone(), &is_terminal)?;
        let step_count = steps.unwrap_or(WalkOptions::STEPS);
        let can_terminate = (0..chain.state_count())
            .any(|from| chain.row(from).any(|(to, _)| chain.is_terminal(to)));
        let steps = runner.run("Walking", 10.0 * step_count as f64, |context| {
            sample_random_walk(&chain, step_count, start, seed, context)
        })?;
        (steps, can_terminate.then_some("episode"))
    };
    let sequence_count =
        steps.episode_indices.last().map_or(0, |&last_index| last_index as usize + 1);
    let method_description = if pass_count > 0 {
        "by shuffling the edges".into()
    } else {
        format!("in {}", format_count(sequence_count, "episode"))
    };
    let transition_count_text = format_count(steps.from.len(), "transition");
    Ok(Walk {
        summary: format!(
            "Read {} from {source}; drew {transition_count_text} {method_description}, with seed {seed}",
            describe_graph(&graph)
        ),
        states: graph.states().labels().clone(),
        sequence_column: sequence_column_name
            .map(|name| (name.into(), States::numbered(1, sequence_count).labels().clone())),
        input_paths: Vec::from_iter(file),
        steps,
        seed,
    })
}

impl Walk {
    /// The seed, whether provided or generated.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The number of transitions.
    pub fn steps(&self) -> usize {
        self.steps.from.len()
    }

    /// Returns the transitions as `from,to`, then `episode` if the walk can terminate, or `pass`
    /// for shuffled edges.
    ///
    /// # Errors
    ///
    /// Fails if the columns differ in length, which only a corrupt serialised walk can cause.
    pub fn table(&self) -> Result<Table> {
        self.build_rows(0..self.steps())
    }

    /// Serialises the walk for another process.
    ///
    /// # Errors
    ///
    /// Fails if the walk cannot be encoded as JSON.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        json::to_bytes(self)
    }

    /// Deserialises the output of [`Walk::to_bytes`].
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        json::from_bytes(bytes)
    }

    fn build_rows(&self, row_range: Range<usize>) -> Result<Table> {
        let build_column = |levels: &Arc<[Label]>, codes: &[u32]| {
            Column::Labels(Categorical::from_levels(
                levels.clone(),
                codes[row_range.clone()].to_vec(),
            ))
        };
        let mut table = Table::default();
        table.push("from", build_column(&self.states, &self.steps.from))?;
        table.push("to", build_column(&self.states, &self.steps.to))?;
        if let Some((name, levels)) = &self.sequence_column {
            table.push(name, build_column(levels, &self.steps.episode_indices))?;
        }
        Ok(table)
    }
}

impl Output for Walk {
    fn summary(&self) -> String {
        self.summary.clone()
    }

    fn input_paths(&self) -> &[PathBuf] {
        &self.input_paths
    }

    fn build_table(&self, _kind: &str, _runner: &Runner) -> Result<ResultTable<'_>> {
        Ok(ResultTable::from_fn(self.steps(), |row_range| self.build_rows(row_range)))
    }

    fn format_preview(&self, _kind: &str, _runner: &Runner) -> Result<String> {
        const PREVIEW_ROW_COUNT: usize = 10;
        let head = self.build_rows(0..self.steps().min(PREVIEW_ROW_COUNT + 1))?;
        Ok(format_head(&head, PREVIEW_ROW_COUNT))
    }

    fn get_seed(&self) -> Option<u64> {
        Some(self.seed)
    }

    fn encode(&self, _runner: &Runner) -> Result<Vec<u8>> {
        self.to_bytes()
    }
}
