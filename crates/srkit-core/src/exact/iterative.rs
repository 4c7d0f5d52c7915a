//! Iterative solvers for large chains: conjugate gradients or Chebyshev semi-iteration for an
//! undirected graph, and BiCGSTAB otherwise.

use std::ops::Range;

use super::chunks::map_reduce_chunks;
use crate::markov::{Chain, Sparse};
use crate::memory::Buffer;
use crate::{Result, TaskContext};

/// A solve has converged when ‖b − Ax‖ is at most this fraction of ‖b‖ plus the rounding error of
/// x.
const TOLERANCE: f64 = 1e-12;
/// BiCGSTAB stops after this many iterations without a new minimum of the residual norm.
const MAX_STALLED_ITERATIONS: usize = 100;
/// The number of conjugate gradient iterations over which the convergence rate is measured.
const CHECK_INTERVAL: usize = 8;
/// The time of a conjugate gradient iteration relative to a Chebyshev iteration, which reads half
/// as much memory.
const CG_TO_CHEBYSHEV_COST_RATIO: f64 = 1.7;

/// Whether a system is solved with its matrix or with the transpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Orientation {
    /// (I − γP)x = b: x is a linear combination of the columns of M.
    Original,
    /// (I − γP)ᵀx = b: x is a linear combination of the rows of M.
    Transposed,
}

pub(super) struct Convergence {
    pub iteration_count: usize,
    pub has_converged: bool,
}

/// Refines `solution` with at most `max_iterations` matrix-vector products.
///
/// Convergence is tested only on a residual that is recomputed from `solution`, because the
/// recursively updated residual drifts from the true one.
pub(super) fn refine_solution(
    chain: &Chain,
    gamma: f64,
    orientation: Orientation,
    rhs: &[f64],
    solution: &mut [f64],
    max_iterations: usize,
    context: &TaskContext,
) -> Result<Convergence> {
    let (state_count, scales, transposed_weights) =
        (chain.state_count(), chain.scales(), chain.transposed_weights());
    let weights = transposed_weights
        .filter(|_| orientation == Orientation::Transposed)
        .unwrap_or(chain.weights());
    let mut system =
        LinearSystem { weights, scales, gamma, context, max_iterations, iteration_count: 0 };
    let (mut residual, mut correction) =
        (Buffer::workspace(&[state_count])?, Buffer::workspace(&[state_count])?);
    let rhs_norm = rhs.iter().map(|value| value * value).sum::<f64>().sqrt();
    let mut previous_norm = f64::INFINITY;
    loop {
        // With P = S·W, the transposed system is (I − γWᵀS)x = b.
        let scaled_solution: Option<Vec<f64>> = (orientation == Orientation::Transposed)
            .then(|| solution.iter().zip(scales).map(|(x, scale)| x * scale).collect());
        let [residual_norm, solution_norm] =
            map_reduce_chunks(context, [&mut residual], |rows, [residual]| {
                let mut sums = [0.0; 2];
                weights.multiply(
                    rows.clone(),
                    scaled_solution.as_deref().unwrap_or(solution),
                    |index, sum| {
                        let row = rows.start + index;
                        residual[index] = rhs[row] - solution[row]
                            + gamma
                                * sum
                                * if orientation == Orientation::Transposed {
                                    1.0
                                } else {
                                    scales[row]
                                };
                        sums = [sums[0] + residual[index].powi(2), sums[1] + solution[row].powi(2)];
                    },
                );
                sums
            })
            .map(f64::sqrt);
        let tolerance = TOLERANCE * rhs_norm + 16.0 * f64::EPSILON * solution_norm;
        let has_converged =
            residual_norm <= tolerance && residual_norm < 1e-3 * rhs_norm.max(f64::MIN_POSITIVE);
        let is_improving = residual_norm < 0.5 * previous_norm;
        if has_converged || !is_improving || system.iteration_count >= max_iterations {
            return Ok(Convergence { iteration_count: system.iteration_count, has_converged });
        }
        previous_norm = residual_norm;

        // Solving (I − γSWᵀ)z = Sr gives the transposed system's correction as r + γWᵀz.
        if orientation == Orientation::Transposed {
            for ((x, r), scale) in solution.iter_mut().zip(residual.iter_mut()).zip(scales) {
                *x += *r;
                *r *= scale;
            }
        }
        correction.fill(0.0);
        let reduction = 0.5 * tolerance / residual_norm;
        match transposed_weights {
            None => system.solve_conjugate_gradient(&mut correction, &mut residual, reduction)?,
            Some(_) => system.solve_bicgstab(&mut correction, &mut residual, reduction)?,
        }
        if correction.iter().all(|value| value.is_finite()) {
            match orientation {
                Orientation::Original => {
                    for (x, delta) in solution.iter_mut().zip(correction.iter()) {
                        *x += delta;
                    }
                }
                Orientation::Transposed => {
                    weights.multiply(0..state_count, &correction, |row, sum| {
                        solution[row] += gamma * sum
                    })
                }
            }
        }
    }
}

/// The matrix A = I − γ·S·W, and the number of products that have been computed with it.
struct LinearSystem<'a> {
    weights: &'a Sparse,
    scales: &'a [f64],
    gamma: f64,
    context: &'a TaskContext,
    max_iterations: usize,
    iteration_count: usize,
}

impl LinearSystem<'_> {
    /// Calls `consume_element` with each element of A·`vector` in `row_range`, and its index
    /// relative to `row_range.start`.
    #[inline(always)]
    fn apply(
        &self,
        row_range: Range<usize>,
        vector: &[f64],
        mut consume_element: impl FnMut(usize, f64),
    ) {
        let (local_values, scales) = (&vector[row_range.clone()], &self.scales[row_range.clone()]);
        self.weights.multiply(row_range, vector, |index, sum| {
            consume_element(index, local_values[index] - self.gamma * scales[index] * sum)
        });
    }

    /// Adds `product_count` to the iteration count, and returns whether it is still below
    /// `max_iterations`.
    fn record_products(&mut self, product_count: usize) -> Result<bool> {
        self.iteration_count += product_count;
        self.context.check_cancelled()?;
        Ok(self.iteration_count < self.max_iterations)
    }

    /// Adds a correction to `solution`, until the norm of `residual` has decreased by the factor
    /// `reduction`.
    ///
    /// If W is symmetric, A is self-adjoint under the inner product that weights each state by its
    /// degree. The residual of a terminal state is always 0, so its weight has no effect.
    fn solve_conjugate_gradient(
        &mut self,
        solution: &mut [f64],
        residual: &mut [f64],
        reduction: f64,
    ) -> Result<()> {
        let (context, state_count) = (self.context, solution.len());
        let degrees: Vec<f64> =
            self.scales.iter().map(|&scale| if scale > 0.0 { 1.0 / scale } else { 0.0 }).collect();
        let (mut direction, mut product) =
            (Buffer::copy_of(residual)?, Buffer::workspace(&[state_count])?);
        let mut residual_norm_squared: f64 =
            residual.iter().zip(&degrees).map(|(r, degree)| r * r * degree).sum();
        let (target_norm_squared, mut checkpoint_norm_squared) =
            (residual_norm_squared * reduction * reduction, residual_norm_squared);
        for iteration in 0.. {
            if residual_norm_squared <= target_norm_squared || residual_norm_squared.is_nan() {
                break;
            }
            if iteration > 0 && iteration % CHECK_INTERVAL == 0 {
                let remaining_ratio = residual_norm_squared / target_norm_squared;
                let estimated_cg_iterations = CHECK_INTERVAL as f64 * remaining_ratio.ln()
                    / (checkpoint_norm_squared / residual_norm_squared).ln();
                let chebyshev_iterations =
                    (remaining_ratio.sqrt().acosh() / self.gamma.recip().acosh()).ceil();
                let is_chebyshev_faster =
                    chebyshev_iterations < CG_TO_CHEBYSHEV_COST_RATIO * estimated_cg_iterations;
                if is_chebyshev_faster
                    && chebyshev_iterations <= (self.max_iterations - self.iteration_count) as f64
                {
                    return self.solve_chebyshev(
                        solution,
                        residual,
                        [direction, product],
                        chebyshev_iterations as usize,
                    );
                }
                checkpoint_norm_squared = residual_norm_squared;
            }
            let [curvature] = map_reduce_chunks(context, [&mut product], |rows, [product]| {
                let (local_direction, degrees, mut sum) =
                    (&direction[rows.clone()], &degrees[rows.clone()], 0.0);
                self.apply(rows, &direction, |index, value| {
                    product[index] = value;
                    sum += value * local_direction[index] * degrees[index];
                });
                [sum]
            });
            let alpha = residual_norm_squared / curvature;
            let [next_norm_squared] = map_reduce_chunks(context, [residual], |rows, [residual]| {
                let mut sum = 0.0;
                for ((r, q), degree) in
                    residual.iter_mut().zip(&product[rows.clone()]).zip(&degrees[rows])
                {
                    *r -= alpha * q;
                    sum += *r * *r * degree;
                }
                [sum]
            });
            let beta = next_norm_squared / residual_norm_squared;
            map_reduce_chunks(
                context,
                [solution, &mut direction],
                |rows, [solution, direction]| {
                    for ((x, p), r) in solution.iter_mut().zip(direction).zip(&residual[rows]) {
                        *x += alpha * *p;
                        *p = r + beta * *p;
                    }
                    []
                },
            );
            residual_norm_squared = next_norm_squared;
            if !self.record_products(1)? {
                break;
            }
        }
        Ok(())
    }

    /// Adds a correction to `solution` by Chebyshev semi-iteration (Golub and Varga 1961).
    ///
    /// The eigenvalues of γSW lie in [−γ, γ], so n = `iteration_count` iterations reduce the
    /// residual by a factor of at least cosh(n·acosh(1/γ)). Conjugate gradients converge faster
    /// only if the spectrum has gaps, and that of a large grid has none.
    fn solve_chebyshev(
        &mut self,
        solution: &mut [f64],
        residual: &[f64],
        scratch: [Buffer; 2],
        iteration_count: usize,
    ) -> Result<()> {
        let ([mut current_iterate, mut previous_iterate], mut omega) = (scratch, 2.0);
        current_iterate.copy_from_slice(residual);
        previous_iterate.fill(0.0);
        for _ in 1..iteration_count {
            omega = 1.0 / (1.0 - self.gamma.powi(2) * omega / 4.0);
            map_reduce_chunks(self.context, [&mut previous_iterate], |rows, [previous_iterate]| {
                let (rhs, scales) = (&residual[rows.clone()], &self.scales[rows.clone()]);
                self.weights.multiply(rows, &current_iterate, |index, sum| {
                    previous_iterate[index] += omega
                        * (rhs[index] + self.gamma * scales[index] * sum - previous_iterate[index]);
                });
                []
            });
            std::mem::swap(&mut current_iterate, &mut previous_iterate);
            self.record_products(1)?;
        }
        crate::linalg::add_scaled(solution, 1.0, &current_iterate);
        Ok(())
    }

    /// Adds a correction to `solution` by BiCGSTAB (van der Vorst 1992), for any W, until the norm
    /// of `residual` has decreased by the factor `reduction`. It stops early on breakdown or
    /// stagnation, as on a long directed ring.
    fn solve_bicgstab(
        &mut self,
        solution: &mut [f64],
        residual: &mut [f64],
        reduction: f64,
    ) -> Result<()> {
        let (context, state_count) = (self.context, solution.len());
        // The shadow residual is dense, because later residuals soon become orthogonal to a one-hot
        // initial residual.
        let shadow: Vec<f64> = (0..state_count)
            .map(|index| (index as f64 * 0.618_033_988_749_895).fract() + 0.5)
            .collect();
        let (mut direction, mut v, mut t) = (
            Buffer::copy_of(residual)?,
            Buffer::workspace(&[state_count])?,
            Buffer::workspace(&[state_count])?,
        );
        let mut rho: f64 = residual.iter().zip(&shadow).map(|(r, shadow)| r * shadow).sum();
        let mut residual_norm_squared: f64 = residual.iter().map(|r| r * r).sum();
        let (target_norm_squared, mut min_norm_squared, mut stalled_iterations) =
            (residual_norm_squared * reduction * reduction, residual_norm_squared, 0);
        while residual_norm_squared > target_norm_squared
            && stalled_iterations < MAX_STALLED_ITERATIONS
        {
            let [shadow_dot_v] = map_reduce_chunks(context, [&mut v], |rows, [v]| {
                let (shadow, mut sum) = (&shadow[rows.clone()], 0.0);
                self.apply(rows, &direction, |index, value| {
                    v[index] = value;
                    sum += value * shadow[index];
                });
                [sum]
            });
            let alpha = rho / shadow_dot_v;
            map_reduce_chunks(context, [residual], |rows, [residual]| {
                for (r, v) in residual.iter_mut().zip(&v[rows]) {
                    *r -= alpha * v;
                }
                []
            });
            let [t_dot_s, t_dot_t] = map_reduce_chunks(context, [&mut t], |rows, [t]| {
                let (s, mut sums) = (&residual[rows.clone()], [0.0; 2]);
                self.apply(rows, residual, |index, value| {
                    t[index] = value;
                    sums = [sums[0] + value * s[index], sums[1] + value * value];
                });
                sums
            });
            let omega = if t_dot_t > 0.0 { t_dot_s / t_dot_t } else { 0.0 };
            let [next_rho, next_norm_squared] =
                map_reduce_chunks(context, [solution, residual], |rows, [solution, residual]| {
                    let (direction, t, shadow) =
                        (&direction[rows.clone()], &t[rows.clone()], &shadow[rows]);
                    let mut sums = [0.0; 2];
                    for (index, (x, r)) in solution.iter_mut().zip(residual).enumerate() {
                        *x += alpha * direction[index] + omega * *r;
                        *r -= omega * t[index];
                        sums = [sums[0] + *r * shadow[index], sums[1] + *r * *r];
                    }
                    sums
                });
            let beta = next_rho / rho * alpha / omega;
            map_reduce_chunks(context, [&mut direction], |rows, [direction]| {
                for ((p, r), v) in direction.iter_mut().zip(&residual[rows.clone()]).zip(&v[rows]) {
                    *p = r + beta * (*p - omega * v);
                }
                []
            });
            (rho, residual_norm_squared) = (next_rho, next_norm_squared);
            if residual_norm_squared < min_norm_squared {
                min_norm_squared = residual_norm_squared;
                stalled_iterations = 0;
            } else {
                stalled_iterations += 1;
            }
            if !self.record_products(2)? {
                break;
            }
        }
        Ok(())
    }
}
