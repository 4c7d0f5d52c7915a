//! `mb_value(s, r)`: action values by planning in a learned model of transitions and rewards.

use srkit_agents::learner::{AdaptivePlanner, ModelOutcome, Planner};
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
    name: "mb_value",
    usages: &[TermUsage {
        signature: "mb_value(s, reward)",
        summary: "each option's value to a model-based agent",
    }],
    numeric_arguments: &[1],
    column_settings: &["next"],
    is_sequential: |_| true,
    build_term: build_value_term::<ModelBased>,
    #[cfg(test)]
    test_calls: &["mb_value(state, reward, next=next)"],
};

#[derive(Debug)]
struct ModelBased {
    has_world: bool,
    learns_transitions: bool,
}

impl ValueModel for ModelBased {
    const THIRD_PARAMETER: TermParameter = REWARD_ALPHA;
    const IS_PLANNER: bool = true;

    fn read(call: &TermCall, alpha: TermParameter) -> Result<Self> {
        Ok(Self {
            has_world: call.scope.spec.world.is_some(),
            learns_transitions: !alpha.is_fixed_at_zero(),
        })
    }

    fn describe_learning(&self, parameters: &[TermParameter]) -> String {
        let (alpha, gamma, rewards) =
            (parameters[0], parameters[1], describe_reward_learning(parameters[2]));
        if !self.learns_transitions {
            return format!(
                "by value iteration with the task's true transitions ({gamma}), {rewards}"
            );
        }
        let origin = if self.has_world { " from the task's true ones" } else { "" };
        format!(
            "transitions by a delta rule{origin}, for value iteration ({alpha}, {gamma}), {rewards}"
        )
    }
}

impl OnlineTerm for ValueTerm<ModelBased> {
    type State<const PARTS: usize> = AdaptivePlanner<PARTS>;

    /// Each pair starts with its transitions in `--world`, or else with a uniform distribution over
    /// those in the subject's rows.
    fn create_state<const PARTS: usize>(
        &self,
        input: &DecisionInput,
        parameters: DualParameters<PARTS>,
        recycled_state: Option<AdaptivePlanner<PARTS>>,
        simd_level: SimdLevel,
    ) -> Result<AdaptivePlanner<PARTS>> {
        let task = &input.task;
        let mut planner = match recycled_state {
            Some(AdaptivePlanner { mut planner, .. }) => {
                planner.reset(task.space.clone(), parameters.to_array());
                planner
            }
            None => Planner::new(task.space.clone(), parameters.to_array()),
        };
        for (pair, arrivals) in task.arrivals.iter().enumerate() {
            planner.set_prior_transitions(pair, arrivals.iter().copied(), 0.0);
        }
        for state in 0..task.space.states().len() {
            planner
                .set_available_pairs(state, |pair| input.initial_availability.is_available(pair));
        }
        Ok(AdaptivePlanner::new(planner, simd_level))
    }

    #[inline(always)]
    fn start_trial<const PARTS: usize>(
        &self,
        solver: &mut AdaptivePlanner<PARTS>,
        input: &DecisionInput,
        trial: Trial,
    ) -> Result<()> {
        let Some(state) = input.get_state(trial.index) else { return Ok(()) };
        if input.has_varying_options {
            solver.planner.set_available_pairs(state, |pair| input.is_available(trial.index, pair));
        }
        solver.plan_for_state(state)
    }

    #[inline(always)]
    fn predict<const PARTS: usize>(
        &self,
        solver: &AdaptivePlanner<PARTS>,
        input: &DecisionInput,
        trial: Trial,
        option: usize,
    ) -> Dual<PARTS> {
        solver.planner.get_value(input.get_pair(trial, option))
    }

    #[inline(always)]
    fn update<const PARTS: usize>(
        &self,
        solver: &mut AdaptivePlanner<PARTS>,
        input: &DecisionInput,
        trial: Trial,
        _chosen_option: Option<usize>,
    ) {
        let Some(Decision { pair, next_state, reward, reward_feature, terminates }) =
            input.decisions[trial.index]
        else {
            return;
        };
        if self.model.learns_transitions {
            solver
                .planner
                .learn_step(pair, ModelOutcome { next: next_state, terminates, reward_feature });
        }
        solver.planner.learn_reward(reward_feature, reward);
    }
}
