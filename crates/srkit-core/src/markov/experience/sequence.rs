//! The encoded sequence of one group.

use foldhash::HashMap;

use crate::simd::SimdLevel;
use crate::table::MISSING;

/// The visits and the rewards of one group, in order.
#[derive(Clone, Debug, Default)]
pub struct EncodedSequence {
    /// The visited rows of the matrix, with [`MISSING`] where the sequence breaks.
    ///
    /// A row index is a state, or with actions `state * action_count + action`.
    pub visits: Vec<u32>,
    /// The observed rewards, each with its state.
    pub rewards: Vec<(u32, f64)>,
}

impl EncodedSequence {
    /// Iterates over the pairs of consecutive visits, omitting those across a break.
    pub fn transitions(&self) -> impl Iterator<Item = (u32, u32)> + '_ {
        self.visits
            .windows(2)
            .map(|pair| (pair[0], pair[1]))
            .filter(|&(from, to)| from != MISSING && to != MISSING)
    }

    /// Returns the numbers of transitions and of unbroken runs of them.
    pub(super) fn count_transitions_and_runs(&self) -> (usize, usize) {
        let visits = &self.visits;
        let max_visit = SimdLevel::default().vectorize(
            #[inline(always)]
            || visits.iter().fold(0, |max_visit, &visit| visit.max(max_visit)),
        );
        if max_visit != MISSING {
            return (visits.len().saturating_sub(1), usize::from(visits.len() > 1));
        }
        let runs = visits.split(|&visit| visit == MISSING).filter(|run| run.len() > 1);
        runs.fold((0, 0), |(transition_count, run_count), run| {
            (transition_count + run.len() - 1, run_count + 1)
        })
    }
}

/// Builds an [`EncodedSequence`] from a group's rows.
pub(super) struct SequenceBuilder<'a> {
    is_terminal: &'a [bool],
    /// Until [`SequenceBuilder::into_sequence`], the visits are states.
    sequence: EncodedSequence,
    /// The action of each visit, if actions are recorded.
    actions: Option<Vec<u32>>,
    /// The state from which the sequence can continue, or [`MISSING`].
    current_state: u32,
    missing_action_count: usize,
}

impl<'a> SequenceBuilder<'a> {
    pub fn new(is_terminal: &'a [bool], has_actions: bool) -> Self {
        Self {
            is_terminal,
            sequence: EncodedSequence::default(),
            actions: has_actions.then(Vec::new),
            current_state: MISSING,
            missing_action_count: 0,
        }
    }

    #[inline]
    pub fn end_run(&mut self) {
        if self.current_state != MISSING {
            self.push(MISSING, MISSING);
        }
    }

    #[inline]
    pub fn add_visit(&mut self, state: u32, action: u32) {
        if self.current_state != MISSING
            && self.actions.as_ref().is_some_and(|actions| actions.last() == Some(&MISSING))
        {
            self.missing_action_count += 1;
            self.end_run();
        }
        self.push(state, action);
        if self.is_terminal[state as usize] {
            self.end_run();
        }
    }

    #[inline]
    pub fn add_transition(&mut self, from: u32, action: u32, to: u32) {
        if self.current_state != from {
            self.end_run();
            self.add_visit(from, action);
        } else if let Some(last_action) =
            self.actions.as_mut().and_then(|actions| actions.last_mut())
        {
            *last_action = action;
        }
        self.add_visit(to, MISSING);
    }

    pub fn add_reward(&mut self, state: u32, reward: f64) {
        self.sequence.rewards.push((state, reward));
    }

    pub fn missing_action_count(&self) -> usize {
        self.missing_action_count
    }

    /// Returns the sequence, with each state and its action combined into a row index.
    ///
    /// A sequence's last visit may have no action to bootstrap from. Its fallback, as a sample from
    /// the same policy, is the most recent action in that state, or else the first later one.
    pub fn into_sequence(mut self, action_count: usize) -> EncodedSequence {
        let Some(actions) = self.actions else { return self.sequence };
        let observed_pairs = self
            .sequence
            .visits
            .iter()
            .copied()
            .zip(actions.iter().copied())
            .filter(|(_, action)| *action != MISSING);
        let mut fallback_actions: HashMap<u32, u32> = observed_pairs.rev().collect();
        for (visit, action) in
            self.sequence.visits.iter_mut().zip(actions).filter(|(visit, _)| **visit != MISSING)
        {
            let fallback_action = fallback_actions.entry(*visit).or_insert(0);
            if action != MISSING {
                *fallback_action = action;
            }
            *visit = *visit * action_count as u32 + *fallback_action;
        }
        self.sequence
    }

    #[inline]
    fn push(&mut self, state: u32, action: u32) {
        self.current_state = state;
        self.sequence.visits.push(state);
        if let Some(actions) = &mut self.actions {
            actions.push(action);
        }
    }
}
