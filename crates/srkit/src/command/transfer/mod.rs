//! `transfer`: agents that learn a sequence of tasks in one world.

mod features;
mod options;
mod report;
mod result;
mod tasks;

use std::sync::Arc;

use srkit_agents::{TransferExperiment, TransferMethod};
use srkit_core::check::find_duplicate;
use srkit_core::message::{format_count, format_quoted_list};
use srkit_core::options::Options;
use srkit_core::random::resolve_seed;
use srkit_core::{Error, Result, Runner};

use crate::input::World;
use features::WorldFeatures;
pub use options::TransferOptions;
pub use result::Transfer;
use result::TransferData;
pub use tasks::Tasks;

/// Runs agents through tasks whose reward is φ·w. Without `known_weights`, they learn w from the
/// rewards.
///
/// # Errors
///
/// Fails if an option is out of range, or if the world has no features.
///
/// # Examples
///
/// ```
/// use srkit::{Runner, Tasks, TransferOptions, World};
///
/// let runner = Runner::default();
/// let world = World::new("t-maze".into(), Default::default(), &runner)?;
/// let tasks = Some(Tasks::Drawn(4));
/// let options = TransferOptions { tasks, steps: Some(500), ..Default::default() };
/// let transfer = srkit::transfer(&world, options, &runner)?;
/// assert_eq!(transfer.report().table(&runner)?.row_count(), 3 * 20 * 4);
/// # Ok::<(), srkit::Error>(())
/// ```
pub fn transfer(world: &World, mut options: TransferOptions, runner: &Runner) -> Result<Transfer> {
    options.check_ranges()?;
    let feature_source = options.features.take();
    let tasks = options.tasks.take().unwrap_or(Tasks::Drawn(TransferOptions::TASKS));
    let mut input_paths = world.inputs().to_vec();
    if let Some(source) = &feature_source {
        input_paths.extend(source.path().map(Into::into));
    }
    if let Tasks::Table(source) = &tasks {
        input_paths.extend(source.path().map(Into::into));
    }
    let features = WorldFeatures::new(world, feature_source, runner)?;
    let experiment = options.build_experiment(world, &features)?;
    let run_count = options.runs();
    let seed = resolve_seed(options.seed)?;
    let agents: Vec<TransferMethod> =
        if options.agent.is_empty() { TransferMethod::ALL.into() } else { options.agent };
    if let Some(agent) = find_duplicate(&agents) {
        return Err(Error::usage(format!("`--agent` lists {agent} twice")));
    }
    let (tasks, weights) = tasks.resolve(&features, run_count, seed, runner)?;

    let total_steps =
        (agents.len() * run_count * tasks.len()).saturating_mul(experiment.steps_per_task);
    let outcomes = runner.run("Running", 100.0 * total_steps as f64, |context| {
        context.add_total_work(total_steps);
        let jobs = agents
            .iter()
            .flat_map(|&agent| (0..run_count).map(move |run_index| (agent, run_index)));
        let run_job = |(agent, run_index): (_, usize)| {
            experiment.run_tasks(
                agent,
                &weights[run_index],
                [seed, 3 * run_index as u64 + 1],
                context,
            )
        };
        context.try_map(jobs, run_job)
    })?;
    let object_count = experiment.object_bits.iter().filter(|&&bit| bit > 0).count();
    let summary = format!(
        "{}, with the features {}{}; ran {} through {} of {}, {}, with seed {seed}",
        world.summary(),
        format_quoted_list(features.names.labels()),
        if options.collect {
            format!(" and {} to collect", format_count(object_count, "object"))
        } else {
            String::new()
        },
        format_count(agents.len(), "agent"),
        format_count(tasks.len(), "task"),
        format_count(experiment.steps_per_task, "step"),
        format_count(run_count, "time"),
    );
    Ok(Transfer(Arc::new(TransferData {
        agents,
        tasks,
        features: features.names,
        interval_ends: experiment.compute_bin_ends(),
        weights,
        outcomes: outcomes.concat(),
        seed,
        summary,
        input_paths,
    })))
}

impl TransferOptions {
    /// Rejects conflicting options, and returns what every run has in common.
    fn build_experiment(
        &self,
        world: &World,
        features: &WorldFeatures,
    ) -> Result<TransferExperiment> {
        if self.agent == [TransferMethod::QLearning]
            && (self.known_weights || self.reward_alpha.is_some())
        {
            return Err(Error::usage(
                "q-learning has no weights, so `--known-weights` and `--reward-alpha` do not apply",
            ));
        }
        if self.known_weights && self.reward_alpha.is_some() {
            return Err(Error::usage(
                "`--known-weights` are not learned, so `--reward-alpha` does not apply",
            ));
        }
        let reward_alpha = self.reward_alpha.unwrap_or(self.alpha());
        Ok(TransferExperiment {
            mdp: world.task().clone(),
            features: features.values.to_vec(),
            object_bits: features.assign_object_bits(world, self.collect)?,
            steps_per_task: self.steps(),
            max_steps: self.max_steps(),
            rates: [self.alpha(), self.gamma()],
            reward_alpha: (!self.known_weights).then_some(reward_alpha),
            epsilon: self.epsilon(),
        })
    }
}
