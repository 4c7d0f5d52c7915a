//! Command-line arguments that are built from option declarations.

mod define;
mod parse;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::marker::PhantomData;

use clap::{ArgMatches, Args, Command, FromArgMatches};
pub use parse::load_named_fit;
use srkit::Result;
use srkit::options::Options;
use strum::VariantArray;

/// One argument for each option of `T`. Flatten it into a command's arguments.
pub struct DeclaredArgs<T> {
    matches: ArgMatches,
    options: PhantomData<T>,
}

impl<T: Options> DeclaredArgs<T> {
    /// Converts the arguments to the options `T`. This is separate from clap's parsing because some
    /// options load files, whose errors have another exit code.
    ///
    /// # Errors
    ///
    /// Fails if a value is malformed or out of range, or names a fit or a network that cannot be
    /// loaded.
    pub fn parse_options(&self) -> Result<T> {
        let mut options = T::default();
        for field in options.list_fields() {
            parse::assign_field(field, &self.matches)?;
        }
        options.check_ranges()?;
        Ok(options)
    }
}

impl<T: Options> Args for DeclaredArgs<T> {
    fn augment_args(command: Command) -> Command {
        define::add_arguments(command, &T::list_specs())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T> FromArgMatches for DeclaredArgs<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self { matches: matches.clone(), options: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.matches = matches.clone();
        Ok(())
    }
}

/// Lists the variants of `T`, for the help of an argument that is not a declared option.
pub fn format_choices<T: VariantArray + Display>() -> String {
    srkit::options::list_choices::<T>().join(", ")
}
