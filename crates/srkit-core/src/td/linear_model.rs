//! The SR of an agent: a matrix that is updated one row at a time, and reward weights that map its
//! rows to values.

use std::cell::Cell;
use std::ops::Range;

use pulp::{Simd, WithSimd};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::one_step::{self, ColumnPosition, ONE_HOT_TABLE_LENGTH, RowUpdate};
use crate::Result;
use crate::dual::{Dual, DualVector, mul_add};
use crate::linalg::add_scaled;
use crate::memory::Buffer;
use crate::simd::SimdLevel;

/// Under a converged policy some elements decay indefinitely. They are set to zero below this
/// threshold, before they become subnormal and slow the arithmetic.
const FLUSH_TO_ZERO_THRESHOLD: f64 = 1e-200;
const UPDATES_PER_FLUSH: u8 = 64;

/// A matrix M and reward weights w, which define the value of each row as M\[row\]·w. Both are
/// initialised to zero.
///
/// A row represents a state or a state-action pair. The methods panic if an index is out of range.
#[derive(Debug)]
pub struct LinearSuccessorModel<const PARTS: usize = 1> {
    simd_level: SimdLevel,
    lane_count: usize,
    row_count: usize,
    column_count: usize,
    /// The number of `f64` in a row, including padding and derivatives.
    stride: usize,
    /// The rows of M, a row of zeros, the weights, a scratch row, and the one-hot table.
    buffer: Buffer,
    alpha: Dual<PARTS>,
    gamma: Dual<PARTS>,
    /// The columns with a nonzero weight, or `None` once a dense dot product is faster.
    weighted_columns: Option<Vec<usize>>,
    /// The number of updates of each row since it was last flushed to zero.
    update_counts: Vec<u8>,
}

impl<const PARTS: usize> LinearSuccessorModel<PARTS> {
    /// Creates a model with the learning rate `alpha` and the discount factor `gamma`.
    ///
    /// # Errors
    ///
    /// Returns an error if the matrix does not fit in memory.
    pub fn new(
        [row_count, column_count]: [usize; 2],
        [alpha, gamma]: [Dual<PARTS>; 2],
        simd_level: SimdLevel,
    ) -> Result<Self> {
        struct OneHotTableKernel<'a, const PARTS: usize>(&'a mut [f64], Dual<PARTS>);
        impl<const PARTS: usize> WithSimd for OneHotTableKernel<'_, PARTS> {
            type Output = ();
            fn with_simd<S: Simd>(self, simd: S) {
                self.0.copy_from_slice(bytemuck::cast_slice(&one_step::build_one_hot_table(
                    simd,
                    self.1.splat(simd),
                )));
            }
        }
        let (lane_count, stride) = (
            simd_level.lane_count(),
            column_count.next_multiple_of(simd_level.lane_count()) * PARTS,
        );
        let mut buffer = Buffer::workspace(&[(row_count + 3)
            .saturating_mul(stride)
            .saturating_add(ONE_HOT_TABLE_LENGTH * lane_count * PARTS)])?;
        simd_level.dispatch(OneHotTableKernel(&mut buffer[(row_count + 3) * stride..], alpha));
        Ok(Self {
            simd_level,
            lane_count,
            row_count,
            column_count,
            stride,
            buffer,
            alpha,
            gamma,
            weighted_columns: Some(Vec::new()),
            update_counts: vec![0; row_count],
        })
    }

    /// Sets the diagonal of a square M to 1.
    #[must_use]
    pub fn with_identity(mut self) -> Self {
        for row in 0..self.row_count {
            self.set(row, row, 1.0.into());
        }
        self
    }

    /// Returns the number of columns.
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// Ensures at least `column_count` columns. New columns and their weights are zero.
    ///
    /// # Errors
    ///
    /// Returns an error if the larger matrix does not fit in memory.
    pub fn reserve_columns(&mut self, column_count: usize) -> Result<()> {
        if column_count > self.column_count {
            // Geometric growth keeps the copying linear in the final size.
            let mut resized_model = Self::new(
                [self.row_count, column_count.max(self.column_count * 5 / 4)],
                [self.alpha, self.gamma],
                self.simd_level,
            )?;
            for row in 0..self.row_count + 2 {
                let start = row * resized_model.stride;
                resized_model.buffer[start..][..self.stride]
                    .copy_from_slice(&self.buffer[self.row_range(row)]);
            }
            (resized_model.weighted_columns, resized_model.update_counts) =
                (self.weighted_columns.take(), std::mem::take(&mut self.update_counts));
            *self = resized_model;
        }
        Ok(())
    }

    /// Returns M\[row, column\].
    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> Dual<PARTS> {
        let offset = self.flat_index(row, column);
        Dual(std::array::from_fn(|part| self.buffer[offset + part * self.lane_count]))
    }

    /// Returns the reward weight of `column`.
    #[inline(always)]
    pub fn weight(&self, column: usize) -> Dual<PARTS> {
        self.get(self.row_count + 1, column)
    }

    /// Moves the weight of `column` toward `reward` by the delta rule, and returns the prediction
    /// error.
    #[inline(always)]
    pub fn learn_weight(&mut self, column: usize, reward: f64, learning_rate: Dual<PARTS>) -> f64 {
        if reward == 0.0 && self.weight(column).l1_norm() == 0.0 {
            0.0
        } else {
            self.update_weight(column, reward, learning_rate)
        }
    }

    fn update_weight(&mut self, column: usize, reward: f64, learning_rate: Dual<PARTS>) -> f64 {
        let mut weight = self.weight(column);
        let was_zero = weight.l1_norm() == 0.0;
        let error = super::apply_delta_rule(&mut weight, reward.into(), learning_rate);
        self.set(
            self.row_count + 1,
            column,
            if weight.l1_norm() < FLUSH_TO_ZERO_THRESHOLD { Dual::ZERO } else { weight },
        );
        if was_zero
            && let Some(weighted_columns) = &mut self.weighted_columns
            && !weighted_columns.contains(&column)
        {
            weighted_columns.push(column);
            if weighted_columns.len() > 1 + self.column_count / (2 * self.lane_count) {
                self.weighted_columns = None;
            }
        }
        error
    }

    /// Applies M\[row\] += α(e + γM\[next_row\] − M\[row\]), where e is the one-hot vector of
    /// `counted_column`. `next_row` is `None` for a terminal transition.
    #[inline(always)]
    pub fn learn(&mut self, row: usize, next_row: Option<usize>, counted_column: usize) {
        let next_row = next_row.unwrap_or(self.row_count);
        self.simd_level.dispatch(LearnKernel { row, next_row, counted_column, model: self });
        self.update_counts[row] = (self.update_counts[row] + 1) % UPDATES_PER_FLUSH;
        if self.update_counts[row] == 0 {
            let values = &mut self.buffer[row * self.stride..][..self.stride];
            for value in values.iter_mut() {
                *value = if value.abs() < FLUSH_TO_ZERO_THRESHOLD { 0.0 } else { *value };
            }
        }
    }

    /// Returns the Euclidean norm of the TD error that [`LinearSuccessorModel::learn`] would apply.
    pub fn compute_prediction_error_norm(
        &self,
        row: usize,
        next_row: Option<usize>,
        counted_column: usize,
    ) -> f64 {
        let compute_error = |column| {
            let difference = self.gamma * self.get(next_row.unwrap_or(self.row_count), column)
                - self.get(row, column);
            f64::from(column == counted_column) + difference.value()
        };
        (0..self.column_count).map(|column| compute_error(column).powi(2)).sum::<f64>().sqrt()
    }

    /// Returns M\[row\]·w.
    #[inline]
    pub fn value(&self, row: usize) -> Dual<PARTS> {
        match &self.weighted_columns {
            Some(weighted_columns) => weighted_columns
                .iter()
                .fold(Dual::ZERO, |sum, &column| sum + self.get(row, column) * self.weight(column)),
            None => self.dot_rows(row, self.row_count + 1),
        }
    }

    fn dot_rows(&self, row: usize, other_row: usize) -> Dual<PARTS> {
        self.simd_level.dispatch(DotKernel(
            &self.buffer[self.row_range(row)],
            &self.buffer[self.row_range(other_row)],
        ))
    }

    #[inline(always)]
    fn row_range(&self, row: usize) -> Range<usize> {
        row * self.stride..(row + 1) * self.stride
    }

    /// Returns the buffer index of an element's value. Its derivatives follow at intervals of one
    /// vector.
    #[inline(always)]
    fn flat_index(&self, row: usize, column: usize) -> usize {
        let lane = column & (self.lane_count - 1);
        row * self.stride + (column - lane) * PARTS + lane
    }

    #[inline(always)]
    fn set(&mut self, row: usize, column: usize, value: Dual<PARTS>) {
        let offset = self.flat_index(row, column);
        for part in 0..PARTS {
            self.buffer[offset + part * self.lane_count] = value.0[part];
        }
    }
}

impl LinearSuccessorModel {
    /// Returns M\[row\].
    pub fn row(&self, row: usize) -> &[f64] {
        &self.buffer[self.row_range(row)][..self.column_count]
    }

    /// Writes the values of consecutive rows to `values`, starting at `first_row`.
    #[inline(always)]
    pub fn write_values(&self, first_row: usize, values: &mut [f64]) {
        let (rows, weights) = (
            &self.buffer[first_row * self.stride..],
            &self.buffer[self.row_range(self.row_count + 1)],
        );
        match self.weighted_columns.as_deref() {
            Some(weighted_columns) => {
                values.fill(0.0);
                for &column in weighted_columns {
                    for (index, value) in values.iter_mut().enumerate() {
                        *value += rows[index * self.stride + column] * weights[column];
                    }
                }
            }
            None => self.simd_level.dispatch(MatrixVectorKernel { rows, weights, values }),
        }
    }

    /// Adds `delta` to the value of `row` by the minimum-norm change of the weights: w +=
    /// delta·M\[row\]/‖M\[row\]‖².
    pub fn shift_value(&mut self, row: usize, delta: f64) {
        if delta != 0.0 {
            self.weighted_columns = None;
            self.add_scaled_row(self.row_count + 1, delta / self.dot_rows(row, row).value(), row);
        }
    }

    /// Maintains M = (I − γP)⁻¹ after adding `deltas`, as `(column, delta)` pairs, to P\[row\].
    ///
    /// By the Sherman–Morrison formula, with d the vector of `deltas`, M += γ·M\[:, row\]·dᵀM / (1
    /// − γ·dᵀM\[:, row\]).
    pub fn apply_rank_one_update(&mut self, row: usize, deltas: &[(usize, f64)]) {
        let (scratch_row, gamma, row_count) =
            (self.row_count + 2, self.gamma.value(), self.row_count);
        let scratch_range = self.row_range(scratch_row);
        self.buffer[scratch_range.clone()].fill(0.0);
        for &(column, delta) in deltas.iter() {
            self.add_scaled_row(scratch_row, gamma * delta, column);
        }
        let (matrix, update_row) =
            self.buffer[..scratch_range.end].split_at_mut(scratch_range.start);
        let scale = (1.0 - update_row[row]).recip();
        self.simd_level.vectorize(
            #[inline(always)]
            || {
                for values in matrix.chunks_exact_mut(update_row.len()).take(row_count) {
                    let factor = values[row] * scale;
                    for (value, update_row) in values.iter_mut().zip(&*update_row) {
                        *value += factor * update_row;
                    }
                }
            },
        );
    }

    /// Adds `factor`·M\[source_row\] to `target_row`, which must be stored after M.
    fn add_scaled_row(&mut self, target_row: usize, factor: f64, source_row: usize) {
        let (target_range, source_range) = (self.row_range(target_row), self.row_range(source_row));
        let (preceding_rows, target) =
            self.buffer[..target_range.end].split_at_mut(target_range.start);
        self.simd_level.vectorize(
            #[inline(always)]
            || add_scaled(target, factor, &preceding_rows[source_range]),
        );
    }
}

/// The serialised form of a [`LinearSuccessorModel`], without the padding and interleaving that
/// depend on the processor's SIMD width.
#[derive(Serialize, Deserialize)]
struct ModelState<const PARTS: usize> {
    shape: [usize; 2],
    /// Alpha and gamma.
    rates: [Dual<PARTS>; 2],
    /// The rows of M, a row of zeros and the weights, with `PARTS` numbers for each entry.
    entries: Vec<f64>,
    #[serde(rename = "weighted")]
    weighted_columns: Option<Vec<usize>>,
    #[serde(rename = "updates")]
    update_counts: Vec<u8>,
}

impl<const PARTS: usize> Serialize for LinearSuccessorModel<PARTS> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let get_row = |row| (0..self.column_count).flat_map(move |column| self.get(row, column).0);
        let state = ModelState {
            shape: [self.row_count, self.column_count],
            rates: [self.alpha, self.gamma],
            entries: (0..self.row_count + 2).flat_map(get_row).collect(),
            weighted_columns: self.weighted_columns.clone(),
            update_counts: self.update_counts.clone(),
        };
        state.serialize(serializer)
    }
}

impl<'de, const PARTS: usize> Deserialize<'de> for LinearSuccessorModel<PARTS> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ModelState { shape, rates, entries, weighted_columns, update_counts } =
            ModelState::deserialize(deserializer)?;
        let [row_count, column_count] = shape;
        let (entries, _) = entries.as_chunks();
        if update_counts.len() != row_count
            || Some(entries.len()) != (row_count + 2).checked_mul(column_count)
        {
            return Err(serde::de::Error::custom("the entries of an SR do not match its shape"));
        }
        let mut model =
            Self::new(shape, rates, SimdLevel::default()).map_err(serde::de::Error::custom)?;
        for (index, &parts) in entries.iter().enumerate() {
            model.set(index / column_count, index % column_count, Dual(parts));
        }
        Ok(Self { weighted_columns, update_counts, ..model })
    }
}

struct LearnKernel<'a, const PARTS: usize> {
    model: &'a mut LinearSuccessorModel<PARTS>,
    row: usize,
    next_row: usize,
    counted_column: usize,
}

impl<const PARTS: usize> WithSimd for LearnKernel<'_, PARTS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let LinearSuccessorModel { buffer, stride, alpha, gamma, .. } = self.model;
        let buffer: &mut [DualVector<S, PARTS>] = bytemuck::cast_slice_mut(buffer);
        let Some((buffer, one_hot_table)) = buffer.split_last_chunk_mut() else { return };
        let (buffer, vector_count) =
            (Cell::from_mut(buffer).as_slice_of_cells(), *stride / (S::F64_LANES * PARTS));
        let rows = [
            &buffer[self.row * vector_count..][..vector_count],
            &buffer[self.next_row * vector_count..][..vector_count],
        ];
        RowUpdate::new(simd, [alpha.splat(simd), gamma.splat(simd)], one_hot_table)
            .apply(rows, ColumnPosition::from_column(self.counted_column, S::F64_LANES));
    }
}

struct DotKernel<'a, const PARTS: usize>(&'a [f64], &'a [f64]);

impl<const PARTS: usize> WithSimd for DotKernel<'_, PARTS> {
    type Output = Dual<PARTS>;

    /// Alternates between two accumulators, to hide the latency of the fused multiply-add.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Dual<PARTS> {
        let (left, right): (&[DualVector<S, PARTS>], &[DualVector<S, PARTS>]) =
            (bytemuck::cast_slice(self.0), bytemuck::cast_slice(self.1));
        let [mut even_sum, mut odd_sum] = [Dual::ZERO.splat(simd); 2];
        for (&left, &right) in left.iter().zip(right) {
            (even_sum, odd_sum) = (odd_sum, mul_add(simd, left, right, even_sum));
        }
        let mut sum = Dual::ZERO;
        for part in 0..PARTS {
            sum.0[part] = simd.reduce_sum_f64s(simd.add_f64s(even_sum[part], odd_sum[part]));
        }
        sum
    }
}

struct MatrixVectorKernel<'a> {
    rows: &'a [f64],
    weights: &'a [f64],
    values: &'a mut [f64],
}

impl WithSimd for MatrixVectorKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (index, value) in self.values.iter_mut().enumerate() {
            *value = DotKernel::<1>(
                &self.rows[index * self.weights.len()..][..self.weights.len()],
                self.weights,
            )
            .with_simd(simd)
            .value();
        }
    }
}
