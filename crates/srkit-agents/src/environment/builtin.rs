//! The built-in environments.

use srkit_core::Result;
use srkit_core::markov::FOUR_ROOMS;

use super::builder::MdpBuilder;
use super::edit::MdpEdit;
use super::maze::MazeDynamics;
use super::table::TransitionTable;

/// The names of the built-in worlds.
pub const BUILT_IN_WORLDS: [&str; 10] = [
    "open-field",
    "two-rooms",
    "four-rooms",
    "t-maze",
    "tolman-detour",
    "russek-latent",
    "russek-detour",
    "object-rooms",
    "pond",
    "two-step",
];

const OPEN_FIELD: &str = "
    ..........
    .S........
    ..........
    ..........
    ..........
    ..........
    ..........
    ..........
    ........1.
    ..........";

const TWO_ROOMS: &str = "
    #############
    #S....#.....#
    #.....#.....#
    #...........#
    #.....#.....#
    #.....#....1#
    #############";

const T_MAZE: &str = "
    1.....2
    ###.###
    ###.###
    ###.###
    ###S###";

/// Three paths to the goal, after Tolman and Honzik (1930). A wall at A blocks the shortest, and
/// one at B the two shortest.
const TOLMAN_DETOUR: &str = "
    ##1###
    ##....
    ##B##.
    ...##.
    .#A##.
    .#.##.
    ......
    ##S###";

/// The mazes of Russek and colleagues (2017).
const RUSSEK_LATENT: &str = "
    #.##.##...
    ......#..1
    ......#.##
    #.##.##.##
    #.##....##
    #.#.....##
    #.#..##.##
    S.#..#..##
    ..##.#..s2
    #.##.##...";

const RUSSEK_DETOUR: &str = "
    ##########
    ##########
    #.......##
    #.#####.#.
    S....B...1
    #.#####.#.
    #.#####.##
    #.#####.##
    #.#####.##
    #.......##";

/// Twelve objects of three classes, and a goal, after Barreto and colleagues (2017).
const OBJECT_ROOMS: &str = "
    a....b#.....1
    ......#......
    ......a......
    .............
    ......#......
    b....c#......
    ##c.#####.a##
    ......#b....c
    ......#......
    .............
    ......b......
    ......#......
    S.....#c....a";

/// Two rooms with water, after Kulkarni and colleagues (2016). Every cell without water is a start.
const POND: &str = "
    SSSS#SS1
    SwwS#SSS
    SwSS#SwS
    SSSS#SwS
    SSSSSSSS
    SSwS#SSS
    SSwS#wwS
    SSSS#SSS";

impl MdpBuilder {
    /// Returns the built-in world called `name`, or `None` if there is none. Only a maze uses
    /// `dynamics`, and the inner result is an error if they are out of range.
    pub fn from_name(name: &str, dynamics: MazeDynamics) -> Option<Result<Self>> {
        if name.to_lowercase() == "two-step" {
            return Some(create_two_step_task());
        }
        let maze = Self::from_maze_text(&Self::get_maze_text(name)?, dynamics);
        if name.to_lowercase() == "pond" {
            let water_penalty = MdpEdit { rewards: vec![("w".into(), -0.5)], ..MdpEdit::default() };
            return Some(maze.and_then(|maze| maze.with_edit(&water_penalty)));
        }
        Some(maze)
    }

    /// Returns the text of the built-in maze called `name`.
    pub fn get_maze_text(name: &str) -> Option<String> {
        let text = match name.to_lowercase().as_str() {
            "open-field" => OPEN_FIELD,
            "two-rooms" => TWO_ROOMS,
            "four-rooms" => &mark_start_and_goal(FOUR_ROOMS),
            "t-maze" => T_MAZE,
            "tolman-detour" => TOLMAN_DETOUR,
            "russek-latent" => RUSSEK_LATENT,
            "russek-detour" => RUSSEK_DETOUR,
            "object-rooms" => OBJECT_ROOMS,
            "pond" => POND,
            _ => return None,
        };
        Some(text.into())
    }
}

/// Marks the first floor cell of `text` as the start, and the last as a goal.
fn mark_start_and_goal(text: &str) -> String {
    let (prefix, suffix) = text.rsplit_once('.').unwrap_or_default();
    format!("{}1{suffix}", prefix.replacen('.', "S", 1))
}

/// Returns the two-step task of Daw and colleagues (2011).
fn create_two_step_task() -> Result<MdpBuilder> {
    let mut mdp = TransitionTable::from_rows(&[
        (["start", "left", "A"], 0.7, 0.0),
        (["start", "left", "B"], 0.3, 0.0),
        (["start", "right", "A"], 0.3, 0.0),
        (["start", "right", "B"], 0.7, 0.0),
        (["A", "left", "A1"], 1.0, 0.5),
        (["A", "right", "A2"], 1.0, 0.5),
        (["B", "left", "B1"], 1.0, 0.5),
        (["B", "right", "B2"], 1.0, 0.5),
    ])
    .into_mdp()?;
    mdp.drifting_states = (0..mdp.terminal.len()).filter(|&state| mdp.terminal[state]).collect();
    Ok(mdp.into())
}
