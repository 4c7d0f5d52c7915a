//! Builds an MDP from a maze's text.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::check::check_fraction;
use srkit_core::markov::{GridLayout, MazeText, States};
use srkit_core::message::quote_text;
use srkit_core::table::Label;
use srkit_core::{Error, Result};

use super::edit::MdpEdit;
use super::mdp::{MAX_REWARD, MazeLayout, TabularMdp, TransitionOutcome};
use crate::StateActionSpace;

/// A maze's actions, each with its row offset and column offset.
pub const MOVES: [(&str, [isize; 2]); 4] =
    [("up", [-1, 0]), ("right", [0, 1]), ("down", [1, 0]), ("left", [0, -1])];

/// The parameters that apply to every step in a maze.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MazeDynamics {
    /// The probability that a move goes in one of the three other directions.
    pub slip: f64,
    /// The reward of every step, which is added to that of the cell entered.
    pub step_reward: f64,
}

/// A maze in one phase. `walls`, `rewards` and `terminal` are indexed by cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Maze {
    #[serde(rename = "drawing")]
    pub text: MazeText,
    pub walls: Vec<bool>,
    rewards: Vec<f64>,
    terminal: Vec<bool>,
    starts: Vec<usize>,
    #[serde(rename = "terrain")]
    dynamics: MazeDynamics,
}

impl Maze {
    pub fn new(text: &str, dynamics: MazeDynamics) -> Result<Self> {
        check_fraction("slip", dynamics.slip)?;
        if !(0.0..MAX_REWARD).contains(&dynamics.step_reward.abs()) {
            return Err(Error::usage("`--step-reward` must be a finite number under 1e100"));
        }
        let parsed_text = MazeText::parse(text)?;
        let markers = &parsed_text.symbols;
        Ok(Self {
            walls: markers.iter().map(|&marker| marker == b'#').collect(),
            rewards: markers
                .iter()
                .map(|&marker| char::from(marker).to_digit(10).map_or(0.0, f64::from))
                .collect(),
            terminal: markers.iter().map(u8::is_ascii_digit).collect(),
            starts: (0..markers.len()).filter(|&cell| markers[cell] == b'S').collect(),
            dynamics,
            text: parsed_text,
        })
    }

    pub fn apply_edit(&mut self, edit: &MdpEdit) -> Result<()> {
        for (names, is_wall) in [(&edit.open, false), (&edit.walls, true)] {
            for cell in self.resolve_cells(names)? {
                self.walls[cell] = is_wall;
            }
        }
        for (name, reward) in &edit.rewards {
            for cell in self.resolve_floor_cells(std::slice::from_ref(name))? {
                self.rewards[cell] = *reward;
            }
        }
        if let Some(names) = &edit.terminal {
            let cells = self.resolve_floor_cells(names)?;
            self.terminal.fill(false);
            for cell in cells {
                self.terminal[cell] = true;
            }
        }
        if !edit.start.is_empty() {
            self.starts = self.resolve_floor_cells(&edit.start)?;
        }
        Ok(())
    }

    pub fn check_starts(&self) -> Result<()> {
        match self.starts.iter().find(|&&cell| self.walls[cell]) {
            Some(&cell) => Err(Error::data(format!(
                "the start {} is a wall",
                quote_text(self.text.format_cell_label(cell))
            ))),
            None if self.starts.is_empty() => Err(Error::data("the maze has no start")
                .with_hint("mark one with S, or name one with `--start`")),
            None => Ok(()),
        }
    }

    /// Returns the cells that `names` refer to. A name is a coordinate such as `r2c5`, or a letter
    /// or digit in the maze's text.
    fn resolve_cells(&self, names: &[Label]) -> Result<Vec<usize>> {
        let MazeText { height, width, symbols: markers } = &self.text;
        let parse_coordinate = |name: &str| {
            let (row, column) = name.strip_prefix('r')?.split_once('c')?;
            let [row, column] =
                [row, column].map(|number| number.parse::<usize>().ok()?.checked_sub(1));
            Some(row.filter(|row| row < height)? * width + column.filter(|column| column < width)?)
        };
        let mut cells = Vec::new();
        for name in names.iter().map(Label::to_string) {
            let previous_count = cells.len();
            if let Some(cell) = parse_coordinate(&name) {
                cells.push(cell);
            }
            cells.extend((0..markers.len()).filter(|&cell| name.as_bytes() == [markers[cell]]));
            if cells.len() == previous_count {
                return Err(Error::data(format!("the maze has no cell {}", quote_text(name)))
                    .with_hint(format!(
                        "give a cell from r1c1 to r{height}c{width}, or a character of the maze"
                    )));
            }
        }
        Ok(cells)
    }

    /// Returns the cells that `names` refer to, and checks that none is a wall.
    fn resolve_floor_cells(&self, names: &[Label]) -> Result<Vec<usize>> {
        let cells = self.resolve_cells(names)?;
        match cells.iter().find(|&&cell| self.walls[cell]) {
            Some(&cell) => Err(Error::data(format!(
                "the cell {} is a wall",
                quote_text(self.text.format_cell_label(cell))
            ))),
            None => Ok(cells),
        }
    }

    /// Returns the space and the grid layout of the cells that are floor in any of `mazes`, which
    /// must be of one size.
    pub fn build_space(mazes: &[&Self]) -> Result<(Arc<StateActionSpace>, GridLayout)> {
        let (states, grid) =
            mazes[0].text.build_floor_layout(|cell| mazes.iter().any(|maze| !maze.walls[cell]))?;
        let actions = States::new(MOVES.map(|(name, _)| Label::from(name)))?;
        Ok((Arc::new(StateActionSpace::with_all_pairs(states, actions)?), grid))
    }

    pub fn build_mdp(&self, space: &Arc<StateActionSpace>, grid: &GridLayout) -> TabularMdp {
        let MazeDynamics { slip, step_reward } = self.dynamics;
        let list_state_cells = || grid.cell_indices.iter().map(|&cell| cell as usize);
        let mut cell_states = vec![0; self.walls.len()];
        for (state, cell) in list_state_cells().enumerate() {
            cell_states[cell] = state;
        }
        // Returns `None` if the move is blocked.
        let find_neighbor = |cell: usize, [row_offset, column_offset]: [isize; 2]| {
            let row = (cell / grid.width).checked_add_signed(row_offset)?;
            let column = (cell % grid.width).checked_add_signed(column_offset)?;
            let neighbor = row * grid.width + column;
            let is_inside = row < grid.height && column < grid.width;
            (is_inside && !self.walls[neighbor] && !self.walls[cell]).then_some(neighbor)
        };
        let (mut outcome_offsets, mut outcomes) = (vec![0], Vec::new());
        for cell in list_state_cells() {
            for (_, intended_offset) in MOVES {
                for (_, offset) in MOVES {
                    let probability =
                        if offset == intended_offset { 1.0 - slip } else { slip / 3.0 };
                    if probability > 0.0 {
                        let next_cell = find_neighbor(cell, offset).unwrap_or(cell);
                        let (next, reward) =
                            (cell_states[next_cell], step_reward + self.rewards[next_cell]);
                        outcomes.push(TransitionOutcome {
                            next,
                            probability,
                            reward,
                            terminates: false,
                        });
                    }
                }
                outcome_offsets.push(outcomes.len() as u32);
            }
        }
        TabularMdp {
            space: space.clone(),
            outcome_offsets,
            outcomes,
            terminal: list_state_cells().map(|cell| self.terminal[cell]).collect(),
            starts: self.starts.iter().map(|&cell| cell_states[cell]).collect(),
            entry_rewards: list_state_cells()
                .map(|cell| step_reward + self.rewards[cell])
                .collect(),
            drifting_states: Vec::new(),
            dependence: Default::default(),
            maze_layout: Some(MazeLayout {
                grid: grid.clone(),
                is_wall: list_state_cells().map(|cell| self.walls[cell]).collect(),
            }),
        }
    }
}
