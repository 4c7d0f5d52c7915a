//! Samples trajectories from an MDP.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::random::{SeededRng, create_rng, sample_index, sample_normal, sample_uniform};
use srkit_core::{Error, Result};

use super::mdp::{TabularMdp, TransitionOutcome};
use super::{Environment, Step};

/// The reflecting bounds of a drifting reward probability, and the standard deviation of its change
/// per episode (Daw et al. 2011).
const MIN_REWARD_PROBABILITY: f64 = 0.25;
const MAX_REWARD_PROBABILITY: f64 = 0.75;
const DRIFT_STANDARD_DEVIATION: f64 = 0.025;

/// A [`TabularMdp`] as an [`Environment`]. It never truncates an episode, and an action that the
/// current state does not have leaves the state unchanged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Simulation {
    #[serde(rename = "task")]
    mdp: Arc<TabularMdp>,
    #[serde(rename = "here")]
    state: usize,
    #[serde(rename = "random", with = "crate::rng_state")]
    rng: SeededRng,
    /// Each drifting state, with its current reward probability.
    #[serde(rename = "chances")]
    reward_probabilities: Vec<(usize, f64)>,
}

impl Simulation {
    /// Creates a simulation of `mdp` with the seed 0.
    pub fn new(mdp: Arc<TabularMdp>) -> Self {
        Self { state: 0, mdp, rng: create_rng(0, 0), reward_probabilities: Vec::new() }
    }

    /// Switches to the `mdp` of another phase, which must have the same states.
    pub fn set_mdp(&mut self, mdp: Arc<TabularMdp>) {
        self.reward_probabilities.retain(|(state, _)| mdp.drifting_states.contains(state));
        self.mdp = mdp;
    }

    /// Advances each reward probability by one step of its random walk.
    fn update_reward_probabilities(&mut self) {
        let Self { mdp, rng, reward_probabilities, .. } = self;
        let (min, max) = (MIN_REWARD_PROBABILITY, MAX_REWARD_PROBABILITY);
        if reward_probabilities.len() != mdp.drifting_states.len() {
            let sample_initial = |&state| (state, min + (max - min) * sample_uniform(rng));
            *reward_probabilities = mdp.drifting_states.iter().map(sample_initial).collect();
        }
        for (_, probability) in reward_probabilities {
            let unbounded_probability =
                *probability + DRIFT_STANDARD_DEVIATION * sample_normal(rng);
            *probability = 2.0 * unbounded_probability.clamp(min, max) - unbounded_probability;
        }
    }

    /// Moves to `state`. A drifting state replaces `reward` by a Bernoulli sample.
    #[inline]
    fn enter_state(&mut self, state: usize, reward: f64) -> Step<usize> {
        self.state = state;
        let reward = match self
            .reward_probabilities
            .iter()
            .find(|(drifting_state, _)| *drifting_state == state)
        {
            Some(&(_, probability)) => f64::from(sample_uniform(&mut self.rng) < probability),
            None => reward,
        };
        Step { observation: state, reward, terminated: self.mdp.terminal[state], truncated: false }
    }
}

impl Environment for Simulation {
    type Observation = usize;

    fn seed(&mut self, seed: u64, stream: u64) {
        self.rng = create_rng(seed, stream);
        self.reward_probabilities.clear();
    }

    fn reset(&mut self) -> Result<Step<usize>> {
        self.update_reward_probabilities();
        let start_state = self.mdp.starts.get(sample_index(self.mdp.starts.len(), &mut self.rng));
        let start_state = *start_state.ok_or_else(|| Error::data("the world has no start"))?;
        let reward =
            if self.mdp.terminal[start_state] { self.mdp.entry_rewards[start_state] } else { 0.0 };
        Ok(self.enter_state(start_state, reward))
    }

    #[inline]
    fn step(&mut self, action: usize) -> Result<Step<usize>> {
        let (state, terminated) = (self.state, self.mdp.terminal[self.state]);
        let Some(pair) = self.mdp.space.find_pair(state, action).filter(|_| !terminated) else {
            return Ok(Step { observation: state, reward: 0.0, terminated, truncated: false });
        };
        let outcome = sample_outcome(self.mdp.get_outcomes(pair), &mut self.rng);
        let step = self.enter_state(outcome.next, outcome.reward);
        Ok(Step { terminated: step.terminated | outcome.terminates, ..step })
    }
}

/// Samples one of `outcomes` by its probability. A single outcome consumes no random number.
#[inline(always)]
fn sample_outcome(outcomes: &[TransitionOutcome], rng: &mut SeededRng) -> TransitionOutcome {
    if outcomes.len() > 1 {
        let mut remaining_probability = sample_uniform(rng);
        for outcome in &outcomes[1..] {
            remaining_probability -= outcome.probability;
            if remaining_probability < 0.0 {
                return *outcome;
            }
        }
    }
    outcomes[0]
}
