//! An editable description of an environment, from which its MDP is built.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use srkit_core::message::quote_text;
use srkit_core::{Error, Result};

use super::edit::MdpEdit;
use super::maze::{Maze, MazeDynamics};
use super::mdp::{MAX_REWARD, TabularMdp};

/// A maze or a transition table, which can be edited and then built into a [`TabularMdp`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MdpBuilder(MdpSource);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum MdpSource {
    Maze(Maze),
    Table(TabularMdp),
}

impl From<TabularMdp> for MdpBuilder {
    fn from(mdp: TabularMdp) -> Self {
        Self(MdpSource::Table(mdp))
    }
}

impl MdpBuilder {
    /// Parses a maze: `#` is a wall, `S` a start, and a digit a terminal goal with that reward.
    ///
    /// # Errors
    /// Fails if `text` is not a valid maze, or if `dynamics` are out of range.
    pub fn from_maze_text(text: &str, dynamics: MazeDynamics) -> Result<Self> {
        Maze::new(text, dynamics).map(|maze| Self(MdpSource::Maze(maze)))
    }

    /// Whether it is a maze and not a table.
    pub fn is_maze(&self) -> bool {
        matches!(self.0, MdpSource::Maze(_))
    }

    /// Returns the character of each state of `mdp` in the maze's text, or `None` for a table.
    pub fn get_state_markers(&self, mdp: &TabularMdp) -> Option<Vec<char>> {
        let MdpSource::Maze(maze) = &self.0 else { return None };
        let state_cells = &mdp.maze_layout()?.grid.cell_indices;
        Some(state_cells.iter().map(|&cell| maze.text.symbols[cell as usize].into()).collect())
    }

    /// Checks that an episode can start.
    ///
    /// # Errors
    /// Fails if a maze has no start, or has one in a wall.
    pub fn check_starts(&self) -> Result<()> {
        if let MdpSource::Maze(maze) = &self.0 { maze.check_starts() } else { Ok(()) }
    }

    /// Applies `edit`.
    ///
    /// # Errors
    /// Fails if `edit` names an unknown state, has a reward out of range, or gives walls to a
    /// table.
    pub fn with_edit(mut self, edit: &MdpEdit) -> Result<Self> {
        if let Some((name, _)) =
            edit.rewards.iter().find(|(_, reward)| !(0.0..MAX_REWARD).contains(&reward.abs()))
        {
            return Err(Error::data(format!(
                "the reward of {} must be a finite number under 1e100",
                quote_text(name)
            )));
        }
        match &mut self.0 {
            MdpSource::Maze(maze) => maze.apply_edit(edit)?,
            MdpSource::Table(mdp) => mdp.apply_edit(edit)?,
        }
        Ok(self)
    }

    /// Checks that an agent can continue from the environment of `first_phase` in this one.
    ///
    /// # Errors
    /// Fails unless both are mazes of one size, or both are tables with the same states and
    /// actions.
    pub fn check_compatible(&self, first_phase: &Self) -> Result<()> {
        let get_size = |maze: &Maze| (maze.text.height, maze.text.width);
        match (&first_phase.0, &self.0) {
            (MdpSource::Maze(first_phase), MdpSource::Maze(later))
                if get_size(first_phase) == get_size(later) =>
            {
                Ok(())
            }
            (MdpSource::Table(first_phase), MdpSource::Table(later))
                if first_phase.space == later.space =>
            {
                Ok(())
            }
            (MdpSource::Maze(first_phase), _) => {
                let (height, width) = get_size(first_phase);
                Err(Error::data(format!(
                    "a later world must be a maze of {height}×{width} cells, as the first is"
                )))
            }
            (MdpSource::Table(_), _) => Err(Error::data(
                "a later world must be a table with the first one's states, and their actions",
            )),
        }
    }

    /// Builds the MDP.
    ///
    /// # Errors
    /// Fails if a maze has no floor, or too many cells.
    pub fn build(&self) -> Result<Arc<TabularMdp>> {
        Ok(Self::build_phases(std::slice::from_ref(self))?.remove(0))
    }

    /// Builds the MDPs of several `phases` over the same states. In a maze these are the cells that
    /// are floor in any phase.
    ///
    /// # Errors
    /// Fails if the phases are incompatible, or if a maze has no floor or too many cells.
    pub fn build_phases(phases: &[Self]) -> Result<Vec<Arc<TabularMdp>>> {
        let (mut mazes, mut mdps) = (Vec::new(), Vec::new());
        for phase in phases {
            phase.check_compatible(&phases[0])?;
            match &phase.0 {
                MdpSource::Maze(maze) => mazes.push(maze),
                MdpSource::Table(mdp) => mdps.push(Arc::new(mdp.clone())),
            }
        }
        if !mazes.is_empty() {
            let (space, grid) = Maze::build_space(&mazes)?;
            mdps.extend(mazes.iter().map(|maze| Arc::new(maze.build_mdp(&space, &grid))));
        }
        Ok(mdps)
    }
}

impl TabularMdp {
    fn apply_edit(&mut self, edit: &MdpEdit) -> Result<()> {
        self.dependence.take();
        let states = self.space.states();
        if !edit.walls.is_empty() || !edit.open.is_empty() {
            return Err(Error::data("only a maze has walls")
                .with_hint("give a changed table as the phase's world"));
        }
        for (name, reward) in &edit.rewards {
            let state = states.position(name)?;
            for outcome in &mut self.outcomes {
                if outcome.next == state {
                    outcome.reward = *reward;
                }
            }
            self.entry_rewards[state] = *reward;
            self.drifting_states.retain(|&drifting_state| drifting_state != state);
        }
        if let Some(names) = &edit.terminal {
            self.terminal = states.create_mask(names)?;
            for (state, is_terminal) in self.terminal.iter_mut().enumerate() {
                *is_terminal |= self.space.get_pairs(state).is_empty();
            }
        }
        if !edit.start.is_empty() {
            self.starts =
                edit.start.iter().map(|name| states.position(name)).collect::<Result<_>>()?;
        }
        Ok(())
    }
}
