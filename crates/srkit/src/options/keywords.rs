//! The parser of keyword arguments, which Python and R share.

use srkit_core::Error;
use srkit_core::message::alternatives;
use srkit_core::options::{Field, OptionValue, Options};

use super::argument::Argument;
use super::commands::ThreadOptions;
use super::convert::{Entries, assign_entries, assign_field, read_entries};

/// The keyword arguments of one call. Every keyword must be consumed: an unread one is an error.
pub struct Keywords<A: Argument> {
    entries: Entries<A>,
    thread_count: Option<usize>,
}

impl<A: Argument> Keywords<A> {
    /// Reads a mapping from keywords to values, and consumes `threads`. Null values are dropped. A
    /// keyword may end in `_`, for the names that the language reserves.
    ///
    /// # Errors
    ///
    /// Fails if a key is not a string, or `threads` is not a non-negative integer.
    pub fn new(mapping: impl Into<A>) -> Result<Self, A::Error> {
        let mut keywords =
            Self { entries: read_entries("options", &mapping.into())?, thread_count: None };
        let mut options = ThreadOptions::default();
        for field in options.list_fields() {
            keywords.take_field(field)?;
        }
        Ok(Self { thread_count: options.threads, ..keywords })
    }

    /// Returns the value of `threads`.
    pub fn threads(&self) -> Option<usize> {
        self.thread_count
    }

    /// Consumes the keyword `name`, and returns its unconverted value.
    pub fn take_argument(&mut self, name: &str) -> Option<A> {
        let index =
            self.entries.iter().position(|(keyword, _)| unescape(keyword.as_ref()) == name)?;
        Some(self.entries.remove(index).1)
    }

    /// Consumes a keyword that belongs to no options struct. Returns the default if it is absent.
    ///
    /// # Errors
    ///
    /// Fails if the value does not convert to `T`.
    pub fn take_value<Marker, T>(&mut self, name: &'static str) -> Result<T, A::Error>
    where
        T: OptionValue<Marker> + Default,
    {
        let mut value = T::default();
        self.take_field(Field::new(name, "", &mut value, |_| {}))?;
        Ok(value)
    }

    /// Converts all remaining keywords to the options `T`.
    ///
    /// # Errors
    ///
    /// Fails if `T` declares no option for a keyword, or a value has the wrong type or is out of
    /// range.
    pub fn parse<T: Options>(self) -> Result<T, A::Error> {
        let entries =
            self.entries.iter().map(|(keyword, value)| (unescape(keyword.as_ref()), value));
        let options: T = assign_entries(entries, |keyword, names| {
            create_unknown_keyword_error(keyword).with_hint(alternatives(keyword, "options", names))
        })?;
        options.check_ranges().map_err(A::convert_error)?;
        Ok(options)
    }

    /// Ends a call that has no options struct.
    ///
    /// # Errors
    ///
    /// Fails if a keyword was not consumed.
    pub fn check_consumed(self) -> Result<(), A::Error> {
        match self.entries.first() {
            Some((keyword, _)) => {
                Err(A::convert_error(create_unknown_keyword_error(keyword.as_ref())))
            }
            None => Ok(()),
        }
    }

    fn take_field(&mut self, field: Field) -> Result<(), A::Error> {
        match self.take_argument(field.spec.name) {
            Some(argument) => assign_field(field, &argument),
            None => Ok(()),
        }
    }
}

fn unescape(keyword: &str) -> &str {
    keyword.strip_suffix('_').unwrap_or(keyword)
}

fn create_unknown_keyword_error(keyword: &str) -> Error {
    Error::usage(format!("there is no option {keyword:?}"))
}
