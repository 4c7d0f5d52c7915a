//! Reading decisions from a table's states, options, choices and rewards.

use std::sync::Arc;

use srkit_agents::{Availability, StateActionSpace};
use srkit_core::markov::States;
use srkit_core::message::quote_text;
use srkit_core::table::{MISSING, Table};
use srkit_core::{Error, Result};

use super::input::{
    Decision, DecisionInput, PriorTransitions, SubjectTask, Transition,
    assign_uniform_probabilities, has_cycle, sort_unique,
};
use super::world::{WorldColumns, format_pair, list_outcomes, warn_of_frequencies};
use crate::data::{MAX_MAGNITUDE, SubjectTrials, Variable};
use crate::formula::Token;
use crate::revision::Revision;
use crate::term::call::TermCall;

/// The arguments of a value term that name columns.
pub(super) struct DecisionColumns<'a> {
    pub state: &'a Token,
    pub reward: &'a Token,
    /// It may be `option`, if each option is itself the next state.
    pub next_state: &'a Token,
}

/// The decisions of the whole table. Its states and pairs only encode the table: learning uses
/// each subject's [`SubjectTask`].
#[derive(Debug)]
pub(super) struct DecisionTable {
    /// Each state, with every option that it has anywhere in the table.
    pub space: Arc<StateActionSpace>,
    /// The pair of each row and option, or [`MISSING`].
    pairs: Variable<u32>,
    /// The decision in each row.
    decisions: Vec<Option<Decision>>,
    /// The state that each option leads to, if the options are themselves the next states.
    option_states: Option<Variable<u32>>,
    /// Under revision 1, the task that all subjects share.
    pooled_task: Option<Arc<SubjectTask>>,
    /// The transitions of `--world`, if the term uses it.
    world: Option<PriorTransitions>,
}

impl DecisionTable {
    /// Reads the `columns` of `call`, and adds the states and actions of `world_table`.
    ///
    /// # Errors
    ///
    /// Fails at a scored choice that has no next state or reward.
    pub fn read(
        call: &TermCall,
        columns: &DecisionColumns,
        world_table: Option<&Table>,
    ) -> Result<Self> {
        let TermCall { scope, responses, .. } = *call;
        let table = &scope.spec.table;
        let option_count = scope.spec.options.options.len();
        let choice_sets = responses.require_choice_sets(columns.state, scope)?;
        let from_levels = scope.read_category(columns.state)?.levels;
        let to_levels = scope.read_category(columns.next_state)?.levels;
        let world_columns = world_table.map(WorldColumns::read).transpose()?;
        let world_states = world_columns
            .iter()
            .flat_map(|world| [world.states.levels(), world.next_states.levels()]);
        let states = States::union(
            [from_levels.labels(), to_levels.labels()].into_iter().chain(world_states),
        );
        let world_actions = world_columns.iter().map(|world| world.actions.levels());
        let actions = States::union([choice_sets.levels.labels()].into_iter().chain(world_actions));
        let action_indices = actions.positions(choice_sets.levels.labels())?;
        let action_codes = choice_sets
            .codes
            .map(|code| action_indices.get(code as usize).map_or(MISSING, |&index| index as u32));
        let from_states = scope.read_state_indices(columns.state, &states, "")?;
        let next_states = scope.read_state_indices(columns.next_state, &states, "")?;
        let rewards = scope.read_numbers(columns.reward)?;
        for (token, varies_by_option) in [
            (columns.state, from_states.varies_by_option()),
            (columns.reward, rewards.varies_by_option()),
        ] {
            if varies_by_option {
                let error = Error::usage("this must be one column, and not option");
                return Err(scope.formula.annotate_span(&token.span, error));
            }
        }

        let get_state_action = |row: usize, option: usize| {
            Some([from_states.get(row, 0), action_codes.get(row, option)])
                .filter(|codes| !codes.contains(&MISSING))
        };
        let slots = (0..table.row_count())
            .flat_map(|row| (0..option_count).map(move |option| (row, option)));
        let state_actions =
            (slots.clone().filter_map(|(row, option)| get_state_action(row, option)))
                .chain(world_columns.iter().flat_map(|world| world.encode_pairs(&states, &actions)))
                .collect();
        let space = Arc::new(StateActionSpace::new(states, actions, state_actions));
        let world = world_columns.map(|world| world.encode_transitions(&space)).transpose()?;
        let pairs = Variable::from_fn(table.row_count(), option_count, |row, option| {
            get_state_action(row, option)
                .and_then(|[state, action]| space.find_pair(state as usize, action as usize))
                .map_or(MISSING, |pair| pair as u32)
        });

        let read_decision = |row: usize| {
            let option = responses.values[row] as usize;
            if responses.values[row].is_nan() || pairs.get(row, option) == MISSING {
                return Ok(None);
            }
            let (next_state, reward) = (next_states.get(row, option), rewards.get(row, 0));
            if next_state != MISSING && reward.abs() < MAX_MAGNITUDE {
                let (pair, next_state) = (pairs.get(row, option) as usize, next_state as usize);
                let outcome =
                    world.as_ref().and_then(|world| world.get(&Transition { pair, next_state }));
                let terminates = outcome.is_some_and(|outcome| outcome.terminates);
                return Ok(Some(Decision {
                    pair,
                    next_state,
                    reward,
                    reward_feature: next_state,
                    terminates,
                }));
            }
            if !responses.score_mask[row] {
                return Ok(None);
            }
            let (column, message) = if next_state == MISSING {
                (
                    columns.next_state,
                    "the choice has no next state; give each end of a trial a terminal state"
                        .into(),
                )
            } else if reward.is_nan() {
                (columns.reward, "the choice has no reward; write 0 where there was none".into())
            } else {
                let reward = quote_text(format!("{reward:e}"));
                (
                    columns.reward,
                    format!(
                        "the reward {reward} is too large: its magnitude must be below \
                         {MAX_MAGNITUDE:e}"
                    ),
                )
            };
            Err(Error::data(message)
                .with_location(table.row_locations.format_cell_location(row, &column.text)))
        };
        let decisions = (0..table.row_count()).map(read_decision).collect::<Result<_>>()?;

        let option_states = next_states.varies_by_option().then_some(next_states);
        let mut decision_table =
            Self { space, pairs, decisions, option_states, pooled_task: None, world };
        if scope.revision == Revision::V1 {
            let transitions = decision_table.list_transitions(slots);
            let task =
                SubjectTask::from_pooled_transitions(decision_table.space.clone(), &transitions);
            decision_table.pooled_task = Some(Arc::new(task));
        }
        Ok(decision_table)
    }

    /// Encodes one subject's `trials`.
    pub fn build_input(&self, trials: &SubjectTrials) -> DecisionInput {
        let mut slot_pairs: Vec<_> =
            trials.iterate_slots().map(|(row, option)| self.pairs.get(row, option)).collect();
        let mut decisions: Vec<_> = trials.rows.iter().map(|&row| self.decisions[row]).collect();
        let mut continues_episode = vec![false; decisions.len()];
        let mut discontinuity_count = 0;
        for trial in trials.iter().filter(|trial| !trial.starts_episode) {
            let pair = slot_pairs[trial.first_slot..][..trials.options_per_trial]
                .iter()
                .find(|&&pair| pair != MISSING);
            let (Some(previous_decision), Some(&pair)) = (decisions[trial.index - 1], pair) else {
                continue;
            };
            if previous_decision.next_state == self.space.get_state(pair as usize) {
                continues_episode[trial.index - 1] = true;
            } else if !self.space.get_pairs(previous_decision.next_state).is_empty() {
                discontinuity_count += 1;
            }
        }
        let task = self.pooled_task.clone().unwrap_or_else(|| {
            let transitions = self.list_transitions(trials.iterate_slots());
            Arc::new(SubjectTask::from_subject_transitions(
                &self.space,
                &transitions,
                &mut slot_pairs,
                &mut decisions,
            ))
        });
        let mut input = DecisionInput {
            task,
            decisions,
            continues_episode,
            initial_availability: Availability::default(),
            has_varying_options: false,
            slot_pairs,
            options_per_trial: trials.options_per_trial,
            discontinuity_count,
            table_state_count: self.space.states().len(),
        };
        // Under revision 1, every option of a state is always available to the learner.
        if self.pooled_task.is_none() {
            input.infer_availability();
        }
        input
    }

    /// Checks that every option in `table` is an action of `--world`, and unless the planner
    /// `learns_transitions` that every observed transition is possible there. Returns a warning if
    /// their frequencies then contradict it.
    pub fn check_world(&self, table: &Table, learns_transitions: bool) -> Result<Option<String>> {
        let Some(world) = &self.world else { return Ok(None) };
        let get_transition = |&Decision { pair, next_state, .. }| Transition { pair, next_state };
        for (row, option) in self.iterate_slots() {
            let pair = self.pairs.get(row, option);
            let error = if pair != MISSING && list_outcomes(world, pair as usize).next().is_none() {
                Error::data(format!(
                    "`--world` does not have {}",
                    format_pair(&self.space, pair as usize)
                ))
                .with_hint(
                    "its states and actions must have the labels of the rows' states and options",
                )
            } else if let Some(decision) = &self.decisions[row]
                && !learns_transitions
                && !world.contains_key(&get_transition(decision))
            {
                Error::data(format!(
                    "{} led to {}, which is impossible in `--world`",
                    format_pair(&self.space, decision.pair),
                    quote_text(&self.space.states().labels()[decision.next_state])
                ))
                .with_hint("correct the world, or let the planner learn with an alpha above 0")
            } else {
                continue;
            };
            return Err(error.with_location(table.row_locations.format_row_location(row)));
        }
        let transitions = self.decisions.iter().flatten().map(get_transition);
        Ok(warn_of_frequencies(world, &self.space, transitions).filter(|_| !learns_transitions))
    }

    /// Whether the transitions of all subjects together, or those of `--world`, can return to a state.
    pub fn has_cycle(&self) -> bool {
        let mut transitions = self.list_observed_transitions(self.iterate_slots());
        transitions.extend(self.world.iter().flatten());
        has_cycle(&self.space, &transitions)
    }

    pub fn has_world(&self) -> bool {
        self.world.is_some()
    }

    /// Iterates over each row and option.
    fn iterate_slots(&self) -> impl Iterator<Item = (usize, usize)> {
        let option_count = self.pairs.column_count();
        (0..self.decisions.len())
            .flat_map(move |row| (0..option_count).map(move |option| (row, option)))
    }

    /// Returns the transitions of `--world`, or else those in `slots`.
    fn list_transitions(&self, slots: impl Iterator<Item = (usize, usize)>) -> PriorTransitions {
        self.world.clone().unwrap_or_else(|| self.list_observed_transitions(slots))
    }

    /// Returns the transitions in `slots`, as equally probable. A slot is a row and an option.
    fn list_observed_transitions(
        &self,
        slots: impl Iterator<Item = (usize, usize)>,
    ) -> PriorTransitions {
        assign_uniform_probabilities(&sort_unique(slots.filter_map(|(row, option)| {
            match &self.option_states {
                Some(states) => {
                    let pair = self.pairs.get(row, option);
                    (pair != MISSING).then(|| Transition {
                        pair: pair as usize,
                        next_state: states.get(row, option) as usize,
                    })
                }
                None if option == 0 => self.decisions[row]
                    .map(|Decision { pair, next_state, .. }| Transition { pair, next_state }),
                None => None,
            }
        })))
    }
}
