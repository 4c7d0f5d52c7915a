//! The basis and the visited bins of a series of positions.

use std::sync::Arc;

use srkit_core::features::{Arena, Basis, Extent};
use srkit_core::message::{format_count, format_float, format_integer};
use srkit_core::{Error, Result, Runner};

use super::options::FeatureLearning;
use super::time_series::TimeSeries;
use crate::input::{GraphSource, open_arena};

/// The approximate number of bins at which fields are evaluated.
const TARGET_BIN_COUNT: usize = 1600;

/// Builds the basis over `maze`, or else over an open arena, and adds any file to `series`.
pub fn build_basis(
    series: &mut TimeSeries,
    maze: Option<GraphSource>,
    options: &FeatureLearning,
    runner: &Runner,
) -> Result<Arc<Basis>> {
    if series.column_count > 3 {
        return Err(Error::usage(format!(
            "a position has from 1 to 3 coordinates, not {}",
            series.column_count
        ))
        .with_hint("name them with `--position`"));
    }
    let extent = match &options.extent[..] {
        [] => None,
        bounds if bounds.len() == series.column_count => Some(bounds.to_vec().try_into()?),
        _ => {
            return Err(Error::usage(format!(
                "`--extent` needs a range for each of {}",
                format_count(series.column_count, "coordinate")
            )));
        }
    };
    let (arena, input_paths) = match maze {
        Some(_) if series.column_count != 2 => {
            return Err(Error::usage("an `--arena` needs positions in two dimensions"));
        }
        Some(maze) => open_arena(maze, extent, runner)?,
        None => {
            let extent = match extent {
                Some(extent) => extent,
                None => Extent::from_points(&series.values, series.column_count)?,
            };
            (Arena::without_walls(extent), Vec::new())
        }
    };
    series.input_paths.extend(input_paths);
    runner
        .run("Building the basis", f64::INFINITY, |context| {
            Basis::new(options.basis.unwrap_or_default(), arena, None, context)
        })
        .map(Arc::new)
}

fn list_finite_positions<'a>(series: &'a TimeSeries) -> impl Iterator<Item = &'a [f64]> {
    series
        .values
        .chunks(series.column_count)
        .filter(|position| position.iter().all(|value| value.is_finite()))
}

/// Returns the number of positions that are outside `arena` or in its walls.
///
/// # Errors
///
/// Fails if there are any. With `has_explicit_extent`, up to 10% are accepted as tracking errors.
pub fn count_out_of_bounds(
    series: &TimeSeries,
    arena: &Arena,
    has_explicit_extent: bool,
) -> Result<usize> {
    let position_count = list_finite_positions(series).count();
    let out_of_bounds_count =
        list_finite_positions(series).filter(|position| !arena.is_accessible(position)).count();
    let max_count = if has_explicit_extent { position_count / 10 } else { 0 };
    if out_of_bounds_count > max_count {
        let data_extent = format_extent(&Extent::from_points(&series.values, series.column_count)?);
        let arena_extent = format_extent(&arena.extent);
        let hint = if arena.has_walls() { ", with the maze's top at the highest y" } else { "" };
        return Err(Error::data(format!(
            "{} of {} are out of bounds",
            format_integer(out_of_bounds_count),
            format_count(position_count, "position")
        ))
        .with_hint(format!(
            "they span {data_extent}, and the arena's `--extent` is {arena_extent}{hint}"
        )));
    }
    Ok(out_of_bounds_count)
}

/// Formats `extent` in the syntax of `--extent`.
fn format_extent(extent: &Extent) -> String {
    let ranges: Vec<_> =
        extent.bounds().iter().map(|bounds| bounds.map(format_float).join(":")).collect();
    ranges.join(",")
}

/// Returns a grid over `arena` whose floor is the visited bins and their neighbours. Nothing was
/// learned about the other bins.
pub fn find_visited_bins(series: &TimeSeries, arena: &Arena) -> Arena {
    let mut bins = arena.subdivide(if series.column_count == 1 {
        TARGET_BIN_COUNT / 8
    } else {
        TARGET_BIN_COUNT
    });
    let mut is_visited = vec![false; bins.is_floor.len()];
    for position in list_finite_positions(series) {
        is_visited[bins.find_bin(position)] = true;
    }
    let is_included = |bin: usize| {
        bins.is_floor[bin]
            && (is_visited[bin]
                || bins.list_adjacent_bins(bin).any(|neighbour| is_visited[neighbour]))
    };
    bins.is_floor = (0..is_visited.len()).map(is_included).collect();
    bins
}
