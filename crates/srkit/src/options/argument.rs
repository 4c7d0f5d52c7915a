//! The interface to the values of an interpreted language.

use std::path::PathBuf;

use srkit_core::Error;
use srkit_core::table::Label;

use crate::{Data, Fit, GraphSource, Init, Parameters, Rewards, TableSource};

/// A value of the caller's language.
///
/// # Errors
///
/// An `as_*` method returns `None`, and a `to_*` method returns an error, if the value has another
/// type.
pub trait Argument: Sized {
    /// The language's error type.
    type Error;
    /// The language's string type.
    type Text: AsRef<str>;

    /// The language's Boolean literals, as in "True or False".
    const BOOLEAN_LITERALS: &str;
    /// The name of the language's mapping type, as in "a dict".
    const MAPPING_NAME: &str;

    /// Converts one of srkit's errors to the language's error type.
    fn convert_error(error: Error) -> Self::Error;

    /// Returns the value as source code, for an error message.
    fn format_source(&self) -> String;

    /// Returns whether the value marks an option as absent.
    fn is_null(&self) -> bool;

    /// Returns the value as one number.
    fn as_f64(&self) -> Option<f64>;

    /// Returns the value as one non-negative integer.
    fn as_u64(&self) -> Option<u64>;

    /// Returns the value as one Boolean.
    fn as_bool(&self) -> Option<bool>;

    /// Returns the value as one string.
    fn as_text(&self) -> Option<Self::Text>;

    /// Returns a path or a string as a path.
    fn as_path(&self) -> Option<PathBuf>;

    /// Returns the keys and values of a mapping.
    fn as_entries(&self) -> Option<Vec<(Self, Self)>>;

    /// Returns the items of a list, or a scalar as a list of one item.
    fn to_items(&self) -> Result<Vec<Self>, Self::Error>;

    /// Converts the value to a state or a column name.
    fn to_label(&self) -> Result<Label, Self::Error>;

    /// Converts each item to a label.
    fn to_labels(&self) -> Result<Vec<Label>, Self::Error> {
        self.to_items()?.iter().map(Self::to_label).collect()
    }

    /// Converts the value to observations or trials.
    fn to_data(&self) -> Result<Data, Self::Error>;

    /// Converts the value to a table or the path of one.
    fn to_table(&self) -> Result<TableSource, Self::Error>;

    /// Converts the value to a graph or a world.
    fn to_graph(&self) -> Result<GraphSource, Self::Error>;

    /// Converts the value to the rewards of states.
    fn to_rewards(&self) -> Result<Rewards, Self::Error>;

    /// Converts the value to a model's parameter values.
    fn to_parameters(&self) -> Result<Parameters, Self::Error>;

    /// Converts the value to an initial SR.
    fn to_init(&self) -> Result<Init, Self::Error>;

    /// Converts the value to a display name and a fit.
    fn to_named_fit(&self) -> Result<(String, Fit), Self::Error>;

    /// Converts the value to a trained network. By default the language has no such type.
    #[cfg(feature = "deep")]
    fn to_network(&self) -> Result<crate::Network, Self::Error> {
        let message = format!("{} is not a network", self.format_source());
        Err(Self::convert_error(Error::usage(message)))
    }
}
