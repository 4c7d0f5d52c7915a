//! Graph layout by stress minimisation, so that Euclidean distances approximate path lengths.

use std::collections::VecDeque;

use srkit_core::markov::Sparse;
use srkit_core::random::{Rng, create_rng};

const ITERATION_COUNT: usize = 60;
/// The minimum distance between two states, in edge lengths.
const MIN_DISTANCE: f64 = 0.4;

/// Returns a point for each state, in units of an edge's length, with the principal axis along x.
///
/// It minimises stress by stochastic gradient descent (Zheng, Pawar and Goodman 2019). The seeds
/// are fixed, so the layout is deterministic.
pub fn compute_layout(edges: &Sparse) -> Vec<[f64; 2]> {
    let state_count = edges.size();
    if (0..state_count)
        .all(|from| edges.targets(from).iter().all(|&to| from.abs_diff(to as usize) <= 1))
    {
        return (0..state_count).map(|state| [state as f64, 0.0]).collect();
    }
    let pairs = compute_path_lengths(edges);
    let compute_stress = |points: &Vec<[f64; 2]>| -> f64 {
        pairs
            .iter()
            .map(|&(a, b, path_length)| {
                (compute_distance(points[a], points[b]) / path_length - 1.0).powi(2)
            })
            .sum()
    };
    let candidate_layouts = (0..if state_count <= 200 { 8 } else { 1 })
        .map(|seed| minimize_stress(state_count, pairs.clone(), seed));
    align_principal_axis(separate_overlapping_points(
        candidate_layouts
            .min_by(|a, b| compute_stress(a).total_cmp(&compute_stress(b)))
            .unwrap_or_default(),
    ))
}

/// Separates states that would overlap, as those with identical neighbours do.
fn separate_overlapping_points(mut points: Vec<[f64; 2]>) -> Vec<[f64; 2]> {
    for _ in 0..ITERATION_COUNT {
        for (a, b) in (0..points.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            if compute_distance(points[a], points[b]) < MIN_DISTANCE {
                relax_pair(&mut points, (a, b, MIN_DISTANCE), 1.0);
            }
        }
    }
    points
}

/// Moves points `a` and `b` by `step_fraction` of the displacement that would put them
/// `target_distance` apart.
fn relax_pair(
    points: &mut [[f64; 2]],
    (a, b, target_distance): (usize, usize, f64),
    step_fraction: f64,
) {
    let current_distance = compute_distance(points[a], points[b]).max(1e-9);
    let [x, y] = [0, 1].map(|axis| {
        step_fraction * (current_distance - target_distance) / (2.0 * current_distance)
            * (points[a][axis] - points[b][axis])
    });
    points[a] = [points[a][0] - x, points[a][1] - y];
    points[b] = [points[b][0] + x, points[b][1] + y];
}

pub fn compute_distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

/// Returns the shortest path length of every pair, ignoring direction. A disconnected pair has the
/// maximum plus 1.
fn compute_path_lengths(edges: &Sparse) -> Vec<(usize, usize, f64)> {
    let (state_count, reversed_edges) = (edges.size(), edges.transposed());
    let mut pairs = Vec::new();
    for source in 0..state_count {
        let (mut depths, mut queue) = (vec![None; state_count], VecDeque::from([(source, 0.0)]));
        depths[source] = Some(0.0);
        while let Some((state, depth)) = queue.pop_front() {
            for &neighbor in edges.targets(state).iter().chain(reversed_edges.targets(state)) {
                if depths[neighbor as usize].is_none() {
                    depths[neighbor as usize] = Some(depth + 1.0);
                    queue.push_back((neighbor as usize, depth + 1.0));
                }
            }
        }
        pairs.extend((0..source).map(|other| (source, other, depths[other])));
    }
    let max_path_length = pairs.iter().filter_map(|pair| pair.2).fold(1.0, f64::max);
    pairs
        .into_iter()
        .map(|(a, b, path_length)| (a, b, path_length.unwrap_or(max_path_length + 1.0)))
        .collect()
}

fn minimize_stress(
    state_count: usize,
    mut pairs: Vec<(usize, usize, f64)>,
    seed: u64,
) -> Vec<[f64; 2]> {
    let mut rng = create_rng(seed, 0);
    let mut points: Vec<[f64; 2]> = (0..state_count)
        .map(|_| [(); 2].map(|()| f64::from(rng.next_u32()) / f64::from(u32::MAX)))
        .collect();
    let (initial_rate, final_rate) =
        (pairs.iter().map(|pair| pair.2 * pair.2).fold(1.0, f64::max), 0.002);
    pairs.sort_by_cached_key(|_| rng.next_u64());
    for iteration in 0..ITERATION_COUNT {
        let rate = initial_rate
            * (final_rate / initial_rate).powf(iteration as f64 / (ITERATION_COUNT - 1) as f64);
        pairs.reverse();
        for &(a, b, path_length) in &pairs {
            relax_pair(
                &mut points,
                (a, b, path_length),
                (rate / (path_length * path_length)).min(1.0),
            );
        }
    }
    points
}

/// Rotates `points` so that their principal axis is x, with the first state on the left.
fn align_principal_axis(points: Vec<[f64; 2]>) -> Vec<[f64; 2]> {
    let mean = [0, 1]
        .map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64);
    let centered_points: Vec<_> =
        points.iter().map(|point| [point[0] - mean[0], point[1] - mean[1]]).collect();
    let compute_moment =
        |a: usize, b: usize| centered_points.iter().map(|point| point[a] * point[b]).sum::<f64>();
    let (sine, cosine) = (0.5
        * (2.0 * compute_moment(0, 1)).atan2(compute_moment(0, 0) - compute_moment(1, 1)))
    .sin_cos();
    let x_sign = -(centered_points[0][0] * cosine + centered_points[0][1] * sine).signum();
    centered_points
        .iter()
        .map(|[x, y]| [x_sign * (x * cosine + y * sine), y * cosine - x * sine])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_undirected_edges(
        state_count: usize,
        pairs: impl Iterator<Item = (u32, u32)>,
    ) -> Sparse {
        let edges = pairs.flat_map(|(from, to)| [(from, to, 1.0), (to, from, 1.0)]);
        Sparse::from_edges(state_count, edges.collect()).unwrap()
    }

    #[test]
    fn a_ring_is_a_regular_polygon() {
        let points = compute_layout(&create_undirected_edges(
            8,
            (0..8).map(|state| (state, (state + 1) % 8)),
        ));
        let radius = compute_distance(points[0], [0.0; 2]);
        let expected_edge_length = 2.0 * radius * (std::f64::consts::PI / 8.0).sin();
        for state in 0..8 {
            let edge_length = compute_distance(points[state], points[(state + 1) % 8]);
            assert!((edge_length / expected_edge_length - 1.0).abs() < 0.02, "{points:?}");
        }
    }

    #[test]
    fn the_leaves_of_a_star_do_not_overlap() {
        let points = compute_layout(&create_undirected_edges(40, (1..40).map(|leaf| (0, leaf))));
        for (index, &point) in points.iter().enumerate() {
            for &other_point in &points[..index] {
                assert!(compute_distance(point, other_point) > 0.9 * MIN_DISTANCE);
            }
        }
    }
}
