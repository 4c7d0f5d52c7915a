//! Which rows of a table form the sequence, and in what order.

mod counter;
mod filter;
mod layout;
mod order;

use filter::Condition;
use layout::RowLayout;
use srkit_core::markov::{NamedColumn, split_groups};
use srkit_core::table::{Column, ColumnType, Table, find_column, find_columns_by_name};
use srkit_core::{Error, Result, Runner};

use super::columns::SelectedColumns;
use super::header::{Header, contains_name};
use crate::InputOptions;

/// The value of `order` that accepts the rows in any order.
pub(super) const NO_ORDER: &str = "none";

/// The rows that remain after filtering, in order.
#[derive(Clone, Debug)]
pub(crate) struct RowSelection {
    pub row_indices: Vec<usize>,
    /// The indices into `row_indices`, after the first, at which the file changes.
    pub file_starts: Vec<usize>,
}

/// Filters, sorts and checks the rows of a table.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowSelector {
    conditions: Vec<Condition>,
    order_columns: Vec<String>,
    should_check_counters: bool,
    /// The columns that separate independent sequences.
    group_columns: Vec<String>,
    episode_columns: Vec<String>,
}

impl RowSelector {
    /// # Errors
    ///
    /// Fails if a condition of `options.filter` is malformed.
    pub fn new(options: &InputOptions, groups: &[String], episodes: &[String]) -> Result<Self> {
        let conditions = options.filter.iter().map(|text| text.parse()).collect::<Result<_>>();
        Ok(Self {
            conditions: conditions.map_err(|error: Error| error.with_location("`--filter`"))?,
            order_columns: if options.order == [NO_ORDER] {
                Vec::new()
            } else {
                options.order.clone()
            },
            should_check_counters: options.order.is_empty(),
            group_columns: groups.into(),
            episode_columns: episodes.into(),
        })
    }

    /// Accepts the rows in any order, for a job whose result does not depend on it.
    pub fn allow_any_order(&mut self) {
        self.should_check_counters = false;
    }

    /// Returns the selector with `episodes` as its episode columns.
    pub fn with_episodes(self, episodes: &[String]) -> Self {
        Self { episode_columns: episodes.into(), ..self }
    }

    /// Returns the columns that the order and the filter name.
    pub fn list_columns(&self) -> Vec<String> {
        self.order_columns
            .iter()
            .chain(self.conditions.iter().map(|condition| &condition.column))
            .cloned()
            .collect()
    }

    /// Whether the column called `name` is named by the order or the filter, or is a trial counter
    /// that is checked.
    pub fn uses_column(&self, name: &str) -> bool {
        (self.should_check_counters && counter::is_counter_name(name))
            || contains_name(&self.list_columns(), name)
    }

    /// Returns a selector that refers only to the columns for which `is_retained` is true.
    pub fn retain_columns(&self, is_retained: impl Fn(&str) -> bool) -> Self {
        let mut selector = self.clone();
        selector.conditions.retain(|condition| is_retained(&condition.column));
        for names in [
            &mut selector.order_columns,
            &mut selector.group_columns,
            &mut selector.episode_columns,
        ] {
            names.retain(|name| is_retained(name));
        }
        selector.should_check_counters |=
            selector.order_columns.is_empty() && !self.order_columns.is_empty();
        selector
    }

    /// Reads the requested columns of each of `headers`, concatenates them, and selects the rows.
    ///
    /// Returns the columns, and the rows after the first at which the file changes.
    pub fn read_columns(
        &self,
        headers: impl IntoIterator<Item = Result<Header>>,
        runner: &Runner,
    ) -> Result<(SelectedColumns, Vec<usize>)> {
        let (mut parts, mut key_tables) = (Vec::new(), Vec::new());
        for header in headers {
            let mut header = header?;
            let column_count = header.count_requests();
            self.request_key_columns(&mut header)?;
            let mut table = header.into_table(runner)?;
            key_tables.push(table.split_off(column_count));
            parts.push(SelectedColumns::from(table));
        }
        let file_starts = find_file_starts(parts.iter().map(|part| part.row_count));
        if key_tables.iter().any(|keys| !keys.columns().is_empty()) {
            // A file without a counter must still contribute its rows.
            for (keys, part) in
                key_tables.iter_mut().zip(&parts).filter(|(keys, _)| keys.columns().is_empty())
            {
                keys.push("", Column::Numbers(vec![f64::NAN; part.row_count]))?;
            }
        }
        let columns = SelectedColumns::concatenate(parts);
        Ok(match self.select(&Table::concatenate(key_tables), &file_starts, runner)? {
            Some(selection) => (columns.select_rows(&selection.row_indices), selection.file_starts),
            None => (columns, file_starts),
        })
    }

    fn request_key_columns(&self, header: &mut Header) -> Result<()> {
        let names = header.names().to_vec();
        for name in &self.list_columns() {
            find_column(&names, name).map_err(|error| header.annotate_error(error))?;
        }
        if !names.iter().any(|name| self.uses_column(name)) {
            return Ok(());
        }
        let comparisons = self.conditions.iter().filter(|condition| condition.is_comparison());
        let compared_names: Vec<_> =
            comparisons.map(|condition| condition.column.clone()).collect();
        for (index, name) in names.iter().enumerate() {
            if contains_name(&self.order_columns, name)
                || (contains_name(&compared_names, name)
                    && !contains_name(&self.group_columns, name))
            {
                header.request_column_by_index(index, ColumnType::Any);
            } else if contains_name(&self.group_columns, name)
                || contains_name(&self.episode_columns, name)
                || contains_name(&self.list_columns(), name)
            {
                header.request_column_by_index(index, ColumnType::Labels);
            } else if self.uses_column(name) {
                header.request_column_by_index(index, ColumnType::Counter);
            }
        }
        Ok(())
    }

    /// Returns the selected rows of `table`, or `None` if they are all of its rows in their order.
    ///
    /// # Errors
    ///
    /// Fails if a column is missing, if no row remains, or if the order of the rows is ambiguous.
    pub fn select(
        &self,
        table: &Table,
        file_starts: &[usize],
        runner: &Runner,
    ) -> Result<Option<RowSelection>> {
        let names = table.names();
        if self.list_columns().is_empty() && !names.iter().any(|name| self.uses_column(name)) {
            return Ok(None);
        }
        let get_labels = |name: &String| {
            let (name, column) = &table.columns()[*find_columns_by_name(&names, name).first()?];
            Some(NamedColumn { name: name.clone(), values: column.clone().into_labels() })
        };
        let group_columns: Vec<_> = self.group_columns.iter().filter_map(get_labels).collect();
        let (groups, group_indices) = split_groups(&group_columns);
        let layout = RowLayout {
            table,
            group_count: groups.len(),
            group_indices: group_indices.as_deref(),
            file_starts,
        };
        let episodes: Vec<_> = self
            .episode_columns
            .iter()
            .filter(|_| self.should_check_counters)
            .filter_map(get_labels)
            .collect();
        if self.list_columns().is_empty() {
            return counter::check_counters(&layout, 0..table.row_count(), &episodes)
                .map(|()| None);
        }
        let mut row_indices = filter::filter_rows(table, &self.conditions, runner)?;
        if self.should_check_counters {
            counter::check_counters(&layout, row_indices.iter().copied(), &episodes)?;
        }
        if !self.order_columns.is_empty() {
            row_indices = order::sort_rows(&layout, row_indices, &self.order_columns)?;
        }
        if row_indices.iter().copied().eq(0..table.row_count()) {
            return Ok(None);
        }
        let changes_file = |&index: &usize| {
            layout.get_file(row_indices[index]) != layout.get_file(row_indices[index - 1])
        };
        let file_starts = (1..row_indices.len()).filter(changes_file).collect();
        Ok(Some(RowSelection { row_indices, file_starts }))
    }
}

/// Returns the first row of each file but the first, given the files' `row_counts`.
pub(crate) fn find_file_starts(row_counts: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let (mut start_rows, mut total_row_count) = (Vec::new(), 0);
    for row_count in row_counts {
        if total_row_count > 0 {
            start_rows.push(total_row_count);
        }
        total_row_count += row_count;
    }
    start_rows
}
