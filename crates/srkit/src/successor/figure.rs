//! Selects the type of figure for a sweep, and titles its panels.

use std::borrow::Cow;

use srkit_core::Result;
use srkit_core::markov::Graph;
use srkit_plot::{Axis, CellMarker, Facets, Figure, Panel};

use super::rates::Rates;
use super::representation::Successor;
use super::selected_values::SelectedValues;
use super::sweep::Sweep;
use super::view::ResolvedSelection;

impl SelectedValues {
    /// Draws rows, columns or values on the maze or the graph if possible, and otherwise heatmaps.
    pub fn draw_figure(&self) -> Result<Figure> {
        match self.sweep.get_drawable_graph() {
            Some(graph) if self.has_state_vectors() => self.draw_on_graph(graph),
            _ => self.draw_heatmaps(),
        }
    }

    /// Whether the view selects vectors that have a value for every state.
    fn has_state_vectors(&self) -> bool {
        match self.sweep.view {
            ResolvedSelection::Matrix => false,
            ResolvedSelection::Rows(_) => self.sweep.metadata().columns.is_none(),
            ResolvedSelection::Columns(_) | ResolvedSelection::Values => true,
        }
    }

    /// Draws one heatmap for each member and action.
    fn draw_heatmaps(&self) -> Result<Figure> {
        let facets = self.build_matrix_facets();
        let row_labels = self.list_row_labels();
        if self.sweep.view == ResolvedSelection::Values {
            let state_axis = Axis { title: "State", labels: &row_labels };
            return draw_strips(&facets, state_axis);
        }
        let [row_title, column_title] = self.axis_labels.axis_titles;
        srkit_plot::draw_heatmap(
            &facets,
            Axis { title: row_title, labels: &row_labels },
            Axis { title: column_title, labels: &self.list_column_labels() },
        )
    }

    /// Draws one panel on `graph` for each member, action, and selected row or column.
    fn draw_on_graph(&self, graph: &Graph) -> Result<Figure> {
        let Self { sweep, axis_labels, .. } = self;
        let [row_prefix, column_prefix] = axis_labels.panel_prefixes;
        let column_count = self.column_indices.len();
        let facets = match sweep.view {
            ResolvedSelection::Rows(_) => {
                let labels = self.list_row_labels();
                let build_panel = |member_index, action_index, row: usize| {
                    let values = self.get_action_values(member_index, action_index);
                    Panel {
                        title: vec![format!("{row_prefix} {}", labels[row])],
                        values: values[row * column_count..][..column_count].to_vec().into(),
                        highlighted_states: vec![self.row_indices[row]],
                    }
                };
                sweep.build_facets(labels.len(), axis_labels.quantity, build_panel)
            }
            ResolvedSelection::Columns(_) => {
                let labels = self.list_column_labels();
                let build_panel = |member_index, action_index, column: usize| {
                    let values = self.get_action_values(member_index, action_index);
                    Panel {
                        title: vec![format!("{column_prefix} {}", labels[column])],
                        values: values[column..].iter().step_by(column_count).copied().collect(),
                        highlighted_states: graph
                            .states()
                            .find(&labels[column])
                            .into_iter()
                            .collect(),
                    }
                };
                sweep.build_facets(column_count, axis_labels.quantity, build_panel)
            }
            ResolvedSelection::Matrix | ResolvedSelection::Values => self.build_matrix_facets(),
        };
        sweep.draw_maps(&facets, &[])
    }

    /// Builds one panel of all the selected values for each member and action.
    fn build_matrix_facets(&self) -> Facets<'_> {
        let build_panel = |member_index, action_index, _| Panel {
            title: Vec::new(),
            values: self.get_action_values(member_index, action_index),
            highlighted_states: Vec::new(),
        };
        self.sweep.build_facets(1, self.axis_labels.quantity, build_panel)
    }

    /// Returns the rows for `action_index` of the matrix at `member_index`.
    fn get_action_values(&self, member_index: usize, action_index: usize) -> Cow<'_, [f64]> {
        let matrix = &self.matrices[member_index];
        match self.sweep.metadata().rows_per_state() {
            1 => Cow::Borrowed(matrix),
            action_count => {
                let rows = matrix.chunks(self.column_indices.len());
                rows.skip(action_index).step_by(action_count).flatten().copied().collect()
            }
        }
    }
}

impl Sweep {
    /// Returns the maze or the graph, if there is one and it can be drawn.
    fn get_drawable_graph(&self) -> Option<&Graph> {
        let graph = self.metadata().graph.as_deref()?;
        (graph.grid_layout().is_some() || srkit_plot::is_drawable(graph)).then_some(graph)
    }

    /// Draws `facets`, whose panels have one value for each state, on the maze or the graph, or
    /// else as one-row heatmaps. A maze also gets each panel's `markers`.
    pub(crate) fn draw_maps(
        &self,
        facets: &Facets,
        markers: &[Vec<(usize, CellMarker)>],
    ) -> Result<Figure> {
        let Some(graph) = self.get_drawable_graph() else {
            let state_axis = Axis { title: "State", labels: self.metadata().states.labels() };
            return draw_strips(facets, state_axis);
        };
        match graph.grid_layout() {
            Some(maze_layout) => srkit_plot::draw_maze(facets, maze_layout, markers),
            None => srkit_plot::draw_network(facets, graph),
        }
    }

    /// Builds `panels_per_action` panels for each member and action, and titles them.
    ///
    /// `build_panel` takes the indices of the member, the action and the panel.
    pub(crate) fn build_facets<'a>(
        &self,
        panels_per_action: usize,
        quantity: &str,
        build_panel: impl Fn(usize, usize, usize) -> Panel<'a>,
    ) -> Facets<'a> {
        let metadata = self.metadata();
        let action_count = metadata.rows_per_state();
        let rates_vary =
            self.iter().any(|member| !member.rates.iter_named().eq(self[0].rates.iter_named()));
        let titles_have_rates = rates_vary || self.len() * panels_per_action * action_count == 1;
        let mut panels = Vec::new();
        for (member_index, member) in self.iter().enumerate() {
            for action_index in 0..action_count {
                let mut title_lines = member.format_group();
                if titles_have_rates {
                    title_lines.push(format_rates(member.rates));
                }
                if let Some(actions) = &metadata.actions {
                    title_lines.push(format!("Action {}", actions.labels()[action_index]));
                }
                for panel_index in 0..panels_per_action {
                    let mut panel = build_panel(member_index, action_index, panel_index);
                    panel.title.splice(..0, title_lines.iter().cloned());
                    panels.push(panel);
                }
            }
        }
        let notes = if titles_have_rates { Vec::new() } else { vec![format_rates(self[0].rates)] };
        let innermost_period = [panels_per_action, action_count, compute_rate_period(self)]
            .into_iter()
            .find(|&period| period > 1)
            .unwrap_or(1);
        Facets {
            panels,
            panels_per_row: innermost_period,
            color_bar_title: quantity.into(),
            notes,
            has_groups: false,
        }
    }
}

impl Successor {
    /// Formats the group and the rates, for the title of a panel.
    pub(crate) fn format_caption(&self) -> String {
        let mut parts = self.format_group();
        parts.push(format_rates(self.rates));
        parts.join(", ")
    }
}

/// Draws each panel of `facets` as a heatmap of one row, along `state_axis`.
fn draw_strips(facets: &Facets, state_axis: Axis) -> Result<Figure> {
    srkit_plot::draw_heatmap(facets, Axis { title: "", labels: &["".into()] }, state_axis)
}

/// Returns the number of `members` after which the fastest-varying rate repeats.
fn compute_rate_period(members: &[Successor]) -> usize {
    let [first_member, second_member, ..] = members else { return 1 };
    let rate_count = first_member.rates.iter_named().count();
    let differs_from_first = |member: &Successor, index| {
        member.rates.get_value(index) != first_member.rates.get_value(index)
    };
    match (0..rate_count).rfind(|&index| differs_from_first(second_member, index)) {
        Some(index) => {
            1 + members[1..].iter().take_while(|member| differs_from_first(member, index)).count()
        }
        None => 1,
    }
}

/// Formats `rates` with their symbols, as `α = 0.1, γ = 0.9`.
fn format_rates(rates: Rates) -> String {
    // A gamma that was derived from a horizon may have sixteen digits.
    let format_value = |value: f64| {
        let text = value.to_string();
        if text.len() > 10 && (1e-3..0.999).contains(&value) { format!("{value:.4}") } else { text }
    };
    let parts =
        rates.iter_named().map(|rate| format!("{} = {}", rate.symbol, format_value(rate.value)));
    parts.collect::<Vec<_>>().join(", ")
}
