//! What a front end needs to build a command's options: their declarations, the struct of each
//! command, and the parser of keyword arguments.

mod argument;
mod commands;
mod convert;
mod json;
mod keywords;
mod values;

pub use argument::Argument;
pub use commands::{
    AgentConstructorOptions, FitCommandOptions, RecoverCommandOptions, RunCommandOptions,
    SimulateCommandOptions, SimulateOptions, ThreadOptions, TransferCommandOptions,
};
pub use keywords::Keywords;
pub use srkit_core::options::{Field, OptionSpec, Options, ValueType, list_choices};
pub use srkit_fit::{TermUsage, list_term_usages};
