//! Gaussian place cells. In an arena with walls, their fields use geodesic distance.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::Arena;
use crate::memory::Buffer;
use crate::message::format_count;
use crate::{Error, Result, TaskContext};

/// Beyond this many standard deviations, a cell's activity is below rounding error.
const CUTOFF_DEVIATIONS: f64 = 8.5;
const LLOYD_ITERATIONS: usize = 15;

#[derive(Debug)]
pub(super) struct PlaceCells {
    pub centres: Vec<f64>,
    /// The standard deviation of the Gaussians.
    pub standard_deviation: f64,
    /// The precomputed features, in an arena with walls.
    table: Option<FeatureTable>,
}

/// The features of every bin of a finely divided arena.
#[derive(Debug)]
struct FeatureTable {
    arena: Arena,
    /// One row per bin.
    features: Buffer,
}

impl PlaceCells {
    pub fn new(
        arena: &Arena,
        cell_count: usize,
        standard_deviation: Option<f64>,
        centres: Option<Vec<f64>>,
        context: &TaskContext,
    ) -> Result<Self> {
        let (dimension_count, floor_bin_count) =
            (arena.shape.len(), arena.list_floor_bins().count());
        let volume =
            (0..dimension_count).map(|axis| arena.extent.axis_length(axis)).product::<f64>();
        let count_total_bins =
            |floor_target: usize| floor_target * arena.is_floor.len() / floor_bin_count;
        let spacing = (volume * floor_bin_count as f64
            / (arena.is_floor.len() * cell_count) as f64)
            .powf(1.0 / dimension_count as f64);
        // A cell must keep its index across recording sessions, so the layout depends as little as
        // possible on the extent.
        let centres = match centres {
            Some(centres) => centres,
            None if arena.has_walls() => {
                let unit_arena = Arena {
                    extent: arena
                        .shape
                        .iter()
                        .map(|&axis_length| [0.0, axis_length as f64])
                        .collect::<Vec<_>>()
                        .try_into()?,
                    ..arena.clone()
                };
                let centres = distribute_centres(
                    &unit_arena.subdivide(count_total_bins(16 * cell_count.max(64))),
                    cell_count,
                    context,
                )?;
                let convert_to_arena_units = |(coordinate, axis): (f64, usize)| {
                    arena.extent.bounds()[axis][0]
                        + arena.extent.axis_length(axis)
                            * unit_arena.extent.normalize_coordinate(axis, coordinate)
                };
                centres
                    .into_iter()
                    .zip((0..dimension_count).cycle())
                    .map(convert_to_arena_units)
                    .collect()
            }
            None => create_lattice(arena.extent.bounds(), cell_count).concat(),
        };
        if centres.len() != cell_count * dimension_count {
            return Err(Error::data(
                "the number of centres does not match the number of place cells",
            ));
        }
        let mut place_cells = Self {
            centres,
            standard_deviation: standard_deviation.unwrap_or(spacing),
            table: None,
        };
        if arena.has_walls() {
            let fine_arena = arena.subdivide(count_total_bins(64 * cell_count.max(200)));
            let features = place_cells.compute_table(&fine_arena, context)?;
            place_cells.table = Some(FeatureTable { arena: fine_arena, features });
        }
        Ok(place_cells)
    }

    pub fn encode(&self, position: &[f64], features: &mut [f64]) {
        match &self.table {
            Some(table) => {
                let start = table.arena.find_bin(position) * features.len();
                features.copy_from_slice(&table.features[start..][..features.len()]);
            }
            None => {
                let centres = self.centres.chunks(position.len());
                for (feature, centre) in features.iter_mut().zip(centres) {
                    *feature = self.compute_activity(compute_squared_distance(centre, position));
                }
            }
        }
    }

    fn compute_activity(&self, squared_distance: f64) -> f64 {
        let z_squared = squared_distance / (self.standard_deviation * self.standard_deviation);
        if z_squared < CUTOFF_DEVIATIONS * CUTOFF_DEVIATIONS {
            (-0.5 * z_squared).exp()
        } else {
            0.0
        }
    }

    /// Returns the features of each bin. A wall bin has those of the nearest floor bin, because
    /// tracking noise can put a position inside a wall.
    fn compute_table(&self, fine_arena: &Arena, context: &TaskContext) -> Result<Buffer> {
        let (bin_count, cell_count) = (fine_arena.is_floor.len(), self.centres.len() / 2);
        let mut table = Buffer::zeros(&[bin_count, cell_count], || {
            format!("{} in an arena with walls", format_count(cell_count, "place cell"))
        })?;
        let mut nearest_floor: Vec<Option<usize>> =
            (0..bin_count).map(|bin| fine_arena.is_floor[bin].then_some(bin)).collect();
        let mut queue: VecDeque<usize> = nearest_floor.iter().flatten().copied().collect();
        while let Some(bin) = queue.pop_front() {
            for neighbor in fine_arena.list_adjacent_bins(bin) {
                if nearest_floor[neighbor].is_none() {
                    nearest_floor[neighbor] = nearest_floor[bin];
                    queue.push_back(neighbor);
                }
            }
        }
        let columns = faer::MatMut::from_row_major_slice_mut(&mut table, bin_count, cell_count)
            .col_iter_mut();
        context.try_for_each(columns.zip(self.centres.chunks(2)), |(column, centre)| {
            let distances = compute_geodesic_distances(
                fine_arena,
                fine_arena.find_bin(centre),
                CUTOFF_DEVIATIONS * self.standard_deviation,
            );
            for (value, &bin) in column.iter_mut().zip(nearest_floor.iter().flatten()) {
                *value = self.compute_activity(distances[bin].powi(2));
            }
            context.check_cancelled()
        })?;
        Ok(table)
    }
}

fn compute_squared_distance(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| (left - right) * (left - right)).sum()
}

/// Returns `centre_count` centres in evenly spaced layers along the last axis. Each layer is a
/// lattice over the other axes.
fn create_lattice(bounds: &[[f64; 2]], centre_count: usize) -> Vec<Vec<f64>> {
    let Some((&[low, high], other_bounds)) = bounds.split_last() else {
        return vec![Vec::new(); centre_count];
    };
    let volume: f64 = bounds.iter().map(|[low, high]| high - low).product();
    let layer_count = (((high - low)
        * (centre_count as f64 / volume).powf(1.0 / bounds.len() as f64))
    .round() as usize)
        .clamp(1, centre_count);
    let create_layer = |index: usize| {
        let centres = create_lattice(
            other_bounds,
            centre_count * (index + 1) / layer_count - centre_count * index / layer_count,
        )
        .into_iter();
        centres.map(move |centre| {
            [centre, vec![low + (high - low) * (index as f64 + 0.5) / layer_count as f64]].concat()
        })
    };
    (0..layer_count).flat_map(create_layer).collect()
}

/// Chooses `centre_count` centres by farthest-point sampling of the floor bins, and refines them by
/// Lloyd's algorithm (Lloyd 1982).
fn distribute_centres(
    fine_arena: &Arena,
    centre_count: usize,
    context: &TaskContext,
) -> Result<Vec<f64>> {
    let dimension_count = fine_arena.shape.len();
    let points: Vec<f64> =
        fine_arena.list_floor_bins().flat_map(|bin| fine_arena.compute_bin_center(bin)).collect();
    let (mut min_distances, mut centres, mut farthest_index) =
        (vec![f64::INFINITY; points.len() / dimension_count], Vec::new(), 0);
    for _ in 0..centre_count {
        let centre = &points[farthest_index * dimension_count..][..dimension_count];
        for (min_distance, point) in min_distances.iter_mut().zip(points.chunks(dimension_count)) {
            *min_distance = min_distance.min(compute_squared_distance(point, centre));
        }
        farthest_index = (0..min_distances.len())
            .max_by(|&left, &right| min_distances[left].total_cmp(&min_distances[right]))
            .unwrap_or(0);
        centres.push(centre.to_vec());
        context.check_cancelled()?;
    }
    for _ in 0..LLOYD_ITERATIONS {
        centres.sort_by(|left, right| left[0].total_cmp(&right[0]));
        let mut sums = vec![vec![0.0; dimension_count]; centre_count];
        let mut point_counts = vec![0.0; centre_count];
        let assignments = context.map(points.chunks(dimension_count), |point| {
            (find_nearest_centre(&centres, point), point)
        });
        for (centre_index, point) in assignments {
            crate::linalg::add_scaled(&mut sums[centre_index], 1.0, point);
            point_counts[centre_index] += 1.0;
        }
        for ((centre, sum), point_count) in centres.iter_mut().zip(sums).zip(point_counts) {
            let mean: Vec<f64> = sum.iter().map(|sum| sum / point_count).collect();
            if fine_arena.is_accessible(&mean) {
                *centre = mean;
            }
        }
        context.check_cancelled()?;
    }
    centres.sort_by(|left, right| left[dimension_count - 1].total_cmp(&right[dimension_count - 1]));
    Ok(centres.concat())
}

/// Returns the index of the centre nearest to `point`. `centres` must be sorted by x.
fn find_nearest_centre(centres: &[Vec<f64>], point: &[f64]) -> usize {
    let middle_index = centres.partition_point(|centre| centre[0] < point[0]);
    let (mut min_squared_distance, mut nearest_index) = (f64::INFINITY, 0);
    let directions: [&mut dyn Iterator<Item = usize>; 2] =
        [&mut (middle_index..centres.len()), &mut (0..middle_index).rev()];
    for indices in directions {
        for index in indices {
            if (centres[index][0] - point[0]).powi(2) > min_squared_distance {
                break;
            }
            let squared_distance = compute_squared_distance(&centres[index], point);
            if squared_distance < min_squared_distance {
                (min_squared_distance, nearest_index) = (squared_distance, index);
            }
        }
    }
    nearest_index
}

/// Returns the shortest path length over the floor from the bin `source` to each bin within
/// `max_distance`, by Dijkstra's algorithm. With 16 directions of movement, it overestimates the
/// geodesic distance by at most 3%.
fn compute_geodesic_distances(fine_arena: &Arena, source: usize, max_distance: f64) -> Vec<f64> {
    let (width, height) = (fine_arena.shape[0] as isize, fine_arena.shape[1] as isize);
    let bin_size =
        [0, 1].map(|axis| fine_arena.extent.axis_length(axis) / fine_arena.shape[axis] as f64);
    let is_floor = |x: isize, y: isize| {
        (0..width).contains(&x)
            && (0..height).contains(&y)
            && fine_arena.is_floor[(y * width + x) as usize]
    };
    let moves: Vec<(isize, isize, f64)> = (-2..=2isize)
        .flat_map(|dx| {
            (-2..=2isize)
                .map(move |dy| (dx, dy, (dx as f64 * bin_size[0]).hypot(dy as f64 * bin_size[1])))
        })
        .filter(|(dx, dy, _)| dx.abs() == 1 || dy.abs() == 1)
        .collect();
    let (mut distances, mut queue) =
        (vec![f64::INFINITY; fine_arena.is_floor.len()], BinaryHeap::from([Reverse((0, source))]));
    distances[source] = 0.0;
    // Distances are non-negative, so their bit patterns have the same order.
    while let Some(Reverse((bits, bin))) = queue.pop() {
        let (x, y, distance) = (bin as isize % width, bin as isize / width, f64::from_bits(bits));
        if distance > max_distance {
            continue;
        }
        for &(dx, dy, length) in &moves {
            let is_clear = is_floor(x + dx, y + dy)
                && is_floor(x + dx / 2, y + dy - dy / 2)
                && is_floor(x + dx - dx / 2, y + dy / 2);
            let neighbor = ((y + dy) * width + x + dx) as usize;
            if is_clear && distance + length < distances[neighbor] {
                distances[neighbor] = distance + length;
                queue.push(Reverse((distances[neighbor].to_bits(), neighbor)));
            }
        }
    }
    distances
}
