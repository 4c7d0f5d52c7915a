//! Builds columns of labels from indices.

use std::sync::Arc;

use srkit_agents::StateActionSpace;
use srkit_core::Result;
use srkit_core::table::{Categorical, Column, Label, Table};

/// Returns a column of the `levels` at `indices`.
pub fn create_label_column(levels: &Arc<[Label]>, indices: impl Iterator<Item = usize>) -> Column {
    Column::Labels(Categorical::from_levels(
        levels.clone(),
        indices.map(|index| index as u32).collect(),
    ))
}

/// Appends the columns `state` and `action` for `pairs`, which are state-action indices in `space`.
pub fn push_state_action_columns(
    table: &mut Table,
    space: &StateActionSpace,
    pairs: impl Iterator<Item = usize> + Clone,
) -> Result<()> {
    let state_indices = pairs.clone().map(|pair| space.get_state(pair));
    let action_indices = pairs.map(|pair| space.get_action(pair));
    table.push("state", create_label_column(space.states().labels(), state_indices))?;
    table.push("action", create_label_column(space.actions().labels(), action_indices))
}
