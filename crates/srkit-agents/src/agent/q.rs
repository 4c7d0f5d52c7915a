//! `q-learning` and `sarsa`: Q\[s, a\] += α(r + γQ\[s′, a′\] − Q\[s, a\]), where a′ is the greedy
//! action or the action taken.

use serde::{Deserialize, Serialize};
use srkit_core::Result;
use srkit_core::dual::Dual;

use super::interface::{Agent, Context, PredictionErrors, Transition, write_pair_values};
use super::kind::AgentKind;
use super::policy::is_tied;
use super::spec::AgentOption::{Epsilon, Lambda};
use super::spec::{AgentSpec, BuildContext, BuiltInAgent};
use crate::StateActionSpace;
use crate::learner::TdValueTable;

#[derive(Serialize, Deserialize)]
pub struct Q {
    pub values: TdValueTable,
    is_greedy: bool,
    /// Whether a non-greedy action resets the eligibility traces, as in Watkins's Q(λ).
    cuts_traces: bool,
}

impl Q {
    pub fn new(is_greedy: bool, context: &BuildContext) -> Self {
        let values =
            TdValueTable::new(context.space().pair_count(), context.settings.get_trace_rates());
        Self { values, is_greedy, cuts_traces: is_greedy && context.settings.lambda > 0.0 }
    }

    /// Returns the value of the best available action in `state`.
    #[inline]
    pub fn find_best_value(&self, state: usize, context: &Context) -> Dual<1> {
        self.values.find_best_available(context.space.get_pairs(state), &context.availability)
    }
}

impl BuiltInAgent for Q {
    const SPEC: AgentSpec = AgentSpec { options: &[Epsilon, Lambda], ..AgentSpec::DEFAULT };

    fn build(context: &BuildContext) -> Result<Self> {
        Ok(Self::new(context.kind == AgentKind::QLearning, context))
    }
}

impl Agent for Q {
    fn write_action_values(&self, state: usize, space: &StateActionSpace, values: &mut [f64]) {
        write_pair_values(state, space, values, |pair| self.values.get_value(pair).value());
    }

    fn learn_step(&mut self, step: &Transition, context: &mut Context) -> PredictionErrors {
        let next_value = match step.next_pair {
            Some(_) if self.is_greedy => self.find_best_value(step.next, context),
            Some(pair) => self.values.get_value(pair),
            None => Dual::ZERO,
        };
        let is_greedy_step = || {
            is_tied(
                self.values.get_value(step.pair).value(),
                self.find_best_value(step.state, context).value(),
            )
        };
        if self.cuts_traces && !is_greedy_step() {
            self.values.clear_traces();
        }
        PredictionErrors::from_reward_error(self.values.learn_step(
            step.pair,
            step.reward,
            next_value,
        ))
    }

    fn end_episode(&mut self) {
        self.values.clear_traces();
    }
}
