//! The world that agents act in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_agents::{BUILT_IN_WORLDS, MazeDynamics, MdpBuilder, MdpEdit, Simulation, TabularMdp};
use srkit_core::markov::{self};
use srkit_core::message::{alternatives, format_count};
use srkit_core::table::{Categorical, Column, Source, Table};
use srkit_core::{Error, ErrorKind, Result, Runner};
use srkit_files::{Input, ReadOptions};

use super::world_table::read_world_table;
use crate::WorldOptions;
use crate::format::json;
use crate::format::snapshot;

/// A world, or a name or table from which one is read.
pub enum WorldSource {
    /// A built-in name such as `four-rooms`, or else a file that holds a maze or a task's table.
    Name(PathBuf),
    /// A maze as text.
    Maze(String),
    /// A table of `state,action,next,probability,reward` in memory.
    Table(Box<dyn Source>),
    /// A world that has been read.
    World(Box<World>),
}

impl From<&str> for WorldSource {
    /// Returns a maze if `text` has several lines or is a one-line corridor with a start, and
    /// otherwise a name.
    fn from(text: &str) -> Self {
        let has_floor = text.contains("..");
        let is_corridor = text.contains('S')
            && text.chars().all(|character| {
                "S.#0123456789".contains(character)
                    || (has_floor && character.is_ascii_alphabetic())
            });
        if text.contains('\n') || is_corridor {
            Self::Maze(text.into())
        } else {
            Self::Name(text.into())
        }
    }
}

/// A maze or a task, with its exact model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct World {
    #[serde(rename = "design")]
    pub(crate) builder: MdpBuilder,
    #[serde(rename = "terrain")]
    pub(crate) dynamics: MazeDynamics,
    #[serde(rename = "task")]
    mdp: Arc<TabularMdp>,
    source: String,
    inputs: Vec<PathBuf>,
}

impl World {
    /// Reads a world.
    ///
    /// # Errors
    ///
    /// Fails, with the location, if a maze is ragged or has no start, or if an action's
    /// probabilities do not sum to 1.
    pub fn new(source: WorldSource, options: WorldOptions, runner: &Runner) -> Result<Self> {
        let world = Self::read_without_start_check(source, options, runner)?;
        world.builder.check_starts().map_err(|error| error.with_location(&world.source))?;
        Ok(world)
    }

    /// Reads a world without checking that it has a start state.
    pub(crate) fn read_without_start_check(
        source: WorldSource,
        options: WorldOptions,
        runner: &Runner,
    ) -> Result<Self> {
        let WorldOptions { slip, step_reward, start, terminal, file } = options;
        let (has_dynamics, dynamics) = (
            slip.or(step_reward).is_some(),
            MazeDynamics { slip: slip.unwrap_or(0.0), step_reward: step_reward.unwrap_or(0.0) },
        );
        let mut world = match source {
            WorldSource::World(_) if has_dynamics => {
                return Err(Error::usage(
                    "give `--slip` and `--step-reward` when the world is made",
                ));
            }
            source => source.open(dynamics, Path::new(""), &file, runner)?,
        };
        if has_dynamics && !world.builder.is_maze() {
            return Err(Error::usage("`--slip` and `--step-reward` apply only to a maze"));
        }
        if !start.is_empty() || !terminal.is_empty() {
            let edit = MdpEdit {
                start,
                terminal: Some(terminal).filter(|names| !names.is_empty()),
                ..MdpEdit::default()
            };
            world.builder = world
                .builder
                .with_edit(&edit)
                .map_err(|error| error.with_location(&world.source))?;
            world.mdp = world.builder.build()?;
        }
        Ok(world)
    }

    /// Returns the exact model.
    pub fn task(&self) -> &Arc<TabularMdp> {
        &self.mdp
    }

    /// Returns the model as a table of `state,action,next,probability,reward`, without the actions
    /// of terminal states.
    ///
    /// It also has the column `terminated` if any transition terminates in a state that is not
    /// terminal.
    pub fn table(&self) -> Result<Table> {
        let (mdp, space, mut table) = (&self.mdp, self.mdp.space(), Table::default());
        let rows: Vec<_> = mdp
            .list_non_terminal_pairs()
            .flat_map(|pair| mdp.get_outcomes(pair).iter().map(move |outcome| (pair, outcome)))
            .collect();
        crate::output::push_state_action_columns(
            &mut table,
            space,
            rows.iter().map(|(pair, _)| *pair),
        )?;
        let next_states = rows.iter().map(|(_, outcome)| outcome.next as u32).collect();
        table.push(
            "next",
            Column::Labels(Categorical::from_levels(space.states().labels().clone(), next_states)),
        )?;
        table.push(
            "probability",
            Column::Numbers(rows.iter().map(|(_, outcome)| outcome.probability).collect()),
        )?;
        table.push(
            "reward",
            Column::Numbers(rows.iter().map(|(_, outcome)| outcome.reward).collect()),
        )?;
        if !mdp.terminates_by_state() {
            table.push(
                "terminated",
                Column::from_counts(rows.iter().map(|(_, outcome)| mdp.terminates(outcome).into())),
            )?;
        }
        Ok(table)
    }

    /// Returns a one-line description of what was read.
    pub fn summary(&self) -> String {
        let (mdp, space) = (&self.mdp, self.mdp.space());
        let state_count = space.states().len();
        let terminal_count = (0..state_count).filter(|&state| mdp.is_terminal(state)).count();
        format!(
            "Read {} ({}, {terminal_count} terminal) and {} from {}",
            format_count(state_count, "state"),
            format_count(mdp.starts().len(), "start"),
            format_count(space.actions().len(), "action"),
            self.source
        )
    }

    /// Serialises the world, to send it to another process.
    ///
    /// # Errors
    ///
    /// Fails if the world cannot be encoded as JSON.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        json::to_bytes(self)
    }

    /// Deserialises the output of [`World::to_bytes`].
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        json::from_bytes(bytes)
    }

    /// Serialises a `simulation` of a world in mid-episode, with its random number generator.
    pub fn serialize_simulation(simulation: &Simulation) -> Result<Vec<u8>> {
        snapshot::SIMULATION.serialize_state(simulation)
    }

    /// Deserialises the output of [`World::serialize_simulation`].
    ///
    /// # Errors
    ///
    /// Fails if `bytes` are corrupt, or are in a later format.
    pub fn deserialize_simulation(bytes: &[u8]) -> Result<Simulation> {
        snapshot::SIMULATION.deserialize_state(bytes)
    }

    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }
}

impl WorldSource {
    /// Reads the world. A relative path is resolved against `base_directory`.
    pub(crate) fn open(
        self,
        dynamics: MazeDynamics,
        base_directory: &Path,
        options: &ReadOptions,
        runner: &Runner,
    ) -> Result<World> {
        let mut inputs = Vec::new();
        let (builder, source) = match self {
            Self::World(world) => return Ok(*world),
            Self::Maze(text) => (MdpBuilder::from_maze_text(&text, dynamics)?, "a maze".into()),
            Self::Table(table) => read_world_table(options.apply_to(table)?, runner)?,
            Self::Name(name) => {
                match name.to_str().and_then(|name| MdpBuilder::from_name(name, dynamics)) {
                    Some(builder) => (builder?, format!("the built-in {}", name.display())),
                    None => {
                        inputs.push(base_directory.join(name));
                        read_world_file(&inputs[0], dynamics, options, runner)?
                    }
                }
            }
        };
        let mdp = builder.build().map_err(|error| error.with_location(&source))?;
        Ok(World { builder, dynamics, mdp, source, inputs })
    }
}

fn read_world_file(
    path: &Path,
    dynamics: MazeDynamics,
    options: &ReadOptions,
    runner: &Runner,
) -> Result<(MdpBuilder, String)> {
    let name = srkit_files::format_path(path);
    let input = options.open(path).map_err(|error| match error.kind() {
        ErrorKind::Io(std::io::ErrorKind::NotFound) if path.extension().is_none() => {
            error.with_hint(alternatives(&name, "built-in worlds", &BUILT_IN_WORLDS))
        }
        _ => error,
    })?;
    match input {
        Input::Text(text) if markov::is_maze_text(text.first_lines()) => {
            let builder =
                text.into_text().and_then(|text| MdpBuilder::from_maze_text(&text, dynamics));
            let add_location = |error: Error| {
                if error.kind() == ErrorKind::Usage { error } else { error.with_location(&name) }
            };
            Ok((builder.map_err(add_location)?, format!("the maze in {name}")))
        }
        table => read_world_table(table.into_source(), runner),
    }
}
