//! Learning one transition at a time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::check::check_reward;
use srkit_core::markov::States;
use srkit_core::memory::Buffer;
use srkit_core::message::format_count;
use srkit_core::table::Label;
use srkit_core::td::{Count, Trace};
use srkit_core::{Error, Result, Runner, td};

use super::config::LearnConfig;
use super::options::LearnOptions;
use crate::format::snapshot;
use crate::input::ColumnNames;
use crate::output::Matrix;
use crate::successor::{Rates, Successor, SummarySource, Sweep, SweepMetadata};

const SUMMARY: &str = "Learned online";

/// An SR that learns online, one transition at a time.
///
/// ```
/// use srkit::{LearnOptions, Learner, Runner};
///
/// let states = vec!["a".into(), "b".into()];
/// let options = LearnOptions { states, ..Default::default() };
/// let mut learner = Learner::new(options, &Runner::default())?;
/// assert_eq!(learner.step(&"a".into(), &"b".into(), None)?, [0.0, 0.9]);
/// assert!(learner.step(&"b".into(), &"c".into(), None).is_err());
/// # Ok::<(), srkit::Error>(())
/// ```
#[derive(Debug)]
pub struct Learner {
    kernel: td::Learner,
    metadata: Arc<SweepMetadata>,
    rates: Rates,
    is_probability: bool,
    rewards: Vec<f64>,
    has_rewards: bool,
    reward_alpha: f64,
}

/// The serialised fields of a [`Learner`] other than its kernel.
#[derive(Serialize, Deserialize)]
struct LearnerMetadata {
    states: States,
    count: Count,
    trace: Trace,
    bidirectional: bool,
    terminal: Vec<Label>,
    /// The value of the option `reward_alpha`, if it was set.
    requested_reward_alpha: Option<f64>,
    rates: Rates,
    probability: bool,
    rewards: Vec<f64>,
    has_rewards: bool,
    reward_alpha: f64,
}

impl Learner {
    /// Creates a learner over `options.states`, or over the states of a saved `options.init`.
    ///
    /// # Errors
    ///
    /// Fails if there are no states, if an option is out of range, or if `options` specify a sweep,
    /// a table's columns, a graph or actions.
    pub fn new(mut options: LearnOptions, runner: &Runner) -> Result<Self> {
        let config = LearnConfig::new(&mut options)?;
        let saved_sweep = config.get_saved_sweep().map_or(&[][..], |saved_sweep| saved_sweep);
        let has_table_options = options.table != ColumnNames::default()
            || !options.rows.is_empty()
            || !options.columns.is_empty();
        let is_sweep = config.parameter_grid.len() > 1 || saved_sweep.len() > 1;
        let has_actions = saved_sweep.iter().any(|member| member.actions().is_some());
        if is_sweep || has_table_options || options.graph.is_some() || has_actions {
            return Err(Error::usage(
                "an online learner holds one full SR over states, so it takes no sweep, table, \
                 graph or actions",
            ));
        }
        let states = if options.states.is_empty() {
            config.merge_saved_labels(States::default(), Successor::states)
        } else {
            States::new(options.states)?
        };
        if states.is_empty() {
            return Err(Error::usage("an online learner needs its `--states`"));
        }
        let parameters = config.parameter_grid[0];
        let (td_config, _) = config.build_td_config(&states, None, &[])?;
        let mut matrix = allocate_matrix(states.len())?;
        let mut rewards = vec![0.0; states.len()];
        config.create_initializer(&td_config, &states, None)?.write_initial_values(
            &[],
            parameters,
            &mut matrix,
            &mut rewards,
            runner,
        )?;
        Ok(Self {
            kernel: td::Learner::new(&matrix, parameters, td_config, runner.level)?,
            metadata: Arc::new(SweepMetadata {
                summary: SummarySource::Text(SUMMARY.into()),
                ..config.create_metadata(states)
            }),
            rates: config.get_rates(0),
            is_probability: config.probability,
            has_rewards: saved_sweep.iter().any(|member| member.rewards().is_some()),
            reward_alpha: config.reward_alpha.unwrap_or(parameters.alpha),
            rewards,
        })
    }

    /// Serialises the learner's state for another process that runs this version of srkit.
    ///
    /// # Errors
    ///
    /// Fails if the state cannot be encoded as JSON.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let metadata = LearnerMetadata {
            states: self.metadata.states.clone(),
            count: self.metadata.count,
            trace: self.metadata.trace,
            bidirectional: self.metadata.bidirectional,
            terminal: self.metadata.terminal.clone(),
            requested_reward_alpha: self.metadata.reward_alpha,
            rates: self.rates,
            probability: self.is_probability,
            rewards: self.rewards.clone(),
            has_rewards: self.has_rewards,
            reward_alpha: self.reward_alpha,
        };
        snapshot::LEARNER.serialize_state(&(&self.kernel, metadata))
    }

    /// Deserialises the output of [`Learner::to_bytes`]. The copy continues exactly as the original
    /// does.
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt, or are in a later format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (learner, metadata): (_, LearnerMetadata) =
            snapshot::LEARNER.deserialize_state(bytes)?;
        let sweep_metadata = SweepMetadata {
            count: metadata.count,
            trace: metadata.trace,
            bidirectional: metadata.bidirectional,
            terminal: metadata.terminal,
            reward_alpha: metadata.requested_reward_alpha,
            summary: SummarySource::Text(SUMMARY.into()),
            ..SweepMetadata::new(metadata.states)
        };
        let LearnerMetadata { rates, probability, rewards, has_rewards, reward_alpha, .. } =
            metadata;
        Ok(Self {
            kernel: learner,
            metadata: Arc::new(sweep_metadata),
            rates,
            is_probability: probability,
            rewards,
            has_rewards,
            reward_alpha,
        })
    }

    /// Learns from one transition and the `reward`, if any, received on entering `to`. Returns the
    /// prediction error of the visits to each state, as counts.
    ///
    /// If `from` is not the previous step's `to`, a new episode begins.
    ///
    /// # Errors
    ///
    /// Fails if a state is unknown or `reward` is not finite, in which case nothing is learned, or
    /// if learning diverges.
    pub fn step(&mut self, from: &Label, to: &Label, reward: Option<f64>) -> Result<&[f64]> {
        let (from, to) = (self.metadata.states.position(from)?, self.metadata.states.position(to)?);
        if let Some(reward) = reward {
            td::learn_rewards(
                &mut self.rewards,
                &[(to as u32, check_reward(reward)?)],
                self.reward_alpha,
            );
            self.has_rewards = true;
        }
        self.kernel.step(from, to)
    }

    /// Clears the eligibility traces, so that no credit is assigned to earlier steps.
    pub fn end_episode(&mut self) {
        self.kernel.end_episode();
    }

    /// The states, in the order of rows and columns.
    pub fn states(&self) -> &States {
        &self.metadata.states
    }

    /// Returns the current row of `state`, without copying the matrix.
    ///
    /// # Errors
    ///
    /// Fails if `state` is unknown.
    pub fn row(&self, state: &Label) -> Result<Vec<f64>> {
        let mut row = vec![0.0; self.states().len()];
        self.kernel.read_row(self.states().position(state)?, &mut row);
        let scale_factor = self.rates.compute_scale_factor(self.is_probability);
        for value in &mut row {
            *value *= scale_factor;
        }
        Ok(row)
    }

    /// Returns a copy of the current SR.
    ///
    /// # Errors
    ///
    /// Fails if the copy does not fit in memory.
    pub fn snapshot(&self) -> Result<Sweep> {
        let mut counts = allocate_matrix(self.states().len())?;
        self.kernel.read_matrix(&mut counts);
        let rewards = self.has_rewards.then(|| self.rewards.as_slice().into());
        Ok(Sweep::new(vec![Successor::from_counts(
            self.metadata.clone(),
            Vec::new(),
            self.rates,
            Matrix::from(counts),
            rewards,
            self.is_probability,
        )]))
    }
}

fn allocate_matrix(state_count: usize) -> Result<Buffer> {
    Buffer::zeros(&[state_count, state_count], || {
        format!("an SR of {}", format_count(state_count, "state"))
    })
}
