//! `run`: repeated runs of agents in a world.

mod figure;
mod options;
mod output;
mod phases;
mod result;
mod tables;

use std::sync::Arc;

pub(crate) use figure::{compute_mean_curve, list_maze_markers};
pub use options::{PhaseOptions, Phases, RunOptions};
pub use result::{RunFigure, RunTable, Runs};
use srkit_agents::{AgentKind, EnvironmentSpec, Experiment, Schedule, TabularMdp};
use srkit_core::check::find_duplicate;
use srkit_core::message::{format_count, join_with_and};
use srkit_core::options::Options;
use srkit_core::random::resolve_seed;
use srkit_core::table::Label;
use srkit_core::{Error, Result, Runner};

use crate::World;
use crate::format::run::SettingsV1;

/// Runs agents in a world, in parallel. A seed gives the same result on any number of threads.
///
/// # Errors
///
/// Fails if an option is out of range or applies to none of the agents, if a phase names a state
/// that the world lacks, or if learning diverges.
///
/// # Examples
///
/// ```
/// use srkit::{RunOptions, RunTable, Runner, World};
///
/// let runner = Runner::default();
/// let world = World::new("t-maze".into(), Default::default(), &runner)?;
/// let options = RunOptions { episodes: Some(30), runs: Some(4), ..Default::default() };
/// let runs = srkit::run(&world, options, &runner)?;
/// assert_eq!(runs.table(RunTable::Episodes)?.row_count(), 120);
/// # Ok::<(), srkit::Error>(())
/// ```
pub fn run(world: &World, options: RunOptions, runner: &Runner) -> Result<Runs> {
    let (experiment, mut runs) =
        prepare_experiment(world.task().clone().into(), Some(world), options, runner)?;
    runs.outcomes = experiment.simulate(runner)?;
    Ok(runs)
}

/// Runs agents in the caller's own `world`, one run after another. `environment` describes its
/// states and actions.
///
/// # Errors
///
/// Fails as [`run`] does, if a phase changes the world, or if `world` returns an error.
pub fn run_in(
    world: &mut impl srkit_agents::Environment<Observation = usize>,
    environment: EnvironmentSpec,
    options: RunOptions,
    runner: &Runner,
) -> Result<Runs> {
    let (experiment, mut runs) = prepare_experiment(environment, None, options, runner)?;
    runs.outcomes = experiment.run_in_environment(world, runner)?;
    Ok(runs)
}

/// Validates `options`, and returns the experiment and its result, which has no outcomes yet.
fn prepare_experiment(
    environment: EnvironmentSpec,
    world: Option<&World>,
    options: RunOptions,
    runner: &Runner,
) -> Result<(Experiment, Runs)> {
    options.check_ranges()?;
    let RunOptions {
        agent: mut agents,
        learning,
        episodes,
        steps,
        max_steps,
        runs: run_count,
        phases,
        log,
        rows: row_states,
        seed,
    } = options;
    if agents.is_empty() {
        agents.push(RunOptions::AGENT);
    }
    if let Some(agent) = find_duplicate(&agents) {
        return Err(Error::usage(format!("`--agent` lists {agent} twice")));
    }
    let settings = learning.resolve_settings(&agents)?;
    let run_count = run_count.unwrap_or(RunOptions::RUNS);
    let seed = resolve_seed(seed)?;
    let defaults = Schedule {
        max_episodes: RunOptions::EPISODES,
        max_total_steps: usize::MAX,
        max_steps: RunOptions::MAX_STEPS,
        epsilon: None,
        is_learning: true,
        offline_replay_count: 0,
    };
    let defaults = PhaseOptions { episodes, steps, max_steps, ..PhaseOptions::default() }
        .resolve_schedule(defaults)?;
    let mut resolved_phases = phases.resolve(world, defaults, runner)?;
    for phase in &mut resolved_phases.phases {
        if phase.mdp.is_none() {
            phase.mdp = environment.mdp.clone();
        }
    }
    let uses_replay =
        |kind| settings.list_learners(kind).iter().any(|kind| kind.has_replay_buffer());
    let has_rest =
        resolved_phases.phases.iter().any(|phase| phase.schedule.offline_replay_count > 0);
    if has_rest && !agents.iter().any(uses_replay) {
        let names = AgentKind::format_names(AgentKind::has_replay_buffer);
        return Err(Error::usage(format!("a phase's rest applies only to {names}")));
    }
    let mdps: Vec<Arc<TabularMdp>> =
        resolved_phases.phases.iter().flat_map(|phase| phase.mdp.clone()).collect();
    let space = match mdps.first() {
        Some(mdp) if world.is_some() => mdp.space().clone(),
        _ => environment.space,
    };
    let row_states = match &row_states[..] {
        [] => vec![mdps.first().map_or(0, |mdp| mdp.starts()[0])],
        labels => {
            space.states().positions(labels).map_err(|error| error.with_location("`--rows`"))?
        }
    };

    let agent_names: Vec<String> = agents.iter().map(AgentKind::to_string).collect();
    let world_summary = match world {
        Some(world) => world.summary(),
        None => format!("The environment has {}", format_count(space.states().len(), "state")),
    };
    let duration = match resolved_phases.phases[..] {
        [
            srkit_agents::Phase {
                schedule: Schedule { max_episodes: episodes, max_total_steps: steps, .. },
                ..
            },
        ] if episodes < steps => format_count(episodes, "episode"),
        [ref phase] => format_count(phase.schedule.max_total_steps, "step"),
        ref phases => format_count(phases.len(), "phase"),
    };
    let summary = format!(
        "{world_summary}; ran {} {} for {duration}, with seed {seed}",
        join_with_and(&agent_names),
        format_count(run_count, "time")
    );
    let experiment = Experiment {
        space: space.clone(),
        agents,
        settings,
        phases: resolved_phases.phases,
        run_count,
        seed,
        logs_steps: log,
        successor_states: row_states.clone(),
    };
    let mut input_paths = world.map_or_else(Vec::new, |world| world.inputs().to_vec());
    input_paths.extend(resolved_phases.input_paths);
    let result = Runs {
        settings: SettingsV1::new(&experiment, &resolved_phases.names),
        warnings: list_warnings(&mdps),
        input_paths,
        agents: agent_names.into_iter().map(Label::from).collect(),
        phases: resolved_phases.names,
        outcomes: Vec::new(),
        is_logged: log,
        shown: RunFigure::default(),
        space,
        run_count,
        mdps,
        row_states,
        seed,
        summary,
    };
    Ok((experiment, result))
}

/// Returns a warning if no phase has a reachable reward or terminal state.
fn list_warnings(mdps: &[Arc<TabularMdp>]) -> Vec<String> {
    if mdps.is_empty() || mdps.iter().any(|mdp| mdp.has_reachable_goal()) {
        return Vec::new();
    }
    let warning = "No reward or terminal state is reachable from a start state. In a maze, a goal \
                   is a digit.";
    vec![warning.into()]
}
