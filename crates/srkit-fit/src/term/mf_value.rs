//! `mf_value(s, r)`: action values by Q-learning or SARSA, with eligibility traces that no choice cuts.

use srkit_agents::Availability;
use srkit_agents::learner::TdValueTable;
use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;
use strum::Display;

use super::call::{TermCall, TermFunction, TermUsage};
use super::online::OnlineTerm;
use super::parameters::{DualParameters, LAMBDA, TermParameter};
use super::value::{Decision, DecisionInput, ValueModel, ValueTerm, build_value_term};
use crate::data::Trial;

pub(super) const FUNCTION: TermFunction = TermFunction {
    name: "mf_value",
    usages: &[TermUsage {
        signature: "mf_value(s, reward)",
        summary: "each option's value to a model-free agent",
    }],
    numeric_arguments: &[1],
    column_settings: &["next"],
    is_sequential: |_| true,
    build_term: build_value_term::<ModelFree>,
    #[cfg(test)]
    test_calls: &[
        "mf_value(state, reward)",
        "mf_value(state, reward, next=next, lambda=free)",
        "mf_value(state, reward, next=next, lambda=free, target=chosen)",
    ],
};

/// The value of the next state in a TD error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
enum Target {
    /// That of its best option, as in Q-learning.
    Max,
    /// That of the option that is chosen there, as in SARSA.
    Chosen,
}

#[derive(Debug)]
struct ModelFree {
    target: Target,
}

impl ValueModel for ModelFree {
    const THIRD_PARAMETER: TermParameter = LAMBDA;
    const SETTINGS: &[&str] = &["target"];

    fn read(call: &TermCall, _alpha: TermParameter) -> Result<Self> {
        Ok(Self { target: call.read_choice("target", &[Target::Max, Target::Chosen])? })
    }

    fn describe_learning(&self, parameters: &[TermParameter]) -> String {
        let rule = if self.target == Target::Max { "Q-learning" } else { "SARSA" };
        format!("by {rule} ({}, {}, {})", parameters[0], parameters[1], parameters[2])
    }
}

struct ModelFreeState<const PARTS: usize> {
    values: TdValueTable<PARTS>,
    availability: Availability,
}

impl OnlineTerm for ValueTerm<ModelFree> {
    type State<const PARTS: usize> = ModelFreeState<PARTS>;

    fn create_state<const PARTS: usize>(
        &self,
        input: &DecisionInput,
        parameters: DualParameters<PARTS>,
        recycled_state: Option<ModelFreeState<PARTS>>,
        _simd_level: SimdLevel,
    ) -> Result<ModelFreeState<PARTS>> {
        let (pair_count, parameters) = (input.task.space.pair_count(), parameters.to_array());
        let Some(mut state) = recycled_state else {
            let values = TdValueTable::new(pair_count, parameters);
            return Ok(ModelFreeState { values, availability: Availability::default() });
        };
        state.values.reset(pair_count, parameters);
        state.availability.clear();
        Ok(state)
    }

    #[inline(always)]
    fn predict<const PARTS: usize>(
        &self,
        state: &ModelFreeState<PARTS>,
        input: &DecisionInput,
        trial: Trial,
        option: usize,
    ) -> Dual<PARTS> {
        state.values.get_value(input.get_pair(trial, option))
    }

    #[inline(always)]
    fn update<const PARTS: usize>(
        &self,
        state: &mut ModelFreeState<PARTS>,
        input: &DecisionInput,
        trial: Trial,
        _chosen_option: Option<usize>,
    ) {
        let (decision, continues_episode) =
            (input.decisions[trial.index], input.continues_episode[trial.index]);
        if let Some(Decision { pair, next_state, reward, .. }) = decision {
            // SARSA learns a step only after the next choice, which must not affect its own values.
            let is_on_policy = self.model.target == Target::Chosen;
            if is_on_policy
                && let Some(previous_index) = trial.index.checked_sub(1)
                && input.continues_episode[previous_index]
                && let Some(previous) = input.decisions[previous_index]
            {
                state.values.learn_step(
                    previous.pair,
                    previous.reward,
                    state.values.get_value(pair),
                );
            }
            if !continues_episode {
                state.values.learn_step(pair, reward, Dual::ZERO);
            } else if !is_on_policy {
                if input.has_varying_options {
                    input.update_availability(&mut state.availability, trial.index + 1);
                }
                let next_pairs = input.task.space.get_pairs(next_state);
                let next_value = state.values.find_best_available(next_pairs, &state.availability);
                state.values.learn_step(pair, reward, next_value);
            }
        }
        if !continues_episode {
            state.values.clear_traces();
        }
    }
}
