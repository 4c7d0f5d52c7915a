//! The native library of the R package. It converts values and calls `srkit`.

#![expect(missing_docs, reason = "extendr's wrappers have none")]

mod argument;
mod call;
mod columns;
mod commands;
mod fit;
mod handle;
mod result;
mod vectors;

use extendr_api::prelude::*;

/// Large buffers are freed and reallocated, and the system allocator would incur their page faults
/// each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

extendr_module! {
    mod srkit;
    use handle;
    use result;
    use commands;
}
