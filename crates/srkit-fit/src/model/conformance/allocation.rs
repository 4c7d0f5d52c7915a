//! A gradient does not allocate once its buffers have grown.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use srkit_core::simd::SimdLevel;

use super::fixture::build_cases;
use crate::model::Likelihood;

/// The cases whose learners allocate on every pass: a graph is factorised for each γ,
/// a planner builds its action masks and its policy iteration, and a state-action SR has no reset.
const ALLOCATING_CASES: [&str; 3] = ["on a graph", "mb_value", "sr_value"];

thread_local! {
    static ALLOCATION_COUNT: Cell<usize> = const { Cell::new(0) };
}

/// The system allocator, with a count of each thread's allocations.
struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: every call is forwarded unchanged to the system allocator.
#[expect(unsafe_code)]
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATION_COUNT.set(ALLOCATION_COUNT.get() + 1);
        // SAFETY: the caller meets the requirements of `GlobalAlloc::alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System.alloc` with this `layout`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn gradient_does_not_allocate_in_steady_state() {
    let mut failures = Vec::new();
    for case in build_cases() {
        if ALLOCATING_CASES.iter().any(|pattern| case.name.contains(pattern)) {
            continue;
        }
        let mut likelihood =
            Likelihood::new(&case.model, &case.model.subjects[0], SimdLevel::default());
        let first_point = case.create_point();
        let second_point: Vec<_> = first_point.iter().map(|x| x + 0.1).collect();
        let mut gradient = vec![0.0; first_point.len()];
        let mut count_allocations = || {
            let initial_count = ALLOCATION_COUNT.get();
            for point in [&first_point, &second_point] {
                likelihood.evaluate_unconstrained(point, &mut gradient).unwrap();
            }
            ALLOCATION_COUNT.get() - initial_count
        };
        assert!(count_allocations() > 0, "the first evaluations must grow the buffers");
        let allocation_count = count_allocations();
        if allocation_count > 0 {
            failures.push(format!("{}: {allocation_count} allocations", case.name));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
