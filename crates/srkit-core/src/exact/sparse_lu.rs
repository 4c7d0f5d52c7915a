//! The sparse LU factorisation of I − γP.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::perm::Perm;
use faer::sparse::linalg::amd;
use faer::sparse::linalg::lu::simplicial::{self, SimplicialLu};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Conj, MatMut, Par};

use super::iterative::Orientation;
use super::precision::create_ill_conditioned_error;
use crate::markov::Chain;
use crate::memory::check_available_memory;
use crate::message::format_count;
use crate::{Error, ErrorKind, Result};

/// A fill-reducing ordering of the states, and the cost of a factorisation in that order.
#[derive(Debug)]
pub(super) struct FillReducingOrdering {
    permutation: Perm<usize>,
    /// An upper bound on the number of nonzeros in each triangular factor.
    fill_in: f64,
    multiplication_count: f64,
}

impl FillReducingOrdering {
    /// Computes the approximate minimum degree ordering.
    pub fn new(chain: &Chain) -> Result<Self> {
        let (state_count, system) = (chain.state_count(), CsrSystem::from_chain(chain, 1.0));
        let (mut forward_permutation, mut inverse_permutation) =
            (vec![0; state_count], vec![0; state_count]);
        let mut scratch =
            MemBuffer::try_new(amd::order_scratch::<usize>(state_count, system.columns.len()))
                .map_err(out_of_memory_error)?;
        let flop_counts = amd::order(
            &mut forward_permutation,
            &mut inverse_permutation,
            system.as_transpose().symbolic(),
            amd::Control::default(),
            MemStack::new(&mut scratch),
        )
        .map_err(out_of_memory_error)?;
        let order =
            Perm::new_checked(forward_permutation.into(), inverse_permutation.into(), state_count);
        Ok(Self {
            permutation: order,
            fill_in: flop_counts.n_div,
            multiplication_count: flop_counts.n_mult_subs_lu,
        })
    }

    /// Returns the cost of the factorisation, in units of one multiplication of a sparse
    /// matrix-vector product.
    pub fn estimate_factorization_cost(&self) -> f64 {
        2.0 * self.multiplication_count
    }

    /// Returns whether the full inverse is faster by sparse factors than by dense matrix products,
    /// whose multiplications are much cheaper.
    pub fn is_sparse_inverse_faster(&self) -> bool {
        let state_count = self.permutation.len() as f64;
        80.0 * self.multiplication_count + 5.0 * state_count * self.fill_in < state_count.powi(3)
    }
}

/// The factorisation of the transpose, (I − γP)ᵀ = L·U, with permuted rows and columns.
///
/// The transpose is column diagonally dominant, so partial pivoting preserves the fill-reducing
/// order.
#[derive(Debug)]
pub(crate) struct SparseLu {
    pub lu: SimplicialLu<usize, f64>,
    pub row_permutation: Perm<usize>,
    pub column_permutation: Perm<usize>,
}

impl SparseLu {
    pub fn from_chain(chain: &Chain, gamma: f64) -> Result<Self> {
        Self::new(chain, gamma, &FillReducingOrdering::new(chain)?)
    }

    /// Returns whether the factors would have fewer than 40 times as many nonzeros as `chain`.
    pub fn is_sparse(chain: &Chain) -> Result<bool> {
        Ok(FillReducingOrdering::new(chain)?.fill_in < 40.0 * chain.weights().entries() as f64)
    }

    pub(super) fn new(chain: &Chain, gamma: f64, ordering: &FillReducingOrdering) -> Result<Self> {
        let state_count = chain.state_count();
        check_available_memory(ordering.fill_in * 48.0, || {
            format!("factorising the chain of {}", format_count(state_count, "state"))
        })
        .map_err(|error| error.with_hint("a lower `--gamma` needs no factorisation"))?;
        let (mut forward_permutation, mut inverse_permutation, mut lu) =
            (vec![0; state_count], vec![0; state_count], SimplicialLu::new());
        let mut scratch = MemBuffer::new(simplicial::factorize_simplicial_numeric_lu_scratch::<
            usize,
            f64,
        >(state_count, state_count));
        let (system, order) = (CsrSystem::from_chain(chain, gamma), ordering.permutation.clone());
        simplicial::factorize_simplicial_numeric_lu(
            &mut forward_permutation,
            &mut inverse_permutation,
            &mut lu,
            system.as_transpose(),
            order.as_ref(),
            MemStack::new(&mut scratch),
        )
        .map_err(|error| match error {
            faer::sparse::linalg::LuError::SymbolicSingular { .. } => {
                create_ill_conditioned_error(gamma)
            }
            other => out_of_memory_error(other),
        })?;
        Ok(Self {
            lu,
            row_permutation: Perm::new_checked(
                forward_permutation.into(),
                inverse_permutation.into(),
                state_count,
            ),
            column_permutation: order,
        })
    }

    /// Replaces the right-hand side in `vector` with the solution.
    pub fn solve_in_place(&self, orientation: Orientation, vector: &mut [f64]) {
        let size = vector.len();
        let vector = MatMut::from_column_major_slice_mut(vector, size, 1);
        let mut scratch =
            MemBuffer::new(simplicial::solve_in_place_scratch::<usize, f64>(size, 1, Par::Seq));
        let (row_order, column_order, stack) = (
            self.row_permutation.as_ref(),
            self.column_permutation.as_ref(),
            MemStack::new(&mut scratch),
        );
        match orientation {
            Orientation::Transposed => self.lu.solve_in_place_with_conj(
                row_order,
                column_order,
                Conj::No,
                vector,
                Par::Seq,
                stack,
            ),
            Orientation::Original => self.lu.solve_transpose_in_place_with_conj(
                row_order,
                column_order,
                Conj::No,
                vector,
                Par::Seq,
                stack,
            ),
        }
    }
}

/// I − γP in compressed sparse row form.
struct CsrSystem {
    row_offsets: Vec<usize>,
    columns: Vec<usize>,
    values: Vec<f64>,
}

impl CsrSystem {
    fn from_chain(chain: &Chain, gamma: f64) -> Self {
        let mut system = Self { row_offsets: vec![0], columns: Vec::new(), values: Vec::new() };
        let mut row = Vec::new();
        for from in 0..chain.state_count() {
            row.extend(chain.row(from).map(|(to, probability)| (to, -gamma * probability)));
            match row.binary_search_by_key(&from, |(to, _)| *to) {
                Ok(diagonal_index) => row[diagonal_index].1 += 1.0,
                Err(diagonal_index) => row.insert(diagonal_index, (from, 1.0)),
            }
            system.columns.extend(row.iter().map(|&(column, _)| column));
            system.values.extend(row.drain(..).map(|(_, value)| value));
            system.row_offsets.push(system.columns.len());
        }
        system
    }

    fn as_transpose(&self) -> SparseColMatRef<'_, usize, f64> {
        let size = self.row_offsets.len() - 1;
        SparseColMatRef::new(
            SymbolicSparseColMatRef::new_checked(
                size,
                size,
                &self.row_offsets,
                None,
                &self.columns,
            ),
            &self.values,
        )
    }
}

fn out_of_memory_error(error: impl std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Memory, format!("out of memory while factorising the chain ({error:?})"))
}
