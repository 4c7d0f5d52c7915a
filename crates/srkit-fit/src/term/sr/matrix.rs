//! A whole SR with its derivatives, solved on a graph or learned from a sequence, and cached.

use std::sync::Arc;

use srkit_core::dual::Dual;
use srkit_core::exact::Solver;
use srkit_core::linalg::DenseMatrix;
use srkit_core::markov::Chain;
use srkit_core::simd::SimdLevel;
use srkit_core::td::{Count, MatrixView, SequencePass, SequenceWorkspace, StepObserver};
use srkit_core::{Result, TaskContext};

use super::config::SuccessorConfig;
use crate::data::ResolvedTransitionSource;
use crate::term::definition::SubjectMatrix;

/// What an SR is computed from.
#[derive(Clone, Copy)]
pub(super) enum MatrixSource<'a> {
    Chain(&'a Arc<Chain>),
    Sequence(&'a [u32]),
}

impl<'a> MatrixSource<'a> {
    /// Returns the part of `source` for the subject at `subject_index`, and that index unless the
    /// part is shared. `subject_visits` are their own experience, if they have any.
    pub fn select(
        source: &'a ResolvedTransitionSource,
        subject_index: usize,
        subject_visits: &'a [u32],
    ) -> (Self, Option<usize>) {
        match source {
            ResolvedTransitionSource::SharedGraph(chain) => (Self::Chain(chain), None),
            ResolvedTransitionSource::SharedSequence(visits) => (Self::Sequence(visits), None),
            ResolvedTransitionSource::SubjectGraphs(chains) => {
                (Self::Chain(&chains[subject_index]), Some(subject_index))
            }
            ResolvedTransitionSource::SubjectSequences(_) => {
                (Self::Sequence(subject_visits), Some(subject_index))
            }
        }
    }
}

/// Identifies one of a term's matrices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct MatrixKey<const PARTS: usize> {
    /// α, γ and λ.
    pub parameters: [Dual<PARTS>; 3],
    /// `None` if all subjects have the same source.
    pub subject_index: Option<usize>,
}

/// The last matrix that was computed. The next subject reuses it if their key is equal.
#[derive(Default)]
pub(super) struct SuccessorCache<const PARTS: usize> {
    key: Option<MatrixKey<PARTS>>,
    /// The columns of M. One that has not been solved yet is empty.
    columns: Vec<Vec<Dual<PARTS>>>,
    /// For a graph, the solver of N, the SR that counts from the next state.
    solver: Option<Solver>,
    sequence_workspace: SequenceWorkspace<PARTS>,
}

/// The matrix in a [`SuccessorCache`]. The columns of a graph's SR are solved on demand.
pub(super) struct LazyMatrix<'a, const PARTS: usize> {
    cache: &'a mut SuccessorCache<PARTS>,
    count: Count,
    pub gamma: Dual<PARTS>,
    simd_level: SimdLevel,
}

impl<const PARTS: usize> SuccessorCache<PARTS> {
    /// Returns the matrix of `key`, which is computed from `source` unless it is cached.
    pub fn get_matrix(
        &mut self,
        key: MatrixKey<PARTS>,
        config: &SuccessorConfig,
        source: MatrixSource,
        simd_level: SimdLevel,
    ) -> Result<LazyMatrix<'_, PARTS>> {
        let [_, gamma, _] = key.parameters;
        if self.key != Some(key) {
            (self.key, self.solver) = (None, None);
            self.columns.resize_with(config.rule.state_count(), Vec::new);
            for column in &mut self.columns {
                column.clear();
            }
            match source {
                MatrixSource::Chain(chain) => {
                    self.solver = Some(Solver::new(chain.clone(), gamma.value(), Count::Next)?);
                }
                MatrixSource::Sequence(visits) => {
                    let pass = SequencePass {
                        config: &config.rule,
                        initialization: config.initialization,
                        rates: key.parameters,
                        visits,
                    };
                    let mut collector = ColumnCollector { columns: &mut self.columns };
                    pass.run_in(&mut self.sequence_workspace, simd_level, &mut collector)?;
                }
            }
            self.key = Some(key);
        }
        Ok(LazyMatrix { cache: self, count: config.rule.count, gamma, simd_level })
    }
}

/// Copies the matrix at the end of a sequence into empty `columns`.
struct ColumnCollector<'a, const PARTS: usize> {
    columns: &'a mut [Vec<Dual<PARTS>>],
}

impl<const PARTS: usize> StepObserver<PARTS> for ColumnCollector<'_, PARTS> {
    #[inline(always)]
    fn after_last_update(&mut self, matrix: MatrixView<PARTS>) {
        let state_count = self.columns.len();
        for (column_index, column) in self.columns.iter_mut().enumerate() {
            column.extend((0..state_count).map(|row| matrix.get(row, column_index)));
        }
    }
}

impl<const PARTS: usize> LazyMatrix<'_, PARTS> {
    /// Solves the column at `column_index` unless it is present, by dN/dγ = N·N and M = I + γN.
    pub fn solve_column(&mut self, column_index: usize) -> Result<()> {
        let SuccessorCache { columns, solver: Some(solver), .. } = self.cache else {
            return Ok(());
        };
        let column = &mut columns[column_index];
        if !column.is_empty() {
            return Ok(());
        }
        let context = TaskContext::single_threaded(self.simd_level);
        let occupancies = solver.solve_column(column_index, &context)?;
        let derivatives = if PARTS > 1 {
            solver.solve_values(&occupancies, &context)?
        } else {
            vec![0.0; occupancies.len()]
        };
        column.extend((0..occupancies.len()).map(|row| {
            let entry = self.gamma.apply_chain_rule(occupancies[row], derivatives[row]);
            match self.count {
                Count::Next => entry,
                Count::Current => Dual::from(f64::from(row == column_index)) + self.gamma * entry,
            }
        }));
        Ok(())
    }

    pub fn solve_all_columns(&mut self) -> Result<()> {
        for column_index in 0..self.cache.columns.len() {
            self.solve_column(column_index)?;
        }
        Ok(())
    }

    /// Returns an entry of a column that has been solved.
    pub fn get_entry(&self, row: usize, column: usize) -> Dual<PARTS> {
        self.cache.columns[column][row]
    }
}

/// Computes (1 − γ)·M from `source`, at the `parameters` α, γ and λ. `term_state_indices` has the
/// index of each of its states among the term's.
pub(super) fn compute_subject_matrix(
    config: &SuccessorConfig,
    source: MatrixSource,
    parameters: [Dual<1>; 3],
    term_state_indices: &[u32],
    simd_level: SimdLevel,
) -> Result<SubjectMatrix> {
    let mut cache = SuccessorCache::default();
    let mut matrix = cache.get_matrix(
        MatrixKey { parameters, subject_index: None },
        config,
        source,
        simd_level,
    )?;
    matrix.solve_all_columns()?;
    let state_count = term_state_indices.len();
    let values = DenseMatrix::from_fn(state_count, state_count, |row, column| {
        (1.0 - matrix.gamma.value()) * matrix.get_entry(row, column).value()
    });
    Ok(SubjectMatrix { states: term_state_indices.to_vec(), values })
}
