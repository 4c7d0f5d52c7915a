//! Blocked cross-validation folds for a time series.

use std::ops::Range;

const FOLD_COUNT: usize = 5;
const MAX_BLOCKS_PER_FOLD: usize = 4;
/// A fold has several blocks only if each is at least this many horizons long, so that few returns
/// span two blocks.
const MIN_HORIZONS_PER_BLOCK: f64 = 10.0;
/// With more features, only one fold is held out: each fold costs O(features²) memory and
/// O(features³) time.
const MAX_FEATURES_FOR_ALL_FOLDS: usize = 512;

/// Contiguous blocks of steps, assigned to folds in rotation.
pub struct Folds {
    /// The step indices and the fold of each block, in time order.
    pub blocks: Vec<(Range<usize>, usize)>,
    pub fold_count: usize,
    /// The folds below this index are each held out once.
    pub held_out_count: usize,
}

impl Folds {
    /// Assigns `step_count` steps to folds. `horizon` is the mean number of steps that a return
    /// covers.
    pub fn new(step_count: usize, horizon: f64, feature_count: usize) -> Self {
        let blocks_per_fold =
            step_count as f64 / (FOLD_COUNT as f64 * MIN_HORIZONS_PER_BLOCK * horizon);
        let block_count = FOLD_COUNT * (blocks_per_fold as usize).clamp(1, MAX_BLOCKS_PER_FOLD);
        let uses_all_folds = feature_count <= MAX_FEATURES_FOR_ALL_FOLDS;
        let create_block = |index: usize| {
            let fold = index % FOLD_COUNT;
            let step_range =
                step_count * index / block_count..step_count * (index + 1) / block_count;
            (step_range, if uses_all_folds { fold } else { usize::from(fold != FOLD_COUNT / 2) })
        };
        let (fold_count, held_out_count) =
            if uses_all_folds { (FOLD_COUNT, FOLD_COUNT) } else { (2, 1) };
        Self { blocks: (0..block_count).map(create_block).collect(), fold_count, held_out_count }
    }
}
