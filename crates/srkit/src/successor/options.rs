//! The options that select a part of an SR.

use srkit_core::declare_options;
use srkit_core::table::Label;

use crate::input::Rewards;

declare_options! {
    /// The part of an SR to show. At most one field may be set. A solved SR computes only that
    /// part.
    #[derive(Default)]
    pub struct Selection {
        /// Compute only these states' rows.
        #[option(value_type = LabelSubset)]
        pub rows: Vec<Label>,
        /// Compute only these states' columns.
        #[option(value_type = LabelSubset)]
        pub columns: Vec<Label>,
        /// Compute each state's value under these rewards: a table of state and reward.
        pub reward: Option<Rewards>,
    }
}
