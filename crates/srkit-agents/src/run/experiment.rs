//! Many seeded runs of several agents, through phases.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::memory::check_available_memory;
use srkit_core::message::format_count;
use srkit_core::simd::SimdLevel;
use srkit_core::{Result, Runner, TaskContext};

use super::runner::{AgentRunner, Episode, StepRecord};
use crate::{
    AgentKind, Environment, EnvironmentSpec, Policy, Settings, Simulation, StateActionSpace,
    TabularMdp,
};

const STEPS_BETWEEN_REPORTS: usize = 256;
/// The approximate size of one row of results, in memory and then in a table.
const ROW_BYTES: f64 = 120.0;

/// The length of a phase, and the behaviour of the agents in it.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// The maximum number of episodes.
    pub max_episodes: usize,
    /// The maximum total number of steps. An episode without steps counts as one.
    pub max_total_steps: usize,
    /// The number of steps after which an episode is truncated.
    pub max_steps: usize,
    /// If given, every agent is ε-greedy with this ε.
    pub epsilon: Option<f64>,
    /// Whether agents learn.
    pub is_learning: bool,
    /// The number of offline replay updates after the phase.
    pub offline_replay_count: usize,
}

impl Schedule {
    /// Whether progress is measured in episodes, and not in steps.
    fn is_limited_by_episodes(&self) -> bool {
        self.max_episodes < self.max_total_steps
    }

    /// Returns the number of episodes or of steps, whichever limits the phase.
    fn count_work(&self) -> usize {
        self.max_episodes.min(self.max_total_steps)
    }
}

/// One part of an experiment.
#[derive(Clone, Debug)]
pub struct Phase {
    /// The environment's MDP in this phase, if it has one.
    pub mdp: Option<Arc<TabularMdp>>,
    /// The length of the phase, and the agents' behaviour.
    pub schedule: Schedule,
}

/// The episodes of one run in one phase, and the agent's estimates at the end of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PhaseResult {
    /// The summary of each episode.
    pub episodes: Vec<Episode>,
    /// The record of each step, if steps are logged.
    #[serde(rename = "moments")]
    pub step_records: Vec<StepRecord>,
    /// The value of each pair.
    pub values: Vec<f64>,
    /// The probability of each pair in its state.
    #[serde(rename = "chances")]
    pub action_probabilities: Vec<f64>,
    /// The pairs that were masked when their state was last observed, in ascending order.
    #[serde(default)]
    pub masked_pairs: Vec<usize>,
    /// The value of each state.
    #[serde(rename = "worths")]
    pub state_values: Vec<f64>,
    /// The requested rows of the SR, concatenated. It is empty if the agent has no SR.
    #[serde(rename = "visits")]
    pub successor_rows: Vec<f64>,
}

/// A set of agents, each of which runs through the same phases several times.
#[derive(Clone, Debug)]
pub struct Experiment {
    /// The states and their actions.
    pub space: Arc<StateActionSpace>,
    /// The agents. Each gets the same seeds.
    pub agents: Vec<AgentKind>,
    /// The agents' hyperparameters.
    pub settings: Settings,
    /// At least one phase.
    pub phases: Vec<Phase>,
    /// The number of independent runs of each agent.
    pub run_count: usize,
    /// The seed, of which each run has two streams.
    pub seed: u64,
    /// Whether every step is recorded.
    pub logs_steps: bool,
    /// The states whose rows of the SR are recorded.
    pub successor_states: Vec<usize>,
}

impl Experiment {
    /// Runs the experiment in parallel, in simulations of the phases' MDPs. Every phase must have
    /// one. The results are ordered by agent, run and phase.
    ///
    /// # Errors
    /// Fails if the agents or the results do not fit in memory, if an agent diverges, or on
    /// cancellation.
    pub fn simulate(&self, runner: &Runner) -> Result<Vec<PhaseResult>> {
        let mdps: Vec<&Arc<TabularMdp>> = self.phases.iter().flat_map(|phase| &phase.mdp).collect();
        // The length of an episode is unbounded, so the work is never estimated to be short.
        let results = runner.run("Running", f64::INFINITY, |context| {
            self.check_memory(context.thread_count())?;
            context.add_total_work(self.count_work());
            context.try_map(self.list_jobs(), |(kind, run_index)| {
                self.run_phases(
                    kind,
                    run_index,
                    &mut Simulation::new(mdps[0].clone()),
                    |simulation, phase_index| simulation.set_mdp(mdps[phase_index].clone()),
                    context.simd_level(),
                    &mut |amount| context.add_progress(amount),
                )
            })
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Runs the experiment in `environment`, sequentially on the current thread. The results are
    /// ordered by agent, run and phase.
    ///
    /// # Errors
    /// Fails for the reasons that [`Experiment::simulate`] does, if an agent needs an MDP that the
    /// first phase does not have, or with the error of `environment`.
    pub fn run_in_environment(
        &self,
        environment: &mut impl Environment<Observation = usize>,
        runner: &Runner,
    ) -> Result<Vec<PhaseResult>> {
        self.check_memory(1)?;
        runner.run_on_current_thread("Running", |context: &TaskContext, poll_cancellation| {
            context.add_total_work(self.count_work());
            let mut report_progress = |amount| {
                context.add_progress(amount)?;
                poll_cancellation()
            };
            let mut results = Vec::new();
            for (kind, run_index) in self.list_jobs() {
                results.extend(self.run_phases(
                    kind,
                    run_index,
                    environment,
                    |_, _| {},
                    context.simd_level(),
                    &mut report_progress,
                )?);
            }
            Ok(results)
        })
    }

    /// Returns each combination of an agent and a run index.
    fn list_jobs(&self) -> impl Iterator<Item = (AgentKind, u64)> {
        self.agents
            .iter()
            .flat_map(|&kind| (0..self.run_count as u64).map(move |run_index| (kind, run_index)))
    }

    /// Returns the total progress of all jobs.
    fn count_work(&self) -> usize {
        let work_per_job: f64 =
            self.phases.iter().map(|phase| phase.schedule.count_work() as f64).sum();
        (work_per_job * self.run_count as f64 * self.agents.len() as f64) as usize
    }

    fn check_memory(&self, thread_count: usize) -> Result<()> {
        let (state_count, pair_count) = (self.space.states().len(), self.space.pair_count());
        let concurrent_job_count = thread_count.min(self.run_count * self.agents.len());
        for kind in &self.agents {
            let shapes = self
                .settings
                .list_learners(kind)
                .iter()
                .filter_map(|kind| kind.get_spec().successor_shape);
            let element_count: f64 = shapes.map(|shape| shape.count_elements(&self.space)).sum();
            check_available_memory(8.0 * element_count * concurrent_job_count as f64, || {
                format!("the SRs of {kind} in a world of {}", format_count(state_count, "state"))
            })?;
        }
        let mut row_count = 0.0;
        for Phase { schedule, .. } in &self.phases {
            let episode_count =
                if schedule.is_limited_by_episodes() { schedule.max_episodes } else { 0 };
            row_count += episode_count as f64
                + (pair_count + self.successor_states.len() * state_count) as f64;
        }
        self.check_result_memory(row_count, "the episodes and values")
    }

    /// Checks that every job can store `row_count` rows, which `description` names in the error.
    fn check_result_memory(&self, row_count: f64, description: &str) -> Result<()> {
        let job_count = self.run_count as f64 * self.agents.len() as f64;
        check_available_memory(ROW_BYTES * row_count * job_count, || {
            format!("{description} of {}", format_count(self.run_count, "run"))
        })
    }

    /// Runs one new agent through every phase. `begin_phase` is called with each phase's index.
    fn run_phases<E: Environment<Observation = usize>>(
        &self,
        kind: AgentKind,
        run_index: u64,
        environment: &mut E,
        begin_phase: impl Fn(&mut E, usize),
        simd_level: SimdLevel,
        report_progress: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<Vec<PhaseResult>> {
        report_progress(0)?;
        let spec = EnvironmentSpec { space: self.space.clone(), mdp: self.phases[0].mdp.clone() };
        let mut agent =
            AgentRunner::new(kind, &self.settings, &spec, [self.seed, 2 * run_index], simd_level)?;
        agent.context.computes_state_error = self.logs_steps;
        environment.seed(self.seed, 2 * run_index + 1);
        let mut results = Vec::with_capacity(self.phases.len());
        for (phase_index, phase) in self.phases.iter().enumerate() {
            let schedule = &phase.schedule;
            begin_phase(environment, phase_index);
            if let Some(mdp) = &phase.mdp {
                agent.set_mdp(mdp);
            }
            agent.context.policy =
                schedule.epsilon.map_or(self.settings.resolve_policy(kind), Policy::Greedy);
            agent.context.is_learning = schedule.is_learning;
            let mut result =
                self.run_episodes(&mut agent, environment, schedule, report_progress)?;
            for completed_count in (0..schedule.offline_replay_count).step_by(STEPS_BETWEEN_REPORTS)
            {
                agent.replay_transitions(
                    STEPS_BETWEEN_REPORTS.min(schedule.offline_replay_count - completed_count),
                );
                report_progress(0)?;
            }
            self.record_estimates(&agent, &mut result)
                .map_err(|error| error.with_location(kind))?;
            results.push(result);
        }
        Ok(results)
    }

    fn run_episodes(
        &self,
        agent: &mut AgentRunner,
        environment: &mut impl Environment<Observation = usize>,
        schedule: &Schedule,
        report_progress: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<PhaseResult> {
        let (mut episodes, mut records) = (Vec::new(), Vec::new());
        let (mut step_count, mut reported_work) = (0, 0);
        // Increments `step_count`, and periodically checks the memory and reports progress.
        let mut count_step = |step_count: &mut usize, episode_count: usize, record_count: usize| {
            *step_count += 1;
            if !step_count.is_multiple_of(STEPS_BETWEEN_REPORTS) {
                return Ok(());
            }
            if step_count.is_power_of_two() {
                let row_count = 2.0 * (episode_count + record_count) as f64;
                self.check_result_memory(row_count, "the episodes and logged steps")?;
            }
            let completed_work =
                if schedule.is_limited_by_episodes() { episode_count } else { *step_count };
            report_progress(completed_work - std::mem::replace(&mut reported_work, completed_work))
        };
        while episodes.len() < schedule.max_episodes && step_count < schedule.max_total_steps {
            let max_steps = schedule.max_steps.min(schedule.max_total_steps - step_count);
            let episode = agent.run_episode(environment, max_steps, |record| {
                if self.logs_steps {
                    records.push(record);
                }
                count_step(&mut step_count, episodes.len(), records.len())
            })?;
            if episode.step_count == 0 {
                count_step(&mut step_count, episodes.len(), records.len())?;
            }
            episodes.push(episode);
        }
        report_progress(schedule.count_work().saturating_sub(reported_work))?;
        Ok(PhaseResult { episodes, step_records: records, ..PhaseResult::default() })
    }

    /// Copies the agent's action masks, values, policy and requested SR rows to `result`.
    fn record_estimates(&self, agent: &AgentRunner, result: &mut PhaseResult) -> Result<()> {
        let availability = &agent.context.availability;
        result.masked_pairs =
            (0..self.space.pair_count()).filter(|&pair| !availability.is_available(pair)).collect();
        for state in 0..self.space.states().len() {
            result.values.extend(agent.compute_action_values(state)?);
            result.action_probabilities.extend(agent.compute_action_probabilities(state)?);
            result.state_values.push(agent.compute_state_value(state)?);
        }
        for &state in &self.successor_states {
            result.successor_rows.extend(agent.compute_successor_row(state)?.unwrap_or_default());
        }
        Ok(())
    }
}
