//! `recency(s)`: z\[s\], read before z ← (1 − α)z + α·eₛ. Each episode starts from z = 1/n.

use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;
use srkit_core::table::MISSING;

use super::call::{TermCall, TermFunction, TermUsage};
use super::definition::{DescriptionContext, TermDefinition, TermInput, TrainingSignal};
use super::instance::Term;
use super::online::OnlineTerm;
use super::parameters::{ALPHA, DualParameters};
use super::sequence::{SequenceInput, StateColumn};
use crate::data::{SubjectTrials, Trial};

pub(super) const FUNCTION: TermFunction = TermFunction {
    name: "recency",
    usages: &[TermUsage {
        signature: "recency(s)",
        summary: "how recently this row's state was seen",
    }],
    numeric_arguments: &[],
    column_settings: &[],
    is_sequential: |_| true,
    build_term,
    #[cfg(test)]
    test_calls: &["recency(state)", "recency(option)"],
};

/// A decay factor below this is 0, long before it becomes subnormal and slows the arithmetic.
const FLUSH_TO_ZERO_THRESHOLD: f64 = 1e-150;

fn build_term(call: &TermCall) -> Result<Term> {
    let argument = call.get_state_argument()?;
    call.check_settings(&["alpha", "name"])?;
    let column = StateColumn::read(call, argument)?;
    let parameters = [call.read_parameter(ALPHA)?];
    Ok(call.create_term(column.states.clone(), &parameters, RecencyTerm { column }))
}

#[derive(Debug)]
struct RecencyTerm {
    column: StateColumn,
}

/// A state's trace, and the step from which it has been decaying.
#[derive(Clone, Copy)]
struct TraceEntry<const PARTS: usize> {
    value: Dual<PARTS>,
    step: usize,
}

/// The traces z. Each is decayed only when it is read, so a step costs O(1).
#[derive(Default)]
struct LazyTraces<const PARTS: usize> {
    alpha: Dual<PARTS>,
    initial_value: Dual<PARTS>,
    /// The powers of 1 − α.
    decay_factors: Vec<Dual<PARTS>>,
    /// For each state, its trace just after its last visit.
    entries: Vec<TraceEntry<PARTS>>,
    episode_start_step: usize,
    step: usize,
}

impl<const PARTS: usize> LazyTraces<PARTS> {
    #[inline(always)]
    fn get_trace(&self, state: u32) -> Dual<PARTS> {
        let mut entry = self.entries[state as usize];
        if entry.step <= self.episode_start_step {
            entry = TraceEntry { value: self.initial_value, step: self.episode_start_step };
        }
        self.decay_factors
            .get(self.step - entry.step)
            .map_or(Dual::ZERO, |&factor| entry.value * factor)
    }
}

impl TermDefinition for RecencyTerm {
    type Input = SequenceInput;

    fn build_input(&self, trials: &SubjectTrials) -> SequenceInput {
        self.column.build_input(trials)
    }

    fn training_signal(&self) -> TrainingSignal {
        self.column.training_signal()
    }

    fn varies_by_option(&self) -> bool {
        self.column.varies_by_option()
    }

    fn describe(&self, context: &DescriptionContext) -> String {
        format!(
            "The term {} was a trace of how recently each of {} states was seen ({}), read before \
             each update.",
            context.name, context.state_count, context.parameters[0]
        )
    }
}

impl OnlineTerm for RecencyTerm {
    type State<const PARTS: usize> = LazyTraces<PARTS>;

    const RESETS_EACH_EPISODE: bool = true;

    fn create_state<const PARTS: usize>(
        &self,
        input: &SequenceInput,
        parameters: DualParameters<PARTS>,
        recycled_state: Option<LazyTraces<PARTS>>,
        _simd_level: SimdLevel,
    ) -> Result<LazyTraces<PARTS>> {
        let [alpha] = parameters.to_array();
        let decay = Dual::from(1.0) - alpha;
        let initial_value = Dual::from(1.0 / input.state_count() as f64);
        let LazyTraces { mut decay_factors, mut entries, .. } = recycled_state.unwrap_or_default();
        decay_factors.resize(input.trial_count(), Dual::ZERO);
        let (mut factor, mut factor_count) = (Dual::from(1.0), 0);
        for entry in &mut decay_factors {
            if factor.l1_norm() <= FLUSH_TO_ZERO_THRESHOLD {
                break;
            }
            (*entry, factor, factor_count) = (factor, factor * decay, factor_count + 1);
        }
        decay_factors.truncate(factor_count);
        entries.clear();
        entries.resize(input.state_count(), TraceEntry { value: initial_value, step: 0 });
        Ok(LazyTraces {
            alpha,
            initial_value,
            decay_factors,
            entries,
            episode_start_step: 0,
            step: 0,
        })
    }

    #[inline(always)]
    fn start_trial<const PARTS: usize>(
        &self,
        traces: &mut LazyTraces<PARTS>,
        _input: &SequenceInput,
        trial: Trial,
    ) -> Result<()> {
        if trial.starts_episode {
            traces.episode_start_step = traces.step;
        }
        Ok(())
    }

    #[inline(always)]
    fn predict<const PARTS: usize>(
        &self,
        traces: &LazyTraces<PARTS>,
        input: &SequenceInput,
        trial: Trial,
        option: usize,
    ) -> Dual<PARTS> {
        traces.get_trace(input.get_state(trial, option))
    }

    #[inline(always)]
    fn update<const PARTS: usize>(
        &self,
        traces: &mut LazyTraces<PARTS>,
        input: &SequenceInput,
        trial: Trial,
        chosen_option: Option<usize>,
    ) {
        let state = input.get_visited_state(trial, chosen_option);
        if state == MISSING {
            traces.episode_start_step = traces.step;
            return;
        }
        let value = (Dual::from(1.0) - traces.alpha) * traces.get_trace(state) + traces.alpha;
        traces.step += 1;
        traces.entries[state as usize] = TraceEntry { value, step: traces.step };
    }
}
