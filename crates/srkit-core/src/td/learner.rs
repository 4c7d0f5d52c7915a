//! Online TD learning, one transition per call.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::batch::check_bounded;
use super::tile::{Tile, TileLayout, max_vectors_per_row};
use super::traces::TraceState;
use super::{Count, Setting, TdConfig};
use crate::Result;
use crate::simd::SimdLevel;
use crate::table::MISSING;

/// A TD learner that processes one transition per call, with the kernels of
/// [`learn`](super::learn).
///
/// Rows and states are indices. The methods panic if an index is out of range.
#[derive(Debug)]
pub struct Learner {
    config: TdConfig,
    setting: Setting,
    tiles: Vec<Tile>,
    /// The destination row of the last transition, or [`MISSING`] between episodes.
    current_row: u32,
    step_count: usize,
    initial_max_abs: f64,
    td_error: Vec<f64>,
    next_row_buffer: Vec<f64>,
}

impl Learner {
    /// Creates a learner from `initial_matrix`. `config` must include every column.
    ///
    /// # Errors
    ///
    /// Returns an error if the matrix does not fit in memory.
    pub fn new(
        initial_matrix: &[f64],
        setting: Setting,
        config: TdConfig,
        simd_level: SimdLevel,
    ) -> Result<Self> {
        let (state_count, lane_count) = (config.state_count(), simd_level.lane_count());
        let mut tiles = Vec::new();
        for columns in TileLayout::split_columns(
            state_count,
            lane_count,
            state_count.div_ceil(lane_count * max_vectors_per_row(setting)),
        ) {
            let mut tile = Tile::new(
                TileLayout::AlongRow { setting_index: 0, columns },
                &[setting],
                &config,
                simd_level,
            )?;
            tile.load_matrices(initial_matrix, &config);
            tiles.push(tile);
        }
        Ok(Self {
            initial_max_abs: tiles.iter().map(Tile::compute_max_abs).fold(0.0, f64::max),
            td_error: vec![0.0; state_count],
            next_row_buffer: vec![0.0; state_count],
            current_row: MISSING,
            step_count: 0,
            config,
            setting,
            tiles,
        })
    }

    /// Learns from one transition, and returns its TD error, e + γM\[to\] − M\[from\].
    ///
    /// A transition that does not start where the previous one ended begins a new episode. A
    /// transition from a terminal state makes no update, and its error is 0.
    ///
    /// # Errors
    ///
    /// Returns an error if learning has diverged.
    pub fn step(&mut self, from: usize, to: usize) -> Result<&[f64]> {
        let (from_state, to_state) =
            (from / self.config.rows_per_state, to / self.config.rows_per_state);
        if self.current_row != from as u32 || self.config.terminal[from_state] {
            self.end_episode();
        }
        if self.config.terminal[from_state] {
            self.td_error.fill(0.0);
            return Ok(&self.td_error);
        }
        for tile in &self.tiles {
            tile.read_row(from, 0, &mut self.td_error);
            tile.read_row(to, 0, &mut self.next_row_buffer);
        }
        if self.setting.has_traces() {
            let max_abs = self.td_error.iter().fold(0.0, |max_abs, value| value.abs().max(max_abs));
            check_bounded(
                max_abs,
                self.initial_max_abs,
                self.step_count,
                self.setting,
                &self.config,
            )?;
        }
        for (current_value, next_value) in self.td_error.iter_mut().zip(&self.next_row_buffer) {
            *current_value = self.setting.gamma * next_value - *current_value;
        }
        self.td_error[if self.config.count == Count::Current { from_state } else { to_state }] +=
            1.0;
        self.update_tiles(from as u32, to as u32);
        self.step_count += 1;
        Ok(&self.td_error)
    }

    /// Clears the eligibility traces, so that later errors are not credited to earlier transitions.
    pub fn end_episode(&mut self) {
        if self.current_row != MISSING {
            self.update_tiles(self.current_row, MISSING);
        }
    }

    /// Copies the row at `index` of the current matrix into `row`.
    pub fn read_row(&self, index: usize, row: &mut [f64]) {
        for tile in self.tiles.iter() {
            tile.read_row(index, 0, row);
        }
    }

    /// Copies the current matrix into `matrix`.
    pub fn read_matrix(&self, matrix: &mut [f64]) {
        for tile in self.tiles.iter() {
            tile.store_matrices(matrix, &self.config);
        }
    }

    fn update_tiles(&mut self, from: u32, to: u32) {
        for tile in self.tiles.iter_mut() {
            tile.learn_sequence(&[from, to], &self.config);
        }
        self.current_row = to;
    }
}

/// The serialised form of a [`Learner`], which is independent of the processor's SIMD width.
#[derive(Serialize, Deserialize)]
struct LearnerState {
    #[serde(rename = "rule")]
    config: TdConfig,
    setting: Setting,
    /// The matrix without the pending update. Storing the two separately makes a restored learner
    /// round exactly as the original does.
    matrix: Vec<f64>,
    pending: Vec<f64>,
    traces: Option<TraceState>,
    current_row: u32,
    step_count: usize,
    #[serde(rename = "largest_start")]
    initial_max_abs: f64,
}

impl Serialize for Learner {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut state = LearnerState {
            config: self.config.clone(),
            setting: self.setting,
            matrix: vec![0.0; self.config.row_count() * self.config.column_count()],
            pending: vec![0.0; self.config.column_count()],
            traces: None,
            current_row: self.current_row,
            step_count: self.step_count,
            initial_max_abs: self.initial_max_abs,
        };
        for tile in &self.tiles {
            state.traces = tile.save_state(&mut state.matrix, &mut state.pending);
        }
        state.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Learner {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let LearnerState {
            config,
            setting,
            matrix,
            pending,
            traces,
            current_row,
            step_count,
            initial_max_abs,
        } = LearnerState::deserialize(deserializer)?;
        if (matrix.len(), pending.len())
            != (config.row_count() * config.column_count(), config.column_count())
        {
            return Err(serde::de::Error::custom("the entries of an SR do not match its states"));
        }
        let mut learner = Self::new(&matrix, setting, config, SimdLevel::default())
            .map_err(serde::de::Error::custom)?;
        if let Some(traces) = traces {
            for tile in learner.tiles.iter_mut() {
                tile.restore_traces(&traces, &pending);
            }
        }
        Ok(Self { current_row, step_count, initial_max_abs, ..learner })
    }
}
