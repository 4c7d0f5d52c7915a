//! `sr(a, b, learn=true)`: an SR that starts as that of a graph, and learns from each move.

use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;
use srkit_core::table::MISSING;
use srkit_core::td::{Count, apply_delta_rule};

use super::config::SuccessorConfig;
use super::matrix::{MatrixKey, MatrixSource, SuccessorCache};
use super::queries::PairQueries;
use crate::data::{
    OPTION, ResolvedTransitionSource, SubjectTrials, TermAvailability, Trial, Variable,
};
use crate::formula::Token;
use crate::term::call::TermCall;
use crate::term::definition::{DescriptionContext, TermDefinition, TermInput, TrainingSignal};
use crate::term::instance::Term;
use crate::term::memory::check_matrix_memory;
use crate::term::online::OnlineTerm;
use crate::term::parameters::DualParameters;
use crate::term::sequence::Query;

const SOURCE_NAME: &str = "`--graph`";

pub(super) fn build_term(call: &TermCall, tokens: [&Token; 2]) -> Result<Term> {
    let scope = call.scope;
    let Some(source) = scope.spec.transition_source.as_ref().filter(|source| source.is_solved())
    else {
        return Err(call.create_error("learn=true needs the `--graph` whose SR it starts from"));
    };
    call.check_settings(&[
        "learn",
        "state",
        "alpha",
        "gamma",
        "count",
        "read",
        "normalise",
        "symmetric",
        "name",
    ])?;
    call.responses.require_choice_sets(&call.factor.name, scope)?;
    let Some(state_token) = call.factor.get_setting("state") else {
        return Err(call.create_error(
            "learn=true needs state=, the column of the state that each move leaves",
        ));
    };
    let states = source.build_states()?;
    let queries = PairQueries::read(call, tokens, &states, SOURCE_NAME)?;
    check_matrix_memory(states.len(), queries.count_columns())
        .map_err(|error| call.annotate_error(error))?;
    let option_token = Token { text: OPTION.into(), span: call.factor.span.clone() };
    let parameters = queries.config.read_parameters(call)?;
    let definition = RelearnedTerm {
        source: source.resolve_subjects(scope.subject_labels)?,
        current_states: scope.read_state_indices(state_token, &states, SOURCE_NAME)?,
        option_states: scope.read_state_indices(&option_token, &states, SOURCE_NAME)?,
        queries,
    };
    if definition.current_states.varies_by_option() {
        return Err(call.create_error("state= must be one column, and not option"));
    }
    Ok(call.create_term(states, &parameters, definition))
}

#[derive(Debug)]
struct RelearnedTerm {
    queries: PairQueries,
    source: ResolvedTransitionSource,
    current_states: Variable<u32>,
    option_states: Variable<u32>,
}

#[derive(Debug)]
struct RelearnedInput {
    /// For each slot, the entry that is read.
    queries: Vec<Query>,
    /// For each slot, the move that is learned if its option is chosen.
    moves: Vec<Query>,
    /// The states whose columns are read. Columns are learned independently, so only these are kept.
    column_states: Vec<usize>,
    /// For each state, its index in `column_states`.
    column_indices: Vec<usize>,
    subject_index: usize,
}

impl TermInput for RelearnedInput {
    #[inline(always)]
    fn get_availability(&self, slot: usize) -> TermAvailability {
        self.queries[slot].get_pair_availability()
    }

    fn state_count(&self) -> usize {
        self.column_indices.len()
    }
}

#[derive(Default)]
struct RelearnedMatrix<const PARTS: usize> {
    /// The graph's SR.
    cache: SuccessorCache<PARTS>,
    /// The kept columns of M, row by row.
    values: Vec<Dual<PARTS>>,
    alpha: Dual<PARTS>,
    gamma: Dual<PARTS>,
}

impl RelearnedTerm {
    fn config(&self) -> &SuccessorConfig {
        &self.queries.config
    }
}

impl TermDefinition for RelearnedTerm {
    type Input = RelearnedInput;

    fn build_input(&self, trials: &SubjectTrials) -> RelearnedInput {
        let (queries, state_count) =
            (self.queries.list_queries(trials), self.config().rule.state_count());
        let mut is_read = vec![self.queries.reads_all_columns(); state_count];
        for query in queries.iter().filter(|query| query.to_state != MISSING) {
            is_read[query.to_state as usize] = true;
        }
        let column_states: Vec<usize> = (0..state_count).filter(|&state| is_read[state]).collect();
        let build_move = |(row, option)| Query {
            from_state: self.current_states.get(row, 0),
            to_state: self.option_states.get(row, option),
        };
        RelearnedInput {
            queries,
            moves: trials.iterate_slots().map(build_move).collect(),
            column_indices: (0..state_count)
                .map(|state| column_states.partition_point(|&other| other < state))
                .collect(),
            column_states,
            subject_index: trials.subject_index,
        }
    }

    fn training_signal(&self) -> TrainingSignal {
        TrainingSignal::Choices
    }

    fn uses_transition_source(&self) -> bool {
        true
    }

    fn varies_by_option(&self) -> bool {
        self.queries.varies_by_option()
    }

    fn describe(&self, context: &DescriptionContext) -> String {
        let origin = format!(
            "initially that of a random walk on the graph, and then learned from each move by \
             temporal differences ({}, {})",
            context.parameters[0], context.parameters[1]
        );
        self.queries.describe_term(context, origin)
    }
}

impl OnlineTerm for RelearnedTerm {
    type State<const PARTS: usize> = RelearnedMatrix<PARTS>;

    fn create_state<const PARTS: usize>(
        &self,
        input: &RelearnedInput,
        parameters: DualParameters<PARTS>,
        recycled_state: Option<RelearnedMatrix<PARTS>>,
        simd_level: SimdLevel,
    ) -> Result<RelearnedMatrix<PARTS>> {
        let [alpha, gamma, _] = parameters.to_array();
        let RelearnedMatrix { mut cache, mut values, .. } = recycled_state.unwrap_or_default();
        let (source, subject_index) = MatrixSource::select(&self.source, input.subject_index, &[]);
        let key = MatrixKey { parameters: [Dual::ZERO, gamma, Dual::ZERO], subject_index };
        let mut matrix = cache.get_matrix(key, self.config(), source, simd_level)?;
        for &column in &input.column_states {
            matrix.solve_column(column)?;
        }
        values.clear();
        for row in 0..input.state_count() {
            values.extend(input.column_states.iter().map(|&column| matrix.get_entry(row, column)));
        }
        Ok(RelearnedMatrix { cache, values, alpha, gamma })
    }

    #[inline(always)]
    fn predict<const PARTS: usize>(
        &self,
        matrix: &RelearnedMatrix<PARTS>,
        input: &RelearnedInput,
        trial: Trial,
        option: usize,
    ) -> Dual<PARTS> {
        let get_entry = |row: usize, column: usize| {
            matrix.values[row * input.column_states.len() + input.column_indices[column]]
        };
        let query = input.queries[trial.first_slot + option];
        self.queries.compute_readout(self.config(), query, matrix.gamma, get_entry).0
    }

    #[inline(always)]
    fn update<const PARTS: usize>(
        &self,
        matrix: &mut RelearnedMatrix<PARTS>,
        input: &RelearnedInput,
        trial: Trial,
        chosen_option: Option<usize>,
    ) {
        let Some(step) = chosen_option.map(|option| input.moves[trial.first_slot + option]) else {
            return;
        };
        if step.get_pair_availability() != TermAvailability::Available {
            return;
        }
        let (from_state, to_state) = (step.from_state as usize, step.to_state as usize);
        let counted_state =
            if self.config().rule.count == Count::Next { to_state } else { from_state };
        let width = input.column_states.len();
        for (index, &column) in input.column_states.iter().enumerate() {
            let target = matrix.gamma * matrix.values[to_state * width + index]
                + f64::from(column == counted_state).into();
            apply_delta_rule(&mut matrix.values[from_state * width + index], target, matrix.alpha);
        }
    }
}
