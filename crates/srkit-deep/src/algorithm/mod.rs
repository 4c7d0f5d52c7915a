//! The deep methods, one per file, and their registry.
//!
//! To add a method, implement [`Algorithm`] in a new module and list it in [`expand_registry`].

mod dispatch;
mod interface;
mod method;
mod rounds;
mod schedule;
mod update;

mod dqn;
mod dsr;
mod vsp;

/// The registry. Passes `Type in module = "description";` for each method to the macro `$callback`.
///
/// The type's name is also the variant of [`Method`] and, in kebab case, the name that users write
/// and that files store.
macro_rules! expand_registry {
    ($callback:ident) => {
        $callback! {
            Dsr in dsr = "Deep successor learning (Kulkarni et al. 2016; Zhang et al. 2017).";
            Dqn in dqn = "A deep Q-network with the same encoder and hidden layer as DSR.";
            Vsp in vsp = "Visual semantic planning (Zhu et al. 2017): imitation, and then RL.";
        }
    };
}

use expand_registry;
pub use interface::{Algorithm, Capabilities};
pub use method::Method;
pub use schedule::{BehaviorPolicy, Progress, Rollout, Schedule, Stage, TrainerState, Updates};
pub use update::{UpdateContext, create_divergence_error};
