//! The random walk on a graph, as a Markov chain.

use std::sync::{Arc, OnceLock};

use super::{Graph, Sparse};
use crate::message::quote_text;
use crate::{Error, Result};

/// The transition matrix P = S·W, where W holds a graph's weights and S scales its rows to sum to
/// 1.
///
/// A terminal state, or one with no outgoing edge, has a zero row. Rows sum to less than 1 where
/// the graph [can terminate](Graph::with_continuation).
#[derive(Debug)]
pub struct Chain {
    graph: Arc<Graph>,
    scales: Vec<f64>,
    /// Wᵀ, or `None` where it equals W.
    transposed_weights: OnceLock<Option<Sparse>>,
}

impl Chain {
    /// Creates the random walk on `graph` that stops at the states flagged in `is_terminal`.
    ///
    /// # Errors
    ///
    /// Fails if a state's outgoing weights sum to under 1e-150 or over 1e150.
    pub fn new(graph: Arc<Graph>, is_terminal: &[bool]) -> Result<Self> {
        let edges = graph.edges();
        let mut scales = vec![0.0; edges.size()];
        for from in
            (0..edges.size()).filter(|&from| !is_terminal[from] && !edges.targets(from).is_empty())
        {
            scales[from] = 1.0 / edges.row(from).map(|(_, weight)| weight).sum::<f64>();
            if !(1e-150..1e150).contains(&scales[from]) {
                let state = quote_text(&graph.states().labels()[from]);
                return Err(Error::data(format!(
                    "the weights out of {state} sum to under 1e-150 or over 1e150; rescale them"
                )));
            }
        }
        for (scale, probability) in
            scales.iter_mut().zip(graph.get_continuation().unwrap_or_default())
        {
            *scale *= probability;
        }
        Ok(Self { graph, scales, transposed_weights: OnceLock::new() })
    }

    /// Returns the underlying graph.
    pub fn graph(&self) -> &Arc<Graph> {
        &self.graph
    }

    /// Returns the number of states.
    pub fn state_count(&self) -> usize {
        self.scales.len()
    }

    /// Whether the walk stops at `state`.
    pub fn is_terminal(&self, state: usize) -> bool {
        self.scales[state] == 0.0
    }

    /// Whether a step from `state` can terminate without entering a state.
    pub(crate) fn can_terminate_from(&self, state: usize) -> bool {
        self.graph.get_continuation().is_some_and(|probabilities| probabilities[state] < 1.0)
    }

    /// Iterates over row `from` of P, as target and probability.
    pub fn row(&self, from: usize) -> impl Iterator<Item = (usize, f64)> + Clone + '_ {
        let scale = self.scales[from];
        self.weights()
            .row(from)
            .filter(move |_| scale > 0.0)
            .map(move |(to, weight)| (to, scale * weight))
    }

    /// Returns the entry of P at `from` and `to`, unless it is zero.
    pub(crate) fn get_probability(&self, from: usize, to: usize) -> Option<f64> {
        self.weights()
            .get_weight(from, to)
            .map(|weight| self.scales[from] * weight)
            .filter(|&probability| probability > 0.0)
    }

    /// Returns the chain in which each row of P is multiplied by its element of `discounts`.
    pub(crate) fn with_row_discounts(&self, discounts: &[f64]) -> Self {
        let scales =
            self.scales.iter().zip(discounts).map(|(scale, discount)| scale * discount).collect();
        Self { graph: self.graph.clone(), scales, transposed_weights: OnceLock::new() }
    }

    /// Returns vectorᵀ·P.
    pub(crate) fn propagate_distribution(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.state_count()];
        for (from, mass) in vector.iter().enumerate() {
            for (to, probability) in self.row(from) {
                product[to] += mass * probability;
            }
        }
        product
    }

    pub(crate) fn scales(&self) -> &[f64] {
        &self.scales
    }

    pub(crate) fn weights(&self) -> &Sparse {
        self.graph.edges()
    }

    /// Returns Wᵀ, or `None` if W is symmetric.
    pub(crate) fn transposed_weights(&self) -> Option<&Sparse> {
        self.transposed_weights
            .get_or_init(|| (!self.weights().is_symmetric()).then(|| self.weights().transposed()))
            .as_ref()
    }

    /// Returns P·vector.
    pub(crate) fn compute_expectation(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = self.scales.clone();
        self.weights().multiply(0..self.state_count(), vector, |row, sum| product[row] *= sum);
        product
    }
}
