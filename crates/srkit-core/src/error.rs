//! The error type of every srkit crate.

use std::{fmt, io};

/// The result of any srkit call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an [`Error`], from which a front end selects an exit code or an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// An option is out of range, or contradicts another.
    Usage,
    /// The input is malformed, or has no finite result.
    Data,
    /// A read or a write failed in the operating system.
    Io(io::ErrorKind),
    /// The result would not fit in memory.
    Memory,
    /// The caller's [`Progress`](crate::Progress) cancelled the call.
    Cancelled,
}

/// An error whose message states the cause, its location and the allowed values.
///
/// A message names an option in its command-line form, between backticks: `` `--gamma` ``.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// Creates an error of `kind`.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Creates an error of kind [`ErrorKind::Usage`].
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// Creates an error of kind [`ErrorKind::Data`].
    pub fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    /// Returns the category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Prepends `location`, such as a file and a row, to the message.
    #[must_use]
    pub fn with_location(self, location: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{location}: {}", self.message))
    }

    /// Appends `hint` to the message.
    #[must_use]
    pub fn with_hint(self, hint: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{}; {hint}", self.message))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::InvalidData
            | io::ErrorKind::InvalidInput
            | io::ErrorKind::UnexpectedEof => {
                return Self::data(format!("the file is corrupt or truncated ({error})"));
            }
            io::ErrorKind::OutOfMemory => ErrorKind::Memory,
            other => ErrorKind::Io(other),
        };
        Self::new(kind, error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
