//! The default representation of linear reinforcement learning (Piray and Daw 2021).
//!
//! Each state has a reward r, and a policy incurs a control cost of λ times its KL divergence from
//! the default policy P. The optimal values satisfy the Bellman equation v = r + λ·ln Σ P·exp(v/λ),
//! which is linear in z = exp(v/λ).

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::{Col, Mat};

use super::SuccessorRef;
use crate::exact::{Orientation, SparseLu};
use crate::linalg::add_scaled;
use crate::markov::{Chain, Sparse};
use crate::memory::{Buffer, check_available_memory};
use crate::message::{format_count, quote_text};
use crate::{Error, Result, TaskContext};

/// D = (diag(exp(−r/λ)) − P)⁻¹, stored as a factorisation that is reused for any terminal rewards
/// and barriers.
#[derive(Clone, Debug)]
pub struct DefaultRepresentation {
    base_chain: Arc<Chain>,
    /// The reward of each state. Those of terminal states are unused.
    step_rewards: Vec<f64>,
    lambda: f64,
    /// The factorisation of I − G·P, where G = diag(exp(r/λ)).
    factorization: Arc<SparseLu>,
    barriers: Option<Arc<Barriers>>,
}

/// A change to a few rows of P, applied by the Woodbury identity.
#[derive(Debug)]
struct Barriers {
    chain: Arc<Chain>,
    row_indices: Vec<usize>,
    /// The columns of the unmodified inverse at the indices in `rows`.
    inverse_columns: Vec<Vec<f64>>,
    capacitance_lu: PartialPivLu<f64>,
}

impl DefaultRepresentation {
    /// Factorises the default representation of `chain`, given the reward of each state.
    ///
    /// # Errors
    ///
    /// Returns an error if a non-terminal state's reward divided by `lambda` is not between −1e100
    /// and −1e-10, if an episode can end without entering a terminal state, or if the factorisation
    /// fails.
    pub fn new(chain: Arc<Chain>, step_rewards: Vec<f64>, lambda: f64) -> Result<Self> {
        if chain.graph().get_continuation().is_some() {
            return Err(Error::data(
                "the default representation needs every episode to end in a terminal state",
            )
            .with_hint("let each terminating transition enter a state without actions"));
        }
        let has_invalid_reward = |&state: &usize| {
            !chain.is_terminal(state) && !(-1e100..-1e-10).contains(&(step_rewards[state] / lambda))
        };
        if let Some(state) = (0..chain.state_count()).find(has_invalid_reward) {
            let label = quote_text(&chain.graph().states().labels()[state]);
            return Err(Error::data(format!(
                "the state {label} is not terminal, so its reward must be negative"
            ))
            .with_hint(
                "its `--reward` plus `--step-reward`, divided by `--lambda`, must be between \
                 -1e100 and -1e-10",
            ));
        }
        let discounts: Vec<f64> =
            step_rewards.iter().map(|reward| (reward / lambda).min(0.0).exp()).collect();
        let factorization =
            Arc::new(SparseLu::from_chain(&chain.with_row_discounts(&discounts), 1.0)?);
        Ok(Self { base_chain: chain, step_rewards, lambda, factorization, barriers: None })
    }

    /// Returns the reward of each state.
    pub fn step_rewards(&self) -> &[f64] {
        &self.step_rewards
    }

    /// Returns the chain of the default policy, with any barriers applied.
    pub fn chain(&self) -> &Arc<Chain> {
        self.barriers.as_ref().map_or(&self.base_chain, |barriers| &barriers.chain)
    }

    /// Returns a copy without the edges between each of `pairs`, by a low-rank update that needs no
    /// new sparse factorisation.
    ///
    /// # Errors
    ///
    /// Returns an error if a pair has no edge in either direction, or if memory is insufficient.
    pub fn with_barriers(&self, pairs: &[[usize; 2]], context: &TaskContext) -> Result<Self> {
        let (graph, state_count) = (self.base_chain.graph(), self.base_chain.state_count());
        let mut blocked_edges: Vec<[usize; 2]> = pairs
            .iter()
            .flat_map(|&[source, target]| [[source, target], [target, source]])
            .collect();
        if let Some(pair) = pairs.iter().find(|&&[source, target]| {
            !graph.edges().has_edge(source, target) && !graph.edges().has_edge(target, source)
        }) {
            let [source, target] = pair.map(|state| quote_text(&graph.states().labels()[state]));
            return Err(Error::data(format!(
                "no edge joins {source} and {target}, so a barrier cannot be placed between them"
            )));
        }
        if pairs.is_empty() {
            return Ok(Self { barriers: None, ..self.clone() });
        }
        blocked_edges.sort_unstable();
        let edges = (0..state_count).flat_map(|from| {
            self.base_chain.row(from).map(move |(to, probability)| (from, to, probability))
        });
        let remaining_edges =
            edges.filter(|&(from, to, _)| blocked_edges.binary_search(&[from, to]).is_err());
        let edges = Sparse::from_edges(
            state_count,
            remaining_edges
                .map(|(from, to, probability)| (from as u32, to as u32, probability))
                .collect(),
        )?;
        let chain =
            Arc::new(Chain::new(Arc::new(graph.with_edges(edges)), &vec![false; state_count])?);

        let mut row_indices: Vec<usize> = blocked_edges.iter().map(|pair| pair[0]).collect();
        row_indices.dedup();
        check_available_memory(
            8.0 * row_indices.len() as f64 * (state_count + 2 * row_indices.len()) as f64,
            || format_count(pairs.len(), "barrier"),
        )?;
        let columns = context.map(&row_indices, |&row| {
            let mut column: Vec<f64> =
                (0..state_count).map(|state| f64::from(state == row)).collect();
            self.factorization.solve_in_place(Orientation::Original, &mut column);
            column
        });
        let compute_capacitance = |row: usize, column: usize| {
            f64::from(row == column)
                - self.compute_row_difference(&chain, row_indices[row], &columns[column])
        };
        let capacitance_lu =
            Mat::from_fn(row_indices.len(), row_indices.len(), compute_capacitance)
                .partial_piv_lu();
        Ok(Self {
            barriers: Some(Arc::new(Barriers {
                chain,
                row_indices,
                inverse_columns: columns,
                capacitance_lu,
            })),
            ..self.clone()
        })
    }

    fn compute_discount(&self, state: usize) -> f64 {
        (self.step_rewards[state] / self.lambda).min(0.0).exp()
    }

    /// Returns the element of G·(P′ − P)·`vector` at `row`, where P′ is `modified_chain`.
    fn compute_row_difference(&self, modified_chain: &Chain, row: usize, vector: &[f64]) -> f64 {
        let [modified_sum, base_sum] = [modified_chain, &self.base_chain].map(|chain| {
            chain.row(row).map(|(to, probability)| probability * vector[to]).sum::<f64>()
        });
        self.compute_discount(row) * (modified_sum - base_sum)
    }

    fn solve_in_place(&self, vector: &mut [f64]) {
        self.factorization.solve_in_place(Orientation::Original, vector);
        if let Some(Barriers {
            chain,
            row_indices: rows,
            inverse_columns: columns,
            capacitance_lu,
        }) = self.barriers.as_deref()
        {
            let differences = Col::from_iter(
                rows.iter().map(|&row| self.compute_row_difference(chain, row, vector)),
            );
            for (&coefficient, column) in capacitance_lu.solve(differences).iter().zip(columns) {
                add_scaled(vector, coefficient, column);
            }
        }
    }

    /// Returns D over the non-terminal states, in row-major order.
    ///
    /// # Errors
    ///
    /// Returns an error if the matrix does not fit in memory, or if the task is cancelled.
    pub fn compute_matrix(&self, context: &TaskContext) -> Result<Buffer> {
        let non_terminal_states: Vec<usize> = (0..self.base_chain.state_count())
            .filter(|&state| !self.base_chain.is_terminal(state))
            .collect();
        let mut matrix = Buffer::zeros(&[non_terminal_states.len(); 2], || {
            format!(
                "the default representation of {}",
                format_count(non_terminal_states.len(), "state")
            )
        })?;
        context.add_total_work(non_terminal_states.len());
        let output = faer::MatMut::from_row_major_slice_mut(
            &mut matrix,
            non_terminal_states.len(),
            non_terminal_states.len(),
        );
        context.try_for_each(
            output.col_iter_mut().zip(&non_terminal_states),
            |(output, &target)| {
                let mut column = vec![0.0; self.base_chain.state_count()];
                column[target] = self.compute_discount(target);
                self.solve_in_place(&mut column);
                for (value, &state) in output.iter_mut().zip(&non_terminal_states) {
                    *value = column[state].max(0.0);
                }
                context.add_progress(1)
            },
        )?;
        Ok(matrix)
    }

    /// Returns the optimal value of each state, given the `rewards` of the terminal states. The
    /// value is −∞ for a state that cannot reach one.
    ///
    /// # Errors
    ///
    /// Returns an error if the task is cancelled.
    pub fn compute_values(&self, rewards: &[f64], context: &TaskContext) -> Result<Vec<f64>> {
        let (state_count, lambda, is_terminal) =
            (self.base_chain.state_count(), self.lambda, |state| {
                self.base_chain.is_terminal(state)
            });
        let max_reward = (0..state_count)
            .filter(|&state| is_terminal(state))
            .map(|state| rewards[state])
            .fold(f64::NEG_INFINITY, f64::max);
        let mut values: Vec<f64> = (0..state_count)
            .map(|state| {
                if is_terminal(state) {
                    ((rewards[state] - max_reward) / lambda).exp()
                } else {
                    0.0
                }
            })
            .collect();
        self.solve_in_place(&mut values);
        let reaches_terminal = self.chain().weights().compute_reachability(is_terminal);
        for (state, value) in values.iter_mut().enumerate() {
            *value = if is_terminal(state) {
                rewards[state]
            } else {
                max_reward + lambda * (f64::from(reaches_terminal[state]) * *value).ln()
            };
        }
        // z underflows far from the terminal states, and suffers cancellation behind a barrier, so
        // the solution is checked against the Bellman equation.
        let satisfies_bellman = |state: usize| {
            (self.compute_backup(state, &values) - values[state]).abs()
                <= 1e-11 * lambda + 1e-14 * values[state].abs()
        };
        let is_valid = |state: usize| {
            is_terminal(state)
                || !reaches_terminal[state]
                || (values[state].is_finite() && satisfies_bellman(state))
        };
        if (0..state_count).all(is_valid) {
            for state in (0..state_count).filter(|&state| !reaches_terminal[state]) {
                values[state] = f64::NEG_INFINITY;
            }
            return Ok(values);
        }
        self.compute_values_in_log_space(rewards, context)
    }

    /// Returns the Bellman backup r + λ·ln Σ P·exp(v/λ) of `state`.
    fn compute_backup(&self, state: usize, values: &[f64]) -> f64 {
        self.step_rewards[state]
            + compute_soft_maximum(
                self.chain().row(state).map(|(to, probability)| (probability, values[to])),
                self.lambda,
            )
    }

    /// Computes the values by Gauss–Seidel value iteration. Dijkstra's algorithm from the terminal
    /// states gives the initial values, those of the single best path, and the order of the sweep.
    fn compute_values_in_log_space(
        &self,
        rewards: &[f64],
        context: &TaskContext,
    ) -> Result<Vec<f64>> {
        let (chain, state_count) = (self.chain(), self.base_chain.state_count());
        let terminal_states = (0..state_count).filter(|&state| self.base_chain.is_terminal(state));
        let max_reward =
            terminal_states.clone().map(|state| rewards[state]).fold(f64::NEG_INFINITY, f64::max);
        // Costs relative to `max_reward` are non-negative, so their bit patterns have the same
        // order.
        let mut queue: BinaryHeap<_> = terminal_states
            .clone()
            .map(|terminal_state| {
                Reverse(((max_reward - rewards[terminal_state]).to_bits(), terminal_state))
            })
            .collect();
        let (predecessors, mut values, mut order) =
            (chain.weights().transposed(), vec![f64::NEG_INFINITY; state_count], Vec::new());
        while let Some(Reverse((cost_bits, state))) = queue.pop() {
            if values[state].is_finite() {
                continue;
            }
            values[state] = max_reward - f64::from_bits(cost_bits);
            if !self.base_chain.is_terminal(state) {
                order.push(state);
            }
            for from in predecessors.targets(state).iter().map(|&from| from as usize) {
                if let Some(probability) = chain.get_probability(from, state) {
                    let step_cost =
                        -self.step_rewards[from] - self.lambda * probability.min(1.0).ln();
                    queue.push(Reverse(((f64::from_bits(cost_bits) + step_cost).to_bits(), from)));
                }
            }
        }
        for terminal_state in terminal_states {
            values[terminal_state] = rewards[terminal_state];
        }
        loop {
            let mut has_changed = false;
            for &state in &order {
                let value = self.compute_backup(state, &values);
                has_changed |= value - values[state] > 1e-14 * (self.lambda + value.abs());
                values[state] = value;
            }
            context.check_cancelled()?;
            if !has_changed {
                return Ok(values);
            }
        }
    }
}

/// Returns λ·ln Σ weight·exp(value/λ) over the `(weight, value)` pairs of `terms`.
fn compute_soft_maximum(terms: impl Iterator<Item = (f64, f64)> + Clone, lambda: f64) -> f64 {
    let terms = terms.filter(|(weight, value)| *weight > 0.0 && *value != f64::NEG_INFINITY);
    let max_value = terms.clone().map(|(_, value)| value).fold(f64::NEG_INFINITY, f64::max);
    max_value
        + lambda
            * terms
                .map(|(weight, value)| weight * ((value - max_value) / lambda).exp())
                .sum::<f64>()
                .ln()
}

/// Returns the optimal policy at `state` as `(next state, probability)` pairs, with probabilities
/// proportional to P·exp(v/λ). The value of `state` must be finite.
pub fn compute_optimal_policy(
    chain: &Chain,
    state: usize,
    values: &[f64],
    lambda: f64,
) -> Vec<(usize, f64)> {
    let log_normalizer = compute_soft_maximum(
        chain.row(state).map(|(to, probability)| (probability, values[to])),
        lambda,
    );
    chain
        .row(state)
        .map(|(to, probability)| (to, probability * ((values[to] - log_normalizer) / lambda).exp()))
        .collect()
}

impl SuccessorRef<'_> {
    /// Returns the values of linear reinforcement learning with the step reward λ·ln γ, for which D
    /// = γM. `terminal_rewards` holds `(terminal state, reward)` pairs.
    ///
    /// # Errors
    ///
    /// Returns an error if solving for a column of M fails.
    pub fn compute_linear_values(
        self,
        terminal_rewards: &[(usize, f64)],
        lambda: f64,
        context: &TaskContext,
    ) -> Result<Vec<f64>> {
        let columns = terminal_rewards
            .iter()
            .map(|&(terminal_state, _)| self.compute_current_count_column(terminal_state, context))
            .collect::<Result<Vec<_>>>()?;
        let compute_value = |state: usize| {
            compute_soft_maximum(
                columns
                    .iter()
                    .zip(terminal_rewards)
                    .map(|(column, &(_, reward))| (column[state], reward)),
                lambda,
            )
        };
        Ok((0..self.state_count()).map(compute_value).collect())
    }
}
