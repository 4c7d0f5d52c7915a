//! The figures of a run.

use srkit_agents::{Episode, MOVES, TabularMdp};
use srkit_core::message::format_count;
use srkit_core::table::Label;
use srkit_core::{Error, Result};
use srkit_plot::{Axis, CellMarker, Chart, Facets, Figure, Panel, Series, Shape};

use super::result::{RunFigure, Runs};

/// Consecutive episodes are binned, so that a curve has at most this number of points.
const MAX_CURVE_POINTS: usize = 250;
/// An arrow is drawn if the best action's probability exceeds the third best's by this margin.
const ARROW_MARGIN: f64 = 0.05;

/// Returns points of `[episode, mean, standard error]` over `runs`, which each hold one value per
/// episode, up to the length of the shortest.
///
/// Episodes are numbered from `episode_offset + 1`, and averaged in bins of `bin_width`.
pub fn compute_mean_curve(
    runs: &[Vec<f64>],
    episode_offset: usize,
    bin_width: usize,
) -> Vec<[f64; 3]> {
    let episode_count = runs.iter().map(Vec::len).min().unwrap_or(0);
    let run_count = runs.len() as f64;
    let compute_point = |start: usize| {
        let end = (start + bin_width).min(episode_count);
        let bin_means =
            runs.iter().map(|run| run[start..end].iter().sum::<f64>() / (end - start) as f64);
        let mean = bin_means.clone().sum::<f64>() / run_count;
        let sum_of_squares: f64 = bin_means.map(|value| (value - mean).powi(2)).sum();
        [
            episode_offset as f64 + (start + end + 1) as f64 / 2.0,
            mean,
            (sum_of_squares / run_count / (run_count - 1.0).max(1.0)).sqrt(),
        ]
    };
    (0..episode_count).step_by(bin_width).map(compute_point).collect()
}

/// Returns a goal marker for each terminal cell of a maze. Another cell has an arrow if its best
/// move's score exceeds its third best's by `margin`.
///
/// `get_score` takes a state-action index.
pub fn list_maze_markers(
    mdp: &TabularMdp,
    get_score: impl Fn(usize) -> f64,
    margin: f64,
) -> Vec<(usize, CellMarker)> {
    let choose_marker = |state: usize| {
        if mdp.is_terminal(state) {
            return Some(CellMarker::Goal);
        }
        let offsets = MOVES.map(|(_, offset)| offset);
        let mut moves: Vec<_> = mdp.space().get_pairs(state).map(&get_score).zip(offsets).collect();
        moves.sort_by(|(left, _), (right, _)| right.total_cmp(left));
        let (best_score, best_offset) = moves[0];
        let (third_score, _) = moves[2];
        (best_score > third_score + margin).then_some(CellMarker::Arrow(best_offset))
    };
    let is_wall = mdp.maze_layout().map_or(&[][..], |layout| &layout.is_wall);
    (0..is_wall.len())
        .filter(|&state| !is_wall[state])
        .filter_map(|state| Some((state, choose_marker(state)?)))
        .collect()
}

impl Runs {
    /// Draws the figure of `kind`.
    ///
    /// # Errors
    ///
    /// Fails if `kind` is [`RunFigure::Successor`] and no agent has an SR, or if the figure does
    /// not fit in memory.
    pub fn figure(&self, kind: RunFigure) -> Result<Figure> {
        match kind {
            RunFigure::Curves => self.draw_curves(),
            RunFigure::Values => self.draw_value_maps(),
            RunFigure::Successor => self.draw_successor_maps(),
        }
    }

    fn draw_curves(&self) -> Result<Figure> {
        let count_common_episodes = |agent_index, phase_index| {
            self.list_outcomes(agent_index, phase_index)
                .map(|outcome| outcome.episodes.len())
                .min()
                .unwrap_or(0)
        };
        let mut phase_offsets = vec![0];
        for phase_index in 0..self.phases.len() {
            phase_offsets.push(
                phase_offsets[phase_index]
                    + (0..self.agents.len())
                        .map(|agent_index| count_common_episodes(agent_index, phase_index))
                        .max()
                        .unwrap_or(0),
            );
        }
        let bin_width = phase_offsets[self.phases.len()].div_ceil(MAX_CURVE_POINTS).max(1);
        let label_phase = |(name, start): (&Label, &usize)| {
            (if name.is_text() { name.to_string() } else { String::new() }, *start as f64 + 0.5)
        };
        let periods: Vec<_> = self.phases.iter().zip(&phase_offsets).map(label_phase).collect();
        let build_chart = |title: &str, get_metric: fn(&Episode) -> f64| {
            let series = self.list_agent_phase_pairs().map(|(agent_index, phase_index)| {
                let runs: Vec<Vec<f64>> = self
                    .list_outcomes(agent_index, phase_index)
                    .map(|outcome| outcome.episodes.iter().map(get_metric).collect())
                    .collect();
                let points = compute_mean_curve(&runs, phase_offsets[phase_index], bin_width);
                Series {
                    name: self.agents[agent_index].to_string(),
                    shape: if points.len() == 1 { Shape::Points } else { Shape::Line },
                    points,
                }
            });
            Chart {
                axis_titles: [
                    "Episode".into(),
                    if self.run_count > 1 { format!("{title} (mean ± SE)") } else { title.into() },
                ],
                series: series.filter(|series| !series.points.is_empty()).collect(),
                periods: periods.clone(),
                is_counted: true,
                ..Chart::default()
            }
        };
        let mut steps_chart = build_chart("Steps", |episode| episode.step_count as f64);
        let reward_chart = build_chart("Reward", |episode| episode.reward);
        let mean_steps =
            steps_chart.series.iter().flat_map(|series| &series.points).map(|point| point[1]);
        let min_steps = mean_steps.clone().fold(f64::MAX, f64::min);
        let max_steps = mean_steps.fold(0.0, f64::max);
        // A constant episode length is not plotted.
        if min_steps >= max_steps {
            return srkit_plot::draw_charts(&[reward_chart]);
        }
        steps_chart.is_logarithmic = min_steps > 0.0 && max_steps > 10.0 * min_steps;
        srkit_plot::draw_charts(&[steps_chart, reward_chart])
    }

    /// Draws the action values as heatmaps, with one column per state that has actions.
    fn draw_value_heatmaps(&self) -> Result<Figure> {
        let space = &self.space;
        let states_with_actions: Vec<usize> =
            (0..space.states().len()).filter(|&state| !space.get_pairs(state).is_empty()).collect();
        let value_count = states_with_actions.len() * space.actions().len();
        srkit_core::memory::check_available_memory(
            8.0 * value_count as f64 * self.list_agent_phase_pairs().count() as f64,
            || "the figure".into(),
        )?;
        let build_panel = |(agent_index, phase_index)| {
            let mut means =
                self.average_over_runs(agent_index, phase_index, |outcome| &outcome.values);
            let mut values = vec![f64::NAN; value_count];
            for &pair in self
                .list_outcomes(agent_index, phase_index)
                .flat_map(|outcome| &outcome.masked_pairs)
            {
                means[pair] = f64::NAN;
            }
            for (column, &state) in states_with_actions.iter().enumerate() {
                for pair in space.get_pairs(state) {
                    values[space.get_action(pair) * states_with_actions.len() + column] =
                        means[pair];
                }
            }
            Panel {
                title: self.format_panel_title(agent_index, phase_index),
                values: values.into(),
                highlighted_states: Vec::new(),
            }
        };
        let state_labels: Vec<Label> = states_with_actions
            .iter()
            .map(|&state| space.states().labels()[state].clone())
            .collect();
        srkit_plot::draw_heatmap(
            &self.build_facets(
                self.list_agent_phase_pairs().map(build_panel).collect(),
                1,
                "Value",
            ),
            Axis { title: "Action", labels: space.actions().labels() },
            Axis { title: "State", labels: &state_labels },
        )
    }

    fn draw_value_maps(&self) -> Result<Figure> {
        let Some(layout) = self.mdps.first().and_then(|mdp| mdp.maze_layout()) else {
            return self.draw_value_heatmaps();
        };
        let (mut panels, mut markers) = (Vec::new(), Vec::new());
        for (agent_index, phase_index) in self.list_agent_phase_pairs() {
            let mdp = &self.mdps[phase_index];
            let probabilities = self.average_over_runs(agent_index, phase_index, |outcome| {
                &outcome.action_probabilities
            });
            let mut state_values =
                self.average_over_runs(agent_index, phase_index, |outcome| &outcome.state_values);
            for (state, value) in state_values.iter_mut().enumerate() {
                if mdp.is_terminal(state) {
                    *value = mdp.get_entry_reward(state);
                }
            }
            panels.push(Panel {
                title: self.format_panel_title(agent_index, phase_index),
                values: self.mask_walls(phase_index, state_values).into(),
                highlighted_states: Vec::new(),
            });
            markers.push(list_maze_markers(mdp, |pair| probabilities[pair], ARROW_MARGIN));
        }
        srkit_plot::draw_maze(&self.build_facets(panels, 1, "Value"), &layout.grid, &markers)
    }

    fn draw_successor_maps(&self) -> Result<Figure> {
        let states = self.space.states().labels();
        let layout = self.mdps.first().and_then(|mdp| mdp.maze_layout());
        let mut panels = Vec::new();
        for (agent_index, phase_index) in self.list_agent_phase_pairs() {
            let title = self.format_panel_title(agent_index, phase_index);
            let successor_rows =
                self.average_over_runs(agent_index, phase_index, |outcome| &outcome.successor_rows);
            if layout.is_none() {
                if !successor_rows.is_empty() {
                    panels.push(Panel {
                        title,
                        values: successor_rows.into(),
                        highlighted_states: Vec::new(),
                    });
                }
                continue;
            }
            for (row, &state) in successor_rows.chunks(states.len()).zip(&self.row_states) {
                let title = [title.clone(), vec![format!("From {}", states[state])]].concat();
                panels.push(Panel {
                    title,
                    values: self.mask_walls(phase_index, row.to_vec()).into(),
                    highlighted_states: vec![state],
                });
            }
        }
        if panels.is_empty() {
            return Err(Error::usage("none of these agents has an SR to draw"));
        }
        let row_labels: Vec<Label> =
            self.row_states.iter().map(|&state| states[state].clone()).collect();
        match layout {
            Some(layout) => srkit_plot::draw_maze(
                &self.build_facets(panels, row_labels.len(), "Discounted visits"),
                &layout.grid,
                &[],
            ),
            None => srkit_plot::draw_heatmap(
                &self.build_facets(panels, 1, "Discounted visits"),
                Axis { title: "From", labels: &row_labels },
                Axis { title: "To", labels: states },
            ),
        }
    }

    fn build_facets<'a>(
        &self,
        panels: Vec<Panel<'a>>,
        panels_per_phase: usize,
        quantity: &str,
    ) -> Facets<'a> {
        let mut notes = Vec::new();
        if self.run_count > 1 {
            notes.push(format!("Mean of {}", format_count(self.run_count, "run")));
        }
        Facets {
            panels,
            panels_per_row: panels_per_phase * self.phases.len(),
            color_bar_title: quantity.into(),
            notes,
            ..Facets::default()
        }
    }

    fn format_panel_title(&self, agent_index: usize, phase_index: usize) -> Vec<String> {
        let name = &self.phases[phase_index];
        let phase_name = if name.is_text() { name.to_string() } else { format!("phase {name}") };
        vec![if self.phases.len() > 1 {
            format!("{}, {phase_name}", self.agents[agent_index])
        } else {
            self.agents[agent_index].to_string()
        }]
    }

    /// Returns `values` with NaN in the cells that are walls in phase `phase_index`.
    fn mask_walls(&self, phase_index: usize, mut values: Vec<f64>) -> Vec<f64> {
        if let Some(layout) = self.mdps[phase_index].maze_layout() {
            for (value, &is_wall) in values.iter_mut().zip(&layout.is_wall) {
                if is_wall {
                    *value = f64::NAN;
                }
            }
        }
        values
    }
}
