//! Reversible chains, whose P is similar to the symmetric matrix S = √D·P/√D, where D is the
//! diagonal matrix of stationary probabilities.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::sparse::linalg::cholesky::{SymbolicCholesky, factorize_symbolic_cholesky};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{ColRef, Conj, Mat, MatMut, Par, Side};

use super::chebyshev::{ChebyshevFilter, Laplacian};
use super::krylov::{Eigenpair, LinearOperator, create_not_converged_error, is_small};
use crate::markov::Chain;
use crate::memory::Buffer;
use crate::message::format_count;
use crate::{Error, ErrorKind, Result, TaskContext};

/// If the Cholesky factor has more than this many times the nonzeros of the matrix, Chebyshev
/// filtering is tried first.
const MAX_FILL_RATIO: usize = 40;
const MAX_FILTER_PRODUCTS: usize = 20_000;
/// The distance of the filter's cutoff below the requested eigenvalues, so that none ties with a
/// damped eigenvalue.
const CUTOFF_MARGIN: f64 = 0.01;
const MAX_SOLVES: usize = 20_000;

/// A set of mutually reachable states, whose only transitions out of the set enter terminal states.
pub(super) struct ConnectedComponent {
    pub states: Vec<usize>,
    /// ln √D.
    log_sqrt_stationary: Vec<f64>,
    /// Whether no episode terminates, so that the constant vector is an eigenvector with λ = 1.
    is_closed: bool,
    /// I − S in compressed sparse row form.
    row_offsets: Vec<u32>,
    columns: Vec<u32>,
    entries: Vec<f64>,
}

/// Returns the connected components of the non-terminal states, or `None` if `chain` violates
/// detailed balance.
pub(super) fn find_reversible_components(chain: &Chain) -> Option<Vec<ConnectedComponent>> {
    let state_count = chain.state_count();
    let get_non_terminal_row =
        |from: usize| chain.row(from).filter(|(to, _)| !chain.is_terminal(*to));
    let (mut log_sqrt_stationary, mut state_lists) = (vec![f64::NAN; state_count], Vec::new());
    for root in (0..state_count).filter(|&state| !chain.is_terminal(state)) {
        if !log_sqrt_stationary[root].is_nan() {
            continue;
        }
        let (mut states, mut visited_count) = (vec![root], 0);
        log_sqrt_stationary[root] = 0.0;
        while let Some(&from) = states.get(visited_count) {
            for (to, forward_probability) in get_non_terminal_row(from) {
                let reverse_probability = chain.get_probability(to, from)?;
                let expected = log_sqrt_stationary[from]
                    + if forward_probability == reverse_probability {
                        0.0
                    } else {
                        0.5 * (forward_probability / reverse_probability).ln()
                    };
                if log_sqrt_stationary[to].is_nan() {
                    log_sqrt_stationary[to] = expected;
                    states.push(to);
                } else if (log_sqrt_stationary[to] - expected).abs()
                    > 1e-11 * (1.0 + expected.abs())
                {
                    return None;
                }
            }
            visited_count += 1;
        }
        states.sort_unstable();
        state_lists.push(states);
    }
    let mut local_indices = vec![0; state_count];
    for states in state_lists.iter() {
        for (&state, local_index) in states.iter().zip(0..) {
            local_indices[state] = local_index;
        }
    }
    let create_component = |states: Vec<usize>| {
        let (mut row_offsets, mut columns, mut entries) = (vec![0], Vec::new(), Vec::new());
        for &from in &states {
            let get_off_diagonal = |is_before: bool| {
                get_non_terminal_row(from)
                    .filter(move |(to, _)| *to != from && (*to < from) == is_before)
            };
            let symmetrize_entry = |(to, forward_probability): (usize, f64)| {
                (to, -(forward_probability * chain.get_probability(to, from).unwrap_or(0.0)).sqrt())
            };
            let diagonal = (from, 1.0 - chain.get_probability(from, from).unwrap_or(0.0));
            let left_entries = get_off_diagonal(true).map(symmetrize_entry);
            let right_entries = get_off_diagonal(false).map(symmetrize_entry);
            for (to, entry) in left_entries.chain([diagonal]).chain(right_entries) {
                columns.push(local_indices[to]);
                entries.push(entry);
            }
            row_offsets.push(columns.len() as u32);
        }
        let is_closed = states.iter().all(|&from| {
            !chain.can_terminate_from(from) && chain.row(from).all(|(to, _)| !chain.is_terminal(to))
        });
        ConnectedComponent {
            log_sqrt_stationary: states.iter().map(|&state| log_sqrt_stationary[state]).collect(),
            states,
            is_closed,
            row_offsets,
            columns,
            entries,
        }
    };
    Some(state_lists.into_iter().map(create_component).collect())
}

impl ConnectedComponent {
    fn laplacian(&self) -> SparseColMatRef<'_, u32, f64> {
        let state_count = self.states.len();
        SparseColMatRef::new(
            SymbolicSparseColMatRef::new_checked(
                state_count,
                state_count,
                &self.row_offsets,
                None,
                &self.columns,
            ),
            &self.entries,
        )
    }

    /// Returns (I − S)·`vector`.
    fn apply_laplacian(&self, vector: &[f64]) -> Vec<f64> {
        let multiply_row = |span: &[u32]| {
            let span = span[0] as usize..span[1] as usize;
            self.columns[span.clone()]
                .iter()
                .zip(&self.entries[span])
                .map(|(&to, entry)| entry * vector[to as usize])
                .sum()
        };
        self.row_offsets.windows(2).map(multiply_row).collect()
    }

    /// Returns the `eigenpair_count` eigenpairs of P with the largest eigenvalues, over the
    /// component's states.
    pub fn compute_eigenpairs(
        &self,
        eigenpair_count: usize,
        context: &TaskContext,
    ) -> Result<Vec<Eigenpair>> {
        let (state_count, trivial_count) = (self.states.len(), usize::from(self.is_closed));
        let mut eigenpairs = if eigenpair_count > trivial_count {
            self.compute_symmetric_eigenpairs(eigenpair_count - trivial_count, context)?
        } else {
            Vec::new()
        };
        context.map(eigenpairs.iter_mut(), |eigenpair| {
            eigenpair.eigenvalue = [
                1.0 - crate::linalg::dot(&eigenpair.real, &self.apply_laplacian(&eigenpair.real)),
                0.0,
            ];
        });
        eigenpairs.sort_by(|left, right| right.eigenvalue[0].total_cmp(&left.eigenvalue[0]));
        for eigenspace in eigenpairs.chunk_by_mut(|left, right| {
            left.eigenvalue[0] - right.eigenvalue[0] <= 1e-8 * (1.0 - right.eigenvalue[0]) + 1e-14
        }) {
            canonicalize_eigenspace(eigenspace)?;
        }
        eigenpairs.truncate(eigenpair_count - trivial_count);
        let min_log = self.log_sqrt_stationary.iter().copied().fold(f64::INFINITY, f64::min);
        let scales: Vec<f64> =
            self.log_sqrt_stationary.iter().map(|log_value| (min_log - log_value).exp()).collect();
        for eigenpair in eigenpairs.iter_mut() {
            for (entry, scale) in eigenpair.real.iter_mut().zip(&scales) {
                *entry *= scale;
            }
        }
        if self.is_closed {
            let constant_eigenpair = Eigenpair {
                eigenvalue: [1.0, 0.0],
                real: vec![1.0; state_count],
                imaginary: Vec::new(),
            };
            eigenpairs.insert(0, constant_eigenpair);
        }
        Ok(eigenpairs)
    }

    /// Returns the leading eigenpairs of S, excluding the eigenvector √D.
    ///
    /// Shift-invert iteration separates the eigenvalues well, and is faster unless the Cholesky
    /// factor has heavy fill-in, as in a graph of small diameter.
    fn compute_symmetric_eigenpairs(
        &self,
        eigenpair_count: usize,
        context: &TaskContext,
    ) -> Result<Vec<Eigenpair>> {
        let state_count = self.states.len();
        let max_log = self.log_sqrt_stationary.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let mut trivial_vector = faer::Col::from_iter(
            self.log_sqrt_stationary.iter().map(|log_value| (log_value - max_log).exp()),
        );
        trivial_vector *= f64::from(self.is_closed) / trivial_vector.norm_l2();
        let apply_deflated = |apply_operator: &dyn Fn(MatMut<f64>), mut block: MatMut<f64>| {
            deflate_columns(block.rb_mut(), trivial_vector.as_ref(), context);
            apply_operator(block.rb_mut());
            deflate_columns(block, trivial_vector.as_ref(), context);
        };
        let compute_leading = |apply_operator: &dyn Fn(MatMut<f64>), max_products| {
            LinearOperator::symmetric(state_count, &|block| apply_deflated(apply_operator, block))
                .compute_leading_eigenpairs(eigenpair_count, max_products, context)
        };
        // S + 2I is positive definite, so the deflated vector has the smallest eigenvalue, 0.
        let apply_shifted = |block: MatMut<f64>| {
            context.map(block.col_iter_mut(), |column| {
                let laplacian_product =
                    self.apply_laplacian(&column.rb().iter().copied().collect::<Vec<_>>());
                for (entry, laplacian_product) in column.iter_mut().zip(laplacian_product) {
                    *entry = 3.0 * *entry - laplacian_product;
                }
            });
        };
        if is_small(state_count, eigenpair_count) {
            return compute_leading(&apply_shifted, 0)?.ok_or_else(create_not_converged_error);
        }
        let symbolic_cholesky = factorize_symbolic_cholesky(
            self.laplacian().symbolic(),
            Side::Upper,
            Default::default(),
            Default::default(),
        );
        let has_heavy_fill = match &symbolic_cholesky {
            Ok(symbolic_cholesky) => {
                symbolic_cholesky.len_val() > MAX_FILL_RATIO * self.entries.len()
            }
            Err(_) => true,
        };
        if has_heavy_fill {
            let lower_bound = LinearOperator::symmetric(state_count, &|block| {
                apply_deflated(&apply_shifted, block)
            })
            .compute_eigenvalue_lower_bound(eigenpair_count, context)?
                - 2.0;
            let laplacian = Laplacian {
                row_offsets: &self.row_offsets,
                columns: &self.columns,
                entries: &self.entries,
            };
            let filter = ChebyshevFilter::new(
                laplacian,
                (lower_bound - CUTOFF_MARGIN).max(CUTOFF_MARGIN - 1.0),
            );
            if let Some(eigenpairs) = compute_leading(
                &|block| filter.apply(block, context),
                MAX_FILTER_PRODUCTS / filter.degree,
            )? {
                return Ok(eigenpairs);
            }
        }
        let symbolic_cholesky = symbolic_cholesky
            .map_err(|_| Error::new(ErrorKind::Memory, "the chain is too large to factorise"))?;
        let factor_values = self.factorize_laplacian(&symbolic_cholesky)?;
        let solve_block = |block: MatMut<f64>| {
            let mut scratch = MemBuffer::new(
                symbolic_cholesky.solve_in_place_scratch::<f64>(block.ncols(), Par::Seq),
            );
            faer::sparse::linalg::cholesky::LltRef::new(&symbolic_cholesky, &factor_values)
                .solve_in_place_with_conj(Conj::No, block, Par::Seq, MemStack::new(&mut scratch));
        };
        let apply_inverse = |block: MatMut<f64>| {
            let middle_column = block.ncols() / 2;
            context.map(<[_; 2]>::from(block.split_at_col_mut(middle_column)), solve_block);
        };
        compute_leading(&apply_inverse, MAX_SOLVES)?.ok_or_else(create_not_converged_error)
    }

    /// Returns the Cholesky factor of I − S + εI. The shift ε, about the smallest spectral gap of a
    /// graph of this size, makes the matrix positive definite.
    fn factorize_laplacian(&self, symbolic_cholesky: &SymbolicCholesky<u32>) -> Result<Buffer> {
        let (state_count, mut shifted_entries) = (self.states.len(), self.entries.clone());
        for (row, span) in (0..).zip(self.row_offsets.windows(2)) {
            let diagonal_offset = self.columns[span[0] as usize..span[1] as usize]
                .partition_point(|&column| column < row);
            shifted_entries[span[0] as usize + diagonal_offset] +=
                (10.0 / (state_count as f64).powi(2)).max(1e-11);
        }
        let mut factor_values = Buffer::zeros(&[symbolic_cholesky.len_val()], || {
            format!("factorising the chain of {}", format_count(state_count, "state"))
        })?;
        let mut scratch = MemBuffer::new(
            symbolic_cholesky.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default()),
        );
        let (matrix, stack) = (
            SparseColMatRef::new(self.laplacian().symbolic(), &shifted_entries),
            MemStack::new(&mut scratch),
        );
        symbolic_cholesky
            .factorize_numeric_llt(
                &mut factor_values,
                matrix,
                Side::Upper,
                Default::default(),
                Par::Seq,
                stack,
                Default::default(),
            )
            .map_err(|_| create_not_converged_error())?;
        Ok(factor_values)
    }
}

/// Subtracts from each column of `block` its projection onto `unit_vector`.
fn deflate_columns(block: MatMut<f64>, unit_vector: ColRef<f64>, context: &TaskContext) {
    context.map(block.col_iter_mut(), |mut column| {
        let projection = unit_vector.transpose() * column.rb();
        faer::zip!(&mut column, &unit_vector)
            .for_each(|faer::unzip!(entry, unit_vector)| *entry -= projection * *unit_vector);
    });
}

/// Chooses a deterministic basis for the eigenspace of a repeated eigenvalue: the eigenvectors
/// under a small perturbation that increases with the state index. On a grid these are the products
/// of one sinusoid per axis.
fn canonicalize_eigenspace(eigenspace: &mut [Eigenpair]) -> Result<()> {
    let (state_count, vector_count) = (eigenspace[0].real.len(), eigenspace.len());
    if vector_count == 1 {
        return Ok(());
    }
    let vectors =
        Mat::from_fn(state_count, vector_count, |state, column| eigenspace[column].real[state]);
    let perturbed_vectors = Mat::from_fn(state_count, vector_count, |state, column| {
        (state as f64 / state_count as f64).powi(2) * vectors[(state, column)]
    });
    let rotation = (vectors.transpose() * perturbed_vectors)
        .self_adjoint_eigen(Side::Upper)
        .map_err(|_| create_not_converged_error())?;
    let value = eigenspace[0].eigenvalue;
    for (eigenpair, vector) in eigenspace.iter_mut().zip((vectors * rotation.U()).col_iter()) {
        (eigenpair.eigenvalue, eigenpair.real) = (value, vector.iter().copied().collect());
    }
    Ok(())
}
