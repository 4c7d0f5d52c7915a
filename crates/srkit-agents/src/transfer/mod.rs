//! Transfer: a sequence of tasks in one environment, which differ only in their reward weights.

mod library;

use std::sync::Arc;

use foldhash::HashMap;
pub use library::{Choice, Library};
use serde::{Deserialize, Serialize};
use srkit_core::linalg::{add_scaled, dot};
use srkit_core::memory::check_available_memory;
use srkit_core::message::format_count;
use srkit_core::random::{SeededRng, create_rng, sample_uniform};
use srkit_core::{Error, Result, TaskContext};
use strum::{Display, VariantArray};

use crate::{Environment, Policy, Simulation, TabularMdp};

/// The number of equal bins in which a task's rewards are summed.
const BIN_COUNT: usize = 20;
/// The maximum magnitude of an initial weight, for features with the norm 1.
const INITIAL_WEIGHT_SCALE: f64 = 0.01;
const STEPS_BETWEEN_CHECKS: usize = 1024;

/// What an agent transfers from one task to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum TransferMethod {
    /// The successor features of every task, combined by generalised policy improvement.
    Gpi,
    /// The successor features of the previous task only.
    Sf,
    /// Nothing. Q-learning is the case of one feature, which is the reward.
    QLearning,
}

impl TransferMethod {
    /// Every method.
    pub const ALL: [Self; 3] = [Self::Gpi, Self::Sf, Self::QLearning];
}

srkit_core::impl_from_str!(TransferMethod, "agent");

/// An environment with state features, and the hyperparameters of the agents that learn in it.
#[derive(Clone, Debug)]
pub struct TransferExperiment {
    /// The transition dynamics. Its rewards are not used.
    pub mdp: Arc<TabularMdp>,
    /// The features of entering each state, with one row per state.
    pub features: Vec<f64>,
    /// For each state, a distinct bit if it contains an object that is removed when collected, and
    /// otherwise 0.
    pub object_bits: Vec<u64>,
    /// The number of steps per task.
    pub steps_per_task: usize,
    /// The number of steps after which an episode is truncated.
    pub max_steps: usize,
    /// The learning rate of ψ, and the discount factor.
    pub rates: [f64; 2],
    /// The learning rate of w, which is divided by the largest φ·φ. With `None`, agents are given
    /// each task's w.
    pub reward_alpha: Option<f64>,
    /// The probability of a random action.
    pub epsilon: f64,
}

/// The performance of an agent on one task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskResult {
    /// The total reward in each bin of [`TransferExperiment::compute_bin_ends`].
    pub rewards: Vec<f64>,
    /// The number of episodes that terminated.
    #[serde(rename = "finished")]
    pub terminated_episode_count: usize,
    /// The number of steps that a previous task's policy selected.
    #[serde(rename = "reused")]
    pub reused_step_count: usize,
}

impl TransferExperiment {
    fn feature_count(&self) -> usize {
        self.features.len() / self.object_bits.len()
    }

    /// Divides a task into equal bins, and returns the step at which each ends.
    pub fn compute_bin_ends(&self) -> Vec<usize> {
        let bin_count = BIN_COUNT.min(self.steps_per_task);
        (1..=bin_count).map(|bin| self.steps_per_task * bin / bin_count).collect()
    }

    /// Runs one agent through the tasks whose reward weights are the rows of `task_weights`. It
    /// uses the streams `stream` and `stream + 1` of `seed`.
    ///
    /// # Errors
    /// Fails if an episode starts in a terminal state, if the library outgrows the memory, or on
    /// cancellation.
    pub fn run_tasks(
        &self,
        method: TransferMethod,
        task_weights: &[f64],
        [seed, stream]: [u64; 2],
        context: &TaskContext,
    ) -> Result<Vec<TaskResult>> {
        let feature_count = self.feature_count();
        let mut simulation = Simulation::new(self.mdp.clone());
        simulation.seed(seed, stream);
        let squared_norms = self.features.chunks(feature_count).map(|row| dot(row, row));
        let mut agent = TransferAgent {
            experiment: self,
            method,
            max_squared_norm: squared_norms.fold(f64::MIN_POSITIVE, f64::max),
            simulation,
            rng: create_rng(seed, stream + 1),
            library: Library::new(if method == TransferMethod::QLearning {
                1
            } else {
                feature_count
            }),
            library_indices: HashMap::default(),
        };
        task_weights.chunks(feature_count).map(|weights| agent.run_task(weights, context)).collect()
    }
}

struct TransferAgent<'a> {
    experiment: &'a TransferExperiment,
    method: TransferMethod,
    /// The largest φ·φ.
    max_squared_norm: f64,
    simulation: Simulation,
    rng: SeededRng,
    library: Library,
    /// The library's state index for each MDP state and mask of collected objects.
    library_indices: HashMap<(usize, u64), usize>,
}

struct EpisodeState {
    mdp_state: usize,
    collected_mask: u64,
    library_index: usize,
    step_count: usize,
}

impl TransferAgent<'_> {
    fn run_task(&mut self, weights: &[f64], context: &TaskContext) -> Result<TaskResult> {
        self.begin_task(weights);
        let state_rewards: Vec<f64> =
            self.experiment.features.chunks(weights.len()).map(|row| dot(row, weights)).collect();
        let zero_features = vec![0.0; weights.len()];
        let (mut result, mut episode) = (TaskResult::default(), None);
        let (mut bin_start, mut checked_bytes) = (0, self.library.byte_count());
        for bin_end in self.experiment.compute_bin_ends() {
            result.rewards.push(0.0);
            for step_index in bin_start..bin_end {
                let state = match episode {
                    Some(state) => state,
                    None => self.begin_episode()?,
                };
                episode = self.take_step(state, &state_rewards, &zero_features, &mut result)?;
                if step_index % STEPS_BETWEEN_CHECKS == 0 {
                    context.check_cancelled()?;
                    self.check_memory(&mut checked_bytes, context)?;
                }
            }
            context.add_progress(bin_end - bin_start)?;
            bin_start = bin_end;
        }
        Ok(result)
    }

    fn begin_task(&mut self, true_weights: &[f64]) {
        let mut weights = true_weights.to_vec();
        if self.experiment.reward_alpha.is_some() {
            for weight in &mut weights {
                *weight = INITIAL_WEIGHT_SCALE * (2.0 * sample_uniform(&mut self.rng) - 1.0)
                    / self.max_squared_norm.sqrt();
            }
        }
        match self.method {
            TransferMethod::QLearning => {
                self.library_indices.clear();
                self.library = Library::new(1);
                self.library.add_task(&[1.0]);
            }
            TransferMethod::Sf if self.library.task_count() > 0 => {
                self.library.weights_mut().copy_from_slice(&weights)
            }
            TransferMethod::Sf | TransferMethod::Gpi => self.library.add_task(&weights),
        }
    }

    fn begin_episode(&mut self) -> Result<EpisodeState> {
        let initial_step = self.simulation.reset()?;
        if initial_step.terminated {
            return Err(Error::data("an episode cannot start in a terminal state"));
        }
        Ok(self.resolve_state(initial_step.observation, 0, 0))
    }

    /// Returns an episode's state, and adds it to the library if it is new.
    fn resolve_state(
        &mut self,
        mdp_state: usize,
        collected_mask: u64,
        step_count: usize,
    ) -> EpisodeState {
        let add_state =
            || self.library.add_state(self.experiment.mdp.space().get_pairs(mdp_state).len());
        let library_index =
            *self.library_indices.entry((mdp_state, collected_mask)).or_insert_with(add_state);
        EpisodeState { mdp_state, collected_mask, library_index, step_count }
    }

    /// Acts and learns once, and adds the step to `result`. Returns the next state, or `None` if
    /// the episode has ended.
    fn take_step(
        &mut self,
        state: EpisodeState,
        state_rewards: &[f64],
        zero_features: &[f64],
        result: &mut TaskResult,
    ) -> Result<Option<EpisodeState>> {
        let (experiment, feature_count) = (self.experiment, zero_features.len());
        let (space, policy) = (experiment.mdp.space(), Policy::Greedy(experiment.epsilon));
        let choice = self.library.select_action(state.library_index, policy, &mut self.rng);
        let step = self
            .simulation
            .step(space.get_action(space.get_pairs(state.mdp_state).start + choice.action))?;
        let (next_mdp_state, object_bit) =
            (step.observation, experiment.object_bits[step.observation]);
        let (mut features, reward) = if state.collected_mask & object_bit == 0 {
            (
                &experiment.features[next_mdp_state * feature_count..][..feature_count],
                state_rewards[next_mdp_state],
            )
        } else {
            (zero_features, 0.0)
        };
        if self.method == TransferMethod::QLearning {
            features = std::slice::from_ref(&reward);
        } else if let Some(reward_alpha) = experiment.reward_alpha
            && features != zero_features
        {
            let weights = self.library.weights_mut();
            let error = reward - dot(features, weights);
            add_scaled(weights, reward_alpha / self.max_squared_norm * error, features);
        }
        let next_state = (!step.terminated).then(|| {
            self.resolve_state(
                next_mdp_state,
                state.collected_mask | object_bit,
                state.step_count + 1,
            )
        });
        let next_index = next_state.as_ref().map(|state| state.library_index);
        self.library.learn_step(
            (state.library_index, choice),
            (features, next_index),
            experiment.rates,
            &mut self.rng,
        );

        if let Some(bin_reward) = result.rewards.last_mut() {
            *bin_reward += reward;
        }
        result.terminated_episode_count += usize::from(step.terminated);
        result.reused_step_count += usize::from(choice.task + 1 < self.library.task_count());
        Ok(next_state.filter(|state| state.step_count < experiment.max_steps))
    }

    /// Checks that the library can continue to grow, each time that it exceeds `checked_bytes` by a
    /// quarter.
    fn check_memory(&self, checked_bytes: &mut usize, context: &TaskContext) -> Result<()> {
        if self.library.byte_count() / 5 <= *checked_bytes / 4 {
            return Ok(());
        }
        *checked_bytes = self.library.byte_count();
        check_available_memory((*checked_bytes * context.thread_count()) as f64, || {
            format!("extending a library of {}", format_count(self.library.task_count(), "task"))
        })
        .map_err(|error| error.with_hint("give fewer `--tasks` or `--threads`"))
    }
}
