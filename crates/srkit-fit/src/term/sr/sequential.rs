//! `sr(s)`: an SR that is learned from the subject's own trials, and read before each step.

use std::ops::Range;

use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::memory::Buffer;
use srkit_core::simd::SimdLevel;
use srkit_core::table::MISSING;
use srkit_core::td::{Learner, MatrixView, SequencePass, SequenceWorkspace, Setting, StepObserver};

use super::config::{Readout, SuccessorConfig};
use super::matrix::{MatrixSource, compute_subject_matrix};
use crate::data::{SubjectTrials, TermAvailability, Trial};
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
use crate::term::sequence::{Query, SequenceInput, StateColumn};

pub(super) fn build_term(call: &TermCall, argument: &Token) -> Result<Term> {
    call.check_settings(&[
        "alpha",
        "gamma",
        "lambda",
        "count",
        "init",
        "trace",
        "bidirectional",
        "read",
        "normalise",
        "name",
    ])?;
    let column = StateColumn::read(call, argument)?;
    let state_count = column.states.len();
    if !column.has_subject_states {
        check_matrix_memory(state_count, state_count)
            .map_err(|error| call.annotate_error(error))?;
    }
    let readouts = [
        Readout::Probability,
        Readout::Counts,
        Readout::Surprisal,
        Readout::Entropy,
        Readout::Error,
    ];
    let config = SuccessorConfig::read(call, state_count, &readouts)?;
    let parameters = config.read_parameters(call)?;
    Ok(call.create_term(column.states.clone(), &parameters, SequentialTerm { column, config }))
}

#[derive(Debug)]
struct SequentialTerm {
    column: StateColumn,
    config: SuccessorConfig,
}

#[derive(Debug)]
struct SequentialInput {
    sequence: SequenceInput,
    /// For each entry of the sequence's `visits`, the first slot of its trial.
    first_slots: Vec<u32>,
    /// The ranges of the sequence's `visits` between resets of the learner.
    segments: Vec<Range<usize>>,
    /// The term's settings, for the subject's number of states.
    config: SuccessorConfig,
}

impl TermInput for SequentialInput {
    fn get_availability(&self, slot: usize) -> TermAvailability {
        self.sequence.get_availability(slot)
    }

    fn state_count(&self) -> usize {
        self.sequence.state_count()
    }
}

impl TermDefinition for SequentialTerm {
    type Input = SequentialInput;

    fn build_input(&self, trials: &SubjectTrials) -> SequentialInput {
        let sequence = self.column.build_input(trials);
        let mut first_slots = Vec::with_capacity(sequence.encoded_states.visits.len());
        for trial in trials.iter() {
            let visit_count = 1 + usize::from(trial.starts_episode);
            first_slots.extend(std::iter::repeat_n(trial.first_slot as u32, visit_count));
        }
        let config = self.config.with_state_count(sequence.state_count());
        let find_visit = |trial_index: usize| {
            first_slots
                .partition_point(|&slot| (slot as usize) < trial_index * trials.options_per_trial)
        };
        let segments = trials
            .iter_segments()
            .map(|range| find_visit(range.start)..find_visit(range.end))
            .collect();
        SequentialInput { sequence, first_slots, segments, config }
    }

    fn training_signal(&self) -> TrainingSignal {
        self.column.training_signal()
    }

    fn varies_by_option(&self) -> bool {
        self.column.varies_by_option() && self.config.readout != Readout::Entropy
    }

    fn describe(&self, context: &DescriptionContext) -> String {
        let learning_clause = self.config.describe_learning(context.parameters);
        let origin = format!(
            "learned from the subject's rows {learning_clause}, and read before each update"
        );
        self.config.describe_term(context, &origin)
    }

    fn check_memory(&self, state_count: usize) -> Result<()> {
        if self.column.has_subject_states {
            check_matrix_memory(state_count, state_count)
        } else {
            Ok(())
        }
    }
}

impl BatchTerm for SequentialTerm {
    type Workspace<const PARTS: usize> = SequenceWorkspace<PARTS>;

    fn evaluate<const PARTS: usize>(
        &self,
        trials: &SubjectTrials,
        input: &SequentialInput,
        parameters: DualParameters<PARTS>,
        workspace: &mut SequenceWorkspace<PARTS>,
        simd_level: SimdLevel,
        output: OutputWriter,
    ) -> Result<()> {
        let parameters @ [_, gamma, _] = parameters.to_array();
        let (config, encoded_states) = (&input.config, &input.sequence.encoded_states);
        let mut observer = ReadoutObserver {
            config,
            queries: &encoded_states.queries,
            first_slots: &input.first_slots,
            options_per_trial: trials.options_per_trial,
            gamma,
            normalizer: (trials.options_per_trial == 1
                && config.readout == Readout::Probability
                && !config.normalizes_rows)
                .then(|| Dual::from(1.0) - gamma),
            output,
        };
        for segment in &input.segments {
            let pass = SequencePass {
                config: &config.rule,
                initialization: config.initialization,
                rates: parameters,
                visits: &encoded_states.visits[segment.clone()],
            };
            observer.first_slots = &input.first_slots[segment.clone()];
            pass.run_in(workspace, simd_level, &mut observer)?;
        }
        Ok(())
    }

    fn create_simulator<'a>(
        &'a self,
        input: &'a SequentialInput,
        parameters: DualParameters<1>,
        simd_level: SimdLevel,
    ) -> Result<Option<Box<dyn TermSimulator + 'a>>> {
        let [alpha, gamma, lambda] = parameters.to_array().map(Dual::value);
        let (config, state_count) = (&input.config, input.state_count());
        let mut initial_matrix = Buffer::workspace(&[state_count, state_count])?;
        config.initialization.fill(&mut initial_matrix, &config.rule, gamma)?;
        let learner = Learner::new(
            &initial_matrix,
            Setting { alpha, gamma, lambda },
            config.rule.clone(),
            simd_level,
        )?;
        Ok(Some(Box::new(SequentialSimulator {
            input,
            gamma,
            learner,
            previous_state: MISSING,
            from_row: vec![0.0; state_count],
            to_row: vec![0.0; state_count],
        })))
    }

    fn compute_matrix(
        &self,
        input: &SequentialInput,
        parameters: DualParameters<1>,
        simd_level: SimdLevel,
    ) -> Result<Option<SubjectMatrix>> {
        let encoded_states = &input.sequence.encoded_states;
        let visits = &encoded_states.visits[input.segments.last().cloned().unwrap_or_default()];
        let (source, states) = (MatrixSource::Sequence(visits), &encoded_states.term_state_indices);
        compute_subject_matrix(&input.config, source, parameters.to_array(), states, simd_level)
            .map(Some)
    }
}

/// Writes the readouts of each trial, from inside the TD kernel.
struct ReadoutObserver<'a, 'b, const PARTS: usize> {
    config: &'a SuccessorConfig,
    queries: &'a [Query],
    first_slots: &'a [u32],
    options_per_trial: usize,
    gamma: Dual<PARTS>,
    /// 1 − γ, if each trial has one slot and its readout is a probability.
    normalizer: Option<Dual<PARTS>>,
    output: OutputWriter<'b>,
}

impl<const PARTS: usize> StepObserver<PARTS> for ReadoutObserver<'_, '_, PARTS> {
    #[inline(always)]
    fn before_update(&mut self, visit_index: usize, matrix: MatrixView<PARTS>) {
        let first_slot = self.first_slots[visit_index] as usize;
        // The default readout of a single slot skips the loop and the dispatch below.
        if let Some(normalizer) = self.normalizer {
            let Query { from_state, to_state } = self.queries[first_slot];
            let entry = matrix.get(from_state as usize, to_state as usize);
            return self.output.set_value(first_slot, normalizer * entry);
        }
        for (slot, query) in
            (first_slot..).zip(&self.queries[first_slot..][..self.options_per_trial])
        {
            if query.to_state == MISSING {
                continue;
            }
            let (value, is_floored) = self.config.compute_readout(
                query.from_state as usize,
                query.to_state as usize,
                self.gamma,
                #[inline(always)]
                |row, column| matrix.get(row, column),
            );
            self.output.set_value(slot, value);
            if is_floored {
                self.output.mark_floored(slot);
            }
        }
    }
}

/// Steps the TD learner through simulated choices.
struct SequentialSimulator<'a> {
    input: &'a SequentialInput,
    gamma: f64,
    learner: Learner,
    /// The last state that was chosen, or [`MISSING`] at the start of a sequence.
    previous_state: u32,
    /// Buffers for the two rows of M that a readout can use.
    from_row: Vec<f64>,
    to_row: Vec<f64>,
}

impl TermSimulator for SequentialSimulator<'_> {
    fn predict_options(&mut self, trial: Trial, values: &mut [f64]) -> Result<()> {
        if trial.starts_episode {
            self.previous_state = MISSING;
            self.learner.end_episode();
        }
        for (option, value) in values.iter_mut().enumerate() {
            let state = self.input.sequence.get_state(trial, option);
            *value = if state == MISSING {
                f64::NAN
            } else if self.previous_state == MISSING {
                0.0
            } else {
                let (from_state, to_state) = (self.previous_state as usize, state as usize);
                self.learner.read_row(from_state, &mut self.from_row);
                self.learner.read_row(to_state, &mut self.to_row);
                let get_entry = |row: usize, column: usize| {
                    Dual::<1>::from(if row == from_state {
                        self.from_row[column]
                    } else {
                        self.to_row[column]
                    })
                };
                self.input
                    .config
                    .compute_readout(from_state, to_state, self.gamma.into(), get_entry)
                    .0
                    .value()
            };
        }
        Ok(())
    }

    fn update(&mut self, trial: Trial, chosen_option: Option<usize>) -> Result<()> {
        let state = self.input.sequence.get_visited_state(trial, chosen_option);
        if self.previous_state == MISSING || state == MISSING {
            self.learner.end_episode();
        } else {
            self.learner.step(self.previous_state as usize, state as usize)?;
        }
        self.previous_state = state;
        Ok(())
    }
}
