//! Dispatch from a [`Method`] to its [`Algorithm`], generated from the registry.

use burn::tensor::Device;
use srkit_core::random::SeededRng;
use srkit_core::{Error, Result};

use super::expand_registry;
use super::interface::{Algorithm, Capabilities};
use super::method::Method;
use crate::data::EnvironmentSpec;
use crate::settings::Settings;

macro_rules! define_dispatch {
    ($($variant:ident in $module:ident = $description:literal;)*) => {
        impl Method {
            /// Returns what a model that is trained by this method can do.
            pub fn capabilities(self) -> Capabilities {
                match self {
                    $(Self::$variant => super::$module::$variant::capabilities(),)*
                }
            }

            pub(crate) fn create_algorithm(
                self,
                settings: &Settings,
                spec: &EnvironmentSpec,
                rng: &mut SeededRng,
                device: &Device,
            ) -> Box<dyn Algorithm> {
                match self {
                    $(Self::$variant => {
                        Box::new(super::$module::$variant::new(settings, spec, rng, device))
                    })*
                }
            }
        }
    };
}

expand_registry!(define_dispatch);

impl Method {
    /// Checks that `settings` are in range, and that this method supports them.
    pub(crate) fn check_settings(self, settings: &Settings) -> Result<()> {
        settings.check_ranges()?;
        if settings.weights_only && !self.capabilities().has_successor_features {
            return Err(Error::usage(format!(
                "a {} has no reward weights, so `--weights-only` does not apply",
                self.to_acronym()
            )));
        }
        Ok(())
    }

    /// Returns the names of the methods whose capabilities satisfy `predicate`, joined by "or".
    pub(crate) fn list_names(predicate: impl Fn(Capabilities) -> bool) -> String {
        let methods = Self::ALL.iter().filter(|method| predicate(method.capabilities()));
        methods.map(Self::to_string).collect::<Vec<_>>().join(" or ")
    }
}
