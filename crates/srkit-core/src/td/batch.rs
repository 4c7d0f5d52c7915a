//! Batch TD learning of complete sequences, for every group and setting in one call.

use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;

use super::tile::{Tile, TileLayout, max_vectors_per_row};
use super::{Setting, TdConfig, Trace};
use crate::markov::{EncodedSequence, Sparse, States};
use crate::message::quote_text;
use crate::table::MISSING;
use crate::{Error, Result, TaskContext};

const STEPS_PER_PROGRESS_REPORT: usize = 1 << 18;
/// The fixed cost of one step on one tile, in units of the cost of updating one vector.
const OVERHEAD_IN_VECTORS: usize = 5;

/// Estimates the single-threaded run time of [`learn`] in nanoseconds.
pub fn estimate_nanos(
    sequences: &[EncodedSequence],
    settings: &[Setting],
    config: &TdConfig,
) -> f64 {
    let row_access_count: usize =
        sequences.iter().map(|sequence| sequence.visits.len() + 4 * config.row_count()).sum();
    row_access_count as f64 * settings.len() as f64 * (2.0 + config.column_count() as f64 / 16.0)
}

/// Runs TD(λ) on each of `sequences` with each of `settings`. `matrices` holds the initial
/// matrices, indexed by sequence and then by setting, and is updated in place.
///
/// The result is bit-identical for any number of threads.
///
/// # Errors
///
/// Returns an error if learning diverges, if a tile does not fit in memory, or if the task is
/// cancelled.
pub fn learn(
    matrices: &mut [f64],
    sequences: &[EncodedSequence],
    settings: &[Setting],
    config: &TdConfig,
    context: &TaskContext,
) -> Result<()> {
    let layouts = plan_tiles(
        settings,
        config.column_count(),
        context.simd_level().lane_count(),
        context.thread_count().div_ceil(sequences.len().max(1)),
    );
    let matrices_by_sequence: Vec<_> = matrices
        .chunks_mut(settings.len() * config.row_count() * config.column_count())
        .map(Mutex::new)
        .collect();
    context.add_total_work(
        sequences.iter().map(|sequence| sequence.visits.len() * layouts.len()).sum(),
    );

    let jobs = sequences.iter().zip(&matrices_by_sequence).flat_map(|(sequence, matrices)| {
        layouts.iter().map(move |layout| (sequence, matrices, layout))
    });
    context.try_for_each(jobs, |(sequence, matrices, layout)| {
        let lock_matrices = || matrices.lock().unwrap_or_else(PoisonError::into_inner);
        let setting = settings[layout.setting_indices()[0]];
        let mut tile = Tile::new(layout.clone(), settings, config, context.simd_level())?;
        tile.load_matrices(&lock_matrices(), config);
        // Without traces each update is a convex combination, which cannot diverge.
        let initial_max_abs = setting.has_traces().then(|| tile.compute_max_abs());
        for start in (0..sequence.visits.len()).step_by(STEPS_PER_PROGRESS_REPORT) {
            let visits = &sequence.visits
                [start..sequence.visits.len().min(start + STEPS_PER_PROGRESS_REPORT + 1)];
            tile.learn_sequence(visits, config);
            context.add_progress(visits.len())?;
        }
        if let Some(initial_max_abs) = initial_max_abs {
            tile.learn_sequence(&[MISSING, MISSING], config);
            check_bounded(
                tile.compute_max_abs(),
                initial_max_abs,
                sequence.visits.len(),
                setting,
                config,
            )?;
        }
        tile.store_matrices(&mut lock_matrices(), config);
        Ok(())
    })
}

/// Partitions the matrices of `settings` into enough tiles to occupy `thread_count` threads.
fn plan_tiles(
    settings: &[Setting],
    column_count: usize,
    lane_count: usize,
    thread_count: usize,
) -> Vec<TileLayout> {
    let max_vector_count = max_vectors_per_row(Setting::default());
    let estimate_cost = |vector_count: usize| {
        vector_count + OVERHEAD_IN_VECTORS * vector_count.div_ceil(max_vector_count)
    };
    let (mut unbatched_settings, one_step_settings): (Vec<_>, Vec<_>) =
        (0..settings.len()).partition(|&index| settings[index].has_traces());
    let mut layouts = Vec::new();
    for batch in one_step_settings.chunks(lane_count) {
        if estimate_cost(column_count)
            < batch.len() * estimate_cost(column_count.div_ceil(lane_count))
        {
            let strips =
                TileLayout::split_columns(column_count, 1, column_count.div_ceil(max_vector_count));
            layouts.extend(strips.map(|columns| TileLayout::AcrossSettings {
                setting_indices: batch.to_vec(),
                columns,
            }));
        } else {
            unbatched_settings.extend(batch);
        }
    }
    let vector_count = column_count.div_ceil(lane_count);
    for setting_index in unbatched_settings {
        let min_tile_count = vector_count.div_ceil(max_vectors_per_row(settings[setting_index]));
        let balanced_tile_count =
            min_tile_count.next_multiple_of(thread_count.div_ceil(settings.len()));
        let tile_count = balanced_tile_count.min(vector_count / 2).max(min_tile_count);
        layouts.extend(
            TileLayout::split_columns(column_count, lane_count, tile_count)
                .map(|columns| TileLayout::AlongRow { setting_index, columns }),
        );
    }
    layouts
}

/// Returns a divergence error if `max_abs` is over 10 times the largest value that the initial
/// matrix and `step_count` steps can produce.
pub(super) fn check_bounded(
    max_abs: f64,
    initial_max_abs: f64,
    step_count: usize,
    setting: Setting,
    config: &TdConfig,
) -> Result<()> {
    let Setting { alpha, gamma, lambda } = setting;
    let max_visits = (1.0 / (1.0 - gamma)).min(step_count as f64 + 1.0);
    if max_abs <= 10.0 * (max_visits + initial_max_abs) {
        return Ok(());
    }
    let message = format!(
        "learning diverged with {} traces at alpha {alpha}, gamma {gamma} and lambda {lambda}",
        config.trace
    );
    let trace_hint = if config.trace == Trace::Dutch { "" } else { ", or use `--trace` dutch" };
    Err(Error::data(message).with_hint(format!("lower `--alpha` or `--lambda`{trace_hint}")))
}

/// Checks that every state of `sequence` can reach a state with no outgoing transition, which γ = 1
/// requires.
///
/// # Errors
///
/// Returns an error that names a state from which no such state is reachable.
pub fn check_episodic(
    sequence: &EncodedSequence,
    config: &TdConfig,
    states: &States,
) -> Result<()> {
    let action_count = config.rows_per_state as u32;
    let mut transitions: HashSet<_> =
        sequence.transitions().map(|(from, to)| (from / action_count, to / action_count)).collect();
    if config.bidirectional {
        transitions.extend(
            transitions
                .clone()
                .into_iter()
                .filter(|(_, to)| !config.terminal[*to as usize])
                .map(|(from, to)| (to, from)),
        );
    }
    let edges = Sparse::from_edges(
        states.len(),
        transitions.into_iter().map(|(from, to)| (from, to, 1.0)).collect(),
    )?;
    match edges.find_trapped_state(|state| edges.targets(state).is_empty()) {
        Some(state) => Err(create_non_terminating_error(states, state)),
        None => Ok(()),
    }
}

/// Returns the error for γ = 1 when no terminal state is reachable from `state`.
pub(crate) fn create_non_terminating_error(states: &States, state: usize) -> Error {
    let state = quote_text(&states.labels()[state]);
    Error::data(format!(
        "the SR is infinite at gamma 1: the state {state} cannot reach a terminal state"
    ))
    .with_hint("lower `--gamma`, or name the states that end an episode with `--terminal`")
}
