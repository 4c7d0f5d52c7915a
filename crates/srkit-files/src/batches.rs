//! Tables that are written in batches.

use srkit_core::Result;
use srkit_core::table::Table;

/// A table that is produced in batches, because all of it might not fit in memory.
pub trait Batches: Sync {
    /// Returns the number of batches, which is at least 1.
    fn batch_count(&self) -> usize;

    /// Builds the batch at `index`. All batches have the same columns, with the same levels.
    ///
    /// # Errors
    ///
    /// Fails if the batch cannot be computed.
    fn build_batch(&self, index: usize) -> Result<Table>;
}
