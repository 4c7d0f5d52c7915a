//! Parsing mazes from text.

use serde::{Deserialize, Serialize};

use super::{Graph, GridLayout, Sparse, States};
use crate::message::quote_text;
use crate::table::Label;
use crate::{Error, Result};

/// Whether `text` is a maze, valid or not, and so is not a table.
pub fn is_maze_text(text: &str) -> bool {
    let symbol_count = text.matches(['#', '.']).count();
    let visible_count = text.chars().filter(|character| !character.is_whitespace()).count();
    let has_separators = text.lines().any(|line| line.trim().contains([',', ';', '\t', '|', ' ']));
    symbol_count > 0 && (!has_separators || 2 * symbol_count >= visible_count)
}

/// Parses a maze: `#` is a wall, and `.`, a space, a letter or a digit is floor.
///
/// Each floor cell is a state named by its row and column from 1, as in `r2c5`, and is joined to
/// the four adjacent floor cells. `S` marks the start state. Blank lines, an indent that is common
/// to all rows, and a space between every two cells are ignored.
///
/// # Errors
///
/// Fails if [`MazeText::parse`] does, or if the maze has no floor.
///
/// # Examples
///
/// ```
/// # use srkit_core::markov::parse_maze;
/// assert_eq!(parse_maze("S.#\n#..")?.states().len(), 4);
/// assert!(parse_maze("S.#\n#.").unwrap_err().to_string().starts_with("line 2"));
/// # Ok::<(), srkit_core::Error>(())
/// ```
pub fn parse_maze(text: &str) -> Result<Graph> {
    let maze_text = MazeText::parse(text)?;
    let (states, layout) = maze_text.build_floor_layout(|cell| maze_text.symbols[cell] != b'#')?;
    let mut state_by_cell = vec![None; maze_text.symbols.len()];
    for (state, &cell) in layout.cell_indices.iter().enumerate() {
        state_by_cell[cell as usize] = Some(state);
    }
    let edges = Sparse::from_neighbors(states.len(), |state| {
        iter_adjacent_cells(layout.cell_indices[state] as usize, layout.height, layout.width)
            .filter_map(|cell| state_by_cell[cell])
    });
    let mut graph = Graph::new(states, edges)?;
    graph.start_state =
        layout.cell_indices.iter().position(|&cell| maze_text.symbols[cell as usize] == b'S');
    graph.with_cells(layout)
}

/// The characters of a maze.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MazeText {
    /// The number of rows.
    pub height: usize,
    /// The number of columns.
    pub width: usize,
    /// The ASCII character of each cell, in row-major order.
    #[serde(rename = "marks")]
    pub symbols: Vec<u8>,
}

impl MazeText {
    /// Parses the rows of `text`.
    ///
    /// # Errors
    ///
    /// Fails, with the location, on a ragged row or a character that [`parse_maze`] does not allow.
    /// Also fails if the walls appear to be drawn with a character other than `#`.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n");
        let lines: Vec<_> = (1..)
            .zip(text.split(['\n', '\r']).map(str::trim_end))
            .filter(|(_, line)| !line.is_empty())
            .collect();
        let indent = lines
            .iter()
            .map(|(_, line)| line.len() - line.trim_start_matches([' ', '\t']).len())
            .min()
            .unwrap_or(0);
        let width = lines.first().map_or(0, |(_, line)| line.len() - indent);
        let mut symbols = Vec::new();
        for (line_number, line) in &lines {
            let is_invalid = |character: &char| {
                !character.is_ascii_alphanumeric() && !"#. ".contains(*character)
            };
            if let Some((column, character)) =
                line.chars().enumerate().skip(indent).find(|(_, character)| is_invalid(character))
            {
                let hint = "a wall is #, and every other cell is a full stop, a space, \
                            a letter or a digit";
                return Err(Error::data(format!("a maze cannot hold {}", quote_text(character)))
                    .with_hint(hint)
                    .with_location(format!("line {line_number}, column {}", column + 1)));
            }
            if line.len() - indent != width {
                let message = format!(
                    "this row of the maze is {} cells wide, but the first is {width}",
                    line.len() - indent
                );
                return Err(Error::data(message).with_location(format!("line {line_number}")));
            }
            symbols.extend_from_slice(&line.as_bytes()[indent..]);
        }
        // Spaces between all cells are padding that makes the text look square.
        let is_spaced = width > 2
            && symbols
                .chunks(width)
                .all(|row| row.iter().skip(1).step_by(2).all(|&symbol| symbol == b' '));
        let maze_text = if is_spaced {
            let unspaced_symbols =
                symbols.chunks(width).flat_map(|row| row.iter().step_by(2).copied()).collect();
            Self { height: lines.len(), width: width.div_ceil(2), symbols: unspaced_symbols }
        } else {
            Self { height: lines.len(), width, symbols }
        };
        match maze_text.find_wall_substitute() {
            Some(symbol) => {
                let symbol = quote_text(symbol as char);
                let message = format!("the maze has no #, and {symbol} seems to mark its walls");
                let hint = "walls are drawn with #, and a letter or a digit is floor; \
                            if it is floor, add a border of #";
                Err(Error::data(message).with_hint(hint))
            }
            None => Ok(maze_text),
        }
    }

    /// In a maze without `#`, returns a letter or digit that fills most of the border, or a
    /// repeated `W` or `X`.
    fn find_wall_substitute(&self) -> Option<u8> {
        if self.height < 2 || self.symbols.contains(&b'#') {
            return None;
        }
        let (mut total_counts, mut border_counts) = ([0; 128], [0; 128]);
        for (cell, &symbol) in self.symbols.iter().enumerate() {
            total_counts[symbol as usize] += 1;
            border_counts[symbol as usize] +=
                usize::from(iter_adjacent_cells(cell, self.height, self.width).count() < 4);
        }
        let border_length: usize = border_counts.iter().sum();
        (0..128).filter(u8::is_ascii_alphanumeric).find(|&symbol| {
            let fills_border = self.height.min(self.width) > 2
                && 2 * border_counts[symbol as usize] > border_length;
            fills_border || (b"WXx".contains(&symbol) && total_counts[symbol as usize] > 1)
        })
    }

    /// Returns the label of `cell`: its row and column from 1, as in `r2c5`.
    pub fn format_cell_label(&self, cell: usize) -> Label {
        format!("r{}c{}", cell / self.width + 1, cell % self.width + 1).into()
    }

    /// Returns the cells that satisfy `is_floor`, as states and their layout.
    ///
    /// # Errors
    ///
    /// Fails if no cell does.
    pub fn build_floor_layout(
        &self,
        is_floor: impl Fn(usize) -> bool,
    ) -> Result<(States, GridLayout)> {
        let state_cells: Vec<u32> =
            (0..self.symbols.len() as u32).filter(|&cell| is_floor(cell as usize)).collect();
        if state_cells.is_empty() {
            return Err(Error::data("the maze has no floor"));
        }
        let states = States::new_unchecked(
            state_cells.iter().map(|&cell| self.format_cell_label(cell as usize)).collect(),
        );
        Ok((
            states,
            GridLayout { height: self.height, width: self.width, cell_indices: state_cells },
        ))
    }
}

/// Iterates over the up to four neighbours of `cell` in a grid, in increasing order.
pub(super) fn iter_adjacent_cells(
    cell: usize,
    height: usize,
    width: usize,
) -> impl Iterator<Item = usize> {
    let (row, column) = (cell / width, cell % width);
    let up_and_left = [(row > 0).then(|| cell - width), (column > 0).then(|| cell - 1)];
    let right_and_down =
        [(column + 1 < width).then_some(cell + 1), (row + 1 < height).then_some(cell + width)];
    up_and_left.into_iter().chain(right_and_down).flatten()
}
