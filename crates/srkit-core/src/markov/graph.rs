//! States joined by weighted edges.

use serde::{Deserialize, Serialize};

use super::sparse::check_weight;
use super::{NamedColumn, Sparse, States};
use crate::message::{format_count, quote_text};
use crate::table::{Label, RowLocations};
use crate::{Error, Result};

/// States and the weighted edges between them. Transition probabilities are proportional to the
/// weights.
#[derive(Clone, Debug)]
pub struct Graph {
    states: States,
    edges: Sparse,
    /// Whether the user declared the edges directed, even if the weights are symmetric.
    is_declared_directed: bool,
    /// For each state, the probability that a step from it follows an edge, if that is not always
    /// 1.
    continuation: Option<Vec<f64>>,
    /// The cell of each state, if the graph is a maze or a grid.
    pub(super) grid_layout: Option<GridLayout>,
    /// The start state that a maze marks.
    pub(super) start_state: Option<usize>,
}

/// The positions of states on a rectangular grid.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GridLayout {
    /// The number of rows.
    pub height: usize,
    /// The number of columns.
    pub width: usize,
    /// The row-major index of each state's cell. Cells without a state are walls.
    #[serde(rename = "of_state")]
    pub cell_indices: Vec<u32>,
}

impl Graph {
    /// Creates the graph with the weight matrix `edges`.
    ///
    /// # Errors
    ///
    /// Fails if `states` is empty, or `edges` does not have one row for each state.
    pub fn new(states: States, edges: Sparse) -> Result<Self> {
        if states.is_empty() {
            return Err(Error::data("the graph has no states"));
        }
        if states.len() != edges.size() {
            let (state_count, row_count) =
                (format_count(states.len(), "state"), format_count(edges.size(), "row"));
            return Err(Error::data(format!(
                "{state_count} named, but the matrix has {row_count}"
            )));
        }
        Ok(Self {
            states,
            edges,
            is_declared_directed: false,
            continuation: None,
            grid_layout: None,
            start_state: None,
        })
    }

    /// Creates a graph from a square table of weights, whose `columns` are named by the
    /// `row_labels`.
    ///
    /// # Errors
    ///
    /// Fails if a label is repeated, a column matches no row, or a weight is negative or not
    /// finite.
    pub fn from_matrix(
        row_labels: &[Label],
        columns: &[NamedColumn<Vec<f64>>],
        locations: &RowLocations,
    ) -> Result<Self> {
        let mut sorted_labels = row_labels.to_vec();
        sorted_labels.sort();
        let states = States::new(sorted_labels)?;
        let sources =
            row_labels.iter().map(|label| states.position(label)).collect::<Result<Vec<_>>>()?;
        let (mut edges, mut has_column) = (Vec::new(), vec![false; states.len()]);
        for NamedColumn { name, values: weights } in columns {
            let to = states
                .find(&name.as_str().into())
                .filter(|&to| !std::mem::replace(&mut has_column[to], true))
                .ok_or_else(|| {
                    Error::data(format!(
                        "the matrix's column {} has no matching row",
                        quote_text(name)
                    ))
                    .with_hint("the header and the first column must name the same states")
                })?;
            for (row, (&from, &weight)) in sources.iter().zip(weights).enumerate() {
                if weight == 0.0 {
                    continue;
                }
                check_weight(weight).map_err(|error| {
                    error.with_location(locations.format_cell_location(row, name))
                })?;
                edges.push((from as u32, to as u32, weight));
            }
        }
        let edges = Sparse::from_edges(states.len(), edges)?;
        Self::new(states, edges)
    }

    /// Sets the grid `layout` of the states.
    ///
    /// # Errors
    ///
    /// Fails unless `layout` has one cell for each state, within its bounds.
    pub fn with_cells(mut self, layout: GridLayout) -> Result<Self> {
        let cell_count = layout
            .height
            .checked_mul(layout.width)
            .filter(|&cell_count| cell_count < u32::MAX as usize)
            .unwrap_or(0);
        if layout.cell_indices.len() != self.states.len()
            || layout.cell_indices.iter().any(|&cell| cell as usize >= cell_count)
        {
            return Err(Error::data("the maze's cells do not match its states"));
        }
        self.grid_layout = Some(layout);
        Ok(self)
    }

    /// Returns a copy of the graph with other `edges`.
    pub(crate) fn with_edges(&self, edges: Sparse) -> Self {
        Self {
            states: self.states.clone(),
            edges,
            grid_layout: self.grid_layout.clone(),
            continuation: self.continuation.clone(),
            ..*self
        }
    }

    /// Declares whether the edges are directed, even if the weights are symmetric.
    #[must_use]
    pub fn directed(self, is_directed: bool) -> Self {
        Self { is_declared_directed: is_directed, ..self }
    }

    /// Makes a step from each state follow an edge only with that state's entry of `probabilities`.
    /// Otherwise the walk terminates, and enters no state.
    ///
    /// # Errors
    ///
    /// Fails unless there is one probability from 0 to 1 for each state.
    pub fn with_continuation(self, probabilities: Vec<f64>) -> Result<Self> {
        if probabilities.len() != self.states.len()
            || !probabilities.iter().all(|value| (0.0..=1.0).contains(value))
        {
            return Err(Error::data("each state needs a continuation probability from 0 to 1"));
        }
        Ok(Self { continuation: Some(probabilities), ..self })
    }

    /// Returns the probabilities from [`Graph::with_continuation`].
    pub fn get_continuation(&self) -> Option<&[f64]> {
        self.continuation.as_deref()
    }

    /// Returns the graph with its rows in the order of `states`. Additional states are isolated.
    ///
    /// # Errors
    ///
    /// Fails if `states` omits a state of the graph.
    pub fn reordered(self, states: States) -> Result<Self> {
        let get_new_index = |label| {
            states
                .position(label)
                .map_err(|error| error.with_location("`--states` must list the whole graph"))
        };
        let new_indices =
            self.states.labels().iter().map(get_new_index).collect::<Result<Vec<_>>>()?;
        let edges = (0..new_indices.len())
            .flat_map(|from| self.edges.row(from).map(move |(to, weight)| (from, to, weight)));
        let edges = edges
            .map(|(from, to, weight)| (new_indices[from] as u32, new_indices[to] as u32, weight))
            .collect();
        let layout =
            self.grid_layout.filter(|_| new_indices.len() == states.len()).map(|mut layout| {
                for (&to, cell) in new_indices.iter().zip(layout.cell_indices.clone()) {
                    layout.cell_indices[to] = cell;
                }
                layout
            });
        let edges = Sparse::from_edges(states.len(), edges)?;
        let continuation = self.continuation.map(|probabilities| {
            let mut reordered_probabilities = vec![1.0; states.len()];
            for (&index, probability) in new_indices.iter().zip(probabilities) {
                reordered_probabilities[index] = probability;
            }
            reordered_probabilities
        });
        Ok(Self {
            states,
            edges,
            grid_layout: layout,
            continuation,
            start_state: self.start_state.map(|start| new_indices[start]),
            ..self
        })
    }

    /// Returns the states, in the order of the rows.
    pub fn states(&self) -> &States {
        &self.states
    }

    /// Returns the weight matrix.
    pub fn edges(&self) -> &Sparse {
        &self.edges
    }

    /// Returns the grid layout, if the graph is a maze or a grid.
    pub fn grid_layout(&self) -> Option<&GridLayout> {
        self.grid_layout.as_ref()
    }

    /// Whether the graph is declared directed, or has asymmetric weights.
    pub fn is_directed(&self) -> bool {
        self.is_declared_directed || !self.edges.is_symmetric()
    }

    /// Iterates over the edges. An undirected edge occurs once, from the state with the lower
    /// index.
    pub fn distinct_edges(&self) -> impl Iterator<Item = (u32, u32)> + '_ {
        let is_directed = self.is_directed();
        let edges = (0..self.states.len())
            .flat_map(|from| self.edges.targets(from).iter().map(move |&to| (from as u32, to)));
        edges.filter(move |(from, to)| is_directed || from <= to)
    }
}
