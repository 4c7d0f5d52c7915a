//! The names of the agents, generated from the registry.

use serde::{Deserialize, Serialize};
use srkit_core::message::join_with_and;

use super::expand_registry;

macro_rules! define_kind_enum {
    ($($agent:ident in $module:ident: $($kind:ident = $description:literal),+;)*) => {
        /// A built-in agent.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[derive(strum::Display, strum::VariantArray, strum::VariantNames)]
        #[strum(serialize_all = "kebab-case")]
        pub enum AgentKind {
            $($(#[doc = $description] $kind,)+)*
        }
    };
}

expand_registry!(define_kind_enum);

impl AgentKind {
    /// Every kind.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Returns the names of the kinds that satisfy `predicate`, as a list for a message.
    pub fn format_names(predicate: impl Fn(Self) -> bool) -> String {
        let kinds = Self::ALL.iter().filter(|&&kind| predicate(kind));
        join_with_and(&kinds.map(Self::to_string).collect::<Vec<_>>())
    }
}

srkit_core::impl_from_str!(AgentKind, "agent");
