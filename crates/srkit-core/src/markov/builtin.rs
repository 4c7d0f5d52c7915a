//! The built-in graphs. Their states are numbered from 1, except in a maze.

use super::maze::iter_adjacent_cells;
use super::{Graph, GridLayout, Sparse, States, parse_maze};
use crate::message::quote_text;
use crate::{Error, Result};

/// An example of each built-in graph's name.
pub const BUILT_IN_GRAPHS: [&str; 8] = [
    "karate",
    "community",
    "four-rooms",
    "path:5",
    "ring:20",
    "grid:50x50",
    "lattice:3x5",
    "tree:4",
];

/// The adjacency list of Zachary's (1977) karate club: each member's neighbours with a higher
/// number.
const KARATE_EDGES: &[(usize, &[usize])] = &[
    (1, &[2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 14, 18, 20, 22, 32]),
    (2, &[3, 4, 8, 14, 18, 20, 22, 31]),
    (3, &[4, 8, 9, 10, 14, 28, 29, 33]),
    (4, &[8, 13, 14]),
    (5, &[7, 11]),
    (6, &[7, 11, 17]),
    (7, &[17]),
    (9, &[31, 33, 34]),
    (10, &[34]),
    (14, &[34]),
    (15, &[33, 34]),
    (16, &[33, 34]),
    (19, &[33, 34]),
    (20, &[34]),
    (21, &[33, 34]),
    (23, &[33, 34]),
    (24, &[26, 28, 30, 33, 34]),
    (25, &[26, 28, 32]),
    (26, &[32]),
    (27, &[30, 34]),
    (28, &[34]),
    (29, &[32, 34]),
    (30, &[33, 34]),
    (31, &[33, 34]),
    (32, &[33, 34]),
    (33, &[34]),
];

/// The map of Sutton, Precup and Singh (1999).
pub const FOUR_ROOMS: &str = "
    #############
    #.....#.....#
    #.....#.....#
    #...........#
    #.....#.....#
    #.....#.....#
    ##.####.....#
    #.....###.###
    #.....#.....#
    #.....#.....#
    #...........#
    #.....#.....#
    #############";

/// Builds the graph called `name`, or returns `None` if it is not a built-in graph.
///
/// `is_directed` directs the edges of a path, a ring or a tree toward higher numbers.
///
/// # Errors
///
/// Fails if the sizes in `name` are invalid or too large, or if `is_directed` is set for another
/// graph.
pub fn build_built_in_graph(name: &str, is_directed: bool) -> Option<Result<Graph>> {
    let lowercase_name = name.to_lowercase();
    let (family, sizes) = lowercase_name.split_once(':').unwrap_or((&lowercase_name, ""));
    let example =
        BUILT_IN_GRAPHS.iter().find(|example| example.split(':').next() == Some(family))?;
    let sizes: Vec<usize> =
        sizes.split_terminator(['x', '×']).map(|size| size.trim().parse().unwrap_or(0)).collect();
    let create_syntax_error = || {
        Error::usage(format!("{} is not a graph", quote_text(name)))
            .with_hint(format!("write it like {example}"))
    };
    let graph = match (family, &sizes[..]) {
        _ if sizes.contains(&0) => Err(create_syntax_error()),
        ("path", &[state_count]) => build_path(state_count, is_directed),
        ("ring", &[state_count]) => build_ring(state_count, is_directed),
        ("tree", &[depth]) => build_tree(depth, 2, is_directed),
        ("tree", &[depth, branching_factor]) if branching_factor > 1 => {
            build_tree(depth, branching_factor, is_directed)
        }
        ("karate", []) => build_karate(),
        ("community", []) => build_community(),
        ("four-rooms", []) => parse_maze(FOUR_ROOMS),
        ("grid", &[height, width]) => {
            build_grid(height, width, |cell| iter_adjacent_cells(cell, height, width))
        }
        ("lattice", []) => build_lattice(3, 5),
        ("lattice", &[height, width]) => build_lattice(height, width),
        _ => Err(create_syntax_error()),
    };
    Some(graph.and_then(|graph| {
        if is_directed && !matches!(family, "path" | "ring" | "tree") {
            return Err(Error::usage(format!("{family} has no direction"))
                .with_hint("`--directed` is for a path, a ring, a tree or an edge list"));
        }
        Ok(graph.directed(is_directed))
    }))
}

fn build_numbered_graph<List: IntoIterator<Item = usize>>(
    state_count: usize,
    get_neighbors: impl Fn(usize) -> List,
) -> Result<Graph> {
    Sparse::check_available_memory(state_count as f64, state_count as f64 * 4.0)?;
    Graph::new(States::numbered(1, state_count), Sparse::from_neighbors(state_count, get_neighbors))
}

fn build_karate() -> Result<Graph> {
    let is_listed = |from, to| {
        KARATE_EDGES
            .iter()
            .any(|(member, neighbors)| *member == from + 1 && neighbors.contains(&(to + 1)))
    };
    build_numbered_graph(34, |from| {
        (0..34).filter(move |&to| is_listed(from, to) || is_listed(to, from))
    })
}

/// Builds the graph of Schapiro and colleagues (2013): three communities of five states, whose
/// first and last states are joined to the adjacent communities instead of to each other.
fn build_community() -> Result<Graph> {
    build_numbered_graph(15, |state| {
        let (first_state, last_state) = (state - state % 5, state - state % 5 + 4);
        (first_state..=last_state).filter(move |&neighbor| neighbor != state).map(move |neighbor| {
            match (state - first_state, neighbor - first_state) {
                (0, 4) => (first_state + 14) % 15,
                (4, 0) => (last_state + 1) % 15,
                _ => neighbor,
            }
        })
    })
}

fn build_path(state_count: usize, is_directed: bool) -> Result<Graph> {
    build_numbered_graph(state_count, |state| {
        iter_adjacent_cells(state, 1, state_count)
            .filter(move |&neighbor| !is_directed || neighbor > state)
    })
}

fn build_ring(state_count: usize, is_directed: bool) -> Result<Graph> {
    let degree = if is_directed { 1 } else { 2 };
    build_numbered_graph(state_count, |state| {
        [(state + 1) % state_count, (state + state_count - 1) % state_count]
            .into_iter()
            .take(degree)
    })
}

fn build_tree(depth: usize, branching_factor: usize, is_directed: bool) -> Result<Graph> {
    let state_count = (0..depth.min(64)).fold(1usize, |state_count, _| {
        state_count.saturating_mul(branching_factor).saturating_add(1)
    });
    build_numbered_graph(state_count, |state| {
        let parent = (state > 0 && !is_directed).then(|| (state - 1) / branching_factor);
        (state * branching_factor + 1..state_count.min((state + 1) * branching_factor + 1))
            .chain(parent)
    })
}

/// Builds a grid with periodic boundaries.
fn build_lattice(height: usize, width: usize) -> Result<Graph> {
    build_grid(height, width, |cell| {
        let offsets = [(height - 1, 0), (1, 0), (0, width - 1), (0, 1)].into_iter();
        let neighbors = offsets.map(move |(row_offset, column_offset)| {
            (cell / width + row_offset) % height * width + (cell + column_offset) % width
        });
        neighbors.filter(move |&neighbor| neighbor != cell)
    })
}

fn build_grid<List: IntoIterator<Item = usize>>(
    height: usize,
    width: usize,
    get_neighbors: impl Fn(usize) -> List,
) -> Result<Graph> {
    let state_count = height.saturating_mul(width);
    build_numbered_graph(state_count, get_neighbors)?.with_cells(GridLayout {
        height,
        width,
        cell_indices: (0..state_count as u32).collect(),
    })
}
