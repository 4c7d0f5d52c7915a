//! A replay buffer of the recent outcomes of each state-action pair.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use srkit_core::random::{SeededRng, sample_index, sample_uniform};

use super::interface::Transition;
use super::settings::ReplayStrategy;

/// The rate at which the probability of replay decays with a sample's age. With a rate of 1/5,
/// Dyna-Q would never learn a detour.
const RECENCY_DECAY_RATE: f64 = 5.0;
/// The number of samples per pair under [`ReplayStrategy::Uniform`].
const UNIFORM_CAPACITY: usize = 256;
/// The number of samples per pair otherwise. No random draw is small enough to select an older one.
const RECENT_CAPACITY: usize = 8;

/// One outcome of a pair.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub reward: f64,
    pub next: usize,
    pub next_pair: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct ReplayBuffer {
    /// The samples of each pair, latest first.
    samples: Vec<VecDeque<Sample>>,
    /// The pairs that have a sample.
    #[serde(rename = "seen")]
    pub visited_pairs: Vec<usize>,
    is_uniform: bool,
}

impl ReplayBuffer {
    pub fn new(pair_count: usize, strategy: ReplayStrategy) -> Self {
        Self {
            samples: vec![VecDeque::new(); pair_count],
            visited_pairs: Vec::new(),
            is_uniform: strategy == ReplayStrategy::Uniform,
        }
    }

    pub fn push(&mut self, &Transition { pair, reward, next, next_pair, .. }: &Transition) {
        let samples = &mut self.samples[pair];
        if samples.is_empty() {
            self.visited_pairs.push(pair);
        }
        let capacity = if self.is_uniform { UNIFORM_CAPACITY } else { RECENT_CAPACITY };
        samples.truncate(capacity - 1);
        samples.push_front(Sample { reward, next, next_pair });
    }

    /// Returns the latest sample of a visited `pair`.
    pub fn get_latest(&self, pair: usize) -> Sample {
        self.samples[pair][0]
    }

    /// Returns the next state of each terminating sample of `pair`, with the fraction of the pair's
    /// samples that it makes up.
    pub fn list_terminations(&self, pair: usize) -> impl Iterator<Item = (usize, f64)> {
        let fraction = 1.0 / self.samples[pair].len() as f64;
        self.samples[pair]
            .iter()
            .filter(|sample| sample.next_pair.is_none())
            .map(move |sample| (sample.next, fraction))
    }

    /// Returns a uniformly random visited pair and one of its samples, or `None` if there is none.
    #[inline]
    pub fn sample_transition(&self, rng: &mut SeededRng) -> Option<(usize, Sample)> {
        let pair = *self.visited_pairs.get(sample_index(self.visited_pairs.len(), rng))?;
        let samples = &self.samples[pair];
        let age = if self.is_uniform {
            sample_index(samples.len(), rng)
        } else {
            sample_age(rng) % samples.len()
        };
        Some((pair, samples[age]))
    }

    /// Sets the reward of every sample that enters `state`, and returns the pairs whose latest
    /// sample does.
    pub fn set_entry_reward(&mut self, state: usize, reward: f64) -> Vec<usize> {
        for sample in self.samples.iter_mut().flatten() {
            if sample.next == state {
                sample.reward = reward;
            }
        }
        self.visited_pairs
            .iter()
            .copied()
            .filter(|&pair| self.get_latest(pair).next == state)
            .collect()
    }
}

/// Samples an age from a geometric distribution.
#[inline]
fn sample_age(rng: &mut SeededRng) -> usize {
    let draw = sample_uniform(rng);
    // Nearly every draw gives the age 0, and needs no logarithm.
    if draw > 0.01 { 0 } else { (-draw.ln() / RECENCY_DECAY_RATE) as usize }
}
