//! A borrowed SR, which is the input of every analysis.

use faer::c64;

use crate::exact::Solver;
use crate::td::Count;
use crate::{Error, Result, TaskContext};

/// A borrowed square SR, in units of expected discounted visits.
#[derive(Clone, Copy, Debug)]
pub enum SuccessorRef<'a> {
    /// The exact SR of a Markov chain.
    Solved(&'a Solver),
    /// A row-major matrix, its discount factor and its counting convention.
    Learned(&'a [f64], f64, Count),
}

impl SuccessorRef<'_> {
    /// Returns the number of states.
    pub fn state_count(self) -> usize {
        match self {
            Self::Solved(solver) => solver.chain().state_count(),
            Self::Learned(matrix, ..) => matrix.len().isqrt(),
        }
    }

    /// Returns the discount factor and the counting convention.
    pub fn get_gamma_and_count(self) -> (f64, Count) {
        match self {
            Self::Solved(solver) => solver.get_gamma_and_count(),
            Self::Learned(_, gamma, count) => (gamma, count),
        }
    }

    /// Returns the number of eigenpairs. The terminal states of a solved SR have none.
    pub fn count_eigenpairs(self) -> usize {
        match self {
            Self::Solved(solver) => {
                (0..self.state_count()).filter(|&state| !solver.chain().is_terminal(state)).count()
            }
            Self::Learned(..) => self.state_count(),
        }
    }

    /// Returns the column of M for `state`, converting by M = I + γN under [`Count::Next`].
    pub(super) fn compute_current_count_column(
        self,
        state: usize,
        context: &TaskContext,
    ) -> Result<Vec<f64>> {
        let mut column = match self {
            Self::Solved(solver) => solver.solve_column(state, context)?,
            Self::Learned(matrix, ..) => {
                matrix[state..].iter().step_by(self.state_count()).copied().collect()
            }
        };
        if let (gamma, Count::Next) = self.get_gamma_and_count() {
            for visits in column.iter_mut() {
                *visits *= gamma;
            }
            column[state] += 1.0;
        }
        Ok(column)
    }

    /// Returns each state's first-occupancy of `target`, the expectation of γᵗ at the first passage
    /// time t: F\[s, j\] = M\[s, j\]/M\[j, j\] (Moskovitz, Wilson and Sahani 2022).
    ///
    /// # Errors
    ///
    /// Returns an error if M\[j, j\] is not positive, or if solving for the column fails.
    pub fn compute_first_occupancy(self, target: usize, context: &TaskContext) -> Result<Vec<f64>> {
        let column = self.compute_current_count_column(target, context)?;
        if column[target] <= 0.0 {
            return Err(Error::data("the SR's diagonal element for this state is not positive")
                .with_hint("learn it from the default `--init`"));
        }
        Ok(column.iter().map(|visits| visits / column[target]).collect())
    }

    /// Returns the eigenvalue of the SR for the eigenvalue `lambda` of P: 1/(1 − γλ), or λ/(1 − γλ)
    /// under [`Count::Next`].
    pub fn convert_eigenvalue(self, lambda: c64) -> c64 {
        let (gamma, count) = self.get_gamma_and_count();
        (if count == Count::Next { lambda } else { 1.0.into() }) / (1.0 - gamma * lambda)
    }
}
