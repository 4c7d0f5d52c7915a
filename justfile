# Development tasks, for https://just.systems. `just --list` describes them.

set positional-arguments

# Lint and test the Rust crates, without srkit-deep and the Python and R bindings
fast:
    cargo fmt --all --check
    cargo clippy --all-targets -- -D warnings
    cargo test

# Run the Rust and Python tests. Arguments go to pytest
test *arguments:
    scripts/test "$@"

# Run the R tests
test-r:
    scripts/test-r

# Format the Rust and Python code
format:
    cargo fmt --all
    . scripts/environment && install lint && ruff format

# Run the formatters' checks, the linters, the type checks and the dependency policy
lint:
    scripts/lint

# Regenerate the Python and R signatures and parameter docs from the options structs
generate:
    scripts/generate

# Replace the snapshots of help texts, signatures and seeded output. Review the diff
update-snapshots:
    SRKIT_UPDATE_SNAPSHOTS=1 scripts/test python/tests/test_snapshots.py

# Time the kernels with criterion. An argument selects benchmarks by name
bench-kernels *arguments:
    cargo bench --package srkit-benchmarks -- "$@"

# Time srkit beside its baselines
bench *arguments:
    benchmarks/run "$@"

# Run everything that a commit must pass
ci:
    .ci/run

# Run the slow checks
ci-full:
    .ci/full
