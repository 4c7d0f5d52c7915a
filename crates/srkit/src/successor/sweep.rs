//! All the SRs of one call.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use srkit_core::analysis::{compute_predecessor_matrix, reverse_chain};
use srkit_core::exact::Solver;
use srkit_core::{Error, Result, Runner, TaskContext};

use super::metadata::SweepMetadata;
use super::options::Selection;
use super::representation::{Counts, Successor};
use super::view::ResolvedSelection;

/// One or more SRs, ordered by group and then by alpha, gamma and lambda. It dereferences to a
/// slice of them.
///
/// Its table and figure contain the full matrices, or the values if there are rewards, unless
/// [`Sweep::select`] has selected another part.
#[derive(Clone, Debug)]
pub struct Sweep {
    pub(super) members: Vec<Successor>,
    pub(super) view: ResolvedSelection,
}

impl Sweep {
    /// Creates a sweep of `members`, which must not be empty and must share one [`SweepMetadata`].
    pub(crate) fn new(members: Vec<Successor>) -> Self {
        let view = if members[0].rewards.is_some() {
            ResolvedSelection::Values
        } else {
            ResolvedSelection::Matrix
        };
        Self { members, view }
    }

    /// Stores `rewards` in each member, and selects the values under them if `selects_values`.
    pub(crate) fn with_rewards(mut self, rewards: Vec<f64>, selects_values: bool) -> Self {
        let rewards = Arc::from(rewards);
        for member in &mut self.members {
            member.rewards = Some(Arc::clone(&rewards));
        }
        if selects_values {
            self.view = ResolvedSelection::Values;
        }
        self
    }

    pub(crate) fn with_view(&self, view: ResolvedSelection) -> Self {
        Self { members: self.members.clone(), view }
    }

    pub(super) fn metadata(&self) -> &SweepMetadata {
        &self.members[0].metadata
    }

    /// Returns a sweep of the members at `indices`.
    ///
    /// # Errors
    ///
    /// Fails if `indices` is empty, or if an index is out of range.
    pub fn subset(&self, indices: &[usize]) -> Result<Self> {
        if indices.is_empty() || indices.iter().any(|&index| index >= self.len()) {
            return Err(Error::usage("the sweep has no such SR"));
        }
        let members = indices.iter().map(|&index| self[index].clone()).collect();
        Ok(Self { members, view: self.view.clone() })
    }

    /// Selects the rows, the columns or the values that tables and figures contain.
    ///
    /// # Errors
    ///
    /// Fails if `selection` sets several fields or names an unknown state, or if its rewards cannot
    /// be read.
    pub fn select(mut self, selection: Selection, runner: &Runner) -> Result<Self> {
        if let Some(view) = selection.resolve_view(self.metadata())? {
            self.view = view;
        }
        if let Some(rewards) = selection.reward {
            self.add_input_path(rewards.path());
            let rewards = rewards.into_vector(&self.metadata().states, runner)?;
            self = self.with_rewards(rewards, false);
        }
        Ok(self)
    }

    /// Selects the full matrices for tables and figures.
    #[must_use]
    pub fn with_full_matrices(self) -> Self {
        Self { view: ResolvedSelection::Matrix, ..self }
    }

    /// Returns the SRs as probabilities if `is_probability`, and otherwise as counts.
    ///
    /// # Errors
    ///
    /// Fails if `is_probability` and a member's gamma is 1.
    pub fn with_probability(&self, is_probability: bool) -> Result<Self> {
        let members = self.iter().map(|member| member.with_probability(is_probability));
        Ok(Self { members: members.collect::<Result<_>>()?, view: self.view.clone() })
    }

    /// Adds `path`, if there is one, to the files that no output may replace.
    pub(crate) fn add_input_path(&mut self, path: Option<&Path>) {
        let Some(path) = path else { return };
        let mut metadata = self.metadata().clone();
        metadata.input_paths.push(path.into());
        let metadata = Arc::new(metadata);
        for member in &mut self.members {
            member.metadata = metadata.clone();
        }
    }

    /// Returns the SRs of the time-reversed Markov chains.
    ///
    /// # Errors
    ///
    /// Fails if a chain has a terminal or a transient state.
    pub(crate) fn reverse_time(&self, runner: &Runner) -> Result<Self> {
        if self[0].alpha().is_some() && !self.metadata().terminal.is_empty() {
            return Err(Error::data(
                "predecessors look back along a walk that never ends, and this one has terminal states",
            ));
        }
        let estimated_nanos = 1e3 * (self.len() * self[0].states().len()) as f64;
        runner.run("Reversing", estimated_nanos, |context| self.reverse_members(context))
    }

    fn reverse_members(&self, context: &TaskContext) -> Result<Self> {
        // Solved members share one chain, which is reversed once.
        let mut cached_chain = None;
        let mut members = Vec::with_capacity(self.len());
        for member in self {
            let counts = match &member.counts {
                Counts::Learned(counts) => {
                    let counts = compute_predecessor_matrix(counts, member.states(), context)
                        .map_err(|error| member.add_group_context(error))?;
                    Counts::Learned(counts.into())
                }
                Counts::Solved(solver) => {
                    let chain = match &mut cached_chain {
                        Some(chain) => chain,
                        None => cached_chain.insert(reverse_chain(solver.chain())?),
                    };
                    let solver = Solver::new(Arc::clone(chain), member.gamma(), member.count())?;
                    Counts::Solved(Arc::new(solver))
                }
            };
            let matrix_cache = Some(Arc::default());
            members.push(Successor { counts, rewards: None, matrix_cache, ..member.clone() });
        }
        Ok(Self::new(members))
    }
}

impl Deref for Sweep {
    type Target = [Successor];

    fn deref(&self) -> &[Successor] {
        &self.members
    }
}

impl<'a> IntoIterator for &'a Sweep {
    type Item = &'a Successor;
    type IntoIter = std::slice::Iter<'a, Successor>;

    fn into_iter(self) -> Self::IntoIter {
        self.members.iter()
    }
}
