//! `repeat(s)`: 1 for the option that was last chosen in the state s, and 0 for the others.

use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;
use srkit_core::table::MISSING;

use super::call::{TermCall, TermFunction, TermUsage};
use super::definition::{DescriptionContext, TermDefinition, TermInput, TrainingSignal};
use super::instance::Term;
use super::online::OnlineTerm;
use super::parameters::DualParameters;
use crate::data::{CodedVariable, SubjectTrials, TermAvailability, Trial, Variable};

pub(super) const FUNCTION: TermFunction = TermFunction {
    name: "repeat",
    usages: &[TermUsage {
        signature: "repeat(s)",
        summary: "whether an option was the last choice in this state",
    }],
    numeric_arguments: &[],
    column_settings: &[],
    is_sequential: |_| true,
    build_term,
    #[cfg(test)]
    test_calls: &["repeat(state)", "repeat(option)"],
};

fn build_term(call: &TermCall) -> Result<Term> {
    let argument = call.get_state_argument()?;
    call.check_settings(&["name"])?;
    let CodedVariable { levels, codes: states } = call.scope.read_category(argument)?;
    let options = call.responses.require_choice_sets(argument, call.scope)?.codes.clone();
    let definition = RepeatTerm { states, state_count: levels.len(), options };
    Ok(call.create_term(levels, &[], definition))
}

#[derive(Debug)]
struct RepeatTerm {
    /// The state of each row. If the argument is `option`, all rows are in state 0.
    states: Variable<u32>,
    state_count: usize,
    options: Variable<u32>,
}

#[derive(Debug)]
struct RepeatInput {
    /// The state of each trial, or [`MISSING`].
    states: Vec<u32>,
    state_count: usize,
    /// The code of each slot's option, or [`MISSING`] if it or the state is missing.
    option_codes: Vec<u32>,
}

impl TermInput for RepeatInput {
    fn get_availability(&self, slot: usize) -> TermAvailability {
        if self.option_codes[slot] == MISSING {
            TermAvailability::MissingState
        } else {
            TermAvailability::Available
        }
    }

    fn state_count(&self) -> usize {
        self.state_count
    }
}

impl TermDefinition for RepeatTerm {
    type Input = RepeatInput;

    fn build_input(&self, trials: &SubjectTrials) -> RepeatInput {
        let get_state =
            |row| if self.states.varies_by_option() { 0 } else { self.states.get(row, 0) };
        let get_option_code = |(row, option)| {
            if get_state(row) == MISSING { MISSING } else { self.options.get(row, option) }
        };
        RepeatInput {
            states: trials.rows.iter().map(|&row| get_state(row)).collect(),
            state_count: self.state_count,
            option_codes: trials.iterate_slots().map(get_option_code).collect(),
        }
    }

    fn training_signal(&self) -> TrainingSignal {
        TrainingSignal::Choices
    }

    fn varies_by_option(&self) -> bool {
        true
    }

    fn describe(&self, context: &DescriptionContext) -> String {
        let condition = if self.states.varies_by_option() { "" } else { " in the same state" };
        format!(
            "The term {} was 1 for the option that was last chosen{condition}, and else 0.",
            context.name
        )
    }
}

impl OnlineTerm for RepeatTerm {
    /// The code of the option that was last chosen in each state, or [`MISSING`].
    type State<const PARTS: usize> = Vec<u32>;

    fn create_state<const PARTS: usize>(
        &self,
        input: &RepeatInput,
        _parameters: DualParameters<PARTS>,
        recycled_state: Option<Vec<u32>>,
        _simd_level: SimdLevel,
    ) -> Result<Vec<u32>> {
        let mut last_choices = recycled_state.unwrap_or_default();
        last_choices.clear();
        last_choices.resize(input.state_count, MISSING);
        Ok(last_choices)
    }

    fn predict<const PARTS: usize>(
        &self,
        last_choices: &Vec<u32>,
        input: &RepeatInput,
        trial: Trial,
        option: usize,
    ) -> Dual<PARTS> {
        let last_choice = last_choices[input.states[trial.index] as usize];
        f64::from(last_choice == input.option_codes[trial.first_slot + option]).into()
    }

    fn update<const PARTS: usize>(
        &self,
        last_choices: &mut Vec<u32>,
        input: &RepeatInput,
        trial: Trial,
        chosen_option: Option<usize>,
    ) {
        if let Some(option) = chosen_option
            && let Some(last_choice) = last_choices.get_mut(input.states[trial.index] as usize)
        {
            *last_choice = input.option_codes[trial.first_slot + option];
        }
    }
}
