//! Dispatch from an [`AgentKind`] to its type, and serialisation of the built-in agents through
//! their trait object. Both are generated from the registry.

use std::any::Any;

use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use srkit_core::Result;
use srkit_core::simd::SimdLevel;

use super::expand_registry;
use super::interface::Agent;
use super::kind::AgentKind;
use super::policy::Policy;
use super::settings::Settings;
use super::spec::{AgentOption, AgentSpec, BuildContext, BuiltInAgent};
use crate::EnvironmentSpec;

macro_rules! define_dispatch {
    ($($agent:ident in $module:ident: $($kind:ident = $description:literal),+;)*) => {
        impl AgentKind {
            pub(crate) fn get_spec(self) -> AgentSpec {
                match self {
                    $($(Self::$kind)|+ => super::$module::$agent::SPEC,)*
                }
            }

            /// Creates an untrained agent.
            ///
            /// # Errors
            /// Fails if it does not fit in memory, or if it needs an MDP and `environment` has
            /// none.
            pub fn build(
                self,
                settings: &Settings,
                environment: &EnvironmentSpec,
                simd_level: SimdLevel,
            ) -> Result<Box<dyn Agent>> {
                let context = BuildContext { kind: self, settings, environment, simd_level };
                Ok(match self {
                    $($(Self::$kind)|+ => Box::new(super::$module::$agent::build(&context)?),)*
                })
            }
        }

        #[derive(Serialize)]
        enum BorrowedAgent<'a> {
            $($agent(&'a super::$module::$agent),)*
        }

        #[derive(Deserialize)]
        enum OwnedAgent {
            $($agent(Box<super::$module::$agent>),)*
        }

        impl Serialize for dyn Agent {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $(if let Some(agent) = (self as &dyn Any).downcast_ref() {
                    return BorrowedAgent::$agent(agent).serialize(serializer);
                })*
                Err(S::Error::custom("only the built-in agents can be serialised"))
            }
        }

        impl<'de> Deserialize<'de> for Box<dyn Agent> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Ok(match OwnedAgent::deserialize(deserializer)? {
                    $(OwnedAgent::$agent(agent) => agent,)*
                })
            }
        }
    };
}

expand_registry!(define_dispatch);

impl AgentKind {
    pub(crate) fn uses_option(self, option: AgentOption) -> bool {
        self.get_spec().options.contains(&option)
    }

    /// Whether the agent has a replay buffer, so that offline replay affects it.
    pub fn has_replay_buffer(self) -> bool {
        self.uses_option(AgentOption::Replays)
    }
}

impl Settings {
    /// Returns the policy of an agent of this `kind`: a softmax if `beta` is given or the agent has
    /// a default for it, and otherwise ε-greedy.
    pub fn resolve_policy(&self, kind: AgentKind) -> Policy {
        match self.beta.or(kind.get_spec().default_beta) {
            Some(beta) => Policy::Softmax(beta),
            None => Policy::Greedy(self.epsilon),
        }
    }

    /// Returns the agents that learn in an agent of this `kind`: the two of a hybrid, or itself.
    pub fn list_learners<'a>(&'a self, kind: &'a AgentKind) -> &'a [AgentKind] {
        if kind.uses_option(AgentOption::Mix) { &self.mix } else { std::slice::from_ref(kind) }
    }
}
