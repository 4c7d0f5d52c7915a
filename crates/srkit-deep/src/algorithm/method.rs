//! The names of the methods, generated from the registry.

use serde::Serialize;
use strum::{Display, VariantArray};

use super::expand_registry;

macro_rules! define_method_enum {
    ($($variant:ident in $module:ident = $description:literal;)*) => {
        /// A training algorithm.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, VariantArray)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum Method {
            $(#[doc = $description] $variant,)*
        }
    };
}

expand_registry!(define_method_enum);

impl Method {
    /// Every method.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Returns the method's name in upper case, as in "DQN".
    pub fn to_acronym(self) -> String {
        self.to_string().to_uppercase()
    }
}

srkit_core::impl_from_str!(Method, "method");
