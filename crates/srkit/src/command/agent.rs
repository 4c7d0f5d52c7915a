//! An agent that the caller steps.

use serde::{Deserialize, Serialize};
use srkit_agents::{
    AgentKind, AgentOptions, AgentRunner, EnvironmentSpec, PredictionErrors, StateActionSpace, Step,
};
use srkit_core::check::check_reward;
use srkit_core::memory::check_available_memory;
use srkit_core::message::{format_count, quote_text};
use srkit_core::random::resolve_seed;
use srkit_core::table::{Column, Label, Table};
use srkit_core::{Error, Result, Runner};

use crate::World;
use crate::format::snapshot;
use crate::output::push_state_action_columns;

/// One agent, whose states and actions are labels. [`run`](crate::run) steps the same agents.
///
/// ```
/// use srkit::agents::{AgentKind, AgentOptions, Step};
///
/// let runner = srkit::Runner::default();
/// let world = srkit::World::new("S1".into(), Default::default(), &runner)?;
/// let options = AgentOptions { alpha: Some(1.0), ..Default::default() };
/// let environment = world.task().clone().into();
/// let mut agent = srkit::Agent::new(AgentKind::SrQ, environment, &options, Some(1), &runner)?;
/// let goal = "r1c2".into();
/// let step = Step { observation: &goal, reward: 1.0, terminated: true, truncated: false };
/// agent.learn(&"r1c1".into(), &"right".into(), step, None)?;
/// assert_eq!(agent.values(&"r1c1".into())?[1], (&"right".into(), 1.0));
/// # Ok::<(), srkit::Error>(())
/// ```
#[derive(Serialize, Deserialize)]
pub struct Agent {
    #[serde(rename = "player")]
    agent_runner: AgentRunner,
    kind: AgentKind,
    seed: u64,
}

impl Agent {
    /// Creates an untrained agent.
    ///
    /// # Errors
    ///
    /// Fails if an option is out of range, or does not apply to `kind`.
    pub fn new(
        kind: AgentKind,
        environment: EnvironmentSpec,
        options: &AgentOptions,
        seed: Option<u64>,
        runner: &Runner,
    ) -> Result<Self> {
        let seed = resolve_seed(seed)?;
        let mut agent_runner = AgentRunner::new(
            kind,
            &options.resolve_settings(&[kind])?,
            &environment,
            [seed, 0],
            runner.level,
        )?;
        agent_runner.context.computes_state_error = true;
        Ok(Self { agent_runner, kind, seed })
    }

    /// The states and their actions.
    pub fn space(&self) -> &StateActionSpace {
        &self.agent_runner.context.space
    }

    /// The seed, whether provided or generated.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Serialises the agent's state for another process that runs this version of srkit.
    ///
    /// # Errors
    ///
    /// Fails if learning has diverged.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        for state in 0..self.space().states().len() {
            self.agent_runner.compute_action_values(state)?;
        }
        snapshot::AGENT.serialize_state(self)
    }

    /// Deserialises the output of [`Agent::to_bytes`]. The copy continues exactly as the original
    /// does.
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt, or are in a later format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        snapshot::AGENT.deserialize_state(bytes)
    }

    /// Restricts the actions of `state` until its next mask. `mask` has one entry per action of the
    /// world.
    ///
    /// Returns false, and changes nothing, if `mask` allows none of the state's actions.
    ///
    /// # Errors
    ///
    /// Fails if `state` is unknown, or if `mask` has the wrong length.
    pub fn set_action_mask(&mut self, state: &Label, mask: &[bool]) -> Result<bool> {
        let state = self.space().states().position(state)?;
        let action_count = self.space().actions().len();
        if mask.len() != action_count {
            let (mask_length, action_count_text) =
                (mask.len(), format_count(action_count, "action"));
            return Err(Error::data(format!(
                "the action mask has length {mask_length}, and the world has {action_count_text}"
            )));
        }
        Ok(self.agent_runner.set_action_mask(state, mask))
    }

    /// Returns the action to take in `state`. After [`Agent::learn`], it is the next action that
    /// was chosen there.
    ///
    /// # Errors
    ///
    /// Fails if `state` is unknown or has no actions, or if learning has diverged.
    pub fn act(&mut self, state: &Label) -> Result<&Label> {
        let state_index = self.space().states().position(state)?;
        if self.agent_runner.compute_action_values(state_index)?.is_empty() {
            return Err(Error::data(format!("the state {} has no actions", quote_text(state))));
        }
        let pair = self.agent_runner.select_pair(state_index);
        Ok(&self.space().actions().labels()[self.space().get_action(pair)])
    }

    /// Learns from taking `action` in `state`, and returns the prediction errors. If `next_action`
    /// is `None`, the agent chooses it before the update.
    ///
    /// # Errors
    ///
    /// Fails if a state or an action is unknown, if `next_action` is masked, or if the reward is
    /// not finite.
    pub fn learn(
        &mut self,
        state: &Label,
        action: &Label,
        step: Step<&Label>,
        next_action: Option<&Label>,
    ) -> Result<PredictionErrors> {
        let space = self.space();
        let Step { observation, reward, terminated, truncated } = step;
        let pair = space.find_pair_by_label(space.states().position(state)?, action)?;
        let next_state = space.states().position(observation)?;
        let next_pair = next_action
            .filter(|_| !terminated)
            .map(|action| space.find_pair_by_label(next_state, action))
            .transpose()?;
        if let (Some(pair), Some(action)) = (next_pair, next_action)
            && !self.agent_runner.context.availability.is_available(pair)
        {
            let (action, state) = (quote_text(action), quote_text(observation));
            return Err(Error::data(format!(
                "the next action {action} is masked in the state {state}"
            )));
        }
        Ok(self.agent_runner.learn_step(
            pair,
            Step { observation: next_state, reward: check_reward(reward)?, terminated, truncated },
            next_pair,
        ))
    }

    /// Observes the `reward` of the terminal `state`, as in an episode that starts there.
    ///
    /// # Errors
    ///
    /// Fails if `state` is unknown, or if `reward` is not finite.
    pub fn observe_terminal_reward(&mut self, state: &Label, reward: f64) -> Result<()> {
        self.agent_runner
            .observe_terminal_reward(self.space().states().position(state)?, check_reward(reward)?);
        Ok(())
    }

    /// Continues in a changed `world`, which affects only an agent that looks ahead.
    ///
    /// # Errors
    ///
    /// Fails if `world` has different states or actions.
    pub fn set_world(&mut self, world: &World) -> Result<()> {
        if **world.task().space() != *self.space() {
            return Err(Error::data(
                "the world must have the same states and actions as the agent's first",
            ));
        }
        self.agent_runner.set_mdp(world.task());
        Ok(())
    }

    /// Returns the value of each action of `state` that is not masked.
    ///
    /// # Errors
    ///
    /// Fails if `state` is unknown, or if learning has diverged.
    pub fn values(&self, state: &Label) -> Result<Vec<(&Label, f64)>> {
        let (space, state) = (self.space(), self.space().states().position(state)?);
        let (pairs, values) =
            (space.get_pairs(state), self.agent_runner.compute_action_values(state)?);
        let available_pairs = self.agent_runner.context.availability.filter_pairs(pairs.clone());
        Ok(available_pairs
            .map(|pair| {
                (&space.actions().labels()[space.get_action(pair)], values[pair - pairs.start])
            })
            .collect())
    }

    /// Returns `state,action,value,probability` for every state-action pair that is not masked.
    ///
    /// # Errors
    ///
    /// Fails if learning has diverged.
    pub fn table(&self) -> Result<Table> {
        let (space, mut table) = (self.space(), Table::default());
        let pairs = self.agent_runner.context.availability.filter_pairs(0..space.pair_count());
        push_state_action_columns(&mut table, space, pairs.clone())?;
        for (name, read_row) in [
            ("value", AgentRunner::compute_action_values as fn(&_, _) -> _),
            ("probability", AgentRunner::compute_action_probabilities),
        ] {
            let rows = (0..space.states().len())
                .map(|state| read_row(&self.agent_runner, state))
                .collect::<Result<Vec<_>>>()?;
            let values = rows.concat();
            table.push(name, Column::Numbers(pairs.clone().map(|pair| values[pair]).collect()))?;
        }
        Ok(table)
    }

    /// Returns the SR over states under the agent's current policy, in row-major order.
    ///
    /// # Errors
    ///
    /// Fails if the agent has no SR, or if the matrix does not fit in memory.
    pub fn successor(&self) -> Result<Vec<f64>> {
        let state_count = self.space().states().len();
        check_available_memory(16.0 * (state_count as f64).powi(2), || {
            format!("the SR of {}", format_count(state_count, "state"))
        })?;
        let read_row = |state| {
            self.agent_runner
                .compute_successor_row(state)?
                .ok_or_else(|| Error::usage(format!("{} has no SR", self.kind)))
        };
        Ok((0..state_count).map(read_row).collect::<Result<Vec<_>>>()?.concat())
    }
}
