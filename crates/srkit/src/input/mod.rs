//! Resolves paths, built-in names and in-memory tables to validated input.

mod arena;
mod columns;
mod data;
mod experience;
mod feature_table;
mod graph;
mod header;
pub mod lists;
mod options;
mod policy;
mod record;
mod rewards;
mod rows;
mod summary;
mod table;
mod trials;
mod weights;
mod world;
mod world_table;

pub(crate) use arena::open_arena;
pub(crate) use columns::SelectedColumns;
pub use data::Data;
pub(crate) use data::describe_sources;
pub(crate) use feature_table::FeatureTable;
pub use graph::GraphSource;
pub(crate) use graph::{GraphReadMode, LoadedGraph, describe as describe_graph};
pub(crate) use header::{Header, contains_name, warn_of_similar_labels};
pub use options::{ColumnNames, GraphOptions, InputOptions, WorldOptions};
pub use policy::PolicySource;
pub(crate) use record::{InputRecord, OriginalRows};
pub use rewards::Rewards;
pub(crate) use rows::RowSelector;
pub(crate) use summary::InputSummary;
pub use table::TableSource;
pub(crate) use weights::{WeightTable, find_feature};
pub use world::{World, WorldSource};
