//! Renders a maze from above.

use srkit_agents::MazeLayout;

use super::color::{Color, get_letter_color};

const WALL_COLOR: Color = [110.0; 3];
const FLOOR_COLOR: Color = [0.0; 3];
const GOAL_COLOR: Color = [0.0, 200.0, 0.0];
const AGENT_COLOR: Color = [255.0; 3];

/// Returns a function from a state to a square RGB image. `markers` has the character of each state
/// in the maze's text.
pub fn create_renderer(
    maze: &MazeLayout,
    markers: &[char],
    image_size: usize,
) -> impl Fn(usize) -> Vec<f32> + use<> {
    let grid = &maze.grid;
    let mut cell_colors = vec![WALL_COLOR; grid.height * grid.width];
    for (&cell, &marker) in grid.cell_indices.iter().zip(markers) {
        cell_colors[cell as usize] = match marker {
            '0'..='9' => GOAL_COLOR,
            _ => get_letter_color(marker).unwrap_or(FLOOR_COLOR),
        };
    }
    let find_cell = |pixel: usize| {
        let (row, column) = (pixel / image_size, pixel % image_size);
        row * grid.height / image_size * grid.width + column * grid.width / image_size
    };
    let pixel_cells: Vec<usize> = (0..image_size * image_size).map(find_cell).collect();
    let state_cells = grid.cell_indices.clone();
    move |state| {
        let agent_cell = state_cells[state] as usize;
        let get_color =
            |&cell: &usize| if cell == agent_cell { AGENT_COLOR } else { cell_colors[cell] };
        pixel_cells.iter().map(get_color).collect::<Vec<_>>().into_flattened()
    }
}
