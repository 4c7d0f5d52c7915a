//! The full inverse for a dense chain, by block Gauss–Jordan elimination.
//!
//! I − γP is diagonally dominant, so no pivoting between blocks is needed. The inverse is computed
//! in place, almost entirely by matrix products, in blocks that do not depend on the number of
//! threads.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::DenseSolveCore;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};

use crate::markov::Chain;
use crate::memory::Buffer;
use crate::{Result, TaskContext};

/// The number of states that one step eliminates, and the number of rows in one job.
const BLOCK_SIZE: usize = 128;

/// Writes (I − γP)⁻¹ to `matrix` in row-major order. `matrix` must contain zeros.
pub(super) fn invert(
    chain: &Chain,
    gamma: f64,
    matrix: &mut [f64],
    context: &TaskContext,
) -> Result<()> {
    let state_count = chain.state_count();
    context.map(matrix.chunks_mut(state_count).enumerate(), |(from, row)| {
        for (to, probability) in chain.row(from) {
            row[to] = -gamma * probability;
        }
        row[from] += 1.0;
    });

    // The views below are column-major, so each row of the matrix is one of their columns.
    let mut panel = Buffer::workspace(&[state_count, BLOCK_SIZE.min(state_count)])?;
    context.add_total_work(state_count.div_ceil(BLOCK_SIZE).pow(2));
    for start in (0..state_count).step_by(BLOCK_SIZE) {
        let width = BLOCK_SIZE.min(state_count - start);
        let pivot_panel = MatRef::from_column_major_slice(
            &matrix[start * state_count..][..width * state_count],
            state_count,
            width,
        );
        let pivot_inverse = pivot_panel.subrows(start, width).partial_piv_lu().inverse();
        let mut panel = MatMut::from_column_major_slice_mut(
            &mut panel[..width * state_count],
            state_count,
            width,
        );
        let (top_half, bottom_half) = panel.rb_mut().split_at_row_mut(state_count / 2);
        context.map([(0, top_half), (state_count / 2, bottom_half)], |(first_row, panel_half)| {
            let row_count = panel_half.nrows();
            matmul(
                panel_half,
                Accum::Replace,
                pivot_panel.subrows(first_row, row_count),
                &pivot_inverse,
                1.0,
                Par::Seq,
            );
        });
        panel.rb_mut().subrows_mut(start, width).copy_from(&pivot_inverse);

        let panel = panel.rb();
        context.try_for_each(
            matrix.chunks_mut(BLOCK_SIZE * state_count).enumerate(),
            |(index, block)| {
                let height = block.len() / state_count;
                let mut block = MatMut::from_column_major_slice_mut(block, state_count, height);
                if index * BLOCK_SIZE == start {
                    block.copy_from(panel);
                } else {
                    let multipliers: Mat<f64> = block.rb().subrows(start, width).to_owned();
                    block.rb_mut().subrows_mut(start, width).fill(0.0);
                    matmul(block, Accum::Add, panel, &multipliers, -1.0, Par::Seq);
                }
                context.add_progress(1)
            },
        )?;
    }
    Ok(())
}
