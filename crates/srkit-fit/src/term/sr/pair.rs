//! `sr(a, b)`: an SR that is solved on a graph, or learned before the trials.

use srkit_core::simd::SimdLevel;
use srkit_core::{Error, Result};

use super::config::SuccessorConfig;
use super::matrix::{MatrixKey, MatrixSource, SuccessorCache, compute_subject_matrix};
use super::queries::PairQueries;
use crate::data::{ResolvedTransitionSource, SubjectTrials, TermAvailability};
use crate::formula::Token;
use crate::term::call::TermCall;
use crate::term::definition::{
    BatchTerm, DescriptionContext, SubjectMatrix, TermDefinition, TermInput, TermSimulator,
    TrainingSignal,
};
use crate::term::instance::Term;
use crate::term::memory::check_matrix_memory;
use crate::term::output::OutputWriter;
use crate::term::parameters::DualParameters;
use crate::term::sequence::EncodedStates;

const COMMON_SETTINGS: [&str; 7] =
    ["gamma", "count", "read", "normalise", "symmetric", "learn", "name"];
/// The settings that apply only to an SR that is learned from `--experience`.
const LEARNING_SETTINGS: [&str; 5] = ["alpha", "lambda", "init", "trace", "bidirectional"];

pub(super) fn build_term(call: &TermCall, tokens: [&Token; 2]) -> Result<Term> {
    let scope = call.scope;
    let Some(source) = &scope.spec.transition_source else {
        return Err(call.create_error(
            "sr(a, b) needs a `--graph` to solve, or an `--experience` to learn from",
        ));
    };
    let is_solved = source.is_solved();
    for (key, _) in &call.factor.settings {
        if is_solved && LEARNING_SETTINGS.contains(&&*key.text) {
            let message = format!(
                "an SR that is solved on `--graph` learns nothing, so it has no {}",
                key.text
            );
            let error = Error::usage(message).with_hint("learn=true makes it learn from each move");
            return Err(scope.formula.annotate_span(&key.span, error));
        }
    }
    call.check_settings(&[&COMMON_SETTINGS[..], &LEARNING_SETTINGS].concat())?;
    let states = source.build_states()?;
    let source_name = if is_solved {
        "`--graph`"
    } else {
        "`--experience` (`--states` can add states that were never seen)"
    };
    let queries = PairQueries::read(call, tokens, &states, source_name)?;
    let source = source.resolve_subjects(scope.subject_labels)?;
    let has_subject_states = call.has_subject_states()
        && matches!(source, ResolvedTransitionSource::SubjectSequences(_));
    if !has_subject_states {
        let column_count = if is_solved { queries.count_columns() } else { states.len() };
        check_matrix_memory(states.len(), column_count)
            .map_err(|error| call.annotate_error(error))?;
    }
    let [mut alpha, gamma, mut lambda] = queries.config.read_parameters(call)?;
    if is_solved {
        (alpha, lambda) = (alpha.with_fixed_value(0.0), lambda.with_fixed_value(0.0));
    }
    let definition = PairTerm { queries, source, has_subject_states };
    Ok(call.create_term(states, &[alpha, gamma, lambda], definition))
}

#[derive(Debug)]
struct PairTerm {
    queries: PairQueries,
    source: ResolvedTransitionSource,
    /// Whether each subject's SR has only the states in that subject's rows and experience.
    has_subject_states: bool,
}

#[derive(Debug)]
struct PairInput {
    /// Its `visits` are empty unless each subject has their own experience.
    encoded_states: EncodedStates,
    /// The term's settings, for the subject's number of states.
    config: SuccessorConfig,
    /// The index of the subject's entry in the transition source.
    subject_index: usize,
}

impl TermInput for PairInput {
    fn get_availability(&self, slot: usize) -> TermAvailability {
        self.encoded_states.queries[slot].get_pair_availability()
    }

    fn state_count(&self) -> usize {
        self.encoded_states.state_count()
    }
}

impl PairTerm {
    fn get_source<'a>(&'a self, input: &'a PairInput) -> (MatrixSource<'a>, Option<usize>) {
        MatrixSource::select(&self.source, input.subject_index, &input.encoded_states.visits)
    }
}

impl TermDefinition for PairTerm {
    type Input = PairInput;

    fn build_input(&self, trials: &SubjectTrials) -> PairInput {
        let visits = match &self.source {
            ResolvedTransitionSource::SubjectSequences(sequences) => {
                sequences[trials.subject_index].clone()
            }
            _ => Vec::new(),
        };
        let queries = self.queries.list_queries(trials);
        let encoded_states = EncodedStates::new(
            queries,
            visits,
            self.queries.config.rule.state_count(),
            self.has_subject_states,
        );
        let config = self.queries.config.with_state_count(encoded_states.state_count());
        PairInput { encoded_states, config, subject_index: trials.subject_index }
    }

    fn training_signal(&self) -> TrainingSignal {
        TrainingSignal::TransitionSource
    }

    fn varies_by_option(&self) -> bool {
        self.queries.varies_by_option()
    }

    fn describe(&self, context: &DescriptionContext) -> String {
        let gamma = context.parameters[1];
        let origin = match self.source {
            ResolvedTransitionSource::SharedGraph(_) => {
                format!("solved for a random walk on the graph ({gamma})")
            }
            ResolvedTransitionSource::SubjectGraphs(_) => {
                format!("solved for a random walk on the subject's graph ({gamma})")
            }
            ResolvedTransitionSource::SharedSequence(_)
            | ResolvedTransitionSource::SubjectSequences(_) => {
                format!(
                    "learned from earlier experience {}",
                    self.queries.config.describe_learning(context.parameters)
                )
            }
        };
        self.queries.describe_term(context, origin)
    }

    fn check_memory(&self, state_count: usize) -> Result<()> {
        if self.has_subject_states { check_matrix_memory(state_count, state_count) } else { Ok(()) }
    }
}

impl BatchTerm for PairTerm {
    type Workspace<const PARTS: usize> = SuccessorCache<PARTS>;

    fn evaluate<const PARTS: usize>(
        &self,
        _trials: &SubjectTrials,
        input: &PairInput,
        parameters: DualParameters<PARTS>,
        cache: &mut SuccessorCache<PARTS>,
        simd_level: SimdLevel,
        mut output: OutputWriter,
    ) -> Result<()> {
        let (source, subject_index) = self.get_source(input);
        let key = MatrixKey { parameters: parameters.to_array(), subject_index };
        let mut matrix = cache.get_matrix(key, &input.config, source, simd_level)?;
        if input.config.reads_full_row() {
            matrix.solve_all_columns()?;
        }
        for (slot, &query) in input.encoded_states.queries.iter().enumerate() {
            if query.get_pair_availability() != TermAvailability::Available {
                continue;
            }
            matrix.solve_column(query.to_state as usize)?;
            if self.queries.is_symmetric {
                matrix.solve_column(query.from_state as usize)?;
            }
            let get_entry = |row, column| matrix.get_entry(row, column);
            let (value, is_floored) =
                self.queries.compute_readout(&input.config, query, matrix.gamma, get_entry);
            output.set_value(slot, value);
            if is_floored {
                output.mark_floored(slot);
            }
        }
        Ok(())
    }

    fn create_simulator<'a>(
        &'a self,
        _input: &'a PairInput,
        _parameters: DualParameters<1>,
        _simd_level: SimdLevel,
    ) -> Result<Option<Box<dyn TermSimulator + 'a>>> {
        Ok(None)
    }

    fn compute_matrix(
        &self,
        input: &PairInput,
        parameters: DualParameters<1>,
        simd_level: SimdLevel,
    ) -> Result<Option<SubjectMatrix>> {
        let (source, _) = self.get_source(input);
        let states = &input.encoded_states.term_state_indices;
        compute_subject_matrix(&input.config, source, parameters.to_array(), states, simd_level)
            .map(Some)
    }
}
