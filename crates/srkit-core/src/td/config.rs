//! The configuration of TD learning: counting convention, trace type, rates and initialisation.

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::check::{check_fraction, check_gamma, check_rate};
use crate::dual::Dual;
use crate::{Error, Result};

/// The time step at which the count of future visits starts.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "kebab-case")]
pub enum Count {
    /// The current state: M = (I − γP)⁻¹, with the TD error eₛ + γM\[s′\] − M\[s\] (Dayan 1993).
    #[default]
    Current,
    /// The next state: N = P(I − γP)⁻¹, with the TD error eₛ′ + γN\[s′\] − N\[s\].
    Next,
}

/// How a visit to a state updates its eligibility trace z.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "kebab-case")]
pub enum Trace {
    /// z ← (1 − α)z + 1 (van Seijen and Sutton 2014).
    #[default]
    Dutch,
    /// z ← z + 1, which can diverge.
    Accumulating,
    /// z ← 1.
    Replacing,
}

impl Trace {
    /// Returns the factor by which a visit multiplies the state's trace before adding 1.
    pub(super) fn retention_factor<const PARTS: usize>(self, alpha: Dual<PARTS>) -> Dual<PARTS> {
        match self {
            Self::Dutch => Dual::from(1.0) - alpha,
            Self::Accumulating => Dual::from(1.0),
            Self::Replacing => Dual::ZERO,
        }
    }
}

crate::impl_from_str!(Count, "count");

crate::impl_from_str!(Trace, "trace");

/// The parameters of one TD(λ) learner.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// The learning rate, in (0, 1].
    pub alpha: f64,
    /// The discount factor, in [0, 1].
    pub gamma: f64,
    /// The trace decay parameter, in [0, 1].
    pub lambda: f64,
}

impl Default for Setting {
    fn default() -> Self {
        Self { alpha: 0.1, gamma: 0.9, lambda: 0.0 }
    }
}

impl Setting {
    /// Validates the parameters.
    ///
    /// # Errors
    ///
    /// Returns an error if a parameter is out of range, or if `is_bidirectional` is set and
    /// `lambda` is positive.
    pub fn check(self, is_bidirectional: bool) -> Result<()> {
        check_rate("alpha", self.alpha)?;
        check_gamma(self.gamma)?;
        check_fraction("lambda", self.lambda)?;
        if is_bidirectional && self.lambda > 0.0 {
            return Err(Error::usage(
                "`--bidirectional` needs `--lambda` 0, because traces are unidirectional",
            ));
        }
        Ok(())
    }

    pub(super) fn has_traces(self) -> bool {
        self.gamma * self.lambda > 0.0
    }
}

/// The configuration that all the settings of a run share.
///
/// The serialised keys are part of the snapshot formats of learners and agents.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TdConfig {
    /// The counting convention.
    pub count: Count,
    /// The type of eligibility trace.
    pub trace: Trace,
    /// Whether each transition also updates the matrix in the reverse direction.
    pub bidirectional: bool,
    /// Whether each state is terminal. A terminal state's rows are fixed, and no sequence may leave
    /// it.
    pub terminal: Vec<bool>,
    /// The number of rows per state: the number of actions, or 1 for an SR over states.
    #[serde(rename = "actions")]
    pub rows_per_state: usize,
    /// The states whose columns are learned, or `None` for all states.
    #[serde(rename = "only_columns")]
    pub selected_columns: Option<Vec<usize>>,
}

impl TdConfig {
    /// Returns the number of columns of the matrix.
    pub fn column_count(&self) -> usize {
        self.selected_columns.as_ref().map_or(self.state_count(), Vec::len)
    }

    /// Returns the state that `column` counts, or `None` if `column` is out of range.
    pub fn get_column_state(&self, column: usize) -> Option<usize> {
        match &self.selected_columns {
            Some(states) => states.get(column).copied(),
            None => (column < self.state_count()).then_some(column),
        }
    }

    /// Adds `increment` to each row of `state` in the column of `state`, if that column is learned.
    fn add_to_diagonal(&self, matrix: &mut [f64], state: usize, increment: f64) {
        let column = match &self.selected_columns {
            Some(states) => states.iter().position(|&column_state| column_state == state),
            None => Some(state),
        };
        if let Some(column) = column {
            for row in state * self.rows_per_state..(state + 1) * self.rows_per_state {
                matrix[row * self.column_count() + column] += increment;
            }
        }
    }

    /// Returns the number of states.
    pub fn state_count(&self) -> usize {
        self.terminal.len()
    }

    /// Returns the number of rows of the matrix.
    pub fn row_count(&self) -> usize {
        self.state_count() * self.rows_per_state
    }

    /// Sets the rows of each terminal state s to eₛ, or to 0 under [`Count::Next`].
    pub fn fix_terminal_rows(&self, matrix: &mut [f64]) {
        for state in (0..self.state_count()).filter(|&state| self.terminal[state]) {
            let elements_per_state = self.rows_per_state * self.column_count();
            matrix[state * elements_per_state..][..elements_per_state].fill(0.0);
            self.add_to_diagonal(matrix, state, f64::from(self.count == Count::Current));
        }
    }
}

/// The elements of an initial matrix.
pub(super) struct InitialValues<const PARTS: usize> {
    /// The value of every element.
    pub baseline: Dual<PARTS>,
    /// The value that is added where the row and the column belong to the same state.
    pub diagonal: f64,
}

/// The initialisation of the matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// The identity matrix, under either counting convention.
    Identity,
    /// Equal occupancy of all n states: every element of N is 1/(n(1 − γ)), and M = I + γN.
    Uniform,
    /// The same value in every element.
    Constant(f64),
}

impl Start {
    /// Returns the SR of a chain in which every state is terminal: the identity, or zero under
    /// [`Count::Next`].
    pub fn default_for(count: Count) -> Self {
        match count {
            Count::Current => Self::Identity,
            Count::Next => Self::Constant(0.0),
        }
    }

    /// Parses `identity`, `zero`, `uniform` or a number. Returns `None` for any other `name`.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "identity" => Some(Self::Identity),
            "zero" => Some(Self::Constant(0.0)),
            "uniform" => Some(Self::Uniform),
            number => number.parse().ok().map(Self::Constant),
        }
    }

    /// Checks that the initial matrix is finite at the discount factor `gamma`.
    ///
    /// # Errors
    ///
    /// Returns an error for [`Start::Uniform`] at `gamma` = 1, and for a constant that is NaN or at
    /// least 1e100 in magnitude.
    pub fn check(self, gamma: f64) -> Result<()> {
        match self {
            Self::Uniform if gamma == 1.0 => {
                Err(Error::usage("`--init` uniform is infinite when gamma is 1"))
            }
            Self::Constant(value) if !(0.0..1e100).contains(&value.abs()) => Err(Error::usage(
                format!("`--init` must be a finite number under 1e100, not {value:e}"),
            )),
            _ => Ok(()),
        }
    }

    /// Returns the elements of the initial matrix at the discount factor `gamma`.
    pub(super) fn compute_values<const PARTS: usize>(
        self,
        config: &TdConfig,
        gamma: Dual<PARTS>,
    ) -> InitialValues<PARTS> {
        let uniform_occupancy = ((Dual::from(1.0) - gamma) * config.state_count() as f64).recip();
        let (baseline, diagonal) = match (self, config.count) {
            (Self::Identity, _) => (Dual::ZERO, 1.0),
            (Self::Uniform, Count::Current) => (gamma * uniform_occupancy, 1.0),
            (Self::Uniform, Count::Next) => (uniform_occupancy, 0.0),
            (Self::Constant(value), _) => (value.into(), 0.0),
        };
        InitialValues { baseline, diagonal }
    }

    /// Writes the initial values to `matrix`, which must contain zeros.
    ///
    /// # Errors
    ///
    /// Returns an error if [`Start::check`] rejects `gamma` or the constant.
    pub fn fill(self, matrix: &mut [f64], config: &TdConfig, gamma: f64) -> Result<()> {
        self.check(gamma)?;
        let InitialValues { baseline: Dual([baseline]), diagonal } =
            self.compute_values(config, gamma.into());
        if baseline != 0.0 {
            matrix.fill(baseline);
        }
        if diagonal != 0.0 {
            for state in 0..config.state_count() {
                config.add_to_diagonal(matrix, state, diagonal);
            }
        }
        Ok(())
    }
}
