//! A square matrix of non-negative weights in compressed sparse row (CSR) format.

use std::ops::Range;

use crate::memory::check_available_memory;
use crate::message::format_count;
use crate::{Error, Result};

/// The outgoing edges of each state, sorted by target, all with positive weight.
///
/// Only the proportions within a row affect a walk, so a matrix whose every row is uniform stores
/// no weights. That halves the memory that a product reads, and lets the transition matrix of an
/// undirected graph be detected as symmetric.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparse {
    row_starts: Vec<u32>,
    targets: Vec<u32>,
    weights: Option<Vec<f64>>,
}

impl Sparse {
    /// Checks that a graph with `state_count` states and `edge_count` edges fits in memory and in
    /// 32-bit indices.
    pub(crate) fn check_available_memory(state_count: f64, edge_count: f64) -> Result<()> {
        let describe_graph =
            || format!("a graph of {}", format_count(state_count as usize, "state"));
        check_available_memory(state_count * 64.0 + edge_count * 16.0, describe_graph)?;
        if state_count.max(edge_count) >= f64::from(i32::MAX) {
            return Err(Error::data(format!(
                "{} has over two billion states or edges, which is the limit",
                describe_graph()
            )));
        }
        Ok(())
    }

    /// Creates a matrix from CSR arrays, as in SciPy: row `i` holds the entries
    /// `row_starts[i]..row_starts[i + 1]`. Entries may be in any order, and duplicates are summed.
    ///
    /// # Errors
    ///
    /// Fails if the arrays are inconsistent, or a weight is negative or not finite.
    pub fn from_rows(row_starts: Vec<u32>, targets: Vec<u32>, weights: &[f64]) -> Result<Self> {
        let state_count = row_starts.len().saturating_sub(1);
        let has_valid_starts = row_starts.first() == Some(&0)
            && row_starts.is_sorted()
            && row_starts[state_count] as usize == targets.len();
        if !has_valid_starts
            || targets.len() != weights.len()
            || targets.iter().max().is_some_and(|&to| to as usize >= state_count)
        {
            return Err(Error::data("the sparse matrix is malformed"));
        }
        let mut matrix = Self { row_starts, targets, weights: None };
        let (mut is_sorted, mut is_uniform) = (true, true);
        for from in 0..state_count {
            let (targets, weights) = (matrix.targets(from), &weights[matrix.get_row_range(from)]);
            is_sorted &= targets.is_sorted_by(|a, b| a < b);
            is_uniform &= weights.iter().all(|&weight| weight == weights[0]);
        }
        let has_positive_weights = || {
            weights.iter().fold(true, |is_valid, &weight| {
                is_valid & (weight > 0.0) & (weight < f64::INFINITY)
            })
        };
        if !is_sorted || !has_positive_weights() {
            let entries = (0..state_count)
                .flat_map(|from| matrix.get_row_range(from).map(move |index| (from, index)));
            return Self::from_edges(
                state_count,
                entries
                    .map(|(from, index)| (from as u32, matrix.targets[index], weights[index]))
                    .collect(),
            );
        }
        matrix.weights = (!is_uniform).then(|| weights.to_vec());
        Ok(matrix)
    }

    /// Creates a matrix from `(from, to, weight)` triples in any order. Duplicates are summed, and
    /// a weight of 0 is no edge.
    ///
    /// # Errors
    ///
    /// Fails if the graph is too large, or a weight is negative or not finite.
    pub fn from_edges(state_count: usize, mut edges: Vec<(u32, u32, f64)>) -> Result<Self> {
        Self::check_available_memory(state_count as f64, edges.len() as f64)?;
        for &(from, to, weight) in &edges {
            check_entry(from as usize, to as usize, weight)?;
        }
        edges.retain(|edge| edge.2 > 0.0);
        edges.sort_by_key(|&(from, to, _)| (from, to));
        let (mut row_starts, mut targets, mut weights) =
            (vec![0; state_count + 1], Vec::new(), Vec::new());
        for duplicates in edges.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (from, to, _) = duplicates[0];
            let weight = duplicates.iter().map(|edge| edge.2).sum();
            check_entry(from as usize, to as usize, weight)?;
            row_starts[from as usize + 1] += 1;
            targets.push(to);
            weights.push(weight);
        }
        convert_to_prefix_sums(&mut row_starts);
        Self::from_rows(row_starts, targets, &weights)
    }

    /// Creates a matrix from the dense row-major `values` with `state_count` rows.
    ///
    /// # Errors
    ///
    /// Fails if `values` is empty, not square or too large, or a weight is negative or not finite.
    pub fn from_dense(state_count: usize, values: &[f64]) -> Result<Self> {
        if state_count == 0 || state_count.checked_mul(state_count) != Some(values.len()) {
            return Err(Error::data("a matrix of weights must be square and not empty"));
        }
        if let Some(index) = values.iter().position(|value| !(0.0..f64::INFINITY).contains(value)) {
            check_entry(index / state_count, index % state_count, values[index])?;
        }
        let edge_count = values.iter().filter(|&&value| value > 0.0).count();
        Self::check_available_memory(state_count as f64, edge_count as f64)?;
        let (mut row_starts, mut targets) = (vec![0], Vec::with_capacity(edge_count));
        for row in values.chunks(state_count) {
            targets.extend((0..).zip(row).filter(|(_, weight)| **weight > 0.0).map(|(to, _)| to));
            row_starts.push(targets.len() as u32);
        }
        if edge_count == values.len() {
            return Self::from_rows(row_starts, targets, values);
        }
        Self::from_rows(
            row_starts,
            targets,
            &values.iter().copied().filter(|&value| value > 0.0).collect::<Vec<_>>(),
        )
    }

    /// Creates edges of equal weight from each state to the states that `get_neighbors` returns for
    /// it.
    pub(crate) fn from_neighbors<List: IntoIterator<Item = usize>>(
        state_count: usize,
        get_neighbors: impl Fn(usize) -> List,
    ) -> Self {
        let (mut row_starts, mut targets, mut row) = (vec![0], Vec::new(), Vec::new());
        for from in 0..state_count {
            row.extend(get_neighbors(from).into_iter().map(|to| to as u32));
            row.sort_unstable();
            row.dedup();
            targets.append(&mut row);
            row_starts.push(targets.len() as u32);
        }
        Self { row_starts, targets, weights: None }
    }

    /// Returns the number of states.
    pub fn size(&self) -> usize {
        self.row_starts.len() - 1
    }

    /// Returns the number of stored entries. An undirected edge counts twice.
    pub(crate) fn entries(&self) -> usize {
        self.targets.len()
    }

    /// Returns the CSR arrays: row starts, targets and weights. If the weights are `None`, all are
    /// 1.
    pub fn parts(&self) -> (&[u32], &[u32], Option<&[f64]>) {
        (&self.row_starts, &self.targets, self.weights.as_deref())
    }

    /// Returns the sorted targets of the edges out of `from`.
    #[inline]
    pub fn targets(&self, from: usize) -> &[u32] {
        &self.targets[self.get_row_range(from)]
    }

    /// Iterates over the edges out of `from`, as target and weight.
    pub fn row(&self, from: usize) -> impl Iterator<Item = (usize, f64)> + Clone + '_ {
        self.get_row_range(from)
            .map(|index| (self.targets[index] as usize, self.get_entry_weight(index)))
    }

    /// Whether an edge leads from `from` to `to`.
    pub fn has_edge(&self, from: usize, to: usize) -> bool {
        self.get_weight(from, to).is_some()
    }

    /// Returns the weight of the edge from `from` to `to`, if there is one.
    pub(crate) fn get_weight(&self, from: usize, to: usize) -> Option<f64> {
        self.targets(from)
            .binary_search(&(to as u32))
            .ok()
            .map(|index| self.get_entry_weight(self.row_starts[from] as usize + index))
    }

    /// Whether every edge is matched by one of the same weight in the other direction.
    pub(crate) fn is_symmetric(&self) -> bool {
        // Iterating over the rows visits each row's reverse entries in order, so one cursor per row
        // suffices.
        let mut cursors = self.row_starts.clone();
        (0..self.size()).all(|from| {
            self.get_row_range(from).all(|index| {
                let to = self.targets[index] as usize;
                let reverse_index = cursors[to] as usize;
                cursors[to] += 1;
                reverse_index < self.row_starts[to + 1] as usize
                    && self.targets[reverse_index] as usize == from
                    && self.get_entry_weight(reverse_index) == self.get_entry_weight(index)
            })
        })
    }

    /// Returns the transpose, in which every edge is reversed.
    pub fn transposed(&self) -> Self {
        let mut row_starts = vec![0; self.row_starts.len()];
        for &to in &self.targets {
            row_starts[to as usize + 1] += 1;
        }
        convert_to_prefix_sums(&mut row_starts);
        let mut cursors = row_starts.clone();
        let mut transposed_matrix =
            Self { row_starts, targets: vec![0; self.entries()], weights: self.weights.clone() };
        for from in 0..self.size() {
            for (to, weight) in self.row(from) {
                let index = cursors[to] as usize;
                cursors[to] += 1;
                transposed_matrix.targets[index] = from as u32;
                if let Some(weights) = &mut transposed_matrix.weights {
                    weights[index] = weight;
                }
            }
        }
        transposed_matrix
    }

    /// Calls `on_product` for each row in `row_range` with its offset from `row_range.start` and
    /// its dot product with `vector`.
    #[inline(always)]
    pub(crate) fn multiply(
        &self,
        row_range: Range<usize>,
        vector: &[f64],
        mut on_product: impl FnMut(usize, f64),
    ) {
        let ranges = self.row_starts[row_range.start..=row_range.end]
            .windows(2)
            .map(|pair| pair[0] as usize..pair[1] as usize);
        match &self.weights {
            None => {
                for (row, range) in ranges.enumerate() {
                    on_product(
                        row,
                        self.targets[range].iter().map(|&to| vector[to as usize]).sum(),
                    );
                }
            }
            Some(weights) => {
                for (row, range) in ranges.enumerate() {
                    let edges = self.targets[range.clone()].iter().zip(&weights[range]);
                    on_product(row, edges.map(|(&to, weight)| weight * vector[to as usize]).sum());
                }
            }
        }
    }

    #[inline]
    pub(crate) fn get_row_range(&self, from: usize) -> Range<usize> {
        self.row_starts[from] as usize..self.row_starts[from + 1] as usize
    }

    #[inline]
    fn get_entry_weight(&self, index: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[index])
    }
}

fn convert_to_prefix_sums(counts: &mut [u32]) {
    for index in 1..counts.len() {
        counts[index] += counts[index - 1];
    }
}

fn check_entry(from: usize, to: usize, weight: f64) -> Result<()> {
    check_weight(weight).map_err(|error| error.with_location(format!("entry [{from}, {to}]")))
}

/// Rejects a `weight` that is missing, negative or infinite.
pub(crate) fn check_weight(weight: f64) -> Result<()> {
    let message = match weight {
        0.0..f64::INFINITY => return Ok(()),
        ..0.0 => format!("the weight {weight} is negative"),
        _ if weight.is_nan() => "the weight is missing".into(),
        _ => "the weight is infinite".into(),
    };
    Err(Error::data(message).with_hint("a weight is a positive number, or 0 for no edge"))
}
