//! `test_trace(s)`, a term that exists only in tests. Its five parameters take two passes, and
//! include a positive and a real one.

use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;

use super::call::{TermCall, TermFunction};
use super::definition::{DescriptionContext, TermDefinition, TermInput, TrainingSignal};
use super::instance::Term;
use super::online::OnlineTerm;
use super::parameters::{ALPHA, DualParameters, GAMMA, TermParameter};
use super::sequence::{SequenceInput, StateColumn};
use crate::data::{SubjectTrials, Trial};
use crate::parameter::Scale;

pub(super) const FUNCTION: TermFunction = TermFunction {
    name: "test_trace",
    usages: &[],
    numeric_arguments: &[],
    column_settings: &[],
    is_sequential: |_| true,
    build_term,
    test_calls: &["test_trace(state)", "test_trace(option)", "test_trace(state, gamma=0.8)"],
};

const PARAMETERS: [TermParameter; 5] = [
    ALPHA,
    GAMMA,
    TermParameter::new("initial", "z₀", Scale::Fraction),
    TermParameter::new("saturation", "κ", Scale::Positive),
    TermParameter::new("baseline", "b", Scale::Weight),
];

fn build_term(call: &TermCall) -> Result<Term> {
    let column = StateColumn::read(call, call.get_state_argument()?)?;
    let parameters = PARAMETERS
        .iter()
        .map(|&default_parameter| call.read_parameter(default_parameter))
        .collect::<Result<Vec<_>>>()?;
    Ok(call.create_term(column.states.clone(), &parameters, TestTraceTerm { column }))
}

/// Every trace z decays toward `baseline` by γ, and the visited state's moves toward 1 by α. The
/// value is z/(1 + κz²).
#[derive(Debug)]
struct TestTraceTerm {
    column: StateColumn,
}

struct TraceState<const PARTS: usize> {
    parameters: [Dual<PARTS>; 5],
    traces: Vec<Dual<PARTS>>,
}

impl TermDefinition for TestTraceTerm {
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
        format!("The term {} was a saturating trace.", context.name)
    }
}

impl OnlineTerm for TestTraceTerm {
    type State<const PARTS: usize> = TraceState<PARTS>;

    fn create_state<const PARTS: usize>(
        &self,
        input: &SequenceInput,
        parameters: DualParameters<PARTS>,
        recycled_state: Option<TraceState<PARTS>>,
        _simd_level: SimdLevel,
    ) -> Result<TraceState<PARTS>> {
        let parameters @ [_, _, initial_trace, _, _] = parameters.to_array();
        let mut traces = recycled_state.map(|state| state.traces).unwrap_or_default();
        traces.clear();
        traces.resize(input.state_count(), initial_trace);
        Ok(TraceState { parameters, traces })
    }

    fn predict<const PARTS: usize>(
        &self,
        state: &TraceState<PARTS>,
        input: &SequenceInput,
        trial: Trial,
        option: usize,
    ) -> Dual<PARTS> {
        let [_, _, _, saturation, _] = state.parameters;
        let trace = state.traces[input.get_state(trial, option) as usize];
        trace * (Dual::from(1.0) + saturation * trace * trace).recip()
    }

    fn update<const PARTS: usize>(
        &self,
        state: &mut TraceState<PARTS>,
        input: &SequenceInput,
        trial: Trial,
        chosen_option: Option<usize>,
    ) {
        let [alpha, gamma, _, _, baseline] = state.parameters;
        for trace in &mut state.traces {
            *trace = baseline + gamma * (*trace - baseline);
        }
        if let Some(trace) =
            state.traces.get_mut(input.get_visited_state(trial, chosen_option) as usize)
        {
            *trace = *trace + alpha * (Dual::from(1.0) - *trace);
        }
    }
}
