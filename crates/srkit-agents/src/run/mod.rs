//! Runs agents: for one step, for one episode, or for many runs through phases.

mod experiment;
mod runner;

pub use experiment::{Experiment, Phase, PhaseResult, Schedule};
pub use runner::{AgentRunner, Episode, StepRecord};
