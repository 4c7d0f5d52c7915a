//! The graph that `solve` and `walk` read.

mod edge_table;
mod matrix_table;
mod reader;
mod weight_column;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use reader::GraphReadMode;
use reader::{
    GraphReader, Graphs, build_weighted_graph, create_direction_error, create_edge_list_error,
    has_weights,
};
use srkit_agents::{BUILT_IN_WORLDS, MdpBuilder};
use srkit_core::markov::{self, AttributedGraph, BUILT_IN_GRAPHS, Graph, Sparse, States};
use srkit_core::message::{alternatives, format_count};
use srkit_core::table::Source;
use srkit_core::{Error, ErrorKind, Result, Runner};
use srkit_files::Input;

use super::header::{Header, warn_of_similar_labels};
use super::{World, WorldOptions, WorldSource};
use crate::GraphOptions;

/// A graph, or a name or table from which one is read.
pub enum GraphSource {
    /// A built-in name such as `karate` or `grid:50x50`, or else a file that holds an edge list, a
    /// square matrix, GraphML or a maze.
    Name(PathBuf),
    /// A maze as text.
    Maze(String),
    /// An edge list or a labelled square matrix in memory.
    Table(Box<dyn Source>),
    /// A matrix of weights. Its states are named by [`GraphOptions::states`], or numbered from 0.
    Weights(Sparse),
    /// A graph that is already built.
    Graph(Graph),
    /// A graph whose weights may be one of its edge attributes.
    Attributed(AttributedGraph),
    /// The transitions of a world under the uniform policy.
    World(Box<World>),
}

impl From<&str> for GraphSource {
    /// Returns a maze if `text` has several lines, and otherwise a name.
    fn from(text: &str) -> Self {
        if text.contains('\n') { Self::Maze(text.into()) } else { Self::Name(text.into()) }
    }
}

/// A graph, with a description of its source and the file that was read.
pub(crate) struct LoadedGraph {
    pub graph: Arc<Graph>,
    pub source: String,
    pub file: Option<PathBuf>,
}

impl GraphSource {
    pub(crate) fn open(self, options: GraphOptions, runner: &Runner) -> Result<LoadedGraph> {
        self.read_graphs(&options, GraphReadMode::Transitions, runner).map(LoadedGraph::from)
    }

    pub(crate) fn read_graphs(
        self,
        options: &GraphOptions,
        graph_use: GraphReadMode,
        runner: &Runner,
    ) -> Result<Graphs> {
        let states = (!options.states.is_empty())
            .then(|| States::new(options.states.clone()))
            .transpose()?;
        let is_built_in = matches!(&self, Self::Name(name) if !name.exists() && name != "-" && name.extension().is_none());
        if options.has_edge_list_options()
            && (is_built_in
                || !matches!(self, Self::Name(_) | Self::Table(_) | Self::Attributed(_)))
        {
            return Err(create_edge_list_error());
        }
        let reader = GraphReader { options, graph_use, runner };
        let mut graphs = match self {
            Self::Name(_) if self.is_non_maze_world() => {
                build_world_graph(&World::read_without_start_check(
                    self.try_into()?,
                    WorldOptions::default(),
                    runner,
                )?)?
            }
            Self::Name(name) => {
                match name.to_str().and_then(|name| build_built_in_graph(name, options)) {
                    Some(graph) => {
                        Graphs::from_single(graph?, format!("the built-in {}", name.display()))
                    }
                    None => Graphs { file: Some(name.clone()), ..reader.read_file(&name)? },
                }
            }
            Self::Maze(text) => Graphs::from_single(parse_maze(&text, options)?, "a maze"),
            Self::Table(source) => reader.read_table(options.file.apply_to(source)?)?,
            Self::Weights(weights) => {
                Graphs::from_single(build_weighted_graph(weights, options)?, "a matrix of weights")
            }
            Self::Graph(graph) if options.directed && !graph.is_directed() => {
                return Err(create_direction_error());
            }
            Self::Graph(graph) => {
                let source = format!(
                    "a graph ({})",
                    if has_weights(&graph) { "weighted" } else { "unweighted" }
                );
                Graphs::from_single(graph, source)
            }
            Self::Attributed(graph) => reader.read_attributed_graph(graph, "a graph")?,
            Self::World(world) => build_world_graph(&world)?,
        };
        if let Some(states) =
            states.filter(|states| states.labels() != graphs.graphs[0].1.states().labels())
        {
            let reorder_graph =
                |(labels, graph): (_, Graph)| Ok((labels, graph.reordered(states.clone())?));
            graphs.graphs = graphs.graphs.into_iter().map(reorder_graph).collect::<Result<_>>()?;
        }
        Ok(graphs)
    }
}

impl From<Graphs> for LoadedGraph {
    fn from(Graphs { mut graphs, source, file }: Graphs) -> Self {
        Self { graph: Arc::new(graphs.swap_remove(0).1), source, file }
    }
}

fn build_built_in_graph(name: &str, options: &GraphOptions) -> Option<Result<Graph>> {
    markov::build_built_in_graph(name, options.directed)
        .or_else(|| MdpBuilder::get_maze_text(name).map(|text| parse_maze(&text, options)))
}

fn build_world_graph(world: &World) -> Result<Graphs> {
    let chain = world.task().build_chain(&world.task().create_uniform_policy())?;
    Ok(Graphs {
        file: world.inputs().first().cloned(),
        ..Graphs::from_single(Graph::clone(chain.graph()), world.source())
    })
}

fn parse_maze(text: &str, options: &GraphOptions) -> Result<Graph> {
    if options.directed {
        return Err(Error::usage("a maze has no direction, so `--directed` does not apply"));
    }
    if options.has_edge_list_options() {
        Err(create_edge_list_error())
    } else {
        markov::parse_maze(text)
    }
}

impl GraphReader<'_> {
    fn read_file(&self, path: &Path) -> Result<Graphs> {
        let name = srkit_files::format_path(path);
        let add_location = |error: Error| error.with_location(&name);
        if let Some(weights) = srkit_files::read_sparse_matrix(path).map_err(add_location)? {
            return Ok(Graphs::from_single(
                build_weighted_graph(weights, self.options)?,
                format!("the sparse matrix in {name}"),
            ));
        }
        let input = self.options.file.open(path).map_err(|error| match error.kind() {
            ErrorKind::Io(std::io::ErrorKind::NotFound) if path.extension().is_none() => {
                let worlds =
                    BUILT_IN_WORLDS.into_iter().filter(|world| !BUILT_IN_GRAPHS.contains(world));
                error.with_hint(alternatives(
                    &name,
                    "built-in graphs",
                    &Vec::from_iter(BUILT_IN_GRAPHS.into_iter().chain(worlds)),
                ))
            }
            _ => error,
        })?;
        match input {
            Input::Text(text) if text.is_xml() => {
                let graph = text
                    .into_text()
                    .and_then(|text| srkit_files::parse_graphml(&text))
                    .map_err(add_location)?;
                self.read_attributed_graph(graph, &format!("the GraphML in {name}"))
                    .map_err(add_location)
            }
            Input::Text(text) if markov::is_maze_text(text.first_lines()) => {
                let graph = text
                    .into_text()
                    .and_then(|text| parse_maze(&text, self.options))
                    .map_err(add_location)?;
                Ok(Graphs::from_single(graph, format!("the maze in {name}")))
            }
            table => self.read_table(table.into_source()),
        }
    }

    fn read_table(&self, source: Box<dyn Source>) -> Result<Graphs> {
        let GraphOptions { from, to, .. } = self.options;
        let endpoint_names = [from.as_deref().unwrap_or("from"), to.as_deref().unwrap_or("to")];
        let header = Header::read(source, &endpoint_names, self.runner)?;
        let graphs = if from.is_some() || to.is_some() || header.has_column("to") {
            self.read_edge_list(header, endpoint_names)?
        } else {
            self.read_matrix_or_edges(header)?
        };
        warn_of_similar_labels(graphs.graphs[0].1.states().labels(), self.runner);
        Ok(graphs)
    }
}

/// Describes `graph`, as in "78 undirected edges among 34 states".
pub(crate) fn describe(graph: &Graph) -> String {
    let kind = if graph.is_directed() { "directed edge" } else { "undirected edge" };
    format!(
        "{} among {}",
        format_count(graph.distinct_edges().count(), kind),
        format_count(graph.states().len(), "state")
    )
}

impl TryFrom<GraphSource> for WorldSource {
    type Error = Error;

    fn try_from(source: GraphSource) -> Result<Self> {
        Ok(match source {
            GraphSource::Name(name) => {
                name.to_str().map_or_else(|| Self::Name(name.clone()), Self::from)
            }
            GraphSource::Maze(text) => Self::Maze(text),
            GraphSource::Table(table) => Self::Table(table),
            GraphSource::World(world) => Self::World(world),
            _ => {
                return Err(Error::usage(
                    "a world must be a name, a maze, or a table with actions, and a graph has none",
                ));
            }
        })
    }
}

impl GraphSource {
    /// Whether the source is a world that is not also a graph. A maze is both: without a policy it
    /// is the graph of its floor cells.
    pub(crate) fn is_non_maze_world(&self) -> bool {
        let is_task = |name: &str| {
            BUILT_IN_WORLDS.contains(&name) && MdpBuilder::get_maze_text(name).is_none()
        };
        matches!(self, Self::World(_))
            || matches!(self, Self::Name(name) if name.to_str().is_some_and(is_task))
    }
}
