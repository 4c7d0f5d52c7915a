//! Blocks of consecutive steps as matrices, which TD and LSTD both multiply.
//!
//! The TD error of a step is δ = c + xᵀW, where x = γφ′ − φ is the feature difference and c is the
//! cumulant, the features that the step counts. Its eligibility trace is z.

use faer::{MatMut, MatRef};

use super::{FeatureTdConfig, Samples, Step};
use crate::linalg::{add_scaled, dot};
use crate::memory::Buffer;
use crate::td::{Count, Trace};
use crate::{Result, TaskContext};

/// The maximum number of steps in a block.
pub const STEPS_PER_BLOCK: usize = 48;
/// The padding of a block's matrices: this many elements can be read starting at any element.
pub const FUSED_STRIP_WIDTH: usize = 16;
/// The target number of elements per matrix over all the blocks of a batch, chosen to fit in cache.
const MAX_BUFFERED_ELEMENTS: usize = 150_000;
/// A trace below this is set to zero, before it becomes subnormal and slows the arithmetic.
pub const FLUSH_TO_ZERO_THRESHOLD: f64 = 1e-100;

/// The x, c and z of consecutive steps, with one row per step.
pub struct StepBlock {
    pub step_count: usize,
    pub feature_count: usize,
    pub differences: Buffer,
    pub cumulants: Buffer,
    pub traces: Buffer,
}

impl StepBlock {
    pub fn as_matrix<'a>(&self, values: &'a [f64]) -> MatRef<'a, f64> {
        MatRef::from_row_major_slice(
            &values[..self.step_count * self.feature_count],
            self.step_count,
            self.feature_count,
        )
    }

    /// Returns a view of X and a mutable view of Z.
    pub fn changes_and_traces(&mut self) -> (MatRef<'_, f64>, MatMut<'_, f64>) {
        let (step_count, feature_count) = (self.step_count, self.feature_count);
        let differences = MatRef::from_row_major_slice(
            &self.differences[..step_count * feature_count],
            step_count,
            feature_count,
        );
        (
            differences,
            MatMut::from_row_major_slice_mut(
                &mut self.traces[..step_count * feature_count],
                step_count,
                feature_count,
            ),
        )
    }

    /// Writes the x and c of `steps`, and sets each trace to the step's φ.
    fn load_steps(&mut self, samples: Samples, steps: &[Step], count: Count) {
        self.step_count = steps.len();
        fill_rows(
            samples,
            steps,
            count,
            [&mut self.traces, &mut self.differences, &mut self.cumulants],
        );
    }

    /// Replaces each φ by its eligibility trace, continuing from `trace` and updating it.
    fn accumulate_traces(&mut self, steps: &[Step], config: &FeatureTdConfig, trace: &mut [f64]) {
        for (step, row) in steps.iter().zip(self.traces.chunks_mut(self.feature_count)) {
            if step.is_first {
                trace.fill(0.0);
            }
            let feature_weight = if config.trace == Trace::Dutch {
                1.0 - config.alpha * dot(trace, row)
            } else {
                1.0
            };
            let (replacement_weight, decay) =
                (f64::from(config.trace == Trace::Replacing), step.discount * config.lambda);
            for (trace, value) in trace.iter_mut().zip(row) {
                *value = *trace + (feature_weight - replacement_weight * *trace) * *value;
                *trace = if value.abs() < FLUSH_TO_ZERO_THRESHOLD { 0.0 } else { decay * *value };
            }
        }
    }
}

/// Writes φ, x and c for each of the `steps` to the first rows of three row-major matrices.
pub fn fill_rows(
    samples: Samples,
    steps: &[Step],
    count: Count,
    [features, differences, cumulants]: [&mut [f64]; 3],
) {
    let (width, end) = (samples.feature_count(), steps.len() * samples.feature_count());
    let (current_features, next_features) = (&mut features[..end], &mut differences[..end]);
    let mut start = 0;
    for run in steps.chunk_by(|step, next_step| step.to == next_step.from) {
        let (current_features, next_features) = (
            &mut current_features[start..][..run.len() * width],
            &mut next_features[start..][..run.len() * width],
        );
        samples.write_feature_rows(run.iter().map(|step| step.to as usize), next_features);
        samples.write_features(run[0].from as usize, &mut current_features[..width]);
        current_features[width..].copy_from_slice(&next_features[..next_features.len() - width]);
        start += next_features.len();
    }
    cumulants[..end].copy_from_slice(if count == Count::Current {
        current_features
    } else {
        next_features
    });
    for (index, step) in steps.iter().enumerate() {
        let (current_features, next_features) = (
            &current_features[index * width..][..width],
            &mut next_features[index * width..][..width],
        );
        if step.is_terminal && count == Count::Current {
            add_scaled(&mut cumulants[index * width..], step.discount, next_features);
        }
        let discount = if step.is_terminal { 0.0 } else { step.discount };
        for (next_value, current_value) in next_features.iter_mut().zip(current_features) {
            *next_value = discount * *next_value - current_value;
        }
    }
}

/// Converts `steps` to blocks, and calls `process_batch` on each batch of blocks in order.
pub fn for_each_batch(
    samples: Samples,
    steps: &[Step],
    config: &FeatureTdConfig,
    context: &TaskContext,
    mut process_batch: impl FnMut(&mut [StepBlock]),
) -> Result<()> {
    let feature_count = samples.feature_count();
    let blocks_per_batch = (MAX_BUFFERED_ELEMENTS / feature_count / STEPS_PER_BLOCK)
        .max(4)
        .next_multiple_of(4)
        .min(steps.len().div_ceil(STEPS_PER_BLOCK).max(1));
    let allocate_buffer =
        || Buffer::workspace(&[STEPS_PER_BLOCK * feature_count + FUSED_STRIP_WIDTH]);
    let create_block = |_| {
        Ok(StepBlock {
            step_count: 0,
            feature_count,
            differences: allocate_buffer()?,
            cumulants: allocate_buffer()?,
            traces: allocate_buffer()?,
        })
    };
    let mut blocks = (0..blocks_per_batch).map(create_block).collect::<Result<Vec<_>>>()?;
    let mut trace = vec![0.0; feature_count];
    context.add_total_work(steps.len());
    for batch in steps.chunks(blocks_per_batch * STEPS_PER_BLOCK) {
        let blocks = &mut blocks[..batch.len().div_ceil(STEPS_PER_BLOCK)];
        context.map(blocks.iter_mut().zip(batch.chunks(STEPS_PER_BLOCK)), |(block, steps)| {
            block.load_steps(samples, steps, config.count)
        });
        if config.lambda > 0.0 {
            for (block, steps) in blocks.iter_mut().zip(batch.chunks(STEPS_PER_BLOCK)) {
                block.accumulate_traces(steps, config, &mut trace);
            }
        }
        process_batch(blocks);
        context.add_progress(batch.len())?;
    }
    Ok(())
}
