//! Checked allocation: a size that does not fit is rejected before it is allocated.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use memmap2::MmapMut;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, ErrorKind, Result};

/// Smaller allocations are not checked.
const MIN_CHECKED_BYTES: f64 = 16e6;
/// Below this size, querying the free memory would cost more than the job, so the first query's
/// result is reused.
const MIN_QUERIED_BYTES: f64 = 256e6;
const HUGE_PAGE_BYTES: usize = 2 << 20;
/// The length of a cache line, and of the widest SIMD vector, in `f64` values.
const CACHE_LINE_LENGTH: usize = 8;

/// Checks that `bytes` more can be allocated. `describe_allocation` names their purpose in the
/// error message.
///
/// Sizes are floats so that a product of a user's numbers cannot overflow.
///
/// # Errors
///
/// Fails if `bytes` exceeds the free memory or a limit on the address space.
pub fn check_available_memory(
    bytes: f64,
    describe_allocation: impl FnOnce() -> String,
) -> Result<()> {
    static INITIAL_FREE_BYTES: LazyLock<f64> = LazyLock::new(query_free_bytes);
    if bytes < MIN_CHECKED_BYTES {
        return Ok(());
    }
    if bytes >= MIN_QUERIED_BYTES || bytes > *INITIAL_FREE_BYTES / 16.0 {
        let free_bytes = query_free_bytes();
        if bytes > free_bytes {
            return Err(create_out_of_memory_error(
                describe_allocation(),
                bytes,
                &format!("only {} is free", format_bytes(free_bytes)),
            ));
        }
    }
    // A limit on the address space is detected only by mapping the memory. No page is touched.
    MmapMut::map_anon(bytes as usize).map(drop).map_err(|_| {
        create_out_of_memory_error(describe_allocation(), bytes, "the allocation failed")
    })
}

fn query_free_bytes() -> f64 {
    let Ok(mut system) = System::new() else { return f64::INFINITY };
    system.refresh_memory();
    // Clusters and containers limit a job to much less than the machine's memory.
    let cgroup_limits = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[pid]),
            false,
            ProcessRefreshKind::nothing(),
        );
        system.process(pid)?.cgroup_limits()
    });
    let cgroup_free_bytes = cgroup_limits.map_or(u64::MAX, |cgroup_limits| {
        cgroup_limits.total_memory.saturating_sub(cgroup_limits.rss)
    });
    system.available_memory().min(cgroup_free_bytes) as f64
}

fn create_out_of_memory_error(description: String, bytes: f64, reason: &str) -> Error {
    Error::new(
        ErrorKind::Memory,
        format!("{description} would take {} of memory, and {reason}", format_bytes(bytes)),
    )
}

fn format_bytes(bytes: f64) -> String {
    let units = [(1e15, "PB"), (1e12, "TB"), (1e9, "GB")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| bytes >= *scale).unwrap_or((1e6, "MB"));
    format!("{:.1} {unit}", bytes / scale)
}

/// A slice of `f64` that is aligned to a cache line.
///
/// Large buffers request huge pages: the page faults of 50 MB of small pages take longer than
/// solving the matrix that fills them.
pub struct Buffer(Storage);

enum Storage {
    Heap { padded: Vec<f64>, start: usize },
    Mapped { pages: MmapMut, length: usize },
}

impl Buffer {
    /// Allocates as many zeros as the product of `shape`.
    ///
    /// # Errors
    ///
    /// Fails, with the text from `describe_allocation`, if they do not fit in memory.
    pub fn zeros(shape: &[usize], describe_allocation: impl Fn() -> String) -> Result<Self> {
        let bytes = shape.iter().map(|&axis_length| axis_length as f64).product::<f64>() * 8.0;
        check_available_memory(bytes, &describe_allocation)?;
        let length: usize = shape.iter().product();
        if length * 8 < HUGE_PAGE_BYTES {
            let padded_values = vec![0.0; length + CACHE_LINE_LENGTH];
            let start = padded_values.as_ptr().addr().wrapping_neg() / 8 % CACHE_LINE_LENGTH;
            return Ok(Self(Storage::Heap { padded: padded_values, start }));
        }
        let pages =
            MmapMut::map_anon((length * 8).next_multiple_of(HUGE_PAGE_BYTES)).map_err(|_| {
                create_out_of_memory_error(describe_allocation(), bytes, "the allocation failed")
            })?;
        #[cfg(target_os = "linux")]
        let _optional_hint_result = pages.advise(memmap2::Advice::HugePage);
        Ok(Self(Storage::Mapped { pages, length }))
    }

    /// Allocates zeroed scratch space of `shape`.
    ///
    /// # Errors
    ///
    /// Fails if it does not fit in memory.
    pub fn workspace(shape: &[usize]) -> Result<Self> {
        Self::zeros(shape, || "the workspace".into())
    }

    /// Allocates a copy of `values`.
    ///
    /// # Errors
    ///
    /// Fails if it does not fit in memory.
    pub fn copy_of(values: &[f64]) -> Result<Self> {
        let mut copy = Self::zeros(&[values.len()], || "a copy of the matrix".into())?;
        copy.copy_from_slice(values);
        Ok(copy)
    }
}

impl Deref for Buffer {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        match &self.0 {
            Storage::Heap { padded, start } => {
                &padded[*start..][..padded.len() - CACHE_LINE_LENGTH]
            }
            Storage::Mapped { pages, length } => &bytemuck::cast_slice(pages)[..*length],
        }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f64] {
        match &mut self.0 {
            Storage::Heap { padded, start } => {
                let length = padded.len() - CACHE_LINE_LENGTH;
                &mut padded[*start..][..length]
            }
            Storage::Mapped { pages, length } => &mut bytemuck::cast_slice_mut(pages)[..*length],
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Buffer({} numbers)", self.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_aligned_and_zero() {
        for length in [1, 7, 1000, 300_000] {
            let buffer = Buffer::workspace(&[length]).unwrap();
            assert_eq!((buffer.len(), buffer.as_ptr().addr() % 64), (length, 0));
            assert!(buffer.iter().all(|&value| value == 0.0));
        }
    }

    #[test]
    fn a_size_that_overflows_is_rejected() {
        let error = Buffer::workspace(&[usize::MAX, usize::MAX]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Memory);
    }
}
