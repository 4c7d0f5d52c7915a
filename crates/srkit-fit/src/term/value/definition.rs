//! The arguments, checks and description of a value term.

use std::fmt::Debug;

use srkit_agents::StateActionSpace;
use srkit_core::message::{format_count, quote_text};
use srkit_core::{Error, Result};

use super::decisions::{DecisionColumns, DecisionTable};
use super::input::DecisionInput;
use crate::data::{OPTION, SubjectTrials};
use crate::formula::Token;
use crate::parameter::Scale;
use crate::revision::Revision;
use crate::term::call::TermCall;
use crate::term::definition::{DescriptionContext, TermDefinition, TrainingSignal};
use crate::term::instance::Term;
use crate::term::memory::check_matrix_memory;
use crate::term::online::OnlineTerm;
use crate::term::parameters::{ALPHA, GAMMA, TermParameter};

/// The learning rate of the rewards.
pub const REWARD_ALPHA: TermParameter = TermParameter::new("reward_alpha", "α", Scale::Fraction);

/// The agent whose action values a [`ValueTerm`] gives.
pub trait ValueModel: Sized + Debug + Send + Sync + 'static {
    /// The parameter that follows α and γ.
    const THIRD_PARAMETER: TermParameter;
    /// The keys of the settings that [`Self::read`] reads.
    const SETTINGS: &[&str] = &[];
    /// Whether the agent plans in a model of the transitions, which `--world` can give.
    const IS_PLANNER: bool = false;

    /// Reads the agent's own settings from `call`, whose learning rate is `alpha`.
    fn read(call: &TermCall, alpha: TermParameter) -> Result<Self>;

    /// Returns the number of values that the agent holds for each state of `space`, for the memory
    /// check.
    fn count_values_per_state(_space: &StateActionSpace) -> usize {
        1
    }

    /// Returns the phrase of a methods section that follows "learned".
    fn describe_learning(&self, parameters: &[TermParameter]) -> String;
}

/// A value term. The module of each model `M` implements [`OnlineTerm`] for it.
#[derive(Debug)]
pub struct ValueTerm<M> {
    table: DecisionTable,
    /// Whether γ can be above 0, so that a value depends on later decisions.
    is_multi_step: bool,
    /// The warning that the rows contradict `--world`.
    warning: Option<String>,
    pub model: M,
}

/// Builds the term of a call such as `mf_value(state, reward, next=next_state)`.
pub fn build_value_term<M: ValueModel>(call: &TermCall) -> Result<Term>
where
    ValueTerm<M>: OnlineTerm,
{
    let factor = call.factor;
    let [state, reward] = &factor.columns[..] else {
        return Err(call.create_error(format!(
            "{}() takes a column of states and one of rewards",
            factor.name.text
        )));
    };
    let settings = [ALPHA.name, GAMMA.name, M::THIRD_PARAMETER.name, "next", "name"];
    call.check_settings(&[&settings, M::SETTINGS].concat())?;
    let spec = call.scope.spec;
    let world = spec.world.as_ref().filter(|_| M::IS_PLANNER);
    let alpha = match world {
        Some(_) => call.read_parameter_allowing_zero(ALPHA)?,
        None if M::IS_PLANNER && call.read_parameter_allowing_zero(ALPHA)?.is_fixed_at_zero() => {
            return Err(call.create_error("alpha=0 learns no transitions, so it needs a `--world`"));
        }
        None => call.read_parameter(ALPHA)?,
    };
    // Episodes end, so γ may be 1.
    let mut gamma = call.read_parameter(TermParameter { scale: Scale::Fraction, ..GAMMA })?;
    let third_parameter = call.read_parameter(M::THIRD_PARAMETER)?;

    let chosen_option = Token { text: OPTION.into(), span: factor.span.clone() };
    let next_state = factor.get_setting("next").unwrap_or(&chosen_option);
    let table = DecisionTable::read(call, &DecisionColumns { state, reward, next_state }, world)?;
    let states = table.space.states().clone();
    check_matrix_memory(states.len(), M::count_values_per_state(&table.space))
        .map_err(|error| call.annotate_error(error))?;
    // Near γ = 1, a planner's values on a cycle would not converge.
    if gamma.is_free()
        && (call.scope.revision == Revision::V1 || (M::IS_PLANNER && table.has_cycle()))
    {
        gamma = GAMMA;
    }
    let definition = ValueTerm {
        warning: table.check_world(&spec.table, !alpha.is_fixed_at_zero())?,
        table,
        is_multi_step: !gamma.is_fixed_at_zero(),
        model: M::read(call, alpha)?,
    };
    Ok(call.create_term(states, &[alpha, gamma, third_parameter], definition))
}

/// Returns the phrase of a methods section that says how rewards were learned.
pub fn describe_reward_learning(reward_alpha: TermParameter) -> String {
    format!(
        "and each state's reward, or each transition's where it depended on the action, by a delta \
         rule ({reward_alpha})"
    )
}

impl<M: ValueModel> TermDefinition for ValueTerm<M> {
    type Input = DecisionInput;

    fn build_input(&self, trials: &SubjectTrials) -> DecisionInput {
        self.table.build_input(trials)
    }

    fn training_signal(&self) -> TrainingSignal {
        TrainingSignal::Outcomes
    }

    fn uses_world(&self) -> bool {
        self.table.has_world()
    }

    fn varies_by_option(&self) -> bool {
        true
    }

    fn describe(&self, context: &DescriptionContext) -> String {
        format!(
            "The term {} was each option's value, read before each update, to an agent that made \
             the subject's choices among {} states and learned {}.",
            context.name,
            context.state_count,
            self.model.describe_learning(context.parameters)
        )
    }

    fn check_inputs(&self, name: &str, inputs: &[&DecisionInput]) -> Result<Option<String>> {
        if self.is_multi_step && !inputs.iter().any(|input| input.continues_episode.contains(&true))
        {
            let error = Error::data("no choice leads to the state of the trial's following row");
            return Err(error.with_hint(
                "give the column of next states as next=, with the rows in order, or gamma=0 if \
                 each trial is one decision",
            ));
        }
        let discontinuity_count: usize = inputs.iter().map(|input| input.discontinuity_count).sum();
        if discontinuity_count == 0 || self.warning.is_some() {
            return Ok(self.warning.clone());
        }
        Ok(Some(format!(
            "For {}, the next state on {} is not the state of the following row, so the trial was \
             ended there. Are rows missing, or is `--episode`?",
            quote_text(name),
            format_count(discontinuity_count, "row")
        )))
    }
}
