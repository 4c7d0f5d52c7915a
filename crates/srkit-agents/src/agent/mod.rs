//! The agents, one per file, and their registry.
//!
//! To add an agent, implement [`Agent`] and `BuiltInAgent` in a new module and list it in
//! [`expand_registry`].

mod dispatch;
mod interface;
mod kind;
mod look_ahead;
mod options;
mod policy;
mod replay;
mod settings;
mod spec;
mod state_successor;

mod dyna_q;
mod hybrid;
mod model_based;
mod q;
mod sr_actor_critic;
mod sr_dyna;
mod sr_mb;
mod sr_q;
mod sr_td;
mod td;

/// The registry. Passes `Type in module: Kind = "description", …;` for each agent type to the macro
/// `$callback`.
///
/// Each kind is a variant of [`AgentKind`] and, in kebab case, the name that users write. The
/// type's name is its tag in a snapshot.
macro_rules! expand_registry {
    ($callback:ident) => {
        $callback! {
            Td in td: Td = "TD learning of state values, with one-step lookahead.";
            Q in q: QLearning = "Off-policy TD control.", Sarsa = "On-policy TD control.";
            DynaQ in dyna_q: DynaQ = "Q-learning with experience replay.";
            ModelBased in model_based: ModelBased = "Value iteration on a learned model.";
            SrTd in sr_td: SrTd = "TD learning of a state SR, with one-step lookahead.";
            SrQ in sr_q: SrSarsa = "An on-policy SR of pairs.", SrQ = "An off-policy SR of pairs.";
            SrActorCritic in sr_actor_critic: SrActorCritic = "A softmax actor with an SR critic.";
            SrMb in sr_mb: SrMb = "An SR that is solved from a model and a cached policy.";
            SrDyna in sr_dyna: SrDyna = "An SR over state-action pairs, with experience replay.";
            Hybrid in hybrid: Hybrid = "A weighted mean of the action values of two other agents.";
        }
    };
}

use expand_registry;
pub use interface::{Agent, Context, PredictionErrors, Transition};
pub use kind::AgentKind;
pub use options::AgentOptions;
pub use policy::Policy;
pub(crate) use policy::{find_max, sample_argmax};
pub use settings::{ReplayStrategy, RewardRule, Settings};
pub use sr_actor_critic::Actor;
