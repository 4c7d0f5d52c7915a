//! Runs one agent in one environment.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::random::create_rng;
use srkit_core::simd::SimdLevel;
use srkit_core::{Error, ErrorKind, Result};

use crate::agent::find_max;
use crate::{
    Agent, AgentKind, Availability, Context, DependenceTest, Environment, EnvironmentSpec, Policy,
    PredictionErrors, RewardFeatures, Settings, StateActionSpace, Step, TabularMdp, Transition,
    TransitionOutcome,
};

/// The summary of an episode.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    /// The number of steps.
    #[serde(rename = "steps")]
    pub step_count: usize,
    /// The undiscounted return.
    pub reward: f64,
    /// The last state.
    #[serde(rename = "end")]
    pub final_state: usize,
    /// Whether it terminated, and was not truncated.
    pub terminated: bool,
}

/// The record of one step.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StepRecord {
    /// The index of the state-action pair.
    pub pair: usize,
    /// The state that was entered.
    pub next: usize,
    /// The reward.
    pub reward: f64,
    /// The agent's prediction errors.
    pub errors: PredictionErrors,
    /// Bit i is set if the i-th action of the pair's state was masked. Only the first 64 actions
    /// are recorded.
    #[serde(default)]
    pub masked_actions: u64,
}

/// An agent with its policy and its random number generator.
///
/// On each step it acts, selects its next action from its current values, and then learns. The
/// methods panic on an index that is out of range. With a built-in agent it can be serialised, and
/// then continues exactly.
#[derive(Serialize, Deserialize)]
pub struct AgentRunner {
    agent: Box<dyn Agent>,
    /// The state that is common to all agents. Its policy and its flags may be changed at any time.
    pub context: Context,
    /// The pair that the last step selected to take next.
    #[serde(rename = "planned")]
    next_pair: Option<usize>,
    /// Scratch space for the action values of one state.
    #[serde(skip)]
    scratch: Vec<f64>,
    reward_inference: RewardInference,
    /// The error with which the agent failed to allocate a reward feature.
    allocation_error: Option<String>,
}

/// How a runner determines where rewards depend on the action.
#[derive(Serialize, Deserialize)]
enum RewardInference {
    /// The agent has no reward features.
    Unused,
    /// It is read from the environment's MDP.
    FromModel(Arc<TabularMdp>),
    /// It is inferred, because the environment has no MDP or has given a reward that its MDP does
    /// not list.
    FromSteps(DependenceTest),
}

impl AgentRunner {
    /// Creates an untrained built-in agent. `seed_and_stream` initialises its random numbers.
    ///
    /// # Errors
    /// Fails if the agent does not fit in memory, or if it needs an MDP and `spec` has none.
    pub fn new(
        kind: AgentKind,
        settings: &Settings,
        spec: &EnvironmentSpec,
        seed_and_stream: [u64; 2],
        simd_level: SimdLevel,
    ) -> Result<Self> {
        let agent = kind.build(settings, spec, simd_level)?;
        let mut runner = Self::from_agent(
            agent,
            settings.resolve_policy(kind),
            spec.space.clone(),
            seed_and_stream,
        );
        if settings
            .list_learners(&kind)
            .iter()
            .any(|learner| learner.get_spec().uses_reward_features)
        {
            runner.reward_inference = match &spec.mdp {
                Some(mdp) => {
                    let states = mdp.get_action_dependent_states();
                    runner.context.reward_features.mark_action_dependent(states);
                    RewardInference::FromModel(mdp.clone())
                }
                None => RewardInference::FromSteps(DependenceTest::new(&spec.space)),
            };
        }
        Ok(runner)
    }

    /// Creates a runner for a custom `agent`, whose random numbers are the `stream` of `seed`.
    pub fn from_agent(
        agent: Box<dyn Agent>,
        policy: Policy,
        space: Arc<StateActionSpace>,
        [seed, stream]: [u64; 2],
    ) -> Self {
        let context = Context {
            policy,
            rng: create_rng(seed, stream),
            availability: Availability::default(),
            reward_features: RewardFeatures::new(&space),
            is_learning: true,
            computes_state_error: false,
            space,
        };
        let reward_inference = RewardInference::Unused;
        Self {
            agent,
            context,
            next_pair: None,
            scratch: Vec::new(),
            reward_inference,
            allocation_error: None,
        }
    }

    /// Records the available actions of `state`, until its next mask. `mask` is indexed by action.
    ///
    /// Returns false, and records nothing, if `mask` allows none of the state's actions.
    pub fn set_action_mask(&mut self, state: usize, mask: &[bool]) -> bool {
        let Context { space, availability, .. } = &mut self.context;
        let is_available = |pair| mask[space.get_action(pair)];
        if !space.get_pairs(state).any(is_available) {
            return false;
        }
        if availability.update_state(space, state, is_available) {
            self.agent.observe_action_mask(state, &self.context);
        }
        true
    }

    /// Returns the pair to take in `state`, which must have an action. If the last step led to
    /// `state`, this is the pair that it selected.
    #[inline]
    pub fn select_pair(&mut self, state: usize) -> usize {
        let Context { space, availability, .. } = &self.context;
        if let Some(pair) = self.next_pair
            && space.get_state(pair) == state
            && availability.is_available(pair)
        {
            return pair;
        }
        let values = resize_scratch(&mut self.scratch, space.get_pairs(state).len());
        self.agent.write_action_values(state, space, values);
        self.context.mask_values(state, values);
        self.agent.select_pair(state, values, &mut self.context)
    }

    /// Learns that `pair` led to `step`. It selects the next pair first, unless `next_pair` is
    /// given.
    pub fn learn_step(
        &mut self,
        pair: usize,
        step: Step<usize>,
        next_pair: Option<usize>,
    ) -> PredictionErrors {
        let state = self.context.space.get_state(pair);
        if self.next_pair.is_none_or(|next_pair| self.context.space.get_state(next_pair) != state) {
            self.agent.end_episode();
        }
        let matches_step = |outcome: &TransitionOutcome| {
            (outcome.next, outcome.reward) == (step.observation, step.reward)
        };
        if let RewardInference::FromModel(mdp) = &self.reward_inference
            && !mdp.get_outcomes(pair).iter().any(matches_step)
        {
            self.reward_inference =
                RewardInference::FromSteps(DependenceTest::new(&self.context.space));
        }
        let (next_pair, errors) = self.process_step(state, pair, step, next_pair);
        self.next_pair = next_pair;
        errors
    }

    /// Passes a step to the agent. Returns the pair to take next, unless the episode has ended, and
    /// the prediction errors.
    #[inline(always)]
    fn process_step(
        &mut self,
        state: usize,
        pair: usize,
        step: Step<usize>,
        next_pair: Option<usize>,
    ) -> (Option<usize>, PredictionErrors) {
        let (next, reward) = (step.observation, step.reward);
        let is_by_state = match self.reward_inference {
            RewardInference::Unused => true,
            RewardInference::FromModel(_) => {
                !self.context.reward_features.is_action_dependent(next)
            }
            RewardInference::FromSteps(_) => false,
        };
        let reward_feature =
            if is_by_state { next } else { self.resolve_reward_feature(pair, next, reward) };
        let action_count =
            if step.terminated { 0 } else { self.context.space.get_pairs(next).len() };
        let transition =
            Transition { state, pair, reward, next, reward_feature, next_pair, next_values: &[] };
        let (next_pair, errors) = self.agent.process_step(
            transition,
            resize_scratch(&mut self.scratch, action_count),
            &mut self.context,
        );
        (next_pair.filter(|_| !step.truncated), errors)
    }

    /// Returns the reward feature of a step, and has the agent allocate it if it is new.
    #[inline(never)]
    fn resolve_reward_feature(&mut self, pair: usize, next_state: usize, reward: f64) -> usize {
        let Context { space, reward_features, is_learning, .. } = &mut self.context;
        if !*is_learning || self.allocation_error.is_some() {
            return next_state;
        }
        let mut is_action_dependent = reward_features.is_action_dependent(next_state);
        if let RewardInference::FromSteps(test) = &mut self.reward_inference {
            test.observe_step(pair, next_state, reward);
            is_action_dependent |= test.is_action_dependent(space, pair, next_state);
        }
        if !is_action_dependent {
            return next_state;
        }
        if let Err(error) = self.agent.reserve_reward_features(reward_features.feature_count() + 1)
        {
            self.allocation_error = Some(
                error.with_location("the SR of rewards that depend on the action").to_string(),
            );
            return next_state;
        }
        reward_features.resolve_transition_feature(pair, next_state)
    }

    fn check_allocation(&self) -> Result<()> {
        match &self.allocation_error {
            Some(message) => Err(Error::new(ErrorKind::Memory, message)),
            None => Ok(()),
        }
    }

    /// Applies the action mask of `environment`, and returns whether the state of `step` has an
    /// available action.
    #[inline(always)]
    fn apply_action_mask(
        &mut self,
        environment: &(impl Environment + ?Sized),
        step: &Step<usize>,
    ) -> bool {
        environment
            .action_mask()
            .is_none_or(|mask| step.terminated || self.set_action_mask(step.observation, mask))
    }

    /// Returns [`StepRecord::masked_actions`] for `state`.
    #[inline(always)]
    fn get_masked_actions(&self, state: usize) -> u64 {
        let Context { space, availability, .. } = &self.context;
        if !availability.is_restricted() {
            return 0;
        }
        let masked_pairs = space
            .get_pairs(state)
            .zip(0..u64::BITS)
            .filter(|(pair, _)| !availability.is_available(*pair));
        masked_pairs.map(|(_, bit)| 1 << bit).sum()
    }

    /// Runs one episode, which is truncated after `max_steps`, and calls `on_step` after each step.
    ///
    /// A step terminates if the environment's action mask allows no action after it.
    ///
    /// # Errors
    /// Fails with the error of `environment` or `on_step`, or if a reward feature does not fit in
    /// memory.
    #[inline]
    pub fn run_episode<W: Environment<Observation = usize> + ?Sized>(
        &mut self,
        environment: &mut W,
        max_steps: usize,
        mut on_step: impl FnMut(StepRecord) -> Result<()>,
    ) -> Result<Episode> {
        let (mut step, mut step_count) = (environment.reset()?, 0);
        let mut total_reward = step.reward;
        self.next_pair = None;
        if step.terminated && self.context.is_learning {
            self.agent.observe_terminal_reward(step.observation, total_reward, &mut self.context);
        }
        self.agent.end_episode();
        step.truncated |= !self.apply_action_mask(environment, &step);
        let mut next_pair =
            (!step.terminated && !step.truncated).then(|| self.select_pair(step.observation));
        while let Some(pair) = next_pair {
            let state = step.observation;
            let masked_actions = self.get_masked_actions(state);
            step = environment.step(self.context.space.get_action(pair))?;
            step.terminated |= !self.apply_action_mask(environment, &step);
            (step_count, total_reward) = (step_count + 1, total_reward + step.reward);
            step.truncated |= step_count >= max_steps;
            let errors;
            (next_pair, errors) = self.process_step(state, pair, step, None);
            on_step(StepRecord {
                pair,
                next: step.observation,
                reward: step.reward,
                errors,
                masked_actions,
            })?;
        }
        self.check_allocation()?;
        Ok(Episode {
            step_count,
            reward: total_reward,
            final_state: step.observation,
            terminated: step.terminated,
        })
    }

    /// Learns the `reward` of a terminal `state`, as an episode that starts there does.
    pub fn observe_terminal_reward(&mut self, state: usize, reward: f64) {
        self.agent.observe_terminal_reward(state, reward, &mut self.context);
    }

    /// Applies `count` replay updates, if the agent has a replay buffer.
    pub fn replay_transitions(&mut self, count: usize) {
        self.agent.replay_transitions(count, &mut self.context);
    }

    /// Switches to the `mdp` of another phase, which must have the same states.
    pub fn set_mdp(&mut self, mdp: &Arc<TabularMdp>) {
        self.agent.set_mdp(mdp);
        self.context.reward_features.mark_action_dependent(mdp.get_action_dependent_states());
        if let RewardInference::FromModel(model) = &mut self.reward_inference {
            *model = mdp.clone();
        }
    }

    /// Returns the value of each action of `state`, including the masked ones.
    ///
    /// # Errors
    /// Fails if learning has diverged or run out of memory.
    pub fn compute_action_values(&self, state: usize) -> Result<Vec<f64>> {
        self.check_allocation()?;
        let mut values = vec![0.0; self.context.space.get_pairs(state).len()];
        self.agent.write_action_values(state, &self.context.space, &mut values);
        if !values.iter().all(|value| value.abs() < 1e150) {
            let error = Error::data("the agent's values diverged");
            return Err(error.with_hint("lower `--alpha` or `--gamma`"));
        }
        Ok(values)
    }

    /// Returns the probability of each action of `state`.
    ///
    /// # Errors
    /// Fails if learning has diverged or run out of memory.
    pub fn compute_action_probabilities(&self, state: usize) -> Result<Vec<f64>> {
        let mut values = match self.agent.preferences() {
            Some(preferences) => preferences[self.context.space.get_pairs(state)].to_vec(),
            None => self.compute_action_values(state)?,
        };
        self.context.mask_values(state, &mut values);
        self.context.policy.convert_to_probabilities(&mut values);
        Ok(values)
    }

    /// Returns the agent's value of `state` if it has state values, and otherwise the maximum value
    /// of an available action.
    ///
    /// # Errors
    /// Fails if learning has diverged or run out of memory.
    pub fn compute_state_value(&self, state: usize) -> Result<f64> {
        let mut values = self.compute_action_values(state)?;
        self.context.mask_values(state, &mut values);
        let max_value = if values.is_empty() { 0.0 } else { find_max(&values) };
        Ok(self.agent.get_state_value(state).unwrap_or(max_value))
    }

    /// Returns the expected discounted visits from `state` to each state, if the agent has an SR.
    ///
    /// # Errors
    /// Fails if learning has diverged or run out of memory.
    pub fn compute_successor_row(&self, state: usize) -> Result<Option<Vec<f64>>> {
        let probabilities = self.compute_action_probabilities(state)?;
        let visits = self.agent.compute_successor_row(state, &probabilities, &self.context.space);
        Ok(visits.map(|visits| self.context.reward_features.sum_by_state(visits)))
    }
}

/// Returns the first `length` elements of `scratch`, which grows as needed and never shrinks.
#[inline(always)]
fn resize_scratch(scratch: &mut Vec<f64>, length: usize) -> &mut [f64] {
    if scratch.len() < length {
        scratch.resize(length, 0.0);
    }
    &mut scratch[..length]
}
