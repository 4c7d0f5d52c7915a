//! The `srkit` command.

/// Training frees and reallocates large buffers at every step, which the system allocator would
/// return to the operating system each time.
#[cfg(feature = "deep")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    srkit_cli::run(std::env::args_os()).into()
}
