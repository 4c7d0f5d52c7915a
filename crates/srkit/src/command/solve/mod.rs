//! `solve`: the exact SR of the random walk on a graph, or of a policy in a world.

mod options;

use std::path::Path;
use std::sync::Arc;

use srkit_core::exact::Solver;
use srkit_core::markov::Chain;
use srkit_core::options::Options;
use srkit_core::td::Count;
use srkit_core::{Error, Result, Runner};

use crate::input::lists::resolve_discount_factors;
use crate::input::{
    GraphOptions, GraphSource, LoadedGraph, PolicySource, Rewards, World, WorldOptions,
};
use crate::successor::{Rates, Successor, SummarySource, Sweep, SweepMetadata, check_probability};
pub use options::SolveOptions;

/// The Markov chain to solve, and what the result records about it.
struct ChainModel {
    chain: Chain,
    /// The expected reward on leaving each state, if there is a policy.
    rewards: Option<Vec<f64>>,
    metadata: SweepMetadata,
}

/// Returns, for each gamma, the SR of the random walk that leaves each state in proportion to its
/// edges' weights. Under a policy the result also has the world's rewards, so that its values are
/// the policy's.
///
/// The SR is lazy: nothing is computed until a part of it is requested.
///
/// # Errors
///
/// Fails if the graph cannot be read, if an option is out of range, or if gamma is 1 and the walk
/// need not terminate.
pub fn solve(source: GraphSource, options: SolveOptions, runner: &Runner) -> Result<Sweep> {
    options.check_ranges()?;
    let SolveOptions {
        gamma,
        horizon,
        count,
        probability,
        terminal,
        graph,
        policy,
        slip,
        step_reward,
        values,
        mut selection,
    } = options;
    let gammas = resolve_discount_factors(gamma, &horizon, Vec::new)?;
    let count = count.unwrap_or_default();
    for &gamma in &gammas {
        check_probability(probability, gamma)?;
    }
    let has_selection =
        selection.reward.is_some() || !selection.rows.is_empty() || !selection.columns.is_empty();
    if values && (count == Count::Next || has_selection) {
        return Err(Error::usage(
            "`--values` cannot be used with `--count` next, `--rows`, `--columns` or `--reward`",
        ));
    }
    let reward_file = selection.reward.as_ref().and_then(Rewards::path).map(Path::to_owned);
    selection.reward = selection
        .reward
        .map(|reward| reward.open(&graph.file.for_secondary_input()))
        .transpose()?;
    let ChainModel { chain, rewards, metadata } = if policy.is_some() || source.is_non_maze_world()
    {
        if graph != (GraphOptions { file: graph.file.clone(), ..GraphOptions::default() }) {
            return Err(Error::usage(
                "`--directed`, `--from`, `--to`, `--weight`, `--repeats` and `--states` are for a \
                 graph, not a world",
            ));
        }
        let options =
            WorldOptions { slip, step_reward, terminal, start: Vec::new(), file: graph.file };
        let world = World::read_without_start_check(source.try_into()?, options, runner)?;
        build_policy_model(&world, policy.unwrap_or_default(), &gammas, runner)?
    } else if values || slip.is_some() || step_reward.is_some() {
        return Err(Error::usage("`--values`, `--slip` and `--step-reward` need a `--policy`"));
    } else {
        let LoadedGraph { graph, source, file } = source.open(graph, runner)?;
        let is_terminal = graph
            .states()
            .create_mask(&terminal)
            .map_err(|error| error.with_location("`--terminal`"))?;
        let metadata = SweepMetadata {
            summary: SummarySource::Graph(source),
            input_paths: Vec::from_iter(file),
            terminal,
            ..SweepMetadata::new(graph.states().clone())
        };
        ChainModel { chain: Chain::new(graph, &is_terminal)?, rewards: None, metadata }
    };
    let metadata =
        Arc::new(SweepMetadata { graph: Some(chain.graph().clone()), count, ..metadata });
    let chain = Arc::new(chain);
    let create_member = |&gamma| {
        let rates = Rates { alpha: None, gamma, lambda: None };
        let solver = Solver::new(chain.clone(), gamma, count)?;
        Ok(Successor::from_solver(metadata.clone(), rates, solver, probability))
    };
    let mut sweep = Sweep::new(gammas.iter().map(create_member).collect::<Result<_>>()?);
    sweep.add_input_path(reward_file.as_deref());
    if let Some(rewards) = rewards
        && count == Count::Current
    {
        sweep = sweep.with_rewards(rewards, values);
    }
    sweep.select(selection, runner)
}

/// Builds the Markov chain that `policy` induces in `world`.
fn build_policy_model(
    world: &World,
    policy: PolicySource,
    gammas: &[f64],
    runner: &Runner,
) -> Result<ChainModel> {
    let mdp = world.task();
    let mut input_paths = world.inputs().to_vec();
    let (probabilities, policy_name) = policy.read(mdp, gammas, &mut input_paths, runner)?;
    let metadata = SweepMetadata {
        summary: SummarySource::Text(format!("{}; followed {policy_name}", world.summary())),
        input_paths,
        ..SweepMetadata::new(mdp.space().states().clone())
    };
    let chain = mdp.build_chain(&probabilities)?;
    Ok(ChainModel { chain, rewards: Some(mdp.compute_expected_rewards(&probabilities)), metadata })
}
