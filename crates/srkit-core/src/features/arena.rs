//! The bounds and the walls of a continuous space.

use crate::markov::GridLayout;
use crate::{Error, Result};

/// An axis-aligned box: the lower and upper bound of each of one to three axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Extent(Vec<[f64; 2]>);

impl TryFrom<Vec<[f64; 2]>> for Extent {
    type Error = Error;

    fn try_from(bounds: Vec<[f64; 2]>) -> Result<Self> {
        if !(1..=3).contains(&bounds.len()) {
            return Err(Error::usage(format!(
                "a position has from 1 to 3 coordinates, not {}",
                bounds.len()
            )));
        }
        match bounds.iter().find(|[low, high]| !(1e-100..1e100).contains(&(high - low))) {
            Some([low, high]) => Err(Error::usage(format!(
                "`--extent` needs finite bounds in increasing order, not {low}:{high}"
            ))),
            None => Ok(Self(bounds)),
        }
    }
}

impl Extent {
    /// Returns the bounding box of the finite rows of the row-major `positions`.
    ///
    /// # Errors
    ///
    /// Returns an error if a coordinate is constant or always missing, or if `dimension_count` is
    /// above 3.
    pub fn from_points(positions: &[f64], dimension_count: usize) -> Result<Self> {
        let mut bounds = vec![[f64::INFINITY, f64::NEG_INFINITY]; dimension_count];
        for position in positions
            .chunks(dimension_count)
            .filter(|position| position.iter().all(|value| value.is_finite()))
        {
            for ([low, high], value) in bounds.iter_mut().zip(position) {
                (*low, *high) = (value.min(*low), value.max(*high));
            }
        }
        match bounds.iter().position(|[low, high]| low >= high) {
            Some(axis) => Err(Error::data(format!(
                "coordinate {} of the position is missing or constant",
                axis + 1
            ))),
            None => bounds.try_into(),
        }
    }

    /// Returns the lower and upper bound of each axis.
    pub fn bounds(&self) -> &[[f64; 2]] {
        &self.0
    }

    /// Returns the length of `axis`.
    pub fn axis_length(&self, axis: usize) -> f64 {
        self.0[axis][1] - self.0[axis][0]
    }

    /// Maps `value` on `axis` linearly to [0, 1], clamping values outside the bounds.
    pub(crate) fn normalize_coordinate(&self, axis: usize, value: f64) -> f64 {
        ((value - self.0[axis][0]) / self.axis_length(axis)).clamp(0.0, 1.0)
    }

    /// Returns whether `position` is within the bounds.
    pub(crate) fn contains(&self, position: &[f64]) -> bool {
        self.0.iter().zip(position).all(|([low, high], value)| (low..=high).contains(&value))
    }
}

/// A box that is divided into equal bins, each of which is floor or wall. Bin indices increase with
/// every coordinate, and x varies fastest.
#[derive(Clone, Debug)]
pub struct Arena {
    /// The bounds of the box.
    pub extent: Extent,
    /// The number of bins along each axis.
    pub shape: Vec<usize>,
    /// Whether each bin is accessible.
    pub is_floor: Vec<bool>,
}

impl Arena {
    /// Creates an arena with one bin and no walls.
    pub fn without_walls(extent: Extent) -> Self {
        Self { shape: vec![1; extent.0.len()], is_floor: vec![true], extent }
    }

    /// Creates the arena of a maze, whose first row has the highest y. `extent` bounds its floor,
    /// and by default has a longer side of 1.
    ///
    /// # Errors
    ///
    /// Returns an error if `extent` is not two-dimensional.
    pub fn from_maze(grid: &GridLayout, extent: Option<Extent>) -> Result<Self> {
        let list_coordinates = || {
            grid.cell_indices.iter().map(|&cell| {
                [cell as usize % grid.width, grid.height - 1 - cell as usize / grid.width]
            })
        };
        let [min_corner, max_corner] = [usize::min, usize::max].map(|select_extremum| {
            list_coordinates()
                .reduce(|left, right| [0, 1].map(|axis| select_extremum(left[axis], right[axis])))
                .unwrap_or_default()
        });
        let shape = [0, 1].map(|axis| max_corner[axis] - min_corner[axis] + 1);
        let mut is_floor = vec![false; shape[0] * shape[1]];
        for [x, y] in list_coordinates() {
            is_floor[(y - min_corner[1]) * shape[0] + x - min_corner[0]] = true;
        }
        let default_bounds =
            shape.map(|bin_count| [0.0, bin_count as f64 / shape[0].max(shape[1]) as f64]);
        match extent.unwrap_or_else(|| Extent(default_bounds.into())) {
            extent if extent.0.len() == 2 => Ok(Self { extent, shape: shape.into(), is_floor }),
            _ => Err(Error::usage("a maze needs positions in two dimensions")),
        }
    }

    /// Returns whether `shape` agrees with `extent` and `is_floor`, and at least one bin is floor.
    pub fn is_valid(&self) -> bool {
        let bin_count = self
            .shape
            .iter()
            .try_fold(1usize, |bin_count, &axis_length| bin_count.checked_mul(axis_length));
        self.shape.len() == self.extent.0.len()
            && bin_count == Some(self.is_floor.len())
            && self.is_floor.contains(&true)
    }

    /// Returns the indices of the floor bins.
    pub fn list_floor_bins(&self) -> impl Iterator<Item = usize> {
        (0..self.is_floor.len()).filter(|&bin| self.is_floor[bin])
    }

    /// Returns whether any bin is a wall.
    pub fn has_walls(&self) -> bool {
        self.is_floor.contains(&false)
    }

    /// Subdivides the bins to give about `bin_count` in total, as nearly square as the walls allow.
    pub fn subdivide(&self, bin_count: usize) -> Self {
        let dimension_count = self.shape.len();
        let bin_size =
            ((0..dimension_count).map(|axis| self.extent.axis_length(axis)).product::<f64>()
                / bin_count as f64)
                .powf(1.0 / dimension_count as f64);
        let count_subdivisions = |axis: usize| {
            (self.extent.axis_length(axis) / bin_size / self.shape[axis] as f64)
                .round()
                .clamp(1.0, bin_count as f64)
        };
        let shape = (0..dimension_count)
            .map(|axis| self.shape[axis] * count_subdivisions(axis) as usize)
            .collect();
        let mut refined_arena = Self { extent: self.extent.clone(), shape, is_floor: Vec::new() };
        refined_arena.is_floor = (0..refined_arena.shape.iter().product())
            .map(|bin| self.is_floor[self.find_bin(&refined_arena.compute_bin_center(bin))])
            .collect();
        refined_arena
    }

    /// Returns the index of the bin that contains `position`, or of the nearest bin.
    pub fn find_bin(&self, position: &[f64]) -> usize {
        self.shape.iter().zip(position).enumerate().rev().fold(
            0,
            |bin, (axis, (&axis_length, &value))| {
                bin * axis_length
                    + ((self.extent.normalize_coordinate(axis, value) * axis_length as f64)
                        as usize)
                        .min(axis_length - 1)
            },
        )
    }

    /// Returns the coordinates of the centre of `bin`.
    pub fn compute_bin_center(&self, mut bin: usize) -> Vec<f64> {
        let compute_coordinate = |(axis, &axis_length): (usize, &usize)| {
            let (axis_index, quotient) = (bin % axis_length, bin / axis_length);
            bin = quotient;
            self.extent.0[axis][0]
                + self.extent.axis_length(axis) * (axis_index as f64 + 0.5) / axis_length as f64
        };
        self.shape.iter().enumerate().map(compute_coordinate).collect()
    }

    /// Returns whether `position` is within the bounds and in a floor bin.
    pub fn is_accessible(&self, position: &[f64]) -> bool {
        self.extent.contains(position) && self.is_floor[self.find_bin(position)]
    }

    /// Returns the indices of the bins that share a face with `bin`.
    pub fn list_adjacent_bins(&self, bin: usize) -> impl Iterator<Item = usize> {
        let strides = self.shape.iter().scan(1, |stride, &axis_length| {
            Some((std::mem::replace(stride, *stride * axis_length), axis_length))
        });
        strides.flat_map(move |(stride, axis_length)| {
            let axis_index = bin / stride % axis_length;
            [
                (axis_index > 0).then(|| bin - stride),
                (axis_index + 1 < axis_length).then_some(bin + stride),
            ]
            .into_iter()
            .flatten()
        })
    }
}
