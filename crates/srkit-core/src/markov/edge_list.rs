//! Graphs from lists of edges.

use strum::VariantArray;

use super::sparse::check_weight;
use super::{Graph, NamedColumn, Sparse, States};
use crate::message::{format_count, quote_text};
use crate::table::{Categorical, RowLocations, Source};
use crate::{Error, Result};

/// How rows that repeat an edge are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Repeats {
    /// Their weights are added.
    Add,
    /// The edge counts once. Its rows must have equal weights.
    Once,
}

crate::impl_from_str!(Repeats, "repeats");

/// A graph with attributes on its edges, as networkx, igraph and GraphML store it. Parallel edges
/// are added.
pub struct AttributedGraph {
    /// The nodes, in order.
    pub states: States,
    /// The indices of each edge's two nodes. An undirected edge is listed once.
    pub edges: Vec<(u32, u32)>,
    /// Whether the edges are directed.
    pub is_directed: bool,
    /// A table with one row for each edge, and one column for each attribute.
    pub attributes: Box<dyn Source>,
}

impl AttributedGraph {
    /// Builds the graph of `edges` with `weights`, in which a missing weight is 1.
    ///
    /// # Errors
    ///
    /// Fails on a negative weight, or a node index that is out of range.
    pub fn build_graph(
        states: States,
        edges: &[(u32, u32)],
        is_directed: bool,
        weights: &[f64],
    ) -> Result<Graph> {
        let mut weighted_edges = Vec::with_capacity(2 * edges.len());
        for (index, &(from, to)) in edges.iter().enumerate() {
            if from.max(to) as usize >= states.len() {
                return Err(Error::data(format!(
                    "edge {} joins a node that the graph does not have",
                    index + 1
                )));
            }
            let weight =
                weights.get(index).copied().filter(|weight| !weight.is_nan()).unwrap_or(1.0);
            push_edge(&mut weighted_edges, (from, to, weight), is_directed);
        }
        let weights = Sparse::from_edges(states.len(), weighted_edges)?;
        Ok(Graph::new(states, weights)?.directed(is_directed))
    }
}

/// The columns of a table in which each row is an edge.
#[derive(Debug)]
pub struct EdgeList {
    /// The source state of each edge.
    pub from: NamedColumn<Categorical>,
    /// The target state of each edge.
    pub to: NamedColumn<Categorical>,
    /// The weight of each edge. If `None`, all weights are equal.
    pub weight: Option<NamedColumn<Vec<f64>>>,
    /// The location of each row in the input.
    pub row_locations: RowLocations,
}

impl EdgeList {
    /// Returns the declared categories of both columns, or else their labels in natural order.
    ///
    /// # Errors
    ///
    /// Fails if a category is repeated.
    pub fn find_states(&self) -> Result<States> {
        match Categorical::merge_categories([&self.from.values, &self.to.values]) {
            Some(categories) => States::new(categories),
            None => Ok(States::union([self.from.values.levels(), self.to.values.levels()])),
        }
    }

    /// Returns the edges at `row_indices`.
    #[must_use]
    pub fn select_rows(&self, row_indices: &[usize]) -> Self {
        let select_labels = |column: &NamedColumn<Categorical>| NamedColumn {
            name: column.name.clone(),
            values: column.values.select_rows(row_indices),
        };
        let select_weights = |column: &NamedColumn<Vec<f64>>| NamedColumn {
            name: column.name.clone(),
            values: row_indices.iter().map(|&row| column.values[row]).collect(),
        };
        Self {
            from: select_labels(&self.from),
            to: select_labels(&self.to),
            weight: self.weight.as_ref().map(select_weights),
            row_locations: self.row_locations.select_rows(row_indices),
        }
    }

    /// Builds the graph over `states`, and returns it with the number of rows that repeat an
    /// earlier edge.
    ///
    /// # Errors
    ///
    /// Fails on a missing cell, a negative weight, or weights that are all 0. Unless `repeats` is
    /// [`Repeats::Add`], it fails on an edge with two weights. If `repeats` is `None`, it also
    /// fails where adding repeated rows and counting them once would give different transition
    /// probabilities.
    pub fn into_graph(
        self,
        states: States,
        is_directed: bool,
        repeats: Option<Repeats>,
    ) -> Result<(Graph, usize)> {
        self.check_values()?;
        let Self { from, to, weight, row_locations: locations } = self;
        let get_weight = |row: usize| weight.as_ref().map_or(1.0, |weight| weight.values[row]);
        let (from, to) = (from.values.into_positions(&states), to.values.into_positions(&states));
        let get_key = |row: usize| {
            if is_directed || from[row] <= to[row] {
                (from[row], to[row])
            } else {
                (to[row], from[row])
            }
        };
        let mut keyed_rows: Vec<_> = (0..from.len()).map(|row| (get_key(row), row)).collect();
        keyed_rows.sort_unstable();
        let iter_edge_groups = || keyed_rows.chunk_by(|a, b| a.0 == b.0);
        let mut multiplicities =
            iter_edge_groups().filter(|group| get_weight(group[0].1) > 0.0).map(<[_]>::len);
        let first_multiplicity = multiplicities.next();
        let is_ambiguous =
            repeats.is_none() && multiplicities.any(|count| Some(count) != first_multiplicity);

        let mut edges = Vec::new();
        for group in iter_edge_groups() {
            let ((source, target), first_row) = group[0];
            let describe_edge = || {
                let [source, target] =
                    [source, target].map(|state| quote_text(&states.labels()[state as usize]));
                format!("the edge between {source} and {target}")
            };
            let mut row_indices = group.iter().map(|&(_, row)| row);
            if repeats == Some(Repeats::Add) {
                push_edge(
                    &mut edges,
                    (source, target, row_indices.map(get_weight).sum()),
                    is_directed,
                );
                continue;
            }
            if let Some(row) = row_indices.find(|&row| get_weight(row) != get_weight(first_row)) {
                let (weight, first_weight) = (get_weight(row), get_weight(first_row));
                let message = format!(
                    "{} has the weight {weight}, but {first_weight} ({})",
                    describe_edge(),
                    locations.format_row_location(first_row)
                );
                let hint = if is_directed {
                    "give each edge one weight"
                } else {
                    "if the two directions differ, use `--directed`"
                };
                return Err(Error::data(message)
                    .with_hint(hint)
                    .with_hint("to add the weights, use `--repeats` add")
                    .with_location(locations.format_row_location(row)));
            }
            // An undirected edge may be listed once in each direction.
            let is_repeated =
                group.len() > 2 || (group.len() == 2 && from[first_row] == from[group[1].1]);
            if is_ambiguous && is_repeated && get_weight(first_row) > 0.0 {
                let message =
                    format!("{} is listed {}", describe_edge(), format_count(group.len(), "time"));
                let hint = "use `--repeats` add to add repeated edges, \
                            or `--repeats` once to count each once";
                return Err(Error::data(message)
                    .with_hint(hint)
                    .with_location(locations.format_row_location(group[1].1)));
            }
            push_edge(&mut edges, (source, target, get_weight(first_row)), is_directed);
        }
        let repeat_count = keyed_rows.len() - iter_edge_groups().count();
        let weights = Sparse::from_edges(states.len(), edges)?;
        Ok((Graph::new(states, weights)?.directed(is_directed), repeat_count))
    }

    fn check_values(&self) -> Result<()> {
        for column in [&self.from, &self.to] {
            if let Some(row) = column.values.find_missing_row() {
                return Err(Error::data("an edge needs a state at both ends")
                    .with_location(self.row_locations.format_cell_location(row, &column.name)));
            }
        }
        let Some(weight) = &self.weight else { return Ok(()) };
        for (row, &value) in weight.values.iter().enumerate() {
            check_weight(value).map_err(|error| {
                error.with_location(self.row_locations.format_cell_location(row, &weight.name))
            })?;
        }
        if weight.values.iter().all(|&value| value == 0.0) {
            let message = format!(
                "every weight in the column {} is 0, so the graph has no edges",
                quote_text(&weight.name)
            );
            return Err(
                Error::data(message).with_hint("if it holds a multigraph's edge keys, remove it")
            );
        }
        Ok(())
    }
}

/// Appends `edge`, and its reverse if the graph is undirected.
fn push_edge(edges: &mut Vec<(u32, u32, f64)>, edge: (u32, u32, f64), is_directed: bool) {
    let (from, to, weight) = edge;
    edges.push(edge);
    if !is_directed && from != to {
        edges.push((to, from, weight));
    }
}
