//! The three learning rules for action values: model-free, model-based and by the SR. Agents act on
//! them, and behavioural models evaluate them with derivatives, so each rule is written once.

mod planner;
mod successor;
mod value_table;

use std::hint::select_unpredictable;

pub use planner::{AdaptivePlanner, ModelOutcome, Planner};
use srkit_core::dual::Dual;
pub use successor::StateActionSuccessor;
pub use value_table::TdValueTable;

/// Returns the maximum of `values`, or 0 if there are none.
#[inline(always)]
fn find_max<const PARTS: usize>(values: impl Iterator<Item = Dual<PARTS>>) -> Dual<PARTS> {
    values
        .reduce(|max, value| select_unpredictable(value.value() > max.value(), value, max))
        .unwrap_or_default()
}
