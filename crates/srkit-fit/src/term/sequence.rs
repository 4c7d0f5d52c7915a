//! The input of terms that follow a sequence of states.

use srkit_core::Result;
use srkit_core::markov::States;
use srkit_core::table::MISSING;

use super::call::TermCall;
use super::definition::{TermInput, TrainingSignal};
use crate::data::{CodedVariable, SubjectTrials, TermAvailability, Trial, Variable};
use crate::formula::Token;

/// The transition whose value a slot holds. Either state may be [`MISSING`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Query {
    pub from_state: u32,
    pub to_state: u32,
}

impl Query {
    /// Returns the availability of a term that needs both states.
    #[inline(always)]
    pub fn get_pair_availability(self) -> TermAvailability {
        if self.from_state == MISSING || self.to_state == MISSING {
            TermAvailability::MissingState
        } else {
            TermAvailability::Available
        }
    }
}

/// One subject's queries and training sequence, as indices into the subject's states.
#[derive(Debug)]
pub(super) struct EncodedStates {
    /// One query for each slot.
    pub queries: Vec<Query>,
    /// The states that the learner visits, with [`MISSING`] between episodes.
    pub visits: Vec<u32>,
    /// For each of the subject's states, its index in the term's states.
    pub term_state_indices: Vec<u32>,
}

impl EncodedStates {
    /// Takes `queries` and `visits` that index the term's `state_count` states. If
    /// `has_subject_states`, recodes them to index only the states that they contain, in the same
    /// order.
    pub fn new(
        mut queries: Vec<Query>,
        mut visits: Vec<u32>,
        state_count: usize,
        has_subject_states: bool,
    ) -> Self {
        let mut term_state_indices: Vec<u32> = (0..state_count as u32).collect();
        if !has_subject_states {
            return Self { queries, visits, term_state_indices };
        }
        let mut is_present = vec![false; state_count];
        for state in
            queries.iter().flat_map(|query| [&query.from_state, &query.to_state]).chain(&visits)
        {
            if let Some(flag) = is_present.get_mut(*state as usize) {
                *flag = true;
            }
        }
        term_state_indices.retain(|&state| is_present[state as usize]);
        term_state_indices.shrink_to_fit();
        // The kernels need a state even if all of the subject's are missing.
        if term_state_indices.is_empty() {
            term_state_indices.push(0);
        }
        let mut new_codes = vec![MISSING; state_count];
        for (code, &state) in (0..).zip(&term_state_indices) {
            new_codes[state as usize] = code;
        }
        for state in queries
            .iter_mut()
            .flat_map(|query| [&mut query.from_state, &mut query.to_state])
            .chain(&mut visits)
        {
            *state = new_codes.get(*state as usize).copied().unwrap_or(MISSING);
        }
        Self { queries, visits, term_state_indices }
    }

    pub fn state_count(&self) -> usize {
        self.term_state_indices.len()
    }
}

/// The argument of a sequence term: a column of states, or `option`, whose sequence is that of the
/// choices.
#[derive(Debug)]
pub(super) struct StateColumn {
    /// The states of all subjects together.
    pub states: States,
    /// Whether each subject's learner has only the states in that subject's rows.
    pub has_subject_states: bool,
    codes: Variable<u32>,
}

impl StateColumn {
    /// Reads the argument `token` of `call`.
    pub fn read(call: &TermCall, token: &Token) -> Result<Self> {
        let CodedVariable { levels: states, codes } = call.scope.read_states(token)?;
        Ok(Self { states, has_subject_states: call.has_subject_states(), codes })
    }

    pub fn varies_by_option(&self) -> bool {
        self.codes.varies_by_option()
    }

    pub fn training_signal(&self) -> TrainingSignal {
        if self.varies_by_option() { TrainingSignal::Choices } else { TrainingSignal::Columns }
    }

    /// Encodes one subject's `trials`.
    pub fn build_input(&self, trials: &SubjectTrials) -> SequenceInput {
        let (mut queries, mut visits) = (Vec::new(), Vec::new());
        for (trial, &row) in trials.iter().zip(&trials.rows) {
            if trial.starts_episode {
                visits.push(MISSING);
            }
            let from = visits.last().copied().unwrap_or(MISSING);
            queries.extend(
                (0..trials.options_per_trial).map(|option| Query {
                    from_state: from,
                    to_state: self.codes.get(row, option),
                }),
            );
            let option =
                if self.varies_by_option() { trials.get_chosen_option(trial) } else { Some(0) };
            let state = option.map_or(MISSING, |option| self.codes.get(row, option));
            visits.push(state);
        }
        SequenceInput {
            encoded_states: EncodedStates::new(
                queries,
                visits,
                self.states.len(),
                self.has_subject_states,
            ),
            trial_count: trials.rows.len(),
            follows_choices: self.varies_by_option(),
        }
    }
}

/// One subject's sequence of states. `encoded_states.visits` has one entry for each trial, after a
/// [`MISSING`] if the trial starts an episode.
#[derive(Debug)]
pub(super) struct SequenceInput {
    pub encoded_states: EncodedStates,
    trial_count: usize,
    /// Whether a trial visits its chosen option, as opposed to its state in a column.
    follows_choices: bool,
}

impl SequenceInput {
    pub fn trial_count(&self) -> usize {
        self.trial_count
    }

    /// Returns the state of `option` in `trial`, or [`MISSING`].
    #[inline(always)]
    pub fn get_state(&self, trial: Trial, option: usize) -> u32 {
        self.encoded_states.queries[trial.first_slot + option].to_state
    }

    /// Returns the state that `trial` visits given `chosen_option`. [`MISSING`] breaks the
    /// sequence.
    #[inline(always)]
    pub fn get_visited_state(&self, trial: Trial, chosen_option: Option<usize>) -> u32 {
        let option = if self.follows_choices { chosen_option } else { Some(0) };
        option.map_or(MISSING, |option| self.get_state(trial, option))
    }
}

impl TermInput for SequenceInput {
    #[inline(always)]
    fn get_availability(&self, slot: usize) -> TermAvailability {
        match self.encoded_states.queries[slot] {
            Query { to_state: MISSING, .. } => TermAvailability::MissingState,
            Query { from_state: MISSING, .. } => TermAvailability::EpisodeStart,
            _ => TermAvailability::Available,
        }
    }

    fn state_count(&self) -> usize {
        self.encoded_states.state_count()
    }
}
