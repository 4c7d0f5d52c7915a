//! Reads a graph from a table without the columns `from` and `to`: a square matrix, or an edge list
//! without a header.

use srkit_core::markov::{Graph, NamedColumn, Sparse, States};
use srkit_core::message::format_quoted_list;
use srkit_core::table::{Categorical, Column, ColumnType, Label, RowLocations};
use srkit_core::{Error, ErrorKind, Result};

use super::edge_table::EdgeColumns;
use super::reader::{GraphReader, Graphs, build_weighted_graph, create_edge_list_error};
use super::weight_column::{EdgeWeights, NO_WEIGHT};
use crate::input::columns::SelectedColumns;
use crate::input::header::Header;

const MAX_EDGE_LIST_WIDTH: usize = 3;

impl GraphReader<'_> {
    /// Reads a square matrix, with or without labels, or an edge list without a header.
    pub(super) fn read_matrix_or_edges(&self, mut header: Header) -> Result<Graphs> {
        let (name, names, has_header) =
            (header.source_name(), header.names().to_vec(), header.is_present());
        let shape_error = header.annotate_error(
            Error::data(format!(
                "a table with the columns {} is neither an edge list nor a square matrix",
                format_quoted_list(&names)
            ))
            .with_hint("name an edge list's columns with `--from` and `--to`"),
        );
        let is_narrow = names.len() <= MAX_EDGE_LIST_WIDTH;
        for index in 0..names.len() {
            let may_hold_states = if has_header { index == 0 } else { is_narrow && index < 2 };
            let other_kind =
                if is_narrow && !has_header { ColumnType::Any } else { ColumnType::Numbers };
            header.request_column_by_index(
                index,
                if may_hold_states { ColumnType::Labels } else { other_kind },
            );
        }
        let mut columns = match header.into_columns(self.runner) {
            Ok(columns) => columns,
            // A narrow table with text among its weights is more likely an edge list than a
            // malformed matrix.
            Err(error)
                if error.kind() == ErrorKind::Data
                    && names.len() <= 4
                    && names.first().is_some_and(|name| !name.is_empty()) =>
            {
                return Err(shape_error);
            }
            Err(error) => return Err(error),
        };
        let (row_count, column_count) = (columns.row_count, names.len());
        let graph = if has_header && row_count + 1 == column_count {
            build_labelled_matrix(columns, &name)?.ok_or(shape_error)?
        } else {
            let all_columns: Vec<_> = (0..column_count).map(|_| columns.take_column()).collect();
            let is_square = row_count == column_count && !names[0].is_empty();
            if is_square && (!is_narrow || is_clearly_matrix(&all_columns)) {
                self.build_unlabelled_matrix(all_columns, has_header, &columns.row_locations)?
            } else if has_header || !(2..=MAX_EDGE_LIST_WIDTH).contains(&column_count) {
                return Err(shape_error);
            } else if is_square
                && all_columns.iter().all(|(_, column)| to_numbers(column).is_some())
            {
                let hint = format!(
                    "for an edge list, give `--from` {} and `--to` {}; for a matrix, label its rows and columns",
                    names[0], names[1]
                );
                return Err(Error::data(
                    "the table has no header, and could be a square matrix or an edge list",
                )
                .with_hint(hint)
                .with_location(name));
            } else {
                return self.build_headerless_edge_list(all_columns, columns.row_locations, &name);
            }
        };
        if self.options.has_edge_list_options() {
            Err(create_edge_list_error())
        } else {
            Ok(Graphs::from_single(graph, format!("the matrix in {name}")))
        }
    }

    /// Builds a matrix without row labels. Its states are the column names if it `has_header`.
    fn build_unlabelled_matrix(
        &self,
        columns: Vec<(String, Column)>,
        has_header: bool,
        row_locations: &RowLocations,
    ) -> Result<Graph> {
        let convert_column = |(name, column): (String, Column)| {
            Ok(NamedColumn { values: column.into_numbers(&name, row_locations)?, name })
        };
        let columns = columns.into_iter().map(convert_column).collect::<Result<Vec<_>>>()?;
        if has_header {
            let numbers: Option<Vec<_>> =
                columns.iter().map(|column| column.name.parse().ok().map(Label::Int)).collect();
            let labels = numbers.unwrap_or_else(|| {
                columns.iter().map(|column| column.name.as_str().into()).collect()
            });
            return Graph::from_matrix(&labels, &columns, row_locations);
        }
        let state_count = columns.len();
        let values: Vec<_> = (0..state_count)
            .flat_map(|row| columns.iter().map(move |column| column.values[row]))
            .collect();
        build_weighted_graph(Sparse::from_dense(state_count, &values)?, self.options)
    }

    fn build_headerless_edge_list(
        &self,
        columns: Vec<(String, Column)>,
        row_locations: RowLocations,
        name: &str,
    ) -> Result<Graphs> {
        let mut columns = columns.into_iter();
        let endpoints: Vec<NamedColumn<Categorical>> = columns
            .by_ref()
            .take(2)
            .map(|(name, column)| NamedColumn { name, values: column.into_labels() })
            .collect();
        let endpoints = endpoints.try_into().map_err(|_| create_edge_list_error())?;
        // networkx writes `{}` for an edge without attributes.
        let has_attributes = |(_, column): &(String, Column)| {
            (0..column.row_count()).any(|row| column.get(row) != Some("{}".into()))
        };
        let mut weights = EdgeWeights::default();
        if let Some((name, column)) = columns
            .find(has_attributes)
            .filter(|_| self.options.weight.as_deref() != Some(NO_WEIGHT))
        {
            weights.column =
                Some(NamedColumn { values: column.into_numbers(&name, &row_locations)?, name });
        }
        self.build_graphs(
            EdgeColumns { endpoints, subjects: Vec::new(), weights, row_locations },
            name,
        )
    }
}

fn to_numbers(column: &Column) -> Option<Vec<f64>> {
    column.clone().into_numbers("", &RowLocations::default()).ok()
}

/// Whether square `columns` cannot be an edge list: they have a zero diagonal, only zeros and ones,
/// or fractional values where states would be.
fn is_clearly_matrix(columns: &[(String, Column)]) -> bool {
    let Some(numbers) =
        columns.iter().map(|(_, column)| to_numbers(column)).collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    (0..numbers.len()).all(|index| numbers[index][index] == 0.0)
        || numbers.iter().flatten().all(|&value| value == 0.0 || value == 1.0)
        || numbers.iter().take(2).flatten().any(|value| value.fract() != 0.0)
}

/// Builds the matrix whose first column labels the rows. Returns `None` if no column is named after
/// a row.
fn build_labelled_matrix(mut columns: SelectedColumns, name: &str) -> Result<Option<Graph>> {
    let labels = columns.take_labels();
    if let Some(row) = labels.values.find_missing_row() {
        return Err(Error::data("the row has no label")
            .with_location(columns.row_locations.format_row_location(row)));
    }
    let row_labels: Vec<Label> =
        (0..columns.row_count).filter_map(|row| labels.values.get(row).cloned()).collect();
    let mut weights =
        (0..row_labels.len()).map(|_| columns.take_numbers()).collect::<Result<Vec<_>>>()?;
    let states = States::new(row_labels.clone()).map_err(|error| error.with_location(name))?;
    let is_state =
        |column: &NamedColumn<Vec<f64>>| states.find(&column.name.as_str().into()).is_some();
    for column in weights.iter_mut().filter(|column| !is_state(column)) {
        // R prefixes a number with V or X to make it a column name.
        let number =
            column.name.strip_prefix(['V', 'X']).filter(|suffix| suffix.parse::<u32>().is_ok());
        let lowercase_name = column.name.to_lowercase();
        let is_match = |label: &String| {
            label.to_lowercase() == lowercase_name || Some(label.as_str()) == number
        };
        let mut matches = row_labels.iter().map(Label::to_string).filter(is_match);
        if let (Some(label), None) = (matches.next(), matches.next()) {
            column.name = label;
        }
    }
    if !weights.iter().any(is_state) {
        return Ok(None);
    }
    Graph::from_matrix(&row_labels, &weights, &columns.row_locations).map(Some)
}
