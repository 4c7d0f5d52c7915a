//! SRs as long-format tables.

use srkit_core::table::Column;

use super::selected_values::SelectedValues;
use super::sweep::Sweep;
use super::view::ResolvedSelection;
use crate::output::LazyTable;

/// A grouping column that has one of these names, or that of another column, gets the prefix `by_`.
const RESERVED_COLUMN_NAMES: [&str; 10] = [
    "from",
    "to",
    "action",
    "successor_value",
    "state",
    "reward",
    "value",
    "alpha",
    "gamma",
    "lambda",
];

impl SelectedValues {
    /// Returns a table with one row for each value.
    pub fn build_table(&self) -> LazyTable {
        let Self { sweep, row_indices, column_indices, matrices, axis_labels } = self;
        let metadata = sweep.metadata();
        let [from_name, to_name] = axis_labels.state_column_names;
        let values_per_state = matrices[0].len() / row_indices.len();
        let mut table = LazyTable::new(self.count_values()).with_states(
            from_name,
            values_per_state,
            &metadata.states,
            row_indices.iter().copied(),
        );
        if let Some(actions) = &metadata.actions {
            table = table.with_all_states("action", column_indices.len(), actions);
        }
        if sweep.view != ResolvedSelection::Values {
            let column_indices = column_indices.iter().copied();
            table = table.with_states(to_name, 1, metadata.column_states(), column_indices);
        } else if sweep[0].alpha().is_some() {
            let rewards = sweep.iter().flat_map(|member| member.rewards().unwrap_or_default());
            let rewards = Column::Numbers(rewards.copied().collect());
            table = table.with_repeated_column("reward", values_per_state, rewards);
        }
        sweep.add_member_columns(table.with_values(axis_labels.value_column_name, matrices.clone()))
    }
}

impl Sweep {
    /// Prepends the grouping columns to `table` and appends the rates. Each member must have the
    /// same number of consecutive rows in `table`.
    pub(crate) fn add_member_columns(&self, table: LazyTable) -> LazyTable {
        let rows_per_member = table.row_count() / self.len();
        self.add_columns_for_members(table, (0..self.len()).collect(), rows_per_member)
    }

    /// Prepends the grouping columns to `table` and appends the rates. Each of `member_indices`
    /// labels `rows_per_member` consecutive rows.
    pub(crate) fn add_columns_for_members(
        &self,
        table: LazyTable,
        member_indices: Vec<usize>,
        rows_per_member: usize,
    ) -> LazyTable {
        let members = member_indices.iter().map(|&index| &self[index]);
        let mut group_table = LazyTable::new(table.row_count());
        for (column_index, name) in self.metadata().group_columns.iter().enumerate() {
            let is_duplicate =
                RESERVED_COLUMN_NAMES.contains(&name.as_str()) || table.has_column(name);
            let name = if is_duplicate { format!("by_{name}") } else { name.clone() };
            let labels = members.clone().map(|member| Some(member.group[column_index].clone()));
            group_table = group_table.with_repeated_column(
                name,
                rows_per_member,
                Column::from_labels(labels),
            );
        }
        let mut table = group_table.hstack(table);
        for (rate_index, rate) in self[0].rates.iter_named().enumerate() {
            let values = members.clone().map(|member| member.rates.get_value(rate_index));
            table = table.with_repeated_column(
                rate.name,
                rows_per_member,
                Column::from_numbers(values),
            );
        }
        table
    }
}
