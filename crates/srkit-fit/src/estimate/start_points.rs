//! Start points for a local optimiser.

use srkit_core::random::{create_rng, sample_uniform};

/// The largest magnitude of a start point's coordinate. Beyond it, the probit transform makes the
/// gradient too small to be informative.
const MAX_START_MAGNITUDE: f64 = 3.5;

/// Samples `point_count` points of `dimension` coordinates, with one point in each of
/// `point_count` equal strata of every coordinate.
pub(super) fn sample_latin_hypercube(
    dimension: usize,
    point_count: usize,
    seed: u64,
) -> Vec<Vec<f64>> {
    let mut points = vec![Vec::new(); point_count];
    let mut rng = create_rng(seed, 0);
    for _ in 0..dimension {
        // Sorting by the first random number shuffles the strata.
        let mut strata: Vec<_> = (0..point_count)
            .map(|stratum| (sample_uniform(&mut rng), stratum as f64 + sample_uniform(&mut rng)))
            .collect();
        strata.sort_by(|(left_key, _), (right_key, _)| left_key.total_cmp(right_key));
        for (point, (_, offset)) in points.iter_mut().zip(strata) {
            point.push(MAX_START_MAGNITUDE * (2.0 * offset / point_count as f64 - 1.0));
        }
    }
    points
}

/// Returns, for each point, the indices of itself and of its 2·dimension + 1 nearest neighbours.
pub(super) fn find_nearest_neighbours(points: &[Vec<f64>]) -> Vec<Vec<usize>> {
    let find_neighbours = |point: &Vec<f64>| {
        let compute_squared_distance = |other: &Vec<f64>| {
            point.iter().zip(other).map(|(left, right)| (left - right).powi(2)).sum::<f64>()
        };
        let mut distances: Vec<_> = points.iter().map(compute_squared_distance).zip(0..).collect();
        let neighbour_count = (2 * point.len() + 1).min(points.len() - 1);
        distances
            .select_nth_unstable_by(neighbour_count, |(left, _), (right, _)| left.total_cmp(right));
        distances[..=neighbour_count].iter().map(|(_, index)| *index).collect()
    };
    points.iter().map(find_neighbours).collect()
}

/// Returns the indices of the points with a finite objective, best start first. Points that are
/// lower than all their `neighbours` come first, because each indicates a separate local minimum.
pub(super) fn rank_start_points(objectives: &[f64], neighbours: &[Vec<usize>]) -> Vec<usize> {
    let count_lower_neighbours = |index: usize| {
        neighbours[index].iter().filter(|&&other| objectives[other] < objectives[index]).count()
    };
    let lower_counts: Vec<usize> = (0..objectives.len()).map(count_lower_neighbours).collect();
    let mut ranking: Vec<usize> =
        (0..objectives.len()).filter(|&index| objectives[index].is_finite()).collect();
    ranking.sort_by(|&left, &right| {
        let objective_ordering = objectives[left].total_cmp(&objectives[right]);
        lower_counts[left].cmp(&lower_counts[right]).then(objective_ordering)
    });
    ranking
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latin_hypercube_has_one_point_in_each_stratum_of_each_coordinate() {
        let points = sample_latin_hypercube(3, 7, 1);
        for coordinate in 0..3 {
            // With 7 points, the strata have a width of 1.
            let mut strata: Vec<usize> = points
                .iter()
                .map(|point| (point[coordinate] + MAX_START_MAGNITUDE) as usize)
                .collect();
            strata.sort_unstable();
            assert_eq!(strata, [0, 1, 2, 3, 4, 5, 6]);
        }
    }

    #[test]
    fn local_minima_rank_before_lower_points_of_another_basin() {
        let neighbours = [vec![1], vec![0, 2], vec![1, 3], vec![2, 4], vec![3]];
        let objectives = [0.0, 1.0, 5.0, 3.0, f64::INFINITY];
        assert_eq!(rank_start_points(&objectives, &neighbours), [0, 3, 1, 2]);
    }
}
