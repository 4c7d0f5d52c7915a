//! A network's Q, φ, ψ and w as tables, figures and arrays.

use std::path::PathBuf;
use std::sync::Arc;

use srkit_agents::{MazeLayout, TabularMdp};
use srkit_core::markov::States;
use srkit_core::memory::Buffer;
use srkit_core::message::format_count;
use srkit_core::{Result, Runner};
use srkit_deep::{Observations, Quantity};
use srkit_plot::{Axis, Facets, Figure, Panel};

use super::network::Network;
use crate::command::run::list_maze_markers;
use crate::format::header::Format;
use crate::output::{Archive, Array, Kinds, LazyTable, Matrix, Output, ResultTable};

const FORMAT: Format = Format { kind: "prediction", noun: "prediction", version: 1 };

pub const KINDS: [&str; 4] = ["q", "phi", "psi", "weights"];
/// The kinds that need successor features.
const SUCCESSOR_KINDS: [&str; 2] = ["psi", "weights"];

pub struct Prediction {
    pub network: Network,
    pub observations: Observations<'static>,
    /// The states of `mdp`, or else numbers from 1.
    pub row_labels: States,
    pub mdp: Option<Arc<TabularMdp>>,
    pub input_paths: Vec<PathBuf>,
}

impl Prediction {
    fn compute_array(&self, kind: &str, runner: &Runner) -> Result<Array> {
        let model = self.network.model();
        let predict_quantity = |quantity| {
            runner.run("Predicting", 1e5 * self.row_labels.len() as f64, |context| {
                model.predict(quantity, &self.observations, context)
            })
        };
        let (name, array) = match kind {
            "q" => ("q", predict_quantity(Quantity::Q)?),
            "phi" => ("phi", predict_quantity(Quantity::Phi)?),
            "psi" => ("psi", predict_quantity(Quantity::Psi)?),
            _ => {
                let weights = model.weights()?;
                ("weights", srkit_deep::Array { shape: vec![weights.len()], values: weights })
            }
        };
        let mut values = Buffer::workspace(&[array.values.len()])?;
        for (value, element) in values.iter_mut().zip(array.values) {
            *value = element.into();
        }
        if let Some(mdp) = &self.mdp
            && ["q", "psi"].contains(&name)
        {
            // No transition leaves a terminal state, so its outputs are untrained.
            let row_length = values.len() / array.shape[0];
            for (state, row) in values.chunks_mut(row_length).enumerate() {
                if mdp.is_terminal(state) {
                    row.fill(0.0);
                }
            }
        }
        Ok(Array { name, shape: array.shape, parts: vec![Matrix::from(values)] })
    }

    fn get_row_noun(&self) -> &'static str {
        if self.mdp.is_some() { "state" } else { "row" }
    }

    fn get_actions(&self) -> &States {
        &self.network.model().environment_spec().actions
    }

    /// Draws `values` as one heatmap, or as one per action if `shape` has three axes.
    fn draw_heatmaps(&self, kind: &str, shape: &[usize], values: &[f64]) -> Result<Figure> {
        let (actions, column_count) = (self.get_actions().labels(), shape[shape.len() - 1]);
        let panel_count = if shape.len() == 3 { shape[1] } else { 1 };
        let create_panel = |index: usize| {
            let rows = values.chunks(column_count).skip(index).step_by(panel_count);
            Panel {
                title: if panel_count > 1 { vec![actions[index].to_string()] } else { Vec::new() },
                values: rows.flatten().copied().collect(),
                highlighted_states: Vec::new(),
            }
        };
        let (features, blank_label) = (States::numbered(0, column_count), ["".into()]);
        let row_axis = if shape.len() == 1 {
            Axis { title: "", labels: &blank_label }
        } else {
            let title = if self.mdp.is_some() { "State" } else { "Row" };
            Axis { title, labels: self.row_labels.labels() }
        };
        let column_axis = if kind == "q" {
            Axis { title: "Action", labels: actions }
        } else {
            Axis { title: "Feature", labels: features.labels() }
        };
        let quantity = match kind {
            "q" => "Value",
            "phi" => "Feature",
            "psi" => "Successor feature",
            _ => "Weight",
        };
        let facets = create_facets((0..panel_count).map(create_panel).collect(), quantity);
        srkit_plot::draw_heatmap(&facets, row_axis, column_axis)
    }
}

fn create_facets<'a>(panels: Vec<Panel<'a>>, quantity: &str) -> Facets<'a> {
    Facets { panels, panels_per_row: 1, color_bar_title: quantity.into(), ..Facets::default() }
}

/// Draws the state values and the greedy actions of `action_values` on a maze.
fn draw_maze_values(mdp: &TabularMdp, maze: &MazeLayout, action_values: &[f64]) -> Result<Figure> {
    let compute_state_value = |(state, row): (usize, &[f64])| {
        if mdp.is_terminal(state) {
            mdp.get_entry_reward(state)
        } else {
            row.iter().copied().fold(f64::MIN, f64::max)
        }
    };
    let rows = action_values.chunks(mdp.space().actions().len());
    let values = rows.enumerate().map(compute_state_value).collect();
    let facets = create_facets(
        vec![Panel { title: Vec::new(), values, highlighted_states: Vec::new() }],
        "Value",
    );
    srkit_plot::draw_maze(
        &facets,
        &maze.grid,
        &[list_maze_markers(mdp, |pair| action_values[pair], 0.0)],
    )
}

impl Output for Prediction {
    fn list_kinds(&self) -> Kinds<'_> {
        let has_successor_features = self.network.model().capabilities().has_successor_features;
        Kinds::from_names(
            KINDS
                .into_iter()
                .filter(|kind| has_successor_features || !SUCCESSOR_KINDS.contains(kind)),
        )
    }

    fn get_kind_requirement(&self, kind: &str) -> Option<&'static str> {
        SUCCESSOR_KINDS
            .contains(&kind)
            .then_some("successor features, and this network's method has none")
    }

    fn input_paths(&self) -> &[PathBuf] {
        &self.input_paths
    }

    fn summary(&self) -> String {
        let (model, rows) =
            (self.network.model(), format_count(self.row_labels.len(), self.get_row_noun()));
        format!("Showed {rows} to {}, on its task {}", model.settings().method, model.task())
    }

    /// φ and ψ have one column per feature, which is the layout that `features` reads.
    fn build_table(&self, kind: &str, runner: &Runner) -> Result<ResultTable<'_>> {
        let Array { shape, parts, .. } = self.compute_array(kind, runner)?;
        let create_index = |repeat_count: usize| {
            LazyTable::new(shape[0] * repeat_count).with_all_states(
                self.get_row_noun(),
                repeat_count,
                &self.row_labels,
            )
        };
        let create_action_index =
            || create_index(shape[1]).with_all_states("action", 1, self.get_actions());
        let table = match shape[..] {
            [feature_count] => LazyTable::new(feature_count)
                .with_all_states("feature", 1, &States::numbered(0, feature_count))
                .with_values("weight", parts),
            _ if kind == "q" => create_action_index().with_values("value", parts),
            _ => {
                let mut table =
                    if shape.len() == 2 { create_index(1) } else { create_action_index() };
                let feature_count = shape[shape.len() - 1];
                for feature in 0..feature_count {
                    let name = format!("{kind}_{feature}");
                    table = table.with_matrix_column(name, parts.clone(), feature, feature_count);
                }
                table
            }
        };
        Ok(table.into())
    }

    fn draw_figure(&self, kind: &str, runner: &Runner) -> Result<Figure> {
        let Array { shape, parts, .. } = self.compute_array(kind, runner)?;
        if kind == "q"
            && let Some(mdp) = &self.mdp
            && let Some(maze) = mdp.maze_layout()
        {
            return draw_maze_values(mdp, maze, &parts[0]);
        }
        self.draw_heatmaps(kind, &shape, &parts[0])
    }

    fn build_archive(&self, kind: &str, runner: &Runner) -> Result<Archive> {
        let labels =
            vec![("rows", self.row_labels.clone()), ("actions", self.get_actions().clone())];
        Ok(Archive {
            description: serde_json::json!(FORMAT.create_header()),
            labels,
            arrays: vec![self.compute_array(kind, runner)?],
        })
    }
}
