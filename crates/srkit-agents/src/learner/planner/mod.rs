//! Model-based learning: p\[s, a\] += α(eₛ′ − p\[s, a\]), w += α_r(r − w), and Q = p·(w + γ·max Q).

mod adaptive;
mod model;
mod policy_iteration;

use std::collections::VecDeque;
use std::sync::Arc;

pub use adaptive::AdaptivePlanner;
use model::Model;
pub use model::ModelOutcome;
use serde::{Deserialize, Serialize};
use srkit_core::dual::Dual;
use srkit_core::td::apply_delta_rule;
use srkit_core::{Error, Result};

use crate::{Availability, StateActionSpace};

/// A value that changes by less than this fraction of itself has converged.
const TOLERANCE: f64 = 1e-12;
/// A value below this fraction of the largest reward is set to 0. Otherwise a value that decays
/// toward 0 would never meet the relative tolerance.
const MIN_RELATIVE_VALUE: f64 = 1e-60;
/// A probability, or a reward relative to the largest, that decays below this is set to 0.
/// Otherwise its residual value would keep a greedy agent at a new wall, or at a former reward,
/// indefinitely.
const FLUSH_TO_ZERO_THRESHOLD: f64 = 1e-15;
/// Beyond this horizon 1/(1 − γ), values that have not converged within the backup limit may be
/// unbounded.
const MAX_HORIZON: f64 = 1e4;
const BACKUPS_BETWEEN_CHECKS: usize = 1 << 14;

/// A learned model and its optimal values. Asynchronous value iteration propagates a change only as
/// far as it alters the values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Planner<const PARTS: usize = 1> {
    model: Model<PARTS>,
    alpha: Dual<PARTS>,
    reward_alpha: Dual<PARTS>,
    predecessors: Vec<Vec<usize>>,
    /// For each reward feature after those of the states, the state that its transition leaves.
    feature_sources: Vec<usize>,
    #[serde(rename = "largest_reward")]
    max_abs_reward: f64,
    values: Vec<Dual<PARTS>>,
    /// Each state's value, as last propagated to its predecessors.
    #[serde(rename = "best")]
    state_values: Vec<Dual<PARTS>>,
    /// The states whose values are out of date.
    stale: VecDeque<usize>,
    is_stale: Vec<bool>,
}

impl<const PARTS: usize> Planner<PARTS> {
    /// Creates a planner with an empty model.
    pub fn new(
        space: Arc<StateActionSpace>,
        [alpha, gamma, reward_alpha]: [Dual<PARTS>; 3],
    ) -> Self {
        let (state_count, pair_count) = (space.states().len(), space.pair_count());
        let model = Model {
            space,
            gamma,
            outcomes: vec![Vec::new(); pair_count],
            bonuses: vec![0.0; pair_count],
            rewards: vec![Dual::ZERO; state_count],
            is_terminal: vec![false; state_count],
            availability: Availability::default(),
        };
        Self {
            model,
            alpha,
            reward_alpha,
            predecessors: vec![Vec::new(); state_count],
            feature_sources: Vec::new(),
            max_abs_reward: 0.0,
            values: vec![Dual::ZERO; pair_count],
            state_values: vec![Dual::ZERO; state_count],
            stale: VecDeque::new(),
            is_stale: vec![false; state_count],
        }
    }

    /// Restores the state that [`Self::new`] creates from these arguments, reusing the allocations.
    pub fn reset(
        &mut self,
        space: Arc<StateActionSpace>,
        [alpha, gamma, reward_alpha]: [Dual<PARTS>; 3],
    ) {
        let (state_count, pair_count) = (space.states().len(), space.pair_count());
        let model = &mut self.model;
        (model.space, model.gamma, model.availability) = (space, gamma, Availability::default());
        reset_lists(&mut model.outcomes, pair_count);
        reset_vector(&mut model.bonuses, pair_count, 0.0);
        reset_vector(&mut model.rewards, state_count, Dual::ZERO);
        reset_vector(&mut model.is_terminal, state_count, false);
        (self.alpha, self.reward_alpha, self.max_abs_reward) = (alpha, reward_alpha, 0.0);
        reset_lists(&mut self.predecessors, state_count);
        self.feature_sources.clear();
        reset_vector(&mut self.values, pair_count, Dual::ZERO);
        reset_vector(&mut self.state_values, state_count, Dual::ZERO);
        self.stale.clear();
        reset_vector(&mut self.is_stale, state_count, false);
    }

    /// Sets the prior of `pair`: its `outcomes` with their probabilities, and a fixed `bonus`
    /// reward for taking it.
    ///
    /// An outcome may be given as the index of the next state.
    pub fn set_prior_transitions(
        &mut self,
        pair: usize,
        outcomes: impl Iterator<Item = (impl Into<ModelOutcome>, f64)>,
        bonus: f64,
    ) {
        let state = self.model.space.get_state(pair);
        for (outcome, probability) in outcomes {
            let outcome = outcome.into();
            self.register_feature(state, outcome.reward_feature);
            self.model.outcomes[pair].push((outcome, probability.into()));
            let predecessors = &mut self.predecessors[outcome.next];
            if predecessors.last() != Some(&state) {
                predecessors.push(state);
            }
        }
        self.model.bonuses[pair] = bonus;
        self.max_abs_reward = self.max_abs_reward.max(bonus.abs());
        self.enqueue_state(state);
    }

    /// Returns the value of `pair` as of the last [`Planner::plan`].
    #[inline]
    pub fn get_value(&self, pair: usize) -> Dual<PARTS> {
        self.values[pair]
    }

    /// Learns that `pair` led to `outcome`, and returns 1 minus its probability.
    ///
    /// The first step of a pair has the learning rate 1.
    #[inline]
    pub fn learn_step(&mut self, pair: usize, outcome: impl Into<ModelOutcome>) -> f64 {
        let (observed_outcome, state): (ModelOutcome, _) =
            (outcome.into(), self.model.space.get_state(pair));
        self.register_feature(state, observed_outcome.reward_feature);
        let is_observed = |candidate: &ModelOutcome| {
            (candidate.next, candidate.terminates)
                == (observed_outcome.next, observed_outcome.terminates)
        };
        let outcomes = &mut self.model.outcomes[pair];
        let (is_new, is_deterministic) = (outcomes.is_empty(), outcomes.len() == 1);
        match outcomes.iter_mut().find(|(candidate, _)| is_observed(candidate)) {
            Some((candidate, _)) if is_deterministic && *candidate == observed_outcome => {
                return 0.0;
            }
            Some((candidate, _)) => *candidate = observed_outcome,
            None => {
                outcomes.push((observed_outcome, f64::from(is_new).into()));
                let predecessors = &mut self.predecessors[observed_outcome.next];
                if !predecessors.contains(&state) {
                    predecessors.push(state);
                }
            }
        }
        let mut prediction_error = f64::from(is_new);
        for (candidate, probability) in outcomes.iter_mut() {
            prediction_error = prediction_error.max(apply_delta_rule(
                probability,
                f64::from(is_observed(candidate)).into(),
                self.alpha,
            ));
        }
        outcomes.retain(|(candidate, probability)| {
            is_observed(candidate) || probability.l1_norm() > FLUSH_TO_ZERO_THRESHOLD
        });
        self.enqueue_state(state);
        prediction_error
    }

    /// Moves the weight of `feature` toward `reward`, and returns the prediction error.
    ///
    /// The feature is a state, or that of an [`ModelOutcome`] given earlier.
    #[inline]
    pub fn learn_reward(&mut self, feature: usize, reward: f64) -> f64 {
        let weight = &mut self.model.rewards[feature];
        let previous_weight = *weight;
        let error = apply_delta_rule(weight, reward.into(), self.reward_alpha);
        self.max_abs_reward = self.max_abs_reward.max(reward.abs());
        if reward == 0.0 && weight.l1_norm() < FLUSH_TO_ZERO_THRESHOLD * self.max_abs_reward {
            *weight = Dual::ZERO;
        }
        if *weight != previous_weight {
            match feature.checked_sub(self.state_values.len()) {
                Some(index) => self.enqueue_state(self.feature_sources[index]),
                None => self.enqueue_predecessors(feature),
            }
        }
        error
    }

    /// Records whether entering `state` terminates the episode.
    pub(crate) fn set_terminal(&mut self, state: usize, is_terminal: bool) {
        if std::mem::replace(&mut self.model.is_terminal[state], is_terminal) != is_terminal {
            self.enqueue_state(state);
        }
    }

    /// Restricts planning in `state` to the pairs for which `is_available` holds.
    pub fn set_available_pairs(&mut self, state: usize, is_available: impl Fn(usize) -> bool) {
        if self.model.availability.update_state(&self.model.space, state, is_available) {
            self.enqueue_state(state);
        }
    }

    /// Brings the values up to date, and calls `check_cancelled` periodically.
    ///
    /// # Errors
    /// Fails if the values grow without bound, or with the error of `check_cancelled`.
    pub fn plan(&mut self, mut check_cancelled: impl FnMut() -> Result<()>) -> Result<()> {
        if self.stale.is_empty() {
            return Ok(());
        }
        let (horizon, state_count) = (self.compute_horizon(), self.state_values.len());
        // Enough sweeps for any error to fall below `MIN_RELATIVE_VALUE`. Only rounding errors
        // could require more.
        let sweep_count = state_count + (200.0 * horizon.min(MAX_HORIZON)) as usize;
        let mut remaining_backups = sweep_count.saturating_mul(state_count);
        while remaining_backups > 0 {
            remaining_backups -= self.back_up_states(remaining_backups.min(BACKUPS_BETWEEN_CHECKS));
            if self.stale.is_empty() {
                return Ok(());
            }
            check_cancelled()?;
        }
        for state in self.stale.drain(..) {
            self.is_stale[state] = false;
        }
        if horizon > MAX_HORIZON {
            let error = Error::data(
                "value iteration did not converge, since rewards can accumulate without bound",
            );
            return Err(error.with_hint("lower gamma"));
        }
        Ok(())
    }

    /// Applies Bellman backups to up to `max_count` stale states, and returns their number.
    fn back_up_states(&mut self, max_count: usize) -> usize {
        for backup_count in 0..max_count {
            let Some(state) = self.stale.pop_front() else { return backup_count };
            self.is_stale[state] = false;
            for pair in self.model.space.get_pairs(state) {
                self.values[pair] = self
                    .model
                    .compute_action_value(pair, |next_state| self.state_values[next_state]);
            }
            let state_value =
                super::find_max(self.model.list_choices(state).map(|pair| self.values[pair]));
            let state_value = if state_value.l1_norm() < MIN_RELATIVE_VALUE * self.max_abs_reward {
                Dual::ZERO
            } else {
                state_value
            };
            if (state_value - self.state_values[state]).l1_norm()
                > TOLERANCE * state_value.l1_norm()
            {
                self.state_values[state] = state_value;
                self.enqueue_predecessors(state);
            }
        }
        max_count
    }

    fn compute_horizon(&self) -> f64 {
        (1.0 - self.model.gamma.value()).recip()
    }

    /// Adds a weight for `feature` if it belongs to a transition, which leaves the state `source`.
    #[inline]
    fn register_feature(&mut self, source: usize, feature: usize) {
        let Some(index) = feature.checked_sub(self.state_values.len()) else { return };
        if self.feature_sources.len() <= index {
            self.feature_sources.resize(index + 1, source);
            self.model.rewards.resize(feature + 1, Dual::ZERO);
        }
        self.feature_sources[index] = source;
    }

    #[inline(always)]
    fn enqueue_predecessors(&mut self, state: usize) {
        for index in 0..self.predecessors[state].len() {
            self.enqueue_state(self.predecessors[state][index]);
        }
    }

    #[inline]
    fn enqueue_state(&mut self, state: usize) {
        if !std::mem::replace(&mut self.is_stale[state], true) {
            self.stale.push_back(state);
        }
    }
}

fn reset_vector<T: Clone>(vector: &mut Vec<T>, length: usize, value: T) {
    vector.clear();
    vector.resize(length, value);
}

/// Makes `lists` hold `count` empty lists, and retains their capacity.
fn reset_lists<T>(lists: &mut Vec<Vec<T>>, count: usize) {
    lists.resize_with(count, Vec::new);
    for list in lists {
        list.clear();
    }
}
