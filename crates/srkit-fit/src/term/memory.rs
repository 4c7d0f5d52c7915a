//! The memory limit of terms that hold a matrix over states.

use srkit_core::Result;
use srkit_core::memory::check_available_memory;
use srkit_core::message::format_count;

/// An allowance for an entry with its derivatives, in more than one thread's copy.
const BYTES_PER_ENTRY: f64 = 64.0;

/// Fails if `column_count` columns of an SR of `state_count` states do not fit in memory.
pub(super) fn check_matrix_memory(state_count: usize, column_count: usize) -> Result<()> {
    let byte_count = BYTES_PER_ENTRY * state_count as f64 * column_count as f64;
    check_available_memory(byte_count, || {
        format!("an SR of {} and its derivatives", format_count(state_count, "state"))
    })
    .map_err(|error| error.with_hint("is the column continuous?"))
}
