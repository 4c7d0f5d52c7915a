//! Environments whose observations are arrays.

mod color;
mod first_person;
mod household;
mod interface;
mod rendered;
mod top_down;

pub use household::Household;
pub use interface::ArrayEnvironment;
pub use rendered::{PolicyEvaluation, RenderedMdp, View};
