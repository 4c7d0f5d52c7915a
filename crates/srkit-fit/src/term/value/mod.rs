//! What `sr_value`, `mb_value` and `mf_value` have in common. Each is the action value of an
//! option, for an agent that made the subject's choices.

mod decisions;
mod definition;
mod input;
mod world;

pub(super) use definition::{
    REWARD_ALPHA, ValueModel, ValueTerm, build_value_term, describe_reward_learning,
};
pub(super) use input::{Decision, DecisionInput};
