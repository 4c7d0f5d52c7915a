//! Tabular reinforcement learning. An [`Agent`] learns from the steps of an [`Environment`], an
//! [`AgentRunner`] runs one in the other, and an [`Experiment`] runs many agents through phases.
//!
//! All agents have the same value scale: one step to a reward of 1 has the value 1.
//!
//! ```
//! use srkit_agents::{AgentKind, AgentOptions, AgentRunner, MazeDynamics, MdpBuilder, Simulation};
//!
//! let mdp = MdpBuilder::from_maze_text("S.1", MazeDynamics::default())?.build()?;
//! let kind = AgentKind::SrQ;
//! let settings = AgentOptions::default().resolve_settings(&[kind])?;
//! let spec = mdp.clone().into();
//! let mut runner = AgentRunner::new(kind, &settings, &spec, [1, 0], Default::default())?;
//! let mut environment = Simulation::new(mdp);
//! for _ in 0..200 {
//!     runner.run_episode(&mut environment, 100, |_| Ok(()))?;
//! }
//! assert!((runner.compute_state_value(1)? - 1.0).abs() < 1e-6);
//! # Ok::<(), srkit_core::Error>(())
//! ```

mod agent;
mod availability;
mod environment;
pub mod learner;
mod reward;
mod rng_state;
mod run;
mod space;
mod transfer;

pub use agent::{
    Actor, Agent, AgentKind, AgentOptions, Context, Policy, PredictionErrors, ReplayStrategy,
    RewardRule, Settings, Transition,
};
pub use availability::Availability;
pub use environment::{
    BUILT_IN_WORLDS, Environment, EnvironmentSpec, MOVES, MazeDynamics, MazeLayout, MdpBuilder,
    MdpEdit, PROBABILITY_TOLERANCE, Simulation, Step, TabularMdp, TransitionOutcome,
    TransitionTable,
};
pub use reward::{DependenceTest, RewardFeatures};
pub use run::{AgentRunner, Episode, Experiment, Phase, PhaseResult, Schedule, StepRecord};
pub use space::StateActionSpace;
pub use transfer::{Choice, Library, TaskResult, TransferExperiment, TransferMethod};
