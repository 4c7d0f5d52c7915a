//! The solver, which chooses between iteration, sparse LU factorisation and dense inversion.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::iterative::{self, Orientation};
use super::precision::{MAX_DISCOUNTED_VISITS, check_precision};
use super::sparse_lu::{FillReducingOrdering, SparseLu};
use super::{dense_inverse, sparse_inverse};
use crate::check::check_gamma;
use crate::markov::Chain;
use crate::memory::Buffer;
use crate::message::format_count;
use crate::td::{Count, create_non_terminating_error};
use crate::{Result, TaskContext};

/// Up to this many states, a fill-reducing ordering is so cheap that it is computed before any
/// iteration.
const MAX_STATES_FOR_IMMEDIATE_ORDERING: usize = 20_000;
/// The iteration limit before an ordering is computed. This many iterations cost about as much as
/// the ordering, and most solves converge within them.
const INITIAL_ITERATIONS: usize = 400;

/// The exact successor representation of a Markov chain at one discount factor.
#[derive(Debug)]
pub struct Solver {
    chain: Arc<Chain>,
    gamma: f64,
    count: Count,
    ordering: OnceLock<FillReducingOrdering>,
    factorization: OnceLock<SparseLu>,
    /// The total number of iterations in all solves.
    total_iterations: AtomicUsize,
}

impl Solver {
    /// Creates a solver. No factorisation is computed until one is needed.
    ///
    /// # Errors
    ///
    /// Returns an error if `gamma` is outside [0, 1], or if it is 1 and some state cannot reach
    /// termination.
    pub fn new(chain: Arc<Chain>, gamma: f64, count: Count) -> Result<Self> {
        check_gamma(gamma)?;
        if gamma == 1.0
            && let Some(state) = chain.weights().find_trapped_state(|state| {
                chain.is_terminal(state) || chain.can_terminate_from(state)
            })
        {
            return Err(create_non_terminating_error(chain.graph().states(), state));
        }
        Ok(Self {
            chain,
            gamma,
            count,
            ordering: OnceLock::new(),
            factorization: OnceLock::new(),
            total_iterations: 0.into(),
        })
    }

    /// Returns the Markov chain.
    pub fn chain(&self) -> &Arc<Chain> {
        &self.chain
    }

    /// Returns the discount factor and the counting convention.
    pub fn get_gamma_and_count(&self) -> (f64, Count) {
        (self.gamma, self.count)
    }

    /// Estimates the single-threaded run time, in nanoseconds, of solving for `solve_count` rows,
    /// columns or value vectors.
    pub fn estimate_nanos(&self, solve_count: usize) -> f64 {
        (300.0 + 10.0 * solve_count as f64) * self.estimate_iteration_cost()
    }

    /// Returns the value of each state, M·`rewards`. A value that overflows is infinite.
    ///
    /// # Errors
    ///
    /// Returns an error if I − γP is ill-conditioned, if memory is insufficient, or if the task is
    /// cancelled.
    pub fn solve_values(&self, rewards: &[f64], context: &TaskContext) -> Result<Vec<f64>> {
        let values = self.solve(Orientation::Original, rewards, context)?;
        Ok(if self.count == Count::Next { self.chain.compute_expectation(&values) } else { values })
    }

    /// Returns the expected discounted visits from `state` to each state.
    ///
    /// # Errors
    ///
    /// Fails under the conditions of [`Solver::solve_values`].
    pub fn solve_row(&self, state: usize, context: &TaskContext) -> Result<Vec<f64>> {
        let mut start_distribution = vec![0.0; self.chain.state_count()];
        match self.count {
            Count::Current => start_distribution[state] = 1.0,
            Count::Next => {
                for (to, probability) in self.chain.row(state) {
                    start_distribution[to] = probability;
                }
            }
        }
        self.solve(Orientation::Transposed, &start_distribution, context).map(clamp_to_non_negative)
    }

    /// Returns the expected discounted visits from each state to `state`.
    ///
    /// # Errors
    ///
    /// Fails under the conditions of [`Solver::solve_values`].
    pub fn solve_column(&self, state: usize, context: &TaskContext) -> Result<Vec<f64>> {
        let mut rewards = vec![0.0; self.chain.state_count()];
        rewards[state] = 1.0;
        self.solve_values(&rewards, context).map(clamp_to_non_negative)
    }

    /// Returns the full matrix in row-major order.
    ///
    /// # Errors
    ///
    /// Fails under the conditions of [`Solver::solve_values`].
    pub fn solve_matrix(&self, context: &TaskContext) -> Result<Buffer> {
        let state_count = self.chain.state_count();
        let mut matrix = Buffer::zeros(&[state_count, state_count], || {
            format!("the full SR of {}", format_count(state_count, "state"))
        })
        .map_err(|error| {
            error.with_hint("request part of the matrix with `--rows`, `--columns` or `--reward`")
        })?;
        // If half of all the elements are nonzero, no ordering can make the factors sparse.
        let may_stay_sparse = self.chain.weights().entries() < state_count * state_count / 2;
        if may_stay_sparse && self.get_ordering()?.is_sparse_inverse_faster() {
            sparse_inverse::invert(self.get_factorization()?, &mut matrix, context)?;
        } else {
            dense_inverse::invert(&self.chain, self.gamma, &mut matrix, context)?;
        }
        if self.gamma > 1.0 - 1.0 / MAX_DISCOUNTED_VISITS {
            check_precision(matrix.chunks(state_count).map(|row| row.iter().sum()), self.gamma)?;
        }
        if self.count == Count::Next {
            self.convert_to_next_count(&mut matrix);
        }
        Ok(matrix)
    }

    /// Converts M to N in place by M = I + γN. The diagonal is computed from N = P·M instead,
    /// because subtracting 1 would cause cancellation.
    fn convert_to_next_count(&self, matrix: &mut [f64]) {
        let state_count = self.chain.state_count();
        let compute_diagonal_element = |state: usize| {
            self.chain.row(state).fold(0.0, |sum, (to, probability)| {
                sum + probability * matrix[to * state_count + state]
            })
        };
        let diagonal: Vec<f64> = (0..state_count).map(compute_diagonal_element).collect();
        for (state, row) in matrix.chunks_mut(state_count).enumerate() {
            if self.gamma > 1e-100 {
                for value in row.iter_mut() {
                    *value /= self.gamma;
                }
            } else {
                row.fill(0.0);
                for (to, probability) in self.chain.row(state) {
                    row[to] = probability;
                }
            }
            row[state] = diagonal[state];
        }
    }

    /// Solves (I − γP)x = `rhs`, or the transposed system.
    ///
    /// It iterates until the cumulative cost equals that of a factorisation, and then factorises.
    /// Any sequence of solves on one chain therefore costs at most about twice as much as the
    /// faster method alone.
    fn solve(
        &self,
        orientation: Orientation,
        rhs: &[f64],
        context: &TaskContext,
    ) -> Result<Vec<f64>> {
        // Scaling by a power of two is exact, and prevents overflow of the squares in a norm.
        let max_abs = rhs.iter().fold(f64::MIN_POSITIVE, |max_abs, value| value.abs().max(max_abs));
        let scale = max_abs.log2().floor().min(1022.0).exp2();
        let rhs: Vec<f64> = rhs.iter().map(|value| value / scale).collect();
        let mut solution = rhs.clone();
        let mut iterate_until = |total_limit: usize| -> Result<bool> {
            let max_iterations = total_limit.saturating_sub(self.total_iterations.load(Relaxed));
            if max_iterations == 0 || self.factorization.get().is_some() {
                return Ok(false);
            }
            let outcome = iterative::refine_solution(
                &self.chain,
                self.gamma,
                orientation,
                &rhs,
                &mut solution,
                max_iterations,
                context,
            )?;
            self.total_iterations.fetch_add(outcome.iteration_count, Relaxed);
            Ok(outcome.has_converged)
        };
        let is_dense = self.chain.weights().entries() > 100 * self.chain.state_count();
        let is_ordering_expensive =
            is_dense || self.chain.state_count() > MAX_STATES_FOR_IMMEDIATE_ORDERING;
        let mut has_converged = is_ordering_expensive && iterate_until(INITIAL_ITERATIONS)?;
        if !has_converged {
            let break_even_iterations = (self.get_ordering()?.estimate_factorization_cost()
                / self.estimate_iteration_cost()) as usize;
            has_converged =
                break_even_iterations > INITIAL_ITERATIONS && iterate_until(break_even_iterations)?;
        }
        if !has_converged {
            solution.copy_from_slice(&rhs);
            self.get_factorization()?.solve_in_place(orientation, &mut solution);
        }
        check_precision(solution.iter().map(|value| value.abs() / (max_abs / scale)), self.gamma)?;
        for value in solution.iter_mut() {
            *value *= scale;
        }
        Ok(solution)
    }

    /// Returns the number of multiplications in one iteration.
    fn estimate_iteration_cost(&self) -> f64 {
        (self.chain.weights().entries() + 4 * self.chain.state_count()) as f64
    }

    fn get_ordering(&self) -> Result<&FillReducingOrdering> {
        get_or_try_init(&self.ordering, || FillReducingOrdering::new(&self.chain))
    }

    fn get_factorization(&self) -> Result<&SparseLu> {
        get_or_try_init(&self.factorization, || {
            SparseLu::new(&self.chain, self.gamma, self.get_ordering()?)
        })
    }
}

fn get_or_try_init<T>(cell: &OnceLock<T>, create_value: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = create_value()?;
    Ok(cell.get_or_init(|| value))
}

/// Sets negative `counts` to 0. Visit counts are non-negative, so these are rounding errors of the
/// iteration.
fn clamp_to_non_negative(mut counts: Vec<f64>) -> Vec<f64> {
    for count in counts.iter_mut() {
        *count = count.max(0.0);
    }
    counts
}
