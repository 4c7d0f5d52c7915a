//! The eigenvectors of P, which are also those of its SR.

use faer::reborrow::Reborrow;
use faer::{Accum, Mat, MatMut, MatRef, Side, c64};

use super::krylov::{Eigenpair, LinearOperator, create_not_converged_error, is_small};
use super::reversible::find_reversible_components;
use super::{SuccessorRef, tall_skinny};
use crate::exact::{Orientation, SparseLu};
use crate::linalg::dot;
use crate::markov::Chain;
use crate::message::{format_count, format_integer};
use crate::td::Count;
use crate::{Error, Result, TaskContext};

const MAX_PRODUCTS: usize = 10_000;
/// The maximum relative error of an eigenvalue, and of the product P·v.
const TOLERANCE: f64 = 1e-6;
/// The discount factor of the shift-invert operator (I − γP)⁻¹, which separates the eigenvalues
/// near 1 without losing their precision.
const SHIFT_INVERT_GAMMA: f64 = 1.0 - 1e-5;

/// Returns the `eigenpair_count` slowest-decaying eigenpairs, with the eigenvalues λ of P. Each
/// eigenvector has unit norm, and its first non-negligible element is real and positive.
///
/// For a solved SR they are those with λ nearest 1. Eigenvectors are 0 at terminal states, which
/// contribute no eigenpairs. For a learned SR they are those with the largest |1/(1 − γλ)|, which
/// is the same order for real λ.
///
/// # Errors
///
/// Returns an error if `eigenpair_count` is not between 1 and the number of eigenpairs, or if the
/// eigenvectors are ill-conditioned, as on a directed path.
pub fn compute_spectrum(
    successor: SuccessorRef,
    eigenpair_count: usize,
    context: &TaskContext,
) -> Result<Vec<Eigenpair>> {
    let max_count = successor.count_eigenpairs();
    if !(1..=max_count).contains(&eigenpair_count) {
        let noun = if max_count < successor.state_count() { "non-terminal state" } else { "state" };
        return Err(Error::usage(format!(
            "`--components` must be from 1 to {}, not {eigenpair_count}",
            format_integer(max_count)
        ))
        .with_hint(format!(
            "there is an eigenvector for each of the {}",
            format_count(max_count, noun)
        )));
    }
    let mut eigenpairs = match successor {
        SuccessorRef::Solved(solver) => {
            compute_chain_eigenpairs(solver.chain(), eigenpair_count, context)?
        }
        SuccessorRef::Learned(matrix, gamma, convention) => {
            compute_learned_eigenpairs(matrix, gamma, convention, eigenpair_count, context)?
        }
    };
    context.map(&mut eigenpairs, normalize_eigenvector);
    Ok(eigenpairs)
}

/// Returns the `eigenpair_count` eigenpairs of P with λ nearest 1, not normalised, and checks their
/// residuals.
pub(super) fn compute_chain_eigenpairs(
    chain: &Chain,
    eigenpair_count: usize,
    context: &TaskContext,
) -> Result<Vec<Eigenpair>> {
    let eigenpairs: Vec<Eigenpair> = if let Some(components) = find_reversible_components(chain) {
        let mut candidates = Vec::new();
        for component in &components {
            for eigenpair in component
                .compute_eigenpairs(eigenpair_count.min(component.states.len()), context)?
            {
                candidates.push((component, eigenpair));
            }
        }
        candidates
            .sort_by(|(_, left), (_, right)| right.eigenvalue[0].total_cmp(&left.eigenvalue[0]));
        candidates
            .into_iter()
            .take(eigenpair_count)
            .map(|(component, eigenpair)| {
                expand_eigenpair(eigenpair, &component.states, chain.state_count())
            })
            .collect()
    } else {
        compute_irreversible_eigenpairs(chain, eigenpair_count, context)?
    };
    let is_accurate = |eigenpair: &Eigenpair| {
        let (real, lambda) =
            (chain.compute_expectation(&eigenpair.real), eigenpair.to_complex_eigenvalue());
        let imaginary = if eigenpair.imaginary.is_empty() {
            Vec::new()
        } else {
            chain.compute_expectation(&eigenpair.imaginary)
        };
        let product = Eigenpair { eigenvalue: eigenpair.eigenvalue, real, imaginary };
        let squared_error: f64 = (0..chain.state_count())
            .map(|index| {
                (product.get_element(index) - lambda * eigenpair.get_element(index)).norm_sqr()
            })
            .sum();
        squared_error.sqrt() < TOLERANCE * compute_norm(eigenpair)
    };
    if context.map(&eigenpairs, is_accurate).contains(&false) {
        Err(create_not_converged_error())
    } else {
        Ok(eigenpairs)
    }
}

/// Expands an eigenvector over `states` to all `state_count` states, with zeros elsewhere.
fn expand_eigenpair(eigenpair: Eigenpair, states: &[usize], state_count: usize) -> Eigenpair {
    let [real, imaginary] = [eigenpair.real, eigenpair.imaginary].map(|part| {
        if part.is_empty() || states.len() == state_count {
            return part;
        }
        let mut expanded_part = vec![0.0; state_count];
        for (&state, entry) in states.iter().zip(part) {
            expanded_part[state] = entry;
        }
        expanded_part
    });
    Eigenpair { eigenvalue: eigenpair.eigenvalue, real, imaginary }
}

fn compute_irreversible_eigenpairs(
    chain: &Chain,
    eigenpair_count: usize,
    context: &TaskContext,
) -> Result<Vec<Eigenpair>> {
    let non_terminal_states: Vec<usize> =
        (0..chain.state_count()).filter(|&state| !chain.is_terminal(state)).collect();
    let map_columns =
        |block: MatMut<f64>, transform_column: &(dyn Fn(Vec<f64>) -> Vec<f64> + Sync)| {
            context.map(block.col_iter_mut(), |column| {
                let mut full_vector = vec![0.0; chain.state_count()];
                for (&state, &entry) in non_terminal_states.iter().zip(column.rb().iter()) {
                    full_vector[state] = entry;
                }
                let full_vector = transform_column(full_vector);
                for (entry, &state) in column.iter_mut().zip(&non_terminal_states) {
                    *entry = full_vector[state];
                }
            });
        };
    let apply_shifted = |orientation, block: MatMut<f64>| {
        map_columns(block, &|vector| {
            let mut product = if orientation == Orientation::Original {
                chain.compute_expectation(&vector)
            } else {
                chain.propagate_distribution(&vector)
            };
            crate::linalg::add_scaled(&mut product, 2.0, &vector);
            product
        });
    };
    let mut result = None;
    if is_small(non_terminal_states.len(), eigenpair_count) || !SparseLu::is_sparse(chain)? {
        result = compute_verified_eigenpairs(
            non_terminal_states.len(),
            &apply_shifted,
            |value| (3.0 - value).norm() + 1.0,
            eigenpair_count,
            context,
        )?;
        for eigenpair in result.iter_mut().flatten() {
            eigenpair.eigenvalue[0] -= 2.0;
        }
    }
    if result.is_none() {
        let factorization = SparseLu::from_chain(chain, SHIFT_INVERT_GAMMA)?;
        let apply_inverse = |orientation, block: MatMut<f64>| {
            map_columns(block, &|mut vector| {
                factorization.solve_in_place(orientation, &mut vector);
                vector
            });
        };
        result = compute_verified_eigenpairs(
            non_terminal_states.len(),
            &apply_inverse,
            |value| -value.norm(),
            eigenpair_count,
            context,
        )?;
        for eigenpair in result.iter_mut().flatten() {
            eigenpair.eigenvalue =
                to_transition_eigenvalue(eigenpair.to_complex_eigenvalue(), SHIFT_INVERT_GAMMA);
        }
    }
    Ok(result
        .ok_or_else(create_not_converged_error)?
        .into_iter()
        .map(|eigenpair| expand_eigenpair(eigenpair, &non_terminal_states, chain.state_count()))
        .collect())
}

/// Returns the real and imaginary parts of λ, given `eigenvalue` = 1/(1 − γλ).
fn to_transition_eigenvalue(eigenvalue: c64, gamma: f64) -> [f64; 2] {
    let lambda = (1.0 - eigenvalue.inv()) / gamma;
    [lambda.re, lambda.im + 0.0]
}

/// Returns the leading eigenpairs of a non-symmetric operator, or `None` if they do not converge.
///
/// A small residual does not imply accuracy for a non-normal matrix, so the eigenvectors must also
/// be linearly independent, and the eigenvalues must match those of the transpose.
fn compute_verified_eigenpairs(
    size: usize,
    apply_operator: &dyn Fn(Orientation, MatMut<f64>),
    sort_key: fn(c64) -> f64,
    eigenpair_count: usize,
    context: &TaskContext,
) -> Result<Option<Vec<Eigenpair>>> {
    let compute_leading = |orientation| {
        LinearOperator {
            size,
            is_symmetric: false,
            apply: &|block| apply_operator(orientation, block),
            sort_key,
        }
        .compute_leading_eigenpairs(eigenpair_count, MAX_PRODUCTS, context)
    };
    let Some(mut eigenpairs) = compute_leading(Orientation::Original)? else { return Ok(None) };
    let Some(left_eigenpairs) = compute_leading(Orientation::Transposed)? else { return Ok(None) };
    eigenpairs.truncate(eigenpair_count);
    let is_confirmed = |eigenpair: &Eigenpair| {
        left_eigenpairs.iter().any(|other| {
            (other.to_complex_eigenvalue() - eigenpair.to_complex_eigenvalue()).norm()
                < TOLERANCE * eigenpair.to_complex_eigenvalue().norm()
        })
    };
    let norms: Vec<f64> = eigenpairs.iter().map(compute_norm).collect();
    let vectors = Mat::from_fn(size, eigenpair_count, |state, column| {
        eigenpairs[column].get_element(state) / norms[column]
    });
    let gram_eigenvalues = (vectors.adjoint() * &vectors).self_adjoint_eigenvalues(Side::Lower);
    if eigenpairs.iter().all(is_confirmed)
        && gram_eigenvalues.is_ok_and(|gram_eigenvalues| gram_eigenvalues[0] > 1e-13)
    {
        return Ok(Some(eigenpairs));
    }
    Err(Error::data(format!(
        "rounding errors prevent computing {} of this chain",
        format_count(eigenpair_count, "independent eigenvector")
    ))
    .with_hint(
        "a mostly one-directional chain, such as a path or a route to a goal, has few; \
         lower `--components`",
    ))
}

fn compute_learned_eigenpairs(
    matrix: &[f64],
    gamma: f64,
    convention: Count,
    eigenpair_count: usize,
    context: &TaskContext,
) -> Result<Vec<Eigenpair>> {
    if gamma == 0.0 && convention == Count::Current {
        return Err(Error::usage(
            "at gamma 0 a learned SR is the identity, which does not depend on the transitions",
        ));
    }
    // M = I + γN. At γ = 0, N equals P, and any positive weight preserves the order of its
    // eigenvalues.
    let (shift, weight) =
        if convention == Count::Current { (0.0, 1.0) } else { (1.0, gamma.max(1e-3)) };
    let apply_operator = |orientation, block: MatMut<f64>| {
        apply_shifted_matrix(matrix, orientation, shift, weight, block, context)
    };
    let mut eigenpairs = compute_verified_eigenpairs(
        matrix.len().isqrt(),
        &apply_operator,
        |value| -value.norm(),
        eigenpair_count,
        context,
    )?
    .ok_or_else(create_not_converged_error)?;
    for eigenpair in &mut eigenpairs {
        let eigenvalue = (eigenpair.to_complex_eigenvalue() - shift) / weight;
        let lambda = eigenvalue / (1.0 + gamma * eigenvalue);
        eigenpair.eigenvalue = if convention == Count::Current {
            to_transition_eigenvalue(eigenvalue, gamma)
        } else {
            [lambda.re, lambda.im]
        };
    }
    if eigenpairs.iter().all(|eigenpair| eigenpair.to_complex_eigenvalue().is_finite()) {
        return Ok(eigenpairs);
    }
    Err(Error::data("the learned SR is singular, so it is not the SR of any transition matrix")
        .with_hint("lower `--components`"))
}

/// Replaces `block` by (`shift`·I + `weight`·A)·`block`, where A is the row-major `matrix` or its
/// transpose.
pub(super) fn apply_shifted_matrix(
    matrix: &[f64],
    orientation: Orientation,
    shift: f64,
    weight: f64,
    mut block: MatMut<f64>,
    context: &TaskContext,
) {
    let (matrix, original_block) =
        (MatRef::from_row_major_slice(matrix, block.nrows(), block.nrows()), block.to_owned());
    block *= shift;
    let matrix = if orientation == Orientation::Original { matrix } else { matrix.transpose() };
    tall_skinny::multiply(block, Accum::Add, matrix, original_block.as_ref(), weight, context);
}

fn compute_norm(eigenpair: &Eigenpair) -> f64 {
    (dot(&eigenpair.real, &eigenpair.real) + dot(&eigenpair.imaginary, &eigenpair.imaginary)).sqrt()
}

/// Scales the eigenvector to unit norm, and rotates its first non-negligible element onto the
/// positive real axis.
pub(super) fn normalize_eigenvector(eigenpair: &mut Eigenpair) {
    let (size, norm) = (eigenpair.real.len(), compute_norm(eigenpair));
    let threshold = 1e-3 * norm / (size as f64).sqrt();
    let pivot = (0..size)
        .map(|index| eigenpair.get_element(index))
        .find(|entry| entry.norm() > threshold)
        .unwrap_or(1.0.into());
    let factor = pivot.conj() / pivot.norm() / norm;
    for index in 0..size {
        let entry = eigenpair.get_element(index) * factor;
        // Adding 0.0 converts −0.0 to 0.0.
        eigenpair.real[index] = entry.re + 0.0;
        if let Some(imaginary) = eigenpair.imaginary.get_mut(index) {
            *imaginary = entry.im + 0.0;
        }
    }
}
