//! States, graphs, Markov chains, and observed or simulated sequences.

mod builtin;
mod chain;
mod edge_list;
mod experience;
mod graph;
mod maze;
mod named_column;
mod reachability;
mod sparse;
mod walk;

pub use builtin::{BUILT_IN_GRAPHS, FOUR_ROOMS, build_built_in_graph};
pub use chain::Chain;
pub use edge_list::{AttributedGraph, EdgeList, Repeats};
pub use experience::{
    EncodedSequence, Experience, ObservationCounts, Observations, StateColumns, split_groups,
};
pub use graph::{Graph, GridLayout};
pub use maze::{MazeText, is_maze_text, parse_maze};
pub use named_column::NamedColumn;
pub use sparse::Sparse;
pub use walk::{SampledTransitions, sample_random_walk, sample_shuffled_edges};

pub use crate::table::states::States;
