//! Response families, which link the weighted sum of a row's regressors, its linear predictor η,
//! to the distribution of the response.
//!
//! To add one, implement [`ResponseDistribution`] in a new file, declare the module here, and add
//! a line to the registry below.

mod bernoulli;
mod choice;
mod constrained;
mod distribution;
mod ex_gaussian;
mod gamma;
mod gaussian;
mod joint_newton;
mod likelihood;
mod lognormal;
mod normal;
mod shifted_lognormal;
mod softmax;

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use srkit_core::message::choose;
use srkit_core::{Error, Result};
use strum::{Display, VariantArray, VariantNames};

pub(crate) use constrained::{ConstrainedLikelihood, FamilyParameterMap, ParameterSource};
pub use distribution::ResponseType;
pub(crate) use distribution::{ResponseDistribution, RowParameters};
pub(crate) use joint_newton::minimize_jointly;
pub(crate) use likelihood::{FamilyLikelihood, Gradients, ObservedResponses, WeightSolver};

/// Declares [`Family`], with one variant for each unit struct that is listed. The struct's name in
/// kebab case is the value of `--family`, and the key in saved files.
macro_rules! register_families {
    ($($(#[$attribute:meta])* $module:ident::$variant:ident = $summary:literal,)+) => {
        /// The distribution of the response y, given the linear predictor η.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[derive(Display, VariantArray, VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum Family {
            $(#[doc = $summary] $(#[$attribute])* $variant,)+
        }

        impl Family {
            /// The family's implementation.
            pub(crate) fn distribution(self) -> &'static dyn ResponseDistribution {
                match self {
                    $(Self::$variant => &$module::$variant,)+
                }
            }
        }
    };
}

register_families! {
    #[default]
    normal::Normal = "y is normal, with mean η and standard deviation `sigma`.",
    lognormal::Lognormal = "log y is normal, with mean η.",
    shifted_lognormal::ShiftedLognormal = "log(y − `shift`·min y) is normal, with mean η.",
    gamma::Gamma = "y has a gamma distribution, with mean exp(η) and a `shape`.",
    ex_gaussian::ExGaussian = "y is a normal plus an exponential variable, with mean η.",
    bernoulli::Bernoulli = "y is true with probability 1/(1 + exp(−η)).",
    choice::Choice = "Each option is chosen with a probability proportional to exp(η).",
}

impl FromStr for Family {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match &*name.to_lowercase() {
            "binomial" => Ok(Self::Bernoulli),
            "gaussian" => Ok(Self::Normal),
            "exgaussian" => Ok(Self::ExGaussian),
            _ => choose("family", name, <Self as VariantArray>::VARIANTS),
        }
    }
}

impl Family {
    /// The type of response that the family models.
    pub fn response_type(self) -> ResponseType {
        self.distribution().response_type()
    }

    /// Returns a sentence for a methods section, about the column called `response`.
    pub fn describe(self, response: &str) -> String {
        self.distribution().describe(response)
    }

    /// Whether the response is one of a finite set of alternatives.
    pub(crate) fn is_discrete(self) -> bool {
        match self.response_type() {
            ResponseType::Boolean | ResponseType::Choice => true,
            ResponseType::Real | ResponseType::Positive => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_in_saved_files_remain_valid() {
        for name in ["normal", "lognormal", "shifted-lognormal", "gamma", "bernoulli", "choice"] {
            assert_eq!(name.parse::<Family>().unwrap().to_string(), name);
        }
    }
}
