//! The arena that `features` and `roam` read.

use std::path::PathBuf;

use srkit_core::features::{Arena, Extent};
use srkit_core::{Error, Result, Runner};

use super::{GraphOptions, GraphSource};

/// Lays `maze` over `extent`. Returns the arena and the files that were read.
pub(crate) fn open_arena(
    maze: GraphSource,
    extent: Option<Extent>,
    runner: &Runner,
) -> Result<(Arena, Vec<PathBuf>)> {
    let loaded_graph = maze.open(GraphOptions::default(), runner)?;
    let grid_layout = loaded_graph
        .graph
        .grid_layout()
        .ok_or_else(|| Error::usage("an arena must be a maze or a grid"))?;
    Ok((Arena::from_maze(grid_layout, extent)?, loaded_graph.file.into_iter().collect()))
}
