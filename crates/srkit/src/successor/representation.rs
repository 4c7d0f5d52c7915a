//! One successor representation.

use std::fmt;
use std::ops::DerefMut;
use std::sync::{Arc, OnceLock};

use srkit_core::analysis::SuccessorRef;
use srkit_core::exact::Solver;
use srkit_core::markov::States;
use srkit_core::message::format_count;
use srkit_core::table::Label;
use srkit_core::td::Count;
use srkit_core::{Error, Result, Runner, TaskContext};

use super::metadata::SweepMetadata;
use super::rates::{Rates, check_probability};
use crate::input::Rewards;
use crate::output::Matrix;

/// One SR, learned or solved. Cloning is cheap.
///
/// Rows are "from" and columns are "to". With actions, each state has a row for each action.
#[derive(Clone, Debug)]
pub struct Successor {
    pub(super) metadata: Arc<SweepMetadata>,
    pub(super) group: Vec<Label>,
    pub(super) rates: Rates,
    pub(super) counts: Counts,
    pub(super) rewards: Option<Arc<[f64]>>,
    pub(super) is_probability: bool,
    /// The solved or scaled matrix, once it is computed. Unscaled learned counts need no cache.
    pub(super) matrix_cache: Option<Arc<OnceLock<Matrix>>>,
}

/// The discounted visit counts, either stored or computed on demand.
#[derive(Clone, Debug)]
pub(super) enum Counts {
    Learned(Matrix),
    Solved(Arc<Solver>),
}

impl Successor {
    /// Creates a learned SR from its unscaled `counts`.
    pub(crate) fn from_counts(
        metadata: Arc<SweepMetadata>,
        group: Vec<Label>,
        rates: Rates,
        counts: Matrix,
        rewards: Option<Arc<[f64]>>,
        is_probability: bool,
    ) -> Self {
        Self {
            metadata,
            group,
            rates,
            counts: Counts::Learned(counts),
            rewards,
            is_probability,
            matrix_cache: is_probability.then(Arc::default),
        }
    }

    /// Creates an exact SR, which `solver` computes on demand.
    pub(crate) fn from_solver(
        metadata: Arc<SweepMetadata>,
        rates: Rates,
        solver: Solver,
        is_probability: bool,
    ) -> Self {
        Self {
            metadata,
            group: Vec::new(),
            rates,
            counts: Counts::Solved(Arc::new(solver)),
            rewards: None,
            is_probability,
            matrix_cache: Some(Arc::default()),
        }
    }

    pub(crate) fn metadata(&self) -> &SweepMetadata {
        &self.metadata
    }

    /// The states, in the order of the rows and the columns.
    pub fn states(&self) -> &States {
        &self.metadata.states
    }

    /// The actions, if this is an SR over states and actions.
    pub fn actions(&self) -> Option<&States> {
        self.metadata.actions.as_ref()
    }

    /// The states of the matrix's columns: all states, unless only a subset was learned.
    pub fn columns(&self) -> &States {
        self.metadata.column_states()
    }

    /// The names of the input columns by which the data was grouped.
    pub fn by(&self) -> &[String] {
        &self.metadata.group_columns
    }

    /// The value of this SR's group in each of the [`by`](Self::by) columns.
    pub fn group(&self) -> &[Label] {
        &self.group
    }

    /// The learning rate, or `None` if the SR was solved.
    pub fn alpha(&self) -> Option<f64> {
        self.rates.alpha
    }

    /// The discount factor.
    pub fn gamma(&self) -> f64 {
        self.rates.gamma
    }

    /// The decay of eligibility traces, if one was given.
    pub fn lambda(&self) -> Option<f64> {
        self.rates.lambda
    }

    /// Whether visits are counted from the current state or from the next.
    pub fn count(&self) -> Count {
        self.metadata.count
    }

    /// Whether the counts are multiplied by 1 − gamma.
    pub fn is_probability(&self) -> bool {
        self.is_probability
    }

    /// The reward of each state, if rewards were learned or given.
    pub fn rewards(&self) -> Option<&[f64]> {
        self.rewards.as_deref()
    }

    /// Returns this SR as probabilities if `is_probability`, and otherwise as counts.
    ///
    /// # Errors
    ///
    /// Fails if `is_probability` and gamma is 1.
    pub fn with_probability(&self, is_probability: bool) -> Result<Self> {
        check_probability(is_probability, self.gamma())?;
        if is_probability == self.is_probability {
            return Ok(self.clone());
        }
        Ok(Self { is_probability, matrix_cache: Some(Arc::default()), ..self.clone() })
    }

    /// Returns the full matrix. A solved SR computes it on the first call.
    ///
    /// # Errors
    ///
    /// Fails if the matrix would not fit in memory, or if the call is cancelled.
    pub fn matrix(&self, runner: &Runner) -> Result<Matrix> {
        runner.run("Solving", self.estimate_nanos(None), |context| self.compute_matrix(context))
    }

    /// Returns the discounted visits from `state` to each state: one row, or one for each action.
    ///
    /// # Errors
    ///
    /// Fails if `state` is not among the [`states`](Self::states), or if the solver fails.
    pub fn row(&self, state: &Label, runner: &Runner) -> Result<Vec<f64>> {
        let state_index = self.states().position(state)?;
        runner.run("Solving", self.estimate_nanos(Some(1)), |context| {
            self.compute_row(state_index, context)
        })
    }

    /// Returns the discounted visits to `state` from each row.
    ///
    /// # Errors
    ///
    /// Fails if `state` is not among the [`columns`](Self::columns), or if the solver fails.
    pub fn column(&self, state: &Label, runner: &Runner) -> Result<Vec<f64>> {
        let column_index = self.columns().position(state)?;
        runner.run("Solving", self.estimate_nanos(Some(1)), |context| {
            self.compute_column(column_index, context)
        })
    }

    /// Returns the value of each row, M·r, under `rewards` or else under the SR's stored rewards.
    ///
    /// # Errors
    ///
    /// Fails if there are no rewards, if only some columns were learned, or if a value overflows.
    pub fn values(&self, rewards: Option<Rewards>, runner: &Runner) -> Result<Vec<f64>> {
        let provided_rewards =
            rewards.map(|rewards| rewards.into_vector(self.states(), runner)).transpose()?;
        let Some(rewards) = provided_rewards.as_deref().or(self.rewards()) else {
            return Err(Error::usage("values need rewards, and none were given or learned"));
        };
        runner.run("Solving", self.estimate_nanos(Some(1)), |context| {
            self.compute_values(rewards, context)
        })
    }

    /// Borrows the unscaled counts, for an analysis.
    pub(crate) fn as_successor_ref(&self) -> SuccessorRef<'_> {
        match &self.counts {
            Counts::Learned(counts) => SuccessorRef::Learned(counts, self.gamma(), self.count()),
            Counts::Solved(solver) => SuccessorRef::Solved(solver),
        }
    }

    /// The factor by which the counts are multiplied.
    pub(crate) fn scale_factor(&self) -> f64 {
        self.rates.compute_scale_factor(self.is_probability)
    }

    /// Adds this SR's group to `error` as its location, if the data was grouped.
    pub(crate) fn add_group_context(&self, error: Error) -> Error {
        if self.group.is_empty() {
            return error;
        }
        error.with_location(self.format_group().join(", "))
    }

    /// Formats `column = value` for each grouping column.
    pub(super) fn format_group(&self) -> Vec<String> {
        self.by().iter().zip(&self.group).map(|(name, label)| format!("{name} = {label}")).collect()
    }

    /// Estimates the time to compute `vector_count` rows or columns, or with `None` the full
    /// matrix.
    pub(super) fn estimate_nanos(&self, vector_count: Option<usize>) -> f64 {
        let state_count = self.states().len() as f64;
        match (&self.counts, vector_count) {
            (Counts::Learned(_), _) => 0.0,
            (Counts::Solved(solver), Some(vector_count)) => solver.estimate_nanos(vector_count),
            (Counts::Solved(_), None) if self.is_materialized() => 0.0,
            (Counts::Solved(_), None) => state_count * state_count * (10.0 + state_count / 50.0),
        }
    }

    /// Whether the full matrix is in memory.
    pub(super) fn is_materialized(&self) -> bool {
        self.matrix_cache.as_ref().is_none_or(|cache| cache.get().is_some())
    }

    pub(super) fn compute_matrix(&self, context: &TaskContext) -> Result<Matrix> {
        if let Some(matrix) = self.matrix_cache.as_ref().and_then(|cache| cache.get()) {
            return Ok(matrix.clone());
        }
        let scale_factor = self.scale_factor();
        let matrix = match &self.counts {
            Counts::Learned(counts) if !self.is_probability => return Ok(counts.clone()),
            Counts::Learned(counts) => counts.map_values(|count| count * scale_factor)?,
            Counts::Solved(solver) => self.scale_counts(solver.solve_matrix(context)?).into(),
        };
        Ok(match &self.matrix_cache {
            Some(cache) => cache.get_or_init(|| matrix).clone(),
            None => matrix,
        })
    }

    /// Returns the rows of the state at `state_index`, concatenated over actions.
    pub(super) fn compute_row(
        &self,
        state_index: usize,
        context: &TaskContext,
    ) -> Result<Vec<f64>> {
        let length = self.metadata.rows_per_state() * self.columns().len();
        Ok(self.scale_counts(match &self.counts {
            Counts::Learned(counts) => counts[state_index * length..][..length].to_vec(),
            Counts::Solved(solver) => solver.solve_row(state_index, context)?,
        }))
    }

    pub(super) fn compute_column(
        &self,
        column_index: usize,
        context: &TaskContext,
    ) -> Result<Vec<f64>> {
        Ok(self.scale_counts(match &self.counts {
            Counts::Learned(counts) => {
                counts[column_index..].iter().step_by(self.columns().len()).copied().collect()
            }
            Counts::Solved(solver) => solver.solve_column(column_index, context)?,
        }))
    }

    /// Returns M·`rewards`.
    pub(super) fn compute_values(
        &self,
        rewards: &[f64],
        context: &TaskContext,
    ) -> Result<Vec<f64>> {
        if self.metadata.columns.is_some() {
            return Err(Error::usage(
                "values need the whole SR, and only some `--columns` were learned",
            ));
        }
        let values: Vec<f64> = match &self.counts {
            Counts::Learned(counts) => counts
                .chunks(rewards.len())
                .map(|row| row.iter().zip(rewards).map(|(visits, reward)| visits * reward).sum())
                .collect(),
            Counts::Solved(solver) => solver.solve_values(rewards, context)?,
        };
        if values.iter().any(|value| !value.is_finite()) {
            return Err(Error::data(
                "the values are too large for a number to hold; rescale the rewards",
            ));
        }
        Ok(self.scale_counts(values))
    }

    fn scale_counts<Values: DerefMut<Target = [f64]>>(&self, mut counts: Values) -> Values {
        if self.is_probability {
            let scale_factor = self.scale_factor();
            for count in counts.iter_mut() {
                *count *= scale_factor;
            }
        }
        counts
    }
}

impl fmt::Display for Successor {
    /// Formats the dimensions and the settings in one line, without computing the matrix.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut settings = self.format_group();
        for rate in self.rates.iter_named() {
            settings.push(format!("{} = {}", rate.name, rate.value));
        }
        settings.push(format!("count = {}", self.count()));
        if self.metadata.bidirectional {
            settings.push("bidirectional".into());
        }
        if self.is_probability {
            settings.push("as probabilities".into());
        }
        let method = if self.alpha().is_some() { "Learned" } else { "Exact" };
        write!(formatter, "{method} SR of {}", format_count(self.states().len(), "state"))?;
        if let Some(actions) = self.actions() {
            write!(formatter, " and {}", format_count(actions.len(), "action"))?;
        }
        write!(formatter, " ({})", settings.join(", ").replace(char::is_control, " "))
    }
}
