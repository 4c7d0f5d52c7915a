//! Dayan (1993): a critic with SR features learns a path around a barrier sooner, and sooner still
//! after unrewarded exploration. The paper gives no parameters, so these are srkit's.

use srkit_agents::{
    Actor, Agent, AgentRunner, Context, Environment, MazeDynamics, MdpBuilder, MdpEdit, Policy,
    PredictionErrors, Simulation, StateActionSpace, TabularMdp, Transition,
};
use srkit_core::linalg::dot;
use srkit_core::table::Label;
use srkit_core::td::LinearSuccessorModel;
use srkit_core::{Result, TaskContext};
use srkit_plot::{Chart, Facets, Panel, Series, Shape};

use super::paper::Paper;
use super::reproduction::Reproduction;
use super::statistics::{build_table, compute_mean_and_error};
use crate::command::run::{compute_mean_curve, list_maze_markers};

pub const PAPER: Paper = Paper {
    name: "dayan1993",
    description: "SR features speed up a critic, the more after unrewarded exploration",
    default_run_count: 200,
    run_experiment: |result, runner| {
        runner.run("Running", f64::INFINITY, |context| run_experiment(result, context))
    },
};

const MAZE: &str = "
    ...........
    ...........
    ...####....
    ......#....
    ......#....
    ..S..A#B.1.
    ......#....
    ......#....
    ...####....
    ...........
    ...........";
/// A cell next to the barrier, the cell across the barrier, and an equally distant cell on the same
/// side.
const PROBE_CELLS: [&str; 3] = ["r6c6", "r6c8", "r6c4"];
const SHORTEST_PATH_LENGTH: f64 = 15.0;

const GAMMA: f64 = 0.95;
const SR_ALPHA: f64 = 0.1;
const CRITIC_ALPHA: f64 = 0.3;
const ACTOR_ALPHA: f64 = 0.3;
const TRIAL_COUNT: usize = 200;
const MAX_STEPS: usize = 5000;
const EXPLORATION_STEPS: usize = 20_000;
/// A path is short once the mean of ten consecutive trials is at most this multiple of the
/// shortest.
const SHORT_PATH_RATIO: f64 = 1.5;

/// Each critic's name, whether it has SR features, and whether it explores first.
const CRITICS: [(&str, bool, bool); 3] = [
    ("one-hot", false, false),
    ("one-hot and SR", true, false),
    ("one-hot and SR, explored", true, true),
];

/// An actor, and a critic with V(s) = v\[s\] + M\[s\]·w. The step is divided by the squared norm of
/// the features, so that an update changes V(s) equally with and without the SR.
struct ActorCritic {
    actor: Actor,
    tabular_values: Vec<f64>,
    successor: Option<LinearSuccessorModel>,
}

impl Agent for ActorCritic {
    fn write_action_values(&self, _: usize, _: &StateActionSpace, _: &mut [f64]) {}

    fn learn_step(&mut self, step: &Transition, context: &mut Context) -> PredictionErrors {
        let get_value = |state| self.get_state_value(state).unwrap_or(0.0);
        let error = step.reward + step.next_pair.map_or(0.0, |_| GAMMA * get_value(step.next))
            - get_value(step.state);
        self.actor.update_preferences(step, error, context);
        let mut tabular_fraction = 1.0;
        if let Some(successor) = &mut self.successor {
            tabular_fraction /= 1.0 + dot(successor.row(step.state), successor.row(step.state));
            successor.shift_value(step.state, (1.0 - tabular_fraction) * CRITIC_ALPHA * error);
            successor.learn(step.state, step.next_pair.map(|_| step.next), step.state);
        }
        self.tabular_values[step.state] += tabular_fraction * CRITIC_ALPHA * error;
        PredictionErrors { reward: error, state: f64::NAN }
    }

    fn preferences(&self) -> Option<&[f64]> {
        Some(self.actor.preferences())
    }

    fn get_state_value(&self, state: usize) -> Option<f64> {
        Some(
            self.tabular_values[state]
                + self.successor.as_ref().map_or(0.0, |successor| successor.value(state).value()),
        )
    }

    fn compute_successor_row(
        &self,
        state: usize,
        _: &[f64],
        _: &StateActionSpace,
    ) -> Option<Vec<f64>> {
        self.successor.as_ref().map(|successor| successor.row(state).to_vec())
    }
}

fn run_experiment(result: &mut Reproduction, context: &TaskContext) -> Result<()> {
    let zero_reward_edit = MdpEdit { rewards: vec![("1".into(), 0.0)], ..MdpEdit::default() };
    let step_cost_maze = MdpBuilder::from_maze_text(
        MAZE,
        MazeDynamics { step_reward: -1.0, ..MazeDynamics::default() },
    )?
    .with_edit(&zero_reward_edit)?;
    let exploration_maze = MdpBuilder::from_maze_text(MAZE, MazeDynamics::default())?
        .with_edit(&MdpEdit { terminal: Some(Vec::new()), ..zero_reward_edit })?;
    let mdps = MdpBuilder::build_phases(&[exploration_maze, step_cost_maze])?;
    let (space, states) = (mdps[0].space(), mdps[0].space().states());
    let probe_states = PROBE_CELLS
        .iter()
        .map(|&cell| states.position(&cell.into()))
        .collect::<Result<Vec<_>>>()?;

    context.add_total_work(CRITICS.len() * result.runs);
    let (mut trials_to_criterion, mut series, mut rows, mut explored_row) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (name, has_sr, has_exploration) in CRITICS {
        let runs = result.map_runs(context, |seed, run_index| {
            let mut successor = None;
            if has_sr {
                let rates = [SR_ALPHA, GAMMA].map(Into::into);
                let model =
                    LinearSuccessorModel::new([states.len(); 2], rates, context.simd_level())?;
                successor = Some(model.with_identity());
            }
            let agent = ActorCritic {
                actor: Actor::new(space, ACTOR_ALPHA),
                tabular_values: vec![0.0; states.len()],
                successor,
            };
            let mut agent_runner = AgentRunner::from_agent(
                Box::new(agent),
                Policy::Softmax(1.0),
                space.clone(),
                [seed, 2 * run_index],
            );
            let mut world = Simulation::new(mdps[0].clone());
            world.seed(seed, 2 * run_index + 1);
            if has_exploration {
                agent_runner.run_episode(&mut world, EXPLORATION_STEPS, |_| Ok(()))?;
            }
            let successor_row =
                agent_runner.compute_successor_row(probe_states[0])?.unwrap_or_default();
            world.set_mdp(mdps[1].clone());
            let run_trial = |_| {
                agent_runner
                    .run_episode(&mut world, MAX_STEPS, |_| Ok(()))
                    .map(|episode| episode.step_count as f64)
            };
            Ok(((0..TRIAL_COUNT).map(run_trial).collect::<Result<Vec<_>>>()?, successor_row))
        })?;
        let (path_lengths, successor_rows): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let is_short = |window: &[f64]| {
            window.iter().sum::<f64>() <= 10.0 * SHORT_PATH_RATIO * SHORTEST_PATH_LENGTH
        };
        trials_to_criterion.push(compute_mean_and_error(path_lengths.iter().map(|run| {
            run.windows(10).position(is_short).map_or(TRIAL_COUNT, |index| index + 10) as f64
        })));
        let points = compute_mean_curve(&path_lengths, 0, 1);
        rows.extend(points.iter().map(|&[trial, mean, error]| {
            [name.into(), Label::Int(trial as i64), Label::Float(mean), Label::Float(error)]
        }));
        series.push(Series { name: name.into(), shape: Shape::Line, points });
        if has_exploration {
            explored_row = (0..states.len())
                .map(|to| compute_mean_and_error(successor_rows.iter().map(|row| row[to]))[0])
                .collect();
        }
    }

    for (critic_index, claim) in [
        (1, "SR features reach short paths in fewer trials"),
        (2, "and in fewer still after unrewarded exploration"),
    ] {
        let [[mean, error], [baseline_mean, baseline_error]] =
            [trials_to_criterion[critic_index], trials_to_criterion[critic_index - 1]];
        let measurement =
            format!("{mean:.0} ± {error:.1} against {baseline_mean:.0} ± {baseline_error:.1}");
        result.add_claim(
            claim,
            "fewer",
            measurement,
            baseline_mean - mean > 2.0 * error.hypot(baseline_error),
        );
    }
    let (opposite_side_visits, same_side_visits) =
        (explored_row[probe_states[1]], explored_row[probe_states[2]]);
    let measurement =
        format!("{opposite_side_visits:.3} visits across against {same_side_visits:.2} beside");
    result.add_claim(
        "the SR does not cross the barrier",
        "none across",
        measurement,
        opposite_side_visits < 0.02 * same_side_visits,
    );

    result.tables.push(("curves".into(), build_table(["critic", "trial", "steps", "se"], &rows)?));
    let chart = Chart {
        axis_titles: ["Trial".into(), "Steps to the goal (mean ± SE)".into()],
        series,
        is_logarithmic: true,
        ..Chart::default()
    };
    result.figures.push(("curves".into(), srkit_plot::draw_charts(&[chart])?));
    draw_successor_row(result, &mdps[1], explored_row, probe_states[0])
}

fn draw_successor_row(
    result: &mut Reproduction,
    maze: &TabularMdp,
    successor_row: Vec<f64>,
    source_state: usize,
) -> Result<()> {
    let panels = vec![Panel {
        title: vec!["A learned row after exploration".into()],
        values: successor_row.into(),
        highlighted_states: vec![source_state],
    }];
    let facets = Facets {
        panels,
        panels_per_row: 1,
        color_bar_title: "Discounted visits".into(),
        notes: vec![format!("γ = {GAMMA}")],
        ..Facets::default()
    };
    if let Some(layout) = maze.maze_layout() {
        let figure =
            srkit_plot::draw_maze(&facets, &layout.grid, &[list_maze_markers(maze, |_| 0.0, 0.0)])?;
        result.figures.push(("successor".into(), figure));
    }
    Ok(())
}
