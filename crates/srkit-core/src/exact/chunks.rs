//! Parallel passes over long vectors, with deterministic reductions.

use std::ops::Range;

use crate::TaskContext;

/// The chunk length is fixed, so that sums do not depend on the number of threads.
const CHUNK_LENGTH: usize = 1 << 14;

/// Calls `kernel` with each index range and the corresponding chunks of `outputs`, and returns the
/// elementwise sum of its results, added in index order.
pub(super) fn map_reduce_chunks<const OUTPUTS: usize, const SUMS: usize>(
    context: &TaskContext,
    outputs: [&mut [f64]; OUTPUTS],
    kernel: impl Fn(Range<usize>, [&mut [f64]; OUTPUTS]) -> [f64; SUMS] + Sync,
) -> [f64; SUMS] {
    let length = outputs[0].len();
    let mut chunks = outputs.map(|output| output.chunks_mut(CHUNK_LENGTH));
    let jobs = (0..length).step_by(CHUNK_LENGTH).map(|start| {
        (
            start..length.min(start + CHUNK_LENGTH),
            chunks.each_mut().map(|chunks| chunks.next().unwrap_or_default()),
        )
    });
    let partial_sums = context.map(jobs, |(range, chunks)| kernel(range, chunks));
    std::array::from_fn(|sum_index| partial_sums.iter().map(|sums| sums[sum_index]).sum())
}
