//! The [`Method`] enum, which is generated from the registry of estimators.

use serde::{Deserialize, Serialize};
use srkit_core::impl_from_str;
use strum::{Display, VariantArray, VariantNames};

macro_rules! declare_method_enum {
    ($($(#[$attribute:meta])* $variant:ident => $($segment:ident)::+,)+) => {
        /// The estimator of a fit.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[derive(Display, VariantArray, VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum Method {
            $($(#[$attribute])* $variant,)+
        }
    };
}
list_estimators!(declare_method_enum);

impl_from_str!(Method, "method");
