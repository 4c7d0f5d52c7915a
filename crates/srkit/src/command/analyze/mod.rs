//! `analyze`: place fields, spectra, subgoals and other analyses of a learned or a solved SR.

mod analysis;
mod default;
mod kind;
mod matrices;
mod options;
mod result;
mod similarity;
mod source;
mod spectrum;
mod subgoals;

pub use analysis::{Analysis, analyze};
pub use kind::Question;
pub use options::AnalyzeOptions;
pub use source::MapSource;
