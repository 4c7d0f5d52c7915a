//! `sr_value(s, r)`: action values from a state-action SR, learned by SARSA, and learned rewards.

use srkit_agents::StateActionSpace;
use srkit_agents::learner::StateActionSuccessor;
use srkit_core::Result;
use srkit_core::dual::Dual;
use srkit_core::simd::SimdLevel;

use super::call::{TermCall, TermFunction, TermUsage};
use super::online::OnlineTerm;
use super::parameters::{DualParameters, TermParameter};
use super::value::{
    Decision, DecisionInput, REWARD_ALPHA, ValueModel, ValueTerm, build_value_term,
    describe_reward_learning,
};
use crate::data::Trial;

pub(super) const FUNCTION: TermFunction = TermFunction {
    name: "sr_value",
    usages: &[TermUsage {
        signature: "sr_value(s, reward)",
        summary: "each option's value to an SR agent",
    }],
    numeric_arguments: &[1],
    column_settings: &["next"],
    is_sequential: |_| true,
    build_term: build_value_term::<SuccessorBased>,
    #[cfg(test)]
    test_calls: &["sr_value(state, reward, next=next)", "sr_value(state, reward, gamma=1)"],
};

#[derive(Debug)]
struct SuccessorBased;

impl ValueModel for SuccessorBased {
    const THIRD_PARAMETER: TermParameter = REWARD_ALPHA;

    fn read(_call: &TermCall, _alpha: TermParameter) -> Result<Self> {
        Ok(Self)
    }

    fn count_values_per_state(space: &StateActionSpace) -> usize {
        space.pair_count()
    }

    fn describe_learning(&self, parameters: &[TermParameter]) -> String {
        format!(
            "a successor representation of states and actions by on-policy temporal differences \
             ({}, {}), {}",
            parameters[0],
            parameters[1],
            describe_reward_learning(parameters[2])
        )
    }
}

struct SuccessorState<const PARTS: usize> {
    successor: StateActionSuccessor<PARTS>,
    /// The previous decision of the episode. SARSA learns it once the next action is known.
    pending_decision: Option<Decision>,
}

impl OnlineTerm for ValueTerm<SuccessorBased> {
    type State<const PARTS: usize> = SuccessorState<PARTS>;

    fn create_state<const PARTS: usize>(
        &self,
        input: &DecisionInput,
        parameters: DualParameters<PARTS>,
        _recycled: Option<SuccessorState<PARTS>>,
        simd_level: SimdLevel,
    ) -> Result<SuccessorState<PARTS>> {
        let mut successor =
            StateActionSuccessor::new(&input.task.space, parameters.to_array(), simd_level)?;
        successor.predictor.reserve_columns(input.task.reward_feature_count)?;
        Ok(SuccessorState { successor, pending_decision: None })
    }

    #[inline(always)]
    fn predict<const PARTS: usize>(
        &self,
        state: &SuccessorState<PARTS>,
        input: &DecisionInput,
        trial: Trial,
        option: usize,
    ) -> Dual<PARTS> {
        state.successor.get_value(input.get_pair(trial, option))
    }

    #[inline(always)]
    fn update<const PARTS: usize>(
        &self,
        state: &mut SuccessorState<PARTS>,
        input: &DecisionInput,
        trial: Trial,
        _chosen_option: Option<usize>,
    ) {
        let previous_decision = state.pending_decision.take();
        let Some(decision) = input.decisions[trial.index] else { return };
        if let Some(previous) = previous_decision {
            state.successor.learn_step(previous.pair, previous.reward_feature, Some(decision.pair));
        }
        state.successor.learn_reward(decision.reward_feature, decision.reward);
        if input.continues_episode[trial.index] {
            state.pending_decision = Some(decision);
        } else {
            state.successor.learn_step(decision.pair, decision.reward_feature, None);
        }
    }
}
