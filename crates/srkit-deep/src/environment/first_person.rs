//! Renders a maze in first person, by casting a ray for each column of pixels.
//!
//! A pose is a position and a heading, with the index `position * HEADING_COUNT + heading`.

use std::sync::Arc;

use srkit_agents::{MOVES, MazeLayout, MdpBuilder, MdpEdit, TabularMdp, TransitionTable};
use srkit_core::table::Label;
use srkit_core::{Error, Result};

use super::color::{Color, generate_color, get_letter_color};

const HEADING_COUNT: usize = MOVES.len();
const SKY_COLOR: Color = [20.0, 20.0, 40.0];
const FLOOR_COLOR: Color = [50.0; 3];
const GOAL_COLOR: Color = [0.0, 255.0, 0.0];

/// Returns the MDP over the poses in `maze_mdp`, with states such as `r2c5-up`, and a function from
/// each of its states to a square RGB image. `markers` has the character of each position in the
/// maze's text.
///
/// # Errors
/// Fails if every position is terminal.
pub fn create_mdp_and_renderer(
    maze_mdp: &TabularMdp,
    maze: &MazeLayout,
    markers: &[char],
    image_size: usize,
) -> Result<(Arc<TabularMdp>, impl Fn(usize) -> Vec<f32> + use<>)> {
    let positions = maze_mdp.space().states().labels();
    let pose_names: Vec<String> = positions
        .iter()
        .flat_map(|position| MOVES.map(|(heading, _)| format!("{position}-{heading}")))
        .collect();
    let mdp = build_pose_mdp(maze_mdp, &pose_names)?;

    let mut state_poses = vec![0; mdp.space().states().len()];
    for (pose, name) in pose_names.iter().enumerate() {
        if let Some(state) = mdp.space().states().find(&name.as_str().into()) {
            state_poses[state] = pose;
        }
    }
    let grid = &maze.grid;
    let mut cell_markers = vec![None; grid.height * grid.width];
    for (&cell, &marker) in grid.cell_indices.iter().zip(markers) {
        cell_markers[cell as usize] = Some(marker);
    }
    let scene = MazeGeometry { cell_markers, width: grid.width, image_size };
    let position_cells = grid.cell_indices.clone();
    let render_state = move |state: usize| {
        let pose = state_poses[state];
        scene.render_view(position_cells[pose / HEADING_COUNT] as usize, pose % HEADING_COUNT)
    };
    Ok((mdp, render_state))
}

/// Builds the MDP whose actions are to move forward, turn left and turn right.
fn build_pose_mdp(maze_mdp: &TabularMdp, pose_names: &[String]) -> Result<Arc<TabularMdp>> {
    let get_name =
        |position: usize, heading: usize| pose_names[position * HEADING_COUNT + heading].as_str();
    let mut rows = Vec::new();
    for (pose, name) in pose_names.iter().enumerate() {
        let (position, heading) = (pose / HEADING_COUNT, pose % HEADING_COUNT);
        if maze_mdp.is_terminal(position) {
            continue;
        }
        for outcome in maze_mdp.get_outcomes(maze_mdp.space().get_pairs(position).start + heading) {
            let labels = [name.as_str(), "forward", get_name(outcome.next, heading)];
            rows.push((labels, outcome.probability, outcome.reward));
        }
        for (action, rotation) in [("left", HEADING_COUNT - 1), ("right", 1)] {
            let labels =
                [name.as_str(), action, get_name(position, (heading + rotation) % HEADING_COUNT)];
            rows.push((labels, 1.0, maze_mdp.get_entry_reward(position)));
        }
    }
    if rows.is_empty() {
        return Err(Error::data("every cell of the maze is terminal"));
    }
    let mut edit = MdpEdit::default();
    for &position in maze_mdp.starts() {
        if !maze_mdp.is_terminal(position) {
            edit.start
                .extend((0..HEADING_COUNT).map(|heading| Label::from(get_name(position, heading))));
        }
    }
    MdpBuilder::from(TransitionTable::from_rows(&rows).into_mdp()?).with_edit(&edit)?.build()
}

/// A maze's geometry. Points are `[row, column]`, in units of cells.
struct MazeGeometry {
    /// The marker of each cell, or `None` for a wall.
    cell_markers: Vec<Option<char>>,
    width: usize,
    image_size: usize,
}

impl MazeGeometry {
    /// Returns the marker at a point, or `None` in a wall or outside the maze.
    fn get_marker(&self, [row, column]: [f64; 2]) -> Option<char> {
        let is_inside = row >= 0.0 && (0.0..self.width as f64).contains(&column);
        if !is_inside {
            return None;
        }
        *self.cell_markers.get(row as usize * self.width + column as usize)?
    }

    /// Renders the view from `cell`. A wall's colour depends only on its location, so that
    /// different positions have different views.
    fn render_view(&self, cell: usize, heading: usize) -> Vec<f32> {
        let [forward_vector, right_vector] = [heading, (heading + 1) % HEADING_COUNT]
            .map(|heading| MOVES[heading].1.map(|offset| offset as f64));
        // The camera is at the back of its cell, so that the cell's floor and side walls are
        // visible.
        let corner = [cell / self.width, cell % self.width];
        let camera = [0, 1].map(|axis| corner[axis] as f64 + 0.5 - 0.45 * forward_vector[axis]);
        // Maps a pixel index to the interval from -1 to 1.
        let normalize_pixel = |index: usize| (2 * index + 1) as f64 / self.image_size as f64 - 1.0;

        let mut image = vec![SKY_COLOR; self.image_size * self.image_size];
        for column in 0..self.image_size {
            let ray = [0, 1]
                .map(|axis| forward_vector[axis] + normalize_pixel(column) * right_vector[axis]);
            let get_point = |depth: f64| [0, 1].map(|axis| camera[axis] + depth * ray[axis]);
            let mut wall_depth = 0.0;
            while self.get_marker(get_point(wall_depth)).is_some() {
                let point = get_point(wall_depth);
                let [row_distance, column_distance] = [0, 1]
                    .map(|axis| (f64::from(ray[axis] > 0.0) - point[axis].fract()) / ray[axis]);
                wall_depth += row_distance.abs().min(column_distance.abs()) + 1e-9;
            }
            let [wall_row, wall_column] =
                get_point(wall_depth).map(|coordinate| (coordinate.floor() + 1.0) as usize);
            let wall_color = generate_color(wall_row * 37 + wall_column)
                .map(|intensity| (intensity / (1.0 + 0.15 * wall_depth as f32)).round());
            for row in 0..self.image_size {
                let floor_depth = 0.5 / normalize_pixel(row).abs();
                image[row * self.image_size + column] = if floor_depth >= wall_depth {
                    wall_color
                } else if normalize_pixel(row) < 0.0 {
                    SKY_COLOR
                } else {
                    match self.get_marker(get_point(floor_depth)) {
                        Some('0'..='9') => GOAL_COLOR,
                        marker => marker.and_then(get_letter_color).unwrap_or(FLOOR_COLOR),
                    }
                };
            }
        }
        image.into_flattened()
    }
}
