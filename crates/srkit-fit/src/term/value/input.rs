//! One subject's decisions, and the task that their rows imply.

use std::collections::BTreeMap;
use std::sync::Arc;

use srkit_agents::learner::ModelOutcome;
use srkit_agents::{Availability, DependenceTest, RewardFeatures, StateActionSpace};
use srkit_core::markov::States;
use srkit_core::table::MISSING;

use crate::data::{TermAvailability, Trial};
use crate::term::definition::TermInput;

/// One trial's choice and its outcome.
#[derive(Clone, Copy, Debug)]
pub struct Decision {
    /// The index of the state-action pair.
    pub pair: usize,
    pub next_state: usize,
    pub reward: f64,
    /// The index of the transition's reward weight: `next_state`, unless the reward depends on the
    /// action.
    pub reward_feature: usize,
    /// Whether `--world` says that the transition ends the episode in a state that has actions.
    pub terminates: bool,
}

/// A state-action pair, and a state that can follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Transition {
    pub pair: usize,
    pub next_state: usize,
}

/// The prior probability of a [`Transition`], and whether it terminates the episode.
#[derive(Clone, Copy, Debug)]
pub(super) struct PriorOutcome {
    pub probability: f64,
    pub terminates: bool,
}

pub(super) type PriorTransitions = BTreeMap<Transition, PriorOutcome>;

/// Makes the `transitions` of each pair equally probable. They must be sorted and distinct.
pub(super) fn assign_uniform_probabilities(transitions: &[Transition]) -> PriorTransitions {
    let groups = transitions.chunk_by(|left, right| left.pair == right.pair);
    let assign_probabilities = |group: &[Transition]| {
        let outcome = PriorOutcome { probability: 1.0 / group.len() as f64, terminates: false };
        Vec::from_iter(group.iter().map(|&transition| (transition, outcome)))
    };
    groups.flat_map(assign_probabilities).collect()
}

/// Whether the `transitions` in `space` can return to a state.
pub(super) fn has_cycle(space: &StateActionSpace, transitions: &PriorTransitions) -> bool {
    let state_count = space.states().len();
    let (mut successors, mut in_degrees) =
        (vec![Vec::new(); state_count], vec![0usize; state_count]);
    for (transition, _) in transitions.iter().filter(|(_, outcome)| !outcome.terminates) {
        successors[space.get_state(transition.pair)].push(transition.next_state);
        in_degrees[transition.next_state] += 1;
    }
    // Removing states without predecessors leaves only those on or after a cycle.
    let mut removable_states: Vec<usize> =
        (0..state_count).filter(|&state| in_degrees[state] == 0).collect();
    while let Some(state) = removable_states.pop() {
        for &next_state in &successors[state] {
            in_degrees[next_state] -= 1;
            if in_degrees[next_state] == 0 {
                removable_states.push(next_state);
            }
        }
    }
    in_degrees.iter().any(|&degree| degree > 0)
}

/// The task that a learner is given before its first trial.
#[derive(Debug)]
pub struct SubjectTask {
    pub space: Arc<StateActionSpace>,
    /// For each pair, its initial outcomes and their probabilities.
    pub arrivals: Vec<Vec<(ModelOutcome, f64)>>,
    pub reward_feature_count: usize,
}

impl SubjectTask {
    /// Builds the task of the whole table, which all subjects share under revision 1. Rewards are
    /// by state.
    pub(super) fn from_pooled_transitions(
        space: Arc<StateActionSpace>,
        transitions: &PriorTransitions,
    ) -> Self {
        let mut arrivals = vec![Vec::new(); space.pair_count()];
        for (transition, &PriorOutcome { probability, terminates }) in transitions {
            arrivals[transition.pair]
                .push((ModelOutcome { terminates, ..transition.next_state.into() }, probability));
        }
        Self { reward_feature_count: space.states().len(), space, arrivals }
    }

    /// Builds the task from one subject's `transitions`, `slot_pairs` and `decisions`, which index
    /// `table_space`. Converts `slot_pairs` and `decisions` to indices into the task's space.
    pub(super) fn from_subject_transitions(
        table_space: &StateActionSpace,
        transitions: &PriorTransitions,
        slot_pairs: &mut [u32],
        decisions: &mut [Option<Decision>],
    ) -> Self {
        let available_pairs =
            slot_pairs.iter().filter(|&&pair| pair != MISSING).map(|&pair| pair as usize);
        let pairs = sort_unique(
            available_pairs.chain(transitions.keys().map(|transition| transition.pair)),
        );
        let source_states = pairs.iter().map(|&pair| table_space.get_state(pair));
        let states = sort_unique(
            source_states
                .chain(transitions.keys().map(|transition| transition.next_state))
                .chain(decisions.iter().flatten().map(|decision| decision.next_state)),
        );
        let convert_state = |state| states.partition_point(|&other| other < state);
        let convert_pair = |pair| pairs.partition_point(|&other| other < pair);
        let encode_pair = |&pair| {
            [convert_state(table_space.get_state(pair)) as u32, table_space.get_action(pair) as u32]
        };
        let encoded_pairs = pairs.iter().map(encode_pair).collect();
        let space = StateActionSpace::new(
            States::numbered(0, states.len()),
            table_space.actions().clone(),
            encoded_pairs,
        );

        for pair in slot_pairs.iter_mut().filter(|pair| **pair != MISSING) {
            *pair = convert_pair(*pair as usize) as u32;
        }
        let mut dependence_test = DependenceTest::new(&space);
        for decision in decisions.iter_mut().flatten() {
            decision.pair = convert_pair(decision.pair);
            decision.next_state = convert_state(decision.next_state);
            dependence_test.observe_step(decision.pair, decision.next_state, decision.reward);
        }
        let mut features = RewardFeatures::new(&space);
        features.mark_action_dependent(&dependence_test.find_action_dependent_states(&space));
        let mut arrivals = vec![Vec::new(); space.pair_count()];
        for (transition, &PriorOutcome { probability, terminates }) in transitions {
            let (pair, next_state) =
                (convert_pair(transition.pair), convert_state(transition.next_state));
            let reward_feature = features.resolve_feature(pair, next_state);
            arrivals[pair]
                .push((ModelOutcome { next: next_state, terminates, reward_feature }, probability));
        }
        for decision in decisions.iter_mut().flatten() {
            decision.reward_feature = features.resolve_feature(decision.pair, decision.next_state);
        }
        Self { space: Arc::new(space), arrivals, reward_feature_count: features.feature_count() }
    }
}

/// One subject's decisions, as indices into the states and pairs of `task`.
#[derive(Debug)]
pub struct DecisionInput {
    pub task: Arc<SubjectTask>,
    /// The decision in each trial. A trial without one causes no update.
    pub decisions: Vec<Option<Decision>>,
    /// Whether each trial's next state is the state of the following trial, in the same episode.
    pub continues_episode: Vec<bool>,
    /// The options of each state in its first trial.
    pub initial_availability: Availability,
    /// Whether any state has different options in different trials.
    pub has_varying_options: bool,
    /// The pair of each slot, or [`MISSING`].
    pub(super) slot_pairs: Vec<u32>,
    pub(super) options_per_trial: usize,
    /// The number of decisions that led to a non-terminal state other than the following trial's.
    pub(super) discontinuity_count: usize,
    /// The number of states in the whole table.
    pub(super) table_state_count: usize,
}

impl DecisionInput {
    /// Returns the pair of an available `option` in `trial`.
    #[inline(always)]
    pub fn get_pair(&self, trial: Trial, option: usize) -> usize {
        self.slot_pairs[trial.first_slot + option] as usize
    }

    /// Returns the state of the trial at `trial_index`, unless it has no options.
    #[inline]
    pub fn get_state(&self, trial_index: usize) -> Option<usize> {
        let pair = self.get_trial_pairs(trial_index).iter().find(|&&pair| pair != MISSING)?;
        Some(self.task.space.get_state(*pair as usize))
    }

    /// Whether `pair` is an option of the trial at `trial_index`.
    #[inline]
    pub fn is_available(&self, trial_index: usize, pair: usize) -> bool {
        self.get_trial_pairs(trial_index).contains(&(pair as u32))
    }

    /// Records the options of the trial at `trial_index` as those of its state. Returns whether
    /// they differ from the previous ones.
    pub fn update_availability(&self, availability: &mut Availability, trial_index: usize) -> bool {
        let is_available = |pair| self.is_available(trial_index, pair);
        self.get_state(trial_index)
            .is_some_and(|state| availability.update_state(&self.task.space, state, is_available))
    }

    /// Sets `initial_availability` and `has_varying_options` from the trials.
    pub(super) fn infer_availability(&mut self) {
        // In reverse order, each state ends with the options of its first trial.
        let mut availability = Availability::default();
        for trial_index in (0..self.decisions.len()).rev() {
            self.has_varying_options |= self.update_availability(&mut availability, trial_index);
        }
        self.initial_availability = availability;
    }

    #[inline]
    fn get_trial_pairs(&self, trial_index: usize) -> &[u32] {
        &self.slot_pairs[trial_index * self.options_per_trial..][..self.options_per_trial]
    }
}

impl TermInput for DecisionInput {
    #[inline(always)]
    fn get_availability(&self, slot: usize) -> TermAvailability {
        if self.slot_pairs[slot] == MISSING {
            TermAvailability::MissingState
        } else {
            TermAvailability::Available
        }
    }

    fn state_count(&self) -> usize {
        self.table_state_count
    }
}

/// Collects the distinct `items` in ascending order.
pub(super) fn sort_unique<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_unstable();
    items.dedup();
    items
}
