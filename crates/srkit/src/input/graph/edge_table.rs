//! Reading a graph from a table with one row for each edge.

use srkit_core::markov::{AttributedGraph, EdgeList, NamedColumn, Repeats, split_groups};
use srkit_core::message::{format_count, format_quoted_list, quote_text};
use srkit_core::table::{Categorical, ColumnType, Label, RowLocations};
use srkit_core::{Error, Result};

use super::reader::{
    GraphReadMode, GraphReader, Graphs, create_direction_error, create_edge_list_error, has_weights,
};
use super::weight_column::EdgeWeights;
use crate::input::header::Header;

/// The columns of an edge list.
pub struct EdgeColumns {
    pub endpoints: [NamedColumn<Categorical>; 2],
    pub subjects: Vec<NamedColumn<Categorical>>,
    pub weights: EdgeWeights,
    pub row_locations: RowLocations,
}

impl GraphReader<'_> {
    /// Reads an edge list whose source and target states are in the columns `endpoint_names`.
    pub(super) fn read_edge_list(
        &self,
        mut header: Header,
        endpoint_names: [&str; 2],
    ) -> Result<Graphs> {
        let (name, has_header) = (header.source_name(), header.is_present());
        let subject_names =
            if let GraphReadMode::SubjectTransitions(names) = self.graph_use { names } else { &[] };
        let present_names: Vec<_> =
            subject_names.iter().filter(|name| header.has_column(name)).collect();
        if !present_names.is_empty() && present_names.len() < subject_names.len() {
            let message = format!(
                "only {} of the `--subject` columns is there; give all or none",
                format_quoted_list(&present_names)
            );
            return Err(Error::data(message).with_location(name));
        }
        for name in endpoint_names.into_iter().chain(present_names.iter().map(|name| name.as_str()))
        {
            header.request_column(name, ColumnType::Labels)?;
        }
        let candidates = self.request_weight_candidates(&mut header)?;
        let mut columns = header.into_columns(self.runner)?;
        let endpoints = [columns.take_labels(), columns.take_labels()];
        let is_state = |endpoint: &NamedColumn<Categorical>| {
            endpoints
                .iter()
                .any(|other| other.values.levels().contains(&endpoint.name.as_str().into()))
        };
        if has_header && self.options.to.is_some() && endpoints.iter().any(is_state) {
            let message = format!(
                "the first row, {} and {}, seems to be an edge and not a header",
                quote_text(&endpoints[0].name),
                quote_text(&endpoints[1].name)
            );
            return Err(Error::data(message)
                .with_hint("leave out `--from` and `--to`, or add the header from,to")
                .with_location(name));
        }
        let subjects = present_names.iter().map(|_| columns.take_labels()).collect();
        let weights = self.take_weights(candidates, &mut columns, &name)?;
        self.build_graphs(
            EdgeColumns { endpoints, subjects, weights, row_locations: columns.row_locations },
            &name,
        )
    }

    /// Builds one graph, or one for each subject. `name` names the table in messages.
    pub(super) fn build_graphs(&self, columns: EdgeColumns, name: &str) -> Result<Graphs> {
        let EdgeColumns { endpoints: [from, to], subjects, weights, row_locations } = columns;
        let (is_directed, mut notes) =
            (self.options.directed || weights.are_probabilities(), weights.describe());
        let repeats = if let GraphReadMode::Layout = self.graph_use {
            Some(Repeats::Add)
        } else {
            self.options.repeats
        };
        let edge_list = EdgeList { from, to, weight: weights.column, row_locations };
        let states = edge_list.find_states()?;
        let edge_lists = if subjects.is_empty() {
            vec![(Vec::new(), edge_list)]
        } else {
            split_by_subject(&edge_list, &subjects)?
        };
        let (mut graphs, mut repeat_count) = (Vec::new(), 0);
        for (labels, edge_list) in edge_lists {
            let (graph, graph_repeat_count) =
                edge_list.into_graph(states.clone(), is_directed, repeats)?;
            graphs.push((labels, graph));
            repeat_count += graph_repeat_count;
        }
        if repeat_count > 0 {
            let action = if repeats == Some(Repeats::Add) { "added" } else { "ignored" };
            notes +=
                &format!("; {} of an earlier edge {action}", format_count(repeat_count, "repeat"));
        }
        Ok(Graphs { graphs, source: format!("the edge list in {name} ({notes})"), file: None })
    }

    /// Reads a graph from networkx, igraph or GraphML. `name` names it in messages.
    pub(super) fn read_attributed_graph(
        &self,
        graph: AttributedGraph,
        name: &str,
    ) -> Result<Graphs> {
        let AttributedGraph { states, edges, is_directed, attributes } = graph;
        if self.options.from.is_some()
            || self.options.to.is_some()
            || self.options.repeats.is_some()
        {
            return Err(create_edge_list_error());
        }
        if self.options.directed && !is_directed {
            return Err(create_direction_error());
        }
        let mut header = Header::read(attributes, &[], self.runner)?;
        let candidates = self.request_weight_candidates(&mut header).map_err(|_| {
            let weight = quote_text(self.options.weight.as_deref().unwrap_or_default());
            Error::usage(format!(
                "`--weight` must name one of the graph's edge attributes, not {weight}"
            ))
        })?;
        let mut columns = if header.count_requests() == 0 || edges.is_empty() {
            Default::default()
        } else {
            header.into_columns(self.runner)?
        };
        let weights = if edges.is_empty() {
            EdgeWeights::default()
        } else {
            self.take_weights(candidates, &mut columns, name)?
        };
        let graph = AttributedGraph::build_graph(
            states,
            &edges,
            is_directed,
            weights.column.as_ref().map_or(&[], |column| &column.values),
        )?;
        let has_parallel_edges = weights.column.is_none() && has_weights(&graph);
        let notes = if has_parallel_edges {
            "weighted by parallel edges".into()
        } else {
            weights.describe()
        };
        Ok(Graphs::from_single(graph, format!("{name} ({notes})")))
    }
}

fn split_by_subject(
    edge_list: &EdgeList,
    subjects: &[NamedColumn<Categorical>],
) -> Result<Vec<(Vec<Label>, EdgeList)>> {
    let (groups, group_indices) = split_groups(subjects);
    let mut rows_by_group = vec![Vec::new(); groups.len()];
    for (row, &group) in group_indices.iter().flat_map(|indices| indices.iter()).enumerate() {
        let Some(row_indices) = rows_by_group.get_mut(group as usize) else {
            return Err(Error::data("the edge has no subject")
                .with_location(edge_list.row_locations.format_row_location(row)));
        };
        row_indices.push(row);
    }
    Ok(groups
        .into_iter()
        .zip(rows_by_group.iter().map(|row_indices| edge_list.select_rows(row_indices)))
        .collect())
}
