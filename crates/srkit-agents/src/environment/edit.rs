//! An edit of an environment between phases.

use srkit_core::table::Label;

/// An edit of a maze or a transition table. In a maze, a label is a coordinate such as `r2c5`, or a
/// character of the maze's text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MdpEdit {
    /// The new reward for entering each of these states.
    pub rewards: Vec<(Label, f64)>,
    /// The new start states. If it is empty, they do not change.
    pub start: Vec<Label>,
    /// The complete set of terminal states. In a table, a state without actions is always terminal.
    pub terminal: Option<Vec<Label>>,
    /// The cells that become walls.
    pub walls: Vec<Label>,
    /// The cells that become floor.
    pub open: Vec<Label>,
}
