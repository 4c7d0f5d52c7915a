//! The private extension module of the Python package. It converts values and calls `srkit`.

mod agent;
mod analyze;
mod call;
mod commands;
mod convert;
mod environment;
mod features;
mod figure;
mod fit;
mod input;
mod learner;
mod legacy_pickles;
mod options;
mod recover;
mod report;
mod roam;
mod sweep;
mod train;
mod training_environment;
mod walk;
mod world;

use pyo3::prelude::*;

/// Networks free and reallocate large buffers at every step, and the system allocator would return
/// them to the operating system each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        agent::Agent,
        analyze::{Analysis, analyze},
        commands::{create_world, list_papers, load, reproduce, run, run_command, transfer},
        features::{Features, learn_features},
        figure::{Figure, restore_figure},
        fit::{Fit, Model, compare, create_model, load_fit},
        learner::Learner,
        legacy_pickles::{Recovery, Reproduction, Runs, Transfer},
        recover::{RecoverySession, Worker},
        report::Report,
        roam::{Trajectory, roam},
        sweep::{Sweep, learn, solve},
        train::{Network, load_network, train},
        walk::{Walk, walk},
        world::{Simulation, World},
    };

    #[pymodule_export]
    const VERSION: &str = srkit::VERSION;
}
