//! Learned terms. Each reads a subject's trials in order, and produces one value for each slot.
//!
//! To add one, implement [`OnlineTerm`](online::OnlineTerm) in a new file, as `recency.rs` does,
//! declare the module here, and add a line to [`TERM_FUNCTIONS`].

mod call;
mod definition;
mod instance;
mod mb_value;
mod memory;
mod mf_value;
mod online;
mod output;
mod parameters;
mod recency;
mod repeat;
mod resetting;
mod sequence;
mod sr;
mod sr_value;
#[cfg(test)]
mod test_trace;
mod value;

pub use call::TermUsage;
pub(crate) use call::{TermCall, TermFunction};
pub(crate) use definition::{SubjectMatrix, TermInput, TermSimulator};
pub(crate) use instance::{Term, TermWorkspace};
pub(crate) use output::TermOutput;

/// The registry: every function that creates a learned term.
pub(crate) const TERM_FUNCTIONS: &[TermFunction] = &[
    sr::FUNCTION,
    recency::FUNCTION,
    repeat::FUNCTION,
    sr_value::FUNCTION,
    mb_value::FUNCTION,
    mf_value::FUNCTION,
    #[cfg(test)]
    test_trace::FUNCTION,
];

/// Finds the registered function called `name`.
pub(crate) fn find_term_function(name: &str) -> Option<&'static TermFunction> {
    TERM_FUNCTIONS.iter().find(|function| function.name == name)
}

/// Iterates over the ways to call each learned term, for help texts.
pub fn list_term_usages() -> impl Iterator<Item = TermUsage> {
    TERM_FUNCTIONS.iter().flat_map(|function| function.usages).copied()
}
