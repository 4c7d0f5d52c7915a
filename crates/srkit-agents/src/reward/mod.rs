//! The indexing of a reward model: by the state entered, or by the transition where the reward
//! depends on the action.

mod dependence;
mod features;

pub use dependence::DependenceTest;
pub use features::RewardFeatures;
